import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import calibrant
from calibrant import DataError
from calibrant.io.read import Reader, SpectraOptions
from calibrant.tasks.predict import arrivals
from calibrant.tasks.predict.command import COMMAND
from tests.large_sets import spectra, write_csv

NEW = spectra(30, seed=6)
LONG = 15


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(arrivals, "SETTLED", 0.03)
    (tmp_path / "scans").mkdir()
    return tmp_path / "scans"


def text(row):
    return "".join(f"{x:g},{y:.9f}\n" for x, y in zip(NEW.axis, NEW.values[row], strict=True))


def save(folder, row):
    (folder / f"s{row}.csv").write_text(text(row), encoding="utf-8")


def table(path):
    return pd.read_csv(path, encoding="utf-8-sig")


@contextmanager
def watching(model, folder, log):
    """Give a function that waits for the next file's results."""
    stop, results = threading.Event(), queue.SimpleQueue()

    def run():
        for each in calibrant.watch(model, folder, log, stop=stop):
            results.put(each)

    (thread := threading.Thread(target=run)).start()
    try:
        yield lambda: results.get(timeout=LONG)
    finally:
        stop.set()
        thread.join()


def test_a_restart_neither_loses_nor_repeats_a_result(model, folder):
    log = folder / "log.csv"
    save(folder, 0)
    with watching(model, folder, log) as result:
        assert result().ids == ("s0",)
        save(folder, 1)
        assert result().ids == ("s1",)
        with pytest.raises(DataError, match="Another run keeps"):
            next(calibrant.watch(model, folder, log))
    save(folder, 2)
    (folder / "s0.csv").touch()
    with watching(model, folder, log) as result:
        assert result().ids == ("s2",)
        save(folder, 3)
        assert result().ids == ("s3",)
    assert list(table(log)["sample"]) == ["s0", "s1", "s2", "s3"]
    assert np.allclose(table(log)["a"], model.predict(NEW)["a"][:4], atol=1e-6)


@pytest.mark.parametrize("lost", [1, 5, 300, 1500, -10])
def test_a_log_that_was_cut_short_is_completed(model, folder, lost):
    log = folder.parent / "log.csv"
    write_csv(folder / "day.csv", NEW.take(range(3)))
    next(calibrant.watch(model, folder, log))
    log.write_bytes(log.read_bytes()[:-lost])
    save(folder, 3)
    with watching(model, folder, log) as result:
        while result().ids != ("s3",):
            pass
    assert list(table(log)["sample"]) == ["s0", "s1", "s2", "s3"]


def test_a_growing_table_and_a_replaced_file_give_only_their_new_scans(model, folder):
    with watching(model, folder, None) as result:
        for rows, new in (([0, 1], ("s0", "s1")), ([0, 1, 2], ("s2",)), ([5, 6], ("s5", "s6"))):
            write_csv(folder / "day.csv", NEW.take(rows))
            assert result().ids == new


@pytest.mark.parametrize("cut", [8, 200])
@pytest.mark.parametrize("kept_open", [False, True])
def test_a_half_written_file_is_not_read(model, folder, cut, kept_open, monkeypatch):
    monkeypatch.setattr(
        arrivals, "PATIENCE", 0.1 if kept_open and sys.platform == "linux" else LONG
    )
    log, whole = folder.parent / "log.csv", text(0).encode()
    file = (folder / "s0.csv").open("wb", buffering=0)
    file.write(whole[:-cut])
    if not kept_open:
        file.close()
    with watching(model, folder, log) as result:
        time.sleep(0.2)
        save(folder, 1)
        assert result().ids == ("s1",)
        with file if kept_open else (folder / "s0.csv").open("ab") as rest:
            rest.write(whole[-cut:])
        assert result()["a"] == pytest.approx(model.predict(NEW)["a"][0], abs=1e-6)
    assert not log.with_name("log-passed-over.csv").exists()


def test_a_bad_file_is_logged_once_and_passed_over(model, folder, monkeypatch):
    monkeypatch.setattr(arrivals, "PATIENCE", 0)
    log = folder.parent / "log.csv"
    (folder / "cut.csv").write_text(text(9)[:170], encoding="utf-8")
    (folder / "noise.spc").write_bytes(bytes(range(256)))
    save(folder, 0)
    with pytest.warns(calibrant.DataWarning, match="is passed over"):
        assert next(calibrant.watch(model, folder, log)).ids == ("s0",)
    save(folder, 1)
    assert next(calibrant.watch(model, folder, log)).ids == ("s1",)
    assert list(table(log.with_name("log-passed-over.csv"))["file"]) == ["cut.csv", "noise.spc"]


def test_the_log_of_bad_files_names_options_as_its_user_does(model_file, folder, monkeypatch):
    monkeypatch.setattr(arrivals, "PATIENCE", 0)
    (folder / "other.csv").write_text("".join(text(1).splitlines(True)[::3]), encoding="utf-8")
    save(folder, 0)
    os.utime(folder / "other.csv", (0, 0))
    runs = {
        "`resample=True`": lambda log: calibrant.watch(model_file, folder, log),
        "--resample ": lambda log: COMMAND.run(
            Reader(SpectraOptions()), model_file, watch=folder, out=log
        ),
    }
    for place, (words, run) in enumerate(runs.items()):
        with pytest.warns(calibrant.DataWarning, match="is passed over"):
            next(run(folder.parent / f"{place}.csv"))
        assert words in table(folder.parent / f"{place}-passed-over.csv")["reason"][0]


def test_another_file_is_not_taken_for_the_log(model, folder):
    other = write_csv(folder.parent / "data.csv", NEW)
    before = other.read_bytes()
    with pytest.raises(DataError, match="other columns"):
        next(calibrant.watch(model, folder, other))
    assert other.read_bytes() == before


def test_old_files_come_oldest_first_however_slow_the_listing(folder, monkeypatch):
    for row in range(12):
        save(folder, row)
        os.utime(folder / f"s{row}.csv", (0, 1.7e9 + row))
    monkeypatch.setattr(arrivals, "may_hold_spectra", lambda _: time.sleep(0.02) or True)
    found, names = arrivals.Arrivals(folder, lambda _: False, None), []
    for arrival in itertools.islice(found, 12):
        names.append(arrival.path.stem)
        found.done(arrival)
    assert names == [f"s{row}" for row in range(12)]


def test_monitor_reads_the_log_and_takes_no_prediction_for_a_reference(model_file, folder, command):
    log, out = folder.parent / "log.csv", folder.parent / "charts"
    for row in range(30):
        save(folder, row)
        os.utime(folder / f"s{row}.csv", (0, 1.7e9 + 86_400 * row))
    with watching(model_file, folder, log) as result:
        assert [result().ids[0] for _ in range(30)] == list(NEW.ids)
    assert "a" not in calibrant.read(log).columns
    assert calibrant.monitor(model_file, log).recommendation == "undecided"
    laboratory = pd.DataFrame({"sample": NEW.ids, "a": NEW.reference("a") - 0.2})
    laboratory.assign(b=NEW.reference("b")).to_csv(folder.parent / "lab.csv", index=False)
    command("monitor", model_file, log, "--references", folder.parent / "lab.csv", "--out", out)
    summary = json.loads((out / "summary.json").read_text(encoding="utf-8"))
    assert summary["columns"]["date"] == "date"
    assert summary["recommendation"] == "correct the bias"


@pytest.mark.skipif(os.name == "nt", reason="Ctrl+C cannot be sent to one process")
def test_the_command_continues_its_log_and_ends_on_ctrl_c(model_file, folder):
    log = folder.parent / "log.csv"
    words = ["predict", model_file, "--watch", folder, "--spec", "a=5:", "--out", log]
    for row in range(2):
        save(folder, row)
        with subprocess.Popen(
            [sys.executable, "-m", "calibrant", *words],
            stdout=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        ) as process:
            assert process.stdout.readline().startswith(b"sample,date,a,")
            assert process.stdout.readline().startswith(f"s{row},".encode())
            process.send_signal(signal.SIGINT)
        assert process.returncode == 3
    assert list(table(log)["a_spec"]) == ["fail", "fail"]
