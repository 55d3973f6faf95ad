"""Showing a result that is one table, such as predictions with their pass and doubt marks."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.io.cells import as_text
from calibrant.report.chart import BLUE, RED, SKY, Chart, Layer, Line, Points, titled
from calibrant.report.page import MOST_ROWS, Block, Mark, ReportTable, Section
from calibrant.web.verdicts import targets_in

_TEXT_COLUMNS = ("sample", "group", "identity", "closest", "claimed")
_WHOLE = re.compile(r"-?(?:0|[1-9][0-9]{0,14})")
_NUMBER = re.compile(rf"{_WHOLE.pattern}(?:e-\d+|e\+?\d\d+)?|-?\d+\.\d+(?:e[-+]?\d+)?|-?inf")
"""As Calibrant spells numbers. Labels such as 007, 1E5 or a long bar code are text."""
_MARKS = Mark("pass", "Pass"), Mark("doubt", "Doubt")


def _typed(cells: Sequence[str], text: bool) -> list[Any]:
    if not text:
        for kind, spelling in ((int, _WHOLE), (float, _NUMBER)):
            if all(map(spelling.fullmatch, filter(None, cells))):
                return [kind(cell) if cell else None for cell in cells]
    return [as_text(cell) for cell in cells]


def written_table(path: Path) -> dict[str, list[Any]]:
    """Return a table that a command wrote. Unlike a user's file, it leaves nothing to guess."""
    with path.open(newline="", encoding="utf-8-sig") as file:
        columns = zip(*csv.reader(file), strict=True)
        cells = {name: own for name, *own in columns}
    return {
        as_text(name): _typed(own, name in _TEXT_COLUMNS or f"{name}_probability" in cells)
        for name, own in cells.items()
    }


def whole_table(table: dict[str, list[Any]]) -> ReportTable:
    header = [name.replace("_", " ").capitalize() for name in table]
    return ReportTable(header, list(zip(*table.values(), strict=True)))


def _class_section(table: dict[str, list[Any]], target: str) -> Section:
    names = "sample", target, f"{target}_probability", f"{target}_flags"
    rows = [
        [*cells, _MARKS[bool(flags)], flags or ""]
        for *cells, flags in zip(*(table[name] for name in names), strict=True)
    ]
    return Section(target, [ReportTable(["Sample", "Class", "Probability", "Mark", "Why"], rows)])


def _target_section(table: dict[str, list[Any]], target: str, label: str) -> Section:
    if f"{target}_lower" not in table:
        return _class_section(table, target)
    ids, flags = table["sample"], table[f"{target}_flags"]
    value, lower, upper = (
        np.array(table[target + end], dtype=float) for end in ("", "_lower", "_upper")
    )
    marks: list[Any] = table.get(f"{target}_spec") or ["doubt" if f else "pass" for f in flags]
    doubt, place = np.array(marks) != "pass", np.arange(1, len(ids) + 1)
    header = ["Sample", label, "Lower 95 %", "Upper 95 %", "Mark", "Why"]

    def listed(rows: Sequence[int], caption: str = "") -> ReportTable:
        cells = [
            [
                ids[i],
                value[i],
                lower[i],
                upper[i],
                Mark(marks[i], marks[i].capitalize()),
                flags[i] or "",
            ]
            for i in rows
        ]
        return ReportTable(header, cells, caption=caption)

    def points(rows: Any, **style: Any) -> list[Points]:
        names = [ids[row] for row in np.flatnonzero(rows)]
        return [Points(place[rows], value[rows], names, **style)] if names else []

    ends = np.column_stack([lower, upper, np.full(len(ids), np.nan)]).ravel()
    bars = Line(place.repeat(3), ends, label="95 % interval", colour=SKY)
    layers: list[Layer] = [
        *([bars] if len(ids) <= MOST_ROWS else []),
        *points(~doubt, label="Pass", colour=BLUE),
        *points(doubt, label="Doubt or fail" if "fail" in marks else "Doubt", colour=RED, shape=1),
    ]
    blocks: list[Block] = []
    if len(ids) > 5:
        blocks.append(Chart("In the order given", "Spectrum", label, layers, wide=True))
    if len(ids) > MOST_ROWS and doubt.any():
        blocks.append(listed(np.flatnonzero(doubt).tolist(), "Those in doubt"))
    return Section(target, [*blocks, listed(range(len(ids)))])


def target_sections(table: dict[str, list[Any]], units: Mapping[str, str | None]) -> list[Section]:
    """Return a section for each predicted target."""
    targets = targets_in(table)
    sections = [_target_section(table, name, titled(name, units.get(name))) for name in targets]
    if len(table) > 1 + 4 * len(targets):
        sections.append(Section("All columns", [whole_table(table)], folded=True))
    return sections
