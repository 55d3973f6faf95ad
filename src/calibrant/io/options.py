"""The options that settle what a file leaves open, and the limits on what is read."""

from dataclasses import dataclass, fields
from typing import Any

from calibrant.errors import DataError, listing

MOST_FILE_BYTES = 64 * 1024**3
"""For text and ENVI files, which are read piece by piece."""
MOST_UNPACKED_BYTES = 2 * 1024**3
"""For workbooks and instrument files, which are read whole."""
MOST_LINE_CHARACTERS = 16 * 1024**2
MOST_CHANNELS = 500_000
MOST_ROWS = 20_000_000
MOST_VALUES = 2_000_000_000
"""Held in memory at once."""
MOST_SHEET_CELLS = 50_000_000

CHOICES = {
    "decimal": (".", ","),
    "layout": ("rows", "columns"),
    "axis_unit": ("nm", "um", "cm-1"),
    "to_unit": ("nm", "um", "cm-1"),
    "signal": ("absorbance", "transmittance", "%transmittance", "reflectance", "%reflectance"),
    "to_signal": ("absorbance", "transmittance", "reflectance"),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to read. `calibrant.read` describes each option."""

    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    id_column: str | None = None
    layout: str | None = None
    block: str | int | None = None
    axis_unit: str | None = None
    signal: str | None = None
    to_unit: str | None = None
    to_signal: str | None = None
    resample: bool = False

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise DataError(f"{name} cannot be '{value}'. Use one of: {'  '.join(choices)}")


def options_from(given: dict[str, Any]) -> Options:
    """Return the options named by a caller's keywords."""
    known = [field.name for field in fields(Options)]
    if unknown := given.keys() - known:
        raise DataError(f"There is no option {listing(unknown)}. Use: {listing(known, 20)}.")
    return Options(**given)


def check_limit(name: str, count: int, most: int, what: str) -> None:
    """Refuse a file that holds more of something than the stated limit."""
    if count > most:
        raise DataError(
            f"{name} has more than {most:,} {what}, which is the limit. "
            "If the file is not damaged, split it into smaller ones."
        )
