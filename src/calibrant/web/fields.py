"""A task's form, joined to its command: every option of the command becomes a field."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import groupby
from typing import Any, TypeAlias

import click

from calibrant.options import INPUT_KINDS, OUTPUT_KINDS, Option
from calibrant.tasks import COMMANDS
from calibrant.tasks.curve.method import SETTINGS
from calibrant.tasks.declaration import TaskForm, command_of

Values: TypeAlias = dict[str, list[str]]
"""What a form holds, by the options' keywords."""

_COMMAND_OF = {form.name: name for name in COMMANDS for form in command_of(name).forms}
TASKS = {form.name: form for name in COMMANDS for form in command_of(name).forms}
MENU = {menu: list(forms) for menu, forms in groupby(TASKS.values(), lambda form: form.menu)}

_CONTROLS = {"numeric column": "numbers", "integer": "text", "number": "text"}


@dataclass(frozen=True, kw_only=True)
class Field:
    """One of a command's options, as the page shows it."""

    declared: Option
    parameter: click.Parameter
    required: bool
    place: str
    """Where on the page: "main", "more" or "reading"."""
    several: bool = False

    @property
    def name(self) -> str:
        return self.declared.name

    @property
    def label(self) -> str:
        return self.declared.label or self.declared.flag.lstrip("-").replace("-", " ").capitalize()

    @property
    def kind(self) -> str:
        """A kind of file, "column", "numbers" (a column of them), "choice", "switch" or "text"."""
        kind = "curves" if self.name == "curves" else self.declared.kind
        return "choice" if self.declared.offered else _CONTROLS.get(kind, kind)

    @property
    def is_file(self) -> bool:
        return self.declared.kind in INPUT_KINDS

    @property
    def is_method(self) -> bool:
        return self.kind == "file" and self.name == "method"

    @property
    def names_columns(self) -> bool:
        return self.kind in ("column", "numbers") or self.name == "columns"

    @property
    def many(self) -> bool:
        # Several files arrive as one folder, so spectra are seldom picked several at a time.
        repeats = self.declared.many and (self.kind in ("model", "table") or not self.is_file)
        return repeats or self.several or self.declared.joined

    @property
    def option(self) -> str:
        """The option, such as "--target"; empty for an argument."""
        return "" if self.declared.argument else self.declared.flag

    @property
    def hint(self) -> str:
        """What an empty box shows: its default, or a pattern such as "low-high"."""
        pattern = self.declared.metavar or ""
        plain = pattern.isalpha() or "[" in pattern
        return self.declared.default_text or ("" if plain else pattern.lower())

    def arguments(self, values: Sequence[str]) -> list[str]:
        """Return the values as arguments. Text is joined to its option, so it cannot become one."""
        if not self.option:
            return list(values)
        if self.kind == "switch":
            return [self.option] if values else []
        if self.declared.words > 1:  # The parser takes that many words, whatever they are.
            return [word for value in values for word in (self.option, *shlex.split(value))]
        values = [",".join(values)] if self.declared.joined and values else values
        return [f"{self.option}={value}" for value in values]


@dataclass(frozen=True, kw_only=True)
class Task(TaskForm):
    """A form with a field for each of its command's options."""

    command: str
    fields: Sequence[Field]
    options: Mapping[str, Option]

    @property
    def data(self) -> Field | None:
        """The input whose columns the other fields name."""
        return next((field for field in self.fields if field.kind in ("spectra", "table")), None)

    def part(self, place: str) -> Any:
        """Return what its command names as "module.NAME", in the task's own folder."""
        module, _, name = f"calibrant.tasks.{self.command}.{place}".rpartition(".")
        return getattr(import_module(module), name)

    def follows_method(self, field: Field) -> bool:
        """Say whether a method decides a field. Tasks other than `curve` have their own rules."""
        return field.name in (SETTINGS if self.command == "curve" else ("shape", "weights"))

    def starts_with_one_in_use(self, field: Field) -> bool:
        return field.required or (field.is_method and self.command == "curve")

    def outputs(self, values: Values) -> list[str]:
        """The arguments that send the results to the folder {}."""
        name = self.file(values) if self.file else self.table
        return [f"--out={{}}/{name}".removesuffix("/"), *self.also_writes]


def bind(form: TaskForm, commands: click.Group) -> Task:
    """Return a form with its fields. It has none for results, since the page places those."""
    name = _COMMAND_OF[form.name]
    declared, command = command_of(name), commands.get_command(click.Context(commands), name)
    assert command
    parameters, options = {each.name: each for each in command.params}, declared.all_options
    fields = []
    for key in dict.fromkeys((*form.shown, *options)):
        option = replace(options[key], **form.changed.get(key, {}))
        if key in (*form.without, "force") or option.kind in OUTPUT_KINDS:
            continue
        reading = key in declared.reading_options and option.kind not in INPUT_KINDS
        fields.append(
            Field(
                declared=option,
                parameter=parameters[key],
                required=option.required or key in form.required,
                several=key in form.several,
                place="main" if key in form.shown else "reading" if reading else "more",
            )
        )
    return Task(**vars(form), command=name, fields=fields, options=options)
