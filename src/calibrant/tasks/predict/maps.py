"""Concentration and flag maps of an ENVI cube, predicted a few lines at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import SpectrumError
from calibrant.frozen import Array, Mask
from calibrant.io.conversion import spectra_from
from calibrant.io.envi import Cube
from calibrant.io.options import ReadingOptions
from calibrant.io.part import Part
from calibrant.io.raster import Raster
from calibrant.kernels.parallel import pieces, spread
from calibrant.models.calibration import FLAGS, Calibration
from calibrant.preprocess.channels import ChannelSelection
from calibrant.spectra import Source
from calibrant.tasks.model import Model

Layers: TypeAlias = tuple[NDArray[np.float32], NDArray[np.uint8]]
"""One target's (lines, pixels, 3) of value, lower and upper end, and its (lines, pixels) flags."""

PIXEL_FLAGS = FLAGS[:6]
"""A pixel's byte has no room for the checks of shape, which count as a spectral residual."""
MAP_FLAGS = (*PIXEL_FLAGS, "no data")
NO_DATA = 1 << len(PIXEL_FLAGS)
_LONGEST_SIDE = 2000
"""Of a picture, in pixels. A larger map is thinned for it."""

_BLOCK = 1_000_000
"""Values read and predicted at a time; at least one line."""
_BLOCKS_AT_ONCE = 32


def _used(calibration: Calibration, axis: Array) -> Mask:
    """Return the channels that a calibration looks at."""
    chains = [calibration.domain.steps, *(member.candidate.steps for member in calibration.members)]
    firsts = [(*calibration.standardisation, *chain, None)[0] for chain in chains]
    kept = [
        s.kept(axis) if isinstance(s, ChannelSelection) else np.ones(axis.size, bool)
        for s in firsts
    ]
    return np.asarray(np.any(kept, axis=0))


def _layers(calibration: Calibration, values: Array, axis: Array, valid: Mask) -> Layers:
    """Predict the `valid` rows. Those that cannot be treated, or overflow, have no data either."""
    rows = np.flatnonzero(valid)
    ends = np.full((valid.size, 3), np.nan, np.float32)
    flags = np.full(valid.size, NO_DATA, np.uint8)
    while rows.size:
        own = values if rows.size == valid.size else values[rows]
        try:
            estimate = calibration.predict(own, axis)
        except SpectrumError as error:
            # Drop all rows without an absorbance at once: one by one would take hours.
            treatable = own[:, _used(calibration, axis)].min(axis=1) > 0
            treatable[error.row] = False
            rows = rows[treatable]
            continue
        ends[rows] = np.column_stack([estimate.value, estimate.lower, estimate.upper])
        flags[rows] = estimate.flag_bits % NO_DATA | 2 * (estimate.flag_bits >= NO_DATA)
        break
    lost = ~np.isfinite(ends).all(axis=1)
    ends[lost], flags[lost] = np.nan, NO_DATA
    return ends, flags


@dataclass(frozen=True, eq=False)
class Mapper:
    """Predicts a cube's stored lines. On a cluster, every worker has one."""

    model: Model
    cube: Cube
    options: ReadingOptions

    def on_model_axis(self, values: Array) -> Array:
        cube = self.cube
        part = Part(values=values, axis=cube.axis, has_axis=cube.has_axis, unit=cube.unit)
        source = Source(name=cube.path.name, sha256="")
        spectra = spectra_from(part, ("",) * len(values), (source,), self.options)
        return self.model.values_of(spectra, self.options.resample)

    @cached_property
    def unused(self) -> Mask:
        """The cube's channels that no target looks at, where a gap therefore does no harm."""
        axis, size = self.model.axis, self.cube.axis.size
        used = np.any([_used(each, axis) for each in self.model.content.calibrations], axis=0)
        level = self.on_model_axis(np.ones((1, size)))
        if used.all():
            return np.zeros(size, dtype=bool)
        shifted = (
            self.on_model_axis(1 + np.eye(part.stop - part.start, size, part.start))
            for part in pieces(size, _BLOCK // size)
        )
        return np.concatenate([(np.abs(n - level)[:, used] < 1e-9).all(axis=1) for n in shifted])

    def predict(self, stored: NDArray[Any]) -> list[Layers]:
        lines, pixels, channels = stored.shape
        with np.errstate(all="ignore"):
            values = self.cube.physical(stored).reshape(-1, channels)
            values[:, self.unused] = values[:, self.unused.argmin(), None]
            low, high = values.min(axis=1), values.max(axis=1)
            # A flat spectrum is a dead or a saturated pixel.
            valid = np.isfinite(high - low) & ((low < high) | ((~self.unused).sum() < 3))
            if self.options.to_signal == "absorbance" != self.options.signal:
                valid &= low > 0
            values[~valid] = 1
            values, axis = self.on_model_axis(values), self.model.axis
            found = [_layers(each, values, axis, valid) for each in self.model.content.calibrations]
        return [(e.reshape(lines, pixels, 3), f.reshape(lines, pixels)) for e, f in found]

    def blocks(self) -> Sequence[slice]:
        """Return the cube's lines, in parts that are predicted at once."""
        lines, pixels, channels = self.cube.shape
        return pieces(lines, _BLOCK // (pixels * max(channels, 20 * len(self.model.targets))))

    def predict_locally(self, blocks: Sequence[slice]) -> Iterator[list[Layers]]:
        def work(lines: slice) -> list[Layers]:
            return self.predict(self.cube.stored_lines(lines.start, lines.stop))

        for part in pieces(len(blocks), _BLOCKS_AT_ONCE):
            yield from spread(work, blocks[part])


class TargetMaps:
    """One target's maps, which grow on disk. Their files will be named after `stem`."""

    def __init__(self, calibration: Calibration, pixels: int, stem: str) -> None:
        self.target = name = calibration.target
        self.unit, self.stem = calibration.unit, stem
        self.values = Raster(pixels, (name, f"{name}_lower", f"{name}_upper"), "<f4")
        self.flags = Raster(pixels, (f"{name}_flags",), "u1")
        self.tally, self.total = np.zeros(NO_DATA + 1, np.intp), 0.0
        """The count of pixels with each combination of flags; the sum of unflagged values."""

    def append(self, ends: NDArray[np.float32], flags: NDArray[np.uint8]) -> None:
        self.values.append(ends)
        self.flags.append(flags)
        self.tally += np.bincount(flags.ravel(), minlength=self.tally.size)
        self.total += float(ends[flags == 0, 0].sum(dtype=float))

    @property
    def mean(self) -> float:
        """Of all pixels without a flag."""
        return float(self.total / self.tally[0]) if self.tally[0] else np.nan

    @cached_property
    def thinned(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The values and the flags, small enough for a picture."""
        step = -(-max(self.values.lines, self.values.pixels) // _LONGEST_SIDE)
        return self.values.thinned(step), self.flags.thinned(step)

    def count(self, flag: int) -> int:
        return int(self.tally[np.arange(self.tally.size) >> flag & 1 == 1].sum())

    @property
    def predicted(self) -> int:
        return int(self.tally[:NO_DATA].sum())

    @property
    def flagged(self) -> int:
        return int(self.tally[1:NO_DATA].sum())

    @cached_property
    def typical(self) -> NDArray[Any]:
        """The values without a flag; all of them, if there are none such."""
        values, flags = self.thinned
        return np.asarray(values[flags == 0 if (flags == 0).any() else flags != NO_DATA], float)

    @cached_property
    def scale(self) -> tuple[float, float]:
        ends = np.quantile(self.typical, [0.005, 0.995]) if self.typical.size else np.zeros(2)
        return float(ends[0]), float(ends[1])
