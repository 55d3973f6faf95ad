"""Fitting every analyte of a batch: screening, choosing, and rejecting standards by rule."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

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
from calibrant.tasks.curve.method import AcceptanceRules, Method, changed
from calibrant.tasks.curve.readings import BLANK, STANDARD, Readings, means, stacked
from calibrant.tasks.curve.recognition import Recognised, beyond_hook, recognise
from calibrant.tasks.curve.refusals import after_fitting, before_fitting
from calibrant.tasks.curve.shapes import shape_of
from calibrant.tasks.curve.stack import Standards, quiet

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
    recognised: dict[int, Recognised]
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
        (estimated, from_blanks), (span, lloq) = self.estimated, self._range
        return reporting_limits(self.fits, estimated, from_blanks, self.blanks.count, span[0], lloq)

    @cached_property
    def standard_limits(self) -> Array:
        """The largest |%RE| of each point; infinite without a rule, and NaN if it is not judged."""
        method = self.fits.method
        counted = judged(self.offered, method, self.validated)
        return standard_limits(method.rules or AcceptanceRules(), self.offered, counted)


class _Offer(NamedTuple):
    """The points that the readings give; the other fields are those of `Curves`."""

    standards: Standards
    rows: Indices
    owners: Indices
    points: Indices
    blanks: Blanks
    refusals: dict[int, str]


def keeps_zero_as_blank(method: Method) -> bool:
    return method.log_x or method.weights in ("1/x", "1/x^2") or method.zero_standards == "blank"


def _blanks(readings: Readings, rows: Indices, owners: Indices, size: int) -> Blanks:
    """Return the scatter of `rows`, which are blanks and zero standards."""
    if not rows.size:
        return Blanks(count=np.zeros(size), sd=np.full(size, np.nan))
    blank = readings.role[rows] == BLANK
    # Zero standards stand in for blanks only where there are too few of those.
    blank |= (np.bincount(owners, blank, size) < 2)[owners]
    count, _, scatter = means(owners[blank], readings.y[rows[blank]], size)
    return Blanks(count=count, sd=np.sqrt(scatter / np.where(count > 1, count - 1, np.nan)))


def _refused(refusals: dict[int, str], size: int) -> Mask:
    return np.isin(np.arange(size), list(refusals))[:, None]


def _offered(readings: Readings, analytes: Indices, method: Method) -> _Offer:
    rows = np.concatenate([readings.rows_of(analyte) for analyte in analytes.tolist()])
    rows = rows[(readings.role[rows] <= BLANK) & readings.usable[rows]]
    owners, size = analytes.searchsorted(readings.analyte[rows]), analytes.size
    x, fitted, refusals = readings.x[rows], readings.role[rows] == STANDARD, {}
    not_zero = np.logical_and(fitted, x)
    (at_zero,) = (~not_zero).nonzero()
    blanks = _blanks(readings, rows[at_zero], owners[at_zero], size)
    if keeps_zero_as_blank(method):
        fitted = not_zero
    if method.log_x:
        cause = "a log-x curve needs concentrations above zero, and a standard's is negative"
        refusals = dict.fromkeys(owners[fitted & (x < 0)].tolist(), cause)
        x, fitted = np.log10(x), fitted & (x > 0)
    rows, owners = rows[fitted], owners[fitted]
    # Found against taken, rows of equal x are different specimens.
    injections = shape_of(method).averages_standards and not method.found_against_taken
    average = method.replicates == "average" or (method.replicates == "auto" and injections)
    standards, points = stacked(readings, rows, owners, size, x[fitted], average)
    return _Offer(standards, rows, owners, points, blanks, refusals)


def _chosen_noise(recognised: dict[int, Recognised], analytes: Indices) -> Array | None:
    noise = [recognised[each].noise for each in analytes.tolist() if each in recognised]
    return np.array(noise) if noise and noise[0] is not None else None


@quiet
def calibrate_together(
    readings: Readings,
    analytes: Indices,
    method: Method,
    recognised: dict[int, Recognised] | None = None,
) -> list[Curves]:
    """Return one stack; or, unless shapes were `recognised` already, one for each that is."""
    declared, method, size = method, shape_of(method).settled(method), analytes.size
    offer = _offered(readings, analytes, method)
    offered = standards = offer.standards
    hooked = beyond_hook(offered, method)
    if hooked is not None and method.hook != "fit":
        standards = replace(offered, used=offered.used & ~hooked)
    if recognised is None and (found := recognise(standards, method, hooked)):
        return _by_shape(readings, analytes, declared, found)

    refusals = (
        before_fitting(standards, method) | offer.refusals | readings.refusals_of(analytes.tolist())
    )
    if refusals:
        refused = _refused(refusals, size)
        x, y = (np.where(refused, 1, values) for values in (offered.x, offered.y))
        offered = replace(offered, x=x, y=y, used=offered.used & ~refused)
        standards = replace(offered, used=offered.used & standards.used)
    validated = validated_range(readings, analytes, method)
    rejections: dict[int, list[tuple[int, float]]] = {}
    if method.rules and method.rules.reject_standards and method.rules.standard_error_percent:
        used, rejections = reject(standards, method, validated)
        standards = replace(offered, used=used)
    same = method.weights == "auto" and not (rejections or refusals)
    noise = _chosen_noise(recognised, analytes) if recognised and same else None
    fits, models = choose(standards, method, noise)
    if refusals := after_fitting(fits) | refusals:
        coefficients = np.where(_refused(refusals, size), np.nan, fits.coefficients)
        fits = replace(fits, coefficients=coefficients)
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
        recognised=recognised or {},
        blanks=offer.blanks,
        rows=offer.rows,
        owners=offer.owners,
        points=offer.points,
    )
    return [stack]


def _by_shape(
    readings: Readings, analytes: Indices, method: Method, found: dict[int, Recognised]
) -> list[Curves]:
    by_analyte = {int(analytes[curve]): each for curve, each in found.items()}
    shapes = np.array([found[c].shape if c in found else "auto" for c in range(analytes.size)])
    return [
        stack
        for shape in dict.fromkeys(shapes.tolist())
        for stack in calibrate_together(
            readings, analytes[shapes == shape], changed(method, shape=shape), by_analyte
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
        for stack in calibrate_together(
            readings, np.array(part), method.with_choice(entries[part[0]])
        )
    ]
