"""What every model family is: a recipe that, fitted, gives a regression of plain arrays."""

from typing import Annotated, ClassVar

import msgspec
import numpy as np

from calibrant.frozen import Array, Record

Count = Annotated[int, msgspec.Meta(ge=1)]
Positive = Annotated[float, msgspec.Meta(gt=0)]


class Regression(Record, frozen=True, tag_field="kind"):
    """A fitted model of one response. It predicts with NumPy alone."""

    parameters: float
    """The effective number of factors, which SEC takes off its degrees of freedom."""

    embeds_samples: ClassVar[bool] = False

    def predict(self, values: Array) -> Array:
        """Return (n,) for treated spectra (n, p)."""
        raise NotImplementedError

    def gradient(self, spectrum: Array) -> Array:
        """Return the change in the prediction per unit of each treated channel."""
        raise NotImplementedError


class Recipe(Record, frozen=True, tag_field="kind"):
    """A model family with its settings."""

    def fit(self, values: Array, axis: Array, y: Array) -> Regression:
        raise NotImplementedError

    @property
    def family(self) -> str:
        return str(self.__struct_config__.tag)


class OnScores(Regression, frozen=True):
    """A regression on the scores (spectrum - `mean`) @ `rotations`.T."""

    mean: Array
    rotations: Array

    def from_scores(self, scores: Array) -> Array:
        raise NotImplementedError

    def predict(self, values: Array) -> Array:
        return self.from_scores((values - self.mean) @ self.rotations.T)

    def gradient(self, spectrum: Array) -> Array:
        # Rotations are scaled to give scores of about 1, which makes this step a small one.
        scores, nudges = self.rotations @ (spectrum - self.mean), 1e-5 * np.eye(len(self.rotations))
        slopes = (self.from_scores(scores + nudges) - self.from_scores(scores - nudges)) / 2e-5
        return slopes @ self.rotations
