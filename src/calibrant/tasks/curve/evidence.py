"""The statistics by which a curve is judged."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from calibrant.frozen import Array, Mask
from calibrant.kernels.distributions import chi2_tail, f_tail, t_two_sided
from calibrant.tasks.curve.fits import CurveFits
from calibrant.tasks.curve.inverse import concentration
from calibrant.tasks.curve.stack import quiet

Value = TypeVar("Value")
WORKING_CV_PERCENT = 20
"""The largest CV of a result within the working range."""
_PROFILE = np.linspace(0, 1, 60)
"""Where along the logarithm of the range the precision profile is evaluated."""


def _once(formula: Callable[[Any], Value]) -> "cached_property[Value]":
    return cached_property(quiet(formula))


def _positive(counts: Any) -> Array:
    return np.where(counts > 0.0, counts, np.nan)


def _largest(values: Array) -> Array:
    return np.asarray(np.fmax.reduce(np.abs(values), axis=1))


@quiet
def percent_errors(found: Array, nominal: Array) -> Array:
    """Return %RE, which only a concentration above zero has."""
    return 100 * (found - nominal) / _positive(nominal)


@quiet
def relative_errors(fits: CurveFits) -> Array:
    """Return each point's back-calculated %RE."""
    found = concentration(fits, fits.position(fits.rows, fits.standards.y))
    return percent_errors(found, concentration(fits, fits.standards.x))


class Statistics:
    """A stack's statistics, each computed when first read; NaN where the standards give none.

    Sums of squares are weighted. A bias is the largest at any level, in percent of that level.
    """

    def __init__(self, fits: CurveFits) -> None:
        self._fits, self._points = fits, fits.standards
        self._size = fits.size
        self._regression_df = fits.size - fits.has_constant

    # The analysis of variance.

    @_once
    def regression_ss(self) -> Array:
        points, w = self._points, self._fits.weights
        centre = self._fits.has_constant * np.vecdot(w, points.y) / self._fits.total_weight
        return np.asarray(np.vecdot(w, (points.y - centre[:, None]) ** 2) - self._fits.rss)

    @property
    def residual_ss(self) -> Array:
        return self._fits.rss

    @_once
    def regression_f(self) -> Array:
        fits = self._fits
        known = fits.method.known_sd
        variance = fits.rss / _positive(fits.residual_df) if known else fits.sd_for_tests**2
        return self.regression_ss / self._regression_df / variance

    @_once
    def regression_p(self) -> Any:
        return f_tail(self.regression_f, self._regression_df, self._fits.residual_df)

    @_once
    def r_squared(self) -> Array:
        """Uncentred for a curve through the origin."""
        return self.regression_ss / (self.regression_ss + self.residual_ss)

    @_once
    def r(self) -> Array:
        points = self._points
        dx, dy = (v - (points.total(v) / points.count)[:, None] for v in (points.x, points.y))
        return points.total(dx * dy) / np.sqrt(points.total(dx * dx) * points.total(dy * dy))

    # Lack of fit.

    @_once
    def _level_means(self) -> Array:
        return self._points.level_means(self._points.y, self._fits.weights)

    @_once
    def pure_error_ss(self) -> Array:
        squares = np.vecdot(self._fits.weights, (self._points.y - self._level_means) ** 2)
        return np.where(self.pure_error_df > 0, squares, np.nan)

    @_once
    def pure_error_df(self) -> Array:
        return self._points.count - self._points.levels

    @_once
    def lack_of_fit_f(self) -> Array:
        lack = (self.residual_ss - self.pure_error_ss) / _positive(self._points.levels - self._size)
        return np.where(self._fits.exact, np.nan, lack / (self.pure_error_ss / self.pure_error_df))

    @_once
    def lack_of_fit_p(self) -> Any:
        df = self._points.levels - self._size
        return f_tail(np.maximum(self.lack_of_fit_f, 0), df, self.pure_error_df)

    @_once
    def lack_of_fit_bias(self) -> Array:
        errors = np.where(self._judged, self.re_percent, np.nan)
        return _largest(self._points.by_level(errors) / self._points.by_level(1))

    # Curvature. It is tested with a free intercept even where the curve has none, and only for
    # a polynomial.

    @_once
    def _free(self) -> CurveFits:
        free = self._fits.refitted()
        if self._fits.shape.is_polynomial:
            return free
        return replace(free, coefficients=np.nan * free.coefficients)

    @_once
    def _line(self) -> CurveFits:
        return self._free.refitted(quadratic=False)

    @property
    def mandel_f(self) -> Array:
        return self._fits.mandel[0]

    @property
    def mandel_p(self) -> Array:
        return self._fits.mandel[1]

    @_once
    def mandel_bias(self) -> Array:
        """How far the line lies from the quadratic."""
        rows, square = self._fits.rows, self._free.refitted(quadratic=True)
        by_line = self._line.position(rows, square.response(rows, self._points.x))
        errors = percent_errors(concentration(self._fits, by_line), self._nominal)
        return _largest(np.where(self._points.used, errors, np.nan))

    # The scatter.

    @_once
    def _end_scatter(self) -> tuple[Array, Array]:
        """The variance of the readings at the top and the bottom level, and its df: (2, curves)."""
        points = self._points
        deviations = points.y - points.level_means(points.y, points.readings)
        squares = points.scatter + points.readings * deviations**2
        ends = points.used & (points.x == np.array([points.high, points.low])[..., None])
        df = (ends * points.readings).sum(axis=-1) - 1
        return np.where(ends, squares, 0).sum(axis=-1) / _positive(df), df

    @_once
    def variance_f(self) -> Array:
        """The variance of the top level's readings over that of the bottom level's."""
        top, bottom = self._end_scatter[0]
        return np.where(self._points.levels > 1, top / bottom, np.nan)

    @_once
    def variance_p(self) -> Any:
        return f_tail(self.variance_f, *self._end_scatter[1])

    @_once
    def chi_square_p(self) -> Array:
        """Of `residual_ss`, where the SDs are known."""
        tail = chi2_tail(self.residual_ss, _positive(self._fits.residual_df))
        return np.where(self._fits.method.known_sd, tail, np.nan)

    # The intercept, from a free fit too.

    @property
    def intercept(self) -> Array:
        return self._free.coefficients[:, 0]

    @_once
    def intercept_t(self) -> Array:
        return self.intercept / self._free.errors_for_tests[:, 0]

    @_once
    def intercept_f(self) -> Array:
        return self.intercept_t**2

    @_once
    def intercept_p(self) -> Any:
        return t_two_sided(self.intercept_t, self._free.df)

    @_once
    def intercept_percent(self) -> Array:
        """Of the response of the lowest standard above zero."""
        lowest = np.where(self._judged, self._points.x, np.inf).argmin(axis=1)
        response: Array = self._level_means[self._fits.rows[:, 0], lowest]
        return 100 * self.intercept / np.abs(response)

    # Found against taken.

    @_once
    def line_slope(self) -> Array:
        return self._line.coefficients[:, 1]

    @_once
    def unit_slope_t(self) -> Array:
        """The line's slope against 1."""
        return (self.line_slope - 1) / self._line.errors_for_tests[:, 1]

    @_once
    def unit_slope_p(self) -> Any:
        return t_two_sided(self.unit_slope_t, self._line.df)

    @_once
    def joint_f(self) -> Array:
        """The line's intercept 0 and slope 1 together."""
        line, x = self._line, self._points.x
        squares = np.vecdot(line.weights, (line.response(line.rows, x) - x) ** 2)
        return np.asarray(squares / 2 / line.sd_for_tests**2)

    @_once
    def joint_p(self) -> Any:
        return f_tail(self.joint_f, 2, np.minimum(self._line.df, 1e9))

    # Reading the standards back.

    @_once
    def _nominal(self) -> Array:
        return concentration(self._fits, self._points.x)

    @_once
    def _judged(self) -> Mask:
        fits, judged = self._fits, self._points.used & (self._nominal > 0)
        if not fits.shape.has_plateaus:
            return judged
        imprecise = fits.cv_percent(fits.rows, self._points.x) > WORKING_CV_PERCENT
        return judged & ~imprecise & np.isfinite(self.re_percent)

    def _total(self, values: Any) -> Array:
        return np.asarray(np.where(self._judged, values, 0.0).sum(axis=1))

    @_once
    def rse_percent(self) -> Array:
        """On a curve with plateaus, of the standards within the working range."""
        used = self._total(self._fits.leverage) if self._fits.shape.has_plateaus else self._size
        return np.sqrt(self._total(self.re_percent**2) / _positive(self._total(1) - used))

    @_once
    def sum_abs_re_percent(self) -> Array:
        return self._total(np.abs(self.re_percent))

    @_once
    def response_factor(self) -> Array:
        return self._total(self._points.y / self._nominal) / self._total(1)

    @_once
    def response_factor_rsd(self) -> Array:
        shares = self._points.y / self._nominal / self.response_factor[:, None]
        return 100 * np.sqrt(self._total((shares - 1) ** 2) / (self._total(1) - 1))

    @_once
    def method_sd(self) -> Array:
        """Only an unweighted curve has one."""
        fits = self._fits
        plain = (fits.weights == self._points.used).all(axis=1) & (not fits.method.log_x)
        plain &= fits.shape.is_linear
        return np.where(plain, np.sqrt(fits.variance) / np.abs(fits.central_slope), np.nan)

    @_once
    def method_cv(self) -> Array:
        return 100 * self.method_sd / np.abs(self._fits.centre)

    @_once
    def working_range(self) -> Array:
        """(2, curves): the longest stretch among the standards whose CV is small enough."""
        fits, points = self._fits, self._points
        low = np.log(points.lowest(np.where(points.x > 0, points.x, np.inf)))[:, None]
        logs = low + (np.log(points.high)[:, None] - low) * _PROFILE
        excess = np.log(fits.cv_percent(fits.rows, np.exp(logs)) / WORKING_CV_PERCENT)
        places = np.arange(_PROFILE.size)
        length = places - np.maximum.accumulate(np.where(excess <= 0, -1, places), axis=1)
        last, curves = length.argmax(axis=1), fits.rows[:, 0]
        inner = np.minimum([last - length.max(axis=1) + 1, last], places[-1])
        outer = np.clip(inner + np.array([[-1], [1]]), 0, places[-1])
        share = excess[curves, inner] / (excess[curves, inner] - excess[curves, outer])
        share = np.where(np.isfinite(share), share, 0)
        ends = logs[curves, inner] + share * (logs[curves, outer] - logs[curves, inner])
        return np.where(length.any(axis=1), np.exp(ends), np.nan)

    # The rest have a value for each point.

    @_once
    def re_percent(self) -> Array:
        return relative_errors(self._fits)

    @_once
    def leverage(self) -> Array:
        return np.where(self._points.used, self._fits.leverage, np.nan)

    @_once
    def deleted_residuals(self) -> Array:
        fits, rss, residuals = self._fits, self._fits.rss[:, None], self._fits.residuals
        if not fits.shape.is_linear:
            # The formula needs a least-squares fit, which a log-log or a bounded one is not quite.
            basis = np.nan_to_num(fits.jacobian(fits.rows, self._points.x)) @ fits.root
            along = np.vecmat(np.nan_to_num(fits.weights * residuals), basis)
            residuals = residuals - np.matvec(basis, along)
            rss = rss - np.vecdot(along, along)[:, None]
        free = 1.0 - fits.leverage
        free[(free <= 1e-9) | ~self._points.used] = np.nan
        scaled: Array = np.sqrt(fits.weights / free) * residuals
        if fits.method.known_sd:
            return scaled
        df = np.where(fits.exact | (fits.df <= 1.0), np.nan, fits.df - 1.0)
        return scaled / np.sqrt(np.maximum(rss - scaled * scaled, 1e-14 * rss) / df[:, None])

    @_once
    def outlier_p(self) -> Any:
        """Bonferroni-corrected for the number of points."""
        p_values = t_two_sided(self.deleted_residuals, self._fits.df[:, None] - 1)
        return np.minimum(self._points.count[:, None] * p_values, 1)


_NAMES = dict.fromkeys(name for name in vars(Statistics) if not name.startswith(("_", "working")))


@dataclass(frozen=True, eq=False, repr=False)
class CurveEvidence:
    """One curve's values of the `Statistics`, as attributes of the same names."""

    _statistics: Statistics
    _curve: int
    _points: int

    def __getattr__(self, name: str) -> Any:
        if name not in _NAMES:
            raise AttributeError(f"A curve's evidence has no '{name}'.")
        own = getattr(self._statistics, name)[self._curve]
        return own[: self._points].copy() if own.ndim else own

    def __dir__(self) -> list[str]:
        return [*_NAMES, "figures"]

    def figures(self) -> dict[str, float]:
        """Return the statistics that are one number for the whole curve."""
        stacked = ((name, getattr(self._statistics, name)) for name in _NAMES)
        return {name: float(values[self._curve]) for name, values in stacked if values.ndim == 1}

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {value:.6g}" for name, value in self.figures().items())
