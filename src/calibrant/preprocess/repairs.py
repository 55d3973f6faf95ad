"""Repairs of what the instrument or the conditions added: spikes, steps, shifts, interference.

References
----------
EPO: Roger, Chauchard and Bellon-Maurel (2003), Chemom. Intell. Lab. Syst. 66, 191.
"""

import math
from typing import Annotated, ClassVar, Self

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.lib.stride_tricks import sliding_window_view

from calibrant import axis as axes
from calibrant.errors import DataError, counted
from calibrant.frozen import Array, Indices, Mask
from calibrant.kernels.group_spread import class_means
from calibrant.kernels.parallel import cached_rows, evenly
from calibrant.kernels.products import less_product, principal_axes
from calibrant.preprocess.step import Step

_MOST_ROWS = 500
"""So many spectra are enough to learn what is usual."""
_SPIKE_REACH = 3
"""Channels on each side of a running median, and so the widest spike."""
_SPLICE_REACH = 5
_SPLICE_HEIGHT = 8
"""A join is a step this many times those around it."""
_INTERFERENCE_SHARE, _MOST_INTERFERENCES = 0.999, 10


def _some(values: Array) -> Array:
    return values[evenly(len(values), _MOST_ROWS)]


def _mirrored(values: Array, reach: int) -> Array:
    """Return the values with `reach` more channels at each end, mirrored about the last one."""
    return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(reach, reach)], mode="reflect")


def _around(values: Array, reach: int) -> Array:
    """Return (p, 2 reach + 1): each channel among its neighbours."""
    return sliding_window_view(_mirrored(values, reach), 2 * reach + 1)


def _spikes(values: Array, limits: Array) -> Mask:
    """Mark the values that lie further than the `limits` from the running median.

    Those are further than that from most of their window, on one side, which needs no sorting.
    """
    wide, low, high = _mirrored(values, _SPIKE_REACH), values - limits, values + limits
    below, above = np.zeros((2, *values.shape), dtype=np.int8)
    for start in range(2 * _SPIKE_REACH + 1):
        if start != _SPIKE_REACH:
            neighbours = wide[:, start : start + values.shape[1]]
            below += (neighbours < low).view(np.int8)
            above += (neighbours > high).view(np.int8)
    return np.asarray(np.maximum(below, above) > _SPIKE_REACH)


def _interpolate(values: Array, spiked: Mask, axis: Array) -> None:
    """Replace each run of `spiked` values by a line between its neighbours, or by the only one."""
    rows, channels = np.divmod(np.flatnonzero(spiked), axis.size)
    starts = np.flatnonzero(np.diff(rows * (axis.size + 1) + channels, prepend=-2) > 1)
    sizes = np.diff(starts, append=rows.size)
    left, right = (np.repeat(channels[starts] + step, sizes) for step in (-1, sizes))
    left, right = np.where(left < 0, right, left), np.where(right == axis.size, left, right)
    rows, channels, left, right = np.array([rows, channels, left, right])[:, right >= 0]
    share = (axis[channels] - axis[left]) / np.where(left < right, axis[right] - axis[left], 1)
    values[rows, channels] = values[rows, left] + share * (values[rows, right] - values[rows, left])


class Despike(Step, frozen=True, tag="despike"):
    """Replace spikes of up to three channels by a straight line between their neighbours.

    A spike lies further from the running median than `threshold` times the change from channel to
    channel that is usual at that place, so the calibration's own sharp bands stay.
    """

    learns: ClassVar[bool] = True
    corrects: ClassVar[bool] = True
    threshold: Annotated[float, msgspec.Meta(ge=1, le=1e6)] = 4.0
    usual: Array | None = None

    def fit(self, values: Array, axis: Array, y: Array | None = None) -> Self:
        usual = np.zeros(axis.size)
        for part in axes.segments(axis):
            own = _some(values)[:, part]
            changes = np.zeros(own.shape[::-1])
            np.subtract(own[:, 1:].T, own[:, :-1].T, out=changes[1:])
            np.abs(changes, out=changes).partition(quartile := 3 * len(own) // 4)
            usual[part] = _around(changes[:, quartile], _SPIKE_REACH).max(axis=1)
        return replace(self, usual=usual)

    def apply(self, values: Array, axis: Array) -> Array:
        assert self.usual is not None
        treated = np.array(values, order="C")
        for part in axes.segments(axis):
            own, limits = treated[:, part], self.threshold * self.usual[part]
            spiked = np.concatenate([_spikes(own[rows], limits) for rows in cached_rows(own)])
            if spiked.any():
                _interpolate(own, spiked, axis[part])
        return treated

    def pull_back(self, gradient: Array, spectrum: Array, axis: Array) -> Array:
        return gradient  # Sensitivities are taken at a spectrum without spikes.

    def __str__(self) -> str:
        return "despiked"


def _less(values: Array, measures: Array, shapes: Array) -> Array:
    """Subtract each of the `shapes` (k, p), in the amount that its row of `measures` finds."""
    return less_product(values, values @ measures.T, shapes)


def _joins(values: Array, axis: Array) -> Array:
    """Return the last position before each step that most of the spectra have."""
    if axis.size < 4 * _SPLICE_REACH:
        return np.empty(0)
    steps = np.median(np.abs(np.diff(_some(values), 3)), axis=0)
    around = _around(steps, 2 * _SPLICE_REACH)
    usual = np.median(around, axis=1) + 1e-9 * np.abs(_some(values)).max()
    last = 1 + np.flatnonzero((steps > _SPLICE_HEIGHT * usual) & (steps == around.max(axis=1)))
    at_gaps = [part.stop - 1 for part in axes.segments(axis)]
    return axis[np.setdiff1d(last, at_gaps)]


class Splice(Step, frozen=True, tag="splice"):
    """Remove the steps where detectors join, by moving each stretch to meet its neighbour.

    A join lies after each position in `at`; if there are none, `fit` finds them. The stretch with
    the most channels stays where it is.
    """

    learns: ClassVar[bool] = True
    linear: ClassVar[bool] = True
    corrects: ClassVar[bool] = True
    at: tuple[float, ...] = ()
    joins: Array | None = None

    def fit(self, values: Array, axis: Array, y: Array | None = None) -> Self:
        fitted = replace(self, joins=np.unique(self.at) if self.at else _joins(values, axis))
        fitted.matrices(axis)
        return fitted

    def matrices(self, axis: Array) -> tuple[Array, Array]:
        """Return (joins, p) twice: what measures each step, and the channels that it moves."""
        assert self.joins is not None
        cuts = [0, *np.searchsorted(axis, self.joins, "right").tolist(), axis.size]
        if np.diff(cuts).min() < 2 and self.joins.size:
            raise DataError(
                f"A splice needs 2 channels on each side, but the spectra have "
                f"{axes.describe(axis, None)}. Give positions well inside them."
            )
        measures, moved = np.zeros((2, self.joins.size, axis.size))
        for join, cut in enumerate(cuts[1:-1]):
            before = slice(max(cuts[join], cut - _SPLICE_REACH), cut)
            after = slice(cut, min(cuts[join + 2], cut + _SPLICE_REACH))
            for side, sign in ((before, -1), (after, 1)):
                # These weights give the height at the join of the side's least-squares line.
                centred = axis[side] - (middle := axis[side].mean())
                slope = ((axis[cut - 1] + axis[cut]) / 2 - middle) / (centred @ centred)
                measures[join, side] = sign * (1 / centred.size + slope * centred)
            moved[join, cut:] = 1
        return measures, moved - moved[:, [cuts[int(np.diff(cuts).argmax())]]]

    def apply(self, values: Array, axis: Array) -> Array:
        measures, moved = self.matrices(axis)
        return _less(values, measures, moved)

    def pull_back(self, gradient: Array, spectrum: Array, axis: Array) -> Array:
        measures, moved = self.matrices(axis)
        return _less(gradient, moved, measures)

    def __str__(self) -> str:
        return "splice correction"


def _moved(values: Array, shifts: Array) -> Array:
    """Read each row `shifts` channels further on, by cubic interpolation. The ends are repeated."""
    whole, nodes = np.floor(shifts).astype(np.intp), (-1, 0, 1, 2)
    share, margin = shifts - whole, int(np.abs(whole).max(initial=0)) + 2
    weights = np.array(
        [math.prod((share - other) / (n - other) for other in nodes if other != n) for n in nodes]
    )
    first, last = (values[:, [end]].repeat(margin, axis=1) for end in (0, -1))
    wide = np.hstack([first, values, last])
    read = sliding_window_view(wide, values.shape[1] + 3, axis=1)
    around = sliding_window_view(
        read[np.arange(len(values)), margin + whole - 1], values.shape[1], 1
    )
    return np.asarray(np.einsum("kn,nkp->np", weights, around))


class Align(Step, frozen=True, tag="align"):
    """Shift each spectrum, by at most `most` channels, until its slopes match the mean's best."""

    learns: ClassVar[bool] = True
    corrects: ClassVar[bool] = True
    most: Annotated[int, msgspec.Meta(ge=1, le=200)] = 3
    reference: Array | None = None

    def fit(self, values: Array, axis: Array, y: Array | None = None) -> Self:
        # The first mean is blurred by the shifts themselves.
        values = _some(values)
        rough = replace(self, reference=values.mean(axis=0))
        return replace(self, reference=rough.apply(values, axis).mean(axis=0))

    def shifts(self, values: Array, axis: Array) -> Array:
        """Return how many channels each spectrum lies above the reference."""
        assert self.reference is not None
        longest = max(part.stop - part.start for part in axes.segments(axis))
        if (most := min(self.most, (longest - 8) // 2)) < 1:  # Too few channels would overlap.
            return np.zeros(len(values))
        reach = most + 1
        inner = np.zeros(axis.size - 1, dtype=bool)
        for part in axes.segments(axis):
            inner[part.start + reach : max(part.stop - 1 - reach, 0)] = True
        places = np.flatnonzero(inner)
        shapes = np.diff(self.reference)[places - np.arange(-reach, reach + 1)[:, None]]
        shapes -= shapes.mean(axis=1, keepdims=True)
        shapes /= np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-300
        # The product with a spectrum's slopes, written as one with the spectrum itself.
        weights = np.zeros((len(shapes), axis.size))
        weights[:, places + 1] = shapes
        weights[:, places] -= shapes
        matches = values @ weights.T
        best = 1 + matches[:, 1:-1].argmax(axis=1)
        low, top, high = np.take_along_axis(matches, best[:, None] + [-1, 0, 1], axis=1).T
        bend = 2 * top - low - high  # The top of a parabola through these three is the shift.
        peak = best - reach + (high - low) / np.where(bend > 0, 2 * bend, np.inf)
        return np.asarray(np.where(top > 0, peak.clip(-most, most), 0))

    def apply(self, values: Array, axis: Array) -> Array:
        shifts, treated = self.shifts(values, axis), np.empty(values.shape)
        for part in axes.segments(axis):
            for rows in cached_rows(values):
                treated[rows, part] = _moved(values[rows, part], shifts[rows])
        return treated

    def __str__(self) -> str:
        return "aligned"


class EPO(Step, frozen=True, tag="epo"):
    """External parameter orthogonalisation: remove the `directions` of a measured interference."""

    linear: ClassVar[bool] = True
    corrects: ClassVar[bool] = True
    directions: Array
    """(components, p), orthonormal."""

    @classmethod
    def of(cls, values: Array, samples: Indices | None, components: int | None = None) -> Self:
        """Find the directions in which spectra of the same `samples` differ.

        Without `samples`, `values` are themselves differences or spectra of the interference.
        """
        if samples is not None:
            values = values - class_means(values, samples)[samples]
        squares, directions = principal_axes(values, np.zeros(values.shape[1]), 1)
        if not squares.size:
            raise DataError(
                "The interference spectra do not differ. Give scans of the same samples under "
                "different conditions."
            )
        enough = np.searchsorted(np.cumsum(squares), _INTERFERENCE_SHARE * np.sum(values**2)) + 1
        count = components or min(int(enough), _MOST_INTERFERENCES)
        return cls(directions[: min(count, max(values.shape[1] - 1, 1))])

    def apply(self, values: Array, axis: Array) -> Array:
        return _less(values, self.directions, self.directions)

    def pull_back(self, gradient: Array, spectrum: Array, axis: Array) -> Array:
        return self.apply(gradient, axis)

    def __str__(self) -> str:
        return f"EPO ({counted(len(self.directions), 'component')})"
