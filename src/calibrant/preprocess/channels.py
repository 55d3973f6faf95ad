"""Steps that treat or choose channels one by one."""

import math
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from calibrant import axis as axes
from calibrant.errors import DataError, SpectrumError
from calibrant.frozen import Array, Indices, Mask
from calibrant.kernels.pca import unit_variance
from calibrant.preprocess.step import Step


class Centre(Step, frozen=True, tag="centre"):
    """Subtract the mean spectrum. Every model centres by itself; this is for other uses."""

    learns: ClassVar[bool] = True
    linear: ClassVar[bool] = True
    mean: Array | None = None

    def fit(self, values: Array, axis: Array, y: Array | None = None) -> Self:
        return replace(self, mean=values.mean(axis=0))

    def apply(self, values: Array, axis: Array) -> Array:
        assert self.mean is not None
        return values - self.mean

    def __str__(self) -> str:
        return "centred"


class ChannelWeights(Step, frozen=True):
    """A step that multiplies each channel by a number that it learns."""

    learns: ClassVar[bool] = True
    linear: ClassVar[bool] = True
    multipliers: Array | None = None

    def apply(self, values: Array, axis: Array) -> Array:
        assert self.multipliers is not None
        return values * self.multipliers

    def pull_back(self, gradient: Array, spectrum: Array, axis: Array) -> Array:
        return self.apply(gradient, axis)


class Scale(ChannelWeights, frozen=True, tag="scale"):
    """Divide each channel by its SD (divisor n - 1). A constant channel becomes zero."""

    def fit(self, values: Array, axis: Array, y: Array | None = None) -> Self:
        return replace(self, multipliers=unit_variance(values))

    def __str__(self) -> str:
        return "scaled to unit variance"


class Absorbance(Step, frozen=True, tag="absorbance"):
    """Convert transmittance or reflectance to log10(`full_scale` / value)."""

    corrects: ClassVar[bool] = True
    full_scale: float = 1.0

    def apply(self, values: Array, axis: Array) -> Array:
        if values.min() <= 0:
            row, channel = np.argwhere(values <= 0)[0]
            raise SpectrumError(
                row,
                f"has a transmittance of {values[row, channel]:g} at channel {axis[channel]:g}, "
                "which has no absorbance. Leave that range or that sample out.",
            )
        treated = self.full_scale / values
        return np.log10(treated, out=treated)

    def pull_back(self, gradient: Array, spectrum: Array, axis: Array) -> Array:
        return -gradient / (spectrum * math.log(10))

    def __str__(self) -> str:
        return "absorbance"


@lru_cache(maxsize=32)
def _bins(axis_bytes: bytes, width: int) -> tuple[Indices, Indices]:
    """Return each bin's first channel and its size. No bin reaches across a gap in the axis."""
    axis = np.frombuffer(axis_bytes)
    starts = np.concatenate([np.arange(s.start, s.stop, width) for s in axes.segments(axis)])
    return starts, np.diff(starts, append=axis.size)


class Bin(Step, frozen=True, tag="bin"):
    """Replace each run of `width` neighbouring channels by its mean, at its middle channel."""

    linear: ClassVar[bool] = True
    width: Annotated[int, msgspec.Meta(ge=1)] = 2

    def apply(self, values: Array, axis: Array) -> Array:
        starts, sizes = _bins(axis.tobytes(), self.width)
        if (sizes[:-1] != self.width).any():
            return np.asarray(np.add.reduceat(values, starts, axis=1) / sizes)
        # Where no gap shortens a bin, a product is several times quicker for narrow bins.
        sums, last = np.empty((len(values), sizes.size), like=values), starts[-1]
        runs = values[:, :last].reshape(len(values), sizes.size - 1, self.width)
        np.matmul(runs, np.ones(self.width), out=sums[:, :-1])
        sums[:, -1] = values[:, last:].sum(axis=1)
        sums /= sizes
        return sums

    def pull_back(self, gradient: Array, spectrum: Array, axis: Array) -> Array:
        sizes = _bins(axis.tobytes(), self.width)[1]
        return np.repeat(gradient / sizes, sizes)

    def output_axis(self, axis: Array) -> Array:
        starts, sizes = _bins(axis.tobytes(), self.width)
        return axis.take(starts + (sizes - 1) // 2)

    def __str__(self) -> str:
        return f"means of {self.width} channels"


class ChannelSelection(Step, frozen=True):
    """A step that keeps some of the channels."""

    linear: ClassVar[bool] = True
    corrects: ClassVar[bool] = True

    def kept(self, axis: Array) -> Mask:
        raise NotImplementedError

    def apply(self, values: Array, axis: Array) -> Array:
        # Copying whole runs is quicker than picking channels, however the values are laid out.
        return np.hstack([values[:, :0], *(values[:, run] for run in axes.runs(self.kept(axis)))])

    def pull_back(self, gradient: Array, spectrum: Array, axis: Array) -> Array:
        slopes = np.zeros(axis.size)
        slopes[self.kept(axis)] = gradient
        return slopes

    def output_axis(self, axis: Array) -> Array:
        return axis[self.kept(axis)]


class Ranges(ChannelSelection, frozen=True, tag="ranges"):
    """Keep the channels inside any of the ranges, ends included."""

    ranges: tuple[tuple[float, float], ...]

    def kept(self, axis: Array) -> Mask:
        kept = np.zeros(axis.size, dtype=bool)
        for ends in self.ranges:
            kept |= (axis >= min(ends)) & (axis <= max(ends))
        return kept

    def fit(self, values: Array, axis: Array, y: Array | None = None) -> Self:
        # An end may pass the last channel by one step, as "850 to 1050" does for 850 to 1048.
        step = np.diff(axis).max(initial=0) * (1 + axes.ROUNDING)
        for ends in self.ranges:
            inside = axis[0] - step <= min(ends) and max(ends) <= axis[-1] + step
            if not (inside and Ranges((ends,)).kept(axis).any()):
                raise DataError(
                    f"The range {ends[0]:g} to {ends[1]:g} lies outside the spectra "
                    f"({axes.describe(axis, None)}) or between two channels. "
                    "Give a range within them, in the same unit."
                )
        return self

    def __str__(self) -> str:
        return " and ".join(f"{min(ends):g}–{max(ends):g}" for ends in self.ranges)


def as_window(ranges: Any) -> tuple[Ranges, ...]:
    """Return the step that keeps a user's pairs of ends; no step if there are none."""
    try:
        ends = np.array(ranges, dtype=float).reshape(-1, 2).tolist()
    except (TypeError, ValueError) as error:
        raise DataError(f"Cannot use the ranges {ranges!r}. Give [(1100, 1800), ...].") from error
    return (Ranges(tuple(map(tuple, ends))),) if ends else ()
