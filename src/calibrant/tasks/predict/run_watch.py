"""`calibrant.watch`."""

from collections.abc import Callable, Generator
from pathlib import Path

from calibrant.errors import DataError, warn
from calibrant.options import takes
from calibrant.tasks.model import as_model
from calibrant.tasks.predict.arrivals import Arrivals
from calibrant.tasks.predict.judges import model_judge
from calibrant.tasks.predict.log import passed_over_beside, sole_log
from calibrant.tasks.predict.other_options import WatchOptions
from calibrant.tasks.predict.routine import RoutineResults
from calibrant.tasks.predict.watcher import Watcher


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
    return watching(options)


def watching(
    options: WatchOptions, worded: Callable[[str], str] = str
) -> Generator[RoutineResults]:
    """Do the same for a front end, which has `worded` put its own names of options in the log."""
    judge = model_judge(as_model(options.model, classes=True), options)
    folder, watcher = Path(options.folder), Watcher(judge, options, worded)
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder. Give the one that the instrument saves to.")
    path = None if options.log is None else Path(options.log)
    ours = {each.resolve() for each in (path, passed_over_beside(path))} if path else set()
    arrivals = Arrivals(folder, lambda file: file.resolve() in ours, options.stop)
    with sole_log(path, watcher.header) as log:
        for arrival in arrivals:
            try:
                file = watcher.take(arrival, log)
            except PermissionError as error:  # As on Windows, while a spreadsheet shows the log.
                warn(f"Cannot add to {error.filename}. Close it; the results wait until then.")
                continue
            if file is None:
                continue
            if not file.locked:
                arrivals.done(arrival)
            if file.fault and file.new:
                warn(f"{file.name} is passed over. {file.fault}")
            if file.results:
                yield file.results
