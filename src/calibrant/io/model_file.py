"""The model file."""

from typing import Any

import numpy as np

from calibrant.errors import DataError
from calibrant.frozen import Array, Record
from calibrant.io.document import Format
from calibrant.io.output import PathLike
from calibrant.models.calibration import Calibration
from calibrant.spectra import Source
from calibrant.version import VERSION


class Provenance(Record, frozen=True, kw_only=True):
    """Where a model came from."""

    version: str = VERSION
    made_by: str = "build"
    inputs: tuple[Source, ...] = ()
    options: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)
    parent: str | None = None
    """The `Model.fingerprint` of the model that this one corrects or transfers."""


class ModelFile(Record, frozen=True, kw_only=True):
    """Calibrations of one or more targets, for spectra on one rising axis."""

    provenance: Provenance
    axis: Array
    unit: str | None = None
    signal: str | None = None
    has_axis: bool = True
    """False if built from a bare array, so that only the number of channels can be checked."""
    descending: bool = False
    """True if the calibration's data ran from high to low, as a bare array then must."""
    check_spectrum: Array
    check_values: Array
    """(targets, 2): the value and half-width that `check_spectrum` must give on loading."""
    calibrations: tuple[Calibration, ...]


FORMAT = Format("model", 1, ModelFile)


def check_values(calibrations: tuple[Calibration, ...], spectrum: Array, axis: Array) -> Array:
    estimates = [calibration.predict(spectrum[None], axis) for calibration in calibrations]
    return np.array([(estimate.value[0], estimate.half_width[0]) for estimate in estimates])


def load_model(path: PathLike) -> ModelFile:
    """Return a model file's content, once it has reproduced its check prediction."""
    model = FORMAT.load(path)
    try:
        with np.errstate(all="ignore"):
            found = check_values(model.calibrations, model.check_spectrum, model.axis)
        agrees = np.all(
            np.abs(found - model.check_values) <= 1e-4 * found[:, 1:] + 1e-9 * abs(found)
        )
    except (ArithmeticError, AssertionError, DataError, IndexError, ValueError) as error:
        raise FORMAT.damaged(path, "its parts do not fit together") from error
    if not agrees:
        raise FORMAT.damaged(path, "its check spectrum does not give the recorded prediction")
    return model
