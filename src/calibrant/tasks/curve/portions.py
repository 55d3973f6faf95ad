"""The columns of weights, volumes and uncertainties, and the unit of the content."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from calibrant.errors import DataError, warn
from calibrant.frozen import Array, Indices, Mask
from calibrant.io.account import Account
from calibrant.io.table import Table
from calibrant.io.units import is_concentration_unit, unit_factor
from calibrant.io.words import words_of
from calibrant.tasks.curve.readings import STANDARD, UNKNOWN, Readings
from calibrant.tasks.curve.stack import quiet
from calibrant.tasks.curve.survey import Column

_MOLAR = {"M": "mol/L", "mM": "mmol/L", "µM": "µmol/L", "uM": "µmol/L", "nM": "nmol/L"}
_USUAL = {"sample_weight": "g", "extract_volume": "mL"}


def with_portions(table: Table, account: Account, samples: Mask, addition: bool) -> Account:
    """Find the weights and volumes, in a table whose rows of `samples` may have them."""

    def bears(heading: str) -> bool:
        # Exports fill such columns with 1 where nothing was entered.
        values = Column(table, heading).numbers
        return values is not None and bool(((values > 0) & (values != 1))[samples].any())

    found = account.by_words("sample_weight", "extract_volume")
    if found.heading("sample_weight") and not found.heading("extract_volume") and not addition:
        volumes = found.saying("volume")
        if len(volumes) > 1:
            raise found.rivals(volumes, "extract_volume")
        found = found.using("extract_volume", *volumes)
    headings = [heading for meaning in _USUAL if (heading := found.heading(meaning))]
    if not any(heading in account.named or bears(heading) for heading in headings):
        return account
    if not found.heading("sample_weight"):
        raise DataError(
            f"{table.name}: column '{headings[0]}' gives an extract's volume, but there are no "
            "sample weights. Name their column, as in `columns={'sample_weight': 'HEADING'}`, "
            f"or give `ignore={headings[0]!r}` for the concentrations in the extracts."
        )
    return found


def with_uncertainty_column(table: Table, account: Account, role: Indices) -> Account:
    """Find the standards' uncertainties. A column that unknowns have too is something else."""
    found = account.by_words("x_uncertainty")
    if (heading := found.heading("x_uncertainty")) is None or heading in account.named:
        return found
    stated = table.numbers_and_text(heading)[0] > 0
    suits = stated[role == STANDARD].any() and not stated[role == UNKNOWN].any()
    return found if suits else account


def _scale(account: Account, meaning: str) -> float:
    """Return what brings a column of weights to g, or one of volumes to mL."""
    heading, usual = account.heading(meaning), _USUAL[meaning]
    if heading is None:
        return 1
    if not (unit := account.units.get(heading)):
        warn(f"{account.where}: '{heading}' has no unit, so it was taken to be in {usual}.")
        return 1
    if factor := unit_factor(unit, usual):
        return factor
    raise DataError(
        f"{account.where}: '{heading}' is in {unit}, which cannot be converted to {usual}. Give "
        f"it another meaning, or leave it out with `ignore={heading!r}`."
    )


def with_weights(
    readings: Readings, account: Account, numbers: Callable[[str], Array], unit: str
) -> Readings:
    """Add any weights and volumes. Standards that are amounts, such as µg, need no volume."""
    if not (heading := account.heading("sample_weight")):
        return readings
    weight, extract = (numbers(meaning) * _scale(account, meaning) for meaning in _USUAL)
    units = {own or unit for own in readings.curve_units}
    amounts = {own for own in units if unit_factor(own, "g") or unit_factor(own, "mol")}
    if amounts and (volume := account.heading("extract_volume")):
        raise DataError(
            f"{account.where}: the standards are amounts, in {min(amounts)}, so a content cannot "
            f"use '{volume}'. Give them per mL of extract or, if the whole extract was measured, "
            f"give `ignore={volume!r}`."
        )
    if not account.heading("extract_volume"):
        if units - amounts:
            raise DataError(
                f"{account.where}: column '{heading}' gives a sample's weight, but a content also "
                "needs the extract's volume. Add a column 'Extract volume (mL)', or give "
                f"`ignore={heading!r}` for the concentrations in the solutions."
            )
        extract = np.ones(weight.size)
    weight, extract = (np.where(values > 0, values, np.nan) for values in (weight, extract))
    return replace(readings, weight=weight, extract=extract)


@quiet
def with_uncertainties(readings: Readings, account: Account, u: Array, x: Array) -> Readings:
    """Add the standards' uncertainties `u`, given in % or in the unit of `x` as typed."""
    heading, x_unit = account.used["x_uncertainty"], account.units.get(account.used["x"], "")
    unit = account.units.get(heading, "")
    if ("%" in heading and x_unit != "%") or words_of(heading) & {"relative", "percent"}:
        u = u * x / (100 if "%" in heading or "percent" in words_of(heading) else 1)
    elif unit and x_unit:
        if (factor := unit_factor(unit, x_unit)) is None:
            raise DataError(f"{account.where}: give '{heading}' in {x_unit}, or in %.")
        u = u * factor
    if "expanded" in words_of(heading) or re.search(r"\bk\s*=\s*2\b", heading):
        u = u / 2
    return replace(readings, x_uncertainty=np.abs(u * np.where(x, readings.nominal / x, 1)))


def content_unit(unit: str, wanted: str, weighed: bool) -> tuple[str, float]:
    """Return the content's unit, and the factor that gives it from concentration × mL / g."""
    own, factor = unit, 1.0
    if weighed:
        amount, _, per = _MOLAR.get(unit, unit).partition("/")
        if size := unit_factor("mL", per):
            # mg/L gives mg/kg, and ng/mL gives ng/g.
            own, factor = (f"{amount}/g", size) if size >= 1 else (f"{amount}/kg", 1000 * size)
        elif unit and not per and not is_concentration_unit(unit):
            own = f"{unit}/g"
    if not wanted or wanted == own:
        return own, factor
    if (further := unit_factor(own, wanted)) is None:
        raise DataError(
            f"A content in {own or 'no known unit'} cannot be converted to {wanted}. Give the "
            "standards' `unit`, and a `content_unit` of the same kind."
        )
    return wanted, factor * further
