"""One target's finished calibration: its value, interval and flags for any spectrum."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from calibrant.errors import SpectrumError
from calibrant.frozen import Array, Indices, Record
from calibrant.kernels.parallel import pieces, spread
from calibrant.models.domain import Domain
from calibrant.models.member import Member
from calibrant.preprocess.chain import Chain, Treatments, apply_chain, pull_back

FLAGS = (
    "leverage",
    "spectral residual",
    "nearest neighbour",
    "models disagree",
    "above reference range",
    "below reference range",
)
_BITS = 1 << np.arange(len(FLAGS))
_CHUNK = 250_000
"""Values predicted at a time, which bounds the memory that preprocessing takes."""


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


class Uncertainty(Record, frozen=True):
    """A 95 % half-width is `multiplier` √(sd² (1 + leverage) + the members' variance).

    sd runs straight from `sd_lowest` to `sd_highest` across the reference range.
    """

    sd_lowest: float
    sd_highest: float
    multiplier: float
    disagreement_limit: float
    """The SD among members past which they are flagged as disagreeing."""

    def standard(
        self, value: Array, leverage: Array, disagreement: Array, ends: tuple[float, float]
    ) -> Array:
        sd = np.interp(value, ends, (self.sd_lowest, self.sd_highest))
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
    """Of the calibration's spectra, to notice them in a validation set."""

    @cached_property
    def _weights(self) -> Array:
        return np.array([member.weight for member in self.members])

    @cached_property
    def _limits(self) -> Array:
        ends = (self.figures.highest, -self.figures.lowest)
        return np.array([*self.domain.limits, self.uncertainty.disagreement_limit, *ends])[:, None]

    def _combined(self, spectra: Treatments) -> tuple[Array, Array]:
        predictions = [member.predict(spectra) for member in self.members]
        if len(predictions) > 1:
            value, disagreement = consensus(np.array(predictions), self._weights)
        else:
            value, disagreement = predictions[0], np.zeros(len(predictions[0]))
        corrected = self.offset or self.slope != 1
        return self.offset + self.slope * value if corrected else value, disagreement

    def measure(self, values: Array, axis: Array) -> tuple[Array, Array]:
        """Return only the values and the SD among members, without the cost of the flags."""
        return self._combined(Treatments(*apply_chain(self.standardisation, values, axis)))

    def treated(self, values: Array, axis: Array) -> Array:
        """Return spectra as the `domain` takes them."""
        return apply_chain((*self.standardisation, *self.domain.steps), values, axis)[0]

    def _measures(self, values: Array, axis: Array, first_row: int) -> Array:
        """Return (flags, n): what each flag compares with its limit."""
        values = np.ascontiguousarray(values)  # Else reordered channels change the last digit.
        measures = np.zeros((len(FLAGS), len(values)))
        try:
            spectra = Treatments(*apply_chain(self.standardisation, values, axis))
            measures[:3] = self.domain.distances(spectra[self.domain.steps])
            value, measures[3] = self._combined(spectra)
        except SpectrumError as error:
            raise SpectrumError(first_row + error.row, error.fault) from error
        measures[4], measures[5] = value, -value
        return measures

    def predict(self, values: Array, axis: Array) -> Estimate:
        """Predict spectra (n, p) that lie on the model's `axis`."""
        if len(values) * axis.size <= _CHUNK:
            measures = self._measures(values, axis, 0)
        else:
            parts = pieces(len(values), _CHUNK // axis.size)
            measures = np.hstack(spread(lambda s: self._measures(values[s], axis, s.start), parts))
        value = measures[4]
        ends = (self.figures.lowest, self.figures.highest)
        standard = self.uncertainty.standard(value, measures[0], measures[3], ends)
        # "Not within", so that a NaN raises every flag.
        bits = _BITS.dot(~(measures <= self._limits))
        return Estimate(value, self.uncertainty.multiplier * standard, measures[:3], bits)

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
