import json
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

import calibrant
from calibrant.crossval.folds import link
from calibrant.kernels.partition import Partition
from calibrant.kernels.pca import fit_pcr
from calibrant.kernels.pls import fit_pls
from calibrant.kernels.pls_costs import quickest_route
from calibrant.kernels.pls_folds import cross_validate_pls
from tests.crossval import plain

ROUTES = ["rows", "gram", "fold_products", "total_products", "principal_axes"]
R_FILES = [
    *(
        f"{s}_{m}{z}"
        for s in ("gasoline", "tecator")
        for m in ("plsr", "pcr")
        for z in ("", "_scaled")
    ),
    "tecator_pls2",
]


def assert_exact(predicted, expected, y):
    assert np.abs(predicted.reshape(expected.shape) - expected).max() < 1e-6 * y.std(axis=0).min()


def by_route(route, x, y, labels, count, **options):
    y = y.reshape(len(y), -1)
    return cross_validate_pls(x, y, Partition(labels), count, route=route, **options)


def awkward(case):
    rng = np.random.default_rng(3)
    x, amounts = plain.bands(90, 40)
    y, labels, count = amounts[:, 0], np.arange(90) % 7, 20
    match case:
        case "unequal folds":
            labels = np.repeat(np.arange(8), [1, 1, 2, 9, 10, 11, 16, 40])
        case "leave-one-out":
            labels = np.arange(90)
        case "large offsets":
            x, y = x + 1e5, y + 1e5
        case "three responses":
            y = amounts[:, :3]
        case "rank-deficient":
            x, count = rng.normal(size=(90, 9)) @ rng.normal(size=(9, 120)), 9
        case "converges early":
            x, count = rng.normal(size=(400, 25)), 20
            y, labels = x[:, 0] + rng.normal(size=400), np.arange(400) % 5
        case "duplicate rows":
            x[45:], y[45:] = x[:45], y[:45]
        case "wide, leave-one-out":
            (x, amounts), labels = plain.bands(30, 70), np.arange(30)
            y = amounts[:, 0]
        case "wide, with duplicates":
            (x, amounts), labels = plain.bands(40, 70), np.arange(40)
            x[30:], y = x[:10], amounts[:, 0]
        case "one wild row":
            x[5] += 1e5 * rng.random(40)
    return x, y, labels, count


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "case",
    [
        "unequal folds",
        "leave-one-out",
        "large offsets",
        "three responses",
        "rank-deficient",
        "converges early",
        "duplicate rows",
        "wide, leave-one-out",
        "wide, with duplicates",
        "one wild row",
    ],
)
def test_every_route_agrees_with_nipals(route, case):
    x, y, labels, count = awkward(case)
    expected = plain.fold_by_fold(plain.nipals, x, y, labels, count)
    usual = np.arange(len(x)) != 5 if case == "one wild row" else slice(None)
    assert_exact(by_route(route, x, y, labels, count)[0][:, usual], expected[:, usual], y)


@pytest.mark.parametrize("route", ["rows", "fold_products", "total_products"])
@pytest.mark.parametrize(
    "case", ["unequal folds", "leave-one-out", "large offsets", "three responses"]
)
def test_scaling_is_refitted_in_each_fold(route, case):
    x, y, labels, count = awkward(case)
    expected = plain.fold_by_fold(plain.nipals, x, y, labels, count, scale=True)
    assert_exact(by_route(route, x, y, labels, count, scale=True)[0], expected, y)


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_is_exact_on_ill_conditioned_real_spectra(route, examples):
    meat = calibrant.read(examples / "tecator" / "train.csv")
    x, y, labels = meat.values, meat.reference("fat"), np.arange(len(meat)) % 10
    expected = plain.fold_by_fold(plain.nipals, x, y, labels, 20)
    assert_exact(by_route(route, x, y, labels, 20)[0], expected, y)


@pytest.mark.parametrize("route", ["rows", "gram", "total_products"])
@pytest.mark.parametrize("matrix_first", [False, True])
def test_either_order_of_products_is_exact(route, matrix_first, monkeypatch):
    monkeypatch.setattr("calibrant.kernels.pls._LARGE", 0)
    monkeypatch.setattr("calibrant.kernels.pls.prefers_matrix_first", lambda: matrix_first)
    (x, y), labels = plain.bands(40, 30), np.arange(40) % 5
    expected = plain.fold_by_fold(plain.nipals, x, y, labels, 6)
    assert_exact(by_route(route, x, y, labels, 6)[0], expected, y)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("noise", [0, 1])
def test_every_route_stops_at_the_rank(route, noise):
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(30, 2))
    x, y = sources @ rng.normal(size=(2, 12)) + 5, sources @ [1, 2] + noise * rng.normal(size=30)
    predicted, supported = by_route(route, x, y, np.arange(30) % 5, 6)
    assert supported == 2
    assert_exact(predicted[5], plain.fold_by_fold(plain.nipals, x, y, np.arange(30) % 5, 2)[1], y)


@pytest.mark.parametrize("method", ["pls", "pcr", "stepwise"])
@pytest.mark.parametrize("folds", [5, "loo"])
def test_six_factors_of_rank_two_data_stop_and_say_so(method, folds):
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(30, 2)) @ rng.normal(size=(2, 50)), rng.normal(size=30)
    with pytest.warns(calibrant.DataWarning, match="rank: only 2 factors of the 6"):
        result = calibrant.cross_validate(x, y, method=method, max_components=6, folds=folds)
    assert result.predicted.shape == (6, 30)
    np.testing.assert_array_equal(result.predicted[5], result.predicted[1])


@given(
    n=st.integers(8, 60),
    p=st.integers(3, 60),
    folds=st.integers(2, 60),
    method=st.sampled_from(["pls", "pcr", "ridge"]),
    responses=st.integers(1, 2),
    scale=st.booleans(),
    unit=st.sampled_from([1e-9, 1.0, 1e9]),
)
def test_any_shape_agrees_with_the_plain_fit(n, p, folds, method, responses, scale, unit):
    rng = np.random.default_rng(n * p)
    x, y = unit * (rng.normal(size=(n, p)) + 3), rng.normal(size=(n, responses))
    labels = rng.permutation(n) % min(folds, n)
    count = min(6, p, n - np.bincount(labels).max() - 1)
    penalties = np.array([1e-3, 1, 30]) * (1 if scale else unit**2)
    result = calibrant.cross_validate(
        x, y, method=method, max_components=count, folds=labels, scale=scale, penalties=penalties
    )
    fit = {"pls": plain.nipals, "pcr": plain.pcr, "ridge": plain.ridge}[method]
    settings = penalties if method == "ridge" else count
    assert_exact(result.predicted, plain.fold_by_fold(fit, x, y, labels, settings, scale), y)


@pytest.mark.parametrize("method", ["pcr", "ridge"])
@pytest.mark.parametrize(("rows", "folds"), [(172, 172), (172, 3), (60, 60), (60, 7)])
def test_pcr_and_ridge_are_exact_on_real_spectra(method, rows, folds, examples):
    meat = calibrant.read(examples / "tecator" / "train.csv")
    x, y, labels = meat.values[:rows], meat.reference("fat")[:rows], np.arange(rows) % folds
    penalties = np.array([1e-8, 1e-4, 1.0])
    result = calibrant.cross_validate(x, y, method=method, folds=labels, penalties=penalties)
    fit, settings = (plain.pcr, 20) if method == "pcr" else (plain.ridge, penalties)
    assert_exact(result.predicted, plain.fold_by_fold(fit, x, y, labels, settings), y)


def test_leave_one_out_pcr_copes_with_a_row_at_the_mean():
    x, amounts = plain.bands(15, 8)
    x = np.vstack([x - x.mean(0), np.zeros(8)])
    y, labels = np.append(amounts[:, 0], 0.3), np.arange(16)
    result = calibrant.cross_validate(x, y, method="pcr", max_components=8, folds=labels)
    assert_exact(result.predicted, plain.fold_by_fold(plain.pcr, x, y, labels, 8), y)


def test_stepwise_selects_inside_the_folds():
    x, amounts = plain.bands(40, 25, noise=0.02)
    y, labels = amounts[:, 0], np.arange(40) % 4
    result = calibrant.cross_validate(x, y, method="stepwise", max_components=5, folds=labels)
    assert_exact(result.predicted, plain.fold_by_fold(plain.stepwise, x, y, labels, 5), y)


def test_msc_takes_its_reference_from_each_fold():
    def msc(training, new):
        lines = [np.polyfit(training.mean(0), rows.T, 1) for rows in (training, new)]
        return [
            (r - a[:, None]) / b[:, None] for r, (b, a) in zip((training, new), lines, strict=True)
        ]

    x, amounts = plain.bands(30, 25)
    y, labels = amounts[:, 0], np.arange(30) % 3
    result = calibrant.cross_validate(x, y, max_components=5, folds=labels, preprocess="msc")
    assert_exact(result.predicted, plain.fold_by_fold(plain.nipals, x, y, labels, 5, treat=msc), y)


@pytest.mark.parametrize("fit", [fit_pls, fit_pcr])
@pytest.mark.parametrize("ratio", [1e3, 1e7])
def test_full_rank_equals_least_squares_whatever_the_column_scales(fit, ratio):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(30, 4)) * [1, ratio, 1, ratio], rng.normal(size=(30, 1))
    expected = np.linalg.lstsq(np.column_stack([x, np.ones(30)]), y)[0][:4].T
    np.testing.assert_allclose(fit(x, y, 4).coefficients(4), expected, rtol=1e-6)


@pytest.mark.parametrize("name", R_FILES)
def test_agrees_with_r_pls(name, shared):
    r = json.loads((shared / "spectra" / "r-pls" / f"{name}.json").read_text())
    train, test = (
        calibrant.read(shared / "spectra" / r["set"] / f) for f in ("train.csv", "test.csv")
    )
    y = np.column_stack([train.reference(target) for target in r["responses"]])
    method, count = "pcr" if r["function"] == "pcr" else "pls", len(r["factors"])
    options = {"method": method, "max_components": count, "scale": r["scale"]}
    segments = np.repeat(np.arange(10), r["segment_sizes"])
    loo = calibrant.cross_validate(train, y, folds=np.arange(len(y)), **options)
    ten = calibrant.cross_validate(train, y, folds=segments, **options)
    fit = (fit_pcr if method == "pcr" else fit_pls)(train.values, y, count, r["scale"])
    for column, expected in enumerate(r["responses"].values()):
        close = {"atol": 1e-6 * y[:, column].std(), "rtol": 0}
        np.testing.assert_allclose(loo.rmsecv[:, column], expected["rmsecv_loo"], **close)
        np.testing.assert_allclose(ten.rmsecv[:, column], expected["rmsecv_consecutive10"], **close)
        for factors, model in expected["at_factors"].items():
            slopes = fit.coefficients(int(factors))[column]
            predicted = (test.values - fit.x_mean) @ slopes + fit.y_mean[column]
            np.testing.assert_allclose(predicted, model["test_predictions"], **close)
            np.testing.assert_allclose(slopes, model["coefficients"], atol=1e-6 * abs(slopes).max())


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("order", "CF")
def test_large_data_near_the_origin_is_exact_and_checked(route, order):
    x, amounts = plain.bands(420, 250)
    x, y = np.array(x - 1, order=order), amounts[:, :2]
    labels = np.random.default_rng(0).permutation(420) % 4
    expected = plain.fold_by_fold(plain.nipals, x, y, labels, 14)
    assert_exact(by_route(route, x, y, labels, 14)[0], expected, y)
    for value in (np.nan, np.inf):
        x[7, 2] = value
        with pytest.raises(calibrant.DataError, match="row 8, column 3"):
            by_route(route, x, y, labels, 14)


@pytest.mark.parametrize("rows", [229, 230, 231, 232, 300])
def test_many_folds_of_nearly_square_data_agree_with_the_rows(rows):
    (x, amounts), labels = plain.bands(rows, 230), np.arange(rows)
    expected = by_route("rows", x, amounts[:, 0], labels, 8)[0]
    assert_exact(by_route("principal_axes", x, amounts[:, 0], labels, 8)[0], expected, amounts)


def test_routes_stay_lean_in_memory():
    assert quickest_route(50_000, 500, 50_000, 1, 20, False) == "principal_axes"
    assert quickest_route(100, 50_000, 10, 1, 20, False) == "gram"
    assert quickest_route(3000, 4000, 3000, 1, 20, False) == "gram"
    assert quickest_route(5000, 3000, 100, 1, 20, False) != "fold_products"


def test_replicates_and_duplicates_share_a_fold():
    x, amounts = plain.bands(12, 6)
    x[7] = x[0]
    frame = pd.DataFrame(x, columns=range(1100, 1106)).assign(
        y=amounts[:, 0], lot=list("abcdefghijkk")
    )
    frame.insert(0, "sample", list("ABCCDEFGHIJK"))
    folds = calibrant.cross_validate(frame, "y", folds="loo", groups="lot", max_components=2).folds
    assert folds.tolist() == [0, 1, 2, 2, 3, 4, 5, 0, 6, 7, 8, 8]


@given(seed=st.integers(0, 1000))
def test_linked_rows_are_the_connected_parts(seed):
    keys = np.random.default_rng(seed).integers(60, size=(3, 30))
    _, expected = connected_components((keys[:, :, None] == keys[:, None, :]).any(axis=0))
    assert link(30, keys.tolist()).tolist() == expected.tolist()


def test_fold_schemes():
    x, amounts = plain.bands(7, 6)

    def folds(scheme, **options):
        return calibrant.cross_validate(x, amounts[:, 0], folds=scheme, **options).folds.tolist()

    assert folds(3) == [0, 1, 2, 0, 1, 2, 0]
    assert folds("contiguous:3") == [0, 0, 0, 1, 1, 2, 2]
    assert folds(None) == list(range(7))
    assert folds(list("bbaaccc")) == [1, 1, 0, 0, 2, 2, 2]
    assert folds("random:3") == folds("random:3") != folds("random:3", seed=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"folds": 11}, "11 folds of 10 independent samples"),
        ({"folds": 0}, "0 folds"),
        ({"folds": "sideways"}, "Cannot make the folds"),
        ({"folds": [0, 1]}, "2 fold labels for 10 rows"),
        ({"folds": [0] * 10}, "leaves 0 of 10 rows"),
        ({"method": "magic"}, "no method 'magic'"),
        ({"max_components": 0}, "0 factors"),
        ({"y": np.ones(9)}, r"shape \(9,\) for 10"),
        ({"y": [1, np.nan] * 5}, "no value in row 2"),
        ({"X": np.where(np.eye(10, 6, -2), np.nan, np.eye(10, 6))}, "row 3, column 1"),
        ({"method": "ridge", "penalties": [0]}, "positive"),
        ({"device": "abacus"}, "no device"),
    ],
)
def test_bad_input_is_refused(change, message):
    x, amounts = plain.bands(10, 6)
    with pytest.raises(calibrant.DataError, match=message):
        calibrant.cross_validate(**({"X": x, "y": amounts[:, 0]} | change))


@pytest.mark.parametrize("method", ["pls", "pcr", "ridge", "stepwise"])
def test_constant_spectra_predict_the_training_mean(method):
    y = np.arange(6.0)
    with warnings.catch_warnings(action="ignore", category=calibrant.DataWarning):
        result = calibrant.cross_validate(np.full((6, 4), 0.1), y, method=method, folds=y)
    np.testing.assert_allclose(result.predicted[-1], (y.sum() - y) / 5)


@pytest.mark.parametrize(("n", "p", "route"), [(60, 4000, "gram"), (5000, 50, "fold_products")])
@pytest.mark.parametrize("noise", [1e-2, 1e-5])
def test_large_data_near_the_origin_is_exact_with_or_without_centring(n, p, route, noise):
    x, amounts = plain.bands(n, p, noise=noise)
    y, labels = amounts[:, 0], np.random.default_rng(0).integers(4, size=n)
    expected = plain.fold_by_fold(plain.nipals, x, y, labels, 20)
    assert_exact(by_route(route, x, y, labels, 20)[0], expected, y)


@pytest.mark.parametrize("factors", [0, 4])
def test_a_setting_that_was_not_fitted_is_refused(factors):
    x, amounts = plain.bands(20, 10)
    with pytest.raises(calibrant.DataError, match="Use 1 to 3"):
        calibrant.cross_validate(x, amounts[:, 0], max_components=3).at(factors)


def test_wavelengths_are_weighted_for_the_first_of_several_responses():
    x, amounts = plain.bands(20, 10)
    both, first = (
        calibrant.cross_validate(x, y, method="ridge", preprocess="vip:2").predicted
        for y in (amounts[:, :2], amounts[:, 0])
    )
    np.testing.assert_allclose(both[..., 0], first)


def test_a_notebook_shows_the_curve_and_its_table():
    x, amounts = plain.bands(20, 10)
    html = calibrant.cross_validate(x, amounts[:, :2], max_components=3)._repr_html_()
    assert "<svg" in html
    assert html.count("RMSECV_2") == 2
