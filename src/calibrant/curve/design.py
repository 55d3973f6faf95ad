"""The precision that a planned set of standards would give."""

from dataclasses import replace

import numpy as np

from calibrant.curve import noise as noises
from calibrant.curve.band import band
from calibrant.curve.fits import fit, terms_of
from calibrant.curve.limits import Blanks, limits_of
from calibrant.curve.method import Method
from calibrant.curve.stack import Standards, quiet
from calibrant.frozen import Array


@quiet
def precision(x: Array, at: Array, sd: float, cv: float, method: Method) -> dict[str, float]:
    """Return the expected half-widths `at` three concentrations, for independent standards at `x`.

    One reading has the variance sd² + (cv x)² in concentration, and is weighted accordingly.
    """
    ones = np.ones((1, x.size))
    standards = Standards(
        x=x[None],
        y=x[None],
        used=(x[None] > 0) | (sd > 0),
        level=np.unique(x, return_inverse=True)[1][None],
        sd=ones,
        readings=ones,
        scatter=0 * ones,
    )
    terms = terms_of(np.array([method.degree == 2]), True)
    fits = fit(standards, method, terms, noises.two_component(sd, cv)[None])
    fits = replace(fits, variance=np.ones(1))
    widths = band(fits, (1 - method.level) / 2)(np.zeros(at.size, np.intp), at)
    limits = limits_of(fits, None, Blanks(count=np.zeros(1), sd=np.full(1, np.nan)))
    places = ("bottom", "middle", "top")
    return {
        "points": int(standards.count[0]),
        "df": int(fits.df[0]),
        "largest_leverage": float(fits.leverage.max()),
        **{f"x_{place}": value for place, value in zip(places, at.tolist(), strict=True)},
        **{f"half_width_{place}": w for place, w in zip(places, widths.tolist(), strict=True)},
        "lod": float(limits.lod[0]),
        "loq": float(limits.loq[0]),
    }
