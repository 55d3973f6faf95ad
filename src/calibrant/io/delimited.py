"""Delimited text: its separator and its rows."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from itertools import chain, islice, repeat
from pathlib import Path

import numpy as np

from calibrant.errors import DataError, warn
from calibrant.io.cells import is_number
from calibrant.io.encoding import encoding_of
from calibrant.io.grid import FEWEST_HEAD_ROWS, HEAD_ROWS, Grid, Row
from calibrant.io.options import MOST_LINE_CHARACTERS, MOST_ROWS, TableOptions, check_limit
from calibrant.io.runs import Run
from calibrant.io.source import NoSpectraError, opening

_DOCUMENT_STARTS = {
    b"%PDF-": "a PDF document",
    b"{\\rtf": "a word processor's document",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
}
_SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
_SAMPLE_CHARACTERS, _BLOCK_CHARACTERS = 50_000, 1 << 20
_KINDS = bytes(c if c == 10 else b"a1"[c in b'0123456789.,+-"'] for c in range(256))
"""Turns each byte into 1 if it may be part of a number, and else into a."""
_FEWEST_ALIKE = 10
_DECIMALS = re.compile(r"[+-]?\d*[.,](\d*(?:[eE][+-]?\d*)?)")
_ONLY_NUMBERS = re.compile(r" *[+-]?\d[\d.eE+-]*[,;\t ]+[+-]?\d[\d.,;\t eE+-]*\n").fullmatch
_PADDED_SETTING = re.compile(r"(?m)^([A-Za-z][ -~]{1,99}: \w+)\0+$")
_QUOTED = re.compile(r'"[^"\n]*"')
_ONES = str.maketrans("023456789", "111111111")


def _blocks(path: Path, encoding: str) -> Iterator[str]:
    """Yield a file's text in blocks of whole lines."""
    name = str(path)
    try:
        with opening(path), path.open(encoding=encoding) as file:
            while block := file.read(_BLOCK_CHARACTERS):
                block += file.readline(MOST_LINE_CHARACTERS + 1)
                last = len(block) - 1 - block.rfind("\n", 0, -1)
                check_limit(name, last, MOST_LINE_CHARACTERS, "characters in a line")
                # AvaSoft pads the spectrometer's name with zero bytes.
                if "\0" in block and "\0" in (block := _PADDED_SETTING.sub(r"\1", block)):
                    raise DataError(
                        f"{name} is damaged, or is neither a table nor a known instrument file. "
                        "Export it again, as CSV or JCAMP-DX."
                    )
                yield block
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"{name} cannot be read as {encoding} text. If it is a table and not damaged, "
            "name its encoding with `encoding`, or save it as UTF-8."
        ) from error


def _first_lines(block: str) -> list[str]:
    """Return the lines that show how a file is written, each with its end."""
    *lines, rest = block[: block.find("\n", _SAMPLE_CHARACTERS) + 1 or None].split("\n", HEAD_ROWS)
    return [line + "\n" for line in lines] + [rest] * (len(lines) < HEAD_ROWS and rest != "")


def _rows_that_differ(sample: list[str], separator: str) -> int:
    """Return after which line all have numbers, and the same form as a line before them."""
    mark = separator.encode()[:1]
    kinds = bytearray(_KINDS)
    kinds[mark[0]] = ord("|")
    text = np.frombuffer("".join(sample).encode().translate(kinds), np.uint8)
    changes = (text[1:] != text[:-1]) | (text[1:] == ord("|")) | (text[1:] == ord("\n"))
    forms: list[bytes] = (
        (text[:1].tobytes() + text[1:][changes].tobytes()).removesuffix(b"\n").split(b"\n")
    )
    return max(
        forms.index(form) + 1 if b"1" in form.split(b"|") else len(forms) - forms[::-1].index(form)
        for form in set(forms)
    )


def _separator(sample: list[str]) -> str:
    """Return the separator that sets the most numbers apart, or else splits most evenly."""
    last = [*islice((line for line in reversed(sample) if line.strip(",;|\t \n")), 12)]
    # They may be the settings below a short spectrum, which an empty line sets apart.
    if not any(map(_ONLY_NUMBERS, last)) and not all(map(str.strip, sample, repeat(",;\t\n"))):
        numeric = list(filter(_ONLY_NUMBERS, sample))[-12:]
        last = numeric if len(numeric) > 2 else last
    # With 1 for every digit, most cells and many lines are alike.
    text = "\n".join([line[:300].strip("\n") for line in last]).translate(_ONES)
    lines = Counter(_QUOTED.sub(_masked, text).split("\n"))
    numbers, even = dict.fromkeys(_SEPARATORS.values(), 0), dict.fromkeys(_SEPARATORS.values(), 0)
    for mark in filter(text.__contains__, numbers):
        cells, widths = Counter[str](), Counter[int]()
        for line, count in lines.items():
            if mark in line:
                cells.update((row := line.split(None if mark == " " else mark)) * count)
                widths[len(row)] += count
        numbers[mark] = sum(count for cell, count in cells.items() if is_number(cell))
        even[mark] = max(widths.values(), default=0)
    # Spaces are also found inside cells, and commas inside numbers: prefer the rarer separators.
    most = max(count for mark, count in numbers.items() if mark != " ")
    if not most and numbers[" "] > len(last):
        return " "
    if most:
        return next(mark for mark, count in numbers.items() if 2 * count >= most)
    return max(",\t;|", key=even.__getitem__)


def _masked(quoted: re.Match[str]) -> str:
    return "0" if is_number(quoted[0][1:-1]) else "text"


def _check_last_number(lines: list[str], separator: str, place: str) -> None:
    """Detect a file that is cut inside a number: it has fewer digits than its neighbours."""
    rows = [line.rstrip("\n").rsplit(separator, _FEWEST_ALIKE + 1) for line in lines]
    last = rows[-1].pop().strip()
    neighbours = [row[-1] for row in rows[:-1] if is_number(row[-1])][-_FEWEST_ALIKE:]
    if len(rows[-1]) > _FEWEST_ALIKE:
        neighbours = [cell for row in rows[-4:] for cell in row[1:] if _DECIMALS.fullmatch(cell)]
    tails = [found[1] for cell in neighbours if (found := _DECIMALS.fullmatch(cell.strip()))]
    if len(tails) < max(len(neighbours), _FEWEST_ALIKE) or not is_number(last):
        return
    own = len(found[1]) if (found := _DECIMALS.fullmatch(last)) else 0
    lengths = set(map(len, tails))
    message = f"{place}: the file stops at '{last}', which has fewer digits than the other values."
    fixed = len(lengths) == 1 and any(tail.endswith("0") or "e" in tail.lower() for tail in tails)
    if fixed and own < min(lengths):
        raise DataError(f"{message} Export it again or, if it is whole, end that line with Enter.")
    if own + (len(lengths) > 1) < min(lengths):
        warn(f"{message} Check that it was not cut short.")


def _quoted_row(
    line: str, more: Iterator[str], separator: str
) -> tuple[list[str], str | None, int]:
    """Return a row's cells up to its last quoted one, the text after, and the lines it takes."""
    end = line.find(separator, line.rfind('"'))
    text = line if separator == " " else re.sub(f'" +(?={re.escape(separator)}|$)', '"', line)
    # Only an open quotation mark makes the reader take further lines.
    whole = end < 0 or line.count('"') % 2 or len(text) != len(line)
    source = chain([text], more) if whole else [line[:end]]
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
    return next(reader), None if whole else line[end + 1 :].rstrip("\n"), reader.line_num


class _TextRows:
    """A file's rows one at a time or, where none needs a closer look, many at once."""

    def __init__(self, blocks: Iterator[str], separator: str, name: str) -> None:
        self._blocks, self._separator, self._name = blocks, separator, name
        self._block, self._at, self._number = "", 0, 0
        self._recent = deque[str](maxlen=_FEWEST_ALIKE + 1)
        self._run_size, self._next_run = _BLOCK_CHARACTERS, 0
        self._ends: dict[int, int] = {}
        """Where in the block each line ends that was read by itself."""

    def _lines(self) -> Iterator[str]:
        for block in self._blocks:
            self._block, self._at, self._next_run, self._ends = block, 0, 0, {}
            while (start := self._at) < len(block):
                self._at = block.find("\n", start) + 1 or len(block)
                yield block[start : self._at]

    def __iter__(self) -> Iterator[Row]:
        lines, separator, name = self._lines(), self._separator, self._name
        padding = separator + " \t\n\x1a"
        for line in lines:
            self._number = number = self._number + 1
            if number > MOST_ROWS:
                check_limit(name, number, MOST_ROWS, "lines")
            if not line.lstrip(padding) or (number == 1 and line.startswith("sep=")):
                continue
            if line[-1] != "\n":
                _check_last_number([*self._recent, line], separator, f"{name}, line {number}")
            self._recent.append(line)
            self._ends[number] = self._at
            if separator == " ":
                line = " ".join(line.split())
            if '"' not in line or (line.startswith("#") and line.count('"') % 2):
                yield Row(number, [], line.rstrip("\n"))
                continue
            try:
                cells, rest, taken = _quoted_row(line, lines, separator)
            except csv.Error as error:
                raise DataError(
                    f"{name}, line {number}: a quotation mark is not closed, or text follows it. "
                    "Correct the line; if the file was cut short, export it again."
                ) from error
            if taken > 1:
                self._number, self._ends = number + taken - 1, {}
            if any(map(str.strip, cells)) or (rest or "").strip(padding):
                yield Row(number, list(cells), rest)

    def offer_run(self, after: int, take: Callable[[Run], bool], fewest: int) -> int:
        """See `Grid.offer_run`. A refused run is offered again shorter, to isolate the cause."""
        block, start = self._block, self._ends.get(after, -1)
        if start < self._next_run:
            return after
        while True:
            end = block.rfind("\n", start, start + self._run_size) + 1
            text = block[start:end].encode()
            count = np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n"))
            lines = range(after + 1, after + 1 + count)
            if len(lines) < fewest:
                self._next_run = end
                break
            check_limit(self._name, lines[-1], MOST_ROWS, "lines")
            if take(Run(text, self._separator, lines)):
                self._pass_over(end, after := lines[-1])
                break
            self._run_size = (end - start) // 4
        self._run_size = min(2 * self._run_size + 100, 2 * _BLOCK_CHARACTERS)
        return after

    def _pass_over(self, end: int, number: int) -> None:
        """Go on below line `number`, which ends at `end`, unless it was read with the head."""
        if number > self._number:
            block, last = self._block, end - 1
            for _ in range(min(number - self._number, _FEWEST_ALIKE + 1)):
                last = block.rfind("\n", 0, last)
            self._recent += [line + "\n" for line in block[last + 1 : end - 1].split("\n")]
            self._at, self._number = end, number


def text_grid(path: Path, start: bytes, options: TableOptions, brief: bool = False) -> Grid:
    """Open a text file that begins with `start`, to be read line by line.

    With `brief`, the head ends soon after the rows have become alike.
    """
    for signature, kind in _DOCUMENT_STARTS.items():
        if start.startswith(signature):
            raise NoSpectraError(
                f"{path} is {kind}, from which no numbers can be read. Export the data as CSV or "
                "Excel, or copy its table into a spreadsheet."
            )
    blocks = _blocks(path, options.encoding or encoding_of(path))
    sample = _first_lines(first := next(blocks, "").lstrip("\ufeff"))
    stated = options.separator
    if not stated and sample and re.fullmatch(r"sep=.\n", sample[0]):
        stated = sample[0][4]
    separator = _SEPARATORS.get(stated, stated) if stated else _separator(sample)
    if len(separator) != 1 or separator in '"\r\n':
        raise DataError(
            f"'{stated}' is not a valid separator. Give one character, 'tab' or 'space'."
        )
    rows = _TextRows(chain([first], blocks), separator, str(path))
    if separator == " " or not separator.isascii():
        return Grid(str(path), iter(rows), separator)
    head_rows = HEAD_ROWS
    if brief and len(sample) > FEWEST_HEAD_ROWS:
        head_rows = min(2 * _rows_that_differ(sample, separator), HEAD_ROWS)
    return Grid(str(path), iter(rows), separator, rows.offer_run, head_rows)
