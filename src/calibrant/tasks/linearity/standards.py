"""From a table to the pairs that are tested: the standards of one analyte in one batch."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calibrant.errors import DataError, counted, listing, warn
from calibrant.frozen import Array, Indices, Mask
from calibrant.io.account import Account, heading_named
from calibrant.io.dates import parse_dates
from calibrant.io.options import ColumnOptions
from calibrant.io.table import Table
from calibrant.spectra import folded
from calibrant.tasks.curve import grouping
from calibrant.tasks.curve.columns import by_headings, with_known_concentrations
from calibrant.tasks.curve.exports import prepared
from calibrant.tasks.curve.method import WEIGHT_POWERS, Method, weight_name
from calibrant.tasks.curve.names import coded, exclusions, merged_spellings
from calibrant.tasks.curve.readings import BLANK, STANDARD, UNKNOWN
from calibrant.tasks.curve.roles import (
    NO_ROLE,
    checked_roles,
    roles_in_names,
    stated_roles,
    with_role_column,
)
from calibrant.tasks.curve.survey import Column, Survey
from calibrant.tasks.curve.unclaimed import check_unclaimed
from calibrant.tasks.curve.units import in_one_unit
from calibrant.tasks.linearity.options import LinearityOptions

WEIGHTS = ("none", *WEIGHT_POWERS)
NAME_THE_COLUMNS = "Give `x` and `y` for a table of pairs, or `target` for spectra."
_BY_HEADING = ("analyte", "batch", "sample", "unit", "exclude", "include")
_OPTIONS = ("x", "y", "group", "order", "weights")
MEANINGS = (*_OPTIONS, *_BY_HEADING, "role", "internal_standard")


class ChosenRows(NamedTuple):
    """The rows to test, in run order, and their values."""

    table: Table
    account: Account
    rows: Indices
    x: Array
    y: Array
    unit: str


def _with_pair(table: Table, account: Account) -> Account:
    """Take the only other column of numbers for y, if no heading says so; or ask for both."""
    numbers = [h for h in account.unclaimed() if Column(table, h).is_plain]
    if not account.heading("y") and len(numbers) == 1:
        account = account.using("y", *numbers)
    if not (account.heading("x") and account.heading("y")):
        raise DataError(
            f"{table.name}: {NAME_THE_COLUMNS} Its columns are {listing(table.header)}."
        )
    return account


def _account(table: Table, options: LinearityOptions, roles: Mapping[str, str]) -> Account:
    named = {m: name for m in _OPTIONS if (name := getattr(options, m))}
    if (weights := named.get("weights")) and weight_name(weights) in WEIGHTS:
        del named["weights"]
    elif weights and not table.find(weights):
        raise DataError(
            f"{table.name} has no column '{weights}'. Give a column of weights, or one of "
            f"{listing(WEIGHTS)}."
        )
    given = ColumnOptions(columns=options.columns, ignore=options.ignore)
    account = Account.of(table.name, table.header, given, MEANINGS, units=table.units)
    headings = {m: heading_named(name, table.header, table.name) for m, name in named.items()}
    if "x" in headings and headings["x"] == headings.get("y"):
        raise DataError(f"`x` and `y` both name '{headings['x']}'. Give two different columns.")
    # The order or the groups may be those of x, which keeps its meaning.
    for meaning, heading in reversed(headings.items()):
        account = account.using(meaning, heading)
    account = replace(account, named=account.named.union(headings.values()))
    account = with_role_column(table, by_headings(table, account, ("x", "y", *_BY_HEADING)), roles)
    return _with_pair(table, with_known_concentrations(table, account, roles))


def _one_of(table: Table, heading: str | None, meaning: str, name: str | None, among: Mask) -> Mask:
    """Return the rows of the analyte or batch that is named, or of the only one."""
    if heading is None:
        if name is not None:
            raise DataError(
                f"{table.name} has no column for the {meaning}. Name it, as in "
                f"`columns={ {meaning: 'HEADING'}!r}`."
            )
        return among
    names, codes = merged_spellings(*coded(table, heading))
    known = [names[code] for code in np.unique(codes[among]).tolist() if names[code]]
    if name is None and len(known) < 2:
        return among
    wanted: Mask = among & np.array([folded(each) == folded(str(name)) for each in names])[codes]
    if name is None or not wanted.any():
        raise DataError(
            f"{table.name} holds the {meaning}{'es' if meaning == 'batch' else 's'} "
            f"{listing(known)}. Choose one with `{meaning}`, or pool them with "
            f"`ignore={heading!r}`."
        )
    return wanted


def _without(table: Table, wanted: Mask, left_out: Mask, why: str) -> Mask:
    if lines := [table.lines[row] for row in np.flatnonzero(wanted & left_out).tolist()]:
        warn(f"{table.name}: left out {counted(len(lines), 'row')} {why} (line {listing(lines)}).")
    return wanted & ~left_out


def refuse_gaps(table: Table, rows: Indices, column: str, values: Array) -> None:
    if (missing := rows[~np.isfinite(values[rows])]).size:
        raise DataError(f"{table.place(missing[0], column)} is empty. Fill it in.")


def _in_run_order(table: Table, rows: Indices, order: str | None) -> Indices:
    if order is None:
        return rows
    when, texts = table.numbers_and_text(order)
    if texts:
        dates = parse_dates(table.text(order), where=f"{table.name}, column '{order}'")
        when = (dates - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    refuse_gaps(table, rows, order, when)
    return rows[np.argsort(when[rows], kind="stable")]


def _complete(table: Table, wanted: Mask, headings: list[str]) -> Mask:
    """Return the `wanted` rows with a number in both columns; text beside one is refused."""
    columns = [table.numbers_and_text(heading) for heading in headings]
    for heading, (_, texts), (partner, _) in zip(headings, columns, columns[::-1], strict=True):
        if faults := [row for row in texts if wanted[row] and np.isfinite(partner[row])]:
            raise DataError(
                f"{table.place(faults[0], heading)}: '{texts[faults[0]]}' is not a number. "
                "Enter a number, or leave the cell empty."
            )
    both = "both '{}' and '{}'".format(*headings)
    wanted = _without(table, wanted, np.isnan(columns[0][0] + columns[1][0]), f"without {both}")
    if not wanted.any():
        raise DataError(f"{table.name} has no standard with {both}. Check the columns.")
    return wanted


def _response(table: Table, account: Account, wanted: Mask) -> Array:
    """Return y as it was named, and over an internal standard only if that was named too."""
    y = table.numbers_and_text(account.used["y"])[0]
    if heading := account.heading("internal_standard"):
        internal = table.numbers_and_text(heading)[0]
        internal = np.where(internal > 0, internal, np.nan)
        refuse_gaps(table, np.flatnonzero(wanted), heading, internal)
        return y / internal
    for heading in account.saying("internal_standard")[:1]:
        warn(
            f"{table.name}: '{account.used['y']}' was not divided by '{heading}'. To test their "
            f"ratio, give `columns={ {'internal_standard': heading}!r}`."
        )
    return y


def _check_columns(table: Table, account: Account, role: Indices, x: Array, y: Array) -> None:
    nothing = np.zeros(len(table), np.intp)
    names = coded(table, heading)[1] if (heading := account.heading("sample")) else nothing - 1
    survey = Survey(
        curve=nothing,
        role=role,
        x=x,
        y=y,
        area=y,
        dilution=np.ones(len(table)),
        sample=names,
        log_x=False,
        reads_samples=False,
    )
    settled = {"x", "y", *({"role", "internal_standard"} & set(account.used))}
    passed = replace(account, ignored=account.ignored.union(account.saying("internal_standard")))
    check_unclaimed(table, passed, survey, set(MEANINGS) - settled)


def chosen_rows(table: Table, options: LinearityOptions) -> ChosenRows:
    """Return one analyte's standards in one batch, or stop where the table may hold several."""
    table, mapped = prepared(table, options.levels, options), checked_roles(options.roles or {})
    account = _account(table, options, mapped)
    used, x = account.used, table.numbers_and_text(account.used["x"])[0]
    role = stated_roles(table, used.get("role"), mapped)
    if "role" not in used and "sample" in used:
        role = roles_in_names(table, used["sample"], x, mapped)
    standards = (role == STANDARD) | (role == NO_ROLE)
    own = _one_of(table, used.get("analyte"), "analyte", options.analyte, np.ones(len(table), bool))
    if "batch" not in used and options.batch is not None and table.blocks:
        account = account.using("batch", grouping.BLOCK)
    wanted = _one_of(table, account.heading("batch"), "batch", options.batch, own & standards)
    if (others := own & ~standards & np.isfinite(x)).any():
        count = counted(others.sum(), "row")
        warn(f"{table.name}: left out {count} with another role than standard.")
    for reason, excluded in exclusions(table, used, standards & np.isfinite(x)).items():
        wanted = _without(table, wanted, excluded, f"excluded ({reason})")
    wanted = _complete(table, wanted, [used["x"], used["y"]])
    y = _response(table, account, wanted)

    role = np.where(wanted, STANDARD, np.where(own & np.isnan(x) & (role != BLANK), UNKNOWN, BLANK))
    names, codes = coded(table, used["unit"]) if "unit" in used else ([""], 0 * role)
    units = grouping.Groups([name or account.units.get(used["x"], "") for name in names], codes)
    x = np.where(wanted, x, np.nan)
    x, unit = in_one_unit(table.name, x, role, units, grouping.Groups([""], 0 * role), Method())
    _check_columns(table, account, role, x, y)
    rows = _in_run_order(table, np.flatnonzero(wanted), options.order or used.get("order"))
    account = grouping.without_unused_blocks(table, account)
    return ChosenRows(table, account, rows, x[rows], y[rows], unit[0])
