"""Spectra from a table that has one in each row, and the axis along its header."""

from collections.abc import Iterator

import numpy as np

from calibrant.errors import DataError
from calibrant.frozen import Array
from calibrant.io import headers
from calibrant.io.blocks import chosen_blocks
from calibrant.io.cells import Cell, Notation, as_text, is_blank, is_missing, is_number, ungrouped
from calibrant.io.channel_rows import RowSplitter, are_spectra, axis_of, notation_of, spectrum_rows
from calibrant.io.data_rows import cell_key
from calibrant.io.grid import Grid, Row, SplitRow, with_row_names
from calibrant.io.options import ReadingOptions
from calibrant.io.orientation import is_converted_axis
from calibrant.io.part import Part, choose_ids, warn_of_unheaded
from calibrant.io.settings import Settings
from calibrant.kernels.robust import median

_TYPES = {"float", "double", "numeric", "continuous"}
_MOST_STRAYS = 4


def _corner(header: list[Cell], columns: list[int]) -> str:
    """Return the first heading if it describes the channels, as "Absorbance / nm" does."""
    corner = as_text(header[0])
    return corner if columns[0] and headers.only_names_axis(corner) else ""


def _is_second_axis(line: SplitRow, axis: Array, columns: list[int], notation: Notation) -> bool:
    """Return whether a row holds the axis in another unit, or the channels' numbers."""
    if len(line.cells) <= columns[-1]:
        return False
    corner = as_text(line.cells[0]) if columns[0] else ""
    # Few rows pass this, and reading all the cells is slow.
    places = sorted({(len(columns) - 1) * step // 8 for step in range(9)})
    cells = ungrouped([line.cells[columns[place]] for place in places], notation)
    if len(numbers := list(headers.channels(cells)[0].values())) < len(places):
        return False
    if is_converted_axis(numbers, axis[places]):
        return True
    counts = len(columns) > 8 and numbers in (places, [place + 1 for place in places])
    if counts and columns[0] and not corner:
        return True
    return (
        headers.only_names_axis(corner)
        and len(corner) > 1
        and np.ptp(np.sign(np.diff(numbers))) == 0
    )


def _heads_too(line: SplitRow, width: int, columns: list[int]) -> bool:
    """Return whether a row under the header gives the columns' units or types."""
    types = {cell_key(cell) for cell in line.cells[columns[0] : columns[0] + 3]}
    return types <= _TYPES or headers.is_unit_row(line.cells, range(width))


def _without_strays(
    positions: dict[int, float], below: list[SplitRow], notation: Notation
) -> dict[int, float]:
    """Leave out columns at either end that are headed by a number, such as a year, but no channels.

    Their headings lie far from a long axis, and their values far from the spectra.
    """
    columns, steps = list(positions), np.abs(np.diff(list(positions.values())))
    lines = [line.cells for line in below[-5:] if len(line.cells) > columns[-1]]
    if steps.size < 6 * _MOST_STRAYS or not lines:
        return positions

    def size(column: int) -> float:
        return max(abs(notation.number(cells[column]) or 0) for cells in lines)

    far, strays = steps > 20 * median(steps), []
    for ordered, jumps in ((columns, far), (columns[::-1], far[::-1])):
        if count := max(np.flatnonzero(jumps[:_MOST_STRAYS]) + 1, default=0):
            usual = max(map(size, columns[_MOST_STRAYS : -_MOST_STRAYS : len(columns) // 20]))
            if min(map(size, ordered[:count])) > 3 * max(usual, size(ordered[count])):
                strays += ordered[:count]
    return {column: position for column, position in positions.items() if column not in strays}


def _block(
    header: list[Cell], positions: dict[int, float], options: ReadingOptions, where: str
) -> tuple[list[int], set[int]]:
    """Return the columns of the block that is read, and those of all blocks."""
    if not (others := headers.other_blocks(header, positions)):
        return list(positions), set(positions)
    own = as_text(header[min(positions)]).rstrip("0123456789._ ") or "spectrum"
    blocks = [positions, *others.values()]
    (place,) = chosen_blocks([own, *others], [0], options.block, where)
    return list(blocks[place]), {column for block in blocks for column in block}


def _collected(
    rows: Iterator[Row], splitter: RowSplitter, size: int | None
) -> Iterator[tuple[Array, list[list[Cell]], list[int]]]:
    for row in rows:
        splitter.add(row)
        while size and len(splitter.lines) >= size:
            yield splitter.collected(size)
    while splitter.lines:
        yield splitter.collected(size)


def spectra_by_rows(
    grid: Grid, at: int, options: ReadingOptions, size: int | None
) -> Iterator[Part]:
    """Yield the spectra under the header `grid.head[at]`, at most `size` at a time."""
    below = [line for line in grid.head[at + 1 :] if not line.is_remark]
    header = list(with_row_names(grid.head[at].cells, below))
    positions, units = headers.channels(header)
    columns = list(positions)
    notation = notation_of(grid, below, columns, options)
    if (plain := ungrouped(header, notation)) != header:
        positions = headers.channels(plain)[0]
    columns = list(positions := _without_strays(positions, below, notation))
    place = grid.place(grid.head[at].number)
    axis = axis_of(list(positions.values()), lambda i: f"{place}, column {columns[i] + 1}")
    columns, in_blocks = _block(header, positions, options, grid.name)
    last, remarks, under = grid.head[at], [_corner(header, columns)], dict[int, str]()
    while below and len(remarks) < 4:
        if _is_second_axis(below[0], axis, columns, notation):
            # The names of the other columns may stand in either row.
            for column, cell in enumerate(below[0].cells[: len(header)]):
                header[column] = cell if is_blank(header[column]) else header[column]
            remarks.append("")
        elif len(below[0].cells) > columns[0] and _heads_too(below[0], len(header), columns):
            if cell_key(below[0].cells[columns[0]]) not in _TYPES:
                under = dict(enumerate(map(headers.bare_unit, below[0].cells)))
            remarks.append(
                " ".join(set(map(as_text, below[0].cells[columns[0] : columns[-1] + 1])))
            )
        else:
            break
        last = below.pop(0)
    settings = Settings(grid.head[:at], grid.separator)
    unit = headers.one_unit(units | headers.units_in(remarks), grid.name) or settings.unit()
    signal = next(filter(None, map(headers.signal_in, remarks)), None) or settings.signal()
    if columns[0] == 2 and below and not any(map(as_text, header[:2])):
        first, exported = below[0].cells[0], at > 0 and grid.head[at - 1].is_setting
        if is_number(first) and (exported or not as_text(first).isdecimal()):
            header[:2] = "position 1", "position 2"  # Of a map's points.
        elif exported:
            header[1] = "time"  # In ms, beside the date.

    def describe(column: int, cells: list[Cell]) -> str:
        sample = "" if ids is None else f" (sample '{as_text(cells[others[ids[0]]])}')"
        return f"column '{as_text(header[column])}'{sample}"

    def are_data(values: Array, cells: list[list[Cell]]) -> bool:
        firsts = cells[0] if columns[0] else [header[0]] * len(values)
        return are_spectra(grid.head[at], axis, values, firsts)

    splitter = RowSplitter(grid, notation, header, columns, describe, are_data)
    kept = [place for place, column in enumerate(splitter.others) if column not in in_blocks]
    others = [splitter.others[place] for place in kept]
    headings = [header[column] for column in others]
    names = headers.distinct_names(header, others)
    samples = [[line.cells[c] for line in below if c < len(line.cells)] for c in others]
    ids = choose_ids(headings, names, samples, options, grid.name)
    stated = {
        name: under[c]
        for name, c in zip(names, others, strict=True)
        if not is_missing(under.get(c, ""))
    }
    rows, done = spectrum_rows(grid, 1 + grid.head.index(last), grid.head[at], splitter), False
    for values, other_cells, _ in _collected(rows, splitter, size):
        cells = [other_cells[place] for place in kept]
        part = Part(values=values, axis=axis, unit=unit, signal=signal, column_units=stated)
        part = part.described(headings, names, cells, ids, notation, grid.name)
        if not done:
            warn_of_unheaded(part, others, headings, names, place)
        yield part
        done = True
    if not done:
        raise DataError(f"{grid.name} has a header but no spectra. Export it again.")
