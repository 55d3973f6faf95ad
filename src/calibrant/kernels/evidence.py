"""A Gaussian process whose wavelength relevance and curvature are set by the evidence.

`tuned_priors` finds the hyperparameters on at most a few hundred samples. `held_out` and `fitted`
then use all rows, at a cost that grows linearly past `MOST_EXACT` of them.

Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, MIT Press, chapters 2 and 8.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Concatenate, ParamSpec

import numpy as np

from calibrant.frozen import Array, Indices
from calibrant.kernels.arrays import Mover, Result, Tensor, namespace, on_device_of, to_numpy
from calibrant.kernels.curvature import curvature, leading_components, matern_with_slope
from calibrant.kernels.devices import reserved
from calibrant.kernels.group_spread import class_means
from calibrant.kernels.landmarks import synthetic_landmarks
from calibrant.kernels.parallel import pieces
from calibrant.kernels.relevance import (
    identity_like,
    relevance,
    scaled_by_evidence,
    standardised,
    whitener,
)

MOST_TUNED = 700
"""Of more samples, this many set the hyperparameters."""

_MOST_RESPONSES = 4
"""Of more responses, the first this many set the hyperparameters."""

MOST_EXACT = 900
_MOST_LINEAR = 200
"""Past `MOST_EXACT` rows, the line keeps this many principal components of the weighted spectra."""

_IN_CACHE = 400

Rest = ParamSpec("Rest")


@dataclass(frozen=True, eq=False)
class Observations:
    """Centred spectra (n, p) and their references (n,), or (n, m) for m that share a prior."""

    x: Array
    y: Array
    samples: Indices
    """Each row's sample, numbered from 0."""
    noise: Array
    """Each sample's relative error variance."""
    move: Mover = np.asarray

    def means(self, values: Array) -> Array:
        """Return one row for each sample."""
        if np.array_equal(self.samples, np.arange(len(values))):
            return values
        return class_means(values, self.samples)

    @cached_property
    def responses(self) -> Array:
        """The references as (n, m), less their means."""
        return np.asarray(self.y - self.y.mean(axis=0)).reshape(len(self.y), -1)

    def restored(self, responses: Tensor) -> Array:
        """Return rows like those of `responses` as references."""
        return np.asarray(to_numpy(responses).reshape(-1, *self.y.shape[1:]) + self.y.mean(axis=0))

    @cached_property
    def row_noise(self) -> Array:
        """A sample's scans share one reference value, so together they count once."""
        return np.asarray((self.noise * np.bincount(self.samples))[self.samples])


@dataclass(frozen=True, eq=False)
class Prior:
    """The covariance x diag(`variances`) x' + `amplitude` Matérn(x `rotations`), over the noise."""

    variances: Array
    relevance: Array
    amplitude: float = 0.0
    rotations: Array | None = None


@dataclass(frozen=True, eq=False)
class Solution:
    """y = `intercept` + x · `coefficients` + Matérn(x `rotations`, `landmarks`) · `weights`"""

    intercept: Array
    coefficients: Array
    landmarks: Array
    weights: Array
    freedom: float
    """The effective number of parameters, beside the intercept."""


def _on_device(
    work: Callable[Concatenate[Observations, Rest], Result],
) -> Callable[Concatenate[Observations, Rest], Result]:
    """Run `work` with the device of its observations `reserved`."""

    @wraps(work)
    def run(data: Observations, /, *args: Rest.args, **keywords: Rest.kwargs) -> Result:
        with reserved(data.move):
            return work(data, *args, **keywords)

    return run


@_on_device
def tuned_priors(
    data: Observations,
    subsets: Sequence[Indices],
    regions: tuple[int, ...],
    scaled: bool,
    curved: bool,
) -> list[Prior]:
    """Tune one prior on each subset of the samples, all at once. See `relevance` for `regions`.

    With `scaled`, the start gives weak channels as much weight as strong ones.
    """
    size = min(MOST_TUNED, *map(len, subsets))
    chosen = np.array([own[np.arange(size) * len(own) // size] for own in subsets])
    x, y = data.means(data.x)[chosen], data.means(data.responses[:, :_MOST_RESPONSES])[chosen].mT
    x -= x.mean(axis=1, keepdims=True)
    y = y - y.mean(axis=2, keepdims=True)
    y /= y.std(axis=(1, 2), keepdims=True) + 1e-100
    spreads = np.sqrt(np.einsum("bnp,bnp->bp", x, x))
    if scaled:
        spreads += 0.1 * np.median(spreads, axis=1, keepdims=True)
        spreads += 1e-6 * spreads.max(axis=1, keepdims=True)
    else:
        spreads[:] = spreads.max(axis=1, keepdims=True)
    spreads[spreads == 0] = 1
    xs, ys, noise = map(data.move, (x / spreads[:, None], y, data.noise[chosen]))
    xp, even = namespace(xs), standardised(xs, ys, noise)
    start = scaled_by_evidence(*even, xp.ones_like(xs[:, 0, :]))
    found, shares = map(to_numpy, relevance(*even, start, regions))
    variances = found / spreads**2
    if not curved:
        return list(map(Prior, variances, shares))
    line, curve, rotations = curvature(xs * data.move(np.sqrt(found)[:, None]), ys, noise)
    rotations *= np.sqrt(variances)[..., None]
    return [
        Prior(a * w, share, float(b), turn[:, turn.any(axis=0)] if b and turn.any() else None)
        for a, b, turn, w, share in zip(line, curve, rotations, variances, shares, strict=True)
    ]


class _Features:
    """Columns whose coefficients have a standard normal prior: the line's, then the landmarks'.

    This is the subset-of-regressors form of the process.
    """

    def __init__(self, data: Observations, prior: Prior) -> None:
        x, self.roots = data.move(data.x), data.move(np.sqrt(prior.variances))
        xp, (n, p) = namespace(x), x.shape
        self.basis = self.white = None
        if n > MOST_EXACT and p > _MOST_LINEAR:
            some = x[:: n // MOST_EXACT, :] * self.roots
            self.basis = leading_components(some.mT @ some, _MOST_LINEAR)[1] * self.roots[:, None]
        self.values = x * self.roots if self.basis is None else x @ self.basis
        self.lines, self.landmarks = self.values.shape[1], np.empty((0, 0))
        if prior.rotations is not None:
            scores = x @ data.move(prior.rotations)
            self.landmarks = synthetic_landmarks(data.means(to_numpy(scores)))
            marks = data.move(self.landmarks)
            among = matern_with_slope(marks, marks)[0]
            white = whitener(among + 1e-9 * identity_like(among))
            self.white = math.sqrt(prior.amplitude) * white.mT
            parts = pieces(n, _IN_CACHE)
            curve = [matern_with_slope(scores[rows, :], marks)[0] @ self.white for rows in parts]
            self.values = xp.concat([self.values, xp.concat(curve)], axis=1)

    def coefficients(self, slopes: Tensor) -> tuple[Array, Array]:
        """Turn the features' slopes (features, m) into those of the channels and the landmarks."""
        line = slopes[: self.lines, :]
        line = self.roots[:, None] * line if self.basis is None else self.basis @ line
        curve = slopes[:0, :] if self.white is None else self.white @ slopes[self.lines :, :]
        return to_numpy(line), to_numpy(curve)


def _rows(values: Tensor, rows: Indices, axis: int = 0) -> Tensor:
    return namespace(values).take(values, on_device_of(rows, values), axis=axis)


def _by_covariance(data: Observations, prior: Prior, folds: Sequence[Indices]) -> list[Array]:
    """Return each fold's predictions by the exact process, from one inverse for them all."""
    x = data.move(data.x)
    xp, weighted = namespace(x), x * data.move(np.sqrt(prior.variances))
    covariance = weighted @ weighted.mT + data.move(np.diag(data.row_noise))
    if prior.rotations is not None:
        scores = x @ data.move(prior.rotations)
        covariance += prior.amplitude * matern_with_slope(scores, scores)[0]
    white = whitener(covariance)
    ones, y = xp.sum(white, axis=1), white @ data.move(data.responses)
    ones = ones / xp.linalg.vector_norm(ones)
    predicted = []
    for rows in folds:
        own = _rows(white, rows, axis=1)
        own = own - ones[:, None] * (ones @ own)
        errors = xp.linalg.solve(own.mT @ own, own.mT @ y)
        predicted.append(data.restored(data.responses[rows] - to_numpy(errors)))
    return predicted


def _by_features(data: Observations, prior: Prior, folds: Sequence[Indices]) -> list[Array]:
    """Return each fold's predictions by the features, taking its sums from those of all rows."""
    values, roots = _Features(data, prior).values, data.move(data.row_noise[:, None] ** -0.5)
    xp, y = namespace(values), data.move(data.responses)
    size = 1 + values.shape[1]
    values = xp.concat([xp.ones_like(roots), values - xp.mean(values, axis=0), y], axis=1)
    values *= roots
    total = values.mT @ values + data.move(np.diag(np.r_[0.0, np.ones(values.shape[1] - 1)]))
    predicted = []
    for rows in folds:
        own = _rows(values, rows)
        sums = total - own.mT @ own
        slopes = xp.linalg.solve(sums[:size, :size], sums[:size, size:])
        predicted.append(data.restored(own[:, :size] @ slopes / _rows(roots, rows)))
    return predicted


@_on_device
def held_out(data: Observations, prior: Prior, folds: Sequence[Indices]) -> list[Array]:
    """Return the predictions of each fold's rows, from all the other rows."""
    return (_by_covariance if len(data.y) <= MOST_EXACT else _by_features)(data, prior, folds)


@_on_device
def fitted(data: Observations, prior: Prior) -> Solution:
    """Fit all rows. The curvature stands on synthetic landmarks, never on the samples."""
    features, noise = _Features(data, prior), data.move(data.row_noise)
    xp, y = namespace(noise), data.move(data.responses)
    x, centred = (
        each[0, ...]
        for each in standardised(features.values[None, ...], y.mT[None, ...], noise[None, :])
    )
    wide = x.shape[0] <= x.shape[1]
    products = x @ x.mT if wide else x.mT @ x
    white = whitener(products + identity_like(products))
    slopes = (centred @ white.mT @ white @ x if wide else centred @ x @ white.mT @ white).mT
    intercept = data.restored((1 / noise) @ (y - features.values @ slopes) / xp.sum(1 / noise))[0]
    coefficients, weights = (
        each.reshape(len(each), *data.y.shape[1:]) for each in features.coefficients(slopes)
    )
    freedom = white.shape[0] - float(xp.sum(white * white))
    return Solution(intercept, coefficients, features.landmarks, weights, max(freedom, 0.0))
