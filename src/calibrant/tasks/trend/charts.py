"""Control charts, and the batches that break a rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from calibrant.frozen import Array, Frozen, Indices, Mask
from calibrant.kernels.distributions import chi2_tail, f_tail
from calibrant.kernels.robust import median
from calibrant.kernels.variance_components import variance_components
from calibrant.tasks.curve.readings import grouped, means
from calibrant.tasks.trend.limits import ControlLimits
from calibrant.tasks.trend.westgard import (
    OPPOSITE,
    RUNS,
    completes_run,
    nominal_rate,
    side,
    widened_limit,
)

SLOPE = "slope"
SCATTER = "scatter"
"""The rule that takes the place of R-4s for the replicates behind a batch's mean."""


@dataclass(frozen=True, kw_only=True, eq=False)
class QcChart(Frozen):
    """One analyte at one level. `values` and `batches` have an entry for each result, in order.

    Without `limits`, `refusal` says why. `gross` marks what was left out of the baseline, whose
    last batch is `baseline_end`.
    """

    analyte: str
    level: str
    unit: str = ""
    nominal: float = np.nan
    values: Array
    batches: Indices
    of_means: bool = False
    limits: ControlLimits | None = None
    refusal: str = ""
    baseline_end: int = -1
    gross: Mask = field(default_factory=lambda: np.zeros(0, bool))

    @property
    def name(self) -> str:
        numeric = self.level.replace(".", "").isdecimal()
        return " ".join(filter(None, (self.analyte, "QC " * numeric + self.level))) or "the QC"

    @property
    def starts_batch(self) -> Mask:
        """True for the first result of each batch."""
        return np.concatenate([[True], self.batches[1:] != self.batches[:-1]])

    @cached_property
    def by_batch(self) -> tuple[Indices, Array, Array, Array]:
        """Each batch, and the count, mean and sum of squares of its results."""
        new = self.starts_batch
        batches = self.batches[new]
        return batches, *means(new.cumsum() - 1, self.values, batches.size)

    def points(self, of_means: bool | None = None) -> tuple[Indices, Array, Array]:
        """Return the batch, the value and the SD of each point."""
        batches, values, counts = self.batches, self.values, np.ones(self.values.size)
        if self.of_means if of_means is None else of_means:
            batches, counts, values, _ = self.by_batch
        return batches, values, self.limits.sd_of_mean(counts) if self.limits else np.nan * counts

    def scores(self, of_means: bool | None = None) -> tuple[Indices, Array]:
        """Return each point's batch, and its distance from the centre line in SDs."""
        batches, values, sds = self.points(of_means)
        return batches, (values - (self.limits.mean if self.limits else np.nan)) / sds

    def limit(self, rule: str, of_means: bool | None = None) -> float:
        """Return the limit in SDs that allows for the baseline's own uncertainty."""
        assert self.limits
        own, of_means = self.limits, self.of_means if of_means is None else of_means
        sd = float(own.sd_of_mean(median(self.by_batch[1]))) if of_means else own.sd
        share = own.mean_variance / sd**2
        df = own.between_df if of_means else own.df
        return widened_limit(rule, float(f"{share:.2g}"), float(f"{df:.2g}"))


class Violation(NamedTuple):
    """A broken rule. It is `certain` if it holds after allowing for the limits' uncertainty."""

    batch: int
    chart: int
    rule: str
    score: float
    certain: bool


class RuleFindings(NamedTuple):
    violations: list[Violation]
    chances: Array
    """By batch, how many certain violations chance alone would give."""


def _found(
    chart: Indices | int, rule: str, batches: Indices, z: Array, broken: Mask, certain: Mask
) -> Iterator[Violation]:
    (at,) = broken.nonzero()
    charts = repeat(chart) if isinstance(chart, int) else chart[at].tolist()
    return map(
        Violation, batches[at].tolist(), charts, repeat(rule), z[at].tolist(), certain[at].tolist()
    )


def _along(place: int, chart: QcChart, rules: Sequence[str], found: RuleFindings) -> None:
    """Apply the rules that follow one chart through time."""
    assert chart.limits
    scores = {each: chart.scores(each) for each in {chart.of_means, chart.limits.between > 0}}
    for rule, (length, limit) in RUNS.items():
        if rule not in rules:
            continue
        # Replicates that share their batch's error are one piece of evidence in a run.
        of_means = chart.of_means or (length > 1 and chart.limits.between > 0)
        batches, z = scores[of_means]
        later = batches > chart.baseline_end
        np.add.at(found.chances, batches[length - 1 :], nominal_rate(rule) * later[length - 1 :])
        if not np.count_nonzero(broken := completes_run(z, length, limit)):
            continue
        certain = completes_run(z, length, chart.limit(rule, of_means)) & later
        if length == 1 and chart.gross.any():
            certain |= broken & np.isin(batches, chart.batches[: chart.gross.size][chart.gross])
        found.violations.extend(_found(place, rule, batches, z, broken, certain))
    if chart.of_means and "R-4s" in rules:
        (batches, counts, _, squares), own = chart.by_batch, chart.limits
        df, within = np.maximum(counts - 1, 1), own.sd**2 - own.between
        # Replicates that were all equal in the baseline give no SD to judge by.
        within = within if within > 1e-12 * own.sd**2 else np.inf
        ratio, risk = squares / df / within, nominal_rate("1-3s")
        broken = chi2_tail(ratio * df, df) < risk
        later = (batches > chart.baseline_end) & (counts > 1)
        certain = broken & later & (f_tail(ratio, df, min(own.df, 1e6)) < risk)
        found.violations.extend(_found(place, SCATTER, batches, np.sqrt(ratio), broken, certain))
        np.add.at(found.chances, batches, risk * later)


def _opposite_in_batch(sides: Array, batches: Indices) -> Mask:
    """Return the points above the limit in a batch that also has one below its negative."""
    return np.asarray((sides > 0) & (np.bincount(batches, sides < 0)[batches] > 0))


def _alike_in_batch(sides: Array, batches: Indices, charts: Indices) -> Mask:
    """Return the points beyond the limit on the same side as another level of their batch."""
    found = np.zeros(sides.size, bool)
    for (at,) in ((sides > 0).nonzero(), (sides < 0).nonzero()):
        own = batches[at]
        found[at] = np.bincount(own[grouped(own, charts[at])[1]])[own] > 1
    return found


def _across(
    places: Sequence[int], charts: Sequence[QcChart], rules: Sequence[str], found: RuleFindings
) -> None:
    """Apply the rules that look at all of an analyte's QCs within one batch."""
    scores = [charts[place].scores() for place in places]
    batches, z = (np.concatenate(part) for part in zip(*scores, strict=True))
    own = np.repeat(np.arange(len(places)), [each[0].size for each in scores])
    chart, size = np.array(places)[own], found.chances.size
    later = batches > np.array([charts[place].baseline_end for place in places])[own]
    counts, beyond = np.bincount(batches, later, size), side(z, OPPOSITE)
    for rule in (each for each in ("R-4s", "2-2s") if each in rules):
        clearly = side(z / np.array([charts[place].limit(rule) for place in places])[own], 1)
        if rule == "R-4s" and len(places) == 1 and np.unique(batches).size == z.size:
            # With one result in a batch, the range is that to the batch before.
            broken, certain = (np.r_[False, s[1:] * s[:-1] < 0] for s in (beyond, clearly))
            certain, pairs = certain & later, counts
        elif rule == "R-4s":
            broken, certain = (_opposite_in_batch(s, batches) for s in (beyond, clearly * later))
            pairs = counts * (counts - 1) / 2
        else:
            broken, certain = (_alike_in_batch(s, batches, own) for s in (beyond, clearly * later))
            of_levels = np.bincount(own * size + batches, later, len(places) * size)
            pairs = (counts**2 - np.sum(of_levels.reshape(-1, size) ** 2, axis=0)) / 2
            # Levels that move together in the baseline would break this rule by chance.
            if np.count_nonzero(~later) > 2:
                shared = variance_components(z[~later], [batches[~later]]).outer_p_value < 0.1
                certain, pairs = certain & (not shared), pairs * (not shared)
        found.violations.extend(_found(chart, rule, batches, z, broken, certain))
        found.chances[:] += pairs * nominal_rate(rule)


def apply_rules(charts: Sequence[QcChart], rules: Sequence[str], batches: int) -> RuleFindings:
    """Return each broken rule once for a chart and a batch, in order of time."""
    found, analytes = RuleFindings([], np.zeros(batches)), dict[tuple[str, bool], list[int]]()
    for place, chart in enumerate(charts):
        if chart.limits:
            _along(place, chart, rules, found)
            analytes.setdefault((chart.analyte, chart.level == SLOPE), []).append(place)
    for places in analytes.values():
        _across(places, charts, rules, found)
    ordered = sorted(found.violations, key=lambda each: (each.certain, abs(each.score)))
    return RuleFindings(sorted({each[:3]: each for each in ordered}.values()), found.chances)
