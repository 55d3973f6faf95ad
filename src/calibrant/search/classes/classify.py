"""From the consensus to a finished model of classes, with its calibration and its limits."""

from dataclasses import dataclass

import numpy as np

from calibrant.crossval.class_statistics import ClassValidation
from calibrant.errors import DataError
from calibrant.frozen import Array
from calibrant.models.classification import ClassFigures, Classification, sharpened
from calibrant.models.copies import BloomFilter, spectrum_keys
from calibrant.models.domain import fit_domain
from calibrant.models.linear import PCR
from calibrant.models.shape import fit_shape
from calibrant.search.classes.consensus import RankedClassifier, search_classes
from calibrant.search.classes.problem import ClassProblem

_POWERS = np.geomspace(1 / 4, 4, 17)
_POWER_SD = 0.5
"""Of the normal prior on the logarithm of the power."""

_CHANCE_GAIN = 20
"""Searching random labels almost never gains this much in -2 log likelihood over the priors.

`python -m benchmarks.classes chance` simulates it.
"""

_LEAST_GAIN, _FAULTLESS = 14, 0.85
"""A dozen samples cannot gain as much. This gain is enough if it is this share of the possible."""

_USEFUL_GAIN = 0.1
"""The share of the priors' log loss that a usable model removes."""

_MOST_COMPONENTS = 25


@dataclass(frozen=True, kw_only=True, eq=False)
class ClassResult:
    """What the search found for a target of labels. Arrays follow `problem.rows`."""

    problem: ClassProblem
    classification: Classification
    trials: tuple[RankedClassifier, ...]
    crossed: ClassValidation
    """Each row while it was held out from every fit and every choice."""

    @property
    def gain(self) -> float:
        """The gain in -2 log likelihood over answering the priors, in independent samples."""
        problem = self.problem
        ratios = self.crossed.of_true_class / problem.priors[problem.classes]
        return float(2 * problem.evidence * np.average(np.log(ratios), weights=problem.weights))

    @property
    def usable(self) -> bool:
        problem = self.problem
        whole = -2 * problem.evidence * float(problem.priors @ np.log(problem.priors))
        by_chance = min(_CHANCE_GAIN, max(_LEAST_GAIN, _FAULTLESS * whole))
        return self.gain > max(by_chance, _USEFUL_GAIN * whole)


def _calibrated(problem: ClassProblem, averaged: Array, doubt: float) -> tuple[Array, float]:
    """Return the held-out probabilities and the final power, which have the least log loss."""
    rows, priors = np.arange(len(averaged)), problem.priors
    own = [sharpened(averaged, priors, power, doubt)[rows, problem.classes] for power in _POWERS]
    losses = 0.5 * (np.log(_POWERS) / _POWER_SD) ** 2 - problem.choosing @ np.log(own).T
    powers = _POWERS[losses.argmin(axis=1)]
    by_row = powers[problem.few_folds.codes, None]
    return sharpened(averaged, priors, by_row, doubt), float(powers[-1])


def classify(problem: ClassProblem, target: str) -> ClassResult:
    """Search, choose, calibrate the probabilities, and set the limits of the flags."""
    found = search_classes(problem, target)
    if found.probabilities is None:
        raise DataError(f"The spectra are all the same, so they cannot show '{target}'.")
    # However far apart the classes are, n samples cannot show a risk much below 1 / n.
    doubt = 1 / (problem.evidence + 2)
    probabilities, power = _calibrated(problem, found.probabilities, doubt)
    values, axis, folds = problem.values, problem.axis, problem.folds
    crossed = ClassValidation(
        names=problem.names,
        classes=problem.classes,
        probabilities=probabilities,
        samples=problem.sample_numbers,
        groups=problem.groups,
    )
    chains = [each.steps for each in found.classifiers]
    space = PCR(int(np.clip(problem.samples // 6, 1, _MOST_COMPONENTS)))
    domain, _ = fit_domain(chains[0], space, values, axis, problem.y, folds, problem.sample_numbers)
    accuracy = crossed.accuracy
    classification = Classification(
        target=target,
        names=problem.names,
        figures=ClassFigures(
            samples=tuple(problem.sizes.tolist()),
            accuracy=accuracy.value,
            lower=accuracy.lower,
            upper=accuracy.upper,
            sensitivities=np.array([each.value for each in crossed.sensitivities]),
            independent=crossed.accuracy.size,
        ),
        classifiers=found.classifiers,
        priors=problem.priors,
        power=power,
        doubt=doubt,
        domain=domain,
        typical_spectrum=values.mean(axis=0),
        shape=fit_shape(chains, values, axis, folds),
        copies=BloomFilter.of(spectrum_keys(values)),
    )
    return ClassResult(
        problem=problem, classification=classification, trials=found.trials, crossed=crossed
    )
