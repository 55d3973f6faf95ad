"""Which standards a method accepts, and the range and the LOQ that follow from them."""

from dataclasses import replace
from typing import Any

import numpy as np

from calibrant.frozen import Array, Indices, Mask
from calibrant.kernels.distributions import t_quantile
from calibrant.tasks.curve.choice import chosen_fits
from calibrant.tasks.curve.evidence import relative_errors
from calibrant.tasks.curve.fits import CurveFits
from calibrant.tasks.curve.inverse import concentration
from calibrant.tasks.curve.method import AcceptanceRules, Method
from calibrant.tasks.curve.readings import ANCHOR, STANDARD, Readings
from calibrant.tasks.curve.stack import Standards, quiet

_GUARD = 1 + 1e-9
"""A result of exactly 15 % must not fail for the rounding of its arithmetic."""
_MOST_REJECTIONS = 100
_STEPS = np.r_[0, np.geomspace(1e-6, 1, 280)]
"""Where along its range a curve's own LOQ is sought."""
_ENOUGH_BLANKS = 4
"""The SD of fewer is too uncertain to raise the LOQ above the curve's own estimate."""


def at_most(value: Any, limit: Any) -> Any:
    return value <= limit * _GUARD


def validated_range(readings: Readings, analytes: Indices, method: Method) -> Array:
    """Return the concentrations beyond which each curve's standards are anchors, (2, curves)."""
    ends = np.empty((2, analytes.size))
    ends[0], ends[1] = method.lloq or -np.inf, method.uloq or np.inf
    if readings.kind is not None and (anchors := readings.has_kind(ANCHOR)).any():
        rows = (readings.role == STANDARD) & ~anchors & (readings.x > 0)
        (low, high), (first, last) = (readings.extremes(readings.x, at) for at in (rows, anchors))
        ends[0] = np.fmax(ends[0], np.where(first < low, low, np.nan)[analytes])
        ends[1] = np.fmin(ends[1], np.where(last > high, high, np.nan)[analytes])
    return ends


def judged(offered: Standards, method: Method, ends: Array) -> Mask:
    """Return the points that are neither anchors nor zero, which has no relative error."""
    x = 10.0**offered.x if method.log_x else offered.x
    inside = at_most(ends[0][:, None], x) & at_most(x, ends[1][:, None])
    return np.asarray(offered.used & (x > 0) & inside)


def standard_limits(rules: AcceptanceRules, offered: Standards, counted: Mask) -> Array:
    """Return the largest |%RE| of each point that is `counted`, and NaN for the others.

    Only the end levels that were offered have the wider limits, even if they are rejected.
    """
    points, usual = replace(offered, used=counted), rules.standard_error_percent or np.inf
    limits = np.where(
        points.x == points.high[:, None], rules.highest_standard_error_percent or usual, usual
    )
    limits = np.where(
        points.x == points.low[:, None], rules.lowest_standard_error_percent or usual, limits
    )
    return np.where(counted, limits, np.nan)


def _excess(fits: CurveFits, limits: Array) -> tuple[Array, Array]:
    """Return each point's %RE, and that over its limit."""
    errors = relative_errors(fits)
    excess = np.nan_to_num(np.abs(errors), nan=1e100) / limits
    return errors, np.where(np.isfinite(excess), excess, 0)


def _cause(fits: CurveFits, limits: Array, worst: Indices, errors: Array) -> tuple[Indices, Array]:
    """Return the point to reject from each failing curve, and its %RE.

    An end standard can pull the curve to itself, so that its sound neighbour reads worst. It goes
    instead if it fails the curve of the others, and these then fit clearly better.
    """
    points, curves = fits.standards, fits.rows[:, 0]
    studentised = fits.weights * fits.residuals**2 / (1 - fits.leverage)
    suspect = np.where(points.used & np.isfinite(studentised + limits), studentised, 0).argmax(1)
    chosen, error = worst.copy(), errors[curves, worst]
    if not (at := np.flatnonzero(suspect != worst)).size:
        return chosen, error

    def without(point: Indices) -> tuple[Array, Array, Array]:
        own, used = (np.arange(at.size), point[at]), points.used[at]
        used[own] = False
        found, excess = _excess(
            chosen_fits(replace(points[at], used=used), fits.method), limits[at]
        )
        return found[own], excess[own], np.where(used, excess**2, 0).sum(axis=1)

    (own_error, own_excess, rest), (_, _, usual_rest) = without(suspect), without(worst)
    better = ~at_most(own_excess, 1) & (2 * rest < usual_rest)
    chosen[at[better]], error[at[better]] = suspect[at[better]], own_error[better]
    return chosen, error


def reject(
    offered: Standards, method: Method, ends: Array
) -> tuple[Mask, dict[int, list[tuple[int, float]]]]:
    """Reject one standard of each failing curve and refit, until none fails."""
    assert method.rules is not None
    limits = standard_limits(method.rules, offered, judged(offered, method, ends))
    used, log = offered.used.copy(), dict[int, list[tuple[int, float]]]()
    curves = np.flatnonzero(offered.count > 0)
    for _ in range(_MOST_REJECTIONS):
        if not curves.size:
            break
        fits = chosen_fits(replace(offered, used=used.copy())[curves], method)
        errors, excess = _excess(fits, limits[curves])
        excess = np.where(used[curves], excess, 0)
        failing = ~at_most(excess.max(axis=1), 1) & (fits.residual_df > 1)
        at = np.flatnonzero(failing & (fits.standards.levels > fits.size))
        curves, worst = curves[at], excess[at].argmax(axis=1)
        error = errors[at, worst]
        if at.size and method.rules.reject_first == "cause":
            worst, error = _cause(fits[at], limits[curves], worst, errors[at])
        for curve, point, size in zip(curves.tolist(), worst.tolist(), error.tolist(), strict=True):
            log.setdefault(curve, []).append((point, size))
        used[curves, worst] = False
    return used, log


@quiet
def reporting_range(fits: CurveFits, offered: Standards, ends: Array) -> tuple[Array, Array]:
    """Return the range in which results are reported, (2, curves), and any LLOQ that is in force.

    It spans the accepted standards, within what was validated.
    """
    method, points = fits.method, fits.standards
    low, high = fits.shape.span(concentration(fits, points.low), concentration(fits, points.high))
    by_rule = bool(method.rules and method.rules.lowest_standard_is_lloq)
    if not (by_rule or np.count_nonzero(np.isfinite(ends))):
        return np.array([low, high]), np.full(len(fits), np.nan)
    counted = replace(offered, used=judged(offered, method, ends))
    kept = replace(counted, used=counted.used & points.used)
    first, last = concentration(fits, kept.low), concentration(fits, kept.high)
    lloq = np.where((kept.low > counted.low) | (by_rule & np.isinf(ends[0])), first, ends[0])
    lloq = np.where(np.isfinite(lloq), lloq, np.nan)
    uloq = np.where((kept.high < counted.high) & np.isfinite(last), last, ends[1])
    return np.array([np.fmax(low, lloq), np.fmin(high, uloq)]), lloq


@quiet
def reporting_limits(
    fits: CurveFits, estimated: Array, from_blanks: Mask, blanks: Array, lowest: Array, lloq: Array
) -> Array:
    """Return the critical value, LOD and LOQ that flag results, from the `estimated` ones.

    `blanks` counts each curve's blanks, and `from_blanks` says where those gave the estimates.
    """
    loq = estimated[2]
    if np.count_nonzero(from_blanks) and (few := from_blanks & (blanks < _ENOUGH_BLANKS)).any():
        points, method = fits.standards, fits.method
        factor = method.loq_factor * t_quantile(1 - method.alpha / 2, fits.df)[:, None]
        x = points.low[:, None] + (points.high - points.low)[:, None] * _STEPS
        precise = factor * fits.cv_percent(fits.rows, x) <= 100
        own = concentration(fits, np.where(precise, x, np.inf).min(axis=1))
        loq = np.where(few, np.minimum(loq, own), loq)
    loq = np.where(np.isnan(lloq), np.maximum(loq, lowest), lloq)
    # An LOQ that was lowered takes the limits below it down too.
    limits = estimated.copy()
    if np.count_nonzero(above := estimated > loq):
        limits = np.where(above & ~(estimated[2] <= loq), loq, estimated)
    limits[2] = loq
    return limits
