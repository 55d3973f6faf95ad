"""Stopping where a table states a correction that the results would lack, or get inverted."""

import re

import numpy as np

from calibrant.errors import DataError
from calibrant.io.account import Account
from calibrant.io.cells import as_text, is_blank, is_missing
from calibrant.io.table import Table
from calibrant.io.words import is_harmless, means, words_of
from calibrant.tasks.curve.dilutions import states_diluted_samples
from calibrant.tasks.curve.names import coded
from calibrant.tasks.curve.survey import Column, Survey, distinct

_LENGTH = re.compile(r"\d+(?:[.,]\d+)?\s?[cmn]m")
"""A cell's path or a wavelength, whatever its heading."""


def _check_dilution_factors(table: Table, account: Account, survey: Survey) -> None:
    """Stop where the dilutions may be the sample's share of the solution, as 0.1 is of 1:10."""
    heading = account.heading("dilution")
    if not heading or heading in account.named or table.form:
        return
    factors = "Give the factors instead, such as 10 for a tenfold dilution"
    if "%" in account.units.get(heading, "") or any("%" in t for t in coded(table, heading)[0]):
        raise DataError(f"{table.name}: column '{heading}' gives dilutions in %. {factors}.")
    if (
        (survey.levels == 1) & (distinct(survey.curve, survey.dilution, survey.standards) > 2)
    ).any():
        raise DataError(
            f"{table.name}: the standards have one concentration, and differ in '{heading}'. A "
            "standard's dilution is not applied. Give each its concentration after diluting."
        )
    stated = survey.dilution[survey.unknowns]
    if stated.size and stated.min() < 1 >= stated.max() and "multiplier" not in words_of(heading):
        raise DataError(
            f"{table.name}: column '{heading}' has dilutions below 1, such as {stated.min():g}, "
            f"which would make the results smaller. {factors}. If the samples were concentrated, "
            f"confirm it with `columns={ {'dilution': heading}!r}`."
        )


def _remarks(table: Table, account: Account, survey: Survey) -> list[str]:
    """Return the titles and footnotes, also those that were read as rows, and the y heading."""
    rows = np.flatnonzero(np.isnan(survey.x) & np.isnan(survey.y)).tolist()
    first, *others = table.header
    for heading in others:
        rows = [row for row in rows if is_blank(table.cells[heading][row])]
    return [*table.remarks, *(as_text(table.cells[first][row]) for row in rows), account.used["y"]]


def _check_remarks(table: Table, account: Account, survey: Survey) -> None:
    if account.heading("dilution") or not survey.unknowns.any():
        return
    for text in filter(states_diluted_samples, _remarks(table, account, survey)):
        raise DataError(
            f"{table.name} says '{text}', but no dilution is applied. Add a column 'Dilution' "
            "with each sample's factor, or with 1 where its result needs none."
        )


def _is_factor(heading: str) -> bool:
    words = words_of(heading)
    of_curve = words & {"response", "calibration", "coverage"}
    return bool(words & {"factor", "multiplier"}) and not (of_curve or is_harmless(heading))


def _check_correction(table: Table, heading: str, survey: Survey, neutral: list[int]) -> None:
    """Stop for a purity or a factor that all standards share, unless it is `neutral`."""
    if (values := Column(table, heading).numbers) is None:
        return
    # A peak's purity or its tailing factor differs from one injection to the next.
    stated = survey.standards & (values > 0)
    one_each = distinct(survey.curve, values, stated).max() == 1
    if one_each and (given := values[stated & ~np.isin(values, neutral)]).size:
        raise DataError(
            f"{table.name}: column '{heading}' gives the standards {given[0]:g}, which is not "
            "applied. Their concentrations must allow for it; when they do, leave it out "
            f"with `ignore={heading!r}`."
        )


def _check_setting(table: Table, heading: str, survey: Survey) -> None:
    """Stop for a sample that was measured with a setting that no standard of its curve had."""
    column = Column(table, heading)
    texts, codes = column.labels
    filled = np.array([not is_missing(text) for text in texts])[codes]
    least, most = survey.extremes(column.codes, survey.standards & filled)
    if (other := survey.unknowns & filled & (least == most) & (column.codes != most)).any():
        row = int(other.argmax())
        usual = texts[codes[np.argmax(column.codes == most[row])]]
        raise DataError(
            f"{table.place(row, heading)}: the sample has '{texts[codes[row]]}', but its "
            f"standards have '{usual}', so their curve may not hold for it. Add standards that "
            f"were measured like it or, if it makes no difference, give `ignore={heading!r}`."
        )


def check_unapplied(table: Table, account: Account, survey: Survey) -> None:
    """Stop for a dilution, a correction or a setting that the results do not allow for."""
    _check_dilution_factors(table, account, survey)
    _check_remarks(table, account, survey)
    for heading in account.unclaimed(harmless=True) if survey.standards.any() else ():
        usual = as_text(table.cells[heading][int(survey.standards.argmax())])
        if means(heading, "purity"):
            _check_correction(table, heading, survey, [1, 100, 1000])
        elif _is_factor(heading):
            _check_correction(table, heading, survey, [1])
        elif means(heading, "setting") or _LENGTH.fullmatch(usual):
            _check_setting(table, heading, survey)
