"""A command's messages on the page: in the page's words, and beside the field that they concern."""

import re
from pathlib import PurePosixPath

from calibrant.options import with_flags
from calibrant.web.fields import TASKS, Field, Task, Values
from calibrant.web.store import Store

_OPTION = re.compile(r"(?<![\w-])'?(--[a-z][a-z0-9-]*)'?")
_TASK = f"({'|'.join(TASKS)})"
_COMMAND = re.compile(rf"(?:'|&#39;)?\bcalibrant {_TASK}\b(?: --[a-z-]+)*(?:'|&#39;)?")
_FUNCTION = re.compile(f"`{_TASK}`")


def _title(found: re.Match[str]) -> str:
    return f"“{TASKS[found[1]].title}”"


def labelled(task: Task, text: str) -> str:
    """Return a text with the page's tasks and fields in place of commands and options."""
    flagged = _FUNCTION.sub(_title, with_flags(_COMMAND.sub(_title, text), task.options))
    labels = {field.option: f"“{field.label}”" for field in task.fields}
    return _OPTION.sub(lambda found: labels.get(found[1], found[0]), flagged)


def worded(task: Task, store: Store, message: str) -> str:
    """Return a command's message with the page's names for options and files."""
    return labelled(task, store.plain(message))


def field_at_fault(task: Task, values: Values, message: str) -> Field | None:
    """Return the field that a message asks for, or whose value or file it names."""
    filled = [(field, texts) for field in task.fields if (texts := values.get(field.name))]
    options = dict.fromkeys(_OPTION.findall(with_flags(message, task.options)))
    # A message that offers many settings has found none at fault; more likely the file is.
    asked = [f for o in options for f in task.fields if f.option == o] if len(options) < 3 else []
    quoted = (
        field
        for field, texts in filled
        if not field.is_file and any(f"'{text.partition('=')[0]}'" in message for text in texts)
    )
    words = {word.strip(".,:;") for word in message.split()}
    typed = (field for field, texts in filled if field.kind == "text" and words & set(texts))
    files = [(field, path) for field, paths in filled if field.is_file for path in paths]
    by_path = (field for field, path in files if path in message)
    by_name = (field for field, path in files if PurePosixPath(path).name in message)
    return next(iter([*asked, *quoted, *typed, *by_path, *by_name]), None)
