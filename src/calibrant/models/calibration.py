"""One target's finished calibration: its value, interval and flags for any spectrum."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TypeVar

import numpy as np

from calibrant.errors import SpectrumError
from calibrant.frozen import Array, Indices, Mask, Record
from calibrant.kernels.parallel import pieces, spread
from calibrant.models.copies import BloomFilter, fingerprints, spectrum_keys
from calibrant.models.domain import Domain
from calibrant.models.member import Member
from calibrant.models.shape import Shape, is_flat
from calibrant.preprocess.chain import Chain, Treatments, apply_chain, pull_back

Part = TypeVar("Part")

FLAGS = (
    "leverage",
    "spectral residual",
    "nearest neighbour",
    "models disagree",
    "above reference range",
    "below reference range",
    "spike or noise",
    "unknown band",
    "shared departure",
)
USABLE_SHARE = 0.85
"""A usable model's error is below this share of the error of guessing the mean."""

_BLANK_HALF_WIDTHS = 2
_BITS = 1 << np.arange(len(FLAGS))
MANY_SPECTRA = 100
"""From this many spectra on, it pays to shorten a consensus's models."""
_CHUNK = 250_000
"""Values predicted at a time, which bounds the memory that preprocessing takes."""


def by_parts(work: Callable[[slice], Part], values: Array) -> list[Part]:
    """Return the `work` on each part of the rows of `values`, done on all cores."""
    if values.size <= _CHUNK:
        return [work(slice(None))]

    def on(rows: slice) -> Part:
        try:
            return work(rows)
        except SpectrumError as error:
            raise SpectrumError(rows.start + error.row, error.fault) from error

    return spread(on, pieces(len(values), _CHUNK // values.shape[1]))


@cache
def flag_text(bits: int) -> str:
    return "; ".join(name for place, name in enumerate(FLAGS) if bits >> place & 1)


class Figures(Record, frozen=True):
    """How the calibration did on its own samples. `sdv` and `bias` are cross-validated."""

    samples: int
    factors: float
    lowest: float
    highest: float
    sec: float
    rmsecv: float
    press: float
    sdv: float
    bias: float
    expected_rmsep: float
    usable_below: float | None = None
    """The expected RMSEP from which the build would have called the model unusable."""


class Uncertainty(Record, frozen=True):
    """A 95 % half-width is `multiplier` √(sd² (1 + leverage) + the members' variance).

    sd runs straight from `sd_lowest` to `sd_highest` across the reference range.
    """

    sd_lowest: float
    sd_highest: float
    multiplier: float
    disagreement_limit: float
    """The SD among members past which they are flagged as disagreeing."""
    beyond_bound: float = 0.0
    """The SD that is added for each unit past the range, if references such as ">20" end it."""

    def standard(
        self, value: Array, leverage: Array, disagreement: Array, ends: tuple[float, float]
    ) -> Array:
        sd = np.interp(value, ends, (self.sd_lowest, self.sd_highest))
        if self.beyond_bound:
            past = np.maximum(np.maximum(value - ends[1], ends[0] - value), 0)
            disagreement = np.hypot(disagreement, self.beyond_bound * past)
        return np.hypot(sd * np.sqrt(1 + leverage), disagreement)


@dataclass(frozen=True, eq=False, slots=True)
class Estimate:
    """Predictions for n spectra."""

    value: Array
    half_width: Array
    distances: Array
    """(3, n): leverage, spectral residual and neighbour distance; see `Domain.limits`."""
    flag_bits: Indices
    """Bit i stands for `FLAGS[i]`."""
    floor: float | None = None
    band_distance: Array | None = None
    near_copies: Mask | None = None
    """If asked for: which spectra are nearly those of the calibration."""

    @property
    def lower(self) -> Array:
        lower = self.value - self.half_width
        return lower if self.floor is None else np.maximum(lower, self.floor)

    @property
    def upper(self) -> Array:
        return self.value + self.half_width

    @property
    def flags(self) -> list[str]:
        return [flag_text(bits) for bits in self.flag_bits.tolist()]


def consensus(predictions: Array, weights: Array) -> tuple[Array, Array]:
    """Return the weighted mean and SD of members' `predictions` (members, n)."""
    mean = weights @ predictions
    return mean, np.sqrt(weights @ (predictions - mean) ** 2)


class Calibration(Record, frozen=True, kw_only=True):
    """A weighted mean of members (one, for a single model), with its limits."""

    target: str
    unit: str | None = None
    figures: Figures
    standardisation: Chain = ()
    """Steps that first turn another instrument's spectra into the calibration's own."""
    members: tuple[Member, ...]
    slope: float = 1.0
    offset: float = 0.0
    """A later correction: the value is `offset` + `slope` × the members' mean."""
    domain: Domain
    uncertainty: Uncertainty
    typical_spectrum: Array
    """The mean spectrum, on the model's axis: where sensitivities are taken."""
    fingerprints: tuple[str, ...] = ()
    """Format 1 had a digest of each spectrum in the place of `copies`."""
    copies: tuple[BloomFilter, ...] = ()
    """Of the spectra of the calibration and of any transfer, to notice them in a validation set."""
    shape: Shape | None = None
    floor: float | None = None
    """No value and no end of an interval lies below this."""

    @property
    def embeds_samples(self) -> bool:
        """True if it holds a row for each calibration sample."""
        return self.domain.rows is None or any(m.regression.embeds_samples for m in self.members)

    def has_seen(self, values: Array) -> Mask:
        """Say which spectra are exact copies of those that it rests on."""
        keys, seen = spectrum_keys(values), np.zeros(len(values), dtype=bool)
        for each in self.copies:
            seen |= each.holds(keys)
        if self.fingerprints:
            seen |= np.isin(fingerprints(values), self.fingerprints)
        return seen

    @cached_property
    def _weights(self) -> Array:
        return np.array([member.weight for member in self.members])

    @cached_property
    def _limits(self) -> Array:
        lowest = self.figures.lowest
        if lowest == self.floor:  # Half of all blanks read below zero, which is no extrapolation.
            lowest -= _BLANK_HALF_WIDTHS * self.uncertainty.multiplier * self.uncertainty.sd_lowest
        ends = (self.figures.highest, -lowest)
        disagreement = self.uncertainty.disagreement_limit
        shape = self.shape.limits.tolist() if self.shape else []
        return np.array([*self.domain.limits, disagreement, *ends, *shape])[:, None]

    @cached_property
    def _shortened(self) -> dict[bytes, list[Member]]:
        return {}

    def _members_for(self, count: int, axis: Array) -> Sequence[Member]:
        """Return the members in the form that predicts `count` spectra soonest."""
        # A single member shares the domain's steps.
        if count < MANY_SPECTRA or len(self.members) == 1:
            return self.members
        if (key := axis.tobytes()) not in self._shortened:
            typical, axis = apply_chain(self.standardisation, self.typical_spectrum[None], axis)
            self._shortened[key] = [each.shortened(typical[0], axis) for each in self.members]
        return self._shortened[key]

    def _combined(self, spectra: Treatments, members: Sequence[Member]) -> tuple[Array, Array]:
        predictions = [member.predict(spectra) for member in members]
        if len(predictions) > 1:
            value, disagreement = consensus(np.array(predictions), self._weights)
        else:
            value, disagreement = predictions[0], np.zeros(len(predictions[0]))
        corrected = self.offset or self.slope != 1
        return self.offset + self.slope * value if corrected else value, disagreement

    def measure(self, values: Array, axis: Array) -> tuple[Array, Array]:
        """Return only the values and the SD among members, without the cost of the flags."""
        spectra = Treatments(*apply_chain(self.standardisation, values, axis))
        return self._combined(spectra, self.members)

    def treated(self, values: Array, axis: Array) -> Array:
        """Return spectra as the `domain` takes them."""
        return apply_chain((*self.standardisation, *self.domain.steps), values, axis)[0]

    def corrected(self, values: Array, axis: Array) -> tuple[Array, Array]:
        """Return spectra as the `shape` takes them, and their axis."""
        steps = self.shape.steps if self.shape else ()
        return apply_chain((*self.standardisation, *steps), values, axis)

    def _measures(
        self, values: Array, axis: Array, members: Sequence[Member], copies: bool
    ) -> Array:
        """Return (flags, n): what each flag compares with its limit. `copies` adds a last row."""
        # Else reordered channels change the last digit. With `like`, `export` can trace this code.
        values = np.ascontiguousarray(values, like=values)
        measures = np.empty((len(self._limits) + copies, len(values)), like=values)
        spectra = Treatments(*apply_chain(self.standardisation, values, axis))
        distances = self.domain.distances(spectra[self.domain.steps], copies)
        measures[:3] = distances[:3]
        if copies:
            measures[-1] = distances[3]
        value, measures[3] = self._combined(spectra, members)
        if self.shape:
            measures[6], measures[7] = self.shape.measures(spectra[self.shape.steps])
        measures[4], measures[5] = value, -value
        return measures

    def predict(self, values: Array, axis: Array, copies: bool = False) -> Estimate:
        """Predict spectra (n, p) that lie on the model's `axis`; `copies` finds near copies too."""
        members = self._members_for(len(values), axis)
        parts = by_parts(lambda rows: self._measures(values[rows], axis, members, copies), values)
        measures = parts[0] if len(parts) == 1 else np.hstack(parts)
        measures, near = (measures[:-1], measures[-1] > 0) if copies else (measures, None)
        value = measures[4]
        ends = (self.figures.lowest, self.figures.highest)
        standard = self.uncertainty.standard(value, measures[0], measures[3], ends)
        # "Not within", so that a NaN raises every flag.
        raised = ~(measures <= self._limits)
        raised[1] = np.maximum(raised[1], is_flat(values))
        bits = _BITS[: len(measures)].dot(raised)
        half_width, bands = self.uncertainty.multiplier * standard, None
        if self.shape:
            half_width *= self.shape.widening(bands := measures[7])
        if self.floor is not None:
            value = np.maximum(value, self.floor)
        return Estimate(value, half_width, measures[:3], bits, self.floor, bands, near)

    def as_a_set(
        self, estimate: Estimate, values: Array, axis: Array
    ) -> tuple[Estimate, float | None]:
        """Flag a departure that is too small to show in one spectrum, but that many share.

        Return the estimate of these `values` with that flag, and where the departure is largest.
        """
        distances = estimate.band_distance
        # A departure of typical size raises the distances by about √2, so most sets need no look.
        if self.shape is None or distances is None or not distances.mean() > 1.2:
            return estimate, None
        corrected, axis = self.corrected(values, axis)
        if (found := self.shape.shared_departure(corrected)) is None:
            return estimate, None
        bits = estimate.flag_bits | _BITS[-1] * found[0]
        return replace(estimate, flag_bits=bits), float(axis[found[1]])

    def gradient(self, axis: Array) -> Array:
        """Return the change in the value per unit of each raw channel, at the typical spectrum."""
        spectrum, own_axis = apply_chain(self.standardisation, self.typical_spectrum[None], axis)
        slopes = np.array([member.gradient(spectrum[0], own_axis) for member in self.members])
        combined = self.slope * self._weights @ slopes
        return pull_back(self.standardisation, combined, self.typical_spectrum, axis)

    def __repr__(self) -> str:
        error = f"{self.figures.expected_rmsep:.3g} {self.unit or ''}".rstrip()
        return f"Calibration({self.target}: {self}; expected RMSEP {error})"

    def __str__(self) -> str:
        if len(self.members) == 1:
            return str(self.members[0].candidate)
        return f"consensus of {len(self.members)} models"


def sensitivities(gradient: Array) -> tuple[float, float]:
    """Return offset sensitivity (OS) and random-variation sensitivity (RVS)."""
    offset, length = float(gradient.sum()), float(np.linalg.norm(gradient))
    # Derivatives and SNV cancel an offset exactly; what is left of the sum is rounding.
    return 0.0 if abs(offset) < 1e-8 * length else offset, length
