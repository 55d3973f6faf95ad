"""From spectra to samples. `groups` numbers each row's sample from 0, as `link` does."""

from itertools import pairwise

import numpy as np

from calibrant.crossval.statistics import Validation
from calibrant.frozen import Array, Indices, Mask
from calibrant.kernels.group_spread import class_means


def _is_counting(groups: Indices) -> bool:
    """Say whether each row is a group of its own, in order: the usual case, and a quick one."""
    return bool((groups[1:] > groups[:-1]).all())


def first_rows(groups: Indices) -> Indices:
    """Return each group's first row."""
    if _is_counting(groups):
        return np.arange(groups.size)
    return np.unique(groups, return_index=True)[1]


def group_count(groups: Indices) -> int:
    """Return how many groups have rows, after some may have been left out."""
    return int(np.count_nonzero(np.bincount(groups)))


def in_groups_of(rows: Mask, groups: Indices) -> Mask:
    """Say which rows share a group with any of `rows`."""
    return np.bincount(groups, rows)[groups] > 0


def group_means(values: Array, groups: Indices) -> Array:
    """Return each group's mean of `values`, (n,) or (n, p)."""
    if values.ndim == 1:
        return np.bincount(groups, values) / np.bincount(groups)
    return values if np.array_equal(groups, np.arange(len(values))) else class_means(values, groups)


def known_means(values: Array, groups: Indices) -> Array:
    """Return each group's mean of the `values` (n,) that are not NaN; NaN if all are."""
    known = ~np.isnan(values)
    counts = np.bincount(groups, known)
    return np.bincount(groups, np.where(known, values, 0)) / np.where(counts, counts, np.nan)


def renumbered(groups: Indices) -> Indices:
    """Number from 0 again, after some groups were left out."""
    if _is_counting(groups):
        return np.arange(groups.size)
    return np.unique(groups, return_inverse=True)[1]


def sample_means(spectra: Validation, groups: Indices) -> Validation:
    """Return one reference value and one prediction per sample."""
    return Validation(
        reference=group_means(spectra.reference, groups),
        predicted=group_means(spectra.predicted, groups),
    )


def repeated(groups: Indices) -> list[Indices]:
    """Return the rows of each group that has several."""
    rows = np.flatnonzero(np.bincount(groups)[groups] > 1)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    edges = [*np.flatnonzero(np.diff(groups[rows], prepend=-1)).tolist(), rows.size]
    return [rows[start:stop] for start, stop in pairwise(edges)]
