"""The four- and five-parameter logistic curves: y = d + (a - d) / (1 + (x / c)^b)^g.

The asymptotes a and d enter linearly, so they are solved for at each step (variable projection;
Golub and Pereyra 1973). The search is then over the curve's place, steepness and asymmetry alone.
These are scaled to the standards and bounded, so that a curve whose plateau was not reached
converges too: its far asymptote is then poorly known, but the curve among the standards is not.
"""

import msgspec
import numpy as np

from calibrant.frozen import Array, Indices, Mask
from calibrant.kernels.marquardt import marquardt
from calibrant.tasks.curve.method import Method, ShapeName
from calibrant.tasks.curve.shapes.base import Shape
from calibrant.tasks.curve.stack import Standards, where

_BEYOND = 8.0
"""How far, in logits, the midpoint may lie beyond the standards. There the curve is a power law."""
_LOWER, _UPPER = np.array([[-1, 1], np.log([0.25, 60]), np.log([0.1, 10])]).T
"""Of the place, the logits across half of the standards' log range, and g."""
_GUESSES = np.array(
    [
        (place * steepness / (steepness + _BEYOND), np.log(steepness))
        for steepness in (1.0, 2.5, 6.0)
        for place in (-1.5, -0.7, -0.25, 0.25, 0.7, 1.5)
    ]
)
_SIGNS = {"auto": [1, -1], "positive": [1], "negative": [-1]}
_FAR = 700.0
"""A logit at which the curve has reached its asymptote; it stands in for the infinity at x = 0."""


def _logit(coefficients: Array, x: Array) -> Array:
    logit: Array = np.minimum(
        np.maximum(coefficients[1] * np.log(x / coefficients[2]), -_FAR), _FAR
    )
    return logit


def _line_of_logits(parameters: Array) -> tuple[Array, Array, Array]:
    """Return the slope and the intercept of b ln(x / c) along the scaled axis, and g.

    The curve's midpoint, and its slope there, stay as g changes. That keeps the search straight.
    """
    steepness = np.exp(parameters[..., 1:2])
    shift = -parameters[..., :1] * (steepness + _BEYOND)
    if parameters.shape[-1] == 2:
        return steepness, shift, np.ones(1)
    g = np.exp(parameters[..., 2:])
    scale = 1 / (2 * g * (1 - 2 ** (-1 / g)))
    return scale * steepness, scale * shift + np.log(2 ** (1 / g) - 1), g


class _Search:
    """The fit of a stack of curves, for one sign of b each."""

    def __init__(self, standards: Standards, method: Method, weights: Array, sign: Array) -> None:
        logs = np.log(standards.x)
        low, high = standards.lowest(np.where(logs > -np.inf, logs, np.inf)), np.log(standards.high)
        self.centre, self.half = (low + high) / 2, sign * (high - low) / 2
        self.axis = np.clip((logs - self.centre[:, None]) / self.half[:, None], -1e4, 1e4)
        levels = np.sort(np.where(standards.used, self.axis, np.nan), axis=1)
        gaps = levels[:, 1:] - levels[:, :-1]
        self.lower, self.upper = (end[None].repeat(len(logs), axis=0) for end in (_LOWER, _UPPER))
        # A steeper curve would be a step between two levels, of which they could say no more.
        steepest = np.log(_BEYOND / gaps.min(axis=1, where=gaps > 0, initial=2))
        self.upper[:, 1] = np.minimum(steepest, _UPPER[1])
        self.y, self.weights = standards.y, weights / weights.sum(axis=1, keepdims=True)
        self.scale = np.sqrt(self.weights / np.vecdot(self.weights, self.y**2)[:, None])
        mean = (standards.total(self.y) / standards.count)[:, None]
        rises = standards.total((self.y - mean) * np.clip(self.axis, -2, 2)) > 0
        ends = np.array([method.bottom, method.top], float)
        self.fixed = np.where(rises[:, None], ends, ends[::-1])
        """a and d, (curves, 2), where the method declares them; otherwise NaN."""
        self.free = int(np.isnan(ends).sum())

    def projected(self, which: Indices, parameters: Array) -> tuple[Array, Array, Array]:
        """Return the best d and a - d for these parameters, and the fitted responses."""
        slope, intercept, g = _line_of_logits(parameters)
        logit = np.minimum(slope * self.axis[which] + intercept, _FAR)
        share = 1.0 / (1.0 + np.exp(logit)) if g.size == 1 == g.ndim else (1 + np.exp(logit)) ** -g
        y, w = self.y[which], self.weights[which]
        # The line of y against the share passes through a fixed asymptote, or else the centroid.
        if self.free == 2:
            pivot, level = np.vecdot(w, share)[..., None], np.vecdot(w, y)[..., None]
        else:
            a, d = self.fixed[which].T[..., None]
            pivot, level, height = np.isnan(d) * 1.0, np.where(np.isnan(d), a, d), a - d
        offset = share - pivot
        if self.free:
            weighted = w * offset
            height = (np.vecdot(weighted, y - level) / np.vecdot(weighted, offset))[..., None]
        return level - height * pivot, height, level + height * offset

    def residuals(self, which: Indices, parameters: Array) -> Array:
        return np.asarray(
            self.scale[which] * (self.y[which] - self.projected(which, parameters)[2])
        )

    def first_guess(self, size: int) -> Array:
        """Return the best symmetric curve of a coarse grid."""
        errors = self.residuals(np.arange(len(self.y)), _GUESSES[:, None])
        best = np.fmin(np.vecdot(errors, errors), np.inf).argmin(axis=0)
        return np.hstack([_GUESSES[best], np.zeros((best.size, size - 2))])

    def solve(self, size: int) -> tuple[Array, Array]:
        """Return a, b, c, d and g, (curves, 5), and the RSS: infinite without convergence."""
        bounds = self.lower[:, :size], self.upper[:, :size]
        found = marquardt(self.residuals, self.first_guess(size), *bounds)
        slope, intercept, g = _line_of_logits(found.parameters)
        d, height, _ = self.projected(np.arange(len(self.y)), found.parameters)
        b = slope / self.half[:, None]
        c = np.exp(self.centre[:, None] - intercept / b)
        a = np.where(np.isnan(self.fixed[:, :1]), d + height, self.fixed[:, :1])
        coefficients = np.concatenate([a, b, c, d, g + np.zeros(a.shape)], axis=1)
        good = found.converged & np.isfinite(coefficients).all(axis=1)
        return coefficients, np.where(good, found.sum_of_squares, np.inf)


class Logistic(Shape):
    """With g = 1, b is positive: a is the response at zero, and d that at infinity.

    Otherwise the two signs of b are different curves, and the better is taken.
    """

    letters = "abcdg"
    is_linear = False
    has_plateaus = True
    lowest_x = 0.0
    no_inverse = "beyond an asymptote of the curve"

    def __init__(self, *, asymmetric: bool) -> None:
        self.asymmetric = asymmetric

    def name(self, terms: Mask) -> ShapeName:
        return "5pl" if self.asymmetric else "4pl"

    def title(self, terms: Mask, method: Method) -> str:
        ends = {"bottom": method.bottom, "top": method.top}.items()
        fixed = " and ".join(f"its {end} at {y:g}" for end, y in ends if y is not None)
        return self.name(terms).upper() + (fixed and f" with {fixed}")

    def settled(self, method: Method) -> Method:
        # The equation takes the logarithm itself, and allows x = 0.
        return msgspec.structs.replace(method, log_x=False)

    def conflict(self, method: Method) -> str | None:
        if method.degree != "auto":
            return "`shape` and `degree` disagree. Give only one"
        if method.through_origin or method.standard_addition or method.x_on_y:
            return "A sigmoid cannot go with `through_origin`, `standard_addition` or `x_on_y`"
        if method.bottom is not None and method.top is not None and method.bottom >= method.top:
            return "`bottom` must lie below `top`"
        return None

    def terms(self, method: Method) -> Mask:
        return np.array([method.bottom is None, True, True, method.top is None, self.asymmetric])

    def search(self, standards: Standards, method: Method, weights: Array) -> tuple[Array, Mask]:
        size, signs = len(standards), np.array(_SIGNS[method.hill_sign] if self.asymmetric else [1])
        curves = np.arange(size * signs.size) % size
        repeated = standards[curves] if signs.size > 1 else standards
        search = _Search(repeated, method, weights[curves], signs.repeat(size))
        coefficients, rss = search.solve(2 + self.asymmetric)
        best = rss.reshape(-1, size).argmin(axis=0) * size + np.arange(size)
        terms = self.terms(method)[None].repeat(size, axis=0)
        terms[:, [0, 3]] = np.isnan(search.fixed[best])
        coefficients = np.where(np.isfinite(rss[best, None]), coefficients[best], np.nan)
        if (
            self.asymmetric
            and (open_ := ~self._determined(standards, weights, coefficients, terms)).any()
        ):
            # Standards that show only one tail cannot tell g, which is then held at 1.
            curves = np.flatnonzero(open_)
            symmetric = Logistic(asymmetric=False).search(
                standards[curves], method, weights[curves]
            )
            coefficients[curves], terms[curves] = symmetric
        return coefficients, terms

    def _determined(
        self, standards: Standards, weights: Array, coefficients: Array, terms: Mask
    ) -> Mask:
        """Return the curves whose Jacobian has a column of its own for each fitted coefficient."""
        columns = (
            self.jacobian(coefficients.T[..., None], standards.x) * np.sqrt(weights)[..., None]
        )
        columns = np.nan_to_num(columns / np.linalg.norm(columns, axis=1, keepdims=True))
        sizes = np.linalg.svd(columns * terms[:, None], compute_uv=False)
        return np.asarray((sizes > 1e-10).sum(axis=1) == terms.sum(axis=1))

    def response(self, coefficients: Array, x: Array) -> Array:
        a, d, g = coefficients[0], coefficients[3], coefficients[4]
        # Measured from the nearer asymptote, as the other may be very far away.
        power, height = -g * np.log1p(np.exp(_logit(coefficients, x))), a - d
        return where(power > -1.0, a + height * np.expm1(power), d + height * np.exp(power))

    def _derivatives(self, coefficients: Array, x: Array) -> tuple[Array, Array, Array]:
        """Return the logit, the log of the denominator, and the response's slope in the logit."""
        logit, g = _logit(coefficients, x), coefficients[4]
        log = np.log1p(np.exp(logit))
        return logit, log, (coefficients[3] - coefficients[0]) * g * np.exp(logit - (g + 1.0) * log)

    def slope(self, coefficients: Array, x: Array) -> Array:
        slope: Array = self._derivatives(coefficients, x)[2] * coefficients[1] / x
        return slope

    def inverse(self, coefficients: Array, y: Array, direction: Array) -> Array:
        a, b, c, d, g = coefficients
        ratio = np.expm1(np.log1p((a - y) / (y - d)) / g)
        x = c * where(ratio >= 0.0, ratio, np.nan) ** (1.0 / b)
        return where(np.isfinite(x), x, np.nan)

    def jacobian(self, coefficients: Array, x: Array) -> Array:
        logit, log, slope = self._derivatives(coefficients, x)
        b, power = coefficients[1], -coefficients[4] * log
        share = np.exp(power)
        columns = (
            share,
            slope * logit / b,
            -slope * b / coefficients[2],
            -np.expm1(power),
            (coefficients[3] - coefficients[0]) * share * log,
        )
        return np.array(columns).transpose(*range(1, share.ndim + 1), 0)

    def equation(self, coefficients: Array, terms: Mask, method: Method) -> str:
        a, b, c, d, g = (f"{value:.10g}" for value in coefficients)
        power = f"^{g}" * self.asymmetric
        return f"y = {d} + ({a} - {d}) / (1 + (x / {c})^{b}){power}".replace("- -", "+ ")

    def figures(self, coefficients: Array) -> dict[str, float]:
        _, b, c, _, g = coefficients
        return {"ec50": float(c * (2 ** (1 / g) - 1) ** (1 / b))}
