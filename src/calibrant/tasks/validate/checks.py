"""The five checks of a model on independent samples.

Each has two limits. The usual one is the textbook's, at 5 %. A sound model often exceeds one of
those, and more often the larger the set, because they take the calibration to be exact.
The failure limit shares `OVERALL_RATE` among all the checks of a model, and allows for the
calibration's own sampling error, for uneven scatter and for heavy tails.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from calibrant.crossval.replicates import sample_means
from calibrant.crossval.statistics import Validation, reference_limit
from calibrant.frozen import Array, Indices
from calibrant.kernels.arrays import TINY
from calibrant.kernels.distributions import (
    chi2_quantile,
    f_quantile,
    f_tail,
    t_quantile,
    t_two_sided,
)
from calibrant.kernels.polynomial import testable_degree
from calibrant.models.calibration import Figures
from calibrant.report.page import Status

OVERALL_RATE = 0.05
"""A sound model fails at most this share of validations."""

CHECKS = ("bias", "slope", "unexplained error", "inside CLr", "linearity")
_HEAVIEST_TAILS = 9
"""The kurtosis allowed for. Beyond it, a few gross errors would widen their own limit."""


@dataclass(frozen=True)
class LimitCheck:
    """A figure and its limits. Past `limit` it raises a doubt, and past `failure_limit` it fails.

    The figure's size is what counts, and it must be at most the limits, or `at_least` them.
    """

    name: str
    figure: float
    limit: float
    failure_limit: float | None = None
    at_least: bool = False
    is_own: bool = False
    """True if the failure limit is the laboratory's."""

    @property
    def status(self) -> Status:
        sign = -1 if self.at_least else 1
        if self.failure_limit is not None and sign * abs(self.figure) > sign * self.failure_limit:
            return "fail"
        return "pass" if sign * abs(self.figure) <= sign * self.limit else "doubt"


def degrees_of_freedom(figures: Figures) -> float:
    """n - k - 1. A consensus may count nearly a factor per sample, so there is a floor."""
    return max(figures.samples - figures.factors - 1, figures.samples / 4)


def textbook_limits(figures: Figures, leverage: Array) -> Array:
    """Return CLr from SEC. SEC is too low for a flexible model, so no verdict rests on it."""
    n = figures.samples
    return reference_limit(figures.sec, n, n - 1 - degrees_of_freedom(figures), leverage)


def unexplained_limit(error: float, df: float, error_df: float, alpha: float = 0.05) -> float:
    """Return the largest SDV on `df` that agrees with a calibration's `error` on `error_df`."""
    return error * math.sqrt(f_quantile(1 - alpha, df, error_df))


def _own_variance(figures: Figures) -> float:
    """Return the variance of the bias, or of any other trend, that a fitted model has by chance."""
    return figures.expected_rmsep**2 / degrees_of_freedom(figures)


class _Trends:
    """Orthonormal polynomials of the predictions, up to the third degree that these can test."""

    def __init__(self, samples: Validation, figures: Figures) -> None:
        x, self.errors = samples.predicted - samples.predicted.mean(), samples.errors
        self.spread, self.own_variance = float(x.std()), _own_variance(figures)
        powers = np.vander(x / (self.spread or 1), 1 + min(3, testable_degree(x)), increasing=True)
        basis, triangle = np.linalg.qr(powers)
        self.basis = (basis * np.sign(triangle.diagonal())).T

    def check(self, name: str, power: int, alpha: float, allowance: float = 0) -> LimitCheck:
        """Check the root mean square of the errors' part that goes with `power`."""
        if len(basis := self.basis[: power + 1]) <= power:
            return LimitCheck(name, math.nan, math.nan)
        n, left = self.errors.size, self.errors - (basis @ self.errors) @ basis
        term, df = basis[-1] / math.sqrt(n), n - power - 1
        variance = left @ left / df / n
        # HC3, for scatter that changes along the range.
        weighted = term * left / np.maximum(1 - (basis**2).sum(axis=0), 1e-6)
        widened = max(variance, weighted @ weighted) + self.own_variance
        usual, failure = t_quantile([0.975, 1 - alpha / 2], df).tolist()
        figure = float(term @ self.errors)
        return LimitCheck(
            name, figure, usual * math.sqrt(variance), failure * math.sqrt(widened) + allowance
        )


def range_share(reference: Array, figures: Figures) -> float:
    """Return the share of the calibration's range that `reference` spans."""
    low, high = np.clip([reference.min(), reference.max()], figures.lowest, figures.highest)
    return float((high - low) / (figures.highest - figures.lowest))


def _slope(samples: Validation, trends: _Trends, figures: Figures, alpha: float) -> LimitCheck:
    spread = trends.spread
    # Over a part of the range, random error alone flattens the slope.
    narrowing = 1 - range_share(samples.reference, figures) ** 2
    allowance = narrowing * min(samples.sdv, figures.expected_rmsep) ** 2 / (spread + TINY)
    check = trends.check("slope", 1, alpha, allowance)
    if check.failure_limit is None:
        return check
    return LimitCheck(
        "slope", -check.figure / spread, check.limit / spread, check.failure_limit / spread
    )


def _linearity(trends: _Trends, alpha: float, scatter: LimitCheck) -> LimitCheck:
    bend, s_shape = (trends.check("linearity", power, alpha / 2) for power in (2, 3))
    shown = s_shape if s_shape.status == "fail" != bend.status else bend
    if shown.failure_limit is None:
        return shown
    # A bend that leaves the scatter within its usual limit is part of the expected error.
    room = math.sqrt(max(0, scatter.limit**2 - scatter.figure**2 + shown.figure**2))
    return LimitCheck(shown.name, abs(shown.figure), shown.limit, max(shown.failure_limit, room))


def _unexplained(spectra: Validation, n: int, figures: Figures, alpha: float) -> LimitCheck:
    squares = (spectra.errors - spectra.bias) ** 2
    squares /= squares.mean() + TINY
    # A variance from tails of kurtosis K is as uncertain as one on 2 / (K - 1) of the df.
    df_share = 2 / (min(max(float(squares @ squares) / squares.size, 3), _HEAVIEST_TAILS) - 1)
    error, df = figures.expected_rmsep, degrees_of_freedom(figures)
    # Half the df, because a cross-validated error is that of a model like this one, not its own.
    failure = unexplained_limit(error, df_share * (n - 1), df_share * df / 2, alpha)
    return LimitCheck(
        "unexplained error", spectra.sdv, unexplained_limit(error, n - 1, df), failure
    )


def _fewest_inside(n: int, outside: Array, alpha: float) -> float:
    """Return the share of `n` below which all but `alpha` of sets stay, over `outside` rates."""

    def rare(count: int) -> bool:
        rest = n - count + 1
        tails = f_tail(count * (1 - outside) / (rest * outside), 2 * rest, 2 * count)
        return bool(tails.sum() <= alpha * tails.size)

    return 1 - bisect_left(range(1, n + 1), True, key=rare) / n


def _inside(share: float, n: int, figures: Figures, alpha: float) -> LimitCheck:
    # The true rate outside depends on how far the calibration's error was underestimated.
    df = degrees_of_freedom(figures) / 2
    ratios = np.sqrt(chi2_quantile((np.arange(200) + 0.5) / 200, df) / df)
    rates = t_two_sided(1.96 * ratios, 1e6)
    usual, failure = _fewest_inside(n, np.array([0.05]), 0.05), _fewest_inside(n, rates, alpha)
    return LimitCheck("inside CLr", round(share, 12), round(usual, 12), round(failure, 12), True)


def _bias(
    spectra: Validation, samples: Validation, groups: Indices, figures: Figures, alpha: float
) -> LimitCheck:
    sizes = np.bincount(groups)
    # With uneven numbers of replicates, the mean of all spectra is that of fewer samples.
    error = samples.sdv * math.sqrt(sizes @ sizes) / groups.size
    usual, failure = t_quantile([0.975, 1 - alpha / 2], sizes.size - 1).tolist()
    widened = math.sqrt(error**2 + _own_variance(figures))
    return LimitCheck("bias", spectra.bias, usual * error, failure * widened)


def model_checks(
    spectra: Validation, groups: Indices, half_width: Array, figures: Figures, rate: float
) -> tuple[LimitCheck, ...]:
    """Return `CHECKS`, which together fail a sound model in at most `rate` of validations.

    `half_width` is that of the model's own 95 % intervals. Bias and scatter are those of single
    `spectra`, as in routine use, but only the samples that `groups` numbers count as independent.
    """
    samples = sample_means(spectra, groups)
    alpha, n = rate / len(CHECKS), len(samples)
    scatter, trends = _unexplained(spectra, n, figures, alpha), _Trends(samples, figures)
    return (
        _bias(spectra, samples, groups, figures, alpha),
        _slope(samples, trends, figures, alpha),
        scatter,
        _inside(float(np.mean(np.abs(spectra.errors) <= half_width)), n, figures, alpha),
        _linearity(trends, alpha, scatter),
    )
