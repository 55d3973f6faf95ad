"""Reading spectra from files, folders, frames and arrays."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard, Union

import numpy as np
from numpy.typing import ArrayLike

from calibrant.errors import DataError
from calibrant.spectra import Spectra

if TYPE_CHECKING:
    import pandas as pd

    from calibrant.io.options import Options
    from calibrant.io.references import References
    from calibrant.io.table import Table, TableLike

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
SpectraLike: TypeAlias = Union[Spectra, Paths, "pd.DataFrame", ArrayLike]


def _flat(paths: Sequence[Paths]) -> list[Path]:
    groups = ([p] if isinstance(p, str | os.PathLike) else p for p in paths)
    try:
        return [Path(path) for group in groups for path in group]
    except TypeError as error:
        raise DataError("read takes the names of files or folders.") from error


class Reader:
    """Reads several data sets with the same options and one table of reference values."""

    def __init__(
        self,
        references: "TableLike | None" = None,
        references_sheet: str | int | None = None,
        **options: Any,
    ) -> None:
        from calibrant.io.options import options_from

        self.options: Options = options_from(options)
        self._table, self._sheet = references, references_sheet
        self._path = Path(references) if isinstance(references, str | os.PathLike) else None
        self._joiner: References | None = None
        self.resample = self.options.resample

    def _references(self) -> "References | None":
        if self._joiner is None and self._table is not None:
            from calibrant.io.options import Options
            from calibrant.io.references import References
            from calibrant.io.table import as_table, reference_table

            ours = self.options
            options = Options(sheet=self._sheet, decimal=ours.decimal, encoding=ours.encoding)
            table = reference_table(self._path, options) if self._path else as_table(self._table)
            self._joiner = References(table, ours.id_column)
        return self._joiner

    def spectra(self, *paths: Paths) -> Spectra:
        """Read files and folders as one set."""
        return self.joined(self.pieces(*paths))

    def pieces(self, *paths: Paths, rows: int | None = None) -> Iterator[Spectra]:
        """Read files and folders, leaving each block on its own axis."""
        from calibrant.io import files

        self._references()  # A fault there is reported before thousands of files are read.
        return files.pieces(files.list_files(_flat(paths), self._path), self.options, rows)

    def joined(self, found: Iterable[Spectra]) -> Spectra:
        """Return pieces as one set, with their reference values."""
        from calibrant.io import combine

        references = self._references()
        if self.resample:
            found = combine.on_shared_range(list(found))
        spectra = combine.stacked(combine.aligned(found, self.resample))
        if references:
            spectra = references.join(spectra)
            references.report_spectra()
        return spectra

    def chunks(self, paths: Paths, rows: int = 2000, own_axes: bool = False) -> Iterator[Spectra]:
        """Read `rows` spectra at a time. With `own_axes`, chunks may differ in axis."""
        from calibrant.io import combine

        if rows < 1:
            raise DataError(f"A chunk cannot have {rows} rows. Ask for at least 1.")
        references = self._references()
        for _, run in groupby(
            self.pieces(paths, rows=rows), lambda s: own_axes and s.axis.tobytes()
        ):
            for chunk in combine.regrouped(combine.aligned(run, self.resample), rows):
                yield references.join(chunk) if references else chunk
        if references:
            references.report_spectra()

    def table(self, path: str | os.PathLike[str]) -> "Table":
        """Read a table that need not hold spectra."""
        from calibrant.io.table import table_in

        return table_in(Path(path), self.options)

    def finish(self) -> None:
        """Name the reference values that no data set has used."""
        if self._joiner:
            self._joiner.report_rows()


def read(*paths: Paths, references: "TableLike | None" = None, **options: Any) -> Spectra:
    """Read spectra from tables, instrument files and folders of them.

    Parameters
    ----------
    references
        A table of reference values, joined by sample id. Ids that do not match are named.
    sheet, references_sheet
        A workbook's sheet, by name or by number from 1.
    separator, decimal, encoding, header_row
        How a text file is written, where it does not show; `header_row` is a line number.
    id_column
        The column of sample ids.
    layout
        "rows" if each row is a spectrum, "columns" if each column is.
    block
        Which of an instrument file's blocks or a MATLAB file's variables, by name or number.
    axis_unit, signal
        What files that do not say are in, such as "nm" and "absorbance".
    to_unit, to_signal
        Convert to "nm", "um" or "cm-1"; to "absorbance", "transmittance" or "reflectance".
    resample
        Interpolate onto the first file's axis, within the range that all have measured.
    """
    reader = Reader(references, **options)
    spectra = reader.spectra(*paths)
    reader.finish()
    return spectra


def read_chunks(
    paths: Paths, rows: int = 2000, references: "TableLike | None" = None, **options: Any
) -> Iterator[Spectra]:
    """Yield what `read` returns, `rows` spectra at a time, in memory that does not grow.

    A fault is found only when its chunk is reached, so keep results back until the end.
    """
    reader = Reader(references, **options)
    yield from reader.chunks(paths, rows)
    reader.finish()


def names_files(data: object) -> TypeGuard[Paths]:
    """Say whether `data` is the name of a file or folder, or a list of such."""
    first = data[0] if isinstance(data, list | tuple) and data else data
    return isinstance(first, str | os.PathLike)


def as_spectra(data: SpectraLike, axis: ArrayLike | None = None) -> Spectra:
    """Return spectra, files, a pandas frame or an array as `Spectra`.

    `axis` gives the channel positions of an array.
    """
    if isinstance(data, Spectra):
        spectra = data
    elif isinstance(data, np.ndarray):
        return _from_array(data, axis)
    elif names_files(data):
        spectra = read(data)
    elif hasattr(data, "iloc"):
        from calibrant.io.frames import frame_spectra

        spectra = frame_spectra(data)
    else:
        return _from_array(data, axis)
    if axis is None or spectra.has_axis:
        return spectra
    return replace(spectra, axis=np.asarray(axis, dtype=float), has_axis=True)


def _from_array(data: Any, axis: ArrayLike | None) -> Spectra:
    try:
        if np.iscomplexobj(data):
            raise TypeError("its values are complex")
        values = np.ma.filled(data.astype(float), np.nan) if hasattr(data, "mask") else data
        values = np.asarray(values, dtype=float)
        positions = None if axis is None else np.asarray(axis, dtype=float).ravel()
    except (TypeError, ValueError) as error:
        raise DataError(
            f"Cannot use this {type(data).__name__} as spectra ({error}). "
            "Give an array of numbers with one row per sample, a pandas frame or a file."
        ) from error
    if values.ndim not in (1, 2):
        raise DataError(
            f"An array of shape {values.shape} does not hold spectra. Give one row per sample."
        )
    if values.ndim == 1:
        values = values[None]
    return Spectra(
        values=values,
        axis=np.arange(values.shape[1], dtype=float) if positions is None else positions,
        ids=tuple(map(str, range(1, len(values) + 1))),
        has_axis=positions is not None,
    )
