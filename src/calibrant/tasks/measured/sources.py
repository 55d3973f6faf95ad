"""Files, folders of results and Python objects, joined into one table."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from calibrant.errors import DataError, counted, listing, warn
from calibrant.frozen import Array, Indices
from calibrant.io.cells import Cell
from calibrant.io.earlier_results import SUMMARY
from calibrant.io.folders import natural_key
from calibrant.io.options import TableOptions
from calibrant.io.source import opening
from calibrant.io.table import Table, as_table, from_columns, table_in
from calibrant.spectra import Source, folded
from calibrant.tasks.curve.grouping import with_block_column
from calibrant.tasks.results import Outcome, Rows

if TYPE_CHECKING:
    from calibrant.tasks.measured.options import ResultsLike

_RESULTS = "results.csv"
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".parquet")


class Delivery(NamedTuple):
    """One table that was given, with the summaries of its curves if `curve` made it."""

    name: str
    table: Table
    curves: Sequence[Mapping[str, Any]] = ()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class JoinedTable(Table):
    """Tables one below another. `origin` gives each row's place among the `deliveries`.

    `curves` are the summaries of the curves behind the rows, each with its delivery's place; -1 if
    it was fitted to the joined table.
    """

    deliveries: Sequence[Delivery] = ()
    curves: Sequence[tuple[int, Mapping[str, Any]]] = ()
    origin: Indices = field(default_factory=lambda: np.zeros(0, np.intp))

    @property
    def sources(self) -> list[Source]:
        if len(self.deliveries) == 1:
            return [self.deliveries[0].table.source]
        return [replace(each.table.source, name=each.name) for each in self.deliveries]

    @cached_property
    def _read(self) -> dict[str, tuple[Array, dict[int, str]]]:
        return {}

    def numbers_and_text(self, column: str) -> tuple[Array, dict[int, str]]:
        """Convert each column only once, though several steps look at its numbers."""
        if column not in self._read:
            self._read[column] = super().numbers_and_text(column)
        numbers, texts = self._read[column]
        return numbers.copy(), dict(texts)

    def place(self, row: int, column: str | None = None) -> str:
        own = replace(self.deliveries[self.origin[row]].table, lines=self.lines)
        return Table.place(own, row, column)


def curves_in(summary: Any) -> list[Mapping[str, Any]]:
    """Return the entries of the curves in a summary of `curve`; none for any other."""
    if not isinstance(summary, dict) or summary.get("task", "curve") != "curve":
        return []
    entries = summary.get("analytes")
    if not isinstance(entries, dict):
        return []
    return [{"analyte": name, **each} for name, each in entries.items() if isinstance(each, dict)]


def _curves_saved(folder: Path) -> list[Mapping[str, Any]] | None:
    """Return the curves of a folder of results, or None if it is no such folder."""
    if not (path := folder / SUMMARY).is_file():
        return None
    with opening(path):
        try:
            return curves_in(json.loads(path.read_bytes()))
        except ValueError as error:
            raise DataError(f"{path} is damaged ({error}). Run its batch again.") from error


def _in_folder(folder: Path, options: TableOptions) -> Iterator[Delivery]:
    with opening(folder):
        inside = sorted(folder.iterdir(), key=lambda path: natural_key(path.name))
    inside = [path for path in inside if not path.name.startswith((".", "~$"))]
    runs = {path: curves for path in inside if (curves := _curves_saved(path))}
    # Beside folders of results, tables are more likely the inputs of those.
    tables = [] if runs else [path for path in inside if path.suffix.lower() in _TABLES]
    if not (runs or tables):
        raise DataError(f"{folder} holds no results of `curve` and no tables. Give other files.")
    read = {*runs, *tables}
    if others := [path.name for path in inside if path not in read]:
        warn(f"In {folder}, these were not read: {listing(others)}.")
    for path, curves in runs.items():
        yield Delivery(path.name, table_in(path / _RESULTS, options), curves)
    for path in tables:
        yield Delivery(path.stem, table_in(path, options))


def _delivered(data: ResultsLike, number: int, options: TableOptions) -> Iterator[Delivery]:
    if isinstance(data, Outcome):
        if not (curves := curves_in(data.summary())):
            raise DataError(f"A {type(data).__name__} holds no results of samples. Give a table.")
        yield Delivery(str(number), from_columns(list(data.results.columns().items())), curves)
    elif isinstance(data, Rows):
        yield Delivery(str(number), from_columns(list(data.columns().items())))
    elif not isinstance(data, str | os.PathLike):
        yield Delivery(str(number), as_table(data))
    elif not (path := Path(data)).is_dir():
        own = _curves_saved(path.parent) if path.name == _RESULTS else None
        name = path.resolve().parent.name if own else path.stem
        yield Delivery(name, table_in(path, options), own or ())
    elif (saved := _curves_saved(path)) is None:
        yield from _in_folder(path, options)
    elif saved:
        yield Delivery(path.resolve().name, table_in(path / _RESULTS, options), saved)
    else:
        raise DataError(f"{path} holds the results of another task than `curve`. Give a table.")


def _distinctly_named(deliveries: Sequence[Delivery]) -> Sequence[Delivery]:
    """Tell tables of one name apart by their paths."""
    if len({each.name for each in deliveries}) == len(deliveries):
        return deliveries
    names = [each.table.name for each in deliveries]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(
            f"{twice[0]} is given twice, so its results would count twice. Give it once."
        )
    return [each._replace(name=each.table.name) for each in deliveries]


def _stacked(tables: Sequence[Table]) -> Mapping[str, Sequence[Cell]]:
    """Return the columns of all tables, under each heading's first spelling."""
    if len(tables) == 1:
        return tables[0].cells
    headers, spellings = dict.fromkeys(table.header for table in tables), dict[str, str]()
    named = {own: {spellings.setdefault(folded(h), h): h for h in own} for own in headers}
    return {
        heading: [
            cell
            for table in tables
            for cell in table.cells.get(named[table.header].get(heading, "\0"), [""] * len(table))
        ]
        for heading in spellings.values()
    }


def joined(deliveries: Sequence[Delivery]) -> JoinedTable:
    """Put tables one below another. A column that one of them lacks is empty there."""
    tables = [with_block_column(each.table) for each in deliveries]
    first = tables[0]
    if other := next((table for table in tables if table.units != first.units), None):
        raise DataError(f"{first.name} and {other.name} have different rows of units. Use one set.")
    more = f" and {counted(len(tables) - 1, 'more table')}" * (len(tables) > 1)
    return JoinedTable(
        name=first.name + more,
        source=first.source,
        cells=_stacked(tables),
        lines=first.lines if len(tables) == 1 else list(chain(*(each.lines for each in tables))),
        units=first.units,
        blocks=first.blocks if len(tables) == 1 else {},
        separator=first.separator,
        decimal=first.decimal,
        deliveries=deliveries,
        curves=[(place, curve) for place, each in enumerate(deliveries) for curve in each.curves],
        origin=np.repeat(np.arange(len(tables)), list(map(len, tables))),
    )


def gather(given: ResultsLike | Sequence[ResultsLike], options: TableOptions) -> JoinedTable:
    """Read everything that was given, in its order."""
    items: list[Any] = list(given) if isinstance(given, Sequence) else [given]
    items = [given] if isinstance(given, str) else items
    if not items:
        raise DataError("No results were given. Give a table, or a folder of results.")
    if all(isinstance(each, str | os.PathLike) for each in items):
        # A shell puts batch10 before batch2.
        names = list(map(str, items))
        items = sorted(names, key=natural_key) if names == sorted(names) else items
    found = (_delivered(each, number, options) for number, each in enumerate(items, 1))
    return joined(_distinctly_named(list(chain(*found))))
