"""Which factors of a study are crossed, and the variance components that they then have."""

from collections.abc import Collection, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from calibrant.crossval.replicates import group_means
from calibrant.frozen import Array, Indices
from calibrant.io.dates import holds_dates
from calibrant.io.words import means, words_of
from calibrant.kernels.distributions import f_tail
from calibrant.kernels.variance_components import crossed_components
from calibrant.tasks.curve.grouping import Groups
from calibrant.tasks.curve.readings import grouped
from calibrant.tasks.measured.levels import scaled_within

LABORATORIES = {"laboratory", "site"}
INTERACTION = " × "
_RISK = 0.01

Pair = tuple[str, str]
"""The headings of an outer and an inner factor."""


class Crossing(NamedTuple):
    """The factors that are crossed, and remarks on those that might be taken either way."""

    pairs: list[Pair]
    notes: list[str]
    doubts: list[str]


def _recurs(outer: Groups, inner: Groups) -> bool:
    """Say whether one of the inner labels comes in several outer groups."""
    return grouped(outer.codes, inner.codes)[1].size > np.unique(inner.codes).size


def _shares_an_effect(outer: Groups, inner: Groups, values: Array, series: Indices) -> bool:
    """Test whether each inner label moves the results alike in all outer groups."""
    # The levels of a run share its error, so they are averaged and count once.
    cells, first = grouped(outer.codes, inner.codes)
    of_cells = group_means(scaled_within(values, series), cells)
    parts = crossed_components(of_cells, [outer.codes[first], inner.codes[first]])
    if parts.kept != (0, 1) or not parts.mean_squares[1]:
        return False
    with np.errstate(divide="ignore"):
        return bool(f_tail(parts.mean_squares[1] / parts.mean_squares[2], *parts.df[1:]) < _RISK)


def crossing_of(
    factors: Mapping[str, Groups], design: str, listed: bool, values: Array, series: Indices
) -> Crossing:
    """Find the crossed factors. Those that the user `listed` are nested, unless `design` says.

    A date, a person or an instrument is the same wherever it is named. "Day 1" may be one day for
    all analysts or each one's first, so there the results of each analyte and level (`series`)
    decide. Runs lie within their days, and laboratories share only their lots.
    """
    (crossed, notes, doubts), headings = Crossing([], [], []), list(factors)
    for outer, inner in combinations(headings, 2) if design != "nested" else ():
        own, earlier = (factors[outer], factors[inner]), headings[: headings.index(inner)]
        in_days = words_of(inner) & {"run", "batch", "plate"} and any(
            words_of(each) & {"day", "date"} for each in earlier
        )
        is_lot = "lot" in words_of(inner)
        apart = design == "auto" and words_of(outer) & LABORATORIES and not is_lot
        if in_days or apart or not _recurs(*own):
            continue
        named = is_lot or means(inner, "factor") or holds_dates(own[1].names)
        shared = _shares_an_effect(*own, values, series)
        if design == "crossed" or (not listed and (named or shared)):
            crossed.append((outer, inner))
            if _recurs(*own[::-1]):
                notes.append(
                    f"'{outer}' and '{inner}' are analysed as crossed, with their interaction. If "
                    f"each {outer} has its own, use `design='nested'`."
                )
        else:
            alike = f", but it moves the results alike in every {outer}" * shared
            (doubts if shared else notes).append(
                f"'{inner}' is analysed as nested in '{outer}'{alike}. If its labels mean the "
                f"same for every {outer}, use `design='crossed'`."
            )
    return Crossing(crossed, notes, doubts)


def crossed_terms(factors: Mapping[str, Groups], crossed: Collection[Pair]) -> dict[str, Indices]:
    """Return each result's group for every factor, and then for the interactions, by name.

    The interactions are those of two factors, and that of all.
    """
    outside: dict[str, set[str]] = {}
    for inner in factors:
        nesting = [outer for outer in outside if (outer, inner) not in crossed]
        outside[inner] = set(nesting).union(*(outside[outer] for outer in nesting))
    terms = {}
    for chosen in (*combinations(factors, 1), *combinations(factors, 2), tuple(factors)):
        around = set[str]().union(*(outside[heading] for heading in chosen))
        name = INTERACTION.join(heading for heading in chosen if heading not in around)
        terms[name] = grouped(*(factors[h].codes for h in factors if h in {*chosen, *around}))[0]
    return terms
