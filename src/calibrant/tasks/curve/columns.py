"""What each column of a batch's table means, by its heading or by what a method remembers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calibrant.errors import DataError, listing, warn
from calibrant.io.account import NOT_USED, Account, heading_named, spelled_as
from calibrant.io.arguments import as_names
from calibrant.io.cells import is_missing
from calibrant.io.options import ColumnOptions
from calibrant.io.table import Table
from calibrant.io.units import is_concentration_unit, split_unit
from calibrant.io.words import is_cut_short, is_harmless, means, tokens, words_of
from calibrant.kernels.robust import rank_correlation
from calibrant.tasks.curve.content import counts_rows
from calibrant.tasks.curve.exports import with_stated_meanings
from calibrant.tasks.curve.grouping import BLOCK, with_block_meaning
from calibrant.tasks.curve.method import TableMeanings
from calibrant.tasks.curve.names import NO, YES, coded
from calibrant.tasks.curve.readings import BLANK, QC, STANDARD, Labels
from calibrant.tasks.curve.roles import role_named, with_role_column
from calibrant.tasks.curve.survey import Column

MEANINGS = (
    *("x", "y", "analyte", "batch", "sample", "role", "internal_standard", "is_amount", "area"),
    *("dilution", "preparation", "order", "sd", "volume", "unit", "exclude", "include"),
    *("sample_weight", "extract_volume", "x_uncertainty"),
)


class Series(NamedTuple):
    """An analyte's name, and the columns of its concentrations and its responses."""

    name: str
    x: str
    y: str


def _suits(table: Table, heading: str, meaning: str) -> bool:
    """Return whether a column holds what its heading says: "ISTD" may hold a compound's name."""
    if meaning == "internal_standard" and not Column(table, heading).is_plain:
        return False
    if meaning in ("internal_standard", "is_amount"):
        # Exports keep these columns, filled with zeros, for methods that do not use them.
        return (values := _numbers(table, heading)).size == 0 or bool(np.nan_to_num(values).any())
    if meaning == "y":
        # Beside other numbers, a "Count" of 2 in every row is no response.
        column = Column(table, heading)
        if is_cut_short(heading) and counts_rows(_numbers(table, heading), 2):
            return False  # "Read" 1, 2 and 3.
        return len(table.header) < 4 or not column.is_plain or column.kinds > 1
    if meaning == "analyte":
        return "target" not in words_of(heading) or not Column(table, heading).is_plain
    texts = {text for text in coded(table, heading)[0] if not is_missing(text)}
    if meaning == "unit":
        return bool(texts) and all("/" in text or is_concentration_unit(text) for text in texts)
    return {text.casefold() for text in texts} <= YES | NO


def by_headings(table: Table, account: Account, meanings: Sequence[str]) -> Account:
    """Give out the `meanings` by the headings' words, to columns that can have them."""
    account = with_stated_meanings(table, account)
    for meaning in meanings:
        unsuited = frozenset[str]()
        if meaning in ("y", "internal_standard", "is_amount", "analyte", "unit", "include"):
            unsuited = frozenset(
                h for h in account.saying(meaning) if not _suits(table, h, meaning)
            )
        found = replace(account, ignored=account.ignored | unsuited).by_words(meaning)
        account = replace(found, ignored=account.ignored)
    return with_block_meaning(table, account)


def _with_named_rows(table: Table, account: Account, roles: Mapping[str, str]) -> Account:
    """Take for the names a column with a role for each row that has a level, and else a name."""
    if account.heading("role") or account.heading("sample") or not (x := account.heading("x")):
        return account
    for heading in account.unclaimed(harmless=True):
        if Column(table, heading).is_plain:
            continue
        texts, codes = coded(table, heading)
        known = np.isfinite(table.numbers_and_text(x)[0])
        said = {role_named(texts[code], roles) for code in np.unique(codes[known]).tolist()}
        names = {texts[code] for code in np.unique(codes[~known]).tolist()}
        if {STANDARD, QC} <= said <= {STANDARD, QC, BLANK} and len(names) > 1 and "" not in names:
            return account.using("sample", heading)
    return account


def _nominal(table: Table, account: Account, roles: Mapping[str, str]) -> str:
    """Return the column of known concentrations, where an instrument's results stand beside it.

    Results differ from the standards' known values, and go on through the unknowns' rows.
    """
    usual = account.used["x"]
    others = [h for h in account.saying("x") if not words_of(h) & {"taken", "added", "analyte"}]
    if not others:
        return usual
    stated = np.nan_to_num(table.numbers_and_text(usual)[0])
    standards = stated != 0
    if heading := account.heading("role"):
        texts, codes = coded(table, heading)
        standards &= np.array([role_named(text, roles) == STANDARD for text in texts])[codes]
    for name in others:
        known = np.nan_to_num(table.numbers_and_text(name)[0])
        if np.count_nonzero((known != 0) & (known != stated) & standards) < 2:
            if (known == stated)[known != 0].all() and known.any() and stated[known == 0].any():
                return usual if heading else name
            continue
        both = f"{table.name} has both '{usual}' and '{name}', and they differ for the standards"
        if known.all():
            raise DataError(f"{both}. Name the one with their known concentrations with `x`.")
        chosen = name if stated[known == 0].any() else usual
        warn(f"{both}; '{chosen}' was taken for their known concentrations. To choose, use `x`.")
        return chosen
    return usual


def with_known_concentrations(table: Table, account: Account, roles: Mapping[str, str]) -> Account:
    """Move x, if only its heading gave it, from an instrument's results to the known values."""
    usual = account.heading("x")
    if not usual or usual in account.named or not words_of(usual) <= {"concentration", "value"}:
        return account
    return account.using(NOT_USED, usual).using("x", _nominal(table, account, roles))


def _with_remembered(
    table: Table, given: ColumnOptions, method: TableMeanings
) -> tuple[Account, dict[str, str]]:
    """Lay what the user has `given` over the method; return too the columns that are lacking."""
    ignore = as_names(given.ignore)
    dropped = {h for name in ignore for h in spelled_as(name, list(method.columns.values()))}
    ignore = [n for n in ignore if spelled_as(n, table.header) or not spelled_as(n, dropped)]
    given = ColumnOptions(columns=given.columns, ignore=ignore)
    account = Account.of(table.name, table.header, given, MEANINGS, units=table.units)
    free, lacking = set(account.unclaimed(harmless=True)), {}
    for meaning, heading in method.columns.items():
        if account.heading(meaning) or heading in dropped or (method.wide and meaning == "y"):
            continue
        if not spelled_as(heading, table.header):
            lacking[meaning] = heading
        elif (found := heading_named(heading, table.header, table.name)) in free:
            account = replace(account.using(meaning, found), named=account.named | {found})
    ignored = {h for name in method.ignore for h in spelled_as(name, account.unused)}
    return replace(account, ignored=account.ignored | ignored), lacking


def check_remembered(account: Account, lacking: Mapping[str, str]) -> None:
    """Refuse a table without a column of the method, unless another heading says the same."""
    for meaning, heading in lacking.items():
        found, words = account.heading(meaning), words_of(heading)
        same = bool(found) and means(heading, meaning)
        if found and meaning in ("y", "internal_standard"):
            # An area cannot stand in for a height.
            kinds = [each & {"area", "height", "ratio"} for each in (words, words_of(found))]
            same &= kinds[0] == kinds[1] or "y" in words | words_of(found)
        if not same and not (found and meaning in ("role", "sample")):
            without = f", or do without it with `ignore={heading!r}`" * (meaning not in ("x", "y"))
            raise DataError(
                f"{account.where} has no column '{heading}', which the method uses as {meaning}. "
                f"Name its column, as in `columns={ {meaning: 'HEADING'}!r}`{without}."
            )


def account_of(
    table: Table, given: ColumnOptions, method: TableMeanings, addition: bool
) -> tuple[Account, dict[str, str]]:
    """Return the meanings that the user, the method and the headings give, and what is lacking."""
    account, lacking = _with_remembered(table, given, method)
    wide = [heading_named(name, table.header, table.name) for name in method.wide]
    if clash := [heading for heading in wide if account.meanings[heading] not in (NOT_USED, "y")]:
        raise DataError(f"{table.name}: '{clash[0]}' cannot be both y and another column.")
    unsought = {"role": True, "area": True, "volume": not addition, "analyte": bool(wide)}
    unsought |= dict.fromkeys(("sample_weight", "extract_volume", "x_uncertainty"), True)
    sought = [meaning for meaning in MEANINGS if not unsought.get(meaning)]
    account = by_headings(table, account.using("y", *wide), sought)
    account = _with_named_rows(table, with_role_column(table, account, method.roles), method.roles)
    return with_known_concentrations(table, account, method.roles), lacking


def remembered(table: Table, account: Account, method: TableMeanings) -> TableMeanings:
    """Return what a method file keeps of a run's account."""
    columns = {
        meaning: heading
        for meaning, heading in reversed(account.used.items())
        # Blocks are found anew, and so are the columns of a wide table that were not named.
        if not (heading == BLOCK and table.blocks and heading not in account.named)
        and (meaning == "y" or table.meanings.get(heading) != meaning)
        and (meaning not in ("x", "y") or means(heading, meaning) or heading in account.named)
    }
    left_out = (h for h in table.header if h in account.ignored and table.meanings.get(h) != "")
    ignore = dict.fromkeys([*method.ignore, *left_out])
    return TableMeanings(
        columns={m: heading for m, heading in columns.items() if not (m == "y" and method.wide)},
        wide=method.wide,
        ignore=[heading for heading in ignore if heading not in account.named],
        roles=method.roles,
    )


def _own_concentrations(headings: Sequence[str]) -> dict[str, str]:
    """Return each heading such as "Ca conc", by the analyte's name without case or punctuation."""
    found = {}
    for heading in headings:
        parts = tokens(split_unit(heading)[0])
        for name, word in ((parts[1:], parts[:1]), (parts[:-1], parts[-1:])):
            if name and means(word[0], "x"):
                found["".join(name)] = heading
    return found


def _responds(table: Table, heading: str, x: str) -> bool:
    """Return whether a column rises or falls with the concentration, as a response does."""
    values = Column(table, heading).numbers
    # "Sn" is tin, and "SN" a signal-to-noise ratio.
    element = len(heading) == 2 and heading.istitle() and heading != "No"
    if values is None or (is_harmless(heading) and not element) or counts_rows(values):
        return False
    known = table.numbers_and_text(x)[0]
    rows = np.isfinite(known + values)
    if np.unique(known[rows]).size < 2:
        return bool(rows.any())
    # Among a few standards, a nearly constant peak width often rises by chance.
    least = 0.7 if np.ptp(values[rows]) > 0.2 * np.abs(values[rows]).max() else 0.95
    return abs(rank_correlation(known[rows], values[rows])) > least


def _may_head_concentrations(heading: str, unit: str) -> bool:
    words = words_of(heading)
    if words & {"calculated", "found", "accuracy", "dilution", "internal", "log", "ln", "lg"}:
        return False
    has_unit = any(map(is_concentration_unit, [unit, *heading.split()]))
    return bool(words & {"concentration", "amount", "content", "copies"}) or has_unit


def _filled_for_standards(table: Table, account: Account, responses: Sequence[str]) -> str | None:
    """Return the one column, such as "BSA (µg/mL)", that only the standards and QCs have.

    An instrument's results would go on through the samples, wherever these have a response.
    """
    found = []
    for heading in account.unclaimed(harmless=True):
        if not _may_head_concentrations(heading, account.units.get(heading, "")):
            continue
        if np.unique((x := _numbers(table, heading))[known := np.isfinite(x)]).size < 3:
            continue
        for response in responses:
            if response != heading and _responds(table, response, heading):
                y = table.numbers_and_text(response)[0]
                if (~known & (y > np.nanmin(y[x > 0], initial=np.inf))).any():
                    found.append(heading)
    return found[0] if len(set(found)) == 1 else None


def series_of(table: Table, account: Account) -> tuple[list[Series], Account]:
    """Return one series for a long table, or one for each analyte of a wide table."""
    responses = [heading for heading, meaning in account.meanings.items() if meaning == "y"]
    shared_x, free = account.heading("x") or "", account.unclaimed(harmless=True)
    if len(responses) == 1 and shared_x:
        return [Series("analyte", shared_x, responses[0])], account
    own = _own_concentrations(free)

    def own_x(name: str) -> str:
        return own.get("".join(tokens(split_unit(name)[0])), "")

    if guessed := not responses and not account.heading("analyte"):
        nominals = set(map(own_x, free))
        numeric = [h for h in free if h not in nominals and np.isfinite(_numbers(table, h)).any()]
        responses = [
            h for h in numeric if own_x(h) or not shared_x or _responds(table, h, shared_x)
        ]
        responses = (
            [h for h in responses if own_x(h)] if any(nominals) and not shared_x else responses
        )
        responses = responses or numeric
    series = [Series(name, own_x(name) or shared_x, name) for name in responses]
    unheaded = not any(each.x for each in series) and not shared_x
    if unheaded and (x := _filled_for_standards(table, account, responses)):
        warn(f"{table.name}: '{x}' was taken for the known concentrations, as samples lack it.")
        return series_of(table, account.using("x", x))
    if not series or not all(each.x for each in series):
        lacking = "concentrations" if series or not shared_x else "responses"
        raise DataError(
            f"{table.name} has no column of {lacking}. It has {listing(table.header, 20)}. "
            "Head two of them x and y, or name them with `x` and `y`."
            + " A second table can give the concentrations, as `levels`."
            * (lacking[0] == "c")
        )
    if len(series) > 1 and guessed:
        warn(f"{table.name} has no column y, so {listing(responses)} were taken for analytes.")
    return series, account.using("y", *responses).using("x", *(each.x for each in series))


def _numbers(table: Table, heading: str) -> np.ndarray:
    column = Column(table, heading)
    return column.numbers if column.is_plain and column.numbers is not None else np.zeros(0)


def labels_of(series: Sequence[Series], *, ratio: bool, per_amount: bool) -> Labels:
    """Name the axes. y may be a `ratio` to an internal standard, and x be per amount of it."""
    _, x, y = series[0]
    response = y if len(series) == 1 and not words_of(y) <= {"y", "response"} else "Response"
    return Labels(
        x="Concentration / amount of internal standard" if per_amount else "Concentration",
        y="Response ratio to the internal standard" if ratio else response,
        found_against_taken=words_of(x) == {"taken"} and words_of(y) == {"found"},
    )
