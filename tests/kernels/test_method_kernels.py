"""Variance components, Deming's line and Passing-Bablok's, against plain versions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calibrant.kernels import passing_bablok as ranks
from calibrant.kernels.deming import deming
from calibrant.kernels.pair_slopes import PairSlopes
from calibrant.kernels.variance_components import crossed_components, variance_components


@given(st.integers(0, 10**6))
def test_unbalanced_components_equal_those_from_projection_matrices(seed):
    rng = np.random.default_rng(seed)
    day, run = np.indices((5, 3, 3)).reshape(3, -1)[:2, rng.permutation(45)[:32]]
    y = rng.normal(size=5)[day] + rng.normal(size=32)
    codes = (0 * day, day, 3 * day + run, np.arange(32))
    designs = [(each[:, None] == np.unique(each)).astype(float) for each in codes]
    steps = np.diff([z @ np.linalg.pinv(z) for z in designs], axis=0)
    expected = [[np.trace(step @ z @ z.T) for z in designs[1:]] for step in steps]
    plain = np.linalg.solve(expected, [y @ step @ y for step in steps])
    assert variance_components(y + 1e6, [day, run]).estimates == pytest.approx(plain, abs=1e-7)


@given(st.integers(0, 10**6))
def test_unbalanced_crossed_components_equal_those_from_projection_matrices(seed):
    rng = np.random.default_rng(seed)
    analyst, day = np.indices((3, 5, 3)).reshape(3, -1)[:2, rng.permutation(45)[:32]]
    y = rng.normal(size=5)[day] + rng.normal(size=3)[analyst] + rng.normal(size=32)
    codes = (0 * day, analyst, day, 5 * analyst + day, np.arange(32))
    designs = [(each[:, None] == np.unique(each)).astype(float) for each in codes]
    joined = (np.hstack(designs[: last + 1]) for last in range(5))
    steps = np.diff([z @ np.linalg.pinv(z, 1e-9) for z in joined], axis=0)
    expected = [[np.trace(step @ z @ z.T) for z in designs[1:]] for step in steps]
    plain = np.linalg.solve(expected, [y @ step @ y for step in steps])
    assert crossed_components(y + 1e6, codes[1:-1]).estimates == pytest.approx(plain, abs=1e-7)


@given(st.integers(0, 10**6), st.sampled_from([0, 1, 8]), st.sampled_from([0, 0.3, 30]))
def test_counted_slopes_equal_sorted_ones(seed, decimals, noise):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(1, 1, rng.integers(5, 200)).round(decimals)
    y = (x + noise * rng.standard_cauchy(x.size)).round(decimals)
    x, y = np.array([x, y])[:, np.lexsort((y, x))]
    with np.errstate(all="ignore"):
        every = np.where(x > x[:, None], (y - y[:, None]) / (x - x[:, None]), np.inf)
    slopes, ordered = PairSlopes(x, y), np.sort(every, axis=None)
    for rank in (0, *rng.integers(slopes.count + 1, size=3), slopes.count):
        assert slopes.ranked(rank) == pytest.approx(ordered[rank], rel=1e-9, abs=1e-12)
    below = every < 0.987654321
    assert slopes.below_each(0.987654321).tolist() == (below | below.T).sum(axis=0).tolist()


def plain_passing_bablok(x, y):
    first, second = np.triu_indices(x.size, 1)
    with np.errstate(all="ignore"):
        slopes = (y[second] - y[first]) / (x[second] - x[first])
    slopes = np.sort(slopes[np.abs(slopes + 1) > 1e-9])
    count, offset, n = slopes.size, np.sum(slopes < -1), x.size
    outer = -((round(1.959964 * (n * (n - 1) * (2 * n + 5) / 18) ** 0.5) - count) // 2)
    middle = slopes[[(count - 1) // 2 + offset, count // 2 + offset]].mean()
    return middle, slopes[outer - 1 + offset], slopes[count - outer + offset]


@pytest.mark.parametrize("n", [30, 31, 1200])
@pytest.mark.parametrize("decimals", [0, 1, 8])
def test_passing_bablok_equals_sorting_every_slope(n, decimals):
    rng = np.random.default_rng(n)
    x, y = (rng.uniform(1, 20, n) + rng.normal(0, 0.6, (2, n))).round(decimals)
    found = ranks.passing_bablok(x, y)
    assert [found.line[1], *found.intervals[1]] == pytest.approx(plain_passing_bablok(x, y))
    assert found.line[0] == pytest.approx(np.median(y - found.line[1] * x))


@pytest.mark.parametrize("decimals", [0, 8])
def test_resampled_lines_equal_plain_refits(decimals):
    x, y = (np.arange(25) + np.random.default_rng(0).normal(0, 2, (2, 25))).round(decimals)
    found = ranks.passing_bablok(x, y)
    drawn = np.random.default_rng(0).integers(25, size=(1000, 25), dtype=np.int32)[:50]
    plain = [ranks.passing_bablok(found.x[rows], found.y[rows]).line for rows in drawn]
    assert found.resampled[:50] == pytest.approx(np.array(plain))


def test_the_approximate_bootstrap_of_many_points_spreads_as_refits_do():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(10, 300, 200) * rng.normal(1, 0.05, (2, 200))
    plain = [ranks.passing_bablok(x[r], y[r]).line for r in rng.integers(200, size=(400, 200))]
    at = np.array([[0, 1], [1, 0], [1, 50], [1, 250]]).T
    spreads = (
        np.std(lines @ at, axis=0) for lines in (plain, ranks.passing_bablok(x, y).resampled)
    )
    assert next(spreads) == pytest.approx(next(spreads), rel=0.2)


@pytest.mark.parametrize("ratio", [0.25, 1, 3])
def test_deming_is_the_first_component_of_the_scaled_pairs(ratio):
    x, y = np.arange(30) + 1e6 + np.random.default_rng(1).normal(size=(2, 30))

    def slope(x, y):
        axis = np.linalg.eigh(np.cov(x, y * ratio**0.5))[1][:, -1]
        return axis[1] / axis[0] / ratio**0.5

    line, covariance = deming(x, y, ratio, False)
    left_out = [slope(np.delete(x, i), np.delete(y, i)) for i in range(30)]
    assert [line[1], covariance[1, 1]] == pytest.approx([slope(x, y), 29 * np.var(left_out)])
