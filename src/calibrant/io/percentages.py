"""Which cells of a workbook show 0.225 as 22.5 %. The workbook library reads no number formats."""

import io
import re
import struct
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from calibrant.errors import warn

_BUILT_IN = {9: "0%", 10: "0.00%"}
_LITERAL = re.compile(r'".*?"|&quot;.*?&quot;|[\\_*].|\[.*?\]')
# The records of XLSB: BrtCellRk, BrtCellReal, BrtFmlaNum, BrtFmt, BrtXF and BrtBeginCellXFs.
_SHORT_NUMBER, _NUMBER, _FORMULA, _FORMAT, _STYLE, _CELL_STYLES = 2, 5, 9, 44, 47, 617


def as_shown(share: float) -> float:
    """Return 7 for 0.07, and not 7.000000000000001."""
    return float(f"{share * 100:.15g}")


def _percentage_styles(formats_of_styles: list[int], codes: Mapping[int, str]) -> list[int]:
    """Return the styles whose format has a % sign. A quoted or escaped one is only text."""
    shares = {key for key, code in {**_BUILT_IN, **codes}.items() if "%" in _LITERAL.sub("", code)}
    return [style for style, key in enumerate(formats_of_styles) if key in shares]


def xlsx_styles(styles: bytes) -> list[int]:
    codes = {}
    for tag in re.findall(rb"<(?:\w+:)?numFmt [^>]*", styles):
        code, key = re.search(rb'formatCode="([^"]*)', tag), re.search(rb'Id="(\d+)', tag)
        if code and key:
            codes[int(key[1])] = code[1].decode(errors="replace")
    listed = styles.partition(b"cellXfs")[2].partition(b"cellXfs")[0]
    keys = (re.search(rb'numFmtId="(\d+)', tag) for tag in re.findall(rb"[<:]xf\b[^>]*", listed))
    return _percentage_styles([int(key[1]) if key else 0 for key in keys], codes)


def _whole_number(data: bytes, at: int) -> tuple[int, int]:
    """Return a number that has seven bits in each byte, and where it ends."""
    number = shift = 0
    while data[at] > 127 and shift < 21:
        number, shift, at = number | (data[at] & 127) << shift, shift + 7, at + 1
    return number | data[at] << shift, at + 1


def _records(data: bytes) -> Iterator[tuple[int, int, int, int]]:
    """Yield the kind of each XLSB record, its start, the start of its content, and its end."""
    end = 0
    while (start := end) < len(data):
        kind, at = _whole_number(data, start)
        size, at = _whole_number(data, at)
        yield kind, start, at, (end := at + size)


def xlsb_styles(styles: bytes) -> list[int]:
    codes, keys = dict[int, str](), list[int]()
    for kind, _, at, end in _records(styles):
        if kind == _FORMAT:
            key, code = struct.unpack_from("<H", styles, at)[0], styles[at + 6 : end]
            codes[key] = code.decode("utf-16-le", "replace")
        elif kind == _CELL_STYLES:
            keys = []  # Those before are the named styles.
        elif kind == _STYLE:
            keys += struct.unpack_from("<2xH", styles, at)
    return _percentage_styles(keys, codes)


def _short_number(packed: int) -> float:
    """Return an RK number: an integer or a float's first 30 bits, perhaps in hundredths."""
    number = packed >> 2 if packed & 2 else struct.unpack("<d", struct.pack("<4xi", packed & -4))[0]
    return float(number / 100 if packed & 1 else number)


def xlsb_as_shown(sheet: bytes, styles: Collection[int]) -> bytes:
    """Return an XLSB sheet whose cells of these styles hold what they show."""
    pieces, done = [], 0
    for kind, start, at, end in _records(sheet):
        if kind not in (_SHORT_NUMBER, _NUMBER, _FORMULA):
            continue
        if int.from_bytes(sheet[at + 4 : at + 7], "little") in styles:
            (stored,) = struct.unpack_from("<i" if kind == _SHORT_NUMBER else "<d", sheet, at + 8)
            share = _short_number(stored) if kind == _SHORT_NUMBER else stored
            cell = struct.pack("<BB8sd", _NUMBER, 16, sheet[at : at + 8], as_shown(share))
            pieces += [sheet[done:start], cell]
            done = end
    return b"".join([*pieces, sheet[done:]])


def xls_cells(path: Path, sheet: str) -> dict[int, list[int]]:
    """Return by row the columns in which a sheet of an XLS file shows percentages."""
    from xlrd import XL_CELL_NUMBER, open_workbook

    try:
        with open_workbook(
            file_contents=path.read_bytes(),
            logfile=io.StringIO(),
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
        ) as book:
            keys = [0 if style.is_style else style.format_key for style in book.xf_list]
            codes = {key: each.format_str or "" for key, each in book.format_map.items()}
            if not (styles := set(_percentage_styles(keys, codes))):
                return {}
            return {
                row: [
                    column
                    for column, cell in enumerate(cells)
                    if cell.xf_index in styles and cell.ctype == XL_CELL_NUMBER
                ]
                for row, cells in enumerate(book.sheet_by_name(sheet).get_rows())
            }
    except Exception:  # The library raises errors of many kinds.
        warn(
            f"{path}: its number formats cannot be read, so a cell that shows 22.5 % is read as "
            "0.225. If it has such cells, save it as XLSX."
        )
        return {}
