"""A model: saving it, loading it, and predicting with it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self, TypeAlias

import numpy as np

from calibrant import axis as axes
from calibrant.errors import DataError, SpectrumError, listing, naming, warn
from calibrant.frozen import Array
from calibrant.inputs import tracks_inputs
from calibrant.io.account import target_named
from calibrant.io.model_file import (
    FORMAT,
    SAMPLE_COLUMN,
    ModelFile,
    Provenance,
    axis_fields,
    check_values,
    load_model,
    values_for,
)
from calibrant.io.output import Columns, PathLike
from calibrant.io.read import SpectraLike, as_spectra
from calibrant.models.calibration import Calibration, Estimate
from calibrant.models.classification import ClassEstimate, Classification
from calibrant.spectra import LARGEST_VALUE, Spectra
from calibrant.tasks.results import Rows

_FEWEST_IN_A_SET = 20
_DISTANCES = ("leverage", "residual", "neighbour")


@lru_cache(maxsize=1)
def _row_numbers(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(1, count + 1)))


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(Rows):
    """One row per spectrum: `sample`, then each target, its `_lower`, `_upper` and `_flags`.

    Examples
    --------
    >>> calibrant.predict("model.json", "test.csv")["fat"].shape
    (43,)
    """

    ids: tuple[str, ...]
    estimates: Mapping[str, Estimate]
    details: bool = False

    def columns(self) -> Columns:
        table: dict[str, Any] = {"sample": self.ids}
        for target, estimate in self.estimates.items():
            table[target] = estimate.value.copy()
            table[f"{target}_lower"] = estimate.lower
            table[f"{target}_upper"] = estimate.upper
            table[f"{target}_flags"] = estimate.flags
            if self.details:
                names = (f"{target}_{name}" for name in _DISTANCES)
                table.update(zip(names, estimate.distances.copy(), strict=True))
        return table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassPredictions(Predictions):
    """One row per spectrum: `sample`, the class, its `_probability` and `_flags`."""

    target: str
    classes: ClassEstimate

    def columns(self) -> Columns:
        target, found = self.target, self.classes
        table: dict[str, Any] = {
            "sample": self.ids,
            target: found.labels,
            f"{target}_probability": found.probabilities.max(axis=1),
            f"{target}_flags": found.flags,
        }
        if self.details:
            names = [*(f"probability_{name}" for name in found.names), *_DISTANCES]
            columns = np.vstack([found.probabilities.T, found.distances])
            table.update(zip((f"{target}_{name}" for name in names), columns, strict=True))
        return table


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Calibrations of one or more targets, or a model of classes. Index it by target.

    `targets` are their names, `axis` its channels, and `fingerprint` the checksum of its file.

    Examples
    --------
    >>> calibrant.load("model.json").predict("test.csv").save("predictions.csv")
    """

    content: ModelFile

    @classmethod
    def of(cls, calibrations: Sequence[Calibration], like: Spectra, provenance: Provenance) -> Self:
        """Assemble a model for spectra `like` these."""
        fields, spectrum = axis_fields(like), calibrations[0].typical_spectrum
        targets = {each.target for each in calibrations}
        content = ModelFile(
            provenance=provenance,
            **fields,
            check_spectrum=spectrum,
            check_values=check_values(calibrations, spectrum, fields["axis"]),
            calibrations=tuple(calibrations),
            other_columns=tuple(name for name in like.references if name not in targets),
        )
        return cls(content)

    @classmethod
    def of_classes(cls, classes: Classification, like: Spectra, provenance: Provenance) -> Self:
        fields, spectrum = axis_fields(like), classes.typical_spectrum
        content = ModelFile(
            provenance=provenance,
            **fields,
            check_spectrum=spectrum,
            check_values=classes.predict(spectrum[None], fields["axis"]).probabilities,
            calibrations=(),
            classification=classes,
        )
        return cls(content)

    @property
    def _parts(self) -> Sequence[Calibration | Classification]:
        content = self.content
        return (content.classification,) if content.classification else content.calibrations

    @property
    def axis(self) -> Array:
        return self.content.axis

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(each.target for each in self._parts)

    @cached_property
    def fingerprint(self) -> str:
        """The checksum that its file carries."""
        return FORMAT.checksum(self.content)

    @property
    def embeds_samples(self) -> bool:
        """True if calibration samples' reference values or approximate spectra can be recovered."""
        return any(each.embeds_samples for each in self.content.calibrations)

    def __getitem__(self, target: str) -> Calibration | Any:
        name = target_named(target, self.targets, "The model")
        return self._parts[self.targets.index(name)]

    def values_of(self, spectra: Spectra, resample: bool = False) -> Array:
        """Return the spectra's values on the model's axis, or refuse them naming both axes."""
        return values_for(self.content, spectra, "the model", resample)

    def sample_column(self, spectra: Spectra) -> str | None:
        """Return the column that named the calibration's samples, if `spectra` have it too."""
        from calibrant.crossval.samples import column_if_present

        return column_if_present(spectra, self.content.provenance.options.get(SAMPLE_COLUMN))

    @tracks_inputs
    def predict(
        self, data: SpectraLike, *, resample: bool = False, details: bool = False
    ) -> Predictions:
        """Predict each spectrum, with a 95 % interval and flags.

        `resample` interpolates spectra from another axis; `details` adds the distances behind
        the flags. A bare array's columns must be in the order of the calibration's data.
        """
        content = self.content
        if (values := self._ready(data)) is not None:
            spectra, ids = None, _row_numbers(len(values))
        else:
            spectra = as_spectra(data)
            values, ids = self.values_of(spectra, resample), spectra.ids
        try:
            if classes := content.classification:
                found = classes.predict(values, content.axis)
                return ClassPredictions(ids, {}, details, target=classes.target, classes=found)
            estimates = {c.target: c.predict(values, content.axis) for c in content.calibrations}
        except SpectrumError:
            with naming(spectra.name if spectra else "The data", ids):
                raise
        if len(values) >= _FEWEST_IN_A_SET:
            estimates = self._as_a_set(values, estimates)
        return Predictions(ids, estimates, details)

    def _as_a_set(self, values: Array, estimates: Mapping[str, Estimate]) -> dict[str, Estimate]:
        found = {
            each.target: each.as_a_set(estimates[each.target], values, self.axis)
            for each in self.content.calibrations
        }
        if places := [place for _, place in found.values() if place is not None]:
            place = f"{places[0]:.0f} {self.content.unit or ''}".rstrip()
            warn(
                f"Most of these spectra differ from the calibration's in the same way, most near "
                f"{place}, as after a change in moisture, temperature or instrument. Their values "
                "may share a bias: check some against the reference method."
            )
        return {target: estimate for target, (estimate, _) in found.items()}

    def _ready(self, data: SpectraLike) -> Array | None:
        """Return an array that can be predicted as it is; labelling it would double the time."""
        if type(data) is not np.ndarray or data.dtype != float:
            return None
        values = data[None] if data.ndim == 1 else data
        if values.shape[1:] != self.content.axis.shape or not values.size:
            return None
        # One pass finds NaN and huge values alike. `as_spectra` then names them.
        flat = values.ravel("K")
        return self.content.rising(values) if np.vdot(flat, flat) <= LARGEST_VALUE**2 else None

    @tracks_inputs
    def save(self, path: PathLike) -> None:
        """Write the model as one JSON file."""
        FORMAT.save(self.content, path)
        self.warn_of_samples("model file")

    def warn_of_samples(self, file: str) -> None:
        """Say so if a `file` that was written from this model holds calibration samples."""
        if self.embeds_samples:
            warn(
                f"The {file} holds the calibration samples' scores, from which their spectra "
                "and reference values can be approximated. Share it as you would the data."
            )

    def __repr__(self) -> str:
        parts = listing(f"{each.target}: {each}" for each in self._parts)
        return f"Model({parts}; {axes.describe(self.axis, self.content.unit)})"

    def _repr_html_(self) -> str | None:
        if self.content.classification:
            return None
        import pandas as pd

        rows = [
            {
                "Target": each.target,
                "Unit": each.unit or "",
                "Model": str(each),
                "Samples": each.figures.samples,
                "From": each.figures.lowest,
                "To": each.figures.highest,
                "RMSECV": each.figures.rmsecv,
                "Expected RMSEP": each.figures.expected_rmsep,
            }
            for each in self.content.calibrations
        ]
        return pd.DataFrame(rows).to_html(index=False, float_format="{:.4g}".format)


@tracks_inputs
def load(path: PathLike) -> Model:
    """Open a saved model. A damaged, foreign or newer file is refused.

    Parameters
    ----------
    path
        A model.json that `build`, `update`, `monitor` or `transfer` wrote.

    Returns
    -------
    Model

    Examples
    --------
    >>> calibrant.load("model.json").targets
    ('fat',)
    """
    return Model(load_model(path))


ModelLike: TypeAlias = Model | PathLike


def as_model(given: ModelLike, classes: bool = False) -> Model:
    """Return a model, opening it if it came as a file. It may be one of `classes` if so said."""
    model = load(given) if isinstance(given, str | os.PathLike) else given
    if not isinstance(model, Model):
        raise DataError("That is not a model. Give a model file, or the .model of a build.")
    if model.content.classification and not classes:
        raise DataError(
            f"The model of {listing(model.targets)} gives classes, and this needs a model of "
            "numbers. A model of classes can predict a table of spectra, and be validated."
        )
    return model
