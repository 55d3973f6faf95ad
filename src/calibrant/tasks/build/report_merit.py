"""The report's sections on the best equation: its factors, and its figures of merit."""

from collections.abc import Iterator

import numpy as np

from calibrant.frozen import Array
from calibrant.kernels.merit import DETECTION
from calibrant.models.linear import Latent
from calibrant.report.chart import PALETTE, Chart, Layer, Line, Points, Rule, axis_label, titled
from calibrant.report.page import Block, Note, ReportTable, Section, number
from calibrant.search.built import BuiltTarget
from calibrant.tasks.build.merit import Merit
from calibrant.wording import percent

_LOADINGS_DRAWN = 3
_NOISE = {
    "replicates": "The SD of a prediction, from the replicate scans",
    "residuals": "The SD of a prediction, from the spectra's own residuals",
    "whole error": "An upper bound: the whole error is taken as noise",
}


def _factors(built: BuiltTarget, found: Merit) -> Section:
    fit, y, name = found.fit, built.found.problem.y, titled(built.target, built.calibration.unit)
    across = axis_label(built.spectra.unit) if built.spectra.has_axis else "Channel"
    counts = np.arange(1, len(fit.gains) + 1)
    labels = [
        f"Factor {count} ({percent(share)} of the spectra)"
        for count, share in zip(counts, found.explained[0], strict=True)
    ]
    second = fit.scores[:, 1] if counts.size > 1 else y
    scores = [Points(fit.scores[:, 0], second, built.ids, shade=y)]
    series = list(
        zip(
            ("Spectra", "Reference values"),
            100 * found.explained.cumsum(axis=1),
            PALETTE,
            strict=False,
        )
    )
    explained: list[Layer] = [
        *(Line(counts, shares, colour=colour) for _, shares, colour in series),
        *(
            Points(counts, s, shape=i, label=text, colour=c)
            for i, (text, s, c) in enumerate(series)
        ),
    ]
    loadings = [
        Line(
            found.axis,
            each / np.linalg.norm(each),
            label=f"Factor {place + 1}",
            colour=PALETTE[place],
        )
        for place, each in enumerate(fit.loadings[:_LOADINGS_DRAWN])
    ]
    text = f"The best single equation is {found.member.candidate}."
    if not isinstance(found.member.candidate.recipe, Latent):
        text += (
            " It has no factors, so those of a PLS of the same size on the same spectra are shown."
        )
    blocks: list[Block] = [
        text,
        Chart("Scores", labels[0], [*labels, name][1], scores, shade_label=name),
        Chart("Explained variance", "Factors", "Cumulative (%)", explained, x_counts=True),
        Chart("Loadings", across, "Loading, of unit length", loadings),
        Chart(
            "Variable importance in projection",
            across,
            "VIP",
            [Rule(y=1), Line(found.axis, found.vip)],
            caption="A channel above 1 weighs more than the average.",
        ),
    ]
    return Section("Factors of the best equation", blocks)


def _figures(built: BuiltTarget, found: Merit) -> Section:
    unit, lowest = built.calibration.unit or "", built.calibration.figures.lowest

    def amount(*values: float) -> str:
        return f"{' to '.join(number(value, 3) for value in values)} {unit}".rstrip()

    def interval(limits: Array | None) -> str:
        return "none: the target can be negative" if limits is None else amount(*limits)

    rows = [
        (
            "Sensitivity",
            number(found.sensitivity, 3),
            f"Net signal per {unit or 'unit'} of {built.target}, in the raw spectrum",
        ),
        (
            "Selectivity",
            number(found.selectivity, 2),
            "The share of the analyte's signal that nothing else overlaps",
        ),
        ("Effect of noise", amount(found.noise), _NOISE[found.noise_from]),
        ("LOD", interval(found.lod), "From the most typical blank to the least typical"),
        ("LOQ", interval(found.loq), "The same, for a relative SD of 10 %"),
    ]
    blocks: list[Block] = [ReportTable(("Figure", "Value", "Meaning"), rows)]
    if found.lod is not None:
        cautious = DETECTION * found.expected_rmsep
        blocks.append(
            "The limits follow Allegrini and Olivieri (2014), and depend on a sample's other "
            "constituents. They take the error that noise does not explain to be the reference "
            "method's. If it is the model's own, as is common for natural materials, the LOD is "
            f"nearer {DETECTION} times the expected RMSEP: {amount(cautious)}."
        )
        if lowest > max(found.lod[1], cautious):
            blocks.append(
                Note(
                    f"The lowest calibration sample has {amount(lowest)}, so these limits are "
                    "extrapolated. Confirm them with blanks before you rely on them."
                )
            )
    return Section("Figures of merit of the best equation", blocks)


def merit_sections(built: BuiltTarget, found: Merit | None) -> Iterator[Section]:
    if found:
        yield _factors(built, found)
        yield _figures(built, found)
