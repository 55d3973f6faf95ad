"""The control charts of the errors of check samples, and any bias that they show."""

import math
from dataclasses import dataclass

import numpy as np

from calibrant.crossval.replicates import group_means, renumbered, sample_means
from calibrant.crossval.statistics import Validation
from calibrant.frozen import Array, Frozen, Indices, Mask
from calibrant.kernels.distributions import f_quantile
from calibrant.tasks.monitor.control_charts import (
    ACTION,
    FEWEST,
    RECENT,
    WIDTH,
    Ewma,
    change_point,
    short_term_sd,
)

_STATED_DF = 20
"""The degrees of freedom of the model's stated error, when pooled with the checks' scatter."""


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
    samples = samples[rows]
    flagged = np.zeros(rows.size, bool) if flagged is None else flagged[rows]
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
    checks = Validation(reference=reference[rows], predicted=predicted[rows])
    samples = samples[rows]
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
