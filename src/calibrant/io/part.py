"""Spectra as one file gives them, before they are named, converted and joined."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from typing import Self

import numpy as np

from calibrant.errors import DataError, listing, warn
from calibrant.frozen import Array
from calibrant.io import headers
from calibrant.io.bounds import are_unmeasured, with_plain_bounds
from calibrant.io.cells import (
    AmbiguousNumber,
    Cell,
    Notation,
    as_text,
    as_texts,
    is_blank,
    is_missing,
    is_number,
)
from calibrant.io.options import ReadingOptions
from calibrant.io.words import means
from calibrant.spectra import find_column, folded

UNIT_COLUMN, SIGNAL_COLUMN = "axis_unit", "signal_kind"
"""The columns in which a wide table may state what its channels are."""

_NO_NUMBER = re.compile(r"#[A-Z/0]+[!?]?|=.*|[+-]?[Ii]nf")
_MOST_STEPS = 3


@dataclass(frozen=True, kw_only=True, eq=False)
class Part:
    """Spectra on one axis. Where `ids` is None or an id is empty, the file names none."""

    values: Array
    axis: Array
    has_axis: bool = True
    unit: str | None = None
    signal: str | None = None
    ids: Sequence[str] | None = None
    references: dict[str, Array] = field(default_factory=dict)
    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    id_heading: str | None = None
    column_units: dict[str, str] = field(default_factory=dict)

    def first(self, count: int) -> Self:
        """Return the first `count` spectra."""
        return replace(
            self,
            values=self.values[:count],
            ids=self.ids and self.ids[:count],
            references={name: cells[:count] for name, cells in self.references.items()},
            labels={name: cells[:count] for name, cells in self.labels.items()},
        )

    def described(
        self,
        headings: Sequence[Cell],
        names: Sequence[str],
        columns: Sequence[Sequence[Cell]],
        ids: tuple[int, bool] | None,
        notation: Notation,
        where: str,
    ) -> Self:
        """Return the part with ids, labels and reference values from its columns of cells."""
        labels, references = {}, {}
        stated = {UNIT_COLUMN: self.unit, SIGNAL_COLUMN: self.signal}
        for index, (heading, name, cells) in enumerate(zip(headings, names, columns, strict=True)):
            if ids == (index, True) or (is_blank(heading) and all(map(is_blank, cells))):
                continue
            texts = as_texts(cells)
            if (key := folded(name)) in stated:
                stated[key] = _one_kind({*texts, stated[key] or ""}, name, where)
                continue
            labels[name] = texts
            if not _begins_with_word(texts):
                numbers, others = numbers_in(cells, notation, f"{where}, column '{name}'")
                if are_unmeasured(others.values()):
                    if others:
                        labels[name] = with_plain_bounds(texts, others, notation.within(cells))
                    if not (others and np.isnan(numbers).all()):
                        references[name] = numbers
                    continue
            if texts != tuple(cells) and len(set(filterfalse(is_blank, cells))) > len(
                {*texts} - {""}
            ):
                warn(f"{where}: entries of '{name}' that differ only in outer spaces count as one.")
        return replace(
            self,
            unit=stated[UNIT_COLUMN],
            signal=stated[SIGNAL_COLUMN],
            ids=None if ids is None else as_texts(columns[ids[0]]),
            id_heading=None if ids is None else names[ids[0]],
            labels=labels,
            references=references,
        )


def _begins_with_word(texts: Sequence[str]) -> bool:
    """Return whether a column's first entry already shows that it holds no reference values."""
    first = next(filterfalse(is_missing, texts), "0")
    return not (is_number(first.removesuffix("%")) or are_unmeasured([first]))


def numbers_in(
    cells: Sequence[Cell], notation: Notation, place: str
) -> tuple[Array, dict[int, str]]:
    """Return a column's numbers and its other texts, or refuse an ambiguous number at `place`."""
    try:
        return notation.column(cells)
    except AmbiguousNumber as error:
        raise error.at(place) from error


def _one_kind(texts: set[str], column: str, where: str) -> str | None:
    """Return the one unit or kind of signal that a column states."""
    found = {headers.unit_in(text) or text.lower() for text in texts if text}
    if len(found) > 1:
        raise DataError(
            f"{where} mixes {listing(sorted(found))} (column '{column}'). "
            "Keep each kind in a file of its own."
        )
    return next(iter(found), None)


def warn_of_unheaded(
    part: Part, places: Sequence[int], headings: Sequence[Cell], names: Sequence[str], where: str
) -> None:
    """Name the other columns, at `places` in the table, that seem to be mistyped channels."""
    for others_before, (place, heading, name) in enumerate(
        zip(places, headings, names, strict=True)
    ):
        if (numbers := part.references.get(name)) is None or np.isnan(numbers).any():
            continue
        channels_before = place - others_before
        if channels_before == 0:
            edge, adjoins = part.values[:, :2], place + 1 not in places
        elif channels_before == part.axis.size:
            edge, adjoins = part.values[:, :-3:-1], place - 1 not in places
        else:
            edge, adjoins = None, True
        if adjoins and (edge is None or names_nothing(heading) or _continues(name, numbers, edge)):
            warn(
                f"{where}: '{name}' lies among the channels, but is not headed as one, so it is "
                "not part of the spectra. If it is a channel, correct its heading."
            )


def names_nothing(heading: Cell) -> bool:
    """Return whether a heading is empty, or what a failed calculation leaves."""
    return is_missing(heading) or bool(_NO_NUMBER.fullmatch(as_text(heading)))


def _continues(name: str, numbers: Array, edge: Array) -> bool:
    """Return whether a column such as 11O0 runs on from the two outermost channels."""
    if sum(map(str.isdecimal, name)) < 2:
        return False
    outermost = edge[:, 0]
    near = _MOST_STEPS * np.abs(outermost - edge[:, -1]).mean() + 0.05 * outermost.std()
    return bool(np.abs(numbers - outermost).mean() <= near)


def choose_ids(
    headings: Sequence[Cell],
    names: Sequence[str],
    samples: Sequence[Sequence[Cell]],
    options: ReadingOptions,
    where: str,
) -> tuple[int, bool] | None:
    """Return which column holds the ids, and whether that is certain, from some of its cells."""
    if options.id_column:
        return names.index(find_column(options.id_column, names, where)), True
    if (named := headers.id_column([as_text(heading) for heading in headings])) is not None:
        return named, True
    used = [column for column, cells in enumerate(samples) if not all(map(is_blank, cells))]
    if not used:
        return None
    first, cells = used[0], samples[used[0]]
    if is_blank(headings[first]) or folded(names[first]) == "unnamed: 0":
        return first, True
    worded = headers.names_axis(names[first]) and not any(map(is_number, cells))
    if worded or (len(names[first]) > 1 and headers.only_names_axis(names[first])):
        return first, True  # The corner describes the table, as in "Absorbance / nm".
    distinct, name = len(set(cells)), names[first]
    measured = any(map(is_number, cells)) and not means(name, "numbering")
    kinds = means(name, "kind") or folded(name) in (UNIT_COLUMN, SIGNAL_COLUMN)
    if measured or kinds or 5 * distinct < len(cells):
        return None
    if distinct < len(cells):
        warn(
            f"{where}: column '{names[first]}' was taken for the sample ids, so rows that share "
            "one are replicates. `id_column` chooses another."
        )
    return first, False
