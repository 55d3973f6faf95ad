import numpy as np
import pytest

from calibrant.tasks.curve.run import fit_curve, quantify
from calibrant.tasks.linearity.run import nonlinearity
from tests.tasks.curve import sigmoids, simulation

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.errors.DataWarning")

X = 2.0 ** np.arange(10)


def hooked(x):
    return 0.05 + 3 * x / (x + 12) / (1 + (x / 400) ** 2)


def shapes(outcome):
    return np.array([curve.shape for curve in outcome.curves.values()])


@pytest.mark.parametrize("curve", [(0.05, 1.1, 40, 2.5), (2.5, 1.1, 20, 0.1), (0.05, 1, 300, 3)])
def test_sigmoids_are_recognised(curve):
    outcome = quantify(sigmoids.plates(curve, "two-component", 100).table())
    assert (shapes(outcome) == "4pl").sum() >= 97
    assert sum(curve.hooked.any() for curve in outcome.curves.values()) <= 2


@pytest.mark.parametrize("levels", [np.arange(1, 9), X, np.geomspace(1, 1000, 6)])
@pytest.mark.parametrize("noise", [lambda x, _: 0.15 * x, lambda x, _: 0.04 * x.max() + 0 * x])
def test_noisy_lines_are_not(levels, noise):
    assert (shapes(simulation.simulate(levels, [], noise, 300)) == "4pl").mean() <= 0.015


def test_each_analyte_of_a_batch_gets_its_own_shape():
    y = [2 * X + np.cos(X), sigmoids.logistic(X, 0.1, 1, 30, 2), 50 + np.cos(X)]
    table = {
        "analyte": np.repeat(["a", "b", "c"], 11).tolist(),
        "x": np.r_[X, np.nan, X, np.nan, np.full(10, 5), np.nan],
        "y": np.r_[y[0], 60, y[1], 1.05, y[2], 50],
    }
    outcome = quantify(table)
    assert shapes(outcome).tolist() == ["line", "4pl", "response-factor"]
    assert outcome.results["concentration"] == pytest.approx([30, 30, 5], 0.02)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_hook_is_left_out_and_flags_the_samples_that_it_reaches(sign):
    y = sign * hooked(np.r_[X, 3, 30])
    outcome = quantify({"x": [*X, np.nan, np.nan], "y": y})
    # The hook already lowers the last standards that are kept.
    assert outcome.results["concentration"] == pytest.approx([3, 30], 0.05)
    assert ["hook" in flags for flags in outcome.results["flags"]] == [False, True]
    assert list(outcome.standards["use"]) == ["fitted"] * 8 + ["beyond the hook"] * 2
    assert outcome.verdict().status == "doubt"


@pytest.mark.parametrize("place", [-1, -2, -3])
@pytest.mark.parametrize("factor", [0.1, 5])
def test_one_wrong_standard_is_no_hook_and_no_sigmoid(place, factor):
    y = X * np.random.default_rng(0).normal(1, 0.02, X.size)
    y[place] *= factor
    curve = fit_curve(X, y)
    assert curve.used.all()
    assert curve.shape != "4pl"


def test_a_method_of_format_1_fits_a_polynomial_to_every_standard(tmp_path):
    (tmp_path / "old.toml").write_text("format_version = 1\nweights = 'none'", encoding="utf-8")
    curve = fit_curve(X, hooked(X), method=tmp_path / "old.toml")
    assert curve.coefficients == pytest.approx(np.polyfit(X, hooked(X), 1)[::-1])
    assert "a hook" in repr(curve)


def test_a_hint_of_curvature_is_not_denied():
    x = np.arange(1.0, 9)
    curve = fit_curve(x, x - 0.015 * x**2 + 0.04 * (-1) ** x, weights="none")
    assert 0.01 < curve.evidence.mandel_p < 0.05
    assert "hint at curvature" in curve.reasons[0]


def test_only_data_that_fall_again_are_said_to_turn_back():
    y = 1 - np.exp(-np.arange(12) / 2)
    assert "turn back" not in repr(fit_curve(np.arange(12), y, shape="line-or-quadratic"))
    assert not nonlinearity(np.arange(12), y).turns_back
    assert nonlinearity(np.arange(12), np.sin(np.arange(12) / 4)).turns_back


def test_an_open_interval_on_a_log_axis_ends_at_zero():
    found = fit_curve([1, 10, 100, 1000, 1e4], [1, 5, 2, 8, 3], log_x=True).inverse(4)
    assert (found.lower, found.upper) == (0, np.inf)


def test_a_recognised_sigmoid_gives_what_a_declared_one_does():
    table = sigmoids.plates((0.05, 1.1, 40, 2.5), "proportional", 12, [5, 200]).table()
    found, declared = (quantify(table, shape=shape).results for shape in ("auto", "4pl"))
    np.testing.assert_allclose(found["upper"], declared["upper"], 1e-9)
