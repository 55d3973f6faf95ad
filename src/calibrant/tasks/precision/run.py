"""`calibrant.precision`."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from calibrant.errors import DataError, listing
from calibrant.io.account import Account
from calibrant.io.options import ColumnOptions
from calibrant.io.table import Table
from calibrant.options import takes
from calibrant.spectra import folded
from calibrant.tasks.measured.levels import levels_of, stop_on_hidden_groups, stop_on_noted_outliers
from calibrant.tasks.measured.measurements import Measurements
from calibrant.tasks.measured.options import settings_of
from calibrant.tasks.measured.reading import ReadResults, read_results
from calibrant.tasks.measured.sources import JoinedTable, gather
from calibrant.tasks.precision.criteria import Purpose, purpose_of
from calibrant.tasks.precision.design import (
    design_account,
    design_of,
    factors_of,
    runs_of,
    usual_factors,
)
from calibrant.tasks.precision.levels import LevelPrecision, level_precisions
from calibrant.tasks.precision.matrix import MatrixEffect, matrix_account, matrix_study
from calibrant.tasks.precision.options import PrecisionOptions
from calibrant.tasks.precision.profile import accuracy_profile
from calibrant.tasks.precision.result import PrecisionStudy
from calibrant.tasks.precision.study import AnalyteStudy

if TYPE_CHECKING:
    from calibrant.tasks.curve.result import Quantification

_Part = TypeVar("_Part")


def _read(
    table: JoinedTable, options: PrecisionOptions, purpose: Purpose
) -> tuple[ReadResults, list[str]]:
    account, factors = design_account(table, options)
    return read_results(table, account, factors, options, purpose.rule_set), factors


def found_columns(table: Table, _: Account, given: Mapping[str, Any]) -> Account:
    options = PrecisionOptions(table, **given)
    own = matrix_account(table, options, options.value)
    return own or _read(gather(table, options), options, purpose_of(options))[0].account


def _levels(
    found: Measurements, headings: list[str], options: PrecisionOptions
) -> tuple[list[LevelPrecision], list[str], list[str]]:
    """Return each level's statistics, notes on the design, and doubts about the columns."""
    runs = runs_of(found, factors := factors_of(found, headings))
    names = levels_of(found, runs.codes)
    if nominal := options.nominal:
        if len({*zip(found.analyte.codes, names.codes, strict=True)}) > 1:
            raise DataError("`nominal` is for one level of one analyte. Add a column 'nominal'.")
        found = replace(found, nominal=np.full(found.value.size, nominal))
    stop_on_hidden_groups(found, names.codes, runs.codes if factors else None)
    stop_on_noted_outliers(found, names.codes)
    design = design_of(found, factors, runs, names, options.design)
    levels = level_precisions(found, names, design)
    if not any(level.parts for level in levels):
        raise DataError(
            f"{found.table.name} has no replicates: each of its levels, such as "
            f"{listing((each.name for each in levels), 3)}, has one result. Precision needs "
            "several results of one material, under one level, nominal value or name."
        )
    doubts = [
        f"Column '{heading}' is not used, so its variation counts as repeatability. Add it to `by`."
        for heading in usual_factors(found.table, found.account)
        if len({*zip(runs.codes, found.labels(heading).codes, strict=True)})
        in range(len(runs.names) + 1, found.value.size)
    ]
    return levels, design.notes, [*design.doubts, *doubts]


def _standards(fitted: "Quantification", analytes: Sequence[str]) -> dict[str, tuple[float, float]]:
    table = fitted.standards.columns()
    names, nominal = np.asarray(table["analyte"]), np.asarray(table["nominal"], float)
    counted = (nominal > 0) & np.array(["anchor" not in use for use in table["use"]])
    own = {name: nominal[counted & (names == (name or "analyte"))] for name in analytes}
    return {name: (x.min(), x.max()) if x.size else (math.nan,) * 2 for name, x in own.items()}


def _by_analyte(parts: Sequence[_Part], analytes: Iterable[str]) -> dict[str, list[_Part]]:
    found = defaultdict(list)
    for part, analyte in zip(parts, analytes, strict=True):
        found[analyte].append(part)
    return found


def _studies(
    levels: Sequence[LevelPrecision],
    effects: Sequence[MatrixEffect],
    curves: Sequence[Mapping[str, Any]],
    purpose: Purpose,
    options: PrecisionOptions,
) -> list[AnalyteStudy]:
    # Columns such as CO and Co are two analytes, but another table may spell one differently.
    own = _by_analyte(levels, (each.analyte for each in levels))
    in_matrix = _by_analyte(effects, (folded(each.analyte) for each in effects))
    fitted = _by_analyte(curves, (folded(each["analyte"]) for each in curves))
    # One table may name its only analyte and the other not.
    alone = len(own) == 1 and len(in_matrix) <= 1 and ("" in own or not any(in_matrix))
    known = set(map(folded, own))
    others = [each[0].analyte for key, each in in_matrix.items() if not (alone or key in known)]
    return [
        AnalyteStudy(
            name=name,
            levels=own[name],
            profile=accuracy_profile(own[name], options.beta, options.limit),
            matrix=effects if alone else in_matrix[folded(name)],
            curves=fitted[folded(name)] if name else curves,
            purpose=purpose,
        )
        for name in [*own, *others]
    ]


@takes(PrecisionOptions)
def precision(options: PrecisionOptions) -> PrecisionStudy:
    """Give a method's recovery, repeatability and intermediate precision, and judge its fitness.

    Returns
    -------
    PrecisionStudy
        With each level's figures, the accuracy profile, and any matrix effect.

    Examples
    --------
    >>> calibrant.precision("methods/validation.csv", rules="ich-m10", weights="1/x^2").passed
    True
    """
    purpose, table = purpose_of(options), gather(options.table, options)
    levels, notes, doubts = list[LevelPrecision](), list[str](), list[str]()
    sources, curves, matrix = table.sources, [], None
    if account := matrix_account(table, options, options.value):
        matrix = matrix_study(table, account)
    else:
        (every, account, fitted), factors = _read(table, options, purpose)
        found = every.controls().numeric()
        levels, notes, doubts = _levels(found, factors, options)
        notes, doubts = [*notes, *found.notes], [*found.doubts, *doubts]
        curves = [
            {"batch": table.deliveries[at].name, **own} if at >= 0 and len(sources) > 1 else own
            for at, own in found.table.curves
        ]
        if fitted:
            purpose = replace(purpose, standards=_standards(fitted, found.analyte.names))
    if options.matrix is not None:
        other = gather(options.matrix, options)
        if matrix or not (own := matrix_account(other, ColumnOptions(), ())):
            raise DataError(
                f"`matrix` takes the one table of the matrix effect. {other.name} needs a column "
                "'set' that says neat, post-extraction or pre-extraction, and a column 'lot'."
            )
        matrix, sources, account = (
            matrix_study(other, own),
            [*sources, *other.sources],
            account | own,
        )
    if options.limit and not any(level.nominal > 0 for level in levels):
        doubts.append("`limit` is not applied: an accuracy profile needs nominal values.")
    return PrecisionStudy(
        analytes=_studies(levels, matrix.effects if matrix else (), curves, purpose, options),
        beta=options.beta,
        notes=notes,
        doubts=[*doubts, *(matrix.doubts if matrix else ())],
        sources=sources,
        settings=settings_of(options),
        account=account,
    )
