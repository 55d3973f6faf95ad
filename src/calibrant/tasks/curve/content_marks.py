"""Rules for a column whose entries mark rows: as a role, an exclusion, a dilution or a unit.

Each says what the column looks like, or returns "". `content` applies them.
"""

import re

import numpy as np

from calibrant.errors import listing
from calibrant.io.units import is_concentration_unit
from calibrant.io.words import means, says_left_out, words_of
from calibrant.tasks.curve.dilutions import (
    USUAL_FACTORS,
    factor_in,
    only_number,
    speaks_of_diluting,
)
from calibrant.tasks.curve.names import YES
from calibrant.tasks.curve.readings import QC, STANDARD, UNKNOWN
from calibrant.tasks.curve.roles import role_named
from calibrant.tasks.curve.survey import (
    Column,
    Survey,
    distinct,
    group_line,
    group_mean,
    is_round,
    line_variance,
)

_MOST_KINDS, _MOST_NOTES = 12, 1000
_SET_APART = re.compile(r"^\d|\s")
_TIME_OR_TEMPERATURE = re.compile(r"\d\s?(?:°|(?:s|min|h|hours?|d|days?|weeks?)\b)")
_KINDS = "parts the rows with a concentration into kinds, like a role"


def parts_rows(survey: Survey, column: Column) -> str:
    """Find kinds among the rows with a concentration, which would all be fitted as standards."""
    stated, codes = survey.standards, column.codes
    if not 1 < column.kinds <= max(_MOST_KINDS, (~stated).sum()) or not stated.any():
        return ""
    if column.numbers is not None and np.nan_to_num(column.numbers % 1).any():
        return ""
    texts = column.labels[0] if not column.is_plain else []
    levels = distinct(codes, survey.x, stated)
    main = stated & (codes == levels.argmax())
    others = stated & ~main
    if levels.max() < 3 or not others.any() or np.count_nonzero(levels) > _MOST_KINDS:
        return ""
    x, (low, high) = survey.x, survey.extremes(survey.x, main)
    inside = ((x >= low) & (x <= high) | (x == 0))[others].mean() >= 0.5
    repeated = np.isin(x[main], x[others]).mean() > 0.7
    if (unknown := survey.role == UNKNOWN).any():
        pure = not np.isin(codes[unknown], codes[stated & (x != 0)]).any()
        return _KINDS * bool(inside and pure and not repeated)
    # Some software gives all unknowns one concentration, mostly 0, whatever their responses.
    least, most = survey.extremes(survey.y, main)
    responding = np.abs(2 * survey.y - least - most) < 0.9 * (most - least)
    unrelated = np.ptp(survey.y[others]) > 0.2 * np.max((most - least)[others])
    one_value = not x[others].any() or (not np.ptp(x[others]) and unrelated)
    if one_value and responding[others].mean() > 0.5:
        return _KINDS
    in_order = main[survey.curve.argsort(kind="stable")]
    together = np.count_nonzero(np.diff(in_order, prepend=False) & in_order) <= survey.levels.size
    calculated = is_round(x[main], 3).all() and is_round(x[others], 3).mean() < 0.5
    new = not np.isin(x[others], x[main]).all()
    labelled = not texts or texts[levels.argmax()] != ""
    return _KINDS * bool(labelled and (calculated or (inside and together and new)))


def marks_rows(survey: Survey, column: Column) -> str:
    most = 4 if column.is_plain else _MOST_KINDS
    if not 1 < column.kinds <= most or (column.harmless and column.is_plain):
        return ""
    standards, (texts, codes) = survey.standards, column.labels
    usual = np.bincount(codes[standards], minlength=1).argmax()
    marked = codes != usual
    if marked[standards].mean() > 1 / 3 or marked[survey.unknowns].sum() > max(
        0.7 * survey.unknowns.sum(), 1
    ):
        return ""
    marks = {texts[code].casefold() for code in np.unique(codes[marked]).tolist()}
    if not (texts[usual] or column.harmless) and marks <= YES - {"1"}:
        return "marks a few rows, like an exclusion"
    weights = survey.weights * ~marked
    squares = (survey.y - group_line(survey.curve, survey.position, survey.y, weights)) ** 2
    size = survey.size(survey.y, weights)
    squares *= survey.weights / group_mean(survey.curve, weights, weights > 0) / size
    scatter = group_mean(survey.curve, squares, weights > 0)
    # The line of the other standards is itself uncertain at a marked one, most of all at its ends.
    scatter *= 1 + survey.weights * line_variance(survey.curve, survey.position, weights)
    outlying = (squares > np.maximum(25 * scatter, 0.04**2))[marked & standards]
    if outlying.size and outlying.mean() >= 0.5:
        return "marks standards that lie off the curve, like an exclusion"
    return ""


def names_kinds(survey: Survey, column: Column) -> str:
    """Find a QC's or an unknown's role among the rows that would be fitted as standards."""
    if column.is_plain or not 1 < column.kinds <= max(_MOST_KINDS, (~survey.standards).sum()):
        return ""
    texts, codes = column.labels
    kinds = np.unique(codes[survey.standards & (survey.x != 0)]).tolist()
    roles = [role_named(texts[code]) for code in kinds]
    named = {QC, UNKNOWN} & set(roles) and (STANDARD in roles or not column.harmless)
    return _KINDS if named and len(kinds) > 1 else ""


def names_exclusions(survey: Survey, column: Column) -> str:
    if column.is_plain or column.kinds > _MOST_KINDS:
        return ""
    texts, codes = column.labels
    rows = np.array([says_left_out(text) for text in texts])[codes] & np.isfinite(survey.y)
    return f"marks rows as '{texts[codes[rows][0]]}'" if rows.any() else ""


def mentions_dilution(survey: Survey, column: Column) -> str:
    if column.is_plain or column.kinds > _MOST_NOTES:
        return ""
    texts, codes = column.labels
    # Where the standards have such entries too, 1:10 is a place in a rack.
    usual, places = np.unique(codes[survey.standards]).tolist(), means(column.heading, "row")
    shared = any(factor_in(texts[code]) or (places and ":" in texts[code]) for code in usual)
    for code in np.unique(codes[survey.unknowns & (survey.dilution == 1)]).tolist():
        factor, said = factor_in(texts[code]), "dilution" in words_of(texts[code])
        unread = factor is None and code not in usual and speaks_of_diluting(texts[code])
        if unread or ((factor or 1) > 1 and (said or (not shared and column.numbers is None))):
            return f"says '{texts[code]}' of a sample, and no dilution is applied"
    # In any language, a note on some samples whose only numbers are 5, 10 or 20 may say the same.
    notes = [text for text in texts if any(map(str.isdecimal, text))]
    noted = np.array([text in notes for text in texts])[codes]
    unnoted = (texts[code] == "" or [code] == usual for code in codes[survey.unknowns].tolist())
    sparse = not noted[survey.standards].any() and any(unnoted)
    worded = all(
        _SET_APART.search(text)
        and only_number(text) in USUAL_FACTORS
        and not _TIME_OR_TEMPERATURE.search(text)
        for text in notes
    )
    if sparse and worded and (rows := noted & survey.unknowns & (survey.dilution == 1)).any():
        return f"says '{texts[codes[rows][0]]}' of a sample, like a dilution"
    return ""


def holds_units(survey: Survey, column: Column) -> str:
    if column.kinds > _MOST_KINDS or column.is_plain:
        return ""
    texts, codes = column.labels
    rows = np.array(list(map(is_concentration_unit, texts)))[codes] & (survey.role == STANDARD)
    if distinct(survey.curve, codes, rows).max() < 2:
        return ""
    units = [text for text in texts if is_concentration_unit(text)]
    return f"gives the standards different units ({listing(units, 3)})"
