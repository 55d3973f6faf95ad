"""The statistics of one analyte at one level."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibrant.frozen import Array, Frozen, Indices
from calibrant.io.words import means, tokens
from calibrant.kernels.variance_components import (
    VarianceComponents,
    crossed_components,
    variance_components,
    variance_interval,
)
from calibrant.tasks.curve.grouping import Groups
from calibrant.tasks.curve.readings import grouped
from calibrant.tasks.curve.readings import means as group_statistics
from calibrant.tasks.measured.levels import rows_by
from calibrant.tasks.measured.measurements import Measurements, filled
from calibrant.tasks.precision.crossing import INTERACTION
from calibrant.tasks.precision.design import StudyDesign

_NONE = (math.nan, math.nan)


class GroupFigures(NamedTuple):
    """Of one run or one lot. The error and the CV are in percent."""

    name: str
    size: int
    mean: float
    error: float
    cv: float


@dataclass(frozen=True, kw_only=True, eq=False)
class LevelPrecision(Frozen):
    """`parts` is None for a single result. `nominal` is NaN where no recovery can be given."""

    analyte: str
    level: str
    unit: str
    nominal: float
    blank: bool
    """Whether its nominal value is zero, so that it has no relative figures to judge."""
    values: Array
    run_numbers: Indices
    runs: Sequence[GroupFigures]
    lots: Sequence[GroupFigures]
    factors: Sequence[str]
    """The names of the variance components, in the order in which they were analysed."""
    parts: VarianceComponents | None

    @property
    def name(self) -> str:
        numeric = self.level.replace(".", "").isdecimal()
        return " ".join(filter(None, (self.analyte, "level " * numeric + self.level))) or "all"

    def is_named(self, word: str) -> bool:
        return word in tokens(self.level)

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    @property
    def series(self) -> int:
        """The number of days or series. Two analysts or instruments are usual, and do not count."""
        if parts := self.parts:
            for place, groups in zip(parts.kept, parts.groups, strict=True):
                if not (means(name := self.factors[place], "factor") or INTERACTION in name):
                    return groups
        return len(self.runs)

    @property
    def replicated(self) -> bool:
        return any(run.size > 1 for run in self.runs)

    @property
    def variances(self) -> Mapping[str, float]:
        """Each factor's component, the repeatability and the total; NaN if the design lacks it."""
        found = dict.fromkeys([*self.factors, "repeatability", "total"], math.nan)
        if parts := self.parts:
            kept = zip(parts.kept, parts.variances.tolist(), strict=False)
            found |= {self.factors[place]: variance for place, variance in kept}
            found["repeatability"] = float(parts.variances[-1]) if self.replicated else math.nan
            found["total"] = parts.total
        return found

    @property
    def negative(self) -> list[str]:
        """The factors whose component was estimated below zero."""
        if not self.parts:
            return []
        pairs = zip(self.parts.kept, self.parts.estimates, strict=False)
        return [self.factors[place] for place, estimate in pairs if estimate < 0]

    @property
    def repeatability_interval(self) -> tuple[float, float]:
        if not (self.parts and self.replicated):
            return _NONE
        return variance_interval(self.variances["repeatability"], self.parts.df[-1])

    @property
    def total_interval(self) -> tuple[float, float]:
        return self.parts.total_interval if self.parts else _NONE

    def cv(self, variance: float) -> float:
        return 100 * math.sqrt(max(variance, 0)) / abs(self.mean) if self.mean else math.nan

    @property
    def repeatability_cv(self) -> float:
        return self.cv(self.variances["repeatability"])

    @property
    def intermediate_cv(self) -> float:
        return self.cv(self.variances["total"]) if len(self.runs) > 1 else math.nan

    def of_nominal(self, *values: float) -> list[float]:
        return [100 * value / self.nominal for value in values]

    @property
    def recovery(self) -> float:
        return self.of_nominal(self.mean)[0]

    @property
    def recovery_interval(self) -> list[float]:
        return self.of_nominal(*(self.parts.mean_interval if self.parts else _NONE))

    def tolerance_interval(self, beta: float) -> list[float]:
        """Return the β-expectation interval, in percent of the nominal value."""
        return self.of_nominal(*(self.parts.tolerance_interval(beta) if self.parts else _NONE))


def _groups(
    values: Array, nominal: float, names: Sequence[str], codes: Indices
) -> list[GroupFigures]:
    present, places = np.unique(codes, return_inverse=True)
    sizes, centres, squares = group_statistics(places, values, present.size)
    with np.errstate(invalid="ignore"):
        cvs = 100 * np.sqrt(squares / (sizes - 1)) / np.where(centres, abs(centres), np.nan)
    figures = sizes.astype(int), centres, 100 * (centres / nominal - 1), cvs
    own = [names[code] for code in present.tolist()]
    return list(map(GroupFigures, own, *(each.tolist() for each in figures)))


def _components(
    values: Array, design: StudyDesign, rows: Indices
) -> tuple[list[str], VarianceComponents | None]:
    """Return the components' names, and their analysis unless there is only one result."""
    terms = {name: codes[rows] for name, codes in design.terms.items()}
    if design.crossed:
        # A factor that only groups another's labels, as analysts may group days, must come first.
        terms = dict(sorted(terms.items(), key=lambda term: np.unique(term[1]).size))
    analyse = crossed_components if design.crossed else variance_components
    parts = analyse(values, list(terms.values())) if values.size > 1 else None
    return list(dict.fromkeys([*terms, *design.factors])), parts


def level_precisions(
    found: Measurements, levels: Groups, design: StudyDesign
) -> list[LevelPrecision]:
    """Analyse each analyte at each level, from the lowest to the highest."""
    lots, analysed = found.meaning("matrix_lot"), []
    in_lot = filled(lots)
    for rows in rows_by(grouped(found.analyte.codes, levels.codes)[0]):
        analyte, values, own = found.analyte.codes[rows[0]], found.value[rows], found.nominal[rows]
        nominal = float(own[0] + (own - own[0]).mean()) if (own > 0).all() else math.nan
        # Portions that were spiked with slightly different amounts agree as recoveries.
        values = values if math.isnan(nominal) else values * (nominal / own)
        own_lots, several = in_lot[rows], np.unique(lots.codes[rows]).size > 1
        by_lot = (
            _groups(values[own_lots], nominal, lots.names, lots.codes[rows][own_lots])
            if several
            else []
        )
        if not own_lots.all():  # QCs in single lots were made to test the matrix effect.
            rows, values = rows[~own_lots], values[~own_lots]
        factors, parts = _components(values, design, rows)
        level = LevelPrecision(
            analyte=found.analyte.names[analyte],
            level=levels.names[levels.codes[rows[0]]],
            unit=found.units[analyte],
            nominal=nominal,
            blank=bool((own == 0).all()),
            values=values,
            run_numbers=np.unique(design.runs.codes[rows], return_inverse=True)[1],
            runs=_groups(values, nominal, design.runs.names, design.runs.codes[rows]),
            lots=by_lot,
            factors=factors,
            parts=parts,
        )
        analysed.append(((analyte, np.nan_to_num(found.prepared[rows[0]]), level.mean), level))
    return [level for _, level in sorted(analysed, key=lambda each: each[0])]
