"""Spectra in long form: a row for each channel of each sample."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from calibrant.errors import DataError, listing, warn
from calibrant.frozen import Array, Indices
from calibrant.io import headers
from calibrant.io.blocks import chosen_blocks, kind_of, spectra_among
from calibrant.io.cells import as_text, is_blank, is_number
from calibrant.io.channel_rows import not_a_value
from calibrant.io.grid import Grid, SplitRow
from calibrant.io.options import ReadingOptions
from calibrant.io.part import Part
from calibrant.io.source import NoSpectraError
from calibrant.spectra import Source, folded

if TYPE_CHECKING:
    from calibrant.io.table import Table

_MOST_COLUMNS, _LINES_TRIED, _FEWEST_CHANNELS = 100, 30, 3


class LongForm(NamedTuple):
    """The header's line, and the headings of the ids and of the axis."""

    line: int
    ids: str
    axis: str


def _form_under(header: SplitRow, below: list[SplitRow], id_column: str | None) -> LongForm | None:
    names = [as_text(cell) for cell in header.cells]
    rows = [line.cells for line in below if len(line.cells) >= len(names)]
    # "x" is more often a concentration.
    axes = [c for c, name in enumerate(names) if name[1:] and headers.names_axis(name)]
    axis = next((c for c in axes if rows and is_number(rows[-1][c])), None)
    if axis is None or len(rows) < 3:
        return None
    if id_column:
        ids = next((c for c, name in enumerate(names) if folded(name) == folded(id_column)), None)
    elif (ids := headers.id_column(names)) is None:
        ids = next((c for c in range(axis) if names[c] and not is_number(rows[-1][c])), None)
    if ids is None or ids == axis or any(is_blank(row[ids]) for row in rows[1:3]):
        return None
    # In any other table, each row has an id and a position of its own.
    samples, positions = (len({row[c] for row in rows}) for c in (ids, axis))
    if samples * positions > 2 * len(rows) and max(samples, positions) > 0.8 * len(rows):
        return None
    return LongForm(header.number, names[ids], names[axis])


def long_form(grid: Grid, options: ReadingOptions) -> LongForm | None:
    """Return where a table in long form has its ids and its axis; None for any other table."""
    if options.layout or any(len(line.cells) > _MOST_COLUMNS for line in grid.head[-1:]):
        return None
    first = grid.index_of(options.header_row) if options.header_row else 0
    for at, line in enumerate(grid.head[first : first + _LINES_TRIED], first):
        worded = line.filled > 2 and not line.has_number and len(line.channels) < 2
        if worded and (form := _form_under(line, grid.head[at + 1 :], options.id_column)):
            return form
    return None


def _in_order_met(keys: Sequence[object]) -> Indices:
    """Number the distinct keys from 0."""
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return np.fromiter(map(numbers.__getitem__, keys), np.intp, len(keys))


def _numbers(table: "Table", heading: str) -> Array:
    numbers = table.numbers(heading)
    for row in np.flatnonzero(np.isnan(numbers))[:1].tolist():
        raise not_a_value(table.place(row, heading), table.cells[heading][row])
    return numbers


def _rows_of_spectra(table: "Table", ids: Sequence[str], positions: Array) -> Indices:
    """Return the table's rows (n_spectra, n_channels). A repeated channel begins a further scan."""
    samples, channels = _in_order_met(ids), _in_order_met(positions.tolist())
    width = int(channels.max()) + 1
    order = np.lexsort((channels, samples))
    scans = []
    for rows in np.split(order, np.flatnonzero(np.diff(samples[order])) + 1):
        if np.ptp(counts := np.bincount(channels[rows], minlength=width)):
            lacking = positions[np.argmax(channels == counts.argmin())]
            raise DataError(
                f"{table.place(rows.min())}: sample '{ids[rows[0]]}' lacks a row for channel "
                f"{lacking:.10g}, or has another channel twice. Give every spectrum one row for "
                "each channel."
            )
        scans.append(rows.reshape(width, -1).T)
    spectra = np.concatenate(scans)
    return spectra[np.argsort(spectra.min(axis=1))]


def _rows_that_state(column: Array | tuple[str, ...], rows: Indices) -> list[int] | None:
    """Return each spectrum's row that holds its one entry; None if some spectrum has several."""
    if isinstance(column, tuple):
        column = np.where([*map(bool, column)], _in_order_met(column), np.nan)
    stating = rows[np.arange(len(rows)), np.isnan(column[rows]).argmin(axis=1)]
    same = np.isnan(column[rows]) | (column[rows] == column[stating, None])
    return list(stating.tolist()) if same.all() else None


def _signal_among(varying: list[str], options: ReadingOptions, where: str) -> str:
    if not varying:
        raise NoSpectraError(f"{where} has wavelengths but no values. Export it again.")
    named = [place for place, name in enumerate(varying) if kind_of(name) is not None]
    best = [named[place] for place in spectra_among([varying[place] for place in named])]
    usual = [0] if len(varying) == 1 else best if len(best) == 1 else []
    (place,) = chosen_blocks(varying, usual, options.block, where)
    if options.block is None and (others := varying[:place] + varying[place + 1 :]):
        warn(f"{where}: '{varying[place]}' is read, and not {listing(others)}. `block` chooses.")
    return varying[place]


def spectra_in_long_form(grid: Grid, form: LongForm, options: ReadingOptions) -> Part:
    """Return the spectra. Columns that stay the same within each are references and labels."""
    from calibrant.io.table import plain_table

    table = plain_table(
        grid, replace(options, header_row=form.line), lambda: Source(name=grid.name, sha256="")
    )
    id_heading, axis_heading = table.column_name(form.ids), table.column_name(form.axis)
    ids, positions = table.text(id_heading), _numbers(table, axis_heading)
    if np.unique(positions).size < _FEWEST_CHANNELS:
        raise NoSpectraError(f"{grid.name} holds no spectra: '{axis_heading}' has too few values.")
    if "" in ids:
        raise DataError(f"{table.place(ids.index(''), id_heading)}: the id is missing. Enter it.")
    rows = _rows_of_spectra(table, ids, positions)
    described, varying = (
        {id_heading: [table.cells[id_heading][row] for row in rows[:, 0].tolist()]},
        [],
    )
    for heading in (h for h in table.header if h not in (id_heading, axis_heading)):
        numbers, texts = table.numbers_and_text(heading)
        if (
            stating := _rows_that_state(table.text(heading) if texts else numbers, rows)
        ) is not None:
            described[heading] = [table.cells[heading][row] for row in stating]
        elif not np.array_equal(numbers - numbers[0], np.arange(len(table))):
            varying.append(heading)  # The other kind only counts the rows.
    signal = _signal_among(varying, options, grid.name)
    part = Part(
        values=_numbers(table, signal)[rows],
        axis=positions[rows[0]],
        unit=headers.unit_in(f"{axis_heading} {table.unit(axis_heading) or ''}"),
        signal=headers.signal_in(f"{signal} {table.unit(signal) or ''}"),
        column_units={h: table.units[h] for h in described if h in table.units},
    )
    names, cells = list(described), list(described.values())
    return part.described(names, names, cells, (0, True), table.notation, grid.name)
