"""From files and folders to spectra, piece by piece."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from stat import S_ISREG

from calibrant.errors import DataError, listing, warn
from calibrant.io import instruments, template
from calibrant.io.conversion import finished
from calibrant.io.envi import DATA_ENDINGS, cube_parts, header_beside, open_cube
from calibrant.io.frames import parquet_parts
from calibrant.io.grid import first_bytes, hashing, opening
from calibrant.io.options import Options
from calibrant.io.part import Part
from calibrant.io.table import PARQUET_START
from calibrant.io.tabular import table_parts
from calibrant.progress import track
from calibrant.spectra import Source, Spectra

_ENDINGS = {
    *(".csv", ".tsv", ".txt", ".tab", ".dat", ".dpt", ".prn", ".xy", ".asc"),
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".hdr"),
    *instruments.ENDINGS,
}
_SYSTEM_FILES = (".", "~$", "thumbs.db", "desktop.ini", "__macosx")


def _natural(path: Path) -> list[str | int]:
    parts = re.split(r"([0-9]+)", path.name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _numbered(path: Path) -> bool:
    """OPUS and older ASD programs count files in the ending: a.0, a.1."""
    return path.suffix[1:].isdecimal()


def _in_folder(folder: Path, leave_out: Path | None) -> list[Path]:
    with opening(folder):
        entries = [e for e in folder.iterdir() if not e.name.lower().startswith(_SYSTEM_FILES)]
        if leave_out:
            entries = [e for e in entries if e.name != leave_out.name or not e.samefile(leave_out)]
    entries = [e for e in entries if e.suffix.lower() not in DATA_ENDINGS or not header_beside(e)]
    files = [
        e for e in entries if (e.suffix.lower() in _ENDINGS or _numbered(e)) and not e.is_dir()
    ]
    passed = sorted(entry.name for entry in set(entries) - set(files))
    if not files:
        holds = f"only {listing(passed)}" if passed else "nothing"
        raise DataError(
            f"{folder} holds no files of spectra, but {holds}. Name the folder that does."
        )
    if passed:
        warn(f"{folder}: not read, as these are not files of spectra: {listing(passed)}.")
    return sorted(sorted(files), key=_natural)


def list_files(paths: Sequence[Path], leave_out: Path | None = None) -> list[Path]:
    """Return the files named and those in the folders named, these with s2 before s10."""
    if not paths:
        raise DataError("No data was given. Name a file or a folder of spectra.")
    return [f for path in paths for f in (_in_folder(path, leave_out) if path.is_dir() else [path])]


class _Files:
    """Reads one file after another."""

    def __init__(self, files: Sequence[Path], options: Options, size: int | None) -> None:
        self.options, self.size, self.alone = options, size, len(files) == 1
        self.stems = Counter(path.stem for path in files)
        self.template: template.Template | None = None

    def _parts(self, path: Path) -> tuple[Iterator[Part], Path]:
        """Return a file's parts, and the file that holds their values."""
        start = first_bytes(path)
        if header_beside(path):
            cube = open_cube(path)
            return cube_parts(cube, self.size), cube.path
        if known := instruments.format_of(path, start):
            return iter(instruments.instrument_parts(path, known, self.options.block)), path
        if start.startswith(PARQUET_START):
            return parquet_parts(path, self.options, self.size), path
        return table_parts(path, self.options, self.size), path

    def pieces(self, path: Path) -> Iterator[Spectra]:
        stem = path.name if _numbered(path) and self.stems[path.stem] > 1 else path.stem
        with opening(path):
            status = path.stat()
            small = (
                not self.alone and S_ISREG(status.st_mode) and status.st_size < template.MOST_BYTES
            )
            content = path.read_bytes() if small else b""
        if self.template and (quick := self.template.read(content)):
            source = Source(name=path.name, sha256=hashlib.sha256(content).hexdigest())
            yield finished(quick, [stem], (source,), self.options)
            return
        parts, holder = self._parts(path)
        with hashing(holder) as hashed:
            ahead = list(islice(parts, 2))
            sources = (hashed(),)
        if not ahead:
            raise DataError(f"{path} holds no spectra. Check that it is the file you meant.")
        single = len(ahead) == 1 and len(ahead[0].values) == 1
        if single and content:
            self.template = template.Template.of(ahead[0], content)
        # Numbers alone would make replicates of the first spectra of two files.
        prefix, done = "" if self.alone else f"{stem}#", 0
        for part in chain(ahead, parts):
            numbers = range(done + 1, done + len(part.values) + 1)
            if part.ids is None:
                ids = [stem] if single else [f"{prefix}{n}" for n in numbers]
            else:
                ids = [own or f"{stem}#{n}" for own, n in zip(part.ids, numbers, strict=True)]
                if not all(part.ids):
                    warn(f"{path}: spectra without an id are named by their place, as {stem}#N.")
            yield finished(part, ids, sources, self.options)
            done += len(part.values)


def pieces(files: Sequence[Path], options: Options, size: int | None) -> Iterator[Spectra]:
    """Yield the spectra of each file in turn; those of a long one about `size` at a time."""
    reader = _Files(files, options, size)
    for path in track(files, "Reading files") if len(files) > 1 else files:
        yield from reader.pieces(path)
