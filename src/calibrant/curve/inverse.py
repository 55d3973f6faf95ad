"""From responses to concentrations, with their uncertainties and intervals."""

from dataclasses import dataclass, replace

import numpy as np

from calibrant.curve.band import Band
from calibrant.curve.crossing import first_crossing
from calibrant.curve.fits import Fits, padded, powers_of, solve
from calibrant.curve.stack import quiet
from calibrant.frozen import Array, Frozen, Indices

_FAR = 1e6
"""A limit this many calibrated ranges away is no limit."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Estimates(Frozen):
    """Concentrations. An unbounded side is infinite, and what does not exist is NaN."""

    value: Array
    uncertainty: Array
    lower: Array
    upper: Array

    def negated(self) -> "Estimates":
        return replace(self, value=-self.value, lower=-self.upper, upper=-self.lower)


def concentration(fits: Fits, x: Array) -> Array:
    """Return positions on the fitted axis as concentrations."""
    return np.asarray(10.0**x) if fits.method.log_x else x


def reach(fits: Fits, curves: Indices, x: Array, side: Array | float) -> Array:
    """Return how far the calibrated branch runs from `x` towards `side`, which is 1 or -1."""
    span = (fits.standards.high - np.minimum(fits.standards.low, 0))[curves]
    to_vertex, far = side * (fits.vertex[curves] - x), _FAR * (span + np.abs(x))
    return np.where(to_vertex > 0, np.minimum(to_vertex, far), far)


def _inverted(
    band: Band, curves: Indices, x: Array, width: Array, own_variance: Array | None, side: float
) -> Array:
    """Return how far from each `x`, towards `side`, the band stops holding the response."""
    fits = band.fits
    slope, bend = fits.slope(curves, x), side * fits.coefficients[:, 2][curves]

    def gap(which: Indices, distance: Array) -> Array:
        own = None if own_variance is None else own_variance[which]
        rise = np.abs(distance * (slope[which] + bend[which] * distance))
        return rise - band(curves[which], x[which] + side * distance, own)

    # A short first step, so as not to leap the gap between the two halves of an unbounded set.
    quarter = np.maximum(fits.standards.high - fits.standards.low, np.abs(fits.centre) / 1e3) / 4
    step = np.minimum(width / np.abs(slope), quarter[curves])
    return first_crossing(gap, -width, step, reach(fits, curves, x, side))


@quiet
def invert(
    band: Band, curves: Indices, y: Array, symmetric: bool, own_variance: Array | None = None
) -> Estimates:
    """Return the concentration for each mean response.

    `own_variance` is each sample's 1 / weight, in place of the curve's weight function.
    """
    fits = band.fits
    x = fits.position(curves, y)
    width = band(curves, x, own_variance)
    if own_variance is None and band.preparations < np.inf:
        weights = fits.method.weights
        undefined = x <= 0 if weights in ("1/x", "1/x^2") else (y <= 0) & weights.startswith("1/y")
        width = np.where(undefined, np.nan, width)
    below = above = width / np.abs(fits.slope(curves, x))
    uncertainty = below / band.t[curves]
    if not symmetric:
        below, above = (_inverted(band, curves, x, width, own_variance, side) for side in (-1, 1))
    value = concentration(fits, x)
    return Estimates(
        value=value,
        uncertainty=uncertainty * np.log(10) * value if fits.method.log_x else uncertainty,
        lower=np.where(np.isinf(below), -np.inf, concentration(fits, x - below)),
        upper=concentration(fits, x + above),
    )


@quiet
def x_on_y(fits: Fits, curves: Indices, y: Array) -> Array:
    """Return concentrations from the regression of x on y, with the same terms and weights."""
    swapped = replace(fits.standards, x=fits.standards.y, y=fits.standards.x)
    coefficients = padded(
        solve(swapped, fits.terms, fits.weights[:, None])[0].coefficients[:, 0], 1
    )
    coefficients = coefficients + 0 * fits.coefficients  # A refused curve stays NaN.
    return concentration(fits, (coefficients[curves] * powers_of(y)).sum(axis=-1))
