"""What `precision` returns and writes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from calibrant.kernels.variance_components import variance_interval
from calibrant.report.page import Page, Verdict
from calibrant.spectra import Source
from calibrant.tasks.precision import report
from calibrant.tasks.precision.levels import LevelPrecision
from calibrant.tasks.precision.matrix import FIGURES
from calibrant.tasks.precision.study import AnalyteStudy
from calibrant.tasks.precision.verdict import characteristics, precision_verdict
from calibrant.tasks.results import Listing, Outcome


def _row(level: LevelPrecision, beta: float) -> dict[str, Any]:
    def bounded(name: str, value: float, ends: Sequence[float]) -> dict[str, float]:
        low, high = (math.nan, math.nan) if math.isnan(value) else ends
        return {name: value, f"{name}_lower": low, f"{name}_upper": high}

    within, total = (
        list(map(level.cv, ends)) for ends in (level.repeatability_interval, level.total_interval)
    )
    lower, upper = level.tolerance_interval(beta)
    return {
        "analyte": level.analyte,
        "level": level.level,
        "nominal": level.nominal,
        "n": level.values.size,
        "runs": len(level.runs),
        "mean": level.mean,
        **bounded("recovery", level.recovery, level.recovery_interval),
        "repeatability_sd": math.sqrt(level.variances["repeatability"]),
        "total_sd": math.sqrt(level.variances["total"]),
        **bounded("repeatability_cv", level.repeatability_cv, within),
        **bounded("intermediate_cv", level.intermediate_cv, total),
        "tolerance_lower": lower,
        "tolerance_upper": upper,
    }


def _variances(level: LevelPrecision) -> dict[str, Any]:
    figures: dict[str, Any] = {"variances": level.variances, "negative": level.negative}
    if parts := level.parts:
        figures["total_df"] = parts.total_df
        figures["variance_intervals"] = {
            "repeatability": level.repeatability_interval,
            "total": level.total_interval,
            "total_satterthwaite": variance_interval(parts.total, parts.total_df),
        }
    return figures


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PrecisionStudy(Outcome):
    """What `precision` returns: the tables of its `levels`, `runs`, `checks` and `matrix` effects.

    Examples
    --------
    >>> calibrant.precision("methods/validation.csv").levels["nominal"]
    [1.0, 3.0, 80.0, 150.0]
    """

    conditional_files: ClassVar[tuple[str, ...]] = (
        *("levels.csv", "runs.csv", "checks.csv", "matrix.csv"),
    )

    analytes: Sequence[AnalyteStudy]
    beta: float
    notes: Sequence[str]
    doubts: Sequence[str]
    sources: Sequence[Source]
    settings: Mapping[str, object]

    @property
    def _levels(self) -> list[LevelPrecision]:
        return [level for each in self.analytes for level in each.levels]

    @property
    def levels(self) -> Listing:
        """Recovery, CVs and tolerance limits in percent, with 95 % intervals."""
        return _listing([_row(level, self.beta) for level in self._levels])

    @property
    def runs(self) -> Listing:
        """Each level's mean, and its error and CV in percent, in each run."""
        names = ("analyte", "level", "run", "n", "mean", "error_percent", "cv")
        rows = [(level.analyte, level.level, *run) for level in self._levels for run in level.runs]
        if not rows:
            return _listing([])
        return Listing(dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)))

    @property
    def checks(self) -> Listing:
        """Each figure against its limit, in percent."""
        return _listing([each._asdict() for study in self.analytes for each in study.criteria])

    @property
    def matrix(self) -> Listing:
        """Each lot's matrix factor and recovery, in percent."""
        rows = [
            {"analyte": each.analyte, "level": each.level, "lot": lot}
            | dict(zip(FIGURES, figures, strict=True))
            for study in self.analytes
            for each in study.matrix
            for lot, figures in zip(each.lots, each.figures.tolist(), strict=True)
        ]
        return _listing(rows)

    @cached_property
    def _verdict(self) -> Verdict:
        return precision_verdict(self.analytes, self.notes, self.doubts)

    def verdict(self) -> Verdict:
        return self._verdict

    def page(self) -> Page:
        return Page(
            title="Accuracy and precision",
            verdict=self._verdict,
            sections=report.sections(self.analytes),
            sources=self.sources,
            settings=list(self.settings.items()),
        )

    def summary(self) -> dict[str, Any]:
        levels = [_row(level, self.beta) | _variances(level) for level in self._levels]
        analytes = [
            {
                "analyte": each.name,
                "valid_ranges": each.profile.valid_ranges if each.profile else [],
                "characteristics": [own._asdict() for own in characteristics(each)],
                "curves": [
                    {key: curve.get(key) for key in ("batch", "model", "coefficients")}
                    for curve in each.curves
                ],
                "lots": [
                    {"level": level.level, **lot._asdict()}
                    for level in each.levels
                    for lot in level.lots
                ],
            }
            for each in self.analytes
        ]
        return {
            **(levels[0] if len(levels) == 1 else {}),
            "beta": self.beta,
            "levels": levels,
            "by_analyte": analytes,
            "matrix": self.matrix.records(),
            "messages": list(self._verdict.details),
        }

    def _write_files(self, folder: Path) -> None:
        for name in self.conditional_files:
            if len(table := getattr(self, name.removesuffix(".csv"))):
                table.save(folder / name)


def _listing(rows: Sequence[Mapping[str, Any]]) -> Listing:
    return Listing.of(rows) if rows else Listing({"analyte": []})
