"""Principal components, and regression on them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import numpy as np

from calibrant.frozen import Array
from calibrant.kernels.arrays import EPSILON, TINY
from calibrant.kernels.eigen import eigenvectors
from calibrant.kernels.parallel import cached_rows, pieces, spread
from calibrant.kernels.partition import Partition
from calibrant.kernels.pls import LatentFit, inverse_variances
from calibrant.kernels.products import (
    SAFE_SQUARED,
    column_means,
    principal_axes,
    project,
    smaller_products,
)

FoldModel: TypeAlias = Callable[[Array, Array, Array], Array]
"""From a fold's sums of squares (k,), its held-out scores (m, k) and its covariances with y
(k, responses), to centred predictions (settings, m, responses)."""


def unit_variance(x: Array) -> Array:
    """Return the multipliers (p,) that give each channel an SD of 1; 0 for a constant one."""
    mean = column_means(x)
    parts = (x[rows] - mean for rows in cached_rows(x))
    squares = sum(np.einsum("np,np->p", part, part) for part in parts)
    multipliers: Array = np.sqrt((len(x) - 1) * inverse_variances(squares, 0, len(x) * mean**2))
    return multipliers


def fit_pcr(x: Array, y: Array, count: int, scale: bool = False) -> LatentFit:
    """Regress `y` (n, responses) on up to `count` principal components, stopping at the rank."""
    factor = unit_variance(x) if scale else np.ones(x.shape[1])
    scaled, mean = x * factor if scale else x, column_means(x)
    axes = principal_axes(scaled, mean * factor, count, count)[1][: len(x) - 1]
    scores = project(x, mean, axes * factor)
    y_mean = y.mean(axis=0)
    gains = scores.T @ (y - y_mean) / np.einsum("nk,nk->k", scores, scores)[:, None]
    loadings = axes / np.where(factor == 0, np.inf, factor)
    return LatentFit(mean, y_mean, axes * factor, loadings, scores, gains)


def each_fold(
    scores: Array,
    y: Array,
    folds: Partition,
    predict: FoldModel,
    most: int | None = None,
    products: Array | None = None,
) -> Array:
    """Return held-out predictions (settings, n, responses) from each fold's own components.

    `scores` (n, rank) and `y` are those of all rows, centred. A fold gets the `most` largest.
    `products` are the scores' cross-products, if the caller has them.
    """
    total, covariances = scores.T @ scores if products is None else products, scores.T @ y

    def fit(fold: int) -> Array:
        rows = folds.held_out(fold)
        held, training = scores[rows], len(scores) - rows.size
        shift = held.sum(axis=0) / training
        # The columns are graded in size, which lets the small components be resolved too.
        own = total - held.T @ held - np.outer(training * shift, shift)
        squares, vectors = eigenvectors(own, most)
        real = np.flatnonzero(squares > 100 * EPSILON * (total.diagonal() @ vectors**2))
        squares, vectors = squares[real[: training - 1]], vectors[:, real[: training - 1]]
        held += shift
        along = vectors.T @ (covariances - held.T @ y[rows])
        return np.asarray(predict(squares, held @ vectors, along) - y[rows].sum(axis=0) / training)

    by_fold = np.concatenate(spread(fit, range(len(folds))), axis=1)
    return by_fold[:, np.argsort(np.argsort(folds.codes, kind="stable"))]


def _gaps_after_removal(poles: Array, weights: Array, count: int) -> Array:
    """Solve 1 = sum(weights / (poles - root)) for the `count` largest roots, per row of weights.

    The roots are the eigenvalues of diag(poles) - zz' with z² = weights. Returns poles - root as
    (rows, count, poles), to full relative precision because each root is measured from its
    nearer pole (Bunch, Nielsen and Sorensen 1978, Numer. Math. 31, 31).
    """
    width = (poles[:count] - poles[1 : count + 1]) / 2
    high = weights @ (1 / (poles[:, None] - poles[:count] + width)) < 1
    origin = np.arange(count) + ~high
    sign, own = np.where(high, -1.0, 1.0), np.take_along_axis(weights, origin, axis=1)
    apart = poles - poles[origin][..., None]
    others = np.where(apart == 0, 0, weights[:, None, :])
    distance = upper = np.broadcast_to(width, own.shape)
    lower = np.zeros(own.shape)
    for _ in range(100):
        inverse = 1 / (apart - (sign * distance)[..., None])
        terms = others * inverse
        rest, slope = sign * (terms.sum(axis=-1) - 1), np.vecdot(terms, inverse)
        beyond = rest > own / distance
        lower, upper = np.where(beyond, lower, distance), np.where(beyond, distance, upper)
        # Keep the nearer pole exact and the rest linear; halve the bracket if that leaves it.
        level = rest - slope * distance
        root = np.sqrt(level**2 + 4 * slope * own) + np.abs(level)
        step = np.where(level > 0, 2 * own / root, root / (2 * slope + TINY))
        converged = np.abs(step - distance) <= 1e-8 * distance
        distance = np.where(
            converged | ((lower < step) & (step < upper)), step, (lower + upper) / 2
        )
        if converged.all():
            break
    gaps: Array = apart - (sign * distance)[..., None]
    return gaps


def _leave_one_out(scores: Array, y: Array, squares: Array, count: int) -> Iterator[Array]:
    """Yield each factor's share of the held-out predictions (count, rows, responses), by batch."""
    n = len(scores)
    poles, covariances = np.append(squares / squares[0], 0), np.pad(scores.T @ y, ((0, 1), (0, 0)))
    for rows in pieces(n, 100_000 // (count * poles.size)):
        held = np.pad(scores[rows], ((0, 0), (0, 1)))
        # A score of exactly zero would put a root on its pole.
        held = np.where(held == 0, 1e-30 * np.sqrt(squares[-1]), held)
        gaps = _gaps_after_removal(poles, held**2 * (n / (n - 1) / squares[0]), count)
        vectors = held[:, None, :] / gaps
        vectors /= np.linalg.vector_norm(vectors, axis=-1, keepdims=True)
        own, roots = vectors @ held[..., None] * (n / (n - 1)), -gaps[..., -1:] * squares[0]
        real = roots > 1e4 * EPSILON * squares[:count, None]
        steps = own * (vectors @ covariances - own * y[rows, None, :]) / roots
        yield np.where(real, steps, 0).swapaxes(0, 1)


def _by_factors(count: int, squares: Array, held: Array, covariances: Array) -> Array:
    steps = np.zeros((count, len(held), covariances.shape[1]))
    steps[: squares.size] = (held / squares).T[..., None] * covariances[:, None, :]
    return np.cumsum(steps, axis=0)


def cross_validate_pcr(
    x: Array, y: Array, mean: Array, folds: Partition, count: int
) -> tuple[Array, int]:
    """Return held-out predictions (count, n, responses), and the factors the data supports."""
    (n, p), y_mean = x.shape, y.mean(axis=0)
    y, products, unrotated = y - y_mean, smaller_products(x, mean), False
    if n > max(p, len(folds)):
        # Tall data needs no rotation, unless the components that matter are small.
        squares, _ = principal_axes(x, mean, count + 5, count + 5, products)
        enough = squares.size == min(count + 5, p)
        unrotated = enough and squares[-1] > 100 * SAFE_SQUARED * squares[0]
    if unrotated:
        scores = x - mean
    else:
        squares, axes = principal_axes(x, mean, count + 5, None, products)
        scores = project(x, mean, axes)
    scores -= column_means(scores)
    rank = min(count, squares.size, folds.fewest_training - 1)
    distinct = np.all(squares[1 : rank + 2] < (1 - 1e-9) * squares[:-1][: rank + 1])
    if len(folds) < n or not (rank and distinct):
        predict, known = partial(_by_factors, count), products if unrotated else None
        return each_fold(scores, y, folds, predict, count, known) + y_mean, rank
    steps = np.zeros((count, *y.shape))
    steps[:rank] = np.concatenate(list(_leave_one_out(scores, y, squares, rank)), axis=1)
    return np.cumsum(steps, axis=0) - y / (n - 1) + y_mean, rank
