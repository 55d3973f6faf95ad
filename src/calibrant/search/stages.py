"""The search: a cheap sweep of every preprocessing, then costly families on the best."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import get_args

from calibrant.models.member import TransformKind
from calibrant.preprocess.chain import Chain, identity, split_learning
from calibrant.preprocess.channels import Scale
from calibrant.preprocess.regions import VIP, BestInterval
from calibrant.search import linear, nonlinear
from calibrant.search.problem import Job, Problem, Trial, as_trials
from calibrant.search.sweep import sweep_jobs

FEWEST_FOR_NONLINEAR = 20
FEWEST_CHANNELS_FOR_REGIONS = 20
_ON_SCORES = frozenset({"gp", "local", "network"})
_QUICK_ROWS = 300
"""Up to this many rows, more is tried. Of more, this many rank the kernel's preprocessings."""

_HOPELESS = 1.5
"""A line of search is cut short once its error is this many times the best so far."""


def ranked(trials: Iterable[Trial], problem: Problem) -> list[Trial]:
    return sorted(trials, key=lambda trial: trial.errors(problem.y).min())


def _chains(trials: Iterable[Trial]) -> list[Chain]:
    return [trial.chain for trial in trials]


def _distinct(chains: Iterable[Chain]) -> list[Chain]:
    return list({identity(chain): chain for chain in chains}.values())


def _honest(problem: Problem, job: Job) -> list[Trial]:
    """Run a job on a preprocessing that learnt from all rows, then redo its best fold by fold."""
    best = ranked(as_trials(job(problem)), problem)
    firsts = {trial.family: trial.best(problem.y) for trial in best[::-1]}
    return [Trial(name, [each], problem.refitted(each)[None]) for name, each in firsts.items()]


class Search:
    """The trials on one problem, stage by stage."""

    def __init__(self, problem: Problem, chains: Sequence[Chain], target: str) -> None:
        self.problem, self.chains, self.target = problem, chains, target
        self.families, self.small = problem.options.families, len(problem.y) <= _QUICK_ROWS
        sweep = self._run(sweep_jobs(problem, chains), "preprocessing", light=True)
        # Ties go to the earlier chain, which is the simpler one.
        by_chain = {identity(trial.chain): trial for trial in sweep}
        self.sweep = ranked((by_chain[identity(chain)] for chain in chains), problem)
        # Steps that learn from rows are refitted per fold, so others stand in where there are any.
        self.fixed = [t for t in self.sweep if not split_learning(t.chain)[1]]
        self.leading = self.fixed or self.sweep[:2]

    def _run(self, jobs: Iterable[Job], stage: str, light: bool = False) -> list[Trial]:
        return self.problem.run(jobs, f"{self.target}: {stage}", light)

    def _guarded(self, job: Job) -> Job:
        return job if self.fixed else partial(_honest, job=job)

    def _linear_jobs(self) -> Iterator[Job]:
        narrow = len(self.families) <= 2  # With few families, each gets every preprocessing.
        if "regions" in self.families:
            yield from map(self._guarded, self._region_jobs())
        for family, most in (("ridge", 4), ("pcr", 2), ("stepwise", 2)):
            for chain in _chains(self.sweep if narrow else self.leading[:most]):
                if family in self.families:
                    yield partial(linear.engine_trial, family=family, chain=chain)
        if "pls" in self.families and not self.problem.options.chains:
            for chain in _chains(self.fixed[:2]):
                yield partial(linear.engine_trial, family="pls", chain=(*chain, Scale()))
        if "mlr" in self.families:
            yield from (partial(linear.mlr_trial, chain=chain) for chain in self.chains)

    def _region_jobs(self) -> Iterator[Job]:
        problem = self.problem
        channels = problem.treated(self.leading[0].chain).shape[1]
        if channels < FEWEST_CHANNELS_FOR_REGIONS and len(self.families) > 1:
            return
        for chain in _chains(self.leading[: 8 if self.small else 4]):
            yield partial(linear.relevance_trials, chain=chain)
        for place, trial in enumerate(self.leading[:2]):
            chain, factors = trial.chain, int(trial.errors(problem.y).argmin()) + 1
            yield partial(linear.region_trial, chain=(*chain, VIP(factors=factors)))
            if place == 0 and channels >= FEWEST_CHANNELS_FOR_REGIONS:
                interval = BestInterval(factors=min(factors, 12))
                yield partial(linear.region_trial, chain=(*chain, interval))

    def _curved_chains(self) -> tuple[list[Chain], list[Trial]]:
        """Rank the preprocessings for a kernel, which may favour others than PLS does."""
        quick, length = self.problem.thinned(_QUICK_ROWS), nonlinear.KERNEL_LENGTHS[0]
        jobs = (
            partial(nonlinear.kernel_trial, chain=c, multiple=length) for c in _chains(self.leading)
        )
        trials = ranked(quick.run(jobs, f"{self.target}: kernels"), quick)
        return _chains(trials), trials if quick is self.problem and self.fixed else []

    def _score_jobs(self, curved: Sequence[Chain], regions: Sequence[Chain]) -> Iterator[Job]:
        """Try the families on PLS scores under a few preprocessings that are good and unlike."""
        # A scatter correction hides the overall level, so one view goes without any.
        unscattered = [chain for chain in curved if all(step.linear for step in chain)]
        mixed = [*curved[:1], *regions[:1], *unscattered[:1], *curved[1:]]
        views = _distinct([*mixed[:5], self.leading[0].chain, *mixed[5:]])
        for chain in views[: 7 if self.small else 3]:
            yield partial(nonlinear.score_trials, chain=chain, families=self.families)

    def _nonlinear_trials(self, so_far: Sequence[Trial]) -> list[Trial]:
        y, on_scores = self.problem.y, not _ON_SCORES.isdisjoint(self.families)
        with_kernel = "kernel" in self.families
        curved, kernels = self._curved_chains() if on_scores or with_kernel else ([], [])
        best = min(trial.errors(y).min() for trial in (*so_far, *self.sweep))
        if kernels and so_far and kernels[0].errors(y).min() > _HOPELESS * best:
            curved = []
        jobs: list[Job] = []
        if on_scores:
            regions = ranked((trial for trial in so_far if trial.family == "regions"), self.problem)
            jobs += self._score_jobs(curved, _chains(regions))
        for_kernel = curved[: 6 if self.small else 4] if with_kernel else []
        untried = nonlinear.KERNEL_LENGTHS[1:] if kernels else nonlinear.KERNEL_LENGTHS
        for chain, multiple in product(for_kernel, untried):
            jobs.append(partial(nonlinear.kernel_trial, chain=chain, multiple=multiple))
        if "transform" in self.families:
            plain = self.leading[0]
            for kind in get_args(TransformKind):
                jobs.append(partial(nonlinear.transform_trials, kind, plain, for_kernel[:2]))
        return [*kernels, *self._run(map(self._guarded, jobs), "nonlinear models")]

    def trials(self) -> list[Trial]:
        """Return every trial of the wanted families."""
        trials = self._run(self._linear_jobs(), "linear models", light=self.families == ("pls",))
        trials = [*self.sweep, *trials] if "pls" in self.families else trials
        if not trials or self.problem.samples >= FEWEST_FOR_NONLINEAR:
            trials += self._nonlinear_trials(trials)
        return [trial for trial in trials if trial.family in self.families]
