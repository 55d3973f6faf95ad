"""Numbers as people type them into a form: 2,5 or 2 %, or 95 for a level of 0.95."""

import re
from decimal import Decimal

from calibrant.errors import DataError
from calibrant.options import Option

_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,3})?)(%?)", re.ASCII)
_SPACES = re.compile(r"(?<=[+-])\s+|\s+(?=%)|(?<=\d)\s(?=\d{3}(?!\d))")
"""Those that a number may have. "2 5" is not 25."""
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_BELOW_ONE = ("level", "alpha", "beta", "share")
"""Probabilities and shares, where a number above 1 can only be a percentage."""
_FRACTIONS = ("k",)


def plain_number(text: str, option: Option) -> str:
    """Return a number as the command takes it."""
    if not (found := _NUMBER.fullmatch(_SPACES.sub("", text.strip().replace("−", "-")).lower())):
        raise DataError(f"'{text}' is not a number. Write it as in 2.5 or 2,5, without a unit.")
    digits, percent = found.groups()
    if _THOUSANDS.fullmatch(digits):
        readings = f"{digits.replace(',', '')} or {digits.replace(',', '.')}"
        raise DataError(f"The comma in {digits} could be a decimal mark. Write {readings}.")
    value = Decimal(digits := digits.replace(",", "."))
    high = option.bounds[1]
    is_share = option.name in _BELOW_ONE or (high is not None and high <= 1)
    if (is_share and value > 1) or (percent and (is_share or option.name in _FRACTIONS)):
        return f"{(value / 100).normalize():f}"
    if percent and not re.search("%|percent", option.help + option.python):
        raise DataError("This is not a percentage. Write the number without %.")
    if option.kind == "integer":
        if value != value.to_integral_value():
            raise DataError(f"'{text}' is not a whole number.")
        return str(int(value))
    return digits
