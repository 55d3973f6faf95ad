"""Rows of cells, as delimited text, worksheets and frames all give them."""

import hashlib
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from calibrant.errors import DataError
from calibrant.io.cells import Cell
from calibrant.io.options import MOST_CHANNELS, MOST_FILE_BYTES, check_limit
from calibrant.spectra import Source

_HEAD_ROWS, _HEAD_CELLS, _FEWEST_HEAD_ROWS = 200, 3000, 12
_BLOCK_BYTES = 1 << 23


class Row(NamedTuple):
    """A row that is not empty. Its unquoted end stays one string, which is far quicker to read."""

    line: int
    start: list[Cell]
    rest: str | None = None


@dataclass(eq=False)
class Line:
    """A row split into all its cells."""

    number: int
    cells: list[Cell]

    @cached_property
    def filled(self) -> int:
        return len([cell for cell in self.cells if type(cell) is not str or cell.strip()])


@dataclass
class Grid:
    """Rows that can be gone through once. `separator` is None unless they come from text."""

    name: str
    rows: Iterator[Row]
    separator: str | None = None

    def __post_init__(self) -> None:
        # The first rows show the layout, so they are read ahead.
        self.head: list[Line] = []
        taken, size = [], 0
        for row in self.rows:
            width = len(row.start) + (row.rest or "").count(self.separator or ",")
            check_limit(self.name, width, MOST_CHANNELS, "columns")
            taken.append(row)
            self.head.append(Line(row.line, self.cells(row)))
            size += width
            if len(taken) >= (_FEWEST_HEAD_ROWS if size > _HEAD_CELLS else _HEAD_ROWS):
                break
        if not taken:
            raise DataError(f"{self.name} is empty. Check that it is the file you meant.")
        self.rows = chain(taken, self.rows)

    def cells(self, row: Row) -> list[Cell]:
        return row.start if row.rest is None else [*row.start, *row.rest.split(self.separator)]

    def place(self, line: int) -> str:
        return f"{self.name}, {'line' if self.separator else 'row'} {line}"

    def index_of(self, number: int) -> int:
        """Return where in `head` the line that the user named as the header is."""
        for index, line in enumerate(self.head):
            if line.number == number:
                return index
        raise DataError(
            f"{self.place(number)} is empty or too far down to be the header. Correct --header-row."
        )


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Turn the system's refusal to read a file into a message."""
    try:
        yield
    except OSError as error:
        raise DataError(
            f"Cannot read {path}: {error.strerror or error}. "
            "Check the name, and close the file if it is open in another program."
        ) from error


def first_bytes(path: Path) -> bytes:
    """Return the start of a file, by which its format is known."""
    with opening(path):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise DataError(f"{path} is a folder or a stream. Give the name of a saved file.")
        check_limit(str(path), status.st_size, MOST_FILE_BYTES, "bytes")
        with path.open("rb") as file:
            return file.read(1024)


def source_of(path: Path, stop: threading.Event | None = None) -> Source:
    """Return a file's name and SHA-256."""
    digest = hashlib.sha256()
    with opening(path), path.open("rb") as file:
        size = min(path.stat().st_size + 1, _BLOCK_BYTES)
        while not (stop and stop.is_set()) and (block := file.read(size)):
            digest.update(block)
    return Source(name=path.name, sha256=digest.hexdigest())


@contextmanager
def hashing(path: Path) -> Iterator[Callable[[], Source]]:
    """Give a way to get `source_of`, which for a large file is worked out meanwhile."""
    if path.stat().st_size < _BLOCK_BYTES:
        yield lambda: source_of(path)
        return
    from concurrent.futures import ThreadPoolExecutor

    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(source_of, path, stop).result
        finally:
            stop.set()


@contextmanager
def foreign_reader(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into a message that names the file."""
    try:
        yield
    except (DataError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # A panic in compiled code is not an Exception.
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise DataError(
            f"{path} cannot be read as {kind}: it is damaged, cut short or of an unknown variant "
            f"({cause}). Copy or export it again."
        ) from error
