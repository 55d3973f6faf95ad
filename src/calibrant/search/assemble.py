"""From chosen candidates to a finished calibration, with its limits and intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec.structs import replace

from calibrant.crossval.statistics import ErrorSums, Validation
from calibrant.frozen import Array, Indices
from calibrant.kernels.distributions import t_quantile
from calibrant.kernels.parallel import spread
from calibrant.models.calibration import Calibration, Figures, Uncertainty, consensus
from calibrant.models.copies import BloomFilter, spectrum_keys
from calibrant.models.domain import fit_domain, upper_limit
from calibrant.models.evidence import EvidenceProcess
from calibrant.models.linear import PLS, Latent
from calibrant.models.member import Candidate, Member, Transform
from calibrant.models.shape import fit_shape
from calibrant.preprocess.chain import Chain, Treatments
from calibrant.search.families.evidence import evidence_trial
from calibrant.search.problem import Problem, Workspace

_STEEPEST = 8
"""The SD at one end of the range is at most this many times that at the other."""


@dataclass(frozen=True, eq=False)
class FittedMember:
    """A member with its predictions of the calibration rows: as fitted, and while held out."""

    member: Member
    fitted: Array
    held_out: Array

    @classmethod
    def of(
        cls, problem: Problem, model: Candidate | Member, held_out: Array, weight: float
    ) -> Self:
        if isinstance(model, Candidate):
            model = model.fit(problem.values, problem.axis, problem.y)
        member = replace(model, weight=weight)
        return cls(member, member.predict(Treatments(problem.values, problem.axis)), held_out)


def _error_trend(value: Array, sizes: Array, ends: tuple[float, float]) -> Array:
    """Return the relative size of the errors at both ends: level, unless they clearly trend."""
    place = (np.clip(value, *ends) - ends[0]) / (ends[1] - ends[0])
    if len(value) < 30 or place.std() == 0 or sizes.std() == 0:
        return np.ones(2)
    design = np.column_stack([1 - place, place])
    if abs(np.corrcoef(place, sizes)[0, 1]) * np.sqrt(len(value)) < 3:
        return np.ones(2)
    trend = np.linalg.lstsq(design, sizes)[0]
    return np.asarray(np.maximum(trend / trend.max(), 1 / _STEEPEST))


def error_df(problem: Problem, errors: Array) -> float:
    """Return the degrees of freedom of the mean squared error.

    Few batches tell little if they err as a whole, or if some err far more than others. Both
    estimates follow Satterthwaite (1946), Biometrics Bulletin 2, 110.
    """
    if (count := problem.group_count) == problem.samples or not errors.any():
        return problem.error_df
    shares, sizes = errors**2 / (errors @ errors), np.bincount(problem.groups)
    between = np.sum(np.bincount(problem.groups, errors) ** 2 / sizes) / (errors @ errors)
    as_a_whole = between**2 / count + (1 - between) ** 2 / (errors.size - count)
    uneven = count * np.var(np.bincount(problem.groups, shares) - sizes / errors.size, ddof=1) / 2
    return float(min(problem.error_df, max(count - 1, 1 / max(as_a_whole, uneven))))


def fit_uncertainty(
    problem: Problem, value: Array, disagreement: Array, leverage: Array, expected: float
) -> Uncertainty:
    """Calibrate intervals on held-out errors, scaled up to the `expected` RMSEP."""
    errors, ends = value - problem.y, (float(problem.y.min()), float(problem.y.max()))
    errors = errors * expected / (np.sqrt(np.mean(errors**2)) or 1.0)
    trend = _error_trend(value, np.abs(errors) / np.sqrt(1 + leverage), ends)
    shape = np.interp(value, ends, trend) ** 2 * (1 + leverage)
    own = np.maximum(errors**2 - disagreement**2, errors**2 / 2)
    sds = trend * np.sqrt(np.mean(own / shape))
    limit = 1.5 * upper_limit(disagreement) + 1e-9 * (ends[1] - ends[0])
    draft = Uncertainty(float(sds[0]), float(sds[1]), 1.0, limit)
    standard = np.abs(errors) / (draft.standard(value, leverage, disagreement, ends) + 1e-300)
    # Student's t, unless the errors' own 95th percentile shows heavier tails than that.
    normal = t_quantile(0.975, error_df(problem, errors)) * np.sqrt(np.mean(standard**2))
    return replace(draft, multiplier=float(max(normal, np.quantile(standard, 0.95))))


def calibration_figures(
    samples: int, factors: float, y: Array, fitted: ErrorSums, crossed: ErrorSums, expected: float
) -> Figures:
    """Return the figures of any build. `y` needs to hold only the extreme reference values."""
    factors = min(factors, samples - 2)
    return Figures(
        samples=samples,
        factors=factors,
        lowest=float(y.min()),
        highest=float(y.max()),
        sec=fitted.standard_error(factors + 1),
        rmsecv=crossed.standard_error(),
        press=crossed.press,
        sdv=crossed.sdv,
        bias=crossed.bias,
        expected_rmsep=expected,
    )


def assemble(
    problem: Problem,
    target: str,
    members: Sequence[FittedMember],
    space: tuple[Chain, Latent],
    optimism: float,
) -> tuple[Calibration, Array]:
    """Return the calibration, and each row's distances (3, n) while it was held out.

    `space` defines the domain. `optimism` is the expected RMSEP over the RMSECV.
    """
    weights = np.array([each.member.weight for each in members])
    value, disagreement = consensus(np.array([each.held_out for each in members]), weights)
    values, axis, folds = problem.values, problem.axis, problem.folds
    domain, distances = fit_domain(*space, values, axis, problem.y, folds, problem.sample_numbers)
    crossed = Validation(reference=problem.y, predicted=value)
    fitted = Validation(reference=problem.y, predicted=weights @ [each.fitted for each in members])
    factors = float(weights @ [each.member.regression.parameters for each in members])
    expected = crossed.rmse * optimism
    figures = calibration_figures(
        problem.samples, factors, problem.y, fitted.sums, crossed.sums, expected
    )
    calibration = Calibration(
        target=target,
        figures=figures,
        members=tuple(each.member for each in members),
        domain=domain,
        uncertainty=fit_uncertainty(problem, value, disagreement, distances[0], expected),
        typical_spectrum=values.mean(axis=0),
        copies=(BloomFilter.of(spectrum_keys(values)),),
        shape=fit_shape([each.member.candidate.steps for each in members], values, axis, folds),
        floor=None if problem.options.allow_negative or problem.y.min() < 0 else 0.0,
    )
    return calibration, distances


def refit(
    calibration: Calibration, values: Array, axis: Array, y: Array, groups: Indices
) -> Calibration:
    """Fit a calibration's own candidates, with their weights, to new rows."""
    # A group may be a lot, whose samples must not be averaged as if they were scans of one.
    scans = np.unique(np.column_stack([groups, y]), axis=0, return_inverse=True)[1].ravel()
    problem = Problem(Workspace(values, axis), np.arange(len(y)), y, groups, scans=scans)
    return refit_to(calibration, problem)[0]


def refit_to(calibration: Calibration, problem: Problem) -> tuple[Calibration, Array]:
    """Do the same for a problem's rows and folds, and also return their held-out predictions."""
    y = problem.y

    def fit(member: Member) -> FittedMember:
        candidate = member.candidate
        if candidate.transform:
            candidate = replace(candidate, transform=Transform.suiting(y, candidate.transform.kind))
        if not isinstance(candidate.recipe, EvidenceProcess):
            return FittedMember.of(problem, candidate, problem.refitted(candidate), member.weight)
        trial = evidence_trial(problem, candidate, calibration.members[0].candidate.steps)
        return FittedMember.of(
            problem, trial.member or candidate, trial.predicted[0], member.weight
        )

    members = spread(fit, calibration.members, f"{calibration.target}: refitting")
    space = calibration.domain.steps, PLS(max(1, len(calibration.domain.rotations)))
    optimism = calibration.figures.expected_rmsep / (calibration.figures.rmsecv or 1.0)
    optimism = max(optimism, problem.drift_allowance, 1.0)
    fresh, _ = assemble(problem, calibration.target, members, space, optimism)
    held_out = np.sum([each.member.weight * each.held_out for each in members], axis=0)
    uncertainty = replace(fresh.uncertainty, beyond_bound=calibration.uncertainty.beyond_bound)
    fresh = replace(fresh, unit=calibration.unit, floor=calibration.floor, uncertainty=uncertainty)
    return fresh, held_out
