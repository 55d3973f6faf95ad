"""Which rows of a build stay in one fold: a sample's scans, the user's groups, and batches."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np

from calibrant.crossval.batches import Batches, find_batches, proposed_batches
from calibrant.crossval.folds import link
from calibrant.crossval.id_stems import proposed_stems
from calibrant.crossval.replicates import first_rows
from calibrant.crossval.samples import (
    IDS_ONLY,
    REPLICATES,
    Samples,
    find_samples,
    is_ids_only,
)
from calibrant.errors import DataError
from calibrant.frozen import Array, Indices
from calibrant.io.dates import as_dates, holds_dates
from calibrant.io.model_file import SAMPLE_COLUMN
from calibrant.io.words import means
from calibrant.preprocess.chain import apply_chain
from calibrant.search.problem import Problem
from calibrant.spectra import Spectra

_FEWEST_STEMS = 6
"""Fewer stems than this name kinds of sample, of which new ones are not expected."""

_MOSTLY_TIED = 0.8


def _may_mark_lots(spectra: Spectra, name: str) -> bool:
    """Say whether a column holds codes, and not measurements or the settings of a design."""
    if name not in spectra.references or means(name, "lot", "site", "year", "date"):
        return True
    values = np.unique(spectra.references[name][~np.isnan(spectra.references[name])])
    steps = np.diff(values)
    settings = (
        steps.size and steps.min() > 1 and values[-1] < 1000 and not np.any(steps % steps.min())
    )
    return not (np.any(values % 1) or settings)


def times_in(cells: Sequence[str]) -> Array | None:
    """Return dates as seconds, or day numbers as they are; NaN for a cell that is neither."""
    dated = {cell: holds_dates([cell]) for cell in set(cells)}
    if (dates := as_dates([cell if dated[cell] else "" for cell in cells])) is not None:
        return np.where(np.isnat(dates), np.nan, dates.astype("datetime64[s]").astype(float))
    with suppress(ValueError):
        return np.array([cell.replace(",", ".") or "nan" for cell in cells], dtype=float)
    return None


def batch_columns(spectra: Spectra, targets: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the columns that may mark lots, and those that may hold dates."""
    names = [name for name in spectra.labels if name not in targets]
    lots = [name for name in names if _may_mark_lots(spectra, name)]
    return lots, [n for n in names if means(n, "date") or holds_dates(spectra.label(n))]


def given_groups(
    spectra: Spectra, group: str | Sequence[str] | None
) -> tuple[str | None, Sequence[str]]:
    """Return the column, if `group` names one, and the user's group for each row, if any."""
    if isinstance(group, str):
        return group, spectra.label(group)
    if group is not None and len(group) != len(spectra):
        raise DataError(f"There are {len(group)} group labels for {len(spectra)} spectra.")
    return None, group or ()


def columns_used(samples: Samples, problems: Iterable[Problem]) -> dict[str, list[str | None]]:
    """Return, by their meaning, the columns in which a build has found samples and batches."""
    found = [each.batches for each in problems if each.batches]
    return {
        REPLICATES: [samples.column],
        "date": [each.column for each in found if each.kind == "dates"],
        "batch": [each.column for each in found],
    }


def remembered(
    spectra: Spectra, group: object, samples: Samples, problems: Iterable[Problem]
) -> dict[str, Any]:
    """Return what a model's provenance keeps of the grouping."""
    ids_only = isinstance(group, str) and is_ids_only(spectra, group)
    batches = (each.batches for each in problems if each.batches)
    return {
        SAMPLE_COLUMN: IDS_ONLY if ids_only else samples.column,
        "replicates found by": samples.evidence or None,
        "held out whole": list(dict.fromkeys(each.name for each in batches)) or None,
    }


@dataclass(frozen=True, eq=False)
class Grouping:
    """What is known of all rows of `spectra`, before any target's rows are chosen."""

    spectra: Spectra
    samples: Samples
    given: Sequence[str]
    """The user's group for each row, if any."""
    lot_columns: Sequence[str]
    date_columns: Sequence[str]
    from_ids: bool = True
    """Whether batches may also be read from the ids and the reference values."""

    @classmethod
    def of(
        cls, spectra: Spectra, targets: Sequence[str], group: str | Sequence[str] | None
    ) -> Self:
        column, given = given_groups(spectra, group)
        columns = batch_columns(spectra, targets)
        samples = find_samples(spectra, targets, column)
        return cls(spectra, samples, given, *columns, not is_ids_only(spectra, column))

    def whole_samples(self, rows: Collection[int]) -> set[int]:
        """Return `rows` with all other scans and copies of their samples."""
        numbers = self.samples.numbers
        return set(np.flatnonzero(np.isin(numbers, numbers[list(rows)])).tolist())

    def of_rows(self, rows: Indices) -> tuple[Indices, Indices]:
        """Return the samples of `rows`, and the groups that must stay in one fold."""
        samples = self.samples.numbers[rows].tolist()
        given = [self.given[row] for row in rows.tolist()] if self.given else []
        return link(rows.size, [samples]), link(rows.size, [samples, given])

    @cached_property
    def _proposals(self) -> list[Batches]:
        spectra, numbers = self.spectra, self.samples.numbers
        labels = {n: spectra.label(n) for n in self.lot_columns}
        times = {
            n: own for n in self.date_columns if (own := times_in(spectra.label(n))) is not None
        }
        found = list(proposed_batches(labels, times, numbers))
        if self.from_ids:
            ids = [spectra.ids[row] for row in first_rows(numbers).tolist()]
            stems = (link(len(ids), [own]) for _, own in proposed_stems(ids, lots=True))
            lots = (codes for codes in stems if _FEWEST_STEMS <= codes.max() + 1 <= len(ids) / 2)
            found += [Batches(column=None, kind="stems", numbers=n) for n in islice(lots, 3)]
        return found

    def with_batches(self, problem: Problem) -> Problem:
        """Return the problem with whole batches as its groups, if they raise the error."""
        folds, samples = problem.options.folds, problem.scans
        if samples is None or not isinstance(folds, int | str | None):
            return problem
        heads = first_rows(samples)
        own = self.samples.numbers[problem.rows[heads]]
        proposals = [each.take(own) for each in self._proposals]
        levels = np.unique(problem.y[heads], return_inverse=True)[1]
        # Replicates that are too unlike to be found may still help to predict one another.
        sizes = np.bincount(levels)
        even = np.mean(sizes[levels] > 1) >= _MOSTLY_TIED and sizes.max() <= 4 * sizes.mean()
        if self.from_ids and even:
            proposals.append(Batches(column=None, kind="levels", numbers=levels))
        if not proposals:
            return problem
        values = apply_chain(problem.options.first, problem.values, problem.axis)[0]
        batches = find_batches(values, problem.y, samples, problem.groups, proposals)
        if batches is None:
            return problem
        count = str(folds).rpartition(":")[2]
        if count.isdecimal() and int(count) > batches.count:
            problem = replace(problem, options=replace(problem.options, folds=None))
        return replace(problem, groups=batches.numbers[samples], batches=batches)
