"""Galactic SPC files."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from openreadout import UnsupportedFeatureError

from calibrant.io.instruments import Block, traces
from calibrant.io.part import Part

_UNITS = {1: "cm-1", 2: "um", 3: "nm", 9: "m/z", 13: "cm-1"}
_SIGNALS = {2: "absorbance", 10: "absorbance", 128: "transmittance", 129: "reflectance"}
_RAMAN_SHIFT = 13
_UNIT_BYTE, _SIGNAL_BYTE = 28, 29

# Or its remarks on harmless padding, which name no file, reach the terminal.
logging.getLogger("spc_io").addHandler(logging.NullHandler())


def _part(subfiles: list[Any], axis: Any, header: bytes) -> Part:
    raman = header[_UNIT_BYTE] == _RAMAN_SHIFT
    return Part(
        values=np.array([subfile.yarray for subfile in subfiles], dtype=float),
        axis=np.array(axis, dtype=float),
        unit=_UNITS.get(header[_UNIT_BYTE]),
        signal="raman intensity" if raman else _SIGNALS.get(header[_SIGNAL_BYTE]),
    )


def blocks(path: Path) -> list[Block]:
    try:
        return traces.blocks(path)
    except UnsupportedFeatureError:
        from spc_io import SpcRaw

        with path.open("rb") as file:
            raw = SpcRaw.from_bytes_io(file)
        # spc-io scales some single spectra by the wrong exponent, so it reads multifiles only.
        if not raw.main_header.ftflgs.TMULTI:
            raise
    main, header = raw.main_header, bytes(raw.main_header)
    if main.ftflgs.TXYXYS:
        return [
            Block(f"subfile {number}", True, partial(_part, [subfile], subfile.xarray, header))
            for number, subfile in enumerate(raw.subs, 1)
        ]
    axis = raw.xarray if main.ftflgs.TXVALS else np.linspace(main.ffirst, main.flast, main.fnpts)
    return [Block("spectra", True, partial(_part, raw.subs, axis, header))]
