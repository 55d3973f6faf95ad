"""Checks of a spectrum's own shape, which a model's few factors on treated spectra can miss."""

from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile
from typing import Self

import numpy as np
from msgspec.structs import replace

from calibrant.frozen import Array, Mask, Record
from calibrant.kernels.parallel import cached_rows, evenly
from calibrant.kernels.partition import Partition
from calibrant.kernels.robust import median
from calibrant.models.domain import tail_limit, upper_limit
from calibrant.preprocess.chain import Chain, apply_chain

FEWEST_CHANNELS = 16
_MOST_BINS = 100
_MOST_ROWS = 2000
_FOURTH_DIFFERENCE = np.array([1.0, -4.0, 6.0, -4.0, 1.0])
_ROUNDING = 1e-7
"""The share of the spectra's size below which a departure never counts."""
_ORDINARY = 0.9
"""Intervals widen for a band distance beyond this quantile of the calibration's own."""
_SPIKE_MARGIN = 1.5
_VARIED = 0.6


def is_flat(values: Array) -> Mask:
    """Say which spectra have one value in every channel, as a dead or saturated detector gives.

    No distance can be relied on for this: SNV or a derivative turns such a spectrum into zeros,
    which may lie in the middle of a varied calibration.
    """
    # Two channels clear most sets at little cost. An export traces one spectrum, and skips this.
    if len(values) > 1 and (np.abs(values[:, 0] - values[:, -1]) > 1e-9 * abs(values[:, 0])).all():
        return np.zeros(len(values), dtype=bool)
    highest = np.maximum.reduce(values, 1)
    # With one or two channels, equal values are ordinary.
    margin = 1e-12 * np.abs(highest) if values.shape[1] > 2 else -1
    flat: Mask = highest - np.minimum.reduce(values, 1) <= margin
    return flat


def _binned(values: Array, ones: Array) -> Array:
    """Sum runs of as many channels as `ones` has. A shorter run at the end is left out."""
    if ones.size == 1:
        return values
    bins = values.shape[1] // ones.size
    return values[:, : bins * ones.size].reshape(-1, bins, ones.size) @ ones


def _bin_width(channels: int) -> int:
    return -(-channels // _MOST_BINS)


def _roughness(values: Array) -> Array:
    """Return the size of the fourth differences. The two channels at each end are meaningless."""
    differences: Array = np.correlate(values.ravel(), _FOURTH_DIFFERENCE, "same")
    return np.abs(differences, out=differences).reshape(values.shape)


def _band_filters(bins: Array, floor: float) -> Array:
    """Return a matched filter (bins, bands) for a narrow band at every second bin.

    It gives the band's height in so far as the other bins do not lead one to expect it. It is
    blind to a parabolic baseline and to a multiple of the mean spectrum.
    """
    place = np.arange(bins.shape[1], dtype=float)
    harmless = np.column_stack([np.vander(place, 3), bins.mean(axis=0)])
    rest = np.linalg.qr(harmless, mode="complete")[0][:, 4:]
    points = bins @ rest
    variances, axes = np.linalg.eigh(points.T @ points / len(points))
    # The smaller half of the variances is too poorly known, and is raised to the median.
    middle = variances[-1 - min(len(points) - 1, variances.size) // 2]
    axes, shapes = rest @ axes, np.exp(-0.5 * (place[:, None] - place[::2]) ** 2)
    filters = axes / np.maximum(variances, max(middle, floor**2)) @ (axes.T @ shapes)
    return np.asarray(filters / np.sqrt(np.abs(np.vecdot(filters.T, shapes.T))))


class Shape(Record, frozen=True, kw_only=True):
    """Finds spikes and unknown bands in spectra that have had only the corrections `steps`.

    Both measures are divided by a spectrum's relative size if that is above 1, since a brighter
    spectrum is not a stranger one.
    """

    steps: Chain
    spike_weights: Array
    """(p,): 1 over the usual size of each channel's fourth difference."""
    filters: Array
    """(bins, 1 + bands): from the sums in bins to the relative size, then each band's height."""
    limits: Array
    """Of the highest spike and of the band distance, which is the heights' root sum of squares."""
    ordinary: float
    """The band distance up to which intervals are not widened. A typical one is near 1."""

    @cached_property
    def _ones(self) -> Array:
        return np.ones(_bin_width(self.spike_weights.size))

    @cached_property
    def _widening(self) -> tuple[Array, Array]:
        ends = np.array([self.ordinary, max(self.limits[1], self.ordinary)])
        return ends, ends / self.ordinary

    def _heights(self, values: Array) -> tuple[Array, Array]:
        """Return the bands' heights (n, bands) and the spectra's sizes."""
        found = _binned(values, self._ones).dot(self.filters)
        return found[:, 1:], np.maximum(np.abs(found[:, 0]), 1)

    def measures(self, values: Array) -> tuple[Array, Array]:
        """Return each spectrum's highest spike and its band distance."""
        heights, size = self._heights(values)
        highest = np.empty(len(values), like=values)
        for rows in cached_rows(values):
            spikes = _roughness(values[rows])
            spikes *= self.spike_weights
            np.maximum.reduce(spikes, 1, out=highest[rows])
        return highest / size, np.sqrt(np.vecdot(heights, heights)) / size

    def widening(self, distance: Array) -> Array:
        """Return the factor on intervals. It stops growing where the flag takes over."""
        return np.asarray(np.interp(distance, *self._widening))

    def shared_departure(self, values: Array) -> tuple[Mask, int] | None:
        """Say which spectra depart together, and at which channel most; None if they do not.

        The departure must be larger than a typical spectrum's own. Alike spectra always depart
        together, so the set must also vary.
        """
        heights, size = self._heights(values)
        heights = heights / size[:, None]
        some = heights[evenly(len(heights), _MOST_ROWS)]
        shared = median(some)
        if shared @ shared < 1 or median(np.linalg.norm(some - shared, axis=1)) < _VARIED:
            return None
        channel = int((2 * np.abs(shared).argmax() + 0.5) * self._ones.size)
        return heights @ shared > shared @ shared / 2, channel

    def allowing(self, spikes: Array, distances: Array) -> Self:
        """Raise the limits as far as these measures of ordinary, new spectra need.

        Band distances are scaled anew, since `shared_departure` takes a typical one to be 1.
        """
        # Real spikes among these spectra must not set the limit, so it rests on their quartiles.
        limits = _SPIKE_MARGIN * tail_limit(spikes), upper_limit(distances)
        ordinary = max(self.ordinary, float(np.quantile(distances, _ORDINARY)))
        typical = max(float(np.median(distances)), 1.0)
        return replace(
            self,
            filters=np.column_stack([self.filters[:, 0], self.filters[:, 1:] / typical]),
            limits=np.maximum(self.limits, limits) / (1, typical),
            ordinary=ordinary / typical,
        )


def _corrections(chains: Sequence[Chain]) -> Chain:
    """Return the corrections with which all chains begin."""
    shared = takewhile(
        lambda steps: steps[0].corrects and len({step.identity for step in steps}) == 1,
        zip(*chains, strict=False),
    )
    return tuple(steps[0] for steps in shared)


def _spike_weights(roughness: Array, floor: float) -> Array:
    usual = np.quantile(roughness[:, 2:-2], 0.9, axis=0)
    # Few spectra give a poor quantile, so it is at least the mean of its neighbours'.
    nearby = np.convolve(np.pad(usual, 4, mode="reflect"), np.ones(9) / 9, "valid")
    return np.pad(1 / np.maximum(np.maximum(usual, nearby), floor), 2)


def fit_shape(
    chains: Sequence[Chain], values: Array, axis: Array, folds: Partition
) -> Shape | None:
    """Return the checks for models on these fitted `chains`; None if there are too few channels."""
    steps, rows = _corrections(chains), evenly(len(values), _MOST_ROWS)
    values, codes = apply_chain(steps, values[rows], axis)[0], folds.codes[rows] % 10
    if values.shape[1] < FEWEST_CHANNELS or np.ptp(codes) == 0:
        return None
    width, floor = _bin_width(values.shape[1]), _ROUNDING * float(np.abs(values).max())
    bins = _binned(values, np.ones(width)) / width
    mean = bins.mean(axis=0) - bins.mean()
    by_size = mean / (np.quantile(np.abs(bins @ mean), 0.75) or 1.0)
    size = np.maximum(np.abs(bins @ by_size), 1)[:, None]
    bins, heights = bins / size, np.empty(bins[:, ::2].shape)
    for code in np.unique(codes):
        heights[codes == code] = bins[codes == code] @ _band_filters(bins[codes != code], floor)
    # A band's SD is about 1 in the rows that were fitted, unless the spectra have no noise.
    sds = np.maximum(np.sqrt(np.mean(heights**2, axis=0)), 1)
    filters = np.column_stack([by_size, _band_filters(bins, floor) / sds])
    roughness = _roughness(values) / size
    weights = _spike_weights(roughness, floor)
    least = Shape(
        steps=steps,
        spike_weights=weights,
        filters=filters / width,
        limits=np.array([3.0, 1.0]),
        ordinary=1.0,
    )
    return least.allowing((roughness * weights).max(axis=1), np.linalg.norm(heights / sds, axis=1))
