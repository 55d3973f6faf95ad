"""From files and folders to spectra, piece by piece."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from stat import S_ISREG

from calibrant.errors import DataError, listing, warn
from calibrant.io import instruments, template
from calibrant.io.by_rows import spectra_by_rows
from calibrant.io.combine import consumed
from calibrant.io.computed import summaries_at_end
from calibrant.io.conversion import spectra_from
from calibrant.io.envi_names import header_beside
from calibrant.io.folders import FileList, is_note, is_numbered
from calibrant.io.grid import Grid
from calibrant.io.layout import find_layout, holds_spectra
from calibrant.io.long_form import long_form, spectra_in_long_form
from calibrant.io.options import ReadingOptions, beyond_memory
from calibrant.io.own_predictions import with_predictions_named
from calibrant.io.part import Part
from calibrant.io.source import NoSpectraError, first_bytes, hashing, opening
from calibrant.io.table_files import PARQUET_START, open_grid
from calibrant.progress import track
from calibrant.spectra import Source, Spectra, readable


def _small_content(path: Path) -> bytes:
    """Return a file's bytes, or none if it is too large to be one spectrum."""
    with opening(path):
        status = path.stat()
        small = S_ISREG(status.st_mode) and status.st_size < template.MOST_BYTES
        return path.read_bytes() if small else b""


def _holds_spectra(grid: Grid) -> bool:
    return holds_spectra(grid) or long_form(grid, ReadingOptions()) is not None


class _Files:
    """Reads one file after another."""

    def __init__(self, files: FileList, options: ReadingOptions, size: int | None) -> None:
        self.files, self.options, self.size = files, options, size
        self.alone = len(files.paths) == 1
        self.stems = Counter(path.stem for path in files.paths)
        self.template: template.Template | None = None

    def _table_parts(self, path: Path, start: bytes) -> Iterator[Part]:
        grid = open_grid(path, start, self.options, _holds_spectra)
        if not self.alone and path not in self.files.named and self.files.are_listed_in(grid):
            raise NoSpectraError(f"{path} lists the samples, and holds no spectra.")
        if form := long_form(grid, self.options):
            yield spectra_in_long_form(grid, form, self.options)
        elif (layout := find_layout(grid, self.options)).by_rows:
            yield from spectra_by_rows(grid, layout.start, self.options, self.size)
        else:
            from calibrant.io.by_columns import spectra_by_columns

            yield from spectra_by_columns(grid, layout, self.options)

    def _parts(self, path: Path) -> tuple[Iterator[Part], Path]:
        """Return a file's parts, and the file that holds their values."""
        start = first_bytes(path)
        if header_beside(path):
            from calibrant.io.envi import cube_parts, open_cube

            cube = open_cube(path)
            return cube_parts(cube, self.size), cube.path
        if known := instruments.format_of(path, start):
            return iter(instruments.instrument_parts(path, known, self.options)), path
        if start.startswith(PARQUET_START):
            from calibrant.io.frames import parquet_parts

            return parquet_parts(path, self.options, self.size), path
        return self._table_parts(path, start), path

    def pieces(self, path: Path) -> Iterator[Spectra]:
        """Yield a file's spectra, by the template of the one before if that fits."""
        stem = readable(path.name if is_numbered(path) and self.stems[path.stem] > 1 else path.stem)
        content = b"" if self.alone else _small_content(path)
        if self.template and (quick := self.template.read(content)):
            source = Source(name=path.name, sha256=hashlib.sha256(content).hexdigest())
            yield spectra_from(quick, [stem], (source,), self.options)
        else:
            yield from self._read_in_full(path, stem, content)

    def _read_in_full(self, path: Path, stem: str, content: bytes) -> Iterator[Spectra]:
        parts, holder = self._parts(path)
        with hashing(holder) as hashed:
            ahead = list(islice(parts, 2))
            sources = (hashed(),)
        if not ahead:
            raise DataError(f"{path} holds no spectra. Check that it is the file you meant.")
        single = len(ahead) == 1 and len(ahead[0].values) == 1
        whole = ahead[0] if len(ahead) == 1 else None
        summaries = summaries_at_end(whole.values, whole.ids) if whole and whole.ids else 0
        if single and content:
            self.template = template.Template.of(ahead[0], content)
        # Numbers alone would make replicates of the first spectra of two files.
        prefix, done = "" if self.alone else f"{stem}#", 0
        for part in chain(consumed(ahead), parts):
            numbers = range(done + 1, done + len(part.values) + 1)
            if part.ids is None:
                ids = [stem] if single else [f"{prefix}{n}" for n in numbers]
            elif all(part.ids):
                ids = list(part.ids)
            else:
                ids = [own or f"{stem}#{n}" for own, n in zip(part.ids, numbers, strict=True)]
                warn(f"{path}: spectra without an id are named by their place, as {stem}#N.")
            if summaries:
                names = listing(f"'{name}'" for name in ids[-summaries:])
                warn(f"{path}: not read, as they summarise the other spectra: {names}.")
                part, ids = part.first(len(ids) - summaries), ids[:-summaries]
            yield with_predictions_named(spectra_from(part, ids, sources, self.options))
            done += len(part.values)


def pieces(files: FileList, options: ReadingOptions, size: int | None) -> Iterator[Spectra]:
    """Yield the spectra of each file in turn; those of a long one about `size` at a time."""
    reader, paths = _Files(files, options, size), files.paths
    for path in track(paths, "Reading files") if len(paths) > 1 else paths:
        started = False
        try:
            for piece in reader.pieces(path):
                started = True
                yield piece
        except MemoryError as error:
            raise beyond_memory(str(path)) from error
        except DataError as error:
            last = len(files.passed_over) + 1 == len(paths)
            if (
                started
                or last
                or path in files.named
                or not (isinstance(error, NoSpectraError) or is_note(path))
            ):
                error.args = (files.as_named(error.args[0]),)
                raise
            files.passed_over.append(path)
