"""How far a new reading may lie from its curve.

With a declared weight this is the textbook t s sqrt(1 / (m w(x)) + g'(J'WJ)⁻¹g). Two further
uncertainties change it by a factor, which is tabulated along x: a weight estimated from the same
few standards, and a sample that was read fewer times than the averaged standards.
"""

from dataclasses import dataclass, replace

import numpy as np

from calibrant.frozen import Array, Indices
from calibrant.kernels.distributions import normal_quantile, quick_t_tail, t_quantile
from calibrant.tasks.curve import noise as noises
from calibrant.tasks.curve.choice import NoiseModels
from calibrant.tasks.curve.fits import CurveFits
from calibrant.tasks.curve.roots import first_crossing
from calibrant.tasks.curve.stack import quiet

_NODES = 25
_NEGLIGIBLE = 1 / 9
"""An SD under a third of another adds about 5 % to their combination, and is left out."""
_ODDS_OF_READING_NOISE = 9
"""The prior odds that preparing a standard adds little to the noise of reading it."""
_UNLIKELY = 1e-4
"""Noise models with less than this share of the interval's risk are not evaluated."""


@dataclass(frozen=True, kw_only=True, eq=False)
class _Factors:
    """Log factors at nodes that are even in asinh((x - start) / unit), and constant beyond."""

    start: Array
    unit: Array
    spacing: Array
    logs: Array

    def __call__(self, curves: Indices, x: Array) -> Array:
        place = np.arcsinh((x - self.start[curves]) / self.unit[curves]) / self.spacing[curves]
        place = np.fmin(np.fmax(place, 0), _NODES - 1 - 1e-9)
        node = place.astype(np.intp)
        at = curves * _NODES + node
        left, right = self.logs.take(at), self.logs.take(at + 1)
        return np.asarray(np.exp(left + (right - left) * (place - node)))


@dataclass(frozen=True, kw_only=True, eq=False)
class PredictionBand:
    """The half-width in response, as a function of x, for one kind of sample."""

    fits: CurveFits
    preparations: float
    """Independent preparations of the sample; infinite for the band of the curve itself."""
    t: Array
    factors: _Factors | None

    def __call__(self, curves: Indices, x: Array, own_variance: Array | None = None) -> Array:
        fits = self.fits
        reading = fits.reading_variance(curves, x) if own_variance is None else own_variance
        relative = reading / self.preparations + fits.curve_variance(curves, x)
        width: Array = self.t[curves] * (fits.variance[curves] * relative) ** 0.5
        return width if self.factors is None else width * self.factors(curves, x)


def _prior(fits: CurveFits) -> Array:
    return np.asarray(noises.RESPONSE_PRIOR if fits.shape.has_plateaus else noises.PRIOR)


def _posterior(scores: Array, prior: Array) -> Array:
    shares = prior * np.exp((scores.min(axis=1, keepdims=True) - scores) / 2)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


@dataclass(frozen=True, kw_only=True, eq=False)
class _Repeatability:
    """The scatter among the readings of one preparation."""

    variance: Array
    df: Array
    """With `variance`, at each x."""
    repeats: Array
    shares: Array
    scales: Array
    """With `shares`, for each model of the family."""


def _repeatability(fits: CurveFits, x: Array) -> _Repeatability:
    points = fits.standards
    # Identical readings of a zero standard mean that there was no peak, not that there is no noise.
    repeats = np.where(
        points.used & ((points.x != 0) | (points.scatter > 0)), points.readings - 1, 0
    )
    df = repeats.sum(axis=1)[:, None]
    axis = noises.along_response(points) if fits.shape.has_plateaus else points
    family = noises.family(axis, not fits.method.log_x)[:, :, None]
    # The curve's own weight comes first, and is used alone if under three levels have repeats.
    at_points, at_x = (
        np.concatenate(
            [
                fits.reading_variance(fits.rows, v)[:, None],
                noises.variance(family, fits.noise_axis(fits.rows, v)[:, None]),
            ],
            axis=1,
        )
        for v in (points.x, x)
    )
    at_points = np.where(repeats[:, None] > 0, at_points, 1)
    scale = ((points.scatter * points.used)[:, None] / at_points).sum(axis=-1) / df
    scores = df * np.log(scale) + (repeats[:, None] * np.log(at_points)).sum(axis=-1)
    shaped = np.count_nonzero(points.by_level(repeats), axis=1)[:, None] >= 3
    prior = np.where(shaped, np.r_[0, _prior(fits)], np.eye(1, scores.shape[1]))
    shares = _posterior(np.where((prior > 0) & np.isfinite(scores), scores, np.inf), prior)
    logs = np.log(np.maximum(scale[..., None] * at_x, np.finfo(float).tiny))
    logs = np.where(shares[..., None] > 0, logs, 0)
    mean = (shares[..., None] * logs).sum(axis=1)
    spread = (shares[..., None] * (logs - mean[:, None]) ** 2).sum(axis=1)
    return _Repeatability(
        variance=np.exp(mean),
        df=np.maximum(1 / (1 / df + spread / 2), np.minimum(df, 2)),
        repeats=df,
        shares=shares[:, 1:],
        scales=scale[:, 1:],
    )


@dataclass(frozen=True, eq=False)
class _ExtraReadingVariance:
    """The variance that a sample of fewer readings has over a standard, and its df, at each x."""

    variance: Array
    df: Array
    prior: Array
    """The noise models', updated by the repeated readings."""

    def added_to(self, variances: Array, df: Array, preparations: float) -> tuple[Array, Array]:
        """Return the sums, (curves, x, members), with Satterthwaite's degrees of freedom."""
        added = self.variance[..., None] / preparations
        total = variances + added
        return total, total**2 / (variances**2 / df + added**2 / self.df[..., None])


def _extra_variance(
    fits: CurveFits, x: Array, readings: float, models: NoiseModels | None
) -> _ExtraReadingVariance | None:
    points = fits.standards
    averaged = (points.total(1 / points.readings) / points.count)[:, None]
    if fits.method.weights == "sd" or not (1 / readings > averaged).any():
        return None
    found = _repeatability(fits, x)
    extra = (1 / readings - averaged) * found.variance
    inside = (x >= points.low[:, None]) & (x <= points.high[:, None])
    own = fits.reading_variance(fits.rows, x) + fits.curve_variance(fits.rows, x)
    kept = (inside & (extra > _NEGLIGIBLE * fits.variance[:, None] * own)).any(1, keepdims=True)
    if not kept.any():
        return None
    prior = _prior(fits)
    # The scores of a curve with plateaus have counted the readings already.
    if models is not None and not fits.shape.has_plateaus:
        # The readings support a model only as far as they explain the scatter about the curve.
        ratio, df = models.variance / (found.scales * averaged), fits.df[:, None]
        pooled = (df * ratio + found.repeats) / (df + found.repeats)
        explained = np.exp((df * np.log(ratio) - (df + found.repeats) * np.log(pooled)) / 2)
        prior = prior + _ODDS_OF_READING_NOISE * np.nan_to_num(kept * found.shares * explained)
    return _ExtraReadingVariance(np.where(kept, extra, 0), np.where(kept, found.df, 1), prior)


def _mixed_quantile(shares: Array, variances: Array, df: Array, tail: float) -> Array:
    """Return the upper quantile of mixtures of scaled t distributions, all (mixtures, members)."""
    likely = (shares > _UNLIKELY * tail) & (variances > 0)
    sd, z = np.sqrt(variances), normal_quantile(tail)

    def gap(which: Indices, width: Array) -> Array:
        kept = likely[which]
        tails = np.zeros(kept.shape)
        tails[kept] = quick_t_tail((width[:, None] / sd[which])[kept], df[which][kept])
        return np.asarray(z - normal_quantile(np.maximum((shares[which] * tails).sum(1), 1e-300)))

    step = -z * np.where(likely, shares * sd, 0).sum(axis=1)
    return first_crossing(gap, np.full(len(sd), z), step, 1e9 * step, tolerance=1e-3)


def model_variances(fits: CurveFits, models: NoiseModels, x: Array, preparations: float) -> Array:
    """Return a sample's variance about the chosen curve under each model, (curves, x, members)."""
    g, v = fits.jacobian(fits.rows, x), fits.noise_axis(fits.rows, x)
    relative = noises.variance(models.noise[:, None], v[..., None]) / preparations
    side_by_side = models.root.swapaxes(1, 2).reshape(len(fits), g.shape[-1], -1)
    whitened = (g @ side_by_side).reshape(*relative.shape, -1)
    relative += np.einsum("...p,...p", whitened, whitened)
    # Each model's curve differs from the chosen one, which adds to the error if that model holds.
    offsets = g @ (models.coefficients - fits.coefficients[:, None]).mT
    return np.asarray(models.variance[:, None] * relative + offsets**2)


def _model_averaged(
    plain: PredictionBand,
    x: Array,
    tail: float,
    models: NoiseModels,
    extra: _ExtraReadingVariance | None,
) -> Array:
    """Return the half-width at `x` (curves, nodes), averaged over the noise models."""
    variances = model_variances(plain.fits, models, x, plain.preparations)
    df = np.broadcast_to(plain.fits.df[:, None, None], variances.shape)
    if extra:
        variances, df = extra.added_to(variances, df, plain.preparations)
    prior = extra.prior if extra else _prior(plain.fits)
    shares = _posterior(models.scores, prior).repeat(_NODES, axis=0)
    variances, df = variances.reshape(shares.shape), df.reshape(shares.shape)
    return _mixed_quantile(shares, variances, df, tail).reshape(x.shape)


def _read_fewer_times(
    plain: PredictionBand, width: Array, tail: float, extra: _ExtraReadingVariance
) -> Array:
    """Return the half-width that `plain` has as `width`, with the extra variance added."""
    own = (width / plain.t[:, None])[..., None] ** 2
    variance, df = extra.added_to(own, plain.fits.df[:, None, None], plain.preparations)
    # Fewer readings must not narrow the interval by adding degrees of freedom.
    return np.asarray(np.fmax((t_quantile(1 - tail, df) * np.sqrt(variance))[..., 0], width))


@quiet
def band(
    fits: CurveFits,
    tail: float,
    models: NoiseModels | None = None,
    preparations: float = 1,
    readings: float = np.inf,
) -> PredictionBand:
    """Return the band that a sample's mean exceeds, on each side, with probability `tail`.

    `readings` is the sample's number per preparation; by default, as many as a standard has.
    """
    t = t_quantile(1 - tail, fits.df)
    plain = PredictionBand(fits=fits, preparations=preparations, t=t, factors=None)
    if models is None and not np.count_nonzero(fits.standards.readings > readings):
        return plain
    start, first, last = noises.span(fits.standards, not fits.method.log_x)
    unit = first / 2
    spacing = np.arcsinh(1.25 * last / unit) / (_NODES - 1)
    x = start[:, None] + unit[:, None] * np.sinh(spacing[:, None] * np.arange(_NODES))
    width = plain(fits.rows, x)
    extra = _extra_variance(fits, x, readings, models)
    if models is not None:
        wider = _model_averaged(plain, x, tail, models, extra)
    elif extra:
        wider = _read_fewer_times(plain, width, tail, extra)
    else:
        return plain
    logs = np.log(wider / width)
    logs[~np.isfinite(logs)] = 0
    factors = _Factors(start=start, unit=unit, spacing=spacing, logs=logs.ravel())
    return replace(plain, factors=factors)
