import csv
import html
import io
import json
import re
import shlex

import click
import numpy as np
import openpyxl
import pytest

import calibrant
from calibrant.cli.main import main
from calibrant.web.fields import TASKS, bind
from tests.tasks.build.simulated import graded
from tests.web.client import errors, headline, held, shown_command, terminal_advice

MEAT, GRAIN = "Fat in meat (NIR)", "Protein in grain (simulated)"


def run_example(client, task, label, **more):
    return client.run(task, **held(client.fill(task, example=label)) | more)


@pytest.fixture(scope="module")
def built(client):
    assert "First build a model" in errors(client.fill("predict", example=MEAT))["model"]
    run_example(client, "build", GRAIN, families="pls", single="on")
    return run_example(client, "build", MEAT, families=["pls", "pcr"], units="%")


@pytest.mark.parametrize("name", TASKS)
def test_every_option_of_the_command_has_a_field(client, name):
    task = bind(TASKS[name], main)
    page = client.get(f"/tasks/{name}").raise_for_status()
    assert not terminal_advice(page)
    assert all(f'data-field="{field.name}"' in page.text for field in task.fields)
    parameters = main.get_command(click.Context(main), task.command).params
    others = {p.name for p in parameters} - {field.name for field in task.fields}
    withheld = {"out", "force", "split", "report", "maps"}
    assert others - set(task.without) == withheld & {p.name for p in parameters}


@pytest.mark.parametrize("name", [name for name in TASKS if name not in ("build", "identify")])
def test_the_examples_run(client, built, name):
    for example in TASKS[name].examples:
        page = run_example(client, name, example.label)
        assert headline(page)
        assert not terminal_advice(page)


def test_the_families_offered_are_the_search_s():
    from calibrant.search.families import FAMILIES

    (field,) = (field for field in bind(TASKS["build"], main).fields if field.name == "families")
    assert set(field.declared.offered) == set(FAMILIES)


def test_the_command_shown_repeats_the_run(client, built, command, work, monkeypatch):
    monkeypatch.chdir(work)
    words = shlex.split(shown_command(built))
    assert words[0] == "calibrant"
    assert "--families=pls,pcr" in words
    assert command(*words[1:]).exit_code == 0
    again = json.loads((work / words[-1].removeprefix("--out=") / "summary.json").read_text())
    first = client.download(built, "summary.json").json()
    rmsep = first["targets"]["fat"]["expected_rmsep"]
    assert again["targets"]["fat"]["expected_rmsep"] == pytest.approx(rmsep)


@pytest.mark.parametrize(("family", "title"), [("pcr", "PCR"), ("kernel", "kernel ridge")])
def test_a_candidate_s_family_can_be_built_alone(client, family, title):
    page = run_example(client, "build", MEAT, families=["pls", family])
    link = html.unescape(re.search(f'href="([^"]+)">{title} alone', page.text)[1])
    alone = client.run("build", **held(client.get(link)))
    (member,) = client.download(alone, "summary.json").json()["targets"]["fat"]["members"]
    assert family in member["model"].lower()


def test_an_uploaded_model_predicts_as_in_python(client, built, examples, tmp_path):
    model = client.download(built, "model.json").content
    (tmp_path / "model.json").write_bytes(model)
    new = tmp_path / "new.csv"
    text = (examples / "tecator" / "test.csv").read_text()
    new.write_text(text.replace("M173", "007").replace("M174", "=1+1"))
    page = client.run(
        "predict", {"model": [("m.json", model)], "data": [("n.csv", new.read_bytes())]}
    )
    expected = calibrant.load(tmp_path / "model.json").predict(new)
    rows = list(csv.DictReader(io.StringIO(client.download(page, "predictions.csv").text)))
    assert [float(row["fat"]) for row in rows] == pytest.approx(expected["fat"])
    assert page.text.count('class="mark doubt"') == sum(map(bool, expected["fat_flags"]))
    assert "fat (%)" in page.text
    book = openpyxl.load_workbook(io.BytesIO(client.download(page, "predictions.xlsx").content))
    cells = list(book.active.values)
    assert [row[0] for row in cells[1:3]] == ["007", "=1+1"]
    assert [row[1] for row in cells[1:]] == pytest.approx(expected["fat"])


def test_a_split_feeds_a_build(client):
    page = run_example(client, "split", MEAT)
    results = f"{page.url.path[1:]}/results"
    sets = {"data": f"{results}/calibration.csv", "validation": f"{results}/validation.csv"}
    assert "Build from these sets" in page.text
    assert "Validation RMSEP" in client.run("build", target="fat", families="pls", **sets).text


@pytest.mark.parametrize("ending", ["txt", "csv"])
def test_a_folder_brings_its_reference_values(client, ending):
    scans = [
        (f"scans/s{i}.{ending}", f"1100 {i}\n1102 {i * i}\n1104 3\n".encode()) for i in range(8)
    ]
    lab = "sample,fat\n" + "".join(f"s{i},{10 + i}\n" for i in range(8))
    page = client.fill("build", {"data": [*scans, ("scans/lab.csv", lab.encode())]})
    assert held(page)["references"] == [held(page)["data"][0] + "/lab.csv"]
    assert not errors(page)
    assert "s0, s1, s2, s3 and 4 more" in page.text
    assert "10 to 17" in page.text
    assert held(page)["target"] == ["fat"]


def test_two_files_of_one_name_are_refused(client):
    page = client.fill("build", {"data": [("a/s1.txt", b"1 2"), ("b/S1.txt", b"1 3")]})
    assert "Two of the files are called S1.txt" in errors(page)["data"]


def test_saved_curves_read_a_later_table(client):
    export, levels = b"Name,Area\nA,10\nB,21\nC,30\nD,39\n", b"Name,Conc\nA,1\nB,2\nC,3\nD,4\n"
    first = client.run("curve", {"table": [("run.csv", export)], "levels": [("known.csv", levels)]})
    files = {
        "table": [("later.csv", b"Name,Area\nRiver,25\n")],
        "curves": [("curves.json", client.download(first, "curves.json").content)],
    }
    assert "Curves of run.csv" in client.fill("curve").text
    results = client.download(client.run("curve", files), "results.csv").text
    (row,) = csv.DictReader(io.StringIO(results))
    assert float(row["concentration"]) == pytest.approx(2.5, abs=0.02)


def test_an_ambiguous_file_asks_beside_the_option_that_settles_it(client):
    cells = "x\ty\n1\t1,100\n2\t1,900\n3\t3,200\n4\t3,900\n5\t5,100\n"
    page = client.run("curve", **{"paste:table": cells})
    assert "“Decimal mark”" in errors(page)["decimal"]
    assert '<details class="fold" id="reading" open>' in page.text
    page = client.run("curve", **held(page), decimal=",")
    (analyte,) = client.download(page, "summary.json").json()["analytes"].values()
    assert analyte["b"] == pytest.approx(1.0, abs=0.05)


@pytest.mark.parametrize(
    ("fields", "beside", "words"),
    [
        ({"target": []}, "target", "needed"),
        ({"target": "starch"}, "target", "no column 'starch'"),
        ({"max_factors": "many"}, "max_factors", "not a number"),
        ({"max_factors": "5000"}, "max_factors", "5000 is not in the range"),
        ({"exclude": "M999=spilt"}, "exclude", "M999"),
        ({"ranges": "wide"}, "ranges", "1100-1800"),
        ({"header_row": "0"}, "header_row", "not in the range"),
    ],
)
def test_errors_stand_beside_their_field(client, fields, beside, words):
    page = run_example(client, "build", MEAT, **fields)
    assert page.status_code == 422
    assert list(errors(page)) == [beside]
    assert words in errors(page)[beside]
    assert held(page)["validation"]


def test_a_bad_file_is_named_as_the_user_knows_it(client, built, work):
    page = client.fill("explore", {"data": [("notes.csv", b"\x00\x01\x02")]})
    assert errors(page)["data"].startswith("notes.csv")
    page = client.fill("explore", {"data": [("lab.csv", b"sample,fat\na,1\nb,2\n")]})
    assert errors(page)["data"].startswith("lab.csv holds no spectra")
    page = client.fill("curve", {"method": [("sop.pdf", b"%PDF-1.4\n%\xe2\xe3")]})
    assert "Check that it is the right file" in errors(page)["method"]
    data = held(client.fill("predict", example=MEAT))["data"]
    page = client.run("predict", {"model": [("old.json", b"{}")]}, data=data)
    assert errors(page)["model"].startswith("old.json is not a Calibrant model")
    assert "Needs a correction" not in client.get("/runs").text


def account_in(page):
    """Return the meaning that the preview gives each column, or else why it gives none."""
    part = page.text.partition('<div id="account">')[2].partition('<div class="preview">')[0]
    found = re.findall(r'data-heading="(.*?)" data-found="([^"]+)"', part)
    return {html.unescape(heading): meaning for heading, meaning in found} or html.unescape(part)


def test_the_preview_gives_the_account_of_the_columns(client, built):
    checks = account_in(client.fill("monitor", example=GRAIN))
    assert checks == {"sample": "sample", "protein": "reference of protein", "date": "date"}
    meat = account_in(client.fill("build", example=MEAT))
    assert (meat["fat"], meat["protein"]) == ("target", "not used")
    rows = "".join(f"S{x},{x},{2 * x + 0.01 * (-1) ** x},\n" for x in range(1, 7))
    table = f"Name,Conc.,Peak Area,Q\n{rows}A,,5,10\nB,,7,50\n".encode()
    page = client.fill("curve", {"table": [("run.csv", table)]})
    assert "column 'Q' is not used, but it" in html.unescape(page.text)
    assert account_in(page)["Q"] == "not used"
    named = account_in(client.fill("curve", **held(page), columns="dilution=Q"))
    assert named == {"Name": "sample", "Conc.": "x", "Peak Area": "y", "Q": "dilution"}


@pytest.mark.parametrize("name", TASKS)
def test_the_examples_have_an_account(client, built, name):
    for example in TASKS[name].examples:
        page = client.fill(name, example=example.label)
        assert errors(page) or isinstance(account_in(page), dict)
        assert "note doubt" not in page.text.partition('id="account"')[2].partition("preview")[0]


def test_classes_are_built_predicted_and_validated(client, tmp_path):
    def upload(name):
        calibrant.convert(graded(1, 120).take(np.arange(120) % 2 == (name == "test.csv"))).save(
            tmp_path / name
        )
        text = (tmp_path / name).read_text(encoding="utf-8")
        return [(name, text.replace("g0", "007").replace("g1", "008").encode())]

    built = client.run("build", {"data": upload("train.csv")}, target="grade", classes="on")
    assert all(word in built.text for word in ("Confusion matrix", "Brier"))
    model = [("model.json", client.download(built, "model.json").content)]
    page = client.run("predict", {"model": model, "data": upload("test.csv")})
    assert all(word in page.text for word in (">007<", "Probability"))
    assert (
        "Specificity" in client.run("validate", {"models": model, "data": upload("test.csv")}).text
    )


def test_a_model_is_exported_in_the_format_chosen(client, built, model, model_file):
    assert "/tasks/export?model=" in built.text
    upload = {"model": [("m.json", model_file.read_bytes())]}
    assert list(errors(client.run("export", upload))) == ["format"]
    page = client.run("export", upload, format="c")
    assert client.download(page, "calibration.c").content == calibrant.export(model, "c").content
    assert "The file is ready" in page.text
    assert shown_command(page).endswith("-again/calibration.c")
