"""Spikes, moisture, impossible values, too many factors, and references that are bounds."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import calibrant
from calibrant import DataError, DataWarning
from tests.tasks.build.simulated import mixtures, saturating, spectra_of

QUICK = {"single": True, "families": "pls"}
GRID = np.linspace(0, 1, 200)
WATER = np.exp(-0.5 * ((GRID - 0.7) / 0.02) ** 2)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def flagged(predictions, target="y"):
    return np.array([bool(flags) for flags in predictions[f"{target}_flags"]])


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("height", [0.5, 0.05, -0.2])
def test_a_spike_at_any_channel_is_flagged_or_harmless(height, width):
    x, y = mixtures(1, 280, p=200)
    model = calibrant.build(x[:80], y[:80], preprocess="snv+d2:15", **QUICK).model
    spikes = sum(np.eye(200, k=k) for k in range(width)) * np.ptp(x[80:], axis=1)[:, None]
    before, after = model.predict(x[80:]), model.predict(x[80:] + height * spikes)
    moved = np.abs(after["y"] - before["y"]) > model["y"].figures.expected_rmsep / 2
    assert moved.any() or height == 0.05
    assert np.mean(moved & ~flagged(after)) < 0.01
    assert flagged(before).mean() < 0.08


def test_spikes_in_the_calibration_do_not_hide_later_ones_and_brightness_is_no_spike():
    x, y = mixtures(1, 120, p=200)
    x[np.arange(0, 80, 16), [20, 50, 90, 130, 170]] += 3
    model = calibrant.build(x[:80], y[:80], preprocess="snv", keep_outliers=True, **QUICK).model
    assert all("spike" in each for each in model.predict(x[80:] + (GRID[50] == GRID))["y_flags"])
    assert flagged(model.predict(3 * x[80:] + 1)).mean() < 0.1


def test_a_spike_that_is_repaired_or_outside_the_range_is_not_flagged():
    x, y = mixtures(1, 120, p=200)
    data, spiked = spectra_of(x[:80], y=y[:80]), x[80:] + 2 * (GRID[190] == GRID)
    for options in ({"preprocess": "despike+snv"}, {"ranges": [(1100, 1800)]}):
        model = calibrant.build(data, "y", **options, **QUICK).model
        found = model.predict(spiked)
        assert flagged(found).mean() < 0.15
        assert rms(found["y"] - model.predict(x[80:])["y"]) < model["y"].figures.expected_rmsep / 5


def test_raman_spikes_move_no_result_unflagged(shared):
    folder = shared / "spectra/fish_oil"
    model = calibrant.build(folder / "train.csv", "iodine", group="oil").model
    test = calibrant.read(folder / "test.csv").values
    usual = test[~flagged(model.predict(test), "iodine")][:1]
    found = model.predict(usual + np.ptp(usual) / 2 * np.eye(usual.size)[::3])
    assert flagged(found, "iodine").mean() > 0.99


def test_moist_soils_are_flagged(shared):
    model = calibrant.build(shared.parent / "faults/spectra/soil_dry.csv", "C").model
    moist = calibrant.read(shared.parent / "faults/spectra/soil_moist.csv")
    with pytest.warns(DataWarning, match="differ from the calibration's in the same way"):
        found = model.predict(moist)
    assert flagged(found, "C").mean() > 0.8
    assert flagged(model.predict(shared.parent / "faults/spectra/soil_dry.csv"), "C").mean() < 0.05


def test_an_unknown_band_is_flagged_alone_and_a_faint_one_in_a_set(recwarn):
    x, y = mixtures(1, 300, p=200)
    model, noise = calibrant.build(x[:100], y[:100], **QUICK).model, np.diff(x, 2).std() / 6**0.5
    recwarn.clear()
    usual = model.predict(x[100:])
    model.predict(x[100] + np.zeros((30, 1)))
    assert not recwarn
    assert all(
        "unknown band" in f for f in model.predict(x[100:110] + 20 * noise * WATER)["y_flags"]
    )
    with pytest.warns(DataWarning, match="in the same way, most near 1[34]"):
        faint = model.predict(x[100:] + 4 * noise * WATER * (np.arange(200) >= 30)[:, None])
    sharing = np.array(["shared departure" in flags for flags in faint["y_flags"]])
    assert sharing[:30].mean() < 0.1
    assert sharing[30:].mean() > 0.9
    widths = [np.median(each["y_upper"] - each["y_lower"]) for each in (usual, faint)]
    assert widths[1] > 1.1 * widths[0]


def test_epo_makes_a_model_blind_to_a_measured_interference(command, tmp_path):
    x, y = mixtures(1, 260, p=200)
    rng, shapes = np.random.default_rng(0), np.array([WATER, GRID * (x[0] - x[1])])
    moist = x + rng.uniform(0.2, 1, (260, 2)) @ shapes
    data = spectra_of(x[:60], y=y[:60])
    plain = calibrant.build(data, "y", preprocess="raw", **QUICK).model
    usual = rms(plain.predict(x[60:])["y"] - y[60:])
    assert rms(plain.predict(moist[60:])["y"] - y[60:]) > 2 * usual
    pure = replace(spectra_of(shapes), ids=("water", "heat"))
    for scans in (spectra_of(moist[:10]), pure):
        model = calibrant.build(data, "y", preprocess="raw", interference=scans, **QUICK).model
        model.save(tmp_path / "model.json")
        found = calibrant.load(tmp_path / "model.json").predict(moist[60:])
        assert "EPO (2 components)" in str(model["y"])
        assert rms(found["y"] - y[60:]) < 1.3 * usual
        assert flagged(found).mean() < 0.1
    with pytest.raises(DataError, match="do not differ"):
        calibrant.build(data, "y", interference=data, **QUICK)


def test_an_excluded_scan_is_no_part_of_the_interference():
    x, y = mixtures(1, 60, p=200)
    moist = spectra_of(x[:10] + np.outer(np.linspace(0.2, 1, 10), WATER))
    x[3] += np.random.default_rng(0).normal(0, 0.5, 200)
    options = {"preprocess": "raw", "interference": moist, "exclude": ["S003"]}
    model = calibrant.build(spectra_of(x, y=y), "y", **options, **QUICK).model
    assert "EPO (1 component)" in str(model["y"])


def test_a_content_is_never_negative_but_another_target_may_be():
    x, y = mixtures(1, 400)
    low = np.quantile(y, 0.2)
    rows, others = np.flatnonzero(y >= low)[:80], x[y < low]
    content = calibrant.build(x[rows], y[rows] - low, **QUICK).model.predict(others)
    assert content["y"].min() == content["y_lower"].min() == 0
    assert (content["y_upper"] > content["y"]).all()
    assert all("below" in flags for flags in np.array(content["y_flags"])[content["y"] == 0])
    for free in (
        calibrant.build(x[rows], y[rows] - low, allow_negative=True, **QUICK),
        calibrant.build(x[rows], y[rows] - low - 1, **QUICK),
    ):
        assert np.median(free.model.predict(others)["y"]) < 0


def test_blanks_are_not_below_the_range_of_a_calibration_with_blanks():
    rng = np.random.default_rng(0)
    y, pure = np.maximum(rng.normal(1, 2, 400), 0), rng.normal(size=(3, 40))
    y[-1] = -1
    x = np.c_[y, rng.normal(size=(400, 2))] @ pure + rng.normal(0, 0.3, (400, 40))
    found = calibrant.build(x[:80], y[:80], **QUICK).model.predict(x[80:])
    below = np.array(["below" in each for each in found["y_flags"]])
    assert below[y[80:] == 0].mean() < 0.03
    assert below[-1]


def many_sources(noise):
    rng = np.random.default_rng(0)
    amounts = rng.normal(size=(48, 14))
    x = amounts * 0.7 ** np.arange(14) @ rng.normal(size=(14, 60))
    y = amounts @ np.r_[3, 2, 2, np.full(11, 0.3)] + rng.normal(0, noise, 48)
    return calibrant.build(x, y, single=True, preprocess="raw")


def test_an_equation_has_more_factors_than_its_samples_bear_only_if_it_needs_them():
    assert many_sources(0.6).model["y"].figures.factors <= 7
    exact = many_sources(0)
    assert exact.expected_rmsep["y"] < 1e-6
    assert "48 samples usually bear only 7" in repr(exact)


def table(x, cells, path):
    frame = pd.DataFrame(x, columns=1100 + 4 * np.arange(x.shape[1]))
    frame.insert(0, "y", cells)
    frame.insert(0, "sample", [f"{path.stem}{row}" for row in range(len(x))])
    frame.to_csv(path, index=False)
    return path


@pytest.mark.parametrize("sign", "<>")
def test_bounds_count_in_the_fit_and_its_error(sign, tmp_path):
    x, y = mixtures(1, 600)
    limit = round(np.quantile(y, 0.35 if sign == "<" else 0.65), 1)
    hidden = y < limit if sign == "<" else y > limit
    cells = np.where(hidden, f"{sign}{limit}", y.astype(str))
    with pytest.warns(DataWarning, match=f"{hidden[:100].sum()} reference values are only a bound"):
        model = calibrant.build(table(x[:100], cells[:100], tmp_path / "a.csv"), "y", **QUICK).model
    full = calibrant.build(x[:100], y[:100], **QUICK).model
    errors, best = (each.predict(x[100:])["y"] - y[100:] for each in (model, full))
    assert model["y"].figures.samples >= 98
    assert rms(errors[hidden[100:]]) < 1.25 * rms(best[hidden[100:]])
    assert 0.75 < rms(errors) / model["y"].figures.expected_rmsep < 1.25


def test_bounds_count_in_an_array_in_the_verdict_and_in_the_builds_validation(tmp_path):
    x, y = mixtures(1, 100)
    limit = round(np.quantile(y, 0.2), 1)
    cells = np.where(y < limit, f"<{limit}", y.astype(str))
    cells[60 + y[60:].argmax()] = f"<{limit}"
    tested = table(x[60:], cells[60:], tmp_path / "b.csv")
    filed = calibrant.build(
        table(x[:60], cells[:60], tmp_path / "a.csv"), "y", validation=tested, **QUICK
    )
    assert "only a bound" in str(filed.verdict())
    checked = calibrant.validate(filed.model, tested).trials[0].spectra
    assert filed.builds[0].test.validation().rmse == pytest.approx(checked.rmse)
    given = calibrant.build(filed.data, {"z": cells[:60]}, **QUICK)
    assert given.expected_rmsep["z"] == pytest.approx(filed.expected_rmsep["y"])


def test_far_beyond_a_bound_a_prediction_is_flagged_and_its_interval_holds():
    x, y = saturating(0, np.random.default_rng(0).uniform(0, 6, 500))
    model = calibrant.build(spectra_of(x[:60]), {"y": np.where(y > 4, ">4", y)[:60]}, **QUICK).model
    beyond = y > 4.5
    found = model.predict(x[beyond])
    assert np.mean((found["y_lower"] <= y[beyond]) & (y[beyond] <= found["y_upper"])) > 0.9
    assert all("above reference range" in text for text in found["y_flags"])
    more = spectra_of(x[:90], y=np.where(y > 4, np.nan, y)[:90])
    updated = calibrant.update(model, more).targets["y"].calibration
    assert updated.uncertainty.beyond_bound == model["y"].uncertainty.beyond_bound
    more = replace(more, labels={"y": tuple(np.where(y > 4, ">4", y)[:90].tolist())})
    assert calibrant.update(model, more).targets["y"].calibration.figures.highest == 4


def test_bounds_do_not_make_noise_usable(tmp_path):
    x, y = mixtures(1, 60)[0], np.random.default_rng(0).uniform(0, 3, 60)
    assert not calibrant.build(table(x, np.where(y < 2, "<2", y), tmp_path / "a.csv"), "y").passed
    with pytest.raises(DataError, match="3 measured values beside its bounds"):
        calibrant.build(table(x, [2, 3, 4, *["<2"] * 57], tmp_path / "b.csv"), "y")


def test_a_validation_counts_a_broken_bound_and_passes_over_a_kept_one(tmp_path):
    x, y = mixtures(1, 140)
    model, cells = calibrant.build(x[:100], y[:100], **QUICK).model, y[100:].astype(str)
    cells[:2] = "<1", "<99"
    with pytest.warns(DataWarning, match="Predictions keep 1 of them"):
        result = calibrant.validate(model, table(x[100:], cells, tmp_path / "a.csv"))
    errors = np.delete(model.predict(x[100:])["y"] - np.r_[1, y[101:]], 1)
    assert result.trials[0].spectra.rmse == pytest.approx(rms(errors))


def test_a_target_that_only_one_sample_has_is_unusable():
    x = mixtures(0, 40)[0]  # One fold has nothing to fit, and so no factors.
    assert calibrant.build(x, np.eye(40)[22], families=["pls"], single=True).model is None
