"""A run's long table of results, searched and sorted as a whole, and shown a page at a time."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from calibrant.report.page import MOST_ROWS, Mark, ReportTable
from calibrant.spectra import folded
from calibrant.web.result_tables import whole_table, written_table
from calibrant.web.verdicts import targets_in

_MOST_COLUMNS = 200
"""A wider table holds spectra."""
_MARKS = Mark("fail", "Fail"), Mark("doubt", "Doubt"), Mark("pass", "Pass")
_FAIL, _DOUBT, _PASS = range(3)
_DIGITS = re.compile(r"\d+")


def is_long(path: Path) -> bool:
    """Say whether a result is a table with more rows than a report shows."""
    if path.suffix != ".csv" or not path.is_file():
        return False
    with path.open(newline="", encoding="utf-8-sig") as file:
        rows = csv.reader(file)
        return len(next(rows, ())) <= _MOST_COLUMNS and any(islice(rows, MOST_ROWS, None))


def _ranks(table: Mapping[str, Sequence[Any]]) -> list[int]:
    """Return each row's worst mark; nothing for a table without flags or verdicts."""
    columns = [
        [_DOUBT if cell else _PASS for cell in cells]
        if ending == "flags"
        else [{"fail": _FAIL, "doubt": _DOUBT}.get(cell, _PASS) for cell in cells]
        for name, cells in table.items()
        if (ending := name.rpartition("_")[2]) in ("flags", "spec", "result")
    ]
    if "identity" in table:
        columns.append([_PASS if name else _DOUBT for name in table["identity"]])
    return list(map(min, zip(*columns, strict=True)))


@lru_cache(maxsize=2)
def _read(path: Path, rounded: bool) -> tuple[dict[str, list[Any]], list[int]]:
    """Results never change, so turning a page need not read them again."""
    return (table := written_table(path, rounded)), _ranks(table)


def _sorted(rows: Sequence[int], cells: Sequence[Any], falling: bool) -> list[int]:
    """Sort by numbers, or by text with S2 before S10. Empty cells come last either way."""
    filled = [row for row in rows if cells[row] not in (None, "")]
    if filled and isinstance(cells[filled[0]], str):
        keys = {t: _DIGITS.sub(lambda n: n[0].zfill(20), t.casefold()) for t in set(cells)}
        filled.sort(key=lambda row: keys[cells[row]], reverse=falling)
    else:
        filled.sort(key=cells.__getitem__, reverse=falling)
    return filled + [row for row in rows if cells[row] in (None, "")]


@dataclass(frozen=True)
class LongTable:
    """Unless it is sorted by a column, the rows that need attention come first."""

    run_id: str
    path: Path
    rounded: bool
    sort: str = ""
    falling: bool = False
    search: str = ""
    wanted_page: int = 1

    def as_asked(self, query: Mapping[str, str]) -> "LongTable":
        sort, page = query.get("sort", ""), query.get("page", "")[:9]
        return replace(
            self,
            sort=sort if sort in self.names else "",
            falling=bool(query.get("falling")),
            search=query.get("search", ""),
            wanted_page=int(page) if page.isdecimal() else 1,
        )

    @cached_property
    def rows(self) -> Sequence[int]:
        table, ranks = _read(self.path, self.rounded)
        rows: Sequence[int] = range(len(next(iter(table.values()))))
        words = folded(self.search).split()
        # Ids that are plain numbers are searched too, but results are not.
        named = (c for c in table.values() if not any(isinstance(cell, float) for cell in c[:1000]))
        columns = list(named) if words else []
        known = {cell: folded(str(cell)) for cells in columns for cell in set(cells) - {None}}
        for word in words:
            fits = {cell for cell, text in known.items() if word in text}
            rows = [row for row in rows if any(cells[row] in fits for cells in columns)]
        if self.sort:
            return _sorted(rows, table[self.sort], self.falling)
        return sorted(rows, key=ranks.__getitem__) if ranks else rows

    @property
    def pages(self) -> int:
        return max(1, -(-len(self.rows) // MOST_ROWS))

    @property
    def page(self) -> int:
        return min(max(self.wanted_page, 1), self.pages)

    @property
    def first(self) -> int:
        return (self.page - 1) * MOST_ROWS

    @property
    def is_marked(self) -> bool:
        return bool(_read(self.path, self.rounded)[1])

    @property
    def names(self) -> list[str]:
        """What `sort` may be, for each column that is shown; "" for that of the marks."""
        return [""] * self.is_marked + list(_read(self.path, self.rounded)[0])

    @cached_property
    def shown(self) -> ReportTable:
        (table, ranks), rows = (
            _read(self.path, self.rounded),
            self.rows[self.first : self.first + MOST_ROWS],
        )
        # Only a prediction passes by having no flag.
        marks = _MARKS if targets_in(table) else (*_MARKS[:_PASS], "")
        own = whole_table({name: [cells[row] for row in rows] for name, cells in table.items()})
        if not ranks:
            return own
        marked = [(marks[ranks[row]], *cells) for row, cells in zip(rows, own.rows, strict=True)]
        return ReportTable(["Mark", *own.header], marked)

    def address(self, **changes: Any) -> str:
        """Return the address of its first page, unless `wanted_page` is among the changes."""
        new = replace(replace(self, wanted_page=0), **changes)
        query = {"sort": new.sort, "falling": "yes" * new.falling, "search": new.search}
        query["page"] = str(new.wanted_page or "")
        given = urlencode({name: text for name, text in query.items() if text})
        return f"/runs/{self.run_id}/rows/{quote(self.path.name)}" + f"?{given}" * bool(given)
