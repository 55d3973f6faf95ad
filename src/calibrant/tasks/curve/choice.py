"""Choosing the weight and the order that a method leaves open."""

from dataclasses import dataclass, replace

import numpy as np

from calibrant.frozen import Array, Indices, Mask
from calibrant.tasks.curve import noise as noises
from calibrant.tasks.curve.fits import CurveFits, fit, weights_of
from calibrant.tasks.curve.linearised import solve
from calibrant.tasks.curve.method import MANDEL_ALPHA, Method
from calibrant.tasks.curve.shapes import shape_of
from calibrant.tasks.curve.stack import Stack, Standards, quiet

TIE = 2.0
"""Scores closer than this do not tell weights apart."""
_FLOORS = 9


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NoiseModels(Stack):
    """Each curve fitted with several models of its noise: arrays are (curves, members, ...)."""

    noise: Array
    coefficients: Array
    root: Array
    variance: Array
    scores: Array
    """Minus twice the restricted log likelihood, up to a constant."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class _Weighting(Stack):
    """Curves whose weight is to be chosen."""

    method: Method
    standards: Standards
    axis: Standards
    """The same points, with the quantity that their noise follows as x."""
    terms: Mask
    near: Array | None
    """The coefficients about which a nonlinear shape is linearised."""


def _weighting(standards: Standards, method: Method, terms: Mask, near: Array | None) -> _Weighting:
    axis = noises.along_response(standards) if shape_of(method).has_plateaus else standards
    return _Weighting(method=method, standards=standards, axis=axis, terms=terms, near=near)


def _repeat_scores(standards: Standards, weights: Array) -> Array:
    """Return the same score for the scatter of averaged readings, with a scale of its own.

    A sigmoid's four coefficients leave its few levels little to say of the weight.
    """
    repeats = ((standards.readings - 1) * standards.used)[:, None]
    squares = np.vecdot(weights, standards.scatter[:, None])
    log_weights = np.log(weights, where=weights > 0, out=np.zeros_like(weights))
    scores = repeats.sum(axis=-1) * np.log(squares) - np.vecdot(repeats, log_weights)
    return np.where(squares > 0, scores, 0)


@quiet
def _compare(curves: _Weighting, noise: Array) -> NoiseModels:
    """Score each model by df ln(RSS) - sum ln w + ln det(J'WJ)."""
    standards = curves.standards
    weights = weights_of(standards, noises.variance(noise[:, :, None], curves.axis.x[:, None]))
    solved = solve(shape_of(curves.method), standards, curves.terms, weights, curves.near)
    nested = solved.nested
    df, sd, rss = (solved.own(figure) for figure in (nested.df, nested.sd, nested.rss))
    log_weights = np.log(weights, where=weights > 0, out=np.zeros_like(weights)).sum(axis=-1)
    scores = df * np.log(df * sd**2) - log_weights + solved.own(nested.log_determinant)
    if shape_of(curves.method).has_plateaus:
        scores += _repeat_scores(standards, weights)
    exact = ~(sd > solved.own(nested.rounding))[:, :1]
    comparable = np.isfinite(scores) & (df == df[:, :1])
    return NoiseModels(
        noise=noise,
        coefficients=solved.coefficients,
        root=solved.root,
        variance=rss / np.where(df > 0, df, np.nan),
        scores=np.where(exact, 0, np.where(comparable, scores, np.inf)),
    )


@quiet
def _family(curves: _Weighting) -> NoiseModels:
    standards = curves.standards
    zeros = standards.used & (standards.x == 0)
    first = np.take_along_axis(standards.y, zeros.argmax(axis=1)[:, None], axis=1)
    # Identical readings of a zero standard mean that there was no peak, not that there is no noise.
    copies = zeros & (zeros.cumsum(axis=1) > 1)
    copies &= (~zeros | (standards.y == first)).all(axis=1, keepdims=True)
    if copies.any():
        used = standards.used & ~copies
        axis, standards = replace(curves.axis, used=used), replace(standards, used=used)
        curves = replace(curves, axis=axis, standards=standards)
    return _compare(curves, noises.family(curves.axis, not curves.method.log_x))


def noise_models(fits: CurveFits) -> NoiseModels:
    """Return the curves as each model of the family would weight them."""
    near = None if fits.shape.is_linear else fits.coefficients
    return _family(_weighting(fits.standards, fits.method, fits.terms, near))


def _first_within(scores: Array, margin: float) -> Indices:
    """Return the place of each curve's first score that is within `margin` of its lowest."""
    return np.asarray(np.argmax(scores <= scores.min(axis=1, keepdims=True) + margin, axis=1))


@quiet
def _two_component(curves: _Weighting) -> Array:
    """Estimate sd0 / k, the x at which the two components are equal, by restricted likelihood."""
    _, first, last = noises.span(curves.axis, True)
    centre, reach = np.log(first * last) / 2, np.log(16 * last / first) / 2
    low, high = centre - reach, centre + reach
    for _ in range(3):
        grid = np.clip(centre + reach * np.linspace(-1, 1, _FLOORS)[:, None], low, high).T
        scores = _compare(curves, noises.model(2, np.exp(grid))).scores
        # With one degree of freedom all floors tie; the highest is the lightest weight.
        best = _FLOORS - 1 - _first_within(scores[:, ::-1], 1e-9)
        centre, reach = grid[np.arange(len(grid)), best], reach * 2 / (_FLOORS - 1)
    return noises.model(2, np.exp(centre))


@quiet
def _best_usual(curves: _Weighting, models: NoiseModels) -> Array:
    """Return each curve's best model among the usual weights; ties go to the lighter."""
    scores, low = models.scores[:, : len(noises.USUAL)], curves.axis.low
    best = _first_within(scores, TIE)
    noise = noises.model(np.where((low > 0) & (not curves.method.log_x), best, 0))
    # 1/x has no value at a zero standard, so there the heavier weights become two-component.
    growing = models.scores[:, noises.GROWING].min(axis=1) + TIE < scores[:, 0]
    floored = np.flatnonzero(growing & (low == 0) & (not curves.method.log_x))
    if floored.size:
        noise[floored] = _two_component(curves[floored])
    return noise


def _noise(standards: Standards, method: Method, terms: Mask) -> tuple[Array, NoiseModels | None]:
    if not method.estimates_weights:
        return noises.declared(method)[None].repeat(len(standards), axis=0), None
    near = None
    if not shape_of(method).is_linear:
        # A first fit, with a weight that lies between those to be compared.
        floor = standards.largest_response / 50
        first = fit(standards, method, terms, noises.model(1, floor))
        near, terms = first.coefficients, first.terms
    curves = _weighting(standards, method, terms, near)
    models = _family(curves)
    noise = _best_usual(curves, models) if method.weights == "auto" else _two_component(curves)
    return noise, models


def chosen_fits(standards: Standards, method: Method) -> CurveFits:
    """Fit the method's model, filling in what it leaves open."""
    return _choose(standards, method)[0]


def choose(
    standards: Standards, method: Method, noise: Array | None = None
) -> tuple[CurveFits, NoiseModels | None]:
    """Do the same, and return too the noise models that intervals average over, if there are any.

    `noise` is the choice of weight for a sigmoid, if that was made when it was recognised.
    """
    fits, models = _choose(standards, method, noise)
    # These are linearised about the curve, which was only roughly known when they were compared.
    again = method.estimates_weights and not fits.shape.is_linear
    return fits, noise_models(fits) if again else models


def _choose(
    standards: Standards, method: Method, noise: Array | None = None
) -> tuple[CurveFits, NoiseModels | None]:
    shape, models = shape_of(method), None
    terms = shape.terms(method)[None].repeat(len(standards), axis=0)
    if noise is None:
        noise, models = _noise(standards, method, terms)
    fits = fit(standards, method, terms, noise)
    if method.degree != "auto" or not shape.is_polynomial:
        return fits, models

    curved = np.flatnonzero(fits.mandel[1] < MANDEL_ALPHA)
    if curved.size:
        curved = curved[fits[curved].refitted(quadratic=True).monotonic]
    if not curved.size:
        return fits, models
    terms, noise = terms.copy(), noise.copy()
    terms[curved, 2] = True
    if models is not None:
        # Curvature can look like growing variance, so the weight is chosen again.
        again, curved_models = _noise(standards[curved], method, terms[curved])
        assert curved_models is not None
        monotonic = fit(standards[curved], method, terms[curved], again).monotonic
        noise[curved[monotonic]] = again[monotonic]
        models = models.with_rows(curved, curved_models)
    return fit(standards, method, terms, noise), models
