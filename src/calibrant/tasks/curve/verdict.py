"""The verdict on a batch of calibration curves, with the table that goes under it."""

from dataclasses import replace

import numpy as np

from calibrant.errors import counted, listing
from calibrant.frozen import Indices
from calibrant.report.page import Mark, ReportTable, Verdict
from calibrant.tasks.curve.batch import REJECTED, AnalyteResult, EvaluatedBatch
from calibrant.tasks.curve.curve import Curve
from calibrant.tasks.curve.readings import BLANK
from calibrant.wording import percent

_SHOWN_IN_VERDICT = 12
_PLAIN_BLANK = 3


def overview_table(analytes: list[AnalyteResult]) -> ReportTable:
    rows = [
        (a.name, Mark(a.status), a.curve.model, a.curve.evidence.rse_percent)
        if a.curve
        else (a.name, Mark("fail"), "no curve", None)
        for a in analytes
    ]
    return ReportTable(("Analyte", "Verdict", "Curve", "%RSE"), rows)


def _attention(batch: EvaluatedBatch, places: Indices) -> Indices:
    """Rank results by their need of attention, from 0. A blank below the range needs none."""
    run, texts = batch.run, batch.results.flags[places]
    blank = batch.readings.role[run.rows[places]] == BLANK
    faulty = ~np.isin(run.flags[places], ["", REJECTED])
    faulty |= np.isin(batch.conformity[places], ["fail", "doubt"]) & (texts != REJECTED)
    return np.select([faulty, blank, ~np.isin(texts, ["", REJECTED])], [0, _PLAIN_BLANK, 1], 2)


def flagged_first(batch: EvaluatedBatch, places: Indices) -> Indices:
    """Return results with those that need attention first."""
    return places[np.argsort(_attention(batch, places), kind="stable")]


def results_table(
    batch: EvaluatedBatch, places: Indices, lead: str = "sample", full: bool = False
) -> ReportTable:
    columns = batch.result_columns
    names = {"batch": "Batch"} if len(batch.readings.batches) > 1 and not full else {}
    if full or "reported" not in columns:
        unit, *others = {batch.units[curve] for curve in batch.owners[places].tolist()} or {""}
        names |= {
            "concentration": "Concentration" + f" ({unit})" * bool(unit and not others),
            "lower": f"Lower ({percent(batch.method.level)})",
            "upper": "Upper",
        }
    if full:
        names |= {"uncertainty": "u", "role": "Role", "error_percent": "Error (%)"}
    table = {lead.capitalize(): columns[lead][places].tolist()}
    if not full and len(set(batch.readings.analytes)) > 1:
        table["Analyte"] = columns["analyte"][places].tolist()
    if full or "reported" in columns:
        cells = batch.reported(places, rounded=True)
        if batch.results.content or not full:
            units = batch.reported_units[places]
            cells = [
                cell and f"{cell} {unit}".strip() for cell, unit in zip(cells, units, strict=True)
            ]
        table["Reported"] = cells
    table |= {text: columns[n][places].tolist() for n, text in names.items() if n in columns}
    if "spec" in columns:
        table["Specification"] = [text and Mark(text, text) for text in columns["spec"][places]]
    if "note" in columns:
        table["Note"] = columns["note"][places].tolist()
    table["Flags"] = [text and Mark("doubt", text) for text in columns["flags"][places]]
    return ReportTable(list(table), list(zip(*table.values(), strict=True)))


def _on_specification(batch: EvaluatedBatch) -> tuple[str, list[str]]:
    """Return what the headline and the details say of samples that miss their specification."""
    if not batch.specifications:
        return "", []
    columns, headline, details = batch.result_columns, "", []
    for kind, text in (("fail", "out of specification"), ("doubt", "neither clearly in nor out")):
        if (places := np.flatnonzero(batch.conformity == kind)).size:
            names = columns["sample"][places]
            if len(batch.analytes) > 1:
                names = names + " (" + columns["analyte"][places] + ")"
            headline += f"; {places.size} {text}"
            details.append(f"{text.capitalize()}: {listing(names, 6)}.")
    if not (batch.conformity != "").any():
        return "", []
    return headline or "; every sample meets its specification", details


def _on_notes(batch: EvaluatedBatch) -> tuple[str, list[str]]:
    """Return what the headline and the details say of the table's own notes on samples."""
    if (notes := batch.readings.note) is None:
        return "", []
    noted = dict(zip(batch.readings.sample[notes != ""], notes[notes != ""], strict=True))
    quoted = listing([f"{name} ('{note}')" for name, note in noted.items()], 4)
    text = f"No result is corrected for the table's notes: {quoted}. Check that none is a dilution."
    return f"; {counted(len(noted), 'sample')} with a note", [text]


def _verdict_of_one(batch: EvaluatedBatch, curve: Curve, tally: str) -> Verdict:
    (analyte,) = batch.analytes
    lead = {"pass": "is usable", "doubt": "needs a look", "fail": "fails"}[analyte.status]
    shown = flagged_first(batch, np.arange(batch.owners.size))[:_SHOWN_IN_VERDICT]
    headline = f"The curve {lead}: {curve.model}. {tally}."
    if analyte.run_doubts and not analyte.is_rejected:
        headline = f"{analyte.run_doubts[0].partition(':')[0]}. Curve: {curve.model}. {tally}."
    table = results_table(batch, shown) if shown.size else None
    if table and (size := batch.owners.size) > shown.size:
        rest = f"{shown.size} of {size} results, with those that need attention first."
        table = replace(table, caption=f"{rest} The report lists them under Results.")
    return Verdict(
        status=analyte.status,
        headline=headline,
        details=[*analyte.failures, *analyte.doubts, *analyte.reasons],
        table=table,
    )


def _verdict_of_curves(batch: EvaluatedBatch, tally: str) -> Verdict:
    analytes = batch.analytes
    if len(analytes) == 1 and (curve := analytes[0].curve):
        return _verdict_of_one(batch, curve, tally)
    failed, doubted = (sum(a.status == kind for a in analytes) for kind in ("fail", "doubt"))
    size, places = len(analytes), batch.worst_first()[:_SHOWN_IN_VERDICT]
    kind = "analytes" if len(set(batch.readings.analytes)) == size else "curves"
    every = "Both" if size == 2 else f"All {size}"
    lead = f"{failed} of {size} {kind} fail" if failed else f"{every} curves are usable"
    shown = [analytes[place] for place in places]
    details = [f"{a.name}: {text}" for a in shown for text in (*a.failures[:2], *a.doubts)[:3]]
    if any(a.reasons for a in shown):
        pinned = "method.toml records it" + " where the batches agree" * (kind == "curves")
        details.append(f"What was not declared was chosen from the data; {pinned}.")
    # Standard addition gives one result for each curve, in the same order.
    addition = batch.method.standard_addition
    return Verdict(
        status=shown[0].status,
        headline=f"{lead}{f'; {doubted} to look at' if doubted else ''}. {tally}.",
        details=details,
        table=results_table(batch, np.array(places), "analyte")
        if addition
        else overview_table(shown),
    )


def verdict(batch: EvaluatedBatch) -> Verdict:
    """Say how many analytes pass, what was chosen for them and what needs attention."""
    flags, (conformity, misses) = batch.results.flags, _on_specification(batch)
    blanks = _attention(batch, np.flatnonzero(flags != "")) == _PLAIN_BLANK
    tally = counted(flags.size, "result")
    if flagged := int((~blanks).sum()):
        tally += f", {flagged} with flags" + " (blanks not counted)" * bool(blanks.any())
    noted, notes = _on_notes(batch)
    found = _verdict_of_curves(batch, tally + conformity + noted)
    # A sample out of specification is a sound result, so the batch does not fail for it.
    status = "doubt" if misses and found.status == "pass" else found.status
    return replace(found, status=status, details=[*misses, *notes, *found.details])
