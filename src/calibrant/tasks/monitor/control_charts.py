"""The arithmetic of control charts.

References
----------
Roberts (1959), Technometrics 1, 239; Lucas and Saccucci (1990), Technometrics 32, 1.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import NormalDist

import numpy as np

from calibrant.frozen import Array, Frozen, Mask

FEWEST = 5
"""Checks needed for a chart, and distinct samples needed for a correction."""
RECENT = 20
"""The latest checks, on which the scatter and the spectra are judged."""
WEIGHT = 0.2
"""The newest point's share in the exponentially weighted moving average (EWMA)."""
WIDTH = 2.7
"""The EWMA's limit, in its own standard deviations. See benchmarks/constants.py."""
ACTION = 3.0
"""The Shewhart limit, in standard deviations."""


def after_last(happened: Mask) -> int:
    """Return the point after the last at which something `happened`; 0 if it never did."""
    return int(np.flatnonzero(happened).max(initial=-1)) + 1


def smooth(values: Array) -> Array:
    """Return the EWMA of `values`, from zero."""
    steps = accumulate(values.tolist(), lambda old, new: old + WEIGHT * (new - old), initial=0.0)
    return np.array(list(steps)[1:])


def smoothed_variance(samples: Sequence[Hashable]) -> Array:
    """Return the EWMA's variance at each point, for points of variance 1.

    A sample that is measured again brings the same error again, so its weights add up before they
    are squared. The floor is the steady value for distinct samples: narrower limits at the start
    would let one gross error raise an alarm.
    """
    steady = WEIGHT / (2 - WEIGHT)
    if len(set(samples)) == len(samples):
        return np.full(len(samples), steady)
    variance, variances = 0.0, []
    last: dict[Hashable, tuple[int, float]] = {}
    for place, sample in enumerate(samples):
        then, weight = last.get(sample, (place, 0.0))
        weight *= (1 - WEIGHT) ** (place - then)
        variance = (1 - WEIGHT) ** 2 * variance + 2 * WEIGHT * weight + WEIGHT**2
        last[sample] = place, weight + WEIGHT
        variances.append(variance)
    return np.maximum(variances, steady)


@dataclass(frozen=True, kw_only=True, eq=False)
class Ewma(Frozen):
    """A moving average and its limit, both measured from the centre line."""

    values: Array
    limit: Array

    @classmethod
    def of(cls, deviations: Array, sd: float, samples: Sequence[Hashable]) -> "Ewma":
        """Chart `deviations`, cut off at the Shewhart limit so that no single point dominates."""
        values = smooth(np.clip(deviations, -ACTION * sd, ACTION * sd))
        # Where one sample is all there is, the limit must stay within reach of the cut-off points.
        limit = np.minimum(WIDTH * np.sqrt(smoothed_variance(samples)), 0.85 * ACTION)
        return cls(values=values, limit=sd * limit)

    @property
    def beyond(self) -> Mask:
        return np.abs(self.values) > self.limit

    @property
    def excursion(self) -> int:
        """The point since which the average has stayed on one side of the centre line."""
        return after_last(self.values * self.values[-1] <= 0)

    @property
    def alarm(self) -> int | None:
        """The first point of the alarm that still stands, if one does.

        An alarm stands until the average is back within a third of its limit.
        """
        start = after_last(np.sign(self.values[-1]) * self.values < self.limit / 3)
        beyond = np.flatnonzero(self.beyond[start:])
        return start + int(beyond[0]) if beyond.size else None


def change_point(deviations: Array, earliest: int, latest: int) -> int:
    """Return where a step away from zero most likely began, between two points."""
    sums = np.cumsum(deviations[::-1])
    evidence = (sums**2 / np.arange(1, sums.size + 1))[::-1]
    return earliest + int(evidence[earliest : latest + 1].argmax())


def short_term_sd(values: Array) -> tuple[float, float]:
    """Return the SD from successive differences, and its effective degrees of freedom.

    Drift hardly affects differences. The largest 5 %, and at least two, are left out, which is what
    one gross error or one step there and back makes; the rest are scaled to suit normal values.
    """
    squares = np.sort(np.diff(values) ** 2) / 2
    kept = squares.size - max(2, squares.size // 20)
    if kept < 2:
        return 0.0, 0.0
    share, normal = kept / squares.size, NormalDist()
    cut = normal.inv_cdf((1 + share) / 2)
    expected = 1 - 2 * cut * normal.pdf(cut) / share
    return math.sqrt(squares[:kept].mean() / expected), 0.6 * kept  # See benchmarks/constants.py.
