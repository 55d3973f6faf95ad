"""The verdict on a library."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibrant.errors import counted, listing
from calibrant.frozen import Array
from calibrant.kernels.distributions import beta_quantile
from calibrant.report.page import ReportTable, Verdict, number
from calibrant.search.classes.consensus import RankedClassifier
from calibrant.tasks.library.evidence import LibraryEvidence
from calibrant.tasks.library.fit import USUAL_CORRELATION
from calibrant.tasks.library.labelled import FEWEST_LOTS
from calibrant.tasks.library.options import LibraryOptions
from calibrant.tasks.library.requirements import FEWEST_SAMPLES, too_small
from calibrant.wording import percent

_ENOUGH_LOTS = 8
_OUTLIER = 3.0
"""A library spectrum this many times beyond its limit, when left out, is named."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    """What was found while a library was built."""

    options: LibraryOptions
    evidence: LibraryEvidence
    trials: Sequence[RankedClassifier]
    ids: Sequence[str]
    axis: Array
    notes: Sequence[str]

    @property
    def wavelengths(self) -> list[float]:
        """Those that the method "wavelengths" uses."""
        used = [m.axes.any(axis=0) for m in self.evidence.materials if m.method == "wavelengths"]
        return self.axis[np.any(used, axis=0)].tolist() if used else []


def _exceeds(share: float, samples: int, rate: float, level: float) -> bool:
    """True if chance cannot explain a `share` of `samples` above `rate`, at a one-sided `level`."""
    count = share * samples
    return bool(count >= 1 and beta_quantile(level, count, samples - count + 1) > rate)


def _too_many_rejects(study: Study) -> bool:
    n = sum(m.samples for m in study.evidence.materials if m.samples > 1)
    return _exceeds(study.evidence.false_reject, n, study.options.alpha, 0.05)


def _doubts(study: Study) -> list[str]:
    evidence, options, names = study.evidence, study.options, study.evidence.data.names
    doubts = list(study.notes)
    if _too_many_rejects(study):
        remedy = (
            "Leave out --cutoff to get limits at a stated rate."
            if options.cutoff
            else f"That is more than the {percent(options.alpha, 4)} aimed at. Add samples from "
            "more lots, or lower --alpha."
        )
        doubts.append(
            f"The limits reject {percent(evidence.false_reject)} of good spectra. {remedy}"
        )
    usual, level = max(options.alpha, evidence.false_reject), 0.01 / len(names)
    rated = zip(evidence.materials, evidence.rates, strict=True)
    if odd := [m.name for m, r in rated if _exceeds(r.false_reject, m.samples, usual, level)]:
        doubts.append(f"Rejected far more often than the rest: {listing(odd)}. Add samples.")
    if few := [name for name, n in (evidence.data.lots or {}).items() if n < FEWEST_LOTS]:
        doubts.append(
            f"The false-reject rate for a new lot is unknown for {listing(few)}: one or two lots "
            f"do not show how lots differ. Add samples from {FEWEST_LOTS} or more lots."
        )
    doubts += [
        f"{percent(pair.accepted)} of {names[pair.material]} lies within the limits of "
        f"{names[pair.other]}, and {percent(pair.mistaken)} is closer to it."
        for pair in evidence.pairs[:3]
        if pair.accepted + pair.mistaken > 0
    ]
    if not options.matches and (small := too_small(evidence.data, options)):
        doubts.append(
            "Only matched with their mean spectrum, which can miss an impurity: "
            f"{listing(sorted(small))}. Give each {FEWEST_SAMPLES} or more independent samples"
            + (", or use --covariance pooled." if options.covariance == "own" else ".")
        )
    if guessed := [m.name for m in evidence.materials if m.limit_from == "convention"]:
        doubts.append(
            f"Too few repeats show how {listing(guessed)} can vary, so the limit is a convention "
            f"(a correlation of {USUAL_CORRELATION} or more) and its false-reject rate is unknown."
        )
    if fewer := [
        m.name
        for m in evidence.materials
        if m.method == "pca" and len(m.axes) < (options.components or 0)
    ]:
        doubts.append(
            f"The spectra support fewer than {options.components} components for {listing(fewer)}."
        )
    far = np.flatnonzero(evidence.tested & (evidence.own > _OUTLIER))
    if far.size and not options.cutoff:
        worst = listing(f"'{study.ids[row]}'" for row in far[np.argsort(-evidence.own[far])])
        doubts.append(f"Far outside their own material: {worst}. Check their labels.")
    return doubts


def rates_table(evidence: LibraryEvidence, full: bool) -> ReportTable:
    count = "Samples" if evidence.data.lots is None else "Lots or samples"
    header = ["Material", count, "False reject", "False accept", "Taken for another"]
    header += ["Unconfirmed", "AUC"] if full else []
    rows = []
    for material, rates in zip(evidence.materials, evidence.rates, strict=True):
        shares = (rates.false_reject, rates.false_accept, rates.as_stranger, rates.unconfirmed)
        row = [material.name, material.samples, *map(percent, shares), number(rates.auc)]
        rows.append(row[: len(header)])
    caption = (
        "False reject: its spectra outside its limits. False accept: other materials' spectra "
        "inside them. Taken for another: its spectra inside another's limits if the library "
        "lacked it. Unconfirmed: its spectra that are rejected, ruled out or ambiguous."
    )
    return ReportTable(header, rows, caption=caption if full else "")


def library_verdict(study: Study) -> Verdict:
    evidence, doubts = study.evidence, _doubts(study)
    size, answers = counted(len(evidence.materials), "material"), evidence.answers
    if not evidence.tested.any():
        headline = f"The library holds {size}, but has no repeats to test it on."
        return Verdict(status="doubt", headline=headline, details=doubts)
    details = [
        f"Answers: {percent(answers['ambiguous'])} ambiguous, {percent(answers['none'])} none of "
        f"these. The closest material is right for {percent(evidence.accuracy)}."
    ]
    if len(evidence.materials) == 1:
        details = ["With one material, false accepts cannot be measured. Try some look-alikes."]
    if not _too_many_rejects(study):
        aim = "" if study.options.cutoff else f"; the aim is {percent(study.options.alpha, 4)}"
        details.append(f"The limits reject {percent(evidence.false_reject)} of good spectra{aim}.")
    if evidence.data.lots is None:
        details.append(
            "No column names the lots. If a material's samples share lots, the false-reject rate "
            "for a new lot is unknown: name them with --group."
        )
    elif (fewest := min(evidence.data.lots.values())) >= FEWEST_LOTS:
        details.append("The limits and rates are for new lots: each lot was left out whole.")
        if fewest < _ENOUGH_LOTS:
            details[-1] += f" With only {fewest} lots of a material, its rate is a rough guide."
    return Verdict(
        status="doubt" if doubts else "pass",
        headline=f"The library of {size} identifies {percent(answers['right'])} of left-out "
        f"spectra, and misnames {percent(answers['wrong'])}.",
        details=details + doubts,
        table=rates_table(evidence, full=False),
    )
