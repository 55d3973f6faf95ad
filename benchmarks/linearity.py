"""Linearity: python -m benchmarks.linearity [SECTION...]; see SECTIONS."""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import calibrant
from benchmarks.timing import (
    CALIBRANT,
    SHARED,
    best_time,
    peak_megabytes,
    print_header,
    print_row,
    process_peak,
)
from calibrant.audit.linearity.edge_check import Edges, held_out_pls, rms
from calibrant.audit.linearity.wavelengths import analyse
from calibrant.io.output import write_table
from calibrant.kernels.linear_channels import screen
from calibrant.kernels.pls import fit_pls
from calibrant.tasks.example.sugars import SUGARS, sugars

PAIRS_SCRIPT = """
import sys, numpy as np, pandas as pd, statsmodels.api as sm
table = pd.read_csv(sys.argv[1])
fits = [sm.OLS(table.y, np.vander(table.x, k)).fit() for k in (2, 3, 4)]
print(fits[1].summary(), sm.stats.durbin_watson(fits[0].resid), sm.stats.normal_ad(fits[0].resid))
"""

SPECTRA_SCRIPT = """
import sys, numpy as np, pandas as pd, patsy, statsmodels.api as sm
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
table = pd.read_csv(sys.argv[1], index_col=0)
y, X = table.sucrose, table.iloc[:, 3:].to_numpy()
amounts = "sucrose + glucose + fructose"
squares = " + ".join(f"I({name} ** 2)" for name in table.columns[:3])
formulas = amounts, f"({amounts}) ** 2 + {squares}"
line, bent = (np.asarray(patsy.dmatrix(formula, table)) for formula in formulas)
rss = [np.linalg.lstsq(design, X)[1] for design in (line, bent)]
print((rss[0] - rss[1]) / 6 / (rss[1] / (len(y) - 10)))
folds = KFold(10, shuffle=True, random_state=0)
best = GridSearchCV(PLSRegression(scale=False), {"n_components": range(1, 16)}, cv=folds).fit(X, y)
predicted = cross_val_predict(best.best_estimator_, X, y, cv=folds)
print(sm.OLS(predicted, np.vander(y, 3)).fit().summary())
"""
"""The F test of every wavelength, and the test of PLS predictions; no screen or edge check."""


def milliseconds(call):
    return 1e3 * best_time(call, budget=0.5)


def anova():
    """Design recognition, sums of squares and F tests, beside peers that are told the design."""
    import pandas as pd
    import patsy
    import statsmodels.api as sm

    print_header("125 spectra x", "ms", "MB", "statsmodels loop, ms", "lstsq, ms")
    nominal = pd.DataFrame(dict(sugars(reference_error=0)[0].references)).set_axis([*"abc"], axis=1)
    formulas = ("a + b + c", "C(a) + C(b) + C(c)", "(C(a) + C(b) + C(c)) ** 2")
    designs = [np.asarray(patsy.dmatrix(formula, nominal)) for formula in formulas]

    def ours(train):
        return analyse(train.values, train.axis, train.references, SUGARS).parts.nonlinearity

    def loop(values):
        for channel in values.T:
            line, main, full = (sm.OLS(channel, design).fit() for design in designs)
            _ = main.ssr, full.compare_f_test(line)

    def at_once(values):
        from scipy.stats import f

        line, main, full = (np.linalg.lstsq(design, values)[1] for design in designs)
        return main, f.sf((line - full) / 57 / (full / 64), 57, 64)

    for channels in (150, 4000, 40_000):
        train = sugars(channels=channels)[0]
        timed = min(channels, 4000)
        theirs = milliseconds(partial(loop, train.values[:, :timed])) * channels / timed
        time = milliseconds(partial(ours, train))
        lean = milliseconds(partial(at_once, train.values))
        print_row(channels, time, peak_megabytes(partial(ours, train)), theirs, lean)
    print("The loop's time for 40000 is ten times that for 4000 of them.")


def bent_pairs(n):
    x = np.linspace(1, 10, n)
    return x, np.random.default_rng(0).normal(x - 0.01 * x**2, 0.02)


def pairs():
    import statsmodels.api as sm

    def ours(x, y):
        result = calibrant.nonlinearity(x, y)
        return result.value, result.p_value, result.interval, result.terms

    def theirs(x, y):
        fits = [sm.OLS(y, np.vander(x, k)).fit() for k in (3, 4, 5)]
        return [fit.pvalues for fit in fits], fits[0].cov_params()

    print_header("pairs", "ms", "MB", "statsmodels, ms", "ratio", "linear range, ms")
    for n in (10, 1000, 10_000):
        data = bent_pairs(n)
        time, other = (milliseconds(partial(call, *data)) for call in (ours, theirs))
        search = milliseconds(partial(calibrant.nonlinearity(*data).linear_range, 0.01))
        print_row(n, time, peak_megabytes(partial(ours, *data)), other, other / time, search)


def screens():
    def edge_check(values, axis, y):
        return Edges(values, axis).check(y)

    print_header("spectra x channels", "screen, ms", "edge check, ms", "MB")
    for copies, channels in ((1, 150), (1, 1000), (10, 1000)):
        train = sugars(channels=channels, noise=0)[0].take(np.tile(np.arange(125), copies))
        values = np.random.default_rng(0).normal(train.values, 2e-4)
        check = partial(edge_check, values, train.axis, train.reference("sucrose"))
        times = milliseconds(partial(screen, values)), milliseconds(check)
        print_row(f"{len(values)} x {channels}", *times, peak_megabytes(check))


def command():
    def compare(label, script, *options):
        ours = process_peak(*CALIBRANT, "linearity", data, "--out", folder, "--force", *options)
        theirs = process_peak(sys.executable, "-c", script, data)
        print_row(label, *ours, *theirs, theirs[0] / ours[0])

    print_header("input", "s", "MB", "script without a report, s", "MB", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "data.csv"
        for n in (10, 1000, 10_000):
            write_table(dict(zip("xy", bent_pairs(n), strict=True)), data)
            compare(f"{n} pairs", PAIRS_SCRIPT)
        for channels in (150, 1000, 10_000):
            train = sugars(channels=channels)[0]
            spectra = dict(zip(map(str, train.axis), train.values.T, strict=True))
            write_table({"sample": train.ids, **train.references, **spectra}, data)
            compare(f"125 x {channels}", SPECTRA_SCRIPT, "--target", "sucrose")


def errors(train, test, name):
    """Return PLS's RMSEP on the full and on the screened spectra, and the edge check."""
    y = train.reference(name)
    check, results = Edges(train.values, train.axis).check(y), []
    for kept in (slice(None), check.kept):
        factors = held_out_pls(train.values[:, kept], y, np.arange(len(y)))[1]
        fit = fit_pls(train.values[:, kept], y[:, None], factors)
        predicted = (test.values[:, kept] - fit.x_mean) @ fit.coefficients(factors)[0] + fit.y_mean
        results.append(rms(predicted - test.reference(name)))
    return *results, check


def extrapolation():
    print_header("stray light, reference error", "full PLS", "screened", "checked", "ratio", "used")
    for stray, error in ((0.01, 0.05), (0.002, 0.05), (0.01, 0), (0, 0.05)):
        sets = (sugars(seed, stray_light=stray, reference_error=error) for seed in range(40))
        runs = [errors(*both, name) for both in sets for name in SUGARS]
        full, screened, used = np.array([(a, b, check.helps) for a, b, check in runs]).T
        medians = np.median([full, screened, np.where(used, screened, full)], axis=1).tolist()
        ratio = medians[2] / medians[0]
        print_row(f"{stray:.1%}, {error}", *medians, ratio, f"{used.sum():.0f} of {used.size}")


def built(stray, names):
    """The same comparison through `calibrant.build`, beside its own PLS on the raw spectra."""

    def error(train, test, name, **options):
        model = calibrant.build(train, target=name, families=["pls"], single=True, **options).model
        return rms(model.predict(test)[name] - test.reference(name))

    runs = [
        (error(*both, name, preprocess=["raw"]), error(*both, name, linear_wavelengths=True))
        for both in (sugars(seed, stray_light=stray) for seed in range(40))
        for name in names
    ]
    full, checked = np.median(runs, axis=0).tolist()
    print_header("stray light", "raw PLS", "linear_wavelengths=True", "ratio")
    print_row(f"{stray:.0%}", full, checked, checked / full)


def real():
    warnings.simplefilter("ignore", calibrant.DataWarning)
    print_header("data", "nonlinear channels", "NL", "p", "screen", "RMSEP full", "screened")
    for folder, file, names in (
        ("tecator", "extrapolation", ["fat", "moisture", "protein"]),
        ("biscuit", "test", ["fat", "sucrose", "flour", "water"]),
    ):
        both = [calibrant.read(SHARED / "spectra" / folder / f"{f}.csv") for f in ("train", file)]
        cases = {f"{folder} {file}": both}
        if "outlier" in both[0].columns:
            cases["no outliers"] = [s.take(s.reference("outlier") == 0) for s in both]
        for label, (train, test) in cases.items():
            result = calibrant.check_linearity(train, target=names)
            bent = f"{result.wavelengths.nonlinear.sum()} of {train.axis.size}"
            for name in names:
                *rmseps, check = errors(train, test, name)
                fit = result.targets[name].predictions.test
                verdict = "used" if check.helps else "declined"
                print_row(f"{label}, {name}", bent, fit.value, fit.p_value, verdict, *rmseps)


SECTIONS = {
    "anova": anova,
    "pairs": pairs,
    "screen": screens,
    "command": command,
    "extrapolation": extrapolation,
    "build": partial(built, 0.01, SUGARS),
    "build-clean": partial(built, 0, SUGARS[:1]),
    "real": real,
}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
        print()
