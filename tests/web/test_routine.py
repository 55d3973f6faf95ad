"""The routine screen, as a plain HTTP client sees it."""

import csv
import html
import os
import re
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

import calibrant
from calibrant.errors import collecting_warnings, warn
from tests.web.client import Client, errors, headline, held
from tests.web.launch import serving
from tests.web.made import scans_by_fat, spectra_table, with_spike

SCANS = scans_by_fat()
QUICK = "from calibrant.tasks.predict import arrivals\narrivals.PATIENCE = arrivals._LOOK_AGAIN = 1"
LIMITS = {"low:fat": "9,0", "high:fat": "11 %"}


@pytest.fixture(scope="module")
def address(work):
    with serving(work, first=QUICK) as printed:
        yield printed


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A model of numbers, a model of classes and a library."""
    folder = tmp_path_factory.mktemp("made")
    (folder / "train.csv").write_text(spectra_table(60), encoding="utf-8")
    train = calibrant.read(folder / "train.csv")
    built = calibrant.build(train, target=["fat", "protein"], families=["pls"], preprocess="snv")
    built.model.save(folder / "numbers.json")
    header, *lines = spectra_table(120).splitlines()
    fats = [float(line.split(",")[1]) for line in lines]
    rows = [
        f"{line},{'lean' if fat < 10 else 'rich'}"
        for line, fat in zip(lines, fats, strict=True)
        if abs(fat - 10) > 1.5
    ]
    (folder / "kinds.csv").write_text("\n".join([f"{header},kind", *rows]), encoding="utf-8")
    calibrant.build(folder / "kinds.csv", target="kind").model.save(folder / "classes.json")
    calibrant.build_library(folder / "kinds.csv", label="kind").library.save(
        folder / "library.json"
    )
    return folder


def set_up(client, file, **texts):
    page = client.post("/routine/settings", files={"upload": (file.name, file.read_bytes())})
    thing = page.url.params["thing"]
    return client.post("/routine/settings", data={"thing": thing, "shown": thing} | texts)


def started(client):
    return html.unescape(re.search(r'data-started="(.*?)"', client.get("/routine").text)[1])


def panel(page):
    part = page.text.partition('id="panel"')[2].partition(">")[2].partition('id="so-far"')[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>?", " ", part)).split())


def drop(client, **texts):
    files = [("scans", (f"{name}.csv", text.encode())) for name, text in texts.items()]
    client.post("/routine/scans", data={"started": started(client)}, files=files).raise_for_status()
    return panel(client.get("/routine"))


def panels_until(client, start):
    """Follow the screen as its script does, and return all that it said."""
    asked, said = {"started": started(client), "seen": ""}, []
    for _ in range(30):
        if (page := client.get("/routine/state", params=asked)).status_code == 200:
            asked["seen"] = re.search(r'data-version="(.*?)"', page.text)[1]
            said.append(panel(page))
            if said[-1].startswith(start):
                return said
    pytest.fail(f"The screen never said {start}, but {said}")


def log_of(client):
    return client.get(re.search(r'id="log" href="(.*?)"', client.get("/routine").text)[1])


def as_table(**scans):
    axis = [line.split(",")[0] for line in SCANS[7].splitlines()]
    rows = ([name, *(x.split(",")[1] for x in scan.splitlines())] for name, scan in scans.items())
    return "".join(",".join(row) + "\n" for row in (["sample", *axis], *rows))


def test_each_verdict_has_its_values_and_its_reason(client, made):
    assert panel(set_up(client, made / "numbers.json", **LIMITS)).startswith("READY")
    said = drop(client, good=SCANS[10])
    value, low, high = map(float, re.search(r"fat (\S+) interval (\S+) to (\S+)", said).groups())
    assert said.startswith("PASS good 20")
    assert 9 < low < value < high < 11
    assert re.match(
        "FAIL lean .* fat is outside its specification, 9 to 11", drop(client, lean=SCANS[7])
    )
    assert re.match("DOUBT spike .* The spectrum has", drop(client, spike=with_spike(SCANS[10])))
    assert re.match(
        "DOUBT note .*There is no result", drop(client, note="Call me.\n").replace(".csv", "")
    )
    assert "/routine/" not in drop(client, short=SCANS[10][:99])
    assert re.match("PASS good .* not logged again", drop(client, good=SCANS[10]))
    day = as_table(a=SCANS[10], b=SCANS[13], c=SCANS[10])
    assert re.match("FAIL b .* worst of 3 scans: 1 fail, 2 pass", drop(client, day=day))
    assert drop(client, s1=SCANS[7], s2=SCANS[10]).startswith("FAIL s1")
    assert len(log_of(client).text.splitlines()) == 1 + 8

    set_up(client, made / "numbers.json", **{"high:fat": f"{value}"})
    assert re.match("DOUBT good .* spans a limit", drop(client, good=SCANS[10]))
    set_up(client, made / "numbers.json")
    assert re.match("PASS lean .* No specification is set", drop(client, lean=SCANS[7]))
    assert drop(client, spike=with_spike(SCANS[10])).startswith("DOUBT")


@pytest.mark.parametrize(("name", "step"), [("classes", "validate"), ("library", "identify")])
def test_a_claim_passes_or_fails(client, made, name, step):
    set_up(client, made / f"{name}.json")
    assert re.match("PASS one .* rich .* is claimed", drop(client, one=SCANS[13]))
    set_up(client, made / f"{name}.json", claimed="lean")
    assert drop(client, one=SCANS[7]).startswith("PASS")
    assert re.match("FAIL two .*rich", drop(client, two=SCANS[13]))
    assert not drop(client, three=with_spike(SCANS[7])).startswith("PASS")
    form = held(client.post(f"/routine/next/{step}"))
    if step == "identify":
        assert headline(client.run(step, **form)) == "2 of 3 claims failed."
    else:  # The log's own classes are no reference values.
        assert errors(page := client.run(step, **form)), headline(page)
    assert "thing" in errors(set_up(client, made / f"{name}.json", claimed="neither"))


def test_limits_on_a_dry_basis_and_the_way_to_read_files_apply(client, made):
    finer = "".join(
        f"{float(x) - 0.5},{y}\n{float(x) + 0.5},{y}\n" for x, y in csv.reader(SCANS[10].split())
    )
    limits = {"dry_basis": "protein", "high:fat_dry": "10.2"}
    set_up(client, made / "numbers.json", **limits)
    assert re.match("DOUBT .*Resample", drop(client, finer=finer))
    set_up(client, made / "numbers.json", resample="on", **limits)
    assert re.match("FAIL finer .*fat_dry is outside", drop(client, finer=finer))


def test_a_log_that_cannot_be_written_gives_no_pass(client, made, work):
    set_up(client, made / "numbers.json", **{"high:fat": "99"})
    assert drop(client, first=SCANS[10]).startswith("PASS")
    (log := work / "routine" / log_of(client).url.path.partition("logs/")[2]).unlink()
    log.mkdir()
    assert re.match("DOUBT second.csv .*log cannot be written", drop(client, second=SCANS[7]))


def test_a_library_checks_a_claim_in_the_file(client, made):
    set_up(client, made / "library.json")
    header, row = as_table(drum=SCANS[13]).splitlines()
    assert drop(client, drum=f"{header},claimed\n{row},lean\n").startswith("FAIL drum")


def test_settings_that_cannot_serve_are_refused(client, made, work, tmp_path):
    set_up(client, made / "numbers.json")
    before = started(client)
    for folder in ("scans", tmp_path / "absent", made / "train.csv", work / "files", "/\0"):
        assert "folder" in errors(set_up(client, made / "numbers.json", folder=str(folder)))
    for texts in ({"low:fat": "11", "high:fat": "9"}, {"low:fat": "much"}, {"header_row": "0"}):
        assert set_up(client, made / "numbers.json", **texts).status_code == 422
    outside = str(made / "numbers.json")
    assert "thing" in errors(
        client.post("/routine/settings", data={"thing": outside, "shown": outside})
    )
    assert "thing" in errors(client.post("/routine/settings", files={"upload": ("a.csv", b"1,2")}))
    assert started(client) == before
    stale = client.post(
        "/routine/scans", data={"started": "earlier"}, files={"scans": ("a.csv", b"1")}
    )
    assert stale.status_code == 409
    assert client.get("/routine/logs/%2E%2E/names.json").status_code == 404


def test_a_limit_in_percent_is_refused_for_a_result_in_another_unit(client, made, tmp_path):
    options = {"families": ["pls"], "preprocess": "snv", "units": "g/kg"}
    calibrant.build(made / "train.csv", target="fat", **options).model.save(tmp_path / "g.json")
    assert "fat is in g/kg, not in %" in set_up(client, tmp_path / "g.json", **LIMITS).text
    assert panel(set_up(client, tmp_path / "g.json", **{"high:fat": "11"})).startswith("READY")


def test_the_list_of_files_not_read_is_in_the_pages_words(client, made):
    set_up(client, made / "numbers.json", **{"low:fat": "1"})
    finer = "".join(f"{x},0.5\n" for x in range(1100, 1220))
    assert "Use “Resample”" in drop(client, finer=finer)
    assert "does not cover that range" in drop(client, half="".join(finer.splitlines(True)[:50]))
    address = re.search(r'id="passed-over" href="(.*?)"', client.get("/routine").text)[1]
    assert "Use “Resample”" in (listed := client.get(address).content.decode())
    assert "`" not in listed


def test_a_scan_is_judged_while_a_preview_is_being_read(made, tmp_path):
    endless = "from calibrant.web import preview\npreview._ONE_PREVIEW.acquire()"
    with serving(tmp_path / "work", first=endless) as address, Client(address) as client:
        set_up(client, made / "numbers.json", **LIMITS)
        assert drop(client, good=SCANS[10]).startswith("PASS")


def test_each_thread_collects_its_own_warnings():
    def work(name):
        with collecting_warnings() as said:
            both.wait()
            warn(name)
            both.wait()
        return said

    both = Barrier(2)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, "ab")) == [["a"], ["b"]]


def test_the_model_cannot_be_deleted_until_the_routine_ends(client, made):
    set_up(client, made / "numbers.json")
    thing = re.search(r'name="shown" value="(.*?)"', client.get("/routine/settings").text)[1]
    assert "routine screen is using" in (asked := client.get(f"/delete/{thing}").text)
    assert "Nothing depends" not in asked
    assert "routine screen is using" in client.post(f"/delete/{thing}").text
    client.post("/routine/end")
    assert client.post(f"/delete/{thing}").is_success
    assert client.get("/routine").url.path == "/routine/settings"


def test_a_watched_folder_is_only_read_and_its_loss_is_shown(client, made, tmp_path):
    (folder := tmp_path / "scans").mkdir()
    (folder / "yesterday.csv").write_text(SCANS[7])
    set_up(client, made / "numbers.json", folder=f'"{folder}"', **{"low:fat": "8"})
    (folder / "first.csv").write_text(SCANS[10])
    panels_until(client, "PASS first")
    (folder / "cut.csv").write_text(SCANS[10][:99])
    assert panels_until(client, "DOUBT cut.csv")[-2] == "READING cut.csv"
    (folder / "gone.csv").write_text(SCANS[10][:-3])
    panels_until(client, "READING gone.csv")
    (folder / "gone.csv").rename(folder / "gone.pdf")
    panels_until(client, "READY")
    assert "gone.pdf appeared in the folder" in client.get("/routine").text
    (folder / "gone.pdf").unlink()
    for name, fat in (("b1", 7), ("b2", 10)):
        (tmp_path / f"{name}.csv").write_text(SCANS[fat])
    folder.rename(away := tmp_path / "away")
    panels_until(client, "NOT WATCHING")
    for name in ("b1.csv", "b2.csv"):
        (tmp_path / name).rename(away / name)
    away.rename(folder)
    said = panels_until(client, "FAIL b1")
    assert not any(text.startswith(("PASS", "DOUBT")) for text in said)
    assert re.match("FAIL b1 .* worst of 2", drop(client, day=as_table(b1=SCANS[7], b2=SCANS[10])))
    assert {each.stem for each in folder.iterdir()} == {"yesterday", "first", "cut", "b1", "b2"}
    assert "yesterday" not in log_of(client).text


def test_a_restart_goes_on_with_the_log_that_the_command_keeps(made, tmp_path):
    (folder := tmp_path / "scans").mkdir()
    (folder / "one.csv").write_text(SCANS[10])
    with serving(tmp_path / "work") as address, Client(address) as client:
        set_up(client, made / "numbers.json", folder=str(folder), earlier="on", **LIMITS)
        panels_until(client, "PASS one")
        drop(client, note="Call me.\n")
    (folder / "two.csv").write_text(SCANS[13])
    os.utime(folder / "two.csv", (0, (folder / "one.csv").stat().st_mtime + 1))
    with serving(tmp_path / "work") as address, Client(address) as client:
        assert not any("PASS one" in text for text in panels_until(client, "FAIL two"))
        counts = re.findall(r">(\d+ (?:pass|doubt|fail))<", client.get("/routine").text)
        assert counts == ["1 pass", "1 doubt", "1 fail"]
        assert 'name="high:fat" value="11"' in client.get("/routine/settings").text
        log = log_of(client).content
    watch = calibrant.watch(
        made / "numbers.json", folder, tmp_path / "log.csv", spec={"fat": "9:11"}
    )
    assert [next(watch).ids, next(watch).ids] == [("one",), ("two",)]
    assert (tmp_path / "log.csv").read_bytes() == log


def test_the_log_goes_on_to_monitor_and_compare(client, made):
    set_up(client, made / "numbers.json", **{"low:fat": "1", "low:protein": "1"})
    rows = [line.split(",") for line in spectra_table(15, seed=3).splitlines()]
    drop(client, day="".join(",".join([row[0], *row[3:]]) + "\n" for row in rows))
    laboratory = [("lab.csv", "".join(",".join(row[:3]) + "\n" for row in rows).encode())]
    for task, field in (("monitor", "references"), ("compare", "against")):
        page = client.run(task, {field: laboratory}, **held(client.post(f"/routine/next/{task}")))
        assert headline(page), errors(page)
