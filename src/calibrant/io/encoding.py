"""A text file's encoding, by one call of chardet."""

import re
from pathlib import Path

from calibrant.io.source import opening

_ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "cp1252",
    "cp932",
    "gb18030",
)
"""A table has too few words to tell more apart: chardet would take a Western µg for Korean."""

_WORDS = re.compile(rb"[A-Za-z]{0,30}[\x80-\xff][@-\xff]*")


def encoding_of(path: Path) -> str:
    """Return what chardet makes of the first words that are not ASCII, which numbers would hide."""
    with opening(path), path.open("rb") as file:
        while block := file.read(1 << 16) + file.readline(1000):
            if not block.isascii() or b"\0" in block:
                import chardet  # Only now: it would add a tenth to the time of `predict`.

                words = b"".join(word + b"\n" for word in dict.fromkeys(_WORDS.findall(block)))
                text = block if b"\0" in block else words  # UTF-16 shows only in unbroken text.
                return chardet.detect(text, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    return "utf-8"
