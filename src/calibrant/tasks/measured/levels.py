"""Which results are of one material, and whether an unused column says otherwise."""

import re

import numpy as np

from calibrant.frozen import Array, Indices
from calibrant.kernels.variance_components import VarianceComponents, variance_components
from calibrant.tasks.curve.grouping import Groups
from calibrant.tasks.curve.names import merged_spellings
from calibrant.tasks.curve.readings import grouped, in_order, means, medians
from calibrant.tasks.measured.measurements import Measurements, combined, empty_cell, filled

_COUNTER = re.compile(r"(?:[\s_.#-]*(?:rep|r|day|d)?[\s_.#-]*\d+)+[a-z]?$|[\s_-][a-f]$", re.I)
_LAST_COUNTER = re.compile(r"(?<=\d)[\s_.#-]+(?:rep|r)?\s*\d+$", re.I)
_NEAR = 1.08
"""Weighed amounts that follow each other this closely are of one level."""
_CLEAR_P, _CLEAR_SHARE = 1e-5, 0.75
_FEWEST_CLUSTERED = 10
_GROSS = 9
"""In median deviations; about 6 SD."""
CLUSTERED = "lie in separate groups. If these are different materials, add a column 'level'."


def rows_by(codes: Indices) -> list[Indices]:
    """Return the rows of each group that has any, in the order of the groups' numbers."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def _by_nominal(found: Measurements) -> Groups:
    prepared = np.nan_to_num(found.prepared, nan=-np.inf)
    codes, first = grouped(found.analyte.codes, prepared)
    if 2 * first.size > codes.size:
        steps = prepared[first][1:] > _NEAR * prepared[first][:-1]
        codes = np.r_[0, np.cumsum(steps | (np.diff(found.analyte.codes[first]) > 0))][codes]
    typical = means(codes, found.prepared, codes.max() + 1)[1]
    return Groups(["" if np.isnan(each) else f"{each:.6g}" for each in typical], codes)


def scaled_within(values: Array, groups: Indices) -> Array:
    """Return each value's distance from its group's mean, in that group's SDs."""
    count, mean, squares = means(groups, values, groups.max() + 1)
    scales = np.sqrt(np.where(squares > 0, squares, 1) / count)
    return np.asarray((values - mean[groups]) / scales[groups])


def _divided(values: Array, groups: Indices, finer: Indices) -> VarianceComponents | None:
    """Analyse values, each scaled within its group, by a finer grouping; None if it is no finer."""
    groups = np.unique(groups, return_inverse=True)[1]
    cells = grouped(groups, finer)[0]
    own = means(cells, values, cells.max() + 1)[0][cells] > 1
    # Groups that the finer grouping leaves whole would only hide what it does to the others.
    cut = np.bincount(groups[np.unique(cells, return_index=True)[1]])[groups] > 1
    if np.count_nonzero(own & cut) < 4:
        return None
    return variance_components(scaled_within(values, groups)[cut], [cells[cut]])


def _by_name(found: Measurements, cells: Indices | None) -> Groups:
    """Group samples by name, without a number that only counts the replicates."""
    names = found.meaning("sample")
    for pattern in (_LAST_COUNTER, _COUNTER):
        stems = Groups(*merged_spellings([pattern.sub("", n) for n in names.names], names.codes))
        pairs = grouped(found.analyte.codes, names.codes)[0]
        if 2 * (pairs.max() + 1) <= pairs.size:
            parts = _divided(found.value, grouped(found.analyte.codes, stems.codes)[0], names.codes)
            if cells is None or (parts and parts.outer_p_value < 1e-3):
                return names
        names = stems
    pairs = grouped(found.analyte.codes, names.codes)[0]
    return found.labels(None) if pairs.max() + 1 == pairs.size else names


def levels_of(found: Measurements, cells: Indices | None = None) -> Groups:
    """Return each result's level: by its column, or else its nominal value, or else its name.

    Given the `cells` of a design, names that differ only by a number are taken for replicates
    unless their results differ.
    """
    if heading := found.account.heading("level"):
        levels = found.labels(heading)
        if not (named := filled(levels)).all():
            raise empty_cell(found.table, found.rows[named.argmin()], heading)
        return levels
    levels = _by_nominal(found)
    if (known := filled(levels)).all():
        return levels
    names = _by_name(found, cells)
    return combined(levels, Groups(["", *names.names], np.where(known, 0, names.codes + 1)))


def is_clustered(values: Array) -> bool:
    """Say whether results lie in separate groups, as those of several materials do."""
    if (distinct := np.unique(values)).size < _FEWEST_CLUSTERED:
        return False
    gaps = np.diff(distinct)[2:-2] / np.ptp(distinct)
    return bool(gaps[gaps > 0.2].sum() > 0.7)


def stop_on_hidden_groups(found: Measurements, levels: Indices, cells: Indices | None) -> None:
    """Refuse an unused column that parts the results of one level into clearly different groups.

    `cells` are the batches. A column that changes only between stretches of them, as a reagent's
    lot does, is a cause of the variation that is being studied, and so may stay unused.
    """
    account, series = found.account, grouped(found.analyte.codes, levels)[0]
    batches = np.arange(series.size) if cells is None else cells
    for heading in dict.fromkeys([*account.unclaimed(), *account.saying("factor")]):
        codes = found.labels(heading).codes
        pairs = np.column_stack([batches, codes])[grouped(batches, codes)[1]]
        in_stretches = np.count_nonzero(np.diff(pairs[:, 1])) == np.unique(codes).size - 1
        if cells is not None and in_stretches and np.all(np.diff(pairs[:, 0])):
            continue
        units, first = in_order(series, batches, codes)
        values = means(units, found.value, first.size)[1]
        parts = _divided(values, series[first], codes[first])
        # Numbers that follow the results, such as their responses, have many groups.
        if not parts or parts.df[0] >= parts.df[-1] or _follows(found, heading):
            continue
        if parts.outer_p_value < _CLEAR_P and parts.variances[0] > _CLEAR_SHARE * parts.total:
            looks = "parts the results into groups that differ, like an analyte or a level"
            raise account.stop(heading, looks, "level", "analyte")


def stop_on_noted_outliers(found: Measurements, levels: Indices) -> None:
    """Refuse an unused column whose few notes, in whatever words, are on gross outliers."""
    series = grouped(found.analyte.codes, levels)[0]
    size = series.max() + 1
    gaps = np.abs(found.value - medians(series, found.value, size)[series])
    typical = medians(series, gaps, size)[series]
    if not (gross := (gaps > _GROSS * typical) & (typical > 0)).any():
        return
    for heading in found.account.unclaimed(harmless=True):
        names, codes = found.labels(heading)
        noted = codes != np.bincount(codes).argmax()
        noted &= np.array([any(map(str.isalpha, name)) for name in names])[codes]
        if 0 < noted.mean() <= 0.2 and gross[noted].mean() >= 0.5 and not _follows(found, heading):
            note = names[codes[np.argmax(noted & gross)]]
            looks = f"says '{note}' of a result far from the others, like an exclusion"
            raise found.account.stop(heading, looks, "exclude")


def _follows(found: Measurements, heading: str) -> bool:
    """Say whether a column seems worked out from the results: many values, or pass and fail."""
    names = {name.casefold() for name in found.labels(heading).names}
    return len(names) > 40 or bool(names & {"pass", "fail", "ok", "accept", "reject"})
