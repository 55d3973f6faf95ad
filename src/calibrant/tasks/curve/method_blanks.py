"""Which blanks come off which sample's content, and how many times."""

from dataclasses import dataclass

import numpy as np

from calibrant.errors import listing, warn
from calibrant.frozen import Array, Indices, Mask
from calibrant.tasks.curve.method import Method
from calibrant.tasks.curve.readings import BLANK, METHOD_BLANK, Readings, grouped
from calibrant.tasks.curve.samples import Results


@dataclass(frozen=True, kw_only=True, eq=False)
class MethodBlanks:
    """Every array has one entry for each result. A group is samples with the blanks they share."""

    groups: Indices
    size: int
    """The number of groups."""
    to_mean: Array
    """The factor with which a blank enters its group's mean; NaN for any other result."""
    empty: Mask
    """The blanks that hold nothing, whatever the intercept."""
    times: Array
    """The multiple of that mean which comes off a concentration."""
    times_if_undiluted: Array
    """Less than `times`, where the table does not say whether the blanks were diluted."""


def subtracts_blanks(readings: Readings, method: Method) -> bool:
    weighed = method.subtract_blank == "auto" and readings.weight is not None
    return (weighed or method.subtract_blank == "yes") and not method.standard_addition


def _is_filled(values: Array) -> Mask:
    """Exports fill a weight or a volume with 1 where nothing was entered."""
    return np.asarray((values > 0) & (values != 1))


def _subtracted(readings: Readings, method: Method, rows: Indices) -> Mask:
    blank, owners = readings.role[rows] == BLANK, readings.analyte[rows]
    prepared = readings.has_kind(METHOD_BLANK)[rows]
    if readings.weight is not None:
        prepared |= blank & _is_filled(readings.weight[rows])
    if method.subtract_blank == "yes":
        prepared |= blank & ~np.isin(owners, owners[prepared])
    return prepared & subtracts_blanks(readings, method)


def _groups(readings: Readings, rows: Indices, blanks: Mask) -> Indices:
    """Return a group for each curve; or for each of its batches, if they all have blanks."""
    owners, batches = readings.analyte[rows], readings.batch[rows]
    cells = grouped(owners, batches)[0]
    lacking = readings.is_sample[rows] & (np.bincount(cells, blanks) == 0)[cells]
    return grouped(owners, np.where(np.isin(owners, owners[lacking]), -1, batches))[0]


def method_blanks(readings: Readings, method: Method, results: Results) -> MethodBlanks:
    """Find the blanks, and bring what they hold to each sample's dilution and extract."""
    rows, is_sample = results.samples.rows, readings.is_sample[results.samples.rows]
    blanks = _subtracted(readings, method, rows)
    empty = blanks & ((results.samples.y == 0) | (results.ranges.side < 0))
    unread = np.flatnonzero(blanks & (results.samples.readings == 0))
    empty[unread] = readings.lack_signal(rows[unread])
    blanks &= empty | np.isfinite(results.found.value)
    groups = _groups(readings, rows, blanks)

    def in_group(which: Mask) -> Mask:
        return np.asarray(np.bincount(groups, which)[groups] > 0)

    uncorrected = is_sample & ~in_group(blanks) & np.isfinite(results.found.value)
    if method.subtract_blank == "yes" and not method.standard_addition and uncorrected.any():
        names = [readings.names[at] for at in np.unique(readings.analyte[rows[uncorrected]])]
        warn(f"There is no usable blank to subtract for {listing(names, 4)}.")

    dilution = readings.dilution[rows]
    given = dilution != 1
    if readings.stated_dilution is not None:
        given |= readings.stated_dilution[rows] == 1
    # An empty cell says "undiluted" where it says so for a sample, or where a blank has a number.
    known = in_group(given & blanks) | in_group(~given & is_sample)
    own, other = np.ones(rows.size), np.ones(rows.size)
    if readings.extract is not None:
        # The same amount is a lower concentration in a larger extract.
        extract = readings.extract[rows]
        by_amount = ~in_group(blanks & ~_is_filled(extract))
        own, other = np.where(by_amount, [extract, 1 / extract], 1)
    return MethodBlanks(
        groups=groups,
        size=int(groups.max(initial=-1)) + 1,
        to_mean=np.where(blanks, own, np.nan),
        empty=empty,
        times=np.where(known, 1, dilution) * other,
        times_if_undiluted=other,
    )
