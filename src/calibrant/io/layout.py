"""Whether a table holds a spectrum in each row or in each column, and where its header is."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from calibrant.errors import DataError
from calibrant.io import headers
from calibrant.io.cells import Cell, as_text, is_blank, is_number
from calibrant.io.grid import Grid, Line
from calibrant.io.options import Options


class Layout(NamedTuple):
    """`start` is the header's place in the grid's head or, by columns, the first channel's."""

    by_rows: bool
    start: int
    margin: int
    """Empty columns at the left."""


def _positions(cells: Sequence[Cell]) -> list[float]:
    return list(headers.channels(cells)[0].values())


def _regular(positions: Sequence[float]) -> bool:
    """Return whether positions run one way in steps that mostly change little, as on an axis."""
    steps = np.diff(positions)
    if not steps.size or not (np.all(steps > 0) or np.all(steps < 0)):
        return False
    steady = np.abs(np.diff(steps)) <= 0.3 * np.abs(steps[1:])
    return steps.size < 2 or bool(steady.mean() >= 0.75)


def _counts(cells: Sequence[Cell]) -> bool:
    """Return whether cells look like serial numbers: 1, 2, 3 or 007, 010."""
    texts = [as_text(cell) for cell in cells]
    if not texts or not all(text.isdecimal() and len(text) < 20 for text in texts):
        return False
    return min(map(int, texts)) <= 1 or any(text.startswith("0") for text in texts)


def _like_data(header: dict[int, float], below: Sequence[Line]) -> bool:
    """Return whether supposed channel positions are really the first spectrum's values."""
    if len(header) < 3 or _regular(sorted(set(header.values()))) or not below:
        return False
    cells = below[0].cells
    values = _positions([cells[column] for column in header if column < len(cells)])
    positions = list(header.values())
    steps = np.diff(positions)
    if not values or (np.all(steps > 0) or np.all(steps < 0)):
        spread = max(positions) - min(positions)
        return bool(values) and abs(values[0] - positions[0]) < spread / 4 < np.ptp(values)
    return bool(min(positions) < 2 * max(values) and min(values) < 2 * max(positions))


def _header_of_rows(head: list[Line]) -> int | None:
    widest = max(line.filled for line in head)
    wide = [index for index, line in enumerate(head) if 2 * line.filled > widest]
    for index in wide[:3]:
        if headers.channels(head[index].cells)[0]:
            # Numbers under a line of names are data, not a second header.
            last = _positions(head[index].cells)[-8:]
            return index if index == wide[0] or (len(last) > 3 and _regular(last)) else None
    return None


def _start_of_columns(head: list[Line], margin: int) -> int | None:
    """Return where the longest run of rows that begin with a number starts."""
    firsts = [line.cells[margin] if len(line.cells) > margin + 1 else "" for line in head]
    found = headers.channels(firsts)[0]
    starts = [index for index in found if index - 1 not in found]
    ends = [index for index in found if index + 1 not in found]
    start, end = max(zip(starts, ends, strict=True), key=lambda r: r[1] - r[0], default=(0, 0))
    return start if end > start else None


def find_layout(grid: Grid, options: Options) -> Layout:
    """Return the layout that the user states or the first rows show, or refuse."""
    skipped = grid.index_of(options.header_row) if options.header_row else 0
    head = grid.head[skipped:]
    widest = max(line.filled for line in head)
    margin = min(
        next(column for column, cell in enumerate(line.cells) if not is_blank(cell))
        for line in head
        if 2 * line.filled > widest
    )
    header = 0 if options.header_row else _header_of_rows(head)
    if header is not None and not headers.channels(head[header].cells)[0]:
        header = None
    start = _start_of_columns(head, margin)
    layout = options.layout or _shown(grid.name, head, header, start, margin)
    if layout == "rows" and header is not None:
        return Layout(True, skipped + header, margin)
    if layout == "columns" and start is not None:
        return Layout(False, skipped + start, margin)
    raise DataError(
        f"{grid.name} holds no spectra that can be recognised: no header with channels such as "
        "1100 or 1100 nm, and no first column of them. Add the wavelengths, or say where they are "
        "with --layout, --header-row or --separator."
    )


def _shown(
    name: str, head: list[Line], header: int | None, start: int | None, margin: int
) -> str | None:
    across = {} if header is None else headers.channels(head[header].cells)[0]
    rows_fit = header is not None and not _like_data(across, head[header + 1 :])
    if start is None:
        return "rows" if rows_fit else None
    firsts = [line.cells[margin] for line in head[start:] if len(line.cells) > margin + 1]
    down = _positions(firsts)
    above = [line for line in head[:start] if 2 * line.filled > head[start].filled]
    corners = [as_text(line.cells[margin]) for line in above if len(line.cells) > margin]
    if any(map(headers.names_axis, corners)) and (
        header is None or len(across) < 2 or headers.names_axis(as_text(head[header].cells[margin]))
    ):
        return "columns"
    names_ids = headers.id_column(corners) is not None
    one_way = len({a < b for a, b in pairwise(down) if a != b}) == 1
    if header is None or not rows_fit or (header > start and above):
        return "columns" if one_way and not (names_ids and _counts(firsts)) else None
    if header >= start:
        # Nothing but numbers: the axis is the edge that runs evenly.
        along = list(across.values())
        if len(along) == 2 and one_way:
            return "columns"
        if _regular(down) != _regular(along):
            return "columns" if _regular(down) else "rows"
        if not one_way or (len(down) < 3 <= len(along) and _regular(along)):
            return "rows"
    else:
        cells = head[header].cells
        if not _regular(down):
            return "rows"
        texts = [c for c in cells[margin + 1 :] if not is_blank(c) and not is_number(c)]
        serial, serial_down = _counts([cells[column] for column in across]), _counts(firsts)
        if len(above) > 1 and header == head.index(above[0]) and serial and not serial_down:
            return "columns"
        if not serial and (serial_down or names_ids or (texts and len(across) > len(texts))):
            return "rows"
        if serial and not serial_down and not texts:
            return "columns" if not names_ids else _ask(name)
        if names_ids or (serial and serial_down and texts):
            return "rows"
        if not _regular(list(across.values())):
            return "columns"
    return _ask(name)


def _ask(name: str) -> str:
    raise DataError(
        f"{name}: both the first row and the first column could be the wavelengths. Use --layout "
        "rows if each row is a spectrum, or --layout columns if each column is one."
    )


def holds_spectra(grid: Grid) -> bool:
    """Return whether a sheet looks like spectra, and not like notes or reference values."""
    try:
        layout = find_layout(grid, Options())
    except DataError as error:
        return "--layout rows" in str(error)
    if layout.by_rows:
        return (
            len(grid.head) > layout.start + 1 and len(_positions(grid.head[layout.start].cells)) > 1
        )
    return _regular(_positions([line.cells[layout.margin] for line in grid.head[layout.start :]]))
