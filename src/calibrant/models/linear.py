"""The linear families: MLR, PCR, PLS and ridge. Each is centred and unscaled."""

import numpy as np

from calibrant import axis as axes
from calibrant.errors import DataError, counted, listing
from calibrant.frozen import Array, Indices
from calibrant.kernels.pca import fit_pcr
from calibrant.kernels.pls import LatentFit, fit_pls
from calibrant.kernels.products import column_means, smaller_products
from calibrant.kernels.ridge import ridge_coefficients, shrunken_shares
from calibrant.models.recipe import Count, Positive, Recipe, Regression

UNSTABLE_CONDITION = 1e4
"""Past this condition number, a change in a spectrum's fourth digit can dominate the prediction."""


class Equation(Regression, frozen=True, tag="equation"):
    """prediction = `intercept` + treated spectrum · `coefficients`"""

    intercept: float
    coefficients: Array

    def predict(self, values: Array) -> Array:
        return values @ self.coefficients + self.intercept

    def gradient(self, spectrum: Array) -> Array:
        return self.coefficients


class Latent(Recipe, frozen=True):
    """A family whose one fit yields every factor count."""

    def latent(self, values: Array, axis: Array, y: Array) -> LatentFit:
        """Fit to `y` (n, responses), with fewer factors than asked if the rank is lower."""
        raise NotImplementedError

    def fit(self, values: Array, axis: Array, y: Array) -> Equation:
        fit = self.latent(values, axis, y[:, None])
        slopes = fit.coefficients(len(fit.gains))[0]
        return Equation(len(fit.gains), float(fit.y_mean[0] - fit.x_mean @ slopes), slopes)


class PLS(Latent, frozen=True, tag="pls"):
    """Partial least squares."""

    factors: Count

    def latent(self, values: Array, axis: Array, y: Array) -> LatentFit:
        return fit_pls(values, y, self.factors)

    def __str__(self) -> str:
        return f"PLS, {counted(self.factors, 'factor')}"


class PCR(Latent, frozen=True, tag="pcr"):
    """Principal component regression."""

    factors: Count

    def latent(self, values: Array, axis: Array, y: Array) -> LatentFit:
        return fit_pcr(values, y, self.factors)

    def __str__(self) -> str:
        return f"PCR, {counted(self.factors, 'factor')}"


class Stepwise(Latent, frozen=True, tag="stepwise"):
    """MLR that adds, one at a time, the wavelength that explains most of what is left."""

    factors: Count

    def latent(self, values: Array, axis: Array, y: Array) -> LatentFit:
        return fit_pls(values, y, self.factors, stepwise=True)

    def __str__(self) -> str:
        return f"stepwise MLR, {counted(self.factors, 'wavelength')}"


def _least_squares(values: Array, channels: Indices, y: Array) -> LatentFit:
    # With every component kept, PCR is least squares.
    return fit_pcr(values[:, channels], y, channels.size, scale=True)


class MLR(Latent, frozen=True, tag="mlr"):
    """Least squares on named wavelengths."""

    wavelengths: tuple[float, ...]

    def channels(self, axis: Array) -> Indices:
        """Return the channel nearest to each wavelength, which must be within half a step."""
        nearest = np.abs(axis - np.array(self.wavelengths)[:, None]).argmin(axis=1)
        reach = 0.5001 * axes.tolerance(axis) / axes.ROUNDING
        for wavelength, channel in zip(self.wavelengths, nearest, strict=True):
            if not abs(axis[channel] - wavelength) <= reach[channel]:
                raise DataError(
                    f"There is no channel at {wavelength:g} ({axes.describe(axis, None)}). "
                    f"The nearest is {axis[channel]:g}."
                )
        return np.asarray(nearest, dtype=np.intp)

    def on_channels(self, values: Array, axis: Array, y: Array) -> tuple[Indices, LatentFit]:
        """Return the wavelengths' channels, and the fit to those alone."""
        channels = self.channels(axis)
        fit = _least_squares(values, channels, y)
        if len(fit.gains) < channels.size:
            raise DataError(
                f"MLR cannot separate {listing(f'{w:g}' for w in self.wavelengths)}: on these "
                f"{len(values)} spectra they hold only {len(fit.gains)} independent channels. "
                "Drop a wavelength, or use PLS or PCR."
            )
        return channels, fit

    def latent(self, values: Array, axis: Array, y: Array) -> LatentFit:
        channels, fit = self.on_channels(values, axis, y)
        rotations = np.zeros((channels.size, axis.size))
        rotations[:, channels] = fit.rotations
        mean = values.mean(axis=0)
        loadings = fit.scores.T @ (values - mean) / (fit.scores**2).sum(axis=0)[:, None]
        return LatentFit(mean, fit.y_mean, rotations, loadings, fit.scores, fit.gains)

    def __str__(self) -> str:
        return f"MLR on {listing(f'{w:g}' for w in self.wavelengths)}"


class Ridge(Recipe, frozen=True, tag="ridge"):
    """Ridge regression, with `penalty` on the sum of squared coefficients."""

    penalty: Positive

    def fit(self, values: Array, axis: Array, y: Array) -> Equation:
        mean = column_means(values)
        products, penalties = smaller_products(values, mean), np.array([self.penalty])
        slopes = ridge_coefficients(values, y[:, None], mean, penalties, products)[0, :, 0]
        parameters = shrunken_shares(products, self.penalty).sum()
        return Equation(float(parameters), float(y.mean() - mean @ slopes), slopes)

    def __str__(self) -> str:
        return f"ridge, penalty {self.penalty:.2g}"


def instability(wavelengths: Array, fit: LatentFit) -> str | None:
    """Say so if the `wavelengths` of a least-squares `fit` are nearly copies of one another."""
    squares = np.vecdot(fit.scores.T, fit.scores.T)
    condition = np.sqrt(squares[0] / squares[-1]) if squares.size == wavelengths.size else np.inf
    if condition < UNSTABLE_CONDITION:
        return None
    return (
        f"MLR on {listing(f'{w:g}' for w in wavelengths)} is unstable: these wavelengths are "
        f"nearly collinear (condition number {condition:.2g}), so it magnifies noise. Prefer PLS "
        "or PCR."
    )


def collinearity(values: Array, axis: Array, equation: Equation) -> str | None:
    """Return the `instability` of the wavelengths that an MLR `equation` uses."""
    if (used := np.flatnonzero(equation.coefficients)).size < 2:
        return None
    return instability(axis[used], _least_squares(values, used, np.empty((len(values), 0))))
