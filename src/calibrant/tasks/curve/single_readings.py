"""Results that depend on a sample's single readings, and not only on their mean response.

A qPCR result is the mean of its wells' quantities. With a response factor, each injection is read
from the standards that bracket it.
"""

from dataclasses import replace

import numpy as np

from calibrant.frozen import Array, Indices, Mask
from calibrant.tasks.curve.calibrate import Curves
from calibrant.tasks.curve.fits import CurveFits
from calibrant.tasks.curve.inverse import Estimates, concentration
from calibrant.tasks.curve.readings import BLANK
from calibrant.tasks.curve.shapes.response_factor import AGREEMENT_PERCENT, REACH, is_one_level
from calibrant.tasks.curve.stack import quiet


def _mean(samples: Indices, values: Array | Mask, size: int) -> Array:
    return np.bincount(samples, values, size) / np.bincount(samples, minlength=size)


def _scaled(found: Estimates, factor: Array) -> Estimates:
    factor = np.where(factor > 0, factor, 1)
    return found.each(lambda values: values * factor)


@quiet
def mean_concentrations(
    fits: CurveFits, found: Estimates, curves: Indices, samples: Indices, y: Array
) -> Estimates:
    """Return the estimates moved to the mean concentration of the readings `y` of `samples`."""
    if not fits.shape.averages_concentrations:
        return found
    each = concentration(fits, fits.position(curves.take(samples), y))
    mean = _mean(samples, each, curves.size).reshape(curves.shape)
    return _scaled(found, mean / found.value)


def _brackets(stack: Curves, owners: Indices, rows: Indices) -> tuple[Array, Array]:
    """Return the number of standards, and their sum of y / x, next before and after each row.

    Both are (2, rows). Standards with no sample between them are one bracket.
    """
    readings, used = stack.readings, stack.fits.standards.used[stack.owners, stack.points]
    every = np.concatenate([stack.rows[used], rows])
    curve, standard = (
        np.concatenate([stack.owners[used], owners]),
        np.arange(every.size) < used.sum(),
    )
    run = np.lexsort((readings.order[every], curve))
    every, curve, standard = every[run], curve[run], standard[run]
    new = np.r_[True, (np.diff(curve) != 0) | (standard[1:] != standard[:-1])]
    # Stretches are numbered from 1, with an empty one at each end.
    stretch, size = new.cumsum(), new.sum() + 2
    factors = np.where(standard, readings.y[every] / readings.x[every], 0)
    count, total = np.bincount(stretch, standard, size), np.bincount(stretch, factors, size)
    beside = stretch[run.argsort()][used.sum() :] + np.array([[-1], [1]])
    same = np.r_[-1, curve[new], -1][beside] == owners
    return count[beside] * same, total[beside] * same


@quiet
def bracketed(
    stack: Curves, found: Estimates, curves: Indices, samples: Indices, rows: Indices
) -> tuple[Estimates, dict[str, Mask]]:
    """Return the estimates by the standards next to the `rows` of `samples`, and their flags."""
    fits, size = stack.fits, curves.size
    single, far = (
        is_one_level(fits.standards.low, fits.standards.high),
        (1 - REACH) * fits.standards.low,
    )
    kept = single[curves[samples]] & (stack.readings.role[rows] != BLANK)
    samples, rows, owners = samples[kept], rows[kept], curves[samples[kept]]
    judged = np.bincount(samples, minlength=size) > 0
    flags = {"far below the standard's level": judged & (found.value < far[curves])}
    if fits.method.brackets == "all" or not rows.size:
        return found, flags
    count, total = _brackets(stack, owners, rows)
    before, after = total / count
    apart = 200 * np.abs((after - before) / (after + before)) > AGREEMENT_PERCENT
    everywhere = fits.standards.total(fits.standards.readings)
    some = count.sum(axis=0) < everywhere[owners]
    flags |= {
        f"its brackets differ by over {AGREEMENT_PERCENT} %": _mean(samples, apart, size) > 0,
        "standards on one side only": _mean(samples, some & ~count.all(axis=0), size) > 0,
    }
    ratio = fits.coefficients[owners, 0] * count.sum(axis=0) / total.sum(axis=0)
    found = _scaled(found, _mean(samples, np.where(some, ratio, 1), size))
    # Fewer standards give a less certain factor.
    wider = (1 + 1 / _mean(samples, count.sum(axis=0), size)) / (1 + 1 / everywhere[curves])
    wider, value = np.sqrt(np.fmax(wider, 1)), found.value
    return replace(
        found,
        uncertainty=wider * found.uncertainty,
        lower=value + wider * (found.lower - value),
        upper=value + wider * (found.upper - value),
    ), flags
