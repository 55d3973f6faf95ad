"""The web page beside the command: `python -m benchmarks.web [start] [runs] [sizes]`."""

import shlex
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np

import calibrant
from benchmarks.timing import CALIBRANT, mixtures, print_header, print_row, process_time
from tests.web.client import Client, headline, held, shown_command
from tests.web.launch import serving

MEAT = "Fat in meat (NIR)"


def timed(call, *arguments, **options):
    start = time.perf_counter()
    result = call(*arguments, **options)
    return time.perf_counter() - start, result


def spectra_file(folder, n, p):
    values, amounts = mixtures(n, p)
    spectra = calibrant.Spectra(
        values=values.round(5),
        axis=1100 + 2.0 * np.arange(p),
        ids=[f"sample-{i}" for i in range(n)],
        references={"fat": amounts[:, 0]},
    )
    calibrant.convert(spectra).save(folder / "spectra.csv")
    return folder / "spectra.csv"


def start(folder):
    print_header("Step", "Seconds")
    begun = time.perf_counter()
    with serving(folder / "start") as address, Client(address) as client:
        print_row("Launch to first page", time.perf_counter() - begun)
        time.sleep(1.5)
        for n, p in ((200, 100), (2000, 700), (20_000, 700)):
            content = spectra_file(folder, n, p).read_bytes()
            seconds, page = timed(client.fill, "build", {"data": [("spectra.csv", content)]})
            assert "The spectra" in page.text
            print_row(f"Upload and preview, {n} x {p} ({len(content) / 1e6:.1f} MB)", seconds)


def runs(folder):
    print_header("Example", "Press to result (s)", "The same command in a terminal (s)")
    examples = (
        ("curve", "Nitrate (simulated)"),
        ("build", MEAT),
        ("predict", MEAT),
        ("validate", MEAT),
        ("library", "Raw materials (simulated)"),
        ("identify", "Raw materials (simulated)"),
    )
    with serving(folder / "runs") as address, Client(address) as client, chdir(folder / "runs"):
        for task, label in examples:
            fields = held(client.fill(task, example=label))
            time.sleep(1.2)  # As a person would, which lets the next worker start.
            seconds, page = timed(client.run, task, **fields)
            assert headline(page)
            time.sleep(1.2)
            words = shlex.split(shown_command(page))[1:]
            print_row(
                task, seconds, process_time(*CALIBRANT, *words, "--force", budget=0, fewest=1)
            )


def sizes(folder):
    print_header("Task, 20,000 x 200", "Page (MB)", "report.html (MB)")
    content = spectra_file(folder, 20_000, 200).read_bytes()
    with serving(folder / "sizes") as address, Client(address) as client:
        data = held(client.fill("build", {"data": [("spectra.csv", content)]}))["data"]
        for task, fields in (
            ("build", {"target": "fat", "families": "pls", "preprocess": "snv"}),
            ("explore", {}),
            ("predict", {}),
        ):
            page = client.run(task, **held(client.fill(task, data=data)) | fields)
            assert headline(page)
            report = client.get(f"{page.url.path}/files/report.html")
            size = len(report.content) / 1e6 if report.is_success else ""
            print_row(task, len(page.content) / 1e6, size)


if __name__ == "__main__":
    for section in (start, runs, sizes):
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                section(Path(scratch))
            print()
