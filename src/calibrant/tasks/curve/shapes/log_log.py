"""The log-log line: log10(y) = a + b log10(x), which is the power law y = 10^a x^b."""

import msgspec
import numpy as np

from calibrant.frozen import Array, Mask
from calibrant.kernels.least_squares import least_squares
from calibrant.tasks.curve.method import Method, ShapeName
from calibrant.tasks.curve.shapes.base import Shape
from calibrant.tasks.curve.stack import Standards


class LogLog(Shape):
    """An unweighted line in the logarithms has the noise that the weight 1/y² stands for."""

    letters = "ab"
    is_linear = False
    lowest_x = 0.0
    no_inverse = "as its response is below zero"

    def name(self, terms: Mask) -> ShapeName:
        return "log-log"

    def title(self, terms: Mask, method: Method) -> str:
        return "log-log line"

    def settled(self, method: Method) -> Method:
        return msgspec.structs.replace(method, weights="1/y^2", log_x=False, zero_standards="blank")

    def conflict(self, method: Method) -> str | None:
        if method.weights not in ("auto", "none", "1/y^2"):
            return "A log-log line is unweighted in the logarithms. Leave `weights` out"
        if method.degree == 2 or method.through_origin or method.standard_addition or method.x_on_y:
            return (
                "A log-log line cannot go with a quadratic, `through_origin`, `standard_addition` "
                "or `x_on_y`"
            )
        return super().conflict(method)

    def search(self, standards: Standards, method: Method, weights: Array) -> tuple[Array, Mask]:
        x, y = (np.log10(np.where(standards.used, v, 1)) for v in (standards.x, standards.y))
        design = np.stack([np.ones(x.shape), x], axis=-1)
        fits = least_squares(design, y, standards.used.astype(float))
        return fits.coefficients[..., -1], np.ones((len(standards), 2), bool)

    def response(self, coefficients: Array, x: Array) -> Array:
        a, b = coefficients
        return np.asarray(10**a * x**b)

    def slope(self, coefficients: Array, x: Array) -> Array:
        return np.asarray(self.response(coefficients, x) * coefficients[1] / x)

    def inverse(self, coefficients: Array, y: Array, direction: Array) -> Array:
        a, b = coefficients
        x = 10 ** ((np.log10(y) - a) / b)
        return np.where(np.isfinite(x), x, np.nan)

    def jacobian(self, coefficients: Array, x: Array) -> Array:
        y = self.response(coefficients, x)
        return np.stack([np.log(10) * y, y * np.log(np.where(x > 0, x, 1))], axis=-1)

    def equation(self, coefficients: Array, terms: Mask, method: Method) -> str:
        a, b = coefficients
        return f"y = 10^({a:.10g} + {b:.10g} * log10(x))".replace("+ -", "- ")
