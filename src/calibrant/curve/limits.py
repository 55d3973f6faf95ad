"""Critical values and limits of detection and quantification, by each usual definition."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from calibrant.curve.band import Band, band
from calibrant.curve.choice import Rivals
from calibrant.curve.crossing import first_crossing
from calibrant.curve.fits import Fits
from calibrant.curve.inverse import reach
from calibrant.curve.method import Method, percent
from calibrant.curve.stack import Stack, quiet
from calibrant.frozen import Array, Indices, Mask
from calibrant.kernels.distributions import normal_quantile, t_quantile


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Blanks(Stack):
    """The responses of each curve's blanks."""

    count: Array
    sd: Array


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Limits(Stack):
    """Limits in concentration: NaN where one does not exist, infinite where it is not attainable.

    `definitions` says what each means.
    """

    critical_response: Array
    critical_value: Array
    lod: Array
    loq: Array
    lod_din: Array
    lod_iso_11843: Array
    critical_value_blanks: Array
    lod_blanks: Array
    loq_blanks: Array
    lod_ich_residual: Array
    loq_ich_residual: Array
    lod_ich_intercept: Array
    loq_ich_intercept: Array
    lod_ich_blanks: Array
    loq_ich_blanks: Array


def definitions(method: Method) -> dict[str, tuple[str, str]]:
    """Return the name and the definition of each field of `Limits`."""
    alpha, risks = f"α = {percent(method.alpha)}", f"β = {percent(method.beta)}"
    risks, k = f"{alpha}, {risks}", f"{method.loq_factor:g}"
    blank = "s(blanks) √(1/m + 1/n) / |b|"
    named = {
        "critical_value": ("Critical value (Nachweisgrenze)", f"t(1-α) U(0) / |b|; {alpha}"),
        "lod": ("LOD (Hubaux-Vos)", f"|b| x = t(1-α) U(0) + t(1-β) U(x); {risks}"),
        "loq": (f"LOQ (DIN 32645, k = {k})", f"|b| x = {k} t(1-α/2) U(x); {alpha}"),
        "lod_din": ("LOD (DIN 32645 Erfassungsgrenze)", f"(t(1-α) + t(1-β)) U(0) / |b|; {risks}"),
        "lod_iso_11843": ("LOD (non-central t, ISO 11843-2 style)", f"δ U(0) / |b|; {risks}"),
        "critical_value_blanks": ("Critical value (blanks)", f"t(1-α) {blank}; {alpha}"),
        "lod_blanks": ("LOD (blanks)", f"(t(1-α) + t(1-β)) {blank}; {risks}"),
        "loq_blanks": (f"LOQ (blanks, k = {k})", f"{k} t(1-α/2) {blank}; {alpha}"),
    }
    sigmas = {"residual": "residual SD", "intercept": "intercept's SD", "blanks": "blanks' SD"}
    for key, sigma in sigmas.items():
        named[f"lod_ich_{key}"] = (f"LOD (ICH Q2, {sigma})", "3.3 σ / |b|")
        named[f"loq_ich_{key}"] = (f"LOQ (ICH Q2, {sigma})", "10 σ / |b|")
    return named


def has_noise_at_zero(fits: Fits) -> Mask:
    """Return whose weight says how a blank scatters, without which the curve gives no limits."""
    method, curves = fits.method, fits.rows[:, 0]
    # The 1/y forms put a blank's variance at the mercy of the intercept.
    if method.log_x or method.standard_addition or method.weights in ("1/y", "1/y^2"):
        return np.zeros(len(fits), bool)
    return np.asarray(fits.reading_variance(curves, np.zeros(len(fits))) > 0)


def _rise_equals(fits: Fits, base: Array, factor: float, width: Band | None) -> Array:
    """Return the smallest x at which |f(x) - a| = base + factor width(x)."""
    curves, zero = fits.rows[:, 0], np.zeros(len(fits))
    _, b, c = fits.coefficients.T * fits.direction
    at_zero = np.where(b > 0, base + (factor * width(curves, zero) if width else 0), np.nan)
    if width is None:
        root = np.sqrt(b * b + 4 * c * at_zero)
        return np.where(np.isnan(root) & (at_zero > 0), np.inf, 2 * at_zero / (b + root))

    def gap(which: Indices, x: Array) -> Array:
        return np.asarray(x * (b[which] + c[which] * x) - base[which] - factor * width(which, x))

    return first_crossing(gap, -at_zero, at_zero / b, reach(fits, curves, zero, 1))


def _non_centrality(df: Array, alpha: float, beta: float) -> Array:
    values, places = np.unique(np.maximum(df, 1), return_inverse=True)
    delta = special.nctdtrinc(np.minimum(values, 1e5), beta, t_quantile(1 - alpha, values))
    normal = normal_quantile(1 - alpha) + normal_quantile(1 - beta)
    return np.asarray(np.where(np.isinf(values), normal, delta)[places])


def _from_band(fits: Fits, rivals: Rivals | None, m: float) -> tuple[Array, Array, Array]:
    """Return the critical rise in response, the LOD and the LOQ."""
    method, curves = fits.method, fits.rows[:, 0]
    tails = (method.alpha, method.beta, method.alpha / 2)
    bands = {tail: band(fits, tail, rivals, m) for tail in set(tails)}
    critical = bands[method.alpha](curves, np.zeros(len(fits)))
    critical = np.where(has_noise_at_zero(fits), critical, np.nan)
    lod = _rise_equals(fits, critical, 1, bands[method.beta])
    return critical, lod, _rise_equals(fits, 0 * critical, method.loq_factor, bands[tails[2]])


@quiet
def limits_of(fits: Fits, rivals: Rivals | None, blanks: Blanks, m: float = 1) -> Limits:
    """Return the limits for a sample of `m` preparations, each read as often as a standard."""
    method = fits.method
    alpha, beta = method.alpha, method.beta
    critical, lod, loq = _from_band(fits, None, m)
    unweighted = (fits.noise[:, 0] == 0) & (method.weights in ("none", "auto"))
    if rivals is not None:
        # An estimated floor is the least certain part of a two-component weight, and sets limits.
        floored = np.flatnonzero(~unweighted & np.isfinite(critical))
        if floored.size:
            critical[floored], lod[floored], loq[floored] = _from_band(
                fits[floored], rivals[floored], m
            )

    def at(rise: Array) -> Array:
        if method.log_x or method.standard_addition:
            return np.full(len(fits), np.nan)
        return _rise_equals(fits, rise, 0, None)

    t_alpha, t_beta = (t_quantile(1 - risk, fits.df) for risk in (alpha, beta))
    blank_sd = np.where(blanks.sd > 0, blanks.sd, np.nan)
    blank = blank_sd * np.sqrt(1 / m + 1 / blanks.count)
    b_alpha, b_beta, b_half = (
        t_quantile(1 - r, blanks.count - 1) for r in (alpha, beta, alpha / 2)
    )
    # A weighted s has an arbitrary scale, so it never goes into 3.3 s / b.
    residual = np.where(unweighted, np.sqrt(fits.variance), np.nan)
    intercept = np.where(fits.terms[:, 0], np.sqrt(fits.covariance[:, 0, 0]), np.nan)
    intercept = np.where(np.isnan(critical), np.nan, intercept)
    return Limits(
        critical_response=fits.coefficients[:, 0] + fits.direction * critical,
        critical_value=at(critical),
        lod=lod,
        loq=loq,
        lod_din=at(critical * (1 + t_beta / t_alpha)),
        lod_iso_11843=at(critical * _non_centrality(fits.df, alpha, beta) / t_alpha),
        critical_value_blanks=at(b_alpha * blank),
        lod_blanks=at((b_alpha + b_beta) * blank),
        loq_blanks=at(method.loq_factor * b_half * blank),
        lod_ich_residual=at(3.3 * residual),
        loq_ich_residual=at(10 * residual),
        lod_ich_intercept=at(3.3 * intercept),
        loq_ich_intercept=at(10 * intercept),
        lod_ich_blanks=at(3.3 * blank_sd),
        loq_ich_blanks=at(10 * blank_sd),
    )
