"""Progress of long work, reported to whichever front end is listening."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")
Listener: TypeAlias = Callable[[str, int, int], None]
"""Called with the stage's label, the items done and the total."""

JOB_THREADS = "calibrant-job"
"""The name of threads whose work may be abandoned after Ctrl+C, since they write no file."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the progress of the enclosed work to `listener`; None silences it."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def track(items: Collection[Item], label: str) -> Iterator[Item]:
    """Yield `items`, reporting each as done when the next is asked for."""
    listener = _listener.get()
    for done, item in enumerate(items):
        if listener:
            listener(label, done, len(items))
        yield item
    if listener:
        listener(label, len(items), len(items))
