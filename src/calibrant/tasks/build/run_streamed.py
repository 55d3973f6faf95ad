"""`calibrant.build_streamed`: a linear calibration from more rows than the memory holds."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, cast

import numpy as np

from calibrant.crossval.samples import IDS_ONLY, Samples, find_samples, is_ids_only
from calibrant.errors import DataError, listing, naming
from calibrant.io.account import Account
from calibrant.io.arguments import as_names
from calibrant.io.chunks import read_chunks
from calibrant.io.model_file import Provenance
from calibrant.options import takes
from calibrant.progress import track
from calibrant.search.calibrate import calibrate
from calibrant.search.families import chosen_families
from calibrant.search.options import Options
from calibrant.search.problem import Workspace
from calibrant.search.streamed import FAMILIES, Accumulator, StreamedRows, Subsample
from calibrant.spectra import Source, Spectra
from calibrant.tasks.build.grouping import Grouping, batch_columns, columns_used, remembered
from calibrant.tasks.build.inputs import (
    first_steps,
    problem_of,
    recorded,
    shared_search,
    units_by_target,
    with_targets,
)
from calibrant.tasks.build.options import StreamedOptions
from calibrant.tasks.build.result import StreamedBuild
from calibrant.tasks.build.stream_grouping import BatchKeys, sample_names
from calibrant.tasks.class_labels import holds_labels
from calibrant.tasks.columns import ChunkAccounts, also_using, headings_of, with_headings

Chunks: TypeAlias = Callable[[], Iterable[Spectra]]

MOST_FOLDS = 50


def _filled(names: Sequence[str], others: Any) -> Any:
    """Return `names` as an array, with `others` in place of the empty ones."""
    own = np.array(names, dtype=object)
    return np.where(own == "", others, own)


class _Stream:
    """The data, read as often as it is gone through. A chunk gives one part per target."""

    def __init__(self, chunks: Chunks, options: StreamedOptions) -> None:
        self.chunks, self.options, self.group = chunks, options, options.group
        self.accounts, self.account = ChunkAccounts(options, None, "target", "group"), Account()
        self.rows = self.count = 0
        self.sources: dict[Source, None] = {}
        self.first: Spectra
        self.samples: Samples
        """Of the first chunk."""
        self.targets: tuple[str, ...] = ()
        self.columns: list[str] = []
        """Those that may mark batches."""

    def __len__(self) -> int:
        """The number of chunks, once they have been read."""
        return self.count

    def __iter__(self) -> Iterator[list[StreamedRows]]:
        before, self.rows = self.rows, 0
        for place, chunk in enumerate(self.chunks(), 1):
            if not isinstance(chunk, Spectra):
                raise DataError(f"A chunk must be Spectra, not {type(chunk).__name__}.")
            chunk, account = self.accounts.of(chunk)
            self.account |= account
            if not self.targets:
                named = with_headings(self.options, headings_of(chunk), "target", "group")
                self.first, self.targets = with_targets(chunk, as_names(named.target))
                if labels := [t for t in self.targets if holds_labels(chunk.labels.get(t, ()))]:
                    raise DataError(f"'{labels[0]}' holds classes. Build it without `stream`.")
                self.group = named.group
                self.samples = find_samples(chunk, self.targets, self.group)
                self.columns = sorted(set().union(*batch_columns(chunk, self.targets)))
            yield self._parts(chunk)
            self.count, self.rows = max(self.count, place), self.rows + len(chunk)
            self.sources |= dict.fromkeys(chunk.sources)
        if before and self.rows != before:
            raise DataError(
                f"{self.first.name} had {before} spectra when first read, and {self.rows} the "
                "second time. Build from data that does not change meanwhile."
            )
        if not self.rows:
            raise DataError("There are no spectra. Give files, or a function that yields chunks.")

    def _parts(self, chunk: Spectra) -> list[StreamedRows]:
        first, ids = self.first, np.array(chunk.ids, dtype=object)
        values = chunk.on_axis(first.axis, first.unit, first.signal, owner=first.name)
        if np.any(np.diff(first.axis) < 0):
            values = values[:, np.argsort(first.axis)]
        samples = _filled(sample_names(chunk, self.targets, self.samples), ids)
        keys = _filled(chunk.label(self.group), samples) if self.group else samples
        labels = np.full((len(chunk), len(self.columns)), "", dtype=object)
        for place, name in enumerate(self.columns):
            labels[:, place] = chunk.labels.get(name, "")
        names = ids, samples, keys, labels, self.rows + np.arange(len(chunk))
        whole = [StreamedRows(values, chunk.reference(t), *names) for t in self.targets]
        return [b.take(~np.isnan(b.y)) if np.isnan(b.y).any() else b for b in whole]


def _subsamples(stream: _Stream, seed: int) -> list[Subsample]:
    subsamples: list[Subsample] = []
    for parts in stream:
        subsamples = subsamples or [Subsample(seed) for _ in parts]
        for subsample, part in zip(subsamples, parts, strict=True):
            subsample.add(part)
    return subsamples


def _after_pilot(
    subsample: Subsample, stream: _Stream, target: str, options: Options, keep_outliers: bool
) -> tuple[Accumulator, BatchKeys | None]:
    """Search the subsample, and return what takes in all the rows."""
    drawn, options = subsample.drawn(), replace(options, subsampled=not subsample.is_most)
    like, columns = stream.first, stream.columns
    if not drawn.y.size:
        raise DataError(f"{like.name} has no reference value of '{target}'. Name another column.")
    spectra = replace(
        like,
        values=drawn.values,
        axis=np.sort(like.axis),
        ids=drawn.samples.tolist(),
        references={target: drawn.y},
        labels={name: tuple(cells) for name, cells in zip(columns, drawn.labels.T, strict=True)},
    )
    samples = find_samples(spectra, [target], IDS_ONLY if is_ids_only(like, stream.group) else None)
    grouping = Grouping(
        spectra, samples, drawn.keys.tolist(), *batch_columns(like, stream.targets), False
    )
    problem = problem_of(Workspace(drawn.values, spectra.axis), grouping, target, (), options)
    pilot = calibrate(problem, target, like.unit, range(len(spectra)) if keep_outliers else ())
    batches = BatchKeys.of(problem, drawn, columns)
    return Accumulator(pilot, batches.keyed(drawn) if batches else drawn, keep_outliers), batches


def _accumulate(stream: _Stream, sums: Sequence[tuple[Accumulator, BatchKeys | None]]) -> None:
    for parts in track(cast("Collection[list[StreamedRows]]", stream), "Summing cross-products"):
        for (own, batches), part in zip(sums, parts, strict=True):
            if part.y.size:
                with naming(stream.first.name, part.ids):
                    own.add(batches.keyed(part) if batches else part)


@takes(StreamedOptions)
def build_streamed(options: StreamedOptions) -> StreamedBuild:
    """Build one linear equation per target, in memory that does not grow with the rows.

    Returns
    -------
    StreamedBuild
        Its `model` is None if no target has a usable model.

    Examples
    --------
    >>> calibrant.build_streamed("train.csv", "fat", preprocess="snv").model.targets
    ('fat',)
    """
    data, folds, keep_outliers = options.data, options.folds, options.keep_outliers
    if isinstance(data, Iterator):
        raise DataError("The data is read twice. Give files, or a function that yields the chunks.")
    if folds is not None and not (str(folds).isdecimal() and 2 <= int(folds) <= MOST_FOLDS):
        raise DataError(f"Cannot stream with the folds '{folds}'. Give 2 to {MOST_FOLDS}.")
    families = chosen_families(options.families or "pls", single=True, named=False)
    if others := set(families) - set(FAMILIES):
        raise DataError(f"{listing(others)} cannot be streamed. Choose from {listing(FAMILIES)}.")
    search = replace(
        shared_search(options), families=families, single=True, folds=folds and int(folds)
    )
    chunks = data if callable(data) else partial(read_chunks, data)
    stream = _Stream(chunks, options)
    subsamples, like, targets = _subsamples(stream, options.seed), stream.first, stream.targets
    search = replace(search, first=first_steps(like, options))
    unit_of = units_by_target(like, targets, options.units)
    sums = [
        _after_pilot(subsample, stream, name, search, keep_outliers)
        for subsample, name in zip(subsamples, targets, strict=True)
    ]
    _accumulate(stream, sums)
    builds = [
        own.finished(stream.rows - subsample.seen, unit_of.get(name))
        for (own, _), subsample, name in zip(sums, subsamples, targets, strict=True)
    ]
    more = {"streamed": True, "kept": "all outliers" if keep_outliers else None}
    settings = recorded(targets, stream.group, search.folds, search) | more
    problems = [each.found.problem for each in builds]
    settings |= remembered(like, stream.group, stream.samples, problems)
    return StreamedBuild(
        account=also_using(stream.account, columns_used(stream.samples, problems)),
        data=like,
        builds=builds,
        provenance=Provenance.of(stream.sources, settings),
    )
