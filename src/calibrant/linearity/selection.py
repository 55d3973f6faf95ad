"""Wavelength selection for one analyte, after Brown, Spiegelman and Denham (1991).

It rewards channels that follow the analyte and nothing else. It is not a test of linearity.
"""

from dataclasses import dataclass

import numpy as np

from calibrant.frozen import Array, Frozen, Mask
from calibrant.kernels.distributions import chi2_quantile
from calibrant.kernels.least_squares import least_squares
from calibrant.kernels.polynomial import ROUNDING


def interval_widths(weights: Array, alpha: float) -> Array:
    """Return the relative width of the concentration's interval from the best 1, 2, ... weights."""
    totals = np.cumsum(np.sort(weights)[::-1]) + np.finfo(float).tiny
    return np.asarray(
        np.sqrt(chi2_quantile(1 - alpha, np.arange(1, totals.size + 1))) / totals**0.5
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Selection(Frozen):
    """Each channel's line on the analyte, its weight slope² / variance, and the choice: (p,)."""

    intercepts: Array
    slopes: Array
    variances: Array
    weights: Array
    selected: Mask

    def estimate(self, values: Array) -> Array:
        """Return the concentrations that the selected channels give for spectra (n, p)."""
        gains = self.selected * self.slopes / self.variances
        return np.asarray((values - self.intercepts) @ gains / self.weights[self.selected].sum())


def select_channels(values: Array, y: Array, alpha: float = 0.05) -> Selection:
    """Choose the channels of `values` (n, p) that give the narrowest interval for `y` (n,)."""
    fit = least_squares(np.column_stack([np.ones_like(y), y - y.mean()]), values)
    means, slopes = fit.coefficients
    rounding = ROUNDING**2 * (means**2 + slopes**2 * y.var()) + np.finfo(float).tiny
    variances = np.maximum(fit.variance, len(y) * rounding)
    weights = slopes**2 / variances
    selected = np.zeros(weights.size, dtype=bool)
    selected[np.argsort(-weights)[: np.argmin(interval_widths(weights, alpha)) + 1]] = True
    return Selection(
        intercepts=means - slopes * y.mean(),
        slopes=slopes,
        variances=variances,
        weights=weights,
        selected=selected,
    )
