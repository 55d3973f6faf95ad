"""`calibrant.build_streamed`: a linear calibration from more rows than the memory holds."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, TypeAlias, cast

import msgspec
import numpy as np

from calibrant.errors import DataError, listing, naming
from calibrant.frozen import Array, Indices
from calibrant.io.model_file import Provenance
from calibrant.io.output import Columns, write_table, write_table_parts
from calibrant.io.read import Paths, read_chunks
from calibrant.preprocess.chain import as_chain, describe, fit_chain, split_learning
from calibrant.progress import track
from calibrant.report.build_streamed import streamed_sections, streamed_verdict
from calibrant.report.page import Page, Verdict
from calibrant.search.built import written
from calibrant.search.calibrate import calibrate
from calibrant.search.options import Options, chosen_families
from calibrant.search.problem import Workspace
from calibrant.search.streamed import FAMILIES, Accumulator, Streamed, hashed
from calibrant.spectra import Source, Spectra
from calibrant.validation.folds import fingerprints
from calibrant.workflows.arguments import as_names
from calibrant.workflows.build import MOST_FACTORS
from calibrant.workflows.build_input import first_steps, problem_of, with_targets
from calibrant.workflows.model import Model
from calibrant.workflows.results import Outcome

Chunks: TypeAlias = Callable[[], Iterable[Spectra]]

SUBSAMPLE = 3000
MOST_FOLDS = 50


@dataclass(frozen=True, eq=False)
class _Rows:
    """Those of a chunk's spectra that have one target's reference value."""

    values: Array
    y: Array
    ids: Any
    keys: Any
    """What names a row's sample: its group, or else its id. Both are arrays of text."""
    numbers: Indices
    """Places in the stream."""

    def take(self, rows: Any) -> "_Rows":
        return _Rows(*(column[rows] for column in vars(self).values()))


class _Stream:
    """The data, read as often as it is gone through."""

    def __init__(self, chunks: Chunks, target: str | Sequence[str], group: str | None) -> None:
        self.chunks, self.target, self.group = chunks, target, group
        self.rows = self.count = 0
        self.sources: dict[Source, None] = {}
        self.first: Spectra
        self.targets: tuple[str, ...] = ()

    def __len__(self) -> int:
        """The number of chunks, once they have been read."""
        return self.count

    def __iter__(self) -> Iterator[list[_Rows]]:
        self.rows = 0
        for place, chunk in enumerate(self.chunks(), 1):
            self.count = max(self.count, place)
            if not isinstance(chunk, Spectra):
                raise DataError(f"A chunk must be Spectra, not {type(chunk).__name__}.")
            if not self.targets:
                self.first, self.targets = with_targets(chunk, as_names(self.target))
            first, ids = self.first, np.array(chunk.ids, dtype=object)
            values = chunk.on_axis(first.axis, first.unit, first.signal, owner=first.name)
            if np.any(np.diff(first.axis) < 0):
                values = values[:, np.argsort(first.axis)]
            keys = np.array(chunk.label(self.group), dtype=object) if self.group else ids
            keys, numbers = np.where(keys == "", ids, keys), self.rows + np.arange(len(chunk))
            self.rows += len(chunk)
            self.sources |= dict.fromkeys(chunk.sources)
            parts = [_Rows(values, chunk.reference(t), ids, keys, numbers) for t in self.targets]
            yield [p.take(~np.isnan(p.y)) if np.isnan(p.y).any() else p for p in parts]
        if not self.rows:
            raise DataError("There are no spectra. Give files, or a function that yields chunks.")


class _Subsample:
    """The rows with the lowest random draws so far, in the order of the stream."""

    def __init__(self, seed: int) -> None:
        self.rng, self.ceiling, self.seen = np.random.default_rng(seed), 1.0, 0
        self.parts: list[_Rows] = []
        self.draws: list[Array] = []

    def add(self, rows: _Rows) -> None:
        draws = self.rng.random(len(rows.y))
        self.seen += draws.size
        if (low := draws < self.ceiling).any() or not self.parts:
            self.parts.append(rows.take(low))
            self.draws.append(draws[low])
            if sum(map(len, self.draws)) > 2 * SUBSAMPLE:
                self.rows()

    def rows(self) -> _Rows:
        draws = np.concatenate(self.draws)
        kept = np.sort(np.argsort(draws)[:SUBSAMPLE])
        columns = zip(*(vars(part).values() for part in self.parts), strict=True)
        self.parts, self.draws = [_Rows(*map(np.concatenate, columns)).take(kept)], [draws[kept]]
        if draws.size > SUBSAMPLE:
            self.ceiling = draws[kept].max()
        return self.parts[0]


def _piloted(
    rows: _Rows, like: Spectra, target: str, options: Options, keep_outliers: bool
) -> Accumulator:
    """Search the subsample, and return what takes in all the rows."""
    if not rows.y.size:
        raise DataError(f"{like.name} has no reference value of '{target}'. Name another column.")
    ids, axis = rows.ids.tolist(), np.sort(like.axis)
    spectra = replace(
        like, values=rows.values, axis=axis, ids=ids, references={target: rows.y}, labels={}
    )
    keys = [ids, fingerprints(rows.values), rows.keys.tolist()]
    problem = problem_of(Workspace(rows.values, axis), spectra, target, keys, (), options)
    with naming(like.name, ids):
        for chain in options.chains or [()]:
            fit_chain(split_learning((*options.first, *chain))[0], rows.values, axis)
    pilot = calibrate(problem, target, like.unit, range(len(ids)) if keep_outliers else ())
    return Accumulator(pilot, ids, rows.numbers, hashed(keys[-1]), keep_outliers)


def build_streamed(
    data: Paths | Chunks,
    target: str | Sequence[str],
    *,
    group: str | None = None,
    families: str | Collection[str] | None = None,
    preprocess: str | Collection[str] = (),
    ranges: Sequence[tuple[float, float]] = (),
    absorbance: bool = False,
    max_factors: int = 25,
    folds: int | str | None = None,
    keep_outliers: bool = False,
    units: Mapping[str, str] | str | None = None,
    seed: int = 0,
) -> "StreamedBuild":
    """Build one linear equation per target, in memory that does not grow with the rows.

    `data` is files, or a function that yields the same chunks of `Spectra` each time that it is
    called, such as `lambda: read_chunks("big.csv", decimal=",")`. It is read twice. `families`
    are of pls (the default), pcr and ridge, and `folds` is a count. The rest is as for `build`.
    """
    if isinstance(data, Iterator):
        raise DataError("The data is read twice. Give files, or a function that yields the chunks.")
    names = families.split(",") if isinstance(families, str) else families or ["pls"]
    if others := set(chosen := chosen_families(names, True, False)) - set(FAMILIES):
        raise DataError(f"{listing(others)} cannot be streamed. Choose from {listing(FAMILIES)}.")
    if not 1 <= max_factors <= MOST_FACTORS:
        raise DataError(f"Cannot try {max_factors} factors. Give 1 to {MOST_FACTORS}.")
    if folds is not None and not (str(folds).isdecimal() and 2 <= int(folds) <= MOST_FOLDS):
        raise DataError(f"Cannot stream with the folds '{folds}'. Give 2 to {MOST_FOLDS}.")
    chains = tuple(map(as_chain, as_names(preprocess)))
    stream = _Stream(data if callable(data) else partial(read_chunks, data), target, group)

    subsamples: list[_Subsample] = []
    for parts in stream:
        subsamples = subsamples or [_Subsample(seed) for _ in parts]
        for subsample, rows in zip(subsamples, parts, strict=True):
            subsample.add(rows)
    like, total = stream.first, stream.rows
    unit_of = dict.fromkeys(stream.targets, units) if isinstance(units, str) else units or {}
    unit_of = {like.column_name(name): unit for name, unit in unit_of.items()}
    options = Options(
        families=chosen,
        single=True,
        first=first_steps(like, ranges, absorbance),
        chains=chains,
        max_factors=max_factors,
        folds=folds,
        seed=seed,
    )
    sums = [
        _piloted(subsample.rows(), like, name, options, keep_outliers)
        for subsample, name in zip(subsamples, stream.targets, strict=True)
    ]
    for parts in track(cast("Collection[list[_Rows]]", stream), "Summing cross-products"):
        for own, rows in zip(sums, parts, strict=True):
            if rows.y.size:
                with naming(like.name, rows.ids):
                    own.add(rows.values, rows.y, rows.ids, rows.numbers, hashed(rows.keys))
    if stream.rows != total:
        raise DataError(
            f"{like.name} had {total} spectra when first read, and {stream.rows} the second time. "
            "Build from data that does not change meanwhile."
        )
    results = [
        own.finished(total - subsample.seen, unit_of.get(name))
        for own, subsample, name in zip(sums, subsamples, stream.targets, strict=True)
    ]
    recorded = {
        "targets": list(stream.targets),
        "streamed": True,
        "group": group,
        "families": list(chosen),
        "first steps": describe(options.first) if options.first else None,
        "preprocessings": [describe(chain) for chain in chains] or None,
        "most factors": int(max_factors),
        "folds": folds and int(folds),
        "kept": "all outliers" if keep_outliers else None,
        "seed": int(seed),
    }
    given = {name: value for name, value in recorded.items() if value is not None}
    return StreamedBuild(like, results, Provenance(inputs=tuple(stream.sources), options=given))


@dataclass(frozen=True, eq=False, repr=False)
class StreamedBuild(Outcome):
    """A streamed build's result: `model`, `expected_rmsep` and `report(path)`."""

    conditional_files: ClassVar[tuple[str, ...]] = ("model.json", "equation.csv")

    like: Spectra
    """The first chunk."""
    results: Sequence[Streamed]
    provenance: Provenance

    @cached_property
    def model(self) -> Model | None:
        """The model of every target that has a usable one; None if no target has."""
        usable = [result.calibration for result in self.results if result.usable]
        return Model.of(usable, self.like, self.provenance) if usable else None

    @property
    def expected_rmsep(self) -> dict[str, float]:
        return {r.calibration.target: r.calibration.figures.expected_rmsep for r in self.results}

    def verdict(self) -> Verdict:
        return streamed_verdict(self.results)

    def page(self) -> Page:
        settings = [
            (name.capitalize(), listing(value, 50) if isinstance(value, list) else value)
            for name, value in self.provenance.options.items()
        ]
        return Page(
            title=f"Calibration of {', '.join(self.expected_rmsep)}",
            verdict=self.verdict(),
            sections=streamed_sections(self.results, self.like),
            sources=self.provenance.inputs,
            settings=settings
            + ([("Model checksum", self.model.fingerprint)] if self.model else []),
        )

    def summary(self) -> dict[str, Any]:
        targets = {
            result.calibration.target: {
                "usable": result.usable,
                "model": str(result.calibration),
                "unit": result.calibration.unit,
                **msgspec.structs.asdict(result.calibration.figures),
                "spectra": result.rows,
                "missing_references": result.missing,
                "rmse_of_guessing": result.guess_rmse,
                "excluded": result.excluded,
                "outliers": [{"sample": s, "reason": r, "excluded": True} for s, r in result.named],
            }
            for result in self.results
        }
        return {"targets": targets}

    def _ranking(self) -> Columns:
        """Per target, the chosen model and then the other candidates by RMSECV."""
        rows = []
        for result in self.results:
            chosen = result.calibration.members[0].candidate
            tried = [
                each
                for curve in result.curves
                for each in zip(curve.candidates, curve.factors, curve.rmsecv, strict=True)
            ]
            tried.sort(key=lambda each: (each[0] is not chosen, each[2]))
            rows += [
                (result.calibration.target, rank, c.recipe.family, describe(c.steps), c.model, k, e)
                for rank, (c, k, e) in enumerate(tried, 1)
            ]
        header = ("target", "rank", "family", "preprocessing", "model", "factors", "RMSECV")
        return dict(zip(header, zip(*rows, strict=True), strict=True))

    def _write_files(self, folder: Path) -> None:
        write_table(self._ranking(), folder / "ranking.csv")
        if self.model:
            self.model.save(folder / "model.json")
            write_table_parts(self._equations(self.model), folder / "equation.csv")

    def _equations(self, model: Model) -> Iterator[Columns]:
        for own in model.content.calibrations:
            equation = written(own.members[0], own.typical_spectrum, model.axis)
            terms = 1 + equation.axis.size
            yield {
                "target": [own.target] * terms,
                "spectrum": [describe(equation.steps)] * terms,
                "channel": ["intercept", *equation.axis],
                "coefficient": [equation.intercept, *equation.coefficients],
            }
