"""The example data sets."""

import filecmp
import shutil
from collections.abc import Mapping
from importlib import import_module, resources
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from calibrant.errors import DataError
from calibrant.io.output import PathLike, whole_folder
from calibrant.spectra import Spectra
from calibrant.tasks.convert.run import convert
from calibrant.tasks.results import Listing

SHIPPED = ("tecator", "curve")
SIMULATED = ("sugars", "materials", "instruments", "methods")
"""Each names a module of this folder, and the generator in it."""


def _simulate(name: str) -> Mapping[str, Spectra | list[dict[str, Any]]]:
    sets = getattr(import_module(f"{__package__}.{name}"), name)()
    return sets if isinstance(sets, Mapping) else dict(zip(("train", "test"), sets, strict=True))


def _write_files(name: str, folder: Path) -> None:
    if name in SHIPPED:
        with resources.as_file(resources.files("calibrant") / "examples") as shipped:
            for file in (shipped / name).iterdir():
                shutil.copyfile(file, folder / file.name)
        return
    for stem, data in _simulate(name).items():
        table = convert(data) if isinstance(data, Spectra) else Listing.of(data)
        table.save(folder / f"{stem}.csv")
    note = f"The '{name}' example is simulated. No real sample was measured.\n"
    (folder / "SIMULATED.txt").write_text(note, encoding="utf-8")


def write_example(name: str, folder: PathLike, *, force: bool = False) -> list[Path]:
    """Write an example's files into `folder`, unless they are there, and return their paths."""
    if name not in (names := (*SHIPPED, *SIMULATED)):
        raise DataError(f"There is no example '{name}'. Choose from {', '.join(names)}.")
    with TemporaryDirectory() as fresh:
        _write_files(name, Path(fresh))
        files = sorted(file.name for file in Path(fresh).iterdir())
        unchanged, _, _ = filecmp.cmpfiles(fresh, folder, files, shallow=False)
        if unchanged != files:
            with whole_folder(folder, force) as scratch:
                for file in files:
                    shutil.copyfile(Path(fresh, file), scratch / file)
    return [Path(folder) / file for file in files]
