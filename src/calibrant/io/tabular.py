"""Spectra from a table, one to a row or one to a column."""

import struct
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from calibrant import axis as axes
from calibrant.errors import DataError, listing, warn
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
    ungrouped,
)
from calibrant.io.grid import Grid, Line, Row
from calibrant.io.layout import Layout, find_layout, holds_spectra
from calibrant.io.options import MOST_CHANNELS, MOST_VALUES, Options, check_limit
from calibrant.io.part import Part, choose_ids
from calibrant.io.runs import Runs
from calibrant.io.table import (
    is_remark,
    is_total,
    long_row,
    open_grid,
    short_row,
    warn_of_totals,
    with_row_names,
)


class _Rows:
    """Splits rows into the values of the given columns, packed as float64, and the other cells."""

    def __init__(
        self,
        grid: Grid,
        notation: Notation,
        header: list[Cell],
        columns: list[int],
        describe: Callable[[int, list[Cell]], str],
    ) -> None:
        width = len(header)
        self.grid, self.notation, self.width = grid, notation, width
        self.needed = 1 + max(columns + [c for c in range(width) if not is_blank(header[c])])
        self.columns, self.describe = columns, describe
        self.others = sorted(set(range(width)) - set(columns))
        self.runs = Runs(len(columns))
        self.pack = self.runs.pack
        self.before, self.after = columns[0], width - 1 - columns[-1]
        self.together = self.before + len(columns) + self.after == width

    def split(self, row: Row) -> tuple[bytes, list[Cell]]:
        try:
            quick = self._split_plain(row) if self.together else None
        except struct.error:
            quick = None
        return quick or self._split_with_care(row)

    def _split_plain(self, row: Row) -> tuple[bytes, list[Cell]] | None:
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
        packed = self.runs.parse(text) if len(others) == len(self.others) else None
        return (packed, others) if packed else None

    def _split_with_care(self, row: Row) -> tuple[bytes, list[Cell]]:
        cells = self.grid.cells(row)
        if len(cells) < self.needed:
            raise short_row(self.grid, row.line, len(cells), self.width)
        if not all(map(is_blank, cells[self.width :])):
            raise long_row(self.grid, row.line, len(cells), self.width)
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
            if value is None:
                raise not_a_value(self._place(row, column, cells), cells[column])
            values.append(value)
        return self.pack(*values), others

    def _place(self, row: Row, column: int, cells: list[Cell]) -> str:
        return f"{self.grid.place(row.line)}, {self.describe(column, cells)}"


def not_a_value(place: str, cell: Cell) -> DataError:
    cause = "the value is missing" if is_blank(cell) else f"'{as_text(cell)[:40]}' is not a number"
    return DataError(f"{place}: {cause}. Correct it, or remove the sample or the channel.")


def axis_of(positions: Sequence[float], where: Callable[[int], str]) -> Array:
    """Return channel positions as an axis, refusing a repeat at its place."""
    seen: set[float] = set()
    for index, position in enumerate(positions):
        if position in seen:
            raise DataError(
                f"{where(index)}: channel {position:.10g} is repeated. Remove or rename one."
            )
        seen.add(position)
    return np.array(positions)


def _notation(grid: Grid, lines: Sequence[Line], columns: list[int], options: Options) -> Notation:
    some = columns[:: 1 + len(columns) // 40]
    cells = [line.cells[c] for line in lines[:40] for c in some if c < len(line.cells)]
    if not shows_notation(cells):
        cells = [cell for line in lines for cell in line.cells]
    return Notation.of(cells, grid.separator, options.decimal)


def _data_rows(grid: Grid, skipped: int, header: list[Cell]) -> Iterator[Row]:
    """Yield the rows without remarks, repeats of the header, and closing totals and footnotes."""
    rows, previous = islice(grid.rows, skipped, None), None
    first, totals = header[0] if header else None, list[Row]()
    for row in rows:
        lead = row.start[0] if row.start else (row.rest or "")[:200].split(grid.separator, 1)[0]
        apart = previous is not None and (row.line > previous + 1 or str(lead).startswith(">>"))
        if apart or lead == first or str(lead).startswith(("#", "/")):
            line = Line(row.line, grid.cells(row))
            if line.cells == header or is_remark(line):
                continue
            if apart and _is_note(line, header):
                notes = [line, *(Line(r.line, grid.cells(r)) for r in islice(rows, 1000))]
                if len(notes) > 1000 or not all(_is_note(note, header) for note in notes):
                    raise DataError(
                        f"{grid.place(row.line)}: text interrupts the spectra. "
                        "Remove it, or keep each table in a file of its own."
                    )
                warn(f"{grid.place(row.line)}: the text from here on was taken for a footnote.")
                break
        if previous is not None and is_total(lead):
            totals.append(row)
        else:
            yield from totals
            totals.clear()
            yield row
        previous = row.line
    if totals:
        warn_of_totals(grid, totals[0].line)


def _is_note(line: Line, header: list[Cell]) -> bool:
    first = next(cell for cell in line.cells if not is_blank(cell))
    return line.filled <= 2 and not is_number(first) if header else not headers.channels([first])[0]


def _by_rows(grid: Grid, at: int, options: Options, size: int | None) -> Iterator[Part]:
    below = [line for line in grid.head[at + 1 :] if not is_remark(line)]
    header = with_row_names(grid.head[at].cells, below)
    positions, units = headers.channels(header)
    columns = list(positions)
    notation = _notation(grid, below, columns, options)
    if (plain := ungrouped(header, notation)) != header:
        positions = headers.channels(plain)[0]
    place = grid.place(grid.head[at].number)
    axis = axis_of(list(positions.values()), lambda i: f"{place}, column {columns[i] + 1}")
    skipped, signal = at + 1, None
    if below and headers.is_unit_row(below[0].cells, range(len(header))):
        skipped = grid.head.index(unit_row := below.pop(0)) + 1
        texts = " ".join({as_text(cell) for cell in unit_row.cells[columns[0] : columns[-1] + 1]})
        units |= {headers.unit_in(texts) or ""} - {""}
        signal = headers.signal_in(texts)
    if headers.names_axis(corner := as_text(header[0])) and columns[0]:
        units |= {headers.unit_in(corner) or ""} - {""}
        signal = signal or headers.signal_in(corner)

    def describe(column: int, cells: list[Cell]) -> str:
        sample = "" if ids is None else f" (sample '{as_text(cells[splitter.others[ids[0]]])}')"
        return f"column '{as_text(header[column])}'{sample}"

    splitter = _Rows(grid, notation, header, columns, describe)
    headings = [header[column] for column in splitter.others]
    names = headers.distinct_names(header, splitter.others)
    samples = [[line.cells[c] for line in below if c < len(line.cells)] for c in splitter.others]
    ids = choose_ids(headings, names, samples, options, grid.name)
    for column, name, cells in zip(splitter.others, names, samples, strict=True):
        beside = is_blank(header[column]) and column and {column - 1, column + 1} & positions.keys()
        if (beside or columns[0] < column < columns[-1]) and cells and all(map(is_number, cells)):
            warn(f"{place}: '{name}' lies among the channels, but is not headed as one.")
    rows, done = _data_rows(grid, skipped, grid.head[at].cells), 0
    while True:
        packed, others = bytearray(), []
        for row in islice(rows, size):
            values, cells = splitter.split(row)
            packed += values
            others.append(cells)
            check_limit(grid.name, len(packed) // 8, MOST_VALUES, "values")
        if not others:
            break
        cells_by_column = list(zip(*others, strict=True))
        yield Part(
            values=np.frombuffer(packed).reshape(len(others), -1),
            axis=axis,
            unit=headers.one_unit(units, grid.name),
            signal=signal,
        ).described(headings, names, cells_by_column, ids, notation, grid.name)
        done += len(others)
    if not done:
        raise DataError(f"{grid.name} has a header but no spectra. Export it again.")


def _above(lines: list[Line], margin: int, columns: list[int], width: int) -> list[list[Cell]]:
    """Return the rows between the titles and the channels."""
    rows = [[*line.cells, *[""] * width][:width] for line in lines if not is_remark(line)]
    for index, cells in enumerate(rows):
        filled = [c for c in (margin, *columns) if not is_blank(cells[c])]
        over_pairs = len(columns) > 2 and filled == [margin, *columns[1::2]]
        if over_pairs or 2 * len(set(filled) - {margin}) > len(columns):
            return rows[index:]
    return []


def _by_columns(grid: Grid, layout: Layout, options: Options) -> Part:
    margin, titles = layout.margin, grid.head[: layout.start]
    data = [line for line in grid.head[layout.start :] if not _is_note(line, [])]
    used = {c for line in data[:20] for c, cell in enumerate(line.cells) if not is_blank(cell)}
    numeric = {c for line in data[:20] for c, cell in enumerate(line.cells) if is_number(cell)}
    if remarks := sorted(used - numeric - {margin}):
        warn(f"{grid.name}: column {listing(c + 1 for c in remarks)} holds text, and is not read.")
    columns = sorted(numeric - {margin})
    if not columns:
        raise DataError(f"{grid.name} has wavelengths but no values. Export it again.")
    width = max(len(line.cells) for line in data[:20] if line.filled > 1 or line is data[0])
    first = grid.index_of(options.header_row) if options.header_row else 0
    above = _above(grid.head[first : layout.start], margin, columns, width)
    notation = _notation(grid, data, columns, options)
    splitter = _Rows(
        grid, notation, [""] * width, columns, lambda column, _: f"column {column + 1}"
    )
    packed, firsts, lines = bytearray(), [], []
    for row in _data_rows(grid, layout.start, []):
        numbers, others = splitter.split(row)
        for column, cell in zip(splitter.others, others, strict=True):
            if column != margin and is_number(cell):
                raise DataError(
                    f"{grid.place(row.line)}, column {column + 1}: this spectrum has no values "
                    "further up. Give each spectrum a value in every channel."
                )
        packed += numbers
        firsts.append(others[margin])
        lines.append(row.line)
        check_limit(grid.name, len(lines), MOST_CHANNELS, "channels")
        check_limit(grid.name, len(packed) // 8, MOST_VALUES, "values")
    positions, units = headers.channels(ungrouped(firsts, notation))
    if len(positions) < len(firsts):
        bad = next(index for index in range(len(firsts)) if index not in positions)
        raise not_a_value(f"{grid.place(lines[bad])}, column {margin + 1}", firsts[bad])
    axis = axis_of(list(positions.values()), lambda index: grid.place(lines[index]))
    corners = [as_text(cells[margin]) for cells in above]
    heading = [
        cells for cells, text in zip(above, corners, strict=True) if headers.names_axis(text)
    ]
    units |= {headers.unit_in(as_text(cells[margin])) or "" for cells in heading[-2:]} - {""}
    values = np.frombuffer(packed).reshape(len(lines), -1).T
    if heading and columns[1:] and heading[-1][columns[1]] == heading[-1][margin]:
        # Each spectrum has its own copy of the axis, over which its name stands.
        if len(columns) % 2 == 0 or any(axes.match(x, axis) is None for x in values[1::2]):
            raise DataError(f"{grid.name}: its spectra have different axes. Export each apart.")
        values, columns = values[::2], columns[::2]
        for cells in above:
            if cells not in heading:
                cells[margin:] = ["", *cells[margin:]]
        corners = [as_text(cells[margin]) for cells in above]
    signals = {headers.signal_in(as_text(cells[c])) for cells in heading[-2:] for c in columns}
    stated = {
        as_text(line.cells[0]).upper(): as_text(line.cells[1]) for line in titles if line.cells[1:]
    }
    units |= {headers.unit_in(stated.get("XUNITS", "")) or ""} - {""}
    signals = (signals | {headers.signal_in(stated.get("YUNITS", ""))}) - {None}
    if (count := stated.get("NPOINTS", "")).isdecimal() and int(count) != axis.size:
        raise DataError(f"{grid.name} has {axis.size} of its {count} points. Export it again.")
    part = Part(
        values=np.ascontiguousarray(values),
        axis=axis,
        unit=headers.one_unit(units, grid.name),
        signal=signals.pop() if len(signals) == 1 else None,
    )
    return _described_above(part, grid, above, corners, columns, notation, options)


def _described_above(
    part: Part,
    grid: Grid,
    above: list[list[Cell]],
    corners: list[str],
    columns: list[int],
    notation: Notation,
    options: Options,
) -> Part:
    """Return the part with the ids and reference values in the rows above the channels."""
    named = headers.id_column(corners)
    if not above or (len(columns) == 1 and (named is None or len(corners[named]) > 6)):
        return part
    kept = [
        index
        for index, cells in enumerate(above)
        if index in (0, named) or not headers.is_unit_row(cells, columns)
    ]
    headings: list[Cell] = [corners[index] for index in kept]
    if named is None:
        headings[0] = "sample"
    cells = [[above[index][column] for column in columns] for index in kept]
    names = headers.distinct_names(headings, range(len(headings)))
    ids = choose_ids(headings, names, cells, options, grid.name)
    return part.described(headings, names, cells, ids, notation, grid.name)


def table_parts(path: Path, options: Options, size: int | None) -> Iterator[Part]:
    """Yield the spectra of a text file or a workbook, by rows at most `size` at a time."""
    grid = open_grid(path, options, holds_spectra)
    layout = find_layout(grid, options)
    if layout.by_rows:
        yield from _by_rows(grid, layout.start, options, size)
    else:
        yield _by_columns(grid, layout, options)
