"""How a task declares its options: once, as the fields of a record.

The command's options, the page's form, the Python keywords and their documentation all derive
from that record. A message names an option as Python does, between backquotes: `sheet`, or with a
value, `layout='rows'`. The command and the page put their own names in its place.
"""

import ast
import dataclasses
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import MISSING, dataclass
from functools import wraps
from numbers import Real
from typing import Any, Literal, ParamSpec, Protocol, TypeAlias, TypeVar, overload

from calibrant.errors import DataError
from calibrant.inputs import tracks_inputs

Keywords = ParamSpec("Keywords")
Declared = TypeVar("Declared")
Item = TypeVar("Item", contravariant=True)
Result = TypeVar("Result", covariant=True)

Kind: TypeAlias = Literal[
    "text",
    "integer",
    "number",
    "switch",
    "column",
    "numeric column",
    "spectra",
    "table",
    "model",
    "library",
    "file",
    "output file",
    "output folder",
]
INPUT_KINDS = ("spectra", "table", "model", "library", "file")
OUTPUT_KINDS = ("output file", "output folder")

_REQUIRED = object()
_KIND_OF_DEFAULT: dict[type, Kind] = {bool: "switch", int: "integer", float: "number"}
_MENTION = re.compile(r"`([a-z_][a-z0-9_]*)(?:=([^`]+))?`")
_naming: ContextVar[Callable[[str], str]] = ContextVar("naming", default=str)


@dataclass(frozen=True, kw_only=True)
class Option:
    """One field of a record of options."""

    name: str = ""
    default: Any = _REQUIRED
    help: str
    """For every front end."""
    python: str = ""
    """What else a Python caller may give, or should know."""
    kind: Kind = "text"
    choices: Mapping[str, str] | Sequence[str] = ()
    """The only values allowed; as a mapping, with their labels on the page."""
    suggestions: Mapping[str, str] | Sequence[str] = ()
    """Values that the help and the page offer, where the task accepts others too."""
    bounds: tuple[float | None, float | None] = (None, None)

    flags: Sequence[str] | None = ()
    """The command's names, if not the keyword with hyphens. None keeps it off the command."""
    argument: bool = False
    """True if the command takes it by position."""
    many: bool = False
    """True if the command takes it several times, or several arguments."""
    joined: bool = False
    """True if the command takes several values as one, with commas between."""
    words: int = 1
    metavar: str | None = None
    parse: Callable[[Any], Any] | None = None
    """From what the command was given to the keyword's value. It may raise `DataError`."""

    label: str = ""
    """On the page, if not the command's name for it."""
    blank: str = "Not set"
    """What it means to choose nothing on the page."""
    of_data: bool = False
    """True if its text is about one data set, such as ids: the page clears it for another."""

    @property
    def required(self) -> bool:
        return self.default is _REQUIRED

    @property
    def flag(self) -> str:
        return self.flags[0] if self.flags else f"--{self.name.replace('_', '-')}"

    @property
    def default_text(self) -> str:
        """The default, where it is a word or a number."""
        return str(self.default) if type(self.default) in (str, int, float) else ""

    @property
    def offered(self) -> Mapping[str, str]:
        """The choices or suggestions, with their labels."""
        values = self.choices or self.suggestions
        return values if isinstance(values, Mapping) else {value: value for value in values}

    def check(self, value: object) -> None:
        """Refuse a value that is not among the choices, or not within the bounds."""
        if value is None:
            return
        if self.choices and str(value) not in self.choices:
            listed = ", ".join(f"'{choice}'" for choice in self.choices)
            raise DataError(f"`{self.name}` cannot be '{value}'. Choose from {listed}.")
        low, high = self.bounds
        if isinstance(value, Real) and not (
            (low is None or low <= float(value)) and (high is None or float(value) <= high)
        ):
            allowed = f"{low} or more" if high is None else f"{low} to {high}"
            raise DataError(f"`{self.name}` cannot be {value}. Give {allowed}.")


def option(help: str, default: Any = _REQUIRED, **details: Any) -> Any:
    """Declare a field of a record; `details` are those of `Option`. Give `default` by name."""
    details.setdefault("kind", _KIND_OF_DEFAULT.get(type(default), "text"))
    metadata = {"option": Option(help=help, default=default, **details)}
    default = MISSING if default is _REQUIRED else default
    return dataclasses.field(default=default, metadata=metadata)


def options_of(record: Any) -> dict[str, Option]:
    """Return a record's options by their keywords, those taken by position first."""
    fields = sorted(dataclasses.fields(record), key=lambda field: field.kw_only is True)
    return {f.name: dataclasses.replace(f.metadata["option"], name=f.name) for f in fields}


def _as_typed(value: str) -> str:
    """Return a Python value as it is typed in a shell: {'date': 'Run at'} as "date=Run at"."""
    with suppress(ValueError, SyntaxError):
        given = ast.literal_eval(value)
        if isinstance(given, dict):
            given = " ".join(f"{key}={each}" for key, each in given.items())
        value = given if isinstance(given, str) else value
    # Double quotes are the ones that Windows understands too.
    return value if re.fullmatch(r"[\w.,:=/+%-]+", value) else f'"{value}"'


def with_flags(message: str, options: Mapping[str, Option]) -> str:
    """Return a message that names these options as the command does."""

    def spelled(found: re.Match[str]) -> str:
        if not (named := options.get(found[1])):
            return found[0]
        value = "" if found[2] in (None, "True") else _as_typed(found[2])
        return named.name.upper() if named.argument else f"{named.flag} {value}".rstrip()

    return _MENTION.sub(spelled, message)


@contextmanager
def naming_options(worded: Callable[[str], str]) -> Iterator[None]:
    """Have the verdicts of the enclosed work name their options as `worded` does."""
    token = _naming.set(worded)
    try:
        yield
    finally:
        _naming.reset(token)


def for_front_end(message: str) -> str:
    """Return a message with the names that the front end in use has for the options."""
    return _naming.get()(message)


def _documented(work: Callable[..., Any], options: Mapping[str, Option]) -> str:
    """Return a function's docstring, with the options among its parameters."""
    entries = []
    for name, each in options.items():
        values = f"Values: {', '.join(map(repr, each.offered))}." if each.offered else ""
        text = " ".join(filter(None, (each.help, each.python, values)))
        entries += [name, textwrap.indent(textwrap.fill(text, 92), "    ")]
    heading = "Parameters\n----------\n"
    start, returns, rest = inspect.cleandoc(work.__doc__ or "").partition("Returns\n-------")
    start = start.rstrip() + "\n" if heading in start else f"{start.rstrip()}\n\n{heading}"
    return start + "\n".join(entries) + f"\n\n{returns}{rest}"


def _entry_point(record: Any, work: Callable[..., Any], several: bool) -> Any:
    options = options_of(record)
    checked = [each for each in options.values() if each.choices or each.bounds != (None, None)]

    @wraps(work)
    def entry(*arguments: Any, **keywords: Any) -> Any:
        given = record(**keywords) if several else record(*arguments, **keywords)
        for each in checked:
            each.check(getattr(given, each.name))
        return work(given, *arguments) if several else work(given)

    own = inspect.signature(work)
    _, *items = own.parameters.values()
    parameters = [*items, *inspect.signature(record).parameters.values()]
    entry.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    entry.__annotations__ = {each.name: each.annotation for each in parameters}
    entry.__annotations__["return"] = own.return_annotation
    entry.__doc__ = _documented(work, options)
    return tracks_inputs(entry)


def takes(
    record: Callable[Keywords, Declared],
) -> Callable[[Callable[[Declared], Result]], Callable[Keywords, Result]]:
    """Turn a function of a record into one that takes the record's fields as its parameters."""
    return lambda work: _entry_point(record, work, several=False)


class _TakesSeveral(Protocol[Item, Keywords, Result]):
    # Python's types cannot put keywords from a ParamSpec after any number of arguments.
    @overload
    def __call__(self, only: Item, /, *_: Keywords.args, **options: Keywords.kwargs) -> Result: ...
    @overload
    def __call__(self, first: Item, second: Item, /, *more: Item, **options: Any) -> Result: ...


class _GivenSeveral(Protocol[Item, Result]):
    def __call__(self, options: Any, /, *items: Item) -> Result: ...


def takes_several(
    record: Callable[Keywords, Any],
) -> Callable[[_GivenSeveral[Item, Result]], _TakesSeveral[Item, Keywords, Result]]:
    """Do the same for a function that also takes any number of arguments."""
    return lambda work: _entry_point(record, work, several=True)
