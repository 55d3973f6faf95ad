"""From a long or wide table to a batch's readings."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from calibrant.curve.readings import (
    BLANK,
    QC,
    STANDARD,
    UNKNOWN,
    Readings,
    Texts,
    grouped,
    numbered,
)  # fmt: skip
from calibrant.curve.stack import quiet
from calibrant.errors import DataError, listing, warn
from calibrant.frozen import Array, Indices
from calibrant.io.cells import as_text
from calibrant.io.headers import id_column
from calibrant.io.table import Table

COLUMNS = {
    "x": ("x", "concentration", "conc", "nominal", "nominalconcentration", "taken", "added"),
    "y": ("y", "response", "signal", "area", "peakarea", "absorbance", "intensity", "found"),
    "analyte": ("analyte", "compound"),
    "sample": (),
    "role": ("role", "sampletype", "type"),
    "internal_standard": ("isarea", "istdarea", "isresponse", "internalstandard", "istd", "is"),
    "is_amount": ("isamount", "istdamount", "isconcentration"),
    "preparation": ("preparation", "prep", "preparationid", "prepid"),
    "order": ("order", "runorder"),
    "sd": ("sd",),
    "dilution": ("dilution", "dilutionfactor"),
    "volume": ("volume",),
    "exclude": ("exclude", "excluded", "exclusion"),
}
"""Each column's meaning and its usual headings, without case, spaces, punctuation or unit."""
_ROLES = {
    **dict.fromkeys(("standard", "std", "cal", "calibrator", "calibration"), STANDARD),
    **dict.fromkeys(("blank", "blk", "doubleblank", "solvent", "zero"), BLANK),
    **dict.fromkeys(("qc", "qualitycontrol", "control", "check", "ccv", "icv"), QC),
    **dict.fromkeys(("unknown", "unk", "sample", "analyte", "?"), UNKNOWN),
}
_UNIT = re.compile(r"\s*[(\[（](.*)[)\]）]\s*$")
_NO, _YES = ("", "no", "n", "false", "0"), ("yes", "y", "true", "1", "x")


@dataclass(frozen=True, kw_only=True)
class Labels:
    """What the axes are called."""

    x: str = "Concentration"
    y: str = "Response"
    unit: str = ""
    found_against_taken: bool = False


def _key(name: str) -> str:
    return re.sub(r"[\s_.-]", "", _UNIT.sub("", name)).casefold()


def _headed(table: Table, names: Sequence[str], taken: Any = ()) -> str | None:
    for name in names:
        found = [c for c in table.header if _key(c) == name and c not in taken]
        if len(found) > 1:
            raise DataError(
                f"{table.name} has several columns {listing(found)}. Name the one to use."
            )
        if found:
            return found[0]
    return None


def _columns(table: Table, named: Mapping[str, str]) -> dict[str, str]:
    if strange := set(named) - set(COLUMNS):
        raise DataError(f"A column cannot mean {listing(strange)}. Use {listing(COLUMNS, 20)}.")
    columns = {meaning: table.column_name(name) for meaning, name in named.items()}
    for meaning, names in COLUMNS.items():
        if meaning not in columns and (found := _headed(table, names, columns.values())):
            columns[meaning] = found
    if "role" not in named and _key(kind := columns.get("role", "role")) != "role":
        # A column headed "type" may as well hold the samples' matrix.
        roles = any(_key(text) in _ROLES for text in _coded(table, kind)[0])
        columns = {meaning: name for meaning, name in columns.items() if roles or name != kind}
    rest = [name for name in table.header if name not in columns.values()]
    if "sample" not in columns and (place := id_column(rest)) is not None:
        columns["sample"] = rest[place]
    if "x" in columns and columns["x"] == columns.get("y"):
        raise DataError(f"{table.name}: '{columns['x']}' cannot be both x and y. Name two columns.")
    return columns


def _series(
    table: Table, columns: dict[str, str], wide: Sequence[str]
) -> list[tuple[str, str, str]]:
    """Return the name, the x column and the y column of each analyte that has its own columns."""
    pairs = {_key(name): name for name in table.header}

    def own_x(name: str) -> str | None:
        endings = ("x", "conc", "concentration", "nominal")
        return next((pairs[_key(name) + e] for e in endings if _key(name) + e in pairs), None)

    if wide:
        responses = [table.column_name(name) for name in wide]
    elif "y" in columns or "analyte" in columns:
        responses = [columns["y"]] if "y" in columns else []
    else:
        rest = [name for name in table.header if name not in columns.values()]
        nominals = set(map(own_x, rest))
        responses = [
            n for n in rest if n not in nominals and np.isfinite(table.numbers_and_text(n)[0]).any()
        ]
    series = [(name, own_x(name) or columns.get("x", ""), name) for name in responses]
    if "y" in columns and not wide:
        series = [("analyte", columns.get("x", ""), columns["y"])]
    if not series or not all(x for _, x, _ in series):
        lacking = "concentrations" if series else "responses"
        raise DataError(
            f"{table.name} has no column of {lacking}. It has {listing(table.header, 20)}. "
            "Head two of them x and y, or name them with --x and --y."
        )
    return series


def _coded(table: Table, column: str) -> tuple[list[str], Indices]:
    """Return a column's distinct texts and each row's place among them, tidying each only once."""
    cells, places = numbered(table.cells[column])
    texts, merged = numbered(list(map(as_text, cells)))
    return texts, merged[places]


def _role_codes(table: Table, column: str | None) -> Indices:
    """Return each row's role, or -1 where it states none."""
    if column is None:
        return np.full(len(table), -1)
    texts, places = _coded(table, column)
    for place, text in enumerate(texts):
        if text and _key(text) not in _ROLES:
            raise DataError(
                f"{table.place(int(np.argmax(places == place)), column)}: '{text}' is not a role. "
                "Use standard, blank, qc or unknown."
            )
    return np.array([_ROLES.get(_key(text), -1) for text in texts])[places]


def _mark(problem: Texts, where: Any, text: str) -> None:
    problem[np.asarray(where) & (problem == "")] = text


class _Sheet:
    """A table's optional columns, repeated for each analyte of a wide table."""

    def __init__(self, table: Table, columns: dict[str, str], copies: int) -> None:
        self.table, self.columns, self.copies = table, columns, copies
        self.problem: Texts = np.full(len(table) * copies, "", dtype=object)

    def numbers(self, meaning: str, usual: float = np.nan, positive: str = "") -> Array:
        """Return a column. If it is called `positive`, rows with anything else cannot be used."""
        if meaning not in self.columns:
            return np.full(self.problem.size, usual)
        values, texts = self.table.numbers_and_text(self.columns[meaning])
        values = np.where(np.isnan(values), usual, values)
        values[list(texts)] = np.nan
        values = np.tile(values, self.copies)
        if positive:
            _mark(self.problem, ~(values > 0), f"{positive} is not a number above zero")
            return np.where(values > 0, values, usual)
        return values

    def codes(self, meaning: str) -> tuple[list[str], Indices]:
        if meaning not in self.columns:
            return [""], np.zeros(self.problem.size, np.intp)
        names, places = _coded(self.table, self.columns[meaning])
        return names, np.tile(places, self.copies)


def _joined(table: Table, columns: list[str]) -> tuple[Array, dict[int, str]]:
    read = {name: table.numbers_and_text(name) for name in set(columns)}
    texts = {
        place * len(table) + row: text
        for place, name in enumerate(columns)
        for row, text in read[name][1].items()
    }
    return np.concatenate([read[name][0] for name in columns]), texts


def _internal(sheet: _Sheet, y: Array, divide: bool) -> tuple[Array, Array, Array]:
    """Return the response, the analyte's own area and the internal standard's."""
    table, columns = sheet.table, sheet.columns
    other = None if sheet.copies > 1 else _headed(table, ("area", "peakarea"), columns.values())
    area = table.numbers_and_text(other)[0] if other else y
    if "internal_standard" not in columns:
        return y, area, np.full(y.size, np.nan)
    internal = sheet.numbers("internal_standard")
    _mark(sheet.problem, ~(internal > 0), "the internal standard is missing or zero")
    # Exports that give both areas beside a response have already taken their ratio.
    return (y, area, internal) if other and not divide else (y / internal, y, internal)


def _as_additions(readings: Readings, volume: Array) -> Readings:
    """Give each sample that has several additions its own curve, and undo changes of volume."""
    names = numbered(readings.sample.tolist())[1]
    series, first = grouped(readings.analyte, names)
    level_first = grouped(series, readings.nominal)[1]
    if first.size > len(readings.analytes) and (np.bincount(series[level_first]) > 1).all():
        owners = readings.analyte[first].tolist()
        readings = replace(
            readings,
            analytes=tuple(
                f"{readings.analytes[a]}: {s}"
                for a, s in zip(owners, readings.sample[first], strict=True)
            ),
            analyte=series,
            refusals={
                i: readings.refusals[a] for i, a in enumerate(owners) if a in readings.refusals
            },
        )
    smallest = np.full(len(readings.analytes), np.inf)
    np.minimum.at(smallest, readings.analyte, volume)
    return replace(readings, y=readings.y * volume / smallest[readings.analyte])


@quiet
def readings_of(
    table: Table, named: Mapping[str, str], wide: Sequence[str], addition: bool
) -> tuple[Readings, Labels]:
    """Interpret a table. A fault in one analyte's rows refuses that analyte only."""
    columns = _columns(table, named)
    series = _series(table, columns, wide)
    sheet, size = _Sheet(table, columns, len(series)), len(table)
    x, x_texts = _joined(table, [column for _, column, _ in series])
    y, y_texts = _joined(table, [column for _, _, column in series])
    analytes, analyte = [name for name, _, _ in series], np.arange(x.size) // size
    if "analyte" in columns and not wide:
        analytes, analyte = sheet.codes("analyte")
        if "" in analytes:
            place = table.place(int(np.argmax(analyte == analytes.index(""))), columns["analyte"])
            raise DataError(f"{place} is empty. Name the analyte in every row.")
    elif len(series) > 1 and not wide:
        warn(f"{table.name} has no column y, so {listing(analytes)} were taken for analytes.")

    stated = np.tile(_role_codes(table, columns.get("role")), len(series))
    role = np.where(stated >= 0, stated, np.where(np.isnan(x), UNKNOWN, STANDARD))
    refusals: dict[int, str] = {}

    def refuse(row: int, cause: str) -> None:
        refusals.setdefault(
            int(analyte[row]), f"{table.place(row % size, series[row // size][1])}: {cause}"
        )

    for row, text in x_texts.items():
        if stated[row] < 0 and _ROLES.get(_key(text)) in (BLANK, UNKNOWN):
            role[row] = _ROLES[_key(text)]
        elif stated[row] not in (BLANK, UNKNOWN):
            refuse(
                row, f"'{text}' is not a number. Enter one, or leave the cell empty for an unknown"
            )
    reasons, codes = sheet.codes("exclude")
    for code, reason in enumerate(reasons):
        if reason.casefold() not in _NO:
            reason = "no reason given" if reason.casefold() in _YES else reason
            _mark(sheet.problem, codes == code, f"excluded: {reason}")
    lacking = ((role == STANDARD) & np.isnan(x)) | ((role == QC) & ~(x > 0))
    if len(series) == 1 or "role" in columns:
        for row in np.flatnonzero(lacking & (sheet.problem == "") & ~np.isnan(y)).tolist():
            refuse(row, "a standard needs its concentration, and a QC one above zero. Enter it")
    for row, text in y_texts.items():
        sheet.problem[row] = sheet.problem[row] or f"the response is '{text}'"
    _mark(sheet.problem, np.isnan(y), "the response is missing")
    y, area, internal = _internal(sheet, y, "internal_standard" in named)

    amount = sheet.numbers("is_amount", 1, "the amount of internal standard")
    if "is_amount" in columns:
        given = np.where(np.isnan(sheet.numbers("is_amount")), np.nan, amount)
        varies = np.zeros(len(analytes), bool)
        usual = np.full(len(analytes), np.nan)
        np.fmax.at(usual, analyte, given)
        varies[analyte[given < usual[analyte]]] = True
        _mark(sheet.problem, varies[analyte] & np.isnan(given), "no amount of internal standard")
        amount = np.where(varies[analyte], amount, 1)
    dilution = sheet.numbers("dilution", 1, "the dilution")
    volume = sheet.numbers("volume", 1, "the volume" if addition else "")
    if not addition and ((role == STANDARD) & (dilution != 1)).any():
        warn(f"{table.name}: a standard's dilution is not applied; its x is taken as measured.")
    names, codes = sheet.codes("sample")
    sample = np.array(names, dtype=object)[codes]
    if "role" not in columns:
        fitted = (names[code] for code in np.unique(codes[role == STANDARD]).tolist())
        if qcs := [name for name in fitted if name.casefold().startswith("qc")]:
            warn(f"{listing(qcs, 3)}: fitted as standards. To judge QCs, add a column role.")
    if addition and (role != STANDARD).any():
        warn(f"{table.name}: standard addition does not use rows without an added amount.")
    unnamed = np.flatnonzero(sample == "")
    sample[unnamed] = [f"row {table.lines[row % size]}" for row in unnamed.tolist()]
    preparations, codes = sheet.codes("preparation")
    order = sheet.numbers("order")
    readings = Readings(
        analytes=tuple(analytes),
        analyte=analyte,
        sample=sample,
        role=role,
        nominal=x,
        y=y,
        problem=sheet.problem,
        sd=sheet.numbers("sd"),
        preparation=np.where(np.array([bool(name) for name in preparations])[codes], codes, -1),
        order=order if np.isfinite(order).all() else (np.arange(x.size) % size + 1).astype(float),
        dilution=dilution,
        amount=amount,
        area=area,
        internal=internal,
        refusals=refusals,
    )
    _, x_name, y_name = series[0]
    unit = table.unit(x_name) or (found[1] if (found := _UNIT.search(x_name)) else "")
    response = y_name if len(series) == 1 and _key(y_name) not in ("y", "response") else "Response"
    labels = Labels(
        x="Concentration / amount of internal standard" if (amount != 1).any() else "Concentration",
        y="Response ratio to the internal standard" if "internal_standard" in columns else response,
        unit=unit,
        found_against_taken=(_key(x_name), _key(y_name)) == ("taken", "found"),
    )
    return _as_additions(readings, volume) if addition else readings, labels
