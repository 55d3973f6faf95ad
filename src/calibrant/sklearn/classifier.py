# mypy: allow-subclassing-any
"""`calibrant.build` for a target of labels, as one classifier."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from calibrant.errors import warn
from calibrant.frozen import Array
from calibrant.models.classification import ClassEstimate
from calibrant.sklearn.base import class_labels
from calibrant.sklearn.columns import spectra_of
from calibrant.sklearn.searching import NO_MODEL, Searching, warn_of_flags
from calibrant.tasks.build.options import BuildOptions
from calibrant.tasks.class_labels import label_keys


class AutoClassifier(ClassifierMixin, Searching):
    """Search for a model of classes, as `calibrant.build` does with the same options.

    Parameters
    ----------
    if_unusable
        What to do if no usable model exists. With "warn", every spectrum gets the classes' shares
        as its probabilities, with a warning. With "raise", `fit` raises `DataError`.
    axis
        The columns' positions, if X does not give them.

    Attributes
    ----------
    result_
        What `calibrant.build` returns: the verdict, `ranking`, `report(path)` and `save(folder)`.
    model_
        The `calibrant.Model`, or None.
    expected_accuracy_
        The share of new samples that get the right class.
    """

    def __init__(
        self,
        *,
        families: str | Sequence[str] | None = None,
        single: bool = False,
        preprocess: str | Sequence[str] = (),
        ranges: Sequence[tuple[float, float]] = (),
        absorbance: bool = False,
        equal_classes: bool = False,
        folds: int | str | None = None,
        if_unusable: str = "warn",
        random_state: Any = BuildOptions.seed,
        axis: Any = None,
    ) -> None:
        self.families = families
        self.single = single
        self.preprocess = preprocess
        self.ranges = ranges
        self.absorbance = absorbance
        self.equal_classes = equal_classes
        self.folds = folds
        self.if_unusable = if_unusable
        self.random_state = random_state
        self.axis = axis

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Build the model. Rows with one label in `groups` always share a fold."""
        values = self._learn_columns(X, fewest=2)
        self.classes_, codes = np.unique(class_labels(y, values), return_inverse=True)
        names = [str(label) for label in self.classes_.tolist()]
        # A table's rules would join "a" with "A", or take "NA" for a missing label.
        if len({"", *label_keys(names).values()}) <= len(names):
            names = [f"{name} ({code + 1})" for code, name in enumerate(names)]
        self._places = {name.strip(): code for code, name in enumerate(names)}
        target = {str(getattr(y, "name", None) or "y"): np.array(names)[codes]}
        self._build(X, values, target, classes=True, group=groups)
        self._shares = np.bincount(codes) / codes.size
        (self.expected_accuracy_,) = self.result_.expected_accuracy.values()
        self._warn_if_unusable()
        return self

    def _warn_if_unusable(self) -> None:
        if self.model_ is None:
            warn(
                "No usable model exists, so every prediction is only the commonest class. Print "
                "`result_` for the reason."
            )

    def _estimate(self, X: Any) -> tuple[tuple[str, ...], ClassEstimate]:
        values = self._values(X)
        spectra, n = spectra_of(X, values, self._channels), len(values)
        self._warn_if_unusable()
        if self.model_ is not None:
            return spectra.ids, self.model_.predict(spectra).classes
        shares, unknown = np.tile(self._shares, (n, 1)), np.full((3, n), np.nan)
        return spectra.ids, ClassEstimate(tuple(self._places), shares, unknown, np.zeros(n, int))

    def predict_proba(self, X: Any) -> Array:
        """Return calibrated probabilities, with a warning for spectra unlike the calibration's."""
        ids, estimate = self._estimate(X)
        warn_of_flags(ids, estimate.flag_bits != 0)
        probabilities = np.zeros((len(ids), self.classes_.size))
        probabilities[:, [self._places[name] for name in estimate.names]] = estimate.probabilities
        return probabilities

    def predict(self, X: Any) -> Any:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def predict_flags(self, X: Any) -> Any:
        """Return each prediction's doubts as text, which is empty where there is none."""
        flags = self._estimate(X)[1].flags
        return np.array(flags if self.model_ else [NO_MODEL] * len(flags))
