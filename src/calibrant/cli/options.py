"""Options that several commands share, so that each is written one way."""

import re
from collections.abc import Callable
from typing import Any

import click


def _numbers(text: str, separators: str, example: str, count: int | None) -> tuple[float, ...]:
    refusal = click.BadParameter(f"'{text}' is not like {example}.")
    try:
        numbers = tuple(float(part) for part in re.split(separators, text) if part.strip())
    except ValueError:
        raise refusal from None
    if count not in (None, len(numbers)):
        raise refusal
    return numbers


def _ranges(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[Any]:
    return [_numbers(text, r":|(?<=\d)\s*[-–]", "1100-1800", 2) for text in texts]


def _wavelengths(_: click.Context, __: click.Parameter, text: str) -> tuple[float, ...]:
    return _numbers(text, "[,; ]", "930,940,972", None)


range_option = click.option(
    "--range",
    "ranges",
    multiple=True,
    metavar="LOW-HIGH",
    callback=_ranges,
    help="Use only this part of the axis; repeatable.",
)
group_option = click.option(
    "--group", metavar="COL", help="Rows that share this label are one sample."
)
factor_option = click.option(
    "--factor",
    "factors",
    metavar="COL",
    multiple=True,
    help="Audit the coverage of this column, such as year; repeatable.",
)
preprocess_option = click.option(
    "--preprocess", default="", metavar="STEPS", help="Such as snv+d1:15."
)


def wavelengths_option(text: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Return `--wavelengths`, a list of numbers, with this help."""
    return click.option(
        "--wavelengths", default="", metavar="LIST", callback=_wavelengths, help=text
    )
