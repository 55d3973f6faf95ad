"""What was understood of a file, shown before any work is done on it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from calibrant.axis import segments
from calibrant.errors import DataError, collecting_warnings, counted, listing
from calibrant.frozen import Array
from calibrant.io.read import Reader, SpectraOptions
from calibrant.io.table import Table
from calibrant.report.chart import Chart, Line, axis_label
from calibrant.report.page import Block, Facts, ReportTable, templates
from calibrant.report.svg import MOST_LINES, representatives
from calibrant.spectra import Spectra

_SHOWN_ROWS, _SHOWN_COLUMNS, _KEPT_CHANNELS = 6, 12, 8
_ONE_PREVIEW = threading.Lock()
"""Or each refresh of a form would hold a large file in memory once more."""


@dataclass(frozen=True, kw_only=True)
class Preview:
    """It holds no whole spectra, so keeping many costs little."""

    summary: str = ""
    html: Markup | None = None
    columns: Sequence[str] = ()
    numbers: Sequence[str] = ()
    """The columns that could be a target or a response."""
    ids: Sequence[str] = ()
    """One for each spectrum."""
    id_headings: Sequence[str] = ()
    """What else a setting may call the column of ids."""
    passed_over: Sequence[str] = ()
    """The names of a folder's files that hold no spectra."""
    data: Spectra | Table | None = None
    """For the account of the columns: the table, or the spectra with only a few channels."""
    warnings: Sequence[str] = ()
    error: str = ""


def as_html(blocks: Sequence[Block]) -> Markup:
    macros: Any = templates().get_template("blocks.html").module
    return Markup(macros.blocks(blocks, 3))


def _span(values: Array) -> str:
    known = values[np.isfinite(values)]
    return f"{known.min():g} to {known.max():g}" if known.size else ""


def _column_row(spectra: Spectra, name: str) -> list[object]:
    if name in spectra.references:
        values = spectra.references[name]
        return [name, "Numbers", int(np.isfinite(values).sum()), _span(values)]
    filled = [cell for cell in spectra.labels[name] if cell]
    return [name, "Text", len(filled), listing(dict.fromkeys(filled), 4)]


def _chart(spectra: Spectra) -> Chart:
    drawn = spectra.take(representatives(spectra.values)).ascending()
    gaps = [part.start for part in segments(drawn.axis)[1:]]
    values = np.insert(drawn.values, gaps, np.nan, axis=1)
    remarks = (
        (f"{MOST_LINES} are drawn, from the lowest to the highest.", len(spectra) > MOST_LINES),
        ("No unit is stated; you can give it under “How to read the files”.", not spectra.unit),
    )
    return Chart(
        "The spectra",
        axis_label(spectra.unit) if spectra.has_axis else "Channel",
        (spectra.signal or "signal").capitalize(),
        [Line(np.insert(drawn.axis, gaps, np.nan), values, names=drawn.ids)],
        wide=True,
        caption=" ".join(remark for remark, applies in remarks if applies),
    )


def _of_spectra(spectra: Spectra) -> Preview:
    span = f"{_span(spectra.axis)} {spectra.unit or ''}".rstrip()
    facts = [
        ("Spectra", len(spectra)),
        ("Distinct ids", len(set(spectra.ids))),
        ("Channels", spectra.axis.size),
        ("Range", span),
    ]
    rows = [
        ["Sample id", "Names", len(spectra), listing(spectra.ids, 4)],
        *(_column_row(spectra, name) for name in spectra.columns),
    ]
    columns = ReportTable(["Column", "Read as", "Filled", "Values"], rows)
    step = 1 + spectra.axis.size // _KEPT_CHANNELS
    return Preview(
        summary=f"{counted(len(spectra), 'spectrum', 'spectra')}, {span}",
        html=as_html([Facts(facts), _chart(spectra), columns]),
        columns=spectra.columns,
        numbers=[name for name in spectra.columns if name in spectra.references],
        ids=spectra.ids,
        id_headings=[spectra.id_heading] if spectra.id_heading else [],
        data=replace(spectra, values=spectra.values[:, ::step].copy(), axis=spectra.axis[::step]),
    )


def _of_table(table: Table) -> Preview:
    header = table.header[:_SHOWN_COLUMNS]
    numbers, shown = [], []
    for name in table.header[: 50 * _SHOWN_COLUMNS]:
        try:
            values, _ = table.numbers_and_text(name)
        except DataError:  # An ambiguous number matters only if its column is used.
            values = np.full(len(table), np.nan)
        if np.isfinite(values).any():
            numbers.append(name)
        if name in header:
            pairs = zip(values[:_SHOWN_ROWS].tolist(), table.text(name), strict=False)
            shown.append([f"{value:.12g}" if value == value else text for value, text in pairs])
    size = f"{counted(len(table), 'row')} and {counted(len(table.header), 'column')}"
    caption = f"The start of the table as it was read, of {size}."
    return Preview(
        summary=size,
        html=as_html([ReportTable(header, list(zip(*shown, strict=True)), caption=caption)]),
        columns=table.header,
        numbers=numbers,
        data=table,
    )


@lru_cache(maxsize=16)
def preview(path: Path, kind: str, options: tuple[tuple[str, Any], ...]) -> Preview:
    """Read a file or a folder as the command will. Uploads never change, so this is cached."""
    with _ONE_PREVIEW, collecting_warnings() as warnings:
        try:
            reader = Reader(SpectraOptions(**dict(options)))
            found = (
                _of_spectra(reader.spectra(path))
                if kind == "spectra"
                else _of_table(reader.table(path))
            )
            reader.finish()
            found = replace(found, passed_over=[file.name for file in reader.passed_over])
        except DataError as error:
            found = Preview(error=str(error))
    return replace(found, warnings=tuple(warnings))
