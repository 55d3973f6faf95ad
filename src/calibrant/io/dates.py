"""Dates and times, however a spreadsheet or an instrument spells them."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import DataError
from calibrant.io.cells import is_missing

ORDERS = {"dmy": "day", "mdy": "month", "ymd": "year"}
"""The orders of a date's parts, each with what it puts first."""

_MONTHS = (
    "jan ene gen", "feb fév fev", "mar mär mrz", "apr avr abr", "may mai mag mei", "jun juin giu",
    "jul juil lug", "aug aoû aou ago", "sep set", "oct okt ott out", "nov", "dec dez déc dic",
)  # fmt: skip
_TIME = re.compile(
    r"(?:T|[\s,]+(?:at\s)?)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*([ap])?(?:\.?m\.?)?"
    r"\s*(?:Z|UTC|GMT)?(?:([+-])(\d\d):?(\d\d)?)?$",
    re.IGNORECASE,
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+", re.IGNORECASE)
_UNITS = r"(?<=\d)\s?[^\W\x00-\x7f](?![^\W\d])|(?<=\d{4})\s?[a-z]{1,3}\.$"
"""Words for year, month and day that follow their number, as in 2025년 3월 1일 or 2025 r."""
_FILLERS = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b|\b(?:of|de)\b|" + _UNITS)
_COMPACT = re.compile(r"((?:19|20)\d{6})[-_ ]?(\d{4}(?:\d\d)?)")
_BETWEEN = r"(?:[-_.]|[^\x00-\x7f]\s?)"
_STAMP = re.compile(
    r"((?:19|20)\d\d)" + rf"{_BETWEEN}(\d\d?)" * 4 + rf"(?:{_BETWEEN}(\d\d))?[^ -~]?"
)
"""From the year down to the minute or second, as in 2025_03_01-14_05 or 2025年3月1日 14時05分."""
_PART = re.compile(r"\d+|[^\W\d]+")
_DOTTED = re.compile(r"\d+\.\s?\d+\.")
_ISO = re.compile(r"(?:19|20)\d\d-?(?:\d\d-?\d\d|W\d\d-?\d)(?:$|[T ]\d\d)")
_PLAIN_ISO = re.compile(r"(?:19|20)\d\d-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?", re.ASCII)
_YEAR_LAST = re.compile(r"(.+ \d\d?) (\d\d?:[\d:]+) (?:[A-Z]{2,5}[+:\d-]* )?(\d{4})")
"""As in Mon Mar 01 10:00:00 CET 2021."""
_IN_A_NAME = re.compile(
    r"(?<![\d.])(20\d\d)([-_.]?)(0[1-9]|1[0-2])\2([0-3]\d)"
    r"(?:[-_ T]?([0-2]\d)[-_.]?([0-5]\d)[-_.]?([0-5]\d))?(?!\d)"
)
_COMPUTER_TIME = re.compile(r"(?:1\d|2[0-3])\d{8}(?:\d{3}|\.\d+)?")
"""Seconds or milliseconds since 1970, from 2001 to 2046."""
_SPREADSHEET = re.compile(r"\d{5}(?:[.,]\d+)?")
_SPREADSHEET_DAY_ZERO = datetime(1899, 12, 30)
_NO_DATE = re.compile(
    rf"{_SPREADSHEET.pattern}|{_COMPUTER_TIME.pattern}|\d{{6}}|\d+:.*|\D+\d+[-_]\d\d"
)
"""A day's or a second's number, six digits, a time of day, or a code such as "Set1-01"."""
_MOST_TRIED = 20
SPREADSHEET_DAYS = (20_000, 80_000)
"""Day numbers from 1954 to 2119; smaller numbers count runs, not days."""


def _month(word: str) -> int:
    if word.isdecimal():
        return int(word)
    for number, starts in enumerate(_MONTHS, 1):
        if word.casefold().startswith(tuple(starts.split())):
            return number
    raise ValueError(word)


def _day(parts: Sequence[str], order: str) -> datetime:
    """Return the day that three `parts` spell. `order` counts only if they do not show it."""
    first, second, _ = parts
    if not first.isdecimal():
        order = "mdy"
    elif len(first) == 4:
        order = "ymd"
    elif not second.isdecimal() and order == "mdy":
        order = "dmy"
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4):
        raise ValueError(year)
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    return datetime(century + int(year), _month(month), int(day))


def _time(found: re.Match[str]) -> timedelta:
    hour, minute, second, half, sign, zone_hours, zone_minutes = found.groups("")
    hours, seconds = int(hour), float(second.replace(",", ".") or 0)
    if hours > (12 if half else 23) or int(minute) > 59 or seconds >= 61:
        raise ValueError(found[0])
    if half:
        hours = hours % 12 + 12 * (half.lower() == "p")
    zone = timedelta(hours=int(zone_hours or 0), minutes=int(zone_minutes or 0))
    return timedelta(hours=hours, minutes=int(minute), seconds=seconds) + (
        zone if sign == "-" else -zone
    )


def _machine_written(text: str) -> datetime | None:
    """Return an ISO 8601 date or a spreadsheet's day number, if `text` is one."""
    if _ISO.match(text):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    elif _SPREADSHEET.fullmatch(text):
        days = float(text.replace(",", "."))
        if SPREADSHEET_DAYS[0] <= days <= SPREADSHEET_DAYS[1]:
            return _SPREADSHEET_DAY_ZERO + timedelta(seconds=round(days * 86400))
    elif _COMPUTER_TIME.fullmatch(text):
        return datetime(1970, 1, 1) + timedelta(seconds=int(text[:10]))
    return None


def _readings(text: str) -> dict[str, datetime]:
    """Return the date under each order in which `text` is one."""
    if compact := _COMPACT.fullmatch(text):
        text = "T".join(compact.groups())
    elif stamp := _STAMP.fullmatch(text):
        text = "{}-{:0>2}-{:0>2}T{:0>2}:{:0>2}:{}".format(*stamp.groups("00"))
    elif written := _YEAR_LAST.fullmatch(text):
        text = written.expand(r"\1 \3 \2")
    elif len(text) == 6 and text.isdecimal():
        text = "-".join((text[:2], text[2:4], text[4:]))
    if moment := _machine_written(text):
        return dict.fromkeys(ORDERS, moment)
    time = _TIME.search(text)
    day = _WEEKDAY.sub("", text[: time.start()] if time else text)
    parts, found = _PART.findall(_FILLERS.sub(" ", day)), {}
    if len(parts) != 3:
        return {}
    for order in ORDERS:
        with suppress(ValueError, OverflowError):
            found[order] = _day(parts, order) + (_time(time) if time else timedelta())
    return found


def _span(dates: Sequence[datetime]) -> timedelta:
    return max(dates) - min(dates)


def _evident_order(
    readings: dict[str, dict[str, datetime]], refusal: Callable[[str, str], DataError]
) -> str:
    """Return the order that the dates themselves show."""
    dates = {
        order: [each[order] for each in readings.values() if order in each] for order in ORDERS
    }
    whole = [order for order in ("dmy", "mdy") if len(dates[order]) == len(readings)]
    if not whole:
        day, month = (next(t for t in readings if o not in readings[t]) for o in ("mdy", "dmy"))
        raise refusal(
            day, f"has the day first, but '{month}' has the month first. Write all in one way."
        )
    remedy = "Write the dates like 2024-03-25, or give monitor or trend"
    # Read with the day first, the days of 25-03-01 to 25-03-31 would be thirty years.
    if len(dates["ymd"]) == len(readings) > 0 and 4 * _span(dates["ymd"]) < _span(dates[whole[0]]):
        text = next(t for t, each in readings.items() if each["ymd"] != each[whole[0]])
        orders = f"`date_order='ymd'` or `date_order='{whole[0]}'`"
        raise refusal(text, f"could have the year first. {remedy} {orders}.")
    for text, each in readings.items():
        if each[whole[0]] != each[whole[-1]] and not _DOTTED.match(text):
            orders = "`date_order='dmy'` or `date_order='mdy'`"
            raise refusal(text, f"could have the day or the month first. {remedy} {orders}.")
    return whole[0]


def parse_dates(
    cells: Sequence[str], *, order: str | None = None, where: str = "The dates"
) -> NDArray[np.datetime64]:
    """Return text as datetime64[s], with NaT for an empty cell and zoned times in UTC.

    One date such as 25/03/2024 settles the order of day and month for all; with points, as in
    01.02.2024, the day comes first. Where nothing settles it, `order` must be one of `ORDERS`.
    """
    texts = [cell.strip() for cell in cells]
    if all(map(_PLAIN_ISO.fullmatch, texts)):
        with suppress(ValueError):  # Such as 30 February, which is named below.
            return np.array(texts, dtype="datetime64[s]")
    readings = {text: _readings(text) for text in dict.fromkeys(texts) if not is_missing(text)}

    def refusal(text: str, cause: str) -> DataError:
        return DataError(f"{where}, row {texts.index(text) + 1}: '{text}' {cause}")

    allowed = {order} if order else {"dmy", "mdy"}
    for text, each in readings.items():
        if allowed.isdisjoint(each):
            how = f" with the {ORDERS[order]} first" if order else ""
            raise refusal(text, f"is not a date{how}. Write it as year-month-day, like 2024-03-25.")
    order = order or _evident_order(readings, refusal)
    dates = [readings[text][order] if text in readings else None for text in texts]
    return np.array(dates, dtype="datetime64[s]")


def dates_in_names(cells: Sequence[str]) -> list[str] | None:
    """Return the date in each name such as scan_20250301_140500.spc, if all have one."""
    found = [_IN_A_NAME.search(cell) for cell in cells]
    dates = ["{0}-{2}-{3}T{4}:{5}:{6}".format(*each.groups("00")) for each in found if each]
    return dates if len(dates) == len(cells) else None


def holds_dates(cells: Sequence[str]) -> bool:
    """Say whether most cells are written as dates. A spreadsheet's day numbers may be anything."""
    some = [cell.strip() for cell in cells[:: 1 + len(cells) // _MOST_TRIED]]
    if any(map(is_missing, some)):
        return holds_dates([cell for cell in cells if not is_missing(cell)])
    dates = [
        text
        for text in some
        if not _NO_DATE.fullmatch(text) and (_machine_written(text) or _readings(text))
    ]
    return len(dates) >= 0.8 * len(some) > 0


def as_dates(cells: Sequence[str]) -> NDArray[np.datetime64] | None:
    """Return cells as `parse_dates` does, or None if they are not dates; never refuse them.

    Where the cells leave the order of a date's parts open, the one with the shortest span is taken.
    """
    if not holds_dates(cells):
        return None
    found = []
    for order in ORDERS:
        with suppress(DataError):
            found.append(parse_dates(cells, order=order))
    return min(found, key=lambda dates: np.nanmax(dates) - np.nanmin(dates), default=None)
