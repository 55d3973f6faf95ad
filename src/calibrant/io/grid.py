"""Rows of cells, as delimited text, worksheets and frames all give them."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from calibrant.errors import DataError
from calibrant.io.cells import Cell, is_blank
from calibrant.io.options import MOST_CHANNELS, MOST_FILE_BYTES, check_limit
from calibrant.spectra import Source

_HEAD_ROWS, _HEAD_CELLS, _FEWEST_HEAD_ROWS = 200, 10_000, 12


class Row(NamedTuple):
    """A row that is not empty. Its unquoted end stays one string, which is far quicker to read."""

    line: int
    start: list[Cell]
    rest: str | None = None


class Line(NamedTuple):
    """A row split into all its cells."""

    number: int
    cells: list[Cell]

    @property
    def filled(self) -> int:
        return sum(not is_blank(cell) for cell in self.cells)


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
    with opening(path), path.open("rb") as file:
        if not path.is_file():
            raise DataError(f"{path} is not a regular file. Save the data to a file first.")
        check_limit(str(path), path.stat().st_size, MOST_FILE_BYTES, "bytes")
        return file.read(1024)


def source_of(path: Path) -> Source:
    """Return a file's name and SHA-256."""
    digest = hashlib.sha256()
    with opening(path), path.open("rb") as file:
        while block := file.read(1 << 23):
            digest.update(block)
    return Source(name=path.name, sha256=digest.hexdigest())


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
