"""The standard curve of quantitative PCR: Cq = a + b log10(x)."""

import msgspec
import numpy as np

from calibrant.frozen import Array, Mask
from calibrant.tasks.curve.method import Method, ShapeName
from calibrant.tasks.curve.shapes.polynomial import Polynomial


class Qpcr(Polynomial):
    """Each well is a reaction of its own, and instruments average a sample's quantities."""

    averages_standards = False
    averages_concentrations = True
    clean_blank_has_no_response = True

    def __init__(self) -> None:
        super().__init__(1)

    def name(self, terms: Mask) -> ShapeName:
        return "qpcr"

    def title(self, terms: Mask, method: Method) -> str:
        return "qPCR line in log x"

    def settled(self, method: Method) -> Method:
        weights = "none" if method.weights == "auto" else method.weights
        return msgspec.structs.replace(
            method, degree=1, log_x=True, weights=weights, zero_standards="blank"
        )

    def figures(self, coefficients: Array) -> dict[str, float]:
        return {"efficiency_percent": float(100 * np.expm1(-np.log(10) / coefficients[1]))}
