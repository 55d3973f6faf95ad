import numpy as np
import pytest
from scipy import stats

from calibrant.kernels.distributions import quick_t_tail


@pytest.mark.parametrize(("df", "within"), [(1, 1e-8), (3.9, 1e-8), (4, 2e-3), (6.3, 1e-4)])
def test_the_quick_tail_is_as_close_as_it_says(df, within):
    areas = np.geomspace(1e-4, 0.5, 50)
    found = quick_t_tail(stats.t.isf(areas, df), np.full(50, df))
    np.testing.assert_allclose(found, areas, within)


def test_the_quick_tail_at_its_ends():
    with np.errstate(invalid="ignore"):
        found = quick_t_tail(np.array([0, np.inf, 2]), np.array([5, 5, np.inf]))
    np.testing.assert_allclose(found, [0.5, 0, stats.norm.sf(2)])
