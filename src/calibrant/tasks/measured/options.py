"""The options that the tasks on finished results share."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, TypeAlias, Union

from calibrant.io.options import ColumnOptions, TableOptions
from calibrant.options import Option, option, options_of
from calibrant.tasks.curve.options import roles_option

if TYPE_CHECKING:
    from calibrant.io.table import TableLike
    from calibrant.tasks.curve.result import Quantification
    from calibrant.tasks.results import Rows

ResultsLike: TypeAlias = Union["TableLike", "Quantification", "Rows"]

results_option = partial(
    option,
    python="Also a pandas frame, a dictionary of columns, or what `quantify` or `predict` returns.",
    kind="table",
    argument=True,
    label="Results",
)
value_option = partial(
    option,
    help="The column of results, or several if each analyte or replicate has its own. Usual "
    "headings are recognised.",
    kind="numeric column",
    many=True,
    label="Result",
)


@dataclass(frozen=True, kw_only=True)
class ResultOptions(ColumnOptions, TableOptions):
    """How to read tables of results."""


@dataclass(frozen=True, kw_only=True)
class RawTableOptions(ResultOptions):
    """How to fit the curves of a table that holds standards and responses."""

    roles: Mapping[str, str] | None = roles_option()
    method: str | os.PathLike[str] | None = option(
        "For a table with standards: the method.toml of `curve`.",
        default=None,
        kind="file",
        label="Method",
    )
    shape: str | None = option(
        "For a table with standards: the curves' shape, such as line.", default=None, metavar="NAME"
    )
    weights: str | None = option(
        "For a table with standards: the curves' weight, such as 1/x^2.",
        default=None,
        metavar="NAME",
    )


@cache
def _settings(record: type) -> list[Option]:
    return [each for each in options_of(record).values() if each.kind != "table"]


def settings_of(options: ResultOptions) -> dict[str, object]:
    """Return the options that are not at their defaults, for the foot of a report."""
    record: type = type(options)
    values = ((each, getattr(options, each.name)) for each in _settings(record))
    return {each.name: value for each, value in values if str(value) != str(each.default)}
