# mypy: allow-subclassing-any
"""The whole of `calibrant.build` as one regressor."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from calibrant.errors import listing, warn
from calibrant.frozen import Array
from calibrant.io.output import Columns
from calibrant.models.calibration import Estimate
from calibrant.sklearn.base import Regressor
from calibrant.sklearn.columns import spectra_of
from calibrant.sklearn.searching import NO_MODEL, Searching, warn_of_flags
from calibrant.tasks.build.options import BuildOptions
from calibrant.tasks.model import Predictions


class _MeanEstimate(Estimate):
    """The mean reference value, for a target that the spectra do not predict."""

    @property
    def flags(self) -> list[str]:
        return [NO_MODEL] * len(self.value)


def _target_names(y: Any, count: int) -> list[str]:
    names = [str(name) for name in getattr(y, "columns", [getattr(y, "name", None) or "y"])]
    return names if len(set(names)) == count else [f"y{place}" for place in range(count)]


class AutoCalibration(Regressor, Searching):
    """Search preprocessings and model families, as `calibrant.build` does with the same options.

    Parameters
    ----------
    if_unusable
        What to do with a target for which no usable model exists. With "warn", `predict` answers
        the mean reference value with a warning, so that a cross-validation continues and
        gives it a low score. With "raise", `fit` raises `DataError`.
    axis
        The columns' positions, if X does not give them.

    Attributes
    ----------
    result_
        What `calibrant.build` returns: the verdict, `ranking`, `report(path)` and `save(folder)`.
    model_
        The `calibrant.Model` of the usable targets, or None.
    usable_, expected_rmsep_
        For each target, or for the only one if y was 1-D.
    """

    def __init__(
        self,
        *,
        families: str | Sequence[str] | None = None,
        single: bool = False,
        preprocess: str | Sequence[str] = (),
        ranges: Sequence[tuple[float, float]] = (),
        absorbance: bool = False,
        wavelengths: Sequence[float] = (),
        linear_wavelengths: bool = False,
        max_factors: int = BuildOptions.max_factors,
        folds: int | str | None = None,
        keep_outliers: bool = False,
        allow_negative: bool = False,
        if_unusable: str = "warn",
        random_state: Any = BuildOptions.seed,
        device: str = BuildOptions.device,
        axis: Any = None,
    ) -> None:
        self.families = families
        self.single = single
        self.preprocess = preprocess
        self.ranges = ranges
        self.absorbance = absorbance
        self.wavelengths = wavelengths
        self.linear_wavelengths = linear_wavelengths
        self.max_factors = max_factors
        self.folds = folds
        self.keep_outliers = keep_outliers
        self.allow_negative = allow_negative
        self.if_unusable = if_unusable
        self.random_state = random_state
        self.device = device
        self.axis = axis

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Build the calibration. Rows with one label in `groups` always share a fold."""
        values, references = self._learn(X, y)
        names = _target_names(y, references.shape[1])
        self._build(X, values, dict(zip(names, references.T, strict=True)), group=groups)
        self.targets_ = tuple(names)
        usable = [name in (self.model_.targets if self.model_ else ()) for name in names]
        self.usable_ = self._shaped(usable)
        self.expected_rmsep_ = self._shaped([self.result_.expected_rmsep[name] for name in names])
        means = zip(names, references.mean(axis=0).tolist(), usable, strict=True)
        self._unusable = {name: mean for name, mean, found in means if not found}
        self._warn_if_unusable()
        return self

    def _warn_if_unusable(self) -> None:
        if self._unusable:
            warn(
                f"No usable model exists for {listing(self._unusable)}, so every prediction of it "
                "is only the mean reference value. Print `result_` for the reason."
            )

    def predict_table(self, X: Any, *, details: bool = False) -> Predictions:
        """Return what `calibrant predict` prints: values, 95 % intervals and flags."""
        values = self._values(X)
        spectra, n = spectra_of(X, values, self._channels), len(values)
        self._warn_if_unusable()
        found = dict(self.model_.predict(spectra).estimates) if self.model_ else {}
        for name, mean in self._unusable.items():
            unknown = np.full((3, n), np.nan)
            found[name] = _MeanEstimate(
                np.full(n, mean), unknown[0], unknown, np.zeros(n, dtype=np.intp)
            )
        return Predictions(spectra.ids, {name: found[name] for name in self.targets_}, details)

    def _column(self, table: Columns, suffix: str) -> Any:
        return self._shaped([np.asarray(table[name + suffix]) for name in self.targets_]).T

    def predict(self, X: Any) -> Array:
        """Return the values alone, with a warning if any carries a flag."""
        table = self.predict_table(X)
        flagged = np.any([each.flag_bits for each in table.estimates.values()], axis=0)
        warn_of_flags(table.ids, flagged)
        predicted: Array = self._column(table.columns(), "")
        return predicted

    def predict_interval(self, X: Any) -> tuple[Array, Array]:
        """Return the lower and upper 95 % limits; NaN where no usable model exists."""
        table = self.predict_table(X).columns()
        return self._column(table, "_lower"), self._column(table, "_upper")

    def predict_flags(self, X: Any) -> Any:
        """Return each prediction's doubts as text, which is empty where there is none."""
        return self._column(self.predict_table(X).columns(), "_flags")
