"""One calibration's control charts, and the action that they call for."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

import numpy as np
from msgspec.structs import replace

from calibrant.crossval.folds import link
from calibrant.crossval.replicates import group_means
from calibrant.crossval.statistics import Validation
from calibrant.frozen import Array, Frozen, Indices
from calibrant.models.calibration import Calibration
from calibrant.models.widen import widened
from calibrant.tasks.monitor.control_charts import (
    FEWEST,
)
from calibrant.tasks.monitor.distance_charts import DistanceCharts, chart_distances, common_share_of
from calibrant.tasks.monitor.error_charts import ErrorCharts, chart_errors, pool_errors

Action: TypeAlias = Literal["leave", "undecided", "correct the bias", "transfer", "recalibrate"]
ACTIONS: tuple[Action, ...] = ("leave", "undecided", "correct the bias", "transfer", "recalibrate")
"""From the mildest to the most thorough. "Undecided" is for want of dates or references."""

FALSE_ALARMS = 0.05
"""About this share of reports on a sound calibration, or fewer, recommend some action."""


@dataclass(frozen=True)
class Timeline:
    """The checks, in order of time if that is `known`."""

    ids: tuple[str, ...]
    dates: tuple[str, ...] = ()
    known: bool = True

    def name(self, point: int) -> str:
        return f"{self.ids[point]} ({self.dates[point]})" if self.dates else self.ids[point]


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
        return common_share_of(calibration, values[np.isin(points, checks)], axis)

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
        distances=chart_distances(ratios, samples, common_share, timeline.known),
    )
