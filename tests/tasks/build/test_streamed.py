import json
import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

import calibrant
from calibrant import DataError
from calibrant.kernels import moments
from calibrant.preprocess.chain import Treatments
from calibrant.search import streamed
from calibrant.tasks.build.run_streamed import build_streamed
from tests.large_sets import spectra, write_csv

CHAIN = {"preprocess": "snv+d1:7"}


@pytest.fixture(autouse=True)
def small_subsample(monkeypatch):
    monkeypatch.setattr(streamed, "SUBSAMPLE", 600)


def in_chunks(data, rows=1000):
    return lambda: (
        data.take(range(i, min(i + rows, len(data)))) for i in range(0, len(data), rows)
    )


@pytest.mark.parametrize(
    ("family", "peer"),
    [
        (partial(moments.pls_slopes, count=4), PLSRegression(4, scale=False)),
        (
            partial(moments.pcr_slopes, count=4),
            make_pipeline(PCA(4, svd_solver="full"), LinearRegression()),
        ),
        (partial(moments.ridge_slopes, penalties=np.array([0.1])), Ridge(0.1)),
    ],
)
def test_cross_products_give_what_scikit_learn_does_on_the_rows(family, peer):
    data = spectra(500)
    x, y, folds = data.values + 1000, data.reference("a") - 50, np.arange(500) ** 2 % 5 % 3
    sums = moments.FoldMoments(2, x[0], y[0])
    for rows in np.array_split(np.arange(500), 7):
        sums.add(x[rows], y[rows], folds[rows])
    fits, errors = sums.fits(family), cross_val_predict(peer, x, y, cv=PredefinedSplit(folds)) - y
    assert np.allclose(fits.squares[:, -1], np.bincount(folds, errors**2), rtol=1e-6)
    assert fits.sums[-1] == pytest.approx(errors.sum(), abs=1e-5)
    intercept, slopes = sums.equation(fits.weights[0, -1])
    assert np.allclose(intercept + x @ slopes, fitted := peer.fit(x, y).predict(x), atol=1e-6)
    assert fits.fitted_squares[-1] == pytest.approx(np.sum((fitted - y) ** 2), rel=1e-6)


@given(st.integers(1, 4), st.integers(-6, 6), st.integers(0, 99))
def test_factors_stop_at_the_rank_at_any_scale(rank, power, seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(60, rank))
    x, y = 10.0**power * (scores @ rng.normal(size=(rank, 9)) + 3), rng.normal(size=60)
    sums = moments.FoldMoments(3, x[0], 0.0)
    sums.add(x, y, np.arange(60) % 3)
    least = np.linalg.lstsq(np.column_stack([np.ones(60), scores]), y)[1][0]
    for slopes in (moments.pls_slopes, moments.pcr_slopes):
        fits = sums.fits(partial(slopes, count=6))
        assert fits.factors[-1] == rank
        assert fits.fitted_squares[-1] == pytest.approx(least)


@pytest.mark.parametrize("family", ["pls", "pcr", "ridge"])
def test_it_equals_the_fit_in_memory(family):
    data, new = spectra(5000), spectra(50, seed=1)
    own = build_streamed(in_chunks(data), "a", families=family, **CHAIN).model["a"]
    member = own.members[0].candidate.fit(data.values, data.axis, data.reference("a"))
    expected = member.predict(Treatments(new.values, new.axis))
    assert np.allclose(own.predict(new.values, new.axis).value, expected, atol=1e-8)
    assert (own.figures.samples, own.figures.highest) == (5000, data.reference("a").max())


def test_small_data_gets_the_folds_and_the_error_of_build(examples):
    train = examples / "tecator" / "train.csv"
    result = build_streamed(train, "fat", keep_outliers=True, **CHAIN)
    options = {"families": "pls", "single": True, "keep_outliers": True}
    whole = calibrant.build(train, "fat", **options, **CHAIN).builds[0].found
    expected = whole.members[0].trial.errors(whole.problem.y)
    assert np.allclose(result.builds[0].trials[0].rmsecv[:15], expected[:15], rtol=1e-6)
    figures = result.model["fat"].figures
    assert figures.samples == whole.problem.samples
    assert figures.usable_below == pytest.approx(whole.calibration.figures.usable_below)
    assert result.expected_rmsep["fat"] >= whole.calibration.figures.expected_rmsep * (1 - 1e-9)


def test_error_intervals_and_flags_hold_on_new_samples():
    data, new = spectra(20_000), spectra(10_000, seed=1)
    result = build_streamed(
        in_chunks(data.take(np.argsort(data.reference("a")))), "a", max_factors=8
    )
    found, y = result.model.predict(new), new.reference("a")
    assert np.sqrt(np.mean((found["a"] - y) ** 2)) == pytest.approx(
        result.expected_rmsep["a"], rel=0.03
    )
    assert 0.935 < np.mean((found["a_lower"] < y) & (y < found["a_upper"])) < 0.965
    assert np.mean(np.array(found["a_flags"]) != "") < 0.03
    assert result.builds[0].excluded == 0
    spiked = new.values[0] + 0.2 * (np.arange(40) == 20)
    assert "spectral residual" in result.model.predict(spiked)["a_flags"][0]


def test_the_size_of_the_chunks_changes_nothing():
    data = spectra(3000)
    first, second = (
        build_streamed(in_chunks(data, n), "a", **CHAIN).model["a"] for n in (77, 3000)
    )
    assert first.figures.rmsecv == pytest.approx(second.figures.rmsecv, rel=1e-9)
    assert np.allclose(first.domain.limits, second.domain.limits)


@pytest.mark.parametrize(("linked_by", "copies"), [("id", 50), ("group", 50), ("copy", 3)])
def test_replicates_of_noise_give_no_model(linked_by, copies):
    rng, sample = np.random.default_rng(0), np.tile(np.arange(40), copies)
    values = rng.normal(size=(40, 60))[sample]
    names, distinct = [f"n{s}" for s in sample], [f"r{row}" for row in range(sample.size)]
    data = calibrant.Spectra(
        values=values + (linked_by != "copy") * rng.normal(0, 0.01, values.shape),
        axis=np.arange(60.0),
        ids=names if linked_by == "id" else distinct,
        references={"y": rng.normal(size=40)[sample] + rng.normal(0, 1e-3, sample.size)},
        labels={"lot": tuple(names)},
    )
    group = "lot" if linked_by == "group" else None
    result = build_streamed(in_chunks(data, 50), "y", group=group, preprocess="raw")
    assert result.model is None
    assert not result.passed
    assert result.builds[0].calibration.figures.samples == 40


def test_the_samples_of_a_batch_are_counted_one_by_one():
    data = replace(spectra(1500), labels={"lot": tuple(str(row // 50) for row in range(1500))})
    result = build_streamed(in_chunks(data), "a", group="lot", keep_outliers=True, **CHAIN)
    assert result.builds[0].calibration.figures.samples == 1500


def test_gross_errors_and_bad_spectra_are_named_and_left_out():
    data = spectra(6000)
    values, y = data.values.copy(), data.reference("a").copy()
    y[[10, 5000]], y[20:30], values[3000, 7] = -9999, np.nan, 1e4
    spoilt = in_chunks(replace(data, values=values, references={"a": y}))
    result = build_streamed(spoilt, "a", preprocess="raw")
    summary = result.summary()["targets"]["a"]
    assert [each["sample"] for each in summary["outliers"]] == ["s10", "s3000", "s5000"]
    assert (summary["spectra"], summary["missing_references"]) == (5987, 10)
    assert summary["rmsecv"] < 0.03
    assert "s3000" in result.page().html()
    assert build_streamed(spoilt, "a", preprocess="raw", keep_outliers=True).model is None


@pytest.mark.parametrize("rows", [600, 6000])
def test_the_pilots_screening_stands_only_where_it_saw_most_rows(rows):
    data = spectra(rows)
    y = data.reference("a").copy()
    y[::15] += 0.16  # About six standard errors.
    spoilt = in_chunks(replace(data, references={"a": y}))
    (built,) = build_streamed(spoilt, "a", **CHAIN).builds
    screened_out = sum(each.excluded for each in built.found.screening.outliers)
    assert screened_out > 10
    assert built.excluded == screened_out if rows == 600 else built.excluded < screened_out / 2


def test_an_unusable_model_is_explained_and_bad_options_are_refused():
    data = spectra(200)
    noise = replace(data, references={"a": np.random.default_rng(0).normal(size=200)})
    assert "always answering the mean" in repr(build_streamed(in_chunks(noise), "a", **CHAIN))
    with pytest.raises(DataError, match="`seed` cannot be -1"):
        build_streamed(in_chunks(data), "a", seed=-1)


def test_samples_are_counted_past_the_exact_limit(monkeypatch):
    monkeypatch.setattr(streamed, "_COUNTED_EXACTLY", 5000)
    census = streamed._DistinctCounter()
    for start in 2 * list(range(0, 40_000, 1000)):
        census.add(streamed.hashed([str(key) for key in range(start, start + 1000)]))
    assert census.count() == pytest.approx(40_000, rel=0.05)


def test_memory_does_not_grow_with_the_rows():
    def peak(count):
        tracemalloc.start()
        build_streamed(lambda: (spectra(2000, i, 2000 * i) for i in range(count)), "a", **CHAIN)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(12) < 1.2 * peak(2)


def test_the_command_writes_an_ordinary_model(command, tmp_path):
    data = spectra(2500)
    falling = replace(data, values=data.values[:, ::-1], axis=data.axis[::-1])
    file, out = write_csv(tmp_path / "big.csv", falling), tmp_path / "out"
    options = ["--target", "A", "--target", "b", "--preprocess", "d1:7", "--range", "1000-1700"]
    assert command("build", file, *options, "--units", "%", "--stream", "--out", out).exit_code == 0
    model = calibrant.load(out / "model.json")
    assert (model.targets, model["a"].unit) == (("a", "b"), "%")
    summary = json.loads((out / "summary.json").read_text())["targets"]["a"]
    assert pd.read_csv(out / "ranking.csv")["RMSECV"][0] == pytest.approx(summary["rmsecv"])
    terms = pd.read_csv(out / "equation.csv").query("target == 'a'")["coefficient"].to_numpy()
    assert np.allclose(terms[0] + data.values @ terms[1:], model.predict(data)["a"])
    assert (
        command("validate", out / "model.json", "--data", file, "--out", out / "v").exit_code != 2
    )
    for extra, message in [
        (["--validation", file], "calibrant validate"),
        (["--families", "kernel"], "cannot be streamed"),
        (["--folds", "loo"], "Give 2 to"),
        (["--group", "none"], "no column 'none'"),
    ]:
        done = command("build", file, "--target", "a", "--stream", "--out", tmp_path / "no", *extra)
        assert done.exit_code == 2
        assert message in done.stderr


def test_data_that_cannot_be_read_twice_is_refused():
    with pytest.raises(DataError, match="read twice"):
        build_streamed(in_chunks(spectra(100))(), "a")
    sizes = iter([100, 90])
    with pytest.raises(DataError, match="100 spectra when first read"):
        build_streamed(lambda: [spectra(next(sizes))], "a", **CHAIN)
