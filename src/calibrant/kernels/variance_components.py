"""Variance components of a nested or crossed design, balanced or not.

References
----------
Searle, Casella and McCulloch (1992), Variance Components, Wiley (Henderson's methods I and III).
Satterthwaite (1946), Biometrics Bull. 2, 110.
Graybill and Wang (1980), J. Am. Stat. Assoc. 75, 869.
Banerjee (1961), Sankhyā A 23, 359.
Mee (1984), Technometrics 26, 251.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibrant.frozen import Array, Frozen, Indices
from calibrant.kernels.distributions import chi2_quantile, f_tail, t_quantile
from calibrant.kernels.group_spread import group_sums

_TAILS = np.array([0.975, 0.025])
_DEPENDENT = 1e-7


def variance_interval(variance: float, df: float) -> tuple[float, float]:
    """Return the 95 % interval of a variance that is distributed as a chi-square."""
    low, high = variance * df / chi2_quantile(_TAILS, df)
    return float(low), float(high)


@dataclass(frozen=True, kw_only=True, eq=False)
class VarianceComponents(Frozen):
    """An analysis of variance. Arrays run from the outermost factor to the residual.

    Attributes
    ----------
    kept
        The factors that divide the one outside them; the others have no component. If the last
        factor has one value in each group, it is not kept: the residual includes it.
    groups
        How many groups each of those has.
    expectation : (k, k)
        The expected mean squares are this matrix times the components.
    in_mean : (k,)
        Each component's share in the variance of the mean.
    """

    mean: float
    kept: tuple[int, ...]
    groups: tuple[int, ...]
    crossed: bool = False
    df: Array
    mean_squares: Array
    expectation: Array
    in_mean: Array

    @cached_property
    def estimates(self) -> Array:
        """The components before negative ones are set to zero."""
        return np.asarray(np.linalg.solve(self.expectation, self.mean_squares), float)

    @cached_property
    def variances(self) -> Array:
        return np.maximum(self.estimates, 0)

    @property
    def total(self) -> float:
        return float(self.variances.sum())

    @property
    def outer_p_value(self) -> float:
        """The F-test of the outermost factor; NaN if there is none."""
        if not self.kept or not self.mean_squares[1]:
            return 0.0 if self.kept and self.mean_squares[0] else math.nan
        return float(f_tail(self.mean_squares[0] / self.mean_squares[1], *self.df[:2]))

    @cached_property
    def _in_total(self) -> Array:
        """Each mean square's coefficient in the total."""
        return np.asarray(np.linalg.solve(self.expectation.T, np.ones(self.df.size)), float)

    @cached_property
    def total_df(self) -> float:
        """Satterthwaite's, from the mean squares that the components imply."""
        terms = self._in_total * (self.expectation @ self.variances)
        if not self.total:
            return float(self.df.sum())
        return float(1 / np.sum((terms / self.total) ** 2 / self.df))

    @property
    def total_interval(self) -> tuple[float, float]:
        """Graybill and Wang's 95 % interval, which holds with few groups too."""
        terms = self._in_total * self.mean_squares
        factors = self.df / chi2_quantile(_TAILS[:, None], self.df) - 1
        # A mean square that is subtracted lowers the total when it is itself high.
        below, above = np.linalg.norm(np.where(terms < 0, factors[::-1], factors) * terms, axis=1)
        return min(float(terms.sum() - below), self.total), float(terms.sum() + above)

    @property
    def mean_variance(self) -> float:
        return float(self.in_mean @ self.variances)

    @property
    def mean_interval(self) -> tuple[float, float]:
        """From the outermost mean square, which is exact for a balanced nested design.

        Crossed factors have several outermost ones. Each gets its own t, by Banerjee's rule.
        """
        if self.crossed:
            terms = np.linalg.solve(self.expectation.T, self.in_mean) * self.mean_squares
            half = math.sqrt(np.maximum(terms, 0) @ t_quantile(0.975, self.df) ** 2)
        else:
            expected = float(self.expectation[0] @ self.variances)
            variance = self.mean_variance * self.mean_squares[0] / expected if expected else 0.0
            half = float(t_quantile(0.975, self.df[0])) * math.sqrt(variance)
        return self.mean - half, self.mean + half

    def tolerance_interval(self, beta: float) -> tuple[float, float]:
        """Return the interval that is expected to hold the share `beta` of future values."""
        t = float(t_quantile((1 + beta) / 2, self.total_df))
        half = t * math.sqrt(self.total + self.mean_variance)
        return self.mean - half, self.mean + half


def variance_components(values: Array, factors: Sequence[Indices]) -> VarianceComponents:
    """Analyse at least two `values` (n,) by `factors` (n,), each nested in those before it."""
    n = values.size
    groups, kept = [np.zeros(n, np.intp)], []
    for place, codes in enumerate(factors):
        finer = np.unique(groups[-1] * (codes.max() + 1) + codes, return_inverse=True)[1]
        if finer.max() == n - 1:
            break
        if finer.max() > groups[-1].max():
            groups.append(finer)
            kept.append(place)
    groups.append(np.arange(n))
    centred = values - values[0]  # So that equal values have no scatter at all.
    sizes = np.array([np.bincount(each)[each] for each in groups], float)
    means = np.array([np.bincount(each, centred)[each] for each in groups]) / sizes
    df = np.diff([each.max() for each in groups]).astype(float)
    # The expected sum of a stage's squared group means holds each component this many times.
    times = np.array([np.minimum(sizes[1:] / own, 1).sum(axis=1) for own in sizes])
    return VarianceComponents(
        mean=float(values[0] + means[0, 0]),
        kept=tuple(kept),
        groups=tuple(int(each.max()) + 1 for each in groups[1:-1]),
        df=df,
        mean_squares=(np.diff(means, axis=0) ** 2).sum(axis=1) / df,
        expectation=np.diff(times, axis=0) / df[:, None],
        in_mean=times[0] / n,
    )


def crossed_components(values: Array, terms: Sequence[Indices]) -> VarianceComponents:
    """Analyse at least two `values` (n,) by sequential sums of squares of the `terms` (n,).

    A term numbers the groups of a factor or of an interaction. One that adds nothing to those
    before it has no component, so an interaction must come after its factors.
    """
    n, centred = values.size, values - values[0]
    _, first, cells = np.unique(np.array(terms), axis=1, return_index=True, return_inverse=True)
    sizes, codes = np.bincount(cells), [np.unique(t[first], return_inverse=True)[1] for t in terms]
    # Each cell is one row, weighted by the root of its size.
    roots, cell_means = np.sqrt(sizes), np.bincount(cells, centred) / sizes

    def stage(basis: Array) -> Array:
        """Return the df, the sum of squares, and how often that holds each term's component."""
        weighted = basis.T * roots
        times = (np.sum(group_sums(weighted, own) ** 2) for own in codes)
        return np.array([len(weighted), np.sum((weighted @ cell_means) ** 2), *times])

    fitted, kept = roots[:, None] / math.sqrt(n), []
    stages = [stage(fitted)]
    for place, own in enumerate(codes):
        if own.max() + 1 == sizes.size:  # It spans all that is left, so it needs no basis.
            found = np.r_[sizes.size, sizes @ cell_means**2, np.full(len(codes), n)] - sum(stages)
        else:
            columns = roots[:, None] * (own[:, None] == np.arange(own.max() + 1))
            columns -= fitted @ (fitted.T @ columns)
            vectors, singular, _ = np.linalg.svd(columns, full_matrices=False)
            found = stage(basis := vectors[:, singular > _DEPENDENT])
            fitted = np.hstack([fitted, basis])
        if (used := sum(each[0] for each in stages) + found[0]) == n:
            break
        if found[0]:
            stages.append(found)
            kept.append(place)
        if used == sizes.size:
            break
    stages.append(np.r_[n, centred @ centred, np.zeros(len(codes))] - sum(stages))
    table = np.array(stages)
    df, times = table[:, 0], np.c_[table[:, 2:][:, kept], table[:, 0]]
    return VarianceComponents(
        mean=float(values[0] + centred.mean()),
        kept=tuple(kept),
        groups=tuple(int(codes[place].max()) + 1 for place in kept),
        crossed=True,
        df=df[1:],
        mean_squares=np.maximum(table[1:, 1], 0) / df[1:],
        expectation=np.triu(times[1:]) / df[1:, None],
        in_mean=times[0] / n,
    )
