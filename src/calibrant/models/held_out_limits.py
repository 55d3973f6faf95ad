"""Limits on several distances at once, from those of samples that were left out in turn."""

import math

import numpy as np

from calibrant.frozen import Array, Indices
from calibrant.kernels.robust import median

_FAR = 9.0
"""A squared distance this many times beyond the usual range belongs to a gross outlier."""
_FEWEST_TO_SCREEN = 10
_ENOUGH, _ALLOWANCE = 20, 0.35
"""Fewer samples lie nearer their own mean, in their own SDs, than a new one does. The allowance
for it was set with `python -m benchmarks.identity depth lots`."""


def effective_count(values: Array, groups: Indices) -> float:
    """Return how many independent values these are worth, by their correlation within groups.

    Kish (1965), Survey Sampling, with the correlation from a one-way analysis of variance.
    """
    n, sizes = values.size, np.bincount(groups)
    if sizes.size == n:
        return n
    means, usual_size = np.bincount(groups, values) / sizes, sizes @ sizes / n
    within = np.sum((values - means[groups]) ** 2) / (n - sizes.size)
    between = sizes @ (means - values.mean()) ** 2 / (sizes.size - 1)
    total = between + ((n - usual_size) / (sizes.size - 1) - 1) * within
    correlation = max(0.0, (between - within) / total) if total > 0 else 1.0
    return float(n / (1 + (usual_size - 1) * correlation))


def upper_limit(values: Array, count: float, alpha: float) -> float:
    """Return what a new value exceeds with probability `alpha`. `values` are worth `count`.

    Whatever their distribution, a new value exceeds the j-th largest of n with probability
    j / (n + 1) (Wilks 1941, Ann. Math. Stat. 12, 91). Beyond the largest, the tail is taken to
    be exponential.
    """
    falling, rank = np.sort(values)[::-1], alpha * (count + 1)
    if rank >= 1:
        place = (rank - 0.5) * values.size / count - 0.5
        return float(np.interp(place, np.arange(values.size), falling))
    top, half = falling[int(values.size / count / 2)], values.size // 2
    # The tail's scale is only estimated, which matters with few values.
    scales = max(count / 2, 2) * (rank ** (-1 / max(count / 2, 2)) - 1)
    return float(top + scales * (falling[:half].mean() - falling[half]))


def joint_limits(distances: Array, groups: Indices, margins: Array, alpha: float) -> Array:
    """Return limits (tests,) of which a new sample exceeds any with probability `alpha`.

    Each column of `distances` (n, tests) is put on a common scale, by the mean and SD of its
    logarithm, and a sample counts by its largest. A test's margin, in SDs,
    lowers its share of `alpha`.
    """
    logs = np.log(distances)
    means, sds = logs.mean(axis=0), np.maximum(logs.std(axis=0, ddof=1), 1e-9)
    largest = ((logs - means) / sds - margins).max(axis=1)
    count = effective_count(largest, groups)
    limit = upper_limit(largest, count, alpha) * (1 + _ALLOWANCE * max(0, 1 - count / _ENOUGH))
    return np.asarray(np.exp(means + np.minimum((limit + margins) * sds, 30)))


def gross_outliers(distances: Array, groups: Indices, alpha: float) -> Indices:
    """Return the rows far beyond all others. More than `alpha` / 2 of them are real variation."""
    if groups.max() + 1 < _FEWEST_TO_SCREEN:
        return np.empty(0, dtype=np.intp)
    logs = np.log(distances)
    logs -= median(logs)
    excess = (logs - 3 * 1.4826 * median(np.abs(logs))).max(axis=1)
    worst = np.argsort(-excess)[: math.ceil(min(alpha, 0.1) * excess.size / 2)]
    return np.asarray(worst[excess[worst] > math.log(_FAR)])
