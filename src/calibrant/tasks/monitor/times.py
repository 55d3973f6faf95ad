"""When the checks were made: which column says so, and what it says."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import DataError
from calibrant.io.account import Account
from calibrant.io.cells import is_missing
from calibrant.io.dates import SPREADSHEET_DAYS, as_dates, dates_in_names, holds_dates, parse_dates
from calibrant.io.words import best_headings, is_harmless, means, words_of
from calibrant.spectra import Spectra, with_columns
from calibrant.tasks.monitor.options import MonitorOptions
from calibrant.tasks.reference_columns import with_headed_references
from calibrant.wording import samples_at

_CLOCK = re.compile(r"\d{1,2}:\d\d(?::\d\d)?(?:\s?[ap]\.?m\.?)?", re.IGNORECASE)
_YEAR, _PERIOD = r"(?:19|20)\d\d", r"(?:0?[1-9]|1[0-2]|k?w ?\d\d?|q[1-4])"
_PART_OF_A_DATE = re.compile(
    rf"{_YEAR}[-/. ]{_PERIOD}|(?:{_PERIOD}|[^\W\d]{{3,10}}\.?)[-/. ]{_YEAR}"
    rf"|.*\d{{1,2}}:\d\d.*{_YEAR}.*|.*{_YEAR}.*\d{{1,2}}:\d\d.*"
    rf"|{_YEAR}[01]\d[0-3]\d[-_ T]?\d{{4,6}}"
    rf"|\d\d(?:0[1-9]|1[0-2])[0-3]\d|\d\d?\.?[- ][^\W\d]{{3,12}}\.?[- ]{_YEAR}\D*",
    re.IGNORECASE,
)
_DATE_OPTIONS = {"date", "date_order", "in_order"}
_LIKELY_DAYS = (36_526, 55_000)
"""A spreadsheet's numbers for the days from 2000 to 2050."""
_LIKELY_SECONDS = (1e9, 2.4e9)
_TEN_YEARS = 3.2e8
"""In seconds."""


def _with_month_and_year(spectra: Spectra, column: str) -> list[str] | None:
    """Return whole dates, if `column` has the day of the month and its neighbours have the rest."""

    def holds(heading: str, least: int, most: int) -> bool:
        numbers = spectra.references.get(heading, np.zeros(1))
        return bool(np.all((numbers >= least) & (numbers <= most) & (numbers % 1 == 0)))

    columns = list(spectra.columns)
    if column not in columns or not holds(column, 1, 31):
        return None
    beside = {place - columns.index(column): heading for place, heading in enumerate(columns)}
    for places in ((-2, -1), (2, 1), (1, -1)):
        year, month = (beside.get(place, "") for place in places)
        if holds(year, 1990, 2100) and holds(month, 1, 12):
            parts = zip(*(spectra.references[h] for h in (year, month, column)), strict=True)
            return ["{:.0f}-{:02.0f}-{:02.0f}".format(*each) for each in parts]
    return None


def _counts_seconds(numbers: NDArray[Any]) -> bool:
    """Say whether numbers are like a computer's time, and neither serial numbers nor codes."""
    seconds = np.unique(numbers / 1000 if np.nanmin(numbers) > 1e12 else numbers)
    likely = _LIKELY_SECONDS[0] < seconds[0] < seconds[-1] < _LIKELY_SECONDS[1]
    return bool(likely and np.ptp(seconds) < _TEN_YEARS and np.median(np.diff(seconds)) >= 10)


def _times(spectra: Spectra, column: str, clock: str | None, order: str | None) -> NDArray[Any]:
    """Return a column's dates, with the times of day in `clock`, or its run numbers."""
    where = f"{spectra.name}, column '{column}'"
    cells = spectra.label(column)
    if any(map(is_missing, set(cells))):
        names = samples_at(spectra.ids, np.array(list(map(is_missing, cells))))
        raise DataError(
            f"{where} has no date for {names}. Give every check its date, or leave the column "
            f"out with `ignore={column!r}`."
        )
    numbers = spectra.references.get(column)
    if whole := _with_month_and_year(spectra, column):
        cells, numbers = tuple(whole), None
    elif numbers is None and not holds_dates(cells):
        cells = tuple(dates_in_names(cells) or cells)
    # "1.3" may be a day and a month.
    if numbers is not None and numbers.max() < SPREADSHEET_DAYS[0] and "." not in "".join(cells):
        return numbers
    if clock:
        cells = tuple(map(" ".join, zip(cells, spectra.label(clock), strict=True)))
    return parse_dates(cells, order=order, where=where)


def _in_one_order(columns: Sequence[Sequence[str]]) -> bool:
    """Say whether each column of dates leaves the rows in the order of the first."""
    dates = [each for each in map(as_dates, columns) if each is not None]
    if len(dates) < len(columns):
        return False
    order = np.lexsort(dates[::-1])
    return all(np.all(each[order][1:] >= each[order][:-1]) for each in dates)


def _is_coded(heading: str) -> bool:
    return means(heading, "lot", "batch", "numbering")


def _is_surely_dates(heading: str, cells: Sequence[str]) -> bool:
    """Without a heading that says so, 1-2-10 may be a place in a rack, and 20250301 a lot."""
    if not holds_dates(cells):
        return False
    plain = any(re.search(rf"{_YEAR}|:|[^\W\d]{{3}}|\d\d?[./]\d\d?[./]", cell) for cell in cells)
    return "date" in words_of(heading) or (plain and not _is_coded(heading))


def _has_digits(cells: Sequence[str]) -> bool:
    return any(re.search(r"\d", cell) for cell in cells)


def _date_heading(spectra: Spectra, account: Account, free: Sequence[str]) -> str | None:
    """Return the column of dates by its content, or else that of dates or runs by its heading."""
    dated = [h for h in free if _is_surely_dates(h, spectra.label(h))]
    # "Data" is a date in Italian, but not in English.
    headed = [h for h in free if means(h, "date") and _has_digits(spectra.label(h))]
    # A heading decides only among columns that could be meant.
    found = best_headings(dated, "date") or [h for h in headed if "date" in words_of(h)] or dated
    if len(found) > 1:
        columns = [spectra.label(h) for h in found]
        if not _in_one_order(columns):
            raise account.rivals(found, "date")
        return max(found, key=lambda h: len(set(spectra.label(h))))
    whole = [h for h in free if h in spectra.references and not any(spectra.references[h] % 1)]
    return next(iter(found or best_headings(whole, "run")), None)


def _stop_on_lookalike(spectra: Spectra, account: Account, free: Sequence[str]) -> None:
    for heading in (h for h in free if h != spectra.id_heading and not _is_coded(h)):
        names = spectra.label(heading)
        if not holds_dates(names) and len(set(dates_in_names(names) or ())) > 2:
            raise account.stop(heading, "has dates that may say when the checks were made", "date")
    for heading in (h for h in free if not is_harmless(h)):
        cells = [cell for cell in spectra.label(heading) if not is_missing(cell)]
        numbers = spectra.references.get(heading, np.zeros(1))
        low, high = np.nanmin(numbers), np.nanmax(numbers)
        if len(set(cells)) < 2:
            continue
        coded = _is_coded(heading) or heading == spectra.id_heading
        if coded and (heading in spectra.references or not holds_dates(cells)):
            continue
        written = holds_dates(cells) or all(map(_PART_OF_A_DATE.fullmatch, cells))
        written = (
            written or _counts_seconds(numbers) or bool(_with_month_and_year(spectra, heading))
        )
        if written or (means(heading, "date") and re.search(r"\d", cells[0])):
            raise account.stop(heading, "may say when the checks were made", "date")
        if _LIKELY_DAYS[0] <= low and high <= min(_LIKELY_DAYS[1], low + 3650):
            raise account.stop(heading, "holds numbers like a spreadsheet's dates", "date")


def times_of(
    spectra: Spectra, account: Account, options: MonitorOptions
) -> tuple[NDArray[Any] | None, Account]:
    """Return each row's date or run number, if a column has them, and the account with it."""
    texts = {heading: spectra.label(heading) for heading in spectra.columns}
    spectra = with_columns(spectra, spectra.references, texts)  # Numbers become text only once.
    free = [
        heading
        for heading in [*account.unclaimed(harmless=True), account.heading("sample")]
        if heading in spectra.columns
        and not means(heading, "expiry")
        and not all(map(is_missing, spectra.label(heading)))
    ]
    date = spectra.column_name(options.date) if options.date else account.heading("date")
    if not (date := date or _date_heading(spectra, account, free)):
        if not options.in_order:
            _stop_on_lookalike(spectra, account, free)
        return None, account
    clocks = [
        h for h in free if all(map(_CLOCK.fullmatch, spectra.label(h))) and not is_harmless(h)
    ]
    cells, one = spectra.label(date), len(clocks) == 1 and date not in spectra.references
    clocks = clocks if one and holds_dates(cells) and ":" not in "".join(cells) else []
    times = _times(spectra, date, next(iter(clocks), None), options.date_order)
    return times, account.using("date", date).using("time of day", *clocks)


def found_columns(spectra: Spectra, account: Account, given: Mapping[str, Any]) -> Account:
    options = MonitorOptions("", spectra, **{k: given[k] for k in given.keys() & _DATE_OPTIONS})
    account = times_of(spectra, account, options)[1]
    return with_headed_references(spectra, account, given.get("model"))
