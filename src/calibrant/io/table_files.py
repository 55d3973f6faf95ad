"""Telling a workbook, a Parquet file and delimited text apart."""

from collections.abc import Callable
from pathlib import Path

from calibrant.io.delimited import text_grid
from calibrant.io.grid import Grid
from calibrant.io.options import TableOptions

WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
PARQUET_START = b"PAR1"


def open_grid(
    path: Path, start: bytes, options: TableOptions, suits: Callable[[Grid], bool]
) -> Grid:
    """Open a text file, or the sheet of a workbook that `suits`."""
    if not start.startswith(WORKBOOK_STARTS):
        return text_grid(path, start, options)
    from calibrant.io.workbook import only_suitable, sheet_grids

    return only_suitable(path, sheet_grids(path, options), suits)
