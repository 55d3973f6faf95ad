"""Which rows share a curve: those of one analyte in one batch."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calibrant.errors import DataError
from calibrant.frozen import Array, Indices, Mask
from calibrant.io.account import NOT_USED, Account
from calibrant.io.cells import is_missing
from calibrant.io.table import Table
from calibrant.io.words import means
from calibrant.tasks.curve.names import coded, merged_spellings
from calibrant.tasks.curve.readings import constant, grouped, in_order
from calibrant.tasks.curve.survey import distinct

BLOCK = "block"
"""The heading under which a table's repeated blocks are listed, as though they were a column."""
_TITLE = re.compile(r"([^\W\d_]+(?: [^\W\d_]+)?)[\s#]*(\d*)\s*[:=]?\s*(.*)", re.DOTALL)


class Groups(NamedTuple):
    names: list[str]
    codes: Indices
    """Each row's place among the names."""


def _title(text: str) -> tuple[str, str]:
    """Return what a title says that its block is, and the name: "Compound 1: Pb" is Pb."""
    first, _, rest = text.partition(" ")
    found = _TITLE.fullmatch(text)
    for kind, name in (found[1], found[3] or found[2]) if found else ("", ""), (first, rest):
        for meaning in ("analyte", "batch"):
            if name and means(kind, meaning):
                return meaning, name.strip()
    return "", text


def with_block_column(table: Table) -> Table:
    """Return a table of repeated blocks with a column that names each row's block."""
    if not table.blocks or BLOCK in table.cells:
        return table
    names = [_title(title)[1] or str(count) for count, title in enumerate(table.blocks.values(), 1)]
    column = np.repeat(np.array(names, dtype=object), np.diff([*table.blocks, len(table)]))
    (meaning, *others) = {_title(title)[0] for title in table.blocks.values()}
    compounds = (
        meaning == "analyte" and not others and not any(means(h, meaning) for h in table.header)
    )
    return table.with_columns({BLOCK: column.tolist()}, {BLOCK: meaning} if compounds else {})


def with_block_meaning(table: Table, account: Account) -> Account:
    """Take the blocks for analytes or batches, where their titles say that they are."""
    if not table.blocks or BLOCK not in account.unclaimed():
        return account
    (meaning, *others) = {_title(title)[0] for title in table.blocks.values()}
    if meaning and not others and not account.heading(meaning):
        return account.using(meaning, BLOCK)
    return account


def without_unused_blocks(table: Table, account: Account) -> Account:
    """Return the account without blocks that were only pages."""
    if not table.blocks or account.meanings[BLOCK] != NOT_USED or BLOCK in account.ignored:
        return account
    return replace(account, meanings={h: m for h, m in account.meanings.items() if h != BLOCK})


def _empty_cell(table: Table, heading: str, rows: Mask, meaning: str) -> DataError:
    return DataError(
        f"{table.place(int(np.argmax(rows)) % len(table), heading)} is empty. Name the {meaning} "
        f"in every row, or leave the column out with `ignore={heading!r}`."
    )


def analytes_in(table: Table, heading: str, texts: list[str], codes: Indices) -> Groups:
    names, codes = merged_spellings(texts, codes)
    if "" in names:
        raise _empty_cell(table, heading, codes == names.index(""), "analyte")
    return Groups(names, codes)


def _are_series(curves: Indices, codes: Indices, x: Array, standards: Mask) -> bool:
    """Return whether `codes` cut some of the `curves`, and every part has its own standards."""
    cells = grouped(curves, codes)[0]
    needed = np.minimum(distinct(curves, x, standards), 3)[curves]
    return bool(
        cells.max() > curves.max() and (distinct(cells, x, standards)[cells] >= needed).all()
    )


def _batch_column(table: Table, heading: str, x: Array, standards: Mask) -> Groups:
    """Return a column of batches, having checked that each has standards.

    If no standard has a batch, the column only labels the samples, as their lots do.
    """
    texts, codes = coded(table, heading)
    names, codes = merged_spellings(["" if is_missing(text) else text for text in texts], codes)
    codes = np.tile(codes, x.size // len(table))
    named = np.array([bool(name) for name in names])[codes]
    if not named[standards].any():
        return Groups(names, codes)
    if not named.all():
        raise _empty_cell(table, heading, ~named, "batch")
    levels = distinct(codes, x, standards)
    if levels.min() == 0 or levels.max() < min(np.unique(x[standards]).size, 2):
        raise DataError(
            f"{table.name}: batch '{names[levels.argmin()]}' of column '{heading}' has "
            f"{'only one level of' if levels.min() else 'no'} standards, so it has no curve. Add "
            f"them, or read all rows from one curve with `ignore={heading!r}`."
        )
    return Groups(names, codes)


def batches_in(
    table: Table, account: Account, analyte: Indices, x: Array, standards: Mask
) -> tuple[Groups, Account]:
    """Return each row's batch. Plates within batches, and blocks with their own standards and
    samples, cut the batches further.
    """
    batches = Groups([""], constant(0, x.size))
    if heading := account.heading("batch"):
        batches = _batch_column(table, heading, x, standards)
    blocks = [BLOCK] if table.blocks and BLOCK in account.unclaimed() else []
    for heading in (*account.saying("batch"), *blocks):
        names, codes = merged_spellings(*coded(table, heading))
        codes = np.tile(codes, x.size // len(table))
        # A header may also be repeated on each page, between replicates of the standards.
        samples = np.bincount(codes, ~standards)
        paged = heading in blocks and not samples.all() and not any(table.blocks.values())
        if not paged and _are_series(grouped(analyte, batches.codes)[0], codes, x, standards):
            joined, first = in_order(batches.codes, codes)
            parts = ((batches.names[batches.codes[row]], names[codes[row]]) for row in first)
            batches = Groups([" / ".join(filter(None, each)) for each in parts], joined)
            account = account.using("batch", heading)
    return batches, account


def curves_of(analytes: Groups, batches: Groups, standards: Mask) -> Groups:
    """Return each row's curve, named by its analyte."""
    if len(set(map(batches.names.__getitem__, np.unique(batches.codes[standards])))) < 2:
        return analytes
    codes, first = grouped(analytes.codes, batches.codes)
    return Groups([analytes.names[code] for code in analytes.codes[first].tolist()], codes)
