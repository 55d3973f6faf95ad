"""Straight lines through pairs that have errors in both variables.

References
----------
Linnet (1990), Stat. Med. 9, 1463; Linnet (1993), Clin. Chem. 39, 424.
"""

import numpy as np

from calibrant.frozen import Array

_MOST_REWEIGHTED = 300
"""Beyond this many pairs the jackknife keeps the weights, which one pair hardly moves."""
_MOST_STEPS, _SETTLED = 100, 1e-11


def _line(sums: Array, ratio: float) -> Array:
    """Return a line (2,), or lines (m, 2), from the weighted sums of 1, x, y, x², y² and xy."""
    x, y, xx, yy, xy = sums.T[1:] / sums.T[0]
    xx, yy, xy = xx - x * x, yy - y * y, xy - x * y
    gap = xx - ratio * yy
    root = np.sqrt(gap * gap + 4 * ratio * xy * xy)
    # Two forms of one root, each free of cancellation on its own side.
    slope = np.where(gap > 0, 2 * xy / (gap + root), (root - gap) / (2 * ratio * xy))
    return np.array([y - slope * x, slope]).T


def deming(x: Array, y: Array, ratio: float, proportional: bool) -> tuple[Array, Array]:
    """Return the intercept and the slope (2,), and their jackknife covariance (2, 2).

    Parameters
    ----------
    x, y : (n,)
    ratio
        The variance of x's error over that of y's.
    proportional
        Weight by the inverse square of each pair's estimated true level, which must be positive.
    """
    n, centre = x.size, np.array([x.min(), y.min()]) if proportional else (x.mean(), y.mean())
    u, v = x - centre[0], y - centre[1]
    terms = np.array([np.ones(n), u, v, u * u, v * v, u * v]).T
    basis = np.array([x + ratio * y, terms[:, 0], u, v]) / (1 + ratio)

    def weights_for(line: Array) -> Array:
        """Each pair's true level lies where it is projected on the line: linear in x and y."""
        intercept, slope = line.T
        pull = ratio * (slope - 1) / (1 + ratio * slope * slope)
        level = np.array([0 * pull + 1, -pull * intercept, -pull * slope, pull]).T @ basis
        return np.asarray(1 / (level * level))

    def reweighted(line: Array, used: Array | float) -> Array:
        for _ in range(_MOST_STEPS):
            earlier, line = line, _line(used * weights_for(line) @ terms, ratio)
            if not np.count_nonzero(abs(line.T[1] / earlier.T[1] - 1) > _SETTLED):
                break
        return line

    with np.errstate(all="ignore"):
        weights = (x + ratio * y) ** -2.0 if proportional else np.ones(n)
        line = _line(weights @ terms, ratio)
        if proportional:
            weights = weights_for(line := reweighted(line, 1.0))
        if proportional and n <= _MOST_REWEIGHTED:
            left_out = reweighted(np.tile(line, (n, 1)), 1 - np.eye(n))
        else:
            left_out = _line(weights @ terms - weights[:, None] * terms, ratio)
        lines = np.vstack([line, left_out])
        lines[:, 0] += centre[1] - lines[:, 1] * centre[0]
        deviations = lines[1:] - lines[1:].mean(axis=0)
        return lines[0], (n - 1) / n * (deviations.T @ deviations)
