"""What is said beside a concentration. A result is never censored, only flagged."""

import numpy as np

from calibrant.frozen import Array, Indices, Mask
from calibrant.tasks.curve.evidence import WORKING_CV_PERCENT
from calibrant.tasks.curve.fits import CurveFits
from calibrant.tasks.curve.inverse import Estimates
from calibrant.tasks.curve.readings import Texts
from calibrant.tasks.curve.stack import quiet, where

BELOW, ABOVE = "below range", "above range"
HOOK = "may lie beyond the hook"


@quiet
def outside(value: Array, low: Array, high: Array) -> tuple[Mask, Mask]:
    """Return which values lie below and above a range, by more than rounding."""
    guard = 1e-9 * where(low == 0.0, 1e-3 * high, abs(low))
    return value < low - guard, value > high + 1e-9 * abs(high)


def _unbounded(found: Estimates) -> Mask:
    unbounded: Mask = (abs(found.lower) == np.inf) | (abs(found.upper) == np.inf)
    return unbounded


@quiet
def conditions(
    fits: CurveFits, limits: Array, span: Array, curves: Indices, y: Array, found: Estimates
) -> dict[str, Mask]:
    """Return where each flag applies, for estimates that are not yet scaled for dilution.

    `limits` holds each curve's critical value, LOD and LOQ, (3, curves), and `span` its range.
    """
    value = found.value
    lod, loq = limits[1][curves], limits[2][curves]
    below, above = outside(value, span[0][curves], span[1][curves])
    has_value = value == value
    beyond = ~has_value & (abs(y) < np.inf) & fits.usable[curves]
    imprecise = np.zeros(value.shape, bool)
    if fits.shape.has_plateaus:
        rise = fits.direction[curves] * (y - fits.response(fits.rows[:, 0], fits.centre)[curves])
        below, above = below | (beyond & (rise < 0)), above | (beyond & (rise > 0))
        imprecise = fits.cv_percent(curves, value) > WORKING_CV_PERCENT
    exact, no_interval = fits.df[curves] == 0.0, np.isnan(found.uncertainty) & has_value
    return {
        "below LOD": (value < lod) & (lod < np.inf),
        "LOD not attainable": (abs(lod) == np.inf) & has_value,
        "below LOQ": (value < loq) & (loq < np.inf),
        "LOQ not attainable": (abs(loq) == np.inf) & has_value,
        BELOW: below,
        ABOVE: above,
        f"no result: out of range, {fits.shape.no_inverse}": beyond,
        f"outside the working range: CV above {WORKING_CV_PERCENT} %": imprecise,
        "interval unbounded": _unbounded(found),
        "no interval: too few standards": no_interval & exact,
        "no interval: the weight is undefined here": no_interval & ~exact,
    }


def of_addition(fits: CurveFits, curves: Indices, found: Estimates) -> dict[str, Mask]:
    """Return where each flag applies, for results of standard addition."""
    return {
        "no result: the curve never reaches zero": (np.isnan(found.value) & fits.usable[curves]),
        "not distinct from zero": found.lower <= 0,
        "interval unbounded": _unbounded(found),
        "no interval: too few standards": np.isnan(found.uncertainty) & ~np.isnan(found.value),
    }


def off_by(what: str, error: float, limit: float) -> str:
    text = f"{what} off by {error:+.1f} %" if np.isfinite(error) else f"{what} beyond the curve"
    return text + f" (limit {limit:g} %)" * bool(np.isfinite(limit))


def internal_standard_at(percent: float) -> str:
    return f"internal standard at {percent:.0f} %"


def joined(flags: dict[str, Mask]) -> Texts:
    """Return each row's flags as one text."""
    names = list(flags)
    codes = np.zeros(flags[names[0]].size, np.int64)
    for bit, found in enumerate(flags.values()):
        codes[found] += 1 << bit
    kinds, places = np.unique(codes, return_inverse=True)
    texts = [
        "; ".join(n for bit, n in enumerate(names) if kind >> bit & 1) for kind in kinds.tolist()
    ]
    return np.array(texts, dtype=object)[places]


def added(first: Texts, second: Texts) -> Texts:
    """Return two columns of flags as one."""
    if not (filled := second != "").any():
        return first
    texts, both = np.where(filled, second, first), (first != "") & filled
    texts[both] = first[both] + "; " + second[both]
    return texts
