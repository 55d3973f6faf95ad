"""The forms in which workflows take names, models and spectra."""

import os
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, TypeAlias

from calibrant.errors import DataError

if TYPE_CHECKING:
    from calibrant.frozen import Array
    from calibrant.io.library_file import LibraryFile
    from calibrant.io.model_file import ModelFile
    from calibrant.io.output import PathLike
    from calibrant.spectra import Spectra
    from calibrant.workflows.model import Model

ModelLike: TypeAlias = "Model | PathLike"

_MISSING = ("None", "nan", "<NA>", "NaT")


def as_names(given: str | Collection[str]) -> list[str]:
    """Return one name, or several, as a list."""
    return [given] if isinstance(given, str) else [str(name) for name in given]


def in_order_of(frame: Any, values: Any) -> Any:
    """Return pandas `values` in the row order of a `frame` that has the same labels."""
    if not (hasattr(frame, "iloc") and hasattr(values, "iloc")) or values.index.equals(frame.index):
        return values
    same = values.index.is_unique and set(values.index) == set(frame.index)
    return values.loc[frame.index] if same else values


def as_labels(given: Any, data: Any = None) -> tuple[str, ...]:
    """Return one text for each row of `data`, empty where the label is missing."""
    given = in_order_of(data, given)
    cells = given.to_numpy(object).ravel() if hasattr(given, "iloc") else given
    return tuple(
        "" if not isinstance(cell, str) and str(cell) in _MISSING else str(cell)
        for cell in (cells.ravel() if hasattr(cells, "ravel") else cells)
    )


def as_model(given: ModelLike) -> "Model":
    """Return a model, opening it if it came as a file."""
    from calibrant.workflows.model import Model, load

    if isinstance(given, str | os.PathLike):
        return load(given)
    if not isinstance(given, Model):
        raise DataError("That is not a model. Give a model file, or the .model of a build.")
    return given


def values_for(
    saved: "ModelFile | LibraryFile", spectra: "Spectra", owner: str, resample: bool
) -> "Array":
    """Return the spectra's values on a saved file's axis, or refuse them naming both axes."""
    if spectra.axis.size == saved.axis.size and not (saved.has_axis and spectra.has_axis):
        return saved.rising(spectra.values)
    return spectra.on_axis(saved.axis, saved.unit, saved.signal, owner=owner, resample=resample)
