"""The log of a watched folder. It is the only record of what was done, so the two cannot differ."""

import codecs
import csv
import io
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from calibrant.errors import DataError
from calibrant.io import protection
from calibrant.io.cells import as_text
from calibrant.io.output import Columns, write_csv

CHECKSUM_LENGTH = 16
_PASSED_OVER = ("date", "reason", "file", "file_checksum")


def _text(table: Columns) -> str:
    write_csv([table], text := io.StringIO())
    return text.getvalue()


class AppendedTable:
    """A CSV file that only grows, by whole rows. Its last column is a checksum."""

    def __init__(self, path: Path, header: Sequence[str]) -> None:
        self.path, self._columns = path, len(header)
        self._header = _text(dict.fromkeys(header, ())).encode()

    def _lines(self, file: io.BufferedRandom) -> Iterator[str]:
        """Yield the lines after the header, and mend an end that a power cut has left."""
        first = file.readline(len(self._header) + 8).removeprefix(codecs.BOM_UTF8)
        if not first.endswith(b"\n") and self._header.startswith(first):
            file.truncate(0)
            return
        if first.rstrip() != self._header.rstrip():
            raise DataError(
                f"{self.path} has other columns than this log needs: it is another file, was made "
                "with another model or options, or was saved by a spreadsheet. Choose a new name."
            )
        while line := file.readline():
            text = line.decode(errors="replace")
            if not text.endswith("\n"):
                cells = next(csv.reader([text]))
                if len(cells) < self._columns or len(cells[-1].strip()) < CHECKSUM_LENGTH:
                    file.truncate(file.tell() - len(line))
                    return
                file.write(b"\n")
            yield text

    def rows(self) -> Iterator[list[str]]:
        if self.path.exists():
            with self.path.open("r+b") as file:
                yield from (r for r in csv.reader(self._lines(file)) if len(r) == self._columns)

    def append(self, table: Columns) -> None:
        rows = _text(table).encode().removeprefix(self._header)
        with self.path.open("ab") as file:
            # Excel reads a file as UTF-8 only after a byte order mark; any later id may need it.
            file.write(rows if file.tell() else codecs.BOM_UTF8 + self._header + rows)
            file.flush()
            os.fsync(file.fileno())


def passed_over_beside(log: Path) -> Path:
    return log.with_name(f"{log.stem}-passed-over.csv")


class Log:
    """The results, whose last columns are `file`, `file_checksum` and `scan_checksum`.

    Without a `path`, it remembers only for as long as the run lasts.
    """

    def __init__(self, path: Path | None, header: Sequence[str]) -> None:
        self._header = list(header)
        self._results = path and AppendedTable(path, header)
        self._passed_over = path and AppendedTable(passed_over_beside(path), _PASSED_OVER)
        self._scans: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._files: set[tuple[str, str]] = set()
        last = None
        for *_, name, of_file, of_scan in self._results.rows() if self._results else ():
            self._scans[as_text(name)][of_scan] += 1
            self._files.add(last := (as_text(name), of_file))
        self._files -= {last}  # A power cut may have left only some of its rows.
        # These are tried again, as other options may read them, but are not reported twice.
        self._reported = {(name, of_file) for *_, name, of_file in self.passed_over()}

    def rows(self, headings: Sequence[str]) -> Iterator[dict[str, str]]:
        """Yield some columns of each result."""
        places = {name: place for place, name in enumerate(self._header)}
        for row in self._results.rows() if self._results else ():
            yield {name: as_text(row[places[name]]) for name in headings}

    def passed_over(self) -> Iterator[list[str]]:
        """Yield the date, the reason, the name and the checksum of each bad file."""
        for row in self._passed_over.rows() if self._passed_over else ():
            yield list(map(as_text, row))

    def has_all_of(self, name: str, of_file: str) -> bool:
        return (name, of_file) in self._files

    def new_rows(self, name: str, scans: Sequence[str]) -> list[int]:
        """Return the places of a file's scans that have no result yet."""
        logged, rows = self._scans[name].copy(), []
        for row, scan in enumerate(scans):
            logged[scan] -= 1
            if logged[scan] < 0:
                rows.append(row)
        return rows

    def add(self, table: Columns) -> None:
        if self._results:
            self._results.append(table)
        self._scans[table["file"][0]].update(table["scan_checksum"])

    def pass_over(self, date: str, reason: str, name: str, of_file: str) -> bool:
        """Record a bad file, and say whether that is news."""
        if (name, of_file) in self._reported:
            return False
        if self._passed_over:
            cells = [date], [" ".join(reason.split())], [name], [of_file]
            self._passed_over.append(dict(zip(_PASSED_OVER, cells, strict=True)))
        self._reported.add((name, of_file))
        return True


@contextmanager
def sole_log(path: Path | None, header: Sequence[str]) -> Iterator[Log]:
    """Open a log that no other run may add to meanwhile. The lock ends with the process."""
    if path is None:
        yield Log(None, header)
        return
    from filelock import FileLock, Timeout

    if path.suffix.lower() != ".csv":
        raise DataError(f"Cannot keep a log in {path}. Give a name ending in .csv.")
    protection.check_name(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(path.with_name(f".{path.name}.lock"), thread_local=False).acquire(timeout=0)
    except Timeout:
        raise DataError(f"Another run keeps {path}. Stop it, or choose another name.") from None
    with held:
        yield Log(path, header)
