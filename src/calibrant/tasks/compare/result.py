"""What `compare` returns and writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.report.page import Page, Verdict
from calibrant.spectra import Source
from calibrant.tasks.compare import report
from calibrant.tasks.compare.regressions import AgreementLimits, Bounded, MethodLine
from calibrant.tasks.compare.verdict import AnalyteComparison, comparison_verdict
from calibrant.tasks.results import Listing, Outcome


def _figures(**figures: Bounded) -> dict[str, Any]:
    intervals = {f"{name}_interval": each[1:] for name, each in figures.items()}
    return {name: each.value for name, each in figures.items()} | intervals


def _line(line: MethodLine, levels: Sequence[float]) -> dict[str, Any]:
    figures = _figures(slope=line.slope, intercept=line.intercept)
    if line.ranks:
        figures["classical_intercept_interval"], figures["classical_slope_interval"] = (
            line.ranks.intervals
        )
    return figures | {"biases": [{"level": at, **_figures(bias=line.bias(at))} for at in levels]}


def _limits(limits: AgreementLimits) -> dict[str, Any]:
    figures = _figures(bias=limits.bias, lower_limit=limits.lower, upper_limit=limits.upper)
    return figures | {"sd": limits.sd}


def _summary(each: AnalyteComparison) -> dict[str, Any]:
    levels = [bias.level for bias in each.biases]
    return {
        "specimens": each.specimens.x.size,
        "correlation": each.correlation,
        "recommended": each.advice.name.replace("-", "_"),
        "reason": each.advice.reason,
        "judged_by": each.chosen.replace("-", "_"),
        "outliers": [each.specimens.names[row] for row in each.advice.outliers],
        **{name.replace("-", "_"): _line(line, levels) for name, line in each.lines.items()},
        "bland_altman": _limits(each.absolute),
        "bland_altman_percent": _limits(each.relative) if each.relative else None,
    }


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MethodComparison(Outcome):
    """What `compare` returns: the tables of its `lines`, `biases` and `specimens`.

    Examples
    --------
    >>> result = calibrant.compare("methods/comparison.csv", "reference", "candidate")
    >>> result.summary()["recommended"]
    'weighted_deming'
    """

    analytes: Sequence[AnalyteComparison]
    notes: Sequence[str]
    doubts: Sequence[str]
    sources: Sequence[Source]
    settings: Mapping[str, object]

    @property
    def lines(self) -> Listing:
        """Each line's slope and intercept, with their 95 % intervals."""
        rows = [
            {"analyte": each.specimens.analyte, "line": name}
            | dict(zip(("slope", "slope_lower", "slope_upper"), line.slope, strict=True))
            | {"intercept": line.intercept.value}
            | {"intercept_lower": line.intercept.lower, "intercept_upper": line.intercept.upper}
            | {"recommended": name == each.advice.name}
            for each in self.analytes
            for name, line in each.lines.items()
        ]
        return Listing.of(rows)

    @property
    def biases(self) -> Listing:
        """The bias at each decision level, by the line that the verdict uses."""
        rows = [
            {"analyte": each.specimens.analyte, "level": at.level}
            | dict(zip(("bias", "lower", "upper"), at.bias, strict=True))
            | {"bias_percent": at.percent, "limit": at.allowed, "verdict": at.status}
            for each in self.analytes
            for at in each.biases
        ]
        return Listing.of(rows)

    @property
    def specimens(self) -> Listing:
        """Every pair, and its difference."""
        sets = [each.specimens for each in self.analytes]
        x, y = np.concatenate([each.x for each in sets]), np.concatenate([each.y for each in sets])
        names = {
            "analyte": [each.analyte for each in sets for _ in each.names],
            "sample": [name for each in sets for name in each.names],
        }
        return Listing({**names, "x": x, "y": y, "difference": y - x})

    @cached_property
    def _verdict(self) -> Verdict:
        return comparison_verdict(self.analytes, self.notes, self.doubts)

    def verdict(self) -> Verdict:
        return self._verdict

    def page(self) -> Page:
        return Page(
            title="Comparison of {1} with {0}".format(*self.analytes[0].specimens.labels),
            verdict=self._verdict,
            sections=report.sections(self.analytes),
            sources=self.sources,
            settings=list(self.settings.items()),
        )

    def summary(self) -> dict[str, Any]:
        if len(self.analytes) == 1:
            return _summary(self.analytes[0])
        return {"analytes": {each.specimens.analyte: _summary(each) for each in self.analytes}}

    def _write_files(self, folder: Path) -> None:
        self.lines.save(folder / "lines.csv")
        self.biases.save(folder / "biases.csv")
        self.specimens.save(folder / "specimens.csv")
