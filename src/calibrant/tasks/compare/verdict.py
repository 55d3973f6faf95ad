"""One analyte's comparison, and the verdict on all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from calibrant.errors import DataError, counted, listing
from calibrant.kernels.robust import rank_correlation
from calibrant.report.page import WORST_FIRST, Mark, ReportTable, Status, Verdict, number
from calibrant.specification import Specification
from calibrant.tasks.compare.options import REGRESSIONS, CompareOptions
from calibrant.tasks.compare.recommendation import LineAdvice, advice_for
from calibrant.tasks.compare.regressions import (
    AgreementLimits,
    Bounded,
    MethodLine,
    agreement_limits,
    method_lines,
)
from calibrant.tasks.compare.specimens import Specimens

_FEWEST, _USUAL = 3, 40
_NARROW = 0.9
"""Below this correlation, a wrong ratio of errors moves the slope by over 10 %."""


class DecisionBias(NamedTuple):
    level: float
    bias: Bounded
    allowed: float | None
    status: Status | None

    @property
    def percent(self) -> float:
        return 100 * self.bias.value / abs(self.level) if self.level else np.nan


def span(figure: Bounded, digits: int = 4) -> str:
    if np.isinf(figure.upper - figure.lower):
        return "too few specimens"
    return f"{number(figure.lower, digits)} to {number(figure.upper, digits)}"


@dataclass(frozen=True, kw_only=True, eq=False)
class AnalyteComparison:
    specimens: Specimens
    correlation: float
    lines: Mapping[str, MethodLine]
    advice: LineAdvice
    chosen: str
    error_ratio: float | None
    absolute: AgreementLimits
    relative: AgreementLimits | None
    """In % of the pair's mean; None unless all means are above zero."""
    biases: Sequence[DecisionBias]

    @property
    def line(self) -> MethodLine:
        return self.lines[self.chosen]

    @property
    def errors_shown(self) -> list[str]:
        found = {
            "a proportional bias": self.line.slope.excludes(1),
            "a constant bias": self.line.intercept.excludes(0),
        }
        shown = [name for name, present in found.items() if present]
        return shown or ["a bias"] * any(each.bias.excludes(0) for each in self.biases)

    @cached_property
    def doubts(self) -> list[str]:
        x, found = self.specimens.x, []
        if x.size < _USUAL // 2:
            found.append(
                f"{x.size} specimens are too few to rely on the intervals or on the choice of "
                f"line. Measure about {_USUAL}, across the whole range."
            )
        if self.advice.curved:
            found.append(
                "The methods are not related by a straight line (cusum test, p < 0.01), so the "
                "bias read from it may be wrong. Compare them over a narrower range."
            )
        if self.correlation < _NARROW and self.error_ratio is None and not self.specimens.known:
            found.append(
                f"The range is narrow beside the scatter (r = {self.correlation:.2f}), so the "
                "slope depends on which method errs more. Widen it, or use the mean difference."
            )
        if outside := [f"{b.level:g}" for b in self.biases if not x.min() <= b.level <= x.max()]:
            found.append(f"No specimen reaches {listing(outside)}: the bias there is extrapolated.")
        return found + [
            f"The bias differs between the groups of column '{heading}'. Compare each by itself."
            for heading in self.advice.dividing
        ]

    @cached_property
    def finding(self) -> tuple[Status, str]:
        x, y = self.specimens.labels
        at = {
            status: listing(f"{b.level:g}" for b in self.biases if b.status == status)
            for status in WORST_FIRST
        }
        sound: Status = "doubt" if self.doubts else "pass"
        if at["fail"]:
            return "fail", f"The bias of {y} against {x} is beyond the limit at {at['fail']}"
        if at["doubt"]:
            return "doubt", f"The bias of {y} against {x} may be beyond the limit at {at['doubt']}"
        if at["pass"]:
            return sound, f"The bias of {y} against {x} is within the limit"
        if shown := self.errors_shown:
            return "doubt", f"{y} has {' and '.join(shown)} against {x}; no limit was given"
        return sound, f"No bias shows between {y} and {x}; no limit was given"

    @property
    def details(self) -> list[str]:
        line, advice, name = self.line, self.advice, REGRESSIONS[self.chosen]
        limits = (self.relative if advice.proportional else None) or self.absolute
        unit = " %" if limits is self.relative else f" {self.specimens.unit}".rstrip()
        return [
            f"{REGRESSIONS[advice.name]} is recommended: {advice.reason}.",
            f"{name}, {counted(self.specimens.x.size, 'specimen')}: slope "
            f"{number(line.slope.value)} ({span(line.slope)}), intercept "
            f"{number(line.intercept.value, 3)} ({span(line.intercept, 3)}).",
            f"The mean difference is {number(limits.bias.value, 3)}{unit}; 95 % of differences lie "
            f"from {number(limits.lower.value, 3)} to {number(limits.upper.value, 3)}{unit}.",
            *self.doubts,
        ]


def _bias(line: MethodLine, level: float, options: CompareOptions) -> DecisionBias:
    bias = line.bias(level)
    if options.limit is None and options.absolute_limit is None:
        return DecisionBias(level, bias, None, None)
    allowed = max((options.limit or 0) * abs(level) / 100, options.absolute_limit or 0)
    (status,) = Specification(-allowed, allowed).judge([bias.lower], [bias.upper])
    return DecisionBias(level, bias, allowed, status)


def _correlation(specimens: Specimens, where: str) -> float:
    """Return Pearson's r, or refuse pairs through which no line can be drawn."""
    x, y = specimens.x, specimens.y
    if x.size < _FEWEST:
        raise DataError(
            f"{where} has {counted(x.size, 'specimen')} with both results. A line and its "
            f"interval need {_FEWEST}, and a comparison about {_USUAL}. Measure more."
        )
    for label, values in zip(specimens.labels, (x, y), strict=True):
        if not np.ptp(values):
            raise DataError(
                f"{where}: '{label}' is {values[0]:g} for every specimen. A comparison needs a "
                "range of levels; for one level, use the task precision."
            )
    if (rank_r := rank_correlation(x, y)) <= 0:
        raise DataError(
            f"{where}: {' and '.join(specimens.labels)} do not rise together (r = {rank_r:.2f}). "
            "Check that each row holds one specimen, and that the right columns are named."
        )
    return float(np.asarray(np.corrcoef(x, y))[0, 1])


def compared(specimens: Specimens, options: CompareOptions, where: str) -> AnalyteComparison:
    where = f"{where}, {specimens.analyte}" if specimens.analyte else where
    correlation, x, y = _correlation(specimens, where), specimens.x, specimens.y
    lines = method_lines(x, y, 1.0 if options.error_ratio is None else options.error_ratio)
    advice = advice_for(specimens, lines)
    if (chosen := options.regression or advice.name) not in lines:
        raise DataError(
            f"{where}: {REGRESSIONS[chosen]} cannot be fitted. Weights need results above zero, "
            "and Passing-Bablok few with equal x. Choose another `regression`."
        )
    levels = np.ravel(np.asarray(options.decision_levels, float)).tolist()
    if not np.isfinite(levels).all():
        raise DataError("`decision_levels` must be finite numbers.")
    if not levels:
        typical = np.quantile(x, (0.1, 0.5, 0.9)).tolist()
        digits = 2 + max(0, int(np.log10(np.abs(x).max() / np.ptp(x)) + 0.7))
        rounded = (float(f"{each:.{digits}g}") for each in typical)
        levels = list(dict.fromkeys(np.clip(list(rounded), x.min(), x.max()).tolist()))
    return AnalyteComparison(
        specimens=specimens,
        correlation=correlation,
        lines=lines,
        advice=advice,
        chosen=chosen,
        error_ratio=options.error_ratio,
        absolute=agreement_limits(y - x),
        relative=agreement_limits(200 * (y - x) / (x + y)) if (x + y > 0).all() else None,
        biases=[_bias(lines[chosen], level, options) for level in levels],
    )


def bias_table(each: AnalyteComparison) -> ReportTable:
    header = ["Level", "Bias", "95 % interval", "Bias (%)", "Limit (±)", "Verdict"]
    rows = [
        [f"{b.level:g}", b.bias.value, span(b.bias, 3), f"{b.percent:+.1f}" if b.level else None]
        + ([b.allowed, Mark(b.status)] if b.status else [])
        for b in each.biases
    ]
    return ReportTable(header[: len(rows[0])], rows)


def comparison_verdict(
    analytes: Sequence[AnalyteComparison], notes: Sequence[str], doubts: Sequence[str]
) -> Verdict:
    statuses = [each.finding[0] for each in analytes]
    status: Status = min([*statuses, "doubt" if doubts else "pass"], key=WORST_FIRST.index)
    if len(analytes) == 1:
        (only,) = analytes
        details = [*only.details, *doubts, *notes]
        return Verdict(
            status=status, headline=f"{only.finding[1]}.", details=details, table=bias_table(only)
        )
    rows = [
        [
            *(each.specimens.analyte, each.specimens.x.size, REGRESSIONS[each.chosen]),
            *(each.line.slope.value, each.line.intercept.value, Mark(each.finding[0])),
        ]
        for each in analytes
    ]
    details = [
        f"{each.specimens.analyte}: {text}"
        for each in sorted(analytes, key=lambda each: each.finding[0] != "fail")
        if each.finding[0] != "pass"
        for text in (f"{each.finding[1]}.", *each.doubts)
    ]
    failing, unsure = statuses.count("fail"), statuses.count("doubt")
    return Verdict(
        status=status,
        headline=f"Of {len(analytes)} analytes, {failing} fail and {unsure} are in doubt.",
        details=[*details, *doubts, *notes],
        table=ReportTable(("Analyte", "Specimens", "Line", "Slope", "Intercept", "Verdict"), rows),
    )
