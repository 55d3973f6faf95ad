"""The control charts of how far the checks' spectra lie from the calibration's."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from calibrant.frozen import Array, Frozen, Indices
from calibrant.models.calibration import Calibration
from calibrant.tasks.monitor.control_charts import (
    FEWEST,
    RECENT,
    Ewma,
    after_last,
    short_term_sd,
    smooth,
)

_ALARM_ENDS, _ALARM_BEGINS = 0.35, 0.6
"""Limits on the moving share of spectra that are outside the calibration."""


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


def common_share_of(calibration: Calibration, values: Array, axis: Array) -> float:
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


def chart_distances(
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
