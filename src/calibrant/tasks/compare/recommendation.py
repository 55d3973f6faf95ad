"""Which line suits the pairs, and what would make any line misleading."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from calibrant.frozen import Array, Frozen, Indices
from calibrant.kernels.distributions import normal_cdf, t_quantile
from calibrant.kernels.robust import rank_correlation, robust_sd
from calibrant.kernels.variance_components import variance_components
from calibrant.tasks.compare.regressions import MethodLine
from calibrant.tasks.compare.specimens import Specimens
from calibrant.wording import samples_at

_RISK = 0.01
_ROBUST_EFFICIENCY = 0.37
"""Of the median absolute deviation, beside the SD."""
_CUSUM_LIMIT = 1.63
"""Kolmogorov's, at 1 %."""
_FEWEST_JUDGED = 12
_MOST_GROUPS = 20


@dataclass(frozen=True, kw_only=True, eq=False)
class LineAdvice(Frozen):
    """`proportional` is True if the scatter grows with the level."""

    name: str
    reason: str
    proportional: bool
    outliers: Indices
    curved: bool
    dividing: tuple[str, ...]
    """The unused columns between whose groups the bias differs."""


def _scatter_follows(level: Array, residuals: Array) -> bool:
    """Say whether the residuals' size rises or falls with the level, by Spearman's test."""
    z = abs(rank_correlation(level, np.abs(residuals))) * math.sqrt(level.size - 1)
    return bool(2 * normal_cdf(-z) < _RISK)


def _is_curved(level: Array, residuals: Array) -> bool:
    """Apply Passing and Bablok's cumulative sum of the residuals' signs."""
    signs = np.sign(residuals[np.argsort(level, kind="stable")])
    above, below = np.count_nonzero(signs > 0), np.count_nonzero(signs < 0)
    if not (above and below):
        return False
    gap = np.abs(np.cumsum(signs > 0) / above - np.cumsum(signs < 0) / below).max()
    return bool(gap * math.sqrt(above * below / (above + below)) > _CUSUM_LIMIT)


def _dividing(specimens: Specimens, residuals: Array) -> tuple[str, ...]:
    found = []
    for heading, codes in specimens.others.items():
        if 1 < np.unique(codes).size <= min(_MOST_GROUPS, codes.size // 4):
            found += [heading] * (variance_components(residuals, [codes]).outer_p_value < 1e-4)
    return tuple(found)


def advice_for(specimens: Specimens, lines: Mapping[str, MethodLine]) -> LineAdvice:
    x, y, n = specimens.x, specimens.y, specimens.x.size
    intercept, slope = lines.get("passing-bablok", lines["least-squares"]).line
    residuals = y - intercept - slope * x
    residuals[np.abs(residuals) < 1e-9 * np.abs(y).max()] = 0
    level = x if specimens.known else (x + y) / 2
    weighted = "weighted-least-squares" if specimens.known else "weighted-deming"
    # Of a constant SD and a constant CV, the likelier under a law with heavy tails.
    proportional = weighted in lines and bool(
        np.abs(residuals / level).mean() * np.exp(np.log(level).mean()) < np.abs(residuals).mean()
    )
    scaled = residuals / level if proportional else residuals
    judged = n >= _FEWEST_JUDGED
    uneven = judged and _scatter_follows(level, scaled)
    # Results that are rounded coarsely can have a median deviation of zero.
    sd = robust_sd(scaled) or float(scaled.std())
    limit = sd * t_quantile(1 - _RISK / (2 * n), _ROBUST_EFFICIENCY * n)
    outliers = np.flatnonzero((np.abs(scaled) > limit) & judged & (not uneven))
    name = weighted if proportional else "least-squares" if specimens.known else "deming"
    reason = "the scatter grows in proportion to the level"
    reason = reason if proportional else "the scatter is much the same at all levels"
    reason += ", and x is known without error" if specimens.known else ", and both methods err"
    if "passing-bablok" in lines and (outliers.size or uneven):
        name, reason = "passing-bablok", "the scatter is neither even nor proportional to the level"
        if outliers.size:
            reason = (
                f"outliers would pull the other lines ({samples_at(specimens.names, outliers)})"
            )
    return LineAdvice(
        name=name,
        reason=reason,
        proportional=proportional,
        outliers=outliers,
        curved=_is_curved(level if specimens.known else y + slope * x, residuals),
        dividing=_dividing(specimens, scaled),
    )
