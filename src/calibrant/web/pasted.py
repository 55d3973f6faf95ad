"""Cells that were pasted from a spreadsheet, and can be corrected on the page."""

from io import BytesIO
from pathlib import Path

from calibrant.web.uploads import Upload

_NAME = "pasted.txt"
_MOST_CELLS = 6000


def as_upload(cells: str) -> Upload:
    # A file whose last line has no end may be taken for one that was cut short.
    return Upload.of_text(_NAME, cells.rstrip("\r\n") + "\n")


def has_content(path: Path, upload: Upload) -> bool:
    upload.copy_to(content := BytesIO())
    return path.is_file() and path.read_bytes() == content.getvalue()


def cells_in(path: Path) -> list[list[str]]:
    """Return pasted cells by row; none for any other file, or if they are too many to show."""
    if path.name != _NAME or path.stat().st_size > 100 * _MOST_CELLS:
        return []
    try:
        text = path.read_text(encoding="utf-8")
    except UnicodeError:  # An uploaded file of the same name.
        return []
    rows = [line.split("\t") for line in text.removesuffix("\n").split("\n")]
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows if width * len(rows) <= _MOST_CELLS]
