"""The account of the columns that come with spectra: ids, and those that options name."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from calibrant.errors import DataError, listing, warn
from calibrant.io.account import Account, heading_named, spelled_as
from calibrant.io.cells import is_missing, is_number
from calibrant.io.options import ColumnOptions
from calibrant.io.words import means
from calibrant.spectra import Spectra, with_columns

Given = TypeVar("Given", bound=ColumnOptions)

_ROW_NUMBER = re.compile(r"(?:.*#)?(\d+)")
_FEWEST_CODES = 3
"""Fewer cells differ from each other by chance."""
_LISTS = ("target", "factors", "colour")
"""The options for which a list names several columns. For others it holds a value for each row."""


def meaning_of(option: str) -> str:
    """Return the meaning of a column that this option names."""
    return "factor" if option == "factors" else option


def headings_of(*sets: Spectra) -> list[str]:
    """Return the headings that are not channels, that of the ids first."""
    every = (heading for each in sets for heading in (each.id_heading, *each.columns))
    return [heading for heading in dict.fromkeys(every) if heading]


def is_numbered(spectra: Spectra) -> bool:
    """Say whether the ids only count the rows."""
    if spectra.id_heading and spectra.ids[0] != "1":
        return False
    numbers = (_ROW_NUMBER.fullmatch(name) for name in spectra.ids)
    last = 0
    for found in numbers:  # Each file counts from 1.
        if not found or int(found[1]) not in (1, last + 1):
            return False
        last = int(found[1])
    return True


def _holds_dates(cells: Sequence[str]) -> bool:
    from calibrant.io.dates import holds_dates  # Most predictions start without it.

    return holds_dates(cells)


def _holds_ids(heading: str, cells: Sequence[str]) -> bool:
    """Say whether each cell is a code of its own, and not a measurement, a date or a name."""
    if len(set(cells)) < max(len(cells), 2) or any(map(is_missing, cells)):
        return False
    if means(heading, "lot", "batch"):
        return True
    # Among codes of letters and digits, a few have only one or the other by chance.
    mixed = sum(any(map(str.isdecimal, cell)) and not is_number(cell) for cell in cells)
    coded = mixed > 0.75 * len(cells)
    measured = any(re.search(r"[<>%:]|^\d+[.,]\d+\b", cell) for cell in cells)
    return coded and not measured and len(cells) >= _FEWEST_CODES and not _holds_dates(cells)


def _ids(spectra: Spectra, account: Account, remembered: str | None) -> str | None:
    """Return the heading of the ids: as named, as remembered, as read, or else by content."""
    free, own = account.unclaimed(harmless=True), spectra.id_heading
    if named := account.heading("sample"):
        return named
    if own not in spectra.columns and own in free and not is_numbered(spectra):
        return own
    for heading in spelled_as(remembered or "", free):
        if heading in spectra.columns and all(spectra.label(heading)):
            return heading
    guessed_dates = _holds_dates(spectra.labels.get(own or "", ()))
    if own in account.ignored or guessed_dates or (own is None and is_numbered(spectra)):
        others = (h for h in account.unclaimed() if h in spectra.columns)
        own = next((h for h in others if _holds_ids(h, spectra.label(h))), own)
    return None if own in account.ignored else own


def _with_ids(spectra: Spectra, heading: str | None) -> Spectra:
    if heading == spectra.id_heading:
        return spectra
    cells = spectra.label(heading) if heading else [""] * len(spectra)
    ids = [cell or f"{'#' if heading else ''}{row}" for row, cell in enumerate(cells, 1)]
    former = {spectra.id_heading: spectra.ids} if spectra.id_heading else {}
    return replace(spectra, ids=tuple(ids), id_heading=heading, labels={**former, **spectra.labels})


def without_columns(spectra: Spectra, headings: Collection[str]) -> Spectra:
    if not any(heading in spectra.columns for heading in headings):
        return spectra
    return with_columns(
        spectra,
        labels={h: cells for h, cells in spectra.labels.items() if h not in headings},
        references={h: cells for h, cells in spectra.references.items() if h not in headings},
    )


def with_headings(options: Given, headings: Collection[str], *names: str) -> Given:
    """Return the options with those of `names`, which name columns, spelled as the headings are.

    Each may also be given as a meaning among the `columns`.
    """
    columns, changes = dict(options.columns or {}), dict[str, Any]()

    def spelled(name: str) -> str:
        found = spelled_as(name, headings) or spelled_as(columns.get(name, ""), headings)
        return heading_named(name, found, "The data") if len(found) > 1 else [*found, name][0]

    for name in names:
        value = getattr(options, name)
        for meaning in spelled_as(meaning_of(name), columns):
            named = spelled(columns.pop(meaning))
            if value is None or (isinstance(value, tuple) and not value):
                value = named
            elif not isinstance(value, str) or spelled(value) != named:
                raise DataError(f"`{name}` and `columns` both give the {meaning}. Give one.")
        if isinstance(value, str):
            changes[name] = spelled(value)
        elif isinstance(value, list | tuple) and name in _LISTS:
            changes[name] = [spelled(each) if isinstance(each, str) else each for each in value]
    return replace(options, columns=columns, **changes)


def _named_by(options: ColumnOptions, names: Iterable[str]) -> Iterator[tuple[str, str]]:
    for name in names:
        value = getattr(options, name)
        several = isinstance(value, list) and name in _LISTS
        for heading in value if several else [value]:
            if isinstance(heading, str):
                yield heading, meaning_of(name)


def account_of(
    spectra: Spectra,
    options: ColumnOptions,
    *names: str,
    meanings: Collection[str] = (),
    ids: str | None = None,
    elsewhere: Collection[str] = (),
) -> tuple[Spectra, Account]:
    """Return the spectra with their ids and without the ignored columns, and the account.

    Parameters
    ----------
    names
        The options that name columns, once they have been through `with_headings`.
    meanings
        What else the user may say that a column means.
    ids
        The heading of the ids that a model or a library remembers.
    elsewhere
        The headings of the run's other sets of spectra.
    """
    allowed = ["sample", *(meaning_of(name) for name in names), *meanings]
    account = Account.of(
        spectra.name,
        headings_of(spectra),
        options,
        list(dict.fromkeys(allowed)),
        units=spectra.column_units,
        elsewhere=elsewhere,
    )
    named = {h: meaning for h, meaning in _named_by(options, names) if h in account.meanings}
    for heading in account.ignored.intersection(named):
        raise DataError(f"{spectra.name}: '{heading}' cannot be both {named[heading]} and ignored.")
    if (own := spectra.id_heading) in named and own not in spectra.columns:
        spectra = replace(spectra, labels={**spectra.labels, own: spectra.ids})
    for heading, meaning in named.items():
        account = account.using(meaning, heading) if heading in account.unused else account
    spectra = _with_ids(spectra, _ids(spectra, account, ids))
    if spectra.id_heading in account.unused:
        account = account.using("sample", spectra.id_heading)
    return without_columns(spectra, account.ignored), account


def accounted(
    spectra: Spectra, options: Given, *names: str, **details: Any
) -> tuple[Spectra, Given, Account]:
    """Do `with_headings` and `account_of`, for a task that reads one set of spectra."""
    options = with_headings(options, headings_of(spectra), *names)
    spectra, account = account_of(spectra, options, *names, **details)
    return spectra, options, account


def also_using(account: Account, meanings: Mapping[str, Iterable[str | None]]) -> Account:
    """Record, by meaning, the columns that a task has found a use for by itself."""
    for meaning, headings in meanings.items():
        account = account.using(meaning, *(h for h in headings if h and h in account.unused))
    return account


def warn_if_numbered(spectra: Spectra, account: Account) -> None:
    """Name the columns that may be the ids, for a task whose result is only a table."""
    if spectra.id_heading or not account.unused or not is_numbered(spectra):
        return
    codes = [h for h in account.unclaimed() if not any("." in cell for cell in spectra.label(h))]
    if codes:
        warn(
            f"{spectra.name}: no column was taken for the sample ids, so the rows are numbered. "
            f"Not used: {listing(codes)}. To use one, give `columns={ {'sample': codes[0]}!r}`."
        )


class ChunkAccounts:
    """Accounts for spectra that come part by part, so that all parts take the same ids."""

    def __init__(self, options: ColumnOptions, ids: str | None, *names: str) -> None:
        self.options, self.ids, self.names = options, ids, names
        self.seen: list[str] = []

    def of(self, chunk: Spectra) -> tuple[Spectra, Account]:
        options = with_headings(self.options, headings_of(chunk), *self.names)
        chunk, account = account_of(chunk, options, *self.names, ids=self.ids, elsewhere=self.seen)
        if not self.seen:
            warn_if_numbered(chunk, account)
        self.ids = chunk.id_heading or self.ids
        self.seen = list(dict.fromkeys([*self.seen, *account.meanings]))
        return chunk, account
