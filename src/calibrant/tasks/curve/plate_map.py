"""What each well of a plate holds, as `curve` understands it, and the map file that says so."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from string import ascii_uppercase
from typing import Literal, TypeAlias

import msgspec
import numpy as np

from calibrant.errors import DataError
from calibrant.io.account import Account, spelled_as
from calibrant.io.assays.plate_grids import well_of
from calibrant.io.cells import as_text, is_number
from calibrant.io.options import ColumnOptions
from calibrant.io.table import Table, from_columns
from calibrant.io.words import best_headings, means, words_of
from calibrant.tasks.curve.columns import Series, account_of, series_of
from calibrant.tasks.curve.exports import EMPTY, empty_wells, joined
from calibrant.tasks.curve.grouping import BLOCK
from calibrant.tasks.curve.levels import RENAMED
from calibrant.tasks.curve.method import TableMeanings
from calibrant.tasks.curve.names import exclusions
from calibrant.tasks.curve.readings import STANDARD
from calibrant.tasks.curve.table import TableRows

Kind: TypeAlias = Literal["standard", "blank", "qc", "unknown", "empty"]
_KINDS: Sequence[Kind] = ("standard", "blank", "qc", "unknown", "unknown")
"""By the code of a role. A spike is shown as a sample."""
_OF_WELLS = ("x", "sample", "role", "dilution", "unit", "exclude", "include")
_SMALL, _LARGE = (8, 12), (16, 24)
_MOST_PLATES = 100


class Well(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a map says of one well."""

    kind: Kind
    name: str = ""
    concentration: float | None = None
    unit: str = ""
    dilution: float | str = ""
    """Text if it cannot be read as a number. For a method blank, "" is not the same as 1."""
    excluded: str = ""
    """The reason."""
    role: str = ""
    """As a file has it, which may say more than `kind`, as "method blank" does."""
    others: dict[str, str] = {}
    """A map's further columns, such as the sample's weight."""


Maps: TypeAlias = dict[str, dict[str, Well]]
"""By plate and well. A single plate is called "". A well that is left out is a sample."""


class Plates(msgspec.Struct, frozen=True):
    rows: int
    columns: int
    readings: dict[str, dict[str, str]]
    """By plate and well."""
    maps: Maps

    @property
    def has_standards(self) -> bool:
        wells = (well for own in self.maps.values() for well in own.values())
        # In standard addition the standards may be called spikes.
        return any(w.kind == "standard" or (w.kind == "unknown" and w.concentration) for w in wells)


def _places(table: Table) -> list[tuple[str, str]]:
    """Return each row's plate and well; nothing unless each row has a well to itself."""
    plates = [h for h, meaning in table.meanings.items() if meaning == "batch"]
    plates += [*best_headings(table.header, "batch"), *[BLOCK] * (BLOCK in table.cells)]
    for heading in sorted(table.header, key=lambda h: "position" not in words_of(h)):
        named = means(heading, "sample", "analyte") and "position" not in words_of(heading)
        if not named and all(well_of(as_text(cell)) for cell in table.cells[heading]):
            names = table.text(plates[0]) if plates else [""] * len(table)
            if len(set(names)) == 1:
                names = [""] * len(table)
            places = list(zip(names, map(well_of, table.text(heading)), strict=True))
            suits = len(set(places)) == len(places) and len(set(names)) <= _MOST_PLATES
            return places if suits else []
    return []


def _size(places: Sequence[tuple[str, str]]) -> tuple[int, int]:
    beyond = any(well[0] > "H" or int(well[1:]) > _SMALL[1] for _, well in places)
    return _LARGE if beyond else _SMALL


def _unread(places: Sequence[tuple[str, str]]) -> Table:
    """Return a table of every well of these plates, without readings."""
    rows, columns = _size(places)
    wells = [f"{row}{column + 1}" for row in ascii_uppercase[:rows] for column in range(columns)]
    plates = list(dict.fromkeys(plate for plate, _ in places))
    cells = {"Well": wells * len(plates), "Reading": [""] * len(wells) * len(plates)}
    cells |= {"Plate": [plate for plate in plates for _ in wells]} if len(plates) > 1 else {}
    return from_columns(list(cells.items()))


def _response(table: Table, given: ColumnOptions) -> str:
    """Return the heading of the readings; of several, the first, until the user names one."""
    named = spelled_as((given.columns or {}).get("y", ""), table.header)
    stated = [heading for heading, meaning in table.meanings.items() if meaning == "y"]
    numeric = (
        heading
        for heading, cells in table.cells.items()
        if 2 * sum(map(is_number, cells)) > len(cells) and "position" not in words_of(heading)
        if not means(heading, *_OF_WELLS, "batch", "order") and heading != BLOCK
    )
    return next(iter([*named, *stated, *best_headings(table.header, "y"), *numeric]), "")


def _account(table: Table, response: str, given: ColumnOptions, kept: TableMeanings) -> Account:
    columns = {"y": response} | dict(given.columns or {})
    options = ColumnOptions(columns=columns, ignore=given.ignore)
    return account_of(table, options, kept, addition=False)[0]


def _wells(table: Table, account: Account, kept: TableMeanings, own: Table) -> list[Well]:
    """Return what each row holds. `own` is the table as it was before a map was joined to it."""
    used, empty = account.used, empty_wells(table)
    if "role" in used:
        texts = zip(table.cells[used["role"]], empty, strict=True)
        table = table.with_columns({used["role"]: ["" if e else cell for cell, e in texts]}, {})
    if not (x := used.get("x")):
        table = table.with_columns({(x := "x (none)"): [""] * len(table)}, {})
    rows = TableRows(replace(table, form=""), account, [Series("", x, used["y"])])
    levels, roles = rows.concentrations(kept.roles, addition=False)
    dilutions, units = rows.dilutions(roles == STANDARD), rows.units()
    reasons = exclusions(table, used, roles == STANDARD)
    further = [
        h for h in table.header if h not in own.cells and account.meanings.get(h) not in _OF_WELLS
    ]

    def text(meaning: str, row: int) -> str:
        return as_text(table.cells[used[meaning]][row]) if meaning in used else ""

    def well(row: int) -> Well:
        level = None if np.isnan(levels[row]) else float(levels[row])
        dilution = text("dilution", row)
        others = {h.removeprefix(RENAMED): as_text(table.cells[h][row]) for h in further}
        return Well(
            kind=_KINDS[roles[row]],
            name=text("sample", row),
            concentration=level,
            unit="" if level is None else units.names[units.codes[row]],
            dilution=float(dilutions[row]) if dilution and not rows.problem[row] else dilution,
            excluded=next((reason for reason, marked in reasons.items() if marked[row]), ""),
            role="" if (role := text("role", row)) == _KINDS[roles[row]] else role,
            others={heading: cell for heading, cell in others.items() if cell},
        )

    return [Well("empty") if empty[row] else well(row) for row in range(len(table))]


def _maps(table: Table, levels: Table | None, given: ColumnOptions, kept: TableMeanings) -> Maps:
    own = joined(replace(table, levels=None), None, given)
    table, maps = joined(table, levels, given), Maps()
    account = _account(table, _response(own, given), given, kept)
    for (plate, place), well in zip(_places(own), _wells(table, account, kept, own), strict=False):
        if well not in (
            Well("unknown"),
            Well("unknown", place),
            Well("unknown", place, dilution=1),
        ):
            maps.setdefault(plate, {})[place] = well
    return maps


def plates_in(
    table: Table | None, levels: Table | None, given: ColumnOptions, kept: TableMeanings
) -> Plates | None:
    """Return a table's plates with their maps, or a map's alone; None if it is not of plates."""
    if table is None:
        if levels is None or not (places := _places(levels)):
            return None
        table, given = _unread(places), ColumnOptions()
    own = joined(replace(table, levels=None), None, given)
    if not (places := _places(own)) or not (response := _response(own, given)):
        return None
    with suppress(DataError):  # As yet it may have no concentrations.
        if not (account := account_of(own, given, kept, addition=False)[0]).heading("x"):
            series_of(own, account)
            return None  # Each analyte has a column of concentrations, which one map cannot show.
    readings: dict[str, dict[str, str]] = {plate: {} for plate, _ in places}
    for (plate, place), reading in zip(places, own.text(response), strict=True):
        readings[plate][place] = reading
    maps = {plate: dict[str, Well]() for plate in readings} | _maps(table, levels, given, kept)
    # A map that was made for a fuller plate must not lose its other wells by being edited.
    with suppress(DataError):  # It may go by the samples' names, and not by wells.
        whole = _maps(_unread(places), levels, ColumnOptions(), kept) if levels else {}
        for plate, wells in whole.items():
            maps[plate] |= {place: w for place, w in wells.items() if place not in readings[plate]}
    return Plates(*_size(places), readings, maps)


def _overruling(wells: Mapping[str, Well], own: Mapping[str, Well]) -> dict[str, Well]:
    """Return a map that is not silent where the readings' `own` map would then speak."""
    wells = dict.fromkeys(own, Well("unknown")) | dict(wells)
    for place, well in own.items():
        if well.dilution and not wells[place].dilution:
            wells[place] = msgspec.structs.replace(wells[place], dilution=1)
    return wells


def map_table(maps: Maps, own: Maps) -> dict[str, list[object]]:
    """Return the columns of a map file. It overrules all that the readings' `own` maps say."""
    maps = {plate: _overruling(wells, own.get(plate, {})) for plate, wells in maps.items()}
    if all(wells == next(iter(maps.values())) for wells in maps.values()):
        maps = {"": next(iter(maps.values()), {})}
    rows = [
        (plate, place, wells[place])
        for plate, wells in maps.items()
        for place in sorted(wells, key=lambda place: (int(place[1:]), place[0]))
    ]
    wells = [well for _, _, well in rows]
    every = wells + [well for each in own.values() for well in each.values()]
    optional: Mapping[str, tuple[bool, list[object]]] = {
        "Unit": (any(w.unit for w in wells), [w.unit for w in wells]),
        "Dilution": (any(w.dilution for w in wells), [w.dilution for w in wells]),
        "Exclude": (any(w.excluded for w in every), [w.excluded or "no" for w in wells]),
    }
    columns: dict[str, list[object]] = {
        "Plate": [plate for plate, _, _ in rows],
        "Well": [place for _, place, _ in rows],
        "Sample": [well.name or place for _, place, well in rows],
        "Role": [EMPTY if well.kind == "empty" else well.role or well.kind for well in wells],
        "Concentration": [well.concentration for well in wells],
    }
    columns |= {heading: cells for heading, (wanted, cells) in optional.items() if wanted}
    for heading in dict.fromkeys(heading for well in wells for heading in well.others):
        columns.setdefault(heading, [well.others.get(heading, "") for well in wells])
    return {h: cells for h, cells in columns.items() if h != "Plate" or len(maps) > 1}
