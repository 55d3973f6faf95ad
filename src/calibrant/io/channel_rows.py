"""From a table's rows to the values of its channels, whichever way the spectra run."""

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from calibrant.errors import DataError, warn
from calibrant.frozen import Array
from calibrant.io import headers
from calibrant.io.cells import (
    AmbiguousNumber,
    Cell,
    Notation,
    as_text,
    is_blank,
    is_number,
    shows_notation,
)
from calibrant.io.data_rows import cell_key, data_rows
from calibrant.io.grid import Grid, Row, SplitRow
from calibrant.io.number_parser import packed_numbers
from calibrant.io.options import MOST_VALUES, ReadingOptions, check_limit
from calibrant.io.runs import Run, cells_of

_MOST_SCALE = 20
"""By how much two axes may differ in size, as those in nm and in cm-1 do."""
_FEWEST_FOR_DISTANT, _DISTANT_STEPS = 8, 20
_FEWEST_IN_RUN, _FEWEST_IN_WIDE_RUN, _NARROW, _WIDEST_IN_RUN = 100, 500, 50, 5000
"""Arrow takes time to start each column, so a few wide rows are read sooner one by one."""


class RowSplitter:
    """Collects from rows the values of the given columns, and the other cells."""

    def __init__(
        self,
        grid: Grid,
        notation: Notation,
        header: list[Cell],
        columns: list[int],
        describe: Callable[[int, list[Cell]], str],
        are_data: Callable[[Array, list[list[Cell]]], bool],
        gaps: bool = False,
    ) -> None:
        """`are_data` judges a run by its values and other cells. With `gaps`, "" is NaN."""
        self.are_data, self.gaps = are_data, gaps
        width = len(header)
        self.grid, self.notation, self.width = grid, notation, width
        self.needed = 1 + max(columns + [c for c in range(width) if not is_blank(header[c])])
        self.columns, self.describe = columns, describe
        self.others = sorted(set(range(width)) - set(columns))
        self.pack = struct.Struct(f"{len(columns)}d").pack
        self.before, self.after = columns[0], width - 1 - columns[-1]
        self.together = self.before + len(columns) + self.after == width
        self.fewest_rows = 0
        self._in_runs = len(notation.decimal) == 1 and width <= _WIDEST_IN_RUN
        self.lines: list[int] = []
        self._packed = bytearray()
        self._other_cells: list[list[Cell]] = [[] for _ in self.others]

    def add(self, row: Row) -> None:
        try:
            quick = self._split_plain(row) if self.together else None
        except struct.error:
            quick = None
        if self._in_runs:
            slow = not quick or self.width < _NARROW
            self.fewest_rows = _FEWEST_IN_RUN if slow else _FEWEST_IN_WIDE_RUN
        values, cells = quick or self._split_cell_by_cell(row)
        self._packed += values
        for column, cell in zip(self._other_cells, cells, strict=True):
            column.append(cell)
        self.lines.append(row.line)
        check_limit(self.grid.name, len(self._packed) // 8, MOST_VALUES, "values")

    def take(self, run: Run) -> bool:
        """Keep a run in which every channel is plainly a number."""
        (decimal,) = self.notation.decimal
        if (batches := run.batches(self.width, decimal, set(self.columns))) is None:
            return False
        values, start = np.empty((len(run.lines), len(self.columns))), 0
        others: list[list[Cell]] = [[] for _ in self.others]
        for batch in batches:
            columns = batch.columns
            try:
                numbers = np.array([columns[column].to_numpy() for column in self.columns])
            except ValueError:  # An empty cell.
                return False
            values[start : (start := start + batch.num_rows)] = numbers.T
            for cells, column in zip(others, self.others, strict=True):
                cells += cells_of(columns[column], decimal)
        if not (np.isfinite(values).all() and self.are_data(values, others)):
            return False
        self._packed += values.data
        for earlier, cells in zip(self._other_cells, others, strict=True):
            earlier += cells
        self.lines += run.lines
        check_limit(self.grid.name, len(self._packed) // 8, MOST_VALUES, "values")
        return True

    def collected(self, most: int | None = None) -> tuple[Array, list[list[Cell]], list[int]]:
        """Hand over the first rows' values by row, their other cells by column, and their lines."""
        count, packed = min(most or len(self.lines), len(self.lines)), self._packed
        size = 8 * count * len(self.columns)
        self._packed = packed[size:]
        del packed[size:]
        cells, lines = [column[:count] for column in self._other_cells], self.lines[:count]
        self._other_cells = [column[count:] for column in self._other_cells]
        self.lines = self.lines[count:]
        return np.frombuffer(packed).reshape(count, len(self.columns)), cells, lines

    def _split_plain(self, row: Row) -> tuple[bytes, list[Cell]] | None:
        """Split a row whose channels adjoin and are plainly numbers; None for any other."""
        if row.rest is None:
            end = self.width - self.after
            if len(row.start) != self.width:
                return None
            others = row.start[: self.before] + row.start[end:]
            return self.pack(*row.start[self.before : end]), others
        separator = self.grid.separator
        if len(row.start) > self.before:
            return None
        *before, text = row.rest.split(separator, self.before - len(row.start))
        text, *after = text.rsplit(separator, self.after)
        if "." in self.notation.decimal and (separator == "," or "," not in text):
            text = text.replace(separator or ",", ",")
        elif "," in self.notation.decimal and separator != "," and "." not in text:
            text = text.replace(",", ".").replace(separator or ",", ",")
        else:
            return None
        others = [*row.start, *before, *after]
        packed = packed_numbers(text, len(self.columns))
        return (packed, others) if packed and len(others) == len(self.others) else None

    def _split_cell_by_cell(self, row: Row) -> tuple[bytes, list[Cell]]:
        cells = self.grid.cells(row)
        if len(cells) < self.needed and not self.gaps:
            raise self.grid.short_row(row.line, len(cells), self.width)
        if not all(map(is_blank, cells[self.width :])):
            raise self.grid.long_row(row.line, len(cells), self.width)
        cells = cells + [""] * (self.width - len(cells))
        others = [cells[column] for column in self.others]
        if values := self.notation.plain([cells[column] for column in self.columns]):
            return self.pack(*values), others
        values = []
        for column in self.columns:
            try:
                value = self.notation.number(cells[column])
            except AmbiguousNumber as error:
                raise error.at(self._place(row, column, cells)) from error
            if value is None and self.gaps and is_blank(cells[column]):
                value = np.nan
            if value is None:
                raise not_a_value(self._place(row, column, cells), cells[column])
            values.append(value)
        return self.pack(*values), others

    def _place(self, row: Row, column: int, cells: list[Cell]) -> str:
        return f"{self.grid.place(row.line)}, {self.describe(column, cells)}"


def not_a_value(place: str, cell: Cell) -> DataError:
    cause = "the value is missing" if is_blank(cell) else f"'{as_text(cell)[:40]}' is not a number"
    return DataError(f"{place}: {cause}. Correct it, or remove the sample or the channel.")


def axis_of(positions: Sequence[float], where: Callable[[int], str], advice: str = "") -> Array:
    """Return channel positions as an axis, refusing a repeat and naming a distant one."""
    axis = np.array(positions)
    order = np.argsort(axis, kind="stable")
    steps = np.diff(axis[order])
    if not steps.all():
        repeat = order[1:][steps == 0].min()
        raise DataError(
            f"{where(repeat)}: channel {axis[repeat]:.10g} is repeated. Remove or rename one."
            + advice
        )
    for end in (0, -1) if axis.size >= _FEWEST_FOR_DISTANT else ():
        if steps[end] > _DISTANT_STEPS * steps[1:-1].max():
            warn(
                f"{where(order[end])}: channel {axis[order[end]]:.10g} lies far from all the "
                "others. If it is mistyped or is not a channel, correct its heading."
            )
    return axis


def notation_of(
    grid: Grid, lines: Sequence[SplitRow], columns: list[int], options: ReadingOptions
) -> Notation:
    some = columns[:: 1 + len(columns) // 40]
    cells = [line.cells[c] for line in lines[:40] for c in some if c < len(line.cells)]
    if not shows_notation(cells[:20]) and not shows_notation(cells):
        cells = [cell for line in lines for cell in line.cells]
    return Notation.of(cells, grid.separator, options.decimal)


def _begins_like(corner: str, first: str) -> bool:
    return first == corner or (
        not first[-1:].isdecimal() and headers.id_column([first]) is not None
    )


def are_spectra(header: SplitRow, axis: Array, values: Array, firsts: Sequence[Cell]) -> bool:
    """Return whether none of these rows of numbers can be a header, given their first cells."""
    if axis.size < 2:  # A note may have as few cells.
        return False
    if values.max() < axis.max() / _MOST_SCALE:
        return True
    rising = values[:, 1:] > values[:, :-1]
    like_axis = (rising == rising[:, :1]).all(axis=1) | (values[:, 0] == axis[0])
    corner = cell_key(header.cells[0])
    return not any(
        _begins_like(corner, cell_key(firsts[row])) for row in np.flatnonzero(like_axis).tolist()
    )


def spectrum_rows(grid: Grid, start: int, header: SplitRow, taker: RowSplitter) -> Iterator[Row]:
    """Yield the rows that each hold a spectrum, but for those in runs."""
    is_heading = partial(_begins_like, cell_key(header.cells[0]))

    def is_note(line: SplitRow) -> bool:
        return line.filled <= 2 and not is_number(line.first_filled)

    def is_skipped(line: SplitRow) -> bool:
        heads = is_heading(cell_key(line.cells[0]))
        return line.is_remark or (heads and _repeats(grid, line, header))

    return data_rows(grid, start, is_note, is_skipped, is_heading, taker=taker)


def _repeats(grid: Grid, line: SplitRow, header: SplitRow) -> bool:
    """Return whether a line is the header again, and refuse it if it heads another table."""
    if line.cells == header.cells:
        return True
    own, first = list(line.channels.values()), list(header.channels.values())
    # A sample may be called "sample", but its spectrum is not like an axis.
    alike = len(own) > 2 and max(first) / _MOST_SCALE < max(own) < _MOST_SCALE * max(first)
    if not (alike and headers.runs_like_axis(own)):
        return False
    columns = (c for c in range(1, len(header.cells)) if c not in header.channels)
    if line.channels == header.channels and all(
        c >= len(line.cells) or cell_key(line.cells[c]) == cell_key(header.cells[c])
        for c in columns
    ):
        return True
    raise DataError(
        f"{grid.place(line.number)}: a table with other columns starts here. "
        "Keep each table in a file of its own."
    )
