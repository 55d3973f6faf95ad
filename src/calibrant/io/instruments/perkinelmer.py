"""PerkinElmer's text export (.asc). Its stated y range is often stale, so that is not checked."""

from pathlib import Path

import numpy as np

from calibrant.io.headers import signal_in, unit_in
from calibrant.io.instruments import Block
from calibrant.io.part import Part


def blocks(path: Path) -> list[Block]:
    text = path.read_text("latin-1")
    lines = [line.strip() for line in text.split("\n")]
    x_unit, y_unit, _, _, _, _, count = lines[lines.index("#GR") + 1 :][:7]
    rows = [line.replace(",", ".").split() for line in lines[lines.index("#DATA") + 1 :] if line]
    if len(rows) != int(count):
        raise ValueError(f"it has {len(rows)} of {count} points")
    axis, values = np.array(rows, dtype=float).T
    signal = "absorbance" if y_unit == "A" else signal_in(y_unit)
    part = Part(values=values[None], axis=axis, unit=unit_in(x_unit), signal=signal)
    return [Block("spectrum", True, lambda: part)]
