"""Predictions that stand beside their spectra, as in the log of a watched folder."""

from dataclasses import replace

from calibrant.spectra import Spectra

_ENDS = ("_lower", "_upper", "_flags"), ("_probability", "_flags")
"""Of the columns beside a number, and beside a class."""


def with_predictions_named(spectra: Spectra) -> Spectra:
    """Head them as "predicted fat", so that no task takes them for reference values."""
    headings = spectra.columns
    targets = [h for h in headings if any(all(h + e in headings for e in ends) for ends in _ENDS)]
    if not targets:
        return spectra
    starts = tuple(f"{target}_" for target in targets)
    new = {h: f"predicted {h}" if h in targets or h.startswith(starts) else h for h in headings}
    return replace(
        spectra,
        labels={new[heading]: cells for heading, cells in spectra.labels.items()},
        references={new[heading]: values for heading, values in spectra.references.items()},
    )
