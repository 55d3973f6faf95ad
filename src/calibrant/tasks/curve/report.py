"""The report of a batch of calibration curves."""

from dataclasses import replace
from typing import Any

import numpy as np

from calibrant.errors import counted
from calibrant.frozen import Indices
from calibrant.report.chart import ORANGE, Points, titled
from calibrant.report.page import MOST_ROWS, Block, Mark, Note, Page, ReportTable, Section, Verdict
from calibrant.spectra import Source
from calibrant.tasks.curve.batch import EvaluatedBatch
from calibrant.tasks.curve.curve import Curve
from calibrant.tasks.curve.method import Method
from calibrant.tasks.curve.method_file import stated
from calibrant.tasks.curve.readings import STANDARD, Labels
from calibrant.tasks.curve.report_curve import curve_blocks
from calibrant.tasks.curve.verdict import flagged_first, overview_table, results_table

MOST_IN_FULL = 12
"""Analytes shown in full, the failures first; more would make the report slow to open."""
_SETTINGS = {"loq_factor": "LOQ factor", "known_sd": "Known SD", "sd0": "sd0", "k": "k"}


def _rows(columns: dict[str, Any], names: dict[str, str], places: Indices) -> list[tuple[Any, ...]]:
    return list(zip(*(columns[name][places].tolist() for name in names), strict=True))


def _sample_points(batch: EvaluatedBatch, curve: Curve, own: Indices) -> Points:
    """Return the results that lie among the standards, at their places on the curve."""
    readings, samples = batch.readings, batch.results.samples
    first = samples.rows[own]
    x = batch.results.found.value[own] / readings.scale(first)
    inside = (x >= curve.x.min()) & (x <= curve.x.max()) & (not batch.method.standard_addition)
    names = list(readings.sample[first][inside])
    return Points(x[inside], samples.y[own][inside], names, 1, label="Samples", colour=ORANGE)


def _standards(batch: EvaluatedBatch, index: int) -> ReportTable:
    names = {
        "sample": "Standard",
        "nominal": "Nominal",
        "response": "Response",
        "back_calculated": "Found",
        "error_percent": "%RE",
        "leverage": "Leverage",
        "deleted_residual": "Deleted residual",
        "use": "Use",
        "flags": "Flags",
    }
    columns = batch.standard_columns
    owners = batch.readings.analyte[batch.readings.role == STANDARD]
    rows = _rows(columns, names, np.flatnonzero(owners == index))
    return ReportTable(list(names.values()), rows, caption="Standards")


def _results_section(batch: EvaluatedBatch, own: Indices, unit: str) -> Section:
    most = MOST_ROWS if len(batch.analytes) <= 3 else 50
    sources = "the sources in the budget" if batch.results.budget else "the curve and the reading"
    text = f"u is the standard uncertainty of {sources} only, not the whole measurement uncertainty"
    if not batch.method.standard_addition:
        text += (
            "; results from one curve are correlated. Reported values are censored outside the "
            "range from the LLOQ or LOQ to the top, and ± is the wider side of the interval"
        )
    shown = flagged_first(batch, own)[:most]
    blocks: list[Block] = [results_table(batch, shown, full=True), f"{text}."]
    if limits := batch.specifications and batch.specifications[batch.owners[own[0]]]:
        blocks.append(
            f"Specification: {limits}. A result whose interval spans a limit is in doubt."
        )
    if batch.results.budget and (samples := shown[batch.run.is_sample[shown]]).size:
        names = {"sample": "Sample", "value": "Result", "unit": "Unit"}
        names |= {f"u_{name}": name.capitalize() for name in batch.results.budget}
        rows = _rows(batch.budget_columns, names := names | {"uncertainty": "Combined"}, samples)
        blocks.append(
            ReportTable(list(names.values()), rows, caption="Budget of standard uncertainties")
        )
    if own.size > most:
        blocks.append(f"The first {most} of {own.size} are shown; results.csv has all.")
    return Section(titled("Results", unit), blocks, folded=len(batch.analytes) > 1)


def _all_results(batch: EvaluatedBatch) -> Section:
    size = batch.owners.size
    table = results_table(batch, flagged_first(batch, np.arange(size))[:MOST_ROWS])
    rest = f" These are the first {MOST_ROWS} of {size}; results.csv has all." * (size > MOST_ROWS)
    return Section("All results", [f"Results that need attention come first.{rest}", table])


def _section(batch: EvaluatedBatch, index: int, labels: Labels) -> Section:
    analyte, labels = batch.analytes[index], replace(labels, unit=batch.units[index])
    curve, alone = analyte.curve, len(batch.analytes) == 1
    blocks: list[Block] = [] if alone else [Note(text, "fail") for text in analyte.failures]
    if curve is None:
        return Section(analyte.name, blocks)
    if not alone:
        blocks += [
            *map(Note, analyte.doubts),
            f"Model: {curve.model}. " + " ".join(analyte.reasons),
        ]
    blocks += [note.text for note in analyte.notes if not note.doubt]
    if analyte.checks:
        marks = {True: Mark("pass"), False: Mark("fail"), None: Mark("doubt", "not tested")}
        rows = [(c.rule_set, c.rule, c.found, marks[c.passed]) for c in analyte.checks]
        blocks.append(ReportTable(("Rule set", "Rule", "Found", "Verdict"), rows))
    own = np.flatnonzero(batch.owners == index)
    samples, standards = _sample_points(batch, curve, own), _standards(batch, index)
    blocks += curve_blocks(curve, labels, samples, standards)
    if own.size and not alone:
        blocks.append(_results_section(batch, own, labels.unit))
    folded = len(batch.analytes) > 3 and analyte.status != "fail"
    return Section("The curve" if alone else analyte.name, blocks, folded)


def _exclusions(batch: EvaluatedBatch) -> Section:
    columns = batch.standard_columns
    left = np.flatnonzero(~np.isin(columns["use"], ["fitted", "averaged", "anchor"]))
    names: dict[str, str] = {
        name: name.capitalize() for name in ("analyte", "batch") if name in columns
    }
    names |= {"sample": "Standard", "nominal": "Nominal", "use": "Reason"}
    table = ReportTable(list(names.values()), _rows(columns, names, left))
    return Section("Exclusions", [table if left.size else "Every standard was used."])


def _settings(method: Method) -> list[tuple[str, object]]:
    settings = stated(method)
    roles = settings.pop("table", {}).get("roles", {})
    settings["roles"] = ", ".join(f"{name} = {role}" for name, role in roles.items())
    settings["spec"] = ", ".join(method.spec)
    settings["analytes"] = method.analytes and counted(len(method.analytes), "entry", "entries")
    rules = settings.get("rules", {}).items()
    settings["rules"] = ", ".join(f"{k} = {v}" for k, v in rules if v is not False)
    return [
        (_SETTINGS.get(name, name.replace("_", " ").capitalize()), value)
        for name, value in settings.items()
        if value
    ]


def page(batch: EvaluatedBatch, outcome: Verdict, source: Source, labels: Labels) -> Page:
    """Return the report. What the method says of the axes overrides the table's `labels`."""
    ranked, size, method = batch.worst_first(), len(batch.analytes), batch.method
    recovery = labels.found_against_taken or method.found_against_taken
    labels = replace(labels, found_against_taken=recovery)
    sections = [_section(batch, index, labels) for index in ranked[:MOST_IN_FULL]]
    if size > MOST_IN_FULL:
        text = (
            f"{MOST_IN_FULL} of the {size} analytes are in full, failures first. results.xlsx "
            "and summary.json cover all; for another's charts, run again with --only NAME."
        )
        table = overview_table([batch.analytes[i] for i in ranked])
        sections.insert(0, Section("All analytes", [text, table], folded=True))
    if size == 1 and batch.owners.size and batch.analytes[0].curve:
        sections.append(_results_section(batch, np.arange(batch.owners.size), batch.units[0]))
    if size > 1 and batch.owners.size and not method.standard_addition:
        sections.insert(0, _all_results(batch))
    return Page(
        title="Calibration curve" if size == 1 else "Calibration batch",
        verdict=outcome,
        sections=[*sections, _exclusions(batch)],
        sources=[source],
        settings=_settings(method),
    )
