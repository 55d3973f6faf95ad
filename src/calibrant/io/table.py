"""Tables with named columns: standards, batches, reference values."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import msgspec
import numpy as np

from calibrant.errors import DataError, counted, listing, warn
from calibrant.frozen import Array
from calibrant.io import headers
from calibrant.io.cells import (
    AmbiguousNumber,
    Cell,
    Notation,
    as_text,
    cell_of,
    is_blank,
    is_number,
)
from calibrant.io.delimited import text_grid
from calibrant.io.grid import Grid, Line, first_bytes, source_of
from calibrant.io.layout import holds_spectra
from calibrant.io.options import MOST_SHEET_CELLS, Options, check_limit, options_from
from calibrant.spectra import Source, find_column, folded

if TYPE_CHECKING:
    import pandas as pd

TableLike: TypeAlias = Union["Table", str, os.PathLike[str], "pd.DataFrame", Mapping[str, Any]]

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
PARQUET_START = b"PAR1"
_NOTATION_ROWS = 1000
_TOTALS = {"total", "totals", "sum", "mean", "average", "stdev", "std dev", "summe", "mittelwert"}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Table:
    """Named columns. Rows count from 0, and a column's name may be in any letter case.

    Attributes
    ----------
    name
        What messages call the table.
    units
        By column, from a unit row under the header.
    lines
        Each row's line in the file.
    """

    name: str
    source: Source
    cells: Mapping[str, Sequence[Cell]]
    lines: Sequence[int]
    units: Mapping[str, str] = field(default_factory=dict)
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
        place = f"{self.name}, {'line' if self.separator else 'row'} {self.lines[row]}"
        return place if column is None else f"{place}, column '{column}'"

    def unit(self, column: str) -> str | None:
        """Return a column's entry in the unit row."""
        return self.units.get(self.column_name(column))

    def text(self, column: str) -> tuple[str, ...]:
        """Return a column as written; "" is an empty cell."""
        return tuple(map(as_text, self.cells[self.column_name(column)]))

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
        try:
            return self._notation.column(self.cells[column])
        except AmbiguousNumber as error:
            texts = self.text(column)
            row = texts.index(str(error)) if str(error) in texts else 0
            raise error.at(self.place(row, column)) from error

    @cached_property
    def _notation(self) -> Notation:
        ids = headers.id_column(self.header)
        columns = (cells for place, cells in enumerate(self.cells.values()) if place != ids)
        cells = (cell for column in columns for cell in column[:_NOTATION_ROWS])
        return Notation.of(cells, self.separator, self.decimal)


def open_grid(path: Path, options: Options, suits: Callable[[Grid], bool]) -> Grid:
    """Open a text file, or the sheet of a workbook that `suits`."""
    if not first_bytes(path).startswith(_WORKBOOK_STARTS):
        return text_grid(path, options)
    from calibrant.io.workbook import sheet_grid

    return sheet_grid(path, options, suits)


def is_remark(line: Line) -> bool:
    return str(line.cells[0]).startswith(("# ", "##", "// ")) and line.filled < 3


def is_total(first: Cell) -> bool:
    return isinstance(first, str) and first.strip(" :").casefold() in _TOTALS


def warn_of_totals(grid: Grid, line: int) -> None:
    warn(f"{grid.place(line)}: from here on the rows summarise the others, and are not read.")


def _header_index(head: list[Line]) -> int | None:
    """Return which line names the columns, passing over titles; None if there is no such line."""
    widths = [line.filled for line in head if any(map(is_number, line.cells))]
    usual = int(np.median(widths or [line.filled for line in head]))
    best, data_seen = None, False
    for index, line in enumerate(head):
        numbers = sum(map(is_number, line.cells))
        if is_remark(line) or (2 * line.filled <= usual and line.filled + 1 < usual):
            continue
        if line.filled == 1 < usual and not is_blank(line.cells[0]):
            continue
        if numbers and not (best is None and headers.usual_names(line.cells)):
            data_seen = True
        elif best is None or _outranks(line, head[best], head[index - 1], data_seen):
            best, data_seen = index, False
    # A line of text below the first numbers is a header only if it reads like one.
    full = [i for i, line in enumerate(head) if line.filled >= usual]
    if best is not None and best == len(head) - 1 and full and full[0] < best:
        return None
    return best


def _outranks(line: Line, earlier: Line, previous: Line, data_between: bool) -> bool:
    if line.filled < earlier.filled:
        return False
    usual, usual_earlier = headers.usual_names(line.cells), headers.usual_names(earlier.cells)
    if str(earlier.cells[0]).rstrip().endswith(":"):
        return True
    if data_between or (usual_earlier and usual <= usual_earlier):
        return usual > usual_earlier and usual == line.filled
    unnamed_first = is_blank(earlier.cells[0]) and not is_blank(line.cells[0])
    wider = line.filled > earlier.filled + unnamed_first
    set_apart = previous is earlier and line.number > earlier.number + 1
    return wider or usual > usual_earlier or set_apart


def _is_table(grid: Grid) -> bool:
    numeric = [line for line in grid.head if line.filled > 1 and any(map(is_number, line.cells))]
    return len(numeric) > 1 and 2 * len(numeric) >= len(grid.head) - 3


class _Body:
    """Rows as one flat list: a list for each row would keep the garbage collector busy."""

    def __init__(self, width: int) -> None:
        self.width, self.lines, self.cells = width, list[int](), list[Cell]()

    def from_end(self, count: int) -> Line:
        start = len(self.cells) - count * self.width
        return Line(self.lines[-count], self.cells[start : start + self.width])

    def drop(self, count: int) -> int:
        """Remove the last rows, and return the line of the first of them."""
        line = self.lines[-count]
        del self.lines[-count:], self.cells[-count * self.width :]
        return line


def _body(grid: Grid, skipped: int, header: list[Cell]) -> _Body:
    """Return the rows under the header, having checked that their cells lie in its columns."""
    width = max((c + 1 for c, cell in enumerate(header) if not is_blank(cell)), default=0)
    body, short, size = _Body(len(header)), dict[int, int](), len(header)
    for row in islice(grid.rows, skipped, None):
        cells = grid.cells(row)
        if len(cells) != size:
            if is_remark(Line(row.line, cells)):
                continue
            if not all(map(is_blank, cells[size:])):
                raise long_row(grid, row.line, len(cells), size)
            if len(cells) < width:
                short[row.line] = len(cells)
            cells = cells[:size] + [""] * (size - len(cells))
        if cells != header:
            body.lines.append(row.line)
            body.cells += cells
            if len(body.cells) > MOST_SHEET_CELLS:
                break
    check_limit(grid.name, len(body.cells), MOST_SHEET_CELLS, "cells")
    if width > 1 and (notes := _footnotes(body)):
        warn(f"{grid.place(body.drop(notes))}: the text from here on was taken for a footnote.")
    totals = None
    while len(body.lines) > 1 and is_total(next(filterfalse(is_blank, body.from_end(1).cells))):
        totals = body.drop(1)
    if totals is not None:
        warn_of_totals(grid, totals)
    lines = [line for line in short if body.lines and line <= body.lines[-1]]
    if lines and lines == body.lines[-1:]:
        raise short_row(grid, lines[0], short[lines[0]], width)
    if lines:
        warn(
            f"{grid.name}: lines {listing(lines)} have fewer cells than the header. "
            "Their last cells were taken to be empty."
        )
    return body


def _footnotes(body: _Body) -> int:
    """Count the last rows that are single texts, set apart from the table by an empty line."""
    for count in range(1, len(body.lines)):
        line, above = body.from_end(count), body.from_end(count + 1)
        if line.filled > 1 or is_blank(line.cells[0]) or is_number(line.cells[0]):
            break
        if line.number > above.number + 1 and above.filled > 1:
            return count
    return 0


def short_row(grid: Grid, line: int, count: int, width: int) -> DataError:
    return DataError(
        f"{grid.place(line)} is short: it has {counted(count, 'cell')}, but the header has "
        f"{width}. Complete or remove the row; if the file was cut short, export it again."
    )


def long_row(grid: Grid, line: int, count: int, width: int) -> DataError:
    return DataError(
        f"{grid.place(line)} has {count} cells, but the header has {width}. Put quotation marks "
        "around a cell that holds the separator, or name the header's line with --header-row."
    )


def with_row_names(header: list[Cell], below: list[Line]) -> list[Cell]:
    """Return the header with a first cell added if, as R writes tables, it lacks that cell."""
    longer = all(len(line.cells) == len(header) + 1 for line in below)
    filled = any(not is_blank(line.cells[-1]) for line in below)
    counted_rows = all(line.cells[0] == str(row) for row, line in enumerate(below, 1))
    named_rows = not any(is_number(line.cells[0]) for line in below)
    lacking = longer and filled and (counted_rows or named_rows)
    return ["", *header] if lacking and headers.id_column([str(header[0])]) is None else header


def _from_grid(grid: Grid, source: Source, options: Options) -> Table:
    at = grid.index_of(options.header_row) if options.header_row else _header_index(grid.head)
    if at is None:
        raise DataError(
            f"{grid.name} has no header. Add a first row that names the columns, "
            "or name the header's line with --header-row."
        )
    header, below = grid.head[at].cells, grid.head[at + 1 :]
    if grid.separator != ",":
        header = with_row_names(header, below)
    numeric = {c for line in below[1:] for c, cell in enumerate(line.cells) if is_number(cell)}
    unit_row = below[0].cells if below and headers.is_unit_row(below[0].cells, numeric) else []
    body = _body(grid, at + 1 + bool(unit_row), header)
    if not body.lines:
        raise DataError(f"{grid.name} has a header but no rows. Check that the export is complete.")
    columns = [body.cells[c :: len(header)] for c in range(len(header))]
    used = [c for c, name in enumerate(header) if not all(map(is_blank, chain([name], columns[c])))]
    names = dict(zip(used, headers.distinct_names(header, used), strict=True))
    units = {names[c]: headers.bare_unit(unit_row[c]) for c in used if c < len(unit_row)}
    return Table(
        name=grid.name,
        source=source,
        cells={name: columns[c] for c, name in names.items()},
        lines=body.lines,
        units={name: unit for name, unit in units.items() if unit.strip("-")},
        separator=grid.separator,
        decimal=options.decimal,
    )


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


def table_in(path: Path, options: Options, suits: Callable[[Grid], bool] = _is_table) -> Table:
    """Read a table; of several sheets, the one that `suits`."""
    if first_bytes(path).startswith(PARQUET_START):
        from calibrant.io.parquet import parquet_columns

        return from_columns(parquet_columns(path), source_of(path), options.decimal)
    return _from_grid(open_grid(path, options, suits), source_of(path), options)


def read_table(path: str | os.PathLike[str], **options: Any) -> Table:
    """Read a table from delimited text, a workbook or a Parquet file.

    The options are `sheet`, `separator`, `decimal`, `encoding` and `header_row`, as for `read`.
    """
    return table_in(Path(path), options_from(options))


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


def reference_table(path: Path, options: Options) -> Table:
    """Read reference values; of a workbook that holds the spectra too, from the other sheet."""
    return table_in(path, options, lambda grid: _is_table(grid) and not holds_spectra(grid))
