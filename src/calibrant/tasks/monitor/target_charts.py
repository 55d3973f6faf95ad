"""The control charts of one calibration's errors and spectra, and the action that they call for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

import numpy as np
from msgspec.structs import replace

from calibrant.crossval.folds import link
from calibrant.crossval.replicates import group_means, renumbered, sample_means
from calibrant.crossval.statistics import Validation
from calibrant.frozen import Array, Frozen, Indices, Mask
from calibrant.kernels.distributions import f_quantile
from calibrant.models.calibration import Calibration
from calibrant.models.widen import widened
from calibrant.tasks.monitor.control_charts import (
    ACTION,
    WIDTH,
    Ewma,
    after_last,
    change_point,
    short_term_sd,
    smooth,
)

Action: TypeAlias = Literal["leave", "undecided", "correct the bias", "transfer", "recalibrate"]
ACTIONS: tuple[Action, ...] = ("leave", "undecided", "correct the bias", "transfer", "recalibrate")
"""From the mildest to the most thorough. "Undecided" is for want of dates or references."""

FEWEST = 5
"""Checks needed for a chart, and distinct samples needed for a correction."""
RECENT = 20
"""The latest checks, on which the scatter and the spectra are judged."""
FALSE_ALARMS = 0.05
"""About this share of reports on a sound calibration, or fewer, recommend some action."""

_STATED_DF = 20
"""The degrees of freedom of the model's stated error, when pooled with the checks' scatter."""
_ALARM_ENDS, _ALARM_BEGINS = 0.35, 0.6
"""Limits on the moving share of spectra that are outside the calibration."""


@dataclass(frozen=True)
class Timeline:
    """The checks, in order of time if that is `known`."""

    ids: tuple[str, ...]
    dates: tuple[str, ...] = ()
    known: bool = True

    def name(self, point: int) -> str:
        return f"{self.ids[point]} ({self.dates[point]})" if self.dates else self.ids[point]


@dataclass(frozen=True, kw_only=True, eq=False)
class Shift(Frozen):
    """A bias that began at point `start`, from one mean per sample, gross errors left out."""

    start: int
    samples: Validation
    inside: Validation | None
    """Those of them whose spectra are not flagged, if there are any."""

    @property
    def from_flagged(self) -> bool:
        """True if the bias is that of flagged spectra, whose errors say nothing of the others."""
        inside = self.inside
        if inside is None or 2 * len(inside) <= len(self.samples):
            return True
        return FEWEST <= len(inside) < len(self.samples) and abs(inside.bias) <= inside.bias_limit


@dataclass(frozen=True, kw_only=True, eq=False)
class ErrorCharts(Frozen):
    """The charts of the checks that have a reference value; `rows` are their places among all."""

    rows: Indices
    checks: Validation
    sep: float
    """The error that the model states, on which the Shewhart limits stand."""
    ewma: Ewma | None
    """None without an order of time."""
    bias: float
    """The EWMA's latest value, or else the mean error of all samples."""
    bias_limit: float
    shift: Shift | None
    scatter: float
    """The recent errors' SD, apart from any bias; NaN if the checks are too few."""
    scatter_limit: float

    @property
    def beyond_action_limit(self) -> Mask:
        return np.abs(self.checks.errors) > ACTION * self.sep

    @property
    def scattered(self) -> bool:
        return self.scatter > self.scatter_limit


@dataclass(frozen=True, kw_only=True, eq=False)
class DistanceCharts(Frozen):
    """How far the checks' spectra lie from the calibration's, as multiples of the limits."""

    residual: Array
    scores: Array
    """The larger of leverage and nearest-neighbour distance."""
    outside: Array
    """The EWMA of the share of spectra that are beyond a limit."""
    latest_outside: Indices
    """The points beyond a limit since that share was last low; none if it is low now."""
    outside_since: int | None
    """Since this point, most spectra have been outside."""
    common: float
    """The share of the outside spectra's excess residual that is one and the same shape."""
    baseline: float
    """The first checks' typical residual."""
    residual_ewma: Ewma | None
    """The logarithm of the residual over `baseline`: the early warning."""

    @property
    def residual_rising(self) -> bool:
        return bool(
            self.residual_ewma
            and self.residual_ewma.alarm is not None
            and self.residual_ewma.values[-1] > 0
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class TargetCharts(Frozen):
    """One target's checks, in order of time."""

    calibration: Calibration
    predicted: Array
    reference: Array
    errors: ErrorCharts | None
    distances: DistanceCharts
    in_order: bool

    @property
    def action(self) -> Action:
        if self.distances.outside_since is not None:
            # An instrument changes every spectrum alike; new kinds of sample differ among them.
            return "transfer" if self.distances.common > 0.5 else "recalibrate"
        if self.errors and self.errors.scattered:
            return "recalibrate"
        if self.errors and self.errors.shift:
            return "recalibrate" if self.errors.shift.from_flagged else "correct the bias"
        return "leave" if self.errors and self.in_order else "undecided"

    @property
    def correction(self) -> Validation | None:
        """The samples whose bias a correction takes off, if there are enough of them."""
        shift = self.errors.shift if self.errors else None
        if not shift or shift.from_flagged or len(shift.inside or ()) < FEWEST:
            return None
        return shift.inside

    def corrected(self) -> Calibration:
        """Return the calibration less its bias, with intervals that allow for the bias's error."""
        if self.correction is None:
            return self.calibration
        uncertainty = self.correction.sdv / math.sqrt(len(self.correction))
        moved = replace(self.calibration, offset=self.calibration.offset - self.correction.bias)
        return widened(moved, uncertainty)


def _shift_from(
    start: int, checks: Validation, samples: Indices, flagged: Mask, sd: float
) -> Shift:
    def means(rows: Indices) -> Validation:
        away = np.abs(checks.errors[rows] - np.median(checks.errors[rows]))
        kept = rows[away <= max(ACTION * sd, 2 * float(np.median(away)))]
        since = Validation(reference=checks.reference[kept], predicted=checks.predicted[kept])
        return sample_means(since, renumbered(samples[kept]))

    rows = np.arange(start, samples.size)
    inside = rows[~flagged[rows]]
    return Shift(start=start, samples=means(rows), inside=means(inside) if inside.size else None)


def _shift(
    checks: Validation, samples: Indices, flagged: Mask, ewma: Ewma, sd: float
) -> Shift | None:
    if ewma.alarm is None:
        return None
    errors, start, bias, found = checks.errors, 0, 0.0, False
    # A bias that has moved again since it began is taken from its latest level.
    while (alarm := ewma.alarm) is not None:
        deviations = np.clip(errors[start:] - bias, -ACTION * sd, ACTION * sd)
        step = change_point(deviations, ewma.excursion, alarm)
        if found and (not step or errors.size - start - step < FEWEST):
            break
        start, found = start + step, True
        bias = float(np.median(errors[start:]))
        ewma = Ewma.of(errors[start:] - bias, sd, samples[start:].tolist())
    return _shift_from(start, checks, samples, flagged, sd)


def _pooled_sd(sep: float, own: float, df: float) -> float:
    return math.sqrt((_STATED_DF * sep**2 + df * own**2) / (_STATED_DF + df))


def _scatter_limit(sep: float, df: float) -> float:
    return sep * math.sqrt(f_quantile(0.99, df, _STATED_DF)) if df else math.nan


def chart_errors(
    predicted: Array,
    reference: Array,
    samples: Indices,
    sep: float,
    *,
    fixed: bool = False,
    flagged: Mask | None = None,
) -> ErrorCharts | None:
    """Chart the errors of checks in order of time; `samples` numbers the physical samples.

    Unless `sep` is `fixed`, the EWMA's limit pools it with the checks' own short-term scatter: a
    stated error that is a little off would otherwise cause missed or false alarms.
    """
    rows = np.flatnonzero(np.isfinite(reference))
    if rows.size < FEWEST:
        return None
    checks = Validation(reference=reference[rows], predicted=predicted[rows])
    samples, flagged = (
        samples[rows],
        np.zeros(rows.size, bool) if flagged is None else flagged[rows],
    )
    # Each sample's latest check: its repeats say nothing of the scatter among samples.
    latest = np.sort(rows.size - 1 - np.unique(samples[::-1], return_index=True)[1])
    own, df = (0.0, 0.0) if fixed else short_term_sd(checks.errors[latest])
    sd = _pooled_sd(sep, own, df)
    ewma = Ewma.of(checks.errors, sd, samples.tolist())
    scatter, df = short_term_sd(checks.errors[latest[-RECENT:]])
    return ErrorCharts(
        rows=rows,
        checks=checks,
        sep=sep,
        ewma=ewma,
        bias=float(ewma.values[-1]),
        bias_limit=float(ewma.limit[-1]),
        shift=_shift(checks, samples, flagged, ewma, sd),
        scatter=scatter if df else math.nan,
        scatter_limit=_scatter_limit(sep, df),
    )


def pool_errors(
    predicted: Array,
    reference: Array,
    samples: Indices,
    sep: float,
    *,
    built_on: int,
    flagged: Mask,
) -> ErrorCharts | None:
    """Judge undated checks all together, so that the order of the rows does not count.

    A sound model's own bias is as uncertain as the `built_on` calibration samples leave it.
    """
    rows = np.flatnonzero(np.isfinite(reference))
    if rows.size < FEWEST:
        return None
    checks, samples = (
        Validation(reference=reference[rows], predicted=predicted[rows]),
        samples[rows],
    )
    errors = group_means(checks.errors, renumbered(samples))
    # As in the EWMA, no single gross error may dominate.
    centre = np.median(errors)
    errors = np.clip(errors, centre - ACTION * sep, centre + ACTION * sep)
    df = errors.size - 1 if errors.size >= FEWEST else 0
    scatter = float(np.std(errors, ddof=1)) if df else 0.0
    sd, bias = _pooled_sd(sep, scatter, df), float(errors.mean())
    limit = WIDTH * sd * math.sqrt(1 / errors.size + 1 / built_on)
    return ErrorCharts(
        rows=rows,
        checks=checks,
        sep=sep,
        ewma=None,
        bias=bias,
        bias_limit=limit,
        shift=_shift_from(0, checks, samples, flagged[rows], sd) if abs(bias) > limit else None,
        scatter=scatter if df else math.nan,
        scatter_limit=_scatter_limit(sep, df),
    )


def _common_share(calibration: Calibration, values: Array, axis: Array) -> float:
    """Return how much of the spectra's excess residual their mean accounts for, less chance."""
    domain = calibration.domain
    residuals = domain.split(calibration.treated(values, axis))[1]
    total, squares = residuals.sum(axis=0), np.sum(residuals**2)
    # Ordinary spectra have a residual too, of up to about half the limit's square.
    excess = max(squares - residuals.size * domain.limits[1] ** 2 / 2, squares / 2)
    return float((total @ total - squares) / ((len(values) - 1) * excess))


def _residual_chart(residual: Array, samples: Indices) -> tuple[float, Ewma | None]:
    """Return the first checks' typical residual and, if they are enough, the chart against it."""
    logs = np.log(np.maximum(residual, 1e-3))
    first = logs[: min(RECENT, logs.size // 2)]
    if first.size < 2 * FEWEST:
        return math.exp(first.mean()), None
    # The baseline is itself uncertain, and a change under a tenth does not matter.
    sd = max(short_term_sd(logs)[0] * math.sqrt(1 + 9 / first.size), 0.1)
    return math.exp(first.mean()), Ewma.of(logs - first.mean(), sd, samples.tolist())


def _chart_distances(
    ratios: Array, samples: Indices, common_share: Callable[[Indices], float], in_order: bool
) -> DistanceCharts:
    """Chart the checks' leverage, residual and neighbour distance (n, 3) over their limits."""
    residual, beyond = ratios[:, 1], ratios.max(axis=1) > 1
    outside = smooth(beyond.astype(float)) if in_order else np.full(beyond.size, beyond.mean())
    start = after_last(outside < _ALARM_ENDS)
    since = max(start - 1, 0) if start < outside.size else start
    latest = since + np.flatnonzero(beyond[since:])
    left = bool(np.any(outside[start:] > _ALARM_BEGINS))
    recent = latest[-RECENT:] if in_order else latest
    baseline, residual_ewma = _residual_chart(residual, samples)
    return DistanceCharts(
        residual=residual,
        scores=ratios[:, [0, 2]].max(axis=1),
        outside=outside,
        latest_outside=latest,
        outside_since=since if left else None,
        common=common_share(recent) if left and np.median(residual[recent]) > 1 else 0.0,
        baseline=baseline,
        residual_ewma=residual_ewma if in_order else None,
    )


def chart_target(
    calibration: Calibration,
    values: Array,
    axis: Array,
    reference: Array,
    points: Indices,
    timeline: Timeline,
    sep: float | None = None,
) -> TargetCharts:
    """Chart spectra (n, p), whose `points` count the checks in order of time.

    `reference` (NaN where there is none) holds one entry per check.
    """
    estimate = calibration.predict(values, axis)
    predicted = group_means(estimate.value, points)
    # An id that comes back with another reference value is a new sample under an old name.
    n, levels = reference.size, np.unique(reference, return_inverse=True)[1]
    samples = link(n, [link(n, [timeline.ids]) * n + levels])
    stated = sep or calibration.figures.expected_rmsep
    ratios = group_means(estimate.distances.T / calibration.domain.limits, points)

    def common_share(checks: Indices) -> float:
        return _common_share(calibration, values[np.isin(points, checks)], axis)

    judge = (
        partial(chart_errors, fixed=sep is not None)
        if timeline.known
        else partial(pool_errors, built_on=calibration.figures.samples)
    )
    return TargetCharts(
        in_order=timeline.known,
        calibration=calibration,
        predicted=predicted,
        reference=reference,
        errors=judge(predicted, reference, samples, stated, flagged=ratios.max(axis=1) > 1),
        distances=_chart_distances(ratios, samples, common_share, timeline.known),
    )
