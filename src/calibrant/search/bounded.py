"""Reference values that are known only as a bound, such as "<1.5".

Each is drawn from what the other samples predict for its spectrum, cut off at the bound, and the
model is fitted again, several times over (stochastic EM). Drawn values err as measured ones do, so
the later figures need not know of them. But they cannot test the model beyond the bound.

References
----------
Celeux and Diebolt (1985), Comput. Stat. Q. 2, 73.
"""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from calibrant.crossval.replicates import group_means
from calibrant.frozen import Array
from calibrant.kernels.robust import robust_sd
from calibrant.models.calibration import Calibration
from calibrant.models.kernel import KernelRidge
from calibrant.models.member import Candidate
from calibrant.preprocess.chain import Treatments
from calibrant.search.calibrate import preprocessings
from calibrant.search.outliers import quick_model
from calibrant.search.problem import Problem
from calibrant.search.trials import KERNEL_LENGTHS, KERNEL_PENALTIES, kernel_trial

_ROUNDS = 5
_TESTED_END = 0.3
"""This share of the measured samples, next to a bound, is predicted from the others."""


@dataclass(frozen=True, eq=False)
class DrawnReferences:
    """The reference values with each bound replaced, and how far measurements support them."""

    y: Array
    lowest: float
    highest: float
    """Values beyond these two were only drawn. Infinite at an end that has no such bound."""
    growth: float
    """The error of extrapolating, for each unit of the distance."""

    def limiting(self, calibration: Calibration) -> Calibration:
        """End a calibration's range at the bounds, and widen its intervals beyond them."""
        figures, old = calibration.figures, calibration.uncertainty
        whole = figures.lowest, figures.highest
        low, high = np.clip([self.lowest, self.highest], *whole).tolist()
        sds = np.interp([low, high], whole, (old.sd_lowest, old.sd_highest)).tolist()
        changed = msgspec.structs.replace
        return changed(
            calibration,
            figures=changed(figures, lowest=low, highest=high),
            uncertainty=changed(old, sd_lowest=sds[0], sd_highest=sds[1], beyond_bound=self.growth),
        )


def _predicted(candidate: Candidate, known: Problem, values: Array) -> Array:
    return candidate.fit(known.values, known.axis, known.y).predict(Treatments(values, known.axis))


def _held_out(problem: Problem, candidate: Candidate) -> Array:
    """Cross-validate the quick model. A kernel is decomposed only once for all rounds."""
    if not isinstance(recipe := candidate.recipe, KernelRidge):
        return problem.refitted(candidate)
    trial = kernel_trial(problem, candidate.steps, KERNEL_LENGTHS[0])
    return np.asarray(trial.predicted[KERNEL_PENALTIES.tolist().index(recipe.penalty)])


def _growth(measured: Problem, candidate: Candidate, sd: float, side: int) -> float:
    """Return how the error grows past a bound, by moving that bound into the measured range."""
    y = side * measured.y
    limit = np.quantile(y, 1 - _TESTED_END, method="lower")
    if not (past := y > limit).any() or not np.ptp(y[~past]):
        return 0.0
    known = measured.take(np.flatnonzero(~past))
    predicted = side * _predicted(candidate, known, measured.values[past])
    excess = max(np.mean((predicted - y[past]) ** 2) - sd**2, 0)
    return float(np.sqrt(excess / (np.mean(np.maximum(predicted - limit, 0) ** 2) + sd**2)))


def drawn_within_bounds(problem: Problem, sides: Array, unit: str | None) -> DrawnReferences:
    """Replace each bound in `problem.y` by a plausible value.

    `sides` is -1 where the true value lies below y, 1 where above, and 0 where y was measured.
    """
    from scipy.special import log_ndtr, ndtri_exp

    limits, groups, chains = problem.y, problem.groups, preprocessings(problem, unit)
    floor = -np.inf if problem.options.allow_negative or limits.min() < 0 else 0.0
    rng, rounding = np.random.default_rng(problem.options.seed), 1e-9 * np.ptp(limits)
    # The model is chosen on measured values: a flexible one would agree with whatever was drawn.
    measured = problem.take(np.flatnonzero(sides == 0))
    candidate, errors = quick_model(measured, chains)
    predicted = _predicted(candidate, measured, problem.values)
    # A content cannot lie far below a bound, since zero is near.
    ends = [side for side in (-1, 1) if side in sides and (side > 0 or floor < 0)]
    growths = [_growth(measured, candidate, errors.std() + rounding, side) for side in ends]
    for done in range(_ROUNDS):
        if done:
            predicted = _held_out(problem, candidate)
            errors = predicted - problem.y
        predicted = group_means(predicted, groups)[groups]
        sd = robust_sd(errors) + rounding
        shares = np.log1p(-rng.random(problem.group_count))[groups]
        beyond = -ndtri_exp(shares + log_ndtr(sides * (predicted - limits) / sd))
        drawn = np.maximum(predicted + sides * sd * beyond, floor)
        problem = replace(problem, y=np.where(sides == 0, limits, drawn))
    lowest = float(limits.min()) if -1 in ends else -np.inf
    highest = float(limits.max()) if 1 in ends else np.inf
    return DrawnReferences(problem.y, lowest, highest, max(growths, default=0.0))
