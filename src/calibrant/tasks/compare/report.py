"""The sections of a comparison's report."""

from collections.abc import Sequence

import numpy as np

from calibrant.report.chart import GREY, INK, RED, Band, Chart, Layer, Line, Points, Rule, titled
from calibrant.report.page import Block, ReportTable, Section
from calibrant.tasks.compare.options import REGRESSIONS
from calibrant.tasks.compare.regressions import AgreementLimits, Bounded
from calibrant.tasks.compare.verdict import AnalyteComparison, bias_table, span


def _line_charts(each: AnalyteComparison) -> list[Chart]:
    own, outliers = each.specimens, each.advice.outliers
    grid = np.linspace(own.x.min(), own.x.max(), 60)
    fitted, lower, upper = each.line.at(grid)
    name, (x_label, y_label) = REGRESSIONS[each.chosen], (titled(t, own.unit) for t in own.labels)

    def layers(relative: float) -> list[Layer]:
        shown, shift = own.y - relative * own.x, relative * grid
        marked = [own.names[row] for row in outliers]
        far = Points(own.x[outliers], shown[outliers], marked, 1, colour=RED, label="Outlier")
        return [
            Band(grid, lower - shift, upper - shift, label="95 % interval"),
            Line(grid, grid - shift, dashed=True, colour=GREY, label="No bias"),
            Line(grid, fitted - shift, colour=INK, label=name),
            Points(own.x, shown, own.names),
            *([far] if marked else []),
        ]

    levels = [Rule(x=b.level, text=f"{b.level:g}") for b in each.biases]
    return [
        Chart("One method against the other", x_label, y_label, layers(0)),
        Chart("The bias at each level", x_label, titled("Bias", own.unit), [*layers(1), *levels]),
    ]


def _line_table(each: AnalyteComparison) -> ReportTable:
    rows: list[list[object]] = []
    for name, line in each.lines.items():
        figures = {REGRESSIONS[name]: (line.slope, line.intercept)}
        if line.ranks:
            a, b = map(Bounded, line.line, *line.ranks.intervals.T)
            figures["The same, with the intervals of 1983"] = b, a
        rows += [[title, b.value, span(b), a.value, span(a)] for title, (b, a) in figures.items()]
    ratio = 1 if each.error_ratio is None else each.error_ratio
    return ReportTable(
        ("Line", "Slope", "95 % interval", "Intercept", "95 % interval"),
        rows,
        highlight=[[row[0] for row in rows].index(REGRESSIONS[each.chosen])],
        caption=f"r = {each.correlation:.4f}. Deming's lines take the ratio of the error variances "
        f"to be {ratio:g}, and have jackknife intervals. Passing-Bablok's are from the bootstrap; "
        "those of 1983 are too narrow where the scatter grows with the level. Least squares suits "
        "only an x without error.",
    )


def _difference_chart(each: AnalyteComparison, limits: AgreementLimits, unit: str) -> Chart:
    own = each.specimens
    level = (own.x + own.y) / 2
    lines = {"Mean": limits.bias, "Lower limit": limits.lower, "Upper limit": limits.upper}
    ends = [level.min(), level.max()]
    return Chart(
        "Differences in %" if limits is each.relative else "Differences",
        titled("Mean of both methods", own.unit),
        titled(" − ".join(own.labels[::-1]), unit),
        [
            *(Band(ends, line.lower, line.upper, colour=GREY) for line in lines.values()),
            Points(level, limits.differences, own.names),
            *(Rule(y=line.value, text=name, colour=INK) for name, line in lines.items()),
        ],
    )


def _agreement(each: AnalyteComparison) -> list[Block]:
    kinds = [(each.absolute, each.specimens.unit)]
    kinds += [(each.relative, "%")] if each.relative else []
    rows = [
        [titled("Relative" if limits is each.relative else "Absolute", unit), limits.sd]
        + [
            cell
            for f in (limits.bias, limits.lower, limits.upper)
            for cell in (f.value, span(f, 3))
        ]
        for limits, unit in kinds
    ]
    names = ("Mean", "Lower limit", "Upper limit")
    suited = "relative" if each.advice.proportional else "absolute"
    return [
        *(_difference_chart(each, *kind) for kind in kinds),
        ReportTable(
            ["Difference", "SD", *(cell for name in names for cell in (name, "95 % interval"))],
            rows,
            caption=f"95 % of differences lie between the limits. The {suited} ones suit this "
            "scatter best.",
        ),
    ]


def sections(analytes: Sequence[AnalyteComparison]) -> list[Section]:
    found = []
    for each in analytes:
        parts = [
            Section("Regression", [*_line_charts(each), _line_table(each)]),
            Section("Agreement (Bland-Altman)", _agreement(each)),
        ]
        if len(analytes) == 1:
            return parts
        blocks: list[Block] = [*each.details, bias_table(each), *parts]
        found.append(Section(each.specimens.analyte, blocks, folded=each.finding[0] == "pass"))
    return found
