"""One spelling of percentages, p-values and sample lists, for every layer."""

import math
from collections.abc import Sequence

import numpy as np

from calibrant.errors import listing
from calibrant.frozen import Indices, Mask

_LEAST_P = 1e-4


def percent(share: float, digits: int = 2) -> str:
    """Return "33 %", "4.4 %" or "99.6 %": `digits` count from the nearer of 0 and 100 %."""
    if math.isnan(share):
        return "–"
    gap = 100 * min(abs(share), abs(1 - share) if share < 1 else math.inf)
    decimals = digits - 1 - math.floor(math.log10(gap)) if 0 < gap < math.inf else 0
    return f"{round(100 * share, max(decimals, 0)):.9g} %"


def p_cell(p_value: float) -> str:
    """Return "0.0021" or "< 0.0001", for a place that is already headed "p-value"."""
    if math.isnan(p_value):
        return "–"
    return f"< {_LEAST_P}" if p_value < _LEAST_P else f"{p_value:.2g}"


def p_text(p_value: float) -> str:
    """Return "p = 0.0021" or "p < 0.0001"."""
    return f"p {'' if p_value < _LEAST_P else '= '}{p_cell(p_value)}"


def samples_at(ids: Sequence[str], rows: Indices | Mask, most: int = 5) -> str:
    """List the ids of `rows`, each once though it has replicates."""
    return listing(dict.fromkeys(ids[row] for row in np.arange(len(ids))[rows].tolist()), most)
