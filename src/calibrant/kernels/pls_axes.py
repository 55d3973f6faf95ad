"""The route for very many folds: sample space, turned to the principal axes so XX' is diagonal.

There a held-out row is a unit vector, which is removed before any factor. Its part outside the
axes takes one more coordinate, from which its scores are read at the end.
"""

import numpy as np

from calibrant.frozen import Array, Indices
from calibrant.kernels import pls
from calibrant.kernels.arrays import EPSILON
from calibrant.kernels.parallel import Each, cores, shared_cores, spread
from calibrant.kernels.pls_problem import BATCH, FoldProblem
from calibrant.kernels.products import rounding_level, unit_scores


def _recentred(n: int, rows: Indices, values: Array) -> Array:
    """Shift held-out `values` (folds, m, ...) halfway to their fold's own centre, in place.

    Dropping rows H and re-centring takes G'G off the cross-products, where G is H shifted so.
    Shifting G again gives the rows as their fold's model sees them.
    """
    if rows.shape[1] == 1:
        values *= np.sqrt(n / (n - 1))
        return values
    size = (rows >= 0).sum(axis=1)[:, None, None]
    values[rows < 0] = 0
    values += (np.sqrt(n / (n - size)) - 1) / size * values.sum(axis=1, keepdims=True)
    values[rows < 0] = 0
    return values


def _orthogonal(held: Array) -> tuple[Array, Array]:
    """Return leverages (folds, m), largest last, and the turns that make `held` orthogonal."""
    products = held @ held.mT
    if held.shape[1] == 1:
        return products[:, 0], np.ones(products.shape)
    return np.linalg.eigh(products)


def on_principal_axes(problem: FoldProblem) -> None:
    n, p = problem.x.shape
    shares = cores() if len(problem.folds) * min(n, p) > BATCH else 1
    if n <= p:
        _fit_folds(problem, spread, shares)
        return
    # The cores are taken from the start, since BLAS's threads stay busy long after a product.
    with shared_cores(shares > 1) as each:
        _fit_folds(problem, each, shares)


def _fit_folds(problem: FoldProblem, each: Each, shares: int) -> None:
    n, count = len(problem.y), problem.count
    squares, scores = unit_scores(problem.x, problem.mean, count + 5, each, shares)
    if not (rank := squares.size):
        problem.imprecise[:] = True
        return
    along, floor = problem.y.T @ scores, rounding_level(squares.sum(), problem.mean, n)

    def fit(rows: Indices) -> None:
        folds, size = rows.shape
        held, held_y = (_recentred(n, rows, values[rows]) for values in (scores, problem.y))
        leverages, turn = _orthogonal(held)
        if size > 1:
            held, held_y = turn.mT @ held, turn.mT @ held_y
        outside = np.sqrt(np.maximum(1 - leverages, EPSILON))[..., None]
        first = np.concatenate([held, outside * np.eye(size)], axis=-1)
        residual = np.empty((folds, len(along), rank + size))
        residual[..., :rank] = along
        residual[..., rank:] = ((held_y - held @ along.T) / outside).mT
        diagonal = np.zeros(residual.shape)  # In full, which multiplies quicker than one row.
        diagonal[..., :rank] = squares
        factors = pls.extract_factors(residual, count, None, diagonal.__mul__, first)
        own = _recentred(n, rows, turn @ (factors.directions[..., rank:].mT / -outside))
        # A leverage above 1 is a weight that rounding leaves to the held-out rows. It matters
        # most where they are nearly alone in some direction.
        weight = np.maximum(leverages[:, -1:] - 1, 10 * EPSILON)
        exact = factors.squares > 1e8 * weight * (factors.squares + (own**2).sum(axis=1))
        real = factors.informative(floor, problem.y_squares) & (np.arange(count) < rank)
        problem.store(rows, own, factors.regress(real, factors.exceed(floor) & exact))

    each(fit, list(problem.folds.batches(BATCH // rank, 20 * BATCH // rank, shares)))
