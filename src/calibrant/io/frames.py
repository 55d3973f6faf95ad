"""Spectra from typed columns: pandas frames and Parquet files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.errors import DataError
from calibrant.io import headers
from calibrant.io.cells import AmbiguousNumber, Notation, as_text, cell_of
from calibrant.io.conversion import finished
from calibrant.io.options import Options
from calibrant.io.part import Part, choose_ids
from calibrant.io.table import column_cells, named_columns
from calibrant.io.tabular import axis_of, not_a_value
from calibrant.spectra import Spectra


def _part(columns: Sequence[tuple[Any, Any]], options: Options, where: str, above: int = 0) -> Part:
    """Return (heading, values) pairs as spectra; those headed by a number are the channels."""
    header = [cell_of(heading) for heading, _ in columns]
    positions, units = headers.channels(header)
    if not positions:
        raise DataError(
            f"{where} has no channels. Head their columns by a number, such as 1100 or 1100 nm."
        )
    places = list(positions)
    axis = axis_of(list(positions.values()), lambda i: f"{where}, column {places[i] + 1}")
    texts = [as_text(header[place]) for place in places]
    for text in {text.removesuffix(".1") for text in texts if text.endswith(".1")} & set(texts):
        if np.median(np.diff(np.sort(axis))) > 0.15:
            raise DataError(
                f"{where} has channels {text} and {text}.1, which is how pandas renames a repeated "
                "heading. Remove or rename one."
            )
    notation = Notation.of((), None, options.decimal)
    values = np.empty((len(columns[0][1]), axis.size), order="F")
    for channel, place in enumerate(places):
        column = columns[place][1]
        if (numbers := np.asarray(column)).dtype.kind not in "fiu":
            try:
                numbers = notation.column(column_cells(column))[0]
            except AmbiguousNumber as error:
                raise error.at(f"{where}, column '{as_text(header[place])}'") from error
        values[:, channel] = numbers
    if not np.isfinite(values).all():
        row, channel = np.argwhere(~np.isfinite(values))[0]
        place = places[channel]
        cell = column_cells(columns[place][1])[row]
        raise not_a_value(
            f"{where}, row {above + row + 1}, column '{as_text(header[place])}'", cell
        )
    others = [place for place in range(len(columns)) if place not in positions]
    headings, names = [header[place] for place in others], headers.distinct_names(header, others)
    cells = [column_cells(columns[place][1]) for place in others]
    ids = choose_ids(headings, names, [column[:200] for column in cells], options, where)
    return Part(
        values=np.ascontiguousarray(values),
        axis=axis,
        unit=headers.one_unit(units, where),
    ).described(headings, names, cells, ids, notation, where)


def frame_spectra(frame: Any) -> Spectra:
    """Return a pandas frame, or a series that is one spectrum, as spectra."""
    if frame.ndim == 1:
        frame = frame.to_frame().T.infer_objects()
    columns = named_columns(frame)
    if len(columns) > frame.shape[1] and headers.id_column([str(h) for h, _ in columns]) is None:
        columns[0] = ("sample", columns[0][1])
    part = _part(columns, Options(), "The frame")
    # A filtered frame keeps its row numbers, by which the user knows the samples.
    renumbered = not np.array_equal(frame.index, np.arange(len(frame)))
    numbers = [str(n) for n in (frame.index if renumbered else range(1, len(frame) + 1))]
    ids = (
        [own or f"#{n}" for own, n in zip(part.ids, numbers, strict=True)] if part.ids else numbers
    )
    # Columns 0, 1, 2 are those that pandas gives to a bare array.
    has_axis = list(frame.columns) != list(range(frame.shape[1]))
    return finished(replace(part, has_axis=has_axis), ids, (), Options())


def parquet_parts(path: Path, options: Options, size: int | None) -> Iterator[Part]:
    """Yield the spectra of a Parquet file, at most `size` at a time."""
    from calibrant.io.parquet import parquet_batches

    done = 0
    for columns in parquet_batches(path, size):
        yield (part := _part(columns, options, str(path), done))
        done += len(part.values)
