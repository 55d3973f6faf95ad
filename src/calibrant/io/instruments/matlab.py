"""MATLAB files, with plain variables or Eigenvector DataSet objects."""

import struct
import warnings
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pymatreader import read_mat

from calibrant.errors import DataError, listing, warn
from calibrant.frozen import Array
from calibrant.io import headers
from calibrant.io.instruments import Block
from calibrant.io.options import MOST_UNPACKED_BYTES, check_limit
from calibrant.io.part import Part

_COMPRESSED = 15
_MOST_REFERENCES = 32
"""A matrix with a row per spectrum and no more columns than this holds reference values."""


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
    return np.asarray(value, dtype=float) if usable and value.size else None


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


def _axis_of(name: str, variables: dict[str, Any], path: Path) -> tuple[Array | None, str]:
    """Return the axis of a matrix, and the text that describes the axis."""
    value = variables[name]
    if isinstance(value, dict):
        scale, title = value["axisscale"][1][:2]
        if isinstance(scale, list):
            scale, title = scale[0], title[0]
        return _numbers(scale), str(title)
    vectors = {
        other: vector
        for other, candidate in variables.items()
        if other != name and (vector := _numbers(candidate)) is not None
        if vector.ndim == 1 and vector.size in value.shape and _runs_one_way(vector)
    }
    named = [other for other in vectors if headers.names_axis(other.rpartition(".")[2])]
    fitting = named or [other for other in vectors if vectors[other].size == value.shape[-1]]
    if len(fitting) > 1:
        raise DataError(f"{path}: {listing(fitting)} could each be the axis. Keep only one.")
    return (vectors[fitting[0]], fitting[0]) if fitting else (None, "")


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


def _part(name: str, variables: dict[str, Any], path: Path) -> Part:
    value = variables[name]
    values = np.atleast_2d(np.asarray(_numbers(value)))
    axis, title = _axis_of(name, variables, path)
    if axis is not None and axis.size != values.shape[1]:
        values = values.T
    count = len(values)
    others = {other: each for other, each in variables.items() if other not in (name, title)}
    references, labels = _columns(others, count)
    ids = _texts(value["label"][0], count) if isinstance(value, dict) else None
    named = headers.id_column([other.removesuffix("s") for other in labels])
    if ids is None and named is not None:
        ids = labels.pop(list(labels)[named])
    if isinstance(value, dict) and "include" in value:
        included = [
            np.size(mode[0] if isinstance(mode, list) else mode) for mode in value["include"]
        ]
        if included != list(values.shape):
            warn(f"{path}: '{name}' marks some samples or channels as excluded, but all are read.")
    return Part(
        values=np.ascontiguousarray(values),
        axis=np.arange(values.shape[1], dtype=float) if axis is None else axis,
        has_axis=axis is not None,
        unit=headers.unit_in(title),
        ids=ids,
        references=references,
        labels=labels,
    )


def blocks(path: Path) -> list[Block]:
    check_limit(str(path), sum(_unpacked_sizes(path)), MOST_UNPACKED_BYTES, "bytes when unpacked")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It remarks on every DataSet that objects are unusual.
        variables = dict(_variables(read_mat(str(path))))
    arrays = {name: a for name, value in variables.items() if (a := _numbers(value)) is not None}
    matrices = [name for name, array in arrays.items() if array.ndim == 2]
    wide = [name for name in matrices if arrays[name].shape[1] > _MOST_REFERENCES]
    usual = wide or matrices or [name for name in arrays if not _runs_one_way(arrays[name])]
    return [Block(name, usual == [name], partial(_part, name, variables, path)) for name in arrays]
