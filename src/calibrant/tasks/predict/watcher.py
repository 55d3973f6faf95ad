"""From a file that has arrived to its results in a log, for `watch` and the routine screen."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from calibrant.errors import DataError
from calibrant.inputs import recording
from calibrant.io.model_file import values_for
from calibrant.io.options import ReadingOptions
from calibrant.io.read import Reader, SpectraOptions
from calibrant.io.source import source_of
from calibrant.models.copies import fingerprints
from calibrant.spectra import Spectra, readable
from calibrant.tasks.predict.arrivals import Arrival
from calibrant.tasks.predict.judges import ScanJudge
from calibrant.tasks.predict.log import CHECKSUM_LENGTH, Log
from calibrant.tasks.predict.routine import RoutineResults
from calibrant.tasks.predict.scan_verdicts import Row, ScanVerdict

_ORIGIN = ("model", "file", "file_checksum", "scan_checksum")


@dataclass(frozen=True)
class FileOutcome:
    """What became of a file."""

    name: str
    date: str
    results: RoutineResults | None = None
    fault: str = ""
    """Why it has no results."""
    new: bool = False
    """False if the log had all of this already."""
    locked: bool = False
    """It may be released unchanged, so it is to be offered again."""


class Watcher:
    def __init__(
        self, judge: ScanJudge, reading: ReadingOptions, worded: Callable[[str], str] = str
    ) -> None:
        self._worded = worded
        self.judge, content = judge, judge.content
        given = {each.name: getattr(reading, each.name) for each in fields(ReadingOptions)}
        self._reading = SpectraOptions(**given)
        unit = f" {content.unit}" if content.unit else ""
        self._channels = [f"{position:.12g}{unit}" for position in content.axis]
        self._of_results = ["sample", "date", *judge.columns]
        self.header = [*self._of_results, *self._channels, *_ORIGIN]

    def _read(self, path: Path) -> Spectra:
        return self.judge.accounted(Reader(self._reading).spectra(path))

    def _judged(
        self, arrival: Arrival, file: FileOutcome, checksum: str, log: Log, again: bool
    ) -> FileOutcome | None:
        if log.has_all_of(file.name, checksum) and not again:
            return file
        spectra = self._read(arrival.path)
        scans = fingerprints(spectra.values)
        if rows := log.new_rows(file.name, scans):
            spectra = spectra.take(rows)
        elif not again:
            return file
        found, count = self.judge.results(spectra), len(spectra)
        values = values_for(self.judge.content, spectra, "the model", self._reading.resample)
        if arrival.changed:
            return None
        table: dict[str, Any] = {"sample": found.ids, "date": [file.date] * count, **found.table}
        if rows:
            same = [[each] * count for each in (self.judge.checksum, file.name, checksum)]
            origin = dict(zip(_ORIGIN, [*same, [scans[row] for row in rows]], strict=True))
            log.add(table | dict(zip(self._channels, values.T, strict=True)) | origin)
        results = replace(found, table=table | {"file": [file.name] * count})
        return replace(file, results=results, new=bool(rows))

    def take(self, arrival: Arrival, log: Log, again: bool = False) -> FileOutcome | None:
        """Judge and log those scans of a file that are not in the log; None if it is unfinished.

        With `again`, a file that has no new scans gets its results too, but they are not logged.
        """
        date = datetime.fromtimestamp(arrival.stamp[0] // 10**9).isoformat(" ")
        file, checksum = FileOutcome(readable(arrival.path.name), date), "0" * CHECKSUM_LENGTH
        try:
            # A watch may last for months, and must not gather the names of all its files.
            with recording(set()):
                checksum = source_of(arrival.path).sha256[:CHECKSUM_LENGTH]
                return self._judged(arrival, file, checksum, log, again)
        except DataError as error:
            if arrival.changed or not arrival.overdue:
                return None
            fault = str(error).replace(f"{arrival.path.parent}{os.sep}", "")
            new = log.pass_over(date, self._worded(fault), file.name, checksum)
            return replace(file, fault=fault, new=new, locked=isinstance(error.__cause__, OSError))

    def verdicts(self, file: FileOutcome) -> list[ScanVerdict]:
        if file.fault:
            return [ScanVerdict.unread(file.name, file.date, file.fault)]
        table = file.results.table if file.results else {}
        rows = zip(*table.values(), strict=True)
        return [self.judge.verdict(dict(zip(table, row, strict=True))) for row in rows]

    def logged_rows(self, log: Log) -> Iterator[Row]:
        """Yield a log's results as text, without their spectra."""
        return log.rows([*self._of_results, "file"])
