import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import decomposition, linear_model
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import calibrant
from calibrant import DataError, DataWarning
from calibrant import sklearn as cs

LINEAR = [cs.PLS(), cs.PLS(scale=True), cs.PCR(), cs.Ridge(), cs.Stepwise(), cs.MLR([900, 930])]
NONLINEAR = [cs.KernelRidge(), cs.GaussianProcess(), cs.LocalPLS(), cs.Network()]


@given(n=st.integers(12, 40), p=st.integers(6, 60), count=st.integers(1, 5), scale=st.booleans())
def test_pls_agrees_with_scikit_learn(n, p, count, scale):
    rng = np.random.default_rng(n * p)
    x, y = 3 + rng.normal(size=(n, p)) * rng.uniform(0.5, 2, p), rng.normal(size=n)
    own, peer = (kind(count, scale=scale).fit(x, y) for kind in (cs.PLS, PLSRegression))
    assert_allclose(own.predict(x), peer.predict(x), atol=1e-9)
    assert_allclose(own.coef_, peer.coef_[0], atol=1e-9)
    assert_allclose(own.transform(x), own.x_scores_, atol=1e-9)
    assert_allclose(abs(own.transform(x)), abs(peer.transform(x)), atol=1e-8)


def test_pls_of_several_targets_is_pls2(meat):
    own = cs.PLS(6).fit(meat.x, meat.ys)
    peer = PLSRegression(6, scale=False, tol=1e-24, max_iter=5000).fit(meat.x, meat.ys)
    assert_allclose(own.predict(meat.new), peer.predict(meat.new), atol=1e-6)
    for name in ("x_scores_", "x_rotations_", "x_loadings_", "y_loadings_"):
        assert_allclose(abs(getattr(own, name)), abs(getattr(peer, name)), atol=1e-6)


def test_pcr_ridge_and_mlr_agree_with_scikit_learn(meat):
    ridge, chosen = cs.Ridge().fit(meat.x, meat.y), meat.x.columns[[25, 40]]
    pcr = make_pipeline(decomposition.PCA(10, svd_solver="full"), linear_model.LinearRegression())
    for own, peer in ((cs.PCR(), pcr), (ridge, linear_model.Ridge(ridge.alpha_, solver="svd"))):
        found, expected = (each.fit(meat.x, meat.y).predict(meat.new) for each in (own, peer))
        assert_allclose(found, expected, atol=1e-5)
    mlr = cs.MLR([900, 930]).fit(meat.x.iloc[:, ::-1], meat.y)
    expected = linear_model.LinearRegression().fit(meat.x[chosen], meat.y).coef_
    assert_allclose(mlr.coef_[::-1][[25, 40]], expected)
    assert np.count_nonzero(mlr.coef_) == 2


def test_stepwise_is_least_squares_on_the_wavelengths_that_it_names(meat):
    stepwise = cs.Stepwise(4).fit(meat.x, meat.y)
    assert stepwise.wavelengths_.size == 4
    x = meat.x.loc[:, np.isin(meat.axis, stepwise.wavelengths_)]
    expected = linear_model.LinearRegression().fit(x, meat.y).predict(x)
    assert_allclose(stepwise.predict(meat.x), expected, atol=1e-6)


def test_kernel_ridge_agrees_with_its_equations():
    x, y = np.random.default_rng(0).normal(size=(30, 4)), np.arange(30.0)
    typical = np.sqrt(((x[:, None] - x) ** 2).sum(axis=2).mean())
    kernel = Matern(2 * typical, nu=2.5)(x)
    system = np.block([[kernel + 0.1 * np.eye(30), np.ones((30, 1))], [np.ones(30), 0]])
    *weights, intercept = np.linalg.solve(system, np.append(y, 0))
    assert_allclose(cs.KernelRidge(2, 0.1).fit(x, y).predict(x), kernel @ weights + intercept)


@pytest.mark.parametrize("model", LINEAR, ids=str)
def test_the_equation_reproduces_predict(model, meat):
    for y in (meat.y, meat.ys[["fat"]], meat.ys):
        fitted = clone(model).fit(meat.x, y)
        predicted = fitted.predict(meat.new)
        assert predicted.shape == (len(meat.new), *y.shape[1:])
        assert_allclose(meat.new.to_numpy() @ fitted.coef_.T + fitted.intercept_, predicted)
        assert_allclose(fitted.predict(meat.x).mean(axis=0), y.mean())


@pytest.mark.parametrize("model", [*LINEAR, *NONLINEAR], ids=str)
def test_units_do_not_matter(model, meat):
    plain = clone(model).fit(meat.x, meat.y).predict(meat.new)
    rescaled = clone(model).fit(0.01 * meat.x, 1e4 * meat.y).predict(0.01 * meat.new)
    assert_allclose(rescaled / 1e4, plain, atol=1e-3)


@pytest.mark.parametrize("model", NONLINEAR, ids=str)
def test_nonlinear_defaults_beat_pls_on_curved_data(model, meat):
    own, pls = (clone(m).fit(meat.x, meat.y).predict(meat.new) for m in (model, cs.PLS()))
    assert rmse(meat.truth, own) < 0.8 * rmse(meat.truth, pls)
    assert_allclose(clone(model).fit(meat.x, meat.ys).predict(meat.new)[:, 0], own, atol=1e-6)


@pytest.mark.parametrize("kind", [cs.PLS, cs.PCR, cs.PCA])
def test_components_stop_at_the_rank_and_say_so(kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, 2)) @ rng.normal(size=(2, 9))
    with pytest.warns(DataWarning, match="2 components can be fitted, not 6"):
        fitted = kind(6).fit(x, rng.normal(size=20))
    assert fitted.transform(x).shape == (20, 2) == (20, len(fitted.get_feature_names_out()))


def test_mlr_says_that_near_copies_are_unstable():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 1)) + 1e-6 * rng.normal(size=(30, 2))
    with pytest.warns(DataWarning, match="unstable"):
        cs.MLR().fit(x, x[:, 0])
    assert_allclose(cs.PLS(1).fit(x, x[:, 0]).coef_, 0.5, atol=1e-4)


def test_pca_agrees_with_scikit_learn(meat):
    own, peer = cs.PCA(4).fit(meat.x), decomposition.PCA(4, svd_solver="full").fit(meat.x)
    scores = own.transform(meat.new)
    assert_allclose(scores, peer.transform(meat.new), atol=1e-8)
    assert_allclose(own.explained_variance_ratio_, peer.explained_variance_ratio_)
    left = meat.new.to_numpy() - own.inverse_transform(scores)
    assert_allclose(own.distances(meat.new)[1], (left**2).sum(axis=1))


@pytest.mark.parametrize(
    "model",
    [cs.PLS(0), cs.PLS(2.5), cs.Ridge(-1), cs.LocalPLS(share=2), cs.SavitzkyGolay(14), cs.PCA("3")],
    ids=str,
)
def test_a_bad_setting_is_refused_with_the_estimator(model, meat):
    with pytest.raises(DataError, match=f"Cannot use {type(model).__name__}"):
        model.fit(meat.x, meat.y)


def test_a_grid_search_in_two_processes_matches_cross_validate(meat, tmp_path):
    pipeline = make_pipeline(cs.SNV(), cs.SavitzkyGolay(derivative=1), cs.PLS())
    search = GridSearchCV(
        pipeline.set_output(transform="pandas"),
        {"pls__n_components": np.arange(1, 5)},
        cv=cs.ReplicateFolds(4),
        scoring="neg_mean_squared_error",
        n_jobs=2,
    ).fit(meat.x, meat.y)
    engine = calibrant.cross_validate(
        meat.x, meat.y, max_components=4, folds=4, preprocess="snv+d1:15"
    )
    squares = (engine.predicted - meat.y.to_numpy()) ** 2
    by_fold = [squares[:, held].mean(axis=1) for _, held in search.cv.split(meat.x)]
    assert_allclose(-search.cv_results_["mean_test_score"], np.mean(by_fold, axis=0))
    joblib.dump(search, tmp_path / "search.joblib")
    again = joblib.load(tmp_path / "search.joblib")
    assert_allclose(again.predict(meat.new), search.predict(meat.new))
