"""An audit of a set's design, from its reference values, labels and replicates."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from calibrant.audit.spread import Spread
from calibrant.crossval.folds import link, replicate_groups
from calibrant.crossval.replicates import (
    first_rows,
    group_means,
    known_means,
    renumbered,
    repeated,
)
from calibrant.crossval.samples import IDS_ONLY, Samples, find_samples
from calibrant.errors import DataError
from calibrant.frozen import Array, Frozen, Indices
from calibrant.io.words import means as says
from calibrant.kernels.distributions import chi2_quantile, f_quantile, t_two_sided
from calibrant.kernels.parallel import pieces
from calibrant.spectra import Spectra, folded

CONFOUNDED = 0.5
"""Sharing this much of its variance with something else, a constituent can be mistaken for it."""

FEWEST_PER_LEVEL = 5
MOST_LEVELS = 20
_IN_CACHE = 40_000


@dataclass(frozen=True, kw_only=True)
class Correlation:
    """Between two constituents, over the samples that have both."""

    first: str
    second: str
    samples: int
    r: float

    @property
    def confounded(self) -> bool:
        t = self.r * math.sqrt((self.samples - 2) / max(1 - self.r**2, 1e-300))
        return self.r**2 >= CONFOUNDED and bool(t_two_sided(t, self.samples - 2) < 0.01)


@dataclass(frozen=True, kw_only=True, eq=False)
class Coverage(Frozen):
    """How the samples fall among a factor's levels; "" is the level of an empty cell.

    Attributes
    ----------
    ranges
        Per constituent, (levels, 2): its lowest and highest value, or NaN.
    explained
        Per constituent, the share of its variance that lies between the levels (adjusted R²).
    """

    factor: str
    levels: tuple[str, ...]
    samples: Indices
    ranges: Mapping[str, Array]
    explained: Mapping[str, float]


@dataclass(frozen=True, kw_only=True)
class ReferencePrecision:
    """The pooled SD of repeated analyses: the standard error of the laboratory, SEL."""

    sd: float
    df: int
    samples: int
    worst: str
    """The sample whose analyses differ most."""
    discordant: tuple[str, ...]
    """Samples whose analyses differ by far more than the others'. They count in `sd`."""

    @property
    def interval(self) -> tuple[float, float]:
        """95 %."""
        low, high = self.sd * np.sqrt(self.df / chi2_quantile(np.array([0.975, 0.025]), self.df))
        return float(low), float(high)


@dataclass(frozen=True, kw_only=True, eq=False)
class Replicates(Frozen):
    """For each sample scanned more than once: its rows, and the SD among its spectra."""

    rows: tuple[Indices, ...]
    sd: Array

    @property
    def limit(self) -> float:
        """3 to 6 times the median, by how much the SDs vary among the samples."""
        if not self.sd.size:
            return math.nan
        median, quartile = np.quantile(self.sd, [0.5, 0.75], method="lower")
        return float(median * np.clip((quartile / median) ** 5, 3, 6))

    @property
    def disagreeing(self) -> Indices:
        """Places in `rows`, the worst first."""
        return np.argsort(-self.sd)[: np.count_nonzero(self.sd > self.limit)]


@dataclass(frozen=True, kw_only=True, eq=False)
class Audit(Frozen):
    """What a set of spectra can and cannot support.

    Attributes
    ----------
    samples : (n,)
        Each spectrum's sample, numbered from 0.
    replicates_note, sample_column
        Which replicates were found that the ids do not state, and any column that names them.
    copies
        The rows of each spectrum that occurs more than once.
    distinct
        The rows that are no exact copy of an earlier one.
    conflicts
        By place in `copies`, the constituents in which those rows differ.
    """

    spectra: Spectra
    group: str | None
    samples: Indices
    spreads: Mapping[str, Spread]
    correlations: tuple[Correlation, ...]
    coverage: tuple[Coverage, ...]
    reference_errors: Mapping[str, ReferencePrecision]
    copies: tuple[Indices, ...]
    distinct: Indices
    conflicts: Mapping[int, Sequence[str]]
    replicates: Replicates
    replicates_note: str | None
    sample_column: str | None

    @property
    def sample_count(self) -> int:
        return int(self.samples.max()) + 1


def _correlation(first: str, second: str, means: Mapping[str, Array]) -> Correlation | None:
    both = ~np.isnan(means[first] + means[second])
    x, y = means[first][both], means[second][both]
    if x.size < 4 or not (np.ptp(x) and np.ptp(y)):
        return None
    return Correlation(first=first, second=second, samples=x.size, r=float(np.corrcoef(x, y)[0, 1]))


def _coverage(spectra: Spectra, factor: str, samples: Indices, names: Sequence[str]) -> Coverage:
    levels, codes = np.unique(spectra.label(factor), return_inverse=True)
    # A sample measured on two instruments counts once for each.
    cells = renumbered(samples * levels.size + codes)
    codes = codes[first_rows(cells)]
    ranges, explained = {}, {}
    for name in names:
        values = known_means(spectra.references[name], cells)
        lowest, highest = np.full((2, levels.size), np.nan)
        np.fmin.at(lowest, codes, values)
        np.fmax.at(highest, codes, values)
        ranges[name] = np.column_stack([lowest, highest])
        known = ~np.isnan(values) & (levels[codes] != "")
        values, own = values[known], renumbered(codes[known])
        if values.size and np.ptp(values) and (df := values.size - own.max() - 1) > 2:
            within = np.sum((values - group_means(values, own)[own]) ** 2) / df
            explained[name] = max(0.0, float(1 - within / values.var(ddof=1)))
    return Coverage(
        factor=factor,
        levels=tuple(levels.tolist()),
        samples=np.bincount(codes),
        ranges=ranges,
        explained=explained,
    )


def _analyses(values: list[float]) -> list[float]:
    """Return a sample's separate results. Each may have been copied to the same number of scans."""
    counts = Counter(values)
    return list(counts) if len(set(counts.values())) == 1 else values


def _discordant(squares: Array, df: Indices) -> Indices:
    """Cochran's test: each sample's variance against all the others', at 1 % in all."""
    others, others_df = squares.sum() - squares, df.sum() - df
    limit = f_quantile(1 - 0.01 / df.size, df, others_df) * others / others_df
    return np.flatnonzero(squares / df > limit)


def _reference_error(
    columns: Sequence[Array], samples: Indices, ids: Sequence[str]
) -> ReferencePrecision | None:
    values, sample_of = np.concatenate(columns), np.tile(samples, len(columns))
    rows = np.flatnonzero(~np.isnan(values))
    last = np.empty(samples.size)
    last[sample_of[rows]] = values[rows]
    if np.array_equal(values[rows], last[sample_of[rows]]):
        return None
    repeats = [rows[part] for part in repeated(sample_of[rows])]
    results = [(ids[part[0] % len(ids)], _analyses(values[part].tolist())) for part in repeats]
    differing = [each for each in results if len(each[1]) > 1]
    # Equal values are one result copied to each scan, unless the set shows that they are not.
    if len(columns) == 1 and 2 * len(differing) <= len(results):
        results = differing
    df = np.array([max(1, len(own) - 1) for _, own in results])
    squares = np.array([np.var(own) * len(own) for _, own in results])
    discordant = _discordant(squares, df).tolist() if len(differing) > 3 else []
    return ReferencePrecision(
        sd=math.sqrt(squares.sum() / df.sum()),
        df=int(df.sum()),
        samples=len(results),
        worst=results[np.argmax(squares / df)][0],
        discordant=tuple(results[place][0] for place in discordant),
    )


def _conflicts(
    spectra: Spectra, names: Sequence[str], copies: Sequence[Indices]
) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {}
    for name in names:
        for place, rows in enumerate(copies):
            values = spectra.references[name][rows]
            if np.fmax.reduce(values) > np.fmin.reduce(values):
                found.setdefault(place, []).append(name)
    return dict(sorted(found.items()))


def _replicates(values: Array, samples: Indices, distinct: Indices) -> Replicates:
    groups = tuple(distinct[part] for part in repeated(samples[distinct]))
    sizes, sd = np.array(list(map(len, groups)), dtype=np.intp), np.empty(len(groups))
    for size in set(sizes.tolist()):
        places = np.flatnonzero(sizes == size)
        rows = np.array([groups[place] for place in places.tolist()])
        for part in pieces(places.size, _IN_CACHE // (size * values.shape[1])):
            scans = values[rows[part]]
            scans -= scans.mean(axis=1, keepdims=True)
            squares = np.vecdot(scans, scans).sum(axis=1)
            sd[places[part]] = np.sqrt(squares / ((size - 1) * values.shape[1]))
    return Replicates(rows=groups, sd=sd)


def _constituents(spectra: Spectra, taken: set[str]) -> list[str]:
    """Return the numeric columns that look like measurements, not like codes."""
    return [
        name
        for name, values in spectra.references.items()
        if name not in taken
        and not says(name, "lot", "batch", "replicate", "run", "date", "sample", "row")
        and np.unique(values[~np.isnan(values)]).size > min(2, len(spectra) - 1)
    ]


def audit(
    spectra: Spectra,
    targets: Sequence[str] = (),
    *,
    group: str | None = None,
    factors: Sequence[str] = (),
    repeats: Mapping[str, str] | None = None,
    found: Samples | None = None,
) -> Audit:
    """Audit `targets`, by default every column that looks like a measurement.

    Rows that share a `group` are one sample, as are those that `find_samples` has `found` or
    finds. `repeats` maps a constituent to the column that holds its second, blind analysis.
    """
    named = [spectra.column_name(name) for name in factors]
    usual = [name for name in spectra.columns if says(name, "factor")]
    seconds = {spectra.column_name(a): spectra.column_name(b) for a, b in (repeats or {}).items()}
    taken = {
        *named,
        *usual,
        *seconds.values(),
        *(c for c in spectra.columns if folded(c) == folded(group or "")),
    }
    measured = _constituents(spectra, taken)
    names = list(dict.fromkeys(map(spectra.column_name, [*(targets or measured), *seconds])))
    for name in names:
        if np.isnan(spectra.reference(name)).all():
            raise DataError(f"{spectra.name}: column '{name}' is empty. Enter reference values.")
    usual = [name for name in usual if name not in names]

    copies = replicate_groups(spectra.values)
    found = found or find_samples(spectra, names if targets else (), group)
    samples = link(len(spectra), [found.numbers, spectra.label(group) if group else ()])
    means = {name: known_means(spectra.references[name], samples) for name in names + measured}
    pairs = (_correlation(a, b, means) for a, b in combinations(means, 2) if a in names)
    errors = {}
    for name in names:
        columns = [spectra.reference(c) for c in (name, seconds.get(name)) if c]
        if error := _reference_error(columns, samples, spectra.label(group or "sample")):
            errors[name] = error
    copied, distinct = repeated(copies), first_rows(copies)
    return Audit(
        spectra=spectra,
        group=group,
        samples=samples,
        spreads={n: Spread(values=np.sort(means[n][~np.isnan(means[n])])) for n in names},
        correlations=tuple(pair for pair in pairs if pair),
        coverage=tuple(_coverage(spectra, f, samples, names) for f in dict.fromkeys(named + usual)),
        reference_errors=errors,
        copies=tuple(copied),
        distinct=distinct,
        conflicts=_conflicts(spectra, names, copied),
        replicates=_replicates(spectra.values, samples, distinct),
        sample_column=group or found.column,
        replicates_note=found.note(spectra.ids, f"--group {IDS_ONLY}"),
    )
