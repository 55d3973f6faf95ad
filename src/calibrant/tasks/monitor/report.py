"""The report of `monitor`."""

from collections.abc import Iterator, Mapping

import numpy as np

from calibrant.frozen import Array, Indices, Mask
from calibrant.report.chart import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    RED,
    Chart,
    Layer,
    Line,
    Points,
    Rule,
    titled,
)
from calibrant.report.page import Block, Facts, ReportTable, Section
from calibrant.tasks.monitor.control_charts import ACTION, RECENT, WEIGHT, WIDTH
from calibrant.tasks.monitor.error_charts import ErrorCharts
from calibrant.tasks.monitor.target_charts import FALSE_ALARMS, TargetCharts, Timeline
from calibrant.wording import percent


def _chart(
    timeline: Timeline,
    title: str,
    y_label: str,
    layers: list[Layer],
    caption: str,
    log: bool = False,
) -> Chart:
    places = np.unique(np.linspace(0, 0.92 * (len(timeline.ids) - 1), 6).astype(int)).tolist()
    ticks = (
        [(place + 1.0, timeline.dates[place][:10]) for place in places] if timeline.dates else []
    )
    x_label = "Checks in order of date" if timeline.dates else "Checks in the file's order"
    return Chart(
        title, x_label, y_label, layers, caption=caption, wide=True, x_ticks=ticks, log_y=log
    )


def _points(
    timeline: Timeline, rows: Indices, y: Array, beyond: Mask, label: str
) -> Iterator[Points]:
    kinds = (~beyond, label, BLUE), (beyond, "beyond the limit", RED)
    for shape, (chosen, text, colour) in enumerate(kinds):
        if chosen.any():
            names = [timeline.name(row) for row in rows[chosen].tolist()]
            yield Points(rows[chosen] + 1, y[chosen], names, shape, label=text, colour=colour)


def _error_blocks(errors: ErrorCharts, timeline: Timeline, label: str) -> list[Block]:
    x, sep, ewma, checks = errors.rows + 1, errors.sep, errors.ewma, errors.checks
    start: list[Layer] = []
    if errors.shift and ewma:
        start.append(Rule(x=x[errors.shift.start] - 0.5, text="shift", colour=INK))
    shewhart: list[Layer] = [
        Rule(y=0),
        *(Rule(y=k * sep, text=f"{k:+g} SEP", colour=ORANGE) for k in (-2, 2)),
        *(Rule(y=k * sep, text=f"{k:+g} SEP", colour=RED) for k in (-ACTION, ACTION)),
        *_points(timeline, errors.rows, checks.errors, errors.beyond_action_limit, "error"),
    ]
    facts = [
        ("Bias, all checks", checks.bias),
        ("Its 95 % limit (CLb)", checks.bias_limit),
        ("RMSEP, all checks", checks.rmse),
        ("Recent scatter" if ewma else "Scatter", errors.scatter),
        ("Its limit", errors.scatter_limit),
    ]
    one_point = (
        "One point beyond the red lines calls for a repeat measurement, not for a correction."
    )
    blocks: list[Block] = [
        Facts(facts),
        _chart(timeline, "Each error (Shewhart chart)", label, shewhart + start, one_point),
    ]
    if ewma is None:
        return blocks
    average: list[Layer] = [
        Rule(y=0),
        Line(x, np.array([ewma.limit, -ewma.limit]), dashed=True, colour=RED, label="limit"),
        Line(x, ewma.values, colour=GREY),
        *_points(timeline, errors.rows, ewma.values, ewma.beyond, "moving average"),
    ]
    averaging = (
        f"The average counts no error as more than about {ACTION:g} SEP. Its limit widens "
        "where the same samples come back."
    )
    return [*blocks, _chart(timeline, "Bias (EWMA chart)", label, average + start, averaging)]


def _distance_chart(charts: TargetCharts, timeline: Timeline) -> Chart:
    distances = charts.distances
    rows = np.arange(len(timeline.ids))
    residual, scores = np.maximum([distances.residual, distances.scores], 0.01)
    names = [timeline.name(row) for row in rows.tolist()]
    layers: list[Layer] = [
        Rule(y=1, text="limit", colour=RED),
        Points(rows + 1, scores, names, 3, colour=GREY, label="leverage or neighbour distance"),
        *_points(timeline, rows, residual, residual > 1, "spectral residual"),
    ]
    if distances.residual_ewma:
        trend = distances.baseline * np.exp(distances.residual_ewma.values)
        layers.append(Line(rows + 1, trend, colour=INK, label="the residual's moving average"))
    caption = (
        "This chart needs no reference values. Above 1, a spectrum is outside the calibration."
    )
    return _chart(timeline, "Spectral distance", "Multiple of the limit", layers, caption, log=True)


def sections(targets: Mapping[str, TargetCharts], timeline: Timeline) -> list[Section]:
    """Return each target's charts, and how they are read."""
    found = []
    for name, charts in targets.items():
        label = titled(f"Error in {name}", charts.calibration.unit)
        blocks = _error_blocks(charts.errors, timeline, label) if charts.errors else []
        found.append(Section(name, [*blocks, _distance_chart(charts, timeline)]))
    recent, known = "recent " * timeline.known, timeline.known
    bias = "The EWMA has passed its limit, and is not back within a third of it"
    rules = [
        (f"Most {recent}spectra are outside, and share one residual shape", "transfer"),
        (f"Most {recent}spectra are outside, in other ways", "recalibrate"),
        (f"The {f'last {RECENT} ' * known}errors scatter too widely", "recalibrate"),
        ("There is a bias, but it comes from flagged spectra", "recalibrate"),
        (bias if known else "The mean error has passed its limit", "correct the bias"),
        ("None of these, but dates or reference values are lacking", "undecided"),
        ("None of these", "leave"),
    ]
    rate = (
        f"For each target, up to about {percent(FALSE_ALARMS)} of reports on a sound model "
        "recommend an action, however long the record."
    )
    method: list[Block] = [
        "An error is predicted minus reference. The first rule that holds decides.",
        ReportTable(("Finding", "Recommendation"), rules),
        f"The EWMA gives each new error a weight of {WEIGHT:g}, and its limit is {WIDTH:g} of its "
        f"standard deviations. {rate} A shift of one SEP is caught within 10 checks in about two "
        "runs of three."
        if known
        else f"The limit of the mean error is {WIDTH:g} of its standard errors. {rate}",
    ]
    return [*found, Section("How the recommendation is reached", method)]
