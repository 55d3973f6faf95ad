"""Calibration curves: `python -m benchmarks.curves batch|command|single|coverage|widths`."""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import optimize, stats

from benchmarks import timing
from benchmarks.timing import best_time, print_header, print_row

LEVELS = np.array([1.0, 2, 5, 20, 50, 200, 500, 1000])
SIZES = ((5, 20), (50, 200), (500, 200))


def simulated(analytes, samples):
    rng = np.random.default_rng(0)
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


def peer_curve(x, y, readings, search, tested=True):
    """A 1/x² line with Mandel's test, diagnostics and inverted intervals, by statsmodels.

    Each interval is found by `brentq` if `search`, as general code must; otherwise by Fieller's
    closed form, which only a line has.
    """
    design, w = sm.add_constant(x), x**-2
    fit = sm.WLS(y, design, w).fit()
    evidence = None
    if tested:
        mandel = sm.WLS(y, np.column_stack([design, x * x]), w).fit().compare_f_test(fit)
        deleted = (
            sm.OLS(y / x, design / x[:, None]).fit().get_influence().resid_studentized_external
        )
        evidence = fit.rsquared, fit.pvalues, fit.f_pvalue, mandel, deleted
    (a, b), v, t = fit.params, fit.cov_params(), stats.t.ppf(0.975, fit.df_resid)
    v0, v1, v2, rise = v[0, 0], v[0, 1], v[1, 1] + fit.scale, readings - a
    found = rise / b
    u = np.sqrt(v0 + 2 * v1 * found + v2 * found**2) / abs(b)
    if search:

        def gap(at, rise):
            return (rise - b * at) ** 2 - t * t * (v0 + 2 * v1 * at + v2 * at * at)

        lower, upper = (
            [
                optimize.brentq(gap, f, f + side * 9 * t * s, (r,))
                for f, s, r in zip(found, u, rise, strict=True)
            ]
            for side in (-1, 1)
        )
    else:
        p, q, r = b * b - t * t * v2, rise * b + t * t * v1, rise**2 - t * t * v0
        lower, upper = ((q + side * np.sqrt(q * q - p * r)) / p for side in (-1, 1))
    flags = np.where(found < x.min(), "below range", np.where(found > x.max(), "above range", ""))
    return {
        "concentration": found,
        "u": u,
        "lower": lower,
        "upper": upper,
        "flags": flags,
    }, evidence


def peer_batch(table, search):
    parts = []
    for name, rows in table.groupby("analyte", sort=False):
        x, y = rows["x"].to_numpy(), rows["y"].to_numpy()
        known = ~np.isnan(x)
        results, _ = peer_curve(x[known], y[known], y[~known], search)
        parts.append(
            pd.DataFrame({"analyte": name, "sample": rows["sample"].to_numpy()[~known], **results})
        )
    return pd.concat(parts)


def batch():
    from calibrant import quantify

    print_header(
        "analytes × samples",
        "declared, s",
        "MB",
        "automatic, s",
        "statsmodels with brentq, s",
        "ratio",
        "with the closed form, s",
        "ratio",
    )
    for size in SIZES:
        table = simulated(*size)

        def ours(table=table):
            return quantify(table, degree=1, weights="1/x^2").results

        declared = best_time(ours)
        figures = (
            declared,
            timing.peak_megabytes(ours),
            best_time(lambda table=table: quantify(table).results, 0.5, 1),
        )
        np.testing.assert_allclose(ours()["upper"], peer_batch(table, False)["upper"], rtol=1e-7)
        search, closed = (
            best_time(lambda table=table, s=s: peer_batch(table, s), 0.5, 1) for s in (True, False)
        )
        print_row(
            "{} × {}".format(*size), *figures, search, search / declared, closed, closed / declared
        )


def command():
    print_header(
        "analytes × samples",
        "declared, s",
        "MB",
        "automatic, s",
        "report, MB",
        "statsmodels script (CSV only), s",
    )
    for size in SIZES:
        with tempfile.TemporaryDirectory() as name:
            path, out = Path(name) / "batch.csv", Path(name) / "out"
            simulated(*size).to_csv(path, index=False)
            call = (*timing.CALIBRANT, "curve", path, "--out", out, "--force")
            declared = timing.process_peak(*call, "--degree", 1, "--weights", "1/x^2")
            automatic = timing.process_time(*call, fewest=1, budget=0)
            peer = timing.process_time(
                sys.executable, "-m", "benchmarks.curves", "script", path, fewest=1, budget=0
            )
            print_row(
                "{} × {}".format(*size),
                *declared,
                automatic,
                (out / "report.html").stat().st_size / 1e6,
                peer,
            )


def script(path):
    peer_batch(pd.read_csv(path), True).to_csv(Path(path).with_suffix(".out"), index=False)


def single():
    from calibrant import compare_designs, fit_curve

    y = simulated(1, 0)["y"].to_numpy()
    declared = {"degree": 1, "weights": "1/x^2"}

    def with_tests():
        curve = fit_curve(LEVELS, y, **declared)
        return curve.inverse(y[3]), curve.evidence

    calls = {
        "fit_curve and inverse, declared": lambda: fit_curve(LEVELS, y, **declared).inverse(y[3]),
        "the same with its tests": with_tests,
        "fit_curve and inverse, automatic": lambda: fit_curve(LEVELS, y).inverse(y[3]),
        "statsmodels, declared": lambda: peer_curve(LEVELS, y, y[3:4], True, False),
        "statsmodels with its tests": lambda: peer_curve(LEVELS, y, y[3:4], True),
        "compare_designs": lambda: compare_designs(LEVELS),
    }
    print_header("call", "ms")
    for name, call in calls.items():
        print_row(name, 1000 * best_time(call, 0.3))


def coverage():
    from tests.curve import simulation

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
    from tests.curve import simulation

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


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    sections = {f.__name__: f for f in (batch, command, single, coverage, widths, script)}
    for section in sys.argv[1:2] or list(sections)[:-1]:
        sections[section](*sys.argv[2:])
