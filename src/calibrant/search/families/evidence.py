"""Gaussian processes tuned by the evidence, on a fixed list of preprocessings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from calibrant.crossval.replicates import first_rows, group_means
from calibrant.frozen import Array
from calibrant.kernels.arrays import TINY
from calibrant.kernels.devices import mover
from calibrant.kernels.evidence import MOST_EXACT, Observations, held_out, tuned_priors
from calibrant.kernels.parallel import evenly
from calibrant.kernels.robust import robust_sd
from calibrant.models.evidence import EvidenceProcess
from calibrant.models.member import Candidate, Member, Transform
from calibrant.preprocess.chain import Chain, apply_chain, as_chain, fit_chain, split_learning
from calibrant.preprocess.channels import Bin
from calibrant.search.options import filters_fit, scatter_fits
from calibrant.search.problem import Job, Problem, Trial
from calibrant.search.state import SearchState

_COARSE, _MEDIUM, _FINE = 240, 360, 900
"""The most channels after binning. A wide filter leaves no detail that would need more."""

# They differ in scatter correction, derivative, smoothing and sharpness, so that they err
# differently. The first also finds the rows that are far off. That with one region keeps the
# wavelengths that matter only to the curvature, and the last suits an answer in a few channels.
_MODELS = (
    ("snv+d2:{long}", _COARSE, EvidenceProcess(10)),
    ("d1:{long}+snv", _COARSE, EvidenceProcess(25)),
    ("raw", _MEDIUM, EvidenceProcess(10)),
    ("detrend+snv", _MEDIUM, EvidenceProcess(10)),
    ("d1:{usual}", _MEDIUM, EvidenceProcess(25, scaled=True)),
    ("snv", _FINE, EvidenceProcess(100)),
    ("d2:{usual}+snv", _MEDIUM, EvidenceProcess(10)),
    ("d1:{short}", _FINE, EvidenceProcess(10)),
    ("d2:{long}", _COARSE, EvidenceProcess(25)),
    ("d2:{long}+snv", _COARSE, EvidenceProcess(25)),
    ("d1:{long}", _COARSE, EvidenceProcess(1)),
    ("raw", _FINE, EvidenceProcess(300, curved=False)),
)
_OUTER_FOLDS = ((64, 10), (250, 5), (MOST_EXACT, 3), (np.inf, 2))
"""Up to this many samples, this many outer folds."""

_MOST_FOR_PROBE = 300
_NEIGHBOURS = 21
_SKEWED = 1.5
_FAR_OFF = 3.5
"""Past this many robust SDs, a sample's own error stands in for the noise."""


def _default_models(problem: Problem) -> list[tuple[Chain, EvidenceProcess]]:
    first, models = problem.options.first, {}
    whole = fit_chain(first, problem.values[:50], problem.axis, problem.y[:50])[2]
    for text, most, recipe in _MODELS:
        start: Chain = (Bin(-(-whole.size // most)),) if whole.size > most else ()
        axis = start[0].output_axis(whole) if start else whole
        short, usual = (max(5, axis.size // parts // 2 * 2 + 1) for parts in (140, 50))
        if "{" in text and not filters_fit(axis):
            text = "snv" if "snv" in text else "raw"
        more = 4 * ("d2" in text)  # A second derivative is noisier.
        text = text.format(short=short, usual=usual + more, long=2 * usual + 1 + more)
        text = text if scatter_fits(axis) else "raw"
        models[text, str(recipe)] = (*first, *start, *as_chain(text)), recipe
    return list(models.values())


def evidence_models(
    problem: Problem, chains: Sequence[Chain]
) -> list[tuple[Chain, EvidenceProcess]]:
    """Return the processes to try: on `chains` if the user chose them, or else the usual ones."""
    if not problem.options.chains:
        return _default_models(problem)
    recipes = EvidenceProcess(1), EvidenceProcess(25), _MODELS[-1][2]
    return [(chain, recipe) for recipe in recipes for chain in chains]


def _candidates(problem: Problem, chains: Sequence[Chain]) -> list[Candidate]:
    # Where high values are rare their errors are often larger, and a root evens them out.
    low, middle, high = np.quantile(problem.y, [0.1, 0.5, 0.9])
    skewed = low < middle and high - middle > _SKEWED * (middle - low)
    root = Transform.suiting(problem.y, "sqrt") if skewed else None
    return [
        Candidate(chain, recipe, root if place % 2 and recipe.curved else None)
        for place, (chain, recipe) in enumerate(evidence_models(problem, chains))
    ]


def _observations(problem: Problem, x: Array, y: Array, noise: Array) -> Observations:
    move = mover(problem.options.device) or np.asarray
    return Observations(x, y, problem.sample_numbers, noise, move)


def relative_noise(predicted: Array, reference: Array) -> Array:
    """Return each sample's error variance over the usual: 1, unless its error is far larger.

    Errors often grow with the value, so each is also compared with those at similar values.
    """
    order, n = np.argsort(predicted), predicted.size
    errors, width = np.abs(predicted - reference)[order], min(n, _NEIGHBOURS)
    medians = np.median(np.lib.stride_tricks.sliding_window_view(errors, width), axis=1)
    nearby = 1.4826 * medians[np.clip(np.arange(n) - width // 2, 0, n - width)]
    limits = (
        _FAR_OFF * np.maximum(nearby, robust_sd(predicted - reference)) + 1e-9 * reference.std()
    )
    return np.asarray(np.maximum(1, errors / (limits + TINY))[np.argsort(order)] ** 2)


def _noise(problem: Problem, y: Array, probe: Chain) -> Array:
    """Return each sample's relative error variance: 1, unless a quick model finds it far off."""

    def improved(noise: Array) -> Array:
        data = _observations(problem, problem.treated(probe), y, noise)
        some = np.arange(problem.samples)[evenly(problem.samples, _MOST_FOR_PROBE)]
        (prior,) = tuned_priors(data, [some], (), scaled=False, curved=True)
        folds, predicted = [held for _, held in problem.few_folds.splits()], np.empty(len(y))
        predicted[np.concatenate(folds)] = np.concatenate(held_out(data, prior, folds))
        return relative_noise(*(group_means(each, data.samples) for each in (predicted, y)))

    def compute() -> Array:
        noise = improved(np.ones(problem.samples))
        # A gross error inflates the other errors, and so looks smaller than it is.
        return improved(noise) if noise.sum() > 1.03 * noise.size else noise

    keys = problem.key(probe), y.tobytes(), problem.groups.tobytes()
    return problem.workspace.shared(("noise", *keys), compute)


def _outer_fold_count(problem: Problem) -> int:
    """Tuning on part of the samples costs accuracy where they are few, and time where many."""
    count = next(count for most, count in _OUTER_FOLDS if problem.samples <= most)
    return min(count, len(problem.few_folds))


def outer_predictions(problem: Problem, candidate: Candidate, data: Observations) -> Array:
    """Predict each fold from the other folds, with hyperparameters that never saw its rows.

    Several folds share one tuning, which leaves them all out.
    """
    folds, count, recipe = problem.few_folds, _outer_fold_count(problem), candidate.recipe
    assert isinstance(recipe, EvidenceProcess)
    outer = folds.codes % count
    subsets = [np.flatnonzero(outer[first_rows(data.samples)] != each) for each in range(count)]
    # Folds of the user's own may split a sample, and so leave too few samples outside them.
    subsets = [own if own.size > 1 else np.arange(problem.samples) for own in subsets]
    learns = bool(split_learning(candidate.steps)[1])
    priors = [] if learns else recipe.priors(data, subsets)
    predicted = np.empty(data.y.shape)
    for each, subset in enumerate(subsets):
        if learns:
            rows, values = outer != each, problem.values
            steps = fit_chain(candidate.steps, values[rows], problem.axis, problem.y[rows])[0]
            x = apply_chain(steps, values, problem.axis)[0]
            data = replace(data, x=x - x.mean(axis=0))
            priors += recipe.priors(data, [subset])
        held = [folds.held_out(fold) for fold in range(each, len(folds), count)]
        predicted[np.concatenate(held)] = np.concatenate(held_out(data, priors[each], held))
    return predicted


def evidence_trial(problem: Problem, candidate: Candidate, probe: Chain) -> Trial:
    """Cross-validate one candidate, and fit it to all rows. `probe` finds the rows far off."""
    recipe, transform = candidate.recipe, candidate.transform
    assert isinstance(recipe, EvidenceProcess)
    y = transform.forward(problem.y) if transform else problem.y
    steps, x, _ = fit_chain(candidate.steps, problem.values, problem.axis, problem.y)
    mean = x.mean(axis=0)
    x = x - mean
    data = _observations(problem, x, y, _noise(problem, y, split_learning(probe)[0]))
    predicted = outer_predictions(problem, candidate, data)
    member = Member(Candidate(steps, recipe, transform), recipe.solved(data, mean))
    predicted = transform.back(predicted) if transform else predicted
    return Trial("evidence", [candidate], predicted[None], member)


def jobs(state: SearchState) -> Iterator[Job]:
    candidates = _candidates(state.problem, state.chains)
    for candidate in candidates:
        yield partial(evidence_trial, candidate=candidate, probe=candidates[0].steps)
