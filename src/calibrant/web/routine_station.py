"""The routine at work: it judges dropped and watched scans, and knows what the screen is to say."""

import threading
import time
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from traceback import print_exc

from calibrant.errors import DataError, collecting_warnings
from calibrant.io.folders import is_system_file, may_hold_spectra, natural_key
from calibrant.io.replacing import remove_leftovers, staging
from calibrant.spectra import readable
from calibrant.tasks.predict.arrivals import Arrival, Arrivals
from calibrant.tasks.predict.log import sole_log
from calibrant.tasks.predict.scan_verdicts import Row, ScanVerdict, worst
from calibrant.tasks.predict.watcher import FileOutcome, Watcher
from calibrant.web.routine_setup import RoutineSetup
from calibrant.web.store import safe_name
from calibrant.web.uploads import Upload

_MOST_LISTED = 100
_RETRY_SECONDS = 0.5
_SILENT_SECONDS = 10


@dataclass(frozen=True)
class Announcement:
    """The worst verdict of the scans that came together."""

    verdict: ScanVerdict
    counts: Counter[str]
    notes: Sequence[str]
    made: float
    """By `time.monotonic`."""


@dataclass(frozen=True)
class ScreenState:
    """Of `announcement`, `reading` and `stopped`, at most one is set: the latest."""

    announcement: Announcement | None = None
    reading: str = ""
    """The name of a file that has no verdict yet."""
    stopped: bool = False
    trouble: str = ""
    """Why the watched folder's scans are not being judged."""
    ignored: str = ""
    logged: int = 0

    @property
    def version(self) -> str:
        made = self.announcement and self.announcement.made
        return str(
            hash((made, self.reading, self.stopped, self.trouble, self.ignored, self.logged))
        )


class Station:
    """One set of settings, with its log, from its start until it is closed."""

    def __init__(self, setup: RoutineSetup, watcher: Watcher, root: Path) -> None:
        self.setup, self.watcher, self.log_path = setup, watcher, setup.log_in(root)
        self.counts: Counter[str] = Counter()
        self.listed: deque[ScanVerdict] = deque(maxlen=_MOST_LISTED)
        """The latest results, the newest first."""
        self.writing = threading.Lock()
        """Held while the log may be growing."""
        self._announcement: Announcement | None = None
        self._withdrawn = 0.0
        """A verdict that has left the screen never returns, or it would pass for a new one."""
        self._trouble = "", 0.0
        self._arrivals: Arrivals | None = None
        self._dropped: list[tuple[str, float]] = []
        self._stop = threading.Event()
        with ExitStack() as held:
            self._log = held.enter_context(sole_log(self.log_path, watcher.header))
            remove_leftovers(self.log_path.parent)
            self._recall()
            self._held = held.pop_all()
        if setup.folder:
            threading.Thread(target=self._watch, daemon=True).start()

    def close(self) -> None:
        self._stop.set()
        with self.writing:
            self._held.close()

    def _list(self, verdicts: Sequence[ScanVerdict]) -> None:
        self.listed.extendleft(verdicts)
        self.counts.update(each.status for each in verdicts)

    def _recall(self) -> None:
        """List what the log holds. None of it is announced, since none of it is new."""
        try:
            judged = map(self.watcher.judge.verdict, self.watcher.logged_rows(self._log))
            unread = (
                ScanVerdict.unread(f, date, why) for date, why, f, _ in self._log.passed_over()
            )
            self._list(sorted([*judged, *unread], key=lambda each: each.date))
        except (KeyError, ValueError) as error:
            raise DataError(
                f"{self.log_path} was changed by another program. Move it elsewhere, and a new "
                "log is begun."
            ) from error

    def logged_rows(self) -> list[Row]:
        with self.writing:
            return list(self.watcher.logged_rows(self._log))

    def _trouble_now(self, arrivals: Arrivals | None) -> tuple[str, float]:
        """Return what hinders the watch, and since when. A lost drive may hang, and not refuse."""
        if (
            arrivals
            and not arrivals.waiting
            and time.monotonic() - arrivals.looked > _SILENT_SECONDS
        ):
            return f"The folder {self.setup.folder} does not answer.", arrivals.looked
        return self._trouble

    @property
    def state(self) -> ScreenState:
        # These are read before the announcement, which is made before a file stops waiting.
        waiting = arrivals.waiting if (arrivals := self._arrivals) else []
        unjudged = [*((each.path.name, each.since) for each in waiting), *self._dropped]
        name, noticed = max(unjudged, key=lambda each: each[1], default=("", 0.0))
        (trouble, since), last = self._trouble_now(arrivals), self._announcement
        made, ignored = last.made if last else 0.0, readable(arrivals.ignored) if arrivals else ""
        state = ScreenState(trouble=trouble, ignored=ignored, logged=self.counts.total())
        if (stopped := bool(trouble) and since >= made) or (name and noticed > made):
            self._withdrawn = made
            return replace(state, stopped=stopped, reading="" if stopped else readable(name))
        return replace(state, announcement=last if made > self._withdrawn else None)

    def _announce(self, verdicts: list[ScanVerdict], notes: list[str], noticed: float) -> None:
        counts = Counter[str](each.status for each in verdicts)
        # A scan that was already waiting must not hide the verdict that came just before its own.
        if (last := self._announcement) and noticed < last.made:
            verdicts, counts = [last.verdict, *verdicts], counts + last.counts
            notes = [*last.notes, *notes]
        shown = tuple(dict.fromkeys(notes))[:3]
        self._announcement = Announcement(worst(verdicts), counts, shown, time.monotonic())

    def _take(self, arrival: Arrival) -> tuple[FileOutcome | None, list[ScanVerdict], list[str]]:
        """Return what became of a file, its verdicts, and remarks on it."""
        with collecting_warnings() as said, self.writing:
            if self._stop.is_set():
                raise DataError("The settings were changed meanwhile. Drop the scan again.")
            try:
                file = self.watcher.take(arrival, self._log, again=not arrival.at_start)
            except OSError:
                raise
            except Exception:  # One odd file must not end the shift's watch.
                print_exc()
                now = datetime.now().isoformat(" ", "seconds")
                fault = "This is a fault in Calibrant. Scan the sample again."
                file = FileOutcome(readable(arrival.path.name), now, fault=fault, new=True)
            if file is None or (arrival.at_start and not file.new):
                return file, [], []
            verdicts = self.watcher.verdicts(file)
            self._list(verdicts if file.new else [])
        notes = [text.replace(str(arrival.path), file.name) for text in said]
        if not file.new:
            notes.insert(0, f"{file.name} has been here before, and is not logged again.")
        return file, verdicts, notes

    def drop(self, uploads: Sequence[Upload]) -> None:
        """Judge files that were dropped together. They are not kept: the log has their spectra."""
        self._dropped.append(own := (safe_name(uploads[0].name), time.monotonic()))
        verdicts, notes = [], []
        try:
            with staging(self.log_path.parent) as scratch:
                for path in _written(uploads, scratch):
                    _, found, said = self._take(Arrival.finished(path))
                    verdicts += found
                    notes += said
        except (OSError, DataError) as error:
            now, why = datetime.now().isoformat(" ", "seconds"), _why_not_logged(error)
            verdicts.append(ScanVerdict.unread(own[0], now, why))
        finally:
            if verdicts:
                self._announce(verdicts, notes, own[1])
            self._dropped.remove(own)

    def _set_trouble(self, text: str) -> None:
        if text != self._trouble[0]:
            self._trouble = text, time.monotonic()

    def _follow(self, arrivals: Arrivals) -> None:
        locked: dict[Path, tuple[int, int]] = {}
        for arrival in arrivals:
            try:
                file, verdicts, notes = self._take(arrival)
            except OSError as error:
                self._set_trouble(f"{_why_not_logged(error)} The scans wait until then.")
                continue
            self._set_trouble("")
            if verdicts and not (file and file.fault and locked.get(arrival.path) == arrival.stamp):
                self._announce(verdicts, notes, arrival.since)
            if file and file.locked:
                locked[arrival.path] = arrival.stamp
            elif file:
                arrivals.done(arrival)

    def _watch(self) -> None:
        folder = Path(self.setup.folder)
        while not self._stop.is_set():
            try:
                next(folder.iterdir(), None)
                self._set_trouble("")
                self._arrivals = Arrivals(folder, lambda _: False, self._stop, self.setup.left_out)
                self._follow(self._arrivals)
            except Exception as error:
                if not isinstance(error, OSError | DataError):
                    print_exc()
                self._set_trouble(
                    f"The folder {folder} cannot be read. Check that it is there, and that its "
                    "drive is connected. Watching goes on by itself once it is back."
                )
                self._arrivals = None
                self._stop.wait(_RETRY_SECONDS)


def _why_not_logged(error: OSError | DataError) -> str:
    if isinstance(error, DataError):
        return str(error)
    return (
        f"The log cannot be written: {error.strerror}. Close it if it is open in another program, "
        "and check the free space."
    )


def _written(uploads: Sequence[Upload], folder: Path) -> list[Path]:
    """Write uploads side by side, and return those that are to be judged."""
    paths = []
    for upload in uploads:
        if (path := folder / safe_name(upload.name)).exists():
            raise DataError(f"Two of the files are called {path.name}. Drop them one at a time.")
        with path.open("wb") as file:
            upload.copy_to(file)
        paths.append(path)
    paths.sort(key=lambda path: natural_key(path.name))
    # An ENVI header speaks for its data file, and the NIRscan's table for its binary twin.
    scans = {path.stem for path in paths if may_hold_spectra(path)}
    others = {p for p in paths if p.stem in scans or (scans and is_system_file(p.name))}
    return [path for path in paths if may_hold_spectra(path) or path not in others]
