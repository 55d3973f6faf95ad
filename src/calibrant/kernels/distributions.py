"""Quantiles and tail areas, from `scipy.special`: importing `scipy.stats` takes most of a second.

On the path of `predict`, import this module inside functions, so that it starts quickly.
"""

from typing import Any

from numpy.typing import ArrayLike
from scipy import special

_special: Any = special  # Its stubs do not cover "a number or an array of numbers".


def normal_quantile(p: ArrayLike) -> Any:
    return _special.ndtri(p)


def normal_cdf(z: ArrayLike) -> Any:
    return _special.ndtr(z)


def t_quantile(p: ArrayLike, df: ArrayLike) -> Any:
    return _special.stdtrit(df, p)


def t_cdf(t: ArrayLike, df: ArrayLike) -> Any:
    return _special.stdtr(df, t)


def quick_t_tail(t: Any, df: Any) -> Any:
    """Return the area above each t ≥ 0, for arrays of one shape, several times faster than `t_cdf`.

    An area above 0.0001 is within 0.2 % of itself at 4 df, and 0.01 % at 6. Below 4 df it is exact.

    References
    ----------
    Hill (1970), Algorithm 395: Student's t-distribution, Communications of the ACM 13, 617.
    """
    a = df - 0.5
    b, y = 48 * a * a, a * _special.log1p(t * t / df)
    series = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b)
    area = normal_cdf(-((series + y + 3) / b + 1) * y**0.5)
    exact = ~((df >= 4) & (y < 100))
    area[exact] = t_cdf(-t[exact], df[exact])
    return area


def t_two_sided(t: Any, df: ArrayLike) -> Any:
    """Return the two-sided p-value of `t`."""
    return 2.0 * t_cdf(-abs(t), df)


def f_quantile(p: ArrayLike, df1: ArrayLike, df2: ArrayLike) -> Any:
    return _special.fdtri(df1, df2, p)


def f_tail(f: ArrayLike, df1: ArrayLike, df2: ArrayLike) -> Any:
    """Return the probability of an F at least this large."""
    return _special.fdtrc(df1, df2, f)


def chi2_quantile(p: Any, df: ArrayLike) -> Any:
    return _special.chdtri(df, 1 - p)


def chi2_tail(value: ArrayLike, df: ArrayLike) -> Any:
    """Return the probability of a chi-square at least this large."""
    return _special.chdtrc(df, value)


def beta_quantile(p: ArrayLike, a: ArrayLike, b: ArrayLike) -> Any:
    return _special.betaincinv(a, b, p)


def beta_cdf(share: ArrayLike, a: ArrayLike, b: ArrayLike) -> Any:
    return _special.betainc(a, b, share)
