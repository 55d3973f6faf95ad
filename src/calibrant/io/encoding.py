"""A text file's encoding, by one call of chardet."""

import re
from itertools import islice
from pathlib import Path

from calibrant.io.source import FIRST_BYTES, opening

_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp932", "cp949", "gb18030"),
)
_NUMBERS = re.compile(rb"[-\d.,;\t]{2,}")
_WORD_TO_A_LINE = bytes.maketrans(b"\t,;\r ", b"\n" * 5)
"""To chardet, a space after the à of "Umidità" makes it the common last letter of Russian words."""
_ENGLISH = b"the weight of"
"""Tips a tie towards Western text, whose symbols, such as ½, are letters in other code pages."""
_CUBIC = re.compile(rb"(?<=m)\xb3(?![a-z])")
"""The ³ of a unit, which is the Polish ł. It is shown as °, which all code pages share."""


def _beyond_ascii(text: bytes) -> bool:
    return not text.isascii() or b"\0" in text


def encoding_of(path: Path, start: bytes) -> str:
    """Return what chardet makes of the file's words beyond ASCII, which its numbers would hide."""
    if len(start) == FIRST_BYTES:
        with opening(path), path.open("rb") as file:
            blocks = iter(lambda: file.read(1 << 16) + file.readline(1000), b"")
            start = b"".join(islice((block for block in blocks if _beyond_ascii(block)), 16))
    if not _beyond_ascii(start):  # Importing chardet would add a tenth to the time of `predict`.
        return "utf-8"
    from chardet import detect

    lines = filter(_beyond_ascii, start.splitlines(keepends=True))
    words = b"".join(dict.fromkeys(_NUMBERS.sub(b" ", line) for line in lines))
    sample = _CUBIC.sub(b"\xb0", words).translate(_WORD_TO_A_LINE) + _ENGLISH
    return detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
