"""Whether a table holds a spectrum in each row or in each column, and where its header is."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from calibrant.errors import DataError
from calibrant.io import headers
from calibrant.io.cells import Cell, Notation, as_text, is_blank, is_missing, is_number
from calibrant.io.grid import Grid, SplitRow
from calibrant.io.headers import runs_like_axis
from calibrant.io.options import ReadingOptions
from calibrant.io.orientation import layout_by_smoothness
from calibrant.io.source import NoSpectraError
from calibrant.kernels.robust import median

_MOST_WIDE_TITLES = 6
_FEWEST_FOR_AXIS = 8
_MOST_COMPARED = 60
_SHORTEST_NM = 150
_EITHER_MARK = Notation(frozenset(".,"), frozenset())


class Layout(NamedTuple):
    """`start` is the header's place in the grid's head or, by columns, the first channel's."""

    by_rows: bool
    start: int
    margin: int
    """Empty columns at the left."""


def _positions(cells: Sequence[Cell]) -> list[float]:
    return list(headers.channels(cells)[0].values())


def _counts(cells: Sequence[Cell]) -> bool:
    """Return whether cells look like serial numbers: 1, 2, 3 or 007, 010."""
    texts = [as_text(cell) for cell in cells]
    if not texts or not all(text.isdecimal() and len(text) < 20 for text in texts):
        return False
    return min(map(int, texts)) <= 1 or any(text.startswith("0") for text in texts)


def _one_way(positions: Sequence[float]) -> bool:
    return len({a < b for a, b in pairwise(positions) if a != b}) == 1


def _like_data(header: SplitRow, below: Sequence[SplitRow]) -> bool:
    """Return whether a supposed header is really the first spectrum of a table that has none."""
    across = header.channels
    if len(across) < 3 or not below:
        return False
    pairs = list(zip(header.cells, below[0].cells, strict=False))
    if headers.has_usual_name(header.cells) or any(
        not is_number(name) and not is_missing(name) and is_number(cell) for name, cell in pairs
    ):
        return False
    positions = list(across.values())
    steps = np.diff(np.sort(positions))
    even = np.mean(np.abs(steps - median(steps)) < 0.1 * median(steps)) > 0.8
    if even or (len(positions) > 30 and _one_way(positions)):
        return False
    values = _positions([pairs[column][1] for column in across if column < len(pairs)])
    ratio = np.median(np.abs(positions)) / 10
    return bool(values) and bool(np.median(np.abs(values)) > ratio)


def _header_of_rows(head: list[SplitRow]) -> int | None:
    widest = max(line.filled for line in head)
    wide = [index for index, line in enumerate(head) if 2 * line.filled > widest]
    best, most = None, 0
    for index in wide[:_MOST_WIDE_TITLES]:
        cells = head[index].cells
        names_ids = headers.id_column([as_text(cell) for cell in cells[:3]]) is not None
        if 2 * most > head[index].filled and not names_ids:
            continue
        positions = list(head[index].channels.values())
        # Numbers under a line of names are data, unless they run like an axis.
        like_axis = len(positions) > 3 and runs_like_axis(positions[-8:])
        if positions and (index == wide[0] or like_axis or (names_ids and best is None)):
            best, most = index, len(positions)
        if names_ids and best == index:
            break
    return best


def _start_of_columns(head: list[SplitRow], margin: int) -> int | None:
    """Return where the longest run of rows that begin with a number starts."""
    firsts = [line.cells[margin] if len(line.cells) > margin + 1 else "" for line in head]
    found = headers.channels(firsts)[0]
    starts = [index for index in found if index - 1 not in found]
    ends = [index for index in found if index + 1 not in found]
    start, end = max(zip(starts, ends, strict=True), key=lambda r: r[1] - r[0], default=(0, 0))
    return start if end > start else None


def _margin(head: list[SplitRow]) -> int:
    widest = max(line.filled for line in head)
    starts = Counter(
        0 if line.filled == len(line.cells) else line.cells.index(line.first_filled)
        for line in reversed(head)
        if 2 * line.filled > widest
    )
    return starts.most_common(1)[0][0]


def find_layout(grid: Grid, options: ReadingOptions) -> Layout:
    """Return the layout that the user states or the first rows show, or refuse."""
    skipped = grid.index_of(options.header_row) if options.header_row else 0
    head = grid.head[skipped:]
    margin = _margin(head)
    header = 0 if options.header_row else _header_of_rows(head)
    if header is not None and not head[header].channels:
        header = None
    start = _start_of_columns(head, margin)
    layout = options.layout or _shown(head, header, start, margin)
    if layout == "either":
        raise DataError(
            f"{grid.name}: both the first row and the first column could be the wavelengths. Use "
            "`layout='rows'` if each row is a spectrum, or `layout='columns'` if each column is."
        )
    if layout == "rows" and header is not None:
        return Layout(True, skipped + header, margin)
    if layout == "columns" and start is not None:
        return Layout(False, skipped + start, margin)
    raise NoSpectraError(
        f"{grid.name} holds no spectra that can be recognised: no header with channels such as "
        "1100 or 1100 nm, and no first column of them. Add the wavelengths, or say where they are "
        "with `layout`, `header_row` or `separator`. If each row is one channel of one sample, "
        "head the columns sample, wavelength and value."
    )


def _shown(head: list[SplitRow], header: int | None, start: int | None, margin: int) -> str | None:
    """Return "rows", "columns", "either", or None if neither fits."""
    if header is not None and _like_data(head[header], head[header + 1 :]):
        header = None
    if start is None:
        return None if header is None else "rows"
    firsts = [line.cells[margin] for line in head[start:] if len(line.cells) > margin + 1]
    above = [line for line in head[:start] if 2 * line.filled > head[start].filled]
    corners = [as_text(line.cells[margin]) for line in above if len(line.cells) > margin]
    if header is not None and header < start and _is_among_settings(head[header:start], margin):
        header = None
    if header is None or (header > start and above):
        of_samples = headers.id_column(corners) is not None and _counts(firsts)
        corners += [
            as_text(line.cells[margin]) for line in head[:start][-1:] if line.cells[margin:]
        ]
        named = any(map(headers.names_axis, corners))
        return "columns" if named or (_one_way(_positions(firsts)) and not of_samples) else None
    across, down = list(head[header].channels.values()), _positions(firsts)
    if header >= start:
        shown = _by_even_spacing(across, down)
    else:
        shown = _by_corner(head[header].cells[margin:], firsts, rows_between=start > header + 1)
    if shown == "either":
        # LabSpec's series have their times or positions down the first column.
        in_series = header > 0 and re.match("#Acquired|#Axis", str(head[header - 1].cells[0]))
        if in_series or _are_numbered(down, across):
            shown = "rows"
        elif _are_numbered(across, down):
            shown = "columns"
    if len(across) < 3 or not _one_way(down) or (shown == "columns" and not _one_way(across)):
        return shown
    smooth = _by_values(head[header], head[max(start, header + 1) :], margin)
    return shown if smooth is None or (smooth == "columns" and _counts(firsts)) else smooth


def _are_numbered(ids: list[float], positions: list[float]) -> bool:
    """Return whether one edge counts samples one by one, and only the other can be wavelengths."""
    if len(positions) < 20 or min(positions) < _SHORTEST_NM or set(np.diff(ids).tolist()) != {1}:
        return False
    unlike_axis = ids[0] < _SHORTEST_NM or len(positions) >= max(50, 2 * len(ids))
    return unlike_axis and abs(positions[1] - positions[0]) != 1


def _is_among_settings(lines: list[SplitRow], margin: int) -> bool:
    """Return whether the first of the lines above the numbers is a setting, and no header."""
    positions = list(lines[0].channels.values())
    if len(positions) >= _FEWEST_FOR_AXIS and runs_like_axis(positions):
        return False
    for line in lines[1:][-2:]:
        corner = as_text(line.cells[margin]) if line.cells[margin:] else ""
        if not line.channels and line.filled > 1 and headers.only_names_axis(corner):
            return True
    # Where spaces separate the cells, a setting's name is spread over several.
    words = (SplitRow(0, [" ".join(map(str, line.cells[:6]))]) for line in lines[1:])
    return lines[0].is_setting or sum(line.is_setting for line in words) > len(lines) // 3


def _by_values(header: SplitRow, below: list[SplitRow], margin: int) -> str | None:
    """Decide by the way in which the values change smoothly, as along a spectrum."""
    columns = [column for column in header.channels if column != margin]
    columns = columns[max(len(columns) - _MOST_COMPARED, 0) // 2 :][:_MOST_COMPARED]
    rows = [
        [_EITHER_MARK.number(line.cells[column]) for column in columns]
        for line in below[-_MOST_COMPARED:]
        if columns and len(line.cells) > columns[-1]
    ]
    whole = [row for row in rows if None not in row]
    return layout_by_smoothness(np.array(whole, dtype=float)) if whole else None


def _by_even_spacing(across: list[float], down: list[float]) -> str:
    """In a table of numbers only, the axis is the evenly spaced one of first row and column."""
    if not _one_way(down) or len(down) < 3 <= len(across):
        return "rows"
    if len(across) == 2:
        return "columns"
    if runs_like_axis(down) != runs_like_axis(across):
        return "columns" if runs_like_axis(down) else "rows"
    return "either"


def _by_corner(header: list[Cell], firsts: list[Cell], rows_between: bool) -> str:
    """Decide by the top left cell, where the header and the first column both hold numbers."""
    corner, numbers = as_text(header[0]), headers.channels(header)[0]
    across, down = list(numbers.values()), _positions(firsts)
    serial_across, serial_down = _counts([header[column] for column in numbers]), _counts(firsts)
    names = sum(not is_blank(cell) for cell in header[1:]) - len(numbers)
    if headers.names_axis(corner) and not (
        serial_down and not serial_across and runs_like_axis(across)
    ):
        if not _one_way(down):
            return "rows"
        doubtful = len(across) >= _FEWEST_FOR_AXIS and runs_like_axis(across) and not serial_across
        return "either" if doubtful and not runs_like_axis(down) else "columns"
    if not runs_like_axis(down) or len(down) < 3 <= len(across):
        return "rows"
    padded = any(re.match(r"0\d", as_text(header[column])) for column in numbers)
    like_ids = padded or len(across) < 2 or (rows_between and not runs_like_axis(sorted(across)))
    if like_ids and not serial_down:
        return "columns"
    if serial_across and not serial_down and not names:
        return "either" if headers.usual_names([corner]) and not rows_between else "columns"
    if headers.id_column([corner]) is not None or 0 < names < len(across):
        return "rows"
    if serial_down and not serial_across:
        return "rows"
    return "either" if runs_like_axis(across) else "columns"


def holds_spectra(grid: Grid) -> bool:
    """Return whether a sheet looks like spectra, and not like notes or reference values."""
    margin = _margin(grid.head)
    header, start = _header_of_rows(grid.head), _start_of_columns(grid.head, margin)
    shown = _shown(grid.head, header, start, margin)
    if shown == "columns":
        down = [line.cells[margin] for line in grid.head[start:] if len(line.cells) > margin]
        return runs_like_axis(_positions(down))
    return shown is not None and len(grid.head[header or 0].channels) > 1
