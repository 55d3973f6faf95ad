"""The forms in which workflows take names and models."""

import os
from collections.abc import Collection
from typing import TYPE_CHECKING, TypeAlias

from calibrant.errors import DataError

if TYPE_CHECKING:
    from calibrant.io.output import PathLike
    from calibrant.workflows.model import Model

ModelLike: TypeAlias = "Model | PathLike"


def as_names(given: str | Collection[str]) -> list[str]:
    """Return one name, or several, as a list."""
    return [given] if isinstance(given, str) else list(given)


def as_model(given: ModelLike) -> "Model":
    """Return a model, opening it if it came as a file."""
    from calibrant.workflows.model import Model, load

    if isinstance(given, str | os.PathLike):
        return load(given)
    if not isinstance(given, Model):
        raise DataError("That is not a model. Give a model file, or the .model of a build.")
    return given
