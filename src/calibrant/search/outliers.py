"""Gross reference errors and bad spectra.

Suspects are found with robust limits, then tested with models fitted without any of them. That way
an outlier can neither mask another nor make a sound sample look wrong.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import cast

import numpy as np

from calibrant.crossval.bad_scans import noisy_scans
from calibrant.frozen import Array, Indices, Mask
from calibrant.kernels.gaussian import MOST_EXACT
from calibrant.models.domain import fit_domain
from calibrant.models.linear import PLS
from calibrant.models.member import Candidate
from calibrant.preprocess.chain import Chain, Treatments, apply_chain, split_learning
from calibrant.search import outlier_rules as rules
from calibrant.search.assemble import fit_uncertainty
from calibrant.search.families import AVERAGED
from calibrant.search.problem import Job, Problem
from calibrant.search.trials import KERNEL_LENGTHS, engine_trial, kernel_trial

FEWEST_SAMPLES = 15
_MOST_ROUNDS = 4
_CLEARLY_BETTER = 0.8
_MASKING = 0.8
"""If excluding outliers lowers the error to this share, they may have masked milder ones."""

_HARM = 0.98
"""Outliers do harm if the other samples' error falls to this share once they are gone."""


@dataclass(frozen=True)
class Outlier:
    row: int
    """Within the problem."""
    reason: str
    excluded: bool


@dataclass(frozen=True)
class Screening:
    """The outliers, and a quick model's RMSECV with and without the excluded ones."""

    outliers: tuple[Outlier, ...] = ()
    rmsecv_with: float = np.nan
    rmsecv_without: float = np.nan


@dataclass(frozen=True, eq=False)
class _QuickModels:
    """The best quick PLS and the best quick kernel model, chosen with the worst errors capped."""

    problem: Problem
    candidates: list[Candidate]
    predicted: Array
    """(2, n), the better model first."""

    @classmethod
    def of(cls, problem: Problem, chains: Sequence[Chain]) -> "_QuickModels":
        length = KERNEL_LENGTHS[0]
        jobs: list[Job] = [partial(engine_trial, family="pls", chain=c) for c in chains]
        # Among many rows a kernel is slow, and the most treated spectra serve it well enough.
        for_kernel = chains[-1:] if len(problem.y) > MOST_EXACT else chains
        if not problem.options.subsampled:
            jobs += [partial(kernel_trial, chain=c, multiple=length) for c in for_kernel]
        trials, best = problem.run(jobs), []
        for own in (trials[: len(chains)], trials[len(chains) :] or trials):
            predicted = np.concatenate([trial.predicted for trial in own])
            errors = np.abs(predicted - problem.y)
            losses = np.mean(
                np.minimum(errors, np.quantile(errors, 0.9, axis=1)[:, None]) ** 2, axis=1
            )
            place = losses.argmin()
            candidate = [each for trial in own for each in trial.candidates][place]
            best.append((losses[place], candidate, predicted[place]))
        best.sort(key=lambda each: each[0])
        return cls(problem, [each[1] for each in best], np.array([each[2] for each in best]))

    @property
    def errors(self) -> Array:
        return np.asarray(self.predicted[0] - self.problem.y)

    @property
    def pls(self) -> int:
        """Which of the two is PLS."""
        return int(isinstance(self.candidates[1].recipe, PLS))

    @property
    def curved(self) -> bool:
        """True if the kernel model is clearly the better one."""
        errors = self.predicted - self.problem.y
        return bool(errors[0].std() < _CLEARLY_BETTER * errors[self.pls].std())

    def rmsecv(self, rows: Mask | slice = slice(None)) -> float:
        return float(np.sqrt(np.mean(self.errors[rows] ** 2)))


def _suspects(models: _QuickModels) -> Indices:
    problem = models.problem
    untreated = problem.treated(problem.options.first)
    ratios = [
        rules.error_ratios(models.errors, problem.y.std()),
        rules.spectrum_ratios(untreated),  # A wrong scale.
        rules.spectrum_ratios(np.diff(untreated, n=2, axis=1)),  # Spikes and noise.
        np.where(rules.nearly_flat(problem.values, problem.values), np.inf, 0),
    ]
    return rules.suspects(np.max(ratios, axis=0))


def _checks(whole: _QuickModels, clean: _QuickModels, rows: Indices) -> rules.RowChecks:
    """Compare the `rows` of the `whole` problem with the `clean` models, fitted without them."""
    problem, sound, pls = whole.problem, clean.problem, clean.candidates[clean.pls]
    data, recipe = (sound.values, sound.axis, sound.y), cast("PLS", pls.recipe)
    spectra, y = Treatments(problem.values[rows], problem.axis), problem.y[rows]
    ends, rmsecv = (problem.y.min(), problem.y.max()), clean.rmsecv() + 1e-6 * sound.y.std()

    # Raw spectra show a wrong level, and treated ones a wrong shape.
    raw, _ = fit_domain(problem.options.first, recipe, *data, sound.folds)
    treated, left_out = fit_domain(pls.steps, recipe, *data, sound.folds)
    distances = treated.distances(spectra[treated.steps])
    distance = np.maximum(
        rules.times_the_limit(raw.distances(spectra[raw.steps]), raw.limits),
        rules.times_the_limit(distances, treated.limits),
    )

    predicted = np.array([each.fit(*data).predict(spectra) for each in clean.candidates])
    pls_errors = np.abs(predicted[clean.pls] - y)
    errors = rules.confirmed_errors(predicted[0] - y, pls_errors)

    disagreement = np.ptp(clean.predicted, axis=0) / 2
    usual = fit_uncertainty(sound, clean.predicted[0], disagreement, left_out[0], rmsecv)
    sd = np.interp([predicted[0], y], ends, (usual.sd_lowest, usual.sd_highest)).max(axis=0)
    standard = rules.capped_uncertainty(sd, distances[0], np.ptp(predicted, axis=0) / 2)
    sizes = errors / np.maximum(standard * usual.multiplier / 2, rmsecv)
    sizes[rules.rare_kind(sizes > rules.GROSS, errors, whole.errors[rows], distance > 1)] = 0

    flat = rules.nearly_flat(problem.values[rows], sound.values[:500])
    return rules.RowChecks(
        reference=y,
        predicted=predicted[0],
        error_size=sizes,
        distance=distance,
        well_predicted=errors <= rules.GROSS * rmsecv,
        blank=flat & ~rules.blank_standards(y, ends, pls_errors <= rules.GROSS * rmsecv),
    )


def _few_chains(problem: Problem, chains: Sequence[Chain]) -> list[Chain]:
    """Return the plainest, a middling and the most treated preprocessing."""
    fixed = [chain for chain in chains if not split_learning(chain)[1]] or [problem.options.first]
    return [fixed[place] for place in sorted({0, len(fixed) // 2, max(len(fixed) - 2, 0)})]


def quick_model(problem: Problem, chains: Sequence[Chain]) -> tuple[Candidate, Array]:
    """Return a quick PLS, or a kernel model if that is clearly better, and its held-out errors."""
    models = _QuickModels.of(problem, _few_chains(problem, chains))
    best = 0 if models.curved else models.pls
    return models.candidates[best], models.predicted[best] - problem.y


def screen(problem: Problem, chains: Sequence[Chain], keep: Collection[int]) -> Screening:
    """Name the outliers. Those that harm the model are excluded, unless their row is in `keep`."""
    values = apply_chain(problem.options.first, problem.values, problem.axis)[0]
    noisy = {} if problem.scans is None else noisy_scans(values, problem.scans)
    reason = "bad spectrum: it differs from its replicates by {:.0f} times the usual noise"
    scans = [Outlier(row, reason.format(times), row not in keep) for row, times in noisy.items()]
    if not scans:
        return _screen_twice(problem, chains, keep)
    return _after(scans, _screen_twice, problem, chains, keep)


def _after(
    named: Sequence[Outlier],
    test: Callable[[Problem, Sequence[Chain], Collection[int]], Screening],
    problem: Problem,
    chains: Sequence[Chain],
    keep: Collection[int],
) -> Screening:
    """Return the `named` outliers, and those that `test` finds among the other rows."""
    rest = np.delete(np.arange(len(problem.y)), [outlier.row for outlier in named])
    found = test(problem.take(rest), chains, np.flatnonzero(np.isin(rest, list(keep))).tolist())
    more = [replace(outlier, row=int(rest[outlier.row])) for outlier in found.outliers]
    return replace(found, outliers=(*named, *more))


def _screen_twice(problem: Problem, chains: Sequence[Chain], keep: Collection[int]) -> Screening:
    chains = _few_chains(problem, chains)
    first = _screen_once(problem, chains, keep)
    if not first.rmsecv_without < _MASKING * first.rmsecv_with:
        return first
    out = [outlier for outlier in first.outliers if outlier.excluded]
    second = _after(out, _screen_once, problem, chains, keep)
    without = float(np.fmin(first.rmsecv_without, second.rmsecv_without))
    return Screening(second.outliers, first.rmsecv_with, without)


def _screen_once(problem: Problem, chains: Sequence[Chain], keep: Collection[int]) -> Screening:
    if problem.samples < FEWEST_SAMPLES:
        return Screening()
    everyone = np.arange(len(problem.y))
    whole = _QuickModels.of(problem, chains)

    @cache
    def without(*rows: int) -> _QuickModels:
        return (
            _QuickModels.of(problem.take(np.delete(everyone, list(rows))), chains)
            if rows
            else whole
        )

    def are_approved(rows: Indices) -> bool:
        return problem.options.approved.issuperset(problem.rows[rows].tolist())

    rows = _suspects(whole)
    if are_approved(rows) or np.ptp(np.delete(problem.y, rows)) == 0:
        return Screening()
    # Return cleared samples to the training set, refit, and test the rest again.
    for _ in range(_MOST_ROUNDS):
        checks = _checks(whole, clean := without(*rows), rows)
        confirmed = np.flatnonzero(checks.outlying).tolist()
        rows = rows[confirmed]
        if are_approved(rows) or checks.outlying.all():
            break
    unusual_batch = rules.in_unusual_batch(problem.groups[rows], problem.sample_numbers[rows])
    excluded = ~(np.isin(rows, list(keep)) | unusual_batch)
    if AVERAGED in problem.options.families:
        # The Gaussian processes give such a row little weight, but still learn about its kind.
        excluded &= ~checks.extrapolated[confirmed]
    own = np.array([checks.reference, checks.predicted])[:, confirmed]
    usual = np.array([clean.problem.y, clean.predicted[0]])
    excluded &= checks.bad_spectrum[confirmed] | ~rules.past_an_end(own, usual, clean.curved)
    others = ~np.isin(everyone, rows[excluded])
    if without(*rows[excluded]).rmsecv() > _HARM * whole.rmsecv(others):
        excluded &= checks.certain[confirmed]
    outliers = tuple(map(Outlier, rows.tolist(), map(checks.reason, confirmed), excluded.tolist()))
    if not excluded.any():
        return Screening(outliers)
    return Screening(outliers, whole.rmsecv(), without(*rows[excluded]).rmsecv())
