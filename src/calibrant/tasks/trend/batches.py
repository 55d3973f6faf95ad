"""Which batch each result belongs to, and the batches' order in time."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from calibrant.frozen import Indices
from calibrant.io.account import Account
from calibrant.io.dates import as_dates, holds_dates, parse_dates
from calibrant.io.table import Table
from calibrant.io.words import means, words_of
from calibrant.tasks.curve.grouping import Groups
from calibrant.tasks.curve.names import coded
from calibrant.tasks.curve.readings import in_order
from calibrant.tasks.measured.measurements import Measurements, combined, empty_cell, filled

_FEWEST_SUBGROUPS = 8
_NUMBERS = re.compile(r"(\d+)")
Times = np.typing.NDArray[np.int64]


class BatchOrder(NamedTuple):
    """`batches` are numbered in order of time. Without `known` batches, each row is one."""

    batches: Groups
    known: bool
    note: str


def _numbers_subgroups(table: Table, heading: str) -> bool:
    """Say whether a column counts 1, 1, 1, 2, 2, 2 and on, as a control chart's samples do."""
    texts, codes = coded(table, heading)
    counted = all(map(str.isdecimal, texts)) and bool(np.all(np.diff(codes) >= 0))
    return counted and max(_FEWEST_SUBGROUPS, len(table) / len(texts)) <= len(texts) < len(table)


def with_batches(table: Table, account: Account) -> Account:
    """Find the columns of batches and of dates."""
    account = account.by_words("batch", "date")
    free = [h for h in account.unclaimed(harmless=True) if not means(h, "expiry", "lot")]
    if not account.heading("date"):
        dated = [h for h in free if holds_dates(table.text(h)) and "file" not in words_of(h)]
        if len(dated) > 1:
            raise account.rivals(dated, "date")
        account = account.using("date", *dated)
    if not account.heading("batch"):
        account = account.using(
            "batch", *(h for h in account.saying("run") if "run" in words_of(h))
        )
    sample = account.heading("sample")
    if not sample or sample in account.named or account.heading("batch") or account.heading("date"):
        return account
    return account.using("batch", sample) if _numbers_subgroups(table, sample) else account


def _counted(names: Sequence[str]) -> Indices | None:
    """Return the number in each name, if the names differ only in that."""
    parts = [_NUMBERS.split(name) for name in names]
    if len({tuple(each[::2]) for each in parts}) > 1:
        return None
    varying = [column for column in zip(*parts, strict=True) if len(set(column)) > 1]
    if len(varying) != 1 or max(map(len, varying[0])) > 5:
        return None
    return np.array(list(map(int, varying[0])))


def _complete(found: Measurements, meaning: str) -> Groups:
    labels = found.meaning(meaning)
    known, origin = filled(labels), found.origins
    # One file may name its batches and another be a batch.
    expected = np.isin(origin, origin[known]) if meaning == "batch" else known.any()
    if (lacking := ~known & expected).any():
        heading = found.account.used[meaning]
        raise empty_cell(found.table, found.rows[lacking.argmax()], heading)
    return labels


def _times(found: Measurements, dates: Groups, order: str | None) -> Times:
    """Return a number for each result that rises with its date or its day's number."""
    used = set(dates.codes.tolist())
    texts = [name if code in used else "" for code, name in enumerate(dates.names)]
    if all(re.fullmatch(r"(?i:d|day|tag|jour)?\s*\d{0,4}", text) for text in texts):
        return np.array([int(re.sub(r"\D", "", text) or 0) for text in texts])[dates.codes]
    where = f"{found.table.name}, column '{found.account.used['date']}'"
    cells = np.full(len(found.table), "", dtype=object)
    cells[found.rows] = np.array(texts, dtype=object)[dates.codes]
    return parse_dates(cells.tolist(), order=order, where=where).astype(np.int64)[found.rows]


def _with_dates(named: Groups, dates: Groups, times: Times) -> Groups:
    """Part the batches by their dates, if they have no names or their names come again."""
    days = times // 86_400 if times.max() > 10**5 else times
    spans = np.full((2, len(named.names)), [[np.inf], [-np.inf]])
    np.minimum.at(spans[0], named.codes, days)
    np.maximum.at(spans[1], named.codes, days)
    # Run 1 of each day is a batch of its own, but a batch may last past midnight.
    if filled(named).any() and not (spans[1] - spans[0] > 1).any():
        return combined(named)
    # Times of day part the batches only if each has several results.
    codes, first = in_order(times if 2 * np.unique(times).size <= times.size else days)
    return combined(Groups([dates.names[dates.codes[row]] for row in first], codes), named)


def _by_row(series: Indices) -> BatchOrder:
    order, turn = np.argsort(series, kind="stable"), np.empty_like(series)
    turn[order] = np.arange(series.size) - np.searchsorted(series[order], series[order])
    names = [f"no. {count + 1}" for count in range(turn.max() + 1)]
    note = "No batch or date was found, so each QC's results are taken in the order of the rows."
    return BatchOrder(Groups(names, turn), False, note)


def _in_time(batches: Groups, times: Times | None) -> BatchOrder:
    """Order the batches by their `times`, or else by the numbers or dates in their names."""
    keys, basis = _counted(batches.names), "of their numbers"
    if keys is None and (dates := as_dates(batches.names)) is not None:
        keys, basis = dates.astype(np.intp), "of their dates"
    if keys is None:
        keys, basis = np.arange(len(batches.names)), "in which they were given"
    order = np.argsort(keys, kind="stable")
    if times is not None:
        first = np.unique(batches.codes, return_index=True)[1]
        order, basis = np.lexsort((keys, times[first])), "of their dates"
    ordered = Groups([batches.names[code] for code in order], order.argsort()[batches.codes])
    return BatchOrder(ordered, True, f"The batches are in the order {basis}.")


def batches_of(found: Measurements, series: Indices, date_order: str | None) -> BatchOrder:
    """Return the batches: by their column, their files or their dates; or else by row."""
    files = Groups([each.name for each in found.table.deliveries], found.origins)
    named, dates = _complete(found, "batch"), _complete(found, "date")
    times = _times(found, dates, date_order) if filled(dates).any() else None
    batches = combined(named) if times is None else _with_dates(named, dates, times)
    if len(files.names) > 1 or found.table.curves:
        whole = combined(files, batches)
        told_apart = times is not None or len(whole.names) == len(batches.names)
        batches = batches if told_apart and all(batches.names) else whole
    return _in_time(batches, times) if any(batches.names) else _by_row(series)
