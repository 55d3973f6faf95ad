"""One complete model: preprocessing, recipe and regression."""

from typing import Literal, TypeAlias

import numpy as np
from msgspec.structs import replace

from calibrant.frozen import Array, Record
from calibrant.models.evidence import CurvedEquation, EvidenceProcess
from calibrant.models.kernel import GaussianProcess, KernelRidge, KernelSum
from calibrant.models.linear import MLR, PCR, PLS, Equation, Ridge, Stepwise
from calibrant.models.local import FittedLocalPLS, LocalPLS
from calibrant.models.network import FittedNetwork, Network
from calibrant.preprocess.chain import (
    Chain,
    Treatments,
    apply_chain,
    describe,
    fit_chain,
    pull_back,
    without_last_filters,
)

# The closed lists of what a saved file may hold.
AnyRecipe: TypeAlias = (
    EvidenceProcess
    | GaussianProcess
    | KernelRidge
    | LocalPLS
    | MLR
    | Network
    | PCR
    | PLS
    | Ridge
    | Stepwise
)
AnyRegression: TypeAlias = CurvedEquation | Equation | KernelSum | FittedLocalPLS | FittedNetwork
TransformKind: TypeAlias = Literal["sqrt", "log"]


class Transform(Record, frozen=True):
    """A linearising transform of y: the square root or the logarithm of y - `origin`.

    Past `highest` the inverse continues as a line, so that an extreme spectrum cannot overflow.
    """

    kind: TransformKind
    origin: float
    highest: float

    @classmethod
    def suiting(cls, y: Array, kind: TransformKind) -> "Transform":
        """Place the origin by the range of `y`, so that its unit and zero do not matter."""
        origin = y.min() - (0.1 if kind == "log" else 0.01) * np.ptp(y)
        return cls(kind, float(origin), float(y.max()))

    def forward(self, y: Array) -> Array:
        return np.sqrt(y - self.origin) if self.kind == "sqrt" else np.log(y - self.origin)

    def slope_back(self, fitted: Array) -> Array:
        inside = np.minimum(fitted, self.forward(np.array(self.highest)))
        return np.asarray(2 * np.abs(inside) if self.kind == "sqrt" else np.exp(inside))

    def back(self, fitted: Array) -> Array:
        inside = np.minimum(fitted, self.forward(np.array(self.highest)))
        curved = inside * np.abs(inside) if self.kind == "sqrt" else np.exp(inside)
        return np.asarray(self.origin + curved + (fitted - inside) * self.slope_back(inside))


class Candidate(Record, frozen=True):
    """Everything that is decided before a model is fitted."""

    steps: Chain
    recipe: AnyRecipe
    transform: Transform | None = None

    def fit(self, values: Array, axis: Array, y: Array, weight: float = 1.0) -> "Member":
        steps, treated, treated_axis = fit_chain(self.steps, values, axis, y)
        response = self.transform.forward(y) if self.transform else y
        regression = self.recipe.fit(treated, treated_axis, response)
        return Member(Candidate(steps, self.recipe, self.transform), regression, weight)

    @property
    def model(self) -> str:
        """What is fitted to the treated spectra, in words."""
        return f"{self.recipe}, {self.transform.kind} of y" if self.transform else str(self.recipe)

    def __str__(self) -> str:
        return f"{self.model}, on {describe(self.steps) if self.steps else 'raw spectra'}"


class Member(Record, frozen=True):
    """A fitted candidate, and its share in a consensus."""

    candidate: Candidate
    regression: AnyRegression
    weight: float = 1.0

    def predict(self, spectra: Treatments) -> Array:
        fitted = self.regression.predict(spectra[self.candidate.steps])
        return self.candidate.transform.back(fitted) if self.candidate.transform else fitted

    def shortened(self, spectrum: Array, axis: Array) -> "Member":
        """Return the same model, with any last filters and bins taken into its coefficients.

        It predicts many spectra in a fraction of the time. `spectrum` is any that it can treat.
        """
        if not isinstance(fitted := self.regression, Equation | CurvedEquation):
            return self
        steps, back = without_last_filters(self.candidate.steps, spectrum, axis)
        fitted = replace(fitted, coefficients=back(fitted.coefficients[None])[0])
        if isinstance(fitted, CurvedEquation) and (curve := fitted.curvature):
            fitted = replace(fitted, curvature=replace(curve, rotations=back(curve.rotations)))
        return Member(replace(self.candidate, steps=steps), fitted, self.weight)

    def gradient(self, spectrum: Array, axis: Array) -> Array:
        """Return the change in the prediction per unit of each raw channel, at `spectrum`."""
        steps, transform = self.candidate.steps, self.candidate.transform
        treated = apply_chain(steps, spectrum[None], axis)[0]
        slopes = pull_back(steps, self.regression.gradient(treated[0]), spectrum, axis)
        return (
            slopes * transform.slope_back(self.regression.predict(treated)) if transform else slopes
        )
