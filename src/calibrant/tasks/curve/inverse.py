"""From responses to concentrations, with their uncertainties and intervals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TypeVar

import numpy as np

from calibrant.frozen import Array, Frozen, Indices, Mask
from calibrant.tasks.curve.band import PredictionBand
from calibrant.tasks.curve.band_limits import BOTH, distance_to_limit
from calibrant.tasks.curve.fits import CurveFits
from calibrant.tasks.curve.linearised import solve
from calibrant.tasks.curve.method import WEIGHT_POWERS
from calibrant.tasks.curve.stack import quiet, where
from calibrant.wording import percent

Figures = TypeVar("Figures", bound=Frozen)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Estimates(Frozen):
    """Concentrations; NaN if there are none. An open end is infinite, or 0 on a log axis."""

    value: Array
    uncertainty: Array
    lower: Array
    upper: Array

    def each(self, change: Callable[[Array], Array]) -> "Estimates":
        """Return the estimates with `change` applied to all four of their figures."""
        return Estimates(**{name: change(values) for name, values in vars(self).items()})

    def negated(self) -> "Estimates":
        return replace(self, value=-self.value, lower=-self.upper, upper=-self.lower)


@dataclass(frozen=True, kw_only=True)
class Unknown:
    """A sample's concentration. The uncertainty covers the calibration and the reading only."""

    value: float
    uncertainty: float
    lower: float
    upper: float
    level: float
    flags: tuple[str, ...]

    @classmethod
    def of(
        cls, found: Estimates, dilution: float, level: float, flagged: dict[str, Mask]
    ) -> "Unknown":
        """Return the one sample of `found`, whose figures and flags are scalars."""
        scaled = {name: float(value * dilution) for name, value in vars(found).items()}
        return cls(**scaled, level=level, flags=tuple(compress(flagged, flagged.values())))

    def __repr__(self) -> str:
        interval = f"{percent(self.level)} interval {self.lower:.4g} to {self.upper:.4g}"
        text = f"{self.value:.5g} (standard uncertainty {self.uncertainty:.2g}; {interval})"
        return "; ".join([text, *self.flags])


def gathered(size: int, parts: Sequence[tuple[Indices, Figures]]) -> Figures:
    """Return records of arrays as one, with each part at its places and NaN elsewhere."""
    first = parts[0][1]
    if len(parts) == 1 and parts[0][0].size == size:
        return first
    figures = {name: np.full(size, np.nan) for name in vars(first)}
    for places, part in parts:
        for name, values in vars(part).items():
            figures[name][places] = values
    return replace(first, **figures)


def concentration(fits: CurveFits, x: Array) -> Array:
    """Return positions on the fitted axis as concentrations."""
    return 10.0**x if fits.method.log_x else x


@quiet
def invert(
    band: PredictionBand,
    curves: Indices,
    y: Array,
    symmetric: bool,
    own_variance: Array | None = None,
) -> Estimates:
    """Return the concentration for each mean response.

    `own_variance` is each sample's 1 / weight, in place of the curve's weight function.
    """
    fits = band.fits
    x = fits.position(curves, y)
    width = band(curves, x, own_variance)
    if own_variance is None and band.preparations < np.inf:
        weights = fits.method.weights
        if weights in WEIGHT_POWERS:
            width = where((x if "x" in weights else y) <= 0.0, np.nan, width)
    below = above = width / abs(fits.slope(curves, x))
    uncertainty = below / band.t[curves]
    if not symmetric:
        below, above = distance_to_limit(band, curves, x, width, BOTH, own_variance=own_variance)
    value, lower, lowest = concentration(fits, x), x - below, fits.shape.lowest_x
    return Estimates(
        value=value,
        uncertainty=uncertainty * np.log(10) * value if fits.method.log_x else uncertainty,
        lower=concentration(fits, lower if symmetric else where(lower < lowest, lowest, lower)),
        upper=concentration(fits, x + above),
    )


@quiet
def x_on_y(fits: CurveFits, curves: Indices, y: Array) -> Array:
    """Return concentrations from the regression of x on y, with the same terms and weights."""
    swapped = replace(fits.standards, x=fits.standards.y, y=fits.standards.x)
    coefficients = solve(fits.shape, swapped, fits.terms, fits.weights[:, None]).coefficients[:, 0]
    coefficients = coefficients + 0 * fits.coefficients  # A refused curve stays NaN.
    return concentration(fits, fits.shape.response(coefficients[curves].T, y))
