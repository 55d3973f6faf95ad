"""Levey-Jennings charts, and the list of broken rules."""

from collections.abc import Sequence

import numpy as np

from calibrant.report.chart import (
    GREEN,
    GREY,
    INK,
    ORANGE,
    RED,
    Band,
    Chart,
    Layer,
    Line,
    Points,
    Rule,
    titled,
)
from calibrant.report.page import WORST_FIRST, Block, Mark, ReportTable, Section
from calibrant.tasks.trend.charts import SLOPE, QcChart, Violation
from calibrant.tasks.trend.verdict import RULE_TEXTS, ControlHistory
from calibrant.tasks.trend.westgard import nominal_rate
from calibrant.wording import percent

_MOST_CHARTS = 60
_TICK_CHARACTERS = 100


def _limit_layers(chart: QcChart, batches: np.typing.NDArray[np.intp]) -> list[Layer]:
    if not chart.limits:
        return []
    mean, sds = chart.limits.mean, chart.points()[2]
    ends = [0, -1] if np.ptp(sds) == 0 else slice(None)
    x, sds = batches[ends], sds[ends]
    layers: list[Layer] = [
        Band(x, mean - k * sds, mean + k * sds, 0.09, colour=GREEN, label="±1 and ±2 SD" * (k - 1))
        for k in (1, 2)
    ]
    layers += [
        Line(x, mean + 3 * sds, dashed=True, colour=RED, label="±3 SD"),
        Line(x, mean - 3 * sds, dashed=True, colour=RED),
        Rule(y=mean, colour=INK),
    ]
    if 0 <= chart.baseline_end < batches[-1]:
        layers.append(Rule(x=chart.baseline_end + 0.5, text="End of the baseline"))
    return layers


def _levey_jennings(chart: QcChart, names: Sequence[str], broken: Sequence[Violation]) -> Chart:
    (batches, values, _), z = chart.points(), chart.scores()[1]
    layers = _limit_layers(chart, batches)
    layers += [
        Line(chart.by_batch[0], chart.by_batch[2], colour=GREY),
        Points(batches, values, [names[batch] for batch in batches.tolist()]),
    ]
    for certain, label, colour in ((False, "Warning", ORANGE), (True, "Rejection", RED)):
        rules: dict[int, list[str]] = {}
        for each in (each for each in broken if each.certain == certain):
            start, stop = np.searchsorted(batches, [each.batch, each.batch + 1]).tolist()
            nearest = start + int(np.abs(z[start:stop] - each.score).argmin())
            rules.setdefault(nearest, []).append(each.rule)
        if at := list(rules):
            texts = [f"{names[batches[row]]}: {', '.join(own)}" for row, own in rules.items()]
            layers.append(Points(batches[at], values[at], texts, 1, colour=colour, label=label))
    count = min(12, max(2, _TICK_CHARACTERS // (min(max(map(len, names)), 24) + 3)))
    ticks = range(batches[0], batches[-1] + 1, 1 + (batches[-1] - batches[0]) // count)
    what = "Slope" if chart.level == SLOPE else "Batch mean" if chart.of_means else "Result"
    return Chart(
        chart.name,
        "Batch",
        titled(what, chart.unit),
        layers,
        wide=True,
        x_ticks=[(tick, names[tick][-24:]) for tick in ticks],
        caption=f"No limits: {chart.refusal}." if chart.refusal else "",
    )


def _violations(history: ControlHistory) -> ReportTable:
    rows = [
        [
            *(history.batches[each.batch], history.charts[each.chart].name, each.rule),
            f"{each.score:+.2f}",
            Mark("fail", "rejection") if each.certain else Mark("doubt", "warning"),
        ]
        for each in reversed(history.findings.violations)
    ]
    header = ("Batch", "Chart", "Rule", "SDs from the mean", "Verdict")
    return ReportTable(header, rows, caption="The newest first.")


def sections(history: ControlHistory, rules: Sequence[str]) -> list[Section]:
    broken: dict[int, list[Violation]] = {}
    for each in history.findings.violations:
        broken.setdefault(each.chart, []).append(each)
    places = range(len(history.charts))
    worst = sorted(places, key=lambda place: WORST_FIRST.index(history.status_of(place)))
    charts: list[Block] = [
        _levey_jennings(history.charts[place], history.batches, broken.get(place, ()))
        for place in sorted(worst[:_MOST_CHARTS])
    ]
    if len(worst) > _MOST_CHARTS:
        charts.append(f"The worst {_MOST_CHARTS} charts are drawn. points.csv has them all.")
    rates = [(rule, RULE_TEXTS[rule], percent(nominal_rate(rule))) for rule in rules]
    explained: list[Block] = [
        ReportTable(("Rule", "Meaning", "False alarms per point or pair"), rates),
        "A mean and an SD from a baseline are uncertain, which would raise these rates. So a "
        "broken rule is a rejection only if it still holds after allowing for that, and otherwise "
        "a warning.",
    ]
    return [
        Section("Levey-Jennings charts", charts),
        *([Section("Broken rules", [_violations(history)])] if broken else []),
        Section("The rules", explained),
    ]
