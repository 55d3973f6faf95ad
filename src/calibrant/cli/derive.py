"""A task's command, derived from its declaration."""

import inspect
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import calibrant
from calibrant.cli.results import FAILED_VERDICT, FORCE, conclude, deliver, follow
from calibrant.errors import DataError
from calibrant.inputs import note_input, recording
from calibrant.io import protection
from calibrant.io.read import SpectraOptions
from calibrant.options import INPUT_KINDS, OUTPUT_KINDS, Option, with_flags
from calibrant.tasks.declaration import Command

_METAVARS = {
    "column": "COL",
    "numeric column": "COL",
    "spectra": "DATA",
    "table": "TABLE",
    "model": "MODEL",
    "library": "FILE",
    "file": "FILE",
    "output file": "FILE",
    "output folder": "DIR",
}
_OUT = {
    "folder": Option(name="out", help="The folder for the results.", kind="output folder"),
    "file": Option(name="out", help="The file to write.", kind="output file"),
    "table": Option(
        name="out",
        default=None,
        help="Write a .csv or .xlsx file instead of CSV on standard output.",
        kind="output file",
    ),
}


class TaskCommand(click.Command):
    """It knows its options, so that a message can name them as flags."""

    def __init__(self, name: str, declared: Command) -> None:
        self.declared = declared
        self.options = declared.all_options | {"out": _OUT[declared.writes], "force": FORCE}
        # The reading options come last, since they are the same for every command.
        ordered = sorted(self.options.values(), key=lambda o: o.name in declared.reading_options)
        super().__init__(
            name,
            params=[_parameter(each, self.options) for each in ordered],
            help=inspect.cleandoc(declared.help).replace("Example:", "\b\nExample:"),
        )

    def invoke(self, ctx: click.Context) -> None:
        given = {
            name: value
            for name, value in ctx.params.items()
            if ctx.get_parameter_source(name) != ParameterSource.DEFAULT
        }
        files, folders = (self._paths(given, [kind]) for kind in OUTPUT_KINDS)
        force = given.get("force", False)
        with recording(set()), protection.claiming([*files, *folders]):
            for path in self._paths(given, INPUT_KINDS):  # So that most refusals precede the work.
                note_input(path)
            for file in () if self.declared.logs_with in given else files:
                protection.check_file(file, force)
            for folder in folders:
                protection.check_folder(folder, force)
            self._run(given, folders, force)

    def _paths(self, given: Mapping[str, Any], kinds: Sequence[str]) -> list[Path]:
        values = (value for name, value in given.items() if self.options[name].kind in kinds)
        paths = (
            each for value in values for each in (value if isinstance(value, tuple) else [value])
        )
        return [path for path in paths if isinstance(path, Path)]

    def _run(self, given: Mapping[str, Any], folders: Sequence[Path], force: bool) -> None:
        from calibrant.io.read import Reader
        from calibrant.tasks.results import Outcome, Rows

        out = given.get("out")
        declared, reading = self.declared, self.declared.reading_options
        # The ids are needed while reading, to join reference values.
        ids = {"id_column": given.get("columns", {}).get("sample")} if "references" in given else {}
        how = ids | {name: given[name] for name in given.keys() & reading}
        reader = Reader(SpectraOptions(**how))
        own = {name: given[name] for name in given if name in declared.own_options}
        if declared.logs_with in given and callable(declared.run):
            return follow(declared.run(reader, out=out, **own))
        if isinstance(declared.run, str):
            result = getattr(calibrant, declared.run)(**self._read(reader, own))
        else:
            result = declared.run(reader, **own)
        if isinstance(result, Outcome):
            if out and out not in folders:
                raise DataError(f"The results go to {folders[0]}. Leave out `out`.")
            reader.finish()
            return conclude(result, folders[0], force)
        result.save(out) if declared.writes == "file" else deliver(result, out)
        reader.finish()
        if isinstance(result, Rows) and result.failure:
            click.echo(result.failure, err=True)
            sys.exit(FAILED_VERDICT)

    def _read(self, reader: Any, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the options with spectra, and a table given by position, in place of names."""
        read = dict(given)
        for name, each in self.options.items():
            if name in given and each.kind == "spectra":
                read[name] = reader.spectra(given[name])
            elif name in given and each.kind == "table" and each.argument:
                read[name] = reader.table(given[name])
        return read


def _type(option: Option) -> Any:
    if option.kind in (*INPUT_KINDS, *OUTPUT_KINDS):
        return click.Path(dir_okay=option.kind != "output file", path_type=Path)
    if option.choices:
        return click.Choice(list(option.choices))
    if option.kind in ("integer", "number"):
        whole = option.kind == "integer"
        if option.bounds == (None, None):
            return click.INT if whole else click.FLOAT
        bounded: Any = click.IntRange if whole else click.FloatRange
        return bounded(*option.bounds)
    return None if option.kind == "switch" else click.STRING


def _parsed(option: Option, context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    if parameter.multiple and not option.many:
        if len(value) > 1:
            raise click.BadParameter(f"It takes one file, but was given {len(value)} times.")
        value = value[0] if value else None
    if option.parse is None or context.get_parameter_source(option.name) == ParameterSource.DEFAULT:
        return value
    try:
        return option.parse(value)
    except DataError as error:
        raise click.BadParameter(str(error)) from error


def _parameter(option: Option, others: Mapping[str, Option]) -> click.Parameter:
    common: dict[str, Any] = {
        "type": _type(option),
        "required": option.required,
        "callback": partial(_parsed, option),
    }
    if option.argument:
        nargs = -1 if option.many else 1
        return click.Argument([option.name], nargs=nargs, metavar=option.metavar, **common)
    listed = option.suggestions or (option.choices if option.metavar else ())
    remarks = [
        f"Values: {', '.join(listed)}." if listed else "",
        "Repeatable." if option.many else "",
        f"[default: {option.default_text}]" if option.default_text else "",
    ]
    return click.Option(
        [*(option.flags or [option.flag]), option.name],
        help=" ".join(filter(None, (with_flags(option.help, others), *remarks))),
        metavar=option.metavar or _METAVARS.get(option.kind),
        # Of an input that is named twice, click would drop the first without a word.
        multiple=option.many or option.kind in INPUT_KINDS,
        **({"is_flag": True} if option.kind == "switch" else {"nargs": option.words}),
        **common,
    )
