"""Nonlinear least squares within bounds, for many small problems at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from calibrant.frozen import Array, Indices, Mask

MOST_STEPS = 300
_DIFFERENCE = 1e-7
_TOLERANCE = 1e-12
"""A problem has converged when a full step would gain less than this share of its sum."""
_VALLEY_STEPS, _VALLEY_GAIN = 20, 1e-5
"""So has one whose sum gains less than this share in so many steps: its minimum is a valley."""
_LEAST_DAMPING = 1e-10
_STALLED = 1e10
"""The damping at which no step, however short, lowers the sum: its minimum, within rounding."""


class Minimum(NamedTuple):
    parameters: Array
    sum_of_squares: Array
    converged: Mask


def _steps(normal: Array, gradient: Array, damping: Array) -> Array:
    """Solve (J'J + λ diag(J'J)) step = -J'r, with the least λ and with `damping`: (2, ..., k)."""
    k, diagonal = gradient.shape[-1], normal.diagonal(axis1=-2, axis2=-1)
    scale = diagonal + 1e-9 * diagonal.max(axis=-1, keepdims=True)
    damped = np.array([normal, normal])
    added = np.array([_LEAST_DAMPING * scale, damping[:, None] * scale]) + 1e-200
    damped.reshape(2, -1, k * k)[..., :: k + 1] += added
    return np.asarray(-np.linalg.solve(damped, gradient[..., None])[..., 0])


def marquardt(
    residuals: Callable[[Indices, Array], Array], start: Array, lower: Array, upper: Array
) -> Minimum:
    """Minimise each problem's sum of squared residuals by the Levenberg-Marquardt method.

    Parameters
    ----------
    residuals
        `residuals(which, parameters)` takes (..., len(which), k), and gives (..., len(which), n).
    start : (problems, k)
        The parameters should be of order 1, as derivatives are taken by differences.
    lower, upper : (problems, k)

    References
    ----------
    Madsen, Nielsen and Tingleff (2004), Methods for Non-Linear Least Squares Problems, 3.2.
    """
    size, k = start.shape
    offsets = _DIFFERENCE * np.eye(k + 1, k, -1)[:, None]

    def linearised(which: Indices, at: Array) -> Array:
        """Return the products of the residuals r and their derivatives J: [r'r, r'J; J'r, J'J]."""
        values = residuals(which, at + offsets)
        differences = (values[1:] - values[0]) / _DIFFERENCE
        rows = np.concatenate([values[:1], np.where(np.isfinite(differences), differences, 0.0)])
        rows = rows.swapaxes(0, 1)
        return np.asarray(rows @ rows.mT)

    parameters, converged = np.clip(start, lower, upper), np.zeros(size, bool)
    products = linearised(np.arange(size), parameters)
    totals = products[:, 0, 0].copy()
    # From here on, the arrays hold only the problems that are still being solved.
    (which,) = np.isfinite(totals).nonzero()
    at, products, least, most = (each[which] for each in (parameters, products, lower, upper))
    damping, earlier = np.full(which.size, 1e-3), np.full(which.size, np.inf)
    for count in range(MOST_STEPS + 1):
        total, gradient, normal = products[:, 0, 0], products[:, 0, 1:], products[:, 1:, 1:]
        if np.count_nonzero((at <= least) | (at >= most)):
            free = ~((at <= least) & (gradient > 0) | (at >= most) & (gradient < 0))
            gradient, normal = gradient * free, normal * free[:, None] * free[..., None]
        steps = _steps(normal, gradient, damping)
        step, done = steps[1], -np.vecdot(steps[0], gradient) <= _TOLERANCE * total
        done |= damping > _STALLED
        if not count % _VALLEY_STEPS:
            done |= earlier - total < _VALLEY_GAIN * total
            earlier = total
        parameters[which], totals[which], converged[which] = at, total, done
        if (finished := np.count_nonzero(done)) == done.size or count == MOST_STEPS:
            break
        # Far from the minimum a linear model says little, so no parameter moves by more than 1.
        step /= np.abs(step).max(axis=1, keepdims=True, initial=1.0)
        trial = np.minimum(np.maximum(at + step, least), most)
        step = trial - at
        expected = -np.vecdot(step, 2.0 * gradient + np.matvec(normal, step))
        found = linearised(which, trial)
        gained = total - found[:, 0, 0]
        better, gain = gained > 0.0, np.minimum(gained / np.maximum(expected, 1e-300), 1.0)
        at = np.where(better[:, None], trial, at)
        products = np.where(better[:, None, None], found, products)
        change = np.where(better, np.maximum(1.0 - (2.0 * gain - 1.0) ** 3, 0.2), 8.0)
        damping = np.maximum(damping * change, _LEAST_DAMPING)
        if finished:
            which, at, products, least, most, damping, earlier = (
                each[~done] for each in (which, at, products, least, most, damping, earlier)
            )
    return Minimum(parameters, totals, converged)
