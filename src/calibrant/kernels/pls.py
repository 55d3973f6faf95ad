"""Partial least squares: one recursion that fits every factor count, for many folds at once.

Each factor maps the current residual to a direction (`lift`), makes it orthogonal to the earlier
directions in the fold's own metric, and deflates the residual. The two spaces it runs in:

=========  ============  ==============================  ==============
space      residual      lift                            metric
=========  ============  ==============================  ==============
channels   X'y           scaling, if any                 the fold's X'X
samples    the fold's y  XX', for the fold's own rows    none
=========  ============  ==============================  ==============

References
----------
Dayal and MacGregor (1997), J. Chemometrics 11, 73; Rännar et al. (1994), J. Chemometrics 8, 111.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from calibrant.frozen import Array, Indices
from calibrant.kernels.arrays import (
    EPSILON,
    TINY,
    Mover,
    Tensor,
    all_to_numpy,
    namespace,
    on_device_of,
    to_numpy,
)
from calibrant.kernels.devices import reserved
from calibrant.kernels.parallel import prefers_matrix_first
from calibrant.kernels.products import ROUNDING, column_means, rounding_level

Operator: TypeAlias = Callable[[Tensor], Tensor]

_SMALLEST_ON_GRAM = 5e-11
"""Below this share of trace(XX') |r|³ / |y|, the Gram matrix gives |X'r|² too few digits."""

_HELD_OUT = 2.0**-100
"""The weight of a held-out row in sample space: it adds nothing to a sum, yet keeps its digits."""

_LONGEST, _MANY = 210, 32
"""OpenBLAS takes a lock for a matrix times a longer vector, but none for a dot product."""

_LARGE = 100_000
"""The values of a matrix that does not stay in a core's own cache."""

_MOST_COLLINEAR = 1e-9
"""Stepwise MLR passes over a channel once the chosen ones leave less than this share of it."""


@dataclass(frozen=True, eq=False)
class Factors:
    """Factors of a stack of problems, which lie along the leading axes."""

    directions: Tensor
    """(..., factors, dimension): rotations in channel space, scores in sample space."""
    images: Tensor
    """(..., factors, dimension): the metric of each direction."""
    squares: Tensor
    """(..., factors): the sum of squared training scores."""
    covariances: Tensor
    """(..., factors, responses): the scores times the responses."""

    def exceed(self, level: Tensor) -> Tensor:
        """Say which channel-space factors have scores with more than `level` of variation."""
        return self.squares > level * self.lengths

    def informative(self, floor: Tensor, y_squares: Tensor) -> Tensor:
        """Say which factors start from more than the data's rounding `floor`."""
        return self.lengths > floor * y_squares

    @cached_property
    def lengths(self) -> Tensor:
        """Return |X'r|² for the residual r that each factor started from: its covariance."""
        xp = namespace(self.squares)
        return xp.sqrt(xp.vecdot(self.covariances, self.covariances))

    @property
    def loadings(self) -> Tensor:
        return self.images / (self.squares[..., None] + TINY)

    def regress(self, real: Tensor, precise: Tensor = None) -> "Gains":
        """Keep factors up to the first that is not `real`; mark fits that have imprecise ones."""
        xp = namespace(real)
        kept = xp.cumulative_sum(xp.astype(~real, xp.float64), axis=-1) == 0
        slopes = self.covariances / (self.squares[..., None] + TINY)
        return Gains(
            xp.where(kept[..., None], slopes, 0.0),
            xp.sum(xp.astype(kept, xp.float64), axis=-1),
            xp.any(kept & ~(real if precise is None else precise), axis=-1),
        )


@dataclass(frozen=True, eq=False)
class Gains:
    """The regression of the responses on the factors."""

    slopes: Tensor
    """(..., factors, responses); zero for factors that the data cannot support."""
    supported: Tensor
    """(...): how many factors it can."""
    imprecise: Tensor
    """(...): True where the route has lost too many digits."""


def _projection(direction: Tensor, earlier: Tensor, images: Tensor, squares: Tensor) -> Tensor:
    """Return the part of `direction` that lies along the `earlier` ones."""
    return (direction @ images.mT / squares) @ earlier


def _projection_by_dots(direction: Array, earlier: Array, images: Array, squares: Array) -> Array:
    return np.asarray((np.vecdot(direction, images)[..., None, :] / squares) @ earlier)


def extract_factors(
    residual: Tensor,
    count: int,
    metric: Operator | None = None,
    lift: Operator | None = None,
    first: Tensor = None,
    passes: int = 1,
) -> Factors:
    """Extract `count` factors from `residual` (..., responses, dimension), which is overwritten.

    Where there is no `metric`, `first` (..., m, dimension) may hold orthogonal directions to
    remove before any factor. A second of `passes` restores orthogonality where one direction
    is far larger than the rest. Factors past the rank are noise or NaN; see `Factors.regress`.
    """
    xp = namespace(residual)
    *stack, responses, dimension = residual.shape
    skip = 0 if first is None else first.shape[-2]
    kind = {"dtype": xp.float64, "device": residual.device}
    # Each factor's vectors lie together in memory, which makes them quicker to store and to read.
    store = xp.empty((2 if metric else 1, skip + count, *stack, dimension), **kind)
    store = xp.permute_dims(store, (0, *range(2, store.ndim - 1), 1, store.ndim - 1))
    directions, images = store[0, ...], store[-1, ...]
    squares = xp.empty((*stack, 1, skip + count), **kind)
    if skip:
        directions[..., :skip, :] = first
        squares[..., :skip] = xp.vecdot(first, first)[..., None, :]
        residual -= (residual @ first.mT / squares[..., :skip]) @ first
    many_long = xp is np and dimension > _LONGEST and math.prod(stack) >= _MANY
    projection, covariances = _projection_by_dots if many_long else _projection, []
    for a in range(skip, skip + count):
        direction = lift(residual) if lift else residual
        if responses > 1:
            shared = residual @ direction.mT
            shared = xp.where(xp.isfinite(shared), shared, 0.0)
            direction = xp.linalg.eigh(shared)[1][..., -1:].mT @ direction
        for _ in range(passes if a else 0):
            earlier = directions[..., :a, :], images[..., :a, :], squares[..., :a]
            direction = direction - projection(direction, *earlier)
        directions[..., a : a + 1, :] = image = direction
        if metric:
            images[..., a : a + 1, :] = image = metric(direction)
        column = direction.mT
        squares[..., a : a + 1] = size = image @ column
        covariances.append(residual @ column)
        residual -= (covariances[-1] / size) * image
    return Factors(
        directions[..., skip:, :],
        images[..., skip:, :],
        squares[..., 0, skip:],
        xp.concat(covariances, axis=-1).mT,
    )


@dataclass(frozen=True, eq=False)
class FoldFits:
    """PLS models of several folds, with every row's scores, held out or not."""

    scores: Tensor
    """(..., folds, factors, n), centred on each fold's training rows."""
    gains: Gains
    means: Tensor
    """(folds, responses)"""
    factors: Factors
    held_weight: float = 1.0
    """What the scores of held-out rows are multiplied by."""

    def held_out(self, position: Indices, rows: Indices) -> Array:
        """Return (..., factors, rows, responses) for `rows`, each from its fold at `position`."""
        xp = namespace(self.scores)
        if xp is np:
            scores = self.scores.mT[..., position, rows, :]
        else:
            *stack, folds, count, n = self.scores.shape
            flat = xp.reshape(self.scores.mT, (*stack, folds * n, count))
            scores = to_numpy(xp.take(flat, on_device_of(position * n + rows, flat), axis=-2))
        slopes = to_numpy(self.gains.slopes) / self.held_weight
        parts = steps(scores[..., None], slopes.take(position, axis=-3))
        predicted: Array = parts.cumsum(axis=-2).swapaxes(-2, -3)
        predicted += to_numpy(self.means)[position]
        return predicted


def steps(scores: Array, slopes: Array) -> Array:
    """Return each factor's part of a prediction. A dropped factor's scores may be NaN."""
    return np.where(slopes == 0, 0, scores * slopes)


def _times(vectors: Tensor, matrix: Tensor) -> Tensor:
    """Return a few `vectors` times a `matrix`, in the order that BLAS finds quickest."""
    if isinstance(matrix, np.ndarray) and matrix.size > _LARGE and prefers_matrix_first():
        return np.ascontiguousarray((matrix.mT @ vectors.mT).mT)
    return vectors @ matrix


def times_symmetric(matrices: Tensor) -> Operator:
    """Return the product of all folds' vectors with symmetric `matrices` (..., m, m), as one."""
    xp, flat = namespace(matrices), (*matrices.shape[:-2], -1, matrices.shape[-1])
    # NumPy's function `reshape` takes as long as a small product.
    reshape = np.ndarray.reshape if xp is np else xp.reshape
    # Transposed, a matrix that exceeds the cache is read in the order of its memory.
    matrices = matrices.mT if flat[-1] > 700 else matrices
    return lambda vectors: reshape(_times(reshape(vectors, flat), matrices), vectors.shape)


def _masked_responses(y: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    means = (mask @ y) / namespace(y).sum(mask, axis=-1, keepdims=True)
    return (y.mT - means[..., None]) * mask[:, None, :], means


def on_gram(gram: Tensor, y: Tensor, mask: Tensor, count: int, floor: float = 0.0) -> FoldFits:
    """Fit in sample space, from Gram matrices (..., n, n) of roughly centred spectra."""
    return on_samples(
        times_symmetric(gram), namespace(gram).linalg.trace(gram), y, mask, count, floor
    )


def on_samples(
    lift: Operator, trace: Tensor, y: Tensor, mask: Tensor, count: int, floor: float = 0.0
) -> FoldFits:
    """Fit in sample space. `lift` multiplies by Gram matrices, whose traces are `trace` (...).

    `y` is (n, responses) and `mask` (folds, n). Held-out rows get their scores too, and
    removing the constant re-centres each fold exactly. `floor` is the data's `rounding_level`.
    """
    xp = namespace(mask)
    start, means = _masked_responses(y, mask)
    trace, weights = trace[..., None, None], mask[:, None, :] + _HELD_OUT
    residual = start * xp.ones_like(trace[..., None])
    factors = extract_factors(residual, count, None, lambda r: lift(r) * weights, weights)
    y_squares = xp.sum(start**2, axis=(-2, -1))[:, None] + TINY
    explained = factors.lengths**2 / (factors.squares * y_squares)
    left = xp.abs(1 + explained - xp.cumulative_sum(explained, axis=-1))
    smallest = ((_SMALLEST_ON_GRAM * xp.sqrt(left) + 100 * EPSILON) * trace + floor) * left
    real = factors.informative(ROUNDING * trace + floor, y_squares)
    gains = factors.regress(real, factors.lengths > smallest * y_squares)
    return FoldFits(factors.directions, gains, means, factors, _HELD_OUT)


def inverse_variances(squares: Tensor, total: Tensor, offsets: Tensor) -> Tensor:
    """Return 1 / `squares`, and 0 for channels that are constant but for rounding.

    `total` is the sum that `squares` was taken from, and `offsets` n times the squared mean.
    """
    xp = namespace(squares)
    varies = squares > 100 * EPSILON * total + ROUNDING * offsets
    return xp.where(varies, 1 / (xp.abs(squares) + TINY), 0.0)


def on_rows(
    x: Tensor,
    y: Tensor,
    mask: Tensor,
    count: int,
    mean: Array,
    scale: bool = False,
    stepwise: bool = False,
    emphasis: Tensor = None,
) -> FoldFits:
    """Fit in channel space by two thin products with `x` (n, p), from which `mean` was taken.

    This route never forms a cross-product, so it is the accurate one. With `stepwise`, each
    factor is the one channel that explains most of what is left, which makes it step-up MLR.
    `emphasis` (folds, p) multiplies each channel's variance, fold by fold.
    """
    xp = namespace(x)
    (n, p), folds = x.shape, mask.shape[0]
    start, means = _masked_responses(y, mask)
    training = xp.sum(mask, axis=-1, keepdims=True)
    residual = xp.reshape(_times(xp.reshape(start, (-1, n)), x), (folds, -1, p))
    scores, shares = [], mask / training
    if scale or stepwise:
        total, offsets = mask @ (x * x), training * on_device_of(mean**2, x)
        inverse = inverse_variances(total - (mask @ x) ** 2 / training, total, offsets)
        level = ROUNDING * xp.sum((total + offsets) * inverse, axis=-1, keepdims=True)
        weights, independent = inverse[:, None, :], xp.ones_like(inverse[:, None, :])
    else:
        level = rounding_level(float(xp.sum(xp.vecdot(x, x))), mean, n)
        weights = None if emphasis is None else emphasis[:, None, :]

    def best_channel(covariances: Tensor) -> Tensor:
        free = xp.astype(independent > _MOST_COLLINEAR, xp.float64)
        merit = free * weights * covariances**2 / (xp.abs(independent) + TINY)
        chosen = xp.arange(p, device=x.device) == xp.argmax(merit, axis=-1, keepdims=True)
        return xp.astype(chosen, xp.float64) * free * weights * covariances

    def metric(directions: Tensor) -> Tensor:
        projected = _times(directions[:, 0, :], x.mT)
        for _ in range(2):  # Twice, as an outlying held-out row puts the fold far from the mean.
            projected -= xp.vecdot(projected, shares)[:, None]
        scores.append(projected)
        image = _times(projected * mask, x)[:, None, :]
        if stepwise:
            independent[...] -= weights * image**2 / (image @ directions.mT)
        return image

    lift = best_channel if stepwise else None if weights is None else weights.__mul__
    factors = extract_factors(residual, count, metric, lift, passes=2)
    y_squares = float(xp.sum(start[0, ...] ** 2))
    gains = factors.regress(factors.informative(level, y_squares) & factors.exceed(level))
    return FoldFits(xp.stack(scores, axis=1), gains, means, factors)


def emphasised(
    x: Array,
    y: Array,
    mask: Array,
    count: int,
    emphasis: Array | None = None,
    device: Mover | None = None,
) -> FoldFits:
    """Fit one response `y` (n,) on centred rows, with each fold's own emphasis of the channels."""
    move, mean = device or np.asarray, np.zeros(x.shape[1])
    with reserved(device), np.errstate(all="ignore"):
        weights = None if emphasis is None else move(emphasis)
        fits = on_rows(move(x), move(y[:, None]), move(mask), count, mean, emphasis=weights)
        return all_to_numpy(fits) if device else fits


@dataclass(frozen=True, eq=False)
class LatentFit:
    """A PLS or PCR model of all rows. It holds only the factors that the data supports."""

    x_mean: Array
    y_mean: Array
    rotations: Array
    """(factors, p): scores are centred spectra times these."""
    loadings: Array
    """(factors, p)"""
    scores: Array
    """(n, factors), orthogonal."""
    gains: Array
    """(factors, responses)"""

    def coefficients(self, factors: int) -> Array:
        """Return (responses, p) for the first `factors` factors."""
        return self.gains[:factors].T @ self.rotations[:factors]


def fit_pls(
    x: Array, y: Array, count: int, scale: bool = False, stepwise: bool = False
) -> LatentFit:
    """Fit up to `count` factors to `x` (n, p) and `y` (n, responses), stopping at the rank."""
    mean = column_means(x)
    count = max(1, min(count, len(x) - 1, x.shape[1]))
    with np.errstate(all="ignore"):  # Factors past the rank are noise, and are dropped below.
        fit = on_rows(x - mean, y, np.ones((1, len(x))), count, mean, scale, stepwise)
    rank = int(fit.gains.supported[0])
    rotations, loadings = fit.factors.directions[0, :rank], fit.factors.loadings[0, :rank]
    return LatentFit(
        mean, fit.means[0], rotations, loadings, fit.scores[0, :rank].T, fit.gains.slopes[0, :rank]
    )
