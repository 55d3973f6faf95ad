"""From a long or wide table to a batch's readings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calibrant.errors import DataError, counted, warn
from calibrant.frozen import Array, Indices, Mask
from calibrant.io.account import NOT_USED, Account
from calibrant.io.cells import is_missing
from calibrant.io.options import ColumnOptions
from calibrant.io.table import Table
from calibrant.tasks.curve.addition import as_additions, by_sample, sample_names
from calibrant.tasks.curve.columns import (
    MEANINGS,
    Series,
    account_of,
    check_remembered,
    labels_of,
    remembered,
    series_of,
)
from calibrant.tasks.curve.dilutions import dilutions_in
from calibrant.tasks.curve.grouping import (
    Groups,
    analytes_in,
    batches_in,
    curves_of,
    without_unused_blocks,
)
from calibrant.tasks.curve.internal_standard import is_ratio
from calibrant.tasks.curve.kinds import kinds_of, with_method_blanks
from calibrant.tasks.curve.method import Method, TableMeanings
from calibrant.tasks.curve.method_blanks import subtracts_blanks
from calibrant.tasks.curve.names import coded, exclusions
from calibrant.tasks.curve.portions import (
    with_portions,
    with_uncertainties,
    with_uncertainty_column,
    with_weights,
)
from calibrant.tasks.curve.readings import (
    BLANK,
    NO_NUMBER,
    QC,
    SPIKE,
    STANDARD,
    UNKNOWN,
    Labels,
    Readings,
    Texts,
    constant,
)
from calibrant.tasks.curve.roles import NO_ROLE, role_named, roles_in_names, stated_roles
from calibrant.tasks.curve.survey import Survey
from calibrant.tasks.curve.unapplied import check_unapplied
from calibrant.tasks.curve.unclaimed import (
    check_diluted_names,
    check_spellings,
    check_unclaimed,
    check_unlabelled_series,
    names_series,
    notes_on_samples,
    with_sample_column,
)
from calibrant.tasks.curve.units import in_one_unit


class Interpretation(NamedTuple):
    readings: Readings
    labels: Labels
    account: Account
    meanings: TableMeanings
    """What a method file keeps of the account."""


class TableRows:
    """A table's rows, repeated for each analyte of a wide table, and the faults found in them."""

    def __init__(self, table: Table, account: Account, series: Sequence[Series]) -> None:
        self.table, self.account, self.series = table, account, series
        self.size = len(table) * len(series)
        self.problem: Texts = np.full(self.size, "", dtype=object)
        self._coded: dict[str, tuple[list[str], Indices]] = {}
        self.faults: dict[int, str] = {}
        """By row, what is wrong with a concentration. Its curve is refused."""
        self.analytes = Groups([each.name for each in series], np.arange(self.size) // len(table))
        if len(series) == 1 and "analyte" in self.columns:
            self.analytes = analytes_in(table, self.columns["analyte"], *self.codes("analyte"))

    @property
    def columns(self) -> dict[str, str]:
        return self.account.used

    def _first(self, rows: Mask, meaning: str) -> str:
        return self.table.place(int(np.argmax(rows)), self.columns[meaning])

    def _repeated(self, column: Array | Indices | Mask) -> np.ndarray:
        return np.tile(column, len(self.series)) if len(self.series) > 1 else column

    def _mark(self, rows: Mask, problem: str) -> None:
        """Say why some readings cannot be used; each keeps its first reason."""
        self.problem[rows & (self.problem == "")] = problem

    def refusals(self, curves: Indices) -> dict[int, str]:
        """Return each curve's first fault."""
        refusals: dict[int, str] = {}
        for row, cause in self.faults.items():
            series, line = divmod(row, len(self.table))
            place = self.table.place(line, self.series[series].x)
            refusals.setdefault(int(curves[row]), f"{place}: {cause}")
        return refusals

    def numbers(self, meaning: str, empty: float = np.nan) -> Array:
        """Return a column, with NaN for text."""
        if meaning not in self.columns:
            return constant(empty, self.size)
        values, texts = self.table.numbers_and_text(self.columns[meaning])
        values = np.where(np.isnan(values), empty, values)
        values[list(texts)] = np.nan
        return self._repeated(values)

    def factors(self, meaning: str, name: str) -> Array:
        """Return a column of numbers above zero; NaN where it is empty or holds anything else."""
        values = self.numbers(meaning, np.inf)
        self._mark(~(values > 0), f"{name} is not a number above zero")
        return np.where((values > 0) & (values < np.inf), values, np.nan)

    def dilutions(self, standards: Mask) -> Array:
        if not (heading := self.columns.get("dilution")):
            return constant(1.0, self.size)
        values = self._repeated(dilutions_in(self.table, heading, standards[: len(self.table)]))
        self._mark(np.isnan(values), "the dilution is not a number above zero")
        return np.where(np.isnan(values), 1.0, values)

    def stated_dilutions(self) -> Array | None:
        if not (heading := self.columns.get("dilution")):
            return None
        return self._repeated(self.table.numbers_and_text(heading)[0])

    def codes(self, meaning: str) -> tuple[list[str], Indices]:
        if meaning not in self.columns:
            return [""], constant(0, self.size)
        if (heading := self.columns[meaning]) not in self._coded:
            self._coded[heading] = coded(self.table, heading)
        names, places = self._coded[heading]
        return names, self._repeated(places)

    def _joined(self, columns: list[str]) -> tuple[Array, dict[int, str]]:
        """Return a column of each series, end to end, and by row the text among the numbers."""
        read = {name: self.table.numbers_and_text(name) for name in set(columns)}
        texts = {
            place * len(self.table) + row: text
            for place, name in enumerate(columns)
            for row, text in read[name][1].items()
        }
        return np.concatenate([read[name][0] for name in columns]), texts

    def responses(self, role: Indices) -> Array:
        standards = role[: len(self.table)] == STANDARD
        for reason, rows in exclusions(self.table, self.columns, standards).items():
            self._mark(self._repeated(rows), f"excluded: {reason}")
        y, texts = self._joined([each.y for each in self.series])
        for row, text in texts.items():
            self.problem[row] = self.problem[row] or f"{NO_NUMBER} '{text}'"
        self._mark(np.isnan(y), f"{NO_NUMBER} missing")
        return y

    def concentrations(self, mapped: Mapping[str, str], addition: bool) -> tuple[Array, Indices]:
        """Return each reading's known concentration and its role."""
        x, texts = self._joined([each.x for each in self.series])
        stated = stated_roles(self.table, self.columns.get("role"), mapped)
        if "role" not in self.columns and "sample" in self.columns and not addition:
            stated = roles_in_names(self.table, self.columns["sample"], x[: stated.size], mapped)
        stated = self._repeated(np.where(addition & (stated == SPIKE), STANDARD, stated))
        role = np.where(stated == NO_ROLE, np.where(np.isnan(x), UNKNOWN, STANDARD), stated)
        for row, text in texts.items():
            if stated[row] == NO_ROLE and role_named(text, mapped) in (BLANK, UNKNOWN):
                role[row] = role_named(text, mapped)
            elif stated[row] == NO_ROLE and not text.strip("-–—_* "):
                role[row] = UNKNOWN  # Instruments fill an empty cell with a line.
            elif stated[row] not in (BLANK, UNKNOWN, SPIKE):
                remedy = "Enter one, or leave the cell empty for an unknown"
                self.faults[row] = f"'{text}' is not a number. {remedy}"
        # An instrument's QCs and positive controls often have no stated value.
        if self.table.form and (rows := (role == QC) & ~(x > 0)).any():
            line = self.table.lines[rows.argmax() % len(self.table)]
            warn(
                f"{self.table.name}: QCs without a concentration are read, but not judged "
                f"({counted(rows.sum(), 'row')}, from line {line})."
            )
            role[rows] = UNKNOWN
        return x, role

    def require_concentrations(self, x: Array, role: Indices) -> None:
        lacking = ((role == STANDARD) & np.isnan(x)) | ((role == QC) & ~(x > 0))
        cause = "a standard needs its concentration, and a QC one above zero. Enter it"
        for row in np.flatnonzero(lacking & (self.problem == "")).tolist():
            self.faults.setdefault(row, f"{cause}, or give the row another role")

    def ratios(self, y: Array, curves: Indices) -> tuple[Array, Array, Array]:
        """Return the response to be fitted, the analyte's own area and the internal standard's."""
        internal = self.numbers("internal_standard")
        if "internal_standard" in self.columns:
            self._mark(~(internal > 0), "the internal standard is missing or zero")
            ratio = False
            if len(self.series) == 1:
                ratio, self.account = is_ratio(self.table, self.account, y, internal, curves)
            if not ratio:
                return y / np.where(internal == 0, np.nan, internal), y, internal
        return y, self.numbers("area") if "area" in self.columns else y, internal

    def amounts(self, curves: Indices) -> Array:
        """Return the amount of internal standard for the curves where it varies, or else 1."""
        if "is_amount" not in self.columns:
            return constant(1.0, self.size)
        given = self.factors("is_amount", "the amount of internal standard")
        most = np.full(curves.max() + 1, np.nan)
        np.fmax.at(most, curves, given)
        varies = np.isin(curves, curves[given < most[curves]])
        self._mark(varies & np.isnan(given), "no amount of internal standard")
        return np.where(varies & ~np.isnan(given), given, 1)

    def units(self) -> Groups:
        """Return the unit of each reading's concentration, from its row or else its heading."""
        names, codes = self.codes("unit")
        headed = [self.account.units.get(each.x, "") for each in self.series]
        own = np.array([not is_missing(name) for name in names])[codes]
        series = np.arange(self.size) // len(self.table)
        return Groups([*names, *headed], np.where(own, codes, len(names) + series))

    def _survey(self, readings: Readings, method: Method) -> Survey:
        rows, curves, additions = slice(len(self.table)), readings.analyte, None
        if method.standard_addition:
            named = replace(readings, sample=self.samples(readings.role, readings.nominal))
            curves, additions = by_sample(named).analyte, curves[rows]
        return Survey(
            curve=curves[rows],
            role=readings.role[rows],
            x=readings.x[rows],
            y=np.where(readings.usable, readings.y, np.nan)[rows],
            area=readings.area[rows],
            dilution=readings.dilution[rows],
            sample=self.numbered("sample")[rows],
            log_x=method.log_x,
            additions=additions,
        )

    def check_columns(self, readings: Readings, method: Method) -> None:
        """Find the samples' names if need be, and stop for a column that may matter."""
        table, survey = self.table, self._survey(readings, method)
        wide = len(self.series) > 1 or self.series[0].name != "analyte"
        if "sample" not in self.columns:
            self.account = with_sample_column(table, self.account, survey)
            survey = replace(survey, sample=self.numbered("sample")[: len(table)])
        names = self.columns.get("sample")
        if names and names not in self.account.named and names_series(survey):
            raise DataError(
                f"{table.name}: column '{names}' splits the standards into series, like an "
                f"analyte. Give its meaning with `columns={ {'analyte': names}!r}` or "
                f"`columns={ {'sample': names}!r}`, or leave it out with `ignore={names!r}`."
            )
        if not wide and len(self.codes("analyte")[0]) > len(self.analytes.names):
            check_spellings(table, self.columns["analyte"], survey)
        settled = {"role", "internal_standard"} & set(self.columns)
        settled |= {m for m in ("x", "y") if wide or self.columns[m] in self.account.named}
        check_unclaimed(table, self.account, survey, set(MEANINGS) - settled)
        check_unapplied(table, self.account, survey)
        if names:
            check_diluted_names(table, self.account, names, survey)
        # An ignored column may be the one that tells the series apart.
        if "batch" not in self.columns and not self.account.ignored:
            check_unlabelled_series(table, survey)

    def samples(self, role: Indices, added: Array | None) -> Texts:
        names, codes = self.codes("sample")
        sample, lines = np.array(names, dtype=object)[codes], self.table.lines
        if added is not None:
            spiked = role == STANDARD
            sample[spiked] = sample_names(sample[spiked].tolist(), added[spiked])
        unnamed = np.flatnonzero(sample == "")
        sample[unnamed] = [f"row {lines[row]}" for row in (unnamed % len(lines)).tolist()]
        return sample

    def numbered(self, meaning: str) -> Indices:
        """Return a number for each distinct text, and -1 for an empty cell."""
        if meaning not in self.columns:
            return constant(-1, self.size)
        names, codes = self.codes(meaning)
        return np.where(codes == names.index(""), -1, codes) if "" in names else codes

    def order(self) -> Array:
        order = self.numbers("order")
        if not (gaps := np.isnan(order)).any():
            return order
        if not gaps.all() or any(self.codes("order")[0]):
            place = self._first(gaps, "order")
            warn(f"{place} holds no number, so the rows were taken to be in run order.")
        return self._repeated(np.arange(1.0, len(self.table) + 1))


def _readings(parsed: TableRows, method: Method, meanings: TableMeanings) -> Readings:
    """Return the readings, as yet without the samples' names."""
    table = parsed.table
    x, role = parsed.concentrations(meanings.roles, method.standard_addition)
    y = parsed.responses(role)
    parsed.require_concentrations(x, role)
    standards = role == STANDARD
    x, unit = in_one_unit(table.name, x, role, parsed.units(), parsed.analytes, method)
    batches, parsed.account = batches_in(table, parsed.account, parsed.analytes.codes, x, standards)
    curves = curves_of(parsed.analytes, batches, standards)
    y, area, internal = parsed.ratios(y, curves.codes)
    amount = parsed.amounts(curves.codes)
    dilution = parsed.dilutions(standards)
    return Readings(
        analytes=tuple(curves.names),
        analyte=curves.codes,
        batches=tuple(batches.names),
        batch=batches.codes,
        unit=unit,
        sample=np.zeros(0, dtype=object),
        role=role,
        nominal=x,
        y=y,
        problem=parsed.problem,
        sd=parsed.numbers("sd"),
        preparation=parsed.numbered("preparation"),
        order=parsed.order(),
        dilution=dilution,
        stated_dilution=parsed.stated_dilutions(),
        amount=amount,
        area=area,
        internal=internal,
        kind=kinds_of(role, parsed.codes("role"), parsed.codes("sample")),
        refusals=parsed.refusals(curves.codes),
    )


def _applied(account: Account, method: Method) -> Account:
    """Return the account without the columns that were understood, but that this method ignores."""
    weights = {method.weights, *(entry.weights for entry in method.analytes.values())}
    idle = {"sd": "sd" not in weights, "volume": not method.standard_addition}
    headings = (heading for meaning, heading in account.used.items() if idle.get(meaning))
    return account.using(NOT_USED, *headings)


def interpret(
    table: Table, given: ColumnOptions, method: Method, meanings: TableMeanings
) -> Interpretation:
    """Read a `prepared` table by the user's and the method's meanings, and then by its headings.

    A fault in one curve's rows refuses that curve only.
    """
    addition = method.standard_addition
    account, lacking = account_of(table, given, meanings, addition)
    check_remembered(account, {m: heading for m, heading in lacking.items() if m in ("x", "y")})
    series, account = series_of(table, account)
    parsed = TableRows(table, account, series)
    volume = parsed.factors("volume", "the volume") if addition else None
    readings = _readings(parsed, method, meanings)
    weighed = (readings.role > STANDARD)[: len(table)] | addition
    parsed.account = _applied(with_portions(table, parsed.account, weighed, addition), method)
    readings = with_weights(readings, parsed.account, parsed.numbers, method.unit)
    parsed.account = with_uncertainty_column(table, parsed.account, readings.role[: len(table)])
    if (stated := parsed.columns.get("x_uncertainty")) and method.standard_errors == "none":
        warn(
            f"{table.name}: '{stated}' gives the standards' uncertainties, but the method leaves "
            "them out. To count them, give `standard_errors='auto'`."
        )
        account = parsed.account.using(NOT_USED, stated)
        parsed.account = replace(account, ignored=account.ignored | {stated})
    elif stated:
        u, typed = parsed.numbers("x_uncertainty"), parsed.numbers("x")
        readings = with_uncertainties(readings, parsed.account, u, typed)
    parsed.check_columns(readings, method)
    account = without_unused_blocks(table, parsed.account)
    check_remembered(parsed.account, lacking)
    role = readings.role
    sample = parsed.samples(role, readings.nominal if addition else None)
    notes = notes_on_samples(table, account, role[: len(table)] == UNKNOWN)
    note = None if notes is None else np.tile(notes, len(series))
    readings = replace(readings, sample=sample, note=note)
    if subtracts_blanks(readings, method):
        readings = with_method_blanks(table.name, readings)
    ratio, per_amount = "internal_standard" in account.used, bool((readings.amount != 1).any())
    if volume is not None:
        if (role != STANDARD).any():
            warn(f"{table.name}: standard addition does not use rows without an added amount.")
        readings = as_additions(readings, volume)
    elif ((role == STANDARD) & (readings.dilution != 1)).any():
        warn(f"{table.name}: a standard's dilution is not applied; its x is taken as measured.")
    labels = labels_of(series, ratio=ratio, per_amount=per_amount)
    return Interpretation(readings, labels, account, remembered(table, account, meanings))
