"""The statistics by which a curve is judged."""

from dataclasses import dataclass

import numpy as np

from calibrant.curve.fits import Fits, fit
from calibrant.curve.inverse import concentration
from calibrant.curve.stack import Stack, quiet
from calibrant.frozen import Array
from calibrant.kernels.distributions import chi2_tail, f_tail, t_two_sided


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evidence(Stack):
    """A curve's statistics; NaN where the standards cannot give one.

    Sums of squares are weighted. A bias is the largest at any level, in percent of that level.
    """

    regression_ss: Array
    residual_ss: Array
    regression_f: Array
    regression_p: Array
    r_squared: Array
    """Uncentred for a curve through the origin."""
    r: Array
    pure_error_ss: Array
    pure_error_df: Array
    lack_of_fit_f: Array
    lack_of_fit_p: Array
    lack_of_fit_bias: Array
    mandel_f: Array
    mandel_p: Array
    mandel_bias: Array
    """How far the line lies from the quadratic."""
    variance_f: Array
    """The variance of the top level's readings over that of the bottom level's."""
    variance_p: Array
    chi_square_p: Array
    """Of `residual_ss`, where the SDs are known."""
    intercept: Array
    """With its tests, from a free fit even where the curve is forced through the origin."""
    intercept_t: Array
    intercept_f: Array
    intercept_p: Array
    intercept_percent: Array
    """Of the response of the lowest standard above zero."""
    line_slope: Array
    unit_slope_t: Array
    """The line's slope against 1."""
    unit_slope_p: Array
    joint_f: Array
    """The line's intercept 0 and slope 1 together."""
    joint_p: Array
    rse_percent: Array
    sum_abs_re_percent: Array
    response_factor: Array
    response_factor_rsd: Array
    method_sd: Array
    method_cv: Array
    re_percent: Array
    """This and the rest have a value for each point."""
    leverage: Array
    deleted_residuals: Array
    outlier_p: Array
    """Bonferroni-corrected for the number of points."""


@quiet
def relative_errors(fits: Fits) -> Array:
    """Return each point's back-calculated error, in percent of its concentration."""
    nominal = concentration(fits, fits.standards.x)
    found = concentration(fits, fits.position(fits.rows, fits.standards.y))
    return np.where(nominal > 0, 100 * (found - nominal) / nominal, np.nan)


def refitted(fits: Fits, *, quadratic: bool | None = None) -> Fits:
    """Return the curves with a free intercept and the same weights, and perhaps another order."""
    terms = fits.terms.copy()
    terms[:, 0] = True
    if quadratic is not None:
        terms[:, 2] = quadratic
    same = np.array_equal(terms, fits.terms)
    return fits if same else fit(fits.standards, fits.method, terms, fits.noise)


def _largest(values: Array) -> Array:
    return np.asarray(np.fmax.reduce(np.abs(values), axis=1))


def _at_points(fits: Fits, by_level: Array) -> Array:
    return np.take_along_axis(by_level, fits.standards.level, axis=1)


def _variance_test(fits: Fits) -> tuple[Array, Array]:
    points = fits.standards
    count = points.by_level(points.readings)
    mean = _at_points(fits, points.by_level(points.readings * points.y) / count)
    variance = points.by_level(points.scatter + points.readings * (points.y - mean) ** 2)
    variance = np.where(count > 1, variance / (count - 1), np.nan)
    curves, present = fits.rows[:, 0], count > 0
    bottom = curves, present.argmax(axis=1)
    top = curves, present.shape[1] - 1 - present[:, ::-1].argmax(axis=1)
    ratio = np.where(points.levels > 1, variance[top] / variance[bottom], np.nan)
    return ratio, f_tail(ratio, count[top] - 1, count[bottom] - 1)


def _deleted_residuals(fits: Fits) -> Array:
    free = np.where(fits.standards.used & (fits.leverage < 1 - 1e-9), 1 - fits.leverage, np.nan)
    scaled = np.sqrt(fits.weights / free) * fits.residuals
    if fits.method.known_sd:
        return np.asarray(scaled)
    rest = np.maximum(fits.rss[:, None] - scaled**2, 1e-14 * fits.rss[:, None])
    df = np.where((fits.df > 1) & (fits.rss >= fits.evident_rss), fits.df - 1, np.nan)
    return np.asarray(scaled / np.sqrt(rest / df[:, None]))


@quiet
def evidence_of(fits: Fits) -> Evidence:
    """Compute every statistic for a stack of curves."""
    points, w, curves = fits.standards, fits.weights, fits.rows[:, 0]
    x, y, p = points.x, points.y, fits.terms.sum(axis=1)
    df = np.where(fits.residual_df > 0, fits.residual_df, np.nan)
    free, line = refitted(fits), refitted(fits, quadratic=False)
    square = refitted(fits, quadratic=True)

    centre = np.where(fits.terms[:, 0], points.total(w * y) / points.total(w), 0)
    total_ss = points.total(w * (y - centre[:, None]) ** 2)
    regression_df = p - fits.terms[:, 0]
    regression_f = (total_ss - fits.rss) / regression_df / (fits.evident_rss / df)
    dx, dy = (v - (points.total(v) / points.count)[:, None] for v in (x, y))

    level_means = _at_points(fits, points.by_level(w * y) / points.by_level(w))
    pure_ss, pure_df = points.total(w * (y - level_means) ** 2), points.count - points.levels
    testable = (pure_df > 0) & (points.levels > p) & (fits.rss >= fits.evident_rss)
    lack_f = np.where(
        testable, (fits.rss - pure_ss) / (points.levels - p) / (pure_ss / pure_df), np.nan
    )

    nominal = concentration(fits, x)
    judged = points.used & (nominal > 0)
    count = judged.sum(axis=1)
    errors = relative_errors(fits)
    by_line = concentration(fits, line.position(fits.rows, square.response(fits.rows, x)))
    factors = np.where(judged, y / nominal, 0)
    factor = factors.sum(axis=1) / count
    factor_ss = np.where(judged, factors - factor[:, None], 0) ** 2
    lowest = np.where(judged, x, np.inf).argmin(axis=1)

    line_variance = np.where(line.df > 0, line.evident_rss / line.df, np.nan)
    line_variance = np.where(np.isinf(line.df), 1, line_variance)
    slope = line.coefficients[:, 1]
    slope_t = (slope - 1) / np.sqrt(line_variance * (line.root[:, 1] ** 2).sum(axis=1))
    joint_f = points.total(w * (line.response(fits.rows, x) - x) ** 2) / 2 / line_variance

    mean_x = points.total(x) / points.count
    plain = (w.max(axis=1) == 1) & (points.lowest(w) == 1) & (not fits.method.log_x)
    method_sd = np.where(plain, np.sqrt(fits.variance) / np.abs(fits.slope(curves, mean_x)), np.nan)
    variance_f, variance_p = _variance_test(fits)
    deleted = _deleted_residuals(fits)
    return Evidence(
        regression_ss=total_ss - fits.rss,
        residual_ss=fits.rss,
        regression_f=regression_f,
        regression_p=f_tail(regression_f, regression_df, df),
        r_squared=1 - fits.rss / total_ss,
        r=points.total(dx * dy) / np.sqrt(points.total(dx * dx) * points.total(dy * dy)),
        pure_error_ss=np.where(pure_df > 0, pure_ss, np.nan),
        pure_error_df=pure_df,
        lack_of_fit_f=lack_f,
        lack_of_fit_p=f_tail(np.maximum(lack_f, 0), points.levels - p, pure_df),
        lack_of_fit_bias=_largest(points.by_level(errors) / points.by_level(1)),
        mandel_f=square.t_values[:, 2] ** 2,
        mandel_p=square.p_values[:, 2],
        mandel_bias=_largest(np.where(judged, 100 * (by_line / nominal - 1), np.nan)),
        variance_f=variance_f,
        variance_p=variance_p,
        chi_square_p=np.where(fits.method.known_sd, chi2_tail(fits.rss, df), np.nan),
        intercept=free.coefficients[:, 0],
        intercept_t=free.t_values[:, 0],
        intercept_f=free.t_values[:, 0] ** 2,
        intercept_p=free.p_values[:, 0],
        intercept_percent=100 * free.coefficients[:, 0] / np.abs(level_means[curves, lowest]),
        line_slope=slope,
        unit_slope_t=slope_t,
        unit_slope_p=t_two_sided(slope_t, line.df),
        joint_f=joint_f,
        joint_p=f_tail(joint_f, 2, np.minimum(line.df, 1e9)),
        rse_percent=np.sqrt(
            (np.where(judged, errors, 0) ** 2).sum(axis=1) / np.where(count > p, count - p, np.nan)
        ),
        sum_abs_re_percent=np.abs(np.where(judged, errors, 0)).sum(axis=1),
        response_factor=factor,
        response_factor_rsd=100 * np.sqrt(factor_ss.sum(axis=1) / (count - 1)) / np.abs(factor),
        method_sd=method_sd,
        method_cv=100 * method_sd / np.abs(mean_x),
        re_percent=errors,
        leverage=np.where(points.used, fits.leverage, np.nan),
        deleted_residuals=deleted,
        outlier_p=np.minimum(points.count[:, None] * t_two_sided(deleted, fits.df[:, None] - 1), 1),
    )
