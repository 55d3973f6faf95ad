"""A chart's centre line and SD: as declared, or from its baseline."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from calibrant.frozen import Array, Indices, Mask
from calibrant.kernels.distributions import normal_cdf, t_two_sided
from calibrant.kernels.robust import median
from calibrant.kernels.variance_components import variance_components
from calibrant.tasks.curve.readings import means

USUAL_BASELINE, FEWEST_IN_BASELINE = 20, 5
_GROSS_P = 2e-5
_RANGE_EFFICIENCY = 0.9
"""A mean range has about this share of the pooled SD's degrees of freedom."""


@dataclass(frozen=True, kw_only=True)
class ControlLimits:
    """The mean and the SD of one result, and what is known of batches.

    Attributes
    ----------
    between
        The part of the variance that a batch's results share; 0 unless the baseline shows one.
    mean_variance
        Of the centre line itself.
    baseline
        The number of batches behind them; 0 if they were declared.
    """

    mean: float
    sd: float
    between: float = 0.0
    mean_variance: float = 0.0
    df: float = math.inf
    between_df: float = math.inf
    baseline: int = 0

    def sd_of_mean(self, counts: Array) -> Array:
        """Return the SD of the mean of a batch's results."""
        return np.sqrt(self.between + (self.sd**2 - self.between) / counts)


@cache
def expected_range(count: int) -> float:
    """Return d2, the mean range of normal values, to the three decimals of the usual tables."""
    share = normal_cdf(np.arange(-8, 8, 0.05))
    return round(float(0.05 * np.sum(1 - share**count - (1 - share) ** count)), 3)


def usual_baseline(batches: int) -> int:
    return min(USUAL_BASELINE, max(math.ceil(2 * batches / 3), FEWEST_IN_BASELINE))


def gross_errors(values: Array, batches: Indices) -> Mask:
    """Return the few values that lie so far from the rest that they would spoil the limits."""
    order = np.argsort(np.abs(values - median(values)), kind="stable")
    ordered, gross = values[order] - values[order[0]], np.zeros(values.size, bool)
    # Each of the furthest tenth is tested against all that lie nearer. Coarsely rounded results
    # may nearly all be equal, so those must hold three different values.
    third = np.sort(np.unique(ordered, return_index=True)[1])[2:3].min(initial=values.size)
    kept = np.arange(max(values.size - max(1, values.size // 10), 4, third + 1), values.size)
    sums, squares = np.cumsum(ordered)[kept - 1], np.cumsum(ordered**2)[kept - 1]
    variances = (squares - sums**2 / kept) / (kept - 1) * (1 + 1 / kept)
    t = (ordered[kept] - sums / kept) / np.sqrt(variances)
    far = t_two_sided(t, np.minimum(kept, np.unique(batches).size) - 1) < _GROSS_P
    gross[order[kept[far].min(initial=values.size) :]] = True
    return gross


def baseline_limits(values: Array, batches: Indices, of_means: bool) -> ControlLimits:
    """Estimate the limits. For a chart `of_means`, ranges give the SD if batches do not differ."""
    batches = np.unique(batches, return_inverse=True)[1]
    count, parts = int(batches.max()) + 1, variance_components(values, [batches])
    # A shared error that is overlooked raises false alarms, so slight evidence is enough.
    if parts.kept and parts.outer_p_value < (0.1 if of_means else 0.25):
        return ControlLimits(
            mean=parts.mean,
            sd=math.sqrt(parts.total),
            between=float(parts.variances[0]),
            mean_variance=parts.mean_variance,
            df=parts.total_df,
            between_df=count - 1,
            baseline=count,
        )
    sd, df = float(np.std(values - values[0], ddof=1)), values.size - 1.0
    if of_means and parts.kept:
        sizes = means(batches, values, count)[0].astype(int)
        order, starts = np.argsort(batches, kind="stable"), np.r_[0, np.cumsum(sizes)[:-1]]
        highest, lowest = (f.reduceat(values[order], starts) for f in (np.maximum, np.minimum))
        pairs = zip((highest - lowest).tolist(), sizes.tolist(), strict=True)
        sd = float(np.mean([spread / expected_range(size) for spread, size in pairs if size > 1]))
        df = _RANGE_EFFICIENCY * (values.size - count)
    return ControlLimits(
        mean=parts.mean,
        sd=sd,
        mean_variance=sd**2 / values.size,
        df=df,
        between_df=df,
        baseline=count,
    )
