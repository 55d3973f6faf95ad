"""The rules by which ordinary and streamed builds find gross reference errors and bad spectra.

Each works on plain arrays with one value per row. `search.outliers` fits the models that give them.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from calibrant.frozen import Array, Indices, Mask
from calibrant.kernels.arrays import TINY
from calibrant.kernels.parallel import evenly
from calibrant.kernels.robust import robust_sd

SUSPECT = 3.5
"""Robust SDs of held-out error that make a sample a suspect."""

GROSS = 4.5
"""Standard errors, of a model without the suspects, that make an error gross."""

UNLIKE = 5.0
"""Limits of residual or distance that make a spectrum bad; twice that if it predicts well."""

_FAR_OUT = 1.5
_MOST_SUSPECTS = 0.1
_SMALL_SET = 100
"""In a set this small one outlier can inflate every error, so the limit for suspects is halved."""

_BLANK = 0.05
_FEWEST_OF_A_KIND = 3
_MOST_SPANS = 4
"""A reference this many ranges beyond the others is wrong. A misplaced decimal point gives nine."""


def error_ratios(errors: Array, reference_sd: float) -> Array:
    """Return each error's distance from the median error, over the limit for a suspect."""
    limit = SUSPECT * robust_sd(errors) + 1e-6 * reference_sd
    return np.asarray(np.abs(errors - np.median(errors)) / limit)


def spectrum_ratios(spectra: Array) -> Array:
    """Return each spectrum's distance from the median spectrum, over the limit for a suspect."""
    centre = np.median(spectra[evenly(len(spectra), 200)], axis=0)
    distances = np.linalg.norm(spectra - centre, axis=1)
    return np.asarray(distances / (UNLIKE * np.median(distances) or np.inf))


def suspects(ratios: Array) -> Indices:
    """Return the rows over the limit, but only the worst tenth of all rows."""
    worst = np.argsort(-ratios, kind="stable")[: int(_MOST_SUSPECTS * ratios.size)]
    return np.sort(worst[ratios[worst] > (0.5 if ratios.size <= _SMALL_SET else 1)])


def nearly_flat(spectra: Array, usual: Array) -> Mask:
    """Mark the spectra that vary along the axis far less than the `usual` ones do."""
    return np.asarray(spectra.std(axis=1) < _BLANK * np.median(usual.std(axis=1)))


def blank_standards(y: Array, ends: tuple[float, float], well_predicted: Mask) -> Mask:
    """Mark the rows whose spectrum may rightly be flat: the lowest in y, and predicted so."""
    return (y <= ends[0] + _BLANK * (ends[1] - ends[0])) & well_predicted


def times_the_limit(distances: Array, limits: Array) -> Array:
    """Return the larger of distance and spectral residual, each over its limit in a `Domain`."""
    leverage, residual, _ = distances / (limits[:, None] + TINY)
    return np.asarray(np.maximum(np.sqrt(leverage), residual))


def confirmed_errors(best_errors: Array, pls_errors: Array) -> Array:
    """Return the size of error that PLS shows too, since far out a kernel tends to the mean."""
    return np.asarray(np.minimum(np.abs(best_errors), 1.5 * np.abs(pls_errors)))


def capped_uncertainty(sd: Array, leverage: Array, disagreement: Array) -> Array:
    """Return standard uncertainties, capped since rows of high leverage distort a model most."""
    return np.asarray(np.minimum(np.hypot(sd * np.sqrt(1 + leverage), disagreement), 1.5 * sd))


def rare_kind(gross: Mask, errors: Array, errors_with_suspects: Array, outside: Mask) -> Mask:
    """Mark gross errors that halve when other suspects are in the model, if there are several.

    Samples that help to predict one another are of a rare kind, and not wrong. Two are enough if
    their spectra are also `outside` the limits of the others.
    """
    helped = gross & (np.abs(errors_with_suspects) < errors / 2)
    unlike = helped & outside
    return np.asarray(helped & (helped.sum() >= _FEWEST_OF_A_KIND) | unlike & (unlike.sum() >= 2))


def past_an_end(rows: Array, others: Array, curved: bool) -> Mask:
    """Mark the `rows` that may only show how the response bends beyond all the `others`.

    Both are (2, n): reference values, then predictions. One such row is enough if the response is
    known to be `curved`. Otherwise two must lie past the same end.
    """
    low, high = others.min(axis=1, keepdims=True), others.max(axis=1, keepdims=True)
    near = np.abs(rows - rows.clip(low, high))[0] <= _MOST_SPANS * (high - low)[0]
    past = near & np.array([rows < low, rows > high]).all(axis=1)
    return np.asarray(past[curved | (past.sum(axis=1) > 1)].any(axis=0))


def in_unusual_batch(groups: Indices, samples: Indices) -> Mask:
    """Mark the outliers whose group holds several outlying samples.

    A batch is left out as a whole, so `rare_kind` cannot see that its samples agree.
    """
    counts = Counter(group for group, _ in set(zip(groups, samples, strict=True)))
    return np.array([counts[group] >= _FEWEST_OF_A_KIND for group in groups], dtype=bool)


@dataclass(frozen=True, kw_only=True, eq=False)
class RowChecks:
    """How rows compare with a model that was fitted without them."""

    reference: Array
    predicted: Array
    error_size: Array
    """In standard errors."""
    distance: Array
    """In multiples of the limit."""
    well_predicted: Mask
    blank: Mask

    @property
    def bad_spectrum(self) -> Mask:
        return self.blank | (self.distance > UNLIKE * np.where(self.well_predicted, 2, 1))

    @property
    def outlying(self) -> Mask:
        return self.bad_spectrum | (self.error_size > GROSS)

    @property
    def extrapolated(self) -> Mask:
        """The sound spectra that lie so far out that the model may be wrong, not the reference."""
        return ~self.bad_spectrum & (self.distance > _FAR_OUT)

    @property
    def certain(self) -> Mask:
        """The outliers that are excluded whether or not they harm the model."""
        return self.bad_spectrum | (self.error_size > 2 * GROSS)

    def reason(self, row: int) -> str:
        """Say what is wrong with an outlying row."""
        if self.blank[row]:
            return "bad spectrum: it is nearly flat, like a blank scan"
        if self.bad_spectrum[row]:
            times = self.distance[row]
            return f"bad spectrum: it lies {times:.0f} times as far out as the others do"
        reference, predicted = self.reference[row], self.predicted[row]
        return (
            f"gross error: the reference value {reference:.4g} is {self.error_size[row]:.0f} "
            f"standard errors {'above' if reference > predicted else 'below'} the "
            f"{predicted:.4g} that the other samples predict"
        )
