import json
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import calibrant
from calibrant import DataError, DataWarning
from calibrant.tasks.example.instruments import FIRST
from calibrant.tasks.monitor.control_charts import WEIGHT, short_term_sd, smooth, smoothed_variance
from calibrant.tasks.monitor.error_charts import chart_errors
from calibrant.tasks.monitor.target_charts import FALSE_ALARMS
from tests.tasks.lab import checks, fresh_grain, model, training

MOVED = replace(FIRST, shift=3, baseline=0.02)


def charted(errors, samples=None):
    samples = np.arange(len(errors)) if samples is None else samples
    return chart_errors(np.asarray(errors), np.zeros(len(errors)), samples, 1.0)


def test_the_average_is_that_of_pandas():
    values = np.random.default_rng(0).normal(size=50)
    expected = pd.Series([0, *values]).ewm(alpha=WEIGHT, adjust=False).mean()[1:]
    assert smooth(values) == pytest.approx(expected.to_numpy())


@given(st.lists(st.integers(0, 5), min_size=1, max_size=40))
def test_the_variance_allows_for_repeated_samples(samples):
    weights = WEIGHT * (1 - WEIGHT) ** np.arange(len(samples))[::-1]
    exact = np.sum(np.bincount(samples, weights) ** 2)
    assert smoothed_variance(samples)[-1] == pytest.approx(max(exact, 1 / 9))


def test_short_term_sd_ignores_a_step_and_a_blunder():
    values = np.random.default_rng(0).normal(0, 2, 2000) + 50 * (np.arange(2000) > 700)
    values[100] = 1000
    assert short_term_sd(values)[0] == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize("count", [10, 30, 200])
def test_false_alarms_keep_to_the_stated_rate_however_long_the_record(count):
    runs = [charted(e) for e in np.random.default_rng(1).normal(size=(1000, count))]
    assert np.mean([bool(run.shift or run.scattered) for run in runs]) < FALSE_ALARMS


@pytest.mark.parametrize("before", [0, 30])
def test_a_shift_of_one_sep_is_mostly_caught_within_ten_checks(before):
    errors = np.random.default_rng(2).normal(size=(600, before + 10))
    errors[:, before:] += 1
    assert np.mean([charted(each).shift is not None for each in errors]) > 0.62


def test_check_samples_that_come_back_do_not_cry_wolf():
    rng, samples = np.random.default_rng(3), np.arange(60) % 3
    runs = [
        charted(rng.normal(size=3)[samples] + rng.normal(0, 0.1, 60), samples) for _ in range(300)
    ]
    assert np.mean([bool(run.shift or run.scattered) for run in runs]) < FALSE_ALARMS


def test_a_bias_that_moves_twice_is_corrected_from_its_latest_level():
    errors = np.random.default_rng(4).normal(size=80) + np.repeat([0, 3, 7], [20, 45, 15])
    shift = charted(errors).shift
    assert abs(shift.start - 65) <= 1
    assert shift.samples.bias == pytest.approx(7, abs=0.6)


def test_errors_of_exactly_zero_after_an_alarm_end_the_search_for_the_shift():
    assert charted([0.0] * 15 + [5, 5, 0, 0, 0]).shift.start == 15


def test_a_sound_model_is_mostly_left_alone_and_a_shifted_one_is_not():
    sep = model()["protein"].figures.expected_rmsep

    def share(bias, action):
        runs = (calibrant.monitor(model(), checks(seed=seed, bias=bias)) for seed in range(100))
        return np.mean([run.recommendation == action for run in runs])

    assert share(0, "leave") >= 0.9
    assert share(sep, "correct the bias") > 0.5


@pytest.mark.parametrize("sign", [1, -1])
def test_one_blunder_is_named_but_changes_nothing(sign):
    data = checks()
    protein = data.reference("protein") + sign * 30 * (np.arange(40) == 39)
    result = calibrant.monitor(model(), replace(data, references={"protein": protein}))
    assert (result.recommendation, result.verdict().status) == ("leave", "doubt")
    assert "simulated-check-040" in repr(result)


def test_a_correction_removes_the_bias_and_records_its_parent(tmp_path):
    result = calibrant.monitor(model(), checks(50, bias=0.6, last=20))
    assert result.recommendation == "correct the bias"
    assert result.summary()["targets"]["protein"]["shift"] == pytest.approx(0.6, abs=0.1)
    result.save(tmp_path)
    child = calibrant.load(tmp_path / "model.json")
    assert child.content.provenance.parent == model().fingerprint
    later = checks(200, seed=1, bias=0.6, last=200)
    old, new = model().predict(later), child.predict(later)
    assert abs(np.mean(new["protein"] - later.reference("protein"))) < 0.1
    assert np.all(new["protein_upper"] - new["protein"] > old["protein_upper"] - old["protein"])
    again = calibrant.monitor(child, checks(50, bias=0.6, last=20), since=date(2025, 1, 31))
    assert (again.recommendation, len(again.timeline.ids)) == ("leave", 20)


def test_too_few_samples_since_a_shift_give_no_correction():
    result = calibrant.monitor(model(), checks(bias=2, last=3))
    assert (result.recommendation, result.model) == ("correct the bias", None)
    assert "Measure 2 more" in repr(result)


def test_a_changed_instrument_calls_for_a_transfer_without_any_reference_value():
    data = checks(instrument=MOVED)
    result = calibrant.monitor(model(), replace(data, references={}))
    assert (result.recommendation, result.model) == ("transfer", None)
    assert "since simulated-check-031" in repr(result)
    assert calibrant.monitor(model(), data).model is None
    assert not calibrant.monitor(model(), checks(instrument=MOVED, bias=3), correct=True).model


def test_the_latest_spectra_are_named_if_outside_though_too_few_for_an_alarm():
    result = calibrant.monitor(model(), checks(12, last=3, instrument=replace(FIRST, noise=4e-4)))
    assert (result.recommendation, result.verdict().status) == ("leave", "doubt")
    assert "outside the calibration: simulated-check-012" in repr(result)


def test_a_faint_common_change_is_still_put_down_to_the_instrument():
    data = checks()
    ripple = 1.3e-4 * np.sin(data.axis / 7) * (np.arange(40) >= 25)[:, None]
    result = calibrant.monitor(model(), replace(data, values=data.values + ripple, references={}))
    assert result.recommendation == "transfer"


def test_new_kinds_of_sample_call_for_recalibration():
    data = checks()
    centres = np.random.default_rng(0).uniform(1200, 2400, (40, 1))
    foreign = 0.02 * np.exp(-(((data.axis - centres) / 15) ** 2)) * (np.arange(40) >= 28)[:, None]
    result = calibrant.monitor(model(), replace(data, values=data.values + foreign, references={}))
    assert result.recommendation == "recalibrate"


def test_wider_scatter_calls_for_recalibration():
    data = checks()
    protein = data.reference("protein") + np.random.default_rng(0).normal(0, 0.8, 40)
    result = calibrant.monitor(model(), replace(data, references={"protein": protein}))
    assert result.recommendation == "recalibrate"
    assert calibrant.monitor(
        model(), replace(data, references={"protein": protein}), sep=0.8
    ).passed


def test_a_creeping_residual_is_an_early_warning():
    grain = fresh_grain(0)
    samples = grain.draw(20)
    values = [grain.scan(samples, replace(FIRST, noise=noise), "").values for noise in (3e-5, 8e-5)]
    result = calibrant.monitor(model(), np.vstack(values), in_order=True)
    assert result.recommendation == "undecided"
    assert result.summary()["targets"]["protein"]["spectra_creeping"]


def test_rows_are_sorted_by_date_and_repeat_scans_count_once():
    data = checks(bias=0.6)
    shuffled = data.take(np.random.default_rng(0).permutation(80) // 2)
    one, other = (calibrant.monitor(model(), each).checks for each in (data, shuffled))
    assert other["sample"] == one["sample"]
    assert other["protein_ewma"] == pytest.approx(one["protein_ewma"])


def test_run_numbers_and_times_of_day_order_the_checks():
    data = checks(6)
    runs = replace(data, labels={}, references={**data.references, "run": [6, 5, 4, 3, 2, 1]})
    assert calibrant.monitor(model(), runs, date="run").timeline.ids == data.ids[::-1]
    assert calibrant.monitor(model(), runs, date="run", since=2).timeline.ids == data.ids[4::-1]
    times = tuple(f"2025-01-01 {hour}:00" for hour in range(10, 16))
    hourly = replace(data, ids=("QC",) * 6, labels={"date": times})
    assert calibrant.monitor(model(), hourly).timeline.dates == times


def test_bad_checks_are_refused_by_name():
    data = checks(6)
    slashed = replace(data, labels={"date": tuple(f"0{day}/03/2025" for day in range(1, 7))})
    with pytest.raises(DataError, match=r"'01/03/2025' could have.*`date_order"):
        calibrant.monitor(model(), slashed)
    assert calibrant.monitor(model(), slashed, date_order="mdy").timeline.dates[1] == "2025-02-03"
    with pytest.raises(DataError, match="no date for simulated-check-006"):
        calibrant.monitor(model(), replace(data, labels={"date": (*data.labels["date"][:5], "")}))
    with pytest.raises(DataError, match=r"3 checks \(simulated-check-001.*at least 5"):
        calibrant.monitor(model(), checks(3))
    with pytest.raises(DataError, match="no check since 2030"):
        calibrant.monitor(model(), data, since="2030-01-01")
    with pytest.raises(DataError, match="above 0"):
        calibrant.monitor(model(), data, sep=0)
    with pytest.warns(DataWarning, match="test little: simulated-train-001"):
        calibrant.monitor(model(), training())


def test_the_command_corrects_the_example_and_spares_the_model_in_use(command, tmp_path):
    assert command("example", "instruments", "--out", tmp_path).exit_code == 0
    model().save(tmp_path / "first.json")
    out, data = tmp_path / "watch", tmp_path / "checks.csv"
    done = command("monitor", tmp_path / "first.json", data, "--sep", "protein=0.17", "--out", out)
    assert done.exit_code == 3
    assert "Correct the bias of protein" in done.output
    summary = json.loads((out / "summary.json").read_text())
    assert summary["targets"]["protein"]["shift"] == pytest.approx(0.35, abs=0.1)
    assert "EWMA" in (out / "report.html").read_text()
    assert len(pd.read_csv(out / "checks.csv")) == 60
    refused = command("monitor", out / "model.json", data, "--out", out, "--force")
    assert (refused.exit_code, (out / "model.json").exists()) == (2, True)
    later = ("--since", "2025-04-12", "--out", tmp_path / "next")
    assert command("monitor", out / "model.json", data, *later).exit_code == 0
