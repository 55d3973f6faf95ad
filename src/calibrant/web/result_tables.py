"""Showing a result that is one table, such as predictions with their pass and doubt marks."""

import csv
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.errors import counted
from calibrant.io.cells import as_text
from calibrant.report.chart import BLUE, RED, SKY, Chart, Layer, Line, Points, titled
from calibrant.report.page import MOST_ROWS, Block, Mark, Section, Table, Verdict

_TEXT_COLUMNS = ("sample", "group", "identity", "closest", "claimed")
_MOST_FLAGS = 8
_FLAG_MEANINGS = {
    "leverage": "lies far from the centre of the calibration",
    "spectral residual": "has features that the calibration's spectra lack",
    "nearest neighbour": "resembles no one calibration sample closely",
    "models disagree": "gets unusually different values from the model's members",
    "above reference range": "reads higher than any calibration sample",
    "below reference range": "reads lower than any calibration sample",
}


def _typed(name: str, cells: Sequence[str]) -> list[Any]:
    if name not in _TEXT_COLUMNS:
        for kind in (int, float):
            try:
                return [kind(cell) if cell else None for cell in cells]
            except ValueError:
                continue
    return [as_text(cell) for cell in cells]


def written_table(path: Path) -> dict[str, list[Any]]:
    """Return a table that a command wrote. Unlike a user's file, it leaves nothing to guess."""
    with path.open(newline="", encoding="utf-8") as file:
        columns = zip(*csv.reader(file), strict=True)
        return {as_text(name): _typed(name, cells) for name, *cells in columns}


def _whole(table: dict[str, list[Any]]) -> Table:
    header = [name.replace("_", " ").capitalize() for name in table]
    return Table(header, list(zip(*table.values(), strict=True)))


def _target_section(table: dict[str, list[Any]], target: str, label: str) -> Section:
    ids, flags = table["sample"], table[f"{target}_flags"]
    value, lower, upper = (
        np.array(table[target + end], dtype=float) for end in ("", "_lower", "_upper")
    )
    doubt, place = np.array([bool(flag) for flag in flags]), np.arange(1, len(ids) + 1)
    header = ["Sample", label, "Lower 95 %", "Upper 95 %", "Mark", "Why"]

    def listed(rows: Sequence[int], caption: str = "") -> Table:
        marks = Mark("pass", "Pass"), Mark("doubt", "Doubt")
        cells = [
            [ids[i], value[i], lower[i], upper[i], marks[bool(flags[i])], flags[i] or ""]
            for i in rows
        ]
        return Table(header, cells, caption=caption)

    def points(rows: Any, **style: Any) -> list[Points]:
        names = [ids[row] for row in np.flatnonzero(rows)]
        return [Points(place[rows], value[rows], names, **style)] if names else []

    ends = np.column_stack([lower, upper, np.full(len(ids), np.nan)]).ravel()
    bars = Line(place.repeat(3), ends, label="95 % interval", colour=SKY)
    layers: list[Layer] = [
        *([bars] if len(ids) <= MOST_ROWS else []),
        *points(~doubt, label="Pass", colour=BLUE),
        *points(doubt, label="Doubt", colour=RED, shape=1),
    ]
    blocks: list[Block] = []
    if len(ids) > 5:
        blocks.append(Chart("In the order given", "Spectrum", label, layers, wide=True))
    if len(ids) > MOST_ROWS and doubt.any():
        blocks.append(listed(np.flatnonzero(doubt).tolist(), "Those in doubt"))
    return Section(target, [*blocks, listed(range(len(ids)))])


def predictions(
    table: dict[str, list[Any]], units: Mapping[str, str | None]
) -> tuple[Verdict, list[Section]]:
    """Return a verdict, and a section for each target."""
    targets = [name for name in table if {f"{name}_flags", f"{name}_lower"} <= table.keys()]
    rows = zip(*(table[f"{target}_flags"] for target in targets), strict=True)
    raised = [{flag for text in row if text for flag in text.split("; ")} for row in rows]
    doubts, size = sum(map(bool, raised)), counted(len(raised), "spectrum", "spectra")
    counts = Counter(flag for flags in raised for flag in sorted(flags))
    details = [
        f"{flag.capitalize()} ({count})"
        + (f": the spectrum {_FLAG_MEANINGS[flag]}." if flag in _FLAG_MEANINGS else ".")
        for flag, count in counts.most_common(_MOST_FLAGS)
    ]
    if doubts:
        verdict = Verdict(
            status="doubt",
            headline=f"{doubts} of {size} {'is' if doubts == 1 else 'are'} in doubt.",
            details=[*details, "Scan these again, or have them analysed by the reference method."],
        )
    else:
        verdict = Verdict(status="pass", headline=f"{size} predicted, with none in doubt.")
    sections = [
        _target_section(table, target, titled(target, units.get(target))) for target in targets
    ]
    if len(table) > 1 + 4 * len(targets):
        sections.append(Section("All columns", [_whole(table)], folded=True))
    return verdict, sections


def selection(table: dict[str, list[Any]], split: bool) -> tuple[Verdict, list[Section]]:
    """Return a verdict and a section for chosen samples."""
    fate = "for calibration; the rest are for validation" if split else "for reference analysis"
    headline = f"{counted(len(table['sample']), 'sample')} chosen {fate}."
    verdict = Verdict(status="pass", headline=headline)
    return verdict, [Section("In the order chosen", [_whole(table)])]
