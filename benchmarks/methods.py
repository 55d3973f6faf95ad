"""Time and memory of `precision`, `compare` and `trend`, beside the scripts in method_peers.py.

python -m benchmarks.methods [precision] [compare] [trend] [growth]
"""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import calibrant
from benchmarks import method_peers
from benchmarks.timing import CALIBRANT, best_time, print_header, print_row, process_peak
from calibrant.tasks.trend.westgard import widened_limit

SEED = 30


def precision(folder, rng, sizes=(1, 5, 50)):
    for analytes in sizes:
        analyte, level, day, run, _ = np.indices((analytes, 4, 20, 2, 2)).reshape(5, -1)
        result = 5.0**level * rng.normal(1, 0.03, level.size)
        table = {"analyte": analyte, "nominal": 5**level, "day": day, "run": run, "result": result}
        pd.DataFrame(table).to_csv(folder / "in.csv", index=False)
        yield f"{analytes} analytes × 4 levels × 80", folder / "in.csv"


def compare(folder, rng, sizes=(40, 100, 1000)):
    for n in sizes:
        x, y = rng.uniform(10, 300, n) * rng.normal(1, 0.04, (2, n))
        pd.DataFrame({"x": x, "y": y}).to_csv(folder / "in.csv", index=False)
        yield f"{n} specimens", folder / "in.csv"


def trend(folder, rng, sizes=((30, 1), (100, 10), (1000, 10)), folders=(50, 500)):
    for batches, analytes in sizes:
        batch, analyte, level = np.indices((batches, analytes, 3)).reshape(3, -1)
        values = 5.0**level * rng.normal(1, 0.03, level.size)
        table = {"batch": batch, "analyte": analyte, "nominal": 5**level, "concentration": values}
        pd.DataFrame(table).to_csv(folder / "in.csv", index=False)
        yield f"{batches} batches × {3 * analytes} QCs, one table", folder / "in.csv"
    x = np.array([1, 2, 5, 10, 20, 50, 3, 3, 15, 15, 40, 40, *[np.nan] * 20])
    roles = ["standard"] * 6 + ["qc"] * 6 + ["unknown"] * 20
    for number in range(max(folders, default=0)):
        run = folder / "batches" / f"batch{number:04}"
        if number >= 50:  # Reading takes as long for a copy.
            shutil.copytree(run.with_name(f"batch{number % 50:04}"), run)
        else:
            y = np.nan_to_num(x, nan=12) * rng.normal(100, 2, x.size)
            table = {"role": roles, "x": x, "y": y}
            calibrant.quantify(table, degree=1, weights="1/x^2").save(run)
        if number + 1 in folders:
            yield f"{number + 1} folders", folder / "batches"


def ours(name, path, whole):
    """Reach the verdict, and with `whole` every figure of summary.json, as in a first call."""
    widened_limit.cache_clear()
    result = getattr(calibrant, name)(path)
    return result.verdict(), whole and result.summary()


def command(name, path):
    return [*CALIBRANT, name, path, "--out", path.with_name("out"), "--force"]


def beside_the_script(name):
    print_header(
        *("Task", "Size", "Verdict in Python (s)", "Ratio", "With all figures"),
        *("Command (s)", "Ratio", "MB", "Peer's MB"),
    )
    with tempfile.TemporaryDirectory() as scratch:
        for size, path in globals()[name](Path(scratch), np.random.default_rng(SEED)):
            call, whole = (
                best_time(partial(ours, name, path, each), 0.2) for each in (False, True)
            )
            peer = best_time(partial(getattr(method_peers, name), path), 0.2)
            script = sys.executable, "-m", "benchmarks.method_peers", name, path, f"{scratch}/o.csv"
            (time, peak), (other, other_peak) = (
                min(process_peak(*each) for _ in range(2)) for each in (command(name, path), script)
            )
            row = call, peer / call, peer / whole, time, other / time, peak, other_peak
            print_row(name, size, *row)


def growth():
    """Time the commands alone, at sizes where the script of `compare` runs out of memory."""
    print_header("Task", "Size", "Command (s)", "MB")
    for task, sizes in (
        (precision, [(500,)]),
        (compare, [(10_000, 100_000)]),
        (trend, [[(10_000, 10)], ()]),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            for size, path in task(Path(scratch), np.random.default_rng(SEED), *sizes):
                print_row(task.__name__, size, *process_peak(*command(task.__name__, path)))


if __name__ == "__main__":
    for section in sys.argv[1:] or ("precision", "compare", "trend", "growth"):
        growth() if section == "growth" else beside_the_script(section)
        print()
