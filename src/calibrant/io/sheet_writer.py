"""How a table looks on a worksheet. A cell keeps every digit, though it may show fewer."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from calibrant.io.cells import Rounded

XLSX_ROWS, XLSX_COLUMNS = 1_048_576, 16_384
_SHOWN_DIGITS = 5
_LEAST_WIDTH, _MOST_WIDTH = 12, 60
_MOST_ACROSS_A_PAGE = 240
"""In characters. Wider tables would be too small to read, and are printed on several pages."""
_TEXT: dict[str, dict[str, Any]] = {
    "left": {"align": "left", "indent": 1, "quote_prefix": True},
    "right": {"align": "right", "quote_prefix": True},
}
"""With the prefix, 007 and =1+1 stay text even after they are edited."""


class ExactFloat(float):
    """XlsxWriter formats numbers to 16 digits, one short of what a float needs."""

    def __format__(self, spec: str) -> str:
        return float.__repr__(self)


def power_of_ten(value: float) -> int:
    return math.floor(math.log10(abs(value))) if value else 0


@cache
def number_format(power: int) -> str:
    """Return the format that shows five significant digits of numbers near 10**power."""
    if not -4 <= power < 9:
        return f"0.{'0' * (_SHOWN_DIGITS - 1)}E+00"
    return f"0.{'0' * (_SHOWN_DIGITS - 1 - power)}".rstrip(".")


def _is_number(cell: object) -> bool:
    return isinstance(cell, int | float) and not isinstance(cell, bool) and math.isfinite(cell)


class SheetWriter:
    """Writes one table, row by row. `first` is the beginning of each of its columns."""

    def __init__(
        self, book: Any, title: str, headings: Sequence[str], first: Iterable[Sequence[Any]]
    ) -> None:
        self._sheet = sheet = book.add_worksheet(title)
        self._truth = book.add_format({"align": "center"})
        self._digits = cache(lambda code: book.add_format({"num_format": code}))
        self._text = cache(lambda side, wrap: book.add_format(_TEXT[side] | {"text_wrap": wrap}))
        self._sides = ["right" if any(map(_is_number, cells)) else "left" for cells in first]
        # Channels hold measurements, which a user may copy as they are shown.
        self._rounded = [not name.lstrip("-").replace(".", "").isdigit() for name in headings]
        self._lengths = [len(name) for name in headings]
        self.rows = 1
        bold = {side: book.add_format(_TEXT[side] | {"bold": True, "bottom": 1}) for side in _TEXT}
        for place, (name, side) in enumerate(zip(headings, self._sides, strict=True)):
            sheet.write_string(0, place, name, bold[side])
        sheet.freeze_panes(1, 2 if "sample" in headings[1:2] else 1)

    def add(self, rows: Iterable[Sequence[Any]]) -> None:
        sheet, lengths = self._sheet, self._lengths
        for cells in rows:
            row, self.rows = self.rows, self.rows + 1
            for place, cell in enumerate(cells):
                if isinstance(cell, bool):
                    sheet.write_boolean(row, place, cell, self._truth)
                elif isinstance(cell, (float, int)) and math.isfinite(cell):
                    style = self._number(cell, place) if self._rounded[place] else None
                    exact = ExactFloat(cell) if isinstance(cell, float) else cell
                    sheet.write_number(row, place, exact, style)
                elif cell is not None and (text := str(cell)):
                    lengths[place] = max(lengths[place], len(text))
                    style = self._text(self._sides[place], len(text) > _MOST_WIDTH)
                    sheet.write_string(row, place, text, style)

    def _number(self, value: float, place: int) -> Any:
        if isinstance(value, Rounded) and value.decimals:
            return self._digits(f"0.{'0' * value.decimals}")
        if 1e8 <= abs(value) < 1e15 and value % 1 == 0:  # A count or a code, shown in full.
            self._lengths[place] = max(self._lengths[place], len(f"{value:.0f}"))
            return self._digits("0")
        as_typed = float(f"{value:.8g}") == value
        return None if as_typed else self._digits(number_format(power_of_ten(value)))

    def finish(self) -> None:
        sheet = self._sheet
        # Widths count digits, and capital or bold letters are wider than those.
        widths = [max(_LEAST_WIDTH, 3 + 1.1 * min(n, _MOST_WIDTH)) for n in self._lengths]
        for place, width in enumerate(widths):
            sheet.set_column(place, place, width)
        sheet.ignore_errors({"number_stored_as_text": f"A1:XFD{XLSX_ROWS}"})
        sheet.set_landscape()
        sheet.repeat_rows(0)
        sheet.fit_to_pages(math.ceil(sum(widths) / _MOST_ACROSS_A_PAGE), 0)
