"""What Calibrant raises and warns. A message gives the place, the cause and the remedy."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


class DataError(ValueError):
    """The input or the request cannot be used. The command exits with status 2.

    Examples
    --------
    >>> calibrant.read("train.csv").reference("ash")
    Traceback (most recent call last):
    calibrant.errors.DataError: train.csv has no column 'ash'. Its columns are: ...
    """


class SpectrumError(DataError):
    """A fault in one row of an array, whose id only the caller knows; see `naming`."""

    def __init__(self, row: int, fault: str) -> None:
        super().__init__(f"Spectrum {row + 1} {fault}")
        self.row, self.fault = row, fault

    def __reduce__(self) -> tuple[type, tuple[int, str]]:
        return SpectrumError, (self.row, self.fault)  # So that it can come from another process.


@contextmanager
def naming(where: str, ids: Sequence[str]) -> Iterator[None]:
    """Give a `SpectrumError` in the enclosed work its file and its sample's id."""
    try:
        yield
    except SpectrumError as error:
        raise DataError(f"{where}: sample '{ids[error.row]}' {error.fault}") from error


class DataWarning(UserWarning):
    """The work went on, but the user should know something about the input.

    Examples
    --------
    To stop at every such warning:

    >>> import warnings
    >>> warnings.simplefilter("error", calibrant.DataWarning)
    """


def warn(message: str) -> None:
    """Issue a `DataWarning`; front ends show these on standard error or on the page."""
    if (collected := _collected.get()) is None:
        warnings.warn(message, DataWarning, stacklevel=3)
    elif message not in collected:
        collected.append(message)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Give a list that takes the warnings of the enclosed work, in place of issuing them.

    `warnings.catch_warnings` would also take those of other threads.
    """
    token = _collected.set(collected := list[str]())
    try:
        yield collected
    finally:
        _collected.reset(token)


def listing(names: Iterable[object], most: int = 8) -> str:
    """Join names for a message, cutting a long list short with its remaining count."""
    texts = [str(name) for name in names]
    shown = ", ".join(texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most} more"


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """Return "1 sample" or "3 samples"."""
    return f"{count} {singular if count == 1 else plural or singular + 's'}"
