# mypy: allow-subclassing-any
"""Running a chain of preprocessing steps as a transformer."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from calibrant.errors import counted, warn
from calibrant.frozen import Array
from calibrant.preprocess.chain import Chain, apply_chain, describe, fit_chain
from calibrant.preprocess.channels import Ranges
from calibrant.preprocess.regions import Emphasis
from calibrant.sklearn.base import Adapter
from calibrant.sklearn.columns import naming_rows

FEWEST_FOR_SHAPE = 5
"""Fewer columns than this are single readings. A step that needs more leaves them as they are."""


class Treatment(OneToOneFeatureMixin, TransformerMixin, Adapter):
    """Steps run on a rising axis, and the columns that they keep come back in their own order.

    Attributes
    ----------
    steps_
        The fitted steps.
    axis_
        The position of each column of X.
    """

    _only_channels: ClassVar[bool] = True

    def __init__(self, *, axis: Any = None) -> None:
        self.axis = axis

    def _chain(self) -> Chain:
        raise NotImplementedError

    def _fewest_channels(self) -> int:
        return 1

    def _fit(self, x: Any, y: Any) -> Array:
        """Fit the steps, and return the checked values of `x`."""
        chain = self._chain()
        supervised = any(isinstance(step, Emphasis) for step in chain)
        values = self._learn_columns(x, fewest=1 + supervised)
        if any(isinstance(step, Ranges) for step in chain):
            self._need_axis()
        if self.axis_.size < min(self._fewest_channels(), FEWEST_FOR_SHAPE):
            warn(
                f"X has {counted(self.axis_.size, 'channel')}, too few for {describe(chain)}, so "
                "it passes through unchanged. Drop this step."
            )
            chain = ()
        y = self._one_target(y, len(values)) if supervised else None
        # Where no step learns, none looks at the spectra.
        seen = self._channels.sort(values if any(step.learns for step in chain) else values[:1])
        with naming_rows(x, len(values)):
            steps, seen, axis = fit_chain(chain[:-1], seen, self._channels.rising, y)
        last = tuple(step.fit(seen, axis, y) for step in chain[-1:])
        self.steps_ = (*steps, *last)
        self._output_axis = last[0].output_axis(axis) if last else axis
        return values

    def _apply(self, values: Array, x: Any) -> Array:
        channels = self._channels
        with naming_rows(x, len(values)):
            treated = apply_chain(self.steps_, channels.sort(values), channels.rising)
        return channels.restore(*treated)

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        return self._apply(self._fit(X, y), X)

    def transform(self, X: Any) -> Array:
        return self._apply(self._values(X), X)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the names of the columns kept: their own, or the positions that `axis` gave."""
        names = super().get_feature_names_out(input_features)
        unnamed = input_features is None and not hasattr(self, "feature_names_in_")
        if self._channels.known and (unnamed or self.axis is not None):
            names = self._channels.names()
        return names[np.isin(self.axis_, self._output_axis)]
