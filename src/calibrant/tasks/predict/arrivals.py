"""The files that arrive in a folder, each once its writer has finished."""

import math
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from calibrant.errors import DataError
from calibrant.io.folders import is_system_file, may_hold_spectra

SETTLED = 0.2
"""Seconds for which a file must stay unchanged before it is read."""
PATIENCE = 3.0
"""The same, for a file that looks unfinished or cannot be read."""
_LOOK_AGAIN = 2.0
"""Seconds between listings of the folder, since network drives may send no events."""
_DECIMALS = re.compile(rb"[.,][\dEe+-]*")


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _listing(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208 - Paths are slow by the ten thousand.
    except OSError as error:
        raise DataError(
            f"Cannot watch {folder}: {error.strerror}. Start again once the folder is there; "
            "no result is lost."
        ) from error


def stamps_in(folder: Path) -> dict[str, tuple[int, int]]:
    """Return the state of each file that a folder holds now, for `Arrivals` to leave out."""
    return {name: stamp for name in _listing(folder) if (stamp := _stamp(folder / name))}


def _open_for_writing(descriptor: int) -> bool:
    """Linux refuses a read lease on such a file. Windows programs usually lock theirs."""
    if sys.platform != "linux":
        return False
    import fcntl
    import signal

    try:
        # A writer that meets the lease sends a signal, and the usual one would end this process.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:  # Any other error: another user's file, or a drive without leases.
        return isinstance(error, BlockingIOError)
    fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    return False


def _ends_in_short_number(end: bytes) -> bool:
    """Say whether a text may stop within a number, which a reader would take as it stands."""
    if end[-1:] not in b"0123456789.,+-Ee":
        return False
    decimals = _DECIMALS.findall(end)[-8:]
    return not (decimals and end.endswith(decimals[-1])) or any(
        len(each) > len(decimals[-1]) for each in decimals
    )


@dataclass
class Arrival:
    """One state of a file."""

    path: Path
    stamp: tuple[int, int]
    since: float
    due: float
    """When to look at it next."""
    in_use: bool = False
    at_start: bool = False
    """True if it was there, as it is, when the watch began."""

    @classmethod
    def finished(cls, path: Path) -> "Arrival":
        """Return a file that is known to be whole, so that a fault in it counts at once."""
        return cls(path, _stamp(path) or (0, 0), -math.inf, -math.inf)

    @property
    def changed(self) -> bool:
        return _stamp(self.path) != self.stamp

    @property
    def overdue(self) -> bool:
        """True if a fault in it can no longer be put down to its being unfinished."""
        return not self.in_use and time.monotonic() - self.since >= PATIENCE

    def looks_finished(self) -> bool:
        try:
            with self.path.open("rb") as file:
                self.in_use = _open_for_writing(file.fileno())
                file.seek(max(0, self.stamp[1] - 400))
                end = file.read(400)
        except OSError:
            return self.overdue
        if self.in_use:  # Some programs keep a table open all day, and add whole lines to it.
            return end.endswith(b"\n") and b"\0" not in end
        return self.overdue or not _ends_in_short_number(end.rstrip(b"\0"))


class Arrivals:
    """Iterate over it for each finished file, old or new, the oldest first.

    A file is offered again until it is `done`, and after that whenever it changes.
    """

    def __init__(
        self,
        folder: Path,
        is_ours: Callable[[Path], bool],
        stop: threading.Event | None,
        left_out: Mapping[str, tuple[int, int]] | None = None,
    ) -> None:
        self.folder, self._is_ours, self._stop = folder, is_ours, stop
        self._waiting: dict[str, Arrival] = {}
        self._done = dict(left_out or {})
        self.looked = time.monotonic()
        """When the folder last answered."""
        self.ignored = ""
        """What has appeared since the last scan, and is not a file of spectra."""

    @property
    def waiting(self) -> list[Arrival]:
        """The files that were noticed and are not yet `done`. Another thread may ask."""
        return list(self._waiting.values())

    def done(self, arrival: Arrival) -> None:
        self._done[arrival.path.name] = self._waiting.pop(arrival.path.name).stamp

    def _is_wanted(self, path: Path) -> bool:
        try:
            return path.is_file() and may_hold_spectra(path) and not self._is_ours(path)
        except (DataError, OSError):  # It is locked; the next listing finds it again.
            return False

    def _note(self, name: str, at_start: bool = False) -> None:
        path, now = self.folder / name, time.monotonic()
        if (stamp := _stamp(path)) is None:
            self._waiting.pop(name, None)
        elif name in self._waiting:
            if self._waiting[name].stamp != stamp:
                self._waiting[name] = Arrival(path, stamp, now, now + SETTLED)
        elif self._done.get(name) != stamp and self._is_wanted(path):
            self._waiting[name] = Arrival(path, stamp, now, now + SETTLED, at_start=at_start)

    def _note_ignored(self, changed: set[str]) -> None:
        if changed & self._waiting.keys():
            self.ignored = ""
        elif changed:
            others = (n for n in {*changed, self.ignored} if n and n not in self._done)
            there = (n for n in others if not is_system_file(n) and (self.folder / n).exists())
            self.ignored = min(there, default="")

    def _ready(self, start: float) -> Iterator[Arrival]:
        now = time.monotonic()
        for arrival in self._waiting.values():
            if arrival.since >= start:  # Files found together fall due together, and so in order.
                arrival.due = now + SETTLED
        for arrival in sorted(self._waiting.values(), key=lambda each: (each.stamp[0], each.path)):
            if self._stop and self._stop.is_set():
                return
            if arrival.changed:
                self._note(arrival.path.name)
            elif arrival.due <= now:
                arrival.due = time.monotonic() + SETTLED
                if arrival.looks_finished():
                    yield arrival

    def __iter__(self) -> Iterator[Arrival]:
        from watchfiles import watch

        next_listing = 0.0
        for events in watch(
            self.folder,
            watch_filter=None,
            debounce=100,
            step=25,
            rust_timeout=50,
            yield_on_timeout=True,
            stop_event=self._stop,
            recursive=False,
        ):
            start, changed = time.monotonic(), {Path(path).name for _, path in events}
            for name in changed.union(_listing(self.folder) if start >= next_listing else ()):
                self._note(name, at_start=not next_listing and name not in changed)
            self._note_ignored(changed)
            if start >= next_listing:  # A very large folder is listed less often.
                next_listing = start + max(_LOOK_AGAIN, 20 * (time.monotonic() - start))
            self.looked = time.monotonic()
            yield from self._ready(start)
