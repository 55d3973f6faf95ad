"""`select`, `explore` and `validate`: python -m benchmarks.audit SECTION.

Sections: select, large, explore, validate, power, real [SET...], and rates [RUNS [WORD...]] for
the rows that have every WORD. `real` uses the public sets in ../shared; the rest are simulated.
"""

import json
import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

import calibrant
from benchmarks.timing import (
    CALIBRANT,
    SHARED,
    best_time,
    mixtures,
    peak_megabytes,
    print_header,
    print_row,
    process_peak,
    process_time,
)
from calibrant.workflows.select import METHODS

SIZES = ((60, 100), (600, 700), (6000, 700))
PLS = {"families": ["pls"], "single": True}

# What a user would write instead.
PEER_SELECT = """
import numpy as np
from sklearn.metrics import pairwise_distances
def kennard_stone(x, count):
    d = pairwise_distances(x)
    rows = list(np.unravel_index(d.argmax(), d.shape))
    gaps = d[rows].min(axis=0)
    while len(rows) < count:
        rows.append(gaps.argmax())
        gaps = np.minimum(gaps, d[rows[-1]])
    return rows
"""
PEER_READ = "import sys, pandas as pd\nt = pd.read_csv(sys.argv[1]); x = t.iloc[:, 2:].to_numpy()\n"
PEER_PLOTS = "import matplotlib.pyplot as plt\nfigure, axes = plt.subplots(2, 2)\n"
PEER_EXPLORE = """
from sklearn.decomposition import PCA
pca = PCA(10).fit(x); s = pca.transform(x); q = ((x - pca.inverse_transform(s)) ** 2).sum(axis=1)
axes[0, 0].plot(x[:60].T); axes[0, 1].scatter(s[:, 0], s[:, 1], c=t.y)
axes[1, 0].plot(pca.components_[:4].T)
axes[1, 1].scatter((s**2 / pca.explained_variance_).sum(axis=1), q)
figure.savefig(sys.argv[1] + ".svg"); print(t.y.describe(), t.iloc[:, 2:].duplicated().sum())
"""
PEER_VALIDATE = """
import joblib
from scipy import stats
p = joblib.load(sys.argv[2]).predict(x).ravel(); e = p - t.y
print(stats.ttest_1samp(e, 0), stats.linregress(p, t.y), stats.shapiro(e))
axes[0, 0].scatter(t.y, p); axes[0, 1].scatter(t.y, e); axes[1, 0].ecdf(e); axes[1, 1].plot(e)
figure.savefig(sys.argv[1] + ".svg")
"""


def labelled(values, y):
    ids = [f"s{i}" for i in range(len(y))]
    axis = 1100 + 2.0 * np.arange(values.shape[1])
    return calibrant.Spectra(values=values, axis=axis, ids=ids, references={"y": y})


def simulated(n, p):
    values, amounts = mixtures(n, p)
    return labelled(values, amounts[:, 0])


def saved(data, folder):
    calibrant.convert(data).save(path := Path(folder) / f"{len(data)}.csv")
    return path


def chooser(data, count, method):
    target = "y" if method == "spxy" else ()
    return lambda: calibrant.select(data, count, method=method, target=target)


def select(folder):
    peer = {}
    exec(PEER_SELECT, peer)
    names = [f"{method}, ms" for method in METHODS]
    print_header("Size, count", *names, "MB", "Peer, ms", "Peer, MB", "Command, s", "Script, s")
    for n, p in SIZES:
        data, count = simulated(n, p), max(15, n // 10)
        path = saved(data, folder)
        script = f"{PEER_SELECT}{PEER_READ}print(kennard_stone(x, {count}))"

        def theirs(data=data, count=count):
            return peer["kennard_stone"](data.values, count)

        print_row(
            f"{n} × {p}, {count}",
            *(1e3 * best_time(chooser(data, count, method), 0.2) for method in METHODS),
            peak_megabytes(chooser(data, count, METHODS[0])),
            1e3 * best_time(theirs, 0.2),
            peak_megabytes(theirs),
            process_time(*CALIBRANT, "select", path, "--count", count),
            process_time(sys.executable, "-c", script, path),
        )


def large(folder):
    data = simulated(50_000, 700)
    print_header("500 of 50,000 × 700", "s")
    for method in METHODS:
        print_row(method, best_time(chooser(data, 500, method), 0, 1))
    print_row("Kennard-Stone, peak MB", peak_megabytes(chooser(data, 500, METHODS[0])))


def _timings(size, call, arguments, script):
    out = ("--out", Path(script[1]).parent / "out", "--force")
    print_row(
        size,
        1e3 * best_time(call, 0.2),
        process_time(*CALIBRANT, *arguments, *out),
        process_peak(*CALIBRANT, *arguments, *out)[1],
        process_time(sys.executable, "-c", *script, fewest=1),
    )


def explore(folder):
    print_header("Size", "Python, ms", "Command, s", "Command, MB", "Script, s")
    for n, p in SIZES:
        path = saved(data := simulated(n, p), folder)
        script = (PEER_READ + PEER_PLOTS + PEER_EXPLORE, path)
        _timings(f"{n} × {p}", lambda d=data: repr(calibrant.explore(d)), ("explore", path), script)


def validate(folder):
    import joblib
    from sklearn.cross_decomposition import PLSRegression

    print_header("Size", "Python, ms", "Command, s", "Command, MB", "Script, s")
    for n, p in SIZES:
        data = simulated(n + 200, p)
        train, test = data.take(range(200)), data.take(range(200, n + 200))
        model = calibrant.build(train, target="y", preprocess=["raw"], **PLS).model
        model.save(ours := Path(folder) / "model.json")
        theirs = Path(folder) / "model.joblib"
        joblib.dump(PLSRegression(20).fit(train.values, train.reference("y")), theirs)
        path = saved(test, folder)
        _timings(
            f"{n} × {p}",
            lambda m=model, d=test: repr(calibrant.validate(m, d)),
            ("validate", ours, "--data", path),
            (PEER_READ + PEER_PLOTS + PEER_VALIDATE, path, theirs),
        )


def population(kind, n, seed):
    """Mixtures of five bands, the first of which is the analyte."""
    rng = np.random.default_rng(seed)
    grid = np.linspace(0, 1, 60)
    bands = np.exp(-0.5 * ((grid - rng.random((5, 1))) / 0.1) ** 2)
    amounts, errors = rng.random((n, 5)), rng.standard_normal(n)
    if kind == "skewed, heavy tails":
        amounts[:, 0] = rng.beta(1.2, 4, n)
        errors = rng.standard_t(5, n) * (0.4 + 2 * amounts[:, 0])
    values = amounts @ bands
    if kind == "saturating":
        values = -np.log10((10**-values + 0.03) / 1.03)
    values += 0.003 * rng.standard_normal(values.shape)
    return labelled(values, 10 + 10 * amounts[:, 0] + 0.2 * errors)


def rates(folder, runs=100, *words):
    """How often freshly built models fail on new samples from their own population."""
    sizes = (20, 100, 500)
    print_header("Population", "Model", "Built", *(f"Failed on {n}, %" for n in sizes))
    for kind in ("linear", "saturating", "skewed, heavy tails"):
        for name, options in (("PLS", PLS), ("default", {})):
            if not all(word in f"{kind} {name}" for word in words):
                continue
            failed = []
            for seed in range(int(runs)):
                n = (40, 100)[seed % 2]
                data = population(kind, n + sum(sizes), seed)
                train, *tests = map(
                    data.take, np.split(range(len(data)), np.cumsum([n, *sizes[:2]]))
                )
                if model := calibrant.build(train, target="y", **options).model:
                    failed.append([not calibrant.validate(model, test).passed for test in tests])
            print_row(kind, name, len(failed), *(100 * np.mean(failed, axis=0)))


def power(folder):
    """How often faults are caught, with 100 calibration and 40 validation samples."""
    faults = {
        "Bias of 1 RMSEP": lambda y, e, z: y + e,
        "Slope off by 1 RMSEP per SD": lambda y, e, z: y + e * z,
        "Bend of 1 RMSEP": lambda y, e, z: y + e * (z**2 - 1) / np.std(z**2),
        "Scatter doubled": lambda y, e, z: y + e * np.sqrt(3) * rng.standard_normal(y.size),
    }
    rng, failed = np.random.default_rng(0), []
    for seed in range(100):
        data = population("linear", 140, seed)
        model = calibrant.build(data.take(range(100)), target="y", **PLS).model
        test = data.take(range(100, 140))
        y, error = test.reference("y"), model["y"].figures.expected_rmsep
        changed = (fault(y, error, (y - y.mean()) / y.std()) for fault in faults.values())
        sets = (replace(test, references={"y": each}) for each in changed)
        failed.append([not calibrant.validate(model, each).passed for each in sets])
    print_header("Fault", "Failed, %")
    for name, share in zip(faults, np.mean(failed, axis=0), strict=True):
        print_row(name, 100 * share)


def real(folder, *names):
    """Verdicts on default models of the public sets."""
    print_header("Set", "Target", "Expected", "RMSEP", "Verdict", "Failed checks")
    sets = json.loads((SHARED / "spectra/sets.json").read_text())
    for name in names or ("tecator", "gasoline", "biscuit", "corn", "wheat_kernels"):
        home = SHARED / "spectra" / name
        for target in sets[name]["targets"]:
            model = calibrant.build(home / "train.csv", target=target).model
            (trial,) = calibrant.validate(model, home / "test.csv").trials
            failed = ", ".join(check.name for check in trial.checks if check.status == "fail")
            expected = trial.calibration.figures.expected_rmsep
            print_row(name, target, expected, trial.spectra.rmse, trial.status, failed)


if __name__ == "__main__":
    warnings.simplefilter("ignore", calibrant.DataWarning)
    sections = {f.__name__: f for f in (select, large, explore, validate, rates, power, real)}
    with tempfile.TemporaryDirectory() as scratch:
        sections[sys.argv[1]](scratch, *sys.argv[2:])
