"""Spectra from a table that has one in each column, and the axis down its first."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from calibrant.errors import DataError, listing, warn
from calibrant.frozen import Array
from calibrant.io import headers
from calibrant.io.blocks import BlockKind, chosen_blocks, kind_of, spectra_among, spelled_out
from calibrant.io.cells import Cell, Notation, as_text, is_blank, is_number, ungrouped
from calibrant.io.channel_rows import RowSplitter, axis_of, not_a_value, notation_of
from calibrant.io.computed import ratio_among
from calibrant.io.data_rows import data_rows
from calibrant.io.grid import Grid, SplitRow
from calibrant.io.layout import Layout
from calibrant.io.options import MOST_CHANNELS, ReadingOptions, check_limit
from calibrant.io.orientation import is_converted_axis
from calibrant.io.part import Part, choose_ids, names_nothing, warn_of_unheaded
from calibrant.io.settings import Settings
from calibrant.io.source import NoSpectraError

_EXAMINED_ROWS = 20
_IF_STACKED = " If the spectra stand one below another, name their ids with `id_column`."
_FAILED = re.compile(
    r"(?i)[+-]?(?:nan(?:\(ind\))?|inf|infinity|∞)|#[A-Z/0]+[!?]?|[+-]?\d[\d.,]* ?%"
)


def _is_note(line: SplitRow) -> bool:
    first = line.first_filled
    return line.filled < 2 or not (is_number(first) or headers.channels([first])[0])


def _spectrum_columns(lines: list[SplitRow], margin: int, where: str) -> list[int]:
    """Return the columns that hold a number, or one that failed, in one of `lines`."""
    numeric, remarks = [], []
    for column in range(max(len(line.cells) for line in lines)):
        if column == margin:
            continue
        cells = [line.cells[column] for line in lines if column < len(line.cells)]
        if any(map(is_number, cells)) or all(_FAILED.fullmatch(as_text(cell)) for cell in cells):
            numeric.append(column)
        elif not all(map(is_blank, cells)):
            remarks.append(column + 1)
    if remarks:
        warn(f"{where}: column {listing(remarks)} holds text, and is not read.")
    if not numeric:
        raise NoSpectraError(f"{where} has wavelengths but no values. Export it again.")
    return numeric


def _above(lines: list[SplitRow], margin: int, columns: list[int], width: int) -> list[list[Cell]]:
    """Return the rows between the titles or settings and the channels."""
    rows: list[list[Cell]] = []
    for line in lines:
        cells = [*line.cells, *[""] * width][:width]
        filled = [c for c in (margin, *columns) if not is_blank(cells[c])]
        # "Fat:" may head a row of reference values, but then it is as long as the others.
        if line.is_setting and (line.filled != len(columns) + 1 or len(filled) != line.filled):
            rows = []
            continue
        over_pairs = len(columns) > 2 and filled == [margin, *columns[1::2]]
        # A series of scans may have one heading, after those of the dark and the reference.
        begun = len(filled) > 2 and headers.only_names_axis(as_text(cells[margin]))
        heads = over_pairs or begun or 2 * len(set(filled) - {margin}) > len(columns)
        if (rows or heads) and not line.is_remark:
            rows.append(cells)
    return rows


def _collected(
    grid: Grid, start: int, splitter: RowSplitter
) -> tuple[Array, list[list[Cell]], list[int]]:
    for row in data_rows(grid, start, _is_note, lambda line: line.is_remark, taker=splitter):
        splitter.add(row)
        check_limit(grid.name, len(splitter.lines), MOST_CHANNELS, "channels")
    check_limit(grid.name, len(splitter.lines), MOST_CHANNELS, "channels")
    return splitter.collected()


def _splitter(
    grid: Grid, notation: Notation, width: int, columns: list[int], gaps: bool = False
) -> RowSplitter:
    def are_data(_: Array, others: list[list[Cell]]) -> bool:
        """Return whether the other cells are empty, or numbers as those of the axis are."""
        return all(notation.plain([*filter(None, cells)]) is not None for cells in others)

    return RowSplitter(
        grid, notation, [""] * width, columns, lambda c, _: f"column {c + 1}", are_data, gaps
    )


def _numbers(
    grid: Grid, start: int, margin: int, splitter: RowSplitter, passed_over: Collection[int]
) -> tuple[Part, set[str]]:
    """Return the spectra without their headings, and the units that the axis's cells name."""
    values, cells, lines = _collected(grid, start, splitter)
    others = dict(zip(splitter.others, cells, strict=True))
    firsts = others.pop(margin)
    for column in sorted(others.keys() - passed_over):
        if numbered := [*compress(lines, map(is_number, others[column]))]:
            raise DataError(
                f"{grid.place(numbered[0])}, column {column + 1}: this spectrum has no values "
                "further up. Give each spectrum a value in every channel."
            )
    positions, units = headers.channels(ungrouped(firsts, splitter.notation))
    if len(positions) < len(firsts):
        bad = next(index for index in range(len(firsts)) if index not in positions)
        raise not_a_value(f"{grid.place(lines[bad])}, column {margin + 1}", firsts[bad])
    axis = axis_of(list(positions.values()), lambda index: grid.place(lines[index]), _IF_STACKED)
    return Part(values=np.ascontiguousarray(values.T), axis=axis), units


def _described_above(
    part: Part,
    grid: Grid,
    above: list[list[Cell]],
    margin: int,
    columns: list[int],
    notation: Notation,
    options: ReadingOptions,
) -> Part:
    """Return the part with the ids and reference values in the rows above the channels."""
    corners = [as_text(cells[margin]) for cells in above]
    named = headers.id_column(corners)
    by_name = named is not None and len(corners[named]) <= 6 and corners[named][-1] not in ":="
    if not above or (len(columns) == 1 and not by_name):
        return part
    kept = [
        index
        for index, cells in enumerate(above)
        if index in (0, named) or not headers.is_unit_row(cells, columns)
    ]
    headings: list[Cell] = [corners[index] for index in kept]
    if named is None:
        beside_axis = [
            place
            for place, i in enumerate(kept)
            if headers.names_axis(corners[i]) and not is_blank(above[i][columns[0]])
        ]
        headings[beside_axis[0] if beside_axis and corners[0] else 0] = "sample"
    cells = [[above[index][column] for column in columns] for index in kept]
    names = headers.distinct_names(headings, range(len(headings)))
    ids = choose_ids(headings, names, cells, options, grid.name)
    part = part.described(headings, names, cells, ids, notation, grid.name)
    warn_of_unheaded(part, range(len(names)), headings, names, grid.name)
    return part


def _titles(above: list[list[Cell]], margin: int, width: int) -> list[str]:
    """Return each column's heading, with the unit under it."""
    rows = [[as_text(cell) for cell in cells] for cells in above[-2:]] or [[""] * width]
    units = len(rows) > 1 and (
        headers.is_unit_row(rows[1], range(margin + 1, width)) or not any(rows[1][margin + 1 :])
    )
    if not units or SplitRow(0, above[-2]).is_setting:
        return rows[-1]
    return [f"{name} {unit}".strip() for name, unit in zip(*rows, strict=True)]


def _examined(lines: list[SplitRow], column: int) -> Array:
    cells = [line.cells[column] for line in lines if column < len(line.cells)]
    return np.array(list(headers.channels(cells)[0].values()))


def _axis_column(
    lines: list[SplitRow], titles: list[str], margin: int, columns: list[int]
) -> tuple[int, list[int]]:
    """Return the column of the axis, and those that are not the axis once more."""
    first = _examined(lines, margin)
    again = [
        column
        for column in columns[:3]
        if headers.only_names_axis(titles[column])
        and kind_of(titles[column]) is None
        and headers.runs_like_axis(_examined(lines, column).tolist())
    ]
    if len(columns) > 1 and not titles[columns[0]]:
        again += columns[:1] * is_converted_axis(_examined(lines, columns[0]), first)
    if not again or len(again) == len(columns):
        return margin, columns
    counts = bool(np.all(np.diff(first) == 1)) and (
        first[0] <= 1 or bool(re.match("(?i)pixel|chan", titles[margin]))
    )
    shifts = [column for column in again if "shift" in titles[column].casefold()]
    axis = shifts[0] if shifts and counts else again[0] if counts else margin
    return axis, [column for column in columns if column not in again]


def _read_among(names: Sequence[str], options: ReadingOptions, where: str) -> Sequence[int]:
    """Return which of the columns are read, without the other blocks of a measurement."""
    usual = spectra_among(names)
    if len(usual) == len(names):
        return usual
    if options.block is None and (len(usual) > 1 or kind_of(names[usual[0]]) == BlockKind.RAW):
        others = (f"'{name}'" for place, name in enumerate(names) if place not in usual)
        warn(f"Not read as samples: {listing(others)}. `block` chooses such a column.")
    return chosen_blocks(names, usual, options.block, where)


def _in_pairs(lines: list[SplitRow], titles: list[str], margin: int, columns: list[int]) -> bool:
    """Return whether the second spectrum has an axis of its own, by its heading or its values."""
    if len(columns) < 2:
        return False
    if headers.names_axis(titles[margin]) and titles[columns[1]] == titles[margin]:
        return True
    axis = _examined(lines, margin)
    return axis.size > 2 and np.array_equal(axis, _examined(lines, columns[1]))


def _check_first_channel(
    grid: Grid, layout: Layout, above: list[list[Cell]], columns: list[int]
) -> None:
    """Refuse a first row of values without a position, which would pass for reference values."""
    if len(above) < 2 or not all(is_number(above[-1][column]) for column in columns):
        return
    names, corner = [as_text(above[-2][c]) for c in columns], above[-1][layout.margin]
    of_signals = len(spectra_among(names)) == 1 < len(names)
    if headers.names_axis(as_text(above[-2][layout.margin])) and (
        of_signals or names_nothing(corner)
    ):
        place = grid.place(grid.head[layout.start - 1].number)
        raise not_a_value(f"{place}, column {layout.margin + 1}", corner)


def _pair(x: Array, y: Array, lines: list[int], grid: Grid, column: int) -> Part:
    """Return the spectrum in two columns, which may end above the others."""
    size = max(int((~np.isnan(x)).sum()), 1)
    wrong = np.flatnonzero(np.isnan(x + y) != (np.arange(x.size) >= size))
    if wrong.size or not np.isnan(y[size:]).all():
        row = wrong[0] if wrong.size else size
        raise not_a_value(f"{grid.place(lines[row])}, column {column + 1} or {column + 2}", "")
    return Part(
        values=y[None, :size], axis=axis_of(x[:size].tolist(), lambda i: grid.place(lines[i]))
    )


def _pairs(
    grid: Grid,
    layout: Layout,
    above: list[list[Cell]],
    splitter: RowSplitter,
    options: ReadingOptions,
) -> Iterator[Part]:
    """Yield the spectra of a table in which each has its own axis beside it, as a Cary writes."""
    columns = splitter.columns
    if len(columns) % 2:
        raise DataError(f"{grid.name}: one of its axes has no values beside it. Export it again.")
    values, _, lines = _collected(grid, layout.start, splitter)
    numbers = values.T
    heading = above[-1]
    # A spectrum's name may stand over its axis.
    above = [["", *cells] if is_blank(cells[columns[1]]) else cells for cells in above]
    names = [as_text(above[0][column]) for column in columns[1::2]]
    parts = {
        place: replace(
            _pair(numbers[2 * place], numbers[2 * place + 1], lines, grid, columns[2 * place]),
            unit=headers.unit_in(as_text(heading[columns[2 * place]])),
            signal=headers.signal_in(as_text(heading[columns[2 * place + 1]])),
        )
        for place in chosen_blocks(names, spectra_among(names), options.block, grid.name)
    }
    read = [columns[2 * place + 1] for place in parts]
    blank = Part(values=np.zeros((len(read), 2)), axis=np.arange(2.0))
    known = _described_above(blank, grid, above, 0, read, splitter.notation, options)
    for index, part in enumerate(parts.values()):
        own = slice(index, index + 1)
        yield replace(
            part,
            ids=known.ids[own] if known.ids and (above[1:] or len(set(names)) > 1) else None,
            labels={name: cells[own] for name, cells in known.labels.items()},
            references={name: cells[own] for name, cells in known.references.items()},
        )


def spectra_by_columns(grid: Grid, layout: Layout, options: ReadingOptions) -> Iterator[Part]:
    """Yield all the spectra."""
    margin = layout.margin
    data = [line for line in grid.head[layout.start :] if not _is_note(line)]
    examined = data[:_EXAMINED_ROWS] or grid.head[layout.start :]
    numeric = _spectrum_columns(examined, margin, grid.name)
    width = max(len(line.cells) for line in examined)
    first = grid.index_of(options.header_row) if options.header_row else 0
    above = _above(grid.head[first : layout.start], margin, numeric, width)
    notation = notation_of(grid, data, numeric, options)
    headings = [cells for cells in above if headers.names_axis(as_text(cells[margin]))]
    titles = _titles(above, margin, width)
    if _in_pairs(examined, titles, margin, numeric):
        splitter = _splitter(grid, notation, width, [margin, *numeric], gaps=True)
        yield from _pairs(grid, layout, above or [[""] * width], splitter, options)
        return
    _check_first_channel(grid, layout, above, numeric)
    margin, columns = _axis_column(examined, titles, margin, numeric)
    read = _read_among(spelled_out([titles[column] for column in columns]), options, grid.name)
    one_block = len(read) == 1 < len(columns)
    columns = [columns[place] for place in read]
    splitter = _splitter(grid, notation, width, columns)
    part, units = _numbers(grid, layout.start, margin, splitter, {layout.margin, *numeric})
    if len(read) == len(numeric) and (ratio := ratio_among(part.values)) is not None:
        names = [titles[column] or f"column {column + 1}" for column in columns]
        (place,) = chosen_blocks(names, [ratio], options.block, grid.name)
        if options.block is None:
            warn(
                f"{grid.name}: only '{names[place]}' is read, as it was computed from the other "
                "columns. `block` chooses another."
            )
        part, columns = replace(part, values=part.values[[place]]), [columns[place]]
        one_block = True
    settings = Settings(grid.head[: layout.start], grid.separator)
    settings.check_points(part.axis.size, grid.name)
    corners = [as_text(cells[margin]) for cells in above if not SplitRow(0, cells).is_setting]
    if "wvl" in map(str.casefold, corners[-2:]) and part.axis.min() > 100:
        units.add("nm")  # Spectral Evolution states no unit.
    # A row above may hold each sample's thickness in µm.
    units |= headers.units_in(list(filter(headers.names_axis, corners))[-2:])
    signals = (
        headers.signals_in(titles[column] for column in columns)
        if headings or margin != layout.margin
        else set()
    )
    part = replace(
        part,
        unit=headers.one_unit(units, grid.name) or settings.unit(),
        signal=signals.pop() if len(signals) == 1 else settings.signal(),
    )
    yield (
        part
        if one_block
        else _described_above(part, grid, above, margin, columns, notation, options)
    )
