"""The median, the one robust estimate of a standard deviation, and a correlation of ranks."""

import numpy as np

from calibrant.frozen import Array


def median(values: Array) -> Array:
    """Return the median of finite `values` (n, ...) along the first axis.

    `np.median` imports numpy.ma, which would add a twentieth to the time of `predict`.
    """
    ordered = np.sort(values, axis=0)
    return np.asarray((ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2)


def robust_sd(values: Array) -> float:
    """Return the median absolute deviation of `values` (n,), scaled to the SD of normal data.

    References
    ----------
    Rousseeuw and Croux (1993), J. Am. Stat. Assoc. 88, 1273.
    """
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))


def rank_correlation(first: Array, second: Array) -> float:
    """Correlate each value's place among the distinct ones (n,); 0 if either is constant."""
    one, other = (np.unique(each, return_inverse=True)[1] for each in (first, second))
    one, other = one - one.mean(), other - other.mean()
    return float(one @ other / (np.sqrt((one @ one) * (other @ other)) or 1))
