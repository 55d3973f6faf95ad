"""Worksheets of XLSX, XLS, XLSB and ODS files."""

import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from calibrant.errors import DataError, listing, warn
from calibrant.io.cells import cell_of, is_blank
from calibrant.io.grid import Grid, Row, foreign_reader
from calibrant.io.options import MOST_SHEET_CELLS, MOST_UNPACKED_BYTES, Options, check_limit
from calibrant.spectra import folded


def _check_size(path: Path) -> None:
    check_limit(str(path), path.stat().st_size, MOST_UNPACKED_BYTES, "bytes")
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        check_limit(str(path), size, MOST_UNPACKED_BYTES, "bytes when unpacked")
        for member in archive.infolist():
            # Reading to the end verifies the checksum and the stated size. A sheet is held as a
            # full rectangle, so one stray far cell in a tiny file could fill the memory.
            rows = columns = 0
            with archive.open(member) as file:
                while block := file.read(1 << 22):
                    if "worksheets/" in member.filename:
                        far_rows, far_columns = _extent(block)
                        rows, columns = max(rows, far_rows), max(columns, far_columns)
                        check_limit(str(path), rows * columns, MOST_SHEET_CELLS, "cells in a sheet")


def _extent(xml: bytes) -> tuple[int, int]:
    """Return the furthest row and column at which a row of this piece of a sheet ends."""
    rows = columns = 0
    for row in xml.split(b"</row>"):
        start = row.rfind(b'<c r="', 0, max(row.rfind(b"</c>"), 0))
        if start >= 0 and (found := re.match(rb"([A-Z]+)(\d+)", row[start + 6 : start + 30])):
            column = sum((c - 64) * 26**power for power, c in enumerate(reversed(found[1])))
            rows, columns = max(rows, int(found[2])), max(columns, column)
    return rows, columns


def _values(book: CalamineWorkbook, name: str, merges: bool) -> list[list[Any]]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    values = sheet.to_python(skip_empty_area=False)
    # A cell merged down over a sample's replicates belongs to each of them.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        below = [row for row in values[top + 1 : bottom + 1] if left < len(row)]
        for row in below:
            if not all(value == "" for value in row):
                row[left] = values[top][left]
    return values


def _rows(values: list[list[Any]]) -> Iterator[Row]:
    for line, row in enumerate(values, 1):
        cells = [value if type(value) is float else cell_of(value) for value in row]
        if not all(map(is_blank, cells)):
            yield Row(line, cells)


def _chosen(names: list[str], wanted: str | int, path: Path) -> str:
    for name in names:
        if folded(name) == folded(str(wanted)):
            return name
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise DataError(f"{path} has no sheet '{wanted}'. Its sheets are: {listing(names, 20)}.")


def sheet_grid(path: Path, options: Options, suits: Callable[[Grid], bool]) -> Grid:
    """Open the sheet that the user named, or else the only one that `suits`."""
    with foreign_reader(path, "a workbook"), path.open("rb") as file:
        _check_size(path)
        book = CalamineWorkbook.from_filelike(file)
        merges = path.suffix.lower() != ".ods"
        if options.sheet is not None:
            names = [_chosen(book.sheet_names, options.sheet, path)]
        else:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = {n: _values(book, n, merges) for n in names}
    several = len(book.sheet_names) > 1
    grids = {
        name: Grid(f"{path} (sheet {name})" if several else str(path), _rows(values))
        for name, values in sheets.items()
        if next(_rows(values), None)
    }
    if not grids:
        raise DataError(f"{path} is empty. Check that it is the file and the sheet you meant.")
    if len(grids) == 1:
        return next(iter(grids.values()))
    suitable = [name for name, grid in grids.items() if suits(grid)]
    if len(suitable) != 1:
        raise DataError(
            f"{path} has several sheets that could be meant: {listing(suitable or grids, 20)}. "
            "Choose one with --sheet (or --references-sheet, for reference values)."
        )
    warn(f"{path} has several sheets; '{suitable[0]}' was read. --sheet chooses another.")
    return grids[suitable[0]]
