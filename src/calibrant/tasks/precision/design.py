"""The factors of a study: which columns they are, and how they group the results."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from calibrant.frozen import Indices
from calibrant.io.account import Account, heading_named
from calibrant.io.arguments import as_names
from calibrant.io.dates import holds_dates
from calibrant.io.table import Table
from calibrant.io.words import means, words_of
from calibrant.tasks.curve.grouping import Groups
from calibrant.tasks.curve.readings import grouped
from calibrant.tasks.measured import columns
from calibrant.tasks.measured.measurements import Measurements, combined, empty_cell, filled
from calibrant.tasks.measured.raw import RAW_MEANINGS
from calibrant.tasks.precision.crossing import LABORATORIES, crossed_terms, crossing_of
from calibrant.tasks.precision.options import PrecisionOptions

FILES = "file"
"""The factor that several tables make."""
MEANINGS = (*columns.MEANINGS, "by", "matrix_lot", "set", "replicate", *RAW_MEANINGS)
_NESTING = (
    *(LABORATORIES, {"instrument"}, {"operator"}),
    *({"date", "day"}, {"batch", "plate"}, {"run"}),
)
"""The words of factors, from the outside in."""
_QUALIFIERS = {"id", "number", "name", "code", "analysis", "time"}


class StudyDesign(NamedTuple):
    """The `factors`, outermost first, and the `runs` that they make together.

    `terms` has each result's group for every variance component; if any factors are `crossed`,
    their interactions are among them.
    """

    factors: list[str]
    terms: dict[str, Indices]
    crossed: bool
    runs: Groups
    notes: list[str]
    doubts: list[str]


def _depth(table: Table, heading: str) -> int | None:
    words = words_of(heading) - _QUALIFIERS or words_of(heading)
    if not (found := [at for at, own in enumerate(_NESTING) if words & own]):
        return 3 if holds_dates(table.text(heading)) and not means(heading, "expiry") else None
    return found[0] if words <= set().union(*_NESTING) else None


def usual_factors(table: Table, account: Account) -> list[str]:
    """Return the unused columns that their headings show as factors, the outermost first."""
    free = [h for h in account.unclaimed(harmless=True) if len(set(table.cells[h])) > 1]
    depths = {h: depth for h in free if (depth := _depth(table, h)) is not None}
    # A time or a number that differs in every row is no factor, unless nothing else is.
    some = {h: at for h, at in depths.items() if len(set(table.cells[h])) < len(table)} or depths
    return sorted(some, key=some.__getitem__)


def design_account(table: Table, options: PrecisionOptions) -> tuple[Account, list[str]]:
    """Return the account of all but the results' column, and the factors' headings."""
    account = columns.opened(table, options, MEANINGS)
    account = columns.with_named(table, account, "value", options.value)
    named = [heading_named(name, table.header, table.name) for name in as_names(options.by)]
    blocks = columns.headings_of(account, "batch")  # Repeated blocks that are titled as batches.
    factors = list(dict.fromkeys([*blocks, *columns.headings_of(account, "by"), *named]))
    account = columns.with_descriptions(table, columns.with_named(table, account, "by", factors))
    account = account.using("by", *(factors := factors or usual_factors(table, account)))
    numbered = [h for h in account.saying("replicate") if not columns.is_measured(table, h)]
    return account.using("replicate", *numbered).by_words("matrix_lot"), factors


def factors_of(found: Measurements, headings: list[str]) -> dict[str, Groups]:
    """Return each result's labels, the outermost first. Several files may be a factor too."""
    factors = {heading: found.labels(heading) for heading in headings}
    files = Groups([each.name for each in found.table.deliveries], found.origins)
    for heading, labels in factors.items():
        # One file may name its batches and another be a batch.
        lacking = ~filled(labels) & np.isin(files.codes, files.codes[filled(labels)])
        if lacking.any() or not filled(labels).any():
            raise empty_cell(found.table, found.rows[lacking.argmax()], heading)
    if len(files.names) > 1:
        own = len(combined(found.labels(None), *factors.values()).names)
        if len(combined(files, *factors.values()).names) > own:
            factors = {FILES: files} | factors
    return factors


def _above_replicates(factors: Mapping[str, Groups]) -> dict[str, Groups]:
    """Leave out an innermost factor that only numbers the replicates."""
    numbering = [heading for heading in list(factors)[-1:] if means(heading, "replicate")]
    return {heading: own for heading, own in factors.items() if heading not in numbering}


def runs_of(found: Measurements, factors: Mapping[str, Groups]) -> Groups:
    """Return the combinations of the factors, within which results are replicates."""
    named = (
        Groups([f"{heading} {name}" for name in own.names], own.codes)
        for heading, own in _above_replicates(factors).items()
    )
    return combined(found.labels(None), *named, between=", ")


def design_of(
    found: Measurements, factors: Mapping[str, Groups], runs: Groups, levels: Groups, design: str
) -> StudyDesign:
    """Find which factors are crossed, unless the `design` says so."""
    own, series = _above_replicates(factors), grouped(found.analyte.codes, levels.codes)[0]
    listed = not found.account.named.isdisjoint(factors)
    crossed, notes, doubts = crossing_of(own, design, listed, found.value, series)
    terms = crossed_terms(own, crossed) if crossed else {h: each.codes for h, each in own.items()}
    return StudyDesign(list(factors), terms, bool(crossed), runs, notes, doubts)
