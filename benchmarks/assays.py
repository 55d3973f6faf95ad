"""Sigmoids, qPCR, exports, batches and saved curves: `python -m benchmarks.assays [SECTION...]`.

Both sides read a file. The command writes its report and workbook; the script only a CSV file.
"""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import calibrant
from benchmarks import assay_peers as peers
from benchmarks import curve_peers
from benchmarks.curves import DECLARED, LEVELS, SIZES, measured, simulated
from benchmarks.timing import CALIBRANT, print_header, print_row, process_peak
from tests.tasks.curve import sigmoids

SEED = 23
SIGMOID = {"weights": "1/y^2", "replicates": "independent"}


def _header(sizes):
    print_header(sizes, "ms", "MB", "peer, ms", "MB", "ratio", "command, s", "script, s", "ratio")


def _row(size, peer, paths, options, alike=("concentration", "upper")):
    """Time `quantify` and the command on `paths[0]`, having seen that the peer agrees with them."""

    def ours():
        return calibrant.quantify(paths[0], **options).results

    found, expected = ours().to_frame().query("role == 'unknown'"), peer(*paths)
    inside = (found["flags"] == "").to_numpy()
    for name in alike:
        np.testing.assert_allclose(found[name][inside], expected[name][inside], rtol=1e-4)
    own, other = measured(ours, partial(peer, *paths))
    words = [word for name, value in options.items() for word in (f"--{name}", value)]
    command, _ = process_peak(*CALIBRANT, "curve", paths[0], "--out", f"{paths[0]}.results", *words)
    script, _ = process_peak(sys.executable, "-m", peers.__name__, peer.__name__, *paths)
    print_row(size, *own, *other, other[0] / own[0], command, script, script / command)


def _saved(table, folder, size, **options):
    path = folder / f"{size}.csv"
    table.to_csv(path, index=False, **options)
    return path


def sigmoid(_):
    def ours(x, y, shape):
        options = {"hill_sign": "positive"} if shape == "5pl" else {}
        return calibrant.fit_curve(x, y, shape=shape, **SIGMOID, **options).inverse(1.0)

    print_header("one curve and one reading", "ms", "MB", "curve_fit, ms", "MB", "ratio")
    for shape, g, peer in (("4pl", 1, curve_peers.plate), ("5pl", 0.7, peers.five_parameters)):
        for repeats in (1, 2, 20):
            truth = 0.05, 1.1, 40, 2.5, g
            plate = sigmoids.plates(truth, "proportional", 1, repeats=repeats, seed=SEED)
            (x,), (y,) = plate.x, plate.y
            np.testing.assert_allclose(ours(x, y, shape).upper, peer(x, y, 1.0)["upper"], 1e-3)
            own, other = measured(partial(ours, x, y, shape), partial(peer, x, y, 1.0))
            print_row(f"{shape.upper()}, {x.size} standards", *own, *other, other[0] / own[0])


def plates(folder):
    _header("ELISA plates")
    for count in (1, 10, 100):
        truth, samples = (0.05, 1.1, 40, 2.5), np.geomspace(3, 150, 80)
        table = sigmoids.plates(truth, "proportional", count, samples, seed=SEED).table()
        path = _saved(pd.DataFrame(table), folder, count)
        _row(count, peers.plates, [path], {"shape": "4pl", **SIGMOID}, ["concentration"])


def qpcr(folder):
    _header("qPCR targets × samples, in triplicate")
    rng = np.random.default_rng(SEED)
    for targets, samples in ((1, 25), (4, 120), (40, 120)):
        x = np.r_[10.0 ** np.arange(1, 7), 10 ** rng.uniform(1.5, 5.5, samples)].repeat(3)
        known = np.arange(x.size) < 18
        wells = pd.DataFrame(
            {
                "Sample": [f"S{well // 3}" for well in range(x.size)],
                "Task": np.where(known, "STANDARD", "UNKNOWN"),
                "Quantity": np.where(known, x, np.nan),
            }
        )
        table = pd.concat(
            wells.assign(Target=f"T{n}", Cq=rng.normal(38 - 3.35 * np.log10(x), 0.1).round(3))
            for n in range(targets)
        )
        size = f"{targets} × {samples}"
        _row(size, peers.qpcr, [_saved(table, folder, targets)], {}, ["concentration"])


def export(folder):
    _header("compounds × samples, under two header rows")
    rng = np.random.default_rng(SEED)
    for compounds, samples in ((5, 20), (30, 100), (300, 100)):
        x = np.r_[LEVELS, 10 ** rng.uniform(0, 3, samples)]
        known = np.arange(x.size) < LEVELS.size
        columns = {
            ("Sample", "Name"): [f"S{row}" for row in range(x.size)],
            ("", "Type"): np.where(known, "Cal", "Sample"),
        }
        for name in (f"Drug{n}" for n in range(compounds)):
            internal = rng.normal(1e5, 5e3, x.size).round()
            columns |= {
                (f"{name} Method", "Exp. Conc."): np.where(known, x, np.nan),
                (f"{name} Results", "RT"): rng.normal(3, 0.01, x.size).round(3),
                (f"{name} Results", "Area"): (
                    x * internal * rng.normal(0.02, 6e-4, x.size)
                ).round(),
                (f"{name}-d3 (ISTD) Results", "Area"): internal,
            }
        path = _saved(pd.DataFrame(columns), folder, compounds)
        _row(f"{compounds} × {samples}", peers.export, [path], DECLARED)


def batches(folder):
    _header("batches of 3 analytes × 40 samples")
    for count in (3, 30, 300):
        table = simulated(3 * count, 40, SEED)
        curve = np.arange(len(table)) // (len(table) // (3 * count))
        table = table.assign(analyte=[f"A{n}" for n in curve % 3], batch=curve // 3 + 1)
        _row(count, peers.batches, [_saved(table, folder, count)], DECLARED)


def later(folder):
    _header("saved curves × later samples")
    for analytes, samples in SIZES:
        table = simulated(analytes, samples, SEED)
        standards, run = table.dropna(), folder / f"run{analytes}"
        calibrant.quantify(standards, **DECLARED).save(run)
        peers.save_lines(standards, run / "lines.json")
        path = _saved(table[table["x"].isna()].drop(columns="x"), folder, analytes)
        _row(f"{analytes} × {samples}", peers.later, [path, run / "lines.json"], {"curves": run})


SECTIONS = {f.__name__: f for f in (sigmoid, plates, qpcr, export, batches, later)}

if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for section in sys.argv[1:] or SECTIONS:
        with tempfile.TemporaryDirectory() as name:
            SECTIONS[section](Path(name))
        print()
