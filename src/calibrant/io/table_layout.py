"""Where a table without spectra has its header, its units and its rows."""

import re
from bisect import bisect
from collections.abc import Mapping
from typing import NamedTuple

from calibrant.errors import DataError, listing, warn
from calibrant.io import headers
from calibrant.io.cells import Cell, as_text, is_blank, is_number
from calibrant.io.data_rows import cell_key, data_rows
from calibrant.io.grid import Grid, SplitRow, with_row_names
from calibrant.io.options import MOST_SHEET_CELLS, check_limit
from calibrant.io.runs import ParsedRun, Run, TableColumns

_DECIMAL_COMMA = re.compile(rb',\d+"?[;\t|\n]').search


class Contents(NamedTuple):
    """A table's cells and units by column, and each row's line in the file."""

    cells: Mapping[str, list[Cell]]
    units: dict[str, str]
    lines: list[int]
    blocks: dict[int, str]
    remarks: list[str]
    """The lines above the header, and the notes among and under the rows."""


def holds_table(grid: Grid) -> bool:
    """Return whether a sheet looks like a table of numbers, and not like notes."""
    numeric = [line for line in grid.head if line.filled > 1 and line.has_number]
    return len(numeric) > 1 and 2 * len(numeric) >= len(grid.head) - 3


def _header_index(head: list[SplitRow]) -> int | None:
    """Return which line names the columns, passing over titles; None if there is no such line."""
    widths = sorted([line.filled for line in head if line.has_number] or [e.filled for e in head])
    usual = (widths[len(widths) // 2] + widths[(len(widths) - 1) // 2]) // 2
    best, data_seen = None, False
    for index, line in enumerate(head):
        if line.is_remark or (2 * line.filled <= usual and line.filled + 1 < usual):
            continue
        if line.filled == 1 < usual and not is_blank(line.cells[0]):
            continue
        if line.has_number and not (best is None and headers.usual_names(line.cells)):
            data_seen = True
        elif best is None or _is_better_header(line, head[best], head[index - 1], data_seen):
            best, data_seen = index, False
    # A line of text below the first numbers is a header only if it reads like one.
    full = [i for i, line in enumerate(head) if line.filled >= usual]
    if best is not None and best == len(head) - 1 and full and full[0] < best:
        return None
    return best


def _is_better_header(
    line: SplitRow, earlier: SplitRow, previous: SplitRow, data_between: bool
) -> bool:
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


class _Body:
    """The rows under the header, checked to lie in its columns."""

    fewest_rows = 64

    def __init__(self, grid: Grid, start: int, header: list[Cell]) -> None:
        self._name, self._headings = grid.name, list(map(cell_key, header))
        self._size, self._width = len(header), _width(header)
        self._cells: list[Cell] = []
        """One flat list: a list for each row would keep the garbage collector busy."""
        self.columns = TableColumns(self._size, pieces=[self._cells])
        self.lines: list[int] = []
        self.short: dict[int, int] = {}
        """By line, the number of cells in each row that has too few."""
        self.repeats: list[int] = []
        """The lines that repeat the header."""
        self.notes: list[SplitRow] = []
        is_heading, size = {self._headings[0]}.__contains__, self._size
        for row in data_rows(
            grid, start, self._is_note, self._is_skipped, is_heading, True, taker=self
        ):
            cells = grid.cells(row)
            if len(cells) != size:
                if not all(map(is_blank, cells[size:])):
                    raise grid.long_row(row.line, len(cells), size)
                if len(cells) < self._width:
                    self.short[row.line] = len(cells)
                cells = cells[:size] + [""] * (size - len(cells))
            self.lines.append(row.line)
            self._cells += cells
            check_limit(self._name, len(self.lines) * size, MOST_SHEET_CELLS, "cells")

    def _is_note(self, line: SplitRow) -> bool:
        first = line.cells[0]
        note = line.filled == 1 < self._width and not is_blank(first) and not is_number(first)
        self.notes += [line] * note
        return note

    def _is_skipped(self, line: SplitRow) -> bool:
        if list(map(cell_key, (line.cells + [""] * self._size)[: self._size])) == self._headings:
            self.repeats.append(line.number)
            return True
        skipped = line.is_remark and len(line.cells) != self._size
        self.notes += [line] * skipped
        return skipped

    def _may_repeat_header(self, run: Run) -> bool:
        words = [word for heading in self._headings for word in heading.split('"') if word]
        letters = (letter.encode() for letter in set("".join(words)))
        # One letter is found, or missed, far sooner than a word.
        if run.text.isascii() and not all(c in run.text or c.upper() in run.text for c in letters):
            return False
        text = run.text.decode().casefold()
        if not all(word in text for word in sorted(words, key=len, reverse=True)):
            return False
        between = f'[ \ufeff"{re.escape(run.separator)}]+'
        return bool(re.search(between.join(map(re.escape, words)), text))

    def take(self, run: Run) -> bool:
        """Keep a run that has no empty row, no end mark and no repeat of the header."""
        if run.has_empty_row() or run.has_end_mark() or self._may_repeat_header(run):
            return False
        decimal = "," if run.separator != "," and _DECIMAL_COMMA(run.text, 0, 5000) else "."
        if (batches := run.batches(self._size, decimal)) is None:
            return False
        self._cells = []
        self.columns.pieces += [ParsedRun(run, batches, decimal), self._cells]
        self.lines += run.lines
        check_limit(self._name, len(self.lines) * self._size, MOST_SHEET_CELLS, "cells")
        return True


def _width(header: list[Cell]) -> int:
    return max((c + 1 for c, cell in enumerate(header) if not is_blank(cell)), default=0)


def _blocks(body: _Body, above: list[SplitRow]) -> dict[int, str]:
    """Take the titles of repeated blocks out of `body`, and return each by its block's first row.

    Titles are recognised by the lines `above` the first header. Of a title's several lines, the
    first that differs between the blocks is returned.
    """
    if not body.repeats:
        return {}
    columns = [body.columns.at(place) for place in range(body.columns.width)]
    openings = {cell_key(line.first_filled) for line in above}
    titles = [[_filled(line.cells) for line in above]]
    starts, dropped = [0], list[int]()
    for line in body.repeats:
        end, title = bisect(body.lines, line), list[list[Cell]]()
        for row in range(end - 1, max(end - 1 - len(above), starts[-1] + len(dropped)), -1):
            cells = _filled([column[row] for column in columns])
            if not cells or is_number(cells[0]):
                break
            if len(cells) > 1 and cell_key(cells[0]) not in openings:
                break
            title.insert(0, cells)
        dropped += range(end - len(title), end)
        titles.append(title)
        starts.append(end - len(dropped))
    for row in reversed(dropped):
        body.short.pop(body.lines.pop(row), None)
        for column in columns:
            del column[row]
    depth = min(map(len, titles))
    texts = ([" ".join(map(as_text, title[at])) for title in titles] for at in range(-depth, 0))
    names = next((each for each in texts if len(set(each)) > 1), [""] * len(titles))
    blocks = {row: name for row, name in zip(starts, names, strict=True) if row < len(body.lines)}
    return blocks if len(blocks) > 1 else {}


def _filled(cells: list[Cell]) -> list[Cell]:
    return [cell for cell in cells if not is_blank(cell)]


def _check_short_rows(grid: Grid, body: _Body, width: int) -> None:
    short, lines = body.short, body.lines
    if short and list(short) == lines[-1:]:
        raise grid.short_row(lines[-1], short[lines[-1]], width)
    if short:
        warn(
            f"{grid.name}: lines {listing(short)} have fewer cells than the header. "
            "Their last cells were taken to be empty."
        )


def contents(grid: Grid, header_row: int | None) -> Contents:
    """Return what lies under the header that the user names, or else that the first rows show."""
    at = grid.index_of(header_row) if header_row else _header_index(grid.head)
    if at is None:
        raise DataError(
            f"{grid.name} has no header. Add a first row that names the columns, "
            "or name the header's line with `header_row`."
        )
    header, below = grid.head[at].cells, grid.head[at + 1 :]
    if grid.separator != ",":
        header = with_row_names(header, below)
    numeric = (
        column
        for column in range(len(header))
        if any(is_number(line.cells[column]) for line in below[1:] if column < len(line.cells))
    )
    unit_row = below[0].cells if below and headers.is_unit_row(below[0].cells, numeric) else []
    body = _Body(grid, at + 1 + bool(unit_row), header)
    blocks = _blocks(body, grid.head[:at])
    _check_short_rows(grid, body, _width(header))
    if not body.lines:
        raise DataError(f"{grid.name} has a header but no rows. Check that the export is complete.")
    columns = body.columns
    used = [
        c
        for c, name in enumerate(header)
        if not is_blank(name) or not all(map(is_blank, columns.at(c)))
    ]
    names = dict(zip(used, headers.distinct_names(header, used), strict=True))
    units = {names[c]: headers.bare_unit(unit_row[c]) for c in used if c < len(unit_row)}
    columns.places = {name: c for c, name in names.items()}
    return Contents(
        columns if len(columns.pieces) > 1 and not body.repeats else dict(columns),
        {name: unit for name, unit in units.items() if unit.strip("-")},
        body.lines,
        blocks,
        [" ".join(map(as_text, _filled(line.cells))) for line in grid.head[:at] + body.notes],
    )
