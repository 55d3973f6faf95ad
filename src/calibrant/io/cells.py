"""From a table's cells to text and numbers."""

import datetime
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any, TypeAlias

import numpy as np

from calibrant.errors import DataError
from calibrant.frozen import Array

Cell: TypeAlias = str | float
"""Text as it was written, or a number that the file stored as one."""
NumbersAndText: TypeAlias = tuple[Array, dict[int, str]]
"""A column's numbers, with NaN for the other cells, and the text in those by row."""

MISSING = frozenset(("", "na", "n/a", "n.a.", "nan", "null", "none", "-", "–", "—"))
FORMULA = re.compile(r"'*[-=+@\t\r]")
"""Text that a spreadsheet would run. In a CSV file it is led by an apostrophe."""

_PLAIN = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '’])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?", re.ASCII)
_NUMBER = re.compile(f"{_PLAIN.pattern}|{_GROUPED.pattern}", re.ASCII)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_TYPOGRAPHY = str.maketrans("−–\u00a0\u202f\u2009０１２３４５６７８９．", "--   0123456789.")
_ONES = str.maketrans("23456789", "11111111")
_ASCII_SPACES = [*filter(str.isspace, map(chr, range(128)))]
_OTHER = {".": ",", ",": "."}


def cell_of(value: Any) -> Cell:
    """Return a value from a workbook or a frame as a cell."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else float(value)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def as_text(cell: Cell) -> str:
    """Return a cell without stray spaces, or the apostrophe that keeps text from being run."""
    if not isinstance(cell, str):
        return repr(cell).removesuffix(".0")
    cell = cell.strip().replace("\u00a0", " ")
    if cell.startswith('="') and cell.endswith('"') and cell.count('"') == 2:
        return cell[2:-1]  # How exports make a spreadsheet keep leading zeros.
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def as_texts(cells: Sequence[Cell]) -> tuple[str, ...]:
    """Return `as_text` of each cell. Usually none needs more than its spaces removed."""
    with suppress(TypeError):
        joined = "".join(cells)  # type: ignore[arg-type]  # A text file has nothing else.
        if not any(mark in joined for mark in "\u00a0'\""):
            bare = joined.isascii() and not any(map(joined.__contains__, _ASCII_SPACES))
            return tuple(cells if bare else map(str.strip, cells))  # type: ignore[arg-type]
    return tuple(map(as_text, cells))


def is_blank(cell: Cell) -> bool:
    return isinstance(cell, str) and not cell.strip()


def is_missing(cell: Cell) -> bool:
    return isinstance(cell, str) and cell.strip().casefold() in MISSING


def tidy(text: str) -> str:
    return (text if text.isascii() else text.translate(_TYPOGRAPHY)).strip()


def is_number(cell: Cell) -> bool:
    """Return whether a cell is a number under either decimal mark."""
    if not isinstance(cell, str):
        return True
    return _NUMBER.fullmatch(cell.strip() if cell.isascii() else tidy(cell)) is not None


def _joined(cells: Sequence[Cell], between: str) -> str:
    """Return the texts among the cells as one."""
    try:
        return between.join(cells)  # type: ignore[arg-type]  # A text file has nothing else.
    except TypeError:
        return between.join([cell for cell in cells if isinstance(cell, str)])


def _shapes(cells: Iterable[Cell]) -> set[str]:
    """Return how the texts are written, with 1 for each digit but 0. Thousands share a few."""
    joined = _joined(list(cells), "\0")
    return set(map(tidy, set(joined.translate(_ONES).split("\0"))))


def _evidence(cells: Iterable[Cell]) -> tuple[set[str], set[str]]:
    """Return the marks that some cell proves to be decimal marks, and to group thousands."""
    decimal, grouping = set[str](), set[str]()
    for text in _shapes(cells):
        if _EITHER.fullmatch(text):
            continue
        if _PLAIN.fullmatch(text):
            decimal.update(mark for mark in ".," if mark in text)
        elif found := _GROUPED.fullmatch(text):
            grouping.add(found[1])
            decimal.update(found[2] or "")
    return decimal, grouping


def shows_notation(cells: Iterable[Cell]) -> bool:
    """Return whether some cell proves which mark is the decimal one."""
    return bool(_evidence(cells)[0])


class AmbiguousNumber(ValueError):
    """A cell such as 1,234 that nothing else in the file explains."""

    def at(self, place: str) -> DataError:
        return DataError(
            f"{place}: the mark in '{self}' could be a decimal mark or group thousands. "
            "Name the file's decimal mark with `decimal='.'` or `decimal=','`"
        )


@dataclass(frozen=True)
class Notation:
    """How a file writes numbers. Only cells such as 1.234 and 1,234 depend on it."""

    decimal: frozenset[str]
    grouping: frozenset[str]
    stated: bool = False

    @classmethod
    def of(cls, cells: Iterable[Cell], separator: str | None, stated: str | None) -> "Notation":
        """Return the notation that the user states, or else that the cells show."""
        if stated:
            return cls(frozenset(stated), frozenset(_OTHER[stated]), stated=True)
        decimal, grouping = _evidence(cells)
        if separator == "," and decimal == {"."}:
            grouping.add(",")
        if not decimal:
            # Semicolons separate the cells where the comma is the decimal mark.
            decimal = {"," if separator == ";" else "."} - grouping
        return cls(frozenset(decimal if len(decimal) == 1 else ()), frozenset(grouping - decimal))

    def within(self, column: Sequence[Cell]) -> "Notation":
        """Return the notation of one column, which may have been pasted from elsewhere."""
        decimal, grouping = _evidence(column)
        if self.stated or not decimal or decimal == self.decimal:
            return self
        return Notation(frozenset(decimal if len(decimal) == 1 else ()), frozenset(grouping))

    def number(self, cell: Cell) -> float | None:
        """Return a cell's finite number, or None if it holds none."""
        if not isinstance(cell, str):
            return cell if math.isfinite(cell) else None
        text = tidy(cell)
        if either := _EITHER.fullmatch(text):
            if either[1] in self.grouping:
                text = text.replace(either[1], "")
            elif either[1] not in self.decimal:
                raise AmbiguousNumber(text)
        elif not _PLAIN.fullmatch(text):
            if not (grouped := _GROUPED.fullmatch(text)):
                return None
            text = text.replace(grouped[1], "")
        value = float(text.replace(",", "."))
        return value if math.isfinite(value) else None

    def column(self, cells: Sequence[Cell]) -> NumbersAndText:
        """Return a column's numbers and its other texts. A missing value is neither."""
        if quick := self.plain_column(cells):
            return quick
        filled = [cell for cell in dict.fromkeys(cells) if not is_missing(cell)]
        percent = all(isinstance(cell, str) and cell.rstrip().endswith("%") for cell in filled)
        bare = [str(cell).rstrip().removesuffix("%") for cell in filled] if percent else filled
        number = self.within(bare).number
        values = {cell: number(own) for cell, own in zip(filled, bare, strict=True)}
        texts = {c: as_text(own) for c, own in zip(filled, bare, strict=True) if values[c] is None}
        others = {row: texts[cell] for row, cell in enumerate(cells) if cell in texts}
        return np.array([*map(values.get, cells)], float), others

    def plain_column(self, cells: Sequence[Cell]) -> NumbersAndText | None:
        """Return what `column` does, if each cell is plainly a number, or surely none."""
        if (quick := self.plain(cells)) is not None:
            return np.array(quick, float), {}
        texts = (cell for cell in set(cells) if isinstance(cell, str) and not cell[:1].isdigit())
        words = {text for text in texts if "%" not in text and not is_number(text)}
        worded = np.fromiter(map(words.__contains__, cells), bool, len(cells))
        if (quick := self.plain([*filterfalse(words.__contains__, cells)])) is None:
            return None
        numbers = np.full(len(cells), np.nan)
        numbers[~worded] = quick
        shown: dict[Cell, str] = {word: as_text(word) for word in filterfalse(is_missing, words)}
        rows = np.flatnonzero(worded).tolist() if shown else []
        return numbers, {row: shown[cells[row]] for row in rows if cells[row] in shown}

    def plain(self, cells: Sequence[Cell]) -> list[float] | None:
        """Return the cells' numbers at once, if every cell is plainly a number."""
        text = _joined(cells, "")
        # Python takes 1_000 for a number; a laboratory does not.
        if "_" in text or any(mark in text for mark in {".", ","} - self.decimal):
            return None
        if "," in text:
            cells = [cell.replace(",", ".") if isinstance(cell, str) else cell for cell in cells]
        try:
            numbers = list(map(float, cells))
        except ValueError:
            return None
        return numbers if math.isfinite(sum(numbers)) else None


def ungrouped(cells: Sequence[Cell], notation: Notation) -> Sequence[Cell]:
    """Return channel headings with 1,100 as 1100, if the values beside them are written 0.5."""
    marks = [found.start(1) for shape in _shapes(cells) if (found := _EITHER.fullmatch(shape))]
    if not marks or max(marks) > 2:
        return cells
    texts = (tidy(cell) for cell in cells if isinstance(cell, str))
    either = [found for text in texts if (found := _EITHER.fullmatch(text))]
    # Headings are often text that a spreadsheet left alone, so their own marks come first.
    decimal = _evidence(cells)[0] or notation.decimal
    plain = {f[0]: f[0].replace(f[1], "") for f in either if decimal and f[1] not in decimal}
    return [plain.get(tidy(cell), cell) if isinstance(cell, str) else cell for cell in cells]


class Rounded(float):
    """A number that is written with the digits of its `text`, last zeros included."""

    text: str

    def __new__(cls, text: str) -> "Rounded":
        number = super().__new__(cls, text or "nan")
        number.text = text
        return number

    def __repr__(self) -> str:
        return self.text or "nan"

    @property
    def decimals(self) -> int | None:
        """None if the text has an exponent."""
        return None if "e" in self.text else len(self.text.partition(".")[2])
