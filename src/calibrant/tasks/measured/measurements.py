"""A table's results, one to a row, each with its analyte, nominal value and name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from calibrant.errors import DataError, counted, listing
from calibrant.frozen import Array, Frozen, Indices, Mask
from calibrant.io.account import Account
from calibrant.io.cells import is_missing
from calibrant.io.units import split_unit, unit_factor
from calibrant.io.words import means, role_of, words_of
from calibrant.kernels.robust import median
from calibrant.tasks.curve.grouping import Groups, analytes_in
from calibrant.tasks.curve.names import coded, exclusions, merged_spellings
from calibrant.tasks.curve.readings import in_order
from calibrant.tasks.curve.replicate_columns import are_replicates
from calibrant.tasks.measured.columns import headings_of
from calibrant.tasks.measured.sources import JoinedTable

_NO_RESULT = re.compile(r"[<>≤≥].*|\D*|#.*")
_LARGEST = 1e100
_RESPONSES = {"accuracy", "area", "height", "absorbance", "intensity", "response", "cycle", "ratio"}
_MOST_RECOVERY = 20
"""Results this many times from their nominal values are not in the same unit."""


def combined(*parts: Groups, between: str = " / ") -> Groups:
    """Return the combinations of several labels, in order of appearance."""
    codes, first = in_order(*(part.codes for part in parts))
    names = zip(*([p.names[code] for code in p.codes[first].tolist()] for p in parts), strict=True)
    return Groups([between.join(filter(None, each)) for each in names], codes)


def labels_in(table: JoinedTable, heading: str | None) -> Groups:
    """Return a column of labels, whatever their case; "" where it is empty or absent."""
    if heading is None:
        return Groups([""], np.zeros(len(table), np.intp))
    texts, codes = coded(table, heading)
    return Groups(*merged_spellings(["" if is_missing(t) else t for t in texts], codes))


def filled(labels: Groups) -> Mask:
    return np.asarray(np.array(list(map(bool, labels.names)))[labels.codes])


def empty_cell(table: JoinedTable, row: int, heading: str) -> DataError:
    return DataError(
        f"{table.place(row, heading)} is empty. Fill the column in every row, or leave it out "
        f"with `ignore={heading!r}`."
    )


def results_in(table: JoinedTable, heading: str) -> Array:
    """Return a column's numbers, with NaN for a result such as "<0.5" or "n.d."."""
    numbers, others = table.numbers_and_text(heading)
    others |= {int(row): f"{numbers[row]:g}" for row in np.flatnonzero(abs(numbers) > _LARGEST)}
    for row, text in others.items():
        if not _NO_RESULT.fullmatch(text):
            raise DataError(
                f"{table.place(row, heading)}: '{text}' is not a usable number. Enter a number, "
                "or leave the cell empty."
            )
    if np.isnan(numbers).all():
        raise DataError(f"{table.name}: column '{heading}' holds no numbers. Name another.")
    return numbers


def conversion(unit: str, wanted: str, where: str) -> float:
    """Return the factor between two units; 1 if either is unknown."""
    factor = unit_factor(unit, wanted) if unit and wanted else 1.0
    if factor is None:
        raise DataError(f"{where}: {unit} cannot be converted to {wanted}. Use one unit for all.")
    return factor


@dataclass(frozen=True, kw_only=True, eq=False)
class Measurements(Frozen):
    """Arrays have one entry for each result. `rows` are the results' rows in the `table`.

    Attributes
    ----------
    nominal
        NaN where there is none.
    prepared
        The same, also where the results are responses and so have no recovery.
    units
        By analyte.
    notes, doubts
        What was left out, and what the reader should know.
    """

    table: JoinedTable
    account: Account
    rows: Indices
    value: Array
    nominal: Array
    prepared: Array
    flagged: Mask
    analyte: Groups
    units: Sequence[str]
    notes: Sequence[str] = ()
    doubts: Sequence[str] = ()

    @property
    def origins(self) -> Indices:
        """Each result's place among the tables that were given."""
        return self.table.origin[self.rows]

    def labels(self, heading: str | None) -> Groups:
        names, codes = labels_in(self.table, heading)
        return Groups(names, codes[self.rows])

    def meaning(self, meaning: str) -> Groups:
        return self.labels(self.account.heading(meaning))

    def places(self, chosen: Mask) -> str:
        """List the places of some results."""
        rows = np.unique(self.rows[chosen])
        shown = [self.table.place(row) for row in rows[:3].tolist()]
        return "; ".join(shown) + f" and {rows.size - 3} more" * (rows.size > 3)

    def take(self, kept: Mask, note: str = "", doubt: bool = False) -> Self:
        """Keep some results; `note` says why the others are left out."""
        if kept.size and kept.all():
            return self
        if not kept.any():
            raise DataError(f"{self.table.name} has no result to work on: all are {note}.")
        said = [f"Left out as {note}: {counted(int((~kept).sum()), 'result')}"]
        said = [f"{said[0]} ({self.places(~kept)})." if doubt else f"{said[0]}."]
        said *= bool(note)
        return replace(
            self,
            rows=self.rows[kept],
            value=self.value[kept],
            nominal=self.nominal[kept],
            prepared=self.prepared[kept],
            flagged=self.flagged[kept],
            analyte=Groups(self.analyte.names, self.analyte.codes[kept]),
            notes=self.notes if doubt else [*self.notes, *said],
            doubts=[*self.doubts, *said] if doubt else self.doubts,
        )

    def with_role(self, *roles: str) -> Mask:
        """Return the results that have one of `roles`, by their column or else by their names."""
        names, codes = self.labels(self.account.heading("role") or self.account.heading("sample"))
        return np.asarray(np.array([role_of(name) in roles for name in names])[codes])

    def controls(self) -> Self:
        """Keep the QCs if there are any, and otherwise all but standards and blanks."""
        qcs = self.with_role("qc", "dilution_qc")
        if qcs.any() and not self.account.heading("role"):
            qcs |= (self.prepared > 0) & ~self.with_role("standard", "blank")
        if qcs.any():
            return self.take(qcs, "not QCs")
        return self.take(~self.with_role("standard", "blank"), "standards or blanks")

    def numeric(self) -> Self:
        """Keep the results that are numbers, and say how many of those came with a flag."""
        kept = self.take(np.isfinite(self.value), "empty or not a number", doubt=True)
        if not kept.flagged.any():
            return kept
        flagged = counted(int(kept.flagged.sum()), "result")
        note = f"Used despite a flag from the curve or the model: {flagged}."
        return replace(kept, notes=[*kept.notes, note])


def _analytes(table: JoinedTable, account: Account, columns: Sequence[str]) -> Groups:
    own = labels_in(table, None)
    if heading := account.heading("analyte"):
        own = analytes_in(table, heading, *coded(table, heading))
    generic = are_replicates(columns) or (
        len(columns) == 1 and (heading or means(columns[0], "value", "y"))
    )
    names = [""] if generic else [split_unit(column)[0] for column in columns]
    by_column = np.repeat(np.arange(len(columns)) * (not generic), len(table))
    found = combined(Groups(own.names, np.tile(own.codes, len(columns))), Groups(names, by_column))
    # `curve` gives this name to the only analyte of a table that names none.
    return Groups(["", *found.names[1:]], found.codes) if found.names == ["analyte"] else found


def _in_one_unit(found: Measurements, stated: Groups) -> Measurements:
    """Convert each analyte's results to its first unit."""
    cells, first = in_order(found.analyte.codes, stated.codes)
    units, factors = [""] * len(found.analyte.names), []
    for row in first.tolist():
        analyte, unit = found.analyte.codes[row], stated.names[stated.codes[row]]
        units[analyte] = units[analyte] or unit
        factors.append(conversion(unit, units[analyte], found.table.place(found.rows[row])))
    scale = np.array(factors)[cells]
    own = scale
    if unit := found.account.units.get(found.account.heading("nominal") or ""):
        wanted = [unit_factor(unit, each) if each else 1.0 for each in units]
        own = np.array(wanted, float)[found.analyte.codes]
    nominal = found.nominal * own
    prepared = np.where(np.isnan(nominal), found.prepared, nominal)
    return replace(
        found, value=found.value * scale, nominal=nominal, prepared=prepared, units=units
    )


def _with_recovery(found: Measurements, columns: Sequence[str]) -> Measurements:
    """Keep the nominal values only where the results can be compared with them."""
    words = words_of(columns[0])
    if "accuracy" in words and np.nanmedian(found.value) > 50:
        return replace(found, nominal=np.full(found.value.size, 100.0))
    with np.errstate(all="ignore"):
        ratios = np.abs(found.value / found.nominal)
    ratio = float(median(known)) if (known := ratios[np.isfinite(ratios)]).size else 1.0
    # A "reading" may be a result or a response; an area is never a result.
    if words & _RESPONSES or ("signal" in words and not 0.5 < ratio < 2):
        return replace(found, nominal=np.full(found.value.size, np.nan))
    if not 1 / _MOST_RECOVERY < ratio < _MOST_RECOVERY:
        heading = found.account.heading("nominal")
        raise DataError(
            f"{found.table.name}: '{columns[0]}' is about {ratio:.3g} times "
            f"'{heading}', so they are not in one unit. Convert one, or use the latter only to "
            f"tell the levels apart, with `columns={ {'level': heading}!r}`."
        )
    return found


def measurements(table: JoinedTable, account: Account, meaning: str = "value") -> Measurements:
    """Return the results in the columns that have `meaning`, but for those marked as excluded."""
    columns, nominal = headings_of(account, meaning), np.full(len(table), np.nan)
    if heading := account.heading("nominal"):
        nominal = table.numbers(heading)
    values = [results_in(table, column) for column in columns]
    units = [labels_in(table, account.heading("unit"))] * len(columns)
    units = [
        Groups([account.units.get(column) or name for name in own.names], own.codes)
        for column, own in zip(columns, units, strict=True)
    ]
    if content := account.heading("content"):
        # Portions of different weights agree only as contents. A QC's nominal value is not one.
        contents = table.numbers_and_text(content)[0]
        weighed = np.isfinite(contents) & np.isnan(nominal)
        values[0] = np.where(weighed, contents, values[0])
        if weighed.any():
            # The contents and the concentrations are not to be converted into one another.
            own = labels_in(table, account.heading("content unit")) if weighed.all() else None
            units = [own or labels_in(table, None)]
    marks = (next((h for h in (f"{c}_flags", "flags") if h in table.cells), None) for c in columns)
    rows, analyte = np.tile(np.arange(len(table)), len(columns)), _analytes(table, account, columns)
    found = Measurements(
        table=table,
        account=account,
        rows=rows,
        value=np.concatenate(values),
        nominal=nominal[rows],
        prepared=nominal[rows],
        flagged=np.concatenate([filled(labels_in(table, heading)) for heading in marks]),
        analyte=analyte,
        units=(),
    )
    stated = Groups(
        [name for own in units for name in own.names],
        np.concatenate([own.codes + i * len(own.names) for i, own in enumerate(units)]),
    )
    found = _with_recovery(_in_one_unit(found, stated), columns)
    reasons = exclusions(table, account.used, np.ones(len(table), bool))
    left = np.any([np.zeros(len(table), bool), *reasons.values()], axis=0)
    return found.take(~left[rows], f"marked in the table ({listing(reasons, 3)})")
