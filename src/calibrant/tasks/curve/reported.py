"""Results as a certificate gives them: censored, rounded, and judged against a specification."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from calibrant.errors import DataError, listing
from calibrant.frozen import Array, Indices, Mask
from calibrant.specification import Specification, significant, with_uncertainty
from calibrant.spectra import folded
from calibrant.tasks.curve import flags
from calibrant.tasks.curve.readings import Texts
from calibrant.tasks.curve.samples import Results
from calibrant.tasks.curve.stack import quiet


def _parsed(texts: Sequence[str]) -> dict[str, Specification]:
    pairs = (text.rpartition("=") for text in texts)
    return {name.strip(): Specification.parse(limits) for name, _, limits in pairs}


def _keys(analyte: str) -> tuple[str, ...]:
    """Return the names under which a curve's limits are sought. An addition is "Pb: sample 1"."""
    return folded(analyte), folded(analyte.partition(": ")[0]), ""


def check_specified(texts: Sequence[str], analytes: Sequence[str]) -> None:
    """Refuse limits for an analyte that the table lacks, as its name may be misspelt."""
    known = {key for name in analytes for key in _keys(name)}
    if strange := [name for name in _parsed(texts) if folded(name) not in known]:
        raise DataError(
            f"`spec`: there is no analyte {listing(strange)}. Use one of "
            f"{listing(dict.fromkeys(analytes))}, or give the limits without a name."
        )


def specifications(texts: Sequence[str], analytes: Sequence[str]) -> list[Specification | None]:
    """Return each analyte's, from texts such as "Pb=:10"; one without a name is for the others."""
    named = {folded(name): limits for name, limits in _parsed(texts).items()}
    found = [next((named[key] for key in _keys(name) if key in named), None) for name in analytes]
    return found if any(found) else []


class ReportedValues:
    """Each result's content, or else its concentration, with the range that censors it."""

    @quiet
    def __init__(self, results: Results, censored: bool) -> None:
        found, factor = results.found, np.full(results.flags.size, np.nan)
        low, high = results.ranges.reporting_limit, results.ranges.highest
        if not censored:
            low = high = factor
        self.quantifiable = ~(np.isinf(low) & ~np.isnan(found.value))
        below, above = flags.outside(found.value, np.where(np.isinf(low), np.nan, low), high)
        self.below, self.above = (
            below | (results.ranges.side < 0),
            above | (results.ranges.side > 0),
        )
        content = results.content or found
        self.is_content: Mask = np.zeros(factor.size, bool)
        if results.content is not None and results.content_factor is not None:
            factor = results.content_factor
            self.is_content = np.isfinite(factor)
        self.value, self.lower, self.upper = (
            np.where(self.is_content, getattr(content, name), getattr(found, name))
            for name in ("value", "lower", "upper")
        )
        factor = np.where(self.is_content, factor, 1)
        self.low: Array = low * factor
        # The blank comes off the top of the range too.
        self.high: Array = high * factor - np.nan_to_num(found.value * factor - self.value)
        self.below |= self.is_content & flags.outside(self.value, self.low, self.high)[0]

    def cells(self, places: Indices, rounded: bool) -> list[Any]:
        """Return numbers or, if `rounded`, texts such as "999 ± 12"; and "< 1" below the range."""
        cells = self.value[places].astype(object)
        below, above = self.below[places], self.above[places]
        if rounded:
            inside = places[~(below | above)]
            widths = np.maximum(self.upper - self.value, self.value - self.lower)[inside].tolist()
            cells[~(below | above)] = list(
                map(with_uncertainty, self.value[inside].tolist(), widths)
            )
        cells[below] = [f"< {significant(limit, 3)}" for limit in self.low[places][below]]
        cells[above] = [f"> {significant(limit, 4)}" for limit in self.high[places][above]]
        cells[~self.quantifiable[places]] = "not quantifiable"
        return list(cells.tolist())

    def judged(self, places: Indices, limits: Specification) -> Texts:
        """Return "pass", "fail" or "doubt". Beyond the range, only its end is known."""
        below, above = self.below[places], self.above[places]
        lower = np.where(above, np.fmin(self.lower[places], self.high[places]), self.lower[places])
        upper = np.where(below, np.fmax(self.upper[places], self.low[places]), self.upper[places])
        return limits.judge(np.where(below, -np.inf, lower), np.where(above, np.inf, upper))
