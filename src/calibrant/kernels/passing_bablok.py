"""Passing and Bablok's regression, and its bootstrap.

References
----------
Passing and Bablok (1983), J. Clin. Chem. Clin. Biochem. 21, 709.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibrant.frozen import Array, Frozen, Indices
from calibrant.kernels.distributions import normal_quantile
from calibrant.kernels.pair_slopes import PairSlopes
from calibrant.kernels.parallel import pieces
from calibrant.kernels.robust import median

_ROUNDING = 1e-9
_DRAWS = 1000
_MOST_SORTED = 700
"""Up to this many points, sorting every slope is quicker than counting them."""
_MOST_REFITTED = 120
"""The pairs of this many points can be counted in 16 bits."""
_BLOCK = 64
_GRID = np.linspace(0, 1, 17)


def _spread(n: int) -> int:
    """Return how many ranks the authors' 95 % interval spans."""
    return round(float(normal_quantile(0.975)) * math.sqrt(n * (n - 1) * (2 * n + 5) / 18))


def _refitted_slopes(x: Array, y: Array, counts: Indices) -> Array:
    """Return each resample's slope, or NaN. It has each point `counts` (n, draws) times."""
    first, second = np.triu_indices(x.size, 1)
    slopes = (y[second] - y[first]) / (x[second] - x[first])
    pairs = np.flatnonzero(np.abs(slopes + 1) > _ROUNDING)
    pairs = pairs[np.lexsort((slopes[pairs], slopes[pairs] < -1))]
    # The pairs are counted block by block. A point that is never drawn fills the last block.
    times = np.vstack([counts, 0 * counts[0]]).astype(np.int16)
    filling, draws = np.full(-pairs.size % _BLOCK, x.size), np.arange(counts.shape[1])
    left, right = (np.r_[each[pairs], filling].reshape(-1, _BLOCK) for each in (first, second))
    running = np.zeros((len(left) + 1, draws.size), np.int16)
    for block in range(len(left)):
        own = (times[left[block]] * times[right[block]]).sum(axis=0, dtype=np.int16)
        running[block + 1] = running[block] + own
    middle = []
    for wanted in ((running[-1] + 1) // 2, (running[-1] + 2) // 2):
        blocks = (running[1:] >= wanted).argmax(axis=0)
        one, other = (times.take(each[blocks].T * draws.size + draws) for each in (left, right))
        short = np.cumsum(one * other, axis=0, dtype=np.int16) < wanted - running[blocks, draws]
        middle.append(slopes[pairs.take(blocks * _BLOCK + short.sum(axis=0), mode="clip")])
    return np.where(running[-1] > 0, np.mean(middle, axis=0), np.nan)


@dataclass(frozen=True, kw_only=True, eq=False)
class RankLine(Frozen):
    """The line (intercept, slope) through sorted points, and the authors' 95 % intervals (2, 2).

    The authors' intervals assume even scatter. Where it grows with the level they are too narrow,
    and percentiles of the `resampled` lines are not.
    """

    x: Array
    y: Array
    line: Array
    intervals: Array

    @cached_property
    def resampled(self) -> Array:
        """Bootstrapped lines (draws, 2); none if the points are too few for an interval."""
        if not np.isfinite(self.intervals).all():
            return np.empty((0, 2))
        with np.errstate(all="ignore"):
            lines = self._refitted() if self.x.size <= _MOST_REFITTED else self._approximated()
        return lines[np.isfinite(lines).all(axis=1)]

    def _refitted(self) -> Array:
        x, y, n = self.x, self.y, self.x.size
        rows = np.random.default_rng(0).integers(n, size=(_DRAWS, n), dtype=np.int32)
        counts = np.bincount((rows.T * _DRAWS + np.arange(_DRAWS)).ravel(), minlength=n * _DRAWS)
        slopes = _refitted_slopes(x, y, counts.reshape(n, _DRAWS))
        return np.column_stack([median((y[rows] - slopes[:, None] * x[rows]).T), slopes])

    def _approximated(self) -> Array:
        """Draw the two sums over a resample that move the line; of many points they are normal.

        One is of each point's slopes above the line's, less those below it. The other is of the
        residuals' signs, and says which quantile of the residuals the resample's median is.
        """
        x, y, n, slope = self.x, self.y, self.x.size, self.line[1]
        slopes, tie = PairSlopes(x, y), _ROUNDING * abs(slope)
        below = slopes.below_each(slope - tie) + slopes.below_each(slope + tie)
        # Slopes below -1 count as the steepest, and equal points have none.
        below -= slopes.below_each(-1 - _ROUNDING) + slopes.below_each(-1 + _ROUNDING)
        scores = below + _copies(x, y) + 0.0
        scores *= -np.ptp(self.intervals[1]) / (2 * _spread(n))
        upper_half = np.argsort(np.argsort(y - slope * x, kind="stable")) >= n / 2
        covariance = n * np.cov(scores, upper_half / n)
        draws = np.random.default_rng(0).multivariate_normal((slope, 0.5), covariance, 4 * _DRAWS)
        # A quantile of the residuals changes smoothly with the slope, so a few slopes serve.
        grid = np.unique(np.quantile(draws[:, 0], _GRID))
        places = np.interp(draws[:, 0], grid, np.arange(grid.size))
        ranks, intercepts = draws[:, 1] * n - 0.5, np.zeros(len(draws))
        for place, own in enumerate(grid):
            shares = 1 - np.abs(places - place)
            near = shares > 0
            quantiles = np.interp(ranks[near], np.arange(n), np.sort(y - own * x))
            intercepts[near] += shares[near] * quantiles
        return np.column_stack([intercepts, draws[:, 0]])


def _copies(x: Array, y: Array) -> Indices:
    """Return, for each of the sorted points, how many others are equal to it."""
    groups = np.r_[0, np.cumsum((x[1:] != x[:-1]) | (y[1:] != y[:-1]))]
    return np.bincount(groups)[groups] - 1


def _ranking(x: Array, y: Array) -> tuple[Callable[[float], int], Callable[[int], float]]:
    """Return functions that count the slopes below a value, and give the slope of a rank."""
    if x.size > _MOST_SORTED:
        slopes = PairSlopes(x, y)
        return slopes.below, slopes.ranked
    parts = []
    for rows in pieces(x.size, _BLOCK):
        rise, run = (each[rows.start :] - each[rows, None] for each in (y, x))
        parts.append(rise[run > 0] / run[run > 0])
    ordered = np.concatenate([*parts, [math.inf]])
    ordered.sort()
    return lambda t: int(ordered.searchsorted(t)), lambda r: float(ordered.take(r, mode="clip"))


def passing_bablok(x: Array, y: Array) -> RankLine:
    """Fit pairs (n,) that rise together. With too few, the intervals are infinite."""
    n, order = x.size, np.lexsort((y, x))
    x, y = x[order], y[order]
    below, ranked = _ranking(x, y)
    # Equal points and slopes of -1 are left out. Slopes below -1 are counted on from the top.
    skipped = below(-1 + _ROUNDING)
    count = (n * (n - 1) - int(_copies(x, y).sum())) // 2 - skipped + below(-1 - _ROUNDING)
    outer = (count - _spread(n) + 1) // 2
    middle = [ranked(skipped + rank) for rank in {(count - 1) // 2, count // 2}]
    ends = [ranked(skipped + rank) for rank in (outer - 1, count - outer) if outer > 0]
    slopes = np.array([sum(middle) / len(middle), *(ends or (-math.inf, math.inf))])
    with np.errstate(all="ignore"):
        intercepts = median((y - slopes[:, None] * x).T)
    limits = np.sort(intercepts[1:]) if np.isfinite(slopes).all() else (-math.inf, math.inf)
    line = np.array([intercepts[0], slopes[0]])
    return RankLine(x=x, y=y, line=line, intervals=np.array([limits, slopes[1:]]))
