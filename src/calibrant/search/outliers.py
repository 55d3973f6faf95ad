"""Gross reference errors and bad spectra.

Suspects are found with robust limits, then judged by models that never saw any of them. That way
an outlier can neither hide another nor make a sound sample look wrong.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from calibrant.frozen import Array, Indices, Mask
from calibrant.models.domain import fit_domain
from calibrant.models.linear import PLS
from calibrant.models.member import Candidate
from calibrant.preprocess.chain import Chain, Treatments, split_learning
from calibrant.search import linear, nonlinear
from calibrant.search.assemble import fit_uncertainty
from calibrant.search.problem import Problem
from calibrant.search.stages import Job, run

FEWEST_SAMPLES = 15
SUSPECT = 3.5
"""Robust SDs of held-out error that make a sample a suspect."""

GROSS = 5.0
"""Standard uncertainties, of a model without the suspects, that make its error gross."""

UNLIKE = 5.0
"""Times the limit of the spectral residual that makes a spectrum bad."""

MOST_SHARE = 0.1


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
class _Probe:
    """The best quick PLS and the best quick kernel model, judged with the worst errors capped."""

    problem: Problem
    candidates: list[Candidate]
    predicted: Array
    """(2, n), the better model first."""

    @classmethod
    def of(cls, problem: Problem, chains: Sequence[Chain]) -> "_Probe":
        length = nonlinear.KERNEL_LENGTHS[0]
        jobs: list[Job] = [partial(linear.engine_trial, family="pls", chain=c) for c in chains]
        jobs += [partial(nonlinear.kernel_trial, chain=c, multiple=length) for c in chains]
        trials, best = run(problem, jobs, ""), []
        for own in (trials[: len(chains)], trials[len(chains) :]):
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
    def linear(self) -> tuple[Chain, PLS]:
        return next((c.steps, c.recipe) for c in self.candidates if isinstance(c.recipe, PLS))

    def rmsecv(self, rows: Mask | slice = slice(None)) -> float:
        return float(np.sqrt(np.mean(self.errors[rows] ** 2)))


def _suspects(probe: _Probe) -> Indices:
    problem = probe.problem
    errors = np.abs(probe.errors - np.median(probe.errors))
    oddness = errors / (SUSPECT * 1.4826 * np.median(errors) + 1e-6 * problem.y.std())
    # Level catches a wrong scale or a blank scan; roughness catches spikes and noise.
    untreated = problem.treated(problem.options.first)
    for view in (untreated, np.diff(untreated, n=2, axis=1)):
        centre = np.median(view[:: -(-len(view) // 200)], axis=0)
        distances = np.linalg.norm(view - centre, axis=1)
        oddness = np.maximum(oddness, distances / (UNLIKE * np.median(distances) or np.inf))
    worst = np.argsort(-oddness, kind="stable")[: int(MOST_SHARE * len(errors))]
    return np.sort(worst[oddness[worst] > 1])


def _charges(problem: Problem, clean: _Probe, rows: Indices) -> dict[int, tuple[str, bool]]:
    """Return what is wrong with each of `rows`, and whether that is beyond any doubt."""
    sound, (steps, recipe) = clean.problem, clean.linear
    data = sound.values, sound.axis, sound.y
    spectra, y = Treatments(problem.values[rows], problem.axis), problem.y[rows]
    domain, distances = fit_domain(steps, recipe, *data, sound.folds)
    raw, _ = fit_domain(problem.options.first, recipe, *data, sound.folds)
    unlike = raw.distances(spectra[raw.steps])[1] / (raw.limits[1] or np.inf)
    predicted = np.array([each.fit(*data).predict(spectra) for each in clean.candidates])
    spreads = np.ptp(clean.predicted, axis=0) / 2, np.ptp(predicted, axis=0) / 2
    error = clean.rmsecv() + 1e-6 * sound.y.std()
    model = fit_uncertainty(sound, clean.predicted[0], spreads[0], distances[0], error)
    leverage = domain.distances(spectra[domain.steps])[0]
    standard = model.standard(predicted[0], leverage, spreads[1], (sound.y.min(), sound.y.max()))
    # Only an error that both kinds of model see is the sample's fault.
    sizes = np.abs(predicted - y).min(axis=0) / np.maximum(standard * model.multiplier / 2, error)
    charges = {}
    for i, row in enumerate(rows.tolist()):
        if unlike[i] > UNLIKE:
            reason = f"bad spectrum: its residual is {unlike[i]:.0f} times the limit of the others"
            charges[row] = reason, True
        elif sizes[i] > GROSS:
            side = "above" if y[i] > predicted[0, i] else "below"
            reason = (
                f"gross error: the reference value {y[i]:.4g} is {sizes[i]:.0f} standard errors "
                f"{side} the {predicted[0, i]:.4g} that the other samples predict"
            )
            charges[row] = reason, sizes[i] > 2 * GROSS
    return charges


def screen(problem: Problem, chains: Sequence[Chain], keep: Collection[int]) -> Screening:
    """Name the outliers. Those that harm the model are excluded, unless their row is in `keep`."""
    if problem.samples < FEWEST_SAMPLES:
        return Screening()
    fixed = [chain for chain in chains if not split_learning(chain)[1]] or [problem.options.first]
    # The plainest, a middling and the most treated preprocessing.
    chains = [fixed[place] for place in sorted({0, len(fixed) // 2, max(len(fixed) - 2, 0)})]
    everyone = np.arange(len(problem.y))
    whole = clean = _Probe.of(problem, chains)
    suspects = everyone[:0]
    for _ in range(2):  # A milder outlier shows only once a gross one is gone.
        found = np.delete(everyone, suspects)[_suspects(clean)]
        rest = problem.take(np.delete(everyone, np.union1d(suspects, found)))
        if not found.size or np.ptp(rest.y) == 0 or rest.samples < FEWEST_SAMPLES - 3:
            break
        suspects, clean = np.union1d(suspects, found), _Probe.of(rest, chains)
        if clean.rmsecv() > 0.7 * whole.rmsecv():
            break
    charges = _charges(problem, clean, suspects) if suspects.size else {}
    leaving = [row for row in charges if row not in keep]
    without = _Probe.of(problem.take(np.delete(everyone, leaving)), chains) if leaving else whole
    harmful = without.rmsecv() < 0.98 * whole.rmsecv(~np.isin(everyone, leaving))
    outliers = tuple(
        Outlier(row, reason, row in leaving and (harmful or certain))
        for row, (reason, certain) in charges.items()
    )
    if not any(outlier.excluded for outlier in outliers):
        return Screening(outliers)
    if len(excluded := [o.row for o in outliers if o.excluded]) < len(leaving):
        without = _Probe.of(problem.take(np.delete(everyone, excluded)), chains)
    return Screening(outliers, whole.rmsecv(), without.rmsecv())
