"""Check samples over time, and what to do about the model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.crossval.folds import link
from calibrant.crossval.replicates import first_rows, known_means
from calibrant.crossval.samples import REPLICATES, Samples, named_samples
from calibrant.errors import DataError, counted, listing, naming, warn
from calibrant.frozen import Array, Indices, Mask
from calibrant.io.dates import parse_dates
from calibrant.io.read import as_spectra
from calibrant.options import takes
from calibrant.spectra import Spectra
from calibrant.tasks.columns import accounted, also_using
from calibrant.tasks.model import Model, as_model
from calibrant.tasks.monitor.control_charts import FEWEST
from calibrant.tasks.monitor.options import MonitorOptions
from calibrant.tasks.monitor.result import Monitoring
from calibrant.tasks.monitor.target_charts import Timeline, chart_target
from calibrant.tasks.monitor.times import times_of
from calibrant.tasks.reference_columns import meanings_for, with_references_of
from calibrant.tasks.shared_options import limits_by_target
from calibrant.wording import samples_at

_ONE_VISIT = np.timedelta64(10, "m")
"""Scans of one sample that follow one another so closely are one check."""


def _from(since: str, times: NDArray[Any], order: str | None) -> Mask:
    """Say which of the dates or run numbers are at `since` or later."""
    if times.dtype.kind != "f":
        return np.asarray(times >= parse_dates([since], order=order, where="`since`"))
    if not since.isdecimal():
        raise DataError("The checks have run numbers, not dates. Give `since` a number too.")
    return times >= int(since)


def _date_texts(times: NDArray[Any]) -> tuple[str, ...]:
    if times.dtype.kind == "f":
        return tuple(f"{time:.15g}" for time in times.tolist())
    whole_days = np.all(times == times.astype("datetime64[D]"))
    texts = np.datetime_as_string(times, unit="D" if whole_days else "m").tolist()
    return tuple(texts if whole_days else (text.replace("T", " ") for text in texts))


def _follow_closely(times: NDArray[Any]) -> Mask:
    """Say which steps between rising dates or run numbers may lie within one visit."""
    return np.asarray(np.diff(times) <= (0 if times.dtype.kind == "f" else _ONE_VISIT))


def _samples(model: Model, spectra: Spectra, times: NDArray[Any] | None) -> Samples:
    """Find the scans of one sample. They matter only where several rows may be one visit."""
    if times is None or _follow_closely(np.sort(times)).any():
        return named_samples(spectra, model.targets, model.sample_column(spectra))
    rows = np.arange(len(spectra))
    return Samples(rows, rows)


def _checks(
    ids: Sequence[str], samples: Indices, times: NDArray[Any] | None, in_order: bool
) -> tuple[Indices, Timeline]:
    """Number each row's check in order of time. The scans of one visit are one check."""
    order = np.arange(len(ids)) if times is None else np.argsort(times, kind="stable")
    samples = samples[order]
    goes_on, keys = samples[1:] == samples[:-1], []
    if times is not None:
        times = times[order]
        goes_on &= _follow_closely(times)
        moments = np.cumsum(np.append(False, times[1:] != times[:-1]))
        keys.append(moments * (samples.max() + 1) + samples)
    checks = link(len(ids), [np.cumsum(np.append(False, ~goes_on)), *keys])
    first = first_rows(checks)
    names = tuple(map(ids.__getitem__, order[first].tolist()))
    dates = () if times is None else _date_texts(times[first])
    return checks[np.argsort(order)], Timeline(names, dates, in_order or bool(dates))


def _dated(
    spectra: Spectra, times: NDArray[Any] | None, order: str | None, since: str | None
) -> tuple[Spectra, NDArray[Any] | None]:
    """Return the spectra from `since` on, and their times if they have any."""
    if times is None:
        if since:
            raise DataError("`since` needs dates. Name their column with `date`.")
        return spectra, None
    if not since:
        return spectra, times
    if not (kept := _from(since, times, order)).any():
        raise DataError(f"{spectra.name} has no check since {since}. Give an earlier date.")
    return spectra.take(kept), times[kept]


def _warn_of_copies(model: Model, values: Array, ids: Sequence[str]) -> None:
    if (copies := np.any([c.has_seen(values) for c in model.content.calibrations], axis=0)).any():
        names = samples_at(ids, copies, 8)
        warn(f"These checks are exact copies of calibration spectra, so they test little: {names}.")


@takes(MonitorOptions)
def monitor(options: MonitorOptions) -> Monitoring:
    """Chart check samples over time, and recommend what to do about the model.

    Reference values are taken from the columns headed as the model's targets. They may be missing
    for some checks, or for all.

    Returns
    -------
    Monitoring
        The charts, the recommendation, and any corrected model.

    Examples
    --------
    >>> calibrant.monitor("instruments/model.json", "instruments/checks.csv").recommendation
    'correct the bias'
    """
    model = as_model(options.model)
    spectra, options, account = accounted(
        as_spectra(options.data),
        options,
        "date",
        meanings=meanings_for([model]),
        ids=model.content.id_heading,
    )
    times, account = times_of(spectra, account, options)
    spectra, account = with_references_of([model], spectra, account, options.resample)
    since = str(options.since) if options.since else None
    spectra, times = _dated(spectra, times, options.date_order, since)
    samples = _samples(model, spectra, times)
    points, timeline = _checks(spectra.ids, samples.numbers, times, options.in_order)
    if len(timeline.ids) < FEWEST:
        raise DataError(
            f"{spectra.name} holds {counted(len(timeline.ids), 'check')} "
            f"({listing(timeline.ids)}), and a control chart needs at least {FEWEST}. Add checks; "
            "repeat scans of one sample count once, unless `date` tells them apart."
        )
    values = model.values_of(spectra, options.resample)
    stated = limits_by_target(options.sep, model.targets, "sep")
    _warn_of_copies(model, values, spectra.ids)
    targets = {}
    with naming(spectra.name, spectra.ids):
        for each in model.content.calibrations:
            reference = known_means(spectra.reference_if_any(each.target), points)
            sep = stated.get(each.target)
            targets[each.target] = chart_target(
                each, values, model.axis, reference, points, timeline, sep
            )
    given = {
        "date": account.heading("date"),
        "rows in order": options.in_order,
        "date order": options.date_order,
        "since": since,
        "sep": stated,
        "correct": options.correct and "on request",
    }
    settings = {name: value for name, value in given.items() if value}
    return Monitoring(
        account=also_using(account, {REPLICATES: [samples.column]}),
        parent=model,
        timeline=timeline,
        targets=targets,
        sources=spectra.sources,
        settings=settings,
    )
