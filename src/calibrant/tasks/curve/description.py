"""One curve of a stack: its model, its points and its figures."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from calibrant.frozen import Array, Indices, Mask
from calibrant.tasks.curve import noise as noises
from calibrant.tasks.curve.calibrate import Curves
from calibrant.tasks.curve.choice import NoiseModels
from calibrant.tasks.curve.evidence import CurveEvidence
from calibrant.tasks.curve.fits import CurveFits
from calibrant.tasks.curve.inverse import concentration
from calibrant.tasks.curve.method import AnalyteModel, Degree, Method, ShapeName, Weights
from calibrant.tasks.curve.readings import Readings, Texts
from calibrant.tasks.curve.shapes.response_factor import is_one_level
from calibrant.tasks.curve.stack import quiet
from calibrant.tasks.curve.weight_advice import WeightAdvice, usual_weights


@dataclass(frozen=True, eq=False, repr=False)
class CurveDescription:
    """A view of one curve in its stack."""

    _stack: Curves
    _index: int

    @property
    def method(self) -> Method:
        """What was declared."""
        return self._stack.fits.method

    @property
    def readings(self) -> Readings:
        return self._stack.readings

    @property
    def analyte(self) -> int:
        return int(self._stack.analytes[self._index])

    @property
    def coefficients(self) -> Array:
        """Those fitted, as `parameters` names them. A polynomial's are in rising powers."""
        fits = self._stack.fits
        return np.asarray(fits.coefficients[self._index, fits.terms[self._index]])

    @property
    def _terms(self) -> Mask:
        return np.asarray(self._stack.fits.terms[self._index])

    @property
    def shape(self) -> ShapeName:
        return self._stack.fits.shape.name(self._terms)

    @property
    def has_plateaus(self) -> bool:
        return self._stack.fits.shape.has_plateaus

    @property
    def fitted_letters(self) -> list[str]:
        return list(compress(self.parameters, self._terms))

    @property
    def parameters(self) -> dict[str, float]:
        """Every coefficient of the shape's equation by its letter, whether fitted or fixed."""
        fits = self._stack.fits
        return dict(zip(fits.shape.letters, fits.coefficients[self._index].tolist(), strict=True))

    @property
    @quiet
    def figures(self) -> dict[str, float]:
        """What is quoted of this shape: `efficiency_percent`, or `ec50` and the working range."""
        fits = self._stack.fits
        figures = fits.shape.figures(fits.coefficients[self._index])
        if self.has_plateaus:
            low, high = self._stack.evidence.working_range[:, self._index].tolist()
            figures |= {"working_range_low": low, "working_range_high": high}
        return figures

    @property
    def covariance(self) -> Array:
        fits = self._stack.fits
        terms = fits.terms[self._index]
        return np.asarray(fits.covariance[self._index][terms][:, terms])

    @property
    def standard_errors(self) -> Array:
        return np.sqrt(np.diagonal(self.covariance))

    @property
    def residual_sd(self) -> float:
        """With the weights as written, so only an unweighted curve's is in response units."""
        return float(np.sqrt(self._stack.fits.variance[self._index]))

    @property
    def df(self) -> float:
        return float(self._stack.fits.df[self._index])

    @property
    def slope_p(self) -> float:
        return float(self._stack.fits.term_p[self._index, 0])

    @property
    def exact(self) -> bool:
        """Whether the standards leave no scatter but that of arithmetic."""
        return bool(self._stack.fits.exact[self._index] and self.df < np.inf)

    @property
    def degree(self) -> int | None:
        """Of a polynomial."""
        return 1 + int(self._terms[2]) if self._stack.fits.shape.is_polynomial else None

    @property
    def through_origin(self) -> bool:
        return bool(self.method.through_origin)

    @property
    def weights(self) -> Weights:
        """The name of the weight in use."""
        if self.method.weights != "auto":
            return self.method.weights
        power, floor = self._stack.fits.noise[self._index, :2]
        return "two-component" if floor else usual_weights(self._stack.fits.shape)[int(power)]

    @property
    def two_component(self) -> tuple[float, float]:
        """sd0 and k of the two-component weight, SD² = sd0² + (k x)²; y for x on a sigmoid."""
        if self.method.sd0 is not None:
            return self.method.sd0, self.method.k or 0
        k = self.residual_sd if self.weights == "two-component" else np.nan
        return float(k * self._stack.fits.noise[self._index, noises.FLOOR]), k

    @cached_property
    def _advice(self) -> WeightAdvice:
        return WeightAdvice(self._fits, self._noise_models)

    @property
    def weight_scores(self) -> dict[str, float]:
        """Restricted-likelihood scores of the usual weights, above the best one's."""
        return self._advice.scores

    @property
    def weight_errors(self) -> dict[str, float]:
        """The sum of |%RE| with each of the usual weights. It favours the stronger ones."""
        return self._advice.errors

    @cached_property
    def _size(self) -> int:
        return int(self._stack.offered.count[self._index])

    def _per_point(self, values: Any) -> Any:
        return values[self._index, : self._size].copy()

    @cached_property
    def x(self) -> Array:
        """The concentration of each point, after averaging."""
        return concentration(self._stack.fits, self._per_point(self._stack.offered.x))

    @property
    def y(self) -> Array:
        return np.asarray(self._per_point(self._stack.offered.y))

    @property
    def used(self) -> Mask:
        """False for the points that a rule rejected, or that lie beyond a hook."""
        return np.asarray(self._per_point(self._stack.fits.standards.used))

    @property
    def hooked(self) -> Mask:
        """True for the points above the level at which the response turns back."""
        hooked = self._stack.hooked
        return np.zeros(self._size, bool) if hooked is None else self._per_point(hooked)

    @property
    def one_level(self) -> bool:
        """Whether the standards are only weighings of one level."""
        points = self._stack.fits.standards
        return bool(is_one_level(points.low, points.high)[self._index])

    @property
    def shape_reason(self) -> str:
        """Why it is no polynomial, if that was not declared."""
        found = self._stack.recognised.get(self.analyte)
        return found.reason if found else ""

    @property
    def point_weights(self) -> Array:
        return np.asarray(self._per_point(self._stack.fits.weights))

    @property
    def residuals(self) -> Array:
        """Observed minus fitted response."""
        return np.asarray(self._per_point(self._stack.fits.residuals))

    @property
    def n(self) -> int:
        return int(self._stack.fits.standards.count[self._index])

    @property
    def levels(self) -> int:
        return int(self._stack.fits.standards.levels[self._index])

    @property
    def averaged(self) -> bool:
        return bool(np.count_nonzero(self._stack.offered.readings[self._index] > 1))

    @cached_property
    def first_rows(self) -> Indices:
        """The first reading of each point."""
        stack = self._stack
        own = slice(*np.searchsorted(stack.owners, [self._index, self._index + 1]))
        return stack.rows[own][np.unique(stack.points[own], return_index=True)[1]]

    @property
    def names(self) -> Texts:
        return self.readings.sample[self.first_rows]

    @property
    def rejections(self) -> list[tuple[int, float]]:
        """Each point that a rule rejected, in turn, with its %RE at the time."""
        return self._stack.rejections.get(self._index, [])

    @cached_property
    def evidence(self) -> CurveEvidence:
        """The analysis of variance, the tests, and the diagnostics of each point."""
        return CurveEvidence(self._stack.evidence, self._index, self._size)

    @cached_property
    def detection(self) -> tuple[float, ...]:
        """The critical value, LOD and LOQ that flag results."""
        return tuple(self._stack.in_force[:, self._index].tolist())

    @property
    def validated_range(self) -> Array:
        """The concentrations beyond which standards are anchors; infinite where none is set."""
        return self._stack.validated[:, self._index]

    @property
    def loq_source(self) -> str:
        """What sets the LOQ in force, where that is not its estimate."""
        stack, loq = self._stack, self.detection[2]
        if loq == stack.fits.method.lloq:
            return "declared LLOQ"
        if loq == stack.estimated[0][2, self._index] or np.isnan(loq):
            return ""
        return "lowest standard" if loq == stack.span[0, self._index] else "precision profile"

    @property
    def limits_from_blanks(self) -> bool:
        """Whether those come from the blanks, if from anywhere, as the curve gives none."""
        return not np.isfinite(self._stack.limits.critical_value[self._index])

    @property
    def choice(self) -> AnalyteModel:
        """The model, as a method file declares it."""
        sd0, k = self.two_component
        degrees: dict[str, Degree] = {"line": 1, "quadratic": 2}
        return AnalyteModel(
            shape=None if self.shape in degrees else self.shape,
            degree=degrees.get(self.shape),
            weights=self.weights,
            lloq=self.method.lloq,
            uloq=self.method.uloq,
            through_origin=self.method.through_origin,
            sd0=sd0 if sd0 > 0 else None,
            k=k if sd0 > 0 else None,
        )

    @property
    def equation(self) -> str:
        """To ten digits, so that it reproduces the results."""
        fits = self._stack.fits
        return fits.shape.equation(fits.coefficients[self._index], self._terms, self.method)

    @property
    def model(self) -> str:
        weight = "unweighted" if self.weights == "none" else f"weight {self.weights}"
        return f"{self._stack.fits.shape.title(self._terms, self.method)}, {weight}"

    @property
    def error_limits(self) -> Array:
        """The largest |%RE| that the method's rules allow each point."""
        return np.asarray(self._per_point(self._stack.standard_limits))

    @cached_property
    def _fits(self) -> CurveFits:
        fits = self._stack.fits
        return fits if len(fits) == 1 else fits[self._index : self._index + 1]

    @cached_property
    def _noise_models(self) -> NoiseModels | None:
        return self._stack.models and self._stack.models[self._index : self._index + 1]
