"""The discriminating model, which says which material a spectrum is closest to."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from calibrant.frozen import Array, Record
from calibrant.kernels.discriminant import matern, softmax
from calibrant.preprocess.chain import Chain, Treatments

Family: TypeAlias = Literal["LDA", "PLS-DA", "kernel"]


class Classifier(Record, frozen=True, kw_only=True):
    """Log-odds of the materials: linear in a spectrum's scores, or in its kernel to `centres`."""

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
    """(k or centres, materials)"""
    offsets: Array

    def probabilities(self, treated: Array) -> Array:
        scores = (treated - self.mean) @ self.rotation
        features = scores if self.centres is None else matern(scores, self.centres)
        return softmax(features @ self.weights + self.offsets)


def consensus(classifiers: Sequence[Classifier], treatments: Treatments) -> Array:
    """Return the probabilities (spectra, materials), given that each is one of the materials."""
    return np.asarray(sum(c.share * c.probabilities(treatments[c.steps]) for c in classifiers))
