"""The whole search for one target."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calibrant.frozen import Array, Frozen, Indices
from calibrant.kernels.parallel import spread
from calibrant.linearity.edge_check import EdgeCheck, check_edges
from calibrant.models.calibration import Calibration
from calibrant.models.linear import MLR, PCR, PLS, Latent, Stepwise
from calibrant.preprocess.chain import Chain, apply_chain
from calibrant.preprocess.linear_screen import LinearWavelengths
from calibrant.search.assemble import Fitted, assemble
from calibrant.search.choice import Pool
from calibrant.search.options import FAMILIES, default_chains
from calibrant.search.outliers import Screening, screen
from calibrant.search.problem import Problem, Trial
from calibrant.search.stages import Search
from calibrant.validation.statistics import paired_p_value

_LISTED = 16
_TIE = 1.02
"""A consensus must lower the expected error by this factor to be worth its complexity."""

USABLE_SHARE = 0.85
_LUCK = 25
"""Searching pure noise all but never gains this much in -2 log likelihood over the mean."""


def usable_share(problem: Problem) -> float:
    """Return the share of the error of guessing the mean that a usable model stays below."""
    return min(USABLE_SHARE, math.exp(-_LUCK / (2 * problem.evidence)))


@dataclass(frozen=True, kw_only=True, eq=False)
class Entry:
    """A candidate in the ranking. Its member's weight is 0 unless the calibration uses it."""

    family: str
    fit: Fitted
    trial: Trial


@dataclass(frozen=True, kw_only=True, eq=False)
class BestLinear:
    """The best single linear equation, and how it compares with the consensus."""

    entry: Entry
    expected_rmsep: float
    p_value: float
    """One-sided and paired: that its errors are larger than the consensus's."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Found(Frozen):
    """What the search found for one target. Arrays follow `problem.rows`."""

    problem: Problem
    """The rows that were fitted."""
    offered: Indices
    """The rows before outliers were excluded; `screening` counts within these."""
    screening: Screening
    calibration: Calibration
    distances: Array
    entries: Sequence[Entry]
    """Lowest RMSECV first."""
    linear: BestLinear | None
    tried: dict[str, int]
    """The number of candidates of each family."""
    guess_rmse: float
    """The cross-validated error of always answering the mean."""
    usable: bool
    edges: EdgeCheck | None

    @property
    def members(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.fit.member.weight]

    @property
    def held_out(self) -> Array:
        return np.asarray(sum(e.fit.member.weight * e.fit.held_out for e in self.members))


def _listed(pool: Pool, used: Collection[int]) -> list[int]:
    """Return the candidates to rank: those used, each family's best, then the next best."""
    order = np.argsort([trial.errors(pool.problem.y).min() for trial in pool.trials]).tolist()
    leaders = {pool.trials[trial].family: trial for trial in order[::-1]}.values()
    seen, places = set(pool.trial_of[list(used)].tolist()), list(used)
    for trial in (*leaders, *order):
        if trial not in seen and (trial in leaders or len(places) < _LISTED):
            seen.add(trial)
            places.append(pool.fewest_factors(trial))
    return sorted(places, key=lambda place: pool.squares[place].sum())


def _guessing_errors(problem: Problem) -> Array:
    y, folds = problem.y, problem.folds
    means = (y.sum() - np.bincount(folds.codes, y)) / (len(y) - folds.sizes)
    return np.asarray(means[folds.codes] - y)


def _space(search: Search, members: Sequence[Fitted]) -> tuple[Chain, Latent]:
    """Return the model whose factors define the domain: the only one, or else the best PLS."""
    candidate = members[0].member.candidate
    if len(members) == 1 and isinstance(candidate.recipe, PLS | PCR | Stepwise | MLR):
        return candidate.steps, candidate.recipe
    errors = search.leading[0].errors(search.problem.y)
    factors = int(np.argmax(errors <= 1.05 * errors.min())) + 1
    return (candidate if len(members) == 1 else search.leading[0].candidates[0]).steps, PLS(factors)


def _within_linear_region(
    problem: Problem, chains: Sequence[Chain]
) -> tuple[Problem, Sequence[Chain], EdgeCheck]:
    """Restrict the search to the linear wavelengths, if the edge check shows that they help."""
    options = problem.options
    values, axis = apply_chain(options.first, problem.values, problem.axis)
    edges = check_edges(values, axis, problem.y, problem.groups, seed=options.seed)
    if (edges.bent and not edges.helps) or not edges.trials:
        return problem, chains, edges
    # Only an equation on untreated spectra extrapolates; scatter corrections would bend it again.
    families = tuple(n for n in options.families if FAMILIES[n].voice == "linear") or ("pls",)
    chain: Chain = (*options.first, LinearWavelengths()) if edges.helps else options.first
    options = replace(options, families=families, chains=(chain,))
    return replace(problem, options=options), [chain], edges


def calibrate(problem: Problem, target: str, unit: str | None, keep: Collection[int]) -> Found:
    """Search, choose and fit. `unit` is the axis's; rows in `keep` are never excluded."""
    options, offered = problem.options, problem.rows
    usual = (
        [()]
        if options.families == ("mlr",)
        else default_chains(options.first, problem.values, problem.axis, unit)
    )
    chains: Sequence[Chain] = [(*options.first, *chain) for chain in options.chains or usual]
    screening = screen(problem, chains, keep)
    excluded = [outlier.row for outlier in screening.outliers if outlier.excluded]
    problem = problem.take(np.delete(np.arange(offered.size), excluded)) if excluded else problem
    edges = None
    if options.linear_wavelengths:
        problem, chains, edges = _within_linear_region(problem, chains)
    search = Search(problem, chains, target)
    pool = Pool(search.trials(), problem)

    has_equation = any(FAMILIES[trial.family].explainable for trial in pool.trials)
    explainable = has_equation and not options.single
    single = pool.single(pool.once, explainable)[0]
    alone = pool.honest_squares(pool.single(pool.draws, explainable))
    together = pool.honest_squares(pool.consensus(pool.draws))
    simple = options.single or alone.mean() <= _TIE**2 * together.mean()
    weights, squares = (single, alone) if simple else (pool.consensus(pool.once)[0], together)

    def enter(place: int) -> Entry:
        fit = Fitted.of(
            problem, pool.candidates[place], pool.predicted[place], float(weights[place])
        )
        return Entry(family=pool.family(place), fit=fit, trial=pool.trials[pool.trial_of[place]])

    places = _listed(pool, np.flatnonzero(weights + single).tolist())
    entries = spread(enter, places, f"{target}: final fits")
    members = [entry.fit for entry in entries if entry.fit.member.weight]
    optimism = np.sqrt(squares.mean() / (np.mean((weights @ pool.predicted - problem.y) ** 2) or 1))
    calibration, distances = assemble(
        problem, target, members, _space(search, members), max(float(optimism), 1.0)
    )
    linear, entry = None, entries[places.index(int(single.argmax()))]
    if FAMILIES[entry.family].explainable:
        linear = BestLinear(
            entry=entry,
            expected_rmsep=calibration.figures.expected_rmsep
            if simple
            else float(np.sqrt(alone.mean())),
            p_value=float(paired_p_value(np.sqrt(alone), np.sqrt(together), problem.groups)),
        )
    guess_rmse = float(np.sqrt(np.mean(_guessing_errors(problem) ** 2)))
    tried = {
        name: sum(len(t.candidates) for t in pool.trials if t.family == name) for name in FAMILIES
    }
    return Found(
        problem=problem,
        offered=offered,
        screening=screening,
        calibration=calibration,
        distances=distances,
        entries=entries,
        linear=linear,
        tried={name: count for name, count in tried.items() if count},
        guess_rmse=guess_rmse,
        usable=calibration.figures.expected_rmsep < usable_share(problem) * guess_rmse,
        edges=edges,
    )
