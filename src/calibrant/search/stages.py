"""The search: a cheap sweep of every preprocessing, then costly families on the best."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, TypeAlias

from calibrant.models.member import Transform
from calibrant.preprocess.chain import Chain, split_learning
from calibrant.preprocess.channels import Scale
from calibrant.preprocess.regions import VIP, BestInterval
from calibrant.search import linear, nonlinear
from calibrant.search.problem import Problem, Trial

Job: TypeAlias = Callable[[Problem], Trial | list[Trial]]

FEWEST_FOR_NONLINEAR = 20
FEWEST_CHANNELS_FOR_REGIONS = 20
_QUICK_ROWS = 300
"""Preprocessings for the kernel are ranked on about this many rows."""

_HOPELESS = 1.5
"""A line of search is cut short once its error is this many times the best so far."""


def run(problem: Problem, jobs: Iterable[Job], label: str) -> list[Trial]:
    """Return the trials of all `jobs`, in order."""
    done = problem.workspace.run(list(jobs), problem, label)
    return [trial for each in done for trial in (each if isinstance(each, list) else [each])]


def ranked(trials: Iterable[Trial], problem: Problem) -> list[Trial]:
    return sorted(trials, key=lambda trial: trial.errors(problem.y).min())


def _chains(trials: Iterable[Trial]) -> list[Chain]:
    return [trial.candidates[0].steps for trial in trials]


def _distinct(chains: Iterable[Chain]) -> list[Chain]:
    return list({tuple(step.identity for step in chain): chain for chain in chains}.values())


def _honest(problem: Problem, job: Job) -> list[Trial]:
    """Run a job on a preprocessing that learnt from all rows, then redo its best fold by fold."""
    found = job(problem)
    best = ranked(found if isinstance(found, list) else [found], problem)
    firsts = {trial.family: trial.best(problem.y) for trial in best[::-1]}
    return [Trial(name, [each], problem.refitted(each)[None]) for name, each in firsts.items()]


def _region_trial(problem: Problem, chain: Chain) -> Trial:
    return linear.region_trial(problem, chain, linear.fold_fits(problem, chain)[0])


def _transform_trials(
    problem: Problem, kind: Literal["sqrt", "log"], plain: Trial, curved: Sequence[Chain]
) -> list[Trial]:
    transform = Transform.suiting(problem.y, kind)
    changed = replace(problem, y=transform.forward(problem.y))
    trial = linear.engine_trial(changed, "pls", plain.candidates[0].steps)
    trials = [nonlinear.transformed_back(trial, transform)]
    if trials[0].errors(problem.y).min() < plain.errors(problem.y).min():
        for chain in curved:
            trial = nonlinear.kernel_trial(changed, chain, nonlinear.KERNEL_LENGTHS[0])
            trials.append(nonlinear.transformed_back(trial, transform))
    return trials


class Search:
    """The trials on one problem, stage by stage."""

    def __init__(self, problem: Problem, chains: Sequence[Chain], target: str) -> None:
        self.problem, self.chains, self.target = problem, chains, target
        self.families = problem.options.families
        batches = linear.pls_batches(problem, chains)
        sweep = self._run((partial(linear.pls_trials, chains=b) for b in batches), "preprocessing")
        self.sweep = ranked(sweep, problem)
        # Steps that learn from rows are refitted per fold, so others stand in where there are any.
        self.fixed = [t for t in self.sweep if not split_learning(t.candidates[0].steps)[1]]
        self.leading = self.fixed or self.sweep[:2]

    def _run(self, jobs: Iterable[Job], stage: str) -> list[Trial]:
        return run(self.problem, jobs, f"{self.target}: {stage}")

    def _guarded(self, job: Job) -> Job:
        return job if self.fixed else partial(_honest, job=job)

    def _linear_jobs(self) -> Iterator[Job]:
        narrow = len(self.families) <= 2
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
        channels = problem.treated(self.leading[0].candidates[0].steps).shape[1]
        if channels < FEWEST_CHANNELS_FOR_REGIONS and len(self.families) > 1:
            return
        for chain in _chains(self.leading[: 8 if len(problem.y) <= _QUICK_ROWS else 4]):
            yield partial(linear.relevance_trials, chain=chain)
        for place, trial in enumerate(self.leading[:2]):
            chain, factors = trial.candidates[0].steps, int(trial.errors(problem.y).argmin()) + 1
            yield partial(_region_trial, chain=(*chain, VIP(factors=factors)))
            if place == 0 and channels >= FEWEST_CHANNELS_FOR_REGIONS:
                yield partial(_region_trial, chain=(*chain, BestInterval(factors=min(factors, 12))))

    def _curved_chains(self) -> tuple[list[Chain], list[Trial]]:
        """Rank the preprocessings for a kernel, which may favour others than PLS does."""
        quick, length = self.problem.thinned(_QUICK_ROWS), nonlinear.KERNEL_LENGTHS[0]
        jobs = (
            partial(nonlinear.kernel_trial, chain=c, multiple=length) for c in _chains(self.leading)
        )
        trials = ranked(run(quick, jobs, f"{self.target}: kernels"), quick)
        return _chains(trials), trials if quick is self.problem and self.fixed else []

    def _nonlinear_trials(self, so_far: Sequence[Trial]) -> list[Trial]:
        problem, y = self.problem, self.problem.y
        on_scores = {"gp", "local", "network"}.intersection(self.families)
        curved, kernels = (
            self._curved_chains() if on_scores or "kernel" in self.families else ([], [])
        )
        regions = ranked((trial for trial in so_far if trial.family == "regions"), problem)
        best = min(trial.errors(y).min() for trial in (*so_far, *self.sweep))
        if kernels and so_far and kernels[0].errors(y).min() > _HOPELESS * best:
            curved = []
        # A scatter correction hides the overall level, so one view goes without any.
        unscattered = [chain for chain in curved if all(step.linear for step in chain)]
        mixed = [*curved[:1], *_chains(regions[:1]), *unscattered[:1], *curved[1:]]
        views = _distinct([*mixed[:5], *_chains(self.leading[:1]), *mixed[5:]])
        jobs: list[Job] = [
            partial(nonlinear.score_trials, chain=chain, families=on_scores)
            for chain in (views[: 7 if len(y) <= _QUICK_ROWS else 3] if on_scores else ())
        ]
        if "kernel" in self.families:
            lengths = nonlinear.KERNEL_LENGTHS[bool(kernels) :]
            jobs += [
                partial(nonlinear.kernel_trial, chain=c, multiple=m)
                for c in curved[: 6 if len(y) <= _QUICK_ROWS else 4]
                for m in lengths
            ]
        if "transform" in self.families:
            chains = curved[:2] if "kernel" in self.families else []
            kinds: tuple[Literal["sqrt", "log"], ...] = ("sqrt", "log")
            jobs += [
                partial(_transform_trials, kind=k, plain=self.leading[0], curved=chains)
                for k in kinds
            ]
        return [*kernels, *self._run(map(self._guarded, jobs), "nonlinear models")]

    def trials(self) -> list[Trial]:
        """Return every trial of the wanted families."""
        trials = self._run(self._linear_jobs(), "linear models")
        trials = [*self.sweep, *trials] if "pls" in self.families else trials
        if not trials or self.problem.samples >= FEWEST_FOR_NONLINEAR:
            trials += self._nonlinear_trials(trials)
        return [trial for trial in trials if trial.family in self.families]
