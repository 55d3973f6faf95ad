"""A line with a weight for each wavelength, plus curvature: both are set by the evidence."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import msgspec
import numpy as np

from calibrant.errors import counted
from calibrant.frozen import Array, Indices, Record
from calibrant.kernels.gaussian import kernel_predictions, matern_gradient
from calibrant.kernels.parallel import evenly
from calibrant.models.recipe import Recipe, Regression

if TYPE_CHECKING:  # Only fitting needs these kernels, so `predict` starts without them.
    from calibrant.kernels.evidence import Observations, Prior

_BROAD = 25
_MOST_FOR_LINE = 200
"""A line takes many updates to settle on a few wavelengths, but few samples to find them."""


class Curvature(Record, frozen=True):
    """The sum of `weights` times the Matérn 5/2 kernel between the scores and each landmark.

    The scores are `rotations` @ spectrum - `centre`. The `landmarks` are synthetic points.
    """

    rotations: Array
    centre: Array
    landmarks: Array
    weights: Array

    def scores(self, values: Array) -> Array:
        return values @ self.rotations.T - self.centre

    def predict(self, values: Array) -> Array:
        return self.at(self.scores(values))

    def at(self, scores: Array) -> Array:
        return kernel_predictions(scores, self.landmarks, self.weights, 0.0, 0.0)

    def gradient(self, spectrum: Array) -> Array:
        slopes = matern_gradient(self.scores(spectrum[None]), self.landmarks, self.weights)
        return slopes @ self.rotations


class CurvedEquation(Regression, frozen=True, tag="curved-equation"):
    """prediction = `intercept` + treated spectrum · `coefficients` + the `curvature`, if any"""

    intercept: float
    coefficients: Array
    curvature: Curvature | None
    relevance: Array
    """Each treated channel's share of the line's prior variance. Only reports use it."""

    def predict(self, values: Array) -> Array:
        line = values @ self.coefficients + self.intercept
        return line + self.curvature.predict(values) if self.curvature else line

    def gradient(self, spectrum: Array) -> Array:
        line = self.coefficients
        return line + self.curvature.gradient(spectrum) if self.curvature else line


class EvidenceProcess(Recipe, frozen=True, tag="evidence"):
    """A Gaussian process that sets its own hyperparameters.

    The relevance of the wavelengths varies as if the axis had this many `regions`. With `scaled`,
    weak channels start with as much weight as strong ones.
    """

    regions: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = _BROAD
    scaled: bool = False
    curved: bool = True

    def priors(self, data: "Observations", subsets: Sequence[Indices]) -> list["Prior"]:
        """Tune on each subset of the samples. Sharp relevance is approached from broader."""
        from calibrant.kernels.evidence import tuned_priors

        if self.curved:
            updates = [min(self.regions, _BROAD)] * 4 + [self.regions] * 3 * (self.regions > _BROAD)
        else:
            updates = [-(-self.regions // 3)] * 10 + [self.regions] * 10
            subsets = [own[evenly(own.size, _MOST_FOR_LINE)] for own in subsets]
        return tuned_priors(data, subsets, tuple(updates), self.scaled, self.curved)

    def solved(self, data: "Observations", mean: Array) -> CurvedEquation:
        """Tune and fit on all of `data`, from whose spectra `mean` was subtracted."""
        from calibrant.kernels.evidence import fitted

        (prior,) = self.priors(data, [np.arange(data.noise.size)])
        fit, curve = fitted(data, prior), None
        if prior.rotations is not None:
            rotations = np.ascontiguousarray(prior.rotations.T)
            curve = Curvature(rotations, rotations @ mean, fit.landmarks, fit.weights)
        intercept = float(fit.intercept - mean @ fit.coefficients)
        return CurvedEquation(fit.freedom, intercept, fit.coefficients, curve, prior.relevance)

    def fit(self, values: Array, axis: Array, y: Array) -> CurvedEquation:
        from calibrant.kernels.evidence import Observations

        mean, n = values.mean(axis=0), len(y)
        return self.solved(Observations(values - mean, y, np.arange(n), np.ones(n)), mean)

    def __str__(self) -> str:
        kind = "Gaussian process" if self.curved else "Bayesian line"
        return f"{kind}, relevance in {counted(self.regions, 'region')}{', scaled' * self.scaled}"
