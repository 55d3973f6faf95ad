import numpy as np
import pytest
import statsmodels.api as sm

from calibrant.kernels.least_squares import least_squares


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(12, 3)) * [1, 1e6, 1e-6]
    return design, rng.normal(size=(12, 2)), rng.uniform(0.1, 9, 12)


def test_matches_statsmodels(problem):
    design, responses, weights = problem
    fit = least_squares(design, responses[:, 0], weights)
    peer = sm.WLS(responses[:, 0], design, weights).fit(method="qr")
    np.testing.assert_allclose(fit.coefficients, peer.params)
    np.testing.assert_allclose(fit.covariance, peer.cov_params())
    np.testing.assert_allclose(fit.standard_errors, peer.bse)
    np.testing.assert_allclose(fit.residuals, peer.resid)
    q = np.linalg.qr(design * np.sqrt(weights)[:, None])[0]
    np.testing.assert_allclose(fit.leverage, (q**2).sum(axis=1))
    expected = np.linalg.slogdet(design.T @ (design * weights[:, None]))[1]
    assert fit.log_determinant == pytest.approx(expected)
    assert (fit.df, fit.rank) == (9, 3)


def test_many_responses_and_stacks_equal_single_fits(problem):
    design, responses, weights = problem
    many = least_squares(design, responses, weights)
    stack = least_squares(design[None], responses.T, np.stack([weights, weights]))
    for k in range(2):
        one = least_squares(design, responses[:, k], weights)
        np.testing.assert_allclose(many.standard_errors[:, k], one.standard_errors)
        np.testing.assert_allclose(stack.standard_errors[k], one.standard_errors)


def test_a_zero_weight_drops_its_row(problem):
    design, responses, weights = problem
    weights[0] = 0
    fit = least_squares(design, responses[:, 0], weights)
    rest = least_squares(design[1:], responses[1:, 0], weights[1:])
    np.testing.assert_allclose(fit.covariance, rest.covariance)


def test_a_repeated_column_is_diagnosed_and_shared():
    x = np.arange(1.0, 6)
    fit = least_squares(np.column_stack([x, x]), 2 * x)
    assert (fit.rank, fit.condition) == (1, np.inf)
    np.testing.assert_allclose(fit.coefficients, [1, 1])
