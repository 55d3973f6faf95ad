"""Dates and times, however a spreadsheet or an instrument spells them."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import DataError
from calibrant.io.cells import is_missing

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
_SPREADSHEET_DAY_ZERO = datetime(1899, 12, 30)
_SPREADSHEET_DAYS = (20_000, 80_000)
"""Day numbers from 1954 to 2119; smaller numbers count runs, not days."""


def _month(word: str) -> int:
    for number, starts in enumerate(_MONTHS, 1):
        if word.casefold().startswith(tuple(starts.split())):
            return number
    raise ValueError(word)


def _day(year: str, month: int, day: int) -> datetime:
    if len(year) not in (2, 4):
        raise ValueError(year)
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    return datetime(century + int(year), month, day)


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


def _parse(text: str, day_first: bool) -> datetime:
    if re.fullmatch(r"\d{5}(?:[.,]\d+)?", text):
        days = float(text.replace(",", "."))
        if _SPREADSHEET_DAYS[0] <= days <= _SPREADSHEET_DAYS[1]:
            return _SPREADSHEET_DAY_ZERO + timedelta(seconds=round(days * 86400))
    if re.fullmatch(r"(?:19|20)\d{6}(?:T\d{4,6}Z?)?", text):
        return datetime.fromisoformat(text).replace(tzinfo=None)
    time = timedelta()
    if found := _TIME.search(text):
        text, time = text[: found.start()], _time(found)
    text = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|\b(?:of|de)\b|[年月日]", " ", _WEEKDAY.sub("", text))
    first, second, third = re.findall(r"\d+|[^\W\d]+", text)
    if len(first) == 4 and first.isdecimal():
        return _day(first, int(second) if second.isdecimal() else _month(second), int(third)) + time
    if not first.isdecimal():
        return _day(third, _month(first), int(second)) + time
    if not second.isdecimal():
        return _day(third, _month(second), int(first)) + time
    day, month = (first, second) if day_first else (second, first)
    return _day(third, int(month), int(day)) + time


def _attempt(text: str, day_first: bool) -> datetime | None:
    try:
        return _parse(text, day_first)
    except (ValueError, OverflowError):
        return None


def parse_dates(
    cells: Sequence[str], *, day_first: bool | None = None, where: str = "The dates"
) -> NDArray[np.datetime64]:
    """Return text as datetime64[s], with NaT for an empty cell and zoned times in UTC.

    One date such as 25/03/2024 settles the order of day and month for all; with points, as in
    01.02.2024, the day comes first. Where nothing settles it, `day_first` must.
    """
    texts = [cell.strip() for cell in cells]
    distinct = [text for text in dict.fromkeys(texts) if not is_missing(text)]
    orders = (True, False) if day_first is None else (day_first,)
    readings = [{text: _attempt(text, order) for text in distinct} for order in orders]
    for text in distinct:
        if not any(reading[text] for reading in readings):
            order = (
                "" if day_first is None else f" with the {'day' if day_first else 'month'} first"
            )
            raise DataError(
                f"{where}, row {texts.index(text) + 1}: '{text}' is not a date{order}. "
                "Write it as year-month-day, such as 2024-03-25."
            )
    whole = [reading for reading in readings if all(reading.values())]
    if not whole:
        one, other = (next(t for t, date in reading.items() if not date) for reading in readings)
        raise DataError(
            f"{where}: '{other}' has the day first, but '{one}' has the month first. "
            "Write all dates in one way."
        )
    for text in distinct:
        if whole[0][text] != whole[-1][text] and not re.match(r"\d+\.\s?\d+\.", text):
            raise DataError(
                f"{where}, row {texts.index(text) + 1}: '{text}' could have the day or the month "
                "first. Say which with --date-order dmy or --date-order mdy."
            )
    return np.array([whole[0].get(text) for text in texts], dtype="datetime64[s]")
