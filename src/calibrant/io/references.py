"""Joining a table of reference values to spectra by sample id."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from calibrant.errors import DataError, counted, listing, warn
from calibrant.frozen import Array
from calibrant.io import headers
from calibrant.io.bounds import are_unmeasured, with_plain_bounds
from calibrant.spectra import Spectra, folded

if TYPE_CHECKING:
    from calibrant.io.table import Table

_ENDING = re.compile(r"\.(?:csv|txt|tsv|dpt|asc|j?dx|jcm|spc|spa|sp|wdf|asd|sed|sig|ttt|trt|tat)$")
_SCAN_MARK = re.compile(
    r"(?:[\s._-]+(?:(?:rep(?:licate)?|scan|r)[\s._-]?)?\d{1,3}|(?:[\s._-]+|(?<=\d))[a-z]|\s*\(\d+\))$"
)
"""What tells a sample's scans apart, as in W1_2, W1-rep2, W1_b, W1b and W1 (2)."""


def loose_id(name: str) -> str:
    """Return an id without what typing or a spreadsheet changes: case, zeros, a file's ending."""
    name = _ENDING.sub("", folded(name))
    return name.lstrip("0") or "0" if name.isdecimal() else name


class References:
    """A reference table that may serve several data sets, and knows which rows none has used."""

    def __init__(self, table: "Table", id_column: str | None = None) -> None:
        self.table = table
        named = headers.id_column(table.header)
        self.id_column = (id_column and table.find(id_column)) or table.header[named or 0]
        self._rows: dict[str, list[int]] = defaultdict(list)
        for row, name in enumerate(table.text(self.id_column)):
            if name:
                self._rows[name].append(row)
        self._alike: dict[str, list[str]] = defaultdict(list)
        for name in self._rows:
            self._alike[loose_id(name)].append(name)
        self._labels = {n: table.text(n) for n in table.header if n != self.id_column}
        parsed = {name: table.numbers_and_text(name) for name in self._labels}
        self._numbers = {name: np.append(numbers, np.nan) for name, (numbers, _) in parsed.items()}
        """With a last entry for row -1, which stands for no match."""
        self._texts = {name: texts for name, (_, texts) in parsed.items()}
        for name, others in self._texts.items():
            if others and are_unmeasured(others.values()):
                notation = table.notation.within(table.cells[name])
                self._labels[name] = with_plain_bounds(self._labels[name], others, notation)
        self._used: dict[str, str] = {}
        self._unmatched: dict[str, None] = {}
        self._ids_name_scans = False

    def _row_of(self, name: str, present: set[str]) -> int:
        """Return the table's row for a sample, or -1."""
        match = name
        if name not in self._rows:
            alike = self._alike.get(loose_id(name), [])
            if len(alike) != 1 or alike[0] in present or self._used.get(alike[0], name) != name:
                self._unmatched[name] = None
                return -1
            match = alike[0]
        self._used[match] = name
        first, *repeats = self._rows[match]
        for row in repeats:
            for column, cells in self._labels.items():
                numbers = self._numbers[column]
                if cells[row] != cells[first] and numbers[row] != numbers[first]:
                    raise DataError(
                        f"{self.table.place(row, column)}: sample '{match}' has '{cells[row]}' "
                        f"here but '{cells[first]}' further up. Keep one row for each sample, "
                        "with the mean of repeated analyses."
                    )
        return first

    def _with_scans_merged(self, spectra: Spectra) -> Spectra:
        """Make replicates of the files a.0 and a.1, if the table knows only a sample "a"."""
        files = {source.name for source in spectra.sources} - self._rows.keys()
        stems = {name: name.rpartition(".")[0] for name in files.intersection(spectra.ids)}
        known = {name: stem for name, stem in stems.items() if loose_id(stem) in self._alike}
        return replace(spectra, ids=tuple(known.get(name, name) for name in spectra.ids))

    def _with_scan_marks_removed(self, spectra: Spectra) -> Spectra:
        """Make replicates of W1_a and W1_b, if the table has a row W1 and no row for any scan.

        A table that knows some of the ids may lack W1_b because it is another sample.
        """
        ids = {name: loose_id(name) for name in spectra.ids}
        if not self._ids_name_scans and (self._used or self._alike.keys() & ids.values()):
            return spectra
        rows = {
            name: self._alike.get(loose_id(_SCAN_MARK.sub("", loose)), [])
            for name, loose in ids.items()
            if loose not in self._alike
        }
        samples = {name: alike[0] for name, alike in rows.items() if len(alike) == 1}
        if samples and not self._ids_name_scans:
            self._ids_name_scans = True
            scan, sample = next(iter(samples.items()))
            warn(
                f"The ids name scans, and {self.table.name} names their samples: '{scan}' is "
                f"taken as a scan of '{sample}', and the others likewise."
            )
        return replace(spectra, ids=tuple(samples.get(name, name) for name in spectra.ids))

    def join(self, spectra: Spectra) -> Spectra:
        """Return the spectra with the table's columns; these are empty for an id it lacks."""
        if spectra.id_heading is None and spectra.has_column(self.id_column):
            heading = spectra.column_name(self.id_column)
            spectra = replace(spectra, ids=spectra.label(heading), id_heading=heading)
        spectra = self._with_scan_marks_removed(self._with_scans_merged(spectra))
        present = set(spectra.ids)
        rows = [self._row_of(name, present) for name in spectra.ids]
        labels, references = dict(spectra.labels), dict(spectra.references)
        own = {folded(name): name for name in spectra.columns}
        for column, cells in self._labels.items():
            texts = [cells[row] if row >= 0 else "" for row in rows]
            numbers = self._numbers[column][rows]
            words = [self._texts[column][row] for row in rows if row in self._texts[column]]
            numeric = are_unmeasured(words) and not (words and np.isnan(numbers).all())
            if (name := own.get(folded(column), column)) in spectra.columns:
                numeric &= name in spectra.references
                if (at := _fill_in(texts, numbers, spectra, name, numeric)) is not None:
                    raise DataError(
                        f"{self.table.place(rows[at], column)}: sample '{spectra.ids[at]}' has "
                        f"'{texts[at]}' here but '{spectra.label(name)[at]}' in {spectra.name}. "
                        "Correct one, or rename one of the columns."
                    )
            labels[name] = tuple(texts)
            references.pop(name, None)
            if numeric:
                references[name] = numbers
        sources = (*spectra.sources, self.table.source)
        return replace(
            spectra,
            labels=labels,
            references=references,
            sources=sources,
            id_heading=spectra.id_heading or self.id_column,
            column_units={**self.table.units, **spectra.column_units},
        )

    def report_spectra(self) -> None:
        """Name the spectra joined so far that the table lacks; refuse if it has none of them."""
        unmatched, self._unmatched = self._unmatched, {}
        if unmatched and not self._used:
            raise DataError(
                f"No sample id of the spectra ({listing(unmatched, 4)}) is in column "
                f"'{self.id_column}' of {self.table.name} ({listing(self._rows, 4)}). "
                "Make the ids agree, or name their column with `id_column`."
            )
        if unmatched:
            warn(
                f"{self.table.name} has no row for {counted(len(unmatched), 'sample')}: "
                f"{', '.join(unmatched)}."
            )

    def report_rows(self) -> None:
        """Name the table's samples that no spectrum has matched."""
        if self._used and (unused := [name for name in self._rows if name not in self._used]):
            warn(
                f"{self.table.name} has {counted(len(unused), 'sample')} without a spectrum: "
                f"{', '.join(unused)}."
            )


def _fill_in(
    texts: list[str], numbers: Array, spectra: Spectra, name: str, numeric: bool
) -> int | None:
    """Complete a column from the spectra's own; return the first row where the two differ."""
    held = spectra.references.get(name, np.full(len(spectra), np.nan))
    # Instrument files hold reference values in single precision.
    same = np.isclose(held, numbers, rtol=1e-6, atol=0) | (numeric & np.isnan(held))
    for row, text in enumerate(spectra.label(name)):
        if not texts[row] or (numeric and np.isnan(numbers[row]) and text):
            texts[row], numbers[row] = text, held[row]
        elif text and text != texts[row] and not same[row]:
            return row
    return None
