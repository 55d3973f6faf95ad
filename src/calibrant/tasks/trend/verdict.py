"""Which batches are rejected, and by which rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from calibrant.errors import counted, listing
from calibrant.report.page import WORST_FIRST, Mark, ReportTable, Status, Verdict
from calibrant.tasks.measured.levels import CLUSTERED, is_clustered
from calibrant.tasks.trend.charts import SCATTER, QcChart, RuleFindings, Violation
from calibrant.tasks.trend.limits import USUAL_BASELINE
from calibrant.tasks.trend.options import RULES

RULE_TEXTS = RULES | {SCATTER: "the replicates scatter too widely"}
_MOST_TOLD = 6


@dataclass(frozen=True, kw_only=True, eq=False)
class ControlHistory:
    """Charts and their broken rules. Batches from `first_judged` on decide the verdict."""

    charts: Sequence[QcChart]
    batches: Sequence[str]
    findings: RuleFindings
    first_judged: int
    notes: Sequence[str]
    doubts: Sequence[str]

    @cached_property
    def judged(self) -> list[Violation]:
        return [each for each in self.findings.violations if each.batch >= self.first_judged]

    @cached_property
    def rejections(self) -> list[Violation]:
        return [each for each in self.judged if each.certain]

    @property
    def expected_false_alarms(self) -> float:
        return float(self.findings.chances[self.first_judged :].sum())

    def batch_name(self, batch: int) -> str:
        name = self.batches[batch]
        return name if name.casefold().startswith(("batch", "run", "no. ")) else f"batch {name}"

    def told(self, each: Violation) -> str:
        size = f"{each.score:.1f} times the SD" if each.rule == SCATTER else f"{each.score:+.1f} SD"
        return (
            f"{self.charts[each.chart].name} breaks {each.rule} in {self.batch_name(each.batch)} "
            f"({size}): {RULE_TEXTS[each.rule]}."
        )

    def status_of(self, chart: int) -> Status:
        return self._statuses.get(chart, "pass" if self.charts[chart].limits else "doubt")

    @cached_property
    def _statuses(self) -> dict[int, Status]:
        ordered = sorted(self.judged, key=lambda each: each.certain)
        return {each.chart: "fail" if each.certain else "doubt" for each in ordered}


def _chart_table(history: ControlHistory) -> ReportTable:
    rules: dict[int, dict[str, None]] = {}
    for each in history.judged:
        if each.certain or history.status_of(each.chart) == "doubt":
            rules.setdefault(each.chart, {})[each.rule] = None
    rows: list[list[object]] = []
    for place, chart in enumerate(history.charts):
        own = chart.limits
        source = "none" if not own else f"first {own.baseline}" if own.baseline else "declared"
        mark = Mark(history.status_of(place), ", ".join(rules.get(place, ())))
        rows.append(
            [chart.name, chart.by_batch[0].size, own and own.mean, own and own.sd, source, mark]
        )
    rows.sort(key=lambda row: WORST_FIRST.index(getattr(row[-1], "status", "")))
    return ReportTable(("Chart", "Batches", "Mean", "SD", "Limits", "Verdict"), rows)


def _doubts(history: ControlHistory) -> list[str]:
    causes: dict[str, list[str]] = {}
    for chart in history.charts:
        if chart.refusal:
            causes.setdefault(chart.refusal, []).append(chart.name)
    found = [
        f"No limits for {listing(names, 4)}: {cause}. Add batches, or declare the limits."
        for cause, names in causes.items()
    ]
    if mixed := [
        c.name for c in history.charts if is_clustered(c.values[c.batches <= c.baseline_end])
    ]:
        found.append(f"The baseline's results of {listing(mixed, 4)} {CLUSTERED}")
    latest = len(history.batches) - 1
    absent = [c.name for c in history.charts if c.batches[-1] == latest - 1 and c.limits]
    if absent:
        found.append(f"The last batch, {history.batches[-1]}, lacks {listing(absent, 4)}.")
    return [*found, *history.doubts]


def _first_of_each_run(violations: Sequence[Violation]) -> list[Violation]:
    """Leave out those that only continue a violation of the batch before."""
    known = {each[:3] for each in violations}
    return [each for each in violations if (each.batch - 1, each.chart, each.rule) not in known]


def trend_verdict(history: ControlHistory) -> Verdict:
    charts, rejections, doubts = history.charts, history.rejections, _doubts(history)
    rejected = list(failed := dict.fromkeys(each.batch for each in rejections))
    warnings = [each for each in history.judged if each.batch not in failed]
    told = _first_of_each_run(rejections)
    details = [history.told(each) for each in told[-_MOST_TOLD:]]
    count = counted(len(history.batches) - history.first_judged, "batch", "batches")
    status: Status = "doubt" if doubts or warnings else "pass"
    if rejections:
        rules = {
            b: dict.fromkeys(e.rule for e in rejections if e.batch == b) for b in rejected[-4:]
        }
        named = [f"{history.batch_name(b)} ({', '.join(own)})" for b, own in rules.items()]
        unnamed = counted(len(rejected) - len(named), "earlier batch", "earlier batches")
        earlier = f"{unnamed}, then " * (len(rejected) > 4)
        status, headline = "fail", f"Out of control: {earlier}{', '.join(named)}."
        details.append(
            f"{counted(len(rejections), 'violation')} in all, the first in "
            f"{history.batch_name(rejected[0])}. Chance alone would give about "
            f"{history.expected_false_alarms:.2g} in {count}."
        )
    elif not any(chart.limits for chart in charts):
        headline = "Not judged: no chart has limits."
    else:
        headline = f"No batch is rejected: {counted(len(charts), 'chart')}, {count}."
    details += [
        f"Warning: {history.told(each)} "
        + (
            "This is within the baseline, so the limits may be unsound."
            if each.batch <= charts[each.chart].baseline_end
            else "The baseline leaves this in doubt."
        )
        for each in _first_of_each_run(warnings)[-3:]
    ]
    if any(c.limits and 0 < c.limits.baseline < USUAL_BASELINE - 2 for c in charts):
        doubts.append(f"Limits from fewer than {USUAL_BASELINE} batches are provisional.")
    if gross := [chart.name for chart in charts if chart.gross.any()]:
        doubts.append(f"Gross errors were left out of the baseline of {listing(gross, 4)}.")
    return Verdict(
        status=status,
        headline=headline,
        details=[*details, *doubts, *history.notes],
        table=_chart_table(history),
    )
