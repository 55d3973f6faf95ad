"""Curves are computed as stacks: one array row per analyte, so a batch costs few NumPy calls.

One curve is a stack of one. What cannot be computed for a curve is NaN, and stops no other.
"""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from calibrant.frozen import Array, Indices, Mask

quiet = np.errstate(all="ignore")
"""A decorator that lets undefined quantities become NaN or infinite without NumPy's warnings."""
ONLY: Any = np.intp(0)
"""`curves` for one value of a stack of one. It gives scalars, which are quicker than arrays."""


def where(condition: Any, chosen: Any, other: Any) -> Array:
    """Do as `np.where`, but keep scalars scalar. The two choices have the condition's shape."""
    if isinstance(condition, np.ndarray):
        chosen = np.where(condition, chosen, other)
    else:
        chosen = np.float64(chosen if condition else other)
    return chosen  # type: ignore[no-any-return]  # A scalar serves wherever an array does.


def finite_or_zero(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0.0)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Stack:
    """Base of records whose arrays all run over the curves on their first axis."""

    def _parts(self) -> dict[str, Any]:
        values = ((field.name, getattr(self, field.name)) for field in dataclasses.fields(self))
        return {name: value for name, value in values if isinstance(value, np.ndarray | Stack)}

    def __getitem__(self, curves: Indices | slice | int) -> Self:
        """Return some of the curves; or, for a number, one curve's own values."""
        return dataclasses.replace(self, **{n: part[curves] for n, part in self._parts().items()})

    def __repr__(self) -> str:
        figures = ((name, part) for name, part in vars(self).items() if isinstance(part, float))
        return "\n".join(f"{name}: {part:.6g}" for name, part in figures) or type(self).__name__

    def with_rows(self, curves: Indices, rows: Self) -> Self:
        """Return a copy of a stack of plain arrays, with `curves` taken from `rows`."""
        parts = {name: part.copy() for name, part in self._parts().items()}
        for name, part in parts.items():
            part[curves] = getattr(rows, name)
        return dataclasses.replace(self, **parts)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Standards(Stack):
    """The points of each curve, all (curves, n). Short rows are padded with unused points."""

    x: Array
    """On the fitted axis: log10 of the concentration for a log-x curve."""
    y: Array
    used: Mask
    level: Indices
    """The rank of each point's x among its curve's levels."""
    sd: Array
    """As supplied; NaN otherwise."""
    readings: Array
    """How many readings were averaged."""
    scatter: Array
    """Their sum of squares about their mean."""

    def __len__(self) -> int:
        return len(self.x)

    def lowest(self, values: Array) -> Array:
        return np.asarray(np.minimum.reduce(values, axis=-1, where=self.used, initial=np.inf))

    def highest(self, values: Array) -> Array:
        return np.asarray(np.maximum.reduce(values, axis=-1, where=self.used, initial=-np.inf))

    def total(self, values: Any) -> Array:
        return np.asarray(np.where(self.used, values, 0.0).sum(axis=1))

    @cached_property
    def _places(self) -> Indices:
        """Each point's level, numbered through all curves."""
        return (self.level + np.arange(0, self.x.size, self.x.shape[1])[:, None]).ravel()

    def by_level(self, values: Any) -> Array:
        """Return sums over each level's used points, (curves, n), the lowest level first."""
        sums = np.bincount(self._places, np.where(self.used, values, 0.0).ravel(), self.x.size)
        return sums.reshape(self.x.shape).astype(float, copy=False)

    def level_means(self, values: Array, weights: Array) -> Array:
        """Return, at each point, its level's weighted mean; its own value if none is used."""
        means = self.by_level(weights * values) / self.by_level(weights)
        at_points = means[np.arange(len(self))[:, None], self.level]
        return np.where(np.isnan(at_points), values, at_points)

    @cached_property
    def low(self) -> Array:
        return self.lowest(self.x)

    @cached_property
    def high(self) -> Array:
        return self.highest(self.x)

    @cached_property
    def extremes(self) -> tuple[Array, Array]:
        """The least and the greatest response."""
        return self.lowest(self.y), self.highest(self.y)

    @cached_property
    def largest_response(self) -> Array:
        """In size, whatever its sign."""
        least, most = self.extremes
        return np.asarray(np.maximum(-least, most))

    @cached_property
    def count(self) -> Array:
        return np.asarray(np.add.reduce(self.used, axis=-1, dtype=float))

    @cached_property
    def levels(self) -> Indices:
        return np.asarray(self.by_level(1.0).astype(bool).sum(axis=1))
