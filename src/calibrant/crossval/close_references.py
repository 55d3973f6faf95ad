"""Scans of one sample that each have a reference analysis of their own, and nothing else shared."""

import numpy as np

from calibrant.crossval.folds import link
from calibrant.crossval.likeness import gaps
from calibrant.frozen import Array, Indices
from calibrant.kernels.parallel import evenly, pieces

_CLOSE = 0.35
"""Of the references' SD. Unrelated samples are as close in about one case in five."""
_MOSTLY = 0.6
_FARTHEST = 3
"""Scans of one sample seldom lie further apart than this many times the usual nearest distance."""
_NEIGHBOURS = 6
_TESTED = 100
_MOST_COMPARED = 4000
"""Beyond this many rows, comparing all pairs takes longer than a search in a tree."""
_COMPONENTS, _CANDIDATES = 8, 18
_PART = 50


def _smallest(distances: Array, count: int) -> Indices:
    if count == 1:
        return np.asarray(distances.argmin(axis=1, keepdims=True))
    return np.argpartition(distances, count - 1, axis=1)[:, :count].copy()


def _nearest(points: Array, rows: Indices, count: int) -> Indices:
    """Return the `count` nearest other points of each of `rows`, in no order."""
    halves, found = np.vecdot(points, points) / 2, []
    for part in (rows[each] for each in pieces(rows.size, _PART)):
        distances = points[part] @ points.T
        np.subtract(halves, distances, out=distances)
        distances[np.arange(part.size), part] = np.inf
        found.append(_smallest(distances, count))
    return np.concatenate(found)


def _neighbours(points: Array) -> Indices:
    """Return each point's nearest others (n, 6).

    In a large set they are picked from those that are near in the leading components, since scans
    of one sample are near in every projection.
    """
    rows = np.arange(len(points))
    if rows.size <= _MOST_COMPARED:
        return _nearest(points, rows, _NEIGHBOURS)
    from scipy.spatial import KDTree

    leading = points @ np.linalg.eigh(points.T @ points)[1][:, -_COMPONENTS:]
    tree, found = KDTree(leading), np.empty((rows.size, _NEIGHBOURS), dtype=np.intp)
    # In the tree's own order, successive searches read the same parts of the memory.
    for part in (tree.indices[each] for each in pieces(rows.size, _PART)):
        near = np.asarray(tree.query(leading[part], _CANDIDATES, eps=2)[1])
        distances = np.where(near == part[:, None], np.inf, gaps(points, part[:, None], near))
        found[part] = np.take_along_axis(near, _smallest(distances, _NEIGHBOURS), axis=1)
    return found


def by_close_references(y: Array, forms: list[Array]) -> Indices | None:
    """Return groups of neighbouring spectra with nearly equal references, if most rows have one.

    `forms` are the spectra without what `y` explains. Among different samples, the nearest in
    these has an unrelated reference value.
    """
    rows = np.arange(y.size)
    some, close = rows[evenly(y.size, _TESTED)], _CLOSE * np.nanstd(y)
    steps = [np.abs(y[_nearest(points, some, 1)[:, 0]] - y[some]) for points in forms]
    shares = [np.mean((step > 0) & (step <= close)) for step in steps]
    if shares[best := int(np.argmax(shares))] < _MOSTLY:
        return None
    near = _neighbours(forms[best])
    # Repeated analyses seldom differ by over five times their median difference.
    limit = max(close, 5 * np.median(steps[best][steps[best] <= close]))
    joined = (np.abs(y[near] - y[:, None]) <= limit) & (near[near] == rows[:, None, None]).any(2)
    distances = np.column_stack([gaps(forms[best], rows, each) for each in near.T])
    nearest = distances.min(axis=1, keepdims=True)
    joined &= distances <= np.maximum(_FARTHEST**2 * np.median(nearest), nearest)
    codes = rows
    while True:
        lowest = np.minimum(codes, np.where(joined, codes[near], y.size).min(axis=1))
        if np.array_equal(lowest, codes):
            return link(y.size, [codes])
        codes = lowest[lowest]
