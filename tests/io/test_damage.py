"""Damaged and oversized tables end in the right data or in a clear refusal."""

import csv
import io
import warnings
import zipfile

import numpy as np
import pytest

from calibrant import DataError, load, read
from calibrant.io import options
from calibrant.io.table import read_table
from calibrant.tasks.curve.method_file import load_method
from tests.io.dialects import save_workbook

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.DataWarning")

VALUES = np.random.default_rng(0).uniform(0.1, 3, (14, 12)).round(4)
ROWS = [["sample", *map(str, range(1100, 1124, 2))]]
ROWS += [[f"S{row}", *(f"{v:.4f}" for v in values)] for row, values in enumerate(VALUES)]
TEXT = "".join(",".join(row) + "\n" for row in ROWS)


def outcome(reader, path):
    """Return what was read, or None after a refusal that names the file."""
    try:
        return reader(path)
    except DataError as error:
        message = str(error)
    assert path.name in message
    return None


def mutations(content, count):
    rng = np.random.default_rng(7)
    for _ in range(count):
        at = rng.integers(len(content))
        byte = bytes([rng.integers(256) if rng.random() < 0.5 else rng.choice(list(b',;"\n.-e 1'))])
        yield content[:at] + byte * rng.integers(2) + content[at + rng.integers(2) :]


def test_a_cut_gives_whole_rows_or_a_refusal(saved):
    # A cut just after a row leaves a valid shorter table; no reader can know.
    accepted = 0
    for size in range(len(TEXT)):
        with warnings.catch_warnings(record=True, action="always") as said:
            spectra = outcome(read, saved(TEXT[:size]))
        if said and spectra:
            # Too few digits to show a fixed format, so a short value is only doubtful.
            assert size < len(TEXT) / 4
            assert "cut short" in str(said[0].message)
        elif spectra:
            np.testing.assert_array_equal(spectra.values, VALUES[: len(spectra)], str(size))
            accepted += 1
    assert accepted <= 2 * len(VALUES)


def test_a_cut_file_in_a_folder_whose_lines_do_not_end(saved):
    text = "nm,A\n" + "\n".join(f"{1100 + c},{c / 10:.4f}" for c in range(20))
    saved(text, "scans/a.csv")
    assert len(read(saved(text, "scans/b.csv").parent)) == 2
    with pytest.raises(DataError, match=r"b\.csv, line 21: the file stops"):
        read(saved(text[:-5], "scans/b.csv").parent)


def test_a_changed_byte_changes_no_more_than_its_own_cell(saved):
    refused = 0
    for content in mutations(TEXT.encode(), 600):
        path = saved(content)
        if not (spectra := outcome(read, path)):
            refused += 1
        elif spectra.values.shape == VALUES.shape:
            assert (spectra.values != VALUES).sum() <= 1, content
        else:
            # A spoilt heading turns one channel into a named column.
            assert content.split(b"\n")[0] != TEXT.encode().split(b"\n")[0], content
            assert (spectra.values.shape, len(spectra.columns)) == ((14, 11), 1), content
    assert 100 < refused < 500


def test_a_changed_byte_in_a_plain_table(saved):
    text = "sample,x,y\n" + "".join(f"S{n},{n}.5,{n * n}.25\n" for n in range(12))
    for content in mutations(text.encode(), 400):
        table = outcome(read_table, saved(content))
        if table and table.header == ("sample", "x", "y") and b'"' not in content:
            rows = [r for r in csv.reader(io.StringIO(content.decode("latin-1"), None)) if r][1:]
            if all(len(row) == 3 for row in rows):
                numbers, texts = table.numbers_and_text("y")
                assert len(table) == len(rows)
                for at, row in enumerate(rows):
                    assert at in texts or numbers[at] == float(row[2].strip("\x1c\x1d\x1e\x1f"))


def test_a_damaged_workbook(tmp_path, saved):
    content = save_workbook(tmp_path / "a.xlsx", A=ROWS).read_bytes()
    cuts = [content[:size] for size in range(4, len(content), 199)]
    for damaged in [*cuts, *mutations(content, 150)]:
        if spectra := outcome(read, saved(damaged, "b.xlsx")):
            np.testing.assert_array_equal(spectra.values, VALUES)


def test_a_far_cell_is_refused_before_the_sheet_is_laid_out(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = 1, 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(DataError, match="row 1,048,576 and column 16,384"):
        read(tmp_path / "far.xlsx")


def test_limits(saved, tmp_path, monkeypatch):
    with pytest.raises(DataError, match="500,000 columns"):
        read(saved("1," * (options.MOST_CHANNELS + 2)))
    with pytest.raises(DataError, match="characters in a line"):
        read(saved("1" * (options.MOST_LINE_CHARACTERS + 1)))
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 100_000)
    for module, limit, path, what in [
        ("options", "MOST_UNPACKED_BYTES", tmp_path / "packed.xlsx", "bytes when unpacked"),
        ("delimited", "MOST_ROWS", saved(TEXT * 100, "long.csv"), "lines"),
        ("channel_rows", "MOST_VALUES", tmp_path / "long.csv", "values"),
        ("source", "MOST_FILE_BYTES", tmp_path / "long.csv", "bytes"),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(f"calibrant.io.{module}.{limit}", 1000)
            with pytest.raises(DataError, match=f"more than 1,000 {what}"):
                read(path)


ENDINGS = ("csv", "xlsx", "jdx", "spc", "spa", "sp", "wdf", "nir", "asd", "mat", "hdr", "0")


@pytest.mark.parametrize("ending", ENDINGS)
def test_noise_under_any_name_is_refused(saved, ending):
    noise = np.random.default_rng(3).bytes(5000)
    for content in (noise, b""):
        assert outcome(read, saved(content, f"noise.{ending}")) is None


def test_a_method_file_s_and_a_model_file_s_limits(saved):
    with pytest.raises(DataError, match="more than 16 parts"):
        load_method(saved("a." * 3000 + "a = 1\n", "method.toml"))
    with pytest.raises(DataError, match="larger than 1 MB"):
        load_method(saved("#" * 1_000_001, "method.toml"))
    with pytest.raises(DataError, match="5,000,000 entries"):
        load(saved('{"a": [' + "[]," * 3_000_000 + "[]]}", "model.json"))


@pytest.mark.parametrize("reader", [read, read_table])
def test_a_pdf_is_called_a_pdf(reader, tmp_path):
    (tmp_path / "print.csv").write_bytes(b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n" + bytes(range(1, 256)))
    with pytest.raises(DataError, match="is a PDF document"):
        reader(tmp_path / "print.csv")
