"""One calibration on one validation set."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibrant.audit.spread import Spread
from calibrant.crossval.replicates import first_rows, group_count, renumbered, sample_means
from calibrant.crossval.statistics import Validation
from calibrant.frozen import Array, Frozen, Indices, Mask
from calibrant.kernels.residual_tests import ResidualTest, anderson_darling, durbin_watson
from calibrant.models.calibration import Calibration, Estimate
from calibrant.report.page import Status
from calibrant.tasks.validate.checks import LimitCheck, model_checks, range_share, textbook_limits
from calibrant.tasks.validate.own_limits import with_own_limits
from calibrant.tasks.validate.precision import Repeatability

FEWEST_SAMPLES = 5
_MOST_FLAGGED = 0.2
"""If the model flags more of a set than this, the flags do not explain a failure."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ValidationTrial(Frozen):
    """Every array has one value per spectrum of the set.

    Attributes
    ----------
    reference
        NaN where there is none.
    groups
        Each spectrum's sample.
    distinct
        The rows that are no exact copy of an earlier one.
    overlap
        True for the spectra of samples that are also in the calibration.
    rate
        This trial's part of the rate at which a sound model may fail.
    own_limits
        The laboratory's, by the name of the check.
    """

    model: str
    set_name: str
    calibration: Calibration
    sensitivities: tuple[float, float]
    ids: tuple[str, ...]
    reference: Array
    estimate: Estimate
    groups: Indices
    distinct: Indices
    overlap: Mask
    rate: float
    own_limits: Mapping[str, float]

    @property
    def target(self) -> str:
        return self.calibration.target

    @property
    def factors(self) -> int:
        """A consensus has only an effective count, so that of the domain's linear model serves."""
        calibration = self.calibration
        if len(calibration.members) == 1:
            return round(calibration.figures.factors)
        return len(calibration.domain.rotations)

    @cached_property
    def known(self) -> Mask:
        return ~np.isnan(self.reference)

    @cached_property
    def copies(self) -> Indices:
        """The rows that have a reference value, but whose sample the calibration holds."""
        return np.flatnonzero(self.overlap & self.known)

    @cached_property
    def independent(self) -> bool:
        """False if too few samples are new to the model. The figures then include the others."""
        return group_count(self.groups[self.known & ~self.overlap]) >= FEWEST_SAMPLES

    @cached_property
    def used(self) -> Mask:
        """The spectra on which the model is tested."""
        return self.known & ~self.overlap if self.independent else self.known

    def _of(self, rows: Mask) -> Validation:
        return Validation(reference=self.reference[rows], predicted=self.estimate.value[rows])

    @cached_property
    def with_overlap(self) -> Validation:
        """Every spectrum that has a reference value."""
        return self._of(self.known)

    @cached_property
    def spectra(self) -> Validation:
        return self._of(self.used)

    @cached_property
    def samples(self) -> Validation:
        """With replicates averaged."""
        return sample_means(self.spectra, renumbered(self.groups[self.used]))

    @cached_property
    def sample_ids(self) -> list[str]:
        rows = np.flatnonzero(self.used)[first_rows(renumbered(self.groups[self.used]))]
        return [self.ids[row] for row in rows.tolist()]

    @cached_property
    def clr(self) -> Array:
        """Each spectrum's CLr, from SEC."""
        return textbook_limits(self.calibration.figures, self.estimate.distances[0])

    @cached_property
    def errors(self) -> Array:
        return self.estimate.value - self.reference

    def share_inside(self, half_width: Array) -> float:
        return float(np.mean((np.abs(self.errors) <= half_width)[self.used]))

    @cached_property
    def gross_errors(self) -> Indices:
        """The rows whose errors are over twice their 95 % limit, the largest first."""
        size = np.where(self.used, np.abs(self.errors) / self.estimate.half_width, 0)
        rows = np.flatnonzero(size > 2)
        return rows[np.argsort(-size[rows])]

    @cached_property
    def extrapolated(self) -> Mask:
        """Flagged by the model, or with a reference value outside its range."""
        figures = self.calibration.figures
        beyond = (self.reference < figures.lowest) | (self.reference > figures.highest)
        return self.used & (beyond | (self.estimate.flag_bits > 0))

    @cached_property
    def near_copies(self) -> Mask:
        """Nearly a calibration spectrum, as a re-export is."""
        assert self.estimate.near_copies is not None
        return self.used & ~self.overlap & self.estimate.near_copies

    def _checks_on(self, rows: Mask) -> tuple[LimitCheck, ...]:
        limits, figures = self.estimate.half_width[rows], self.calibration.figures
        return model_checks(
            self._of(rows), renumbered(self.groups[rows]), limits, figures, self.rate
        )

    @cached_property
    def checks(self) -> tuple[LimitCheck, ...]:
        """Of the model."""
        further = {"RMSEP": self.spectra.rmse, "repeatability": self.repeatability.sd}
        return with_own_limits(self._checks_on(self.used), further, self.own_limits)

    @cached_property
    def repeatability(self) -> Repeatability:
        """It needs no reference values. A copy of a scan is no replicate."""
        rows = self.distinct
        return Repeatability.of(self.estimate.value[rows], renumbered(self.groups[rows]))

    @cached_property
    def set_checks(self) -> tuple[LimitCheck, ...]:
        """Of the set. These raise doubts, but never fail the model."""
        figures, domain = self.calibration.figures, self.calibration.domain
        reference = self.samples.reference
        spread = Spread(values=np.sort(reference))
        variety = self.estimate.distances[0, self.used].mean() / domain.mean_leverage
        by_chance = 2 + int(len(self.spectra) * (0.1 + 1.5 * domain.alike_by_chance))
        fewest = max(20, 4 * self.factors + 1)
        return (
            LimitCheck("samples", reference.size, fewest, at_least=True),
            LimitCheck("range covered", range_share(reference, figures), 0.95, at_least=True),
            LimitCheck("unevenness", spread.unevenness, spread.unevenness_limit),
            LimitCheck("spectral variety", float(variety), 0.5, at_least=True),
            LimitCheck("extrapolation", int(self.extrapolated.sum()), 0),
            LimitCheck("near copies", int(self.near_copies.sum()), by_chance),
            LimitCheck("overlap", self.copies.size, 0),
        )

    @cached_property
    def far_outside(self) -> bool:
        """True if the model flags so much of the set that this may explain any failure."""
        return bool(np.mean(self.estimate.flag_bits[self.used] > 0) > _MOST_FLAGGED)

    @cached_property
    def fails_only_on_flagged(self) -> bool:
        """True if the model fails only through a few spectra that it flags itself."""
        failed = [check for check in self.checks if check.status == "fail"]
        if self.far_outside or not failed or any(check.is_own for check in failed):
            return False
        rest = self.used & (self.estimate.flag_bits == 0)
        enough = group_count(self.groups[rest]) >= FEWEST_SAMPLES
        return enough and all(check.status != "fail" for check in self._checks_on(rest))

    @cached_property
    def status(self) -> Status:
        found = {check.status for check in (*self.checks, *self.set_checks)}
        if not self.independent or ("fail" in found and not self.fails_only_on_flagged):
            return "fail"
        return "pass" if found == {"pass"} and not self.gross_errors.size else "doubt"

    @cached_property
    def normality(self) -> ResidualTest:
        return anderson_darling(self.samples.errors)

    @cached_property
    def autocorrelation(self) -> ResidualTest:
        """In the order of the file."""
        return durbin_watson(self.samples.errors)
