"""The findings for one set of pairs and for one target, and the verdict on spectra."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from calibrant.audit.linearity.edge_check import EdgeCheck
from calibrant.audit.linearity.linear_range import LinearRange
from calibrant.audit.linearity.pairs import Nonlinearity, range_text
from calibrant.audit.linearity.selection import SelectiveWavelengths
from calibrant.audit.linearity.verdict import basis_text, cautions, ranges_text, status
from calibrant.audit.linearity.wavelengths import Wavelengths
from calibrant.frozen import Frozen
from calibrant.report.page import WORST_FIRST, Note, Status, Verdict
from calibrant.wording import percent


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TestedPairs(Frozen):
    """Labelled pairs with their `test`, and their linear range if a `tolerance` was stated."""

    test: Nonlinearity
    names: Sequence[str]
    x_label: str
    y_label: str
    tolerance: float | None
    linear_range: LinearRange | None

    @property
    def status(self) -> Status:
        unmet = self.tolerance is not None and self.linear_range is None
        return "fail" if unmet else status(self.test)

    def remarks(self) -> list[str]:
        """Return the linear range in words, and any cautions."""
        notes = cautions(self.test, self.names)
        if self.tolerance is None:
            return notes
        within = f"within {percent(self.tolerance, 4)} of a straight line"
        if not (found := self.linear_range):
            return [f"No range that holds three levels stays {within}.", *notes]
        whole = " (the whole range)" * ((found.low, found.high) == self.test.range)
        if found.uncertainty > self.tolerance:
            notes.insert(0, "The points are too few or too scattered to confirm that range.")
        where = f"from {range_text(found.low, found.high)}{whole}"
        if abs(found.worst_error) > self.tolerance:
            notes.insert(
                0,
                f"Relative to its own size a level can be further off: {found.worst_level:.4g} "
                f"reads {100 * found.worst_error:+.1f} % from a line with weights 1/x².",
            )
        basis = "The tolerance is a share of the rise over that range, not of each level."
        return [f"Linear range: the curve stays {within} {where}. {basis}", *notes]

    def summary(self) -> dict[str, Any]:
        test = self.test
        return {
            "x": self.x_label,
            "y": self.y_label,
            "points": test.x.size,
            "nonlinearity": test.value,
            "p_value": test.p_value,
            "nonlinear": test.nonlinear,
            "interval": test.interval,
            "signed_interval": test.signed_interval,
            "range": test.range,
            "degree": test.degree,
            "departure": test.departure,
            "mark_workman_integral_ratio": test.integral_ratio,
            "z": test.z,
            "terms": [asdict(term) for term in test.terms],
            "durbin_watson_by_order": asdict(test.durbin_watson_by_order),
            "durbin_watson_by_x": asdict(test.durbin_watson_by_x),
            "anderson_darling": asdict(test.anderson_darling),
            "tolerance": self.tolerance,
            "linear_range": asdict(self.linear_range) if self.linear_range else None,
        }


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TargetLinearity(Frozen):
    """One target's cross-validated PLS `predictions`, wavelength `selection` and `edge` check."""

    predictions: TestedPairs
    factors: int
    selection: SelectiveWavelengths
    edge: EdgeCheck

    @property
    def predicts(self) -> bool:
        """Whether PLS beats the mean. If not, the shape of its predictions says nothing."""
        test = self.predictions.test
        return bool(np.mean((test.y - test.x) ** 2) < test.x.var())

    def finding(self) -> Note:
        if not self.predicts:
            return Note("No better than the mean, so their linearity has no meaning.")
        pairs = self.predictions
        return Note(" ".join([pairs.test.reading, *pairs.remarks()]), pairs.status)


def spectral_verdict(
    result: Wavelengths, targets: Mapping[str, TargetLinearity], unit: str | None
) -> Verdict:
    details = [basis_text(result, list(targets))]
    if result.bent and result.found:
        where = ranges_text(result.axis, result.linear, unit)
        details.append(f"Linear at {where}.")
    clear = result.linear.any() and not result.bent and result.nonlinear.mean() < 0.1
    statuses: set[Status] = {"pass" if clear else "doubt"}
    for name, analyte in targets.items():
        finding = analyte.finding()
        statuses.add(finding.status)
        details.append(f"{name}, PLS predictions: {finding.text}")
        details.append(f"{name}, edge check: {analyte.edge.reading}")
    headline = result.reading
    curved = [n for n, each in targets.items() if each.predicts and each.predictions.test.nonlinear]
    if curved:
        headline += f" PLS predictions are nonlinear for {', '.join(curved)}."
    return Verdict(status=min(statuses, key=WORST_FIRST.index), headline=headline, details=details)
