"""The report on a library."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calibrant.errors import listing
from calibrant.models.distance_limits import cutoff_rate
from calibrant.report.chart import PALETTE
from calibrant.report.classes import MOST_CONFUSED, confusion_table
from calibrant.report.page import Block, Facts, Page, ReportTable, Section, Verdict, number
from calibrant.search.classes.consensus import RankedClassifier
from calibrant.tasks.identify.answers import DECISIVE_ODDS
from calibrant.tasks.identify.library_file import LibraryFile
from calibrant.tasks.identify.material import Material
from calibrant.tasks.library import charts
from calibrant.tasks.library.evidence import LibraryEvidence
from calibrant.tasks.library.foreign_band import band_width
from calibrant.tasks.library.verdict import Study, rates_table
from calibrant.wording import percent

_DISTANCES = {
    "pca": "T² is the squared Mahalanobis distance along the directions in which the material "
    "varies, and Q is the sum of squares that is left over. D joins the two.",
    "wavelengths": "D is the Mahalanobis distance at the selected wavelengths, and T² its square.",
    "euclidean": "Q is the squared Euclidean distance from the material's mean spectrum.",
    "correlation": "Q is 2 (1 − r), for the correlation r with the material's mean spectrum.",
}


def _at_risk(evidence: LibraryEvidence, most: int) -> list[int]:
    """Return some materials, those of the riskiest pairs first."""
    codes = [code for pair in evidence.pairs for code in (pair.material, pair.other)]
    return sorted(list(dict.fromkeys([*codes, *range(len(evidence.materials))]))[:most])


def _confusion(evidence: LibraryEvidence) -> list[Block]:
    names, codes = evidence.data.names, _at_risk(evidence, MOST_CONFUSED)
    caption = "Columns give the closest material for spectra that were left out."
    pairs = [
        [names[p.material], names[p.other], percent(p.accepted), percent(p.mistaken), p.nearest]
        for p in evidence.pairs[:6]
    ]
    risk = ["Spectra of", "Taken for", "Within its limits", "Closer to it", "Least distance"]
    return [
        confusion_table(evidence.confusion, names, codes, "True material", caption),
        ReportTable(
            risk,
            pairs,
            caption="The pairs most at risk. Distances are in units of the limit.",
        ),
    ]


def _foreign_bands(evidence: LibraryEvidence, library: LibraryFile) -> ReportTable:
    channels = band_width(library.axis.size)
    step = float(np.median(np.abs(np.diff(library.axis)))) if library.axis.size > 1 else 1.0
    width = f"{channels * step:.3g} {library.unit or ''}".rstrip()
    rows = [
        [
            m.name,
            *("–" if math.isnan(h) else f"{h:.2g}" for h in (r.band_caught_half, r.band_caught)),
        ]
        for m, r in zip(evidence.materials, evidence.rates, strict=True)
    ]
    caption = (
        "How small a foreign band is caught, as its height in the units of the spectra. A Gaussian "
        f"band, {width} wide at half height, was added to left-out spectra at positions over the "
        "whole axis. A dash means that no band is caught so often, or that none could be tried."
    )
    header = ["Material", "Band caught half of the time", "Caught 9 times in 10"]
    return ReportTable(header, rows, caption=caption)


def _expected(material: Material, cutoff: float) -> float:
    k, n = len(material.axes), material.samples
    return cutoff_rate(cutoff, k, n) if material.method == "wavelengths" and 0 < k < n else math.nan


def _limits(study: Study) -> Section:
    evidence, options = study.evidence, study.options
    rows = [
        [m.name, m.method, m.spectra, len(m.axes), m.t2_limit, m.q_limit, m.d_limit, m.limit_from]
        for m in evidence.materials
    ]
    header = ["Material", "Method", "Spectra", "Dimensions"]
    header += ["T² limit", "Q limit", "D limit", "From"]
    used = [i for i in range(len(header)) if any(row[i] is not None for row in rows)]
    text = _DISTANCES[options.method] + (
        f" The limit is a fixed cut-off of {options.cutoff:g}."
        if options.cutoff
        else f" The limits aim to reject {percent(options.alpha, 4)} of good spectra."
    )
    blocks: list[Block] = [
        text,
        ReportTable([header[i] for i in used], [[r[i] for i in used] for r in rows]),
    ]
    if study.wavelengths:
        shown = listing((f"{position:g}" for position in study.wavelengths), 15)
        blocks.append(
            f"The wavelengths are {shown}. An impurity that absorbs elsewhere is not seen."
        )
    cut = f"{evidence.cutoff:g}"
    theory = options.method == "wavelengths" and options.covariance == "own"
    traditional = [
        [
            m.name,
            number(m.ellipsoid.group_size),
            percent(r.beyond_cutoff),
            percent(r.beyond_scaled_cutoff),
        ]
        + [percent(_expected(m, evidence.cutoff))] * theory
        for m, r in zip(evidence.materials, evidence.rates, strict=True)
        if m.ellipsoid
    ]
    if traditional:
        header = ["Material", "RMS group size", f"D > {cut}", f"D / RMSG > {cut}"]
        caption = (
            f"The good spectra that a fixed cut-off of {cut} really rejects, when left out. The "
            'familiar "3 means 1 %" holds only in two dimensions, with many samples.'
        )
        header += [f"D > {cut}, if Gaussian"] * theory
        blocks.append(ReportTable(header, traditional, caption=caption))
    return Section("Limits", blocks, folded=len(rows) > MOST_CONFUSED)


def _models(trials: Sequence[RankedClassifier]) -> Section:
    header = ["Model", "Treatment", "Setting", "Brier score", "Right", "Share"]
    rows = [
        [t.family, t.treatment, t.setting, round(t.brier, 5), percent(t.accuracy), t.share or None]
        for t in trials
    ]
    text = (
        "The closest material comes from a consensus of the models with the least cross-validated "
        "Brier score, the mean squared error of their probabilities. A material is ruled out when "
        f"another is {DECISIVE_ODDS} times as likely."
    )
    chosen = [row for row, trial in enumerate(trials) if trial.share]
    return Section(
        "The discriminating model", [text, ReportTable(header, rows, highlight=chosen)], True
    )


def library_page(study: Study, verdict: Verdict, library: LibraryFile) -> Page:
    evidence, ids, alpha = study.evidence, study.ids, study.options.alpha
    names, shown = evidence.data.names, _at_risk(evidence, len(PALETTE))
    title = "All materials" if len(shown) == len(names) else "The materials most at risk"
    plots = charts.score_chart(title, evidence, shown, ids, alpha)
    if len(names) > 2:
        pair = [evidence.pairs[0].material, evidence.pairs[0].other]
        plots += charts.score_chart("The pair most at risk", evidence, pair, ids, alpha)
    for code in _at_risk(evidence, 2) if len(names) > 1 else ():
        plots += charts.score_chart(f"{names[code]} alone", evidence, [code], ids, alpha)
    key = (
        f"Solid: the Mahalanobis ellipse for {percent(1 - alpha, 4)} of new spectra. Dashed: the "
        "Euclidean circle that holds as many of these, and also much that is unlike them. "
        "The plot shows two dimensions; the limits use them all."
    )
    plots[:1] = [replace(first, caption=key) for first in plots[:1]]
    weakest = np.argsort([rates.auc for rates in evidence.rates])[: len(PALETTE)].tolist()
    facts = [(kind.capitalize(), percent(share)) for kind, share in evidence.answers.items()]
    rates: list[Block] = [
        "Every figure is for spectra that were left out, with their replicates or lots, while the "
        "library and its limits were fitted again.",
        Facts([*facts, ("Closest is right", percent(evidence.accuracy))]),
        rates_table(evidence, full=True),
        _foreign_bands(evidence, library),
        *charts.roc_chart(evidence, weakest),
        *charts.distance_chart(evidence, ids),
    ]
    means = charts.means_chart(evidence, shown, study.axis, library.unit, study.wavelengths)
    settings = library.provenance.options
    tested = bool(evidence.tested.any())
    sections = [
        Section("Error rates", rates) if tested else None,
        Section("Confusion", _confusion(evidence)) if tested and len(names) > 1 else None,
        Section("The materials", [means, *plots]),
        _limits(study),
        _models(study.trials) if study.trials else None,
    ]
    return Page(
        title="Library of materials",
        verdict=replace(verdict, table=None),
        sections=[section for section in sections if section],
        sources=library.provenance.inputs,
        settings=[(name.replace("_", " "), value) for name, value in settings.items() if value],
    )
