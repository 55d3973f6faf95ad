"""`calibrant.watch`."""

from collections.abc import Generator
from dataclasses import fields, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from calibrant.errors import DataError, warn
from calibrant.inputs import recording
from calibrant.io.options import ReadingOptions
from calibrant.io.read import Reader, SpectraOptions
from calibrant.io.source import source_of
from calibrant.models.copies import fingerprints
from calibrant.options import takes
from calibrant.spectra import Spectra, readable
from calibrant.tasks.derived import template
from calibrant.tasks.model import as_model
from calibrant.tasks.predict.arrivals import Arrival, Arrivals
from calibrant.tasks.predict.log import CHECKSUM_LENGTH, Log, passed_over_beside, sole_log
from calibrant.tasks.predict.other_options import WatchOptions
from calibrant.tasks.predict.predictor import Predictor
from calibrant.tasks.predict.routine import Routine, RoutineResults

_ORIGIN = ("model", "file", "file_checksum", "scan_checksum")


def _date(arrival: Arrival) -> str:
    return datetime.fromtimestamp(arrival.stamp[0] // 10**9).isoformat(" ")


class _Watcher:
    def __init__(self, options: WatchOptions) -> None:
        self.options, self.model = options, as_model(options.model)
        self.routine = Routine(self.model, options)
        self.predictor = Predictor(self.model, options)
        reading = {each.name: getattr(options, each.name) for each in fields(ReadingOptions)}
        self.reading = SpectraOptions(**reading)
        unit = f" {self.model.content.unit}" if self.model.content.unit else ""
        self.channels = [f"{position:.12g}{unit}" for position in self.model.axis]

    @property
    def header(self) -> list[str]:
        check = self.model.predict(template(self.model), details=self.options.details)
        sample, *results = self.routine.results(check.columns()).table
        return [sample, "date", *results, *self.channels, *_ORIGIN]

    def _read(self, path: Path) -> Spectra:
        # A watch may last for months, and must not gather the names of all its files.
        with recording(set()):
            spectra = Reader(self.reading).spectra(path)
        return self.predictor.accounted(spectra)

    def results(self, arrival: Arrival, checksum: str, log: Log) -> RoutineResults | None:
        """Predict and log those scans of a file that are not in the log."""
        name = readable(arrival.path.name)
        spectra = self._read(arrival.path)
        scans = fingerprints(spectra.values)
        if not (rows := log.new_rows(name, scans)):
            return None
        spectra = spectra.take(rows)
        found = self.routine.results(self.predictor.predict(spectra).columns())
        values = self.model.values_of(spectra, self.options.resample)
        if arrival.changed:
            return None
        table: dict[str, Any] = {"sample": found.ids, "date": [_date(arrival)] * len(rows)}
        table |= found.table
        same = [[each] * len(rows) for each in (self.model.fingerprint, name, checksum)]
        origin = dict(zip(_ORIGIN, [*same, [scans[row] for row in rows]], strict=True))
        log.add(table | dict(zip(self.channels, values.T, strict=True)) | origin)
        return replace(found, table=table | {"file": origin["file"]})

    def take(self, arrival: Arrival, arrivals: Arrivals, log: Log) -> RoutineResults | None:
        """Deal with a file. One that is not `done` afterwards will be offered again."""
        name, checksum, found = readable(arrival.path.name), "0" * CHECKSUM_LENGTH, None
        try:
            with recording(set()):
                checksum = source_of(arrival.path).sha256[:CHECKSUM_LENGTH]
            if not log.has_all_of(name, checksum):
                found = self.results(arrival, checksum, log)
        except DataError as error:
            if arrival.changed or not arrival.overdue:
                return None
            if log.pass_over(_date(arrival), str(error), name, checksum):
                warn(f"{name} is passed over. {error}")
            if isinstance(error.__cause__, OSError):  # It is locked, and may be released unchanged.
                return None
        arrivals.done(arrival)
        return found


@takes(WatchOptions)
def watch(options: WatchOptions) -> Generator[RoutineResults]:
    """Predict each file of spectra in a folder, and each that is saved there from now on.

    A file is read once it is complete. One that cannot be predicted is named in a warning and in
    a table beside the log. A watch on an existing log goes on where the last one stopped.

    Returns
    -------
    Generator[RoutineResults]
        The new results of each file, once they are in the log.

    Examples
    --------
    >>> calibrant.convert("test.csv").save("scans/today.csv")
    >>> len(next(calibrant.watch("model.json", "scans", "log.csv")))
    43
    """
    folder, watcher = Path(options.folder), _Watcher(options)
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder. Give the one that the instrument saves to.")
    path = None if options.log is None else Path(options.log)
    ours = {each.resolve() for each in (path, passed_over_beside(path))} if path else set()
    arrivals = Arrivals(folder, lambda file: file.resolve() in ours, options.stop)
    with sole_log(path, watcher.header) as log:
        for arrival in arrivals:
            try:
                found = watcher.take(arrival, arrivals, log)
            except PermissionError as error:  # As on Windows, while a spreadsheet shows the log.
                warn(f"Cannot add to {error.filename}. Close it; the results wait until then.")
                continue
            if found:
                yield found
