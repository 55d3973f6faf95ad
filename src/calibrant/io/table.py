"""Tables with named columns: standards, batches, reference values."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import msgspec
import numpy as np

from calibrant.errors import DataError, counted, listing, warn
from calibrant.frozen import Array
from calibrant.io import headers
from calibrant.io.cells import AmbiguousNumber, Cell, Notation, as_texts, cell_of, shows_notation
from calibrant.io.delimited import text_grid
from calibrant.io.grid import FEWEST_HEAD_ROWS, Grid
from calibrant.io.layout import holds_spectra
from calibrant.io.options import TableOptions
from calibrant.io.runs import TableColumns
from calibrant.io.source import first_bytes, hashing
from calibrant.io.table_files import PARQUET_START, WORKBOOK_STARTS, open_grid
from calibrant.io.table_layout import contents, holds_table
from calibrant.options import option, takes
from calibrant.spectra import Source, find_column, folded, readable

if TYPE_CHECKING:
    import pandas as pd

TableLike: TypeAlias = Union["Table", str, os.PathLike[str], "pd.DataFrame", Mapping[str, Any]]

_NOTATION_ROWS = 1000


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Table:
    """Named columns. Rows count from 0, and a column's name may be in any letter case.

    Attributes
    ----------
    name
        What messages call the table.
    header
        The names of the columns.
    units
        By column, from a unit row under the header.
    lines
        Each row's line in the file.
    blocks
        Where the header is repeated: by each block's first row, its title or "".
    remarks
        The titles above the header, and the footnotes.
    form
        Of the export that was reshaped into this table, such as "plates"; else "".
    meanings
        By column, what that form says of it; "" for a column that bears on no result.
    origins
        Each row's file and sheet, if the table was reshaped.
    levels
        The sheet of the same workbook that gives the standards' levels, if one does.

    Examples
    --------
    >>> table = calibrant.read_table("train.csv")
    >>> table.numbers("Fat").shape
    (172,)
    """

    name: str
    source: Source
    cells: Mapping[str, Sequence[Cell]]
    lines: Sequence[int]
    units: Mapping[str, str] = field(default_factory=dict)
    blocks: Mapping[int, str] = field(default_factory=dict)
    remarks: Sequence[str] = ()
    form: str = ""
    meanings: Mapping[str, str] = field(default_factory=dict)
    origins: Sequence[str] = ()
    levels: "Table | None" = None
    separator: str | None = None
    decimal: str | None = None

    @property
    def header(self) -> tuple[str, ...]:
        return tuple(self.cells)

    def __len__(self) -> int:
        return len(self.lines)

    def __repr__(self) -> str:
        return f"Table({counted(len(self), 'row')}; columns {listing(self.header)})"

    def find(self, *names: str) -> str | None:
        """Return the table's spelling of the first of `names` that it has."""
        for name in names:
            if folded(name) in map(folded, self.cells):
                return self.column_name(name)
            if f"{folded(name)} (2)" in map(folded, self.cells):
                raise DataError(f"{self.name} has several columns '{name}'. Rename all but one.")
        return None

    def column_name(self, column: str) -> str:
        """Return the table's spelling of a column's name, or refuse."""
        return find_column(column, self.cells, self.name)

    def place(self, row: int, column: str | None = None) -> str:
        """Return "batch.csv, line 12, column 'y'"."""
        name = readable(self.origins[row]) if self.origins else self.name
        place = f"{name}, {'line' if self.separator else 'row'} {self.lines[row]}"
        return place if column is None else f"{place}, column '{column}'"

    def take(self, rows: Sequence[int]) -> "Table":
        """Return these rows."""
        return replace(
            self,
            cells={name: [cells[row] for row in rows] for name, cells in self.cells.items()},
            lines=[self.lines[row] for row in rows],
            origins=[self.origins[row] for row in rows] if self.origins else (),
            blocks={
                place: self.blocks[row] for place, row in enumerate(rows) if row in self.blocks
            },
        )

    def with_columns(
        self, cells: Mapping[str, Sequence[Cell]], meanings: Mapping[str, str]
    ) -> "Table":
        """Return the table with columns added or replaced, and with further `meanings`."""
        meanings = {**self.meanings, **meanings}
        if isinstance(own := self.cells, TableColumns):
            added = {**own.added, **{name: list(column) for name, column in cells.items()}}
            return replace(self, cells=replace(own, added=added), meanings=meanings)
        return replace(self, cells={**own, **cells}, meanings=meanings)

    def unit(self, column: str) -> str | None:
        """Return a column's entry in the unit row."""
        return self.units.get(self.column_name(column))

    def text(self, column: str) -> tuple[str, ...]:
        """Return a column as written; "" is an empty cell."""
        return as_texts(self.cells[self.column_name(column)])

    def numbers(self, column: str) -> Array:
        """Return a column's numbers, with NaN where one is missing. Text is refused."""
        numbers, others = self.numbers_and_text(column)
        for row, text in others.items():
            raise DataError(
                f"{self.place(row, self.column_name(column))}: '{text}' is not a number. "
                "Enter a number, or leave the cell empty."
            )
        return numbers

    def numbers_and_text(self, column: str) -> tuple[Array, dict[int, str]]:
        """Return a column's numbers, NaN in the other cells, and by row the text, like "n.d."."""
        column = self.column_name(column)
        if isinstance(self.cells, TableColumns) and (
            quick := self.cells.plain_column(column, self.notation)
        ):
            return quick
        try:
            return self.notation.column(self.cells[column])
        except AmbiguousNumber as error:
            texts = self.text(column)
            row = texts.index(str(error)) if str(error) in texts else 0
            raise error.at(self.place(row, column)) from error

    @cached_property
    def notation(self) -> Notation:
        ids = headers.id_column(self.header)
        names = [name for place, name in enumerate(self.cells) if place != ids]

        def shown(rows: int) -> list[Cell]:
            if isinstance(self.cells, TableColumns):
                return [cell for name in names for cell in self.cells.first(name, rows)]
            return [cell for name in names for cell in self.cells[name][:rows]]

        if isinstance(self.cells, TableColumns):
            # Where the file has one kind of mark only, more rows cannot contradict the first.
            marks = [mark for mark in ".," if self.cells.may_hold(mark)]
            if len(marks) < 2 and shows_notation(cells := shown(FEWEST_HEAD_ROWS)):
                return Notation.of(cells, self.separator, self.decimal)
        return Notation.of(shown(_NOTATION_ROWS), self.separator, self.decimal)


def column_cells(column: Any) -> list[Cell]:
    """Return a list, an array or a pandas column as cells."""
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind == "f" and column.ndim == 1:
        numbers = np.asarray(column, float)
        return list(np.where(np.isnan(numbers), "", numbers.astype(object)).tolist())
    if hasattr(column, "isna"):
        if set(map(type, texts := np.asarray(column).tolist())) == {str}:
            return list(texts)
        column = np.where(column.isna(), None, column.astype(object))
    elif isinstance(column, np.ndarray) and column.dtype.kind == "M":
        column = column.astype("datetime64[us]").tolist()
    return [cell_of(value) for value in column]


def index_columns(frame: Any) -> list[tuple[Any, Any]]:
    """Return a frame's index as (name, values) pairs, if it does more than count the rows."""
    index = frame.index
    if index.nlevels == 1 and index.name is None and index.dtype.kind in "iu":
        return []
    return [(name or "", index.get_level_values(i)) for i, name in enumerate(index.names)]


def from_columns(
    columns: Sequence[tuple[Any, Any]], source: Source | None = None, decimal: str | None = None
) -> Table:
    """Return a table of (name, values) pairs."""
    name = source.name if source else "The table"
    for heading, column in columns:
        if isinstance(column, str) or not hasattr(column, "__len__"):
            raise DataError(f"{name}: '{heading}' is not a column. Give one value for each row.")
    cells = [column_cells(column) for _, column in columns]
    lengths = sorted(set(map(len, cells)))
    if len(lengths) != 1 or not lengths[0]:
        raise DataError(
            f"{name} has columns of {listing(lengths) or 0} rows. Give columns of one length."
        )
    names = headers.distinct_names([cell_of(h) for h, _ in columns], range(len(columns)))
    table = dict(zip(names, cells, strict=True))
    digest = hashlib.sha256(msgspec.msgpack.encode(table, enc_hook=str)).hexdigest()
    return Table(
        name=name,
        source=source or Source(name=name, sha256=digest),
        cells=table,
        lines=range(1, lengths[0] + 1),
        decimal=decimal,
    )


def table_in(
    path: Path, options: TableOptions, suits: Callable[[Grid], bool] = holds_table
) -> Table:
    """Read a table; of several sheets, the one that `suits`. By default, exports are reshaped."""
    start = first_bytes(path)
    with hashing(path) as source:
        if start.startswith(PARQUET_START):
            from calibrant.io.parquet import parquet_columns

            return from_columns(parquet_columns(path), source(), options.decimal)
        if options.header_row or suits is not holds_table:
            return plain_table(open_grid(path, start, options, suits), options, source)
        return _table_or_export(path, start, options, source)


def _table_or_export(
    path: Path, start: bytes, options: TableOptions, source: Callable[[], Source]
) -> Table:
    from calibrant.io.assays.forms import levels_sheet, reshaped

    if start.startswith(WORKBOOK_STARTS):
        from calibrant.io.workbook import sheet_grids

        grids = sheet_grids(path, options)
    else:
        grids = {"": text_grid(path, start, options, brief=True)}
    levels = None
    if title := levels_sheet(grids):
        levels = plain_table(grids.pop(title), options, source)
        warn(f"{path}: the sheet '{title}' was taken for the levels of the standards.")
    found = reshaped(name := readable(str(path)), grids)
    if not isinstance(found, Mapping):
        separator = next(iter(grids.values())).separator
        notation: dict[str, Any] = {"separator": separator, "decimal": options.decimal}
        return Table(name=name, source=source(), levels=levels, **vars(found), **notation)
    grid = next(iter(found.values()))
    if len(found) > 1:
        from calibrant.io.workbook import only_suitable

        grid = only_suitable(path, found, holds_table)
    return plain_table(grid, options, source, levels)


def plain_table(
    grid: Grid, options: TableOptions, source: Callable[[], Source], levels: Table | None = None
) -> Table:
    cells, units, lines, blocks, remarks = contents(grid, options.header_row)
    return Table(
        name=readable(grid.name),
        source=source(),
        levels=levels,
        cells=cells,
        lines=lines,
        units=units,
        blocks=blocks,
        remarks=remarks,
        separator=grid.separator,
        decimal=options.decimal,
    )


@dataclass(frozen=True)
class TableFileOptions(TableOptions):
    path: str | os.PathLike[str] = option("Delimited text, a workbook or a Parquet file.")


@takes(TableFileOptions)
def read_table(options: TableFileOptions) -> Table:
    """Read a table that need not hold spectra.

    Returns
    -------
    Table
        Its cells as they were written; a column becomes numbers when it is asked for.

    Examples
    --------
    >>> len(calibrant.read_table("nitrate.csv"))
    12
    """
    return table_in(Path(options.path), options)


def as_table(data: TableLike) -> Table:
    """Return a table, a file, a pandas frame or a mapping of columns as a `Table`."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return read_table(data)
    if isinstance(data, Mapping):
        return from_columns(list(data.items()))
    if hasattr(data, "iloc") and data.ndim == 2:
        return from_columns([*index_columns(data), *data.items()])
    raise DataError(
        f"Cannot use a {type(data).__name__} as a table. "
        "Give a file, a pandas frame or a dictionary of columns."
    )


def reference_table(path: Path, options: TableOptions) -> Table:
    """Read reference values; of a workbook that holds the spectra too, from the other sheet."""
    return table_in(path, options, lambda grid: holds_table(grid) and not holds_spectra(grid))
