"""The default model of a material: as many components as its samples allow, and three tests."""

from dataclasses import dataclass

import numpy as np
from msgspec import structs

from calibrant.frozen import Array, Indices
from calibrant.kernels.eigen import eigenvectors
from calibrant.kernels.group_spread import class_means
from calibrant.kernels.narrow_bands import band_contrasts, local_means
from calibrant.kernels.partition import Partition
from calibrant.kernels.robust import median
from calibrant.models.held_out_limits import gross_outliers, joint_limits
from calibrant.tasks.identify.material import Material
from calibrant.tasks.library.labelled import Labelled

MOST_COMPONENTS = 40
_DEEPEST = 0.85
"""The share of the degrees of freedom that components may take. The rest show the residual's
size, and keep the stored axes from spanning the samples."""
_FEWEST_SPARE = 5
"""With fewer degrees of freedom to spare, left-out residuals are too alike to give a limit."""
_WITHIN_SHARE = 0.1
"""Of a component's variance. With less among the rows of one sample, they agree in it."""
_MARGIN = 0.75
"""In SDs. It leaves most of the false-reject rate to Q, which tells other materials best."""
_REACH, _NEIGHBOURS_DF = 8, 20
"""A contrast's variance is averaged with that of its neighbours, which count as this many df."""
_MOST_STACKED, _STACKED_VALUES = 40, 500_000
"""Folds are solved together up to this rank, and about this many numbers at a time."""


def rounding_of(mean: Array) -> float:
    """Return the Q below which distances from this spectrum are only rounding error."""
    return 1e-13 * float(mean @ mean) or 1e-300


def _above_noise(squares: Array, total: Array, df: Indices | int, p: int) -> Indices:
    """Count up to the last of `squares` that white noise with the remaining variance cannot give.

    `squares` is (..., k), and `total` and `df` are (..., 1). The threshold is about the 99.5 %
    point of the largest eigenvalue of noise (Johnstone 2001, Ann. Stat. 29, 295). Unlike a
    multiple of the median, it holds when most components are real.
    """
    before = np.arange(squares.shape[-1])
    rest = total - np.cumsum(squares, axis=-1) + squares
    a, b = np.sqrt(np.maximum(df - before, 1)), np.sqrt(p - before)
    edge = ((a + b) ** 2 + 2 * (a + b) * np.cbrt(1 / a + 1 / b)) * rest / (a * b) ** 2
    real = (squares > edge) & (squares > 1e-14 * total)
    return np.asarray(np.max(real * (before + 1), axis=-1, initial=0))


def _largest(products: Array, k: int) -> tuple[Array, Array]:
    """Return the `k` largest eigenvalues (folds, k) and vectors (folds, m, k) of each matrix."""
    if products.shape[-1] <= _MOST_STACKED:
        squares, vectors = (each[..., ::-1] for each in np.linalg.eigh(products))
    else:
        found = (eigenvectors(each, k or 1) for each in products)
        squares, vectors = map(np.array, zip(*found, strict=True))
    return squares[:, :k], np.ascontiguousarray(vectors[..., :k])


def _allowed(count: int, training_share: float) -> int:
    """Return the components that `count` independent spectra bear."""
    df = int(count * training_share + 1e-9) - 1
    return max(df // 2, min(int(_DEEPEST * df), df - _FEWEST_SPARE))


def _depth(scores: Array, samples: Indices, training_share: float) -> int:
    """Return how many leading components the rows bear.

    A few rows of a lot look like the scans of one sample. So only the components in which a
    sample's rows agree count against the number of samples; the others rest on all rows.
    """
    n, count = len(scores), int(samples.max()) + 1
    within = np.sum((scores - class_means(scores, samples)[samples]) ** 2, axis=0)
    agreeing = within * (n - 1) <= _WITHIN_SHARE * (n - count) * np.sum(scores**2, axis=0)
    borne = int(np.sum(np.cumsum(agreeing) <= _allowed(count, training_share)))
    return min(borne, _allowed(n, training_share))


@dataclass(frozen=True, eq=False)
class _Components:
    """All principal components of one material, with the band contrasts of their axes."""

    scores: Array
    squares: Array
    axes: Array
    contrasts: Array
    """(components, m), with the widths side by side."""
    counts: Indices
    """How many contrasts each width has."""
    rounding: float

    def variances(self, sums: Array, df: Array | int) -> Array:
        """Return smoothed variances from the contrasts' residual sums of squares (models, m)."""
        pooled = df * sums + _NEIGHBOURS_DF * local_means(sums, _REACH, self.counts)
        return np.asarray(np.maximum(pooled / (df * (df + _NEIGHBOURS_DF)), self.rounding))

    def held_out(self, folds: Partition, k: int, fixed: bool) -> Array:
        """Return Q, T² and each width's largest squared contrast, while a row's fold is out."""
        (n, rank), p = self.scores.shape, self.axes.shape[1]
        t2, growth, df = np.empty(n), np.empty(n), np.empty((len(folds), 1))
        residuals, joined = np.empty((n, rank)), self.contrasts
        sums = np.tile(self.squares @ joined**2, (len(folds), 1))
        for rows in folds.batches(max(1, _STACKED_VALUES // (rank * max(rank, p))), n):
            own, real = folds.codes[rows[:, 0]], rows >= 0
            held, training = self.scores[rows] * real[..., None], n - folds.sizes[own, None]
            centred = held + (held.sum(axis=1) / training)[:, None]
            products = np.diag(self.squares) - held.mT @ centred
            squares, vectors = _largest(products, k)
            used = (squares > self.rounding) & (np.arange(k) < training - 2)
            if not fixed:
                total = np.trace(products, axis1=1, axis2=2)[:, None]
                used &= np.arange(k) < _above_noise(squares * used, total, training - 1, p)[:, None]
            squares, vectors = np.where(used, squares, 1), vectors * used[:, None]
            scores = centred @ vectors
            leverage = np.vecdot(scores, scores / squares[:, None])
            t2[rows[real]], growth[rows[real]] = (
                (leverage * (training - 1))[real],
                1 + leverage[real],
            )
            residuals[rows[real]] = (centred - scores @ vectors.mT)[real]
            df[own] = np.maximum(training - 1 - used.sum(axis=1, keepdims=True), 1)
            # Take out the held rows, their pull on the mean, and the fold's components.
            pull = held.sum(axis=1) / np.sqrt(training)
            lacking = np.hstack([held, pull[:, None], (vectors * np.sqrt(squares)[:, None]).mT])
            contrasts = (lacking.reshape(-1, rank) @ joined).reshape(*lacking.shape[:2], -1)
            sums[own] -= np.einsum("fij,fij->fj", contrasts, contrasts)
        ratios = (residuals @ joined) ** 2 / self.variances(sums, df)[folds.codes]
        bands = np.maximum.reduceat(ratios, np.cumsum(self.counts) - self.counts, axis=1)
        q = np.vecdot(residuals, residuals) + self.rounding
        distances = np.column_stack([q, t2, bands / growth[:, None]])
        # A distance near zero says nothing of the upper limit, but would dominate the logarithms.
        least = median(distances) / 10
        least[1:] = np.maximum(least[1:], 0.1)
        return np.asarray(np.maximum(distances, least))


def deep_material(
    data: Labelled, alpha: float, components: int | None, screen: bool = True
) -> Material:
    """Fit the one material of `data`, without gross outliers. Its limits are for a new group."""
    (n, p), mean = data.values.shape, data.values.mean(axis=0)
    left, singular, axes = np.linalg.svd(data.values - mean, full_matrices=False)
    squares, rounding = singular**2, rounding_of(mean)
    by_width = band_contrasts(axes)
    counts = np.array([each.shape[1] for each in by_width], np.intp)
    joined = np.hstack([axes[:, :0], *by_width])
    parts = _Components(left * singular, squares, axes, joined, counts, rounding)
    folds = data.folds(40 if n <= 80 else 20 if n <= 200 else 10)
    if components:
        most = min(components, p, int(data.specimen_counts[0]) - 2)
    else:
        samples = data.groups if data.specimens is None else data.specimens
        most = _depth(parts.scores, samples, folds.fewest_training / n)
    k = int(np.sum(squares[: max(most, 0)] > 1e-6 * n * rounding))
    if not components:
        k = int(_above_noise(squares[: min(k, MOST_COMPONENTS, p // 2)], squares.sum(), n - 1, p))
    distances = parts.held_out(folds, k, fixed=bool(components))
    if screen and (far := gross_outliers(distances, data.groups, alpha)).size:
        # New samples as far out as these will be rejected too, so they use up part of the rate.
        rest = max(alpha / 2, alpha - far.size / (n + 1))
        found = deep_material(data.take(np.delete(np.arange(n), far)), rest, components, False)
        return structs.replace(found, spectra=n, samples=int(data.samples[0]))
    margins = np.r_[0, np.full(distances.shape[1] - 1, _MARGIN)]
    # With few components the logarithm of T² has a long lower tail, which would widen its limit.
    shifts = np.zeros(margins.size)
    shifts[1] = median(distances[:, 1])
    limits = joint_limits(distances + shifts, data.groups, margins, alpha) - shifts
    q_limit, t2_limit = limits[:2].tolist()
    variances = parts.variances((squares[k:] @ joined[k:] ** 2)[None], n - 1 - k)[0]
    return Material(
        name=data.names[0],
        method="pca",
        spectra=n,
        samples=int(data.samples[0]),
        mean=mean,
        axes=axes[:k],
        variances=squares[:k] / (n - 1),
        t2_limit=t2_limit if k else None,
        q_limit=max(q_limit, rounding),
        band_limits=tuple(
            np.split(np.repeat(limits[2:], counts) * variances, counts.cumsum())[:-1]
        ),
        leverage_per_t2=1 / (n - 1),
    )
