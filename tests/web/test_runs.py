import json
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from calibrant.web import names, routine_setup
from calibrant.web.runs import FORMAT, MOST_AT_ONCE, Runs
from tests.web.client import Client, headline, held
from tests.web.launch import serving
from tests.web.made import spectra_table

HERE = Path(__file__).parent
ASKED = {"subject": "a", "values": {}, "arguments": []}
ENDLESS = (
    'import time; input(); print(\'{"progress": ["Fitting", 1, 4]}\', flush=True); time.sleep(99)'
)


@pytest.fixture
def runs_of(tmp_path):
    made = []

    def make(program):
        made.append(Runs(tmp_path, [sys.executable, "-c", program]))
        return made[-1]

    yield make
    for runs in made:
        runs.close()


def under_way(runs, run):
    while (job := runs.wait(run.id, 0.02)).progress != ("Fitting", 1, 4):
        pass
    return job


def test_cancelling_ends_the_process(runs_of):
    runs = runs_of(ENDLESS)
    run = runs.start("build", [], **ASKED)
    job = under_way(runs, run)
    (scratch := runs.results(run).with_name(".calibrant-new-1")).mkdir()
    runs.stop(run.id)
    assert runs.wait(run.id, 30) is None
    assert job.process.poll() is not None
    assert not scratch.exists()
    assert runs.get(run.id).state == "cancelled"


def test_runs_beyond_the_limit_wait_their_turn(runs_of):
    runs = runs_of(ENDLESS)
    first = [runs.start("build", [], **ASKED) for _ in range(MOST_AT_ONCE)]
    for run in first:
        under_way(runs, run)
    last = runs.start("build", [], **ASKED)
    assert runs.wait(last.id, 0.2).process is None
    runs.stop(first[0].id)
    under_way(runs, last)


def test_a_waiting_run_is_cancelled_at_once(runs_of):
    runs = runs_of(ENDLESS)
    for _ in range(MOST_AT_ONCE):
        under_way(runs, runs.start("build", [], **ASKED))
    waiting, last = (runs.start("build", [], **ASKED) for _ in range(2))
    runs.stop(waiting.id)
    assert runs.wait(waiting.id, 30) is None
    assert runs.get(waiting.id).state == "cancelled"
    assert runs.wait(last.id, 0.2).process is None


def test_a_process_that_dies_is_reported(runs_of):
    runs = runs_of("raise SystemExit(9)")
    run = runs.start("build", [], **ASKED)
    runs.wait(run.id, 30)
    assert runs.get(run.id).state == "crashed"


def test_a_run_that_its_server_left_is_interrupted(runs_of):
    runs = runs_of(ENDLESS)
    run = runs.start("build", [], **ASKED)
    assert runs.get(run.id).state == "running"
    assert runs_of(ENDLESS).get(run.id).state == "interrupted"


def test_runs_survive_a_restart_and_a_move(tmp_path):
    with serving(tmp_path / "first") as address, Client(address) as client:
        page = client.run("curve", example="Nitrate (simulated)")
        unfinished = client.fill("build", example="Fat in meat (NIR)", run="")
    work = (tmp_path / "first").rename(tmp_path / "second")
    (work / "runs" / "damaged").mkdir()
    (work / "runs" / "damaged" / "run.json").write_text("{")
    with serving(work) as address, Client(address) as client:
        assert page.url.path in client.get("/runs").text
        assert headline(client.get(page.url.path)) == headline(page)
        assert "closed before this run ended" in client.get(unfinished.url.path).text
        assert headline(client.run("curve", **held(client.get(f"{page.url.path}/edit"))))
        assert page.url.path + '"' not in client.post(f"{page.url.path}/delete").text
        assert not (work / page.url.path[1:]).exists()


def test_a_version_1_record_still_opens():
    run = FORMAT.load(HERE / "run-v1.json")
    assert (run.task, run.state, run.when) == ("curve", "done", "2 Jan 2027, 08:00")
    assert run.arguments == ["curve", "files/table-example-curve/nitrate.csv", "--weights=1/x"]


@pytest.mark.parametrize("saved", [FORMAT, names.FORMAT, routine_setup.FORMAT])
def test_the_schema_is_current(saved):
    schema = HERE.parent.parent / "docs" / "schemas" / f"{saved.noun}.json"
    assert json.loads(schema.read_text()) == json.loads(json.dumps(saved.schema()))


def test_a_cancelled_run_leaves_no_temporary_files(tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    monkeypatch.setenv("TMPDIR", str(temporary))
    with zipfile.ZipFile(tmp_path / "scans.zip", "w") as packed:
        packed.writestr("scans.csv", spectra_table())
    held_up = (
        "import time; from calibrant import progress; from calibrant.io import files\n"
        "files.pieces = lambda *_: [*map(time.sleep, progress.track([0, 99, 0, 0], 'Fitting'))]\n"
        "from calibrant.cli.worker import _work; _work()"
    )
    runs = Runs(tmp_path, [sys.executable, "-c", held_up])
    run = runs.start("explore", ["--out={}"], **ASKED | {"arguments": ["explore", "scans.zip"]})
    try:
        under_way(runs, run)
        assert list(temporary.rglob("scans.csv"))
    finally:
        runs.close()
    assert not list(temporary.iterdir())
