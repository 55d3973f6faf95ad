"""Rows of cells, as delimited text and worksheets both give them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from calibrant.errors import DataError, counted
from calibrant.io import headers
from calibrant.io.cells import Cell, is_blank, is_number
from calibrant.io.options import MOST_CHANNELS, check_limit
from calibrant.io.runs import Run

HEAD_ROWS, _HEAD_CELLS, FEWEST_HEAD_ROWS = 200, 3000, 12
_SETTING = re.compile(r"\s*(?:>>>|\*\*\*|/\*|#?[^\W\d][^:=]{0,60}(?:=|(?<!\d):|:(?!\d)))")


class Row(NamedTuple):
    """A row that is not empty. Its unquoted end stays one string, which is far quicker to read."""

    line: int
    start: list[Cell]
    rest: str | None = None


class SplitRow:
    """A row split into all its cells."""

    def __init__(self, number: int, cells: list[Cell]) -> None:
        self.number, self.cells = number, cells
        try:
            self.filled = len(cells) - [*map(str.strip, cells)].count("")  # type: ignore[arg-type]
        except TypeError:  # A worksheet has numbers too.
            self.filled = len([cell for cell in cells if type(cell) is not str or cell.strip()])
        self._has_number: bool | None = None

    @property
    def has_number(self) -> bool:
        if self._has_number is None:
            self._has_number = any(map(is_number, reversed(self.cells)))
        return self._has_number

    @cached_property
    def channels(self) -> dict[int, float]:
        """The position of each channel by its column, if this line is a header."""
        return headers.channels(self.cells)[0]

    @property
    def first_filled(self) -> Cell:
        return next((cell for cell in self.cells if not is_blank(cell)), "")

    @cached_property
    def is_setting(self) -> bool:
        """Whether it begins like "Gain: 16", "#Laser=532" or ">>>>>Begin"."""
        return bool(_SETTING.match(str(self.cells[0])))

    @property
    def is_remark(self) -> bool:
        return str(self.cells[0]).startswith(("# ", "##", "// ")) and self.filled < 3


@dataclass
class Grid:
    """Rows that can be gone through once. `separator` is None unless they come from text."""

    name: str
    rows: Iterator[Row]
    separator: str | None = None
    runs: Callable[[int, Callable[[Run], bool], int], int] | None = None
    """What `offer_run` calls, where the rows are text."""
    head_rows: int = HEAD_ROWS

    def __post_init__(self) -> None:
        # The first rows show the layout, so they are read ahead.
        self.head: list[SplitRow] = []
        taken, size, widest, enough = list[Row](), 0, 0, 0
        for row in self.rows:
            width = len(row.start) + (row.rest or "").count(self.separator or ",")
            check_limit(self.name, width, MOST_CHANNELS, "columns")
            taken.append(row)
            self.head.append(self.split(row))
            size += width
            if width > 2 * widest:  # The table itself may start here, below many settings.
                widest, enough = width, len(taken) + FEWEST_HEAD_ROWS - 1
            if len(taken) >= (enough if size > _HEAD_CELLS else max(enough, self.head_rows)):
                break
        if not taken:
            raise DataError(f"{self.name} is empty. Check that it is the file you meant.")
        self._taken = taken
        self.rows = chain(taken, self.rows)

    def offer_run(self, after: int, take: Callable[[Run], bool], fewest: int) -> int:
        """Offer the lines below the row that was given last, to be taken out of `rows` at once.

        `after` is that row's line, `take` keeps a run or refuses it, and `fewest` lines are worth
        a run. Returns the line that is then the last.
        """
        last = self.runs(after, take, fewest) if self.runs else after
        if last > after:
            self._taken[:] = [row for row in self._taken if not after < row.line <= last]
        return last

    def cells(self, row: Row) -> list[Cell]:
        return row.start if row.rest is None else [*row.start, *row.rest.split(self.separator)]

    def split(self, row: Row) -> SplitRow:
        return SplitRow(row.line, self.cells(row))

    def place(self, line: int) -> str:
        return f"{self.name}, {'line' if self.separator else 'row'} {line}"

    def short_row(self, line: int, count: int, width: int) -> DataError:
        return DataError(
            f"{self.place(line)} is short: it has {counted(count, 'cell')}, but the header has "
            f"{width}. Complete or remove the row; if the file was cut short, export it again."
        )

    def long_row(self, line: int, count: int, width: int) -> DataError:
        return DataError(
            f"{self.place(line)} has {count} cells, but the header has {width}. Put quotation "
            "marks around a cell that holds the separator, or name the header's line with "
            "`header_row`."
        )

    def index_of(self, number: int) -> int:
        """Return where in `head` the line that the user named as the header is."""
        for index, line in enumerate(self.head):
            if line.number == number:
                return index
        raise DataError(
            f"{self.place(number)} is empty or too far down to be the header. Correct `header_row`."
        )


def with_row_names(header: list[Cell], below: list[SplitRow]) -> list[Cell]:
    """Return the header with a first cell added if, as R writes tables, it lacks that cell."""
    longer = all(len(line.cells) == len(header) + 1 for line in below)
    filled = any(not is_blank(line.cells[-1]) for line in below)
    counted_rows = all(line.cells[0] == str(row) for row, line in enumerate(below, 1))
    named_rows = not any(is_number(line.cells[0]) for line in below)
    lacking = longer and filled and (counted_rows or named_rows)
    return ["", *header] if lacking and headers.id_column([str(header[0])]) is None else header
