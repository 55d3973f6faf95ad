"""A task's form, joined to its command: every option of the command becomes a field."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TypeAlias

import click

from calibrant.io.options import CHOICES

Values: TypeAlias = dict[str, list[str]]
"""What a form holds, by the names of the command's parameters."""

FILE_KINDS = ("spectra", "table", "model", "library", "file")
_WITHHELD = ("out", "force", "report", "stream", "DIR", "ADDRESS")
"""By name or metavar. The page decides where results go, and sends data nowhere."""


@dataclass(frozen=True)
class Field:
    """One of a command's parameters, in a chemist's words. What is left empty comes from click."""

    name: str
    label: str = ""
    help: str = ""
    _: KW_ONLY
    kind: str = ""
    """One of `FILE_KINDS`; "column", or "numbers" for a column of them; "choice", "switch" or
    "text"."""
    choices: Mapping[str, str] = field(default_factory=dict)
    blank: str = "Not set"
    """What it means to choose nothing."""
    required: bool = False
    many: bool = False
    joined: bool = False
    """The command takes several values as one, with commas between."""
    place: str = "main"
    """Where on the page: "main", "more" or "reading"."""
    parameter: click.Parameter | None = None

    @property
    def is_file(self) -> bool:
        return self.kind in FILE_KINDS

    @property
    def option(self) -> str:
        """The option, such as "--target"; empty for an argument."""
        return max(self.parameter.opts, key=len) if isinstance(self.parameter, click.Option) else ""

    @property
    def words(self) -> int:
        """How many words make one value, as the two ends of a range do."""
        return max(1, self.parameter.nargs) if self.parameter else 1

    @property
    def default(self) -> str:
        default = self.parameter.default if self.parameter else None
        return str(default) if isinstance(default, str | int | float) else ""

    @property
    def hint(self) -> str:
        """What an empty box shows: its default, or a pattern such as "low-high"."""
        pattern = (self.parameter and self.parameter.metavar) or ""
        return self.default or ("" if pattern.isalpha() or "[" in pattern else pattern.lower())

    def arguments(self, values: Sequence[str]) -> list[str]:
        """Return the values as arguments. Text is joined to its option, so it cannot become one."""
        if not self.option:
            return list(values)
        if self.kind == "switch":
            return [self.option] if values else []
        if self.words > 1:  # The parser takes that many after the option, whatever they are.
            return [word for value in values for word in (self.option, *shlex.split(value))]
        values = [",".join(values)] if self.joined and values else values
        return [f"{self.option}={value}" for value in values]


@dataclass(frozen=True, kw_only=True)
class Example:
    label: str
    values: Mapping[str, str]
    """A file is named as in "tecator/train.csv"."""

    @property
    def name(self) -> str:
        return next(iter(self.values.values())).partition("/")[0]


@dataclass(frozen=True, kw_only=True)
class Task:
    """One job that the page offers."""

    name: str
    title: str
    purpose: str
    button: str
    fields: Sequence[Field]
    command: str = ""
    """If it is not `name`."""
    without: Sequence[str] = ()
    """Options of the command that do not apply."""
    table: str = ""
    """The name of its result, if that is one table and not a folder."""
    also_writes: Sequence[str] = ()
    """Further arguments that name results, with {} for their folder."""
    examples: Sequence[Example] = ()

    @property
    def outputs(self) -> list[str]:
        """The arguments that send the results to the folder {}."""
        return [f"--out={{}}/{self.table}".removesuffix("/"), *self.also_writes]


READING = {
    each.name: replace(each, place="reading", blank="As the file has it")
    for each in (
        Field("sheet", "Sheet"),
        Field("references_sheet", "Sheet of reference values", "By name or number."),
        Field("header_row", "Header line", "The number of the line that names the columns."),
        Field("id_column", "Column of sample ids", "Its heading.", kind="text"),
        Field(
            "layout",
            "Layout",
            choices={"rows": "Each row is a spectrum", "columns": "Each column is a spectrum"},
        ),
        Field(
            "decimal",
            "Decimal mark",
            "For numbers like 1,250, which could be either.",
            choices={".": "Point, as in 1.5", ",": "Comma, as in 1,5"},
        ),
        Field("separator", "Separator"),
        Field("encoding", "Text encoding"),
        Field("block", "Block"),
        Field("axis_unit", "Unit of the axis"),
        Field(
            "signal",
            "Signal",
            "For files that state none.",
            choices={c: c for c in CHOICES["signal"]},
        ),
        Field("to_unit", "Convert the axis to", "Leave it, unless files differ."),
        Field("to_signal", "Convert the signal to", "Leave it, unless files differ."),
        Field("resample", "Resample"),
    )
}


def _kind(parameter: click.Parameter) -> str:
    if isinstance(parameter.type, click.Path):
        kinds = {"DATA": "spectra", "TABLE": "table", "MODEL": "model"}
        return kinds.get(parameter.metavar or "", "file")
    if isinstance(parameter, click.Option) and parameter.is_flag:
        return "switch"
    return "column" if parameter.metavar == "COL" else "text"


def _bound(described: Field, parameter: click.Parameter) -> Field:
    listed = parameter.type.choices if isinstance(parameter.type, click.Choice) else ()
    choices = described.choices or {str(choice): str(choice) for choice in listed}
    name = max(parameter.opts, key=len).lstrip("-").replace("-", " ").capitalize()
    kind = described.kind or ("choice" if choices else _kind(parameter))
    repeats = parameter.multiple or parameter.nargs < 0
    return replace(
        described,
        label=described.label or name,
        help=described.help or getattr(parameter, "help", None) or "",
        kind=kind,
        choices=choices,
        required=described.required or parameter.required,
        # Several files arrive as one folder, so only models are picked several at a time.
        many=described.joined or (repeats and (kind == "model" or kind not in FILE_KINDS)),
        parameter=parameter,
    )


def bind(task: Task, commands: click.Group) -> Task:
    """Return the task with a complete field for each of its command's parameters."""
    name = task.command or task.name
    command = commands.get_command(click.Context(commands), name)
    assert command
    withheld = {*_WITHHELD, *task.without}
    left = {p.name: p for p in command.params if not withheld & {p.name, p.metavar}}
    described = [_bound(each, left.pop(each.name)) for each in task.fields]
    reading = [_bound(each, left.pop(key)) for key, each in READING.items() if key in left]
    others = [_bound(Field(str(key), place="more"), p) for key, p in left.items()]
    return replace(task, command=name, fields=(*described, *others, *reading))
