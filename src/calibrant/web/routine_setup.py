"""What the routine screen is set to, as the work folder keeps it under routine/."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from calibrant.errors import DataError
from calibrant.frozen import Record
from calibrant.io.document import Format
from calibrant.io.options import ReadingOptions
from calibrant.specification import Specification
from calibrant.tasks.identify.library import load_library
from calibrant.tasks.model import load
from calibrant.tasks.predict.judges import MaterialJudge, model_judge
from calibrant.tasks.predict.options import RoutineOptions
from calibrant.tasks.predict.watcher import Watcher


class RoutineSetup(Record, frozen=True, kw_only=True):
    """The settings of the routine screen."""

    thing: str
    """The path of the model or the library in the work folder."""
    name: str
    """What that was called at the time."""
    thing_checksum: str
    started: datetime
    specifications: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)
    """LOW:HIGH, by the result's name."""
    dry_basis: str = ""
    claimed: str = ""
    """The class or the material that each scan should be."""
    reading: dict[str, str | int | bool] = {}  # noqa: RUF012
    """How the instrument's files are read, by the options' keywords."""
    folder: str = ""
    """The watched folder; empty if scans are only dropped."""
    left_out: dict[str, tuple[int, int]] = {}  # noqa: RUF012
    """The files that it held at the start, each with its time in ns and its size."""

    @property
    def wanted(self) -> str:
        """The claim or the specifications, in words."""
        limits = (f"{name} {Specification.parse(t)}" for name, t in self.specifications.items())
        return self.claimed or "; ".join(limits)

    @property
    def log_name(self) -> str:
        """Settings that judge alike share a log, so one log never mixes two sets of limits."""
        judging = (
            self.thing_checksum,
            self.specifications,
            self.dry_basis,
            self.claimed,
            self.reading,
        )
        return hashlib.sha256(msgspec.json.encode(judging, order="sorted")).hexdigest()[:12]

    def log_in(self, root: Path) -> Path:
        return root / "routine" / self.log_name / "log.csv"

    def watcher(self, root: Path, kind: str, worded: Callable[[str], str]) -> Watcher:
        """Open the model or the library. A fault in the settings shows here."""
        given: dict[str, Any] = self.reading
        reading, path = ReadingOptions(**given), root / self.thing
        if kind == "library":
            judge = MaterialJudge(load_library(path), self.claimed, reading.resample)
            return Watcher(judge, reading, worded)
        options = RoutineOptions(
            spec=self.specifications, dry_basis=self.dry_basis or None, resample=reading.resample
        )
        return Watcher(model_judge(load(path), options, self.claimed), reading, worded)


FORMAT = Format("routine", 1, RoutineSetup)


def _current(root: Path) -> Path:
    return root / "routine" / "current.json"


def current_setup(root: Path) -> RoutineSetup | None:
    return FORMAT.load(_current(root)) if _current(root).exists() else None


def keep_setup(root: Path, setup: RoutineSetup | None) -> None:
    """Make these the settings that a restart finds, and keep them beside their log too."""
    if setup is None:
        _current(root).unlink(missing_ok=True)
        return
    FORMAT.save(replace(setup, left_out={}), setup.log_in(root).with_name("settings.json"))
    FORMAT.save(setup, _current(root))


def earlier_setups(root: Path) -> list[RoutineSetup]:
    """Return the settings of each log, the last used first."""
    found = []
    for path in root.glob("routine/*/settings.json"):
        with suppress(DataError):
            found.append(FORMAT.load(path))
    return sorted(found, key=lambda setup: setup.started, reverse=True)


def watchable(typed: str, root: Path) -> Path:
    """Return the folder that the user has named, or say why it cannot be watched."""
    # Explorer's "Copy as path" adds quotation marks.
    text = typed.strip().strip('"')
    try:
        folder = Path(text).expanduser()
        if not folder.is_absolute():
            raise DataError("Give the folder's whole path, as your file manager shows it.")
        if not folder.is_dir():
            raise DataError(f"There is no folder {text}. Check its path, and connect its drive.")
        if folder.resolve().is_relative_to(root):
            raise DataError("That is within Calibrant's work folder. Give the instrument's folder.")
    except DataError:
        raise
    except (OSError, RuntimeError, ValueError) as error:
        raise DataError(f"Cannot open that folder ({error}). Check its path.") from error
    return folder
