"""From concentrations to contents, and the budget of each result's uncertainty.

The errors of one curve's results are correlated. So each result carries its sensitivity to the
curve's coefficients, and means and differences are taken of those sensitivities.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from calibrant.frozen import Array, Indices, Mask
from calibrant.kernels.distributions import normal_quantile, t_quantile
from calibrant.tasks.curve import flags
from calibrant.tasks.curve.calibrate import Curves
from calibrant.tasks.curve.inverse import Estimates
from calibrant.tasks.curve.method import Method
from calibrant.tasks.curve.method_blanks import MethodBlanks, method_blanks
from calibrant.tasks.curve.portions import content_unit
from calibrant.tasks.curve.readings import (
    BLANK,
    STANDARD,
    Readings,
    grouped,
    in_order,
    means,
    numbered,
)
from calibrant.tasks.curve.samples import Results, by_stack
from calibrant.tasks.curve.stack import quiet

_SCATTER_ALPHA = 0.01
"""Portions, or blanks, that differ at this level add their own scatter to the budget."""
_PROPORTIONAL = 1.25
"""Standards whose relative uncertainties agree within this factor are taken to share a stock."""


@dataclass(frozen=True, kw_only=True, eq=False)
class _Errors:
    """The sources of each result's error, as standard uncertainties in the undiluted sample."""

    reading: Array
    curve: Array
    """(results, p), along independent directions of the coefficients."""
    standards: Array
    """(results, p + 1): likewise for the standards' independent errors, then their shared one."""
    df: Array
    scattered: Mask
    """Whether the curve's uncertainty comes from the scatter of its standards."""


def _effects_of_standards(stack: Curves) -> tuple[Array, Array]:
    """Return how the standards' stated uncertainties move each curve's whitened coefficients.

    The first, (curves, p, p), is the root of a covariance, for levels that err independently. The
    second, (curves, p), is the shift where all err together.
    """
    fits, points, stated = stack.fits, stack.fits.standards, stack.readings.x_uncertainty
    size = fits.terms.shape[1]
    if stated is None:
        return np.zeros((len(fits), size, size)), np.zeros((len(fits), size))
    u = np.zeros(points.x.shape)
    u[stack.owners, stack.points] = np.nan_to_num(stated / stack.readings.amount)[stack.rows]
    x = 10.0**points.x if fits.method.log_x else points.x
    relative = np.where(x > 0, u / x, np.nan)
    least, most = (
        extreme.reduce(relative, axis=1, where=points.used, initial=np.nan)
        for extreme in (np.fmin, np.fmax)
    )
    shared = {"auto": most <= _PROPORTIONAL * least, "shared": True, "independent": False}
    together = np.broadcast_to(shared[fits.method.standard_errors], len(fits))[:, None]
    moved = fits.slope(fits.rows, points.x) * (relative / np.log(10) if fits.method.log_x else u)
    shifts = (fits.jacobian(fits.rows, points.x) @ fits.root) * (fits.weights * moved)[..., None]
    # The replicates of a level are taken to come from one solution.
    levels = np.stack([points.by_level(np.nan_to_num(each)) for each in shifts.transpose(2, 0, 1)])
    levels = levels.transpose(1, 2, 0)
    apart = np.linalg.qr(np.where(together[..., None], 0, levels)).R.mT
    return apart, np.where(together, levels.sum(axis=1), 0)


def _errors(readings: Readings, stacks: list[Curves], results: Results) -> _Errors:
    samples, found = results.samples, results.found
    count, size = samples.rows.size, max(stack.fits.terms.shape[1] for stack in stacks)
    curve, standards = np.zeros((count, size)), np.zeros((count, size + 1))
    df, scattered = np.full(count, np.nan), np.zeros(count, bool)
    scale = readings.scale(samples.rows)
    for stack, own, curves in by_stack(readings, stacks, samples):
        fits, p = stack.fits, stack.fits.terms.shape[1]
        x = fits.position(curves, samples.y[own])
        whitened = np.vecmat(fits.jacobian(curves, x), fits.root[curves])
        relative = fits.reading_variance(curves, x) / samples.preparations[own]
        if fits.method.weights == "sd":
            relative = np.where(
                samples.sd[own] > 0, samples.sd[own] ** 2 / samples.preparations[own], relative
            )
        total = np.sqrt(relative + np.vecdot(whitened, whitened))
        curve[own, :p] = whitened * (found.uncertainty[own] / total)[:, None]
        per_response = np.log(10) * found.value[own] if fits.method.log_x else scale[own]
        whitened = whitened * (per_response / fits.slope(curves, x))[:, None]
        apart, together = _effects_of_standards(stack)
        standards[own, :p] = np.vecmat(whitened, apart[curves])
        standards[own, -1] = np.vecdot(whitened, together[curves])
        df[own], scattered[own] = fits.df[curves], not fits.method.known_sd
    reading = np.sqrt(np.maximum(found.uncertainty**2 - np.vecdot(curve, curve), 0))
    return _Errors(reading=reading, curve=curve, standards=standards, df=df, scattered=scattered)


class _Means:
    """The means of `factor` × result over groups, with their errors. NaN is left out."""

    def __init__(
        self,
        groups: Indices,
        size: int,
        factor: Array,
        found: Estimates,
        errors: _Errors,
        level: float,
    ) -> None:
        self._at = at = np.flatnonzero(np.isfinite(factor * found.value))
        self._groups, self._factor, self._size = groups[at], factor[at], size
        self.count, self.value, scatter = means(groups[at], (factor * found.value)[at], size)
        squares = np.bincount(groups[at], (factor * errors.reading)[at] ** 2, size)
        self.reading = np.sqrt(squares) / self.count
        self.curve, self.standards = (
            np.column_stack([self.of(column) for column in part.T])
            for part in (errors.curve, errors.standards)
        )
        df = np.maximum(self.count - 1, 1)
        observed = scatter / df / self.count
        curve_df = np.minimum(self.of(errors.df) / self.of(np.ones(factor.size)), 1e6)
        differ = special.fdtrc(df, curve_df, observed / self.reading**2) < _SCATTER_ALPHA
        self.excess = np.where(differ, np.sqrt(observed - self.reading**2), 0)
        """The scatter of the members beyond that of their readings."""
        self.excess_width = np.zeros(size)
        self.excess_width[differ] = t_quantile((1 + level) / 2, df[differ]) * self.excess[differ]

    def of(self, values: Array) -> Array:
        """Return the means of `factor` × `values`."""
        sums = np.bincount(self._groups, self._factor * values[self._at], self._size)
        return np.asarray(sums / self.count)


def _portions(readings: Readings, results: Results) -> tuple[Indices, Indices]:
    """Return each result's sample, and each sample's first. Only weighed portions are joined."""
    rows = results.samples.rows
    if readings.weight is None:
        return np.arange(rows.size), np.arange(rows.size)
    weight, dilution = readings.weight[rows], readings.dilution[rows]
    alone = np.isnan(weight) | ~readings.is_sample[rows]
    names = numbered(readings.sample[rows].tolist())[1]
    keys = readings.analyte[rows], readings.batch[rows], readings.role[rows], names
    samples = grouped(*keys, alone * (1 + np.arange(rows.size)))[0]
    # One extract that was measured at two dilutions is not two portions.
    extracts = grouped(samples, np.nan_to_num(weight))[0]
    remeasured = np.isin(samples, samples[np.bincount(extracts)[extracts] > 1])
    return in_order(samples, remeasured * dilution)


def _factors(readings: Readings, method: Method, rows: Indices) -> tuple[Array, list[str]]:
    """Return what gives each result's content, NaN where it has none, and each curve's unit."""
    units = [unit or method.unit for unit in readings.curve_units]
    known = {
        u: content_unit(u, method.content_unit, readings.weight is not None) for u in set(units)
    }
    factor = np.array([known[unit][1] for unit in units])[readings.analyte[rows]]
    if readings.weight is not None and readings.extract is not None:
        factor = factor * (readings.extract / readings.weight)[rows]
    known_value = np.isin(readings.role[rows], (BLANK, STANDARD)) & (not method.standard_addition)
    factor[known_value | (~readings.is_sample[rows] & (readings.weight is None))] = np.nan
    return factor, [known[unit][0] for unit in units]


def _estimates(
    own: _Means, found: Estimates, lines: dict[str, Array], wide: Array, level: float
) -> Estimates:
    """Combine a budget. `wide` is the half-width that the scatter of portions and blanks adds."""
    scatter = np.hypot(np.hypot(lines["reading"], lines["curve"]), lines.get("blank", 0))
    stated = sum(lines[name] ** 2 for name in ("standards", "weight", "volumes") if name in lines)
    added = normal_quantile((1 + level) / 2) ** 2 * stated + wide**2
    # The band's own coverage factors, below and above, apply to whatever its scatter causes.
    share = np.nan_to_num(scatter / own.of(found.uncertainty), nan=1)
    below, above = (
        np.sqrt((share * own.of(side)) ** 2 + added)
        for side in (found.value - found.lower, found.upper - found.value)
    )
    total = np.sqrt(sum(line**2 for line in lines.values()))
    return Estimates(
        value=own.value, uncertainty=total, lower=own.value - below, upper=own.value + above
    )


def _lines(own: _Means, scattered: Mask, method: Method) -> dict[str, Array]:
    curve = np.vecdot(own.curve, own.curve)
    apart = np.vecdot(own.standards[:, :-1], own.standards[:, :-1])
    # Independent errors of the standards are part of their scatter, and must not count twice.
    apart = np.where(scattered, np.maximum(apart - curve, 0), apart)
    stock = own.value * (method.stock_uncertainty or 0) / 100
    standards = np.sqrt(apart + own.standards[:, -1] ** 2 + stock**2)
    return {"reading": own.reading, "curve": np.sqrt(curve), "standards": standards}


def needs_budget(readings: Readings, method: Method) -> bool:
    """Return whether anything but the reading and the curve bears on the results."""
    stated = readings.x_uncertainty is not None or method.stock_uncertainty
    return bool(stated or _has_content(readings, method))


def _has_content(readings: Readings, method: Method) -> bool:
    return (
        readings.weight is not None or method.subtract_blank == "yes" or bool(method.content_unit)
    )


class _Correction:
    """What the mean method blank takes from each result, and the errors that come with it."""

    def __init__(self, blanks: MethodBlanks, found: Estimates, errors: _Errors, level: float):
        held = ~blanks.empty
        own = replace(
            errors,
            reading=np.nan_to_num(errors.reading * held),
            curve=np.nan_to_num(errors.curve * held[:, None]),
            standards=np.nan_to_num(errors.standards * held[:, None]),
        )
        values = replace(found, value=np.where(held, found.value, 0))
        mean = _Means(blanks.groups, blanks.size, blanks.to_mean, values, own, level)
        positive = (mean.value > 0)[blanks.groups]

        def taken(by_group: Array, times: Array = blanks.times) -> Array:
            return np.nan_to_num(by_group[blanks.groups].T * times * positive).T

        value = taken(mean.value)
        self.net = replace(
            found, value=found.value - value, lower=found.lower - value, upper=found.upper - value
        )
        self.errors = replace(
            errors,
            curve=errors.curve - taken(mean.curve),
            standards=errors.standards - taken(mean.standards),
        )
        self.reading, self.excess = taken(mean.reading), taken(mean.excess)
        self.excess_width = taken(mean.excess_width)
        detected = ~(mean.value <= 2 * mean.reading)
        self.doubtful = taken(mean.value * detected, blanks.times - blanks.times_if_undiluted)
        """The part that would not have come off, had the blanks been read undiluted."""


def _with_content(
    readings: Readings, method: Method, portions: Results, errors: _Errors, joined: Results
) -> Results:
    """Add contents to the `joined` results, from those of their single `portions`."""
    rows, level, (groups, first) = (
        portions.samples.rows,
        method.level,
        _portions(readings, portions),
    )
    factor, units = _factors(readings, method, rows)
    blank = _Correction(method_blanks(readings, method, portions), portions.found, errors, level)
    own = _Means(groups, first.size, factor, blank.net, blank.errors, level)
    reading, excess = own.of(blank.reading), own.of(blank.excess)
    per_cent = np.abs(own.value) / 100
    lines = _lines(own, errors.scattered[first], method) | {
        "blank": reading,
        "weight": per_cent * (method.weight_uncertainty or 0),
        "volumes": per_cent * (method.volume_uncertainty or 0),
        "portions": np.hypot(own.excess, excess),
    }
    wide = np.hypot(own.excess_width, own.of(blank.excess_width))
    content = _estimates(own, blank.net, lines, wide, level)
    # The blanks' own scatter has the coverage factor of the portions', but is the blanks' line.
    lines |= {"blank": np.hypot(reading, excess), "portions": own.excess}
    doubtful = own.of(blank.doubtful)
    in_doubt = doubtful > np.nan_to_num(content.uncertainty)
    # A response beyond an asymptote has no value, but is reported as beyond a limit of content.
    beyond = np.where(joined.ranges.side, means(groups, factor, first.size)[1], np.nan)
    unweighed = readings.is_sample[rows] & np.isnan(factor)
    remarks = {
        "no content: no weight or volume": np.bincount(groups, unweighed) > 0,
        "portions disagree": own.excess > 0,
    }
    return replace(
        joined,
        content=replace(content, upper=content.upper + np.where(in_doubt, doubtful, 0)),
        content_units=units,
        content_factor=np.where(own.count > 0, own.of(np.ones(rows.size)), beyond),
        blank_in_doubt=in_doubt,
        budget={
            name: np.where(own.count > 0, line, joined.budget.get(name, 0))
            for name, line in lines.items()
        },
        flags=flags.added(joined.flags, flags.joined(remarks)),
    )


@quiet
def with_budget(
    readings: Readings, stacks: list[Curves], results: Results, method: Method
) -> Results:
    """Return one result for each sample, with its budget and any content."""
    found, level = results.found, method.level
    errors, (groups, first) = _errors(readings, stacks, results), _portions(readings, results)
    own = _Means(groups, first.size, np.ones(groups.size), found, errors, level)
    lines = _lines(own, errors.scattered[first], method)
    total = _estimates(own, found, lines, np.zeros(first.size), level)
    if all(stack.fits.method.log_x or stack.fits.shape.lowest_x == 0 for stack in stacks):
        total = replace(total, lower=np.maximum(total.lower, 0))
    joined = replace(results.joined(groups, first), found=total, budget=lines)
    if not _has_content(readings, method):
        return joined
    return _with_content(readings, method, results, errors, joined)
