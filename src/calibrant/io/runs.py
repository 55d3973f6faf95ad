"""Many lines of delimited text at once, parsed into columns by compiled code.

Whoever is offered a run takes it only if no row in it needs a closer look. Otherwise its rows are
read one by one, and that is where every fault is named.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from calibrant.frozen import Array
from calibrant.io.cells import Cell, Notation, NumbersAndText

_QUOTE = ord('"')
_PADDING = b' \t\x1a"'
_EXAMINED = 100
_BATCH_ROWS, _BATCH_CELLS = 1000, 60_000
_SWAPPED_MARKS = bytes.maketrans(b".,", b",.")


@dataclass(frozen=True, eq=False)
class Run:
    """Whole lines in UTF-8, and their numbers in the file."""

    text: bytes
    separator: str
    lines: range

    def has_empty_row(self) -> bool:
        text = np.frombuffer(self.text, np.uint8)
        ends, blank = text == ord("\n"), (text <= _QUOTE) | (text == ord(self.separator))
        # Most rows show by their last two characters that they are not empty.
        before_ends = blank[1:-1] & (blank[:-2] | ends[1:-1])
        if not (ends[0] or blank[:2].all() or (ends[2:] & before_ends).any()):
            return False
        return b"\n\n" in b"\n" + self.text.translate(None, _PADDING + self.separator.encode())

    def has_end_mark(self) -> bool:
        return any(mark[0] in self.text and mark in self.text for mark in (b">>", b"***"))

    def _quotes_are_regular(self) -> bool:
        """Return whether quotation marks only enclose whole cells. Arrow lets others pass."""
        if b'"' not in self.text:
            return True
        text = np.frombuffer(self.text, np.uint8)
        quotes = np.flatnonzero(text == _QUOTE)
        # Before the first byte, index -1 finds the last line's end.
        outside = np.concatenate([text[quotes[::2] - 1], text[quotes[1::2] + 1]]).tobytes()
        return not quotes.size % 2 and not outside.translate(None, b'"\n' + self.separator.encode())

    def batches(self, width: int, decimal: str, numeric: Collection[int] = ()) -> list[Any] | None:
        """Return Arrow's record batches, or None unless each line is a row of `width` cells.

        With a decimal comma, points and commas have changed places in their texts.
        """
        from arro3.core import DataType, Field, Schema
        from arro3.io import read_csv

        if not self._quotes_are_regular():
            return None
        text, separator = self.text, self.separator.encode()
        if decimal == ",":
            text, separator = text.translate(_SWAPPED_MARKS), separator.translate(_SWAPPED_MARKS)
        kinds = Field("", DataType.string()), Field("", DataType.float64())
        schema = Schema([kinds[column in numeric] for column in range(width)])
        rows = min(len(self.lines), max(_BATCH_ROWS, _BATCH_CELLS // width))
        try:
            found = list(
                read_csv(
                    text, schema, has_header=False, batch_size=rows, delimiter=separator.decode()
                )
            )
        except Exception:  # The library raises nothing more specific.
            return None
        return found if sum(batch.num_rows for batch in found) == len(self.lines) else None


def cells_of(column: Any, decimal: str = ".") -> list[Cell]:
    """Return a column of text from `Run.batches` as it was written."""
    from arro3.core import DataType, dictionary_dictionary, dictionary_indices

    long = len(column) > 10 * _EXAMINED
    if not (long and 2 * len(set(column.slice(0, _EXAMINED).to_pylist())) < _EXAMINED):
        return _texts(column, decimal)
    # Names that repeat are made once, which saves time and memory.
    coded = column.cast(DataType.dictionary(DataType.int32(), DataType.string()))
    names = np.array([*_texts(dictionary_dictionary(coded), decimal), ""], object)
    cells: list[Cell] = names[_filled(dictionary_indices(coded), -1)].tolist()
    return cells


def _texts(column: Any, decimal: str) -> list[Any]:
    if column.null_count:
        cells = [cell or "" for cell in column.to_pylist()]
    else:
        cells = column.to_numpy().tolist()
    if decimal == "," and ("." in (joined := "\n".join(cells)) or "," in joined):
        return joined.encode().translate(_SWAPPED_MARKS).decode().split("\n")
    return cells


def _plain_column(column: Any, decimal: str, notation: Notation) -> NumbersAndText | None:
    """Return `Notation.plain_column`, which is given only the cells that Arrow cannot convert."""
    from arro3.core import DataType

    values: Array = _filled(column.cast(DataType.float64()), np.nan)
    rows = np.flatnonzero(~np.isfinite(values))
    if rows.size == column.null_count:
        return values, {}
    if rows.size == values.size:  # Names, which are sooner examined as one list.
        return None
    if not (found := notation.plain_column(cells_of(column.take(rows), decimal))):
        return None
    values, places = values.copy(), rows.tolist()
    values[rows] = found[0]
    return values, {places[place]: text for place, text in found[1].items()}


def _filled(numbers: Any, gap: float) -> Any:
    """Return Arrow's numbers as a NumPy array, with `gap` for each null."""
    from arro3.core import Array, DataType, list_array, list_offsets

    if not numbers.null_count:
        return numbers.to_numpy()
    # The library shows nulls only in a slow Python list. So each number, as 0 or 1, takes a list
    # of one item, and a null takes none.
    lists = list_array(np.arange(3, dtype=np.int32), Array(np.zeros(2, np.int8)))
    taken = lists.take(numbers.cast(DataType.bool()).cast(DataType.int8()))
    rows = np.flatnonzero(np.diff(list_offsets(taken).to_numpy()))
    values = np.full(len(numbers), gap)
    values[rows] = numbers.take(rows).to_numpy()
    return values


class ParsedRun(NamedTuple):
    """`batches` is what `run.batches` gave with this `decimal`."""

    run: Run
    batches: list[Any]
    decimal: str


@dataclass(eq=False)
class TableColumns(Mapping[str, list[Cell]]):
    """A table's cells by column. Those of runs become Python's texts only if they are asked for."""

    width: int
    places: dict[str, int] = field(default_factory=dict)
    pieces: list[list[Cell] | ParsedRun] = field(default_factory=lambda: [[]])
    """Runs, and between them the cells of the other rows, end to end."""
    added: Mapping[str, list[Cell]] = field(default_factory=dict)
    """Columns that are not the file's, or that replace one of its own."""
    _made: dict[int, list[Cell]] = field(default_factory=dict)

    def _by_piece(self, place: int, most: int | None = None) -> Iterator[Sequence[Cell]]:
        for piece in self.pieces:
            if isinstance(piece, list):
                yield piece[place : most and most * self.width : self.width]
            else:
                for column in (batch.column(place) for batch in piece.batches):
                    some = column.slice(0, min(most, len(column))) if most else column
                    yield cells_of(some, piece.decimal)

    def at(self, place: int) -> list[Cell]:
        if place not in self._made:
            cells = self._made[place] = []
            for more in self._by_piece(place):
                cells += more
        return self._made[place]

    def first(self, name: str, count: int) -> list[Cell]:
        """Return a column's first cells."""
        if name in self.added:
            return self.added[name][:count]
        cells, pieces = list[Cell](), self._by_piece(self.places[name], count)
        while len(cells) < count and (more := next(pieces, None)) is not None:
            cells += more
        return cells[:count]

    def may_hold(self, mark: str) -> bool:
        """Return False if no cell has this character."""
        for piece in self.pieces:
            if isinstance(piece, list):
                if mark in "".join(map(str, piece)):
                    return True
            elif (b'"' if mark == piece.run.separator else mark.encode()) in piece.run.text:
                return True
        return any(mark in str(cell) for cells in self.added.values() for cell in set(cells))

    def plain_column(self, name: str, notation: Notation) -> NumbersAndText | None:
        """See `Notation.plain_column`."""
        if name in self.added:
            return None
        place, found = self.places[name], list[NumbersAndText | None]()
        for piece in self.pieces:
            if isinstance(piece, list):
                found.append(notation.plain_column(piece[place :: self.width]))
            elif notation.decimal == {piece.decimal}:
                columns = (batch.column(place) for batch in piece.batches)
                found += [_plain_column(column, piece.decimal, notation) for column in columns]
            else:
                return None
            if None in found:
                return None
        numbers, texts, start = list[Array](), dict[int, str](), 0
        for values, own in filter(None, found):
            numbers.append(values)
            texts |= {start + row: text for row, text in own.items()}
            start += len(values)
        return np.concatenate(numbers), texts

    def __getitem__(self, name: str) -> list[Cell]:
        return self.added[name] if name in self.added else self.at(self.places[name])

    def __contains__(self, name: object) -> bool:
        return name in self.places or name in self.added

    def __iter__(self) -> Iterator[str]:
        return iter({**self.places, **self.added})

    def __len__(self) -> int:
        return len(self.places.keys() | self.added.keys())

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # Arrow's arrays cannot be copied to another process.
