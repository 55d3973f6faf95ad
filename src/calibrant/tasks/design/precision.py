"""The precision that planned sets of standards would give."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from calibrant.frozen import Array
from calibrant.tasks.curve import noise as noises
from calibrant.tasks.curve.band import band
from calibrant.tasks.curve.fits import fit
from calibrant.tasks.curve.limits import limits_from_band
from calibrant.tasks.curve.method import Method
from calibrant.tasks.curve.shapes.polynomial import terms_of
from calibrant.tasks.curve.stack import Standards, quiet

_PLACES = ("bottom", "middle", "top")


def _planned(plans: Sequence[Array], with_zero: bool) -> Standards:
    """Return ideal standards, which lie on y = x."""
    x = np.full((len(plans), max(map(len, plans))), -1.0)
    for row, plan in zip(x, plans, strict=True):
        row[: plan.size] = np.sort(plan)
    ones, level = np.ones(x.shape), np.zeros(x.shape, np.intp)
    (x[:, 1:] > x[:, :-1]).cumsum(axis=1, out=level[:, 1:])
    used = x >= 0 if with_zero else x > 0
    return Standards(x=x, y=x, used=used, level=level, sd=ones, readings=ones, scatter=0 * ones)


@quiet
def precision(plans: Sequence[Array], sd: float, cv: float, method: Method) -> dict[str, Any]:
    """Return a table with a row for each plan, a list of the x of its independent standards.

    One reading has the variance sd² + (cv x)² in concentration, and is weighted accordingly. All
    plans are judged at the same three concentrations.
    """
    standards, size = _planned(plans, sd > 0), len(plans)
    terms = terms_of(np.full(size, method.degree == 2), True)
    fits = fit(standards, method, terms, noises.two_component(sd, cv)[None].repeat(size, axis=0))
    fits = replace(fits, variance=np.ones(size))
    low, high = standards.x[standards.x > 0].min(), standards.x.max()
    at = np.full((size, 3), [low, (low + high) / 2, high])
    widths = band(fits, (1 - method.level) / 2)(fits.rows, at)
    _, lod, loq = limits_from_band(fits, None, 1)
    return {
        "points": standards.count.astype(int),
        "df": fits.df.astype(int),
        "largest_leverage": fits.leverage.max(axis=1),
        **{f"x_{place}": x for place, x in zip(_PLACES, at.T, strict=True)},
        **{f"half_width_{place}": w for place, w in zip(_PLACES, widths.T, strict=True)},
        "lod": lod,
        "loq": loq,
    }
