"""How spectra vary around the means of their own classes."""

import numpy as np

from calibrant.frozen import Array, Indices
from calibrant.kernels.eigen import eigenvectors
from calibrant.kernels.partition import Partition
from calibrant.kernels.robust import median


def group_sums(values: Array, groups: Indices) -> Array:
    """Sum `values` (..., n) over the rows that share a number in `groups`."""
    order = np.argsort(groups, kind="stable")
    starts = np.unique(groups[order], return_index=True)[1]
    return np.add.reduceat(values[..., order], starts, axis=-1)


def class_means(x: Array, classes: Indices) -> Array:
    """Return the mean (classes, p) of each class that has rows, in the order of their numbers."""
    sizes = np.bincount(classes)
    return np.divide(group_sums(x.T, classes).T, sizes[sizes > 0, None], order="C")


def components_above_noise(squares: Array, df: int, p: int) -> int:
    """Count the principal components that white noise cannot explain.

    `squares` are the nonzero sums of squares of `p` channels with `df` degrees of freedom. The
    threshold is a multiple of the median singular value (Gavish and Donoho 2014, IEEE Trans. Inf.
    Theory 60, 5040).
    """
    rank, aspect = min(df, p), min(df, p) / max(df, p)
    multiple = ((0.56 * aspect - 0.95) * aspect + 1.82) * aspect + 1.43
    middle = median(np.concatenate([squares[:rank], np.zeros(max(0, rank - squares.size))]))
    return int(np.count_nonzero(squares > multiple**2 * middle))


def left_out_residuals(
    within: Array, classes: Indices, folds: Partition, k: int
) -> tuple[Array, Indices]:
    """Return each row's Q while its fold is left out, and the rows then left in its class.

    `within` (n, p) is centred on the class means. Each fold finds its own means and its own `k`
    components. Q is NaN where a fold takes a whole class.
    """
    if k and len(within) < within.shape[1]:
        within = np.asarray(np.linalg.qr(within.T, mode="r")).T  # The same, in n dimensions.
    # A cell is one class's part of one fold. Leaving it out moves the class's mean.
    _, cells, sizes = np.unique(
        folds.codes * (classes.max() + 1) + classes, return_inverse=True, return_counts=True
    )
    others = np.bincount(classes)[classes] - sizes[cells]
    centred = group_sums(within.T, cells).T[cells] / np.maximum(others, 1)[:, None]
    centred += within
    if k:
        products = within.T @ within
        for rows in map(folds.held_out, range(len(folds))):
            own = centred[rows]
            axes = eigenvectors(products - within[rows].T @ own, k)[1]
            centred[rows] = own - own @ axes @ axes.T
    return np.where(others > 0, np.vecdot(centred, centred), np.nan), others


def separating_channels(within: Array, gaps: Array, most: int, least_gain: float) -> Indices:
    """Choose channels one at a time, each to minimise the sum of 1 / D² over pairs of classes.

    D is the Mahalanobis distance across each of `gaps` (pairs, p) under the covariance of
    `within` (n, p), so the closest pairs count most. After two channels the choice stops once
    the sum would fall by less than the share `least_gain`.
    """
    within, gaps = within.copy(), gaps.copy()
    initial = np.vecdot(within.T, within.T)
    chosen: list[int] = []
    apart, best = np.full((len(gaps), 1), 1 / len(within) ** 2), np.inf
    while len(chosen) < most:
        squares = np.vecdot(within.T, within.T)
        free = squares > 1e-9 * initial
        added = apart + gaps**2 / np.where(free, squares, np.inf)
        cost = np.where(free, (1 / added).sum(axis=0), np.inf)
        channel = int(cost.argmin())
        if not free.any() or (len(chosen) >= 2 and cost[channel] > (1 - least_gain) * best):
            break
        chosen.append(channel)
        apart, best = added[:, [channel]], cost[channel]
        slopes = within[:, channel] @ within / squares[channel]
        gaps -= np.outer(gaps[:, channel], slopes)
        within -= np.outer(within[:, channel], slopes)
    return np.sort(np.array(chosen, dtype=np.intp))
