"""Spectra, their principal components and their outliers."""

from collections.abc import Iterator, Sequence

import numpy as np

from calibrant.frozen import Array
from calibrant.models.pca import PCA
from calibrant.report.chart import (
    GREY,
    PALETTE,
    RED,
    Bars,
    Chart,
    Line,
    Points,
    Rule,
    axis_label,
)
from calibrant.report.page import Block, ReportTable, Section
from calibrant.spectra import Spectra
from calibrant.tasks.explore.outliers import Outliers
from calibrant.wording import percent

_MOST_SERIES = len(PALETTE)
_MOST_LINES = 60


def _x_label(spectra: Spectra) -> str:
    return axis_label(spectra.unit) if spectra.has_axis else "Channel"


def spectra_chart(
    title: str, spectra: Spectra, values: Array, axis: Array, y_label: str, outliers: Outliers
) -> Chart:
    outlying = outliers.rows
    rest = np.setdiff1d(np.arange(len(values)), outlying)
    by_height = rest[np.argsort(values.sum(axis=1)[rest])]
    shown = by_height[np.linspace(0, rest.size - 1, min(rest.size, _MOST_LINES)).astype(int)]
    layers = [Line(axis, values[shown], [spectra.ids[row] for row in shown])] if rest.size else []
    if (outlying := outlying[:10]).size:
        names = [spectra.ids[row] for row in outlying]
        layers.append(Line(axis, values[outlying], names, colour=RED, label="Outliers"))
    drawn = shown.size + outlying.size
    caption = f"{drawn} of the {len(values)} spectra are drawn." if drawn < len(values) else ""
    return Chart(title, _x_label(spectra), y_label, layers, wide=True, caption=caption)


def _coloured(spectra: Spectra, x: Array, y: Array, column: str) -> Iterator[Points]:
    if not column:
        yield Points(x, y, spectra.ids)
        return
    labels = np.array(spectra.label(column))
    levels, counts = np.unique(labels, return_counts=True)
    if column in spectra.references and levels.size > _MOST_SERIES:
        yield Points(x, y, spectra.ids, shade=spectra.references[column])
        return
    room = _MOST_SERIES - (levels.size > _MOST_SERIES)
    common = levels[np.sort(np.argsort(-counts, kind="stable")[:room])].tolist()
    series = [(level or "not given", labels == level) for level in common]
    if len(common) < levels.size:
        series.append(("others", ~np.isin(labels, common)))
    for place, (label, rows) in enumerate(series):
        names = [spectra.ids[row] for row in np.flatnonzero(rows).tolist()]
        yield Points(x[rows], y[rows], names, place, label=label, colour=PALETTE[place])


def _component(pca: PCA, place: int) -> str:
    return f"PC{place + 1} ({percent(pca.explained[place])})"


def scores_section(spectra: Spectra, pca: PCA, scores: Array, colours: Sequence[str]) -> Section:
    """Return the first two pairs of scores, once for each column in `colours`."""
    charts = []
    for column in colours or [""]:
        kind = f"Scores by {column}" if column else "Scores"
        for first in range(max(1, min(pca.components - 1, 2))):
            if pca.components > 1:
                x, x_label, second = scores[:, first], _component(pca, first), first + 1
            else:
                x, x_label, second = np.arange(1.0, len(scores) + 1), "Row", 0
            layers = list(_coloured(spectra, x, scores[:, second], column))
            y_label = _component(pca, second)
            title = f"{kind}: PC{second + 1}" + f" against PC{second}" * bool(second)
            charts.append(Chart(title, x_label, y_label, layers, shade_label=column))
    return Section("Principal component scores", charts)


def loadings_section(spectra: Spectra, pca: PCA, axis: Array) -> Section:
    lines = [
        Line(axis, loading, label=_component(pca, place), colour=PALETTE[place])
        for place, loading in enumerate(pca.loadings[:4])
    ]
    numbers = np.arange(1, pca.components + 1)
    names = [_component(pca, place) for place in range(pca.components)]
    variance = Chart(
        "Variance explained",
        "Component",
        "Share of the variance (%)",
        [Bars(numbers, 100 * pca.explained, names=names)],
        x_counts=True,
        caption=f"Together they explain {percent(pca.explained.sum())}.",
    )
    loadings = Chart("Loadings", _x_label(spectra), "Loading", [Rule(y=0), *lines])
    return Section("Components", [loadings, variance])


def outliers_section(spectra: Spectra, outliers: Outliers) -> Section:
    outlying, reasons = outliers.rows, outliers.reasons
    t_squared, q = outliers.t_squared, outliers.q / outliers.q_limit
    layers: list[Points | Rule] = [
        Rule(x=outliers.t_squared_limit, text="limit", colour=GREY),
        Rule(y=1, text="limit", colour=GREY),
        Points(t_squared, q, spectra.ids),
    ]
    names = [spectra.ids[row] for row in outlying.tolist()]
    if outlying.size:
        layers.append(
            Points(t_squared[outlying], q[outlying], names, 1, colour=RED, label="Outliers")
        )
    blocks: list[Block] = [
        Chart(
            "Distance within the components, and from them",
            "Hotelling's T²",
            "Spectral residual Q over its limit",
            layers,
            wide=True,
            caption=(
                "A high T² is an extreme of the usual kind, and may be a valuable sample. A high Q "
                "is a shape that the others lack: another material, or a faulty scan."
            ),
        )
    ]
    if outlying.size:
        rows = [
            (name, row + 1, t_squared[row], q[row], reasons[row])
            for name, row in zip(names, outlying.tolist(), strict=True)
        ]
        blocks.append(ReportTable(("Sample", "Row", "T²", "Q over its limit", "Finding"), rows))
    return Section("Outliers", blocks)
