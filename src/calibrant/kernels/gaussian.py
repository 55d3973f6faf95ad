"""Gaussian-process regression, which is kernel ridge regression, with a free intercept.

Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, MIT Press.
"""

import numpy as np

from calibrant.frozen import Array
from calibrant.kernels.distances import squared_distances
from calibrant.kernels.parallel import pieces
from calibrant.kernels.ridge import penalised_solutions, principal_scores

MOST_EXACT = 1200
"""Above this many rows a low-rank solution is used, since the exact one's cost is cubic."""

LANDMARKS = 600


def matern(squares: Array) -> Array:
    """Return the Matérn 5/2 kernel of squared distances in length scales; they are overwritten."""
    squares *= 5
    distances = np.sqrt(squares)
    squares *= 1 / 3
    squares += distances
    squares += 1
    squares *= np.exp(np.negative(distances, out=distances), out=distances)
    return squares


def kernel(points: Array, support: Array, linear: float) -> Array:
    """Return (n, m): the Matérn kernel, plus `linear` times the inner product."""
    values = matern(squared_distances(points, support))
    if linear:
        values += (linear * points) @ support.T
    return values


def _landmark_features(points: Array, linear: float) -> tuple[Array, Array, Array]:
    """Return landmarks, the map from their kernel values to features, and the rows' features."""
    support = points[np.linspace(0, len(points) - 1, LANDMARKS).astype(int)]
    squares, vectors = np.linalg.eigh(kernel(support, support, linear))
    real = squares > 1e-14 * squares[-1]
    whitener = vectors[:, real] / np.sqrt(squares[real])
    return support, whitener, kernel_predictions(points, support, whitener, 0.0, linear)


def kernel_scores(points: Array) -> Array:
    """Return the principal scores (n, rank) of the rows in the Matérn kernel's feature space."""
    if len(points) > MOST_EXACT:
        features = _landmark_features(points, 0.0)[2]
        return principal_scores(features, features.mean(axis=0), np.inf)[0]
    matrix = kernel(points, points, 0.0)
    means = matrix.mean(axis=0)
    squares, vectors = np.linalg.eigh(matrix - means - means[:, None] + means.mean())
    real = squares > 1e-14 * len(points)
    scores: Array = vectors[:, real] * np.sqrt(squares[real])
    scores -= scores.mean(axis=0)
    return scores[:, 1 - len(points) :]


def fit_kernel(
    points: Array, y: Array, penalties: Array, linear: float
) -> tuple[Array, Array, Array]:
    """Return the support (m, k), and per penalty the weights (m, penalties) and intercepts.

    The low-rank form keeps every row in the loss, but builds the function from evenly spaced
    landmark rows (subset of regressors; Rasmussen and Williams 2006, section 8.3.1).
    """
    n, level = len(points), y.mean()
    if n <= MOST_EXACT:
        matrix, sides = kernel(points, points, linear), np.column_stack([y - level, np.ones(n)])
        of_y, of_ones = penalised_solutions(matrix, sides, penalties)
        shift = of_y.sum(axis=0) / of_ones.sum(axis=0)
        return points, of_y - shift * of_ones, level + shift
    support, whitener, features = _landmark_features(points, linear)
    centre = features.mean(axis=0)
    features -= centre
    slopes = penalised_solutions(features.T @ features, (y - level) @ features, penalties)
    return support, whitener @ slopes, level - centre @ slopes


def kernel_predictions(
    points: Array, support: Array, weights: Array, intercepts: Array | float, linear: float
) -> Array:
    """Return (n,) or (n, penalties), in bounded memory."""
    parts = pieces(len(points), 100_000 // len(support))
    return (
        np.concatenate([kernel(points[r], support, linear) @ weights for r in parts]) + intercepts
    )


def matern_gradient(point: Array, support: Array, weights: Array) -> Array:
    """Return the gradient (k,), at one `point` (1, k), of a weighted sum of Matérn kernels."""
    reach = np.sqrt(5 * squared_distances(point, support)[0])
    return np.asarray(weights * (5 / 3) * (1 + reach) * np.exp(-reach) @ (support - point))
