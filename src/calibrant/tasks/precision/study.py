"""One analyte's part of a study, and what its design lacks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from calibrant.errors import counted, listing
from calibrant.tasks.curve.level_rules import is_near
from calibrant.tasks.measured.levels import CLUSTERED, is_clustered
from calibrant.tasks.precision.criteria import (
    FEWEST_REPLICATES,
    Criterion,
    Purpose,
    level_criteria,
    matrix_criteria,
)
from calibrant.tasks.precision.levels import LevelPrecision
from calibrant.tasks.precision.matrix import MatrixEffect
from calibrant.tasks.precision.profile import AccuracyProfile

_FEWEST_RUNS, _FEWEST_LOTS, _FEWEST_DF = 3, 6, 5
_GUIDELINE_REPLICATES = 5


@dataclass(frozen=True, kw_only=True, eq=False)
class AnalyteStudy:
    """`curves` are the entries of `curve`'s summary, one for each series."""

    name: str
    levels: Sequence[LevelPrecision]
    profile: AccuracyProfile | None
    matrix: Sequence[MatrixEffect]
    curves: Sequence[Mapping[str, Any]]
    purpose: Purpose

    @cached_property
    def ends(self) -> tuple[float, float]:
        return self.purpose.ends(self.levels) if self.levels else (math.nan, math.nan)

    @cached_property
    def criteria(self) -> list[Criterion]:
        purpose, found = self.purpose, []
        for level in (each for each in self.levels if not each.blank):
            found += level_criteria(level, purpose.limits(level, self.ends), purpose.guideline)
        return found + matrix_criteria(self.matrix, purpose.rules.qc_cv_percent)

    @property
    def curve_failures(self) -> list[str]:
        """Why curves fail, apart from their QCs, which are judged here."""
        return [
            f"The curve{' of ' * ('batch' in curve)}{curve.get('batch', '')}: {text}"
            for curve in self.curves
            for text in curve.get("failures", ())
            if "QC" not in text
        ]

    @property
    def range_met(self) -> bool | None:
        """Whether the profile lies within its limits wherever it must."""
        if not self.profile or self.profile.limit is None:
            return None
        low, high = self.profile.nominal[[0, -1]]
        if needed := self.purpose.needed_range:
            low = needed.low if math.isfinite(needed.low) else low
            high = needed.high if math.isfinite(needed.high) else high
        return any(start <= low and high <= end for start, end in self.profile.valid_ranges)

    def _at(self, chosen: Sequence[LevelPrecision]) -> str:
        return f" at {listing((e.level for e in chosen), 4)}" * (len(chosen) < len(self.levels))

    def _design_doubts(self) -> Iterator[str]:
        levels, rules = self.levels, self.purpose.rules
        if lone := [each for each in levels if not each.parts]:
            yield f"There is one result{self._at(lone)}, so no precision. Measure replicates."
        levels = [each for each in levels if each.parts]
        # Where the runs are the groups, the intermediate precision already says so.
        within = (e for e in levels if not e.variances["repeatability"] < e.variances["total"] / 2)
        if mixed := [each for each in within if is_clustered(each.values)]:
            yield f"The results{self._at(mixed)} {CLUSTERED}"
        if single := [each for each in levels if len(each.runs) == 1]:
            yield (
                f"There is one run{self._at(single)}, so no intermediate precision. Repeat it on "
                f"at least {_FEWEST_RUNS} days, and name their column with `by`."
            )
        if few := [each for each in levels if 1 < each.series < _FEWEST_RUNS]:
            yield (
                f"Too few days or series{self._at(few)}: with 2, the intermediate precision is "
                f"very uncertain. Use at least {_FEWEST_RUNS}."
            )
        if equal := [each for each in levels if not each.variances["total"]]:
            yield f"All results are equal{self._at(equal)}. Give them with more digits."
        if alone := [each for each in levels if not each.replicated]:
            yield (
                f"No run has replicates{self._at(alone)}, so repeatability cannot be told from the "
                "variation between runs. Measure each level at least twice in a run."
            )
        wanted = FEWEST_REPLICATES if rules.uloq_qc_percent else _GUIDELINE_REPLICATES
        replicated = [each for each in levels if each.replicated and each.parts]
        if self.purpose.guideline:
            if short := [e for e in replicated if min(run.size for run in e.runs) < wanted]:
                yield f"Too few replicates{self._at(short)}: the rules ask for {wanted} in a run."
        elif short := [e for e in replicated if e.values.size - len(e.runs) < _FEWEST_DF]:
            yield (
                f"Too few replicates{self._at(short)}: the repeatability has under {_FEWEST_DF} "
                "degrees of freedom. Measure more."
            )

    def _missing_levels(self) -> Iterator[str]:
        runs = dict.fromkeys(run.name for each in self.levels for run in each.runs)
        for level in self.levels:
            own = {run.name for run in level.runs}
            if absent := [name for name in runs if name not in own]:
                yield f"Level {level.level} is missing from {'; '.join(absent[:3])}" + (
                    f" and {len(absent) - 3} more." if len(absent) > 3 else "."
                )
        if self.purpose.guideline and self.levels:
            if len(self.levels) < (wanted := self.purpose.rules.qc_levels or 0):
                count = counted(len(self.levels), "level")
                yield f"A level is missing: the study has {count}, and the rules ask for {wanted}."
            if not any(is_near(each.nominal, self.ends[0]) for each in self.levels):
                yield "No level lies at the LLOQ. Add one, or say which it is with `lloq`."

    @cached_property
    def doubts(self) -> list[str]:
        found = [*self._design_doubts(), *self._missing_levels()]
        judged = self.purpose.rules.qc_mean_error_percent or (self.profile and self.profile.limit)
        if judged and (
            unknown := [each for each in self.levels if np.isnan(each.nominal) and not each.blank]
        ):
            found.append(
                f"There is no nominal value{self._at(unknown)}, so accuracy is not judged."
            )
        lots = [len(each.lots) for each in self.matrix]
        lots += [len(each.lots) for each in self.levels if each.lots]
        if lots and min(lots) < _FEWEST_LOTS:
            found.append(f"The matrix effect rests on {min(lots)} lots; {_FEWEST_LOTS} are usual.")
        return found

    @property
    def notes(self) -> list[str]:
        negative: dict[str, list[LevelPrecision]] = {}
        for level in self.levels:
            for factor in level.negative:
                negative.setdefault(factor, []).append(level)
        found = [
            f"The variance component of '{factor}' came out negative{self._at(own)}, and is set to "
            "0: its groups differ less than the scatter within them would explain."
            for factor, own in negative.items()
        ]
        if self.purpose.rules.lloq_qc_percent and self.ends[0] > 0:
            found.append(f"The LLOQ, which has the wider limits, is taken to be {self.ends[0]:g}.")
        return found
