"""Instruments' own file formats. Each is one module with `blocks(path)`, and a line in FORMATS."""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from calibrant.io.blocks import chosen_blocks
from calibrant.io.options import MOST_UNPACKED_BYTES, ReadingOptions, check_limit
from calibrant.io.part import Part
from calibrant.io.source import library_errors


class FileType(NamedTuple):
    """A file is of this format if it has one of the endings, or its first bytes match."""

    title: str
    module: str
    endings: str
    start: bytes = b"(?!)"


FORMATS = (
    FileType("PerkinElmer text", "perkinelmer", "", rb"PE [A-Z ]+ +(?:SUBTECH|SPECTRUM)"),
    FileType(
        "JCAMP-DX", "traces", ".jdx .dx .jcm .jcamp", rb"(?i:\W{0,9}##(?:TITLE|JCAMP.?DX) *=)"
    ),
    FileType("OPUS", "traces", "", rb"\x0a\x0a\xfe\xfe"),
    FileType("OMNIC", "traces", ".spa .spg", rb"Spectral (?:Data|Exte) File"),
    FileType("PerkinElmer SP", "traces", ".sp", rb"PEPE2D"),
    FileType("Renishaw WDF", "traces", ".wdf", rb"WDF1"),
    FileType("SPC", "spc", ".spc"),
    FileType("FOSS", "foss", ".nir .cal"),
    FileType("ASD", "asd", ".asd", rb"(?s:(?:ASD|as[2-9]).{0,160}\0)"),
    FileType("SVC", "svc", ".sig", rb"\W{0,9}Spectra Vista"),
    FileType("MATLAB", "matlab", ".mat", rb"MATLAB \d"),
)
ENDINGS = {ending for known in FORMATS for ending in known.endings.split()}


class Block(NamedTuple):
    """Something that a file holds. It is read if it is `usual`, or if the user names it."""

    name: str
    usual: bool
    read: Callable[[], Part]


def format_of(path: Path, start: bytes) -> FileType | None:
    """Return a file's format, by its first bytes or else by its ending."""
    shown = next((known for known in FORMATS if re.match(known.start, start)), None)
    return shown or next((f for f in FORMATS if path.suffix.lower() in f.endings.split()), None)


def instrument_parts(path: Path, known: FileType, options: ReadingOptions) -> list[Part]:
    """Return the spectra in an instrument's file: all of them, or a refusal."""
    reader = import_module(f"{__name__}.{known.module}")
    with library_errors(path, known.title):
        check_limit(str(path), path.stat().st_size, MOST_UNPACKED_BYTES, "bytes")
        # Only in a MATLAB file can the spectra run either way.
        layout = [options.layout] if known.module == "matlab" else []
        blocks = reader.blocks(path, *layout)
        usual = [place for place, block in enumerate(blocks) if block.usual]
        chosen = chosen_blocks([block.name for block in blocks], usual, options.block, path)
        return [blocks[place].read() for place in chosen]
