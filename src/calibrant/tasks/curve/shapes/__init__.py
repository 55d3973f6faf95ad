"""The shapes of a curve. Each is a module of this folder, and a line of `SHAPES`."""

from calibrant.tasks.curve.method import Method, ShapeName
from calibrant.tasks.curve.shapes.base import Shape
from calibrant.tasks.curve.shapes.log_log import LogLog
from calibrant.tasks.curve.shapes.logistic import Logistic
from calibrant.tasks.curve.shapes.polynomial import Polynomial
from calibrant.tasks.curve.shapes.qpcr import Qpcr
from calibrant.tasks.curve.shapes.response_factor import ResponseFactor

SHAPES: dict[ShapeName, Shape] = {
    "line": Polynomial(1),
    "quadratic": Polynomial(2),
    "line-or-quadratic": Polynomial(),
    "log-log": LogLog(),
    "4pl": Logistic(asymmetric=False),
    "5pl": Logistic(asymmetric=True),
    "response-factor": ResponseFactor(),
    "qpcr": Qpcr(),
}


def shape_of(method: Method) -> Shape:
    """Return the shape to fit. "auto" is a polynomial, unless another was recognised."""
    return SHAPES["line-or-quadratic" if method.shape == "auto" else method.shape]
