"""Two header rows: the upper names the compounds, and the lower what was measured of each."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from unicodedata import normalize

from calibrant.io.assays.sheets import Reshaped, Sheet, cell_at, texts_of
from calibrant.io.cells import Cell, as_text
from calibrant.io.grid import SplitRow
from calibrant.io.table_layout import contents
from calibrant.io.words import means, words_of

_SUFFIX = re.compile(r"\s+(?:results|method)$", re.IGNORECASE)
_QUALIFIER = re.compile(r"qualifier\b", re.IGNORECASE)
_INTERNAL = re.compile(r"(?i:\(istd\))|\(IS\)")
_OF_INJECTIONS = ("sample", "role", "batch", "dilution", "sample_weight", "extract_volume")
_LINES_TRIED = 30


def _owners(upper: SplitRow, width: int) -> list[str]:
    """Return the compound above each column; "" above those that describe the injection."""
    owners, name = [], ""
    for column in range(width):
        name = normalize("NFKC", as_text(cell_at(upper, column))) or name
        owners.append("" if "sample" in words_of(name) else _SUFFIX.sub("", name))
    return owners


def _is_measured(heading: str) -> bool:
    return means(heading, "y") or "ratio" in words_of(heading)


def upper_header(head: Sequence[SplitRow]) -> int | None:
    """Return which line names the compounds, if one does."""
    for at, (upper, lower) in enumerate(pairwise(head[:_LINES_TRIED])):
        if lower.filled < 3 or lower.has_number or upper.has_number:
            continue
        if all(as_text(cell_at(upper, column)) == "" for column in range(1, len(lower.cells))):
            continue
        pairs = set(zip(_owners(upper, len(lower.cells)), map(as_text, lower.cells), strict=True))
        counts = Counter(heading for owner, heading in pairs if owner and heading)
        fewest = 1 if any(map(_SUFFIX.search, texts_of(upper))) else 2
        # Under a header, a row of units such as "counts" repeats too.
        names = [text for text in texts_of(upper) if not means(text, "x", "y")]
        measured = (h for h, n in counts.items() if n >= fewest and "intensity" not in words_of(h))
        if len(names) == upper.filled and any(map(_is_measured, measured)):
            return at
    return None


def by_compound(sheet: Sheet, at: int) -> Reshaped:
    """Return a row for each compound in each injection.

    Qualifiers and internal standards belong to the compound on their left.
    """
    upper, lower = sheet.lines[at : at + 2]
    numbered: list[Cell] = [f"c{column}" for column in range(len(lower.cells))]
    grid = sheet.grid([SplitRow(lower.number, numbered), *sheet.lines[at + 2 :]])
    read, table = contents(grid, lower.number), Reshaped("two header rows")
    shared: dict[str, list[Cell]] = {}
    compounds: dict[str, dict[str, list[Cell]]] = {}
    internal: dict[str, dict[str, list[Cell]]] = {}
    marked, own = any(map(_SUFFIX.search, texts_of(upper))), shared
    for column, owner in enumerate(_owners(upper, len(numbered))):
        cells, heading = read.cells[f"c{column}"], as_text(lower.cells[column])
        if not heading and not any(map(as_text, cells)):
            continue
        heading, into = heading or f"column {column + 1}", own
        # A column that was added at the right has no heading above it, yet is no compound's.
        added = not as_text(cell_at(upper, column)) and texts_of(lower).count(heading) == 1
        if not owner or (added and means(heading, *_OF_INJECTIONS)):
            into = shared
        elif _QUALIFIER.match(owner):
            heading = f"Qualifier {heading}"
        elif _INTERNAL.search(owner) or means(owner, "internal_standard"):
            heading = f"ISTD {heading}"
            internal.setdefault(owner, {})[heading] = cells
        else:
            into = own = compounds.setdefault(owner, {})
        name, count = heading, 1
        while name in into or (into is not shared and name in shared):
            name = f"{heading} ({(count := count + 1)})"
        into[name] = cells
        if unit := read.units.get(f"c{column}"):
            table.units[name] = unit
        of_internal = heading.startswith("ISTD ") and owner in internal
        if _QUALIFIER.match(owner) or (
            of_internal and not means(name, "internal_standard", "is_amount")
        ):
            table.meanings[name] = ""
    for name, columns in list(compounds.items()):
        if not any(map(_is_measured, columns)):  # Such as "Remarks", above columns for all.
            shared |= compounds.pop(name)
    # MassHunter repeats an internal standard after each compound that uses it; people do not.
    common = next(iter(internal.values())) if len(internal) == 1 and not marked else {}
    for name, columns in compounds.items():
        table.add(
            sheet.name,
            read.lines,
            {"Compound": [name] * len(read.lines)} | shared | columns | common,
        )
    table.meanings["Compound"] = "analyte"
    if "Data File" in shared and not any(means(heading, "sample") for heading in shared):
        table.meanings["Data File"] = "sample"
    return table
