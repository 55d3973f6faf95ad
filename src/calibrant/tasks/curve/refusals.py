"""Why a set of standards gives no curve. Each function returns the causes by curve."""

from typing import Any

import numpy as np

from calibrant.tasks.curve.evidence import Statistics
from calibrant.tasks.curve.fits import CurveFits
from calibrant.tasks.curve.method import INTERCEPT_ALPHA, Method
from calibrant.tasks.curve.shapes import shape_of
from calibrant.tasks.curve.stack import Standards
from calibrant.wording import p_text

LARGEST = 1e30
"""Numbers must lie within this and its reciprocal, so that their powers stay finite."""
_SIZES = f"{1 / LARGEST:g} and {LARGEST:g}"


def before_fitting(points: Standards, method: Method) -> dict[int, str]:
    """Return why each curve that cannot be fitted cannot."""
    shape = shape_of(method)
    terms = shape.terms(method)
    needed, title = np.count_nonzero(terms), shape.title(terms, method)
    weight, levels, free = method.weights, points.levels, method.shape != "log-log"
    (least, most), several = points.extremes, levels > 1
    x_size, y_size = np.maximum(-points.low, points.high), points.largest_response
    faults: dict[str, Any] = {
        "there are no usable standards. A standard is a row with both a concentration and a "
        "response": np.logical_not(levels),
        "every standard has the same concentration. Measure at least five different levels": (
            ~several if needed > 1 else ~several & (points.high == 0)
        ),
        f"a {title} needs at least {needed} levels. Add standards, or fit a simpler shape": (
            levels < needed
        ),
        f"a {title} needs concentrations of zero or more, and a standard's is negative": (
            shape.lowest_x == 0 and points.low < 0
        ),
        "every standard has the same response, which says nothing of concentration. Check the "
        "response column": (least == most) & (several | np.logical_not(y_size)),
        f"the standards' values must lie between {_SIZES} in size. Use other units": (
            (np.maximum(x_size, y_size) > LARGEST) | (np.minimum(x_size, y_size) < 1 / LARGEST)
        ),
        f"the weight {weight} needs concentrations above zero, and a standard's is negative. "
        "Choose another weight": weight in ("1/x", "1/x^2") and points.low < 0,
        f"the weight {weight} is undefined for a standard whose response is zero or negative. Make "
        f"that row a blank, or {'use the two-component weight' if free else 'fit another shape'}": (
            weight in ("1/y", "1/y^2") and least <= 0
        ),
        "the weight 'sd' needs an SD above zero for every standard. Fill in the column sd, or "
        "choose another weight": weight == "sd" and (points.used & ~(points.sd > 0)).any(axis=1),
    }
    refusals: dict[int, str] = {}
    for text, found in faults.items():
        if found is not False and np.count_nonzero(found):
            refusals = dict.fromkeys(found.nonzero()[0].tolist(), text) | refusals
    return refusals


def _forced_origins(fits: CurveFits) -> dict[int, str]:
    refusals, free = {}, Statistics(fits)
    for curve in np.flatnonzero(~(free.intercept_p >= INTERCEPT_ALPHA)).tolist():
        t, p = free.intercept_t[curve], free.intercept_p[curve]
        cause = f"the intercept, {free.intercept[curve]:.4g}, is significant"
        cause = (
            "too few standards test the intercept"
            if np.isnan(p)
            else f"{cause} (t = {t:.4g}, {p_text(p)})"
        )
        refusals[curve] = (
            f"{cause}, so forcing the curve through the origin could bias low results. Leave "
            "the intercept free, or declare through_origin = true in a method file"
        )
    return refusals


def after_fitting(fits: CurveFits) -> dict[int, str]:
    """Return why each fitted curve that cannot be used cannot."""
    refusals = _forced_origins(fits) if fits.method.through_origin == "if-justified" else {}
    points = fits.standards
    if fits.shape.has_plateaus:
        ends = fits.response(fits.rows[:, 0], np.array([points.low, points.high]))
        rise = ends[1] - ends[0]
    else:
        span = np.where(fits.has_constant, points.high - points.low, fits.centre)
        rise = fits.central_slope * span
    for curve in (~(np.abs(rise) > 1e-13 * points.largest_response)).nonzero()[0].tolist():
        refusals[curve] = (
            "the standards give no slope, so no concentration can be read. Check the columns, and "
            "that the levels span a real range"
        )
    for curve in (~fits.usable).nonzero()[0].tolist() if fits.shape.has_plateaus else ():
        refusals[curve] = (
            "the fit did not converge to one curve, as too few levels lie between its plateaus. "
            "Add levels there, fix an asymptote, or fit a simpler shape"
        )
    for curve in (~fits.monotonic).nonzero()[0].tolist() if fits.can_turn else ():
        refusals[curve] = (
            f"the fitted quadratic has its turning point at x = {fits.vertex[curve]:.4g}, inside "
            "the range, so it gives one response two concentrations. Narrow the range, or fit "
            "another shape"
        )
    return refusals
