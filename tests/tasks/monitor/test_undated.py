"""No time is read into the order of rows, and no correction into flagged spectra."""

from dataclasses import replace

import numpy as np
import pytest

import calibrant
from calibrant.tasks.monitor.error_charts import pool_errors
from calibrant.tasks.monitor.target_charts import FALSE_ALARMS
from tests.tasks import lab


def undated(spectra):
    return replace(spectra, labels={})


def test_the_order_of_undated_rows_changes_nothing():
    spectra = undated(lab.checks(40, bias=0.5, last=40))
    errors = lab.model().predict(spectra)["protein"] - spectra.reference("protein")
    first, second = (
        calibrant.monitor(lab.model(), spectra.take(np.argsort(sign * errors))) for sign in (1, -1)
    )
    assert first.verdict().details == second.verdict().details
    assert first.recommendation == "correct the bias"
    figures = first.summary()["targets"]["protein"]
    assert figures["shift"] == pytest.approx(errors.mean())
    assert figures["shift_since"] is None
    assert "EWMA" not in first.page().html()


def test_undated_checks_cannot_clear_a_model_unless_their_order_is_declared():
    spectra = undated(lab.checks(40))
    result = calibrant.monitor(lab.model(), spectra)
    assert (result.recommendation, result.verdict().status) == ("undecided", "doubt")
    assert calibrant.monitor(lab.model(), spectra, in_order=True).recommendation == "leave"


@pytest.mark.parametrize("count", [10, 200])
def test_false_alarms_of_undated_checks_are_as_stated(count):
    rng, alarms = np.random.default_rng(count), []
    for _ in range(400):
        errors = rng.normal(rng.normal(0, 0.1), 1, count)
        sep, flagged = np.sqrt(rng.chisquare(100) / 100), np.zeros(count, bool)
        chart = pool_errors(
            errors, 0 * errors, np.arange(count), sep, built_on=100, flagged=flagged
        )
        alarms.append(bool(chart.shift) or chart.scattered)
    assert np.mean(alarms) <= FALSE_ALARMS


def with_a_band(spectra, rows):
    band = 0.05 * np.exp(-(((np.arange(spectra.axis.size) - 40) / 3) ** 2))
    values = spectra.values.copy()
    values[rows] += band
    return replace(spectra, values=values)


@pytest.mark.parametrize("in_order", [False, True])
def test_no_correction_is_fitted_to_flagged_spectra(in_order):
    spectra = with_a_band(undated(lab.checks(30, bias=1.0, last=30)), slice(None))
    result = calibrant.monitor(lab.model(), spectra, correct=True, in_order=in_order)
    assert result.recommendation == "transfer"
    assert result.model is None


def test_a_correction_rests_on_the_spectra_that_are_not_flagged():
    spectra = with_a_band(undated(lab.checks(40, bias=0.5, last=40)), slice(0, None, 8))
    predicted = lab.model().predict(spectra)
    inside = np.array(["residual" not in flags for flags in predicted["protein_flags"]])
    errors = predicted["protein"] - spectra.reference("protein")
    corrected = calibrant.monitor(lab.model(), spectra, correct=True).model
    assert inside.sum() == 35
    moved = predicted["protein"] - corrected.predict(spectra)["protein"]
    assert moved[0] == pytest.approx(errors[inside].mean())
