"""Monitoring and transfer: `python -m benchmarks.maintenance [SECTION [CASE ...]]`.

Sections: alarms, accuracy (needs the public data in ../shared; cases tablets, moisture, oil,
protein, starch), monitor and transfer (times).
"""

import sys
import tempfile
from dataclasses import replace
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
    process_time,
)
from calibrant.maintenance.monitor import chart_errors
from calibrant.maintenance.simulate import FIRST, SECOND, Grain

# What a scikit-learn user would write: one PLS, then charts, or a cross-validated PDS or DS.
PEER = """
import sys, numpy as np, pandas as pd
from sklearn.cross_decomposition import PLSRegression

def fit(train):
    return PLSRegression(8, scale=False).fit(spectra(train), train.protein)

def spectra(frame):
    return frame.filter(regex=r"^\\d").to_numpy()

def monitor(pls, checks):
    x = spectra(checks.sort_values("date"))
    errors = pd.Series(pls.predict(x) - checks.protein)
    residuals = ((x - pls.inverse_transform(pls.transform(x))) ** 2).sum(axis=1)
    return errors.ewm(alpha=0.2, adjust=False).mean(), residuals

def transfer(pls, primary, secondary):
    from chemotools.adaptation import DirectStandardization, PiecewiseDirectStandardization
    from sklearn.model_selection import KFold
    a, b, scores = spectra(primary), spectra(secondary), []
    for method in DirectStandardization(), PiecewiseDirectStandardization(window_length=5):
        errors = [
            pls.predict(method.fit(b[rows], X_source=a[rows]).transform(b[held]))
            - pls.predict(a[held])
            for rows, held in KFold(10).split(a)
        ]
        scores.append(np.mean(np.concatenate(errors) ** 2))
    return scores

if __name__ == "__main__":
    train, *data = map(pd.read_csv, sys.argv[2:])
    globals()[sys.argv[1]](fit(train), *data)
"""


def alarms():
    """The share of 2000 simulated records that end in a recommendation to act."""
    rng = np.random.default_rng(0)

    def share(before, after, shift=0.0, scale=1.0):
        count, acted = before + after, 0
        for _ in range(2000):
            # A model of 100 samples has a bias of its own, and knows its SEP only roughly.
            errors = rng.normal(size=count) + rng.normal(0, 0.1)
            errors[before:] = scale * errors[before:] + shift
            sep = np.sqrt(rng.chisquare(100) / 100)
            chart = chart_errors(errors, np.zeros(count), np.arange(count), sep)
            acted += bool(chart.shift or chart.scattered)
        return f"{acted / 2000:.1%}"

    changes = {
        "none, 10 more": (10,),
        "1 SEP, 10 more": (10, 1),
        "1 SEP, 20 more": (20, 1),
        "2 SEP, 5 more": (5, 2),
        "scatter doubled, 20 more": (20, 0, 2),
    }
    print_header("Sound checks before", *changes)
    for before in (0, 30, 200):
        print_row(before, *(share(before, *change) for change in changes.values()))


def _judged(model, test, target):
    found, truth = model.predict(test), test.reference(target)
    covered = (found[f"{target}_lower"] <= truth) & (truth <= found[f"{target}_upper"])
    flagged = found.estimates[target].flag_bits & 15 > 0
    return float(np.sqrt(np.mean((found[target] - truth) ** 2))), covered.mean(), flagged.mean()


def accuracy(*names, build=lambda data, target: calibrant.build(data, target=target).model):
    """The default model, transferred on 30 selected samples, against one built directly."""
    cases = {"tablets": ("tablets", "assay", ["instrument2"])}
    cases |= {t: ("corn", t, ["mp5", "mp6"]) for t in ("moisture", "oil", "protein", "starch")}
    ways = ("spectra only", "with references", "with calibration too")
    print_header(
        "Case", "Direct", "Uncorrected", *ways, "Expected", "Covered", "Flagged", "Methods"
    )
    ratios = []
    for folder, target, instruments in (cases[name] for name in names or cases):
        train = calibrant.read(SHARED / "spectra" / folder / "train.csv")
        first, rows = build(train, target), calibrant.select(train, 30).rows
        for instrument in instruments:
            other, test = (
                calibrant.read(SHARED / "spectra" / folder / f"{part}_{instrument}.csv")
                for part in ("train", "test")
            )
            pair = train.take(rows), other.take(rows)
            bare = [replace(each, references={}, labels={}) for each in pair]
            results = [calibrant.transfer(first, *data) for data in (bare, pair, (*pair, train))]
            direct, plain = (_judged(m, test, target)[0] for m in (build(other, target), first))
            judged = [_judged(result.model, test, target) for result in results]
            ratios.append([each[0] / direct for each in judged])
            print_row(
                f"{target}, {instrument}",
                direct,
                plain,
                *(each[0] for each in judged),
                results[0].model[target].figures.expected_rmsep,
                *(f"{share:.0%}" for share in judged[0][1:]),
                ", ".join(result.targets[target].chosen.method for result in results),
            )
    print_row("Ratio to direct, geometric mean", "", "", *np.exp(np.log(ratios).mean(axis=0)))


def _laboratory(folder):
    """Return the default model on 700 channels, and a function that scans and saves samples."""
    grain, axis = Grain(), np.arange(1100.0, 2500, 2)

    def scan(samples, instrument, stem, **labels):
        spectra = grain.scan(samples, replace(instrument, axis=axis), "sample")
        spectra = replace(spectra, labels=labels)
        calibrant.convert(spectra).save(folder / f"{stem}.csv")
        return spectra

    train = scan(grain.draw(100), FIRST, "train")
    model = calibrant.build(train, target="protein").model
    model.save(folder / "model.json")
    return grain, scan, train, model


def _time(task, folder, label, call, arguments, stems):
    import pandas as pd

    peer = {"__name__": "peer"}
    exec(PEER, peer)
    files = [folder / f"{stem}.csv" for stem in ("train", *stems)]
    train, *frames = map(pd.read_csv, files)
    pls = peer["fit"](train)
    ours = (task, folder / "model.json", *arguments, "--out", folder / "out", "--force")
    print_row(
        label,
        best_time(call, 0.3),
        peak_megabytes(call),
        best_time(lambda: peer[task](pls, *frames), 0.3, 1),
        process_time(*CALIBRANT, *ours, fewest=1),
        process_time(sys.executable, "-c", PEER, task, *files, fewest=1),
    )


_TIMES = ("Python, s", "Peak, MB", "Peer in Python, s", "Command, s", "Peer as a script, s")


def monitor():
    print_header("Checks", *_TIMES)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        grain, scan, _, model = _laboratory(folder)
        for count in (20, 250, 2500):
            days = tuple(map(str, np.datetime64("2015-01-01") + np.arange(count)))
            checks = scan(grain.draw(count), FIRST, "checks", date=days)
            call = lambda checks=checks: calibrant.monitor(model, checks)  # noqa: E731
            _time("monitor", folder, count, call, [folder / "checks.csv"], ["checks"])


def transfer(*counts):
    print_header("Transfer samples", *_TIMES)
    with tempfile.TemporaryDirectory() as name:
        folder, stems = Path(name), ("primary", "secondary")
        grain, scan, train, model = _laboratory(folder)
        for count in map(int, counts or (10, 30, 300)):
            samples = grain.draw(count)
            pair = [scan(samples, *each) for each in zip((FIRST, SECOND), stems, strict=True)]
            options = [part for stem in stems for part in (f"--{stem}", folder / f"{stem}.csv")]
            call = lambda pair=pair: calibrant.transfer(model, *pair)  # noqa: E731
            _time("transfer", folder, count, call, options, stems)
            rebuilding = best_time(lambda pair=pair: calibrant.transfer(model, *pair, train), 0, 1)
            print_row(f"{count}, with calibration", rebuilding, *[""] * 4)


if __name__ == "__main__":
    sections = {each.__name__: each for each in (alarms, accuracy, monitor, transfer)}
    for section in sys.argv[1:2] or sections:
        sections[section](*sys.argv[2:])
