"""Each kind of workbook that Calibrant writes, as LibreOffice reads and shows it."""

import csv
import shutil
import subprocess
from typing import NamedTuple
from xml.etree import ElementTree

import openpyxl
import pytest

import calibrant
from calibrant.io.cells import as_text
from calibrant.io.output import write_table
from calibrant.web.result_tables import written_table
from tests.web.made import spectra_table

IDS = ["=1+1", "007", "1E5", "3-4", "TRUE", "12:30", "+5", "5 µg & <b>"]
NUMBERS = [0.0, -1 / 3, 2e-7 / 3, -1e-4 / 3, -1e9 / 3, -1e120 / 3, 4006381333931.0, 22.5]
OF_SAMPLES = ["predict", "routine", "classes", "identify", "convert", "select", "page"]
BESIDE_CSV = {
    **{(name, "Results"): f"{name}.csv" for name in [*OF_SAMPLES, "numbers"]},
    **{
        ("results", name): f"curve/{name.lower()}.csv"
        for name in ("Results", "Standards", "Budget")
    },
    ("ranking", "Ranking"): "validate/ranking.csv",
}
_TABLE, _OFFICE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("table", "office", "text")
)


class Cell(NamedTuple):
    kind: str | None
    value: str | None
    shown: str
    formula: str | None


def _cells(row):
    for cell in row:
        shown = "\n".join("".join(line.itertext()) for line in cell.iter(f"{_TEXT}p"))
        kind, value = (cell.get(f"{_OFFICE}{name}") for name in ("value-type", "value"))
        times = min(int(cell.get(f"{_TABLE}number-columns-repeated", 1)), 100)
        yield from [Cell(kind, value, shown, cell.get(f"{_TABLE}formula"))] * times


def _sheets(path):
    for sheet in ElementTree.parse(path).iter(f"{_TABLE}table"):
        rows = (list(_cells(row)) for row in sheet.iter(f"{_TABLE}table-row"))
        filled = [row for row in rows if any(cell.kind for cell in row)]
        yield (path.stem, sheet.get(f"{_TABLE}name")), filled


def _spectra(path, ids, **made):
    header, *rows = (line.split(",") for line in spectra_table(**made).splitlines())
    for place, row in enumerate(rows):
        row[0] = ids[place] if place < len(ids) else row[0]
        row += ["007", "007"] if float(row[1]) < 10 else ["3-4", "1E5"]
    path.write_text(
        "\n".join(map(",".join, [[*header, "kind", "code"], *rows, []])), encoding="utf-8"
    )
    return path


@pytest.fixture(scope="module")
def written(tmp_path_factory, command):
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    folder = tmp_path_factory.mktemp("workbooks")
    train, new = _spectra(folder / "a.txt", []), _spectra(folder / "b.txt", IDS, seed=1, gain=1.1)
    model = calibrant.build(train, "fat", families=["pls"], preprocess="snv", single=True).model
    model.save(saved := folder / "model.json")
    classes = calibrant.build(train, "kind", classes=True, preprocess="snv").model
    command("library", train, "--label", "kind", "--out", folder / "library")
    for name, rows in {
        "predict": calibrant.predict(model, new, details=True),
        "routine": calibrant.predict(model, new, spec={"fat": "8:12"}, round=True),
        "classes": calibrant.predict(classes, new),
        "identify": calibrant.identify(folder / "library" / "library.json", new, claimed="kind"),
        "convert": calibrant.convert(new),
        "select": calibrant.select(new, 39),
    }.items():
        for ending in ("csv", "xlsx"):
            rows.save(folder / f"{name}.{ending}")
    for ending in ("csv", "xlsx"):
        write_table({"x": NUMBERS, "used": [True, False] * 4}, folder / f"numbers.{ending}")
    # The page makes its workbooks from the CSV file of a run.
    write_table(written_table(folder / "convert.csv"), folder / "page.xlsx")
    shutil.copy(folder / "convert.csv", folder / "page.csv")

    lines = [f"Std {x},{x},{2 * x + 0.01 * (-1) ** x}" for x in range(1, 8)]
    lines += [f"{name},,{3 * place + 0.1}" for place, name in enumerate(IDS)]
    (folder / "c.txt").write_text("\n".join(["sample,x,y", *lines, ""]), encoding="utf-8")
    command("curve", folder / "c.txt", "--stock-uncertainty", 1, "--out", folder / "curve")
    command("validate", saved, "--data", new, "--out", folder / "validate")
    command("export", saved, "--format", "xlsx", "--out", folder / "export.xlsx")
    return folder


@pytest.fixture(scope="module")
def sheets(written):
    """The rows of every sheet, by the names of its workbook and of itself."""
    profile = f"-env:UserInstallation={(written / 'profile').as_uri()}"
    books = list(written.rglob("*.xlsx"))
    arguments = [shutil.which("soffice"), profile, "--headless", "--convert-to", "fods", *books]
    subprocess.run(arguments, cwd=written, check=True, capture_output=True, timeout=600)
    return dict(sheet for book in books for sheet in _sheets(written / f"{book.stem}.fods"))


def column(rows, heading):
    place = [cell.shown for cell in rows[0]].index(heading)
    return [row[place] for row in rows[1:]]


@pytest.mark.parametrize(("sheet", "name"), BESIDE_CSV.items(), ids=BESIDE_CSV.values())
def test_a_sheet_holds_what_its_csv_file_holds(sheets, written, sheet, name):
    with (written / name).open(encoding="utf-8-sig", newline="") as file:
        lines = list(csv.reader(file))
    numbers = 0
    for line, row in zip(lines, sheets[sheet], strict=True):
        for text, cell in zip(line, row, strict=False):
            if cell.formula:  # LibreOffice keeps truth values so.
                assert (text, cell.shown) in {("True", "TRUE"), ("False", "FALSE")}
            elif cell.kind == "float":
                # LibreOffice saves 15 digits, and at most 20 decimals.
                assert float(cell.value) == pytest.approx(float(text), rel=1e-14, abs=1e-20)
                assert float(cell.shown) == pytest.approx(float(text), rel=1e-4, abs=0)
                numbers += 1
            else:
                assert cell.shown == as_text(text)
    assert numbers >= len(lines) - 1


@pytest.mark.parametrize(
    ("sheet", "heading"),
    [
        *(((name, "Results"), "sample") for name in [*OF_SAMPLES, "results"]),
        (("results", "Reported"), "Sample name"),
    ],
)
def test_ids_stay_text(sheets, sheet, heading):
    cells = column(sheets[sheet], heading)
    assert {cell.kind for cell in cells} == {"string"}
    assert len({cell.shown for cell in cells} & set(IDS)) >= len(IDS) - (sheet[0] == "select")


@pytest.mark.parametrize(
    ("book", "heading", "label"),
    [("classes", "kind", "3-4"), ("convert", "code", "1E5"), ("page", "code", "1E5")],
)
def test_labels_stay_text(sheets, book, heading, label):
    found = {(cell.kind, cell.shown) for cell in column(sheets[book, "Results"], heading)}
    assert found == {("string", "007"), ("string", label)}


def test_numbers_are_shown_to_five_digits_or_as_they_were_typed(sheets):
    assert [cell.shown for cell in column(sheets["numbers", "Results"], "x")] == [
        *("0", "-0.33333", "6.6667E-08", "-3.3333E-05", "-333333333", "-3.3333E+119"),
        *("4006381333931", "22.5"),
    ]


def test_nothing_is_cut_off_or_an_error(sheets, written):
    """A number that is too wide for its column would show as ###."""
    for path in written.rglob("*.xlsx"):
        for sheet in openpyxl.load_workbook(path):
            spans = sheet.column_dimensions.values()
            widths = [span.width for span in spans for _ in range(span.min, span.max + 1)]
            for row, shown in zip(sheet.rows, sheets[path.stem, sheet.title], strict=True):
                for cell, seen, width in zip(row, shown, widths, strict=False):
                    assert not seen.shown.startswith(("#", "Err:"))
                    shrinks = seen.kind == "float" and cell.number_format == "General"
                    is_note = path.stem == "export" and cell.column == 5 and cell.row > 2
                    if not (shrinks or is_note or cell.alignment.wrap_text):
                        assert len(seen.shown) <= width, (path.name, seen.shown)


def test_an_exported_model_opens_with_its_check_passed(sheets, written):
    rows = sheets["export", "Predict"]
    assert column(rows, "Check")[0].shown == "passed"
    expected = calibrant.load(written / "model.json").content.check_values[0, 0]
    assert float(column(rows, "Value")[0].value) == pytest.approx(expected)
