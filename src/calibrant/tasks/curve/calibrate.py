"""Fitting every analyte of a batch: screening, choosing, and rejecting standards by rule."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from calibrant.frozen import Array, Indices, Mask
from calibrant.progress import track
from calibrant.tasks.curve.acceptance import (
    judged,
    reject,
    reporting_limits,
    reporting_range,
    standard_limits,
    validated_range,
)
from calibrant.tasks.curve.choice import NoiseModels, choose
from calibrant.tasks.curve.evidence import Statistics
from calibrant.tasks.curve.fits import CurveFits
from calibrant.tasks.curve.limits import Blanks, Limits, estimated_limits, limits_of
from calibrant.tasks.curve.method import INTERCEPT_ALPHA, AcceptanceRules, Method, changed
from calibrant.tasks.curve.readings import BLANK, STANDARD, Readings, means, stacked
from calibrant.tasks.curve.recognition import Recognised, beyond_hook, recognise
from calibrant.tasks.curve.shapes import shape_of
from calibrant.tasks.curve.stack import Standards, quiet
from calibrant.wording import p_text

LARGEST = 1e30
"""Numbers must lie within this and its reciprocal, so that their powers stay finite."""
_MOST_POINTS = 1 << 17
"""In one stack, which bounds the memory of fitting every noise model."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Curves:
    """The curves of analytes that share a method."""

    readings: Readings
    analytes: Indices
    fits: CurveFits
    models: NoiseModels | None
    offered: Standards
    """The points before any was rejected."""
    validated: Array
    """The concentrations beyond which standards are anchors, (2, curves)."""
    rejections: dict[int, list[tuple[int, float]]]
    """By curve, each rejected point in turn, with its %RE at the time."""
    refusals: dict[int, str]
    hooked: Mask | None
    """The points beyond a hook, if any curve has one."""
    recognised: dict[int, str]
    """By analyte, why it has this shape, if that was not declared."""
    blanks: Blanks
    rows: Indices
    """The readings that were offered as standards, in the order of their curves."""
    owners: Indices
    points: Indices
    """With `owners`, the curve and the point that each of `rows` went into."""

    @cached_property
    def evidence(self) -> Statistics:
        return Statistics(self.fits)

    def may_be_hooked(self, curves: Indices, y: Array) -> Mask:
        """Return which responses a standard beyond a hook also reaches."""
        if self.hooked is None:
            return np.zeros(y.shape, bool)
        direction = self.fits.direction
        least = np.where(self.hooked, direction[:, None] * self.offered.y, np.inf).min(axis=1)
        return np.asarray(direction[curves] * y >= least[curves])

    @cached_property
    def limits(self) -> Limits:
        return limits_of(self.fits, self.models, self.blanks)

    @cached_property
    def _range(self) -> tuple[Array, Array]:
        return reporting_range(self.fits, self.offered, self.validated)

    @property
    def span(self) -> Array:
        """The lowest and the highest concentration that is reported, (2, curves)."""
        return self._range[0]

    @property
    def lloq(self) -> Array:
        """NaN where neither the method nor its rules give one."""
        return self._range[1]

    @cached_property
    def estimated(self) -> tuple[Array, Mask]:
        return estimated_limits(self.fits, self.models, self.blanks)

    @cached_property
    def in_force(self) -> Array:
        """The critical value, LOD and LOQ that flag results, (3, curves)."""
        estimated, from_blanks = self.estimated
        blanks = from_blanks * self.blanks.count
        return reporting_limits(self.fits, estimated, blanks, self.span[0], self.lloq)

    @cached_property
    def standard_limits(self) -> Array:
        """The largest |%RE| of each point; infinite without a rule, and NaN if it is not judged."""
        method = self.fits.method
        counted = judged(self.offered, method, self.validated)
        return standard_limits(method.rules or AcceptanceRules(), self.offered, counted)


def keeps_zero_as_blank(method: Method) -> bool:
    return method.log_x or method.weights in ("1/x", "1/x^2") or method.zero_standards == "blank"


def _screen(points: Standards, method: Method) -> dict[int, str]:
    """Return why each curve that cannot be fitted cannot."""
    shape = shape_of(method)
    terms = shape.terms(method)
    needed, title = int(terms.sum()), shape.title(terms, method)
    weight, several = method.weights, points.levels > 1
    (least, most), free = points.extremes, method.shape != "log-log"
    sizes = np.array([np.maximum(-points.low, points.high), np.maximum(-least, most)])
    faults: dict[str, Any] = {
        "there are no usable standards. A standard is a row with both a concentration and a "
        "response": points.count == 0,
        "every standard has the same concentration. Measure at least five different levels": (
            (points.levels == 1) & ((needed > 1) | (points.high == 0))
        ),
        f"a {title} needs at least {needed} levels. Add standards, or fit a simpler shape": (
            points.levels < needed
        ),
        f"a {title} needs concentrations of zero or more, and a standard's is negative": (
            points.low < shape.lowest_x
        ),
        "every standard has the same response, which says nothing of concentration. Check the "
        "response column": (least == most) & (several | (sizes[1] == 0)),
        f"the standards' values must lie between {1 / LARGEST:g} and {LARGEST:g} in size. Use "
        "other units": ((sizes > LARGEST) | (sizes < 1 / LARGEST)).any(axis=0),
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
        for curve in [] if isinstance(found, bool) else found.nonzero()[0].tolist():
            refusals.setdefault(curve, text)
    return refusals


def _unusable(fits: CurveFits) -> dict[int, str]:
    """Return why each fitted curve that cannot be used cannot."""
    refusals = {}
    points, slope = fits.standards, fits.slope(fits.rows[:, 0], fits.centre)
    rise = np.abs(slope) * np.where(
        fits.has_constant, points.high - points.low, np.abs(fits.centre)
    )
    if fits.shape.has_plateaus:
        rise = np.ptp(fits.response(fits.rows, np.column_stack([points.low, points.high])), axis=1)
    if fits.method.through_origin == "if-justified":
        free = Statistics(fits)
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
    for curve in (~(rise > 1e-13 * points.highest(np.abs(points.y)))).nonzero()[0].tolist():
        refusals[curve] = (
            "the standards give no slope, so no concentration can be read. Check the columns, and "
            "that the levels span a real range"
        )
    for curve in (~fits.usable & fits.shape.has_plateaus).nonzero()[0].tolist():
        refusals[curve] = (
            "the fit did not converge to one curve, as too few levels lie between its plateaus. "
            "Add levels there, fix an asymptote, or fit a simpler shape"
        )
    for curve in (~fits.monotonic).nonzero()[0].tolist():
        refusals[curve] = (
            f"the fitted quadratic has its turning point at x = {fits.vertex[curve]:.4g}, inside "
            "the range, so it gives one response two concentrations. Narrow the range, or fit "
            "another shape"
        )
    return refusals


def _blanks(readings: Readings, rows: Indices, owners: Indices, size: int) -> Blanks:
    blank = readings.role[rows] == BLANK
    # Zero standards stand in for blanks only where there are too few of those.
    blank |= (readings.x[rows] == 0) & (np.bincount(owners, blank, size) < 2)[owners]
    if not blank.any():
        return Blanks(count=np.zeros(size), sd=np.full(size, np.nan))
    count, _, scatter = means(owners[blank], readings.y[rows[blank]], size)
    return Blanks(count=count, sd=np.sqrt(scatter / np.where(count > 1, count - 1, np.nan)))


def _refused(refusals: dict[int, str], size: int) -> Mask:
    return np.isin(np.arange(size), list(refusals))[:, None]


@quiet
def _calibrate(
    readings: Readings, analytes: Indices, method: Method, reasons: dict[int, str] | None = None
) -> list[Curves]:
    """Return one stack, or one for each shape that is recognised. `reasons` follow from that."""
    declared, method = method, shape_of(method).settled(method)
    rows = np.concatenate([readings.rows_of(analyte) for analyte in analytes])
    rows = rows[(readings.role[rows] <= BLANK) & readings.usable[rows]]
    owners, size = analytes.searchsorted(readings.analyte[rows]), analytes.size
    blanks, x = _blanks(readings, rows, owners, size), readings.x[rows]
    fitted = (readings.role[rows] == STANDARD) & ~((x == 0) & keeps_zero_as_blank(method))

    refusals = {}
    if method.log_x:
        cause = "a log-x curve needs concentrations above zero, and a standard's is negative"
        refusals = dict.fromkeys(owners[fitted & (x < 0)].tolist(), cause)
        x, fitted = np.log10(x), fitted & (x > 0)
    rows, owners = rows[fitted], owners[fitted]
    # Found against taken, rows of equal x are different specimens.
    injections = shape_of(method).averages_standards and not method.found_against_taken
    usual = "auto" if injections else "average"
    average = method.replicates in ("average", usual)
    offered, points = stacked(readings, rows, owners, size, x[fitted], average)
    hooked = beyond_hook(offered, method)
    fit_hook = hooked is None or method.hook == "fit"
    below_hook = (
        offered if hooked is None or fit_hook else replace(offered, used=offered.used & ~hooked)
    )
    if reasons is None and (found := recognise(below_hook, method, hooked)):
        return _by_shape(readings, analytes, declared, found)
    refusals = _screen(below_hook, method) | refusals | readings.refusals_of(analytes.tolist())
    if refusals:
        refused = _refused(refusals, size)
        x, y = (np.where(refused, 1, values) for values in (offered.x, offered.y))
        offered = replace(offered, x=x, y=y, used=offered.used & ~refused)

    standards, rejections = offered, dict[int, list[tuple[int, float]]]()
    if not fit_hook:
        standards = replace(offered, used=offered.used & below_hook.used)
    validated = validated_range(readings, analytes, method)
    if method.rules and method.rules.reject_standards and method.rules.standard_error_percent:
        used, rejections = reject(standards, method, validated)
        standards = replace(offered, used=used)
    fits, models = choose(standards, method)
    refusals = _unusable(fits) | refusals
    if refusals:
        refused = _refused(refusals, size)
        fits = replace(fits, coefficients=np.where(refused, np.nan, fits.coefficients))
    stack = Curves(
        readings=readings,
        analytes=analytes,
        fits=fits,
        models=models,
        offered=offered,
        validated=validated,
        rejections=rejections,
        refusals=refusals,
        hooked=hooked,
        recognised=reasons or {},
        blanks=blanks,
        rows=rows,
        owners=owners,
        points=points,
    )
    return [stack]


def _by_shape(
    readings: Readings, analytes: Indices, method: Method, found: dict[int, Recognised]
) -> list[Curves]:
    reasons = {int(analytes[curve]): each.reason for curve, each in found.items()}
    shapes = np.array([found[c].shape if c in found else "auto" for c in range(analytes.size)])
    return [
        stack
        for shape in dict.fromkeys(shapes.tolist())
        for stack in _calibrate(
            readings, analytes[shapes == shape], changed(method, shape=shape), reasons
        )
    ]


def calibrate(readings: Readings, method: Method) -> list[Curves]:
    """Fit all analytes, in stacks of one model and of a similar number of standards."""
    names = readings.analytes
    counts = np.bincount(readings.analyte[readings.role == STANDARD], minlength=len(names)).tolist()
    stacks: dict[tuple[object, int], list[int]] = {}
    entries = method.entries(names)
    for analyte, (entry, count) in enumerate(zip(entries, counts, strict=True)):
        choice = entry and msgspec.structs.astuple(entry)
        stacks.setdefault((choice, max(count, 15).bit_length()), []).append(analyte)
    parts = []
    for (_, bits), members in stacks.items():
        most = max(_MOST_POINTS >> bits, 1)
        parts += [members[at : at + most] for at in range(0, len(members), most)]
    return [
        stack
        for part in track(parts, "Fitting curves")
        for stack in _calibrate(readings, np.array(part), method.with_choice(entries[part[0]]))
    ]
