"""Any spectra as one wide table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from calibrant.frozen import Frozen
from calibrant.io.output import Columns
from calibrant.io.read import SpectraLike, as_spectra
from calibrant.spectra import Spectra, folded
from calibrant.workflows.results import Rows


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WideTable(Frozen, Rows):
    """Spectra as a table: `sample`, the reference values and labels, then the channels."""

    spectra: Spectra

    def columns(self) -> Columns:
        spectra = self.spectra
        table: dict[str, Any] = {"sample": spectra.ids}
        for name in spectra.columns:
            texts, numbers = spectra.label(name), spectra.references.get(name)
            # A lot number such as 007 is a number too, but must stay as it was written.
            coded = any(t.isdecimal() and (len(t) > 15 or t != str(int(t))) for t in texts)
            heading = f"{name} (2)" if folded(name) == "sample" else name
            table[heading] = texts if numbers is None or coded else numbers
        unit = f" {spectra.unit}" if spectra.unit else ""
        for position, values in zip(spectra.axis, spectra.values.T, strict=True):
            table[np.format_float_positional(position, trim="-") + unit] = values
        return table


def convert(data: SpectraLike) -> WideTable:
    """Return spectra as one wide table at full precision, to print or to save."""
    return WideTable(spectra=as_spectra(data))
