"""Which columns of a table hold results, and what the others say of them."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from calibrant.errors import DataError, listing
from calibrant.frozen import Array
from calibrant.io.account import Account, heading_named
from calibrant.io.arguments import as_names
from calibrant.io.cells import is_missing
from calibrant.io.options import ColumnOptions
from calibrant.io.table import Table
from calibrant.io.units import split_unit
from calibrant.io.words import (
    best_headings,
    is_cut_short,
    is_harmless,
    means,
    role_of,
    says_left_out,
    words_of,
)
from calibrant.tasks.curve.columns import by_headings
from calibrant.tasks.curve.dilutions import factor_in
from calibrant.tasks.curve.grouping import BLOCK, with_block_meaning
from calibrant.tasks.curve.names import NO, YES, coded
from calibrant.tasks.curve.replicate_columns import are_replicates

MEANINGS = ("value", "nominal", "analyte", "level", "sample", "role", "unit", "exclude", "include")
"""Those of every table of results. A task adds its own."""

_INTERVAL = ("uncertainty", "lower", "upper")
_OF_CURVE = {
    "interval": tuple(f"{of}{part}" for of in ("", "content_") for part in _INTERVAL),
    "applied by curve": ("response", "readings", "dilution", "sample_weight", "extract_volume"),
    "from the result": ("error_percent", "reported", "spec", "concentration_x_on_y"),
    "content unit": ("content_unit",),
    "flags": ("flags",),
}
_MOST_NOTES = 200
"""A column with more distinct texts holds names."""


def is_from_curve(table: Table) -> bool:
    return {"analyte", "sample", "concentration", "lower", "upper", "flags"} <= set(table.header)


def predicted_targets(table: Table) -> list[str]:
    """Return the targets of a table that `predict` wrote."""
    ends = ("_lower", "_upper", "_flags")
    return [h for h in table.header if all(h + end in table.cells for end in ends)]


def opened(table: Table, given: ColumnOptions, meanings: Collection[str]) -> Account:
    """Start the account with what the user says, and with Calibrant's own columns."""
    account = Account.of(table.name, table.header, given, meanings, units=table.units)
    own = {meaning: list(names) for meaning, names in _OF_CURVE.items() if is_from_curve(table)}
    for target in predicted_targets(table):
        own.setdefault("interval", []).extend([f"{target}_lower", f"{target}_upper"])
        own.setdefault("flags", []).append(f"{target}_flags")
    for meaning, names in own.items():
        free = account.unclaimed(harmless=True)
        account = account.using(meaning, *(name for name in names if name in free))
    return with_block_meaning(table, account) if BLOCK in table.cells else account


def with_named(table: Table, account: Account, meaning: str, names: str | Sequence[str]) -> Account:
    """Give `meaning` to the columns that an option names."""
    headings = [heading_named(name, table.header, table.name) for name in as_names(names)]
    for heading in headings:
        if heading in account.ignored or (
            heading in account.named and account.meanings[heading] != meaning
        ):
            other = "ignored" if heading in account.ignored else account.meanings[heading]
            raise DataError(f"{table.name}: '{heading}' cannot be both {meaning} and {other}.")
    return replace(account.using(meaning, *headings), named=account.named.union(headings))


def headings_of(account: Account, meaning: str) -> list[str]:
    return [heading for heading, own in account.meanings.items() if own == meaning]


def numbers_in(table: Table, heading: str) -> Array:
    """Return the numbers of a column that mostly holds numbers; otherwise none."""
    try:
        numbers, text = table.numbers_and_text(heading)
    except DataError:  # An ambiguous number matters only if its column is used.
        return np.linspace(0.5, 1.5, len(table))
    numbers = numbers[np.isfinite(numbers)]
    return numbers if numbers.size > len(text) else numbers[:0]


def is_measured(table: Table, heading: str) -> bool:
    """Say whether a column holds numbers that are neither a count of rows nor a few set values."""
    numbers = numbers_in(table, heading)
    distinct = np.unique(numbers)
    counts = bool(distinct.size and distinct[0] in (0, 1) and np.all(np.diff(distinct) == 1))
    return not counts and distinct.size > min(numbers.size // 3, 12)


def with_role(table: Table, account: Account) -> Account:
    """Find the column of roles, whatever its heading. "Type" may as well hold the matrix."""
    if account.heading("role"):
        return account
    worded = (h for h in account.unclaimed(harmless=True) if not numbers_in(table, h).size)
    for heading in dict.fromkeys([*account.saying("role"), *worded]):
        if len(set(table.cells[heading])) <= 12:
            roles = [role_of(text) for text in coded(table, heading)[0] if not is_missing(text)]
            headed = means(heading, "role") and (any(roles) or words_of(heading) == {"role"})
            if headed or (all(roles) and len(set(roles)) > 1 and not means(heading, "sample")):
                return account.using("role", heading)
    return account


def _value_columns(table: Table, account: Account) -> list[str]:
    free = account.unclaimed(harmless=True)
    if is_from_curve(table) and "concentration" in free:
        return ["concentration"]
    if targets := [target for target in predicted_targets(table) if target in free]:
        return targets
    measured = [heading for heading in free if is_measured(table, heading)]
    numeric = [heading for heading in free if numbers_in(table, heading).size]
    for among in (measured, numeric):
        if found := best_headings(among, "value") or best_headings(among, "y"):
            if len(found) > 1:
                raise account.rivals(found, "value")
            return found
    others = [heading for heading in measured if heading in account.unclaimed()]
    if len(others) == 1 or are_replicates(others):
        return others
    offered = others or numeric or [h for h in table.header if numbers_in(table, h).size]
    numbers = f" Columns of numbers: {listing(offered)}." * bool(offered)
    raise DataError(
        f"{table.name} has no column that is plainly the results. Name it with `value`; repeat "
        f"that if each analyte has its own.{numbers}"
    )


def with_descriptions(table: Table, account: Account) -> Account:
    """Find the columns that say what each row is."""
    account = by_headings(table, with_role(table, account), ("analyte", "unit", "include"))
    words = frozenset(h for h in account.saying("nominal") if not numbers_in(table, h).size)
    found = replace(account, ignored=account.ignored | words).by_words("nominal")
    return replace(found, ignored=account.ignored).by_words("exclude", "level", "sample")


def with_values(table: Table, account: Account) -> Account:
    """Find the results, once the other columns have their meanings, and stop at what is left."""
    if not account.heading("value"):
        account = account.using("value", *_value_columns(table, account))
    if is_from_curve(table) and "content" in account.unclaimed(harmless=True):
        account = account.using("content", "content")
    # Beside the results, "Concentration" holds what was prepared.
    for heading in account.saying("x"):
        numbers = numbers_in(table, heading)
        if not account.heading("nominal") and 0 < 2 * np.unique(numbers).size <= numbers.size:
            account = account.using("nominal", heading)
    stop_at_unapplied(table, account)
    return account


def _is_correction(table: Table, heading: str) -> bool:
    """Say whether a column holds something by which the results may have to be corrected."""
    if means(heading, "sample_weight", "extract_volume"):
        # Kilograms are a patient's weight.
        return split_unit(heading)[1] != "kg" and np.unique(numbers_in(table, heading)).size > 1
    if means(heading, "native"):
        return bool(numbers_in(table, heading).any())
    if "dilution" not in words_of(heading):
        return False
    factors = [*numbers_in(table, heading).tolist(), *map(factor_in, coded(table, heading)[0])]
    return not set(factors) <= {0, 1, None}


def _denies_few(table: Table, heading: str) -> bool:
    """Say whether a column, such as "Valid", says yes of most rows and no of the others."""
    texts, codes = coded(table, heading)
    answers = {text.casefold() for text in texts}
    if not answers <= (YES | NO) - {"0", "1"} or (
        is_harmless(heading) and not is_cut_short(heading)
    ):
        return False
    return bool(0 < np.array([text.casefold() in NO for text in texts])[codes].mean() <= 0.2)


def stop_at_unapplied(table: Table, account: Account) -> None:
    """Refuse an unused column that would correct the results, or leave some of them out."""
    for heading in account.unclaimed(harmless=True):
        if _is_correction(table, heading):
            raise DataError(
                f"{table.name}: column '{heading}' is not applied here. If the results allow for "
                f"it already, leave it out with `ignore={heading!r}`."
            )
        if len(set(table.cells[heading])) <= _MOST_NOTES:
            texts = coded(table, heading)[0]
            ticked = any(text.casefold() in YES for text in texts)
            for text in filter(says_left_out, [*texts, *[heading] * ticked]):
                raise account.stop(heading, f"marks rows as '{text}'", "exclude")
            if _denies_few(table, heading):
                raise account.stop(heading, "says no of a few rows, like an exclusion", "include")
