"""What every shape of curve provides.

Functions of x or y take `coefficients` as (p, ...), so that each broadcasts against the values.
All other arrays run over the curves of a stack on their first axis.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from calibrant.frozen import Array, Indices, Mask
from calibrant.tasks.curve.method import Method, ShapeName
from calibrant.tasks.curve.stack import Standards

AlongCurves: TypeAlias = Callable[[Indices, Array], Array]
"""A function of the curve of each value, and its x."""


class Shape(ABC):
    """A model of the response. The defaults suit one that is linear in its coefficients."""

    letters: str
    """The coefficients' names."""
    is_linear = True
    """In its coefficients. Any other shape needs a `search`."""
    is_polynomial = False
    """Whether the tests of the slope, the intercept and curvature apply."""
    has_plateaus = False
    """Then noise follows the response, and the standards on a plateau are not read back."""
    averages_standards = True
    """Whether the readings of one level are one point, unless the method says."""
    averages_concentrations = False
    """Whether a sample's readings are each converted first, and then averaged."""
    has_brackets = False
    """Whether a sample is read from the standards that were run next to it."""
    clean_blank_has_no_response = False
    lowest_x = -np.inf
    no_inverse = "beyond the curve's turning point"
    """Why a response can have no concentration."""

    @abstractmethod
    def name(self, terms: Mask) -> ShapeName:
        """Return what a method calls one curve with these `terms`."""

    def title(self, terms: Mask, method: Method) -> str:
        """Return what a sentence calls it."""
        return self.name(terms)

    def settled(self, method: Method) -> Method:
        """Return the method with this shape's own defaults."""
        return method

    def conflict(self, method: Method) -> str | None:
        """Return why the method's other choices cannot go with this shape, if so."""
        if method.bottom is not None or method.top is not None:
            return "`bottom` and `top` need the shape 4pl or 5pl"
        return None

    def terms(self, method: Method) -> Mask:
        """Return which coefficients are fitted, (p,)."""
        return np.ones(len(self.letters), bool)

    def search(
        self, standards: Standards, method: Method, weights: Array
    ) -> tuple[Array, Mask] | None:
        """Return the best coefficients, NaN where there are none, and which were fitted.

        Both are (curves, p). A shape that is linear in its coefficients needs no search.
        """
        return None

    @abstractmethod
    def response(self, coefficients: Array, x: Array) -> Array: ...

    @abstractmethod
    def slope(self, coefficients: Array, x: Array) -> Array: ...

    @abstractmethod
    def inverse(self, coefficients: Array, y: Array, direction: Array) -> Array:
        """Return x on the branch that runs in `direction`; NaN for a response beyond it."""

    @abstractmethod
    def jacobian(self, coefficients: Array, x: Array) -> Array:
        """Return the response's derivative by each coefficient, (..., p)."""

    @abstractmethod
    def equation(self, coefficients: Array, terms: Mask, method: Method) -> str:
        """Return one curve's, to ten digits, so that it reproduces the results."""

    def turning_point(self, coefficients: Array) -> Array:
        """Return the x at which the slope changes sign; not finite if it never does."""
        return np.full(coefficients.shape[1:], np.nan)

    def change(self, coefficients: Array, x: Array, y: Array, move: Array) -> Array:
        """Return f(x + move) - y, where y is f(x)."""
        return self.response(coefficients, x + move) - y

    def variance_along(
        self, coefficients: Array, terms: Mask, root: Array, centre: Array
    ) -> AlongCurves:
        """Return the variance of f(x) in units of s², g'(J'WJ)⁻¹g, from that matrix's `root`."""
        fitted = np.flatnonzero(terms.any(axis=0))
        by_entry = np.ascontiguousarray(root[:, fitted][..., fitted].transpose(1, 2, 0))

        def variance(curves: Indices, x: Array) -> Array:
            g = self.jacobian(coefficients.T.take(curves, axis=1), x)
            g = g.transpose(-1, *range(g.ndim - 1))[fitted]
            along = np.einsum("i...,ij...->j...", g, by_entry.take(curves, axis=2))
            squares: Array = np.add.reduce(along * along)
            return squares

        return variance

    def span(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Return the range that standards from `low` to `high` calibrate."""
        # A one-point calibration spans from the origin.
        return np.where(low == high, 0, low), high

    def figures(self, coefficients: Array) -> dict[str, float]:
        """Return what is usually quoted of one curve, beside its coefficients."""
        return {}
