"""Named things, in a work folder that release 0.2.0 wrote. Never regenerate work-0.2.0.zip."""

import csv
import html
import io
import re
import shutil
from io import BytesIO
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from calibrant.errors import DataError
from calibrant.options import Option
from calibrant.web.typed_numbers import plain_number
from calibrant.web.verdicts import prediction_verdict
from tests.web.client import errors, headline, held
from tests.web.made import spectra_table

QUICK = {"target": "fat", "families": "pls", "preprocess": "snv"}


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site") / "work"
    shutil.unpack_archive(Path(__file__).with_name("work-0.2.0.zip"), folder)
    return folder


def listed(page):
    """Return the paths of the things on a page, by their names."""
    found = re.findall(r'<li><a href="/things/([^"]+)">\s*<span><b>(.*?)</b>', page.text)
    return {html.unescape(name): key for key, name in found}


def steps(page):
    found = re.findall(r'class="button[^"]*" href="(/tasks/[^"]+)">(.*?)<', page.text)
    return {words: html.unescape(address) for address, words in found}


def record(page):
    return page.text.partition('<div id="report">')[2].partition('class="repeat"')[0]


def upload(name, **details):
    return {"data": [(name, spectra_table(**details).encode())]}


def test_an_old_work_folder_opens_whole(client, work):
    before = {path: path.read_bytes() for path in work.glob("*/**/*") if path.is_file()}
    things = listed(client.get("/things"))
    assert set(things) == {
        *("wheat.csv", "new.csv", "first.csv", "line 2.csv", "line 3.csv", "pairs.csv"),
        *("fat from wheat.csv", "fat, transferred to line 2.csv", "fat, transferred to line 3.csv"),
        *("Method of pairs.csv", "Results of pairs.csv", "Predictions of new.csv"),
    }
    for key in things.values():
        client.get(f"/things/{key}").raise_for_status()
    assert "fat, expected RMSEP 0.144 % · made from wheat.csv" in client.get("/things").text
    assert client.get("/runs").text.count('class="mark ') == 5
    for run in work.glob("runs/*"):
        assert headline(client.get(f"/runs/{run.name}"))
        assert not errors(client.get(f"/runs/{run.name}/edit"))
    (old,), name = work.glob("runs/predict-*"), "predictions.csv"
    again = client.run("predict", **held(client.get(f"/runs/{old.name}/edit")))
    tables = (client.download(again, name), client.get(f"/runs/{old.name}/files/{name}"))
    # The last digits depend on the processor and its library of linear algebra.
    pd.testing.assert_frame_equal(
        *(pd.read_csv(io.StringIO(t.text)) for t in tables), rtol=1e-12, atol=0
    )
    assert {path: path.read_bytes() for path in before} == before


def test_records_outlast_renaming_and_deleting(client, work):
    things, old = listed(client.get("/things")), min(work.glob("runs/predict-*"))
    model, data = things["fat from wheat.csv"], things["new.csv"]
    client.post(f"/things/{model}", data={"name": "Wheat 2026"})
    new = client.run("predict", model=model, data=data, details="on").url.path
    runs = (f"/runs/{old.name}", new)
    before = [record(client.get(run)) for run in runs]
    assert "fat from wheat.csv" in before[0]
    assert all(words in before[1] for words in ("Wheat 2026", "fat (%)", "Model checksum"))
    client.post(f"/things/{model}", data={"name": "Retired"})
    build = f"/{model.partition('/results')[0]}/delete"
    assert all(run in client.get(build).text for run in runs)
    for address in (f"/delete/{data}", build):
        client.post(address).raise_for_status()
    assert not (work / data).exists()
    assert not (work / model).exists()
    assert [record(client.get(run)) for run in runs] == before


def test_names_differ_and_are_checked(client):
    first, second = (held(client.fill("explore", upload("same.csv")))["data"][0] for _ in range(2))
    things = listed(client.get("/things", params={"search": "SAME 40 spectra"}))
    assert things == {"same.csv": first, "same.csv (2)": second}
    for name, words in (("Same.csv", "Another data set"), (" ", "a name"), ("x" * 201, "too long")):
        assert words in errors(client.post(f"/things/{second}", data={"name": name}))["name"]
    for key in ("names.json", "files", "runs/../names.json"):
        assert client.get(f"/download/{key}").status_code == 404
        assert client.post(f"/delete/{key}").status_code == 404


def test_a_model_has_the_instrument_of_its_data(client):
    (data,) = held(client.fill("build", upload("oats.csv")))["data"]
    client.post(f"/things/{data}", data={"instrument": "Bench 4"})
    client.run("build", data=data, **QUICK)
    found = client.get("/things", params={"search": "bench 4", "kind": "model"})
    assert list(listed(found)) == ["fat from oats.csv"]


def test_only_the_method_in_use_is_preselected(client, work):
    assert not held(client.get("/tasks/curve"))
    method = listed(client.get("/things"))["Method of pairs.csv"]
    client.post(f"/things/{method}", data={"in_use": "yes"})
    assert held(client.get("/tasks/curve")) == {"method": [method]}
    assert "method" not in held(client.fill("curve", example="Nitrate (simulated)"))
    client.post(f"/delete/{method}")
    assert not held(client.get("/tasks/curve"))
    assert "Method of pairs.csv" not in listed(client.get("/things"))
    assert (work / method).exists()


def test_monitoring_changes_no_default_and_names_no_command(client):
    grain = "Protein in grain (simulated)"
    client.run("build", **held(client.fill("build", example=grain)), families="pls", single="on")
    (model,) = held(client.fill("monitor", example=grain))["model"]
    client.post(f"/things/{model}", data={"in_use": "yes"})
    page = client.run("monitor", example=grain)
    assert "protein, corrected with instruments/checks.csv" in page.text
    assert held(client.get("/tasks/predict")) == {"model": [model]}
    assert held(client.fill("monitor", example=grain))["model"] == [model]
    page = client.run("transfer", example=grain)
    assert "on fresh samples with “Validate”" in page.text


def test_emptying_the_data_clears_what_belonged_to_them(client):
    form = held(client.fill("build", example="Fat in meat (NIR)"))
    form["shown:data"] = form.pop("data")
    assert held(client.fill("build", **form, exclude="M002", seed="3")).keys() == {"target", "seed"}


def test_next_steps_carry_their_settings(client):
    page = client.run("explore", upload("rye.csv"), axis_unit="nm", group="protein")
    form = held(client.get(steps(page)["Build from these spectra"]))
    assert form.keys() == {"data", "axis_unit", "group"}
    del form["group"]
    page = client.run("build", **form, **QUICK)
    form = held(client.get(steps(page)["Predict with this model"]))
    assert form == {"model": [f"{page.url.path[1:]}/results/model.json"], "axis_unit": ["nm"]}


def test_a_prediction_says_why_and_passes_its_limits_on(client):
    model = held(client.get(steps(client.run("build", upload("oats.csv"), **QUICK))["Export it"]))
    new = upload("lots.csv", samples=60, seed=3)
    page = client.run("predict", new, spec="FAT=9,5:11", round="on", **model)
    rows = re.findall(
        r'<td class="n">(\S+?)</td><td><span class="mark (\w+)".*?<td>(.*?)<', page.text
    )
    assert {mark for _, mark, _ in rows} == {"pass", "fail", "doubt"}
    assert all(bool(why) == (mark != "pass") for _, mark, why in rows)
    assert all(why.startswith("outside the spec") for _, mark, why in rows if mark == "fail")

    written = list(csv.DictReader(client.download(page, "predictions.csv").text.splitlines()))
    assert [upper for upper, _, _ in rows] == [row["fat_upper"] for row in written]
    sheet = openpyxl.load_workbook(
        BytesIO(client.download(page, "predictions.xlsx").content)
    ).active
    cells = [row[1] for row in sheet.iter_rows(min_row=2)]
    shown = [f"{cell.value:.{len(cell.number_format.partition('.')[2])}f}" for cell in cells]
    assert shown == [row["fat"] for row in written]
    assert any(text.endswith("0") for text in shown)

    assert held(client.get(steps(page)["Predict with this model"]))["spec"] == ["FAT=9,5:11"]
    routine = client.get(html.unescape(re.search(r'href="(/routine/settings.*?)"', page.text)[1]))
    assert re.findall(r'name="(?:low|high):fat" value="(.*?)"', routine.text) == ["9,5", "11"]
    compare = client.get(steps(page)["Compare with the laboratory&#39;s results"])
    assert 'id="against-fold" open' in compare.text
    assert "`" not in compare.text


def test_a_warning_is_given_once(client):
    header, first, *rest = spectra_table().splitlines()
    cells = first.split(",")
    table = "\n".join([header, ",".join([cells[0], "", *cells[2:]]), *rest, ""])
    page = client.run("build", {"data": [("gap.csv", table.encode())]}, **QUICK)
    assert page.text.partition('id="refine"')[0].count("no reference value") == 1


def test_several_numbers_may_stand_on_one_line(client):
    form = held(client.fill("compare", decision_levels="2,5; 10, 12\n7.5"))
    assert form["decision_levels"] == ["2.5", "10", "12", "7.5"]


def test_a_model_is_updated_with_its_own_data_and_new(client):
    built = client.run("build", upload("barley.csv"), **QUICK)
    form = held(client.get(steps(built)["Update it"]))
    harvest = spectra_table(20, seed=5).replace("\nS", "\nH").encode()
    form = held(client.fill("update", {"data": [("harvest.csv", harvest)]}, **form))
    assert [Path(key).name for key in form["data"]] == ["barley.csv", "harvest.csv"]
    assert "fat, updated with harvest.csv" in client.run("update", **form).text


def test_the_batches_of_a_method_are_charted_together(client):
    first = client.run("curve", example="LC-MS batch (simulated)")
    table = held(client.get(f"{first.url.path}/edit"))["table"]
    method = held(client.get(steps(first)["Run a batch with this method"]))
    pages = [first, client.run("curve", table=table, level="90", **method)]
    changed = held(client.get(steps(pages[1])["Run a batch with this method"]))
    client.run("curve", table=table, **changed)
    for _ in range(3):  # Each day's batch is run with the method that the last one wrote.
        pages.append(client.run("curve", table=table, **method))
        method = held(client.get(steps(pages[-1])["Run a batch with this method"]))
    form = held(client.get(steps(pages[-1])["Chart the QCs over time"]))
    assert form == {"results": [f"{page.url.path[1:]}/results/results.csv" for page in pages]}
    assert held(client.fill("trend", results=form["results"][::-1])) == form
    assert headline(client.run("trend", **form))


def test_the_method_in_use_does_not_join_the_settings_of_another_run(client):
    other = f"/things/{client.run('curve', example='Nitrate (simulated)').url.path[1:]}"
    client.post(f"{other}/results/method.toml", data={"in_use": "yes"})
    assert "method" in held(client.get("/tasks/curve"))
    plate = steps(client.run("curve", example="ELISA plate (simulated)"))
    forms = [held(client.get(address)) for words, address in plate.items() if "Read" in words]
    client.post(f"{other}/results/method.toml", data={"in_use": "no"})
    assert [list(form) for form in forms] == [["curves"], ["levels"]]


def test_a_column_has_one_meaning_and_a_meaning_one_column(client):
    def given(form, heading, meaning):
        choice = {"meaning:heading": heading, "meaning:chosen": meaning}
        return held(client.fill("build", **form, **choice))

    form = given(held(client.fill("build", example="Fat in meat (NIR)")), "protein", "target")
    assert form["target"] == ["fat", "protein"]
    form = given(given(form, "fat", "sample"), "moisture", "sample")
    assert (form["target"], form["columns"]) == (["protein"], ["sample=moisture"])
    form = given(form, "moisture", "ignore")
    assert (form["ignore"], form.get("columns")) == (["moisture"], None)
    assert "ignore" not in given(form, "moisture", "")


def test_a_correction_that_is_sent_twice_is_kept_once(client, work):
    cells = "x\ty\n1\t1.1\n2\t1.9\n3\t{}\n4\t3.9\n5\t5.1"
    form = held(client.fill("curve", **{"paste:table": cells.format(31)}))
    form["corrected:table"] = cells.format(3.1)
    (key,) = held(client.fill("curve", **form))["table"]
    assert held(client.get(f"{client.run('curve', **form).url.path}/edit"))["table"] == [key]
    assert [path.read_text() for path in work.rglob("pasted.txt")] == [cells.format(3.1) + "\n"]


def test_removing_a_file_leaves_what_a_run_used(client, work):
    scans = [(f"s{i}.txt", f"1100 {i}\n1102 {i * i}\n1104 {i % 3}\n".encode()) for i in range(9)]
    (first,) = held(client.fill("select", {"data": scans}))["data"]
    (second,) = held(client.fill("select", data=first, remove=f"{first}/s0.txt"))["data"]
    assert headline(client.run("select", data=second, count="3"))
    (third,) = held(client.fill("select", data=second, remove=f"{second}/s1.txt"))["data"]
    assert [len(list(work.glob(f"{key}/*"))) for key in (first, second, third)] == [0, 8, 7]


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        *(("level", typed, "0.95") for typed in ("95", "95 %", "0,95", "0.95")),
        ("alpha", "0,5%", "0.005"),
        ("share", "75", "0.75"),
        ("tolerance", "2%", "2"),
        ("lloq", " 2,5 ", "2.5"),
        ("lloq", "0,125", "0.125"),
        ("lloq", "−1,5E-3", "-1.5e-3"),
        ("lloq", "1,250", "could be a decimal mark"),
        ("lloq", "2%", "not a percentage"),
        ("lloq", "2 mg", "not a number"),
    ],
)
def test_typed_numbers(name, typed, meant):
    option = Option(name=name, kind="number", help="In %." * (name == "tolerance"))
    if " " in meant:
        with pytest.raises(DataError, match=meant):
            plain_number(typed, option)
    else:
        assert plain_number(typed, option) == meant


def test_predictions_go_on_to_be_compared_though_a_sample_fails(client):
    built = client.run("build", upload("both.csv"), **QUICK | {"target": ["fat", "protein"]})
    model = f"{built.url.path[1:]}/results/model.json"
    page = client.run("predict", upload("lots.csv", seed=2), model=model, spec="fat=9:11")
    assert "outside the specification" in headline(page)
    assert "Choose the samples to add" not in steps(page)
    form = held(client.get(steps(page)["Compare with the laboratory&#39;s results"]))
    rows = (line.split(",")[:3] for line in spectra_table(seed=2).splitlines())
    laboratory = [("lab.csv", "\n".join(map(",".join, rows)).encode())]
    compared = client.run("compare", {"against": laboratory}, **form)
    assert set(client.download(compared, "summary.json").json()["analytes"]) == {"fat", "protein"}


def test_a_flag_is_a_doubt_on_a_target_without_a_specification():
    table = {"sample": ["a"], "fat": [9], "fat_flags": [None], "fat_spec": ["pass"], "ash": [2]}
    assert prediction_verdict(table | {"ash_flags": [None]}).status == "pass"
    assert prediction_verdict(table | {"ash_flags": ["leverage"]}).status == "doubt"


def test_a_file_managers_hidden_file_changes_no_upload(client, work):
    (key,) = held(client.fill("explore", upload("seen in Finder.csv")))["data"]
    (work / key).with_name(".DS_Store").touch()
    assert listed(client.get("/things"))["seen in Finder.csv"] == key.replace(" ", "%20")
    client.post(f"/delete/{key}").raise_for_status()
    assert not (work / key).parent.exists()


def test_several_files_for_a_list_are_each_a_data_set(client):
    files = [(f"day {n}.csv", f"sample,concentration\nQC,{n}\n".encode()) for n in (1, 2)]
    assert len(held(client.fill("trend", {"results": files}))["results"]) == 2


def test_own_spectra_displace_both_sets_of_update_s_example(client):
    form = held(client.fill("update", example="Fat in meat (NIR)"))
    assert len(form["data"]) == 2
    files = {"data": [("own.csv", spectra_table().encode())]}
    (own,) = held(client.fill("update", files, **form, **{"shown:data": form["data"]}))["data"]
    assert own.endswith("own.csv")
