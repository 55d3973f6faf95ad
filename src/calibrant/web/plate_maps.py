"""The plate that the form of a curve shows, and the map file that painting it makes."""

import io
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

import msgspec

from calibrant.errors import DataError, collecting_warnings, counted
from calibrant.io.assays.plate_grids import well_of
from calibrant.io.assays.plates import PLATES
from calibrant.io.output import write_csv
from calibrant.io.table import Table, as_table
from calibrant.tasks.curve.method_file import load_method
from calibrant.tasks.curve.options import QuantifyOptions, with_axes
from calibrant.tasks.curve.plate_map import Maps, Plates, map_table, plates_in
from calibrant.tasks.curve.run import table_meanings
from calibrant.web.catalogue import Catalogue, Thing
from calibrant.web.pasted import has_content
from calibrant.web.uploads import Upload

_NOUNS = {"standard": "standard", "blank": "blank", "qc": "QC", "unknown": "sample"}
_EDITED = ", edited"


@dataclass(frozen=True)
class PlateView:
    plates: Plates
    own: Maps
    """What the readings' own file says of the wells."""
    is_grid: bool
    error: str = ""
    """Why the chosen map cannot be shown on these plates."""

    @property
    def json(self) -> str:
        return msgspec.json.encode(self.plates).decode()

    @property
    def is_open(self) -> bool:
        """A plain table that has its standards needs no map, though it lists wells."""
        return self.is_grid or self.plates.maps != self.own or not self.plates.has_standards


def plate_view(table: Table | None, options: Mapping[str, Any]) -> PlateView | None:
    """Return a table's plates as `curve` reads them with these options; None if it has none."""
    if table is None and "levels" not in options:
        return None
    given = QuantifyOptions(table or {}, **with_axes(**options))
    with collecting_warnings():  # The run will give them.
        kept, levels = table_meanings(given, load_method(given.method, None)), given.levels
        own = plates_in(table, None, given, kept)
        view = PlateView(own, own.maps, table.form == PLATES) if own and table else None
        if levels is None or (table and not view):
            return view
        try:
            plates = plates_in(table, as_table(levels), given, kept)
        except DataError as error:
            return view and replace(view, error=str(error))
        return replace(view or PlateView(plates, {}, True), plates=plates) if plates else None


def _painted(text: str) -> Maps:
    with suppress(msgspec.DecodeError):
        maps = msgspec.json.decode(text, type=Maps)
        if all(place and well_of(place) == place for wells in maps.values() for place in wells):
            return maps
    raise DataError("The map did not arrive whole. Reload the page, and paint it again.")


def _summary(maps: Maps) -> str:
    wells = (well for own in maps.values() for well in own.values())
    distinct = {(w.kind, w.concentration if w.kind == "standard" else w.name) for w in wells}
    kinds = Counter[str](kind for kind, _ in distinct)
    return ", ".join(counted(kinds[kind], noun) for kind, noun in _NOUNS.items() if kinds[kind])


def _file_name(earlier: Thing | None, readings: Thing | None, in_place: bool) -> str:
    if earlier and in_place:
        return PurePosixPath(earlier.key).name
    if earlier:
        return f"{PurePosixPath(earlier.name).stem.removesuffix(_EDITED)}{_EDITED}.csv"
    return f"Map of {PurePosixPath(readings.name).stem if readings else 'a plate'}.csv"


def save_map(
    catalogue: Catalogue, painted: str, own: Maps, earlier: Thing | None, readings: Thing | None
) -> tuple[str, str]:
    """Keep a painted map, and return its path and what it holds; no path if it is empty.

    It takes the place of the `earlier` one, unless that was uploaded or a run has used it.
    """
    columns = map_table(maps := _painted(painted), own)
    in_place = bool(earlier and earlier.kind == "map" and not catalogue.used_by(earlier))
    if not columns["Well"]:
        if earlier and in_place and not earlier.entry.events:
            catalogue.delete(earlier)
        return "", ""
    write_csv([columns], text := io.StringIO())
    # The mark at the start makes a spreadsheet show µ.
    upload = Upload.of_text(_file_name(earlier, readings, in_place), "\ufeff" + text.getvalue())
    if earlier and has_content(catalogue.store.root / earlier.key, upload):
        return earlier.key, _summary(maps)
    key = catalogue.store.add("map", [upload])
    if earlier and in_place:
        catalogue.supersede(earlier.key, key)
    return key, _summary(maps)
