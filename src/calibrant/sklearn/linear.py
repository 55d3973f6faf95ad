# mypy: allow-subclassing-any
"""The linear regressors. For each, `X @ coef_.T + intercept_` is `predict(X)`."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from calibrant.errors import counted, warn
from calibrant.frozen import Array
from calibrant.kernels.pca import fit_pcr
from calibrant.kernels.pls import LatentFit, fit_pls
from calibrant.kernels.products import column_means, project, sum_of_squares
from calibrant.kernels.ridge import ridge_coefficients
from calibrant.models import linear
from calibrant.models.recipe import Count, Positive
from calibrant.sklearn.base import Positions, Regressor


class Linear(Regressor):
    def _keep(self, coefficients: Array, values_mean: Array, y_mean: Array) -> Self:
        self.coef_ = self._shaped(coefficients)
        self.intercept_ = self._shaped(y_mean - coefficients @ values_mean)
        return self

    def _keep_equations(self, equations: list[linear.Equation]) -> Self:
        self.coef_ = self._shaped([each.coefficients for each in equations])
        self.intercept_ = self._shaped([each.intercept for each in equations])
        return self

    def predict(self, X: Any) -> Array:
        predicted: Array = self._values(X) @ self.coef_.T + self.intercept_
        return predicted


def warn_of_rank(asked: int, found: int, what: str) -> None:
    if found < asked:
        warn(f"Stopped at the data's rank: {counted(found, what)} can be fitted, not {asked}.")


class LatentRegressor(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Linear):
    def __init__(self, n_components: int = 10, *, scale: bool = False) -> None:
        self.n_components = n_components
        self.scale = scale

    def _latent(self, values: Array, references: Array, count: int, scale: bool) -> LatentFit:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        count, scale = self._checked(tuple[Count, bool], (self.n_components, self.scale))
        fit = self._latent(*self._learn(X, y), count, scale)
        self.n_components_ = self._n_features_out = len(fit.gains)
        warn_of_rank(count, self.n_components_, "component")
        self.x_mean_, self.x_scores_ = fit.x_mean, fit.scores
        self.x_rotations_, self.x_loadings_ = fit.rotations.T, fit.loadings.T
        self.y_loadings_ = fit.gains.T
        return self._keep(fit.coefficients(count), fit.x_mean, fit.y_mean)

    def transform(self, X: Any) -> Array:
        """Return the scores, `(X - x_mean_) @ x_rotations_`."""
        return project(self._values(X), self.x_mean_, self.x_rotations_.T)


class PLS(LatentRegressor):
    """Partial least squares; several targets share their components (PLS2).

    Parameters
    ----------
    n_components
        The most to fit. `n_components_` is lower, with a warning, if the data's rank is.
    scale
        Give each channel unit variance first. The targets are never scaled.
    """

    def _latent(self, values: Array, references: Array, count: int, scale: bool) -> LatentFit:
        fit = fit_pls(values, references, count, scale)
        # Scores are conventionally those of weights of unit length. The kernel's weights are
        # X'r, whose squared length is the scores' covariance with the targets.
        # It scales channels to a sum of squares of 1, not a variance of 1.
        squares = np.vecdot(fit.scores.T, fit.scores.T) / (len(values) - 1 if scale else 1)
        sizes = np.sqrt(np.linalg.norm(fit.gains, axis=1) * squares)[:, None]
        rotations, loadings = fit.rotations / sizes, fit.loadings * sizes
        return LatentFit(
            fit.x_mean, fit.y_mean, rotations, loadings, fit.scores / sizes.T, fit.gains * sizes
        )


class PCR(LatentRegressor):
    """Principal component regression. The parameters are those of `PLS`."""

    def _latent(self, values: Array, references: Array, count: int, scale: bool) -> LatentFit:
        return fit_pcr(values, references, count, scale)


class Ridge(Linear):
    """Ridge regression with a free intercept.

    Parameters
    ----------
    penalty
        As a share of the centred spectra's sum of squares, so that their unit does not matter.
        `alpha_` is the same penalty as scikit-learn's `Ridge` states it.
    """

    def __init__(self, penalty: float = 1e-6) -> None:
        self.penalty = penalty

    def fit(self, X: Any, y: Any) -> Self:
        share = self._checked(Positive, self.penalty)
        values, references = self._learn(X, y)
        mean = column_means(values)
        self.alpha_ = share * (sum_of_squares(values, mean) or 1.0)
        coefficients = ridge_coefficients(values, references, mean, np.array([self.alpha_]))[0]
        return self._keep(coefficients.T, mean, references.mean(axis=0))


class Stepwise(Linear):
    """MLR that adds, one at a time, the channel that explains most of what is left.

    Parameters
    ----------
    n_wavelengths
        How many to add for each target. `wavelengths_` lists those that any target uses.
    axis
        The columns' positions, if X does not give them.
    """

    def __init__(self, n_wavelengths: int = 5, *, axis: Any = None) -> None:
        self.n_wavelengths = n_wavelengths
        self.axis = axis

    def fit(self, X: Any, y: Any) -> Self:
        recipe = linear.Stepwise(self._checked(Count, self.n_wavelengths))
        values, references = self._learn(X, y)
        equations = [recipe.fit(values, self.axis_, own) for own in references.T]
        warn_of_rank(recipe.factors, int(min(each.parameters for each in equations)), "wavelength")
        self.wavelengths_ = self.axis_[np.any([each.coefficients for each in equations], axis=0)]
        return self._keep_equations(equations)


class MLR(Linear):
    """Least squares. It warns of nearly collinear channels, and refuses dependent ones.

    Parameters
    ----------
    wavelengths
        Positions on the axis; by default every column is used.
    axis
        The columns' positions, if X does not give them.
    """

    def __init__(self, wavelengths: Any = None, *, axis: Any = None) -> None:
        self.wavelengths = wavelengths
        self.axis = axis

    def fit(self, X: Any, y: Any) -> Self:
        wavelengths = self._checked(Positions, self.wavelengths)
        values, references = self._learn(X, y)
        if wavelengths:
            self._need_axis()
        values, axis = self._channels.sort(values), self._channels.rising
        recipe = linear.MLR(wavelengths or tuple(axis.tolist()))
        channels, fit = recipe.on_channels(values, axis, references)
        if instability := linear.instability(axis[channels], fit):
            warn(instability)
        # The last row holds the means, which matter only where there is a coefficient.
        rows = np.zeros((references.shape[1] + 1, axis.size))
        rows[:-1, channels], rows[-1, channels] = fit.coefficients(channels.size), fit.x_mean
        rows = self._channels.restore(rows, axis)
        return self._keep(rows[:-1], rows[-1], fit.y_mean)
