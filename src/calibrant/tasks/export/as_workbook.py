"""A linear model's program as a workbook. Each vector is a column, and each element a formula."""

import io
import math
from collections.abc import Iterator
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from calibrant.errors import DataError
from calibrant.io.sheet_writer import (
    XLSX_COLUMNS,
    XLSX_ROWS,
    ExactFloat,
    number_format,
    power_of_ten,
)
from calibrant.tasks.export.graph import Formulas, Node, distinct_rows, evaluate, refusal
from calibrant.tasks.export.program import SPECTRUM_FLAGS, TOLERANCE, Program

_SPELLING = {
    "add": "({}+{})",
    "subtract": "({}-{})",
    "multiply": "({}*{})",
    "divide": "({}/{})",
    "maximum": "MAX({},{})",
    "minimum": "MIN({},{})",
    "absolute": "ABS({})",
    "sqrt": "SQRT({})",
    "log10": "LOG10({})",
    "greater": "IF({}>{},1,0)",
    "less_equal": "IF({}<={},1,0)",
    "where": "IF({}<>0,{},{})",
}
_HELD = {*_SPELLING, "spectrum", "constant", "take", "join", "matrix", "sum", "max", "min"}
_FOR_INFINITY = 1e300
_SPECTRUM, _CHECK = "B", "C"
"""Columns of the sheet Predict. Every vector begins in row 2, below its heading."""


def _number(value: float) -> str:
    if math.isnan(value):
        return "NA()"
    text = repr(max(-_FOR_INFINITY, min(value, _FOR_INFINITY))).upper()
    return f"({text})" if value < 0 else text


class _Writer:
    def __init__(self, program: Program, book: Any) -> None:
        self.bold = book.add_format({"bold": True, "text_wrap": True, "valign": "top"})
        self.above_numbers = book.add_format({"bold": True, "align": "right", "valign": "top"})
        self._sheets = {name: book.add_worksheet(name) for name in ("Working", "Constants")}
        self._filled = dict.fromkeys(self._sheets, 0)
        self._formulas = Formulas(program.nodes, program.outputs, _SPELLING)
        self._columns: dict[Node, tuple[str, str]] = {}
        # A formula is saved with its value, for programs that do not calculate.
        self.values = evaluate(program.nodes, program.model.content.check_spectrum[None])
        for sheet in self._sheets.values():
            sheet.freeze_panes(1, 0)
            sheet.set_row(0, 48)  # Three lines, which LibreOffice would not make room for.
            sheet.protect()
        for node in self._formulas.stored:
            self._write(node)

    def _new_column(self, name: str, node: Node, what: str, size: int) -> tuple[Any, int]:
        sheet, column = self._sheets[name], self._filled[name]
        if column >= XLSX_COLUMNS or size >= XLSX_ROWS:
            raise DataError("This model is too large for a workbook. Choose another `format`.")
        self._filled[name] += 1
        sheet.set_column(column, column, 22)
        heading = f"{what.capitalize()}, in {node.origin}"
        sheet.write_string(0, column, heading, self.bold)
        return sheet, column

    def _constants(self, node: Node, what: str, numbers: Any) -> tuple[str, str]:
        sheet, column = self._new_column("Constants", node, what, numbers.size)
        for row, number in enumerate(numbers.clip(-_FOR_INFINITY, _FOR_INFINITY).flat, 1):
            sheet.write_number(row, column, ExactFloat(number))
        return "Constants!", xl_col_to_name(column)

    def cell(self, node: Node, place: int = 0) -> str:
        if node.is_number:
            return _number(node.data[0].item())
        return _cells(self._columns[node], place if node.size > 1 else 0)

    def _elements(self, node: Node) -> Iterator[str]:
        first = node.parents[0]
        match node.operation:
            case "take":
                yield from (self.cell(first, place) for place in node.data[0])
            case "join":
                yield from (self.cell(each, i) for each in node.parents for i in range(each.size))
            case "sum" | "max" | "min":
                yield f"{node.operation.upper()}({_cells(self._columns[first], 0, first.size)})"
            case "matrix":
                rows, which = distinct_rows(node.data[1])
                weights, width = self._constants(node, "weights", rows), rows.shape[1]
                for start, row in zip(node.data[0], which, strict=True):
                    given = _cells(self._columns[first], start, width)
                    yield f"SUMPRODUCT({given},{_cells(weights, row * width, width)})"
            case _:
                for place in range(node.size):
                    yield self._formulas.of(node, lambda each: self.cell(each, place))  # noqa: B023

    def _write(self, node: Node) -> None:
        if node.operation == "spectrum":
            self._columns[node] = "Predict!", _SPECTRUM
        elif node.operation == "constant":
            self._columns[node] = self._constants(node, "constants", node.data[0])
        else:
            sheet, column = self._new_column("Working", node, node.operation, node.size)
            self._columns[node] = "", xl_col_to_name(column)
            values = self.values[node][0].clip(-_FOR_INFINITY, _FOR_INFINITY).tolist()
            for row, formula in enumerate(self._elements(node)):
                sheet.write_formula(row + 1, column, f"={formula}", None, values[row])


def _cells(column: tuple[str, str], start: int, count: int = 1) -> str:
    sheet, letters = column
    return f"{sheet}{letters}{start + 2}" + f":{letters}{start + count + 1}" * (count > 1)


def _write_results(book: Any, sheet: Any, program: Program, writer: _Writer) -> None:
    """Fill columns E to K. No result shows unless the spectrum has a number for every channel."""
    about, size = program.description, program.model.axis.size
    own, check = (_cells(("", letter), 0, size) for letter in (_SPECTRUM, _CHECK))
    whole = f"AND(COUNT({own})={size},COUNTA({_SPECTRUM}:{_SPECTRUM})={size + 1})"
    headings = ["Target", "Unit", "Value", "Lower 95 %", "Upper 95 %", "Flags", "Check"]
    sheet.write_row(0, 4, headings, writer.bold)
    sheet.write_row(0, 6, headings[2:5], writer.above_numbers)
    for row, (target, results) in enumerate(program.results.items(), 1):
        sheet.write_string(row, 4, target)
        sheet.write_string(row, 5, about["units"][row - 1])
        *numbers, bits = (f"Working!{writer.cell(node)}" for node in results)
        wanted = about["check_results"][row - 1]
        digits = book.add_format({"num_format": number_format(power_of_ten(max(map(abs, wanted))))})
        for column, (node, cell) in enumerate(zip(results, numbers, strict=False), 6):
            shown = writer.values[node].item()
            sheet.write_formula(row, column, f"=IF({whole},{cell},NA())", digits, shown)
        flags = {2**place: flag for place, flag in enumerate(SPECTRUM_FLAGS)}
        words = "&".join(f'IF(MOD(INT({bits}/{b}),2)=1,"; {flag}","")' for b, flag in flags.items())
        raised = int(writer.values[results.flags].item())
        advice = f"Give {size} numbers in column {_SPECTRUM}"
        text = "; ".join(flag for bit, flag in flags.items() if raised & bit)
        sheet.write_formula(row, 9, f'=IF({whole},MID({words},3,999),"{advice}")', None, text)
        most = TOLERANCE * (wanted[2] - wanted[0]) + 1e-9 * abs(wanted[0])
        pairs = zip(numbers, map(_number, wanted), strict=True)
        agree = ",".join(f"ABS({cell}-{number})<={_number(most)}" for cell, number in pairs)
        verdict = f'IF(SUMXMY2({own},{check})=0,IF(AND({agree}),"passed","FAILED"),"")'
        sheet.write_formula(row, 10, f'=IF({whole},{verdict},"")', None, "passed")


def write(program: Program, name: str) -> bytes:
    if unheld := [node for node in program.nodes if node.operation not in _HELD]:
        remedy = (
            "A workbook is for linear models. Choose another `format`, or build a PLS equation "
            "with other preprocessing."
        )
        raise refusal("A workbook", unheld[0].origin, remedy)
    about, packed = program.description, io.BytesIO()
    with Workbook(packed, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Predict")
        writer, entry = _Writer(program, book), book.add_format({"bg_color": "#FFF8DC"})
        unit, signal = (f" ({about[key]})" if about[key] else "" for key in ("axis_unit", "signal"))
        sheet.write_row(
            0, 0, [f"Channel{unit}", f"Spectrum{signal}", "Check spectrum"], writer.above_numbers
        )
        for row, pair in enumerate(zip(about["axis"], about["check_spectrum"], strict=True), 1):
            for column, number in enumerate((*pair, pair[1])):
                sheet.write_number(row, column, ExactFloat(number), entry if column == 1 else None)
        _write_results(book, sheet, program, writer)
        notes = [
            f"Paste a spectrum into column {_SPECTRUM}, with the channels of column A.",
            f"To check this workbook, copy column {_CHECK} into column {_SPECTRUM}.",
            f"Exported by Calibrant {about['version']} from the model with this checksum:",
            about["checksum"],
        ]
        sheet.write_column(len(program.results) + 2, 4, notes)
        sheet.set_column(0, 10, 15)
        sheet.set_column(0, 2, 26 if signal else 18)
        sheet.set_column(3, 3, 3)
        sheet.set_column(4, 4, max(15, *(len(target) + 3 for target in program.results)))
        sheet.set_column(9, 9, 45, book.add_format({"text_wrap": True}))
        sheet.freeze_panes(1, 0)
    return packed.getvalue()
