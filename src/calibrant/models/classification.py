"""A finished model of classes: the class, its probability and the flags for any spectrum."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibrant.errors import counted
from calibrant.frozen import Array, Indices, Record
from calibrant.kernels.discriminant import softmax
from calibrant.models.calibration import FLAGS, MANY_SPECTRA, by_parts, flag_text
from calibrant.models.classifier import Classifier, consensus
from calibrant.models.copies import BloomFilter
from calibrant.models.domain import Domain
from calibrant.models.shape import Shape, is_flat
from calibrant.preprocess.chain import Treatments

UNCERTAIN = "uncertain class"
SURE = 0.8
"""A class that is less probable than this is flagged."""

_DOMAIN_BITS = 1 << np.arange(3)
_SHAPE_BITS = 1 << np.array([FLAGS.index("spike or noise"), FLAGS.index("unknown band")])


def sharpened(averaged: Array, priors: Array, power: Array | float, doubt: float) -> Array:
    """Raise the odds beyond the `priors` to a `power`, and give the priors the share `doubt`."""
    found = softmax(power * np.log(averaged / priors) + np.log(priors))
    return np.asarray((1 - doubt) * found + doubt * priors)


class ClassFigures(Record, frozen=True, kw_only=True):
    """How the model did on held-out samples."""

    samples: tuple[int, ...]
    """Of each class."""
    accuracy: float
    lower: float
    upper: float
    """The accuracy's 95 % interval."""
    sensitivities: Array
    independent: float
    """The number of independent samples that the figures are worth."""


@dataclass(frozen=True, eq=False, slots=True)
class ClassEstimate:
    """Predictions for n spectra."""

    names: tuple[str, ...]
    probabilities: Array
    """(n, classes), given that each spectrum is of one of them."""
    distances: Array
    flag_bits: Indices
    """Both as in `Estimate`."""

    @property
    def labels(self) -> list[str]:
        return [self.names[code] for code in self.probabilities.argmax(axis=1).tolist()]

    @property
    def flags(self) -> list[str]:
        texts = list(map(flag_text, self.flag_bits.tolist()))
        for row in np.flatnonzero(~(self.probabilities.max(axis=1) >= SURE)).tolist():
            texts[row] = f"{texts[row]}; {UNCERTAIN}" if texts[row] else UNCERTAIN
        return texts


class Classification(Record, frozen=True, kw_only=True):
    """The mean of the classifiers' probabilities, `sharpened` so that they are calibrated."""

    target: str
    names: tuple[str, ...]
    figures: ClassFigures
    classifiers: tuple[Classifier, ...]
    priors: Array
    power: float
    doubt: float
    domain: Domain
    typical_spectrum: Array
    shape: Shape | None
    copies: BloomFilter
    """Of the spectra of the calibration, to notice them in a validation set."""

    @cached_property
    def _shortened(self) -> dict[bytes, list[Classifier]]:
        return {}

    def _classifiers_for(self, count: int, axis: Array) -> Sequence[Classifier]:
        """Return the classifiers in the form that predicts `count` spectra soonest."""
        if count < MANY_SPECTRA:
            return self.classifiers
        if (key := axis.tobytes()) not in self._shortened:
            typical = self.typical_spectrum
            self._shortened[key] = [each.shortened(typical, axis) for each in self.classifiers]
        return self._shortened[key]

    def _measures(
        self, values: Array, axis: Array, classifiers: Sequence[Classifier]
    ) -> tuple[Array, Array, Indices]:
        spectra = Treatments(np.ascontiguousarray(values), axis)
        averaged = consensus(classifiers, spectra)
        distances = self.domain.distances(spectra[self.domain.steps])
        bits = _DOMAIN_BITS.dot(~(distances <= self.domain.limits[:, None]))
        bits |= _DOMAIN_BITS[1] * is_flat(values)
        if self.shape:
            measures = np.array(self.shape.measures(spectra[self.shape.steps]))
            bits |= _SHAPE_BITS.dot(~(measures <= self.shape.limits[:, None]))
        return sharpened(averaged, self.priors, self.power, self.doubt), distances.T, bits

    def predict(self, values: Array, axis: Array) -> ClassEstimate:
        """Predict spectra (n, p) that lie on the model's `axis`."""
        classifiers = self._classifiers_for(len(values), axis)
        found = by_parts(lambda rows: self._measures(values[rows], axis, classifiers), values)
        probabilities, distances, bits = map(np.concatenate, zip(*found, strict=True))
        return ClassEstimate(self.names, probabilities, distances.T, bits)

    def __repr__(self) -> str:
        accuracy = f"{100 * self.figures.accuracy:.1f} %"
        return f"Classification({self.target}: {self}; expected accuracy {accuracy})"

    def __str__(self) -> str:
        count = len(self.classifiers)
        model = f"consensus of {count} models" if count > 1 else str(self.classifiers[0])
        return f"{counted(len(self.names), 'class', 'classes')}, {model}"
