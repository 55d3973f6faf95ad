"""Showing a result that is one table, such as predictions with their pass and doubt marks."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.io.cells import Rounded, as_text
from calibrant.report.chart import BLUE, RED, SKY, Chart, Layer, Line, Points, titled
from calibrant.report.page import MOST_ROWS, Block, Mark, ReportTable, Section
from calibrant.tasks.predict.routine import ROUNDED_ENDINGS
from calibrant.web.verdicts import targets_in

_TEXT_COLUMNS = ("sample", "group", "identity", "closest", "claimed")
_WHOLE = re.compile(r"-?(?:0|[1-9][0-9]{0,14})")
_NUMBER = re.compile(rf"{_WHOLE.pattern}(?:e-\d+|e\+?\d\d+)?|-?\d+\.\d+(?:e[-+]?\d+)?|-?inf")
"""As Calibrant spells numbers. Labels such as 007, 1E5 or a long bar code are text."""
_LEAST_CHARTED = 6


def _typed(cells: Sequence[str], text: bool) -> list[Any]:
    if not text:
        for kind, spelling in ((int, _WHOLE), (float, _NUMBER)):
            if all(map(spelling.fullmatch, filter(None, cells))):
                return [kind(cell) if cell else None for cell in cells]
    return [as_text(cell) for cell in cells]


def written_table(path: Path, rounded: bool = False) -> dict[str, list[Any]]:
    """Return a table that a command wrote. Unlike a user's file, it leaves nothing to guess."""
    with path.open(newline="", encoding="utf-8-sig") as file:
        columns = zip(*csv.reader(file), strict=True)
        cells = {name: own for name, *own in columns}
    table = {
        name: _typed(own, name in _TEXT_COLUMNS or f"{name}_probability" in cells)
        for name, own in cells.items()
    }
    for target in targets_in(table) if rounded else ():
        for name in cells.keys() & {target + ending for ending in ROUNDED_ENDINGS}:
            table[name] = [Rounded(cell) if cell else None for cell in cells[name]]
    return {as_text(name): column for name, column in table.items()}


def whole_table(table: dict[str, list[Any]]) -> ReportTable:
    header = [name.replace("_", " ").capitalize() for name in table]
    return ReportTable(header, list(zip(*table.values(), strict=True)))


def _marks(table: dict[str, list[Any]], target: str) -> list[Any]:
    flagged = ["doubt" if flags else "pass" for flags in table[f"{target}_flags"]]
    return table.get(f"{target}_spec", flagged)


def _why(mark: str, flags: str | None) -> str:
    if mark == "fail":
        return "; ".join(filter(None, ("outside the specification", flags)))
    return flags or "the interval spans a limit" * (mark == "doubt")


def _listed(table: dict[str, list[Any]], target: str, label: str) -> ReportTable:
    labels = {"": "Class", "_probability": "Probability"}
    if f"{target}_lower" in table:
        labels = {"": label, "_lower": "Lower 95 %", "_upper": "Upper 95 %"}
    columns = (
        table["sample"],
        *(table[target + ending] for ending in labels),
        [Mark(mark, mark.capitalize()) for mark in _marks(table, target)],
        map(_why, _marks(table, target), table[f"{target}_flags"]),
    )
    header = ["Sample", *labels.values(), "Mark", "Why"]
    return ReportTable(header, list(zip(*columns, strict=True)))


def _chart(table: dict[str, list[Any]], target: str, label: str) -> Chart:
    ids, marks = table["sample"], _marks(table, target)
    value, lower, upper = (
        np.array(table[target + ending], dtype=float) for ending in ("", "_lower", "_upper")
    )
    doubt, place = np.array(marks) != "pass", np.arange(1, len(ids) + 1)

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
    return Chart("In the order given", "Spectrum", label, layers, wide=True)


def target_sections(table: dict[str, list[Any]], units: Mapping[str, str | None]) -> list[Section]:
    """Return a section for each predicted target. A long table's rows are shown apart."""
    targets, size, sections = targets_in(table), len(table["sample"]), []
    for target in targets:
        label, blocks = titled(target, units.get(target)), list[Block]()
        if f"{target}_lower" in table and size >= _LEAST_CHARTED:
            blocks.append(_chart(table, target, label))
        if size <= MOST_ROWS:
            blocks.append(_listed(table, target, label))
        sections += [Section(target, blocks)] * bool(blocks)
    if size <= MOST_ROWS and len(table) > 1 + 4 * len(targets):
        sections.append(Section("All columns", [whole_table(table)], folded=True))
    return sections
