"""Where a curve leaves the band about a reading. Intervals and limits both end there."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from calibrant.frozen import Array, Indices
from calibrant.tasks.curve.band import PredictionBand
from calibrant.tasks.curve.noise import POWER
from calibrant.tasks.curve.roots import first_crossing
from calibrant.tasks.curve.stack import where

UP, BOTH = (1.0,), (-1.0, 1.0)
"""The sides on which to look."""
_FAR = 1e6
"""A limit this many calibrated ranges away is no limit."""


def _is_hyperbola(band: PredictionBand, own_variance: Array | None) -> bool:
    """Return whether every curve is a line, with a squared width that is quadratic in x."""
    fits = band.fits
    if band.factors is not None or not fits.shape.is_polynomial or fits.can_turn:
        return False
    smooth = fits.method.weights != "sd" and not np.count_nonzero(fits.noise[:, POWER] == 1.0)
    return smooth or own_variance is not None


def _fieller(start: Array, width: Array, left: Array, right: Array, side: float) -> Array:
    """Solve u - start = w(side u), where w² is a quadratic; w(-1) is `left`, and w(1) `right`."""
    left, right, middle = left * left, right * right, width * width
    a = 1.0 - (left + right) / 2.0 + middle
    b, c = start + side / 4.0 * (right - left), start * start - middle
    root = (b * b - a * c) ** 0.5
    # Each form avoids the cancellation that the other would suffer.
    u = where(b < 0.0, c / (b - root), (b + root) / a)
    return where(u >= start, u, np.inf)


def distance_to_limit(
    band: PredictionBand,
    curves: Indices,
    x: Array,
    width: Array,
    sides: Sequence[float],
    *,
    base: Array | float = 0.0,
    factor: float = 1,
    own_variance: Array | None = None,
) -> Sequence[Array]:
    """Return the least d with |f(x + side d) - f(x)| = base + factor band(x + side d).

    `width` is the band at `x`, or NaN where there is to be no answer. There is an answer for each
    side, which is infinite where the curve turns back or ends, or never leaves the band.
    """
    fits, points = band.fits, band.fits.standards
    rise = base + factor * width
    step = rise / abs(fits.slope(curves, x))
    low = points.low[curves]
    far = _FAR * (points.high[curves] - where(low < 0.0, low, 0.0) + abs(x))
    if not _is_hyperbola(band, own_variance):
        given = curves, x, base + 0 * x, rise, step, far, own_variance
        arrays: list[Any] = [each if each is None else np.atleast_1d(each) for each in given]
        found = _searched(band, np.array(sides)[:, None], factor, *arrays)
        return list(found.reshape(len(sides), *np.shape(x)))
    scale = factor / rise
    left, right = (scale * band(curves, at, own_variance) for at in (x - step, x + step))
    ends = [step * _fieller(base / rise, scale * width, left, right, side) for side in sides]
    return [where(step > 0.0, where(end < far, end, np.inf), 0.0 * step) for end in ends]


def _searched(
    band: PredictionBand,
    sides: Array,
    factor: float,
    curves: Indices,
    x: Array,
    base: Array,
    rise: Array,
    step: Array,
    far: Array,
    own_variance: Array | None,
) -> Array:
    """Return those distances, (sides, x), for a curve or a band of any form."""
    fits, points = band.fits, band.fits.standards
    reach = far
    if fits.can_turn:
        to_vertex = sides * (fits.vertex[curves] - x)
        reach = np.where(to_vertex > 0, np.minimum(to_vertex, far), far)
    reach = np.where(sides < 0, np.minimum(reach, x - fits.shape.lowest_x), reach)
    side, owner = sides.repeat(x.size), np.arange(reach.size) % x.size
    y = fits.response(curves, x)

    def gap(which: Indices, distance: Array) -> Array:
        at, move = owner[which], side[which] * distance
        own, start = curves[at], x[at]
        change = np.abs(fits.change(own, start, y[at], move))
        width = band(own, start + move, None if own_variance is None else own_variance[at])
        return np.asarray(change - base[at] - factor * width)

    # A short first step, so that the nearest root is found where the interval has two parts.
    quarter = (np.maximum(points.high - points.low, np.abs(fits.centre) / 1e3) / 4)[curves]
    if fits.shape.has_plateaus:
        # The slope is no guide to the step: at zero it is 0 or infinite.
        edge = y + sides * fits.direction[curves] * rise
        steps = np.abs(fits.position(curves, edge) - x)
        steps = np.minimum(np.where(steps > 0, steps, quarter), quarter).ravel()
    else:
        steps = np.minimum(step, quarter)[owner]
    # A secant's last step is far larger than its error, and a sigmoid is itself found by a search.
    tolerance = 1e-9 if fits.shape.is_linear else 1e-6
    return first_crossing(gap, -rise[owner], steps, reach.ravel(), tolerance).reshape(reach.shape)
