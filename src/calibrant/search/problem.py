"""One target's data, and the trials made on it."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeAlias, TypeVar

import numpy as np

from calibrant.crossval.batches import Batches
from calibrant.crossval.folds import make_folds, own_folds
from calibrant.crossval.replicates import group_means, renumbered
from calibrant.frozen import Array, Indices
from calibrant.kernels.parallel import spread
from calibrant.kernels.partition import Partition
from calibrant.kernels.products import column_means
from calibrant.models.member import Candidate, Member
from calibrant.preprocess.chain import Chain, Treatments, fit_chain, identity, split_learning
from calibrant.search.options import Options

Result = TypeVar("Result")

_CACHE_BYTES = 400e6
_WORTH_SHARING = 60_000
"""PLS on fewer values is mostly Python's own overhead, which threads only add to."""

_SAME_SAMPLE = 0.005
"""Groups that hold less than this share of the variance of y are samples, not batches."""

_MOST_FOLD_MODELS = 20
"""Families that hold a whole model per fold merge more folds than this into ten."""


class Workspace:
    """The spectra of one build, with what its targets and candidates can share."""

    def __init__(self, values: Array, axis: Array) -> None:
        self.values, self.axis = values, axis
        self._kept: dict[Hashable, Array] = {}

    def __reduce__(self) -> tuple[type, tuple[Array, Array]]:
        return Workspace, (self.values, self.axis)  # Another process works out its own.

    def run(
        self, jobs: Sequence[Callable[["Problem"], Result]], problem: "Problem", label: str
    ) -> list[Result]:
        """Return each job's result on `problem`, in order."""
        return spread(lambda job: job(problem), jobs, label)

    def shared(self, key: Hashable, compute: Callable[[], Array]) -> Array:
        """Return `compute()`, remembered under `key` while there is room."""
        if (found := self._kept.get(key)) is None:
            found = compute()
            found.flags.writeable = False
            if sum(kept.nbytes for kept in list(self._kept.values())) > _CACHE_BYTES:
                self._kept.clear()
            self._kept[key] = found
        return found


@dataclass(frozen=True, eq=False)
class Trial:
    """Candidates that differ in one setting, simplest first, and their held-out predictions."""

    family: str
    candidates: Sequence[Candidate]
    predicted: Array
    """(candidates, n)"""
    member: Member | None = None
    """The only candidate fitted to all rows, if its fit needs more than `Candidate.fit` knows."""

    def errors(self, y: Array) -> Array:
        """Return each candidate's RMSECV."""
        return np.asarray(np.sqrt(np.mean((self.predicted - y) ** 2, axis=1)))

    @property
    def chain(self) -> Chain:
        return self.candidates[0].steps

    def best(self, y: Array) -> Candidate:
        return self.candidates[int(self.errors(y).argmin())]


def as_trials(found: Trial | list[Trial]) -> list[Trial]:
    return found if isinstance(found, list) else [found]


@dataclass(frozen=True, eq=False)
class Problem:
    """The `rows` of a workspace that calibrate one target; `y` and `groups` go with them."""

    workspace: Workspace
    rows: Indices
    y: Array
    groups: Indices
    options: Options = field(default_factory=Options)
    scans: Indices | None = None
    """A number that rows share if they are known to be scans of one sample."""
    batches: Batches | None = None
    """Why the groups are whole lots or periods, if the build found that they must be."""

    def take(self, rows: Indices) -> Self:
        groups = renumbered(self.groups[rows])
        scans = None if self.scans is None else self.scans[rows]
        return replace(self, rows=self.rows[rows], y=self.y[rows], groups=groups, scans=scans)

    def thinned(self, most: int) -> Self:
        """Return at most about `most` rows, for a quick comparison on default folds."""
        every = -(-len(self.y) // most)
        if every == 1:
            return self
        rows = np.sort(np.argsort(self.groups, kind="stable")[::every])
        return replace(self.take(rows), options=replace(self.options, folds=None))

    @property
    def axis(self) -> Array:
        return self.workspace.axis

    @property
    def group_count(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def samples(self) -> int:
        """The number of samples, with replicates counted once."""
        return int(self.sample_numbers.max()) + 1

    @property
    def evidence(self) -> float:
        """The number of independent samples: a batch counts for more than one, but not for all."""
        return math.sqrt(self.group_count * self.samples)

    @cached_property
    def sample_numbers(self) -> Indices:
        """Each row's sample. A group may be one sample's replicates, or a batch of many."""
        within = self.y - group_means(self.y, self.groups)[self.groups]
        if self.scans is None or within.var() <= _SAME_SAMPLE * self.y.var():
            return self.groups
        return renumbered(self.scans)

    @property
    def against_chance(self) -> float:
        """The `evidence`, but less where the target and the errors both go by lot."""
        if self.batches is None or self.batches.kind == "dates":
            return self.evidence
        between = group_means(self.y, self.groups)[self.groups].var() / self.y.var()
        return min(self.evidence, self.batches.independent(float(between)))

    @property
    def error_df(self) -> float:
        """The degrees of freedom of the cross-validated error."""
        return (self.batches.independent() if self.batches else self.evidence) - 1

    @property
    def latest_error(self) -> float:
        """For drifting samples, the error of answering the latest reference values."""
        return self.batches.latest_error if self.batches else math.inf

    @property
    def drift_allowance(self) -> float:
        """The error for later dates, over the error that the folds show."""
        return self.batches.drift_allowance if self.batches else 1.0

    @cached_property
    def values(self) -> Array:
        everything = self.workspace.values
        return everything if self.rows.size == len(everything) else everything[self.rows]

    @cached_property
    def folds(self) -> Partition:
        scheme = self.options.folds
        if scheme is None or isinstance(scheme, int | str):
            return make_folds(self.groups, scheme, self.options.seed)
        return own_folds(np.asarray(scheme)[self.rows], self.rows.size)

    @cached_property
    def few_folds(self) -> Partition:
        many = len(self.folds) > _MOST_FOLD_MODELS
        return Partition(self.folds.codes % 10) if many else self.folds

    @cached_property
    def factors(self) -> int:
        """The most factors worth trying."""
        return max(1, min(self.options.max_factors, self.few_folds.fewest_training - 2))

    def key(self, chain: Chain) -> Hashable:
        learns = bool(split_learning(chain)[1])
        return self.rows.tobytes(), learns and self.y.tobytes(), identity(chain)

    def treated(self, chain: Chain) -> Array:
        """Return the centred spectra under `chain`, fitted on all rows; kept for other trials."""

        def treat() -> Array:
            values = fit_chain(chain, self.values, self.axis, self.y)[1]
            out = None if np.may_share_memory(values, self.values) else values
            return np.asarray(np.subtract(values, column_means(values), out=out))

        return self.workspace.shared(self.key(chain), treat)

    def run(self, jobs: Iterable["Job"], label: str = "", light: bool = False) -> list[Trial]:
        """Return the trials of all `jobs`, in order. `light` jobs are of plain PLS."""
        if light and self.values.size < _WORTH_SHARING:
            done = [job(self) for job in jobs]
        else:
            done = self.workspace.run(list(jobs), self, label)
        return [trial for each in done for trial in as_trials(each)]

    def refitted(self, candidate: Candidate) -> Array:
        """Return held-out predictions (n,) by the plain way: a whole new fit for each fold."""
        fixed, learning = split_learning(candidate.steps)
        _, values, axis = fit_chain(fixed, self.values, self.axis)
        rest = Candidate(learning, candidate.recipe, candidate.transform)
        predicted = np.empty(len(self.y))
        for training, held in self.few_folds.splits():
            member = rest.fit(values[training], axis, self.y[training])
            predicted[held] = member.predict(Treatments(values[held], axis))
        return predicted


Job: TypeAlias = Callable[[Problem], Trial | list[Trial]]
