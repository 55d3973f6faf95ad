"""Recognising a factorial design in the reference values, and Brown's analysis of it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from math import prod

import numpy as np

from calibrant.frozen import Array, Frozen, Indices
from calibrant.kernels.distributions import f_tail
from calibrant.kernels.variance_parts import (
    CURVATURE,
    ERROR,
    LINEAR,
    VarianceParts,
    nested_bases,
    split_variance,
)

MOST_LEVELS = 20
FILLED = 0.7
"""A design has samples in at least this share of its combinations of levels."""

_ENOUGH_ERROR_DF = 10


@dataclass(frozen=True, kw_only=True, eq=False)
class FactorialDesign(Frozen):
    """Crossed factors: their actual `amounts` (n, k), and each row's level in `codes` (n, k)."""

    factors: tuple[str, ...]
    amounts: Array
    codes: Indices

    @property
    def levels(self) -> tuple[int, ...]:
        return tuple((self.codes.max(axis=0) + 1).tolist())

    @cached_property
    def cells(self) -> Indices:
        """Each row's combination of levels, numbered from 0 without gaps."""
        return np.unique(
            np.ravel_multi_index(tuple(self.codes.T), self.levels), return_inverse=True
        )[1]

    @property
    def balanced(self) -> bool:
        counts = np.bincount(self.cells)
        return counts.size == prod(self.levels) and counts.min() == counts.max()

    @property
    def replicated(self) -> bool:
        """Whether replicates alone estimate the error. A few replicates are not enough."""
        filled = int(self.cells.max()) + 1
        return len(self.codes) - filled >= min(_ENOUGH_ERROR_DF, filled)

    def anova(self, values: Array) -> VarianceParts:
        """Split the variation of each channel of `values` (n, p).

        The sums of squares are sequential, so they hold for unbalanced designs too. Without
        replicates, the highest interactions serve as the error.
        """
        return split_variance(values, self._bases)

    @cached_property
    def _bases(self) -> list[Array]:
        centred = self.amounts - self.amounts.mean(axis=0)
        bends = [
            _curvature_columns(*factor) for factor in zip(self.amounts.T, self.codes.T, strict=True)
        ]
        if self.replicated:
            interactions = _indicators(self.cells)
        elif len(self.factors) == 2:
            interactions = centred[:, :1] * centred[:, 1:]
        else:
            effects = [np.column_stack(both) for both in zip(centred.T, bends, strict=True)]
            interactions = np.hstack([_products(*pair) for pair in combinations(effects, 2)])
        return nested_bases(centred, np.hstack(bends), interactions)


def _indicators(codes: Indices) -> Array:
    return np.asarray(codes[:, None] == np.arange(codes.max() + 1), dtype=float)


def _products(first: Array, second: Array) -> Array:
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


def _curvature_columns(amounts: Array, codes: Indices) -> Array:
    """Return a factor's main effect less its linear part: (n, levels - 2)."""
    means = np.bincount(codes, amounts) / np.bincount(codes)
    line = np.column_stack([np.ones_like(means), means - means.mean()])
    return np.asarray(np.linalg.qr(line, mode="complete")[0][codes, 2:])


def level_codes(column: Array) -> Indices | None:
    """Return each row's level, if the values fall into distinct, well-filled levels.

    Weighed amounts scatter about their nominal level, so a level is a cluster that is narrower
    than the gaps beside it.
    """
    if not np.isfinite(column).all():
        return None
    ordered = np.sort(column)
    gaps = np.diff(ordered)
    widest = np.argsort(-gaps)[: min(np.count_nonzero(gaps), MOST_LEVELS - 1)]
    for count in range(widest.size, 0, -1):
        cuts = sorted(widest[:count].tolist())
        levels = list(pairwise([-1, *cuts, column.size - 1]))
        if min(last - before for before, last in levels) < max(2, column.size / len(levels) / 3):
            continue
        widths = np.array([ordered[last] - ordered[before + 1] for before, last in levels])
        if np.all(gaps[cuts] > np.maximum(widths[:-1], widths[1:])):
            return np.searchsorted(ordered[cuts], column)
    return None


def recognise(
    columns: Mapping[str, Array], targets: Collection[str], values: Array
) -> FactorialDesign | None:
    """Return the factorial design that sets the `targets`, or None if there is none.

    Other columns join as factors if they are crossed with the rest and change the spectra: a
    third sugar does, and a replicate number does not.
    """
    found = {name: c for name, column in columns.items() if (c := level_codes(column)) is not None}
    crossed: dict[str, Indices] = {}
    # Fewest levels first, because a remainder such as water has more levels than the factors.
    for name in sorted(found, key=lambda name: found[name].max()):
        codes = np.column_stack([*crossed.values(), found[name]])
        if len(set(map(tuple, codes.tolist()))) >= FILLED * np.prod(codes.max(axis=0) + 1):
            crossed[name] = found[name]
    factors = tuple(
        name
        for name in columns
        if name in crossed and (name in targets or _changes_spectra(name, crossed, values))
    )
    if len(factors) < 2:
        return None
    design = FactorialDesign(
        factors=factors,
        amounts=np.column_stack([columns[name] for name in factors]),
        codes=np.column_stack([crossed[name] for name in factors]),
    )
    explained = design.anova(np.column_stack([columns[name] for name in targets]))
    set_by_design = np.all(explained.shares[LINEAR] > 0.99)
    testable = explained.df[ERROR] > 0 and explained.df[CURVATURE:ERROR].sum() > 0
    return design if set_by_design and testable else None


def _changes_spectra(name: str, crossed: Mapping[str, Indices], values: Array) -> bool:
    nothing = np.empty((len(values), 0))
    others = np.hstack([nothing, *(_indicators(c) for key, c in crossed.items() if key != name)])
    parts = split_variance(values, nested_bases(others, _indicators(crossed[name]), nothing))
    df, error_df = parts.df[CURVATURE], parts.df[ERROR]
    if not df or not error_df:
        return bool(df)
    f = parts.squares[CURVATURE].sum() / df / parts.error_variance.sum()
    return bool(f_tail(f, df, error_df) < 0.01)
