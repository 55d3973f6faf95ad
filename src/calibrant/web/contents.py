"""What a model, a library or a method holds, in the words of the page."""

import math
import re
from pathlib import Path
from typing import Any

from calibrant.errors import counted, listing
from calibrant.io import model_file
from calibrant.report.page import number, setting
from calibrant.tasks.curve.method import Method
from calibrant.tasks.curve.method_file import load_method, stated
from calibrant.tasks.curve.saved import load_curves
from calibrant.tasks.identify import library_file

NOUNS = {
    "spectra": "data set",
    "table": "data set",
    "map": "plate map",
    "model": "model",
    "library": "library",
    "file": "method",
    "curves": "set of curves",
}
"""By the kind of input."""
DATA_KINDS = ("spectra", "table", "map")
JUDGING_KINDS = ("model", "library")
"""Those by which the routine screen can judge scans."""
KINDS_IN_USE = ("model", "library", "file")
"""One of each can be the one in use. Yesterday's curves are never preselected."""
_ABBREVIATION = re.compile(r"\b(?:qc|[lu]?loq|lod|rse|rsd|sd|cv)(?=s?\b)", re.IGNORECASE)


def _of_model(path: Path) -> dict[str, Any]:
    model = model_file.FORMAT.load(path)
    parts = [
        f"{each.target}, expected RMSEP {number(each.figures.expected_rmsep, 3)} {each.unit or ''}"
        for each in model.calibrations
    ]
    if classes := model.classification:
        parts.append(f"{classes.target}, expected accuracy {100 * classes.figures.accuracy:.1f} %")
    return {
        "content": "; ".join(map(str.strip, parts)),
        "checksum": model_file.FORMAT.checksum(model),
        "parent_checksum": model.provenance.parent or "",
        "units": {each.target: each.unit or "" for each in model.calibrations},
    }


def _of_library(path: Path) -> dict[str, Any]:
    library = library_file.FORMAT.load(path)
    content = f"{counted(len(library.names), 'material')}: {listing(library.names, 4)}"
    return {"content": content, "checksum": library_file.FORMAT.checksum(library)}


def _of_method(path: Path) -> dict[str, Any]:
    method = load_method(path)
    parts = [listing(method.analytes, 4)] if len(method.analytes) > 1 else []
    parts += [
        f"{name} {value}"
        for name in ("shape", "weights")
        if (value := getattr(method, name)) != "auto"
    ]
    parts += [method.unit, method.rules.name if method.rules else "no acceptance rules"]
    return {"content": "; ".join(filter(None, parts))}


def _of_curves(path: Path) -> dict[str, Any]:
    saved = load_curves(path)
    return {"content": f"{counted(len(saved.analytes), 'curve')} of {saved.response}"}


def _of_data(path: Path) -> dict[str, Any]:
    """Return what is known before data are read, which may need the user's options."""
    if path.is_dir():
        return {"content": counted(sum(1 for _ in path.iterdir()), "file")}
    return {"content": f"{math.ceil(path.stat().st_size / 1000)} kB"}


_READERS = {"model": _of_model, "library": _of_library, "file": _of_method, "curves": _of_curves}


def contents(kind: str, path: Path) -> dict[str, Any]:
    """Return the fields of an `Entry` that a file decides, or refuse one of another kind."""
    return _READERS.get(kind, _of_data)(path)


def method_settings(path: Path) -> dict[str, Any]:
    """Return the settings in which a method differs from the defaults."""
    usual = stated(Method())
    return {k: v for k, v in stated(load_method(path)).items() if v != usual.get(k)}


def _label(keyword: str) -> str:
    words = re.sub("_percent$", " (%)", keyword).replace("_", " ").capitalize()
    return _ABBREVIATION.sub(lambda found: found[0].upper(), words)


def settings_rows(settings: dict[str, Any]) -> list[tuple[str, str]]:
    """Return a method's settings for a table, with each of its rules in a row of its own."""
    rules = {f"rule: {k}": v for k, v in settings.get("rules", {}).items() if v is not False}
    own = {name: value for name, value in settings.items() if name not in ("rules", "table")}
    rows = (rules | own | settings.get("table", {})).items()
    return [(_label(name), setting(value)) for name, value in rows]
