"""Replicates that stand side by side, under headings such as "Abs 1" and "Abs 2"."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from calibrant.errors import listing, warn
from calibrant.io.account import spelled_as
from calibrant.io.cells import is_blank
from calibrant.io.table import Table
from calibrant.io.words import best_headings, means, words_of
from calibrant.tasks.curve.survey import Column

_NUMBERED = re.compile(r"(?:^|(?<=[^\W\d])[\s_#.-]*)\d{1,2}\b")


def _stem(heading: str) -> str:
    return _NUMBERED.sub("", heading).strip()


def are_replicates(headings: Sequence[str]) -> bool:
    """Say whether headings such as "Result 1" and "Result 2" are one name, numbered."""
    stems = {_stem(heading).casefold() for heading in headings}
    if len(headings) < 2 or len(stems) > 1:
        return False
    counted = (stem := stems.pop()) in ("", "r") or words_of(stem) == {"injection"}
    return counted or "replicate" in words_of(stem) or means(stem, "value", "replicate", "y", "x")


def _agree(table: Table, headings: Sequence[str]) -> bool:
    """Say whether columns differ only as readings do. "Area 1" and "Area 2" may be two peaks."""
    first, *others = (table.numbers_and_text(heading)[0] for heading in headings)
    for other in others:
        if not (both := np.isfinite(first + other)).any():
            continue
        span = np.ptp(first[both])
        # Cycle numbers lie far from zero, so the span limits the gap too.
        size = np.minimum(np.abs(first[both]) + 0.05 * span, span / 2 or np.inf)
        gaps = (other - first)[both] / np.where(size > 0, size, 1)
        if abs(np.median(gaps)) > 0.05 or np.mean(np.abs(gaps) > 0.15) > 0.1:
            return False
    return True


def with_stacked_replicates(table: Table, named: Collection[str]) -> Table:
    """Give each replicate reading a row, unless the user or the method has `named` its column."""
    if table.form or best_headings(table.header, "y"):
        return table
    by_stem: dict[str, list[str]] = {}
    for heading in table.header:
        if not means(stem := _stem(heading), "x") and stem != heading:
            by_stem.setdefault(stem, []).append(heading)
    found = [(stem, own) for stem, own in by_stem.items() if are_replicates(own)]
    if len(found) != 1:
        return table
    stem, headings = found[0]
    if any(spelled_as(name, headings) for name in named):
        return table
    if not all(Column(table, h).is_plain for h in headings) or not _agree(table, headings):
        return table
    warn(f"{table.name}: {listing(headings)} were taken for replicate readings.")
    stacks = {stem if means(stem, "y") or len(words_of(stem)) > 1 else "Response": headings}
    for other, own in by_stem.items():
        if means(other, "internal_standard") and len(own) == len(headings):
            stacks[other] = own
    return _stacked(table, stacks)


def _stacked(table: Table, stacks: Mapping[str, Sequence[str]]) -> Table:
    """Join each group of columns under its new heading. The first group holds the responses."""
    responses = next(iter(stacks.values()))
    filled = np.array([[not is_blank(cell) for cell in table.cells[h]] for h in responses]).T
    filled[:, 0] |= ~filled.any(axis=1)
    rows, places = (each.tolist() for each in np.nonzero(filled))
    long = table.take(rows)
    joined = {heading for headings in stacks.values() for heading in headings}
    columns = {heading: own for heading, own in long.cells.items() if heading not in joined}
    for name, headings in stacks.items():
        cells = [table.cells[heading] for heading in headings]
        columns[name] = [cells[place][row] for row, place in zip(rows, places, strict=True)]
    # The readings' own mean and spread would look like a second response.
    summaries = {h: "" for h in table.header if words_of(h) & {"mean", "sd"} and not means(h, "sd")}
    return replace(
        long,
        cells=columns,
        blocks={rows.index(row): title for row, title in table.blocks.items()},
        meanings=summaries | dict(table.meanings),
    )
