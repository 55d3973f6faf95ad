"""Whether the scans of a sample agree, and which of them is the stray one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from calibrant.frozen import Array, Indices, Mask
from calibrant.kernels.distributions import chi2_quantile, normal_quantile, t_quantile

FALSE_ALARMS = 0.01
"""The share of sound samples that the check may flag, over all targets."""
_NEGLIGIBLE = 0.2
"""A departure below this share of the expected RMSEP does not matter to a mean."""


@dataclass(frozen=True, eq=False)
class ScanValues:
    """One target's prediction for each scan; NaN where it was withheld."""

    values: Array
    expected_rmsep: float
    stated_sd: float | None
    """The laboratory's repeatability SD, if it gave one."""


def _quantiles(quantile: Callable[[Array, Array], Array], p: Array, df: Indices) -> Array:
    """Work out each distinct quantile only once, since thousands of scans share a few."""
    distinct, places = np.unique(pairs := p + 1j * df, return_inverse=True)
    return quantile(distinct.real, distinct.imag)[places.reshape(pairs.shape)]


def _pooled_limit(departures: Array, samples: Indices, counts: Indices, alpha: Array) -> Array:
    """Return each scan's limit by Student's t, from the scatter of all other sound scans."""
    squares = np.bincount(samples, departures**2) * (counts - 1) / np.maximum(counts, 1)
    df = np.maximum(counts - 1, 0)
    replicated = df > 0
    usual, most = _quantiles(chi2_quantile, np.array([[0.5], [0.9999]]), np.maximum(df, 1))
    sound = squares <= np.median((squares / usual)[replicated]) * most
    others = squares @ sound + (squares * ~sound)[samples] - departures**2
    others_df = df @ sound + (df * ~sound)[samples] - 1
    known = np.maximum(others_df, 1)
    limit = _quantiles(t_quantile, 1 - alpha / 2, known) * np.sqrt(np.maximum(others, 0) / known)
    return np.where(others_df > 0, limit, np.inf)


def _excess(target: ScanValues, samples: Indices, kept: Mask, rate: float) -> Array:
    """Return how far each kept scan lies from its sample's other scans, over the limit."""
    kept = kept & np.isfinite(target.values)
    counts = np.bincount(samples, kept).astype(np.intp)
    if counts.max() < 2:
        return np.zeros(samples.size)
    means = np.bincount(samples, np.where(kept, target.values, 0)) / np.maximum(counts, 1)
    size = np.maximum(counts[samples], 2)
    # So scaled, a sound scan's departure has the SD of a single scan.
    departures = np.where(kept, target.values - means[samples], 0) * np.sqrt(size / (size - 1))
    alpha = rate / np.where(size > 2, size, 1)
    normal = normal_quantile(1 - alpha / 2)
    if target.stated_sd:
        return np.asarray(np.abs(departures) / (normal * target.stated_sd))
    # The scatter of scans is part of the expected error, and so cannot exceed it.
    least, most = _NEGLIGIBLE * target.expected_rmsep, normal * target.expected_rmsep
    limit = np.clip(_pooled_limit(departures, samples, counts, alpha), least, most)
    return np.asarray(np.abs(departures) / limit)


def check_scans(
    targets: Sequence[ScanValues], samples: Indices, spiked: Mask | bool = False
) -> tuple[Mask, Mask]:
    """Return the stray scans, and the samples whose scans disagree without a clear stray.

    A sample's furthest scan is set aside until the rest agree, so long as they are the majority.
    A `spiked` scan is a stray whatever its value, unless most of its sample's scans are so.
    """
    sizes = np.bincount(samples)
    stray, disagree = np.zeros(samples.size, bool) | spiked, np.zeros(sizes.size, bool)
    stray &= (2 * np.bincount(samples, stray) <= sizes)[samples]
    while True:
        kept, rate = ~stray & ~disagree[samples], FALSE_ALARMS / len(targets)
        excess = np.max([_excess(each, samples, kept, rate) for each in targets], axis=0)
        furthest = np.lexsort([excess, samples])[np.cumsum(sizes) - 1]
        if not (failing := excess[furthest] > 1).any():
            return stray & ~disagree[samples], disagree
        stray[furthest[failing]] = True
        disagree |= failing & (2 * np.bincount(samples, stray) >= sizes)
