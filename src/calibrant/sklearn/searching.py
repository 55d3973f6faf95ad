# mypy: allow-subclassing-any
"""What the two estimators that run `calibrant.build` share."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from calibrant.errors import DataError, listing, warn
from calibrant.frozen import Array, Mask
from calibrant.sklearn.base import Adapter, seed_of
from calibrant.sklearn.columns import spectra_of
from calibrant.tasks.build.run import build

NO_MODEL = "no usable model"


class Searching(Adapter):
    """An estimator whose parameters are the options of `build`, and `if_unusable`."""

    _only_channels: ClassVar[bool] = True

    def _build(self, x: Any, values: Array, targets: Mapping[str, Any], **options: Any) -> None:
        """Set `result_` and `model_`; raise if a target has no usable model and must have one."""
        strict = self._checked(Literal["warn", "raise"], self.if_unusable) == "raise"
        options |= self._options("if_unusable", "random_state")
        spectra = spectra_of(x, values, self._channels)
        self.result_: Any = build(spectra, targets, seed=seed_of(self.random_state), **options)
        self.model_: Any = self.result_.model
        if strict and (self.model_ is None or len(self.model_.targets) < len(targets)):
            del self.axis_
            raise DataError(str(self.result_))


def warn_of_flags(ids: Sequence[str], flagged: Mask) -> None:
    if flagged.any():
        warn(
            f"{flagged.sum()} of {flagged.size} spectra have doubtful predictions: "
            f"{listing(np.array(ids)[flagged])}. `predict_flags` gives the reasons."
        )
