"""Which files the names of folders and zip files stand for, and which of them hold no spectra."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import finalize

from calibrant.errors import DataError, listing, warn
from calibrant.io import headers, instruments
from calibrant.io.blocks import auxiliary_among
from calibrant.io.cells import as_text, is_number
from calibrant.io.envi_names import DATA_ENDINGS, header_beside
from calibrant.io.grid import Grid
from calibrant.io.references import loose_id
from calibrant.io.source import first_bytes, opening
from calibrant.spectra import readable

_TEXT_ENDINGS = {
    *(".csv", ".tsv", ".txt", ".tab", ".dat", ".dpt", ".prn", ".xy", ".asc"),
    *(".sed", ".ttt", ".trt", ".tat", ".jaz", ".jazirrad"),
    *(".scope", ".transmission", ".absorbance", ".irradiance"),
}
_ENDINGS = {
    *_TEXT_ENDINGS,
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".hdr"),
    *instruments.ENDINGS,
}
_DIGITS = re.compile(r"([0-9]+)")
_SYSTEM_FILES = (".", "~$", "thumbs.db", "desktop.ini", "__macosx")
_MOST_NOTE_BYTES = 1 << 16
_EXAMINED = 12


def natural_key(name: str) -> tuple[list[str | int], str]:
    parts: list[Any] = _DIGITS.split(name.casefold())
    parts[1::2] = map(int, parts[1::2])
    return parts, name


def is_numbered(path: Path) -> bool:
    """OPUS and older ASD programs count files in the ending: a.0, a.1."""
    return path.suffix[1:].isdecimal()


def is_system_file(name: str) -> bool:
    return name.lower().startswith(_SYSTEM_FILES)


def may_hold_spectra(path: Path) -> bool:
    """Say whether a file of a folder would be read, as far as its name shows."""
    ending = path.suffix.lower()
    # The NIRscan saves each scan twice: as a table, and in a binary form of its own.
    twin = ending == ".dat" and path.with_suffix(".csv").is_file() and b"\0" in first_bytes(path)
    readable_kind = (ending in _ENDINGS or is_numbered(path)) and not twin
    return readable_kind and not is_system_file(path.name)


def _in_folder(folder: Path, leave_out: Path | None, called: Path) -> list[Path]:
    files, passed = [], []
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: natural_key(entry.name)):
            ending = (path := folder / entry.name).suffix.lower()
            if (
                is_system_file(entry.name)
                or (leave_out and entry.name == leave_out.name and path.samefile(leave_out))
                or (ending in DATA_ENDINGS and header_beside(path))
            ):
                continue
            if not entry.is_dir() and may_hold_spectra(path):
                files.append(path)
            else:
                passed.append(entry.name)
    if not files:
        holds = f"only {listing(passed)}" if passed else "nothing"
        raise DataError(
            f"{called} holds no files of spectra, but {holds}. Name the folder that does."
        )
    if passed:
        warn(f"{called}: not read, as these are not files of spectra: {listing(passed)}.")
    others = [files[place] for place in auxiliary_among([path.stem for path in files])]
    if 0 < len(others) < len(files):
        warn(
            f"{called}: not read as samples: {listing(path.name for path in others)}. "
            "To read such a file, name it beside its folder."
        )
        return [path for path in files if path not in others]
    return files


def is_note(path: Path) -> bool:
    """Return whether a file is a short text, mostly of words."""
    if path.suffix.lower() not in _TEXT_ENDINGS or path.stat().st_size > _MOST_NOTE_BYTES:
        return False
    with opening(path):
        content = path.read_bytes()
    if not content.startswith((b"\xff\xfe", b"\xfe\xff")) and b"\0" in content:
        return False
    lines = content.replace(b"\0", b"").splitlines()
    numeric = sum(2 * len(re.findall(rb"[\d.,;+-]", line)) > len(line) for line in lines)
    return 4 * numeric < len(lines)


class FileList:
    """The files named, and those in the folders and zip files named, these with s2 before s10."""

    def __init__(self, paths: Sequence[Path], leave_out: Path | None = None) -> None:
        if not paths:
            raise DataError("No data was given. Name a file or a folder of spectra.")
        self.paths: list[Path] = []
        self.named = set(paths)
        """The files that the user named, which are never passed over."""
        self.passed_over: list[Path] = []
        """The tables and notes that proved, on reading, to hold no spectra."""
        self._unpacked: dict[str, str] = {}
        for path in paths:
            with opening(path):
                folder = (
                    self._unpack(path) if path.suffix.lower() == ".zip" and path.is_file() else path
                )
                self.paths += _in_folder(folder, leave_out, path) if folder.is_dir() else [path]

    def _unpack(self, path: Path) -> Path:
        import shutil
        import tempfile

        from calibrant.io.archives import unpack

        temporary = tempfile.mkdtemp(prefix="calibrant-")
        finalize(self, shutil.rmtree, temporary, ignore_errors=True)
        unpack(path, folder := Path(temporary, path.name))
        self._unpacked[str(folder)] = str(path)
        return folder

    def as_named(self, message: str) -> str:
        """Return a message with zip files in place of the folders that they were unpacked to."""
        for folder, name in self._unpacked.items():
            message = message.replace(folder, name)
        return message

    @cached_property
    def _ids(self) -> set[str]:
        return {loose_id(readable(name)) for path in self.paths for name in (path.stem, path.name)}

    def are_listed_in(self, grid: Grid) -> bool:
        """Return whether a column of a table names these files, as one of reference values does."""
        rows = [line.cells[:_EXAMINED] for line in grid.head[: 2 * _EXAMINED] if line.filled > 1]
        titles = [cells for cells in rows[:3] if not any(map(is_number, cells))]
        if not titles or any(headers.names_axis(as_text(cells[0])) for cells in titles):
            return False
        return any(
            2 * len({loose_id(as_text(cell)) for cell in column} & self._ids) >= max(len(column), 3)
            for column in zip(*rows[1:][-_EXAMINED:], strict=False)
        )
