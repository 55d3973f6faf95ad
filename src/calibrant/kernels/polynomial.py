"""Polynomial fits of rising degree from one QR factorisation, and the test of each term.

Orthogonalising each power against the lower ones is Mark and Workman's test for nonlinearity.
The square of its t for the squared term is Mandel's F: the two are one test.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import Legendre, legendre

from calibrant.frozen import Array, Frozen
from calibrant.kernels.distributions import f_tail, t_two_sided

ROUNDING = 32 * np.finfo(float).eps
"""Residuals below this share of the data's size are arithmetic, not evidence."""


@dataclass(frozen=True, kw_only=True)
class Term:
    """One power of x, made orthogonal to all lower powers, and its t test."""

    power: int
    coefficient: float
    t: float
    df: int
    p_value: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Polynomials(Frozen):
    """The weighted least-squares polynomials of every degree up to `degree`.

    Attributes
    ----------
    low, high
        The range of x, which the Legendre polynomials span.
    basis, triangle : (n, degree + 1), (degree + 1, degree + 1)
        QR factors of the weighted Legendre design.
    effects : (degree + 1,)
        The weighted y along each column of `basis`.
    remainder : (n,)
        Weighted residuals of the highest degree.
    rounding
        The smallest residual SD that floating point can tell from none.
    """

    low: float
    high: float
    basis: Array
    triangle: Array
    effects: Array
    remainder: Array
    rounding: float

    @property
    def degree(self) -> int:
        return self.effects.size - 1

    def df(self, degree: int) -> int:
        return self.remainder.size - degree - 1

    def residuals(self, degree: int) -> Array:
        """Return the residuals, each times the root of its weight."""
        return self.remainder + self.basis[:, degree + 1 :] @ self.effects[degree + 1 :]

    def residual_sd(self, degree: int) -> float:
        """Return the residual SD, held above rounding so that an exact line is not called bent."""
        return max(math.sqrt(self._squares[degree] / self.df(degree)), self.rounding)

    @cached_property
    def _squares(self) -> list[float]:
        """The residual sum of squares of each degree."""
        squares = [float(self.remainder @ self.remainder)]
        for effect in self.effects[:0:-1].tolist():
            squares.insert(0, squares[0] + effect * effect)
        return squares

    @cached_property
    def _inverse(self) -> Array:
        """Its leading blocks invert those of `triangle`, and so serve every degree."""
        return np.asarray(np.linalg.inv(self.triangle), dtype=float)

    def coefficients(self, degree: int) -> Array:
        """Return the Legendre coefficients, for x scaled to run from -1 to 1."""
        size = degree + 1
        return self._inverse[:size, :size] @ self.effects[:size]

    def covariance(self, degree: int) -> Array:
        """Return the covariance of `coefficients`."""
        inverse = self._inverse[: degree + 1, : degree + 1]
        return np.asarray(self.residual_sd(degree) ** 2 * inverse @ inverse.T)

    def curve(self, degree: int) -> Legendre:
        """Return the fit as a function of x."""
        return Legendre(self.coefficients(degree), domain=[self.low, self.high])

    def term(self, power: int, degree: int | None = None) -> Term:
        """Test one power against the residuals of the fit of `degree` (by default, its own)."""
        degree = degree or power
        top = self.effects[power] / self.triangle[power, power]
        t = math.copysign(self.effects[power], top) / self.residual_sd(degree)
        leading = math.comb(2 * power, power) / 2**power  # Of this Legendre polynomial.
        return Term(
            power=power,
            coefficient=float(top * leading * (2 / (self.high - self.low)) ** power),
            t=float(t),
            df=self.df(degree),
            p_value=float(t_two_sided(t, self.df(degree))),
        )

    def bend_p_value(self, degree: int) -> float:
        """Return the p-value of the F test of powers 2 to `degree` together, against a line."""
        ratios = self.effects[2 : degree + 1] / self.residual_sd(degree)
        return float(f_tail(ratios @ ratios / (degree - 1), degree - 1, self.df(degree)))


def testable_degree(x: Array) -> int:
    """Return the highest degree g that `x` can test: it needs g + 1 levels and g + 2 points."""
    return min(np.unique(x).size - 1, x.size - 2)


def fit_polynomials(x: Array, y: Array, degree: int, weights: Array | None = None) -> Polynomials:
    """Fit y on x, all (n,), at every degree up to `degree`. Needs `degree` + 1 distinct x."""
    root = np.ones_like(y) if weights is None else np.sqrt(weights)
    low, high = float(x.min()), float(x.max())
    design = legendre.legvander(2 * (x - low) / (high - low) - 1, degree)
    basis, triangle = np.linalg.qr(design * root[:, None])
    effects = basis.T @ (root * y)
    remainder = root * y - basis @ effects
    # A second pass, because the first leaves rounding that grows with n.
    effects = effects + (missed := basis.T @ remainder)
    size = np.abs(y) + np.abs(x) * (np.ptp(y) / (high - low))
    return Polynomials(
        low=low,
        high=high,
        basis=basis,
        triangle=triangle,
        effects=effects,
        remainder=remainder - basis @ missed,
        rounding=float(max(ROUNDING * np.max(root * size), np.finfo(float).tiny)),
    )


def term_test(x: Array, y: Array, power: int = 2, weights: Array | None = None) -> Term:
    """Test whether x to this `power` improves on the lower powers. Mandel's F is `t ** 2`."""
    return fit_polynomials(x, y, power, weights).term(power)


def square_centre(x: Array, weights: Array | None = None) -> float:
    """Return Mark and Workman's Z, for which (x - Z)² is uncorrelated with x."""
    mean = np.average(x, weights=weights)
    second, third = (np.average((x - mean) ** power, weights=weights) for power in (2, 3))
    return float(mean + third / (2 * second))
