"""A batch as one row per reading, and its standards as stacks of points."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from itertools import count
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.errors import DataError, listing
from calibrant.frozen import Array, Indices, Mask
from calibrant.spectra import folded
from calibrant.tasks.curve.stack import Standards, quiet

Texts: TypeAlias = NDArray[np.object_]

ROLES = ("standard", "blank", "qc", "unknown", "spike")
STANDARD, BLANK, QC, UNKNOWN, SPIKE = range(5)
METHOD_BLANK, DILUTION_QC, CHECK_STANDARD, ANCHOR = range(1, 5)
NO_NUMBER = "the response is"
"""How the problem of a reading begins, if its cell is empty or holds text such as "n.d."."""
_FEW_ROWS = 200
_HAS_WORD = re.compile(r"[^\W\d_]{3}").search


@dataclass(frozen=True, kw_only=True)
class Labels:
    """What the axes are called."""

    x: str = "Concentration"
    y: str = "Response"
    unit: str = ""
    """Of the curve that is being drawn."""
    found_against_taken: bool = False


@lru_cache(maxsize=4)
def _unstated_columns(size: int) -> dict[str, Any]:
    """Return the columns of `Readings` for plain standards. Curves of one size share them."""
    sample = np.array([f"point {row}" for row in range(1, size + 1)], dtype=object)
    order = np.arange(1.0, size + 1)
    sample.flags.writeable = order.flags.writeable = False
    return {
        "analyte": constant(0, size),
        "batch": constant(0, size),
        "unit": constant(np.array("", dtype=object), size),
        "sample": sample,
        "role": constant(STANDARD, size),
        "problem": constant(np.array("", dtype=object), size),
        "sd": constant(np.nan, size),
        "preparation": constant(-1, size),
        "order": order,
        "dilution": constant(1.0, size),
        "amount": constant(1.0, size),
        "internal": constant(np.nan, size),
    }


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Readings:
    """Every array has one entry per reading; NaN is a missing number."""

    analytes: tuple[str, ...]
    """The analyte of each curve. One that was measured in several batches comes once for each."""
    analyte: Indices
    """Each reading's curve."""
    batches: tuple[str, ...] = ("",)
    batch: Indices
    unit: Texts
    """Of the concentration; the same for all readings of a curve."""
    sample: Texts
    role: Indices
    nominal: Array
    y: Array
    """Over the internal standard's response, where there is one."""
    problem: Texts
    """Why a reading cannot be used; "" if it can."""
    sd: Array
    preparation: Indices
    """Readings of one preparation share a number; -1 where none is named."""
    order: Array
    dilution: Array
    amount: Array
    """Of internal standard, where that varies; otherwise 1."""
    area: Array
    """The response before it was divided by the internal standard's."""
    internal: Array
    kind: Indices | None = None
    """What a standard, a blank or a QC is for, such as `METHOD_BLANK`; 0 if nothing says."""
    stated_dilution: Array | None = None
    """The dilution where it is a number in the table; NaN where an empty cell was taken as 1."""
    weight: Array | None = None
    """Of the sample, in g."""
    extract: Array | None = None
    """The volume of its extract, in mL; 1 where the standards are amounts."""
    x_uncertainty: Array | None = None
    """The standard uncertainty of `nominal`."""
    note: Texts | None = None
    """What the table remarks of a sample, in a column that is not used."""
    is_addition: bool = False
    refusals: dict[int, str] = field(default_factory=dict)
    """By analyte, why its rows cannot be used."""

    @classmethod
    def of_standards(
        cls, x: Array, y: Array, stated: dict[str, Any], blanks: Array | None
    ) -> "Readings":
        """Return one analyte's standards, with any `stated` columns of theirs, and its blanks."""
        standards = x.size
        columns = _unstated_columns(standards if blanks is None else standards + blanks.size)
        if blanks is not None:
            x, y = np.append(x, 0 * blanks), np.append(y, blanks)
            stated = {n: np.append(own, columns[n][standards:]) for n, own in stated.items()}
            stated["role"] = np.repeat([STANDARD, BLANK], [standards, blanks.size])
        if np.count_nonzero(missing := np.isnan(x + y)):
            stated = stated | {
                "problem": np.where(missing, "a value is missing", columns["problem"])
            }
        return cls(analytes=("analyte",), nominal=x, y=y, area=y, **columns | stated)

    @cached_property
    def x(self) -> Array:
        return self.nominal / self.amount

    @cached_property
    def usable(self) -> Mask:
        return np.asarray(self.problem == "")

    def scale(self, rows: Indices) -> Array:
        """Return what turns a position among the standards into the sample's concentration."""
        return self.dilution[rows] * self.amount[rows]

    def lack_signal(self, rows: Indices) -> Mask:
        """Return which of these readings were measured, and gave no number."""
        return np.array([text.startswith(NO_NUMBER) for text in self.problem[rows]], bool)

    @cached_property
    def is_sample(self) -> Mask:
        """Unknowns and spikes; in standard addition, every aliquot."""
        return np.asarray((self.role >= UNKNOWN) | self.is_addition)

    @cached_property
    def run_order(self) -> Indices:
        """The rows of each curve in turn, in the order of the run."""
        return np.lexsort((self.order, self.analyte))

    def has_kind(self, kind: int) -> Mask:
        return np.zeros(self.y.size, bool) if self.kind is None else np.asarray(self.kind == kind)

    def extremes(self, values: Array, rows: Mask) -> tuple[Array, Array]:
        """Return each curve's least and greatest value among `rows`; NaN if it has none."""
        ends = np.full((2, len(self.analytes)), np.nan)
        for end, extreme in zip(ends, (np.fmin, np.fmax), strict=True):
            extreme.at(end, self.analyte[rows], values[rows])
        return ends[0], ends[1]

    @cached_property
    def curve_units(self) -> list[str]:
        rows = np.zeros(len(self.analytes), np.intp)
        rows[self.analyte] = np.arange(self.y.size)
        return list(self.unit[rows])

    @cached_property
    def curve_batches(self) -> list[str]:
        """The batch of each curve, which is that of its standards."""
        codes = np.zeros(len(self.analytes), np.intp)
        for rows in (slice(None), self.role == STANDARD):
            codes[self.analyte[rows]] = self.batch[rows]
        return [self.batches[code] for code in codes.tolist()]

    @cached_property
    def names(self) -> Sequence[str]:
        """What each curve is called: "Pb", "batch 2" or "Pb, batch 2"."""
        if len(self.batches) == 1 or len(set(self.curve_batches)) == 1:
            return self.analytes
        batches = [name if _HAS_WORD(name) else f"batch {name}" for name in self.curve_batches]
        if len(set(self.analytes)) == 1:
            return batches
        return [", ".join(pair) for pair in zip(self.analytes, batches, strict=True)]

    def identities(self, rows: Indices) -> dict[str, Texts]:
        """Return the first columns of a table with these readings: analyte, any batch, sample."""
        columns = {"analyte": np.array(self.analytes, dtype=object)[self.analyte[rows]]}
        if any(self.batches):
            columns["batch"] = np.array(self.batches, dtype=object)[self.batch[rows]]
        return columns | {"sample": self.sample[rows]}

    @cached_property
    def _by_analyte(self) -> tuple[Indices, Indices]:
        order = self.analyte.argsort(kind="stable")
        return order, self.analyte[order].searchsorted(np.arange(len(self.analytes) + 1))

    def take(self, rows: Mask) -> "Readings":
        arrays = ((part.name, getattr(self, part.name)) for part in fields(self))
        parts: dict[str, Any] = {k: v[rows] for k, v in arrays if isinstance(v, np.ndarray)}
        return replace(self, **parts)

    def refusals_of(self, analytes: Sequence[int]) -> dict[int, str]:
        """Return the refusals of some analytes, by their places in that list."""
        return {i: self.refusals[a] for i, a in enumerate(analytes) if a in self.refusals}

    def only(self, names: Sequence[str]) -> "Readings":
        """Return the readings of some analytes, in all batches, or of curves by their `names`."""
        known = [{folded(a), folded(n)} for a, n in zip(self.analytes, self.names, strict=True)]
        every, wanted = set[str]().union(*known), set(map(folded, names))
        if absent := [name for name in names if folded(name) not in every]:
            choices = dict.fromkeys((*self.analytes, *self.names))
            raise DataError(f"There is no analyte {listing(absent)}. Use {listing(choices)}.")
        return self.of_curves([curve for curve, own in enumerate(known) if own & wanted])

    def of_curves(self, kept: Sequence[int]) -> "Readings":
        own = self.take(np.isin(self.analyte, kept))
        return replace(
            own,
            analytes=tuple(self.analytes[a] for a in kept),
            analyte=np.searchsorted(kept, own.analyte),
            refusals=self.refusals_of(kept),
        )

    def rows_of(self, analyte: int) -> Indices:
        if len(self.analytes) == 1:
            return np.arange(self.y.size)
        order, starts = self._by_analyte
        return order[starts[analyte] : starts[analyte + 1]]


def constant(value: Any, size: int) -> NDArray[Any]:
    """Return a column of one value, which takes no memory and cannot be written to."""
    return np.broadcast_to(value, size)


def numbers(values: ArrayLike, name: str) -> Array:
    """Return a list, an array or a column as a vector, or refuse it by name."""
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"{name} must be numbers ({error}). Use NaN where one is missing."
        ) from error
    if array.squeeze().ndim > 1 or not array.size or np.count_nonzero(np.isinf(array)):
        raise DataError(f"{name} must be one list of finite numbers, with at least one.")
    return array.ravel()


def grouped(*keys: NDArray[Any]) -> tuple[Indices, Indices]:
    """Number the distinct combinations of `keys` in sorted order, the first key slowest.

    Return each row's group and each group's first row.
    """
    # A key that is the same in every row, as the batch often is, would only slow the sorting.
    if len(keys) > 1 and keys[0].size > _FEW_ROWS:
        keys = tuple(key for key in keys if np.count_nonzero(key != key[0])) or keys[:1]
    order = np.lexsort(keys[::-1])
    new = np.zeros(order.size, bool)
    new[:1] = True
    for key in keys:
        ordered = key[order]
        new[1:] |= ordered[1:] != ordered[:-1]
    groups = np.empty_like(order)
    groups[order] = new.cumsum() - 1
    return groups, order[new]


def in_order(*keys: NDArray[Any]) -> tuple[Indices, Indices]:
    """Do the same, but number the combinations in order of appearance."""
    groups, first = grouped(*keys)
    order = first.argsort()
    return order.argsort()[groups], first[order]


def numbered(texts: Any) -> tuple[list[str], Indices]:
    """Return the distinct texts in order of appearance, and each one's place among them."""
    places: dict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(places.__getitem__, texts), np.intp, len(texts))
    return list(places), codes


@quiet
def means(groups: Indices, values: Array, size: int) -> tuple[Array, Array, Array]:
    """Return each group's count, mean and sum of squares about that mean."""
    count = np.bincount(groups, minlength=size).astype(float)
    mean = np.bincount(groups, values, size) / count
    # A second pass, so that identical values have no scatter at all.
    mean += np.bincount(groups, values - mean[groups], size) / count
    return count, mean, np.bincount(groups, (values - mean[groups]) ** 2, size).astype(float)


def medians(groups: Indices, values: Array, size: int) -> Array:
    """Return each group's median; NaN for an empty one."""
    count = np.bincount(groups, minlength=size)
    ordered, start = np.append(values[np.lexsort((values, groups))], np.nan), count.cumsum() - count
    middle = (ordered[start + (count - 1) // 2] + ordered[start + count // 2]) / 2
    return np.where(count > 0, middle, np.nan)


def stacked(
    readings: Readings, rows: Indices, curves: Indices, size: int, x: Array, average: bool
) -> tuple[Standards, Indices]:
    """Return the points of `size` curves, and the point that each of `rows` went into.

    `curves` and `x` give each row's curve, in rising order, and its place on the fitted axis.
    """
    y, sd = readings.y[rows], readings.sd[rows]
    groups: Indices | slice
    if average:
        # Points keep the order of the input, so that results for each point line up with it.
        groups, first = in_order(curves, x, readings.preparation[rows])
        count, y, scatter = means(groups, y, first.size)
        sd = np.sqrt(np.bincount(groups, sd**2, first.size) / count)
        curves, x = curves[first], x[first]
    else:
        groups, scatter, sd = slice(None), np.zeros(rows.size), np.abs(sd)
        count = scatter + 1.0
    start = curves.searchsorted(curves)
    place = np.arange(x.size) - start
    # Sorting keeps each curve's points in its own places, so `start` holds for them too.
    order, level = np.lexsort((x, curves)), np.zeros(x.size, np.intp)
    rising = x[order]
    (rising[1:] != rising[:-1]).cumsum(out=level[1:])
    level[order] = level - level[start]
    width = max(int(place.max(initial=0)) + 1, 5)  # A 5PL's five columns need as many rows.

    def spread(values: Any, padding: Any) -> Any:
        if x.size == size * width:
            return values.reshape(size, width)
        table = np.full((size, width), padding)
        table[curves, place] = values
        return table

    standards = Standards(
        x=spread(x, 1.0),
        y=spread(y, 1.0),
        used=spread(count.astype(bool), False),
        level=spread(level, 0),
        sd=spread(sd, 1.0),
        readings=spread(count, 1.0),
        scatter=spread(scatter, 0.0),
    )
    return standards, place[groups]
