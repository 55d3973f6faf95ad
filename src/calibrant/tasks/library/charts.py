"""The charts of a library's report."""

import math
from collections.abc import Sequence

import numpy as np

from calibrant.frozen import Array
from calibrant.kernels.group_spread import class_means
from calibrant.kernels.products import column_means, principal_axes, project, sum_of_squares
from calibrant.models.distance_limits import t2_limit
from calibrant.report.chart import (
    GREY,
    PALETTE,
    Chart,
    Layer,
    Line,
    Points,
    Rule,
    axis_label,
)
from calibrant.tasks.library.evidence import LibraryEvidence
from calibrant.tasks.library.requirements import FEWEST_SAMPLES
from calibrant.wording import percent

_TURN = np.linspace(0, 2 * np.pi, 73)
_CIRCLE = np.array([np.cos(_TURN), np.sin(_TURN)])
_MOST_ROWS = 1500


def score_chart(
    title: str, evidence: LibraryEvidence, codes: Sequence[int], ids: Sequence[str], alpha: float
) -> list[Chart]:
    """Plot materials on their first two components; nothing if they have not two."""
    data = evidence.data
    rows = np.flatnonzero(np.isin(data.classes, codes))
    values = data.values[rows]
    mean = column_means(values)
    thinned = values[:: -(-rows.size // _MOST_ROWS)]
    squares, axes = principal_axes(thinned, mean, 2, 2)
    if squares.size < 2:
        return []
    scores = project(values, mean, axes)
    layers: list[Layer] = []
    for place, code in enumerate(codes):
        own, colour = data.classes[rows] == code, PALETTE[place % len(PALETTE)]
        points, names = scores[own], [ids[row] for row in rows[own]]
        label = data.names[code]
        layers.append(
            Points(
                points[:, 0], points[:, 1], names=names, shape=place % 4, label=label, colour=colour
            )
        )
        if (n := int(data.samples[code])) < FEWEST_SAMPLES:
            continue
        variances, turn = np.linalg.eigh(np.cov(points.T))
        centre = points.mean(axis=0)[:, None]
        radii = np.sqrt(np.maximum(variances, 0) * t2_limit(2, n, alpha))
        radius = math.sqrt(np.quantile(((points.T - centre) ** 2).sum(axis=0), 1 - alpha))
        (x, y), (u, v) = centre + turn * radii @ _CIRCLE, centre + radius * _CIRCLE
        layers += [Line(x, y, colour=colour), Line(u, v, colour=colour, dashed=True)]
    shares = squares / sum_of_squares(thinned, mean)
    x_label, y_label = (f"PC{k + 1} ({percent(shares[k])})" for k in (0, 1))
    return [Chart(title, x_label, y_label, layers, equal=True)]


def roc_chart(evidence: LibraryEvidence, codes: Sequence[int]) -> list[Chart]:
    layers: list[Layer] = []
    for place, code in enumerate(codes):
        if curve := evidence.roc(code):
            false, true, area = curve
            label = f"{evidence.data.names[code]} (AUC {area:.3f})"
            layers.append(Line(100 * false, 100 * true, label=label, colour=PALETTE[place]))
    chance = Line([0, 100], [0, 100], dashed=True, colour=GREY)
    caption = "As each material's limit is widened. The dashed line is chance."
    labels = "Other materials accepted (%)", "Own spectra accepted (%)"
    return [Chart("ROC curves", *labels, [chance, *layers], caption=caption)] if layers else []


def distance_chart(evidence: LibraryEvidence, ids: Sequence[str]) -> list[Chart]:
    own = evidence.data.classes[:, None] == np.arange(len(evidence.materials))
    other = np.where(own, np.inf, evidence.ratio).min(axis=1)
    rows = np.flatnonzero(
        evidence.tested & np.isfinite(other) & (np.minimum(evidence.own, other) > 0)
    )
    points = Points(evidence.own[rows], other[rows], names=[ids[row] for row in rows.tolist()])
    chart = Chart(
        "Each spectrum, left out",
        "Distance to its own material (limit = 1)",
        "Distance to the nearest other",
        [points, Rule(x=1), Rule(y=1)],
        log_x=True,
        log_y=True,
        caption="Points right of 1 are false rejects. Points below 1 are false accepts.",
    )
    return [chart] if rows.size else []


def means_chart(
    evidence: LibraryEvidence,
    codes: Sequence[int],
    axis: Array,
    unit: str | None,
    marks: Sequence[float],
) -> Chart:
    data = evidence.data
    means = class_means(data.values, data.classes)
    lines = [
        Line(axis, means[c], label=data.names[c], colour=PALETTE[i]) for i, c in enumerate(codes)
    ]
    return Chart(
        "Mean spectra",
        axis_label(unit),
        "Signal, as treated",
        [*lines, *(Rule(x=mark) for mark in marks)],
        wide=True,
        caption="Dashed lines mark the wavelengths used." if marks else "",
    )
