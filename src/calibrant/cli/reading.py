"""The options with which every command reads its input."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from calibrant.io.options import CHOICES

Result = TypeVar("Result")

_TABLE_OPTIONS: dict[str, dict[str, Any]] = {
    "sheet": {"metavar": "NAME", "help": "A workbook's sheet, by name or number."},
    "separator": {"metavar": "CHAR", "help": "What parts the cells: a character, tab or space."},
    "decimal": {"help": "The decimal mark."},
    "encoding": {"metavar": "NAME", "help": "The text's encoding, such as cp1250."},
    "header_row": {"type": click.IntRange(1), "metavar": "N", "help": "The header's line."},
}
_SPECTRA_OPTIONS: dict[str, dict[str, Any]] = {
    "references": {
        "type": click.Path(path_type=Path),
        "metavar": "TABLE",
        "help": "Reference values, joined by sample id.",
    },
    "references_sheet": {"metavar": "NAME", "help": "The sheet of reference values."},
    "id_column": {"metavar": "COL", "help": "The column of sample ids."},
    "layout": {"help": "Whether spectra are rows or columns."},
    "block": {"metavar": "NAME", "help": "An instrument file's block, by name or number."},
    "axis_unit": {"help": "The unit, for files that state none."},
    "signal": {
        "metavar": "KIND",
        "help": "For files that state none: absorbance, [%]transmittance or [%]reflectance.",
    },
    "to_unit": {"help": "Convert the axis."},
    "to_signal": {
        "metavar": "KIND",
        "help": "Convert to absorbance, transmittance or reflectance.",
    },
    "resample": {"is_flag": True, "help": "Interpolate spectra that are on another axis."},
    **_TABLE_OPTIONS,
}


def _with_reader(
    work: Callable[..., Result], settings: dict[str, dict[str, Any]]
) -> Callable[..., Result]:
    @wraps(work)
    def command(**options: Any) -> Result:
        from calibrant.io.read import Reader

        reader = Reader(**{name: options.pop(name) for name in settings})
        result = work(reader=reader, **options)
        reader.finish()
        return result

    for name, setting in reversed(settings.items()):
        choice: dict[str, Any] = {"type": click.Choice(CHOICES[name])} if name in CHOICES else {}
        command = click.option(f"--{name.replace('_', '-')}", **choice, **setting)(command)
    return command


def reading_options(work: Callable[..., Result]) -> Callable[..., Result]:
    """Give a command the options for reading spectra, and pass it a `reader` that has them."""
    return _with_reader(work, _SPECTRA_OPTIONS)


def table_reading_options(work: Callable[..., Result]) -> Callable[..., Result]:
    """Do the same for a command that reads only tables without spectra."""
    return _with_reader(work, _TABLE_OPTIONS)
