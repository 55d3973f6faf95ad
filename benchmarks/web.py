"""Every task of the web page, beside the same command in a terminal.

`python -m benchmarks.web [small] [usual] [large] [TASK ...] [routine]`; also `start`, `pages` and
`history`. "large" has ten times the rows of "usual".
"""

import html
import re
import shlex
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import psutil

import calibrant
from benchmarks.timing import CALIBRANT, mixtures, print_header, print_row, process_peak
from calibrant.io.output import write_table
from calibrant.web.fields import TASKS
from tests.web.client import Client, errors, headline, held, shown_command
from tests.web.launch import serving

SIZES = {"small": (40, 100), "usual": (200, 700), "large": (2000, 700)}
"""Spectra and channels. Tables without spectra have as many rows."""

SCANS = 5
"""For the routine screen, one at a time."""

FILES = {
    "build": {"data": "spectra.csv"},
    "predict": {"model": "model.json", "data": "spectra.csv"},
    "export": {"model": "model.json"},
    "curve": {"table": "batch.csv"},
    "linearity": {"data": "pairs.csv"},
    "wavelengths": {"data": "spectra.csv"},
    "precision": {"table": "replicates.csv"},
    "compare": {"table": "methods.csv"},
    "trend": {"results": "qc.csv"},
    "explore": {"data": "spectra.csv"},
    "select": {"data": "spectra.csv"},
    "split": {"data": "spectra.csv"},
    "validate": {"models": "model.json", "data": "spectra.csv"},
    "monitor": {"model": "model.json", "data": "spectra.csv"},
    "update": {"model": "model.json", "data": "enlarged.csv"},
    "transfer": {"model": "model.json", "primary": "first.csv", "secondary": "second.csv"},
    "library": {"data": "materials.csv"},
    "identify": {"library": "library.json", "data": "materials.csv"},
}
SETTINGS = {
    "build": {"target": "fat"},
    "export": {"format": "python"},
    "precision": {"value": "result", "by": "day"},
    "compare": {"x": "reference", "y": "candidate"},
    "linearity": {"x": "x", "y": "y"},
    "wavelengths": {"target": "fat"},
    "select": {"count": "20"},
    "split": {"share": "0.75"},
    "library": {"label": "material"},
}


def spectra_of(values, **columns):
    ids = [f"sample-{i}" for i in range(len(values))]
    axis = 1100 + 2.0 * np.arange(values.shape[1])
    return calibrant.Spectra(values=values.round(6), axis=axis, ids=ids, **columns)


def write_inputs(folder, n, p):
    rng, known = np.random.default_rng(0), min(n, 200)
    values, amounts = mixtures(n + known, p, sources=8)
    fat, days = (
        amounts[:, 0],
        (np.datetime64("2020-01-01") + np.arange(n).astype("m8[D]")).astype(str),
    )
    train = spectra_of(values[n:], references={"fat": fat[n:]})
    calibrant.build(train, target="fat", families=["pls"]).model.save(folder / "model.json")
    kinds, standards = np.arange(n) % 4, values[: max(n // 8, 12)]
    pure = mixtures(4, p, seed=1)[0][kinds]
    sets = {
        "spectra": spectra_of(values[:n], references={"fat": fat[:n]}, labels={"date": (*days,)}),
        "enlarged": spectra_of(values, references={"fat": fat}),
        "first": spectra_of(standards),
        "second": spectra_of(1.02 * standards + rng.normal(0.01, 1e-3, standards.shape)),
        "materials": spectra_of(
            pure + 0.05 * values[:n], labels={"material": tuple(f"kind {k}" for k in kinds)}
        ),
    }
    for name, spectra in sets.items():
        calibrant.convert(spectra).save(folder / f"{name}.csv")
    some = sets["materials"].take(range(known))
    calibrant.build_library(some, label="material").library.save(folder / "library.json")
    x = 1.0 + np.arange(n) % 10
    y = x * rng.normal(1, 0.01, n)
    write_table({"x": x, "y": y}, folder / "pairs.csv")
    analytes, unknown = [f"A{row // 40}" for row in range(n)], np.arange(n) % 40 >= 10
    batch = {"analyte": analytes, "x": np.where(unknown, np.nan, x), "y": y}
    write_table(batch, folder / "batch.csv")
    results, true = rng.normal(10, 0.1, n), rng.uniform(2, 20, n)
    replicates = {"analyte": analytes, "day": 1 + np.arange(n) % 40 // 8, "result": results}
    write_table(replicates, folder / "replicates.csv")
    both = {"reference": true * rng.normal(1, 0.02, n), "candidate": true * rng.normal(1, 0.02, n)}
    write_table(both, folder / "methods.csv")
    write_table({"date": days, "level": ["mid"] * n, "result": results}, folder / "qc.csv")
    (folder / "scans").mkdir()
    for row in range(SCANS):
        scan = {"wavelength": train.axis, "absorbance": values[row].round(6)}
        write_table(scan, folder / "scans" / f"scan-{row}.csv")


def watched(call, *arguments, **options):
    """Return the time, the peak megabytes of the largest of the page's processes, and the page."""

    def timed():
        start = time.perf_counter()
        page = call(*arguments, **options)
        return time.perf_counter() - start, page

    processes, peak = psutil.Process().children(recursive=True), 0
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(timed)
        while wait([done], 0.005).not_done:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, process.memory_info().rss)
    seconds, page = done.result()
    return seconds, peak / 1e6, page


def pause():
    """Wait, as a person would, until the next run's process has started."""
    time.sleep(0.1)
    while sum(p.cpu_percent(0.05) for p in psutil.Process().children(recursive=True)):
        pass


def routine(client, folder):
    """Time the routine screen until it has the verdict, beside `predict` of the same file."""
    (instrument := folder / "instrument").mkdir()
    model = {"upload": ("model.json", (folder / "model.json").read_bytes())}
    thing = client.post("/routine/settings", files=model).url.params["thing"]
    settings = {"thing": thing, "shown": thing, "low:fat": "0.2", "folder": str(instrument)}
    page = client.post("/routine/settings", data=settings)
    asked = {"started": html.unescape(re.search(r'data-started="(.*?)"', page.text)[1])}

    def verdict_on(sample):
        while True:
            panel = client.get("/routine/state", params=asked).text.partition('id="so-far"')[0]
            if version := re.search(r'data-version="(.*?)"', panel):
                asked["seen"] = version[1]
            if 'class="values"' in panel and f"<b>{sample}" in panel:
                return

    def dropped(file, sample):
        client.post("/routine/scans", data=asked, files={"scans": (file.name, file.read_bytes())})
        verdict_on(sample)

    def saved(file, sample):
        shutil.copy(file, instrument / f"saved-{file.name}")
        verdict_on(f"saved-{sample}")

    scans = [(file, file.stem) for file in sorted((folder / "scans").iterdir())]
    for title, way, files in (
        ("routine, one scan dropped", dropped, scans),
        ("routine, one scan saved", saved, scans),
        ("routine, all scans dropped", dropped, [(folder / "spectra.csv", "sample-")]),
    ):
        seconds, peaks, _ = zip(*(watched(way, *each) for each in files), strict=True)
        words = "predict", folder / "model.json", files[0][0], "--spec=fat=0.2:"
        command, usual = process_peak(*CALIBRANT, *words), float(np.median(seconds))
        print_row(title, "", usual, max(peaks), *command, command[0] / usual)


def tasks(folder, size, names):
    write_inputs(folder, *SIZES[size])
    title = "{}, {} x {}".format(size, *SIZES[size])
    print_header(title, "upload, s", "run, s", "peak MB", "command, s", "peak MB", "ratio")
    work = folder / "work"
    with serving(work) as address, Client(address) as client, chdir(work):
        for task in (name for name in names if name in TASKS):
            files = {key: [(f, (folder / f).read_bytes())] for key, f in FILES[task].items()}
            pause()
            upload, first_peak, form = watched(client.fill, task, files)
            pause()
            seconds, peak, page = watched(client.run, task, **held(form) | SETTINGS.get(task, {}))
            assert "Download:" in page.text, errors(page)
            pause()
            command = process_peak(*CALIBRANT, *shlex.split(shown_command(page))[1:])
            ratio = command[0] / seconds
            print_row(task, upload, seconds, max(peak, first_peak), *command, ratio)
        if "routine" in names:
            routine(client, folder)


def many_spectra(folder, p):
    values, amounts = mixtures(20_000, p)
    calibrant.convert(spectra_of(values, references={"fat": amounts[:, 0]})).save(folder / "a.csv")
    return {"data": [("spectra.csv", (folder / "a.csv").read_bytes())]}


def start(folder):
    print_header("Step", "s", "peak MB")
    begun = time.perf_counter()
    with serving(folder / "work") as address, Client(address) as client:
        print_row("Launch to first page", time.perf_counter() - begun, "")
        seconds, peak, page = watched(client.fill, "build", many_spectra(folder, 700))
        assert "The spectra" in page.text
        print_row("Upload and preview, 20000 x 700", seconds, peak)


def pages(folder):
    print_header("Task, 20000 x 200", "page, MB", "report.html, MB")
    with serving(folder / "work") as address, Client(address) as client:
        data = held(client.fill("build", many_spectra(folder, 200)))["data"]
        predicting = {}
        for task, fields in (
            ("build", {"target": "fat", "families": "pls", "preprocess": "snv"}),
            ("explore", {}),
            ("predict", predicting),
        ):
            page = client.run(task, **held(client.fill(task, data=data)) | fields)
            assert headline(page)
            predicting.setdefault("model", f"{page.url.path[1:]}/results/model.json")
            report = client.get(f"{page.url.path}/files/report.html")
            size = len(report.content) / 1e6 if report.is_success else ""
            print_row(task, len(page.content) / 1e6, size)


def history(folder):
    """Time the pages of a work folder that has long been in use."""
    print_header("Runs", "start page, s", "all runs, s", "form, s", "run and result, s")
    runs = folder / "work" / "runs"
    with serving(runs.parent) as address, Client(address) as client:
        form = held(client.fill("curve", example="Nitrate (simulated)"))
        first = runs / client.run("curve", **form).url.path.rpartition("/")[2]
        for count in (10, 100, 1000):
            for number in range(len(list(runs.iterdir())), count):
                shutil.copytree(first, runs / f"curve-{number}")
            client.get("/")  # Their things get their names.
            pause()
            shown = [watched(client.get, path)[0] for path in ("/", "/runs", "/tasks/curve")]
            print_row(count, *shown, watched(client.run, "curve", **form, unit=f"u{count}")[0])


if __name__ == "__main__":
    names = [*TASKS, "routine"]
    chosen = [name for name in names if name in sys.argv] or names
    others = {"start": start, "pages": pages, "history": history}
    for part in [p for p in sys.argv[1:] if p not in names] or [*SIZES, *others]:
        with tempfile.TemporaryDirectory() as scratch:
            if part in others:
                others[part](Path(scratch))
            else:
                tasks(Path(scratch), part, chosen)
        print()
