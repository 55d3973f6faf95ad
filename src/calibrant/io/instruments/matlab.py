"""MATLAB files, with plain variables or Eigenvector DataSet objects."""

import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pymatreader import read_mat

from calibrant.errors import DataError, listing, warn
from calibrant.frozen import Array
from calibrant.io import headers
from calibrant.io.instruments import Block
from calibrant.io.options import check_unpacked
from calibrant.io.orientation import layout_by_smoothness
from calibrant.io.part import Part

_COMPRESSED = 15
_MOST_REFERENCES = 32
"""A matrix with a row per spectrum and no more columns than this holds reference values."""
_REFERENCE_NAME = re.compile(r"(?i)(?:[yc](?![a-z])|y(?:cal|val|train|test)|conc|ref|target|resp)")
_UNSCRAMBLER_MISSING = -9.9e23


def _unpacked_sizes(path: Path) -> Iterator[int]:
    with path.open("rb") as file:
        header = file.read(128)
        if header.startswith(b"MATLAB 7.3"):
            import h5py

            found: list[int] = []
            with h5py.File(path) as tree:
                tree.visititems(lambda _, item: found.append(getattr(item, "nbytes", 0)))
            yield from found
        elif header[126:] in (b"IM", b"MI"):
            tag = struct.Struct("<II" if header[126:] == b"IM" else ">II")
            while start := file.read(tag.size):
                kind, size = tag.unpack(start)
                end = file.tell() + size
                if end > path.stat().st_size:
                    raise ValueError("a variable is incomplete")
                if kind == _COMPRESSED:
                    size = tag.unpack(zlib.decompressobj().decompress(file.read(1024), tag.size))[1]
                yield size
                file.seek(end)


def _variables(content: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in content.items():
        if isinstance(value, dict) and "axisscale" not in value:
            yield from _variables(value, f"{prefix}{name}.")
        elif not name.startswith("__"):
            yield prefix + name, value


def _numbers(value: Any) -> Array | None:
    value = value.get("data") if isinstance(value, dict) else value
    usable = isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.ndim in (1, 2)
    if not (usable and value.size):
        return None
    numbers = np.asarray(value, dtype=float)
    missing = (numbers < _UNSCRAMBLER_MISSING) & (numbers > 1.1 * _UNSCRAMBLER_MISSING)
    return np.where(missing, np.nan, numbers) if missing.any() else numbers


def _texts(value: Any, count: int) -> tuple[str, ...] | None:
    """Return `count` texts; of a DataSet's several sets of labels, the first."""
    if not isinstance(value, list | np.ndarray) or getattr(value, "ndim", 1) == 0 or not len(value):
        return None
    if len(value) == count and all(isinstance(text, str) for text in value):
        return tuple(text.strip() for text in value)
    return None if isinstance(value[0], str | np.generic) else _texts(value[0], count)


def _runs_one_way(vector: Array) -> bool:
    steps = np.diff(vector)
    return bool(np.all(steps > 0) or np.all(steps < 0))


def _axis_of(
    name: str, variables: dict[str, Any], layout: str | None, path: Path
) -> tuple[Array | None, str, bool]:
    """Return a matrix's axis, the text that describes it, and whether its spectra are columns."""
    value = variables[name]
    if isinstance(value, dict):
        scale, title = value["axisscale"][1][:2]
        if isinstance(scale, list):
            scale, title = scale[0], title[0]
        return _numbers(scale), str(title), False
    rows, columns = (matrix := np.atleast_2d(value)).shape
    vectors = {
        other: vector
        for other, candidate in variables.items()
        if other != name and (vector := _numbers(candidate)) is not None
        if vector.ndim == 1 and vector.size in value.shape
    }
    ordered = [other for other in vectors if _runs_one_way(vectors[other])]
    fitting = [other for other in ordered if headers.names_axis(other.rpartition(".")[2])]
    of_samples = [other for other in vectors if _REFERENCE_NAME.match(other.rpartition(".")[2])]
    sizes = {vectors[other].size for other in fitting[:1]}
    sizes = sizes or {rows + columns - vectors[other].size for other in of_samples}
    if layout is None and rows != columns and len(sizes) == 1:
        layout = "rows" if sizes == {columns} else "columns"
    layout = layout or layout_by_smoothness(np.asarray(matrix[:500, :500], dtype=float))
    count = rows if layout == "columns" else columns
    if not fitting and rows != columns:
        # In a square matrix, a vector of another name may as well be sorted reference values.
        fitting = [o for o in ordered if vectors[o].size == count and o not in of_samples]
        if fitting and layout is None and rows > 1 and not _like_wavelengths(vectors[fitting[0]]):
            raise DataError(
                f"{path}: '{fitting[0]}' could be the axis, or sorted reference values. Use "
                f"`layout='rows'` if each row of '{name}' is a spectrum, or `layout='columns'`."
            )
    if len(fitting) > 1:
        raise DataError(f"{path}: {listing(fitting)} could each be the axis. Keep only one.")
    axis, title = (vectors[fitting[0]], fitting[0]) if fitting else (None, "")
    return axis, title, layout == "columns"


def _like_wavelengths(vector: Array) -> bool:
    return vector.max() > 150 and headers.runs_like_axis(vector.tolist())


def _column_labels(value: Any, others: dict[str, Any], shape: tuple[int, ...]) -> tuple[str, ...]:
    """Return the names of a matrix's columns, taking their variable out of `others`."""
    if isinstance(value, dict):
        return _texts(value["label"][1], shape[1]) or ()
    for name, other in others.items():
        of_columns = shape[0] != shape[1] or re.search("(?i)var|col", name)
        if of_columns and (labels := _texts(other, shape[1])):
            del others[name]
            return labels
    return ()


def _named_columns(part: Part, labels: tuple[str, ...]) -> Part:
    """Return the part without the columns that are labelled as something else than channels."""
    positions, units = headers.channels(labels)
    # The Unscrambler writes * for a column without a name.
    channels = list(positions) or [c for c, label in enumerate(labels) if label in ("", "*")]
    if len(channels) < max(len(labels) - _MOST_REFERENCES, 2):
        return part
    others = sorted(set(range(len(labels))) - set(channels))
    columns = part.values[:, others]
    named = dict(zip(headers.distinct_names(labels, others), columns.T, strict=True))
    axis = np.array([*positions.values()] or range(len(channels)), dtype=float)
    return replace(
        part,
        values=np.ascontiguousarray(part.values[:, channels]),
        axis=axis,
        has_axis=bool(positions),
        unit=min(units, default=None),
        references=named | part.references,
    )


def _columns(
    variables: dict[str, Any], count: int
) -> tuple[dict[str, Array], dict[str, tuple[str, ...]]]:
    """Return the reference values and labels among variables, which have `count` rows."""
    references: dict[str, Array] = {}
    labels = {}
    for name, value in variables.items():
        if (numbers := _numbers(value)) is None:
            if texts := _texts(value, count):
                labels[name] = texts
        elif len(numbers) == count and numbers.size <= count * _MOST_REFERENCES:
            columns = numbers.reshape(count, -1).T
            stated = isinstance(value, dict) and _texts(value["label"][1], len(columns))
            names = [f"{name} {n + 1}" for n in range(len(columns))] if columns[1:].size else [name]
            references |= dict(zip(stated or names, columns, strict=True))
    return references, labels


def _part(name: str, variables: dict[str, Any], layout: str | None, path: Path) -> Part:
    value = variables[name]
    values = np.atleast_2d(np.asarray(_numbers(value)))
    axis, title, by_columns = _axis_of(name, variables, layout, path)
    if axis is not None and values.shape[0] != values.shape[1]:
        by_columns = axis.size != values.shape[1]
    if by_columns:
        values = values.T
    count = len(values)
    others = {other: each for other, each in variables.items() if other not in (name, title)}
    column_labels = _column_labels(value, others, values.shape) if axis is None else ()
    references, labels = _columns(others, count)
    ids = _texts(value["label"][0], count) if isinstance(value, dict) else None
    named = headers.id_column(
        ["sample" if re.match("ObjLabels", other) else other.removesuffix("s") for other in labels]
    )
    if ids is None and named is not None:
        ids = labels.pop(list(labels)[named])
    if isinstance(value, dict) and "include" in value:
        included = [
            np.size(mode[0] if isinstance(mode, list) else mode) for mode in value["include"]
        ]
        if included != list(values.shape):
            warn(f"{path}: '{name}' marks some samples or channels as excluded, but all are read.")
    part = Part(
        values=np.ascontiguousarray(values),
        axis=np.arange(values.shape[1], dtype=float) if axis is None else axis,
        has_axis=axis is not None,
        unit=headers.unit_in(title),
        ids=ids,
        references=references,
        labels=labels,
    )
    return _named_columns(part, column_labels) if column_labels else part


def blocks(path: Path, layout: str | None) -> list[Block]:
    check_unpacked(str(path), path.stat().st_size, sum(_unpacked_sizes(path)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It remarks on every DataSet that objects are unusual.
        variables = dict(_variables(read_mat(str(path))))
    arrays = {name: a for name, value in variables.items() if (a := _numbers(value)) is not None}
    matrices = [name for name, array in arrays.items() if array.ndim == 2]
    wide = [name for name in matrices if arrays[name].shape[1] > _MOST_REFERENCES]
    usual = wide or matrices or [name for name in arrays if not _runs_one_way(arrays[name])]
    return [
        Block(name, usual == [name], partial(_part, name, variables, layout, path))
        for name in arrays
    ]
