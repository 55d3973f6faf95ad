"""Lots, sites and dates: whether a model errs more on a new one than ordinary folds show.

Any column may mark them, whatever its heading. A quick model is cross-validated with whole
batches held out, and again with folds of the same sizes drawn at random.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from calibrant.crossval.folds import DEFAULT_COUNT, link
from calibrant.crossval.likeness import Likeness, Proposal, interval_means, shapes
from calibrant.crossval.replicates import first_rows, group_means, renumbered
from calibrant.frozen import Array, Indices, Mask
from calibrant.kernels.distances import squared_distances
from calibrant.kernels.parallel import evenly
from calibrant.kernels.partition import Partition
from calibrant.kernels.pls_folds import cross_validate_pls

PERIODS = 6
"""Dated samples are held out in this many consecutive periods."""

_FEWEST_SAMPLES = 15
_FEWEST_BATCHES = 3
_MOST_SAMPLES = 500
_INTERVALS, _LANDMARKS, _FACTORS = 128, 64, 15
_DRAWS = (1, 4, 16)
_LATEST = 3
_CAPPED = 0.97
_NEAR_BEST = 1.15
_RAISED = 1.15
"""Batches matter if holding them out raises the error this many times, and beyond chance."""

_BEYOND_CHANCE, _USUAL_SD = 3.5, 0.45
"""In SDs of the logarithm of the error over random folds; and that SD times the root of n."""

_MOST_LEVELS = 10
"""A label with more values than this is no dose level or grade."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Batches:
    """Groups of samples that are held out whole, with the quick model's errors that show why."""

    column: str | None
    """None if the ids or the reference values show them."""
    kind: Literal["lots", "dates", "stems", "levels"]
    numbers: Indices
    """Each sample's batch."""
    times: Array | None = None
    """Each sample's time, for dates."""
    mixed_error: float = np.nan
    new_error: float = np.nan
    """For a new batch, or for later dates."""
    drift_allowance: float = 1.0
    """The error for later dates over that for periods, most of which lie between other dates."""
    latest_error: float = np.inf
    """For dates: the error of answering the latest reference values, without any spectrum."""

    def take(self, samples: Indices) -> Self:
        times = None if self.times is None else self.times[samples]
        return replace(self, numbers=self.numbers[samples], times=times)

    @property
    def count(self) -> int:
        return int(self.numbers.max()) + 1

    def independent(self, between: float = 1.0) -> float:
        """Return how many independent samples these are worth, as a batch shares part of its error.

        This is their number over the design effect (Kish 1965, Survey Sampling, Wiley). For a
        regression, give the share of the target's variance that lies `between` the batches.
        """
        shared = between * max(0.0, 1 - (self.mixed_error / self.new_error) ** 2)
        return self.numbers.size / (1 + (self.numbers.size / self.count - 1) * shared)

    @property
    def name(self) -> str:
        kinds = {
            "lots": f"values of '{self.column}'",
            "dates": f"periods of '{self.column}'",
            "stems": "stems of the ids",
            "levels": "reference values",
        }
        return f"the {self.count} {kinds[self.kind]}"


class _QuickModel:
    """PLS on the spectra, on their shapes, and on their nearness to some landmark spectra.

    The last stands for the flexible models, which gain most from a sample's near neighbours.
    """

    def __init__(self, values: Array, y: Array) -> None:
        self.values, self.y = values, y

    @cached_property
    def _forms(self) -> list[Array]:
        plain = self.values / (np.abs(self.values).max() or 1.0)
        shaped = shapes(plain)
        forms = [each - each.mean(axis=0) for each in (plain, shaped)]
        distances = np.sqrt(squared_distances(forms[1], forms[1][evenly(len(plain), _LANDMARKS)]))
        return [*forms, np.exp(-distances / (distances.mean() or 1.0))]

    def _squares(self, rows: Indices, folds: Indices) -> Array:
        """Return the held-out squared errors (models, rows)."""
        y, partition, predicted = self.y[rows], Partition(renumbered(folds)), []
        for form in self._forms:
            x = form[rows]
            count = max(1, min(_FACTORS, partition.fewest_training - 2, x.shape[1]))
            own = cross_validate_pls(x, y[:, None], partition, count)[0][..., 0]
            predicted.append(own[np.minimum(np.arange(_FACTORS), count - 1)])
        return np.asarray((np.concatenate(predicted) - y) ** 2)

    def squares(self, folds: Indices) -> Array:
        return self._squares(np.arange(folds.size), folds)

    def later_squares(self, periods: Indices) -> Array:
        """Return those of each period of the later half, when predicted from the ones before it."""
        parts = []
        for period in range(_first_later(periods), periods.max() + 1):
            rows = np.flatnonzero(periods <= period)
            held = periods[rows] == period
            # The earlier rows are split only so that every fold has rows to train on.
            folds = np.where(held, 0, 1 + np.arange(rows.size) % 2)
            parts.append(self._squares(rows, folds)[:, held])
        return np.hstack(parts)


def _first_later(periods: Indices) -> int:
    return max(2, (int(periods.max()) + 1) // 2)


@dataclass(frozen=True, eq=False)
class _Comparison:
    """Squared errors (models, rows) with batches held out, and with each draw of random folds."""

    whole: Array
    at_random: Sequence[Array]
    floor: float
    """An error this small is rounding."""

    @cached_property
    def models(self) -> Mask:
        """Those that ordinary folds would choose among. Their mean is steadier than the best."""
        errors = np.mean([each.mean(axis=1) for each in self.at_random], axis=0)
        return np.asarray(errors <= _NEAR_BEST**2 * errors.min())

    def _error(self, squares: Array) -> float:
        # The few largest errors are capped, since an outlier's depends much on its fold.
        squares = squares[self.models]
        capped = np.minimum(squares, np.quantile(squares, _CAPPED, axis=1, keepdims=True))
        return float(np.exp(np.log(np.sqrt(capped.mean(axis=1)) + self.floor).mean()))

    @property
    def error(self) -> float:
        return self._error(self.whole)

    @property
    def mixed_error(self) -> float:
        return float(np.mean(list(map(self._error, self.at_random))))

    @property
    def ratio(self) -> float:
        return self.error / self.mixed_error

    def is_raised(self, n: float) -> bool:
        """Say whether the error is raised, by more than chance does among `n` samples."""
        logs = np.log(list(map(self._error, self.at_random)))
        # A few draws can agree by luck, so their SD is never taken to be less than is usual.
        # Among few batches they vary widely, and then it is enough to be well above them all.
        chance = min(_BEYOND_CHANCE * logs.std(ddof=1), logs.max() - logs.mean() + np.log(_RAISED))
        least = _BEYOND_CHANCE * _USUAL_SD / np.sqrt(n)
        return bool(np.log(self.ratio) > max(np.log(_RAISED), chance, least))


def _follows_target(numbers: Indices, y: Array) -> bool:
    """Say whether a few levels divide the range of `y` among them, as doses and grades do."""
    levels = range(numbers.max() + 1)
    if len(levels) > _MOST_LEVELS:
        return False
    ends = np.array([np.quantile(y[numbers == level], [0.1, 0.9]) for level in levels])
    covered = (ends[:, :1] <= y) & (y <= ends[:, 1:]) & (np.array(levels)[:, None] != numbers)
    squares, ranks = (y - y.mean()) ** 2, np.searchsorted(np.sort(y), y).astype(float)
    # Ranks show it where the values are skewed.
    explained = max(group_means(each, numbers)[numbers].var() / each.var() for each in (y, ranks))
    return bool(explained > 0.6 and squares[~covered.any(axis=0)].sum() > squares.sum() / 2)


def _tested_rows(numbers: Indices) -> Indices:
    """Return a bounded number of samples, with several from each batch that has any."""
    if numbers.size <= _MOST_SAMPLES:
        return np.arange(numbers.size)
    rng, count = np.random.default_rng(0), int(numbers.max()) + 1
    batches = rng.permutation(count)[: _MOST_SAMPLES // min(8, -(-numbers.size // count))]
    rows = np.flatnonzero(np.isin(numbers, batches))
    return np.sort(rng.permutation(rows)[:_MOST_SAMPLES])


def _only_recognised(found: _Comparison, numbers: Indices, values: Array, y: Array) -> bool:
    """Say whether the model only recognises the levels, and measures nothing within or between."""
    within = np.std(y - group_means(y, numbers)[numbers])
    by_level = np.sort(group_means(found.whole[found.models].mean(axis=0), numbers))
    # One level far from the others cannot be predicted from them, even by a sound model.
    between = min(found.error, 1.5 * np.sqrt(by_level[:-1].mean()))
    if between <= 0.85 * y.std() or found.mixed_error <= 0.8 * within:
        return False
    # Grades differ in the target alone; sites differ in more.
    levels = Proposal(numbers)
    likeness = Likeness(values, np.arange(y.size), y[:, None], None)
    return min(map(levels.share_nearer, likeness.beyond_references(levels.sizes.size))) < 0.37


def _tested(batches: Batches, values: Array, y: Array, units: Indices) -> Batches | None:
    """Return the batches with their errors, if they matter. Random folds keep `units` whole."""
    rows = _tested_rows(batches.numbers)
    numbers, units, y = renumbered(batches.numbers[rows]), renumbered(units[rows]), y[rows]
    model, folds = _QuickModel(values[rows], y), numbers % DEFAULT_COUNT
    if not np.ptp(y) or Partition(folds).fewest_training < 5:
        return None
    rng, floor = np.random.default_rng(0), 1e-6 * y.std()
    draws = [rng.permutation(folds[first_rows(units)])[units] for _ in range(_DRAWS[-1])]
    dated = batches.kind == "dates"
    later = dated and all(np.sum(each < _first_later(folds)) > 7 for each in (folds, *draws))
    tests = [model.squares, model.later_squares] if later else [model.squares]
    compared = [_Comparison(test(folds), [], floor) for test in tests]
    # Most columns are harmless, and a few draws show that.
    for start, stop in pairwise((0, *_DRAWS)):
        compared = [
            replace(each, at_random=[*each.at_random, *map(test, draws[start:stop])])
            for each, test in zip(compared, tests, strict=True)
        ]
        if max(each.ratio for each in compared) < _RAISED ** (0.5 if start == 0 else 0.9):
            return None
    found, last = compared[0], compared[-1]
    if not (found.is_raised(len(y)) or (later and last.is_raised(len(y) / PERIODS))):
        return None
    allowance = max(1.0, last.ratio / found.ratio)
    if (
        not dated
        and _follows_target(numbers, y)
        and not _only_recognised(found, numbers, model.values, y)
    ):
        return None
    mixed, new = found.mixed_error, found.error * allowance
    return replace(batches, mixed_error=mixed, new_error=new, drift_allowance=allowance)


def _latest_error(batches: Batches, y: Array) -> float:
    """Return the error of answering, throughout each period, the last values before it."""
    if batches.times is None:
        return np.inf
    order = np.argsort(batches.times, kind="stable")
    y, periods = y[order], np.maximum.accumulate(batches.numbers[order])
    parts = np.split(y, np.flatnonzero(np.diff(periods)) + 1)
    errors = [later - earlier[-_LATEST:].mean() for earlier, later in pairwise(parts)]
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2))) if errors else np.inf


def _periods(times: Array) -> Indices:
    """Number consecutive periods of about equal size. Equal times share one."""
    earlier = np.searchsorted(np.sort(times), times)
    return renumbered(earlier * PERIODS // times.size)


def proposed_batches(
    labels: Mapping[str, Sequence[str]], times: Mapping[str, Array], samples: Indices
) -> Iterator[Batches]:
    """Yield the ways in which columns, with a cell or a time for each row, divide the samples."""
    heads = first_rows(samples)
    for name, cells in labels.items():
        codes = link(samples.size, [cells])
        # A label that differs among a sample's scans, such as the instrument, marks no batch.
        if np.mean(codes == codes[heads][samples]) >= 0.8:
            yield Batches(column=name, kind="lots", numbers=renumbered(codes[heads]))
    for name, own in times.items():
        if np.mean(dated := ~np.isnan(own := own[heads])) >= 0.8:
            # A sample without a date is taken to be as old as the one before it in the file.
            own = own[np.maximum.accumulate(np.where(dated, np.arange(own.size), dated.argmax()))]
            yield Batches(column=name, kind="dates", numbers=_periods(own), times=own)


def find_batches(
    values: Array, y: Array, samples: Indices, groups: Indices, proposals: Sequence[Batches]
) -> Batches | None:
    """Return the proposal that raises the error most, if any does.

    `values`, `y`, `samples` and `groups` go with the rows; `groups` are those that already stay
    in one fold, and hold whole samples.
    """
    heads = first_rows(samples)
    units, distinct = groups[heads], dict[tuple[bool, bytes], Batches]()
    for each in proposals:
        # A group that has samples in several batches goes with its first one.
        numbers = renumbered(each.numbers[first_rows(units)])
        sizes = np.bincount(numbers)
        shared = sizes[sizes > 1].sum() >= numbers.size / 2 and sizes.max() < 0.8 * numbers.size
        if sizes.size >= _FEWEST_BATCHES and shared:
            key = each.kind == "dates", link(numbers.size, [numbers.tolist()]).tobytes()
            distinct.setdefault(key, replace(each, numbers=numbers[units]))
    if not distinct or heads.size < _FEWEST_SAMPLES:
        return None
    means, y = group_means(interval_means(values, _INTERVALS), samples), group_means(y, samples)
    found = filter(None, (_tested(each, means, y, units) for each in distinct.values()))

    def precedence(batches: Batches) -> tuple[bool, bool, float]:
        level = batches.kind != "dates" and _follows_target(batches.numbers, y)
        return not level, batches.column is not None, batches.new_error / batches.mixed_error

    best = max(found, key=precedence, default=None)
    return replace(best, latest_error=_latest_error(best, y)) if best else None
