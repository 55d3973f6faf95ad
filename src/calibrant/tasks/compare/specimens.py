"""From one table or two to pairs of results, one pair for each specimen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from calibrant.errors import DataError, counted, listing
from calibrant.frozen import Array, Frozen, Indices
from calibrant.io.account import Account, spelled_as
from calibrant.io.arguments import as_names
from calibrant.io.options import ColumnOptions
from calibrant.io.table import Table
from calibrant.io.units import split_unit
from calibrant.io.words import best_headings, words_of
from calibrant.spectra import Source, folded
from calibrant.tasks.compare.options import CompareOptions
from calibrant.tasks.curve.readings import in_order, means
from calibrant.tasks.measured import columns
from calibrant.tasks.measured.levels import rows_by
from calibrant.tasks.measured.measurements import Measurements, conversion, filled, measurements
from calibrant.tasks.measured.sources import JoinedTable, gather

MEANINGS = ("x", "y", "analyte", "sample", "role", "unit", "exclude", "include")
_FEWEST_IDS = 8
"""With fewer, repeated names more likely are kinds of sample than specimens."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Specimens(Frozen):
    """One analyte's pairs. `known` is True if x was prepared, and so has no error of its own."""

    analyte: str
    names: Sequence[str]
    x: Array
    y: Array
    labels: tuple[str, str]
    unit: str
    known: bool = False
    others: Mapping[str, Indices]
    """Each specimen's group in the columns that are not used."""


class Pairing(NamedTuple):
    sets: list[Specimens]
    account: Account
    sources: list[Source]
    notes: list[str]
    doubts: list[str]


def _described(table: Table, given: ColumnOptions, **named: str | None) -> Account:
    account = columns.opened(table, given, MEANINGS)
    for meaning, name in named.items():
        account = columns.with_named(table, account, meaning, name or ())
    found = columns.with_descriptions(table, account)
    return found.using("not used", *(h for h, m in found.meanings.items() if m == "level"))


def _account(table: Table, options: CompareOptions) -> Account:
    """Find both methods in one table."""
    account = _described(table, options, x=options.x, y=options.y)
    if nominal := account.heading("nominal"):
        account = account.using("not used" if account.heading("x") else "x", nominal)
    for meaning, words in (("x", ("reference", "established")), ("y", ())):
        free = [h for h in account.unclaimed(harmless=True) if columns.numbers_in(table, h).size]
        found = spelled_as(meaning, free) or [h for h in free if words_of(h) & set(words)]
        if not account.heading(meaning) and len(found) == 1:
            account = account.using(meaning, *found)
    if account.heading("x") and not account.heading("y"):
        free = account.unclaimed(harmless=True)
        found = columns.predicted_targets(table) or best_headings(free, "value")
        found = found or [h for h in account.unclaimed() if columns.is_measured(table, h)]
        account = account.using("y", *found[: len(found) == 1])
    if not (account.heading("x") and account.heading("y")):
        numbers = [h for h in table.header if columns.numbers_in(table, h).size]
        raise DataError(
            f"{table.name}: name the established method's column with `x`, and that of the method "
            f"under test with `y`; or give a second table with `against`. Columns of numbers: "
            f"{listing(numbers) or 'none'}."
        )
    return account


def found_columns(table: Table, account: Account, given: Mapping[str, Any]) -> Account:
    return account if "against" in given else _account(table, CompareOptions(table, **given))


def _is_known(heading: str) -> bool:
    return bool(words_of(heading) & {"taken", "added", "nominal", "spike", "actual"})


def _specimen_numbers(found: Measurements) -> tuple[Indices, Indices]:
    """Number the rows so that only replicates of one named specimen share a number."""
    names, own = found.meaning("sample"), np.arange(found.rows.size)
    if np.unique(names.codes).size < _FEWEST_IDS:
        return own, own
    batches = [found.labels(h).codes for h in found.account.saying("batch", "date")]
    unnamed = np.where(filled(names), 0, own + 1)
    return in_order(found.analyte.codes, names.codes, unnamed, *batches)


def _sets(found: Measurements, x: Array, x_units: Sequence[str], label: str) -> list[Specimens]:
    """Return each analyte's specimens. `x` and `x_units` go with the results and the analytes."""
    numbers, first = _specimen_numbers(found)
    xs, ys = (means(numbers, each, first.size)[1] for each in (x, found.value))
    names, y_heading = found.meaning("sample"), found.account.used["y"]
    others = {h: found.labels(h).codes[first] for h in found.account.unclaimed(harmless=True)}
    sets = []
    for rows in rows_by(found.analyte.codes[first]):
        analyte, lines = found.analyte.codes[first[rows[0]]], found.rows[first[rows]].tolist()
        unit, codes = found.units[analyte] or x_units[analyte], names.codes[first[rows]].tolist()
        sets.append(
            Specimens(
                analyte=found.analyte.names[analyte],
                names=[
                    names.names[code] or f"line {found.table.lines[line]}"
                    for code, line in zip(codes, lines, strict=True)
                ],
                x=xs[rows] * conversion(x_units[analyte], unit, found.table.name),
                y=ys[rows],
                labels=(split_unit(label)[0], split_unit(y_heading)[0]),
                unit=unit,
                known=_is_known(label),
                others={heading: codes[rows] for heading, codes in others.items()},
            )
        )
    return sets


def _paired(found: Measurements, x: Array, x_units: Sequence[str], label: str) -> Pairing:
    both = np.isfinite(x + found.value)
    found = found.take(both, "lacking a number by one method", doubt=True).numeric()
    sets, notes = _sets(found, x[both], x_units, label), list(found.notes)
    if (count := sum(each.x.size for each in sets)) < found.value.size:
        notes.append(
            f"{found.value.size} rows are replicates of {count} specimens, and are averaged."
        )
    return Pairing(sets, found.account, found.table.sources, notes, list(found.doubts))


def _without_standards(found: Measurements) -> Measurements:
    if not found.account.heading("role"):
        return found
    return found.take(~found.with_role("standard", "blank"), "standards or blanks")


def _in_one_table(table: JoinedTable, options: CompareOptions) -> Pairing:
    account = _account(table, options)
    columns.stop_at_unapplied(table, account)
    x, y = (_without_standards(measurements(table, account, each)) for each in "xy")
    if not account.heading("analyte"):
        y = replace(y, analyte=y.labels(None))
    if columns.is_from_curve(table):
        x, y = (each.take(np.isfinite(x.value), "having no known value") for each in (x, y))
    return _paired(y, x.value, x.units, account.used["x"])


def _one_method(
    table: JoinedTable, given: ColumnOptions, meaning: str, name: str | None, like: Sequence[str]
) -> Measurements:
    """Read one method's table. Unless they are named, its results may be headed `like` these."""
    account = _described(table, given, value=name)
    if not account.heading("sample"):
        raise DataError(
            f"{table.name} has no column of sample ids, so its rows cannot be paired with the "
            "other table's. Head that column 'sample'."
        )
    if not name:
        free = account.unclaimed(harmless=True)
        account = account.using("value", *(h for each in like for h in spelled_as(each, free)))
    if nominal := account.heading("nominal"):
        lacks = meaning == "x" and not account.heading("value") and not columns.is_from_curve(table)
        account = account.using("value" if lacks else "not used", nominal)
    try:
        account = columns.with_values(table, account)
    except DataError as error:
        raise DataError(str(error).replace("`value`", f"`{meaning}`")) from error
    account = account.using(meaning, *columns.headings_of(account, "value"))
    return _without_standards(measurements(table, account, meaning))


def _own(table: Table, options: CompareOptions, other: Table) -> ColumnOptions:
    """Return what the user says of columns, but for those that only the other table has."""

    def here(name: str) -> bool:
        return bool(spelled_as(name, table.header)) or not spelled_as(name, other.header)

    named = {m: name for m, name in (options.columns or {}).items() if m not in ("x", "y")}
    return ColumnOptions(
        columns={meaning: name for meaning, name in named.items() if here(name)},
        ignore=list(filter(here, as_names(options.ignore))),
    )


def _in_two_tables(table: JoinedTable, other: JoinedTable, options: CompareOptions) -> Pairing:
    named = options.columns or {}
    y = _one_method(table, _own(table, options, other), "y", options.y or named.get("y"), ())
    like = [name for name in y.analyte.names if name]
    x = _one_method(other, _own(other, options, table), "x", options.x or named.get("x"), like)
    single = len(x.analyte.names) == len(y.analyte.names) == 1

    def keys(found: Measurements) -> list[tuple[str, str]]:
        analytes, samples = found.analyte, found.meaning("sample")
        pairs = zip(analytes.codes.tolist(), samples.codes.tolist(), strict=True)
        return [("" if single else folded(analytes.names[a]), samples.names[s]) for a, s in pairs]

    known: dict[tuple[str, str], list[float]] = {}
    for (analyte, sample), value in zip(keys(x), x.value.tolist(), strict=True):
        known.setdefault((analyte, folded(sample)), []).append(value)
    wanted = [(analyte, folded(sample)) for analyte, sample in keys(y)]
    matched = np.array([bool(key[1]) and key in known for key in wanted])
    if not matched.any():
        raise DataError(
            f"{table.name} and {other.name} have no sample and analyte in common. Their ids begin "
            f"with '{keys(y)[0][1]}' and '{keys(x)[0][1]}'. Use the same names in both."
        )
    values = np.array(
        [np.mean(known[key]) for key, has in zip(wanted, matched, strict=True) if has]
    )
    units = dict(zip(map(folded, x.analyte.names), x.units, strict=True))
    x_units = [x.units[0] if single else units.get(folded(name), "") for name in y.analyte.names]
    pairing = _paired(y.take(matched), values, x_units, x.account.used["x"])
    common = known.keys() & set(wanted)
    for each in (y, x):
        if alone := dict.fromkeys(s for a, s in keys(each) if (a, folded(s)) not in common):
            text = f"{counted(len(alone), 'sample')} only in {each.table.name}"
            pairing.notes.append(f"Left out, {text}: {listing(alone)}.")
    labels = (other.deliveries[0].name, table.deliveries[0].name)
    labels = ("x", "y") if labels[0] == labels[1] else labels
    return pairing._replace(
        sets=[replace(each, labels=labels) for each in pairing.sets],
        account=y.account | x.account,
        sources=[*table.sources, *other.sources],
    )


def pairing_of(options: CompareOptions) -> Pairing:
    table = gather(options.table, options)
    if options.against is None:
        return _in_one_table(table, options)
    return _in_two_tables(table, gather(options.against, options), options)
