"""The two routes of cross-validation that take each fold's X'X from that of all rows.

Both work about an `origin`, and move each fold to its own centre by a correction of rank one.

Lindgren, Geladi and Wold (1994), J. Chemometrics 8, 377.
"""

import numpy as np

from calibrant.frozen import Array, Indices
from calibrant.kernels import pls
from calibrant.kernels.parallel import cores, pieces, shared_cores, spreads_evenly
from calibrant.kernels.pls_problem import BATCH, FoldProblem
from calibrant.kernels.products import ROUNDING, column_products

_SMALLEST_SHARE = 1e-10
"""A direction with less than this share of the variation is too small for cross-products."""

_WORTH_THREADS = 1e8
"""Rows times channels squared, above which each core forms its own folds' cross-products."""

_MATRICES_IN_CACHE = 1_500_000
"""The values of the folds' own matrices that one core works on at a time."""


def _fit(
    problem: FoldProblem,
    origin: Array,
    residual: Array,
    metric: pls.Operator,
    total: Array,
    own: Array | None,
) -> tuple[pls.Factors, pls.Gains]:
    """Fit on cross-products whose diagonal is `total` (p,), and check the precision.

    `own` (folds, p) is each fold's diagonal about its centre, which only scaling needs.
    """
    offsets, weights, lift = len(problem.x) * origin**2, np.ones((1, total.size)), None
    if problem.scale:
        weights = pls.inverse_variances(own, total, offsets)
        lift = weights[:, None, :].__mul__
    factors = pls.extract_factors(residual, problem.count, metric, lift)
    floor = ROUNDING * (weights @ (total + offsets))[:, None]
    precise = factors.exceed(_SMALLEST_SHARE * (weights @ total)[:, None] + floor)
    return factors, factors.regress(factors.informative(floor, problem.y_squares), precise)


def on_fold_products(problem: FoldProblem, origin: Array) -> None:
    """Few folds of tall data: each fold's cross-products are the total less its own part."""
    (n, p), count = problem.x.shape, len(problem.folds)
    products, sums = np.empty((count, p, p)), np.empty((count, 1 + problem.y.shape[1], p))
    views = [problem.folds.held_view(fold) for fold in range(count)]

    def gather(fold: int) -> None:
        held, y = problem.x[views[fold]], problem.y[views[fold]]
        if origin.any() or held.strides[1] != held.itemsize:  # BLAS needs each row in one piece.
            held = np.subtract(held, origin, order="C")
        np.matmul(held.T, held, out=products[fold])
        sums[fold] = [weights @ held for weights in (np.ones(len(y)), *y.T.copy())]

    def fit(part: slice) -> None:
        own, training = np.subtract(total, products[part], out=products[part]), whole - sums[part]
        own_sums, y_means = training[:, :1], problem.y_means[part]
        centres = own_sums / (n - problem.folds.sizes[part, None, None])
        factors, gains = _fit(
            problem,
            origin,
            training[:, 1:] - y_means[..., None] * own_sums,
            lambda directions: directions @ own - (directions @ centres.mT) * own_sums,
            total.diagonal(),
            own.diagonal(axis1=1, axis2=2) - (centres * own_sums)[:, 0],
        )
        problem.supported[part], problem.imprecise[part] = gains.supported, gains.imprecise
        slopes = pls.steps(factors.directions[:, :, None], gains.slopes[..., None]).cumsum(axis=1)
        levels = y_means[:, None] - np.vecdot(slopes, (origin + centres)[:, None])
        for rows, own_slopes, level in zip(views[part], slopes, levels, strict=True):
            predicted = problem.x[rows] @ own_slopes.reshape(-1, p).T + level.ravel()
            problem.predicted[:, rows] = predicted.reshape(-1, *level.shape).swapaxes(0, 1)

    threads = n * p * p > _WORTH_THREADS and spreads_evenly(count)
    with shared_cores(threads) as each:
        each(gather, range(count))
        total, whole = products.sum(axis=0), sums.sum(axis=0)
        each(fit, pieces(count, _MATRICES_IN_CACHE // p**2, cores() if threads else 1))


def on_total_products(problem: FoldProblem, origin: Array) -> None:
    """Tall data: each fold is a low-rank correction to the total cross-products."""
    x, y, folds = problem.x, problem.y, problem.folds
    (n, p), total = x.shape, column_products(x, origin)
    whole, sums = pls.times_symmetric(total), np.ones(n) @ x - n * origin
    covariances = y.T @ x - y.sum(axis=0)[:, None] * origin

    def fit(rows: Indices) -> None:
        # Centring a fold removes as much as one more row would: its centre times `root`.
        codes = folds.codes[rows[:, 0]]
        root = np.sqrt(n - folds.sizes[codes, None])
        places = np.concatenate([rows, np.full((len(rows), 1), -1)], axis=1)
        held, held_y = x[places], y[places]
        if origin.any():
            held -= origin
        held[places < 0] = 0
        held[:, -1] = (sums - np.ones(places.shape[1]) @ held) / root
        held_y[:, -1] = problem.y_means[codes] * root
        columns, along = held.mT, []

        def metric(directions: Array) -> Array:
            along.append(directions @ columns)
            image: Array = whole(directions)
            image -= along[-1] @ held
            return image

        own = total.diagonal() - np.einsum("fmp,fmp->fp", held, held) if problem.scale else None
        residual = covariances - held_y.mT @ held
        _, gains = _fit(problem, origin, residual, metric, total.diagonal(), own)
        scores = np.concatenate(along, axis=1).mT
        problem.store(rows, scores[:, :-1] - scores[:, -1:] / root[..., None], gains)

    for rows in folds.batches(max(2 * BATCH // p, 64), 10**7 // p):
        fit(rows)
