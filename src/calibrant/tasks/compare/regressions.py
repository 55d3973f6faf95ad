"""The lines through two methods' results, and Bland and Altman's limits of agreement.

References
----------
Bland and Altman (1999), Stat. Methods Med. Res. 8, 135.
Zou (2013), Stat. Methods Med. Res. 22, 630.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from calibrant.frozen import Array, Frozen
from calibrant.kernels.deming import deming
from calibrant.kernels.distributions import normal_quantile, t_quantile
from calibrant.kernels.least_squares import least_squares
from calibrant.kernels.passing_bablok import RankLine, passing_bablok
from calibrant.kernels.variance_components import variance_interval


class Bounded(NamedTuple):
    """A figure and its 95 % interval."""

    value: float
    lower: float
    upper: float

    def excludes(self, value: float) -> bool:
        return not self.lower - 1e-9 <= value <= self.upper + 1e-9


@dataclass(frozen=True, kw_only=True, eq=False)
class MethodLine(Frozen):
    """y = intercept + slope x. Intervals come from the `covariance`, or from `ranks`' bootstrap."""

    line: Array
    df: int
    covariance: Array | None = None
    ranks: RankLine | None = None

    def combination(self, weights: Array) -> Array:
        """Return (3, m): `weights` (m, 2) times the coefficients, then the limits of that."""
        value = weights @ self.line
        if self.ranks and (lines := self.ranks.resampled).size:
            return np.vstack([value, np.quantile(lines @ weights.T, (0.025, 0.975), 0)])
        half = np.full(value.size, np.inf)
        if self.covariance is not None and np.isfinite(self.covariance).all():
            variances = np.maximum(np.vecdot(weights @ self.covariance, weights), 0)
            half = t_quantile(0.975, self.df) * np.sqrt(variances)
        return np.array([value, value - half, value + half])

    @cached_property
    def intercept(self) -> Bounded:
        return Bounded(*self.combination(np.array([[1.0, 0.0]]))[:, 0].tolist())

    @cached_property
    def slope(self) -> Bounded:
        return Bounded(*self.combination(np.array([[0.0, 1.0]]))[:, 0].tolist())

    def at(self, levels: Array) -> Array:
        return self.combination(np.column_stack([np.ones(levels.size), levels]))

    def bias(self, level: float) -> Bounded:
        return Bounded(*(self.at(np.array([level]))[:, 0] - level).tolist())


def _least_squares(x: Array, y: Array, weights: Array) -> MethodLine:
    fit = least_squares(np.vander(x, 2, increasing=True), y, weights)
    covariance = fit.sd[-1] ** 2 * fit.root @ fit.root.T
    return MethodLine(line=fit.coefficients[:, -1], df=x.size - 2, covariance=covariance)


def method_lines(x: Array, y: Array, error_ratio: float) -> dict[str, MethodLine]:
    """Return every line that these pairs allow. Weights need results above zero."""
    positive, lines = bool((x > 0).all() and (y > 0).all()), {}
    for name, weighted in (("deming", False), ("weighted-deming", True))[: 1 + positive]:
        line, covariance = deming(x, y, error_ratio, weighted)
        lines[name] = MethodLine(line=line, df=x.size - 2, covariance=covariance)
    ranks = passing_bablok(x, y)
    lines["passing-bablok"] = MethodLine(line=ranks.line, df=x.size - 2, ranks=ranks)
    lines["least-squares"] = _least_squares(x, y, np.ones(x.size))
    if (x > 0).all():
        lines["weighted-least-squares"] = _least_squares(x, y, x**-2.0)
    return {name: each for name, each in lines.items() if np.isfinite(each.line).all()}


@dataclass(frozen=True, kw_only=True, eq=False)
class AgreementLimits(Frozen):
    """The mean of the `differences`, and the limits within which 95 % of them lie."""

    differences: Array
    sd: float
    bias: Bounded
    lower: Bounded
    upper: Bounded


def agreement_limits(differences: Array) -> AgreementLimits:
    n, mean, sd = differences.size, float(differences.mean()), float(differences.std(ddof=1))
    z, error = float(normal_quantile(0.975)), sd / math.sqrt(n)
    half, reach = float(t_quantile(0.975, n - 1)) * error, z * sd
    inward, outward = (
        z * math.hypot(error, math.sqrt(each) - sd) for each in variance_interval(sd**2, n - 1)
    )
    return AgreementLimits(
        differences=differences,
        sd=sd,
        bias=Bounded(mean, mean - half, mean + half),
        lower=Bounded(mean - reach, mean - reach - outward, mean - reach + inward),
        upper=Bounded(mean + reach, mean + reach - inward, mean + reach + outward),
    )
