import json

import numpy as np
import pytest

import calibrant

SETS = [
    "tecator",
    "gasoline",
    "biscuit",
    "corn",
    "tablets",
    "wheat_kernels",
    "soil",
    "raman_tablets",
]


@pytest.mark.parametrize("name", SETS)
def test_the_default_build_is_no_worse_than_tuned_pls(name, shared):
    folder = shared / "spectra"
    facts = json.loads((folder / "sets.json").read_text())[name]
    baselines = json.loads((folder / "baselines.json").read_text())["sets"][name]
    targets = list(facts["targets"])[-2:]
    model = calibrant.build(
        folder / name / "train.csv", targets, group=facts.get("group_column")
    ).model
    test = calibrant.read(folder / name / "test.csv")
    found, ratios, inside = model.predict(test), [], []
    for target in targets:
        known = ~np.isnan(test.reference(target))
        errors = (found[target] - test.reference(target))[known]
        ratios.append(np.sqrt(np.mean(errors**2)) / baselines[target]["grid"]["rmsep"])
        inside.extend(np.abs(errors) <= (found[f"{target}_upper"] - found[target])[known])
    assert np.exp(np.mean(np.log(ratios))) < 1.15
    assert np.mean(inside) >= 0.9


def test_most_of_tecators_extrapolation_set_is_flagged(fat, shared):
    outside = calibrant.read(shared / "spectra" / "tecator" / "extrapolation.csv")
    assert np.mean([bool(flags) for flags in fat.model.predict(outside)["fat_flags"]]) > 0.5
