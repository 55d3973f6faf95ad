"""How often `validate` is right: python -m benchmarks.audit SECTION.

Sections: power, real [SET...], and rates [RUNS [WORD...]] for the rows that have every WORD.
`real` uses the public sets in ../shared; the rest are simulated.
"""

import json
import sys
import warnings
from dataclasses import replace

import numpy as np

import calibrant
from benchmarks.timing import SHARED, print_header, print_row

PLS = {"families": ["pls"], "single": True}


def labelled(values, y):
    ids = [f"s{i}" for i in range(len(y))]
    axis = 1100 + 2.0 * np.arange(values.shape[1])
    return calibrant.Spectra(values=values, axis=axis, ids=ids, references={"y": y})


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


def rates(runs=100, *words):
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


def power():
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


def real(*names):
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
    {section.__name__: section for section in (rates, power, real)}[sys.argv[1]](*sys.argv[2:])
