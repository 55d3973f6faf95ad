"""From files and folders to spectra, piece by piece."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from calibrant.errors import DataError, listing, warn
from calibrant.io.conversion import converted
from calibrant.io.grid import first_bytes, opening, source_of
from calibrant.io.options import Options
from calibrant.io.part import Part
from calibrant.io.table import PARQUET_START
from calibrant.io.tabular import table_parts
from calibrant.progress import track
from calibrant.spectra import Source, Spectra

_TABLE_ENDINGS = {
    *(".csv", ".tsv", ".txt", ".tab", ".dat", ".dpt", ".prn", ".xy", ".asc"),
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet"),
}


def _natural(path: Path) -> list[str | int]:
    parts = re.split(r"([0-9]+)", str(path).casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _in_folder(folder: Path, leave_out: Path | None) -> list[Path]:
    with opening(folder):
        entries = [e for e in folder.iterdir() if not e.name.startswith((".", "~$"))]
        if leave_out:
            entries = [e for e in entries if e.name != leave_out.name or not e.samefile(leave_out)]
    files = [e for e in entries if e.suffix.lower() in _TABLE_ENDINGS and e.is_file()]
    if not files:
        raise DataError(f"{folder} holds no files of spectra. Give the folder that does.")
    if passed := sorted(entry.name for entry in set(entries) - set(files)):
        warn(f"{folder}: not read, as these are not files of spectra: {listing(passed)}.")
    return sorted(sorted(files), key=_natural)


def list_files(paths: Sequence[Path], leave_out: Path | None = None) -> list[Path]:
    """Return the files named and those in the folders named, these with s2 before s10."""
    if not paths:
        raise DataError("No data was given. Name a file or a folder of spectra.")
    return [f for path in paths for f in (_in_folder(path, leave_out) if path.is_dir() else [path])]


def _parts(path: Path, options: Options, size: int | None) -> Iterator[Part]:
    if first_bytes(path).startswith(PARQUET_START):
        from calibrant.io.parquet import parquet_parts

        return parquet_parts(path, options, size)
    return table_parts(path, options, size)


def finished(
    part: Part, ids: Sequence[str], sources: tuple[Source, ...], options: Options
) -> Spectra:
    """Return a part as spectra, with what the user states about it or asks to convert."""
    spectra = Spectra(
        values=part.values,
        axis=part.axis,
        has_axis=part.has_axis,
        ids=tuple(ids),
        unit=part.unit or options.axis_unit,
        signal=part.signal or options.signal,
        references=part.references,
        labels=part.labels,
        sources=sources,
    )
    return converted(spectra, options)


def _pieces_of(
    path: Path, stem: str, alone: bool, options: Options, size: int | None
) -> Iterator[Spectra]:
    parts = _parts(path, options, size)
    ahead = list(islice(parts, 2))
    single = len(ahead) == 1 and len(ahead[0].values) == 1
    sources, done = (source_of(path),), 0
    for part in chain(ahead, parts):
        numbers = range(done + 1, done + len(part.values) + 1)
        # Numbers alone would make replicates of the first spectra of two files.
        given = [stem if single else str(n) if alone else f"{stem}#{n}" for n in numbers]
        if part.ids is not None:
            if not all(part.ids):
                warn(f"{path}: some spectra have no id. They are named by their place in the file.")
            given = [own or f"{stem}#{n}" for own, n in zip(part.ids, numbers, strict=True)]
        yield finished(part, given, sources, options)
        done += len(part.values)


def pieces(files: Sequence[Path], options: Options, size: int | None) -> Iterator[Spectra]:
    """Yield the spectra of each file in turn; those of a long one about `size` at a time."""
    stems = Counter(path.stem for path in files)
    for path in track(files, "Reading files") if len(files) > 1 else files:
        # Numbered endings are scans: of one sample in OPUS, but each of another in ASD.
        numbered = path.suffix[1:].isdecimal() and len(path.suffix) == 4 and stems[path.stem] > 1
        stem = path.name if numbered else path.stem
        yield from _pieces_of(path, stem, len(files) == 1, options, size)
