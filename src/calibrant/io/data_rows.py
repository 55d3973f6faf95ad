"""Which rows under a header are data, in tables of every kind."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Protocol

from calibrant.errors import DataError, warn
from calibrant.io.cells import Cell
from calibrant.io.grid import Grid, Row, SplitRow
from calibrant.io.runs import Run

_TOTALS = {"total", "totals", "sum", "mean", "average", "stdev", "std dev", "summe", "mittelwert"}
_MOST_NOTES = 1000
_END_MARKS = (">>", "***")


class RunTaker(Protocol):
    fewest_rows: int
    """Below this, rows are read sooner one by one; 0 if they always are."""

    def take(self, run: Run) -> bool:
        """Keep the run's rows and return True, if each is surely data."""


def cell_key(cell: Cell) -> str:
    # Files that were joined end to end keep their byte order marks.
    return str(cell).strip(" \ufeff").casefold()


def _is_total(cell: Cell) -> bool:
    return cell_key(cell).strip(' :"') in _TOTALS


def _may_close(run: Run) -> bool:
    """Return whether a run's last row may be a total. Further up, such a row is data."""
    last = run.text[run.text.rfind(b"\n", 0, -1) + 1 :].decode()
    return _is_total(last.lstrip(f' \t"{run.separator}').partition(run.separator)[0].rstrip())


def _are_settings(grid: Grid, notes: list[Row]) -> bool:
    """Return whether the closing rows are an instrument's end mark or its settings."""
    lines = [grid.split(row) for row in notes[:20]]
    marked = cell_key(lines[0].cells[0]).startswith(_END_MARKS)
    return marked or sum(line.is_setting for line in lines) > 2


def data_rows(
    grid: Grid,
    start: int,
    is_note: Callable[[SplitRow], bool],
    is_skipped: Callable[[SplitRow], bool],
    is_heading: Callable[[str], bool] = lambda _: False,
    notes_may_be_data: bool = False,
    taker: RunTaker | None = None,
) -> Iterator[Row]:
    """Yield the rows from `start` on, without the closing totals and the footnote.

    A footnote is the last rows, if each `is_note` and an empty line sets them apart. If data
    follow such rows, the table is refused, unless `notes_may_be_data`. Only rows that begin like
    a remark, or whose first cell `is_heading`, are split for `is_skipped`: that is slow.

    After a row of data, the `taker` is offered the next rows as one run.
    """

    def take(run: Run) -> bool:
        return taker is not None and not _may_close(run) and taker.take(run)

    previous, totals, notes = 0, list[Row](), list[Row]()
    for row in islice(grid.rows, start, None):
        opening = (row.rest or "")[:200]
        first = cell_key((row.start or opening.split(grid.separator, 1))[0])
        if (is_heading(first) or first[:1] in ("#", "/")) and is_skipped(grid.split(row)):
            continue
        apart = previous > 0 and (row.line > previous + 1 or first.startswith(_END_MARKS))
        room = len(notes) < _MOST_NOTES
        if (notes or apart) and (room or not notes_may_be_data) and is_note(grid.split(row)):
            notes += [row] * room
        elif notes and not notes_may_be_data:
            raise DataError(
                f"{grid.place(notes[0].line)}: text interrupts the spectra. "
                "Remove it, or keep each table in a file of its own."
            )
        else:
            name = first or cell_key(grid.split(row._replace(rest=opening)).first_filled)
            total = previous > 0 and _is_total(name)
            if notes or (totals and not total):
                yield from totals + notes
                totals, notes = [], []
            if total:
                totals.append(row)
            else:
                yield row
                previous = row.line
                if taker and taker.fewest_rows:
                    previous = grid.offer_run(previous, take, taker.fewest_rows)
                continue
        previous = row.line
    if notes and (notes_may_be_data or not _are_settings(grid, notes)):
        warn(f"{grid.place(notes[0].line)}: the text from here on was taken for a footnote.")
    if totals:
        place = grid.place(totals[0].line)
        warn(f"{place}: from here on the rows summarise the others, and are not read.")
