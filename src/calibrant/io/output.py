"""Writing results, so that nothing is lost or left half-written."""

import codecs
import errno
import io
import math
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any, TextIO, TypeAlias, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from calibrant.errors import DataError
from calibrant.io import protection, replacing
from calibrant.io.cells import FORMULA
from calibrant.io.earlier_results import SUMMARY
from calibrant.io.sheet_writer import XLSX_COLUMNS, XLSX_ROWS, SheetWriter

PathLike: TypeAlias = str | os.PathLike[str]
Column: TypeAlias = Sequence[Any] | NDArray[Any]
Columns: TypeAlias = Mapping[str, Column]
"""A table as its named columns. NaN and None are empty cells."""

_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_BLOCK_CELLS = 50_000
_FIRST_ROWS = 100
"""They tell whether a column holds numbers, above which its heading stands to the right."""
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LONG_WINDOWS_PATH = 220
"""Windows usually allows 259 characters, of which the scratch folder and a result take some."""


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    """Turn the system's refusal to write into a message."""
    try:
        yield
    except OSError as error:
        named = [Path(os.fsdecode(name)) for name in (error.filename, error.filename2) if name]
        place = next((path for path in named if path.parent == target and path.exists()), target)
        if error.errno in _FULL:
            remedy = f"Free some space there and in {tempfile.gettempdir()}"
        elif error.errno == errno.ENAMETOOLONG or (
            os.name == "nt" and len(str(target.absolute())) > _LONG_WINDOWS_PATH
        ):
            remedy = "Give a shorter name"
        else:
            remedy = "Close it if it is open in another program"
        cause = str(error.strerror or error).rstrip(".")
        raise DataError(
            f"Cannot write {place}: {cause}. {remedy}, or choose another place."
        ) from error


def _unchanged(target: Path, new: Path) -> bool:
    same_size = target.is_file() and target.stat().st_size == new.stat().st_size
    return same_size and target.read_bytes() == new.read_bytes()


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Give a scratch path that becomes `path` only if the block succeeds."""
    target = Path(path)
    if replacing.is_staging(target.parent):
        yield target
        return
    protection.check_name(target)
    with _writing(target), replacing.staging(target.parent) as scratch:
        yield (new := scratch / target.name)
        with replacing.locked(target):
            protection.check_claim(target)
            if protection.inputs_among([target]) and _unchanged(target, new):
                return  # Such as a model that is saved where it was loaded from.
            protection.check_inputs([target])
            replacing.replace_file(new, target)


@contextmanager
def whole_folder(
    path: PathLike, force: bool, possible: Iterable[str] = (), *, task: str = ""
) -> Iterator[Path]:
    """Give a scratch folder whose files all move into `path` if the block succeeds, or none do.

    With `force` they replace an earlier run of `task` whole: its model must not stay beside this
    run's report. `possible` names files that only some runs write. Anything else is left alone.
    """
    folder = Path(path)
    with _writing(folder):
        protection.check_folder(folder, force)
        with replacing.staging(folder if folder.is_dir() else folder.parent) as scratch:
            yield scratch
            # The summary comes last, so a folder that has one is complete even after a power cut.
            written = sorted((file.name for file in scratch.iterdir()), key=SUMMARY.__eq__)
            folder.mkdir(exist_ok=True)
            with replacing.locked(folder) as aside:
                removed = protection.check_replacement(folder, force, written, set(possible), task)
                replacing.replace_files(scratch, folder, aside, written, removed)


def _blocks(table: Columns) -> Iterator[list[Column]]:
    """Yield the columns some rows at a time, since cells take far more memory than arrays."""
    rows = 16 + _BLOCK_CELLS // max(len(table), 1)
    for start in range(0, max(map(len, table.values()), default=0), rows):
        yield [column[start : start + rows] for column in table.values()]


def _cells(column: Column) -> list[Any]:
    """Return Python's own values, and None for NaN."""
    cells = column.tolist() if isinstance(column, np.ndarray) else column
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
    return [None if isinstance(cell, float) and math.isnan(cell) else cell for cell in cells]


def _field(cell: object) -> str:
    if not isinstance(cell, str):
        return "" if cell is None else str(cell)
    if FORMULA.match(cell):
        try:
            float(cell)
        except ValueError:
            cell = f"'{cell}"
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def _holds_floats(column: Column) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind == "f"


def _column_fields(column: Column) -> Iterable[str]:
    """Names and flags repeat, so a column of texts has each spelt only once."""
    cells = column.tolist() if isinstance(column, np.ndarray) else column
    if set(map(type, cells)) != {str}:
        return map(_field, _cells(cells))
    return map({text: _field(text) for text in set(cells)}.__getitem__, cells)


def _fields(columns: list[Column]) -> Iterator[Iterable[str]]:
    """Yield the text of each column, or of several neighbouring columns of numbers, by row."""
    for floats, group in groupby(columns, _holds_floats):
        run = list(group)
        if floats and not np.isinf(numbers := np.array(run)).any():
            # As JSON, numbers keep every digit, and are spelt ten times as fast as by `repr`.
            text = msgspec.json.encode(numbers.T.tolist()).decode()
            yield text[2:-2].replace("null", "").split("],[")
        else:
            yield from map(_column_fields, run)


def write_csv(parts: Iterable[Columns], stream: TextIO) -> bool:
    """Write consecutive parts of a table at full precision, and say whether all was ASCII."""
    plain = True
    for place, part in enumerate(parts):
        if not place:
            stream.write(text := ",".join(map(_field, part)) + "\n")
            plain = text.isascii()
        for columns in _blocks(part):
            lines = map(",".join, zip(*_fields(columns), strict=True))
            stream.write(text := "\n".join([line or '""' for line in lines]) + "\n")
            plain &= text.isascii()
    return plain


def write_csv_whole(parts: Iterable[Columns], stream: TextIO, for_excel: bool = False) -> None:
    """Write the parts only once all exist, so that half a table cannot pass for the whole."""
    with tempfile.SpooledTemporaryFile(2**23, "w+", encoding="utf-8", newline="") as spool:
        try:
            plain = write_csv(parts, cast("TextIO", spool))
            spool.seek(0)
        except OSError as error:
            with suppress(OSError):
                spool.close()
            raise DataError(
                f"Cannot keep the table in {tempfile.gettempdir()}: {error.strerror or error}. "
                "Write it to a file with `out`."
            ) from error
        if for_excel and not plain:
            stream.write(codecs.BOM_UTF8.decode())
        shutil.copyfileobj(spool, stream)


def _write_csv_file(parts: Iterable[Columns], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        if write_csv(parts, file):
            return
    # Excel reads a file as UTF-8 only after a byte order mark. Other programs are spared the mark
    # where it is not needed, which is known only at the end.
    unmarked = path.rename(path.with_name(".unmarked"))
    with unmarked.open("rb") as text, path.open("wb") as marked:
        marked.write(codecs.BOM_UTF8)
        shutil.copyfileobj(text, marked)
    unmarked.unlink()


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    """Give a workbook that leaves no temporary or open file behind, whatever stops it."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    packed = io.BytesIO()  # A zip file that met a full disk would print a traceback when collected.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        book = Workbook(packed, {"constant_memory": True, "tmpdir": temporary})
        try:
            yield book
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
        finally:
            for sheet in book.worksheets():
                for file in (sheet.fh, sheet.row_data_fh):
                    with suppress(OSError):
                        file.close()
    path.write_bytes(packed.getbuffer())


def _write_sheets(sheets: Mapping[str, Iterable[Columns]], path: PathLike) -> None:
    with whole_file(path) as scratch, _workbook(scratch) as book:
        for title, parts in sheets.items():
            sheet = None
            for part in parts:
                if not sheet:
                    first = (_cells(column[:_FIRST_ROWS]) for column in part.values())
                    sheet = SheetWriter(book, title, list(part), first)
                rows = max(map(len, part.values()), default=0)
                if len(part) > XLSX_COLUMNS or sheet.rows + rows > XLSX_ROWS:
                    raise DataError(
                        f"{path}: the table is too large for a worksheet. Write a .csv."
                    )
                for block in _blocks(part):
                    sheet.add(zip(*map(_cells, block), strict=True))
            if sheet:
                sheet.finish()


def write_workbook(sheets: Mapping[str, Columns], path: PathLike) -> None:
    """Write tables as the sheets of one XLSX file, with text stored as text."""
    _write_sheets({title: [table] for title, table in sheets.items()}, path)


def write_table_parts(parts: Iterable[Columns], path: PathLike) -> None:
    """Write consecutive parts of a table as CSV or XLSX, by the file's ending."""
    ending = Path(path).suffix.lower()
    if ending == ".xlsx":
        _write_sheets({"Results": parts}, path)
    elif ending == ".csv":
        with whole_file(path) as scratch:
            _write_csv_file(parts, scratch)
    else:
        raise DataError(f"Cannot write a table to {path}. Give a name ending in .csv or .xlsx.")


def write_table(table: Columns, path: PathLike) -> None:
    """Write a table as CSV or XLSX, by the file's ending."""
    write_table_parts([table], path)
