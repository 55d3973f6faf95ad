"""Writing results, so that nothing is lost or left half-written."""

import csv
import math
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import DataError, listing

PathLike: TypeAlias = str | os.PathLike[str]
Columns: TypeAlias = Mapping[str, Sequence[Any] | NDArray[Any]]
"""A table as its named columns. NaN and None are empty cells."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_XLSX_ROWS, _XLSX_COLUMNS = 1_048_576, 16_384


@contextmanager
def _staging(target: Path) -> Iterator[Path]:
    """Give a scratch folder on the target's file system, from which a rename is atomic."""
    try:
        home = target if target.is_dir() else target.parent
        home.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".calibrant-", dir=home))
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise DataError(
            f"Cannot write {target}: {error.strerror or error}. "
            "Close it if it is open in another program, or choose another place."
        ) from error


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Give a scratch path that becomes `path` only if the block succeeds."""
    target = Path(path)
    with _staging(target) as scratch:
        yield scratch / target.name
        (scratch / target.name).replace(target)


def check_folder(path: PathLike, force: bool, names: Iterable[str] = ()) -> None:
    """Refuse a folder that holds earlier results, or files called `names`, unless `force`."""
    folder = Path(path)
    if folder.exists() and not folder.is_dir():
        raise DataError(f"{folder} is a file. Give a folder for the results.")
    taken = sorted(n for n in {"summary.json", "report.html", *names} if (folder / n).exists())
    if taken and not force:
        raise DataError(
            f"{folder} already holds results ({listing(taken)}). "
            "Choose another folder, or use --force to replace them."
        )


@contextmanager
def whole_folder(path: PathLike, force: bool, stale: Iterable[str] = ()) -> Iterator[Path]:
    """Give a scratch folder whose files move into `path` only if the block succeeds.

    Files called `stale` are removed then too: an earlier run's model must not stay beside this
    run's report. Anything else in the folder is left alone.
    """
    folder, stale = Path(path), tuple(stale)
    check_folder(folder, force, stale)
    with _staging(folder) as scratch:
        yield scratch
        written = [file.name for file in scratch.iterdir()]
        check_folder(folder, force, written)
        folder.mkdir(exist_ok=True)
        for name in set(stale) - set(written):
            (folder / name).unlink(missing_ok=True)
        for name in written:
            (scratch / name).replace(folder / name)


def _cells(column: Sequence[Any] | NDArray[Any]) -> list[Any]:
    if isinstance(column, np.ndarray) and column.dtype.kind == "f" and not np.isnan(column).any():
        return list(column.tolist())
    cells = (cell.item() if isinstance(cell, np.generic) else cell for cell in column)
    return [None if isinstance(cell, float) and math.isnan(cell) else cell for cell in cells]


def _as_text(cell: Any) -> Any:
    """Lead with an apostrophe where a spreadsheet would run the text as a formula."""
    if not (isinstance(cell, str) and cell.lstrip("'").startswith(_FORMULA_STARTS)):
        return cell
    try:
        float(cell)
    except ValueError:
        return "'" + cell
    return cell


def write_csv(table: Columns, stream: TextIO, *, header: bool = True) -> None:
    """Write a table at full precision."""
    writer = csv.writer(stream, lineterminator="\n")
    if header:
        writer.writerow(map(_as_text, table))
    for start in range(0, max(map(len, table.values()), default=0), 2000):
        block = [column[start : start + 2000] for column in table.values()]
        columns = (
            _cells(c) if getattr(c, "dtype", None) == np.float64 else map(_as_text, _cells(c))
            for c in block
        )
        writer.writerows(zip(*columns, strict=True))


class _Exact(float):
    """XlsxWriter formats numbers to 16 digits, one short of what a float needs."""

    def __format__(self, spec: str) -> str:
        return float.__repr__(self)


def _check_sheet(table: Columns, path: PathLike) -> None:
    if len(table) > _XLSX_COLUMNS or any(len(c) >= _XLSX_ROWS for c in table.values()):
        raise DataError(f"{path}: the table is too large for a worksheet. Write a .csv.")


def write_workbook(sheets: Mapping[str, Columns], path: PathLike) -> None:
    """Write tables as the sheets of one XLSX file, with text stored as text."""
    import xlsxwriter

    options = {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True}
    with whole_file(path) as scratch, xlsxwriter.Workbook(scratch, options) as book:
        bold = book.add_format({"bold": True, "bottom": 1})
        for title, table in sheets.items():
            _check_sheet(table, path)
            sheet = book.add_worksheet(title)
            sheet.freeze_panes(1, 1)
            for place, name in enumerate(table):
                sheet.set_column(place, place, max(12, len(name) + 2))
                sheet.write_string(0, place, name, bold)
            for row, cells in enumerate(zip(*map(_cells, table.values()), strict=True), 1):
                for place, cell in enumerate(cells):
                    if isinstance(cell, int | float) and math.isfinite(cell):
                        sheet.write(row, place, _Exact(cell) if type(cell) is float else cell)
                    elif cell is not None and cell != "":
                        sheet.write_string(row, place, str(cell))


def write_csv_parts(parts: Iterable[Columns], stream: TextIO) -> None:
    """Write a table's parts to a stream once all exist, so that half cannot pass for the whole."""
    with tempfile.SpooledTemporaryFile(2**23, "w+", encoding="utf-8", newline="") as spool:
        try:
            _write_parts(parts, cast("TextIO", spool))
        except OSError as error:
            raise DataError(
                f"Cannot keep the table in {tempfile.gettempdir()}: {error.strerror or error}. "
                "Write it to a file with --out."
            ) from error
        spool.seek(0)
        shutil.copyfileobj(spool, stream)


def _write_parts(parts: Iterable[Columns], stream: TextIO) -> None:
    for place, part in enumerate(parts):
        write_csv(part, stream, header=not place)


def write_table_parts(parts: Iterable[Columns], path: PathLike) -> None:
    """Write consecutive parts of a table as CSV or XLSX, by the file's ending."""
    ending = Path(path).suffix.lower()
    if ending == ".xlsx":
        table: dict[str, list[Any]] = {}
        for part in parts:
            for name, column in part.items():
                table.setdefault(name, []).extend(_cells(column))
            _check_sheet(table, path)
        write_workbook({"Results": table}, path)
    elif ending == ".csv":
        with whole_file(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
            _write_parts(parts, file)
    else:
        raise DataError(f"Cannot write a table to {path}. Give a name ending in .csv or .xlsx.")


def write_table(table: Columns, path: PathLike) -> None:
    """Write a table as CSV or XLSX, by the file's ending."""
    write_table_parts([table], path)
