"""The sections of a validation's report."""

import math
from collections.abc import Sequence

import numpy as np

from calibrant.report.chart import (
    GREY,
    INK,
    PALETTE,
    RED,
    Band,
    Chart,
    Layer,
    Line,
    Points,
    Rule,
    titled,
)
from calibrant.report.page import Block, Mark, ReportTable, Section, number
from calibrant.tasks.precision.levels import LevelPrecision
from calibrant.tasks.precision.matrix import FIGURES
from calibrant.tasks.precision.profile import AccuracyProfile
from calibrant.tasks.precision.study import AnalyteStudy
from calibrant.tasks.precision.verdict import characteristics, failures, range_text, span

_MOST_IN_FULL = 24


def _fitness(study: AnalyteStudy) -> list[Block]:
    rows = [
        (name, finding or "not studied here", Mark(status) if status else finding and "no limit")
        for name, finding, status in characteristics(study)
    ]
    caption = "The characteristics follow ICH Q2(R2), which leaves the limits to the laboratory."
    return [ReportTable(("Characteristic", "Finding", "Verdict"), rows, caption=caption)]


def _profile_chart(study: AnalyteStudy, profile: AccuracyProfile) -> Chart:
    x, known = profile.nominal, [each for each in study.levels if each.nominal > 0]
    wide = bool(x[-1] > 20 * x[0])
    grid = np.union1d(x, np.geomspace(x[0], x[-1], 80))
    lower, upper, mean = (
        np.interp(grid, x, x * each) / grid for each in (*profile.bounds.T, profile.recovery)
    )
    layers: list[Layer] = [
        Band(grid, lower, upper, label=f"{100 * profile.beta:g} % of future results"),
        Points(
            np.concatenate([np.full(each.values.size, each.nominal) for each in known]),
            np.concatenate([100 * each.values / each.nominal for each in known]),
            [each.runs[run].name for each in known for run in each.run_numbers.tolist()],
            label="Results",
        ),
        Line(grid, mean, colour=INK, label="Mean"),
        Rule(y=100),
    ]
    if limit := profile.limit:
        layers += [Rule(y=100 + own, text=f"{own:+g} %", colour=RED) for own in (limit, -limit)]
    return Chart(
        "Accuracy profile",
        titled("Nominal value", study.levels[0].unit),
        "Recovery (%)",
        layers,
        wide=True,
        log_x=wide,
        caption=f"{range_text(study)}." if limit else "",
    )


def _accuracy(study: AnalyteStudy, profile: AccuracyProfile) -> list[Block]:
    rows = [
        [
            *(each.name, each.nominal, each.mean, each.recovery, span(each.recovery_interval, 4)),
            span(each.tolerance_interval(profile.beta), 4),
        ]
        for each in study.levels
        if each.nominal > 0
    ]
    held = f"{100 * profile.beta:g} % of future results"
    table = ReportTable(("Level", "Nominal", "Mean", "Recovery (%)", "95 % interval", held), rows)
    return [_profile_chart(study, profile), table] if profile.nominal.size > 1 else [table]


def _components(level: LevelPrecision) -> list[list[object]]:
    if not (parts := level.parts):
        return []
    intervals = {"repeatability": level.repeatability_interval, "total": level.total_interval}
    df = {level.factors[place]: own for place, own in zip(parts.kept, parts.df, strict=False)}
    df |= {"repeatability": parts.df[-1], "total": parts.total_df}
    return [
        [
            *(level.name, name + " (negative, set to 0)" * (name in level.negative)),
            *(f"{df[name]:.3g}", variance, math.sqrt(variance), number(level.cv(variance), 3)),
            span(map(level.cv, intervals.get(name, ()))),
        ]
        for name, variance in level.variances.items()
        if not math.isnan(variance)
    ]


def _precision(study: AnalyteStudy) -> list[Block]:
    layers: list[Layer] = [Rule(y=0, colour=GREY)]
    places = {name: i for i, name in enumerate({r.name: 0 for e in study.levels for r in e.runs})}
    for place, level in enumerate(each for each in study.levels if each.mean):
        names = [level.runs[run].name for run in level.run_numbers.tolist()]
        x = np.array([places[name] for name in names]) + 0.5 * (
            (place + 0.5) / len(study.levels) - 0.5
        )
        colour, y = PALETTE[place % len(PALETTE)], 100 * (level.values / level.mean - 1)
        layers.append(Points(x, y, names, place, colour=colour, label=level.level * (place < 12)))
    step = 1 + len(places) * (max(map(len, places)) + 4) // 120
    ticks = [(place, name) for name, place in places.items()][::step]
    return [
        Chart(
            "Results by run", "Run", "From the level's mean (%)", layers, wide=True, x_ticks=ticks
        ),
        ReportTable(
            ("Level", "Component", "df", "Variance", "SD", "CV (%)", "95 % interval of the CV"),
            [row for level in study.levels for row in _components(level)],
            caption="With several runs, the total is the intermediate precision. Its interval is "
            "Graybill and Wang's.",
        ),
    ]


def _by_group(study: AnalyteStudy, lots: bool) -> ReportTable:
    rows = [
        [level.name, each.name, each.size, each.mean, number(each.error, 3), number(each.cv, 3)]
        for level in study.levels
        for each in (level.lots if lots else level.runs)
    ]
    return ReportTable(
        ("Level", "Lot" if lots else "Run", "n", "Mean", "Error (%)", "CV (%)"), rows
    )


def _matrix(study: AnalyteStudy) -> list[Block]:
    rows: list[list[object]] = []
    for each in study.matrix:
        rows += [[each.name, lot, *own] for lot, own in zip(each.lots, each.figures, strict=True)]
        means, cvs = zip(*map(each.across_lots, range(len(FIGURES))), strict=True)
        rows += [[each.name, "Mean", *means], [each.name, "CV (%)", *cvs]]
    table = ReportTable(
        ("Level", "Lot", *(f"{name.replace('_', ' ').capitalize()} (%)" for name in FIGURES)),
        rows,
        highlight=[place for place, row in enumerate(rows) if row[1] == "CV (%)"],
        caption="The matrix factor is the response after extraction over that of the neat "
        "solution; it is normalised by the internal standard's. Recovery is the response before "
        "extraction over that after it.",
    )
    by_lot = any(level.lots for level in study.levels)
    return [*[table] * bool(rows), *[_by_group(study, lots=True)] * by_lot]


def _curves(study: AnalyteStudy) -> list[Block]:
    keys = ("batch", "model", "a", "b", "r_squared", "rse_percent", "loq")
    rows = [[curve.get(key) for key in keys] for curve in study.curves]
    for row in rows:
        row[4] = number(row[4], 6)
    return [ReportTable(("Series", "Model", "a", "b", "R²", "%RSE", "LOQ"), rows)] if rows else []


def _criteria(study: AnalyteStudy) -> list[Block]:
    marks = {True: Mark("pass"), False: Mark("fail"), None: Mark("doubt", "not tested")}
    rows = [
        (each.place, each.figure, number(each.value, 3), f"{each.limit:g}", marks[each.met])
        for each in sorted(study.criteria, key=lambda each: each.met is not False)
    ]
    table = ReportTable(("Where", "Figure", "Found (%)", "Limit (%)", "Verdict"), rows)
    return [*study.curve_failures, *[table] * bool(rows)]


def _sections_of(study: AnalyteStudy) -> list[Section]:
    found = [
        Section("Fitness for purpose", _fitness(study)),
        Section("Accuracy", _accuracy(study, study.profile) if study.profile else []),
        Section("Precision", _precision(study) if study.levels else []),
        Section("Matrix effect and recovery", _matrix(study)),
        Section("Curves", _curves(study)),
        Section("Each run", [_by_group(study, lots=False)] if study.levels else [], folded=True),
        Section("Every limit", _criteria(study), folded=not failures(study)),
    ]
    return [section for section in found if section.blocks]


def sections(studies: Sequence[AnalyteStudy]) -> list[Section]:
    if len(studies) == 1:
        return _sections_of(studies[0])
    # The report of hundreds of analytes would be too large to open.
    worst = sorted(range(len(studies)), key=lambda place: not failures(studies[place]))
    shown = [studies[place] for place in sorted(worst[:_MOST_IN_FULL])]
    found = [Section(each.name, _sections_of(each), folded=not failures(each)) for each in shown]
    if len(studies) > len(shown):
        text = (
            f"{len(shown)} of the {len(studies)} analytes are shown in full, and those that fail "
            "were chosen first. levels.csv, runs.csv and summary.json have the figures of all."
        )
        found.append(Section("The other analytes", [text]))
    return found
