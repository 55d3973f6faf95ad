"""Reading a later table of samples from saved curves."""

import math
from dataclasses import fields, replace
from typing import Any

import msgspec
import numpy as np

from calibrant.errors import DataError, counted, listing, warn
from calibrant.frozen import Indices
from calibrant.io.account import Account, spelled_as
from calibrant.io.options import ColumnOptions
from calibrant.io.table import Table
from calibrant.io.words import best_headings
from calibrant.spectra import folded
from calibrant.tasks.curve.batch import EvaluatedBatch, evaluate
from calibrant.tasks.curve.calibrate import calibrate
from calibrant.tasks.curve.method import Method, TableMeanings
from calibrant.tasks.curve.readings import (
    BLANK,
    CHECK_STANDARD,
    QC,
    STANDARD,
    Readings,
    in_order,
    numbered,
)
from calibrant.tasks.curve.saved import SavedCurves
from calibrant.tasks.curve.survey import Survey
from calibrant.tasks.curve.table import Interpretation, interpret
from calibrant.tasks.curve.unclaimed import check_unclaimed

_NEEDED = ("y", "internal_standard", "is_amount", "dilution", "sample_weight", "extract_volume")
"""The method's columns that a table of samples may not lack."""
_NO_LEVELS = "(no concentrations)"


def _for_samples(
    table: Table, given: ColumnOptions, meanings: TableMeanings, saved: SavedCurves
) -> tuple[Table, TableMeanings]:
    columns = {
        m: h for m, h in meanings.columns.items() if m in _NEEDED or spelled_as(h, table.header)
    }
    named = {*columns, *(given.columns or ()), *table.meanings.values()}
    analytes = {} if "y" in named or "analyte" in named else dict.fromkeys(saved.analytes)
    wide = [heading for name in analytes for heading in spelled_as(name, table.header)[:1]]
    if "x" not in named and not best_headings(table.header, "x"):
        table = table.with_columns({_NO_LEVELS: [""] * len(table)}, {_NO_LEVELS: "x"})
    return table, msgspec.structs.replace(meanings, columns=columns, wide=wide or meanings.wide)


def _curves_of(where: str, new: Readings, old: Readings, response: str) -> Indices:
    """Return the saved curve of each new reading."""
    by_name: dict[str, list[int]] = {}
    for curve, name in enumerate(old.analytes):
        by_name.setdefault(folded(name), []).append(curve)
    found, (pairs, first) = [], in_order(new.analyte, new.batch)
    for analyte, batch in zip(new.analyte[first].tolist(), new.batch[first].tolist(), strict=True):
        name, own = new.analytes[analyte], by_name.get(folded(new.analytes[analyte]))
        if not own and name == "analyte":
            own = by_name.get(folded(response))
        if (
            not own
            and len(by_name) == len(set(new.analytes)) == 1
            and "analyte" in (name, *by_name)
        ):
            own = next(iter(by_name.values()))
        if not own:
            lacking = "does not name its analytes" if name == "analyte" else f"has '{name}'"
            raise DataError(
                f"{where} {lacking}, but the saved curves are of "
                f"{listing(dict.fromkeys(old.analytes))}. "
                "Name them alike, in a column analyte."
            )
        same = [c for c in own if folded(old.curve_batches[c]) == folded(new.batches[batch])]
        if len(own) > 1 and not same:
            raise DataError(
                f"{where}: the saved curves are of the batches "
                f"{listing([old.curve_batches[c] for c in own])}. Say from which one each sample "
                "is to be read, in a column batch."
            )
        found.append((same or own)[0])
    return np.array(found, np.intp)[pairs]


def _as_checks(where: str, new: Readings) -> Readings:
    """Return readings whose standards test the saved curve, and are not fitted."""
    if not (standards := new.role == STANDARD).any():
        return new
    warn(
        f"{where}: {counted(standards.sum(), 'standard')} not fitted, but read "
        "as checks of the saved curve."
    )
    checks = standards & (new.nominal > 0)
    role = np.select([checks, standards], [QC, BLANK], new.role)
    kind = np.where(standards, CHECK_STANDARD * checks, 0 if new.kind is None else new.kind)
    return replace(new, role=role, kind=kind)


def _joined(standards: Readings, new: Readings, curves: Indices) -> Readings:
    batches, codes = numbered([*standards.batches, *new.batches])
    new = replace(
        new,
        analyte=curves,
        batch=codes[len(standards.batches) + new.batch]
        if any(new.batches)
        else np.zeros_like(curves),
        unit=np.array(standards.curve_units, object)[curves],
        order=new.order - new.order.min() + standards.order.max() + 1,
    )
    arrays: dict[str, Any] = {}
    for part in fields(Readings):
        pair = [(getattr(each, part.name), each.y.size) for each in (standards, new)]
        if any(isinstance(own, np.ndarray) for own, _ in pair):
            empty = "" if part.name == "note" else np.nan
            arrays[part.name] = np.concatenate(
                [np.full(n, empty) if own is None else own for own, n in pair]
            )
    used = batches if any(new.batches) else standards.batches
    return replace(standards, batches=tuple(used), **arrays)


def _check_columns(table: Table, account: Account, joined: Readings, old: int, log_x: bool) -> None:
    """Stop for a column that may scale the samples, as it would beside the standards."""
    # The columns that only group or order the rows are tried too.
    guessed = [h for meaning in ("preparation", "order") if (h := account.heading(meaning))]
    if not (tried := [*account.unused, *guessed]):
        return
    rows = slice(old + len(table))
    cells = {heading: [*[""] * old, *table.cells[heading]] for heading in tried}
    padded = replace(table, cells=cells, lines=[*[0] * old, *table.lines], origins=())
    survey = Survey(
        curve=joined.analyte[rows],
        role=joined.role[rows],
        x=joined.x[rows],
        y=np.where(joined.usable, joined.y, np.nan)[rows],
        area=joined.area[rows],
        dilution=joined.dilution[rows],
        sample=numbered(joined.sample[rows].tolist())[1],
        log_x=log_x,
    )
    check_unclaimed(padded, account, survey, {"dilution", "sample_weight", "exclude"})


def _check_response(where: str, read: Interpretation, saved: SavedCurves, old: Readings) -> None:
    divided = ["ratio" in name.casefold() for name in (read.labels.y, saved.response)]
    if divided[0] != divided[1]:
        raise DataError(
            f"{where} gives '{read.labels.y}', but the saved curves are of '{saved.response}'. "
            "Name the same columns as for the standards."
        )
    if (old.amount != 1).any() != (read.readings.amount != 1).any():
        raise DataError(
            f"{where}: the amount of internal standard varies among only the samples, or only the "
            "saved standards. Put both in one table."
        )
    if "is_amount" in read.account.used and (old.amount == 1).all():
        warn(
            f"{where}: the amount of internal standard is taken to be that of the saved standards."
        )


def interpret_later(
    table: Table, given: ColumnOptions, method: Method, meanings: TableMeanings, saved: SavedCurves
) -> Interpretation:
    """Return the saved standards, followed by the table's readings."""
    if method.standard_addition:
        raise DataError(
            "A curve of standard addition belongs to its own sample, and reads no other."
        )
    table, own = _for_samples(table, given, meanings, saved)
    old = saved.readings()
    # The nominal values of QCs are converted to the units of the curves.
    units = dict(zip(old.analytes, old.curve_units, strict=True))
    if len(set(units.values())) == 1 and (unit := old.curve_units[0]):
        method = msgspec.structs.replace(method, unit=unit)
    read = interpret(table, given, method, own)
    new = _as_checks(table.name, read.readings)
    for fault in new.refusals.values():
        raise DataError(f"{fault}.")
    _check_response(table.name, read, saved, old)
    curves = _curves_of(table.name, new, old, read.account.used["y"])
    wanted = np.array(old.curve_units, object)[curves]
    if (
        other := (new.nominal > 0) & (new.unit != "") & (wanted != "") & (new.unit != wanted)
    ).any():
        raise DataError(
            f"{table.name} has concentrations in {new.unit[other][0]}, but their saved curve is "
            f"in {wanted[other][0]}. Give them in that unit."
        )
    standards = old.take(old.role == STANDARD)
    joined = _joined(standards, new, curves)
    known = replace(read.account, ignored=read.account.ignored | set(saved.unused))
    _check_columns(table, known, joined, standards.y.size, method.log_x or method.shape == "qpcr")
    columns = {h: m for h, m in read.account.meanings.items() if h != _NO_LEVELS}
    labels = replace(read.labels, y=saved.response)
    return Interpretation(joined, labels, replace(read.account, meanings=columns), meanings)


def _agree(now: list[float], then: list[float | None]) -> bool:
    room = 1e-9 * max((abs(value or 0) for value in then), default=0)
    return len(now) == len(then) and all(
        old is not None and math.isclose(new, old, rel_tol=1e-5, abs_tol=room)
        for new, old in zip(now, then, strict=True)
    )


def evaluate_later(readings: Readings, method: Method, saved: SavedCurves) -> EvaluatedBatch:
    """Fit the saved standards with their own blanks, and read the later rows from those curves."""
    stacks = [replace(stack, readings=readings) for stack in calibrate(saved.readings(), method)]
    batch = evaluate(readings, method, stacks, saved.rejected)
    for analyte, then in zip(batch.analytes, saved.coefficients, strict=True):
        if not _agree(analyte.curve.coefficients.tolist() if analyte.curve else [], then):
            raise DataError(
                f"The saved standards of {analyte.name} no longer give the curve that was saved. "
                f"Run {saved.source} again, and use its new curves."
            )
    return batch
