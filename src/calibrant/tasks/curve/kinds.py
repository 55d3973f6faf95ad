"""What a standard, a blank or a QC is for, as its role or its name says."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calibrant.errors import listing, warn
from calibrant.frozen import Indices
from calibrant.io.words import role_of, tokens, words_of
from calibrant.tasks.curve.readings import (
    ANCHOR,
    BLANK,
    CHECK_STANDARD,
    DILUTION_QC,
    METHOD_BLANK,
    QC,
    STANDARD,
    UNKNOWN,
    Readings,
    grouped,
)

_PREPARED = {"method", "reagent", "extract", "preparation", "procedure"}


def _kind(role: int, text: str) -> int:
    words = words_of(text)
    if role == STANDARD:
        return ANCHOR * ("anchor" in words)
    if role == BLANK:
        return METHOD_BLANK * bool(words & _PREPARED or "mb" in tokens(text))
    if role_of(text) == "dilution_qc":
        return DILUTION_QC
    # A laboratory control sample tests the preparation, and not the instrument.
    return CHECK_STANDARD * ("check" in words and "lcs" not in tokens(text))


def kinds_of(role: Indices, *columns: tuple[Sequence[str], Indices]) -> Indices:
    """Return each reading's kind, by the first of the coded `columns` of text that says one."""
    kinds, rows = np.zeros(role.size, np.intp), np.flatnonzero(role <= QC)
    for texts, codes in reversed(columns):
        pairs, first = grouped(role[rows], codes[rows])
        said = np.array([_kind(role[row], texts[codes[row]]) for row in rows[first]], np.intp)
        kinds[rows] = np.where(said[pairs], said[pairs], kinds[rows])
    return kinds


def with_method_blanks(where: str, readings: Readings) -> Readings:
    """Take the unknowns that are named as method blanks for blanks. They are run as samples."""
    rows = np.flatnonzero(readings.role == UNKNOWN)
    names = [
        name
        for name in dict.fromkeys(readings.sample[rows].tolist())
        if role_of(name) == "blank" and _kind(BLANK, name) and "spike" not in words_of(name)
    ]
    if not names or readings.kind is None:
        return readings
    warn(f"{where}: by their names, taken for method blanks: {listing(names, 3)}.")
    rows = rows[np.isin(readings.sample[rows], names)]
    role, kind = readings.role.copy(), readings.kind.copy()
    role[rows], kind[rows] = BLANK, METHOD_BLANK
    return replace(readings, role=role, kind=kind)
