"""Named things, and the list of runs. In a browser."""

import pytest

from tests.web.client import Client, held
from tests.web.launch import serving
from tests.web.made import spectra_table
from tests.web.user import MARKUP


@pytest.fixture(scope="module")
def built(client):
    files = {"data": [("wheat.csv", spectra_table().encode())]}
    return client.run("build", files, target="fat", families="pls", preprocess="snv")


def test_a_model_is_renamed_put_in_use_transferred_and_deleted(user, built, tmp_path):
    user.visit(built.url.path)
    user.follow("fat from wheat.csv")
    user.fill("#name", f"Wheat {MARKUP}")
    user.press("#save")
    user.sees("Renamed from fat from wheat.csv", "#history")
    user.press("#in-use")
    user.sees("In use", "h1")

    (tmp_path / "first.csv").write_text(spectra_table(seed=1), encoding="utf-8")
    for name, gain in (("line 2.csv", 1.03), ("line 3.csv", 0.96)):
        (tmp_path / name).write_text(spectra_table(seed=1, gain=gain), encoding="utf-8")
        user.open("transfer")
        assert user.chosen("#model").startswith(f"Wheat {MARKUP} · in use")
        user.drop("[data-field=primary] .drop", tmp_path / "first.csv")
        user.find(".preview")
        user.drop("[data-field=secondary] .drop", tmp_path / name)
        user.find("#secondary-preview")
        user.run()
    user.open("predict")
    assert user.chosen("#model").startswith("Wheat")
    user.choose("#model", "None")
    user.driver.refresh()
    assert user.value("#model") == ""

    user.follow("Data, models, methods")
    user.fill("#search", "TRANSFERRED rmsep\n")
    user.until(lambda: len(user.all(".things b")) == 2)
    names = [each.text for each in user.all(".things b")]
    assert names == ["fat, transferred to line 3.csv", "fat, transferred to line 2.csv"]
    user.press(".things a")
    user.follow(f"Wheat {MARKUP}")
    user.press("#delete")
    user.sees("2 runs depend on", ".dependants")
    user.sees("is the model in use", ".dependants")
    assert not user.all("main img")
    user.press("#confirm")
    user.find("#search")
    user.open("predict")
    assert "Wheat" not in user.find("#model").text


def test_a_corrected_model_is_offered_but_not_preselected(user, client):
    grain = "Protein in grain (simulated)"
    client.run("build", **held(client.fill("build", example=grain)), families="pls", single="on")
    user.example("monitor")
    assert "Correct the bias" in user.run()
    user.open("predict")
    assert "protein, corrected with instruments/checks.csv" in user.find("#model").text
    assert user.value("#model") == ""


def test_the_list_of_runs_shows_doubts(user, client, built):
    strange = [("strange.csv", spectra_table(3, gain=-1).encode())]
    model = [("own.json", client.download(built, "model.json").content)]
    client.run("predict", {"model": model, "data": strange})
    user.visit("/runs?search=strange")
    assert [mark.text for mark in user.all(".runs .mark")] == ["Doubt"]


def test_a_waiting_run_can_be_cancelled(user, tmp_path):
    no_turns = "import calibrant.web.runs as runs; runs.MOST_AT_ONCE = 0"
    with serving(tmp_path, first=no_turns) as address, Client(address) as client:
        waiting = client.fill("curve", example="Nitrate (simulated)", run="")
        user.driver.get(f"{waiting.url}?{address.partition('?')[2]}")
        user.sees("Waiting for earlier runs")
        user.press("#cancel")
        user.sees("was cancelled")
