from dataclasses import replace

import numpy as np
import pytest

import calibrant
from tests.tasks.build.simulated import mixtures, saturating, spectra_of

X, Y = mixtures(4, 60, p=40)
QUICK = {"families": ["pls"], "single": True, "preprocess": "raw"}


def outliers(result):
    (summary,) = result.summary()["targets"].values()
    return {each["sample"]: each for each in summary["outliers"]}


@pytest.mark.parametrize("error", [30, -30])
def test_a_gross_reference_error_is_named_and_does_no_harm(error, meat):
    fat = meat[0].reference("fat") + error * (np.arange(172) == 70)
    result = calibrant.build(
        replace(meat[0], references={"fat": fat}), "fat", families="pls,kernel"
    )
    (sample, verdict), *others = outliers(result).items()
    assert (sample, verdict["excluded"], others) == ("M071", True, [])
    assert ("above" if error > 0 else "below") in verdict["reason"]
    errors = result.model.predict(meat[1])["fat"] - meat[1].reference("fat")
    assert np.sqrt(np.mean(errors**2)) < 0.6
    assert result.summary()["targets"]["fat"]["rmsecv_with_excluded"] > 2


@pytest.mark.parametrize("fault", ["spike", "blank", "tenfold"])
def test_bad_spectra_are_named(fault):
    x = X.copy()
    for row in (7, 30):
        x[row] = {"spike": x[row] + 2 * (np.arange(40) == 9), "blank": 0, "tenfold": 10 * x[row]}[
            fault
        ]
    found = outliers(calibrant.build(spectra_of(x, y=Y), "y", families="pls"))
    assert {name for name, each in found.items() if each["excluded"]} == {"S007", "S030"}


def test_the_user_overrules_exclusions():
    wrong = spectra_of(X, y=Y + 25 * (np.arange(60) == 3))
    result = calibrant.build(wrong, "y", keep=["S003"], exclude={"S009": "spilt"}, **QUICK)
    assert not outliers(result)["S003"]["excluded"]
    assert outliers(result)["S009"]["reason"] == "by the user: spilt"
    assert result.summary()["targets"]["y"]["samples"] == 59


def test_clean_data_rarely_loses_a_sample():
    results = [calibrant.build(*mixtures(seed, 40, p=40), families="pls") for seed in range(25)]
    assert sum(len(outliers(result)) for result in results) <= 2


def test_a_typing_error_does_not_hide_a_swapped_pair():
    y, (low, high) = Y.copy(), np.argsort(Y)[[5, -5]]
    y[[low, high]], y[11] = Y[[high, low]], 10 * Y[11]
    found = outliers(calibrant.build(spectra_of(X, y=y), "y", families="pls"))
    assert set(found) == {f"S{row:03}" for row in (low, high, 11)}


def test_a_blank_scan_among_real_spectra_is_named(meat):
    values = meat[0].values.copy()
    values[30] = np.random.default_rng(0).normal(0, 1e-4, 100)
    result = calibrant.build(replace(meat[0], values=values), "fat", families="pls")
    assert outliers(result)["M031"]["excluded"]
    assert result.model.predict(np.zeros(100))["fat_flags"] != [""]


def test_the_blank_of_a_dilution_series_is_no_outlier():
    rng = np.random.default_rng(0)
    y = np.r_[0, np.geomspace(0.1, 100, 23)]
    x = np.outer(y, rng.random(40)) / 100 + rng.normal(0, 1e-3, (24, 40))
    assert not outliers(calibrant.build(x, y, families="pls"))


@pytest.mark.parametrize("top", [[8.0], [6.5, 11]])
def test_the_highest_samples_of_a_saturating_response_are_kept(top):
    x, y = saturating(1, np.r_[np.zeros(20), np.linspace(0.1, 4, 30 - len(top)), top])
    found = outliers(calibrant.build(spectra_of(x, y=y), "y", **QUICK))
    assert found
    assert not any(each["excluded"] for each in found.values())


@pytest.mark.parametrize(("curved", "row", "times"), [(1, 47, 1.6), (1, 49, 10), (0, 49, 1.6)])
def test_a_gross_error_among_the_highest_samples_is_still_excluded(curved, row, times):
    order = np.argsort(Y)[-50:]
    x, y = saturating(1, np.linspace(0, 5, 50)) if curved else (X[order], Y[order])
    y[row] *= times
    assert outliers(calibrant.build(spectra_of(x, y=y), "y", **QUICK))[f"S{row:03}"]["excluded"]


def test_a_whole_batch_of_another_kind_is_named_but_kept():
    batch = np.arange(60) // 5
    result = calibrant.build(X, Y + 12 * (batch == 2), group=batch, **QUICK)
    assert [each["excluded"] for each in outliers(result).values()] == [False] * 5
