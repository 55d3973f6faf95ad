"""Spectra in tables: headings, ids, layouts and what is refused."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from arro3.core import Array, DataType, Table
from arro3.io import write_parquet

from calibrant import DataError, DataWarning, quantify, read
from calibrant.io.chunks import read_chunks
from calibrant.io.read import as_spectra
from calibrant.io.table import read_table
from tests.io.dialects import save_workbook

pytestmark = pytest.mark.filterwarnings("error::calibrant.DataWarning")

VALUES = [[0.11, 0.52, 0.33], [0.24, 0.15, 0.66]]
BODY = "a,0.11,0.52,0.33\nb,0.24,0.15,0.66\n"
ROWS = [["sample", 1100.0, 1102.0, 1104.0], ["a", *VALUES[0]], ["b", *VALUES[1]]]


def assert_usual(spectra, ids=("a", "b")):
    assert spectra.values.tolist() == VALUES
    assert spectra.axis.tolist() == [1100, 1102, 1104]
    assert spectra.ids == ids


@pytest.mark.parametrize(
    ("heading", "unit"),
    [
        ("{}", None), ("{}.0", None), ("X{}", None), (" {} ", None), ("{} nm", "nm"),
        ("{}NM", "nm"), ("X{}.nm", "nm"), ("nm_{}", "nm"), ("{} cm-1", "cm-1"),
        ("{} (1/cm)", "cm-1"), ("{} cm⁻¹", "cm-1"), ("{} µm", "um"),
    ],
)  # fmt: skip
def test_channel_headings(saved, heading, unit):
    spectra = read(saved(f"id,{','.join(map(heading.format, (1100, 1102, 1104)))}\n{BODY}"))
    assert_usual(spectra)
    assert spectra.unit == unit


def test_names_with_digits_are_not_channels(saved):
    names = ("C18", "B12", "Omega3", "T1", "C18:1", "X1", "25-OH", "A280", "PM2.5")
    spectra = read(saved(f"id,{','.join(names)},1100,1102,1104\na,{'1,' * 9}0.1,0.2,0.3\n"))
    assert tuple(spectra.references) == names
    assert spectra.axis.size == 3


@pytest.mark.parametrize(
    "text",
    [
        "sample,1100,1102,1104\na,+0.11,.52,33e-2\nb, 0.24 ,0.15,0.66",
        'sample,"1,100","1,102","1,104"\n' + BODY,
        "sample;1.100;1.102;1.104\n" + BODY.replace(",", ";").replace(".", ","),
        "sep=;\nsample;1100;1102;1104\n" + BODY.replace(",", ";"),
        '"1100" "1102" "1104"\n' + BODY.replace(",", " "),
        ",1100,1102,1104\n" + BODY,
        "Muster,1100,1102,1104\n" + BODY,
        "# made by hand\nid,1100,1102,1104\n# first day\n" + BODY,
        "id,1100,1102,1104\na,0.11,0.52,0.33\nid,1100,1102,1104\nb,0.24,0.15,0.66\n",
        "id,1100,1102,1104\na,0.11,0.52,0.33\nID,1100.0,1102.0,1104.0\nb,0.24,0.15,0.66\n",
        "1100,1102,1104,id\n0.11,0.52,0.33,a\n0.24,0.15,0.66,b\n",
        "1100,id,1102,1104\n0.11,a,0.52,0.33\n0.24,b,0.15,0.66\n",
        'id,note,1100,1102,1104\na,"two\nlines",0.11,0.52,0.33\nb,5" disk,0.24,0.15,0.66\n',
        ",a,b\n1100,0.11,0.24\n1102,0.52,0.15\n1104,0.33,0.66\n",
        "wavelength   a   b\n  1100  0.11  0.24\n  1102  0.52  0.15\n  1104  0.33  0.66\n",
        "a,,b,\nnm,Abs,nm,Abs\n1100,0.11,1100,0.24\n1102,0.52,1102,0.15\n1104,0.33,1104,0.66\n",
    ],
)
def test_spellings_of_one_table(saved, text):
    assert_usual(read(saved(text)))


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("1100,1102,1104\n0.11,0.52,0.33\n0.24,0.15,0.66\n", ("1", "2")),
        ("1100,0.11,0.24\n1102,0.52,0.15\n1104,0.33,0.66\n", ("1", "2")),
        ("sample,1100,1102,1104\n501,0.11,0.52,0.33\n502,0.24,0.15,0.66\n", ("501", "502")),
        (",1100,1102,1104\n0,0.11,0.52,0.33\n1,0.24,0.15,0.66\n", ("0", "1")),
        ("nm,501,502\n1100,0.11,0.24\n1102,0.52,0.15\n1104,0.33,0.66\n", ("501", "502")),
        (",1,2\n1100,0.11,0.24\n1102,0.52,0.15\n1104,0.33,0.66\n", ("1", "2")),
        ("fat,1100,1102,1104\n5.5,0.11,0.52,0.33\n7.5,0.24,0.15,0.66\n", ("1", "2")),
        ("class,1100,1102,1104\n" + BODY, ("1", "2")),
    ],
)
def test_layouts_with_numbers_on_both_edges(saved, text, ids):
    assert_usual(read(saved(text)), ids)


def test_a_doubtful_layout_names_its_option(saved):
    path = saved(",501,502\n1100,0.11,0.24\n1102,0.52,0.15\n1104,0.33,0.66\n")
    with pytest.raises(DataError, match="`layout='rows'"):
        read(path)
    assert_usual(read(path, layout="columns"), ("501", "502"))
    assert read(path, layout="rows").ids == ("1100", "1102", "1104")


def test_unit_and_signal_from_headings(saved):
    wide = read(saved("id,1100,1102,1104\n,nm,nm,nm\n" + BODY))
    assert_usual(wide)
    assert wide.unit == "nm"
    preamble = "".join(f"Setting {n}: on\n" for n in range(60)) + "Scans,32\n"
    one = read(
        saved(preamble + "Wavenumber (cm-1),%T\n4000,91.5\n3998,90.1\n3996,88.8\n", "s7.txt")
    )
    assert (one.ids, one.unit, one.signal) == (("s7",), "cm-1", "%transmittance")
    assert one.values.tolist() == [[91.5, 90.1, 88.8]]


def test_missing_and_textual_reference_values(saved):
    spectra = read(saved("id,fat,ash,1100,1102\na,,low,0.1,0.2\nb,NA,2,0.3,0.4\nc,0,3,0.5,0.7\n"))
    np.testing.assert_array_equal(spectra.reference("FAT"), [np.nan, np.nan, 0])
    with pytest.raises(DataError, match="'low' for sample 'a'"):
        spectra.reference("ash")


def test_a_repeated_reference_column_is_never_chosen_silently(saved):
    spectra = read(saved("id,fat,fat,1100,1102\na,1,2,0.1,0.2\n"))
    with pytest.raises(DataError, match=r"fat \(1\), fat \(2\)"):
        spectra.reference("fat")


def test_id_column_on_request(saved):
    spectra = read(saved("name,vial,1100,1102\noil,007,0.1,0.2\n"), id_column="Vial")
    assert (spectra.ids, spectra.label("name")) == (("007",), ("oil",))


@pytest.mark.parametrize(
    ("ending", "said"),
    [("Mean,0.1,0.2,0.3\n", "summarise"), ("\nExported on Monday\n", "footnote")],
)
def test_closing_rows_are_not_samples(saved, ending, said):
    with pytest.warns(DataWarning, match=f"line [45].*{said}"):
        assert_usual(read(saved("id,1100,1102,1104\n" + BODY + ending)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,1100,1100,1104\n" + BODY, "line 1, column 3: channel 1100 is repeated"),
        ("id,1100,1102,1104\n" + BODY + "c,0.1,0.2\n", "line 4 is short"),
        ("id,1100,1102,1104\n" + BODY + "c", "line 4 is short"),
        ("id,1100,1102,1104,fat\na,0.1,0.2,0.3,5\nb,0.1,0.3,5\n", "line 3 is short"),
        ("id,1100,1102,1104\n" + BODY + "c,0,1,0.2,0.3\n", "line 4 has 5 cells"),
        (
            "id,1100,1102,1104\n\n" + BODY + "c,0.1,,0.3\n",
            r"line 5, column '1102' \(sample 'c'\): the",
        ),
        ("id,1100,1102,1104\n" + BODY + "c,0.1,nan,0.3\n", "line 4, column '1102'.*'nan' is not"),
        ("id,1100,1102,1104\n" + BODY + "c,0.1,1e999,0.3\n", "line 4, column '1102'"),
        ("id,1100,1102,1104\n" + BODY + "c,0.1,true,0.3\n", "line 4, column '1102'"),
        ("id,1100,1102,1104\n" + BODY + '"c,0.1,0.2,0.3\n', "line 4: a quotation mark"),
        ("id,1100 nm,1102 nm,1104 cm-1\n" + BODY, "cm-1, nm"),
        ("id;1100;1102\na;0,11;0,52\nb;0,24;1.234\n", "line 3.*`decimal"),
        ("id,1100,1102,1104\n" + BODY + "\nid,1200,1202,1204\n" + BODY, "line 5: a table with"),
        ("id,1100,1102,1104\n", "no spectra"),
        ("sample,fat,ash\n1,5.5,2.1\n2,6.5,2.2\n3,7.1,2.9\n", "no spectra"),
        ("a,0.11,0.52,0.33,0.41\nb,0.24,0.15,0.66,0.2\nc,0.2,0.3,0.1,0.5\n", "no spectra"),
        ("a,2.61,2.63,2.64,2.69\nb,2.83,2.84,2.88,2.95\nc,2.5,2.52,2.57,2.6\n", "no spectra"),
        ("\n\n", "empty"),
    ],
)
def test_refusals_give_the_file_and_the_place(saved, text, message):
    with pytest.raises(DataError, match=f"data.csv.*{message}"):
        read(saved(text))


def test_an_accent_far_down_a_windows_file(saved):
    text = "id,1100,1102,1104\n" + BODY * 40_000 + "Größe,1,2,3\n"
    assert read(saved(text, encoding="cp1252")).ids[-1] == "Größe"


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp1252") for name in ("µg/L", "25 °C", "blå rød", "São João", "Umidità")),
        *((name, "cp1252") for name in ("cm³", "à 20 °C", "Hélène", "Ø 5", "ñ")),
        *((name, "cp1252") for name in ("5 µL", "t½", "Müller", "lunedì", "Öl")),
        *(("µ", encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")),
    ],
)
def test_encodings(saved, name, encoding):
    text = f"id,1100,1102,1104\n{BODY}{name},1,2,3\n"
    assert read(saved(text, encoding=encoding)).ids == ("a", "b", name)
    numbered = tuple(f"{name} {number}" for number in range(80))
    text = "id,1100,1102,1104\n" + "".join(f"{each},1,2,3\n" for each in numbered)
    assert read(saved(text, encoding=encoding)).ids == numbered


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Пшеница озимая", "cp1251"),
        ("próbka żyto stężenie", "cp1250"),
        ("Δείγμα", "cp1253"),
        ("サンプル", "cp932"),
        ("단백질 시료", "cp949"),
        ("小麦样品", "gb18030"),
    ],
)
def test_a_stated_encoding(saved, name, encoding):
    path = saved(f"id,1100,1102,1104\n{BODY}{name},1,2,3\n", encoding=encoding)
    assert read(path, encoding=encoding).ids == ("a", "b", name)


def test_the_unscramblers_missing_value(saved):
    path = saved("id,fat,sex,kind,1100,1102\na,m,m,m,1,2\nb,5.5,f,m,1,2\n")
    with pytest.warns(DataWarning, match="fat: 1 entry is no measured reference value"):
        spectra = read(path)
    np.testing.assert_equal(dict(spectra.references), {"fat": [np.nan, 5.5]})
    assert (spectra.labels["sex"], spectra.labels["kind"]) == (("m", "f"), ("m", "m"))


@pytest.mark.parametrize(("name", "encoding"), [("小麦", "cp932"), ("玉米样品", "gb18030")])
def test_japanese_and_chinese_text_needs_no_option(saved, name, encoding):
    spectra = read(saved(f"id,Pb (μg/L),1100,1102\n{name},11.5,1,2\n", encoding=encoding))
    assert (spectra.ids, spectra.reference("Pb (μg/L)").tolist()) == ((name,), [11.5])


@pytest.mark.parametrize(
    ("unit", "encoding"), [("μg/L", "cp1253"), ("μg/L", "cp949"), ("мкг/л", "cp1251")]
)
def test_a_unit_in_wrong_letters_is_never_taken_for_another(saved, unit, encoding):
    path = saved(f"Conc ({unit}),Area\n1,1.1\n2,2\n3,3.1\n4,3.9\n5,5\n,3\n", encoding=encoding)
    with pytest.raises(DataError):
        quantify(path, unit="mg/L")
    with pytest.warns(DataWarning, match="were converted"):
        found = quantify(read_table(path, encoding=encoding), unit="mg/L")
    assert found.results["concentration"][0] == pytest.approx(0.003, rel=0.05)


def test_an_accent_after_megabytes_of_ascii(saved):
    text = "id,1100,1102\n" + f"{'a' * 1000},1,2\n" * 4300 + "Größe,1,2\n"
    assert read(saved(text)).ids[-1] == "Größe"
    assert read(saved(text, encoding="cp1252")).ids[-1] == "Größe"


@pytest.mark.parametrize(
    "header", ["id,11O0,1102,1104,1106", "id,1100,1102,1104,1106 mn", "id,1100,x,1104,1106"]
)
def test_a_mistyped_channel_is_named(saved, header):
    path = saved(f"{header}\na,0.51,0.52,0.54,0.55\nb,0.72,0.74,0.75,0.77\n")
    for data in (path, pd.read_csv(path)):
        with pytest.warns(DataWarning, match="'(11O0|1106 mn|x)' lies among the channels"):
            assert as_spectra(data).axis.size == 3


def test_a_mistyped_first_channel_down_a_column_is_named(saved):
    with pytest.warns(DataWarning, match="'11O0' lies among the channels"):
        read(saved("nm,a,b\n11O0,0.51,0.72\n1102,0.52,0.74\n1104,0.54,0.75\n1106,0.55,0.77\n"))


@pytest.mark.parametrize("stray", [110, 11000])
def test_a_channel_far_from_the_others_is_named(saved, stray):
    header = ",".join(map(str, ["id", stray, *range(1102, 1120, 2)]))
    with pytest.warns(DataWarning, match=f"line 1, column 2: channel {stray} lies far"):
        read(saved(f"{header}\na{',0.5' * 10}\n"))


def test_files_joined_end_to_end_and_a_sample_called_sample(saved):
    text = "\ufeffsample,1100,1102,1104\n" + BODY * 150 + "Sample,0.1,0.2,0.3\n"
    assert read(saved(text * 2)).ids == (*"ab" * 150, "Sample") * 2


def test_a_reference_value_beside_the_channels_is_no_slip(saved):
    assert read(saved("id,C18,1100,1102\na,0.71,0.52,0.54\nb,0.52,0.74,0.75\n")).columns == ("C18",)


@pytest.mark.parametrize("ending", ["ods", "xlsb"])
def test_other_workbooks(ending):
    # Written by odfpy, with a title and a margin, and by pyxlsbwriter.
    assert_usual(spectra := read(Path(__file__).with_name(f"spectra.{ending}")), ("007", "b"))
    np.testing.assert_array_equal(spectra.reference("fat"), [5.5, np.nan])


def test_places_and_merged_cells_in_a_sheet_with_margins(tmp_path):
    rows = [[], [], *(["", "", *row] for row in [ROWS[0], ROWS[1], ["", *VALUES[1]]])]
    book = openpyxl.load_workbook(path := save_workbook(tmp_path / "a.xlsx", A=rows))
    book.active.merge_cells("C4:C5")
    book.save(path)
    assert_usual(read(path), ("a", "a"))
    book.active["F3"] = 1100
    book.save(path)
    with pytest.raises(DataError, match="row 3, column 6: channel 1100 is repeated"):
        read(path)


def test_sheets(tmp_path):
    references = [["sample", "fat"], ["b", 7.5], ["a", 5.5]]
    path = save_workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], NIR=ROWS, Lab=references)
    with pytest.warns(DataWarning, match="was read"):
        spectra = read(path, references=path)
    assert_usual(spectra)
    assert spectra.reference("fat").tolist() == [5.5, 7.5]
    path = save_workbook(tmp_path / "b.xlsx", Train=ROWS[:2], Test=ROWS)
    with pytest.raises(DataError, match=r"Train, Test.*`sheet"):
        read(path)
    assert_usual(read(path, sheet="test"))
    assert_usual(read(path, sheet=2))
    with pytest.raises(DataError, match="no sheet 'x'"):
        read(path, sheet="x")


def test_old_excel_files_and_numeric_ids(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("NIR")
    for r, row in enumerate([ROWS[0], [17, *VALUES[0]], ["007", *VALUES[1]]]):
        for c, value in enumerate(row):
            sheet.write(r, c, value)
    book.save(tmp_path / "old.xls")
    assert_usual(read(tmp_path / "old.xls"), ("17", "007"))


def test_parquet(tmp_path):
    columns = {"sample": Array(["a", "b"], DataType.string())}
    columns["fat"] = Array([None, 2.5], DataType.float64())
    for name, values in zip(("1100", "1102", "1104"), zip(*VALUES, strict=True), strict=True):
        columns[name] = Array(list(values), DataType.float64())
    write_parquet(Table.from_pydict(columns), path := tmp_path / "a.parquet")
    assert_usual(spectra := read(path))
    np.testing.assert_array_equal(spectra.reference("fat"), [np.nan, 2.5])
    assert [chunk.ids for chunk in read_chunks(path, rows=1)] == [("a",), ("b",)]
    assert read_table(path).text("fat") == ("", "2.5")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(DataError, match=r"a\.parquet.*damaged"):
        read(path)


@pytest.mark.parametrize("bad", ["[0.2]", "true", "null", "1e999", "", "0.2]"])
def test_numbers_are_exact_and_other_json_is_refused(saved, bad):
    text = "id,1100,1102,1104\n" + BODY
    assert_usual(read(saved(text)))
    exact = [0.1 + 0.2, 5e-324, 123456789012345678901234]
    assert read(saved(text + f"c,{str(exact)[1:-1]}\n")).values[2].tolist() == list(
        map(float, exact)
    )
    with pytest.raises(DataError, match="line 4, column '1102'"):
        read(saved(text + f"c,0.1,{bad},0.3\n"))


@pytest.mark.parametrize(
    "title", ["Instrument,NIR,Serial,1234,Scans", ",1,2,3,4", "Range,900,1700"]
)
def test_numbers_in_a_title_are_not_the_channels(saved, title):
    spectra = read(saved(f"{title}\nsample,1100,1102,1104,1106\na,0.1,0.2,0.3,0.5\n"))
    assert (spectra.ids, spectra.axis.tolist()) == (("a",), [1100, 1102, 1104, 1106])


def test_numbered_replicates_under_a_laboratory_s_own_heading(saved):
    with pytest.warns(DataWarning, match="'Silo Nr' was taken for the sample ids"):
        spectra = read(saved("Silo Nr,1100,1102\n4711,0.1,0.2\n4711,0.1,0.3\n4712,0.1,0.3\n"))
    assert spectra.ids == ("4711", "4711", "4712")


@pytest.mark.parametrize("footer", ["\nEnd of data\n", "\nSettings\nStart,400,nm\n"])
def test_instrument_exports_with_settings_around_the_numbers(saved, footer):
    text = "XUNITS,1/CM\nYUNITS,%T\nNPOINTS,3\nXYDATA\n400,91\n401,92\n"
    with pytest.warns(DataWarning, match="footnote"):
        spectra = read(saved(text + "402,95\n" + footer))
    assert spectra.values.tolist() == [[91, 92, 95]]
    assert (spectra.unit, spectra.signal) == ("cm-1", "%transmittance")
    with pytest.raises(DataError, match="2 of its 3 points"):
        read(saved(text))


def test_a_repeated_parquet_column_is_kept(tmp_path):
    arrays = [Array([value], DataType.float64()) for value in (1.0, 2.0, 0.1, 0.2)]
    table = Table.from_arrays(arrays, names=["fat", "fat", "1100", "1102"])
    write_parquet(table, path := tmp_path / "a.parquet")
    assert {n: c[0] for n, c in read(path).references.items()} == {"fat (1)": 1, "fat (2)": 2}
