"""FOSS (ISI) .nir and .cal files.

The layout is the one that wai.spectralio reads. That library is not used, because it drops samples
with a blank id, and all of a sample's reference values after one that is zero.
"""

from pathlib import Path

import numpy as np

from calibrant.errors import DataError, listing, warn
from calibrant.io.headers import distinct_names
from calibrant.io.instruments import Block
from calibrant.io.part import Part

_HEADER = np.dtype(
    {
        "names": [
            *("count", "deleted", "channels", "constituents", "segments", "points", "spacing"),
            *("starts", "steps", "names"),
        ],
        "formats": [*["<u2"] * 5, "(20,)<u2", "<u2", "(7,)<f4", "(7,)<f4", "(32,)S16"],
        "offsets": [2, 4, 6, 8, 160, 162, 202, 204, 232, 384],
    }
)
_EVENLY_SPACED = 1


def _text(raw: bytes) -> str:
    return raw.split(b"\0")[0].decode("cp1252", "replace").strip()


def _sample_layout(channels: int) -> np.dtype[np.void]:
    padded = 128 * -(-channels // 32)
    return np.dtype(
        {
            "names": ["id", "deleted", "values", "references"],
            "formats": ["S13", "u1", f"({channels},)<f4", "(32,)<f4"],
            "offsets": [0, 15, 256, 256 + padded],
        }
    )


def _part(path: Path) -> Part:
    content = path.read_bytes()
    header = np.frombuffer(content, _HEADER, 1)[0]
    stored = int(header["count"]) + int(header["deleted"])
    layout = _sample_layout(int(header["channels"]))
    samples = np.frombuffer(content, layout, stored, _HEADER.itemsize)
    samples = samples[samples["deleted"] == 0]
    points = header["points"][: header["segments"]]
    if len(samples) != header["count"] or points.sum() != header["channels"]:
        raise ValueError("its counts of samples or channels disagree")
    if header["spacing"] != _EVENLY_SPACED:
        raise DataError(f"{path} has unevenly spaced channels, which are not read. Export a table.")
    # As typed: 12.3 in single precision is not the number 12.3.
    starts, steps = (header[name].astype(str).astype(float) for name in ("starts", "steps"))
    axis = np.concatenate([starts[s] + steps[s] * np.arange(n) for s, n in enumerate(points)])
    names = [_text(name) for name in header["names"][: header["constituents"]]]
    columns = samples["references"].astype(str).astype(float).T
    references = dict(zip(distinct_names(names, range(len(names))), columns, strict=False))
    if zeros := [name for name, column in references.items() if (column == 0).any()]:
        warn(
            f"{path}: {listing(zeros)} is 0 for some samples, and is read as 0. If that means "
            "'not analysed', convert the file to a table and empty those cells."
        )
    return Part(
        values=samples["values"].astype(float),
        axis=axis,
        unit="nm",
        ids=[_text(name) for name in samples["id"]],
        references=references,
    )


def blocks(path: Path) -> list[Block]:
    return [Block("spectra", True, lambda: _part(path))]
