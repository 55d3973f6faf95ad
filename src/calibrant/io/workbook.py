"""Worksheets of XLSX, XLS, XLSB and ODS files."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TypeAlias

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from calibrant.errors import DataError, listing, warn
from calibrant.io import percentages
from calibrant.io.archives import opened_zip
from calibrant.io.cells import Cell, cell_of, is_blank
from calibrant.io.grid import Grid, Row
from calibrant.io.options import MOST_UNPACKED_BYTES, TableOptions, check_limit
from calibrant.io.sheet_contents import check_old_workbook, checked_workbook
from calibrant.io.source import NoSpectraError, first_bytes, library_errors
from calibrant.spectra import folded

_Merge: TypeAlias = tuple[tuple[int, int], tuple[int, int]]


def _book(path: Path) -> CalamineWorkbook:
    check_limit(str(path), path.stat().st_size, MOST_UNPACKED_BYTES, "bytes")
    with path.open("rb") as file:
        corrected = None
        if file.read(2) == b"PK":
            with opened_zip(path) as archive:
                corrected = checked_workbook(archive, path)
        else:
            check_old_workbook(file.read(), path)
        file.seek(0)
        return CalamineWorkbook.from_filelike(corrected or file)


def _cell(value: object) -> Cell:
    return value.value if isinstance(value, CellError) else cell_of(value)


def _rows(
    sheet: CalamineSheet, merges: Sequence[_Merge], shares: Mapping[int, list[int]], path: Path
) -> Iterator[Row]:
    if not sheet.start:
        return
    # A cell merged down over a sample's replicates belongs to each of them.
    tops = defaultdict(list)
    for (top, left), (bottom, _) in merges:
        tops[top].append((left, bottom))
    merged: list[tuple[int, int, Cell]] = []
    with library_errors(path, "a workbook"):
        rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
        for index, values in enumerate(rows):
            cells = [value if type(value) is float else _cell(value) for value in values]
            cells[:0] = [""] * sheet.start[1]
            for column in shares.get(index, ()):
                cells[column] = percentages.as_shown(float(cells[column]))
            merged = [each for each in merged if index <= each[1]]
            if not all(map(is_blank, cells)):
                for left, _, cell in merged:
                    cells[left] = cell
                yield Row(index + 1, cells)
            merged += [(left, end, cells[left]) for left, end in tops[index] if left < len(cells)]


def _sheet_rows(book: CalamineWorkbook, name: str, path: Path) -> Iterator[Row]:
    merges = path.suffix.lower() != ".ods"  # The library cannot read them there.
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    # The cells of other formats are corrected before the library reads them.
    shares = {} if first_bytes(path).startswith(b"PK") else percentages.xls_cells(path, name)
    return _rows(sheet, sheet.merged_cell_ranges if merges else (), shares, path)


def _chosen(names: list[str], wanted: str | int, path: Path) -> str:
    for name in names:
        if folded(name) == folded(str(wanted)):
            return name
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise DataError(f"{path} has no sheet '{wanted}'. Its sheets are: {listing(names, 20)}.")


def sheet_grids(path: Path, options: TableOptions) -> dict[str, Grid]:
    """Open the sheet that the user named, or else all that are visible and not empty."""
    with library_errors(path, "a workbook"):
        book = _book(path)
        if options.sheet is not None:
            names = [_chosen(book.sheet_names, options.sheet, path)]
        else:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = {name: _sheet_rows(book, name, path) for name in names}
    several = len(book.sheet_names) > 1
    grids = {
        name: Grid(f"{path} (sheet {name})" if several else str(path), chain([first], rows))
        for name, rows in sheets.items()
        if (first := next(rows, None))
    }
    if not grids:
        raise DataError(f"{path} is empty. Check that it is the file and the sheet you meant.")
    return grids


def only_suitable(path: Path, grids: Mapping[str, Grid], suits: Callable[[Grid], bool]) -> Grid:
    """Return the only sheet, or else the only one that `suits`."""
    if len(grids) == 1:
        return next(iter(grids.values()))
    suitable = [name for name, grid in grids.items() if suits(grid)]
    if len(suitable) != 1:
        raise (DataError if suitable else NoSpectraError)(
            f"{path} has several sheets that could be meant: {listing(suitable or grids, 20)}. "
            "Choose one with `sheet` (or `references_sheet`, for reference values)."
        )
    warn(f"{path} has several sheets; '{suitable[0]}' was read. `sheet` chooses another.")
    return grids[suitable[0]]
