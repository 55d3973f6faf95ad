"""Calibration curves: `python -m benchmarks.curves [SECTION...]`; see SECTIONS."""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import calibrant
from benchmarks import curve_peers as peers
from benchmarks.timing import (
    CALIBRANT,
    best_time,
    peak_megabytes,
    print_header,
    print_row,
    process_peak,
)

DECLARED = {"degree": 1, "weights": "1/x^2"}
LEVELS = np.array([1.0, 2, 5, 20, 50, 200, 500, 1000])
SIZES = ((5, 20), (50, 200), (500, 200))


def simulated(analytes, samples, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.hstack(
        [np.tile(LEVELS, (analytes, 1)), 10 ** rng.uniform(0, 3, (analytes, samples))]
    )
    y = rng.uniform(1, 9, (analytes, 1)) * (
        truth + np.hypot(0.05, 0.03 * truth) * rng.normal(size=truth.shape)
    )
    return pd.DataFrame(
        {
            "analyte": np.repeat([f"A{i}" for i in range(analytes)], truth.shape[1]),
            "sample": np.tile([f"S{i}" for i in range(truth.shape[1])], analytes),
            "x": np.tile(np.r_[LEVELS, [np.nan] * samples], analytes),
            "y": y.ravel(),
        }
    )


def measured(*calls):
    """Return each call's best time in ms and its peak MB. The calls take turns, as speed drifts."""
    times = np.min([[best_time(call, 0.1, 1) for call in calls] for _ in range(3)], axis=0)
    return [(1e3 * time, peak_megabytes(call)) for time, call in zip(times, calls, strict=True)]


def processes(*commands):
    """Return each command's best seconds and its peak MB."""
    return np.min([[process_peak(*words) for words in commands] for _ in range(2)], axis=0).tolist()


def batch():
    print_header(
        "analytes × samples", "ms", "MB", "automatic, ms", "statsmodels, ms", "MB", "ratio"
    )
    for size in SIZES:
        table = simulated(*size)
        ours = partial(calibrant.quantify, table, **DECLARED)
        np.testing.assert_allclose(ours().results["upper"], peers.batch(table)["upper"], rtol=1e-7)
        own, automatic, peer = measured(
            lambda ours=ours: ours().results,
            lambda table=table: calibrant.quantify(table).results,
            partial(peers.batch, table),
        )
        print_row("{} × {}".format(*size), *own, automatic[0], *peer, peer[0] / own[0])


def command():
    print_header(
        "analytes × samples",
        "s",
        "MB",
        "script, all files, s",
        "MB",
        "ratio",
        "CSV only, s",
        "ratio",
    )
    for size in SIZES:
        with tempfile.TemporaryDirectory() as name:
            path = Path(name) / "batch.csv"
            simulated(*size).to_csv(path, index=False)
            options = ("--out", name, "--force", "--degree", 1, "--weights", "1/x^2")
            script = (sys.executable, "-m", "benchmarks.curve_peers", path)
            own, full, bare = processes(
                (*CALIBRANT, "curve", path, *options), (*script, "all"), script
            )
            ratios = full[0] / own[0], bare[0], bare[0] / own[0]
            print_row("{} × {}".format(*size), *own, *full, *ratios)


def single():
    def ours(x, y, tested=True, options=DECLARED):
        curve = calibrant.fit_curve(x, y, replicates="independent", **options)
        found, e = curve.inverse(y[3]), curve.evidence
        if not tested:
            return found
        tests = e.intercept_p, curve.slope_p, e.regression_p, e.mandel_p
        return found, e.r_squared, tests, e.deleted_residuals

    print_header(
        "standards", "ms", "MB", "statsmodels, ms", "MB", "ratio",
        "tuned, ms", "no tests, ms", "statsmodels, ms", "automatic, ms",
    )  # fmt: skip
    for copies in (1, 3, 30):
        x = np.tile(LEVELS, copies)
        y = x * np.random.default_rng(0).normal(3, 0.1, x.size)
        own, peer, *rest = measured(
            partial(ours, x, y),
            partial(peers.curve, x, y, y[3:4]),
            partial(peers.curve, x, y, y[3:4], tuned=True),
            partial(ours, x, y, False),
            partial(peers.curve, x, y, y[3:4], False),
            partial(ours, x, y, True, {}),
        )
        print_row(x.size, *own, *peer, peer[0] / own[0], *(time for time, _ in rest))


def plates():
    from tests.tasks.curve import sigmoids

    print_header("200 plates", "ms", "MB", "automatic, ms", "curve_fit, ms", "MB", "ratio")
    truths = np.geomspace(3, 300, 80)
    table = pd.DataFrame(sigmoids.plates((0.05, 1.1, 40, 2.5), "proportional", 200, truths).table())
    declared = {"shape": "4pl", "weights": "1/y^2", "replicates": "independent"}
    ours = partial(calibrant.quantify, table, **declared)
    found, expected = ours().results, peers.plates(table)
    inside = found["upper"] < 1000
    for name in ("concentration", "lower", "upper"):
        np.testing.assert_allclose(found[name][inside], expected[name][inside], rtol=1e-4)
    own, automatic, peer = measured(
        lambda: ours().results,
        lambda: calibrant.quantify(table).results,
        partial(peers.plates, table),
    )
    print_row("16 standards, 80 samples", *own, automatic[0], *peer, peer[0] / own[0])


def sigmoids():
    from tests.tasks.curve import sigmoids

    print_header("curve", "noise", "chosen weight", "independent wells", "single wells")
    for name, curve in (("rising", (0.05, 1.1, 40, 2.5)), ("falling", (2.5, 1.1, 20, 0.1))):
        for noise in sigmoids.NOISES:
            found = (
                sigmoids.coverage(curve, noise, 2000, shape="4pl", **options)
                for options in ({}, {"replicates": "independent"}, {"repeats": 1})
            )
            print_row(name, noise, *(f"{each.min():.1f}–{each.max():.1f}" for each in found))
    print_header("2000 varied curves", "converged")
    for shape in ("4pl", "5pl"):
        table = sigmoids.varied(2000, shape == "5pl").table()
        print_row(shape, len(calibrant.quantify(table, shape=shape).curves))


def design():
    print_header("designs", "ms", "MB", "SciPy, ms", "ratio", "command, s", "MB", "script, s")
    for count in (1, 6, 60):
        plans = [np.geomspace(1, 16 + top, 6).round(2) for top in range(count)]
        ours = partial(calibrant.compare_designs, *plans, sd=0.1)
        np.testing.assert_allclose(ours()["loq"], [row["loq"] for row in peers.designs(plans)])
        own, peer = measured(ours, partial(peers.designs, plans))
        words = [",".join(map(str, plan)) for plan in plans]
        lists = [plan.tolist() for plan in plans]
        script = f"from benchmarks.curve_peers import designs; print(designs({lists}))"
        whole = processes((*CALIBRANT, "design", *words), (sys.executable, "-c", script))
        print_row(count, *own, peer[0], peer[0] / own[0], *whole[0], whole[1][0])


def coverage():
    from tests.tasks.curve import simulation

    designs = {
        "5 even, 20 to 100": ([20, 40, 60, 80, 100], {}),
        "9 even, 2 to 18": (range(2, 20, 2), {}),
        "7 even, 0 to 30": (range(0, 35, 5), {}),
        "6 geometric, 1 to 243": (3.0 ** np.arange(6), {}),
        "8 geometric, 1 to 1000": (np.geomspace(1, 1000, 8), {}),
        "the same, falling": (np.geomspace(1, 1000, 8), {"slope": -1, "seed": 1}),
        "7 geometric, 1 to 1000": (np.geomspace(1, 1000, 7), {"seed": 2}),
        "8 even, 1 to 100": (np.linspace(1, 100, 8), {}),
        "10 of 1-2-5, 0 to 500": ([0, 1, 2, 5, 10, 20, 50, 100, 200, 500], {}),
        "6 even × 2, independent": (range(5, 35, 5), {"repeats": 2, "replicates": "independent"}),
        "6 even × 3, averaged": (range(5, 35, 5), {"repeats": 3}),
        "7 geometric × 2, independent": (
            2.5 ** np.arange(7),
            {"repeats": 2, "replicates": "independent"},
        ),
    }
    print_header("levels", *simulation.NOISES)
    for name, (levels, options) in designs.items():
        found = (
            simulation.coverage(list(levels), noise, 2000, **options) for noise in simulation.NOISES
        )
        print_row(name, *(" / ".join(f"{share:.1f}" for share in shares) for shares in found))


def widths():
    from tests.tasks.curve import simulation

    print_header("levels", "noise", "automatic over declared width, median")
    for name, levels in (("1 to 8", np.arange(1, 9)), ("1 to 1000", np.geomspace(1, 1000, 8))):
        for noise, weights in (("constant", "none"), ("proportional", "1/x^2")):
            at = [levels[0], (levels[0] + levels[-1]) / 2, levels[-1]]
            chosen, declared = (
                simulation.simulate(levels, at, noise, 2000, degree=1, weights=w).results
                for w in ("auto", weights)
            )
            ratio = (chosen["upper"] - chosen["lower"]) / (declared["upper"] - declared["lower"])
            print_row(
                name, noise, " / ".join(f"{r:.1f}" for r in np.median(ratio.reshape(-1, 3), 0))
            )


SECTIONS = {
    f.__name__: f for f in (batch, command, single, plates, design, coverage, widths, sigmoids)
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
        print()
