"""The sections of a calibration report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from calibrant.audit.bands import KnownBand
from calibrant.audit.design import Audit
from calibrant.audit.linearity.report_pairs import linearity_section
from calibrant.audit.linearity.report_wavelengths import edge_section
from calibrant.audit.report_bands import bands_section
from calibrant.audit.report_design import audit_section
from calibrant.crossval.replicates import first_rows, group_means
from calibrant.crossval.statistics import Validation
from calibrant.frozen import Array
from calibrant.preprocess.chain import apply_chain, describe
from calibrant.report.chart import (
    GREY,
    ORANGE,
    PALETTE,
    RED,
    Chart,
    Layer,
    Line,
    Points,
    Rule,
    axis_label,
    titled,
)
from calibrant.report.page import Block, Code, Facts, Mark, Note, ReportTable, Section, number
from calibrant.search.built import BuiltTarget
from calibrant.search.outliers import FEWEST_SAMPLES
from calibrant.search.ranking import ValidationSet
from calibrant.search.streamed import AnyTarget
from calibrant.spectra import Spectra
from calibrant.tasks.build.definitions import definitions_section
from calibrant.tasks.build.merit import Merit
from calibrant.tasks.build.report_choice import choice_section
from calibrant.tasks.build.report_merit import merit_sections
from calibrant.tasks.build.report_relevance import relevance_sections
from calibrant.wording import percent

_RANKED_ON = (
    "SEC",
    "RMSECV",
    "PRESS",
    "SDV",
    "bias",
    "CLb",
    "CLr",
    "OS",
    "RVS",
    "R2",
    "RPD",
    "slope",
)
_SPECTRA_DRAWN = 30
_MOST_TERMS = 30
"""A longer equation would fill pages, and is printed only if it is the model itself."""


_Series: TypeAlias = tuple[str, str, Validation, Sequence[str]]
"""A label, a colour, predictions and their samples' ids."""


def _name(built: AnyTarget) -> str:
    return titled(built.target, built.calibration.unit)


def accuracy_blocks(
    built: AnyTarget, facts: Mapping[str, float], others: Sequence[_Series] = ()
) -> list[Block]:
    """Return the usual figures and further `facts`, then the charts of the predictions."""
    figures = built.calibration.figures
    usual = {
        "Expected RMSEP": figures.expected_rmsep,
        "RMSECV": figures.rmsecv,
        "SEC": figures.sec,
        "Bias": figures.bias,
    }
    series = [("Cross-validated", PALETTE[0], built.crossed, built.ids), *others]

    def points(up: str) -> Iterator[Points]:
        for shape, (label, colour, own, names) in enumerate(series):
            yield Points(own.reference, getattr(own, up), names, shape, label=label, colour=colour)

    ends, across = [figures.lowest, figures.highest], f"Reference {_name(built)}"
    predicted: list[Layer] = [Line(ends, ends, dashed=True, colour=GREY), *points("predicted")]
    return [
        Facts([(label, number(value, 3)) for label, value in {**usual, **facts}.items()]),
        Chart("Predicted against reference", across, f"Predicted {_name(built)}", predicted),
        Chart("Residuals", across, f"Error in {_name(built)}", [Rule(y=0), *points("errors")]),
    ]


def vector_sections(
    built: AnyTarget, like: Spectra, bands: Sequence[KnownBand] | None = None
) -> Iterator[Section]:
    """Yield the regression vector of a usable model, for spectra `like` these."""
    calibration, axis = built.calibration, built.found.problem.axis
    if built.usable:
        yield bands_section(
            calibration.gradient(axis),
            axis,
            built.target,
            has_axis=like.has_axis,
            spectrum=calibration.typical_spectrum,
            bands=bands,
            unit=like.unit,
            signal=like.signal,
        )


def by_target(sections: Mapping[str, list[Section]]) -> list[Section]:
    """Put each target's sections under its name, unless it is the only one."""
    if len(sections) == 1:
        return next(iter(sections.values()))
    return [Section(target, own) for target, own in sections.items()]


def _spectra(built: BuiltTarget) -> Section:
    problem, steps = built.found.problem, built.calibration.domain.steps
    picks = np.linspace(0, len(problem.y) - 1, min(len(problem.y), _SPECTRA_DRAWN)).astype(int)
    rows = np.argsort(problem.y)[picks]
    names, signal = (
        [built.ids[row] for row in rows],
        (built.spectra.signal or "signal").capitalize(),
    )
    views = {"As measured": (signal, ())} | (
        {f"After {describe(steps)}": ("Treated signal", steps)} if steps else {}
    )
    charts: list[Block] = []
    for title, (label, chain) in views.items():
        values, axis = apply_chain(chain, problem.values[rows], problem.axis)
        lines = [Line(axis, values, names, shade=problem.y[rows])]
        across = axis_label(built.spectra.unit) if built.spectra.has_axis else "Channel"
        charts.append(Chart(title, across, label, lines, wide=not steps, shade_label=_name(built)))
    note = f"{rows.size} of the {len(problem.y)} spectra, spread evenly over the reference values."
    return Section("Spectra", [*charts, note])


def _accuracy(built: BuiltTarget) -> Section:
    facts, tables = {"RPD": built.crossed.rpd}, []
    others: list[_Series] = []
    if test := built.test:
        others.append(("Validation", ORANGE, test.validation(), test.ids))
        facts["Validation RMSEP"] = test.validation().rmse
        tables = [_validation_table(test)]
    if len(built.left_out):
        excluded = [each.sample for each in built.named if each.excluded]
        others.append(("Excluded", RED, built.left_out, excluded))
    return Section("Accuracy", [*accuracy_blocks(built, facts, others), *tables])


def _validation_table(test: ValidationSet) -> ReportTable:
    inside = np.abs(test.estimate.value - test.reference) <= test.estimate.half_width
    rows = []
    for new_only in (False, True) if 0 < test.overlap.sum() < test.overlap.size else (False,):
        own, used = test.validation(new_only=new_only), ~test.overlap | (not new_only)
        label = "Not in the calibration data" if new_only else "All validation spectra"
        shares = percent(inside[used].mean()), int(np.count_nonzero(test.estimate.flag_bits[used]))
        limit, counts = test.bias_limit(new_only=new_only), (len(own), test.sample_count(new_only))
        rows.append((label, *counts, own.rmse, own.sdv, own.bias, limit, own.slope, *shares))
    header = [
        "Set",
        "Spectra",
        "Samples",
        "RMSEP",
        "SDV",
        "Bias",
        "CLb",
        "Slope",
        "In 95 % interval",
        "Flagged",
    ]
    return ReportTable(
        header, rows, caption="The validation data had no part in the choice of model."
    )


def _outliers(built: BuiltTarget) -> Section:
    found, limits = built.found, built.calibration.domain.limits
    layers: list[Layer] = [
        Points(found.distances[0], found.distances[1], built.ids, label="Cross-validated"),
        Rule(x=limits[0], text="limit"),
        Rule(y=limits[1], text="limit"),
    ]
    if built.test:
        distances: Array = built.test.estimate.distances
        layers.append(
            Points(distances[0], distances[1], built.test.ids, 1, label="Validation", colour=ORANGE)
        )
    caption = "A new spectrum past either limit is flagged when it is predicted."
    title = "Leverage against spectral residual"
    blocks: list[Block] = [
        Chart(title, "Leverage", "Spectral residual", layers, caption=caption, wide=True)
    ]
    if found.problem.samples < FEWEST_SAMPLES:
        blocks.append(f"Outliers are looked for only among {FEWEST_SAMPLES} samples or more.")
    elif not built.named:
        blocks.append(Note("No gross reference error or bad spectrum was found.", "pass"))
    if built.named:
        marks = {True: Mark("fail", "excluded"), False: Mark("doubt", "kept")}
        rows = [(each.sample, marks[each.excluded], each.reason) for each in built.named]
        advice = "Check these against your records. --keep and --exclude overrule the choice."
        blocks.append(ReportTable(["Sample", "Decision", "Reason"], rows, caption=advice))
    if len(built.left_out):
        compared = [("RMSECV of the chosen model", built.rmsecv_with_excluded, built.crossed.rmse)]
        if not np.isnan((screening := found.screening).rmsecv_with):
            label = "RMSECV of a quick model, fitted each way"
            compared.append((label, screening.rmsecv_with, screening.rmsecv_without))
        blocks.append(ReportTable(["Figure", "With the excluded samples", "Without"], compared))
    return Section("Outliers", blocks)


def _ranking(built: BuiltTarget) -> Section:
    tested = ["RMSEP"] if built.test else []
    models = [
        (
            row["rank"],
            row["model"],
            row["preprocessing"],
            percent(row["weight"]) if row["weight"] else "",
        )
        for row in built.ranking
    ]
    names = (*_RANKED_ON, *tested)
    figures = [(row["rank"], *(row[name] for name in names)) for row in built.ranking]
    header = ["Rank", *({"R2": "R²", "bias": "Bias", "slope": "Slope"}.get(n, n) for n in names)]
    order = "The chosen model, then its members and the best others by RMSECV."
    crossed = (
        "All but SEC, CLr, OS, RVS and RMSEP are cross-validated. ranking.csv has these in full."
    )
    return Section(
        "Ranking",
        [
            ReportTable(
                ["Rank", "Model", "Preprocessing", "Weight"], models, caption=order, highlight=[0]
            ),
            ReportTable(header, figures, caption=crossed, highlight=[0]),
        ],
    )


def _equation(built: BuiltTarget) -> Iterator[Section]:
    if not (built.found.usable and (equation := built.equation) and built.found.linear):
        return
    used = np.flatnonzero(equation.coefficients)
    pairs = zip(equation.axis[used].tolist(), equation.coefficients[used].tolist(), strict=True)
    terms = "".join(f" {slope:+.15g}*A({channel:.10g})" for channel, slope in pairs)
    spectrum = (
        f"the spectrum after {describe(equation.steps)}" if equation.steps else "the raw spectrum"
    )
    saved = built.found.linear.entry.fit.member.weight == 1
    role = (
        "This is the model: it gives the values of predict."
        if saved
        else "This is the model that --single gives, not the one that was saved."
    )
    text = f"{role} It applies to A, {spectrum}; equation.csv has its {used.size} coefficients."
    blocks: list[Block] = [text]
    if saved or used.size <= _MOST_TERMS:
        blocks.append(Code(f"{built.target} = {equation.intercept:.15g}{terms}"))
    yield Section("Linear equation", blocks, folded=True)


def _linearity(built: BuiltTarget) -> Iterator[Section]:
    found, spectra, samples = built.found, built.spectra, built.found.problem.sample_numbers
    yield linearity_section(
        group_means(found.problem.y, samples),
        group_means(found.held_out, samples),
        names=[built.ids[row] for row in first_rows(samples).tolist()],
        x_label=f"Reference {_name(built)}",
        y_label=f"Cross-validated {_name(built)}",
    )
    if found.edges:
        yield edge_section(
            found.edges, built.target, names=built.ids, unit=spectra.unit, signal=spectra.signal
        )


def build_sections(
    builds: Sequence[BuiltTarget],
    audit: Audit,
    bands: Sequence[KnownBand] | None,
    merits: Mapping[str, Merit | None],
) -> list[Section]:
    sections = {
        built.target: [
            _spectra(built),
            choice_section(built),
            _accuracy(built),
            *relevance_sections(built),
            *vector_sections(built, built.spectra, bands),
            _outliers(built),
            *_linearity(built),
            *merit_sections(built, merits[built.target]),
            _ranking(built),
            *_equation(built),
        ]
        for built in builds
    }
    return [*by_target(sections), audit_section(audit), definitions_section()]
