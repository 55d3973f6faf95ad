"""Spectra Vista (SVC) .sig files: settings, then four columns without headings."""

from functools import partial
from pathlib import Path

import numpy as np

from calibrant.errors import listing, warn
from calibrant.io.delimited import text_grid
from calibrant.io.instruments import Block
from calibrant.io.options import MOST_CHANNELS, TableOptions, check_limit
from calibrant.io.part import Part
from calibrant.io.source import first_bytes

_COLUMNS = {"reference": None, "target": None, "reflectance": "%reflectance"}


def blocks(path: Path) -> list[Block]:
    grid = text_grid(path, first_bytes(path), TableOptions(separator="space"))
    if not any(str(grid.cells(row)[0]).lower().startswith("data=") for row in grid.rows):
        raise ValueError("it has no line 'data='")
    rows = []
    for row in grid.rows:
        rows.append([float(str(cell).replace(",", ".")) for cell in grid.cells(row)])
        check_limit(str(path), len(rows), MOST_CHANNELS, "channels")
        if len(rows[-1]) != 1 + len(_COLUMNS):
            raise ValueError(f"line {row.line} does not have four numbers")
    axis, *columns = np.array(rows).T
    # The ranges of the three detectors overlap, so two may have a wavelength in common.
    kept = np.sort(np.unique(axis, return_index=True)[1])
    if repeated := [f"{position:g}" for position in np.delete(axis, kept)]:
        warn(f"Two detectors measure at {listing(repeated)} nm. The first one's value is read.")
    part = partial(Part, axis=axis[kept], unit="nm")
    return [
        Block(name, signal is not None, partial(part, values=values[None, kept], signal=signal))
        for (name, signal), values in zip(_COLUMNS.items(), columns, strict=True)
    ]
