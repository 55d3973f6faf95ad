"""`calibrant predict`, and its form on the page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import calibrant
from calibrant.errors import DataError
from calibrant.io.options import ReadingOptions
from calibrant.options import option, options_of, with_flags
from calibrant.tasks.declaration import TECATOR, Command, Example, TaskForm
from calibrant.tasks.predict.options import PredictOptions, RoutineOptions
from calibrant.tasks.shared_options import scheduler_option, spectra_option

if TYPE_CHECKING:
    from calibrant.io.read import Reader
    from calibrant.spectra import Spectra
    from calibrant.tasks.model import Model
    from calibrant.tasks.results import Outcome, Rows


@dataclass(frozen=True, eq=False, repr=False)
class _OtherSources:
    """What only the command takes."""

    data: Sequence[Path] = spectra_option(label="New spectra", default=(), metavar="DATA...")
    watch: Path | None = option(
        "In place of DATA: predict each scan that is saved in this folder, until Ctrl+C. "
        "`out` is then a log, which a later run continues.",
        default=None,
        kind="file",
        metavar="FOLDER",
    )
    maps: Path | None = option(
        "Write maps of an ENVI cube, not a table.", default=None, kind="output folder"
    )
    scheduler: str | None = scheduler_option(default=None)


def _reading(reader: "Reader") -> dict[str, Any]:
    return {each.name: getattr(reader.options, each.name) for each in fields(ReadingOptions)}


def _resampled(reader: "Reader", data: Sequence[Path], model: "Model") -> "Spectra":
    """Read each file straight onto the model's axis, as a plain prediction does."""
    like: dict[str, Any] = {"axis": model.axis, "unit": model.content.unit}
    parts = reader.chunks(data, own_axes=True)
    return reader.joined(replace(s, values=model.values_of(s, True), **like) for s in parts)


def _watched(
    reader: "Reader", model: Path, folder: Path, log: Path | None, given: dict[str, Any]
) -> Iterator["Rows"]:
    from calibrant.tasks.predict.other_options import WatchOptions
    from calibrant.tasks.predict.run_watch import watching

    if extra := given.keys() - {each.name for each in fields(RoutineOptions)}:
        raise DataError(f"`{min(extra)}` does not go with `watch`. Leave one out.")
    options = WatchOptions(model, folder, log, **(_reading(reader) | given))
    return watching(options, lambda fault: with_flags(fault, options_of(WatchOptions)))


def _run(reader: "Reader", model: Path, **given: Any) -> "Outcome | Rows | Iterator[Any]":
    if folder := given.pop("watch", None):
        return _watched(reader, model, folder, given.pop("out", None), given)
    data, scheduler = given.pop("data", ()), given.pop("scheduler", None)
    if not data:
        raise DataError("Give the spectra to predict after the model, or a folder with `watch`.")
    if given.pop("maps", None):
        if len(data) > 1:
            raise DataError("`maps` takes one cube. Give each its own run.")
        if extra := given.keys() - {"resample"}:
            raise DataError(f"`maps` takes one cube, and no `{min(extra)}`.")
        return calibrant.predict_maps(model, data[0], scheduler=scheduler, **_reading(reader))
    if scheduler is not None:
        raise DataError("`scheduler` is for cubes. Add `maps`, or leave it out.")
    from calibrant.tasks.model import as_model
    from calibrant.tasks.predict.predictor import Predictor

    options, opened = PredictOptions(model, data, **given), as_model(model, classes=True)
    if options.is_routine:
        own_axes = reader.resample and opened.content.has_axis and options.library is None
        spectra = _resampled(reader, data, opened) if own_axes else reader.spectra(data)
        return calibrant.predict(opened, spectra, **given)
    predictor = Predictor(opened, options)
    # Resampling takes each file straight onto the model's axis, not first onto another file's.
    parts = map(predictor.accounted, reader.chunks(data, own_axes=reader.resample))
    return (predictor.predict(part).columns() for part in parts)


COMMAND = Command(
    help="""Predict new spectra, with 95 % intervals and flags.

    A flag says why a value is in doubt; the flags column is empty when there is none. The exit
    status is 3 if a result fails its --spec.

    Example:
      calibrant predict results/model.json new.csv --out predictions.xlsx
      calibrant predict results/model.json new.csv --average --spec fat=9:11 --round
      calibrant predict results/model.json --watch scans --out log.csv
      calibrant predict results/model.json cube.hdr --maps maps
    """,
    options=[PredictOptions, _OtherSources],
    run=_run,
    writes="table",
    logs_with="watch",
    forms=[
        TaskForm(
            name="predict",
            menu="Calibrate spectra",
            title="Predict",
            purpose="Apply a model to new spectra. Each value gets an interval and a pass or "
            "doubt mark.",
            button="Predict",
            shown=["model", "data", "average", "spec"],
            without=["references", "references_sheet", "scheduler", "watch"],
            required=["data"],
            table="predictions.csv",
            examples=[Example(TECATOR, {"data": "tecator/test.csv"})],
        )
    ],
)
