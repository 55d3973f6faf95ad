"""Labelled spectra."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from types import MappingProxyType
from typing import Any, Self
from unicodedata import normalize

import numpy as np

from calibrant import axis as axes
from calibrant.errors import DataError, counted, listing
from calibrant.frozen import Array, Frozen, Indices, Mask

LARGEST_VALUE = 1e30
"""No measurement is as large, and sums of powers of larger values overflow."""
BOUND = re.compile(r"([<>]=?|[≤≥＜＞]) ?([-+]?[\d.,][\d., ]*?(?:e[-+]?\d+)?) ?%?", re.IGNORECASE)
UNMEASURED = re.compile(
    rf"{BOUND.pattern}|[<>] ?(?:[LU]?LO[DQR]|M?[DQR]L|NWG|BG)|n\.? ?d\.?|BDL|BLO?[DQ]|#N/A|#NV"
    "|(?-i:m)",  # The Unscrambler writes m for a missing value.
    re.IGNORECASE,
)
"""What stands for a reference value that is beyond the method's limits, or was not found."""


@dataclass(frozen=True, kw_only=True)
class Source:
    """A file that data came from."""

    name: str
    sha256: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", readable(self.name))


def readable(name: str) -> str:
    """Return a file's name as text that can be written, with each accent on its letter."""
    if name.isascii():
        return name
    # Python gives each byte that is not UTF-8 as a surrogate. Such names come from Windows.
    name = re.sub(
        "[\udc80-\udcff]", lambda c: bytes([ord(c[0]) & 0xFF]).decode("cp1252", "replace"), name
    )
    return normalize("NFC", name)


def folded(name: str) -> str:
    """Return a name without the letter case, Unicode form and spaces that users do not mean."""
    return " ".join(normalize("NFKC", name).split()).casefold()


def find_column(name: str, available: Collection[str], where: str) -> str:
    """Return the column that `name` means, whatever its letter case and spacing."""
    if name in available:
        return name
    found = [column for column in available if folded(column) == folded(name)]
    if len(found) == 1:
        return found[0]
    if found:
        raise DataError(f"{where}: '{name}' could mean {listing(found)}. Spell it as in the file.")
    choices = f"Its columns are: {listing(available, 20)}."
    if not available:
        choices = "It holds only spectra. Give a table with this column as `references`."
    raise DataError(f"{where} has no column '{name}'. {choices}")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Spectra(Frozen):
    """Spectra with their ids, axis, reference values and labels.

    Attributes
    ----------
    values : (n_spectra, n_channels)
        Finite, with channels in the order in which they were stored.
    axis : (n_channels,)
        Distinct positions.
    ids
        Each spectrum's sample id. Scans of one sample share it.
    unit, signal
        Such as "nm" and "absorbance"; None where the file does not say.
    references
        The columns that hold only numbers, and empty cells or limits such as "<1.5" (NaN).
    labels
        Every column that is neither the id nor a channel, as written; "" is an empty cell.
    sources
        The `name` and `sha256` of each file that was read.
    has_axis
        False for a bare array, whose `axis` only counts the columns.
    id_heading
        The heading of the column that held the ids; None if none did.
    column_units
        By column, from a row of units under the header.

    Examples
    --------
    >>> spectra = calibrant.read("train.csv")
    >>> spectra.take(range(10)).reference("fat").shape
    (10,)
    """

    values: Array
    axis: Array
    ids: tuple[str, ...]
    unit: str | None = None
    signal: str | None = None
    references: Mapping[str, Array] = field(default_factory=dict)
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    sources: tuple[Source, ...] = ()
    has_axis: bool = True
    id_heading: str | None = None
    column_units: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("values", "axis"):
            object.__setattr__(self, name, np.asarray(getattr(self, name), dtype=float))
        super().__post_init__()
        self._take_columns()
        self._check_values()

    def _take_columns(self) -> None:
        """Lock the ids and the columns, which must have an entry for each spectrum."""
        references = {name: np.array(v, dtype=float) for name, v in self.references.items()}
        for values in references.values():
            values.flags.writeable = False
        object.__setattr__(self, "ids", tuple(self.ids))
        object.__setattr__(self, "references", MappingProxyType(references))
        object.__setattr__(self, "labels", MappingProxyType(dict(self.labels)))
        if self.values.shape != (len(self.ids), self.axis.size) or not self.values.size:
            raise DataError(
                f"{self.name}: values of shape {self.values.shape} do not make spectra with "
                f"{len(self.ids)} ids and {self.axis.size} channels. Give one row per sample."
            )
        for name, column in (*self.references.items(), *self.labels.items()):
            if len(column) != len(self.ids):
                raise DataError(
                    f"{self.name}: '{name}' has {len(column)} values for {len(self.ids)} spectra. "
                    "Give one value per spectrum."
                )

    def _check_values(self) -> None:
        ascending = np.sort(self.axis)
        if not (distinct := ascending > np.append(-np.inf, ascending[:-1])).all():
            raise DataError(
                f"{self.name}: channel {ascending[np.argmin(distinct)]:g} is repeated or is not a "
                "number. Give each channel its own position."
            )
        if not -LARGEST_VALUE <= self.values.min() <= self.values.max() <= LARGEST_VALUE:
            row, channel = np.argwhere(~(np.abs(self.values) <= LARGEST_VALUE))[0]
            value = self.values[row, channel]
            held = (
                f"{value:g}, which is beyond the limit of {LARGEST_VALUE:g},"
                if np.isfinite(value)
                else "no finite value"
            )
            raise DataError(
                f"{self.name}: sample '{self.ids[row]}' (row {row + 1}) has {held} at channel "
                f"{self.axis[channel]:g}. Correct the value or remove the sample."
            )

    def __reduce__(self) -> tuple[Callable[[], "Spectra"], tuple[()]]:
        # For copies and for joblib, neither of which takes a mapping proxy.
        columns: dict[str, Any] = {"references": dict(self.references), "labels": dict(self.labels)}
        return partial(Spectra, **vars(self) | columns), ()

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        columns = f"; columns {listing(self.columns)}" if self.columns else ""
        size = counted(len(self), "spectrum", "spectra")
        return f"Spectra({size}; {axes.describe(self.axis, self.unit)}{columns})"

    @property
    def name(self) -> str:
        """What messages call these spectra."""
        return listing((source.name for source in self.sources), 2) or "The data"

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of all reference and label columns."""
        return tuple({**self.labels, **self.references})

    @property
    def bounds(self) -> dict[str, Array]:
        """For each column with entries such as "<1.5", every row's lower and upper limit (n, 2).

        "<1.5" gives (-inf, 1.5), ">20" gives (20, inf), and any other entry (-inf, inf).
        """
        found: dict[str, Array] = {}
        for name in self.references.keys() & self.labels.keys():
            for row in np.flatnonzero(np.isnan(self.references[name])).tolist():
                bound = BOUND.fullmatch(self.labels[name][row])
                if bound and "," not in bound[2] and _is_number(bound[2]):
                    if name not in found:
                        found[name] = np.tile([-np.inf, np.inf], (len(self), 1))
                    found[name][row, int(bound[1][0] in "<≤＜")] = float(bound[2])
        return found

    def has_column(self, name: str) -> bool:
        """Say whether a column has this name, whatever its letter case and spacing."""
        return folded(name) in map(folded, self.columns)

    def column_name(self, name: str) -> str:
        """Return the data's own spelling of a column's name."""
        return find_column(name, self.columns, self.name)

    def reference(self, name: str) -> Array:
        """Return a column's reference values, with NaN where one is missing."""
        name = self.column_name(name)
        if name in self.references:
            if (huge := np.abs(self.references[name]) > LARGEST_VALUE).any():
                raise DataError(
                    f"{self.name}: '{name}' of sample '{self.ids[huge.argmax()]}' is beyond the "
                    f"limit of {LARGEST_VALUE:g}. Correct it, or use another unit."
                )
            return self.references[name]
        cells = self.labels[name]
        if all(map(UNMEASURED.fullmatch, filter(None, cells))):
            return np.full(len(self), np.nan)
        row = next(
            (
                row
                for row, cell in enumerate(cells)
                if not (_is_number(cell or "0") or UNMEASURED.fullmatch(cell))
            ),
            0,
        )
        raise DataError(
            f"{self.name}: column '{name}' holds '{cells[row]}' for sample '{self.ids[row]}', "
            "which is not a reference value. Enter a number, or leave the cell empty."
        )

    def reference_if_any(self, name: str) -> Array:
        """Return a column's reference values, all missing if there is no such column."""
        return self.reference(name) if self.has_column(name) else np.full(len(self), np.nan)

    def label(self, name: str) -> tuple[str, ...]:
        """Return a column as text; "sample" gives the ids unless a column has that name."""
        if folded(name) == "sample" and not self.has_column(name):
            return self.ids
        name = self.column_name(name)
        if name in self.labels:
            return self.labels[name]
        return tuple("" if math.isnan(x) else f"{x:.15g}" for x in self.references[name].tolist())

    def take(self, rows: Indices | Mask | Sequence[int]) -> Self:
        """Return the given rows."""
        picked = np.arange(len(self))[np.asarray(rows)]
        return replace(
            self,
            values=self.values[picked],
            ids=tuple(self.ids[row] for row in picked),
            references={name: column[picked] for name, column in self.references.items()},
            labels={name: tuple(col[row] for row in picked) for name, col in self.labels.items()},
        )

    def ascending(self) -> Self:
        """Return the spectra with their channels in rising order, as every model holds them."""
        if np.all(np.diff(self.axis) > 0):
            return self
        order = np.argsort(self.axis)
        return replace(self, values=self.values[:, order], axis=self.axis[order])

    def on_axis(
        self,
        axis: Array,
        unit: str | None,
        signal: str | None = None,
        *,
        owner: str = "the model",
        resample: bool = False,
    ) -> Array:
        """Return the values on another's axis, reordered if need be, or refuse."""
        if self.signal and signal and self.signal != signal:
            raise DataError(
                f"{self.name} holds {self.signal}, but {owner} needs {signal}. "
                "Convert the spectra first."
            )
        same_unit = not (self.unit and unit) or self.unit == unit
        if same_unit and self.axis.size == axis.size:
            if not self.has_axis or np.array_equal(self.axis, axis):
                return self.values
            if (columns := axes.match(self.axis, axis)) is not None:
                return self.values[:, columns]
        if same_unit and resample and self.has_axis:
            return axes.resample(self.values, self.axis, axis)
        remedy = "Use `resample=True` to interpolate." if same_unit else "Convert the axis first."
        if same_unit and self.has_axis and not axes.measured(self.axis, axis).all():
            remedy = "It does not cover that range. Check that it is whole, and the right file."
        raise DataError(
            f"{self.name} has another axis ({axes.describe(self.axis, self.unit)}) than {owner} "
            f"({axes.describe(axis, unit)}). {remedy}"
        )


def with_columns(
    spectra: Spectra, references: Mapping[str, Array], labels: Mapping[str, tuple[str, ...]]
) -> Spectra:
    """Return the spectra with other columns. Unlike `replace`, this does not read the values."""
    changed = object.__new__(Spectra)
    vars(changed).update(vars(spectra), references=references, labels=labels)
    changed._take_columns()
    return changed


def _is_number(cell: str) -> bool:
    try:
        return bool(np.isfinite(float(cell.replace(",", "."))))
    except ValueError:
        return False
