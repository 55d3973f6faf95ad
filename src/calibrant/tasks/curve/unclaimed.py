"""Stopping for a column that has no meaning yet, but may bear on the results."""

import re
from collections.abc import Collection

import numpy as np

from calibrant.errors import DataError, listing, warn
from calibrant.frozen import Indices, Mask
from calibrant.io.account import Account
from calibrant.io.cells import is_missing, is_number
from calibrant.io.table import Table
from calibrant.io.units import split_unit, unit_factor
from calibrant.io.words import is_cut_short, is_harmless, means, name_pattern, words_of
from calibrant.tasks.curve.content import suspicion
from calibrant.tasks.curve.content_series import series_difference, unlabelled_difference
from calibrant.tasks.curve.dilutions import (
    USUAL_FACTORS,
    factor_in,
    factors_as_suffixes,
    speaks_of_diluting,
)
from calibrant.tasks.curve.flags import added
from calibrant.tasks.curve.names import coded
from calibrant.tasks.curve.readings import Texts, grouped
from calibrant.tasks.curve.stack import quiet
from calibrant.tasks.curve.survey import Column, Survey, distinct

_DESCRIPTIVE = ("x", "sample", "sd", "order", "run", "date", "year", "lot", "site", "replicate")
"""Meanings that say something of a row, but change no result."""
_CONDITION = re.compile(r"[(\[](?:s|min|h|hr|d|days?|°[CF])[)\]]$")
"""The unit of a time or a temperature, by which no result is multiplied."""


def _says_harmless(heading: str) -> bool:
    words = words_of(heading)
    known = is_harmless(heading) or means(heading, *_DESCRIPTIVE) or words - {"peak"} == {"height"}
    known = (known and not is_cut_short(heading)) or bool(_CONDITION.search(heading))
    # A volume or a weight may scale a result, whatever it is called.
    scales = any(unit_factor(split_unit(heading)[1], unit) for unit in ("mL", "g"))
    return known and "internal" not in words and (not scales or means(heading, "x", "value"))


def with_sample_column(table: Table, account: Account, survey: Survey) -> Account:
    """Find the samples' names, in a table where no heading says which column has them."""
    if account.heading("sample"):
        return account
    free = account.unclaimed()
    for heading in [h for h in free if words_of(h) == {"label"}] + free:
        texts, codes = coded(table, heading) if not Column(table, heading).is_plain else ([], None)
        if codes is None or means(heading, "date", "run") or not survey.unknowns.any():
            continue
        own = [texts[code] for code in np.unique(codes[survey.unknowns]).tolist()]
        worded = all(any(map(str.isalpha, text)) and not is_number(text) for text in own)
        # Only a heading can say that rows of one name are to be averaged.
        # Replicate readings share a line of the file, but so do the wells of a plate's row.
        lines = np.arange(len(table)) if table.form else np.array(table.lines)
        names, rows = (distinct(survey.curve, by, survey.unknowns).sum() for by in (codes, lines))
        unique = names == rows
        if words_of(heading) == {"label"} or (worded and unique and _one_level_each(survey, codes)):
            return account.using("sample", heading)
    return account


def _one_level_each(survey: Survey, codes: Indices) -> bool:
    """Return whether the standards that share a code, within a curve, share their level too."""
    rows = survey.standards
    names = grouped(survey.curve[rows], codes[rows])[1]
    return grouped(survey.curve[rows], codes[rows], survey.x[rows])[1].size == names.size


@quiet
def names_series(survey: Survey) -> bool:
    """Return whether the samples' names are in fact those of analytes, as under "Name"."""
    return not _one_level_each(survey, survey.sample) and bool(
        series_difference(survey, survey.sample + 1, harmless=True)
    )


@quiet
def check_unlabelled_series(table: Table, survey: Survey) -> None:
    if size := unlabelled_difference(survey):
        raise DataError(
            f"{table.name}: the standards start again after the samples, and their series lie "
            f"{100 * size:.0f} % from their common curve. Add a column analyte or batch; for one "
            "curve through all, give every row the same batch."
        )


@quiet
def check_unclaimed(
    table: Table, account: Account, survey: Survey, meanings: Collection[str]
) -> None:
    """Stop for a column that looks as if it had one of `meanings`, and was not ignored."""
    columns = [Column(table, h, _says_harmless(h)) for h in account.unclaimed(harmless=True)]
    # "Prep" may as well head a dilution, so columns that only group or order the rows are tried.
    guessed = [account.heading(meaning) for meaning in ("preparation", "order")]
    grouping = [Column(table, h, True) for h in guessed if h and h not in account.named]
    found = suspicion(survey, columns, meanings)
    if found := found or suspicion(survey, grouping, {"dilution"}.intersection(meanings)):
        raise account.stop(found.heading, found.looks_like, *found.meanings)


def check_diluted_names(table: Table, account: Account, heading: str, survey: Survey) -> None:
    """Stop for a sample named like "River 10x", whose result would be that of the diluted solution.

    It is only a warning where the user has settled the matter, or the numbers are unusual ones.
    """
    texts, codes = coded(table, heading)
    undiluted = np.unique(codes[survey.unknowns & (survey.dilution == 1)]).tolist()
    factors = {texts[code]: by for code in undiluted if (by := factor_in(texts[code]) or 1) > 1}
    if not (factors or account.heading("dilution")):
        factors = factors_as_suffixes([texts[code] for code in undiluted])
    # A name may speak of diluting without a factor that can be read.
    patterns = {name_pattern(texts[code]): texts[code] for code in undiluted}
    unread = [n for p, n in patterns.items() if speaks_of_diluting(p) and factor_in(n) is None]
    if not (factors or unread):
        return
    said = f"{listing([*factors, *unread], 3)}: diluted by their names, but no dilution is applied."
    settled = heading in account.named or account.heading("dilution")
    if not settled and (
        unread or (set(factors.values()) <= USUAL_FACTORS and max(factors.values()) > 2)
    ):
        raise DataError(
            f"{table.name}: {said} Give the factors in a column dilution or, to do without them, "
            f"say that these are only names with `columns={ {'sample': heading}!r}`."
        )
    warn(f"{said} To apply one, give it in a column dilution.")


def notes_on_samples(table: Table, account: Account, samples: Mask) -> Texts | None:
    """Return what the unused columns remark of each sample, if they remark anything.

    No rule can understand every note, such as "half strength", so each is shown with its result.
    A note is worded, and stands under a heading for comments or where most rows are empty,
    or differs from the entry that the standards and most samples share.
    """
    notes = np.full(len(table), "", dtype=object)
    for heading in account.unclaimed(harmless=True) if samples.any() else ():
        if Column(table, heading).is_plain:
            continue
        texts, codes = coded(table, heading)
        said = np.array([not is_missing(t) and any(map(str.isalpha, t)) for t in texts])
        empty = np.array([is_missing(text) for text in texts])[codes]
        # An entry that most standards or blanks have too, such as "ok", is no note.
        said &= 2 * np.bincount(codes[~samples], minlength=said.size) <= (~samples).sum()
        sparse = empty[samples].any() and empty.mean() >= 0.5
        others = np.unique(codes[~samples])
        rare = others.size == 1 and (codes[samples] == others[0]).mean() > 0.5
        if "comment" in words_of(heading) or sparse or (rare and not _says_harmless(heading)):
            notes = added(
                notes, np.where(said[codes] & samples, np.array(texts, object)[codes], "")
            )
    return notes if np.count_nonzero(notes) else None


@quiet
def check_spellings(table: Table, heading: str, survey: Survey) -> None:
    """Stop where names that were joined, such as Co and CO, each have standards of their own."""
    if series_difference(survey, coded(table, heading)[1], harmless=True):
        raise DataError(
            f"{table.name}, column '{heading}': names that differ only in case or spacing have "
            "different series of standards. If they are different analytes, rename one."
        )
