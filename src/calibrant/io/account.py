"""The account of a table's columns: each heading with its meaning, or as not used."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from calibrant.errors import DataError, listing
from calibrant.io.arguments import as_names
from calibrant.io.options import ColumnOptions
from calibrant.io.units import split_unit
from calibrant.io.words import best_headings, is_harmless, means, tokens
from calibrant.spectra import find_column, folded

NOT_USED = "not used"


def spelled_as(name: str, headings: Collection[str]) -> list[str]:
    """Return the headings that are `name`: exactly, or else but for case, punctuation and unit."""
    for key in (str, folded, tokens, lambda text: "".join(tokens(split_unit(text)[0]))):
        if (wanted := key(name)) and (found := [h for h in headings if key(h) == wanted]):
            return found
    return []


def heading_named(name: str, headings: Collection[str], where: str) -> str:
    """Return the one heading that a user means by `name`, or refuse."""
    if len(found := spelled_as(name, headings)) > 1:
        raise DataError(f"{where}: '{name}' could mean {listing(found)}. Spell it as in the file.")
    return found[0] if found else find_column(name, headings, where)


def target_named(name: str, targets: Collection[str], where: str) -> str:
    """Return the target that `name` means. It may lack the unit, but not state another."""
    return (find_column if split_unit(name)[1] else heading_named)(name, targets, where)


class ColumnError(DataError):
    """A task stops at a column. It holds the account as far as that had come."""

    account: "Account"


@dataclass(frozen=True, kw_only=True)
class Account:
    """What a task made of each column that is not a channel.

    Attributes
    ----------
    where
        What messages call the table.
    meanings
        By heading, in the table's order; "not used" for a column that has none.
    named, ignored
        The headings that the user gave a meaning, and those that the user set aside.
    units
        By heading, where the heading or a row of units states one.
    """

    where: str = "The table"
    meanings: Mapping[str, str] = field(default_factory=dict)
    named: frozenset[str] = frozenset()
    ignored: frozenset[str] = frozenset()
    units: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        where: str,
        headings: Sequence[str],
        given: ColumnOptions,
        allowed: Collection[str],
        *,
        units: Mapping[str, str] | None = None,
        elsewhere: Collection[str] = (),
    ) -> Self:
        """Start an account with what the user has `given`, who may name the `allowed` meanings.

        The user may also name headings that are `elsewhere`, in another table of the same run.
        """
        every = list(dict.fromkeys([*headings, *elsewhere]))
        ignored = {heading_named(name, every, where) for name in as_names(given.ignore)}
        named: dict[str, str] = {}
        for text, name in (given.columns or {}).items():
            if not (found := spelled_as(text, allowed)):
                raise DataError(
                    f"`columns`: a column cannot mean '{text}' here. Use {listing(allowed, 30)}."
                )
            heading = heading_named(name, headings if spelled_as(name, headings) else every, where)
            if heading in ignored or heading in named:
                other = named.get(heading, "ignored")
                raise DataError(f"{where}: '{heading}' cannot be both {found[0]} and {other}.")
            named[heading] = found[0]
        stated = {h: (units or {}).get(h) or split_unit(h)[1] for h in headings}
        return cls(
            where=where,
            meanings={heading: named.get(heading, NOT_USED) for heading in headings},
            named=frozenset(named).intersection(headings),
            ignored=frozenset(ignored).intersection(headings),
            units={heading: unit for heading, unit in stated.items() if unit},
        )

    def by_words(self, *meanings: str) -> Self:
        """Give each meaning that has no column yet, in turn, to the heading that says it best."""
        account = self
        for meaning in meanings:
            if account.heading(meaning) is None:
                found = best_headings(account.unclaimed(harmless=True), meaning)
                # Of several columns of ids, any one tells the rows apart.
                if len(found) > 1 and meaning != "sample":
                    raise account.rivals(found, meaning)
                account = account.using(meaning, *found[:1])
        return account

    def using(self, meaning: str, *headings: str) -> Self:
        """Record what these columns are used for, or with `NOT_USED` that they are not."""
        return replace(self, meanings={**self.meanings, **dict.fromkeys(headings, meaning)})

    def heading(self, meaning: str) -> str | None:
        """Return the first column with this meaning."""
        return next((h for h, own in self.meanings.items() if own == meaning), None)

    @property
    def used(self) -> dict[str, str]:
        """The heading of each meaning; of several, the first."""
        pairs = reversed(list(self.meanings.items()))
        return {meaning: heading for heading, meaning in pairs if meaning != NOT_USED}

    @property
    def unused(self) -> list[str]:
        return [heading for heading, meaning in self.meanings.items() if meaning == NOT_USED]

    def unclaimed(self, *, harmless: bool = False) -> list[str]:
        """Return the columns whose content a task must look at: neither used nor ignored.

        Those that the vocabulary knows to be harmless are left out, unless they are asked for.
        """
        free = [heading for heading in self.unused if heading not in self.ignored]
        return free if harmless else [heading for heading in free if not is_harmless(heading)]

    def saying(self, *meanings: str) -> list[str]:
        """Return the columns, neither used nor ignored, whose headings say one of `meanings`."""
        free = self.unclaimed(harmless=True)
        return [h for h in free if means(h, *meanings)]

    def _error(self, message: str) -> ColumnError:
        error = ColumnError(message)
        error.account = self
        return error

    def stop(self, heading: str, looks_like: str, *meanings: str) -> DataError:
        """Return the error for a column that may bear on the result, with both remedies.

        `looks_like` goes on from "it", as in "holds dates". `meanings` are the likeliest.
        """
        naming = " or ".join(f"`columns={ {meaning: heading}!r}`" for meaning in meanings)
        return self._error(
            f"{self.where}: column '{heading}' is not used, but it {looks_like}. Give its meaning "
            f"with {naming}, or leave it out with `ignore={heading!r}`."
        )

    def rivals(self, headings: Sequence[str], meaning: str) -> DataError:
        """Return the error for several columns that could each have one meaning."""
        return self._error(
            f"{self.where} has several columns that could be '{meaning}': {listing(headings)}. "
            f"Name the one to use, as in `columns={ {meaning: headings[0]}!r}`, or leave the "
            f"others out, as in `ignore={headings[1]!r}`."
        )

    def __or__(self, other: "Account") -> Self:
        """Return one account for two tables. A heading is used if either uses it."""
        used = {h: meaning for h, meaning in self.meanings.items() if meaning != NOT_USED}
        return replace(
            self,
            meanings={**self.meanings, **other.meanings, **used},
            named=self.named | other.named,
            ignored=self.ignored | other.ignored,
            units={**other.units, **self.units},
        )

    def lines(self) -> list[str]:
        """Return the account in two short lines, for a screen."""
        used = [
            heading if folded(heading) == meaning else f"{heading} = {meaning}"
            for heading, meaning in self.meanings.items()
            if meaning != NOT_USED
        ]
        parts = (("Columns used", used), ("Columns not used", self.unused))
        return [f"{title}: {listing(names, 16)}." for title, names in parts if names]
