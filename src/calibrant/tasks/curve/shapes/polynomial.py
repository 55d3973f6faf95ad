"""Lines and quadratics: y = a + b x + c x². One stack may hold both."""

import msgspec
import numpy as np

from calibrant.frozen import Array, Indices, Mask
from calibrant.tasks.curve.method import Degree, Method, ShapeName
from calibrant.tasks.curve.shapes.base import AlongCurves, Shape
from calibrant.tasks.curve.stack import where


def terms_of(quadratic: Mask, intercept: bool) -> Mask:
    """Return which of a, b and c each curve has, (curves, 3)."""
    return np.where(quadratic[:, None], [intercept, True, True], [intercept, True, False])


class Polynomial(Shape):
    letters = "abc"
    is_polynomial = True

    def __init__(self, degree: Degree = "auto") -> None:
        self.degree = degree

    def name(self, terms: Mask) -> ShapeName:
        return "quadratic" if terms[2] else "line"

    def title(self, terms: Mask, method: Method) -> str:
        return (
            self.name(terms) + " in log x" * method.log_x + " through the origin" * (not terms[0])
        )

    def settled(self, method: Method) -> Method:
        if self.degree != "auto":
            method = msgspec.structs.replace(method, degree=self.degree)
        if not method.standard_addition:
            return method
        # The result is an extrapolation, too sensitive to a model chosen from the same few points.
        return msgspec.structs.replace(
            method,
            degree=1 if method.degree == "auto" else method.degree,
            weights="none" if method.weights == "auto" else method.weights,
        )

    def conflict(self, method: Method) -> str | None:
        if self.degree != "auto" and method.degree not in ("auto", self.degree):
            return "`shape` and `degree` disagree. Give only one"
        return super().conflict(method)

    def terms(self, method: Method) -> Mask:
        return np.array([not method.through_origin, True, method.degree == 2])

    def response(self, coefficients: Array, x: Array) -> Array:
        y: Array = coefficients[0] + x * (coefficients[1] + x * coefficients[2])
        return y

    def slope(self, coefficients: Array, x: Array) -> Array:
        slope: Array = coefficients[1] + 2.0 * coefficients[2] * x
        return slope

    def change(self, coefficients: Array, x: Array, y: Array, move: Array) -> Array:
        return np.asarray(move * (coefficients[1] + coefficients[2] * (2.0 * x + move)))

    def inverse(self, coefficients: Array, y: Array, direction: Array) -> Array:
        rise, b, c = y - coefficients[0], coefficients[1], coefficients[2]
        root = direction * (b * b + 4.0 * c * rise) ** 0.5
        # Each form avoids the cancellation that the other would suffer.
        return where(b * direction > 0.0, 2.0 * rise / (b + root), (root - b) / (2.0 * c))

    def jacobian(self, coefficients: Array, x: Array) -> Array:
        powers = np.empty((*x.shape, 3))
        powers[..., 0], powers[..., 1], powers[..., 2] = 1.0, x, x * x
        return powers

    def turning_point(self, coefficients: Array) -> Array:
        return np.asarray(-coefficients[1] / (2 * coefficients[2]))

    def variance_along(
        self, coefficients: Array, terms: Mask, root: Array, centre: Array
    ) -> AlongCurves:
        # In powers of the distance from the centre, where it cancels no digits.
        centre = np.where(terms[:, 0], centre, 0.0)
        at, one, linear = centre[:, None], root[:, 0], root[:, 1]
        u, v, higher = one + at * linear, linear, []
        if np.count_nonzero(terms[:, 2]):
            w = root[:, 2]
            u, v = one + at * (linear + at * w), linear + 2 * at * w
            higher = [np.vecdot(w, w), 2 * np.vecdot(v, w)]
        second = np.vecdot(v, v) + 2 * np.vecdot(u, w) if higher else np.vecdot(v, v)
        top, *factors = *higher, second, 2.0 * np.vecdot(u, v), np.vecdot(u, u)

        def variance(curves: Indices, x: Array) -> Array:
            distance = x - centre[curves]
            total: Array = top[curves]
            for factor in factors:
                total = total * distance + factor[curves]
            return total

        return variance

    def equation(self, coefficients: Array, terms: Mask, method: Method) -> str:
        x = "log10(x)" if method.log_x else "x"
        parts = zip(coefficients.tolist(), ("", f" * {x}", f" * {x}^2"), terms, strict=True)
        text = " + ".join(f"{value:.10g}{power}" for value, power, fitted in parts if fitted)
        return "y = " + text.replace("+ -", "- ")
