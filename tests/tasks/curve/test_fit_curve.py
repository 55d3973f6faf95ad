from unittest import mock

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from calibrant.errors import DataError, DataWarning
from calibrant.options import options_of
from calibrant.tasks.curve.method import SETTINGS
from calibrant.tasks.curve.options import CurveOptions, QuantifyOptions
from calibrant.tasks.curve.run import fit_curve, quantify
from calibrant.tasks.linearity.run import nonlinearity

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.errors.DataWarning")

TAKEN = [4.0, 8.0, 12.5, 16.0, 20.0, 25.0, 31.0, 36.0, 40.0, 40.0]
FOUND = [3.7, 7.8, 12.1, 15.6, 19.8, 24.5, 31.1, 35.5, 39.4, 39.5]
X = np.array([1.0, 2, 5, 10, 20, 50, 100, 200])
FIVE = [1, 2, 3, 4, 5]


def noisy(seed=0, bend=0.0):
    return 0.3 + (2 * X - bend * X**2) * (1 + 0.02 * np.random.default_rng(seed).normal(size=8))


def test_calcium_oxide():
    curve = fit_curve(TAKEN, FOUND, degree=1, weights="none", replicates="independent")
    e = curve.evidence
    assert (curve.coefficients[0], curve.residual_sd) == pytest.approx((-0.2281, 0.2067), abs=5e-5)
    assert (e.intercept_t, e.intercept_f) == pytest.approx((-1.654740, 2.738163), abs=1e-6)
    assert (e.unit_slope_t, e.joint_f, e.joint_p) == pytest.approx(
        (-1.004591, 14.837423, 0.002033), abs=1e-6
    )
    peer = sm.OLS(FOUND, sm.add_constant(TAKEN)).fit()
    np.testing.assert_allclose(e.deleted_residuals, peer.get_influence().resid_studentized_external)
    assert e.regression_f == pytest.approx(peer.fvalue)


@pytest.mark.parametrize("degree", [1, 2])
def test_a_weighted_interval_uses_the_weight_at_each_concentration(degree):
    y = noisy(bend=0.002)
    curve = fit_curve(X, y, degree=degree, weights="1/x^2")
    peer = sm.WLS(y, np.vander(X, degree + 1, True), X**-2).fit()

    def edge(x, side):
        at = peer.get_prediction(np.vander([x], degree + 1, True), weights=np.array([x**-2]))
        return at.conf_int(obs=True)[0, side] - 60

    found = curve.inverse(60)
    expected = [optimize.brentq(edge, 5, 100, (side,)) for side in (1, 0)]
    assert [found.lower, found.upper] == pytest.approx(expected, rel=1e-8)
    line, square = (sm.WLS(y, np.vander(X, size), X**-2).fit() for size in (2, 3))
    assert curve.evidence.mandel_f == pytest.approx(square.compare_f_test(line)[0])


@given(
    st.integers(0, 999),
    st.sampled_from([0.01, 0.2, 0.6]),
    st.sampled_from(["none", "1/x^2", "1/y^2", "two-component"]),
    st.sampled_from([-5, 0.5, 30, 900]),
)
def test_the_closed_form_of_a_line_agrees_with_the_search(seed, cv, weights, reading):
    y = np.abs(2 * X * (1 + cv * np.random.default_rng(seed).normal(size=8)))
    noise = {"sd0": 1, "k": cv} if weights == "two-component" else {}

    def answers():
        curve = fit_curve(X, y, degree=1, weights=weights, **noise)
        found, limits = curve.inverse(reading), curve.limits()
        return [found.lower, found.upper, limits.lod, limits.loq]

    closed = answers()
    with mock.patch("calibrant.tasks.curve.band_limits._is_hyperbola", return_value=False):
        assert closed == pytest.approx(answers(), rel=1e-6, nan_ok=True)


def test_the_advice_gives_the_error_sums_of_the_declared_weights():
    for weights, total in fit_curve(X, noisy(), degree=1).weight_errors.items():
        declared = fit_curve(X, noisy(), degree=1, weights=weights)
        assert total == pytest.approx(declared.evidence.sum_abs_re_percent)


@pytest.mark.parametrize(("weights", "end"), [("none", "top"), ("1/x^2", "lowest")])
def test_a_serial_dilution_names_the_end_with_the_leverage(weights, end):
    assert f"the {end} level's leverage is 0." in repr(fit_curve(X, noisy(), weights=weights))


def test_a_curve_reports_itself(tmp_path):
    curve = fit_curve(X, noisy(), blanks=[0.2, 0.4, 0.3])
    curve.report(tmp_path / "curve.html")
    assert curve.equation in (tmp_path / "curve.html").read_text(encoding="utf-8")
    assert curve.equation in curve._repr_html_()


def test_a_weak_slope_is_unbounded():
    found = fit_curve(FIVE, [1, 5, 2, 8, 3]).inverse([100])
    assert found.upper == np.inf
    assert "interval unbounded" in found.flags


def test_a_negative_intercept_does_not_change_the_limits():
    y = np.array([0.5, 2.6, 4.4, 6.5, 8.5])
    limits, shifted = (fit_curve(FIVE, y + shift, weights="none").limits() for shift in (0, 10))
    assert 0 < limits.critical_value < limits.lod < limits.loq
    assert (limits.lod, limits.loq) == pytest.approx((shifted.lod, shifted.loq))
    t = stats.t.ppf(0.95, 3)
    assert stats.nct.cdf(t, 3, limits.lod_iso_11843 / limits.critical_value * t) == pytest.approx(
        0.05
    )


def test_an_exact_quadratic_is_found_and_inverted():
    x = np.arange(1.0, 13)
    curve = fit_curve(x, x + 0.1 * x**2)
    assert (curve.degree, curve.inverse([20]).value) == (2, pytest.approx(10))
    assert "turning point" in curve.inverse([-50]).flags[0]
    assert fit_curve(x, 0.1 * x + 0.3).degree == 1


@given(st.integers(0, 99), st.integers(-12, 12), st.integers(-12, 12), st.sampled_from([-1, 1]))
def test_units_and_direction_only_rescale(seed, x_power, y_power, sign):
    y, per_x, per_y = noisy(seed), 10.0**x_power, sign * 10.0**y_power
    usual, other = fit_curve(X, y).inverse(9), fit_curve(X * per_x, y * per_y).inverse(9 * per_y)
    for name in ("value", "uncertainty", "lower", "upper"):
        assert getattr(other, name) / per_x == pytest.approx(getattr(usual, name), rel=1e-5)


def test_the_printed_equation_reproduces_the_curve():
    curve = fit_curve(X, noisy(bend=0.003), degree=2)
    assert eval(curve.equation[4:].replace("^", "**"), {"x": 7.0}) == pytest.approx(
        curve.predict(7)
    )
    assert curve.equation in repr(curve)


def test_repeats_are_averaged_unless_independent():
    x, y = X.repeat(2), np.column_stack([noisy(1), noisy(2)]).ravel()
    with pytest.warns(DataWarning, match="averaged"):
        assert fit_curve(x, y, degree=1).df == 6
    assert fit_curve(x, y, degree=1, replicates="independent").df == 14
    assert fit_curve(x, y, degree=1, preparations=[0, 1] + [2] * 14).df == 7


def test_the_two_component_noise_is_estimated():
    x = np.geomspace(0.1, 1000, 2000)
    y = x + np.hypot(0.5, 0.04 * x) * np.random.default_rng(0).normal(size=x.size)
    assert fit_curve(x, y, weights="two-component").two_component == pytest.approx((0.5, 0.04), 0.1)


def test_three_points_give_one_two_component_curve_in_any_unit():
    x, y = np.array([1.0, 5, 9]), np.array([3.1, 10.8, 19.2])
    values = [
        fit_curve(x, y * u, weights="two-component").inverse(4 * u).value for u in range(1, 9)
    ]
    assert values == pytest.approx([values[0]] * 8)


def test_zero_and_the_weights():
    x, y = [0, *X], [0.31, *noisy()]
    with pytest.warns(DataWarning, match="undefined at zero"):
        curve = fit_curve(x, y, weights="1/x")
    assert curve.n == 8
    assert np.isnan(curve.limits().lod)
    assert "no interval: the weight is undefined here" in curve.inverse(-5).flags
    assert fit_curve(x, y).weights == "two-component"
    with pytest.warns(DataWarning, match="Was it measured"):
        fit_curve(x, [0, *noisy()])


def test_two_points_give_a_value_without_an_interval():
    found = fit_curve([1, 2], [3, 5]).inverse(4)
    assert (found.value, found.flags) == (pytest.approx(1.5), ("no interval: too few standards",))


def test_log_x_and_x_on_y():
    y = 30 - 3.3 * np.log10(X) + noisy() / X / 10
    found = fit_curve(X, y, log_x=True, degree=1, weights="none").inverse(26)
    plain = fit_curve(np.log10(X), y, degree=1, weights="none")
    assert np.log10(found.lower) == pytest.approx(plain.inverse(26).lower)
    assert plain.x_on_y(26) == pytest.approx(np.polyval(np.polyfit(y, np.log10(X), 1), 26))


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([1, 1, 1], [1, 2, 3], {"shape": "line"}, "same concentration"),
        (FIVE, [2] * 5, {}, "same response"),
        ([1, 2], [1, 2], {"degree": 2}, "at least 3 levels"),
        (FIVE, [1, 2], {}, "one of each"),
        (FIVE, [1, 2, "n.d.", 4, 5], {}, "must be numbers"),
        (FIVE, [0, 1, 2, 3, 4], {"weights": "1/y"}, "undefined"),
        (FIVE, [1, 4, 5, 4, 2], {"degree": 2}, "turning point"),
        (FIVE, [1, 2, 3, 2, 1], {"degree": 1, "weights": "none"}, "no slope"),
        (FIVE, FIVE, {"weights": "1/z"}, "Use one of"),
        (FIVE, FIVE, {"weights": FIVE, "sd": FIVE}, "not both"),
        (FIVE, FIVE, {"preparations": 2}, "label for each"),
        (FIVE, FIVE, {"weights": "sd"}, "needs an SD"),
        (FIVE, FIVE, {"weights": "1/x", "standard_addition": True}, "unspiked"),
        (FIVE, [11, 12.1, 13, 14.1, 15], {"through_origin": "if-justified"}, "significant"),
        (FIVE, [1e200, 2, 3, 4, 5], {}, "other units"),
    ],
)
def test_refusals(x, y, options, message):
    with pytest.raises(DataError, match=message):
        fit_curve(x, y, **options)


def test_every_setting_of_a_method_is_a_keyword():
    assert (
        set(options_of(CurveOptions)) <= {"method", *SETTINGS} <= set(options_of(QuantifyOptions))
    )
    curve = fit_curve([0, *X], [0.31, *noisy()], zero_standards="blank", loq_factor=5)
    assert (curve.n, curve.method.loq_factor) == (8, 5)
    assert fit_curve(X, noisy(), analytes={"analyte": {"degree": 2}}).degree == 2


@pytest.mark.parametrize("weights", ["none", "1/x^2"])
def test_the_curve_and_the_test_of_linearity_give_one_mandel_test(weights):
    y = noisy(bend=0.002)
    evidence = fit_curve(X, y, degree=1, weights=weights).evidence
    square = nonlinearity(X, y, weights=weights).terms[1]
    assert (evidence.mandel_f, evidence.mandel_p) == pytest.approx((square.t**2, square.p_value))


@pytest.mark.filterwarnings("ignore::calibrant.errors.DataWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"degree": 1, "weights": "1/x^2"},
        {"degree": 1, "weights": "none"},
        {"degree": 2, "weights": "1/y"},
        {"shape": "4pl"},
        {"shape": "log-log"},
    ],
)
def test_one_reading_gives_what_a_table_of_readings_does(options):
    x = np.geomspace(1, 100, 8)
    y = 900 * x / (x + 300) * np.random.default_rng(0).normal(1, 0.02, x.size)
    readings = [-5.0, 0.5, 40.0, 400.0, 5000.0]
    table = {"x": [*x, *[None] * len(readings)], "y": [*y, *readings]}
    results, curve = quantify(table, **options).results, fit_curve(x, y, **options)
    assert not results["concentration"].flags.writeable
    for row, reading in enumerate(readings):
        one = curve.inverse(reading)
        expected = [results[name][row] for name in ("concentration", "lower", "upper")]
        assert [one.value, one.lower, one.upper] == pytest.approx(expected, nan_ok=True)
        flags = set(results["flags"][row].split("; ")) - {"", "the standards are not linear"}
        assert set(one.flags) == flags
