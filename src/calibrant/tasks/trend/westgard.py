"""Westgard's rules, and their rates of false alarms.

References
----------
Westgard, Barry, Hunt and Groth (1981), Clin. Chem. 27, 493.
"""

import math
from functools import cache, lru_cache

import numpy as np

from calibrant.frozen import Array, Mask
from calibrant.kernels.distributions import chi2_quantile, normal_cdf, normal_quantile
from calibrant.tasks.monitor.control_charts import ACTION

RUNS = {"1-3s": (1, ACTION), "2-2s": (2, 2.0), "4-1s": (4, 1.0), "10x": (10, 0.0)}
"""How many points in a row must lie on one side, beyond how many SDs."""
OPPOSITE = 2.0
"""R-4s: two points beyond this, on opposite sides."""
_ROUNDING = 1e-9
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(25)


@cache
def nominal_rate(rule: str) -> float:
    """Return the chance that a point in control completes a run, or a pair breaks R-4s."""
    length, limit = RUNS.get(rule, (2, OPPOSITE))
    return float(2 * normal_cdf(-limit) ** length)


def side(z: Array, limit: float) -> Array:
    """Return 1 for a point above the limit, -1 for one below its negative, and otherwise 0."""
    return np.asarray(np.sign(z) * (np.abs(z) > limit + _ROUNDING))


def completes_run(z: Array, length: int, limit: float) -> Mask:
    """Return the points that end `length` in a row beyond the limit on one side."""
    return np.asarray(np.abs(np.convolve(side(z, limit), np.ones(length))[: z.size]) == length)


@lru_cache(maxsize=1024)
def widened_limit(rule: str, mean_variance: float, df: float) -> float:
    """Return the limit at which a rule keeps its nominal rate, though the chart's are estimates.

    `mean_variance` is that of the centre line, over that of a point; `df` are those of the SD.
    """
    length, limit = RUNS.get(rule, (2, OPPOSITE))
    if math.isinf(df):
        return limit
    # Both errors are integrated over normal scores, by Gauss and Hermite's rule.
    scores, weights = _NODES, _WEIGHTS / _WEIGHTS.sum()
    shift = math.sqrt(mean_variance) * scores[:, None]
    sds = np.sqrt(chi2_quantile(np.clip(normal_cdf(scores), 1e-15, 1 - 1e-15), df) / df)
    wanted = float(normal_quantile(nominal_rate(rule) / 2))

    def excess(limit: float) -> float:
        above, below = normal_cdf(shift - limit * sds), normal_cdf(-shift - limit * sds)
        half_rate = weights @ (above**length if rule in RUNS else above * below) @ weights
        return float(normal_quantile(half_rate)) - wanted

    # On this scale the rate is nearly linear in the limit, so secants settle in a few steps.
    old, old_excess, new = limit, excess(limit), limit + 0.1
    for _ in range(30):
        if abs(new_excess := excess(new)) < 1e-4:
            break
        step = new_excess * (new - old) / (new_excess - old_excess)
        old, old_excess, new = new, new_excess, new - step
    return max(new, limit)
