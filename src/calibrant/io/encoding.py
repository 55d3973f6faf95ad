"""A text file's encoding, by one call of chardet."""

from pathlib import Path

from calibrant.io.source import opening

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
"""A table has too few words to tell more apart: chardet would take a Western µg for Korean."""


def encoding_of(path: Path) -> str:
    """Return what chardet makes of the first part of the file that is not plain ASCII."""
    with opening(path), path.open("rb") as file:
        while block := file.read(1 << 16) + file.readline(1000):
            if not block.isascii() or b"\0" in block:
                import chardet  # Only now: it would add a tenth to the time of `predict`.

                return chardet.detect(block, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    return "utf-8"
