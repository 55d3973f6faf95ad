"""What the workbook library does not tell: a sheet's extent, uncomputed formulas and percentages.

It holds a sheet as a full rectangle, so one far cell in a tiny file could fill the memory. It gives
an uncomputed formula as an empty cell, and a cell that shows 22.5 % as 0.225.
"""

import re
import struct
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from calibrant.errors import DataError, listing, warn
from calibrant.io import percentages
from calibrant.io.options import MOST_SHEET_CELLS, check_limit

MOST_EMPTY_CELLS = 2_000_000
"""Besides one for each byte of the sheet."""
UNCOMPUTED = "#UNCOMPUTED!"
_BLOCK_BYTES, _MOST_ROW_BYTES = 1 << 22, 1 << 25
_SHEET = re.compile(r"(?i).*worksheets/(?!binaryIndex)[^/]*\.(?:xml|bin)|content\.xml").fullmatch
_PREFIX = re.compile(rb"(</?)\w+:(?=(?:c|v|f|is|row)\b)")
_PLACE = re.compile(rb""" r=["']([A-Z]{0,3})(\d+)""")
_FORMULA = re.compile(rb"<c\b([^>]*)><f\b[^>/]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v>(0?)</v>)?</c>")
_STYLED = rb'(<c\b(?=[^>]* s="(?:%s)")(?![^>]* t="[^n])[^>]*>(?:<f[^<]*(?:</f>)?)?<v>)([^<]+)'
_XLSB_DIMENSIONS = re.compile(rb"(?s)\x94\x01\x10(.{16})")
_XLS_DIMENSIONS = re.compile(rb"(?s)\0\x02\x0e\0(..\0\0..[\0\x01]\0.\0.[\0\x01])\0\0")
_ODS_PERCENTAGE = re.compile(rb'(office:value-type="percentage" office:value=")([^"]+)')
_ODS_ERROR = re.compile(
    rb'office:string-value=""( calcext:value-type="error"[^>]*><text:p>)([^<"]*)'
)
_ODS_ROWS, _ODS_COLUMNS = (
    re.compile(rb'%s-repeated="(\d+)' % way) for way in (b"rows", b"columns")
)


def _pieces(archive: ZipFile, name: str) -> Iterator[bytes]:
    """Yield a sheet in pieces of whole rows. Reading to the end verifies its checksum."""
    rest, prefixed = b"", None
    with archive.open(name) as file:
        if name.endswith(".bin"):
            yield file.read()
        while block := file.read(_BLOCK_BYTES):
            prefixed = (
                bool(re.search(rb"<\w+:worksheet", block[:500])) if prefixed is None else prefixed
            )
            xml = rest + block
            end = xml.rfind(b"row>") + 4 if b"row>" in xml else 0
            rest = xml[end:]
            check_limit(str(archive.filename), len(rest), _MOST_ROW_BYTES, "bytes in one row")
            yield _PREFIX.sub(rb"\1", xml[:end]) if prefixed else xml[:end]
    yield rest


class _Extent:
    """The furthest row and column that hold something."""

    def __init__(self) -> None:
        self.rows = self.columns = self._row = self._closed_cells = 0

    @property
    def cells(self) -> int:
        return self._closed_cells + self.rows * self.columns

    def add_xlsx(self, xml: bytes) -> None:
        for row in xml.split(b"</row>"):
            self._row += 1
            end = max(row.rfind(b"</v>"), row.rfind(b"</f>", -200), row.rfind(b"</is>", -9000))
            if (end := end if end >= 0 else row.rfind(b"</c>")) < 0:
                continue
            start = max(row.rfind(b"<c ", 0, end), 0)
            if (place := _PLACE.search(row, start, start + 200)) and place[1]:
                letters, self._row = place[1], int(place[2])
                column = sum((c - 64) * 26**power for power, c in enumerate(reversed(letters)))
            else:
                self._row, column = int(place[2]) if place else self._row, row.count(b"<c", 0, end)
            self.rows, self.columns = max(self.rows, self._row), max(self.columns, column)

    def add_xlsb(self, records: bytes) -> None:
        if not self.rows and (stated := _XLSB_DIMENSIONS.search(records, 0, 2000)):
            top, bottom, left, right = struct.unpack("<4I", stated[1])
            self.rows, self.columns = bottom - top + 1, right - left + 1

    def add_ods(self, xml: bytes) -> None:
        for row in xml.split(b"<table:table-row")[1:]:
            self._row += int(repeat[1]) if (repeat := _ODS_ROWS.search(row, 0, 300)) else 1
            if (end := row.rfind(b"office:value-type")) >= 0:
                cells = row[: row.find(b">", end)]
                repeats = sum(int(count) - 1 for count in _ODS_COLUMNS.findall(cells))
                column = cells.count(b"<table:table-cell") + repeats
                self.rows, self.columns = self._row, max(self.columns, column)
            if b"</table:table>" in row:
                self._closed_cells, self.rows, self.columns, self._row = self.cells, 0, 0, 0


def _small_member(archive: ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        return b""
    with archive.open(name) as file:
        return file.read(_MOST_ROW_BYTES)


def _times_100(cell: re.Match[bytes]) -> bytes:
    return b"%s%r" % (cell[1], percentages.as_shown(float(cell[2])))


class _Corrector:
    """Rewrites a sheet's cells to hold what a spreadsheet shows."""

    def __init__(self, archive: ZipFile) -> None:
        styles = percentages.xlsx_styles(_small_member(archive, "xl/styles.xml"))
        self._styles = [b"%d" % style for style in styles]
        self._binary_styles = set(percentages.xlsb_styles(_small_member(archive, "xl/styles.bin")))
        self._percentage = re.compile(_STYLED % b"|".join(self._styles))
        # Programs that cannot compute write 0, and ask the spreadsheet to compute on opening.
        asked = re.search(
            rb'fullCalcOnLoad="(?:1|true)"', _small_member(archive, "xl/workbook.xml")
        )
        self._zero_is_uncomputed = asked is not None
        self.uncomputed: dict[str, None] = {}

    def _formula(self, cell: re.Match[bytes]) -> bytes:
        computed = not self._zero_is_uncomputed if cell[2] else b't="str"' in cell[1]
        if computed:
            return cell[0]
        place = _PLACE.search(cell[1])
        self.uncomputed[(place[1] + place[2]).decode() if place else "a cell"] = None
        attributes = re.sub(rb' t="\w*"', b"", cell[1])
        return b'<c%s t="str"><v>%s</v></c>' % (attributes, UNCOMPUTED.encode())

    def corrected(self, name: str, xml: bytes) -> bytes:
        if name == "content.xml":
            return _ODS_ERROR.sub(
                rb'office:string-value="\2"\1\2', _ODS_PERCENTAGE.sub(_times_100, xml)
            )
        if name.endswith(".bin"):
            styles = self._binary_styles
            return percentages.xlsb_as_shown(xml, styles) if styles else xml
        if b"<f" in xml:
            xml = _FORMULA.sub(self._formula, xml)
        if any(b' s="%s"' % style in xml for style in self._styles):
            xml = self._percentage.sub(_times_100, xml)
        return xml


def _check_extent(path: Path, extent: _Extent, cells: int, size: int) -> None:
    if cells > MOST_EMPTY_CELLS + size:
        raise DataError(
            f"{path} has a sheet that is nearly empty, but reaches to row {extent.rows:,} and "
            f"column {extent.columns:,}. The limit is {MOST_EMPTY_CELLS:,} empty cells. Delete the "
            "stray cells (Ctrl+End leads to the last), or copy the table to a new workbook."
        )
    check_limit(str(path), cells, MOST_SHEET_CELLS, "cells in its sheets")


def check_old_workbook(content: bytes, path: Path) -> None:
    """Refuse an XLS file whose sheets, by the extents that they state, are beyond the limits."""
    cells = 0
    for stated in _XLS_DIMENSIONS.findall(content):
        extent = _Extent()
        top, bottom, left, right = struct.unpack("<2I2H", stated)
        extent.rows, extent.columns = max(bottom - top, 0), max(right - left, 0)
        _check_extent(path, extent, cells := cells + extent.cells, len(content))


def checked_workbook(archive: ZipFile, path: Path) -> BytesIO | None:
    """Refuse a workbook beyond the limits. Return a corrected copy, if it needs one."""
    corrector, changed, cells, size = _Corrector(archive), set(), 0, 0
    for member in archive.infolist():
        name, extent = member.filename, _Extent()
        if not _SHEET(name):
            with archive.open(member) as file:
                while file.read(_BLOCK_BYTES):  # Verifies the checksum and the stated size.
                    pass
            continue
        add = {".bin": extent.add_xlsb, "content.xml": extent.add_ods}
        size += member.file_size
        for piece in _pieces(archive, name):
            add.get(name, add.get(name[-4:], extent.add_xlsx))(piece)
            _check_extent(path, extent, cells + extent.cells, size)
            if name not in changed and corrector.corrected(name, piece) != piece:
                changed.add(name)
        cells += extent.cells
    if not changed:
        return None
    with ZipFile(copy := BytesIO(), "w", ZIP_DEFLATED, compresslevel=0) as written:
        for name in dict.fromkeys(archive.namelist()):
            with written.open(name, "w") as target, archive.open(name) as source:
                own = (corrector.corrected(name, piece) for piece in _pieces(archive, name))
                target.writelines(
                    own if name in changed else iter(lambda: source.read(_BLOCK_BYTES), b"")
                )
    if corrector.uncomputed:
        warn(
            f"{path}: the formulas in {listing(corrector.uncomputed)} have never been computed. "
            "Open the file in a spreadsheet, and save it."
        )
    copy.seek(0)
    return copy
