"""Which rows are standards, blanks, QCs, spikes and unknowns."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from calibrant.errors import DataError, listing, warn
from calibrant.frozen import Array, Indices
from calibrant.io.account import NOT_USED, Account
from calibrant.io.cells import as_text, is_missing
from calibrant.io.table import Table
from calibrant.io.words import role_of, tokens, words_in_name, words_of
from calibrant.spectra import folded
from calibrant.tasks.curve.names import coded
from calibrant.tasks.curve.readings import QC, ROLES, SPIKE, STANDARD, UNKNOWN, numbered

NO_ROLE = -1
_CODES = {name: code for code, name in enumerate(ROLES)} | {"dilution_qc": QC}
_MOST_NAMES = 12
"""A column with more distinct texts is not tried as one of roles."""


def role_named(text: str, mapped: Mapping[str, str] | None = None) -> int:
    """Return the role that a name says, or that the user has `mapped` it to."""
    for key in (str, folded, tokens) if mapped else ():
        for name, role in (mapped or {}).items():
            if key(name) and key(name) == key(text):
                return _CODES[role]
    return UNKNOWN if text == "?" else _CODES.get(role_of(text) or "", NO_ROLE)


def checked_roles(given: Mapping[str, str]) -> dict[str, str]:
    """Return a user's mapping with each role as it is called here."""
    for name, role in given.items():
        if role_named(str(role)) == NO_ROLE:
            raise DataError(f"`roles`: '{name}' cannot be '{role}'. Use {listing(ROLES)}.")
    return {str(name): ROLES[role_named(role)] for name, role in given.items()}


def with_role_column(table: Table, account: Account, mapped: Mapping[str, str]) -> Account:
    """Find the column of roles by its heading, or else by holding nothing but roles."""

    def roles_in(heading: str) -> list[int]:
        return [role_named(text, mapped) for text in coded(table, heading)[0] if text]

    if account.heading("role"):
        return account
    # A column headed "type" may as well hold the samples' matrix.
    if heading := (account := account.by_words("role")).heading("role"):
        if words_of(heading) == {"role"} or set(roles_in(heading)) - {NO_ROLE}:
            return account
        account = account.using(NOT_USED, heading)
    for heading in account.unclaimed(harmless=True):
        cells = table.cells[heading]
        if all(len(set(part)) <= _MOST_NAMES for part in (cells[:100], cells)):
            roles = roles_in(heading)
            if STANDARD in roles and NO_ROLE not in roles and roles.count(STANDARD) < 3:
                return account.using("role", heading)
    return account


def stated_roles(table: Table, heading: str | None, mapped: Mapping[str, str]) -> Indices:
    """Return each row's role, or `NO_ROLE` where the table gives none."""
    if heading is None:
        return np.full(len(table), NO_ROLE)
    texts, codes = coded(table, heading)
    roles = [role_named(text, mapped) for text in texts]
    pairs = zip(texts, roles, strict=True)
    if strange := [text for text, role in pairs if role == NO_ROLE and not is_missing(text)]:
        place = table.place(int(np.argmax(codes == texts.index(strange[0]))), heading)
        others = f", nor {listing(map(repr, strange[1:]))}" * (len(strange) > 1)
        # An example is often copied as it stands, so it must not be a guess.
        example = {strange[0]: "ROLE"}
        raise DataError(
            f"{place}: '{strange[0]}' is not a role{others}. Say which of {listing(ROLES)} it is, "
            f"as in `roles={example!r}`."
        )
    return np.array(roles)[codes]


def _is_spiked(name: str, samples: Collection[object]) -> bool:
    """Say whether a name has the word, or extends a sample's name as "W3 MS" and "W3 + 5" do."""
    stems = (name[: found.start()] for found in re.finditer(r"(?<=.)[\s_+(-]", name))
    return "spike" in words_in_name(name) or any(stem in samples for stem in stems)


def roles_in_names(table: Table, heading: str, x: Array, mapped: Mapping[str, str]) -> Indices:
    """Return the rows that have a concentration but, by their names, are not standards."""
    rows, stated = np.flatnonzero(np.nan_to_num(x)), np.full(len(table), NO_ROLE)
    cells = table.cells[heading]
    names, codes = numbered([as_text(cells[row]) for row in rows.tolist()])
    roles = np.array([role_named(name, mapped) for name in names], np.intp)
    # "Sample 1" may be a standard, unless others are called standards.
    other = (roles == QC) | ((roles > QC) & (roles == STANDARD).any())
    if (unsaid := np.flatnonzero(roles == NO_ROLE)).size:
        samples = {cells[row] for row in np.flatnonzero(np.isnan(x)).tolist()}
        spikes = [place for place in unsaid.tolist() if _is_spiked(names[place], samples)]
        # Standards may be spiked matrix too, so spikes need other standards beside them.
        rest = ~other & ~np.isin(np.arange(roles.size), spikes)
        if np.unique(x[rows][rest[codes]]).size > np.unique(x[rows][np.isin(codes, spikes)]).size:
            roles[spikes], other[spikes] = SPIKE, True
    if other.any() and not other.all():
        shown = listing((names[place] for place in np.flatnonzero(other)), 3)
        warn(f"{shown}: by their names, not fitted as standards. To choose, add a column role.")
        stated[rows] = np.where(other, roles, NO_ROLE)[codes]
    return stated
