"""What a column's values show of its bearing on the results, whatever its heading.

Each rule says what the column looks like, or returns "". A needless stop costs the user one option
and a miss costs a wrong result, so the rules lean towards stopping.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from calibrant.frozen import Array, Mask
from calibrant.tasks.curve.content_marks import (
    holds_units,
    marks_rows,
    mentions_dilution,
    names_exclusions,
    names_kinds,
    parts_rows,
)
from calibrant.tasks.curve.content_series import readings_disagree, series_difference
from calibrant.tasks.curve.readings import QC, grouped
from calibrant.tasks.curve.survey import (
    Column,
    Survey,
    distinct,
    group_line,
    group_mean,
    is_round,
)

_LIKE_AREAS = 1000
"""Numbers from here up are signals or ids. Those below 50 are mostly times or widths."""
_FACTOR = "a dilution (which multiplies the result) or a weight (which divides it)"


class Suspicion(NamedTuple):
    heading: str
    looks_like: str
    meanings: tuple[str, ...]
    """What the user may take it for."""


def _median(values: Array) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if known.size else np.nan


def counts_rows(values: Array, fewest: int = 4) -> bool:
    """Return whether numbers are those of rows or vials: whole, with few gaps between them."""
    kinds = np.unique(values[np.isfinite(values)])
    return bool(kinds.size >= fewest and not (kinds % 1).any() and np.ptp(kinds) < 1.5 * kinds.size)


def _is_result(survey: Survey, values: Array, rows: Mask) -> bool:
    """Return whether the samples' values are their concentrations, as other software found them."""
    values, few = values[rows], rows.sum() < 3
    if is_round(values, 2 if few else 1).all():
        return False
    low, high = survey.extremes(survey.x, survey.standards & (survey.x > 0))
    low = np.minimum(low, 0.02 * high)[rows]
    found, dilution = survey.found[rows], survey.dilution[rows]
    allowed = (0.1 if few else 0.25) * np.abs(found) + (0.2 if few else 1) * low
    return any((np.abs(values / by - found) <= allowed).mean() > 0.7 for by in (1, dilution))


def _numbers_samples(survey: Survey, values: Array, rows: Mask, empty: bool) -> bool:
    """Return whether the samples' values are their ids, or count their repeated readings."""
    own = values[rows]
    if (own % 1).any():
        return False
    samples = grouped(survey.curve, survey.sample)[0]
    count = np.bincount(samples, rows)[samples]
    repeats = (values <= count) & (distinct(samples, values, rows)[samples] == count)
    if (repeats & (survey.sample >= 0))[rows].all():
        return not readings_disagree(survey, np.where(rows, values, 0).astype(np.intp))
    each_its_own = (
        distinct(survey.curve, values, rows) >= distinct(survey.curve, samples, rows)
    ).all()
    counted = counts_rows(own, 3 if own.min() < 3 else 2) and each_its_own
    return empty and bool(counted or (own.min() >= _LIKE_AREAS and not is_round(own, 2).all()))


def _scales_samples(survey: Survey, column: Column) -> str:
    if column.numbers is None:
        return ""
    if (column.numbers[survey.unknowns] < 0).any():
        return ""
    values = np.where(column.numbers == 0, np.nan, column.numbers)
    # A standard may have been diluted too.
    mostly_one = (values[survey.standards] == 1).mean() > 0.6
    if mostly_one and (values[survey.unknowns] >= 5).any():
        values[survey.standards] = 1
    least, most = survey.extremes(values, survey.standards)
    empty, usual = np.isnan(most), np.nan_to_num(most, nan=1)
    rows = (survey.unknowns | ((survey.role == QC) & (most == 1))) & np.isfinite(values)
    # A retention time may be the same for all standards, and a last digit away for a sample.
    tolerance = np.where(usual == 1, 1e-9, np.where((usual < 50) & (usual % 1 > 0), 0.06, 0.01))
    differs = rows & (np.abs(values / usual - 1) > tolerance)
    if (
        not differs.any()
        or (least < most)[rows].mean() > 0.2
        or not (differs & ~(least < most)).any()
    ):
        return ""
    if column.is_plain:
        factors = (most[rows] == 1).all() and values[rows].max() >= 10
        if column.harmless and not (factors and is_round(values[rows], 2).all()):
            return ""
        lacking = bool(empty[rows].all())
        if _numbers_samples(survey, values, rows, lacking):
            return ""
        if lacking and _is_result(survey, values, rows):
            return ""
    state = "empty" if empty[differs].all() else "the same"
    return f"is {state} for the standards but not for the samples, like {_FACTOR}"


def _evidence_for_dividing(survey: Survey, values: Array) -> float:
    """Return the log of the likelihood ratio of the standards' lines, with and without dividing."""
    weights = survey.weights * (values > 0)
    errors = []
    for y in (survey.y, survey.y / values):
        residuals = y - group_line(survey.curve, survey.position, y, weights)
        errors.append(group_mean(survey.curve, residuals**2, weights) / survey.size(y, weights))
    count = np.bincount(survey.curve, weights > 0)[survey.curve]
    gains = np.log((errors[0] + 1e-10) / (errors[1] + 1e-10)) * (count - 2) / count / 2
    return float(np.nansum(gains[weights > 0]))


def _is_internal_standard(survey: Survey, column: Column) -> str:
    values, standards = column.numbers, survey.standards & (survey.x != 0)
    if values is None or not column.is_plain or not standards.any():
        return ""
    samples = survey.unknowns & survey.reads_samples
    rows = (standards | samples) & (values > 0)
    if any((rows & kind).sum() < 0.7 * kind.sum() for kind in (standards, samples)):
        return ""
    change = values / group_mean(survey.curve, values, rows & standards) - 1
    spread, size = np.sqrt(np.mean(change[rows & standards] ** 2)), np.median(values[rows])
    largest = np.nan_to_num(np.abs(change[rows])).max()
    least = 0.015 if size >= _LIKE_AREAS else 0.03
    if spread > 0.45 or largest < least or counts_rows(values[rows], max(4, survey.levels.max())):
        return ""
    evidence = _evidence_for_dividing(survey, values)
    if spread > 0.2 or not samples.any():
        # An accuracy or a response factor of the standards would explain their errors too well.
        derived = (survey.found / survey.x, 100 * survey.found / survey.x, survey.y / survey.x)
        if any(np.median(np.abs(values / d - 1)[rows & standards]) < spread for d in derived):
            return ""
    # A height is of much the same size too, if the standards span a narrow range.
    line = group_line(survey.curve, survey.position, change, rows & standards)
    follows = np.std(line[rows & standards]) > 0.9 * spread and spread > 0.03
    if follows and (evidence < 0 or _median(np.abs(values / survey.x - 1)[standards]) < 0.1):
        return ""
    # A plate count or a background is large too, but dividing by it spoils the standards' line.
    needed = 3 if spread > 0.2 or size < 50 else -2
    far = max(0.06, 6 * spread) if size < _LIKE_AREAS else np.clip(3.5 * spread, 0.08, 0.15)
    unrelated = spread > 0.2 and evidence < -5
    if evidence > needed or (largest > far and not unrelated):
        return "is a positive number of much the same size in every row, like an internal standard"
    return ""


def _is_second_response(survey: Survey, column: Column) -> str:
    values, y = column.numbers, survey.y
    if values is None or not column.is_plain or survey.levels.max() < 3:
        return ""
    rows, samples = survey.standards & np.isfinite(values), survey.unknowns & np.isfinite(values)
    if rows.sum() < 0.7 * survey.standards.sum() or not samples.any() or counts_rows(values):
        return ""
    gap, from_x = np.abs(values / survey.area - 1), np.abs(values / survey.x - 1)
    if 0 < _median(gap[rows | samples]) < 0.05 and _median(from_x[rows]) > _median(gap[rows]):
        return "is close to the response in every row, like a second or a corrected reading"
    weights, agrees, responds = survey.weights * rows, np.zeros(y.size, bool), False
    low, high = survey.extremes(values, rows)
    # A height, a signal-to-noise ratio or a calculated result follows one of these.
    for source in (y, survey.area, survey.found):
        expected = group_line(survey.curve, source, values, weights)
        room = np.abs(expected) + 0.02 * (high - low)
        if survey.log_x and source is not survey.found:
            room = 0.3 * (high - low)
        scatter = np.sqrt(np.mean(np.nan_to_num((values - expected) / room)[rows] ** 2))
        responds |= bool(scatter < 0.05) and _median((high - low)[rows] / np.abs(high[rows])) > 0.2
        for by in (1, survey.dilution):
            agrees |= ~(np.abs(values / by - expected) > (0.1 + 4 * scatter) * room)
    least, most = survey.extremes(y, rows)
    samples &= (y >= least) & (y <= most) & (values != 0)
    if responds and samples.any() and agrees[samples].mean() <= 0.5:
        return (
            "follows the standards' concentrations, but not the samples' responses, like the "
            "response of another analyte"
        )
    return ""


def _is_nominal(survey: Survey, column: Column) -> str:
    if column.numbers is None:
        return ""
    values, x = np.nan_to_num(column.numbers), np.nan_to_num(survey.x)
    rows = survey.standards & (values != 0) & (x != 0)
    if rows.sum() < 3 or np.median(np.abs(values / x - 1)[rows]) > 0.15:
        return ""
    rounder = is_round(values[rows], 2).mean() > is_round(x[rows], 2).mean() + 0.3
    if rounder and x[values == 0].any():
        return "looks like the known concentrations, beside an instrument's results"
    alone = survey.unknowns.any() and not values[survey.unknowns].any()
    exact = alone and np.abs(values / x - 1)[rows].max() > 0.002 and not counts_rows(values)
    return "is close to x for the standards alone, like their exact concentrations" * bool(exact)


def _describes_aliquots(survey: Survey, column: Column) -> str:
    """In standard addition every row is a standard, so samples cannot differ from standards."""
    values, rows = column.numbers, survey.standards
    if survey.additions is None or values is None or not (values[rows] > 0).all():
        return ""
    if counts_rows(values, 3):
        return ""
    least, most = survey.extremes(values, rows)
    if (least == most)[rows].all():
        differs = distinct(survey.additions, values, rows).max() > 1
        return f"differs between the samples, like {_FACTOR}" * bool(differs)
    errors = np.abs(values - group_line(survey.curve, survey.x, values, rows))
    steady = ((errors <= 0.02 * (most - least)) & (most < 2 * least))[rows].all()
    return "grows with the amount added, like a volume" * bool(steady)


def _splits(survey: Survey, column: Column) -> str:
    return "splits the standards into series, like a batch or an analyte" * bool(
        series_difference(survey, column.codes, column.harmless)
    )


class _Rule(NamedTuple):
    test: Callable[[Survey, Column], str]
    meanings: tuple[str, ...]
    whatever_the_heading: bool = False


# Series come early, because pooled curves would mislead the rules after them.
_RULES = (
    _Rule(holds_units, ("unit",), True),
    _Rule(names_kinds, ("role",), True),
    _Rule(_splits, ("batch", "analyte"), True),
    _Rule(_is_nominal, ("x",)),
    _Rule(parts_rows, ("role",)),
    _Rule(_scales_samples, ("dilution", "sample_weight", "internal_standard"), True),
    _Rule(mentions_dilution, ("dilution",), True),
    _Rule(_describes_aliquots, ("dilution", "volume")),
    _Rule(_is_internal_standard, ("internal_standard",)),
    _Rule(_is_second_response, ("y",)),
    _Rule(names_exclusions, ("exclude",), True),
    _Rule(marks_rows, ("exclude", "include"), True),
)


def suspicion(
    survey: Survey, columns: Sequence[Column], meanings: Collection[str]
) -> Suspicion | None:
    """Return the first of `columns` that looks as if it had one of these `meanings`."""
    for rule in _RULES if survey.standards.any() else ():
        if rule.meanings[0] not in meanings:
            continue
        tried = (c for c in columns if rule.whatever_the_heading or not c.harmless)
        if found := {column: text for column in tried if (text := rule.test(survey, column))}:
            column = next(iter(found))
            if rule.test is _splits:  # A tray that changes with the batch splits them less well.
                column = max(found, key=lambda c: series_difference(survey, c.codes, c.harmless))
            likely = tuple(meaning for meaning in rule.meanings if meaning in meanings)
            return Suspicion(column.heading, found[column], likely)
    return None
