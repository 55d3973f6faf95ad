"""Joining a second table, which gives the standards' levels or a plate's map, to the readings."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from calibrant.errors import DataError, listing, warn
from calibrant.io.assays.plate_grids import well_of
from calibrant.io.cells import Cell, as_text, is_blank, is_missing, is_number
from calibrant.io.table import Table
from calibrant.io.units import split_unit
from calibrant.io.words import best_headings, means, words_of
from calibrant.spectra import folded
from calibrant.tasks.curve.grouping import BLOCK

RENAMED = "Levels' "
"""Leads a heading of the levels that the readings have too."""
_RAW_FILE = re.compile(r"\.(?:d|raw|wiff2?|lcd|mzml)$", re.IGNORECASE)
_KEYS = {
    "level",
    "sample",
    "name",
    "id",
    "position",
    "file",
    "standard",
    "replicate",
    "calibration",
}
_MERGED = ("sample", "role", "dilution", "unit", "exclude", "sample_weight", "extract_volume")
_FILLED_IN = ("sample", "role", "dilution", "unit", "exclude")
"""Where the levels leave these empty, the readings' own entries stand."""


def _key(cell: Cell) -> str:
    text = _RAW_FILE.sub("", as_text(cell))
    text = re.sub(r"[.,]0+$", "", text) if is_number(text) else text
    return well_of(text) or re.sub(r"[\s_]+|-(?!\d)|(?<!\d)-", "", folded(split_unit(text)[0]))


def _keys(table: Table, heading: str) -> list[str]:
    known = {cell: _key(cell) for cell in set(table.cells[heading])}
    return [known[cell] for cell in table.cells[heading]]


def _headings(table: Table, meaning: str) -> list[str]:
    stated = [heading for heading, own in table.meanings.items() if own == meaning]
    return stated or best_headings([h for h in table.header if h not in table.meanings], meaning)


def _numbers(table: Table, heading: str) -> list[Cell]:
    """Return a column with its numbers read, since the two tables may write them differently."""
    values, texts = table.numbers_and_text(heading)
    return [texts.get(row, x if x == x else "") for row, x in enumerate(values.tolist())]


def _melted(levels: Table, headings: Sequence[str], name: str) -> Table:
    """Return a table with several columns of levels as one with a row for each."""
    kept = {h: cells for h, cells in levels.cells.items() if h not in headings}
    long = replace(levels, cells=kept).take(list(range(len(levels))) * len(headings))
    cells: dict[str, list[Cell]] = {
        name: [split_unit(heading)[0] for heading in headings for _ in levels.lines],
        "Nominal": [cell for heading in headings for cell in _numbers(levels, heading)],
    }
    units = [levels.units.get(heading) or split_unit(heading)[1] for heading in headings]
    if any(units):
        cells["Unit"] = [unit for unit in units for _ in levels.lines]
    return long.with_columns(cells, {"Nominal": "x"})


def _in_long_form(levels: Table, analytes: set[str]) -> Table:
    """Return the levels with one column of concentrations, however they were laid out."""
    if wide := [heading for heading in levels.header if _key(heading) in analytes]:
        long = _melted(levels, wide, "Analyte")
        return long.with_columns({}, {"Analyte": "analyte"})
    named = [h for h in levels.header if analytes & set(_keys(levels, h))]
    levels = levels.with_columns({}, dict.fromkeys(named[:1], "analyte"))
    if _headings(levels, "x"):
        return levels
    numeric = [
        heading
        for heading, cells in levels.cells.items()
        if any(map(is_number, cells))
        and heading != levels.header[0]
        and not means(heading, *_MERGED)
    ]
    if len(numeric) > 1 and named:
        return _melted(levels, numeric, "Level")
    return levels.with_columns({}, dict.fromkeys(numeric if len(numeric) == 1 else (), "x"))


def _shared_key(table: Table, levels: Table, taken: set[str]) -> tuple[str, str]:
    """Return the two columns, one in each table, that share the most names of standards."""

    def is_named(own: Table, heading: str) -> bool:
        return not all(is_number(cell) or is_missing(cell) for cell in own.cells[heading])

    theirs = [h for h in levels.header if h not in taken and not means(h, "role", "unit")]
    theirs = [h for h in theirs if words_of(h) & _KEYS or is_named(levels, h)] or theirs[:1]
    ours = [h for h in table.header if words_of(h) & _KEYS or is_named(table, h)]
    names = {h: set(_keys(table, h)) - {""} for h in ours}
    given = {h: set(_keys(levels, h)) for h in theirs}
    # Levels 1 to 6 are not vials 1 to 6.
    pairs = {
        (one, other): (
            len(names[one] & given[other]),
            "position" in words_of(other),  # A map may give the wells other names.
            len(words_of(one) & words_of(other)),
        )
        for one, other in product(ours, theirs)
        if (words_of(one) & words_of(other) & _KEYS or is_named(levels, other))
        # Nor is a sample S1, or a level C1, a well.
        and ("position" in words_of(one)) <= ("position" in words_of(other))
    }
    best = max(pairs, key=pairs.__getitem__, default=None)
    if best is None or not pairs[best][0]:
        shown = listing(dict.fromkeys(levels.text(theirs[0])), 4) if theirs else "none"
        raise DataError(
            f"{levels.name}: its standards ({shown}) are in no column of {table.name}. Name them "
            "by that table's levels, sample names or wells, under the same heading."
        )
    return best


def _rows_joined(table: Table, levels: Table, pairs: Sequence[tuple[str, str]]) -> list[int | None]:
    """Return the row of `levels` for each row of `table`."""
    places: dict[tuple[str, ...], int] = {}
    for row, key in enumerate(zip(*(_keys(levels, other) for _, other in pairs), strict=True)):
        first = places.setdefault(key, row)
        if key[0] and any(cells[first] != cells[row] for cells in levels.cells.values()):
            raise DataError(
                f"{levels.place(row)} gives '{levels.text(pairs[0][1])[row]}' again, with other "
                "values. Keep one row for it, or name the analyte of each."
            )
    keys = zip(*(_keys(table, one) for one, _ in pairs), strict=True)
    rows = [places.get(key) if key[0] else None for key in keys]
    if unused := sorted(set(places.values()).difference(rows)):
        names = zip(*(levels.text(other) for _, other in pairs), strict=True)
        shown = [" of ".join(each) for each in names]
        warn(f"{levels.name}: no reading has {listing([shown[row] for row in unused])}.")
    return rows


def _by_analyte(table: Table, levels: Table) -> Table:
    """Return a table with a column of responses for each analyte as one with a row for each."""
    names = {
        _key(h) for h in levels.header if not words_of(h) & _KEYS and not means(h, "x", *_MERGED)
    }
    names |= {key for heading in _headings(levels, "analyte") for key in _keys(levels, heading)}
    if _headings(table, "y") or not (wide := [h for h in table.header if _key(h) in names]):
        return table
    kept = {h: cells for h, cells in table.cells.items() if h not in wide}
    cells: dict[str, list[Cell]] = {
        "Analyte": [heading for heading in wide for _ in table.lines],
        "Response": [cell for heading in wide for cell in table.cells[heading]],
    }
    long = replace(table, cells=kept).take(list(range(len(table))) * len(wide))
    return long.with_columns(cells, {"Analyte": "analyte", "Response": "y"})


def with_levels(table: Table, levels: Table, analyte: str | None) -> Table:
    """Return `table` with the columns of `levels`, whose concentrations replace any of its own."""
    if not analyte and not _headings(table, "analyte"):
        table = _by_analyte(table, levels)
    analyte = analyte or next(iter(_headings(table, "analyte")), None)
    levels = _in_long_form(levels, set(_keys(table, analyte)) - {""} if analyte else set())
    if len(stated := _headings(levels, "x")) > 1 or not (stated or _headings(levels, "sample")):
        raise DataError(
            f"{levels.name} needs one column of concentrations, or one for each analyte under its "
            f"name. It has {listing(levels.header, 20)}."
        )
    batches = _headings(table, "batch") or [BLOCK] * bool(table.blocks and analyte != BLOCK)
    others = zip((analyte, *batches[:1]), ("analyte", "batch"), strict=False)
    pairs = [(one, h) for one, meaning in others if one for h in _headings(levels, meaning)[:1]]
    pairs.insert(0, _shared_key(table, levels, {*stated, *(other for _, other in pairs)}))
    rows, cells, meanings = _rows_joined(table, levels, pairs), {}, dict[str, str]()
    replaced = [h for h in table.header if means(h, "x") or table.meanings.get(h) == "x"]
    if stated and (filled := [h for h in replaced if not all(map(is_blank, table.cells[h]))]):
        warn(f"{table.name}: the concentrations are those of {levels.name}, not {listing(filled)}.")
    meanings |= dict.fromkeys(replaced if stated else (), "")
    units = dict(table.units)
    for heading in [h for h in levels.header if h not in {other for _, other in pairs}]:
        meaning = "x" if heading in stated else next((m for m in _MERGED if means(heading, m)), "")
        worded = meaning in ("sample", "role", "unit", "exclude", "")
        given = levels.cells[heading] if worded else _numbers(levels, heading)
        column = ["" if row is None else given[row] for row in rows]
        name = RENAMED + heading if heading in table.cells else heading
        own = _headings(table, meaning)[:1] if meaning in _FILLED_IN else []
        for name in own:
            both = zip(column, table.cells[name], strict=True)
            column = [old if is_blank(new) else new for new, old in both]
        cells[name] = column
        units |= {name: unit} if (unit := levels.units.get(heading)) else {}
        if levels.meanings.get(heading) == "":
            meanings[name] = ""
        elif meaning in ("x", "sample", "dilution", "unit", "exclude") or name.startswith(RENAMED):
            meanings |= {name: meaning} if meaning else {}
    joined = replace(table, units=units, form=table.form or "a second table")
    return joined.with_columns(cells, meanings)
