"""Predictions beside reference values: one type for calibration, cross-validation and test."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibrant.frozen import Array, Frozen, Indices
from calibrant.kernels.group_spread import group_sums


def _ratio(above: float, below: float) -> float:
    return float(above / below) if below > 0 else math.nan


@dataclass(frozen=True)
class ErrorSums:
    """The statistics that need only sums over the errors, which is all that streaming keeps."""

    count: int
    press: float
    total: float = math.nan
    squares_about_bias: float = math.nan

    def standard_error(self, parameters: float = 0) -> float:
        return math.sqrt(_ratio(self.press, self.count - parameters))

    @property
    def bias(self) -> float:
        return _ratio(self.total, self.count)

    @property
    def sdv(self) -> float:
        return math.sqrt(_ratio(self.squares_about_bias, self.count - 1))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Validation(Frozen):
    """Both arrays are (n,). An error is predicted minus reference; NaN means too few samples.

    Examples
    --------
    >>> calibrant.cross_validate("train.csv", "fat").at(10).rmse < 3
    True
    """

    reference: Array
    predicted: Array

    def __len__(self) -> int:
        return self.reference.size

    def __repr__(self) -> str:
        return f"Validation(n={len(self)}, rmse={self.rmse:.4g}, bias={self.bias:.4g})"

    @property
    def errors(self) -> Array:
        return self.predicted - self.reference

    @property
    def press(self) -> float:
        """The sum of squared errors."""
        return float(self.errors @ self.errors)

    @property
    def rmse(self) -> float:
        """RMSEC, RMSECV or RMSEP, by where the predictions came from."""
        return self.standard_error(parameters=0)

    def standard_error(self, parameters: float) -> float:
        """SEC, for a model that spent `parameters` (factors + 1) on these very samples."""
        return ErrorSums(len(self), self.press).standard_error(parameters)

    @cached_property
    def sums(self) -> ErrorSums:
        errors = self.errors
        total = errors.sum()
        about_bias = errors - _ratio(total, len(self))
        return ErrorSums(len(self), self.press, total, (about_bias**2).sum())

    @property
    def bias(self) -> float:
        return self.sums.bias

    @property
    def sdv(self) -> float:
        """The SD of the errors about their mean, also called SEP."""
        return self.sums.sdv

    @property
    def bias_limit(self) -> float:
        """CLb: a bias beyond this is significant at 5 %."""
        from calibrant.kernels.distributions import t_quantile

        return _ratio(t_quantile(0.975, len(self) - 1) * self.sdv, math.sqrt(len(self)))

    @property
    def _reference_squares(self) -> float:
        return float(np.sum((self.reference - _ratio(self.reference.sum(), len(self))) ** 2))

    @property
    def r_squared(self) -> float:
        return 1 - _ratio(self.press, self._reference_squares)

    @property
    def rpd(self) -> float:
        """The SD of the reference values over the RMSE."""
        return _ratio(math.sqrt(_ratio(self._reference_squares, len(self) - 1)), self.rmse)

    @property
    def slope(self) -> float:
        """Of reference on predicted, by least squares."""
        centred = self.predicted - _ratio(self.predicted.sum(), len(self))
        return _ratio(float(centred @ self.reference), float(centred @ centred))


def reference_limit(sec: float, n: int, factors: float, leverage: Array | float) -> Array:
    """CLr: the half-width that should hold 95 % of reference values, at a `leverage`."""
    from calibrant.kernels.distributions import t_quantile

    limit: Array = t_quantile(0.975, n - factors - 1) * sec * np.sqrt(1 + 1 / n + leverage)
    return limit


def paired_p_value(errors: Array, other: Array, groups: Indices | None = None) -> Array:
    """Return the one-sided p-value that `errors` (..., n) are larger in square than `other`.

    A paired t test on the same samples; rows that share a number in `groups` count as one.
    """
    from calibrant.kernels.distributions import t_cdf

    excess = errors**2 - other**2
    if groups is not None:
        excess = group_sums(excess, groups)
    n = excess.shape[-1]
    error = excess.std(axis=-1, ddof=1) / math.sqrt(n)
    p_value: Array = t_cdf(-excess.mean(axis=-1) / (error + 1e-150), n - 1)
    return p_value
