"""Fitting each material's region and limits."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np
from msgspec import structs

from calibrant.frozen import Array, Indices
from calibrant.kernels.distances import squared_distances
from calibrant.kernels.group_spread import (
    class_means,
    components_above_noise,
    left_out_residuals,
    separating_channels,
)
from calibrant.kernels.products import principal_axes
from calibrant.models import distance_limits as limits
from calibrant.tasks.identify.material import Ellipsoid, Material, unit_shapes
from calibrant.tasks.identify.options import MethodName
from calibrant.tasks.library.deep_model import MOST_COMPONENTS, deep_material, rounding_of
from calibrant.tasks.library.labelled import Labelled
from calibrant.tasks.library.options import LibraryOptions
from calibrant.tasks.library.requirements import (
    FEWEST_FOR_SHAPE,
    FEWEST_SAMPLES,
    SAMPLES_PER_DIMENSION,
    most_wavelengths,
)

_MOST_WITH_CUTOFF = 10
"""Components. A fixed cut-off rejects more good spectra with each one."""
USUAL_CORRELATION = 0.95
_MOST_PAIRS = 1000
_FEWEST_TO_POOL = 3
"""Repeats, in all materials together, that a pooled limit needs."""


def _channels(
    data: Labelled, axis: Array, options: LibraryOptions, small: Collection[str]
) -> Indices:
    if options.wavelengths:
        return np.unique([np.abs(axis - wanted).argmin() for wanted in options.wavelengths])
    means = class_means(data.values, data.classes)
    gaps = means  # A single material is compared with a spectrum of zeros.
    if len(means) > 1:
        first, second = np.triu_indices(len(means), 1)
        centred = means - means.mean(axis=0)
        nearest = np.argsort(squared_distances(centred, centred)[first, second])[:_MOST_PAIRS]
        gaps = means[first[nearest]] - means[second[nearest]]
    most = options.wavelength_count or max(1, most_wavelengths(data, options, small))
    gain = 0.0 if options.wavelength_count else 0.1
    return separating_channels(data.values - means[data.classes], gaps, most, gain)


def _q_limits(data: Labelled, within: Array, k: int, alpha: float, own: bool = False) -> Array:
    """Return each material's limit on Q: from the spread of all, or its `own` if it can."""
    folds = data.folds(100 if min(within.shape) <= 100 and len(data.names) == 1 else 10)
    left_out, others = left_out_residuals(within, data.classes, folds, k)
    if len(data.names) == 1:
        return np.array([limits.residual_limit(left_out, data.df, alpha)])
    # A mean of n samples adds its own error, 1 / n of the variance.
    known, samples = others > 0, others * (data.samples / data.sizes)[data.classes]
    about_truth = left_out[known] / (1 + 1 / samples[known])
    found = limits.residual_limit(about_truth, data.df, alpha) * (1 + 1 / data.samples)
    for code in np.flatnonzero(own & (data.samples >= FEWEST_SAMPLES)):
        df = int(data.samples[code]) - 1
        found[code] = limits.residual_limit(left_out[data.classes == code], df, alpha)
    return found


def _principal(within: Array, data: Labelled, options: LibraryOptions) -> tuple[Array, Array]:
    (n, p), classes = within.shape, len(data.names)
    usual = _MOST_WITH_CUTOFF if options.cutoff else MOST_COMPONENTS
    most = min(options.components or usual, p, data.df - 1)
    squares, axes = principal_axes(within, np.zeros(p), most)
    if options.components is None:
        supported = (data.df + 1) // SAMPLES_PER_DIMENSION
        most = min(most, supported, components_above_noise(squares, n - classes, p))
    return squares[:most], axes[:most]


def _on_channels(within: Array, channels: Indices, df: int) -> tuple[Array, Array]:
    if not channels.size:
        return np.empty(0), np.empty((0, within.shape[1]))
    squares, own = principal_axes(within[:, channels], np.zeros(channels.size), channels.size)
    axes = np.zeros((squares.size, within.shape[1]))
    axes[:, channels] = own
    return squares[: df - 1], axes[: df - 1]


def _ellipsoid(
    within: Array, scores: Array, axes: Array, squares: Array, df: int, mean: Array, with_q: bool
) -> tuple[Ellipsoid, Array]:
    """Return the traditional distance's shape, with a group size of 1, and each row's D²."""
    q = ((within - scores @ axes) ** 2).sum(axis=1)
    slopes = scores.T @ (q - q.mean()) / squares
    rest = q - q.mean() - scores @ slopes
    weight = 1 / max(math.sqrt(rest @ rest / df), rounding_of(mean), 1e-100) if with_q else 0.0
    d2 = scores**2 @ (df / squares) + (weight * rest) ** 2
    return Ellipsoid(float(q.mean()), slopes, weight, 1.0), d2


def _mahalanobis(
    data: Labelled, options: LibraryOptions, channels: Indices | None
) -> list[Material]:
    """Fit materials that share one covariance: a single material, or a pool."""
    means = class_means(data.values, data.classes)
    within, df = data.values - means[data.classes], len(data.values) - len(data.names)
    squares, axes = (
        _principal(within, data, options)
        if channels is None
        else _on_channels(within, channels, data.df)
    )
    real = squares > len(within) * rounding_of(means[0]) * 1e-6
    squares, axes = squares[real], axes[real]
    scores, k = within @ axes.T, len(axes)
    with_q = not k or (channels is None and k < within.shape[1])
    # Two tests share the false-reject rate.
    alpha = 1 - math.sqrt(1 - options.alpha) if with_q and k else options.alpha
    shape, d2 = _ellipsoid(within, scores, axes, squares, df, means[0], with_q)
    summed, typical = np.bincount(data.classes, d2), math.sqrt(k + with_q)
    statistical = options.cutoff is None
    q_limits = _q_limits(data, within, k, alpha, own=True) if with_q and statistical else None
    materials = []
    for code, name in enumerate(data.names):
        n, samples = int(data.sizes[code]), int(data.samples[code])
        size = math.sqrt(summed[code] / (n - 1)) if samples > 1 and summed[code] else typical
        materials.append(
            Material(
                name=name,
                method=options.method,
                spectra=n,
                samples=samples,
                mean=means[code],
                axes=axes,
                variances=squares / df,
                t2_limit=limits.t2_limit(k, samples, alpha, data.df) if k and statistical else None,
                q_limit=None if q_limits is None else max(q_limits[code], rounding_of(means[code])),
                d_limit=options.cutoff and options.cutoff * (size if options.rms_group_size else 1),
                ellipsoid=structs.replace(shape, group_size=size),
                limit_from=("pooled" if len(means) > 1 else "own") if statistical else "cutoff",
            )
        )
    return materials


def _conventional_limits(means: Array) -> Array:
    """Return the Q of the usual correlation, or half that of the nearest material if less."""
    centred = means - means.mean(axis=0)
    apart = squared_distances(centred, centred) + np.diag(np.full(len(means), np.inf))
    usual = 2 * (1 - USUAL_CORRELATION) * means.var(axis=1) * means.shape[1]
    return np.asarray(np.minimum(usual, apart.min(axis=1) / 2))


def _pooled_limits(data: Labelled, within: Array, means: Array, alpha: float) -> Array:
    """Return limits on Q from the spread of all materials, or by convention if that is unknown."""
    pooled = _q_limits(data, within, 0, alpha) if data.df else np.full(len(means), np.inf)
    return pooled if data.df >= _FEWEST_TO_POOL else np.minimum(pooled, _conventional_limits(means))


def _matching(data: Labelled, options: LibraryOptions, small: Collection[str]) -> list[Material]:
    """Fit every material as a mean spectrum; the `small` get the pooled limit."""
    too_few = data.values.shape[1] < FEWEST_FOR_SHAPE
    method: MethodName = "euclidean" if options.method == "euclidean" or too_few else "correlation"
    if method == "correlation":
        data = replace(data, values=unit_shapes(data.values))
    means = class_means(data.values, data.classes)
    within = data.values - means[data.classes]
    if method == "correlation":
        means = unit_shapes(means)
    pooled = _pooled_limits(data, within, means, options.alpha) if small else np.zeros(len(means))
    materials = []
    for code, name in enumerate(data.names):
        material = Material(
            name=name,
            method=method,
            spectra=int(data.sizes[code]),
            samples=int(data.samples[code]),
            mean=means[code],
            axes=np.empty((0, means.shape[1])),
            variances=np.empty(0),
            limit_from="pooled" if data.df >= _FEWEST_TO_POOL else "convention",
        )
        limit = pooled[code]
        if options.matches and options.cutoff:
            limit = options.cutoff**2 if method == "euclidean" else 2 * (1 - options.cutoff)
            material = structs.replace(material, limit_from="cutoff")
        elif options.matches and name not in small:
            own = data.take(rows := np.flatnonzero(data.classes == code))
            limit = _q_limits(own, within[rows], 0, options.alpha)[0]
            material = structs.replace(material, limit_from="own")
        materials.append(structs.replace(material, q_limit=max(limit, rounding_of(means[code]))))
    return materials


def fit_materials(
    data: Labelled, axis: Array, options: LibraryOptions, small: Collection[str]
) -> list[Material]:
    """Return the materials in the order of their names. The `small` ones are only matched.

    Cross-validation passes on the whole data's `small`, so that it tests the same methods.
    """
    pooled = options.covariance == "pooled"
    if options.matches or (pooled and (small or data.df < 2)):
        return _matching(data, options, data.names if pooled else small)
    channels = _channels(data, axis, options, small) if options.method == "wavelengths" else None
    if pooled:
        return _mahalanobis(data, options, channels)
    matched = _matching(data, options, small) if small else []

    def fitted(code: int) -> Material:
        own = data.take(np.flatnonzero(data.classes == code))
        if not options.is_deep or own.samples[0] < 2:
            return _mahalanobis(own, options, channels)[0]
        deep = deep_material(own, options.alpha, options.components)
        axes, df = deep.axes, deep.spectra - 1
        within = own.values - deep.mean
        scores = within @ axes.T
        shape, d2 = _ellipsoid(within, scores, axes, deep.variances * df, df, deep.mean, True)
        size = math.sqrt(d2.sum() / df) or 1.0
        return structs.replace(deep, ellipsoid=structs.replace(shape, group_size=size))

    return [
        matched[code] if name in small else fitted(code) for code, name in enumerate(data.names)
    ]
