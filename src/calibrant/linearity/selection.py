"""Wavelength selection for one analyte, after Brown, Spiegelman and Denham (1991).

It rewards channels that follow the analyte and nothing else. It is not a test of linearity.
"""

from dataclasses import dataclass

import numpy as np

from calibrant.frozen import Array, Frozen, Mask
from calibrant.kernels.distributions import chi2_quantile
from calibrant.kernels.least_squares import least_squares


def interval_widths(weights: Array, alpha: float) -> Array:
    """Return the relative width of the concentration's interval from the best 1, 2, ... weights."""
    totals = np.cumsum(np.sort(weights)[::-1]) + np.finfo(float).tiny
    return np.asarray(
        np.sqrt(chi2_quantile(1 - alpha, np.arange(1, totals.size + 1))) / totals**0.5
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Selection(Frozen):
    """Each channel's weight, slope² / variance about its line on the analyte, and the choice."""

    weights: Array
    selected: Mask


def select_channels(values: Array, y: Array, alpha: float = 0.05) -> Selection:
    """Choose the channels of `values` (n, p) that give the narrowest interval for `y` (n,)."""
    fit = least_squares(np.column_stack([np.ones_like(y), y]), values.T)
    slopes, variances = fit.coefficients[:, 1, 1], fit.sd[:, 1] ** 2 + np.finfo(float).tiny
    weights = slopes**2 / variances
    selected = np.zeros(weights.size, dtype=bool)
    selected[np.argsort(-weights)[: np.argmin(interval_widths(weights, alpha)) + 1]] = True
    return Selection(weights=weights, selected=selected)
