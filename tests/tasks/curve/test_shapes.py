import json
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from calibrant.errors import DataError
from calibrant.tasks.curve.method import ShapeName
from calibrant.tasks.curve.run import fit_curve, quantify
from calibrant.tasks.curve.shapes import SHAPES
from tests.tasks.curve import sigmoids
from tests.tasks.curve.sigmoids import logistic

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.errors.DataWarning")

X = np.r_[0, sigmoids.LEVELS].repeat(2)
RISING, FALLING = (0.05, 1.1, 40, 2.5), (2.5, 1.1, 20, 0.1)
PLAIN = {"weights": "none", "replicates": "independent"}


def measured(coefficients, seed=0, cv=0.02):
    return logistic(X, *coefficients) * np.random.default_rng(seed).normal(1, cv, X.size)


def test_every_name_has_a_shape():
    assert {"auto", *SHAPES} == set(get_args(ShapeName))


@pytest.mark.parametrize(
    ("name", "coefficients"),
    [
        ("quadratic", (1, 2, -0.01)),
        ("response-factor", (3,)),
        ("log-log", (0.3, 0.8)),
        ("4pl", (*RISING, 1)),
        ("5pl", (*FALLING, 0.4)),
        ("5pl", (2, -0.8, 30, 0.1, 2.5)),
    ],
)
def test_a_shape_agrees_with_its_own_response(name, coefficients):
    shape, at, x = SHAPES[name], np.array(coefficients, float), np.array([0.5, 7, 60])
    steps = 1e-6 * np.eye(at.size)
    by_coefficient = [shape.response(at + h, x) - shape.response(at - h, x) for h in steps]
    np.testing.assert_allclose(shape.jacobian(at, x), np.transpose(by_coefficient) / 2e-6, 1e-5)
    slope = shape.slope(at, x)
    change = shape.change(at, x - 1e-5, shape.response(at, x - 1e-5), 2e-5)
    np.testing.assert_allclose(slope, change / 2e-5, 1e-6)
    np.testing.assert_allclose(shape.inverse(at, shape.response(at, x), np.sign(slope)), x)


@pytest.mark.parametrize("truth", [RISING, FALLING, (*RISING, 0.5), (*FALLING, 2)])
@pytest.mark.parametrize("weights", ["none", "1/y^2"])
def test_sigmoids_agree_with_scipy(truth, weights):
    y = measured(truth)
    sigma = y if weights == "1/y^2" else np.ones(y.size)
    options = PLAIN | {"weights": weights, "hill_sign": "positive"}
    curve = fit_curve(X, y, shape=f"{len(truth)}pl", **options)
    best, covariance = optimize.curve_fit(logistic, X, y, truth, sigma, xtol=1e-14, ftol=1e-14)
    np.testing.assert_allclose(curve.coefficients, best, 1e-4)
    np.testing.assert_allclose(curve.covariance, covariance, 2e-3)
    assert eval(curve.equation[4:].replace("^", "**"), {"x": 7}) == pytest.approx(curve.predict(7))

    def half_width(x, tail):
        g = optimize.approx_fprime(best, lambda p: logistic(x, *p))
        reading = curve.residual_sd * (logistic(x, *best) if weights == "1/y^2" else 1)
        return stats.t.isf(tail, X.size - best.size) * np.sqrt(reading**2 + g @ covariance @ g)

    found, lod = curve.inverse(1.0), curve.limits().lod
    for end in (found.lower, found.upper):
        assert abs(logistic(end, *best) - 1) == pytest.approx(half_width(end, 0.025), 1e-3)
    rise = abs(logistic(lod, *best) - best[0])
    assert rise == pytest.approx(half_width(0, 0.05) + half_width(lod, 0.05), 1e-3)


@pytest.mark.parametrize("fixed", [{"bottom": 0.1}, {"top": 2.5}, {"bottom": 0.1, "top": 2.5}])
@pytest.mark.parametrize("truth", [RISING, FALLING])
def test_an_asymptote_can_be_fixed(truth, fixed):
    y, ends = measured(truth), (0, 3) if truth is RISING else (3, 0)
    held = {
        place: fixed[end]
        for place, end in zip(ends, ("bottom", "top"), strict=True)
        if end in fixed
    }

    def partly(x, *free):
        rest = iter(free)
        return logistic(x, *(held[i] if i in held else next(rest) for i in range(4)))

    best, covariance = optimize.curve_fit(partly, X, y, np.delete(truth, list(held)))
    curve = fit_curve(X, y, shape="4pl", **PLAIN, **fixed)
    np.testing.assert_allclose(curve.coefficients, best, 1e-4)
    np.testing.assert_allclose(curve.standard_errors**2, covariance.diagonal(), 1e-3)


@given(st.integers(0, 99), st.integers(-12, 12), st.integers(-12, 12), st.sampled_from([-1, 1]))
def test_units_and_direction_only_rescale_a_sigmoid(seed, x_power, y_power, sign):
    y, per_x, per_y = measured(RISING, seed), 10.0**x_power, sign * 10.0**y_power
    usual, other = fit_curve(X, y).inverse(1), fit_curve(X * per_x, y * per_y).inverse(per_y)
    for name in ("value", "uncertainty", "lower", "upper"):
        assert getattr(other, name) / per_x == pytest.approx(getattr(usual, name), rel=1e-3)


@pytest.mark.parametrize("truth", [RISING, FALLING])
def test_a_response_beyond_an_asymptote_has_no_concentration(truth):
    curve = fit_curve(X, measured(truth), shape="4pl")
    for y, side in zip((0, 3) if truth is RISING else (3, 0), ("below", "above"), strict=True):
        found = curve.inverse(y)
        assert np.isnan(found.value)
        assert f"{side} range" in found.flags
    assert curve.inverse(curve.predict(0.001)).lower == 0


def test_the_working_range_ends_where_the_cv_is_20_percent():
    curve = fit_curve(X, measured(FALLING, cv=0.05), shape="4pl", **PLAIN)
    ends = [curve.figures["working_range_low"], curve.figures["working_range_high"]]
    for x in ends:
        assert curve.inverse(curve.predict(x)).uncertainty / x == pytest.approx(0.2, 0.01)
    assert any("working range" in flag for flag in curve.inverse(curve.predict(ends[0] / 2)).flags)
    assert not curve.inverse(curve.predict(20)).flags


@pytest.mark.parametrize(("truth", "noise"), [(RISING, "proportional"), (FALLING, "constant")])
def test_intervals_of_sigmoids_cover(truth, noise):
    assert sigmoids.coverage(truth, noise, 500, shape="4pl") == pytest.approx([95] * 5, abs=3)


@pytest.mark.parametrize("shape", ["4pl", "5pl"])
def test_varied_curves_converge(shape):
    table = sigmoids.varied(600, shape == "5pl").table()
    assert len(quantify(table, shape=shape, **PLAIN).curves) >= 597


def test_a_search_that_does_not_converge_says_so(monkeypatch):
    monkeypatch.setattr("calibrant.kernels.marquardt.MOST_STEPS", 1)
    with pytest.raises(DataError, match="did not converge"):
        fit_curve(X, measured(RISING), shape="4pl")


@pytest.mark.parametrize("shape", ["4pl", "5pl"])
def test_standards_that_reach_no_plateau_are_read_back(shape):
    curve = fit_curve(X, 0.1 + 0.002 * X, shape=shape, **PLAIN)
    assert curve.inverse(0.7).value == pytest.approx(300, 1e-3)
    assert "do not reach the asymptote" in repr(curve)


@pytest.mark.parametrize("shape", ["4pl", "5pl", "response-factor", "qpcr"])
def test_a_saved_method_gives_the_shape_and_the_results_again(shape, tmp_path):
    y = {"qpcr": 38 - 3.3 * np.log10(X + 1e-9), "response-factor": 2 * X}.get(
        shape, measured(RISING)
    )
    y = y * np.random.default_rng(1).normal(1, 0.005, y.size)
    table = {"x": [*X, np.nan], "y": [*y, y[9]]}
    first = quantify(table, shape=shape, rules="ich-q2")
    first.save(tmp_path / "out")
    again = quantify(table, method=tmp_path / "out" / "method.toml")
    assert again.curves["analyte"].model == first.curves["analyte"].model
    assert again.results["concentration"] == pytest.approx(first.results["concentration"], 1e-6)
    summary = json.loads((tmp_path / "out" / "summary.json").read_text(encoding="utf-8"))
    assert summary["analytes"]["analyte"]["shape"] == shape
    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert first.curves["analyte"].equation in report
    assert (
        quantify(table, method=tmp_path / "out" / "method.toml", degree=1).curves["analyte"].shape
        == "line"
    )


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([1, 2, 3], {"shape": "4pl"}, "at least 4 levels"),
        ([-1, 1, 2, 3, 4], {"shape": "4pl"}, "negative"),
        ([1, 2, 3], {"shape": "4pl", "through_origin": True}, "cannot go with"),
        ([1, 2, 3], {"shape": "line", "degree": 2}, "disagree"),
        ([1, 2, 3], {"bottom": 0}, "need the shape"),
        ([1, 2, 3], {"shape": "4pl", "bottom": 2, "top": 1}, "below"),
        ([1, 2, 3], {"shape": "cubic"}, "Choose from"),
    ],
)
def test_refusals(x, options, message):
    with pytest.raises(DataError, match=message):
        fit_curve(x, x, **options)


def injections(*rows):
    names, x, y = zip(*rows, strict=True)
    return {"sample": names, "x": np.array(x, float), "y": y}


def test_a_response_factor_is_the_mean_over_two_weighings():
    x, y = np.array([0.5, 0.5, 0.5, 0.51, 0.51]), np.array([1000, 1004, 998, 1052, 1049])
    curve = fit_curve(x, y)
    assert (curve.shape, curve.inverse(1100).flags) == ("response-factor", ())
    assert curve.inverse(1100).value == pytest.approx(1100 / np.mean(y / x))
    assert curve.evidence.rse_percent == pytest.approx(100 * stats.variation(y / x, ddof=1))
    assert [note.doubt for note in curve.notes if "weighings differ by 2.9 %" in note.text] == [
        True
    ]


def test_each_sample_is_read_from_the_standards_that_bracket_it():
    table = injections(
        *[("S", 1, 100), ("S", 1, 101), ("A", None, 90), ("S", 1, 100), ("B", None, 90)],
        *[("S", 1, 96), ("C", None, 90), ("D", None, 9)],
    )
    results = quantify(table).results
    assert results["concentration"] == pytest.approx([90 / (301 / 3), 90 / 98, 90 / 96, 9 / 96])
    assert list(results["flags"][:3]) == [
        *("", "its brackets differ by over 2 %", "standards on one side only")
    ]
    assert "far below" in results["flags"][3]
    assert quantify(table, brackets="all").results["concentration"][0] == pytest.approx(90 / 99.25)


def test_cycles_are_read_as_qpcr():
    x = 10.0 ** np.arange(1, 6).repeat(2)
    cq = 38 - np.log(x) / np.log(1.8) + np.tile([-0.05, 0.05], 5)
    names = [*map(str, x), "U", "U"]
    outcome = quantify(
        {"sample": names, "x": [*x, np.nan, np.nan], "Cq": [*cq, 25, 26]}, columns={"y": "Cq"}
    )
    curve, wells = outcome.curves["analyte"], 1.8 ** np.array([13, 12])
    assert curve.figures["efficiency_percent"] == pytest.approx(80)
    assert outcome.results["concentration"] == pytest.approx([wells.mean()])
    assert curve.inverse([25, 26]).value == pytest.approx(wells.mean())
    assert outcome.verdict().status == "doubt"


def reference(shared, name):
    folder = shared / "assays" / name
    about = json.loads((folder / "about.json").read_text(encoding="utf-8"))
    return pd.read_csv(folder / "data.csv"), about["expected"]


def test_dnase_against_r(shared):
    table, expected = reference(shared, "elisa_dnase_4pl")
    curve = fit_curve(table.conc, table.density, shape="4pl", **PLAIN)
    (a, b, c, d), (se_a, se_b, se_c, se_d) = curve.coefficients, curve.standard_errors
    values = [expected[name] for name in ("A", "B", "xmid", "scal", "sigma")]
    assert [a, d, np.log(c), 1 / b, curve.residual_sd] == pytest.approx(values, 1e-5)
    assert [se_a, se_d, se_c / c, se_b / b**2] == pytest.approx(expected["se"], 1e-5)
    for y, x in expected["inverse"].items():
        assert curve.inverse(float(y)).value == pytest.approx(x, 1e-6)


def test_rat43_against_nist(shared):
    table, expected = reference(shared, "nist_rat43")
    options = PLAIN | {"shape": "5pl", "bottom": 0}
    curve = fit_curve(np.exp(table.x), table.y, hill_sign="negative", **options)

    def as_nist(coefficients):
        a, b, c, g = coefficients
        return np.array([a, -b * np.log(c), -b, 1 / g])

    change = optimize.approx_fprime(curve.coefficients, as_nist, 1e-7)
    assert as_nist(curve.coefficients) == pytest.approx(expected["b"], 1e-5)
    assert np.diag(change @ curve.covariance @ change.T) ** 0.5 == pytest.approx(
        expected["sd"], 1e-4
    )
    assert curve.evidence.residual_ss == pytest.approx(expected["rss"], 1e-9)
    assert fit_curve(np.exp(table.x), table.y, **options).evidence.residual_ss < expected["rss"]


def test_qpcr_against_the_instrument(shared):
    table, expected = reference(shared, "qpcr_quantstudio")
    outcome = quantify(table, columns={"x": "Quantity", "y": "Cq"})
    (curve,) = outcome.curves.values()
    found = [*curve.coefficients, curve.evidence.r_squared, curve.figures["efficiency_percent"]]
    names = "intercept", "slope", "r2", "efficiency_percent"
    assert found == pytest.approx([expected[name] for name in names], 2e-5)
    results = dict(zip(outcome.results["sample"], outcome.results["concentration"], strict=True))
    # The instrument reads its wells with the slope and the intercept rounded as it prints them.
    for name, value in expected["mean_of_wells"].items():
        assert results[name] == pytest.approx(value, 2e-4)


def test_a_clean_no_template_control_has_no_flag():
    data = {
        "task": [*["standard"] * 5, "NTC", "NTC", "unknown"],
        "quantity": [1e2, 1e3, 1e4, 1e5, 1e6, None, None, None],
        "Cq": [31.6, 28.3, 25.02, 21.7, 18.35, "Undetermined", 36.5, "Undetermined"],
    }
    flags = ["", "below range", "no result: the response is 'Undetermined'"]
    assert list(quantify(data).results["flags"]) == flags


@pytest.mark.parametrize("power", [0.8, -0.5])
def test_a_log_log_line_is_the_regression_of_the_logarithms(power, tmp_path):
    x = X[2:]
    y = 3 * x**power * np.random.default_rng(0).normal(1, 0.02, x.size)
    curve = fit_curve([0, *x], [0.1, *y], shape="log-log", replicates="independent")
    line = stats.linregress(np.log10(x), np.log10(y))
    np.testing.assert_allclose(curve.coefficients, [line.intercept, line.slope])
    np.testing.assert_allclose(curve.standard_errors, [line.intercept_stderr, line.stderr], 0.03)
    assert curve.inverse(curve.predict(30)).value == pytest.approx(30)
    table = {"x": [*x, None, None], "y": [*y, y[5], -1]}
    first = quantify(table, shape="log-log", stock_uncertainty=1)
    first.save(tmp_path)
    assert "no result" in first.results["flags"][1]
    again = quantify(table, method=tmp_path / "method.toml")
    assert again.results["upper"][0] == first.results["upper"][0]
    with pytest.raises(DataError, match="fit another shape"):
        fit_curve(x, y - y[5], shape="log-log")


def test_intervals_of_a_log_log_line_cover():
    x, size = np.array([1, 3, 10, 30, 100, 300, 1000, 2, 500]), 1500
    y = 2 * x**0.8 * np.random.default_rng(0).lognormal(0, 0.08, (size, x.size))
    known = np.tile([*x[:-2], np.nan, np.nan], size)
    table = {"analyte": np.arange(size).repeat(x.size), "x": known, "y": y.ravel()}
    found, truth = quantify(table, shape="log-log").results, np.tile(x[-2:], size)
    assert 0.935 < ((found["lower"] < truth) & (truth < found["upper"])).mean() < 0.965


def test_a_log_log_lines_deleted_residuals_are_those_of_the_logarithms():
    from statsmodels.api import OLS, add_constant

    x = 5 * 2.0 ** np.arange(7)
    y = x**1.6 * np.exp([-0.058, 0.023, 0.035, 0.026, 0.01, -0.009, -0.028])
    expected = OLS(np.log(y), add_constant(np.log(x))).fit().get_influence()
    found = fit_curve(x, y, shape="log-log").evidence.deleted_residuals
    np.testing.assert_allclose(found, expected.resid_studentized_external, 0.1, 0.05)
