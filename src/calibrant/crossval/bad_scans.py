"""Scans that are far noisier than the other scans of their sample."""

import numpy as np

from calibrant.frozen import Array, Indices
from calibrant.kernels.parallel import evenly

_TIMES_USUAL = 8.0
_FEWEST_SAMPLES = 5
_COMPONENTS = 15


def _unexplained(fine: Array, rows: Indices, others: Indices) -> Array:
    """Return the sum of squares that is left of each row by the best multiple of its partner."""
    own, other = fine[rows], fine[others]
    scale = np.vecdot(own, other) / np.maximum(np.vecdot(other, other), 1e-300)
    rest = own - scale[:, None] * other
    return np.asarray(np.vecdot(rest, rest))


def noisy_scans(values: Array, samples: Indices) -> dict[int, float]:
    """Return the rows with noise or spikes that their replicates lack, over the usual noise.

    Replicates share the sample's own fine structure, so this sees noise that is hidden among the
    differences between samples.
    """
    sizes = np.bincount(samples)
    if np.sum(sizes > 1) < _FEWEST_SAMPLES or values.shape[1] < 10:
        return {}
    order = np.argsort(samples, kind="stable")
    order = order[sizes[samples[order]] > 1]
    codes, places = samples[order], np.arange(order.size)
    starts, size = np.searchsorted(codes, codes), sizes[codes]
    after, before = starts + (places - starts + np.array([[1], [-1]])) % size
    fine = np.diff(values[order], n=2, axis=1)
    noise = np.minimum(_unexplained(fine, places, after), _unexplained(fine, places, before))
    copies = noise <= 1e-20 * np.vecdot(fine, fine)
    if np.sum(~copies) < 2 * _FEWEST_SAMPLES:
        return {}
    usual = np.quantile(noise[~copies], 0.75)
    if not (bad := noise > _TIMES_USUAL**2 * usual).any():
        return {}
    # Of two scans that differ, the bad one is less like the other samples. A dark sample is
    # noisy in all its scans, and none of them is bad.
    sound = fine[~bad][evenly(int(np.sum(~bad)), 100)]
    common = np.linalg.svd(sound, full_matrices=False)[2][: min(_COMPONENTS, fine.shape[1] // 3)]
    strange = np.vecdot(fine, fine) - np.sum((fine @ common.T) ** 2, axis=1)
    bad &= strange > 4 * np.minimum(strange[after], strange[before])
    return dict(zip(order[bad].tolist(), np.sqrt(noise[bad] / usual).tolist(), strict=True))
