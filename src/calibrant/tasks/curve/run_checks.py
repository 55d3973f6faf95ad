"""What can go wrong in a run beside the curve: QCs, drift, the internal standard and the blanks.

Each check flags the rows that are at fault and the samples that they touch. All curves of a
batch are checked at once.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from calibrant.errors import counted, listing
from calibrant.frozen import Array, Indices, Mask
from calibrant.tasks.curve import flags
from calibrant.tasks.curve.acceptance import at_most
from calibrant.tasks.curve.calibrate import Curves
from calibrant.tasks.curve.drift import drift_of
from calibrant.tasks.curve.evidence import percent_errors
from calibrant.tasks.curve.method import AcceptanceRules
from calibrant.tasks.curve.notes import POOR_PERCENT
from calibrant.tasks.curve.readings import (
    BLANK,
    CHECK_STANDARD,
    DILUTION_QC,
    QC,
    STANDARD,
    Readings,
    constant,
    medians,
)
from calibrant.tasks.curve.samples import Results
from calibrant.tasks.curve.stack import quiet

_INTERNAL_PERCENT = 50, 150
"""Of the standards' median: where an internal standard should lie, unless the rules say."""
_INTERNAL_SDS = 4
"""Where the standards' own internal standard varies more, the window is this many of its SDs."""
_BLANK_OF_LOWEST = 0.2
_BLANK_OF_SAMPLE = 0.1
_SHOWN = 4


class RunChecks:
    """The checks of a batch. `flags` are by result, and `doubts` by curve."""

    @quiet
    def __init__(self, readings: Readings, stacks: list[Curves], results: Results) -> None:
        self.readings, self.results, self._stacks = readings, results, stacks
        self.rules = stacks[0].fits.method.rules or AcceptanceRules()
        self.rows = rows = results.samples.rows
        self.owners, self.nominal = readings.analyte[rows], readings.nominal[rows]
        self.names, self.is_sample = readings.sample[rows], readings.is_sample[rows]
        self.qc = (readings.role[rows] == QC) & (self.nominal > 0)
        self.check = self.qc & readings.has_kind(CHECK_STANDARD)[rows]
        self.dilution = readings.dilution[rows]
        least = readings.extremes(readings.dilution, readings.role == QC)[0][self.owners]
        self.diluted = self.dilution > least
        self.dilution_qc = self.qc & (self.diluted | readings.has_kind(DILUTION_QC)[rows])
        self.flags = np.full(rows.size, "", dtype=object)
        self.doubts = defaultdict[int, list[str]](list)
        self.failing = self._failing() if self.qc.any() else self.qc
        if not stacks[0].fits.method.standard_addition:
            self._drift()
            self._controls()
            self._blanks()
            self._blank_dilutions()
        self._internal_standards()

    @cached_property
    def errors(self) -> Array:
        return percent_errors(self.results.found.value, self.nominal)

    @cached_property
    def limits(self) -> Array:
        """The largest error of a QC, in percent; NaN without a rule."""
        usual = self.rules.qc_error_percent or np.nan
        return np.where(self.check, self.rules.check_standard_percent or usual, usual)

    def _failing(self) -> Mask:
        found, size = self.results.found, np.abs(self.errors)
        missed = ~((found.lower <= self.nominal) & (self.nominal <= found.upper))
        far = (size > POOR_PERCENT) & missed
        off = np.where(np.isnan(self.limits), far, ~at_most(size, self.limits))
        return np.asarray(self.qc & off & self._calibrated[self.owners])

    @cached_property
    def _calibrated(self) -> Mask:
        usable = np.zeros(len(self.readings.analytes), bool)
        for stack in self._stacks:
            usable[stack.analytes] = stack.fits.usable
        return usable

    @cached_property
    def _by_curve(self) -> tuple[Indices, Indices]:
        order = np.argsort(self.owners, kind="stable")
        return order, self.owners[order].searchsorted(np.arange(self._calibrated.size + 1))

    def of_curve(self, curve: int) -> Indices:
        """Return the places of a curve's results."""
        order, starts = self._by_curve
        return order[starts[curve] : starts[curve + 1]]

    def _each(self, which: Mask) -> Iterator[tuple[int, Indices]]:
        for curve in np.unique(self.owners[which]).tolist():
            own = self.of_curve(curve)
            yield curve, own[which[own]]

    def flag(self, places: Indices | Mask, text: str | list[str]) -> None:
        old = self.flags[places]
        self.flags[places] = flags.added(old, np.full(old.size, text, dtype=object))

    def _with_reading(self, rows: Mask) -> Mask:
        """Return the results that have one of these readings."""
        members, places = self.results.samples.members
        return np.bincount(places[rows[members]], minlength=self.rows.size) > 0

    def _touched(self, curve: int, which: Mask) -> str:
        own = self.of_curve(curve)
        names = self.names[own[which[own]]]
        return f" Flagged: {listing(names, _SHOWN)}." if names.size else ""

    def named(self, places: Indices) -> str:
        """List QCs with their errors."""
        errors = (f"{e:+.0f} %" if np.isfinite(e) else "no result" for e in self.errors[places])
        return listing(
            [f"{n} ({e})" for n, e in zip(self.names[places], errors, strict=True)], _SHOWN
        )

    def _beside(self, marks: Indices, bad: Mask) -> Mask:
        """Return the samples that have a `bad` one of the readings `marks` before or after them."""
        readings, touched = self.readings, np.zeros(self.readings.y.size, bool)
        order = readings.run_order
        state = np.zeros(order.size, np.intp)
        state[marks] = 1 + bad
        for rows in (order, order[::-1]):
            last = rows[np.maximum.accumulate(np.where(state[rows], np.arange(rows.size), 0))]
            touched[rows] |= (state[last] == 2) & (readings.analyte[last] == readings.analyte[rows])
        return self._with_reading(touched) & self.is_sample

    def _drift(self) -> None:
        tolerance = self.rules.check_standard_percent
        found = drift_of(self.readings, self._stacks, tolerance)
        if not found.changes:
            return
        touched = self._beside(found.rows, found.off)
        self.flag(touched, "the response drifts")
        for curve, change in found.changes.items():
            self.doubts[curve].append(
                f"The response drifts: repeated standards or QCs read {abs(change):.0f} % "
                f"{'higher' if change > 0 else 'lower'} late in the run than early."
                + self._touched(curve, touched)
            )

    def _controls(self) -> None:
        failing = np.flatnonzero(self.failing)
        if not failing.size:
            return
        texts = [
            "QC fails" if np.isnan(error) else flags.off_by("QC", error, limit)
            for error, limit in zip(self.errors[failing], self.limits[failing], strict=True)
        ]
        self.flag(failing, texts)
        for curve, own in self._each(self.failing & ~self.dilution_qc & ~self.check):
            text = f"QCs outside {self.limits[own[0]]:g} %: {self.named(own)}."
            if np.isnan(self.limits[own[0]]):
                text = f"QCs read far from their nominal values: {self.named(own)}."
                if not self.rules.qc_mean_error_percent:
                    text += " No rule judges them; to set one, use `rules` or a method file."
            self.doubts[curve].append(text)
        if (self.failing & self.check).any():
            touched = self._beside(self.rows[self.check], self.failing[self.check])
            self.flag(touched, "beside a failed check standard")
            for curve, own in self._each(self.failing & self.check):
                text = f"Check standards fail: {self.named(own)}.{self._touched(curve, touched)}"
                self.doubts[curve].append(text)
        for curve, own in self._each(self.failing & self.dilution_qc):
            diluted = self._after_dilution_qcs(curve)
            self.flag(diluted, "the dilution QCs fail")
            self.doubts[curve].append(
                f"Dilution QCs fail: {self.named(own)}. They decide on diluted samples only, of "
                f"which {counted(diluted.size, 'is', 'are')} flagged."
            )

    def _after_dilution_qcs(self, curve: int) -> Indices:
        """Return the diluted samples whose nearest dilution has under half of its QCs passing."""
        own = self.of_curve(curve)
        qcs = own[self.dilution_qc[own]]
        factors, places = np.unique(self.dilution[qcs], return_inverse=True)
        failed = 2 * np.bincount(places, self.failing[qcs]) > np.bincount(places)
        diluted = self.diluted[own] | (
            (self.dilution[own] > 1) & (self.dilution[own] >= factors[0])
        )
        samples = own[self.is_sample[own] & diluted]
        nearest = np.abs(np.log(self.dilution[samples, None] / factors)).argmin(axis=1)
        return np.asarray(samples[failed[nearest]])

    @cached_property
    @quiet
    def internal_percent(self) -> Array:
        """Each reading's internal standard, in percent of the median of its curve's standards."""
        readings = self.readings
        internal = readings.internal / readings.amount
        if not (rows := (readings.role == STANDARD) & readings.usable & (internal > 0)).any():
            return constant(np.nan, internal.size)
        usual = medians(readings.analyte[rows], internal[rows], self._calibrated.size)
        return np.asarray(100 * internal / usual[readings.analyte])

    @cached_property
    @quiet
    def odd_internal(self) -> Mask:
        """The readings whose internal standard is far from the standards'. A blank may lack it."""
        readings, share, owners = self.readings, self.internal_percent, self.readings.analyte
        if not (tested := (share > 0) & readings.usable & (readings.role != BLANK)).any():
            return np.asarray(tested)
        rows = tested & (readings.role == STANDARD)
        deviation = medians(owners[rows], np.abs(np.log(share[rows] / 100)), self._calibrated.size)
        reach = np.minimum(np.exp(_INTERNAL_SDS * 1.48 * deviation), 4)[owners]
        low = self.rules.internal_standard_low_percent or np.minimum(
            _INTERNAL_PERCENT[0], 100 / reach
        )
        high = self.rules.internal_standard_high_percent or np.maximum(
            _INTERNAL_PERCENT[1], 100 * reach
        )
        return np.asarray(tested & ~(at_most(low, share) & at_most(share, high)))

    def _internal_standards(self) -> None:
        readings, share = self.readings, self.internal_percent
        if not self.odd_internal.any():
            return
        members = self.results.samples.members
        rows, places = members[:, self.odd_internal[members[0]]]
        places, first = np.unique(places, return_index=True)
        self.flag(places, [flags.internal_standard_at(each) for each in share[rows[first]]])
        for curve in np.unique(readings.analyte[self.odd_internal]).tolist():
            own = readings.rows_of(curve)
            names = [
                f"{readings.sample[r]} ({share[r]:.0f} %)" for r in own[self.odd_internal[own]]
            ]
            self.doubts[curve].append(
                "The internal standard is far from its usual response in the standards: "
                f"{listing(names, _SHOWN)}."
            )

    def _blank_dilutions(self) -> None:
        if (touched := self.results.blank_in_doubt) is None:
            return
        self.flag(touched, "the method blank's dilution is not given")
        for curve, _ in self._each(touched):
            self.doubts[curve].append(
                "The method blank has no dilution: it was taken to have been diluted as each "
                "sample was. If it was not, contents are higher, and their intervals reach that "
                f"far. Enter its dilution, 1 if it had none.{self._touched(curve, touched)}"
            )

    def _blanks(self) -> None:
        readings, found, owners = self.readings, self.results.found, self.owners
        if not (blank := readings.role[self.rows] == BLANK).any():
            return
        standards = (readings.role == STANDARD) & readings.usable & (readings.x > 0)
        scale = readings.scale(self.rows)
        first = readings.extremes(readings.x, standards)[0][owners]
        lowest, measured = np.fmax(first, self.results.ranges.lowest / scale), found.value / scale
        # Twice the half-width is about a limit of detection, and exists for every weight.
        blank &= (found.value > 2 * (found.value - found.lower)) & (
            measured > _BLANK_OF_LOWEST * lowest
        )
        # A negative intercept gives a concentration to a blank that has no signal.
        least = readings.extremes(readings.area, standards)[0][owners]
        blank &= ~(np.abs(readings.area[self.rows]) <= _BLANK_OF_LOWEST * least)
        if not blank.any():
            return
        # The ratio of a blank without internal standard is noise over noise.
        measured = np.where(
            blank, measured * np.fmin(self.internal_percent[self.rows] / 100, 1), measured
        )
        blank &= measured > _BLANK_OF_LOWEST * lowest
        self.flag(blank, "contaminated blank")
        most = np.zeros(self._calibrated.size)
        np.maximum.at(most, owners[blank], measured[blank])
        touched = self.is_sample & (most[owners] > _BLANK_OF_SAMPLE * measured) & (most[owners] > 0)
        touched &= measured > _BLANK_OF_LOWEST * lowest
        shares = 100 * most[owners][touched] / measured[touched]
        self.flag(touched, [f"a blank reads {share:.0f} % of this" for share in shares])
        vials = measured * readings.amount[self.rows]
        for curve, own in self._each(blank):
            names = [f"{self.names[at]} reads {vials[at]:.3g}" for at in own]
            self.doubts[curve].append(
                f"A blank is contaminated: {listing(names, _SHOWN)}.{self._touched(curve, touched)}"
            )
