"""The row in which the user says what each column means. It sets the form's own fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from calibrant.io.account import NOT_USED
from calibrant.tasks.columns import meaning_of
from calibrant.tasks.declaration import command_of
from calibrant.web.fields import Field, Task, Values

IGNORE = "ignore"


@dataclass(frozen=True)
class ColumnChoice:
    heading: str
    found: str
    """What the task will make of it."""
    chosen: str
    """What the user said; empty if nothing."""


def _fields(task: Task) -> dict[str, Field]:
    """Return the fields that name a column, by the meaning that they give it."""
    own = (field for field in task.fields if field.kind in ("column", "numbers"))
    return {meaning_of(field.name): field for field in own}


def offered_meanings(task: Task) -> dict[str, str]:
    """Return what a column of the task's data can be said to mean, with labels."""
    meanings: Sequence[str] = ["sample"]
    if (place := command_of(task.command).meanings) and task.data and task.data.kind == "table":
        meanings = task.part(place)
    labels = {meaning: meaning.replace("_", " ").capitalize() for meaning in meanings}
    labels |= {meaning: field.label for meaning, field in _fields(task).items()}
    labels.pop(IGNORE, None)
    return labels | {IGNORE: "Ignore it"}


def column_choices(
    task: Task, values: Values, headings: Sequence[str], found: Mapping[str, str]
) -> list[ColumnChoice]:
    pairs = (text.partition("=") for text in values.get("columns", ()))
    chosen = {heading: meaning.strip() for meaning, _, heading in pairs}
    for meaning, field in _fields(task).items():
        chosen |= dict.fromkeys(values.get(field.name, ()), meaning)
    return [ColumnChoice(h, found.get(h, NOT_USED), chosen.get(h, "")) for h in headings]


def with_meaning(task: Task, values: Values, heading: str, meaning: str) -> Values:
    """Return a form's values, where a column has this meaning only; or none, if that is empty."""
    fields, changed = _fields(task), dict(values)
    for field in fields.values():
        changed[field.name] = [text for text in values.get(field.name, ()) if text != heading]
    pairs = ((text, *text.partition("=")[::2]) for text in values.get("columns", ()))
    changed["columns"] = [text for text, own, h in pairs if h != heading and own.strip() != meaning]
    if own := fields.get(meaning):
        changed[own.name] = [*changed[own.name] * own.many, heading]
    elif meaning in offered_meanings(task):
        changed["columns"].append(f"{meaning}={heading}")
    return {name: texts for name, texts in changed.items() if texts}
