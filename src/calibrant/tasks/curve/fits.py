"""Fitted curves of any shape: their responses, inverses and variances."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from calibrant.frozen import Array, Indices, Mask
from calibrant.kernels.distributions import t_two_sided
from calibrant.tasks.curve import noise as noises
from calibrant.tasks.curve.linearised import solve
from calibrant.tasks.curve.method import Method
from calibrant.tasks.curve.shapes import SHAPES, shape_of
from calibrant.tasks.curve.shapes.base import AlongCurves, Shape
from calibrant.tasks.curve.shapes.polynomial import terms_of
from calibrant.tasks.curve.stack import ONLY, Stack, Standards, quiet


def weighted_by_response(shape: Shape, method: Method) -> bool:
    """Return whether the weight is a function of the response, and not of x."""
    on_x = method.weights in ("1/x", "1/x^2")
    return method.weights in ("1/y", "1/y^2") or (shape.has_plateaus and not on_x)


def weights_of(standards: Standards, variances: Array) -> Array:
    """Return 1 / variance, (curves, sets, n), with zero for unused points."""
    weights = 1.0 / variances
    return np.where(standards.used[:, None, :] & np.isfinite(weights), weights, 0.0)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CurveFits(Stack):
    """A stack of fitted curves. An argument `curves` gives the curve of each value."""

    shape: Shape
    method: Method
    standards: Standards
    terms: Mask
    """(curves, p): which of the shape's coefficients are fitted."""
    noise: Array
    weights: Array
    coefficients: Array
    """(curves, p); NaN for a curve that was refused."""
    root: Array
    """(curves, p, p): root root' = (J'WJ)⁻¹."""
    leverage: Array
    rss: Array
    sd_for_tests: Array
    """s, but no less than the rounding error; NaN without degrees of freedom."""
    exact: Mask
    """Whether the standards leave no scatter but that of rounding."""
    term_t: Array
    """(curves, 2): the t of the slope in a line, and of the square in a quadratic; or NaN."""
    term_df: Array
    residual_df: Array
    variance: Array
    """s²; 1 where the SDs are known."""
    df: Array
    """Of `variance`: infinite where the SDs are known."""

    def __len__(self) -> int:
        return len(self.terms)

    @cached_property
    def rows(self) -> Indices:
        """`curves` for values shaped (curves, any)."""
        return np.arange(len(self))[:, None]

    @cached_property
    def usable(self) -> Mask:
        return np.asarray(np.isfinite(self.coefficients[:, -1]))

    @cached_property
    def size(self) -> Indices:
        """The number of fitted coefficients."""
        return np.asarray(self.terms.sum(axis=1))

    @cached_property
    def has_constant(self) -> Mask:
        """Whether the sum of squares is about the mean: not for a curve through the origin."""
        return self.terms[:, 0] if self.shape.is_polynomial else self.size > 1

    @cached_property
    def covariance(self) -> Array:
        return self.variance[:, None, None] * (self.root @ self.root.mT)

    @cached_property
    @quiet
    def residuals(self) -> Array:
        points = self.standards
        return points.y - self.shape.response(self.coefficients.T[..., None], points.x)

    @cached_property
    def term_p(self) -> Array:
        return np.asarray(t_two_sided(self.term_t, self.term_df))

    @cached_property
    def mandel(self) -> tuple[Array, Array]:
        """Mandel's F and its p-value, with a free intercept even where the curve has none."""
        free = self.refitted() if self.shape.is_polynomial else self
        return free.term_t[:, 1] ** 2, free.term_p[:, 1]

    @cached_property
    @quiet
    def errors_for_tests(self) -> Array:
        """(curves, p): the coefficients' standard errors, for the tests."""
        return np.asarray(self.sd_for_tests[:, None] * np.sqrt(np.vecdot(self.root, self.root)))

    @cached_property
    def total_weight(self) -> Array:
        return np.asarray(self.weights.sum(axis=1))

    @cached_property
    @quiet
    def centre(self) -> Array:
        """The weighted mean of x."""
        return np.asarray(np.vecdot(self.weights, self.standards.x) / self.total_weight)

    @cached_property
    @quiet
    def central_slope(self) -> Array:
        return self.shape.slope(self.coefficients.T, self.centre)

    @cached_property
    def direction(self) -> Array:
        """1 for a curve that rises over its standards, -1 for one that falls."""
        return np.asarray(np.sign(self.central_slope))

    @cached_property
    @quiet
    def vertex(self) -> Array:
        """Where each curve turns; not finite if it never does."""
        return self.shape.turning_point(self.coefficients.T)

    @property
    def can_turn(self) -> bool:
        """Whether any of the curves is a quadratic."""
        return self.shape.is_polynomial and bool(np.count_nonzero(self.terms[:, 2]))

    @property
    def monotonic(self) -> Mask:
        return ~((self.standards.low <= self.vertex) & (self.vertex <= self.standards.high))

    @quiet
    def refitted(self, *, quadratic: bool | None = None) -> "CurveFits":
        """Return polynomials with a free intercept and the same weights, or another order too."""
        own = self.shape.is_polynomial
        if own and quadratic is None and self.terms[0, 0]:
            return self
        squared = self.terms[:, 2] if own and quadratic is None else bool(quadratic)
        terms = terms_of(np.full(len(self), squared), True)
        if own and (terms == self.terms).all():
            return self
        shape = SHAPES["line-or-quadratic"]
        return _fit(shape, self.standards, self.method, terms, self.noise, self.weights)

    def _of(self, curves: Indices) -> Array:
        return self.coefficients.T.take(curves, axis=1)

    @quiet
    def response(self, curves: Indices, x: Array) -> Array:
        return self.shape.response(self._of(curves), x)

    @quiet
    def slope(self, curves: Indices, x: Array) -> Array:
        return self.shape.slope(self._of(curves), x)

    def change(self, curves: Indices, x: Array, y: Array, move: Array) -> Array:
        """Return f(x + move) - y, where y is f(x)."""
        return self.shape.change(self._of(curves), x, y, move)

    @quiet
    def jacobian(self, curves: Indices, x: Array) -> Array:
        """Return the derivative of f(x) by each coefficient, (..., p), fitted or not."""
        return self.shape.jacobian(self._of(curves), x)

    @quiet
    def position(self, curves: Indices, y: Array) -> Array:
        """Return x on the branch that holds the standards; NaN for a response beyond the curve."""
        return self.shape.inverse(self._of(curves), y, self.direction[curves])

    @cached_property
    def curve_variance(self) -> AlongCurves:
        """The variance of f(x), in units of s², as a function of `curves` and x."""
        return self.shape.variance_along(self.coefficients, self.terms, self.root, self.centre)

    def noise_axis(self, curves: Indices, x: Array) -> Array:
        """Return, at x, the quantity that the noise models of this shape are functions of."""
        return np.abs(self.response(curves, x)) if self.shape.has_plateaus else x

    @quiet
    def cv_percent(self, curves: Indices, x: Array) -> Array:
        """Return the precision profile: the CV of a result that is read as a standard was."""
        relative = self.reading_variance(curves, x) + self.curve_variance(curves, x)
        sd = np.sqrt(self.variance[curves] * relative) / np.abs(self.slope(curves, x))
        return np.asarray(100 * sd * (np.log(10) if self.method.log_x else 1 / np.abs(x)))

    def reading_variance(self, curves: Indices, x: Array) -> Array:
        """Return 1 / weight at x, on the scale of the standards' weights."""
        if self.method.weights == "sd":
            return self._interpolated_sd(curves, x) ** 2
        v = self.response(curves, x) if weighted_by_response(self.shape, self.method) else x
        return noises.variance(self.noise.take(curves, axis=0), v)

    @cached_property
    @quiet
    def _level_sds(self) -> list[tuple[Array, Array]]:
        points = self.standards
        count = points.by_level(1)
        x, sd = points.by_level(points.x) / count, np.sqrt(points.by_level(points.sd**2) / count)
        return [(x[i, n > 0], sd[i, n > 0]) for i, n in enumerate(count)]

    def _interpolated_sd(self, curves: Indices, x: Array) -> Array:
        owners = np.broadcast_to(curves, x.shape).ravel()
        order, sd = np.argsort(owners, kind="stable"), np.full(x.size, np.nan)
        for part in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
            if part.size and self.standards.count[owners[part[0]]]:
                sd[part] = np.interp(x.flat[part], *self._level_sds[owners[part[0]]])
        return sd.reshape(x.shape)


def _fit(
    shape: Shape, standards: Standards, method: Method, terms: Mask, noise: Array, weights: Array
) -> CurveFits:
    near, terms = shape.search(standards, method, weights) or (None, terms)
    solved, known = solve(shape, standards, terms, weights[:, None], near), method.known_sd
    nested, own = solved.nested, solved.own
    sds = np.ones_like(nested.sd) if known else nested.sd
    residual_dfs = nested.df.astype(float)
    dfs = np.full(sds.shape, np.inf) if known else residual_dfs
    figures = np.array([nested.rss, residual_dfs, sds, dfs, nested.sd, nested.rounding])
    rss, residual_df, sd, df, scatter, rounding = own(figures.swapaxes(0, 1))[..., 0].T
    coefficients = solved.coefficients[:, 0]
    term_t, term_df = nested.t_values(sds)[:, 0, -2:], dfs[:, 0, -2:]
    if not shape.is_polynomial:
        term_t = term_df = np.full((len(terms), 2), np.nan)
    if near is not None:
        coefficients = near + 0 * coefficients  # NaN where the standards do not determine them.
        residuals = standards.y - shape.response(near.T[..., None], standards.x)
        rss = standards.total(weights * residuals**2)
    return CurveFits(
        shape=shape,
        method=method,
        standards=standards,
        terms=terms,
        noise=noise,
        weights=weights,
        coefficients=coefficients,
        root=solved.root[:, 0],
        leverage=own(nested.leverage)[:, 0],
        rss=rss,
        sd_for_tests=sd,
        exact=scatter <= rounding,
        term_t=term_t,
        term_df=term_df,
        residual_df=residual_df,
        variance=sd if known else rss / np.where(df > 0.0, df, np.nan),
        df=df,
    )


@quiet
def fit(standards: Standards, method: Method, terms: Mask, noise: Array) -> CurveFits:
    """Fit the method's shape with each curve's own terms, (curves, p), and noise, (curves, 4)."""
    shape = shape_of(method)
    v = standards.y if weighted_by_response(shape, method) else standards.x
    variances = standards.sd**2 if method.weights == "sd" else noises.variance(noise[:, None], v)
    weights = weights_of(standards, variances[:, None])[:, 0]
    return _fit(shape, standards, method, terms, noise, weights)


def pooled(fits: CurveFits, y: Array, own_variance: Array | None) -> CurveFits:
    """Return one curve with the scatter of a sample's independent readings added to its own."""
    if own_variance is None:
        own_variance = fits.reading_variance(ONLY, fits.position(ONLY, y.mean()))
    df = fits.df + y.size - 1
    return replace(fits, variance=(fits.rss + y.size * y.var() / own_variance) / df, df=df)
