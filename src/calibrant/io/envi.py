"""ENVI cubes and spectral libraries: a text header beside a bare array."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant import axis as axes
from calibrant.errors import DataError, listing, warn
from calibrant.frozen import Array, Frozen, Indices, Mask
from calibrant.inputs import tracks_inputs
from calibrant.io.envi_names import DATA_ENDINGS, header_beside
from calibrant.io.headers import unit_in
from calibrant.io.options import (
    MOST_CHANNELS,
    MOST_FILE_BYTES,
    MOST_LINE_CHARACTERS,
    MOST_VALUES,
    check_limit,
)
from calibrant.io.part import Part
from calibrant.io.source import library_errors, opening
from calibrant.spectra import folded, readable

_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_DIGITS_LOST = 5e-6
_BYTE_ORDERS = {0: "<", 1: ">"}
_REQUIRED = ("lines", "samples", "bands", "data type", "interleave")
_BRACED_OR_COMMENT = re.compile(r"(\{[^{}]*\})|^[ \t]*;.*", re.MULTILINE)
_ENTRY = re.compile(r"^([^=\n]+)=(\s*\{[^{}]*\}|.*)", re.MULTILINE)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Cube(Frozen):
    """An image of spectra that stays on disk.

    Attributes
    ----------
    shape
        Lines, pixels in a line, and channels, without those that the header lists as bad.
    has_axis
        False where the header lists no wavelengths, and `axis` only counts the channels.
    names
        Of the spectra, in a spectral library.
    header
        Every entry of the header file, as text, by its name in lower case.

    Examples
    --------
    >>> calibrant.open_cube("cube.hdr").read_lines(0, 2).shape
    (2, 4, 100)
    """

    path: Path
    shape: tuple[int, int, int]
    axis: Array
    has_axis: bool
    unit: str | None
    names: tuple[str, ...] | None
    header: dict[str, str]
    _dtype: np.dtype[Any]
    _offset: int
    _interleave: str
    _gains: Array
    _offsets: Array
    _divisor: float
    _ignored: float | None
    _stored_axis: Array
    _good: Mask

    def __repr__(self) -> str:
        size = f"{self.shape[0]} lines of {self.shape[1]} pixels"
        return f"Cube({self.path.name}: {size}; {axes.describe(self.axis, self.unit)})"

    def read_lines(self, start: int, stop: int) -> Array:
        """Return lines `start` up to `stop` as (lines, pixels, channels), in physical units.

        The header's "data ignore value" becomes NaN.
        """
        return self.physical(self.stored_lines(start, stop))

    def stored_lines(self, start: int, stop: int) -> NDArray[Any]:
        """Return the same lines as the numbers that the file holds."""
        lines, pixels, channels = *self.shape[:2], self._good.size
        start, stop, _ = slice(start, stop).indices(lines)
        count = max(stop - start, 0)
        check_limit(str(self.path), count * pixels * channels, MOST_VALUES, "values")
        # BSQ keeps each channel's image apart; the others keep a line together.
        runs = channels if self._interleave == "bsq" else 1
        stored = np.empty((runs, count * pixels * channels // runs), self._dtype)
        line_bytes = pixels * channels // runs * self._dtype.itemsize
        with opening(self.path), self.path.open("rb") as file:
            for run, target in enumerate(stored):
                file.seek(self._offset + (run * lines + start) * line_bytes)
                if file.readinto(target.view("u1").data) != target.nbytes:
                    raise DataError(f"{self.path} was cut short while being read. Copy it again.")
        if self._interleave == "bsq":
            stored = stored.reshape(channels, count, pixels).transpose(1, 2, 0)
        elif self._interleave == "bil":
            stored = stored.reshape(count, channels, pixels).transpose(0, 2, 1)
        stored = stored.reshape(count, pixels, channels)
        return stored if self.axis.size == channels else stored[..., self._good]

    def check_good(self, used: Mask) -> None:
        """Refuse if any of the channels that are `used` is listed as bad."""
        if self.axis.size == self._good.size and (bad := self.axis[used & ~self._good]).size:
            raise DataError(
                f"{self.path}: the model uses channels that the header lists as bad "
                f"({listing(f'{position:g}' for position in bad)}). Build it without them, "
                "with `ranges`."
            )

    def suited_to(self, axis: Array) -> "Cube":
        """Return the cube with its bad channels too, as NaN, if `axis` has those."""
        if not self.axis.size < axis.size == self._good.size:
            return self
        return replace(self, shape=(*self.shape[:2], axis.size), axis=self._stored_axis)

    def physical(self, stored: NDArray[Any]) -> Array:
        """Convert what `stored_lines` returned."""
        values = stored.astype(float, order="C")
        if self._ignored is not None:
            values[_matches(stored, self._ignored)] = np.nan
        own = self._good if self.axis.size < self._good.size else slice(None)
        values[..., ~self._good[own]] = np.nan
        if (self._gains != 1).any() or self._offsets.any() or self._divisor != 1:
            values *= self._gains[own]
            values += self._offsets[own]
            values /= self._divisor
        return values


def _matches(stored: NDArray[Any], ignored: float) -> Mask:
    """Say which values are the ignored one, which a header gives with few digits."""
    if stored.dtype.kind != "f":
        return np.asarray(stored == ignored)
    with np.errstate(over="ignore"):
        low, high = sorted((ignored * (1 - _DIGITS_LOST), ignored * (1 + _DIGITS_LOST)))
        return np.asarray((stored >= low) & (stored <= high))


def _data_beside(header: Path) -> Path:
    for ending in (*DATA_ENDINGS, *map(str.upper, DATA_ENDINGS)):
        if (path := header.with_name(header.stem + ending)).is_file():
            return path
    raise DataError(f"{header} has no data file, such as {header.stem}.img. Put the two together.")


def _listed(text: str) -> list[str]:
    return [item.strip() for item in text.strip("{} \r\n").split(",") if item.strip()]


def _entries(header: Path) -> dict[str, str]:
    check_limit(str(header), header.stat().st_size, MOST_LINE_CHARACTERS, "bytes")
    text = _BRACED_OR_COMMENT.sub(r"\1", header.read_text("utf-8-sig", "replace"))
    if not text.startswith("ENVI") or text.count("{") != text.count("}"):
        raise ValueError("the header does not start with ENVI, or a brace is not closed")
    entries = {folded(name): value.strip() for name, value in _ENTRY.findall(text)}
    if missing := [f"'{name}'" for name in _REQUIRED if name not in entries]:
        raise ValueError(f"the header does not state {listing(missing)}")
    return entries


def _is_library(entries: Mapping[str, str]) -> bool:
    return "spectral library" in entries.get("file type", "").lower()


def _layout(header: Path, entries: Mapping[str, str]) -> tuple[tuple[int, int, int], str]:
    """Return the lines, pixels and channels, and how they are interleaved."""
    lines, pixels, channels = (int(entries[name]) for name in ("lines", "samples", "bands"))
    interleave = entries["interleave"].lower()
    if _is_library(entries):
        pixels, channels, interleave = 1, pixels, "bip"
    check_limit(str(header), channels, MOST_CHANNELS, "channels")
    if min(lines, pixels, channels) < 1 or interleave not in ("bsq", "bil", "bip"):
        raise ValueError("its size or interleave is not valid")
    return (lines, pixels, channels), interleave


def _number_type(header: Path, entries: Mapping[str, str]) -> np.dtype[Any]:
    kind, order = int(entries["data type"]), int(entries.get("byte order", 0))
    if kind not in _TYPES or order not in _BYTE_ORDERS:
        raise ValueError(f"data type {kind} in byte order {order} is no kind of real number")
    dtype = np.dtype(_BYTE_ORDERS[order] + _TYPES[kind])
    if "byte order" not in entries and dtype.itemsize > 1:
        warn(f"{header} states no byte order. That of PCs (0) is assumed.")
    return dtype


@tracks_inputs
def open_cube(path: str | os.PathLike[str]) -> Cube:
    """Open an ENVI cube, reading no pixels.

    Parameters
    ----------
    path
        Its header or its data file.

    Returns
    -------
    Cube

    Examples
    --------
    >>> calibrant.open_cube("cube.hdr").shape
    (3, 4, 100)
    """
    given = Path(path)
    if (header := header_beside(given)) is None:
        raise DataError(f"{given} has no ENVI header ({given.stem}.hdr). Put the two together.")
    with library_errors(header, "ENVI"), opening(header):
        entries = _entries(header)
        data = _data_beside(header) if given == header else given
        (lines, pixels, channels), interleave = _layout(header, entries)
        dtype = _number_type(header, entries)
        offset = int(entries.get("header offset", 0))
        size = offset + lines * pixels * channels * dtype.itemsize
        check_limit(str(data), size, MOST_FILE_BYTES, "bytes")
        if data.stat().st_size != size or offset < 0:
            raise ValueError(f"{data.name} has {data.stat().st_size} bytes, and should have {size}")

        def by_channel(name: str, default: Array) -> Array:
            listed = np.array(_listed(entries[name]), dtype=float) if name in entries else default
            if listed.size != channels:
                raise ValueError(f"'{name}' lists {listed.size} values for {channels} channels")
            return listed

        names = tuple(_listed(entries.get("spectra names", "")))
        ignored = entries.get("data ignore value")
        axis = by_channel("wavelength", np.arange(channels, dtype=float))
        if not (good := by_channel("bbl", np.ones(channels)) != 0).any():
            raise ValueError("it lists every channel as bad")
        # These gains give reflectance by themselves; the others then give radiance.
        reflectance = "data reflectance gain values" in entries
        scaling = "data reflectance" if reflectance else "data"
        divisor = 1 if reflectance else float(entries.get("reflectance scale factor", 1))
        return Cube(
            path=data,
            shape=(lines, pixels, int(good.sum())),
            axis=axis[good],
            has_axis="wavelength" in entries,
            unit=unit_in(entries.get("wavelength units", "")),
            names=names if len(names) == lines * pixels else None,
            header=entries,
            _dtype=dtype,
            _offset=offset,
            _interleave=interleave,
            _gains=by_channel(f"{scaling} gain values", np.ones(channels)),
            _offsets=by_channel(f"{scaling} offset values", np.zeros(channels)),
            _divisor=divisor or 1.0,
            _stored_axis=axis,
            _good=good,
            _ignored=None if ignored is None else float(ignored),
        )


def _measured_channels(cube: Cube, missing: Mask, library: bool) -> Indices:
    """Return the channels to keep, given which values the first spectra lack."""
    lacking = missing.all(axis=0)
    # A library keeps its spectra, unless that costs most of the channels.
    if library and missing.any(axis=0).mean() <= 0.5:
        lacking = missing.any(axis=0)
    if lacking.any():
        named = listing(f"{position:g}" for position in cube.axis[lacking])
        warn(f"{cube.path}: channels that lack values are left out: {named}.")
    return np.flatnonzero(~lacking)


def cube_parts(cube: Cube, size: int | None) -> Iterator[Part]:
    """Yield a cube's pixels line by line, about `size` at a time, without those that lack data."""
    lines, pixels, channels = cube.shape
    library = _is_library(cube.header)
    step = max(size // pixels, 1) if size and not library else lines
    kept, stem = None, readable(cube.path.stem)

    def name(place: int) -> str:
        return (
            cube.names[place]
            if cube.names
            else f"{stem}#{place // pixels + 1}:{place % pixels + 1}"
        )

    for start in range(0, lines, step):
        values = cube.read_lines(start, start + step).reshape(-1, channels)
        missing = np.isnan(values)
        if kept is None and (filled := ~missing.all(axis=1)).any():
            kept = _measured_channels(cube, missing[filled], library)
        if kept is not None and kept.size < channels:
            values, missing = values[:, kept], missing[:, kept]
        if (incomplete := missing.any(axis=1)).any():
            left_out = (np.flatnonzero(incomplete) + start * pixels).tolist()
            which = f": {listing(map(name, left_out))}" if library else ""
            warn(f"{cube.path}: spectra that hold no data in some channel are left out{which}.")
            values = values[~incomplete]
        if ids := list(map(name, (np.flatnonzero(~incomplete) + start * pixels).tolist())):
            axis = cube.axis[kept]
            yield Part(values=values, axis=axis, has_axis=cube.has_axis, unit=cube.unit, ids=ids)
