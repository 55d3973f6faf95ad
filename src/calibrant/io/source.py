"""Opening a user's file, and its SHA-256."""

import hashlib
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from calibrant.errors import DataError
from calibrant.inputs import note_input
from calibrant.io.options import MOST_FILE_BYTES, check_limit
from calibrant.spectra import Source

_FIRST_BYTES = 1024
_WORTH_A_THREAD = 1 << 20
_BLOCK_BYTES = 1 << 22
"""Large, because after each block the hashing thread must wait for the interpreter's lock."""


class NoSpectraError(DataError):
    """A file holds something else than spectra. In a folder, it is passed over."""


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Note a file as an input, and turn the system's refusal to read it into a message."""
    note_input(path)
    try:
        yield
    except OSError as error:
        raise DataError(
            f"Cannot read {path}: {error.strerror or error}. "
            "Check the name, and close the file if it is open in another program."
        ) from error


def first_bytes(path: Path) -> bytes:
    """Return the start of a file, by which its format is known."""
    with opening(path):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise DataError(f"{path} is a folder or a stream. Give the name of a saved file.")
        check_limit(str(path), status.st_size, MOST_FILE_BYTES, "bytes")
        with path.open("rb") as file:
            return file.read(_FIRST_BYTES)


def source_of(path: Path, stop: threading.Event | None = None) -> Source:
    """Return a file's name and SHA-256. Unlike `hashlib.file_digest`, it can be stopped."""
    digest = hashlib.sha256()
    with opening(path), path.open("rb", buffering=0) as file:
        block = memoryview(bytearray(min(path.stat().st_size, _BLOCK_BYTES)))
        while not (stop and stop.is_set()) and (size := file.readinto(block)):
            digest.update(block[:size])
    return Source(name=path.name, sha256=digest.hexdigest())


@contextmanager
def hashing(path: Path) -> Iterator[Callable[[], Source]]:
    """Give a way to get `source_of`, which for a large file is worked out meanwhile."""
    if path.stat().st_size < _WORTH_A_THREAD:
        yield lambda: source_of(path)
        return
    stop, found = threading.Event(), list[Source]()

    def work() -> None:
        with suppress(DataError):  # `result` then meets the same error.
            found.append(source_of(path, stop))

    def result() -> Source:
        thread.join()
        return found[0] if found else source_of(path)

    (thread := threading.Thread(target=work)).start()
    try:
        yield result
    finally:
        stop.set()
        thread.join()


@contextmanager
def library_errors(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into a message that names the file."""
    try:
        yield
    except (DataError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # A panic in compiled code is not an Exception.
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise DataError(
            f"{path} cannot be read as {kind}: it is damaged, cut short or of an unknown variant "
            f"({cause}). Copy or export it again."
        ) from error
