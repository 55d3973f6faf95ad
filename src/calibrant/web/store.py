"""The files in the work folder. The page names one by its path there, as the command does."""

import os
import re
import shutil
import threading
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import count
from pathlib import Path
from typing import IO

from calibrant.errors import DataError
from calibrant.io.file_names import FORBIDDEN_CHARACTERS, names_device
from calibrant.web.contents import NOUNS
from calibrant.web.uploads import Upload

_MOST_NAME_BYTES = 200
_MOST_OFFERED_ALONE = 6
_TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet")
_STAMP = "%Y%m%d-%H%M%S"
_MADE: set[Path] = set()
"""A folder may be deleted within the second that names it."""
_FOLDER = re.compile(r"(files[/\\][\w-]+|runs[/\\][\w-]+[/\\]results)[/\\]")


def safe_name(uploaded: str) -> str:
    """Return a plain file name that resembles an uploaded one, and leads nowhere on any system.

    The resemblance matters: an ending tells the format, and a stem is often the sample's id.
    """
    name = re.split(r"[/\\]", unicodedata.normalize("NFC", uploaded))[-1]
    name = "".join(c if c.isprintable() and c not in FORBIDDEN_CHARACTERS else "_" for c in name)
    name = name.encode()[-_MOST_NAME_BYTES:].decode(errors="ignore").strip(" .")
    return f"_{name}" if not name or names_device(name) else name


def new_folder(parent: Path, prefix: str) -> Path:
    """Make a folder named by the time, so that no later one takes the name of a deleted one."""
    parent.mkdir(parents=True, exist_ok=True)
    name = f"{prefix}-{datetime.now():{_STAMP}}"
    for number in count(1):
        folder = parent / (name if number == 1 else f"{name}-{number}")
        if folder not in _MADE:
            _MADE.add(folder)
            with suppress(FileExistsError):
                folder.mkdir()
                break
    return folder


def moment(time: datetime) -> str:
    """Return "2 Jan 2027, 07:50"."""
    return f"{time.day} {time:%b %Y, %H:%M}"


def example_key(kind: str, file: str) -> str:
    """Return the path that an example's file, such as "tecator/train.csv", has as a `kind`."""
    return f"files/{kind}-example-{file}"


def names_in_folder(folder: Path) -> list[str]:
    """Return a folder's names, without the hidden files that other programs may leave there."""
    names = os.listdir(folder)  # noqa: PTH208 - Paths are slow by the ten thousand.
    return sorted(name for name in names if not name.startswith("."))


def _copy(path: Path, file: IO[bytes]) -> None:
    with path.open("rb") as source:
        shutil.copyfileobj(source, file)


def _offered_alone(names: list[str]) -> list[str]:
    """Return the files that are worth offering alone: among many, the few tables of a kind."""
    if len(names) <= _MOST_OFFERED_ALONE:
        return names
    endings = ["." + name.rpartition(".")[2].lower() for name in names]
    rare = {ending for ending in _TABLE_ENDINGS if endings.count(ending) <= _MOST_OFFERED_ALONE}
    offered = [name for name, ending in zip(names, endings, strict=True) if ending in rare]
    # Scans are mostly numbered, and a table among them is not.
    odd = [n for n in names if n.lower().endswith(_TABLE_ENDINGS) and not re.search(r"\d", n)]
    return sorted({*offered, *odd}) if len(odd) <= _MOST_OFFERED_ALONE else offered


@dataclass(frozen=True)
class Stored:
    """One upload, or one file of an example."""

    key: str
    kind: str
    name: str
    time: datetime
    example: bool = False
    files: list[str] = field(default_factory=list)
    """Their names, if it is a folder of several."""

    @property
    def offered_alone(self) -> list[str]:
        return _offered_alone(self.files)


class Store:
    """Uploads and examples, each in a folder of its own under files/."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._files = self.root / "files"
        self.successors: dict[str, str] = {}
        """The mended copies of uploads that are gone, which a page left open may still name."""
        self._folder_names: dict[str, str] = {}
        """What uploaded folders were called, by their paths. names.json then keeps it."""
        self.in_routine = ""
        """The path of the model or the library that the routine screen judges by."""
        self._complete = threading.Lock()
        """Held while files arrive or go, so that no thing is named after half of its files."""
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._files.mkdir(exist_ok=True)
        except OSError as error:
            raise DataError(
                f"Cannot keep work in {root}: {error.strerror}. Name another folder with --work."
            ) from error

    def _key(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def add(self, kind: str, files: Sequence[Upload]) -> str:
        """Keep an upload, and return the path of its one file, or of the folder of several."""
        names = [safe_name(upload.name) for upload in files]
        seen = set()
        for name in names:
            if name.casefold() in seen:
                raise DataError(f"Two of the files are called {name}. Rename one of them.")
            seen.add(name.casefold())
        writers = {name: each.copy_to for name, each in zip(names, files, strict=True)}
        tops = {upload.name.partition("/")[0] for upload in files}
        return self._keep(kind, writers, safe_name(*tops) if len(tops) == 1 else "")

    def _keep(
        self, kind: str, writers: Mapping[str, Callable[[IO[bytes]], object]], folder_name: str
    ) -> str:
        with self._complete:
            folder = new_folder(self._files, kind)
            self._folder_names[self._key(folder)] = folder_name
            try:
                for name, write in writers.items():
                    with (folder / name).open("xb") as file:
                        write(file)
            except OSError as error:
                shutil.rmtree(folder)
                raise DataError(f"Cannot keep the upload: {error.strerror}. Try again.") from error
        return self._key(folder.joinpath(*writers) if len(writers) == 1 else folder)

    def without(self, key: str, name: str) -> str:
        """Copy a folder but for one file, since what a run has used must never change."""
        folder = self.root / key
        names = (each for each in names_in_folder(folder) if each != name)
        writers = {each: partial(_copy, folder / each) for each in names}
        return self._keep("spectra", writers, self._folder_names.get(key, ""))

    def delete(self, key: str) -> None:
        path = self.root / key
        try:
            with self._complete:
                if path.is_dir():
                    shutil.rmtree(path)
                elif names_in_folder(path.parent) == [path.name]:
                    shutil.rmtree(path.parent)
                else:
                    path.unlink()
        except OSError as error:
            raise DataError(
                f"Cannot delete {path.name}: {error.strerror}. "
                "Close it if it is open in another program, and try again."
            ) from error

    def write_example(self, kind: str, file: str) -> None:
        from calibrant.tasks.example.run import write_example

        if not (path := self.root / example_key(kind, file)).exists():
            with self._complete:
                write_example(file.partition("/")[0], path.parent, force=True)

    def _stored_in(self, folder: Path) -> list[Stored]:
        kind, key, names = folder.name.partition("-")[0], self._key(folder), names_in_folder(folder)
        time = datetime.fromtimestamp(folder.stat().st_mtime)
        with suppress(ValueError):  # Copying a work folder changes its times, but not its names.
            named = datetime.strptime("-".join(folder.name.split("-")[1:3]), _STAMP)
            time = time if abs(time - named).total_seconds() < 2 else named
        time = time.astimezone()
        if example := folder.name.partition("-example-")[2]:
            tables = (name for name in names if name.endswith(".csv"))
            return [Stored(f"{key}/{n}", kind, f"{example}/{n}", time, True) for n in tables]
        if len(names) > 1:
            name = self._folder_names.get(key) or f"{names[0]} and {len(names) - 1} more"
            return [Stored(key, kind, name, time, files=names)]
        return [Stored(f"{key}/{name}", kind, name, time) for name in names]

    def all(self) -> list[Stored]:
        """Return the uploads and the examples' files, newest first."""
        with self._complete:
            folders = (folder for kind in NOUNS for folder in self._files.glob(f"{kind}-*/"))
            found = [stored for folder in folders for stored in self._stored_in(folder)]
        return sorted(found, key=lambda stored: stored.time, reverse=True)

    def plain(self, message: str) -> str:
        """Return a message with files called by their names alone, as the user knows them."""
        message = _FOLDER.sub("", message.replace(f"{self.root}{os.sep}", ""))
        return re.sub(r"files[/\\]spectra-[\d-]+", "The folder", message)
