"""Replicates among rows that have the very same reference values.

Different samples share a value too: zeros, rounded results, the levels of a design. So the
spectra must be alike as well, in what the references do not explain.
"""

from collections.abc import Iterator

import numpy as np

from calibrant.crossval.folds import join_pairs
from calibrant.crossval.likeness import MOST_ROWS, Proposal, gaps
from calibrant.crossval.replicates import renumbered
from calibrant.frozen import Array, Indices, Mask
from calibrant.kernels.distances import squared_distances
from calibrant.kernels.parallel import evenly, pieces

_MOST_PAIRS = 1_000_000
_LEAST_REACH = 8
"""A row is compared with at least this many rows of its value on each side, in two orders."""

_ALONE = 1 / 3
"""A lone pair is a repeat if it is within this share of the distance to any other row."""

_BY_CHANCE = 0.2
"""Nearest neighbours show replicates if chance explains at most this share of them."""

_FEWEST_NEAREST = 10
_ROWS_TRIED = 2000


def _candidates(ties: Proposal, points: Array, limit: float) -> Iterator[Indices]:
    """Yield pairs (2, k) of rows of one level that may lie within the squared distance `limit`."""
    levels, few = ties.codes, np.ascontiguousarray(points[:, ::8])
    reach, orders = max(_LEAST_REACH, _MOST_PAIRS // len(points)), [ties.order]
    if ties.sizes.max() > reach:
        orders.append(np.lexsort((points[:, points.var(axis=0).argmax()], levels)))
    for order in orders:
        for lag in range(1, min(reach + 1, ties.sizes.max())):
            pairs = np.array([order[:-lag], order[lag:]])
            pairs = pairs[:, levels[pairs[0]] == levels[pairs[1]]]
            # A few coordinates rule out many pairs, at a small part of the cost.
            pairs = pairs[:, gaps(few, *pairs) <= limit]
            yield np.sort(pairs[:, gaps(points, *pairs) <= limit], axis=0)


def _to_other_values(points: Array, levels: Indices, rows: Indices) -> Array:
    """Return the squared distance from each of `rows` to the nearest of some of other levels."""
    nearest, others = np.empty(rows.size), evenly(len(points), MOST_ROWS)
    for part in pieces(rows.size, 2000):
        squares = squared_distances(points[rows[part]], points[others])
        squares[levels[rows[part], None] == levels[others]] = np.inf
        nearest[part] = squares.min(axis=1)
    return nearest


def _ranks(pairs: Indices, squares: Array) -> Indices:
    """Return (2, k): how many of the pairs of each row are closer than this one."""
    rows = pairs.ravel()
    order = np.lexsort((np.tile(squares, 2), rows))
    ranks = np.arange(rows.size) - np.searchsorted(rows[order], rows[order])
    return ranks[np.argsort(order)].reshape(2, -1)


def _spacing(ties: Proposal, points: Array) -> float:
    """Return the usual squared distance from a row to its nearest of another value."""
    rows = np.arange(len(points))[evenly(len(points), 200)]
    return float(np.median(_to_other_values(points, ties.codes, rows)))


def by_neighbours(ties: Proposal, points: Array, known: Indices) -> Indices:
    """Join to the `known` samples the rows of one level of `ties` that lie closest together."""
    if len(points) > 2 * _ROWS_TRIED:
        # Some whole levels show whether a large set has enough replicates to matter.
        places = np.random.default_rng(0).permutation(ties.sizes.size)[ties.codes]
        order = np.argsort(places, kind="stable")
        within = np.arange(order.size) - np.searchsorted(places[order], places[order])
        rows = order[within < _ROWS_TRIED // 10][:_ROWS_TRIED]
        some = _by_neighbours(
            Proposal(renumbered(places[rows])), points[rows], np.arange(rows.size)
        )
        if some.max() > 0.98 * rows.size:
            return known
    return _by_neighbours(ties, points, known)


def _by_neighbours(ties: Proposal, points: Array, known: Indices) -> Indices:
    if ties.sizes.size < 3 or ties.usual_size == 1:
        return known
    n, spacing = len(points), _spacing(ties, points)
    found = np.hstack(list(_candidates(ties, points, 4 * spacing)))
    pairs = np.array(np.divmod(np.unique(found[0] * n + found[1]), n))
    squares, rows = gaps(points, *pairs), np.unique(pairs)
    other = np.full(n, np.inf)
    other[rows] = _to_other_values(points, ties.codes, rows)
    nearest, ranks = other[pairs].min(axis=0), _ranks(pairs, squares)

    # How often chance alone gives a row a nearest neighbour of its own value.
    peers, compared = ties.sizes[ties.codes] - 1, len(points[evenly(n, MOST_ROWS)])
    chance = peers / (peers + compared * (1 - peers / n))
    close = squares * np.maximum(1, 10 * chance[pairs[0]]) ** 2 < _ALONE**2 * np.minimum(
        nearest, spacing
    )
    leading: Mask = (squares < other[pairs]) & (chance[pairs] < _BY_CHANCE)
    counts = np.bincount(pairs[leading], minlength=n)
    expected = chance[chance < _BY_CHANCE].sum()
    if np.count_nonzero(counts) >= max(_FEWEST_NEAREST, expected / _BY_CHANCE):
        # The set has replicates. Those that are certain show how many, and how far apart.
        others = int(np.quantile(counts[counts > 0], 0.75))
        limit = np.quantile(squares[leading.any(axis=0)], 0.9)
        throughout = np.count_nonzero(counts) >= n / 2
        near = squares <= (3 * limit if throughout else np.minimum(limit, nearest))
        few = peers[pairs[0]] <= 3 * others + 2
        close |= near & (few | (ranks.max(axis=0) < others))
    return join_pairs(known, *pairs[:, close])


def whole_groups(found: Proposal, in_turn: bool) -> Indices:
    """Return groups that were shown to be samples, but for those large enough to hold several.

    If their rows follow one another (`in_turn`), and most have one size, these are cut to it.
    """
    sizes, several = found.sizes[found.codes], np.sort(found.sizes[found.sizes > 1])
    size, within = several[several.size // 4], np.argsort(found.order) - found.starts[found.codes]
    regular = np.mean(several % size == 0) >= 0.8
    largest = 2 * found.usual_size if in_turn and not regular else 2 * size - 1
    part = np.where(sizes <= largest, 0, within)
    if in_turn and regular:
        part = np.where(sizes % size == 0, within // size, part)
    return found.codes * found.codes.size + part
