"""Reading one scan's file quickly, once another from the same instrument has been understood."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from calibrant.frozen import Array
from calibrant.io.headers import names_axis, signal_in
from calibrant.io.number_parser import packed_numbers
from calibrant.io.part import Part

MOST_BYTES = 1 << 22
_LINES_COMPARED, _MOST_COLUMNS = 11, 8
_MOST_SHIFT = 0.02
"""As a share of the range."""
_TO_JSON = (
    bytes.maketrans(b"\n", b","),
    bytes.maketrans(b"\n\t;", b",,,"),
    bytes.maketrans(b"\n\t;,", b",,,."),
    bytes.maketrans(b"\n ", b",,"),
)


def _naming_units(lines: list[bytes]) -> list[str]:
    """Return the lines above the numbers that may name a unit or a signal."""
    texts = (line.decode("latin-1") for line in lines)
    return [text for text in texts if names_axis(text) or signal_in(text)]


def _without_end_mark(content: bytes) -> bytes:
    """Return a file without a last line such as ">>>>>End Spectral Data<<<<<"."""
    start = content.rfind(b"\n>>>", -100) + 1
    return content[:start] if start and content.rstrip().endswith(b"<<<") else content


def _perhaps_cut(content: bytes) -> bool:
    """Return whether the last line is unfinished, and shorter than those above it."""
    if content.endswith(b"\n"):
        return False
    *above, last = content[-1000:].splitlines()[-_LINES_COMPARED:] or [b""]
    return len(last) < min(map(len, above), default=1)


def _same(one: Part, other: Part) -> bool:
    return np.array_equal(one.values, other.values) and np.array_equal(one.axis, other.axis)


def _shifted(own: Array, axis: Array) -> bool:
    """Return whether an axis is another one recalibrated, as a Raman instrument's is each day."""
    near = np.abs(own - axis).max() < _MOST_SHIFT * np.ptp(axis)
    return bool(near and (np.diff(own) * np.diff(axis) > 0).all())


@dataclass(frozen=True)
class Template:
    """A file that was read with every check, as a pattern for others with the same headings."""

    part: Part
    titles: list[bytes]
    to_json: bytes
    width: int
    column: int
    """Which of the `width` columns holds the spectrum. The first is the axis."""

    @classmethod
    def of(cls, part: Part, content: bytes) -> Self | None:
        """Return a template that gives this file's own values again, if there is one."""
        content = _without_end_mark(content)
        title_lines = content.rstrip().count(b"\n") + 1 - part.axis.size
        if len(part.values) > 1 or part.ids is not None or title_lines < 0:
            return None
        *titles, body = content.split(b"\n", title_lines)
        for to_json in _TO_JSON:
            width = body.partition(b"\n")[0].translate(to_json).count(b",") + 1
            tried = [
                cls(part, titles, to_json, width, c) for c in range(1, min(width, _MOST_COLUMNS))
            ]
            fitting = [t for t in tried if (again := t.read(content)) and _same(again, part)]
            if len(fitting) == 1:
                return fitting[0]
        return None

    def read(self, content: bytes) -> Part | None:
        """Return a file's spectrum, or None if the file does not fit the template."""
        if _perhaps_cut(content := _without_end_mark(content)):
            return None
        *titles, body = content.split(b"\n", len(self.titles))
        body, axis = body.rstrip(), self.part.axis
        retitled = titles != self.titles and _naming_units(titles) != _naming_units(self.titles)
        reordered = self.width > 2 and titles[-1:] != self.titles[-1:]
        if retitled or reordered or body.count(b"\n") + 1 != axis.size:
            return None
        text = body.translate(self.to_json)
        numbers = np.frombuffer(packed_numbers(text, self.width * axis.size) or b"")
        if (own := numbers[:: self.width]).tobytes() != axis.tobytes():
            if not (own.size and _shifted(own, axis)):
                return None
            axis = own.copy()
        return replace(self.part, values=numbers[None, self.column :: self.width].copy(), axis=axis)
