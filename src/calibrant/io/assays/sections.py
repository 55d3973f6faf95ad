"""The results of a qPCR run, among the sections or sheets of its export."""

import re
from collections.abc import Sequence

from calibrant.errors import listing, warn
from calibrant.io.assays.sheets import Reshaped, Sheet, texts_of
from calibrant.io.cells import as_text, is_number
from calibrant.io.grid import SplitRow
from calibrant.io.table_layout import contents
from calibrant.io.words import words_of

_SECTION = re.compile(r"\[([^\]]+)\]")
_CQ = re.compile(r"c ?\(?(?:q|t|p|т|rt)\)?(?: value)?", re.IGNORECASE)


def is_cq(heading: str) -> bool:
    """Say whether a heading is that of the quantification cycle, and not of a cycle's number."""
    return bool(_CQ.fullmatch(heading))


def is_results_header(line: SplitRow) -> bool:
    if "c" not in str(line.cells).casefold():  # Most rows of data.
        return False
    texts = texts_of(line)
    return any(map(is_cq, texts)) and any("position" in words_of(text) for text in texts)


def section_title(line: SplitRow) -> str:
    found = line.filled == 1 and _SECTION.fullmatch(as_text(line.cells[0]))
    return found[1] if found else ""


def may_have_sections(head: Sequence[SplitRow]) -> bool:
    """Say whether a file has titles such as "[Results]", or settings above a run's results."""
    return any(map(section_title, head)) or any(map(is_results_header, head[3:])) > any(
        map(is_results_header, head[:3])
    )


def results_section(where: str, sheets: Sequence[Sheet]) -> Reshaped | None:
    """Return the wells' results; of several tables of them, the one that is called so."""
    found, titles = [], []
    for sheet in sheets:
        titles.append(title := sheet.title)
        for at, line in enumerate(sheet.lines):
            if line.filled == 1 and section_title(line):
                titles.append(title := section_title(line))
            elif not is_number(line.cells[0]) and is_results_header(line):
                found.append((title, sheet, at))
    if len(found) > 1:
        found = [each for each in found if each[0].casefold() == "results"]
    if len(found) != 1:
        return None
    title, sheet, at = found[0]
    lines, width = [sheet.lines[at]], len(sheet.lines[at].cells)
    for line in sheet.lines[at + 1 :]:
        if section_title(line):
            break
        if line.number > lines[-1].number + 1 and line.filled < 3 and not is_number(line.cells[0]):
            warn(
                f"{sheet.grid([line]).place(line.number)}: the settings from here on were not read."
            )
            break
        lines.append(line)
    # Empty cells at the end of a row are not written; in the last line, the file may be cut.
    whole = lines[-1] is not sheet.lines[-1] or any(len(e.cells) < width for e in lines[1:-1])
    lines = [SplitRow(e.number, e.cells + [""] * (width - len(e.cells)) * whole) for e in lines]
    read = contents(sheet.grid(lines), lines[0].number)
    if others := [each for each in titles if each and each != title]:
        warn(f"{where}: '{title}' was read, and not {listing(others)}.")
    table = Reshaped("qPCR results", units=read.units)
    table.add(sheet.name, read.lines, read.cells)
    return table
