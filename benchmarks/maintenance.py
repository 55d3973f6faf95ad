"""How well `monitor` and `transfer` do: python -m benchmarks.maintenance [SECTION [CASE...]].

Sections: alarms, and accuracy (needs the public data in ../shared; cases tablets, moisture, oil,
protein, starch).
"""

import sys
from dataclasses import replace

import numpy as np

import calibrant
from benchmarks.timing import SHARED, print_header, print_row
from calibrant.tasks.monitor.error_charts import chart_errors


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


def build(data, target):
    return calibrant.build(data, target=target).model


def accuracy(*names):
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


if __name__ == "__main__":
    sections = {each.__name__: each for each in (alarms, accuracy)}
    for section in sys.argv[1:2] or sections:
        sections[section](*sys.argv[2:])
