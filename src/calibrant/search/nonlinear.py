"""Trials of the nonlinear families."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from calibrant.kernels.gaussian import kernel_scores
from calibrant.kernels.ridge import cross_validate_ridge
from calibrant.models.kernel import GaussianProcess, KernelRidge
from calibrant.models.local import LocalPLS
from calibrant.models.member import Candidate, Transform, TransformKind
from calibrant.models.network import Network
from calibrant.models.scores import Scores
from calibrant.preprocess.chain import Chain
from calibrant.search.linear import engine_trial, fold_fits, region_trial
from calibrant.search.problem import Problem, Trial

# Lengths are multiples of the typical distance between two samples: gentle bends, then sharper.
KERNEL_LENGTHS = (4.0, 1.5)
_KERNEL_PENALTIES = np.logspace(0, -9, 19)
_GP_LENGTHS = (5.0, 2.0)
_GP_PENALTIES = np.array([1, 0.1, 0.01])
_LOCAL_SHARES = (0.3, 0.1)
_EXTRA_FACTORS = 4
"""A nonlinear model can use factors that a linear one finds no use for."""

_INPUTS = 12
"""A network damps its later inputs, so it needs no search for their number."""


def kernel_trial(problem: Problem, chain: Chain, multiple: float) -> Trial:
    x = problem.treated(chain)
    length = multiple * (float(np.linalg.norm(x) * np.sqrt(2 / len(x))) or 1.0)
    key = ("kernel", multiple, problem.key(chain))
    scores = problem.workspace.shared(key, lambda: kernel_scores(x / length))
    predicted = cross_validate_ridge(
        scores.copy(), problem.y[:, None], _KERNEL_PENALTIES, problem.folds
    )
    candidates = [Candidate(chain, KernelRidge(length, p)) for p in _KERNEL_PENALTIES.tolist()]
    return Trial("kernel", candidates, predicted[..., 0])


def score_trials(problem: Problem, chain: Chain, families: Collection[str]) -> list[Trial]:
    """Try the families that work on PLS scores, all from one set of fold models."""
    fits, emphasis = fold_fits(problem, chain)
    errors = region_trial(problem, chain, fits).errors(problem.y)
    enough = int(np.argmax(errors <= 1.02 * errors.min())) + 1
    factors = min(enough + _EXTRA_FACTORS, errors.size)
    scores, trials = Scores.of(fits, problem.few_folds.training_mask(), emphasis), []
    processes = {(enough, _GP_LENGTHS[0]): None} | {(factors, each): None for each in _GP_LENGTHS}
    for count, length in processes if "gp" in families else ():
        penalties = _GP_PENALTIES * 3 / length**4
        recipes = [GaussianProcess(count, length, penalty) for penalty in penalties.tolist()]
        predicted = recipes[0].out_of_fold(scores, problem.y, penalties)
        trials.append(Trial("gp", [Candidate(chain, recipe) for recipe in recipes], predicted))
    for share in _LOCAL_SHARES if "local" in families else ():
        local = [LocalPLS(factors, share, count) for count in range(1, factors + 1)]
        predicted = local[-1].out_of_fold(scores, problem.y)
        trials.append(Trial("local", [Candidate(chain, recipe) for recipe in local], predicted))
    if "network" in families:
        network = Network(min(errors.size, _INPUTS), seed=problem.options.seed)
        predicted = network.out_of_fold(scores, problem.y)
        trials.append(Trial("network", [Candidate(chain, network)], predicted))
    return trials


def transform_trials(
    kind: TransformKind, plain: Trial, curved: Sequence[Chain], problem: Problem
) -> list[Trial]:
    """Try PLS on a transformed y and, if that beats the `plain` trial, kernels on `curved`."""
    transform = Transform.suiting(problem.y, kind)
    changed = replace(problem, y=transform.forward(problem.y))

    def back(trial: Trial) -> Trial:
        candidates = [Candidate(each.steps, each.recipe, transform) for each in trial.candidates]
        return Trial("transform", candidates, transform.back(trial.predicted))

    trials = [back(engine_trial(changed, "pls", plain.chain))]
    if trials[0].errors(problem.y).min() < plain.errors(problem.y).min():
        trials += [back(kernel_trial(changed, chain, KERNEL_LENGTHS[0])) for chain in curved]
    return trials
