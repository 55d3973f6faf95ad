"""The workbook's sheet of censored results, by sample and analyte."""

from typing import Any

import numpy as np

from calibrant.frozen import Indices
from calibrant.io.output import Columns
from calibrant.tasks.curve.batch import EvaluatedBatch
from calibrant.tasks.curve.readings import Texts, grouped, numbered

_MOST_COLUMNS, _MOST_CELLS = 16_000, 10**6
_CELLS_PER_RESULT = 20
"""Where the analytes share so few samples, a column for each would be nearly empty."""


def _cells(batch: EvaluatedBatch) -> Texts:
    if not batch.results.content:
        return np.array(batch.reported(np.arange(batch.owners.size)), object)
    texts = zip(batch.result_columns["reported"], batch.reported_units, strict=True)
    return np.array([cell and f"{cell} {unit}".strip() for cell, unit in texts], object)


def _rows(batch: EvaluatedBatch) -> tuple[Indices, Indices]:
    """Return each result's row, and each row's first result."""
    names = numbered(batch.result_columns["sample"].tolist())[1]
    batches = batch.readings.batch[batch.results.samples.rows]
    # A name that comes twice for one curve, as QCs' often do, gets a row each time.
    pairs, _ = grouped(batches, names, batch.owners)
    order, turn = np.argsort(pairs, kind="stable"), np.empty_like(pairs)
    turn[order] = np.arange(pairs.size) - np.searchsorted(pairs[order], pairs[order])
    return grouped(batches, names, turn)


def reported_sheet(batch: EvaluatedBatch) -> Columns | None:
    """Return a row for each sample and a column for each analyte; None if that is too large."""
    (rows, first), size = _rows(batch), batch.owners.size
    analytes, places = numbered(batch.readings.analytes)
    as_list = len(analytes) * first.size > _CELLS_PER_RESULT * size
    cells = 3 * size if as_list else len(analytes) * first.size
    if cells > _MOST_CELLS or (len(analytes) > _MOST_COLUMNS and not as_list):
        return None
    columns, values, shown = batch.result_columns, _cells(batch), slice(None) if as_list else first
    table: dict[str, Any] = {"Sample name": columns["sample"][shown]}
    if "batch" in columns:
        table["Sample's batch"] = columns["batch"][shown]
    failed = np.array([each.is_rejected for each in batch.analytes])
    if as_list:
        values[failed[batch.owners]] = "failed"
        return table | {"Analyte": columns["analyte"], "Reported": values}
    wholly = np.bincount(places, ~failed) == 0
    # Where only some batches of an analyte fail, their values are marked one by one.
    values[(failed & ~wholly[places])[batch.owners]] = "failed"
    by_analyte = np.full((len(analytes), first.size), None, dtype=object)
    by_analyte[places[batch.owners], rows] = values
    headings = (name + " (failed)" * bool(wholly[i]) for i, name in enumerate(analytes))
    return table | dict(zip(headings, by_analyte, strict=True))
