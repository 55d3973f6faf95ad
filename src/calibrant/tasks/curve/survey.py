"""A first look at a table's rows, against which a column of unknown meaning is judged."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from calibrant.errors import DataError
from calibrant.frozen import Array, Indices, Mask
from calibrant.io.cells import is_missing, is_number
from calibrant.io.table import Table
from calibrant.tasks.curve.names import coded
from calibrant.tasks.curve.readings import STANDARD, UNKNOWN, grouped

_NUMBER = r"(\d+(?:[.,]\d+)?)"
_FACTOR = re.compile(
    rf"(?:1\s*(?:[:/+]|in)|[x×])\s*{_NUMBER}|{_NUMBER}\s*(?:[x×]|-?\s?fold|[mµμuk]?g|[mµμu]?l)",
    re.IGNORECASE,
)
_CELLS_TRIED = 200


@dataclass(frozen=True, eq=False)
class Column:
    """A column's cells, as numbers or as labels."""

    table: Table
    heading: str
    harmless: bool = False
    """Whether the heading is that of a column which seldom bears on a result."""

    @cached_property
    def _plain_numbers(self) -> Array | None:
        cells = self.table.cells[self.heading]
        tried = [cell for cell in cells[:_CELLS_TRIED] if not is_missing(cell)]
        if 2 * sum(map(is_number, tried)) < len(tried):
            return None
        try:
            numbers, texts = self.table.numbers_and_text(self.heading)
        except DataError:  # Whether 1,234 is large or small is asked only of a column in use.
            numbers, texts = replace(self.table, decimal=".").numbers_and_text(self.heading)
        if np.isfinite(numbers).sum() <= len(texts) or any(map(_FACTOR.fullmatch, texts.values())):
            return None
        return numbers

    @cached_property
    def numbers(self) -> Array | None:
        """With NaN where there is none; "1:10", "10x" and "0.5 g" count. None for labels."""
        if self._plain_numbers is not None:
            return self._plain_numbers
        texts, codes = self.labels
        found = [_FACTOR.fullmatch(text) or re.fullmatch(_NUMBER, text) for text in texts]
        others = sum(not (f or is_missing(text)) for f, text in zip(found, texts, strict=True))
        if not any(found) or others > sum(map(bool, found)):
            return None
        values = [float(f[f.lastindex or 0].replace(",", ".")) if f else np.nan for f in found]
        return np.array(values)[codes]

    @property
    def is_plain(self) -> bool:
        """Whether the cells are numbers and nothing more."""
        return self._plain_numbers is not None

    @cached_property
    def labels(self) -> tuple[list[str], Indices]:
        return coded(self.table, self.heading)

    @cached_property
    def codes(self) -> Indices:
        """Equal cells share a number, from 0 up."""
        if self._plain_numbers is None:
            return self.labels[1]
        return np.unique(self._plain_numbers, return_inverse=True)[1]

    @cached_property
    def kinds(self) -> int:
        return int(self.codes.max()) + 1


def group_mean(groups: Indices, values: Array, weights: Array | Mask) -> Array:
    """Return for each row its group's weighted mean. Rows without weight may hold NaN."""
    sums = np.bincount(groups, np.where(weights > 0, weights * values, 0))
    return np.asarray(sums / np.bincount(groups, weights))[groups]


def group_line(groups: Indices, x: Array, y: Array, weights: Array | Mask) -> Array:
    """Return for each row the value of its group's weighted line."""
    centred, level = x - group_mean(groups, x, weights), group_mean(groups, y, weights)
    spread = group_mean(groups, centred**2, weights)
    slope = group_mean(groups, centred * (y - level), weights) / spread
    flat = spread <= 1e-20 * group_mean(groups, x**2, weights)
    return level + np.where(flat, 0, slope * centred)


def is_round(values: Array, digits: int) -> Mask:
    scaled = values / 10 ** (np.floor(np.log10(np.abs(values))) - digits + 1)
    return np.asarray(~(np.abs(scaled - np.round(scaled)) > 1e-6))


def line_variance(groups: Indices, x: Array, weights: Array) -> Array:
    """Return for each row the variance of its group's weighted line, where a weight of 1 has 1."""
    squares = (x - group_mean(groups, x, weights)) ** 2
    spread = group_mean(groups, squares, weights)
    return np.asarray((1 + squares / spread) / np.bincount(groups, weights)[groups])


def extremes(groups: Indices, values: Array | Indices, rows: Mask) -> tuple[Array, Array]:
    """Return for each row the least and greatest of its group's `rows`; NaN if it has none."""
    ends = np.full((2, groups.max() + 1), np.nan)
    for end, extreme in zip(ends, (np.fmin, np.fmax), strict=True):
        extreme.at(end, groups[rows], values[rows])
    return ends[0][groups], ends[1][groups]


def distinct(groups: Indices, values: Array | Indices, rows: Mask) -> Indices:
    """Count each group's distinct values among `rows`."""
    owners = groups[rows]
    return np.bincount(owners[grouped(owners, values[rows])[1]], minlength=groups.max() + 1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Survey:
    """What is known of each row of a table; for a wide table, of its first analyte."""

    curve: Indices
    role: Indices
    x: Array
    y: Array
    """As it is fitted; NaN where the row cannot be used."""
    area: Array
    """Before any division by an internal standard."""
    dilution: Array
    sample: Indices
    """Rows of one name share a number; -1 for no name."""
    log_x: bool
    reads_samples: bool = True
    """False where only the standards are used."""
    additions: Indices | None = None
    """In standard addition, where each sample is a `curve`, the row's analyte."""

    @cached_property
    def standards(self) -> Mask:
        known = self.x > 0 if self.log_x else np.isfinite(self.x)
        return np.asarray((self.role == STANDARD) & known & np.isfinite(self.y))

    @cached_property
    def unknowns(self) -> Mask:
        return np.asarray((self.role == UNKNOWN) & np.isfinite(self.y) & (self.y != 0))

    @cached_property
    def position(self) -> Array:
        return np.log10(self.x) if self.log_x else self.x

    @cached_property
    def levels(self) -> Indices:
        """By curve."""
        return distinct(self.curve, self.x, self.standards)

    def extremes(self, values: Array | Indices, rows: Mask) -> tuple[Array, Array]:
        return extremes(self.curve, values, rows)

    @cached_property
    def weights(self) -> Array:
        """For rough lines: between constant and proportional noise, and 0 but for standards."""
        size = np.abs(self.x)
        weights = 1 if self.log_x else (size + 0.05 * self.extremes(size, self.standards)[1]) ** -2
        return np.where(self.standards & np.isfinite(weights), weights, 0.0)

    @cached_property
    def found(self) -> Array:
        """Each row's rough concentration."""
        position = group_line(self.curve, self.y, self.position, self.weights)
        return 10**position if self.log_x else position

    def size(self, y: Array, weights: Array) -> Array:
        """Return for each row the weighted mean square of its curve's signal."""
        signal = y - group_mean(self.curve, y, weights) if self.log_x else y
        return group_mean(self.curve, signal**2, weights)
