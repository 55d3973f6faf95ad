"""Critical values and limits of detection and quantification, by each usual definition."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from calibrant.frozen import Array, Mask
from calibrant.kernels.distributions import normal_quantile, t_quantile
from calibrant.tasks.curve.band import band
from calibrant.tasks.curve.band_limits import UP, distance_to_limit
from calibrant.tasks.curve.choice import NoiseModels
from calibrant.tasks.curve.fits import CurveFits
from calibrant.tasks.curve.method import Method
from calibrant.tasks.curve.stack import Stack, quiet
from calibrant.wording import percent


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


def _has_noise_at_zero(fits: CurveFits) -> Mask:
    """Return which curves have a weight that gives a blank's variance, as limits need."""
    method = fits.method
    # With the 1/y forms a blank's variance would depend only on the intercept, unless a plateau
    # has measured it.
    on_intercept = method.weights in ("1/y", "1/y^2") and not fits.shape.has_plateaus
    if (
        method.log_x
        or method.standard_addition
        or on_intercept
        or method.weights in ("1/x", "1/x^2")
    ):
        return np.zeros(len(fits), bool)
    return np.asarray(fits.reading_variance(fits.rows[:, 0], np.zeros(len(fits))) > 0)


def _outward(fits: CurveFits) -> Mask:
    """Return which curves run one way from zero to their standards, as limits need."""
    vertex, centre = fits.vertex, fits.centre
    return fits.usable & ~((np.minimum(centre, 0) <= vertex) & (vertex <= np.maximum(centre, 0)))


def _at_zero(fits: CurveFits) -> Array:
    return fits.response(fits.rows[:, 0], np.zeros(len(fits)))


def _at(fits: CurveFits, rise: Array) -> Array:
    """Return the smallest x at which |f(x) - f(0)| = `rise`; its last axis runs over the curves."""
    if fits.method.log_x or fits.method.standard_addition or not np.count_nonzero(rise == rise):
        return np.nan * rise
    rise = np.where(_outward(fits), rise, np.nan)
    x = fits.position(fits.rows[:, 0], _at_zero(fits) + fits.direction * rise)
    return np.where(np.isnan(x) & (rise > 0), np.inf, x)


def _non_centrality(df: Array, alpha: float, beta: float) -> Array:
    values, places = np.unique(np.maximum(df, 1), return_inverse=True)
    delta = special.nctdtrinc(np.minimum(values, 1e5), beta, t_quantile(1 - alpha, values))
    normal = normal_quantile(1 - alpha) + normal_quantile(1 - beta)
    return np.asarray(np.where(np.isinf(values), normal, delta)[places])


def limits_from_band(fits: CurveFits, models: NoiseModels | None, m: float) -> Array:
    """Return the critical rise in response, the LOD and the LOQ, (3, curves)."""
    if not np.count_nonzero(possible := _has_noise_at_zero(fits)):
        return np.full((3, len(fits)), np.nan)
    method, curves, zero = fits.method, fits.rows[:, 0], np.zeros(len(fits))
    alpha, beta, half = method.alpha, method.beta, method.alpha / 2
    bands = {tail: band(fits, tail, models, m) for tail in {alpha, beta, half}}
    widths = {tail: np.where(possible, own(curves, zero), np.nan) for tail, own in bands.items()}
    (lod,) = distance_to_limit(bands[beta], curves, zero, widths[beta], UP, base=widths[alpha])
    (loq,) = distance_to_limit(
        bands[half], curves, zero, widths[half], UP, factor=method.loq_factor
    )
    return np.array([widths[alpha], *np.where(_outward(fits), [lod, loq], np.nan)])


def _unweighted(fits: CurveFits) -> Mask:
    return np.asarray((fits.noise[:, 0] == 0) & (fits.method.weights in ("none", "auto")))


def _from_curve(fits: CurveFits, models: NoiseModels | None, m: float) -> Array:
    # An estimated floor is the least certain part of a two-component weight, and sets limits.
    if models is None or not (floored := ~_unweighted(fits) & _has_noise_at_zero(fits)).any():
        return limits_from_band(fits, None, m)
    found = np.full((3, len(fits)), np.nan)
    averaged, plain = np.flatnonzero(floored), np.flatnonzero(~floored)
    found[:, averaged] = limits_from_band(fits[averaged], models[averaged], m)
    if plain.size:
        found[:, plain] = limits_from_band(fits[plain], None, m)
    return found


def _from_blanks(fits: CurveFits, blanks: Blanks, m: float) -> Array:
    """Return the critical value, the LOD and the LOQ, (3, curves)."""
    method = fits.method
    risks = np.array([[method.alpha], [method.beta], [method.alpha / 2]])
    alpha, beta, half = t_quantile(1 - risks, blanks.count - 1)
    sd = np.where(blanks.sd > 0, blanks.sd, np.nan) * np.sqrt(1 / m + 1 / blanks.count)
    return _at(fits, sd * np.array([alpha, alpha + beta, method.loq_factor * half]))


@quiet
def estimated_limits(
    fits: CurveFits, models: NoiseModels | None, blanks: Blanks
) -> tuple[Array, Mask]:
    """Return each curve's critical value, LOD and LOQ, and whether they had to come from blanks."""
    own = _from_curve(fits, models, 1)
    own[0] = _at(fits, own[0])
    lacking = np.isnan(own[0]) & (blanks.count > 1)
    if np.count_nonzero(lacking):
        own = np.where(lacking, _from_blanks(fits, blanks, 1), own)
    return own, lacking


@quiet
def limits_of(fits: CurveFits, models: NoiseModels | None, blanks: Blanks, m: float = 1) -> Limits:
    """Return the limits for a sample of `m` preparations, each read as often as a standard."""
    alpha, beta = fits.method.alpha, fits.method.beta
    critical, lod, loq = _from_curve(fits, models, m)
    by_blanks = _from_blanks(fits, blanks, m)
    t_alpha, t_beta = (t_quantile(1 - risk, fits.df) for risk in (alpha, beta))
    # A weighted s has an arbitrary scale, so it never goes into 3.3 s / b.
    residual = np.where(_unweighted(fits), np.sqrt(fits.variance), np.nan)
    intercept = np.sqrt(fits.variance * fits.curve_variance(fits.rows[:, 0], np.zeros(len(fits))))
    intercept = np.where(fits.has_constant & (intercept > 0), intercept, np.nan)
    intercept = np.where(np.isnan(critical), np.nan, intercept)
    sigmas = np.array([residual, intercept, np.where(blanks.sd > 0, blanks.sd, np.nan)])
    lod_ich, loq_ich = _at(fits, 3.3 * sigmas), _at(fits, 10 * sigmas)
    return Limits(
        critical_response=_at_zero(fits) + fits.direction * critical,
        critical_value=_at(fits, critical),
        lod=lod,
        loq=loq,
        lod_din=_at(fits, critical * (1 + t_beta / t_alpha)),
        lod_iso_11843=_at(fits, critical * _non_centrality(fits.df, alpha, beta) / t_alpha),
        critical_value_blanks=by_blanks[0],
        lod_blanks=by_blanks[1],
        loq_blanks=by_blanks[2],
        lod_ich_residual=lod_ich[0],
        loq_ich_residual=loq_ich[0],
        lod_ich_intercept=lod_ich[1],
        loq_ich_intercept=loq_ich[1],
        lod_ich_blanks=lod_ich[2],
        loq_ich_blanks=loq_ich[2],
    )
