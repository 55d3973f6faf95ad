"""The results of a batch: every sample, blank and QC, read from its analyte's curve."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from calibrant.frozen import Array, Frozen, Indices, Mask
from calibrant.progress import track
from calibrant.tasks.curve import flags
from calibrant.tasks.curve.band import band
from calibrant.tasks.curve.calibrate import Curves
from calibrant.tasks.curve.inverse import Estimates, gathered, invert, x_on_y
from calibrant.tasks.curve.method import MANDEL_ALPHA
from calibrant.tasks.curve.readings import (
    BLANK,
    STANDARD,
    UNKNOWN,
    Readings,
    Texts,
    grouped,
    in_order,
    means,
    numbered,
)
from calibrant.tasks.curve.roots import BLOCK
from calibrant.tasks.curve.single_readings import bracketed, mean_concentrations
from calibrant.tasks.curve.stack import quiet


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Samples(Frozen):
    """One entry per result, in the order of the input."""

    rows: Indices
    """Each result's first reading."""
    y: Array
    readings: Array
    """How many usable readings were averaged."""
    preparations: Array
    spread: Array
    """The SD of those readings."""
    sd: Array
    problem: Texts
    members: Indices
    """(2, readings): each usable reading's row, and its result."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Ranges(Frozen):
    """What censors each result, as a concentration in its undiluted sample."""

    lowest: Array
    highest: Array
    """With `lowest`, the accepted range."""
    reporting_limit: Array
    """The LLOQ; without one, the LOQ or the lowest standard, whichever is higher."""
    side: Array
    """-1 below the range and 1 above it, for a response beyond an asymptote; otherwise 0."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Results(Frozen):
    """Concentrations and limits in the undiluted samples."""

    samples: Samples
    found: Estimates
    ranges: Ranges
    x_on_y: Array | None
    flags: Texts
    content: Estimates | None = None
    """In the original sample, less the method blank."""
    content_units: list[str] = field(default_factory=list)
    """By curve."""
    content_factor: Array | None = None
    """What gives the content from a concentration; NaN for a result that has none."""
    blank_in_doubt: Mask | None = None
    """The contents that depend on a dilution of the method blank which the table does not give."""
    budget: dict[str, Array] = field(default_factory=dict)
    """The standard uncertainties of the content, or else of the concentration, by source."""

    @quiet
    def joined(self, groups: Indices, first: Indices) -> "Results":
        """Return a result for each group of portions, with their means and all their flags."""
        if first.size == groups.size:
            return self
        own, texts = self.samples, self.flags[first]

        def mean(values: Array) -> Array:
            return np.asarray(np.bincount(groups, values) / np.bincount(groups))

        for place in np.flatnonzero((self.flags != "") & (self.flags != texts[groups])).tolist():
            both = f"{texts[groups[place]]}; {self.flags[place]}".split("; ")
            texts[groups[place]] = "; ".join(filter(None, dict.fromkeys(both)))
        samples = replace(
            own,
            rows=own.rows[first],
            members=np.array([own.members[0], groups[own.members[1]]]),
            y=mean(own.y),
            readings=np.bincount(groups, own.readings).astype(float),
            preparations=np.bincount(groups, own.preparations).astype(float),
            spread=own.spread[first],
            sd=own.sd[first],
            problem=own.problem[first],
        )
        ranges = Ranges(**{name: mean(values) for name, values in vars(self.ranges).items()})
        return replace(
            self,
            samples=samples,
            found=self.found.each(mean),
            ranges=replace(ranges, side=np.trunc(ranges.side)),
            x_on_y=None if self.x_on_y is None else mean(self.x_on_y),
            flags=texts,
        )


@quiet
def _samples(readings: Readings, independent: bool) -> Samples:
    """Gather the readings of each unknown. QCs and blanks are judged one preparation at a time."""
    rows = np.flatnonzero(readings.role != STANDARD)
    preparation, unknown = readings.preparation[rows], readings.role[rows] == UNKNOWN
    own = np.arange(rows.size) + preparation.max(initial=0) + 1
    apart = np.where(unknown, -1, np.where((preparation < 0) | independent, own, preparation))
    names = numbered(readings.sample[rows].tolist())[1]
    curves, batches = readings.analyte[rows], readings.batch[rows]
    keys: tuple[np.ndarray, ...] = curves, batches, names, apart
    keys += readings.dilution[rows], readings.amount[rows]
    if readings.weight is not None and readings.extract is not None:
        keys += tuple(np.nan_to_num(v[rows]) for v in (readings.weight, readings.extract))
    groups, first = in_order(*keys)
    size = first.size
    usable = readings.usable[rows]
    y, owners = readings.y[rows[usable]], groups[usable]
    count, mean, scatter = means(owners, y, size)
    preparations = np.minimum(count, 1)
    if (count > 1).any():
        units = np.where((preparation < 0) & independent, own, preparation)[usable]
        units, unit_first = grouped(owners, units)
        preparations, mean, _ = means(owners[unit_first], means(units, y, unit_first.size)[1], size)
    problem = np.full(size, "", dtype=object)
    for row, group in zip(rows[~usable].tolist(), groups[~usable].tolist(), strict=True):
        lead = "a reading left out" if count[group] else "no result"
        problem[group] = f"{lead}: {readings.problem[row]}"
    return Samples(
        rows=rows[first],
        y=mean,
        readings=count,
        preparations=preparations,
        spread=np.sqrt(scatter / np.where(count > 1, count - 1, np.nan)),
        sd=np.sqrt(np.bincount(owners, readings.sd[rows[usable]] ** 2, size) / count),
        problem=problem,
        members=np.array([rows[usable], owners]),
    )


def _additions(readings: Readings) -> Samples:
    """Return one result for each series of standard addition, read at a response of zero."""
    rows = np.array([readings.rows_of(a)[0] for a in range(len(readings.analytes))])
    count = np.bincount(readings.analyte, readings.usable & (readings.role == STANDARD))
    nothing = np.full(rows.size, np.nan)
    return Samples(
        rows=rows,
        y=np.zeros(rows.size),
        readings=count.astype(float),
        preparations=np.full(rows.size, np.inf),
        spread=nothing,
        sd=nothing,
        problem=np.full(rows.size, "", dtype=object),
        members=np.array([np.arange(readings.y.size), readings.analyte])[:, readings.usable],
    )


def _estimates(stack: Curves, samples: Samples, own: Indices, curves: Indices) -> Estimates:
    """Read some results, with one band for each number of preparations and of readings."""
    fits, method = stack.fits, stack.fits.method
    m, y, sd = samples.preparations[own], samples.y[own], samples.sd[own]
    each = np.full(own.size, np.inf) if method.standard_addition else samples.readings[own] / m
    each = np.where(each < fits.standards.readings.max(), each, np.inf)
    has_sd = (sd > 0) & (method.weights == "sd")
    kinds, first = grouped(m, each, has_sd)
    parts = []
    for kind, example in enumerate(first.tolist()):
        if not m[example]:
            continue
        width = band(fits, (1 - method.level) / 2, stack.models, m[example], each[example])
        places = np.flatnonzero(kinds == kind)
        for start in range(0, places.size, BLOCK):
            at = places[start : start + BLOCK]
            variance = sd[at] ** 2 if has_sd[example] else None
            found = invert(width, curves[at], y[at], method.interval == "symmetric", variance)
            parts.append((at, found))
    if parts:
        return gathered(own.size, parts)
    nothing = np.full(own.size, np.nan)
    return Estimates(value=nothing, uncertainty=nothing, lower=nothing, upper=nothing)


def _read(
    stack: Curves, samples: Samples, own: Indices, curves: Indices
) -> tuple[Estimates, dict[str, Mask]]:
    """Return some results, as yet without their dilution, and where each flag applies."""
    fits, method, y = stack.fits, stack.fits.method, samples.y[own]
    found = _estimates(stack, samples, own, curves)
    refused = {"no result: no usable curve": ~fits.usable[curves]}
    if method.standard_addition:
        found = found.negated()
        return found, refused | flags.of_addition(fits, curves, found)
    if fits.shape.averages_concentrations or fits.shape.has_brackets:
        rows, results = samples.members[:, np.isin(samples.members[1], own)]
        places = own.searchsorted(results)
        found = mean_concentrations(fits, found, curves, places, stack.readings.y[rows])
        if fits.shape.has_brackets:
            found, flagged = bracketed(stack, found, curves, places, rows)
            refused |= flagged
    x = fits.position(curves, y)
    expected = np.sqrt(fits.variance[curves] * fits.reading_variance(curves, x))
    curved = (stack.evidence.mandel_p < MANDEL_ALPHA) & ~fits.terms[:, -1]
    return found, refused | flags.conditions(fits, stack.in_force, stack.span, curves, y, found) | {
        flags.HOOK: stack.may_be_hooked(curves, y),
        "SD interpolated": (method.weights == "sd") & ~(samples.sd[own] > 0) & ~np.isnan(x),
        "readings disagree": (
            samples.spread[own] > 5 * expected * np.sqrt(fits.standards.readings.max(1))[curves]
        ),
        "the standards are not linear": curved[curves] & ~np.isnan(x),
    }


def by_stack(
    readings: Readings, stacks: list[Curves], samples: Samples
) -> Iterator[tuple[Curves, Indices, Indices]]:
    """Yield each stack with the places of its results, and their curves within it."""
    analytes = readings.analyte[samples.rows]
    stack_of = np.empty(len(readings.analytes), np.intp)
    for place, stack in enumerate(stacks):
        stack_of[stack.analytes] = place
    order = np.argsort(stack_of[analytes], kind="stable")
    parts = np.split(order, np.searchsorted(stack_of[analytes][order], np.arange(1, len(stacks))))
    for stack, own in zip(stacks, parts, strict=True):
        yield stack, own, np.searchsorted(stack.analytes, analytes[own])


def _ranges(
    stack: Curves, curves: Indices, scale: Array, found: Estimates, flagged: dict[str, Mask]
) -> Ranges:
    lowest, highest = stack.span
    limit = np.where(np.isnan(stack.lloq), np.fmax(stack.in_force[2], lowest), stack.lloq)
    side = np.zeros(curves.size)
    if stack.fits.shape.has_plateaus:
        side = (1.0 * flagged[flags.ABOVE] - flagged[flags.BELOW]) * np.isnan(found.value)
    return Ranges(
        lowest=lowest[curves] * scale,
        highest=highest[curves] * scale,
        reporting_limit=limit[curves] * scale,
        side=side,
    )


@quiet
def results_of(readings: Readings, stacks: list[Curves]) -> Results:
    """Read every row that is not a standard. Flags are set before dilution is applied."""
    method = stacks[0].fits.method
    independent = method.replicates == "independent"
    samples = _additions(readings) if method.standard_addition else _samples(readings, independent)
    size, scale = samples.rows.size, readings.scale(samples.rows)
    estimates, ranges, texts = [], [], np.full(size, "", object)
    regressed, problem = np.full(size, np.nan) if method.x_on_y else None, samples.problem
    for stack, own, curves in track(list(by_stack(readings, stacks, samples)), "Reading samples"):
        found, flagged = _read(stack, samples, own, curves)
        estimates.append((own, found))
        ranges.append((own, _ranges(stack, curves, scale[own], found, flagged)))
        texts[own] = flags.joined(flagged)
        if regressed is not None:
            regressed[own] = x_on_y(stack.fits, curves, samples.y[own]) * scale[own]
        if stack.fits.shape.clean_blank_has_no_response:
            blanks = own[(readings.role[samples.rows[own]] == BLANK) & (samples.readings[own] == 0)]
            problem = problem.copy()
            problem[blanks[readings.lack_signal(samples.rows[blanks])]] = ""
    return Results(
        samples=samples,
        found=gathered(size, estimates).each(lambda values: values * scale),
        ranges=gathered(size, ranges),
        x_on_y=regressed,
        flags=flags.added(problem, texts),
    )
