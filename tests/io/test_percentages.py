"""A cell that shows 22.5 % is 22.5 in the binary workbooks too."""

import struct
import zipfile
from pathlib import Path

import xlwt

from calibrant import read_table

SHOWN = [22.5, 7, 300, 25, 50, 0.125]


def test_xls(tmp_path):
    book = xlwt.Workbook()
    book.add_sheet("Notes")
    sheet = book.add_sheet("Results")
    sheet.write(2, 1, "x"), sheet.write(2, 2, "y")
    codes = ["0.0%", "0%", "0.00%", "0.0 %", "[Red]0%", '0.000"%"']
    for row, (value, code) in enumerate(
        zip([0.225, 0.07, 3, 0.25, 0.5, 0.125], codes, strict=True), 3
    ):
        sheet.write(row, 1, 0.5)
        sheet.write(row, 2, value, xlwt.easyxf(num_format_str=code))
    book.save(path := tmp_path / "a.xls")
    table = read_table(path)
    assert table.numbers("y").tolist() == SHOWN
    assert set(table.numbers("x")) == {0.5}


def record(kind, content=b""):
    start = [kind] if kind < 128 else [kind & 127 | 128, kind >> 7]
    return bytes([*start, len(content)]) + content


def text(value):
    return struct.pack("<I", len(value)) + value.encode("utf-16-le")


def styles(*formats):
    return b"".join(record(47, struct.pack("<HH12x", 0, key)) for key in formats)


def write_xlsb(path):
    number = struct.Struct("<IId").pack
    cells = [
        record(6, bytes(8) + text("y")),
        record(5, number(0, 1, 0.225)),
        record(2, struct.pack("<IIi", 0, 2, 7 << 2 | 3)),  # In hundredths.
        record(2, struct.pack("<IIi", 0, 2, 3 << 2 | 2)),
        record(2, struct.pack("<II", 0, 1) + struct.pack("<d", 0.25)[4:]),
        record(9, number(0, 1, 0.5) + struct.pack("<HIBdI", 0, 9, 0x1F, 0.5, 0)),
        record(5, number(0, 3, 0.125)),
    ]
    rows = b"".join(record(0, struct.pack("<I13x", n)) + cell for n, cell in enumerate(cells))
    extent = record(148, struct.pack("<4I", 0, len(cells) - 1, 0, 0))
    codes = record(44, b"\xa4\0" + text("0.0%")) + record(44, b"\xa5\0" + text('0.000"%"'))
    new = {
        "sheet1.bin": record(129) + extent + record(145) + rows + record(146) + record(130),
        "styles.bin": b"".join(
            [
                *(record(278), record(615, struct.pack("<I", 2)), codes, record(616)),
                *(record(626, struct.pack("<I", 2)), styles(0, 9), record(627)),
                *(record(617, struct.pack("<I", 4)), styles(0, 164, 9, 165), record(618)),
                record(279),
            ]
        ),
    }
    with (
        zipfile.ZipFile(Path(__file__).with_name("spectra.xlsb")) as old,
        zipfile.ZipFile(path, "w") as book,
    ):
        for name in old.namelist():
            book.writestr(name, new.get(Path(name).name) or old.read(name))
    return path


def test_xlsb(tmp_path):
    assert read_table(write_xlsb(tmp_path / "a.xlsb")).numbers("y").tolist() == SHOWN
