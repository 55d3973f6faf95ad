"""One model of the probabilities of classes, such as a library's materials."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from msgspec.structs import replace

from calibrant.frozen import Array, Record
from calibrant.kernels.discriminant import matern, softmax
from calibrant.models.evidence import Curvature
from calibrant.preprocess.chain import Chain, Treatments, describe, without_last_filters

Family: TypeAlias = Literal["LDA", "evidence", "PLS-DA", "kernel"]
"""The last two are in libraries of format 1."""

FEWEST_TO_TEST = 3
"""With fewer samples of a class, cross-validation says too little of it."""


class Classifier(Record, frozen=True, kw_only=True):
    """Log-odds of the classes: linear in a spectrum's scores, or in its kernel to `centres`."""

    family: Family
    setting: str
    share: float
    """Its weight in the consensus."""
    steps: Chain
    mean: Array
    rotation: Array
    """(p, k)"""
    centres: Array | None = None
    weights: Array
    """(k or centres, classes)"""
    offsets: Array
    embeds_samples: bool = True
    """Only format 1 has `centres`, and they are samples."""
    curvature: Curvature | None = None
    """Of the centred spectrum, with a column of weights for each class. It adds to the log-odds."""

    @property
    def _is_direct(self) -> bool:
        """True if it is quickest to go from spectra to the linear log-odds by one matrix."""
        return self.centres is None and self.offsets.size <= self.rotation.shape[1]

    @cached_property
    def _projection(self) -> tuple[Array, Array]:
        """A matrix and an offset: from spectra to the line's and then the curvature's scores."""
        matrix = self.rotation @ self.weights if self._is_direct else self.rotation
        centre = np.zeros(matrix.shape[1])
        if curve := self.curvature:
            matrix, centre = np.hstack([matrix, curve.rotations.T]), np.append(centre, curve.centre)
        return matrix, self.mean @ matrix + centre

    def probabilities(self, treated: Array) -> Array:
        matrix, offset = self._projection
        scores = treated @ matrix - offset
        lines = self.offsets.size if self._is_direct else self.rotation.shape[1]
        odds = scores[:, :lines]
        if self.centres is not None:
            odds = matern(odds, self.centres)
        if not self._is_direct:
            odds = odds @ self.weights
        if self.curvature:
            odds = odds + self.curvature.at(scores[:, lines:])
        return softmax(odds + self.offsets)

    def shortened(self, spectrum: Array, axis: Array) -> "Classifier":
        """Return the same model, with any last filters and bins taken into its rotations."""
        if self.centres is not None:
            return self
        steps, back = without_last_filters(self.steps, spectrum, axis)
        rotation = back(self.rotation.T).T
        if curve := self.curvature:
            centre = curve.centre + curve.rotations @ self.mean
            curve = replace(curve, rotations=back(curve.rotations), centre=centre)
        return replace(
            self,
            steps=steps,
            mean=np.zeros(len(rotation)),
            rotation=rotation,
            offsets=self.offsets - self.mean @ self.rotation @ self.weights,
            curvature=curve,
        )

    def __str__(self) -> str:
        model = self.setting if self.family == "evidence" else f"{self.family}, {self.setting}"
        return f"{model}, on {describe(self.steps) if self.steps else 'raw spectra'}"


def consensus(classifiers: Sequence[Classifier], treatments: Treatments) -> Array:
    """Return the probabilities (spectra, classes), given that each is of one of the classes."""
    return np.asarray(sum(c.share * c.probabilities(treatments[c.steps]) for c in classifiers))
