"""Kernel ridge regression on spectra, and a Gaussian process on PLS scores."""

from typing import ClassVar

import numpy as np
from msgspec.structs import replace

from calibrant.errors import counted
from calibrant.frozen import Array
from calibrant.kernels.distances import distance_weights
from calibrant.kernels.gaussian import fit_kernel, kernel, kernel_predictions, matern_gradient
from calibrant.kernels.products import column_means
from calibrant.kernels.ridge import shrunken_shares
from calibrant.models.recipe import Positive, Recipe, Regression
from calibrant.models.scores import ScoreRecipe, Scores


class KernelSum(Regression, frozen=True, tag="kernel-sum"):
    """`intercept` + the sum of `weights` times the kernel between a point and each of `support`.

    The point is (spectrum - `mean`) @ `rotations`.T, or without rotations that over `length`.
    """

    embeds_samples: ClassVar[bool] = True
    mean: Array
    rotations: Array | None
    length: float
    linear: float
    support: Array
    weights: Array
    intercept: float

    def _points(self, values: Array) -> Array:
        centred = (values - self.mean) / self.length
        return centred if self.rotations is None else centred @ self.rotations.T

    def predict(self, values: Array) -> Array:
        points = self._points(values)
        return kernel_predictions(points, self.support, self.weights, self.intercept, self.linear)

    def gradient(self, spectrum: Array) -> Array:
        slopes = matern_gradient(self._points(spectrum[None]), self.support, self.weights)
        slopes += self.linear * self.weights @ self.support
        slopes /= self.length
        return np.asarray(slopes if self.rotations is None else slopes @ self.rotations)


def _fitted(
    points: Array,
    y: Array,
    penalty: float,
    mean: Array,
    rotations: Array | None,
    length: float,
    linear: float,
) -> KernelSum:
    support, weights, intercepts = fit_kernel(points, y, np.array([penalty]), linear)
    return KernelSum(
        0, mean, rotations, length, linear, support, weights[:, 0], float(intercepts[0])
    )


def _counted(fit: KernelSum, samples: int, penalty: float) -> KernelSum:
    """Fill in the effective number of parameters. Landmarks stand for all the samples."""
    matrix = kernel(fit.support, fit.support, fit.linear)
    shares = shrunken_shares(matrix, penalty * len(matrix) / samples)
    # The largest component stands for the intercept, which is counted apart.
    return replace(fit, parameters=float(shares[:-1].sum()))


class KernelRidge(Recipe, frozen=True, tag="kernel"):
    """Ridge regression with a Matérn 5/2 kernel; `length` is in the treated spectra's units."""

    length: Positive
    penalty: Positive

    def fit(self, values: Array, axis: Array, y: Array) -> KernelSum:
        return _counted(self.uncounted(values, axis, y), len(y), self.penalty)

    def uncounted(self, values: Array, axis: Array, y: Array) -> KernelSum:
        points = values - (mean := column_means(values))
        points /= self.length
        return _fitted(points, y, self.penalty, mean, None, self.length, 0.0)

    def __str__(self) -> str:
        return f"kernel ridge, length {self.length:.2g}, penalty {self.penalty:.2g}"


class GaussianProcess(ScoreRecipe, frozen=True, tag="gp"):
    """A straight line plus a Matérn 5/2 process; `length` is in the scores' overall SDs."""

    length: Positive
    penalty: Positive

    def fit(self, values: Array, axis: Array, y: Array) -> KernelSum:
        return _counted(self.uncounted(values, axis, y), len(y), self.penalty)

    def uncounted(self, values: Array, axis: Array, y: Array) -> KernelSum:
        mean, scores = self.scores(values, y)
        place = distance_weights(scores.spreads[0])
        points, rotations = (
            scores.values[0] * place / self.length,
            scores.rotations[0] * place[:, None],
        )
        return _fitted(points, y, self.penalty, mean, rotations, self.length, self.length**2)

    def out_of_fold(self, scores: Scores, y: Array, penalties: Array) -> Array:
        """Return held-out predictions (penalties, n)."""
        scores, predicted = scores.first(self.factors), np.empty((penalties.size, len(y)))
        for fold, spreads in enumerate(scores.spreads):
            points = scores.values[fold] * distance_weights(spreads) / self.length
            training, held = scores.training(fold), scores.held_out(fold)
            fit = fit_kernel(points[training], y[training], penalties, self.length**2)
            predicted[:, held] = kernel_predictions(points[held], *fit, self.length**2).T
        return predicted

    def __str__(self) -> str:
        scores = counted(self.factors, "PLS score")
        return f"Gaussian process on {scores}, length {self.length:.2g}, penalty {self.penalty:.2g}"
