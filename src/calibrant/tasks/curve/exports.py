"""From an instrument's table, and any second table of levels, to the table that is interpreted."""

from dataclasses import replace

import numpy as np

from calibrant.errors import DataError, counted, warn
from calibrant.io.account import Account, spelled_as
from calibrant.io.assays.sections import is_cq
from calibrant.io.cells import as_text, is_blank, is_number
from calibrant.io.options import ColumnOptions
from calibrant.io.table import Table, TableLike, as_table
from calibrant.io.words import best_headings, means, role_of, tokens, words_of
from calibrant.tasks.curve.grouping import with_block_column
from calibrant.tasks.curve.injections import (
    with_flagged_exclusions,
    with_internal_standards,
    with_sample_blocks,
    with_summed_transitions,
)
from calibrant.tasks.curve.levels import with_levels
from calibrant.tasks.curve.names import coded

EMPTY = "empty"
"""The role of a well that holds nothing."""
_OF_CYCLERS = {
    "mean",
    "sd",
    "std",
    "dev",
    "threshold",
    "baseline",
    "slope",
    "intercept",
    "r",
    "log",
}
_OF_CYCLERS |= {
    "efficiency",
    "score",
    "conf",
    "confidence",
    "tm",
    "amp",
    "quencher",
    "color",
    "set",
}
_OF_RATIOS = {"ratio", "internal", "standard", "response", "area", "peak", "analyte", "to", "final"}


def _as_qpcr(table: Table) -> Table:
    """Name the columns of a cycler's results, where "Quantity" holds results for the unknowns."""
    cq = next(filter(is_cq, table.header), None)
    quantities = [
        h for h in table.header if words_of(h) - {"amount"} <= {"starting"} and words_of(h)
    ]
    if not cq or not (quantities or table.form):
        return table
    meanings = {
        h: "" for h in table.header if _OF_CYCLERS.intersection(tokens(h)) and not means(h, "x")
    }
    meanings[cq] = "y"
    targets = best_headings(table.header, "analyte")
    if not any(any(coded(table, heading)[0]) for heading in targets):
        meanings |= dict.fromkeys(targets, "")
        targets = [heading for heading in [table.find("Fluor", "Reporter", "Detector")] if heading]
    meanings |= dict.fromkeys(targets[:1], "analyte")
    if targets:
        texts, codes = coded(table, targets[0])
        named = np.array([bool(text) for text in texts])[codes].tolist()
        used = [row for row, y in enumerate(table.cells[cq]) if named[row] or is_number(y)]
        if 0 < len(used) < len(table):
            warn(f"{table.name}: left out {counted(len(table) - len(used), 'empty well')}.")
            table = table.take(used)
    table, cells = replace(table, form="qPCR results"), {}
    role = table.find("Task", "Content") or next(iter(best_headings(table.header, "role")), None)
    if role and quantities and not best_headings(table.header, "x"):
        texts, codes = coded(table, role)
        known = np.array([role_of(text) not in ("unknown", "blank") for text in texts])[codes]
        stated = list(zip(table.cells[quantities[0]], known.tolist(), strict=True))
        cells[quantities[0]] = [cell if own else "" for cell, own in stated]
        cells["Calculated quantity"] = ["" if own else cell for cell, own in stated]
        meanings |= {role: "role", quantities[0]: "x", "Calculated quantity": ""}
    elif quantities and not best_headings(table.header, "x"):
        meanings[quantities[0]] = "x"
    return table.with_columns(cells, meanings)


def _with_wells_named(table: Table) -> Table:
    """Call a well that has no name by its place."""
    wells = table.form and table.find("Well Position", "Well")
    if not wells:
        return table
    stated = [heading for heading, meaning in table.meanings.items() if meaning == "sample"]
    heading = next(iter(stated or best_headings(table.header, "sample")), "Sample")
    pairs = zip(table.cells.get(heading, [""] * len(table)), table.cells[wells], strict=True)
    names = [well if is_blank(name) else name for name, well in pairs]
    return table.with_columns({heading: names}, {heading: "sample"})


def _with_ratio(table: Table, given: ColumnOptions) -> Table:
    """Take the ratio to an internal standard for the response, where only the ratio is given."""
    ratios = [
        heading
        for heading in table.header
        if "ratio" in (words := words_of(heading)) and words <= _OF_RATIOS
        if words - {"peak", "final", "analyte"} != {"ratio"}
        if any(is_number(cell) and as_text(cell).strip("0.,") for cell in table.cells[heading])
    ]
    divided = any(means(heading, "internal_standard") for heading in table.header)
    if not ratios or divided or "internal_standard" in table.meanings.values():
        return table
    if not table.form and best_headings(table.header, "y"):
        if "y" not in (given.columns or ()):
            warn(f"{table.name}: '{ratios[0]}' is not the response. To use it, name it with `y`.")
        return table
    stated = [heading for heading, meaning in table.meanings.items() if meaning == "y"]
    areas = dict.fromkeys(stated or best_headings(table.header, "y")[:1], "area")
    return table.with_columns({}, areas | {ratios[0]: "y"})


def empty_wells(table: Table) -> list[bool]:
    """Say for each row whether its role says that the well holds nothing."""
    roles = best_headings(table.header, "role") if table.form else []
    if not roles:
        return [False] * len(table)
    texts, codes = coded(table, roles[0])
    return list(np.array([text.casefold() == EMPTY for text in texts])[codes].tolist())


def joined(table: Table, levels: TableLike | None, given: ColumnOptions) -> Table:
    """Return a table with one row for each analyte in each injection or well, and its level."""
    table = with_flagged_exclusions(with_block_column(with_sample_blocks(table)))
    table = with_summed_transitions(_as_qpcr(table))
    second = table.levels if levels is None else as_table(levels)
    table = with_internal_standards(table, by_names=bool(table.form or table.blocks or second))
    if second:
        named = spelled_as((given.columns or {}).get("analyte", ""), table.header)
        table = with_levels(table, second.levels or second, next(iter(named), None))
    return table


def prepared(table: Table, levels: TableLike | None, given: ColumnOptions) -> Table:
    """Return the `joined` table without its empty wells, and with a name for every other."""
    table = joined(table, levels, given)
    if table.form and any(empty := empty_wells(table)):
        if all(empty):
            raise DataError(f"{table.name}: every well is marked as empty. Mark the standards.")
        table = table.take([row for row, left in enumerate(empty) if not left])
    return _with_ratio(_with_wells_named(table), given)


def with_stated_meanings(table: Table, account: Account) -> Account:
    """Add what an export's form says of its columns, where the user and the method say nothing."""
    free = account.unclaimed(harmless=True)
    aside = {h for h in free if table.meanings.get(h) == ""}
    for meaning in dict.fromkeys(filter(None, table.meanings.values())):
        found = [heading for heading in free if table.meanings.get(heading) == meaning]
        if account.heading(meaning):
            aside.update(found)
        elif len(found) > 1:
            raise account.rivals(found, meaning)
        else:
            # These are never second-guessed from their values.
            settled = found if meaning in ("x", "y", "sample", "internal_standard") else []
            account = replace(account.using(meaning, *found), named=account.named.union(settled))
    return replace(account, ignored=account.ignored | aside)
