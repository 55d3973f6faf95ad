"""The kinds of trial that several families, the sweep and the outlier screening share."""

from functools import partial

import numpy as np

from calibrant.crossval.engine import LinearMethod, out_of_fold
from calibrant.frozen import Array
from calibrant.kernels import pls
from calibrant.kernels.devices import mover
from calibrant.kernels.gaussian import kernel_scores
from calibrant.kernels.ridge import cross_validate_ridge
from calibrant.models.kernel import KernelRidge
from calibrant.models.linear import PCR, PLS, Ridge, Stepwise
from calibrant.models.member import Candidate
from calibrant.preprocess.chain import Chain, split_learning
from calibrant.preprocess.regions import Emphasis
from calibrant.search.problem import Problem, Trial

PENALTIES = np.logspace(-1, -10, 19)
"""As shares of the total sum of squares, so that units do not matter."""

KERNEL_LENGTHS = (4.0, 1.5)
"""As multiples of the typical distance between two samples: gentle curvature, then sharper."""

KERNEL_PENALTIES = np.logspace(0, -9, 19)
_RECIPES = {"pls": PLS, "pcr": PCR, "stepwise": Stepwise}
_MOST_STEPWISE = 10


def by_factors(family: str, chain: Chain, predicted: Array, supported: int) -> Trial:
    counts, recipe = range(1, max(supported, 1) + 1), _RECIPES.get(family, PLS)
    return Trial(family, [Candidate(chain, recipe(k)) for k in counts], predicted[: len(counts)])  # type: ignore[arg-type]


def engine_trial(problem: Problem, family: str, chain: Chain) -> Trial:
    """Cross-validate PLS, PCR, stepwise MLR or ridge on one preprocessing."""
    fixed, learning = split_learning(chain)
    if learning:
        values, folds = problem.values, problem.few_folds
    else:
        values, folds = problem.treated(fixed), problem.folds
    count = min(problem.factors, _MOST_STEPWISE) if family == "stepwise" else problem.factors
    penalties = None
    if family == "ridge":
        penalties = PENALTIES * (np.linalg.norm(problem.treated(chain)) ** 2 or 1.0)
        count = penalties.size
    method = LinearMethod(family, count, penalties, mover(problem.options.device))
    predicted, supported = out_of_fold(
        method, values, problem.axis, problem.y[:, None], folds, chain if learning else ()
    )
    if penalties is None:
        return by_factors(family, chain, predicted[..., 0], supported)
    return Trial(
        family, [Candidate(chain, Ridge(p)) for p in penalties.tolist()], predicted[..., 0]
    )


def fold_fits(problem: Problem, chain: Chain) -> tuple[pls.FoldFits, Array | None]:
    """Return each fold's PLS model under `chain`, and the emphasis of a last step that has one."""
    mask, last = problem.few_folds.training_mask(), chain[-1] if chain else None
    x, emphasis = problem.treated(chain[:-1] if isinstance(last, Emphasis) else chain), None
    if isinstance(last, Emphasis):
        key = ("emphasis", problem.key(chain))
        emphasis = problem.workspace.shared(key, partial(last.emphasis, x, problem.y, mask))
    device = mover(problem.options.device)
    return pls.emphasised(x, problem.y, mask, problem.factors, emphasis, device), emphasis


def region_trial(problem: Problem, chain: Chain, fits: pls.FoldFits | None = None) -> Trial:
    fits = fits or fold_fits(problem, chain)[0]
    predicted = fits.held_out(problem.few_folds.codes, np.arange(len(problem.y)))[..., 0]
    return by_factors("regions", chain, predicted, int(fits.gains.supported.max()))


def kernel_trial(problem: Problem, chain: Chain, multiple: float) -> Trial:
    x = problem.treated(chain)
    length = multiple * (float(np.linalg.norm(x) * np.sqrt(2 / len(x))) or 1.0)
    key = ("kernel", multiple, problem.key(chain))
    scores = problem.workspace.shared(key, lambda: kernel_scores(x / length))
    predicted = cross_validate_ridge(
        scores.copy(), problem.y[:, None], KERNEL_PENALTIES, problem.folds
    )
    candidates = [Candidate(chain, KernelRidge(length, p)) for p in KERNEL_PENALTIES.tolist()]
    return Trial("kernel", candidates, predicted[..., 0])
