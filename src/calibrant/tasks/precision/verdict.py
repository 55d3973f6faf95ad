"""Is the method fit for its purpose? The answer, characteristic by characteristic."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from calibrant.errors import counted, listing
from calibrant.io.words import words_of
from calibrant.report.page import Mark, ReportTable, Status, Verdict, number
from calibrant.tasks.precision import criteria
from calibrant.tasks.precision.crossing import LABORATORIES
from calibrant.tasks.precision.study import AnalyteStudy

_MOST_FAILURES = 6


class Characteristic(NamedTuple):
    """`status` is None where nothing was judged; `finding` is empty where nothing was studied."""

    name: str
    finding: str
    status: Status | None = None


def span(values: Iterable[float], digits: int = 3) -> str:
    """Return "98.9 to 102"; "" if no value is known."""
    known = [value for value in values if not math.isnan(value)]
    ends = (number(end(known), digits) for end in (min, max) if known)
    return " to ".join(dict.fromkeys(ends))


def range_text(study: AnalyteStudy) -> str:
    if not (profile := study.profile):
        return ""
    unit = f" {study.levels[0].unit}".rstrip()
    if profile.limit is None:
        return f"studied at {span(profile.nominal.tolist())}{unit}"
    where = " and ".join(span(each) for each in profile.valid_ranges)
    where = f"at {where}{unit}" if where else "at no level"
    return f"{100 * profile.beta:g} % of results are expected within ±{profile.limit:g} % {where}"


def _response(study: AnalyteStudy) -> Characteristic:
    if fitted := [curve for curve in study.curves if "model" in curve]:
        models = listing(dict.fromkeys(f"({curve['model']})" for curve in fitted), 3)
        judged = any(curve.get("checks") for curve in fitted)
        status: Status | None = "fail" if study.curve_failures else "pass" if judged else None
        return Characteristic(
            criteria.RESPONSE, f"{counted(len(fitted), 'curve')} {models}", status
        )
    if study.profile and np.unique(x := study.profile.nominal).size > 2:
        slope, intercept = np.polyfit(x, x * study.profile.recovery / 100, 1, w=1 / x)
        line = f"found = {slope:.4g} × nominal {'−' if intercept < 0 else '+'} {abs(intercept):.2g}"
        return Characteristic(criteria.RESPONSE, line)
    return Characteristic(criteria.RESPONSE, "", "fail" if study.curve_failures else None)


def _matrix_text(study: AnalyteStudy) -> str:
    parts = {
        "matrix factor {} %": span(each.across_lots(0)[0] for each in study.matrix),
        "its CV between lots {} %": span((each.deciding_cv for each in study.matrix), 2),
        "extraction recovery {} %": span(each.across_lots(2)[0] for each in study.matrix),
        "mean error of lots {} %": span((lot.error for e in study.levels for lot in e.lots), 2),
    }
    return "; ".join(text.format(found) for text, found in parts.items() if found)


def characteristics(study: AnalyteStudy) -> list[Characteristic]:
    """Return the characteristics that ICH Q2(R2) names for a quantitative test."""
    levels = study.levels

    def judged(name: str, text: str, found: str) -> Characteristic:
        met = {each.met for each in study.criteria if each.characteristic == name}
        status: Status = "fail" if False in met else "doubt" if None in met else "pass"
        return Characteristic(name, found and text.format(found), status if met else None)

    laboratories = span(
        each.intermediate_cv
        for each in levels
        if any(words_of(name) & LABORATORIES for name in each.factors)
    )
    loqs = span(curve.get("loq") or math.nan for curve in study.curves)
    in_range: Status | None = {None: None, True: "pass", False: "fail"}[study.range_met]
    return [
        judged(criteria.MATRIX, "{}", _matrix_text(study)),
        _response(study),
        Characteristic(criteria.RANGE, range_text(study), in_range),
        Characteristic("Lower range limit", loqs and f"the curves' LOQ is {loqs}"),
        judged(criteria.ACCURACY, "recovery {} %", span((each.recovery for each in levels), 4)),
        judged(criteria.REPEATABILITY, "CV {} %", span(each.repeatability_cv for each in levels)),
        judged(criteria.INTERMEDIATE, "CV {} %", span(each.intermediate_cv for each in levels)),
        Characteristic("Reproducibility", laboratories and f"CV {laboratories} %"),
        Characteristic("Selectivity: interferences", ""),
        Characteristic("Robustness", ""),
    ]


def failures(study: AnalyteStudy) -> list[str]:
    beyond = [each for each in study.criteria if each.met is False]
    found = [f"{each}." for each in sorted(beyond, key=lambda e: -abs(e.value) / e.limit)]
    lead = f"{study.name}: " * bool(study.name)
    if study.range_met is False:
        found.insert(0, f"{lead}The range is not covered: {range_text(study)}.")
    return found + [lead + text for text in study.curve_failures]


def level_table(studies: Sequence[AnalyteStudy]) -> ReportTable | None:
    rows: list[list[object]] = []
    for study in studies:
        for level in study.levels:
            own = (e for e in study.criteria if f"{e.place},".startswith(f"{level.name},"))
            met = {each.met for each in own} - {None}
            if study.profile and study.profile.limit and level.parts and level.nominal > 0:
                met.add(any(a <= level.nominal <= b for a, b in study.profile.valid_ranges))
            rows.append(
                [
                    *(level.name, level.values.size, level.mean, number(level.recovery)),
                    *(number(cv, 3) for cv in (level.repeatability_cv, level.intermediate_cv)),
                    Mark("fail" if False in met else "pass") if met else None,
                ]
            )
    header = ("Level", "n", "Mean", "Recovery (%)", "CV within (%)", "CV total (%)", "Verdict")
    return ReportTable(header, rows) if rows else None


def precision_verdict(
    studies: Sequence[AnalyteStudy], notes: Sequence[str], doubts: Sequence[str]
) -> Verdict:
    def of_each(texts: Iterable[Sequence[str]]) -> list[str]:
        """List each text once, with its analytes unless all have it."""
        owners: dict[str, list[str]] = {}
        for study, own in zip(studies, texts, strict=True):
            for text in own:
                owners.setdefault(text, []).append(study.name)
        return [f"{listing(n, 4)}: " * (len(n) < len(studies)) + t for t, n in owners.items()]

    found = [characteristics(study) for study in studies]
    failing = dict.fromkeys(c.name.lower() for own in found for c in own if c.status == "fail")
    judged = any(each.status in ("pass", "fail") for own in found for each in own)
    doubts = [*of_each(study.doubts for study in studies), *doubts]
    details = [text for study in studies for text in failures(study)]
    if len(details) > _MOST_FAILURES:
        details[_MOST_FAILURES:] = [
            f"{len(details) - _MOST_FAILURES} more failures are in the report."
        ]
    status: Status = "doubt"
    if failing:
        status, headline = "fail", f"Not fit for its purpose: it fails on {listing(failing)}."
    elif not judged:
        headline = "The figures are below. No limit applies to them, so fitness is not judged."
        doubts += (
            []
            if any(study.criteria for study in studies)
            else ["To judge the method, give `max_bias`, `max_cv`, `limit` or `rules`."]
        )
    elif doubts:
        headline = "The method passes every limit that could be tested, but the study has gaps."
    else:
        status, headline = "pass", "Fit for its purpose, in the characteristics that were judged."
    ranges = of_each([f"{range_text(study)}."] * bool(study.range_met) for study in studies)
    return Verdict(
        status=status,
        headline=headline,
        details=[*details, *ranges, *doubts, *of_each(s.notes for s in studies), *notes],
        table=level_table(studies),
    )
