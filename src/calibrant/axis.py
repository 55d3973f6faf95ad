"""The spectral axis: comparing two axes, finding gaps, and resampling."""

import numpy as np

from calibrant.errors import DataError
from calibrant.frozen import Array, Indices, Mask

ROUNDING = 0.05
"""Two positions are one channel if they differ by at most this share of the local spacing."""

GAP = 2.5
"""A step this many times the steps around it is a gap, which no filter may cross."""


def describe(axis: Array, unit: str | None) -> str:
    """Return "100 channels, 850 to 1048 nm"."""
    return f"{axis.size} channels, {axis.min():g} to {axis.max():g} {unit or ''}".rstrip()


def tolerance(ascending: Array) -> Array:
    """Return how far each channel's position may be off by rounding alone."""
    if ascending.size < 2:
        return np.full(ascending.size, 1e-6 * np.abs(ascending).sum())
    steps = np.diff(ascending)
    return ROUNDING * np.minimum(np.append(steps[0], steps), np.append(steps, steps[-1]))


def match(axis: Array, wanted: Array) -> Indices | None:
    """Return the columns of `axis` in the order of `wanted`, or None if the axes differ."""
    if axis.size != wanted.size:
        return None
    order, wanted_order = np.argsort(axis), np.argsort(wanted)
    ascending = wanted[wanted_order]
    if np.any(np.abs(axis[order] - ascending) > tolerance(ascending)):
        return None
    columns = np.empty_like(order)
    columns[wanted_order] = order
    return columns


def segments(axis: Array) -> list[slice]:
    """Split a monotonic axis at its gaps."""
    steps = np.abs(np.diff(axis))
    if steps.size < 2:
        return [slice(0, axis.size)]
    # A local median, because spacing drifts along an axis converted between nm and cm-1.
    around = np.lib.stride_tricks.sliding_window_view(np.pad(steps, 3, mode="reflect"), 7)
    median = np.sort(around, axis=1)[:, 3]  # np.median would import numpy.ma, which is slow.
    cuts = [0, *(np.flatnonzero(steps > GAP * median) + 1).tolist(), axis.size]
    return [slice(cuts[i], cuts[i + 1]) for i in range(len(cuts) - 1)]


def runs(chosen: Mask) -> list[slice]:
    """Return each run of neighbouring `chosen` channels."""
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).tolist()
    return list(map(slice, edges[::2], edges[1::2]))


def covers(ascending: Array, wanted: Array, slack: Array) -> Mask:
    """Say which `wanted` positions lie between the ends, give or take `slack`, and in no gap."""
    covered = np.zeros(wanted.size, dtype=bool)
    for part in segments(ascending):
        first, last = part.start, part.stop - 1
        low, high = ascending[first] - slack[first], ascending[last] + slack[last]
        covered |= (wanted >= low) & (wanted <= high)
    return covered


def measured(axis: Array, wanted: Array) -> Mask:
    """Say which of the `wanted` positions lie within what `axis` has measured."""
    return covers(ascending := np.sort(axis), wanted, tolerance(ascending))


def resample(values: Array, axis: Array, wanted: Array) -> Array:
    """Interpolate rows of `values` linearly onto `wanted`, never beyond what was measured."""
    order = np.argsort(axis)
    ascending = axis[order]
    if not (within := measured(axis, wanted)).all() or axis.size < 2:
        raise DataError(
            f"Cannot resample from {describe(axis, None)} onto {describe(wanted, None)}: "
            f"{wanted[np.argmin(within)]:g} lies outside the measured range. "
            "Measure the whole range, or build the model on a narrower one."
        )
    right = np.clip(np.searchsorted(ascending, wanted), 1, axis.size - 1)
    share = np.clip((wanted - ascending[right - 1]) / np.diff(ascending)[right - 1], 0, 1)
    return values[:, order[right - 1]] * (1 - share) + values[:, order[right]] * share
