"""Recognising what a method does not declare: a sigmoid, a single level, qPCR, or a hook."""

from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from calibrant.frozen import Array, Indices, Mask
from calibrant.kernels.distributions import f_tail
from calibrant.tasks.curve import noise as noises
from calibrant.tasks.curve.choice import chosen_fits
from calibrant.tasks.curve.fits import CurveFits, fit
from calibrant.tasks.curve.method import MANDEL_ALPHA, Method, ShapeName
from calibrant.tasks.curve.readings import STANDARD, Readings
from calibrant.tasks.curve.shapes import SHAPES, shape_of
from calibrant.tasks.curve.shapes.response_factor import ONE_LEVEL
from calibrant.tasks.curve.stack import Standards
from calibrant.wording import p_text

_SIGMOID = Method(shape="4pl")
_STRAIGHT = 0.995
"""Standards with a higher r² have neither a plateau nor a hook, and are not looked at further."""
_FLATTENED = 0.6
"""The last step of a curve that flattens has under this share of its steepest slope."""
_HOOK_SHARE, _HOOK_SDS = 0.1, 4
"""A hook falls back by more than this share of the responses' range, and this many SDs."""
_USUAL_CV = 0.03
"""The least noise that is assumed, since a few standards can fit well by chance."""
_QUADRATIC_ALPHA, _FOOT_ALPHA = 0.05, 0.001
_MOST_CYCLES = 60


class Recognised(NamedTuple):
    shape: ShapeName
    reason: str
    noise: Array | None = None
    """The model of the noise that was chosen for a sigmoid."""


def _curved(points: Standards) -> Indices:
    """Return the curves that have levels enough to show a plateau, and are not plainly straight."""
    count = points.count[:, None]
    dx, dy = (
        (v - np.vecdot(v, points.used)[:, None] / count) * points.used for v in (points.x, points.y)
    )
    curved = np.vecdot(dx, dy) ** 2 < _STRAIGHT * np.vecdot(dx, dx) * np.vecdot(dy, dy)
    return np.flatnonzero(curved & (points.levels >= 5) & (points.low >= 0))


class _Levels:
    """The mean response of each level, as its rise above the lowest's, in the curve's direction."""

    def __init__(self, points: Standards) -> None:
        self.count, rows = points.by_level(1), np.arange(len(points))
        x, self.y = points.by_level(points.x) / self.count, points.by_level(points.y) / self.count
        rise = np.nan_to_num(self.y - self.y[:, :1])
        self.peak, self.last = np.abs(rise).argmax(axis=1), points.levels - 1
        self.rise = rise = rise / rise[rows, self.peak, None]
        chords = np.where(rise > 0.1, rise / (x - x[:, :1]), 0)
        step = (1 - rise[rows, self.peak - 1]) / (x[rows, self.peak] - x[rows, self.peak - 1])
        self.flattens = step < _FLATTENED * chords.max(axis=1)
        early = (x - x[:, :1] < (x[rows, self.peak] - x[:, 0])[:, None] / 5).sum(axis=1) - 1
        early_slope = rise[rows, early] / (x[rows, early] - x[:, 0])
        self.starts_flat = early_slope < _FLATTENED * chords.max(axis=1)


def _extreme_at_ends(points: Standards) -> bool:
    """Return whether only the end levels hold the least and the greatest responses."""
    (least, most), y = points.extremes, points.y.T
    at, curves = ((y == least) | (y == most)).nonzero()
    x = points.x[curves, at]
    return not np.count_nonzero((x > points.low[curves]) & (x < points.high[curves]))


def beyond_hook(points: Standards, method: Method) -> Mask | None:
    """Return the standards above the level at which the response clearly turns back, if any."""
    if method.log_x or method.standard_addition or _extreme_at_ends(points):
        return None
    if not (curves := _curved(points)).size:
        return None
    levels, rows = _Levels(points[curves]), np.arange(curves.size)
    peak, last = levels.peak, levels.last
    fall = 1 - levels.rise[rows, last]
    after = (np.arange(levels.rise.shape[1]) > peak[:, None]) & (levels.count > 0)
    steady = ~(after & (levels.rise < 1 - fall[:, None] - _HOOK_SHARE / 2)).any(axis=1)
    # One low standard at the end of a straight line is an outlier, and no hook.
    rows = rows[(peak >= 3) & (fall > _HOOK_SHARE) & steady & (levels.flattens | (last > peak + 1))]
    if not rows.size:
        return None
    own = points[curves[rows]]
    beyond = own.used & (own.level > peak[rows, None])
    rising = replace(own, used=own.used & ~beyond)
    noise = noises.model(2, rising.largest_response / 3)
    terms = np.tile(shape_of(_SIGMOID).terms(_SIGMOID), (rows.size, 1))
    fits = fit(rising, _SIGMOID, terms, noise)
    top, end = levels.y[rows, peak[rows]], levels.y[rows, last[rows]]
    relative = sum(
        noises.variance(noise, y) / levels.count[rows, at[rows]]
        for y, at in ((top, peak), (end, last))
    )
    variance = np.fmax(_residual_variance(fits)[0], _USUAL_CV**2 / 2) * relative
    hooked = np.zeros(points.x.shape, bool)
    hooked[curves[rows]] = beyond & ((top - end) ** 2 > _HOOK_SDS**2 * variance)[:, None]
    return hooked if hooked.any() else None


def _residual_variance(fits: CurveFits) -> tuple[Array, Array]:
    """Return s² and its df. Averaged readings add theirs, but never make it smaller."""
    points = fits.standards
    df = fits.residual_df + points.total(points.readings - 1)
    squares = fits.rss + points.total(fits.weights * points.scatter / points.readings)
    return np.fmax(fits.variance, squares / np.where(df > 0, df, np.nan)), df


def _best_line_rss(fits: CurveFits) -> Array:
    """Return the RSS of a line with the weight that suits it best, on the scale of these fits.

    The weights that were chosen for a sigmoid would favour it.
    """
    points, method = fits.standards, Method(shape="line")
    terms = np.tile(shape_of(method).terms(method), (len(fits), 1))
    usual = noises.family(points, True)[:, : len(noises.USUAL)]
    lines = [fit(points, method, terms, noise) for noise in usual.swapaxes(0, 1)]
    scaled = [
        line.rss * np.exp(points.total(np.log(fits.weights / line.weights)) / points.count)
        for line in (*lines, fits.refitted(quadratic=False))
    ]
    return np.asarray(np.fmin.reduce(scaled))


def _sigmoids(points: Standards, hooked: Mask) -> dict[int, Recognised]:
    """A sigmoid passes its midpoint among the standards, and fits them better than a polynomial."""
    curves = _curved(points)
    if curves.size:
        levels = _Levels(points[curves])
        curves = curves[
            levels.flattens | levels.starts_flat | (levels.peak < levels.last) | hooked[curves]
        ]
    if not curves.size:
        return {}
    fits = chosen_fits(points[curves], _SIGMOID)
    variance, df = _residual_variance(fits)
    square = fits.refitted(quadratic=True)
    p_line, p_square = (
        f_tail(np.maximum(rss - fits.rss, 0) / fewer / variance, fewer, df)
        for rss, fewer in ((_best_line_rss(fits), 2), (square.rss, 1))
    )
    better = (p_line < MANDEL_ALPHA) & ((p_square < _QUADRATIC_ALPHA) | ~square.monotonic)
    # A hook shows the plateau by itself, however few levels lie below it.
    clear = (fits.coefficients[:, 2] <= fits.standards.high) & (better | hooked[curves])
    # The foot of a sigmoid is left to a quadratic, where one will do.
    clear |= (p_line < _FOOT_ALPHA) & ~square.monotonic
    text = "A 4PL, as the response has a plateau (against a line, {})."
    return {
        int(curves[at]): Recognised("4pl", text.format(p_text(p_line[at])), fits.noise[at])
        for at in np.flatnonzero(clear).tolist()
    }


def recognise(points: Standards, method: Method, hooked: Mask | None) -> dict[int, Recognised]:
    """Return the curves that need another shape than a polynomial, where nothing asks for one."""
    polynomial = method.through_origin or method.log_x or method.standard_addition or method.x_on_y
    if polynomial or method.found_against_taken or (method.shape, method.degree) != ("auto",) * 2:
        return {}
    reason = (
        "A response factor, as the standards are of one level. That assumes a response in "
        "proportion to the concentration, which these standards cannot show."
    )
    # Three or more close levels may be a narrow series, unless they are as close as weighings.
    single = points.high <= np.where(points.levels < 3, ONE_LEVEL, 1.05) * points.low
    single &= (points.low > 0) & (points.levels >= 1) & (points.levels <= 3)
    found = dict.fromkeys(np.flatnonzero(single).tolist(), Recognised("response-factor", reason))
    if method.weights in ("1/x", "1/x^2") or method.sd0 is not None:
        return found
    at_hook = np.zeros(len(points), bool) if hooked is None else np.asarray(hooked.any(axis=1))
    return found | _sigmoids(points, at_hook)


def as_qpcr(method: Method, readings: Readings) -> Method:
    """Return the method for responses that are headed as cycles: qPCR, if they behave as such."""
    line = method.degree != 2 and method.shape in ("auto", "line")
    free = (method.shape, method.degree) == ("auto", "auto")
    rows = (readings.role == STANDARD) & readings.usable & (readings.x > 0)
    y, logs = readings.y[rows], np.log(readings.x[rows])
    if not ((free or (line and method.log_x)) and y.size and 0 < y.min() < y.max() < _MOST_CYCLES):
        return method
    declared = msgspec.structs.replace(method, shape="qpcr")
    falls = np.vecdot(y - y.mean(), logs) < 0
    return declared if falls and not SHAPES["qpcr"].settled(declared).conflict() else method
