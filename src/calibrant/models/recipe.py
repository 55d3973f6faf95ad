"""What every model family is: a recipe that, fitted, gives a regression of plain arrays."""

from typing import Annotated, ClassVar

import msgspec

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

    def uncounted(self, values: Array, axis: Array, y: Array) -> Regression:
        """Fit only to predict: `parameters` is left at 0 where counting costs more than the fit."""
        return self.fit(values, axis, y)

    @property
    def family(self) -> str:
        return str(self.__struct_config__.tag)
