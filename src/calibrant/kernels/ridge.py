"""Ridge and kernel ridge regression: one eigendecomposition serves every penalty and fold.

Hoerl and Kennard (1970), Technometrics 12, 55.
"""

from functools import partial

import numpy as np

from calibrant.frozen import Array
from calibrant.kernels.arrays import EPSILON
from calibrant.kernels.parallel import cached_rows
from calibrant.kernels.partition import Partition
from calibrant.kernels.pca import each_fold
from calibrant.kernels.products import SAFE_SQUARED, principal_axes, project, smaller_products


def _shrunk(penalties: Array, squares: Array, scores: Array, covariances: Array) -> Array:
    """Return (penalties, m, responses): the regression on `scores` (m, k) at each penalty."""
    return np.asarray(scores @ (covariances / (squares + penalties[:, None])[..., None]))


def _by_hat_blocks(scores: Array, y: Array, penalties: Array, folds: Partition) -> Array:
    """Held-out residuals are (I - H)⁻¹ of the fitted ones, over each fold's block of the hat H."""
    n, rank = scores.shape
    squares = np.einsum("nk,nk->k", scores, scores)
    basis = scores
    basis /= np.sqrt(squares)
    kept = penalties[:, None] / (squares + penalties[:, None])
    along = basis.T @ y
    # At full rank nothing lies outside the components, and its rounding error would exceed `kept`.
    outside = float(rank < n - 1)
    residuals = np.einsum("nk,lkr->lnr", basis, kept[..., None] * along, optimize=True)
    residuals += outside * (y - basis @ along)
    for rows in folds.batches(2000, 2_000_000 // (penalties.size * max(rank, 1))):
        real, size = rows >= 0, rows.shape[1]
        held = basis[rows] * real[..., None]
        rest = outside * (np.eye(size) - held @ held.mT - (real[:, None] & real[..., None]) / n)
        if size == 1:
            solved = (
                residuals[:, rows] / (kept @ (held[:, 0] ** 2).T + rest[:, 0, 0])[..., None, None]
            )
        else:
            weighted = held * np.sqrt(kept)[:, None, None, :]
            blocks = weighted @ weighted.mT + rest + np.eye(size) * ~real[:, None]
            solved = np.linalg.solve(blocks, residuals[:, rows])
        residuals[:, rows[real]] = solved[:, real]
    predicted: Array = y - residuals
    return predicted


def cross_validate_ridge(scores: Array, y: Array, penalties: Array, folds: Partition) -> Array:
    """Return held-out predictions (penalties, n, responses), with an unpenalised intercept.

    `scores` (n, rank) are the centred data's principal components; they are overwritten.
    """
    (n, rank), y_mean = scores.shape, y.mean(axis=0)
    y = y - y_mean
    blocks = penalties.size * np.sum(folds.sizes**2.0 * (rank + folds.sizes))
    if blocks <= len(folds) * (6 * rank**3 + 400 * rank**2) or n == len(folds):
        return np.asarray(_by_hat_blocks(scores, y, penalties, folds) + y_mean)
    return np.asarray(each_fold(scores, y, folds, partial(_shrunk, penalties)) + y_mean)


def principal_scores(
    x: Array, mean: Array, smallest_penalty: float, products: Array | None = None
) -> tuple[Array, Array]:
    """Return all principal components' scores and axes, accurate enough for the penalty."""
    products = smaller_products(x, mean) if products is None else products
    squares, axes = principal_axes(x, mean, 1, None, products)
    if squares.size and smallest_penalty < 1e-9 * squares[0] > squares[-1]:
        _, axes = principal_axes(x, mean, min(x.shape), None, products)
    scores = project(x, mean, axes[: len(x) - 1])
    scores -= scores.mean(axis=0)
    return scores, axes[: len(x) - 1]


def penalised_solutions(matrix: Array, sides: Array, penalties: Array) -> Array:
    """Return ([sides,] m, penalties), with each penalty put on the diagonal of `matrix` in turn."""
    diagonal, solved = matrix.diagonal().copy(), []
    for penalty in penalties:
        np.fill_diagonal(matrix, diagonal + penalty)
        solved.append(np.linalg.solve(matrix, sides))
    np.fill_diagonal(matrix, diagonal)
    return np.transpose(solved)


def ridge_coefficients(
    x: Array, y: Array, mean: Array, penalties: Array, products: Array | None = None
) -> Array:
    """Return the coefficients (penalties, p, responses), from the `smaller_products` if given."""
    y, wide = y - y.mean(axis=0), len(x) < x.shape[1]
    products = smaller_products(x, mean) if products is None else products
    # One penalty that keeps the cross-products well conditioned needs no eigenvectors.
    if penalties.size == 1 and penalties[0] > SAFE_SQUARED * np.trace(products):
        weights = penalised_solutions(products, y, penalties).T[0] if wide else y
        combined = np.sum([weights[r].T @ (x[r] - mean) for r in cached_rows(x)], axis=0).T
        return combined[None] if wide else penalised_solutions(products, combined, penalties).T
    scores, axes = principal_scores(x, mean, penalties.min(), products)
    return _shrunk(penalties, (scores**2).sum(axis=0), axes.T, scores.T @ y)


def shrunken_shares(products: Array, penalty: float) -> Array:
    """Return how much of a parameter each component of `products` counts for, largest last."""
    squares = np.linalg.eigvalsh(products)
    squares[squares < 10 * EPSILON * squares[-1]] = 0
    return np.asarray(squares / (squares + penalty))
