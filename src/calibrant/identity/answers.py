"""From distances to answers: one material, ambiguous between some, or none."""

from collections.abc import Sequence

import numpy as np

from calibrant.frozen import Array, Mask
from calibrant.identity.material import Material

DECISIVE_ODDS = 20
"""A material is ruled out when the discriminating model finds another this much more likely."""
FEWEST_TO_TEST = 3
"""With fewer samples of a material, cross-validation says too little of it."""

_MOST_BANDS = 3


def candidates(ratio: Array, probabilities: Array | None, materials: Sequence[Material]) -> Mask:
    """Say which materials each spectrum could be: within their limits, and not ruled out."""
    within = ratio <= 1
    if probabilities is None:
        return within
    untested = np.array([material.samples < FEWEST_TO_TEST for material in materials])
    likely = probabilities * DECISIVE_ODDS >= probabilities.max(axis=1, keepdims=True)
    return np.asarray(within & (likely | untested))


def blame(material: Material, treated: Array) -> tuple[Array, Array]:
    """Return each channel's contribution (n, p) to the worse distance, and the departure behind it.

    The departure is the residual if that is the worse, and else the difference from the mean.
    """
    centred, scores, residuals = material.departures(treated)
    weighted = scores / material.variances
    t2, q = np.vecdot(scores, weighted), np.vecdot(residuals, residuals)
    if material.d_limit and (shape := material.ellipsoid):
        by_residual = ((q - shape.mean - scores @ shape.slopes) * shape.weight) ** 2 > t2
    else:
        by_residual = q / (material.q_limit or np.inf) > t2 / (material.t2_limit or np.inf)
    departures = np.where(by_residual[:, None], residuals, centred)
    pull = np.where(by_residual[:, None], residuals, weighted @ material.axes)
    return departures * pull, departures


def bands(contributions: Array, axis: Array) -> list[str]:
    """Name the stretches of the axis that contribute most to each row, the largest first."""
    n, p = contributions.shape
    strong = np.zeros((n, p + 2), dtype=bool)
    strong[:, 1:-1] = contributions > contributions.max(axis=1, keepdims=True) / 4
    rows, edges = np.nonzero(strong[:, 1:] != strong[:, :-1])
    rows, starts, stops = rows[::2], edges[::2], edges[1::2]
    if not rows.size:
        return [""] * n
    # Noise breaks a band into pieces; those a channel or two apart are one.
    fresh = np.r_[True, (rows[1:] != rows[:-1]) | (starts[1:] - stops[:-1] > 2)]
    rows, starts, stops = rows[fresh], starts[fresh], stops[np.r_[fresh[1:], True]]
    running = np.cumsum(contributions, axis=1)
    sizes = running[rows, stops - 1] - running[rows, starts] + contributions[rows, starts]
    order = np.lexsort((-sizes, rows))
    first = np.searchsorted(rows, rows)
    leading = np.arange(rows.size) - first < _MOST_BANDS
    order = order[leading & (sizes[order] >= sizes[order[first]] / 4)]
    names = {
        end: f"{axis[end]:.5g}" for end in {*starts[order].tolist(), *(stops[order] - 1).tolist()}
    }
    found: list[list[str]] = [[] for _ in range(n)]
    for row, low, high in np.c_[rows, starts, stops - 1][order].tolist():
        found[row].append(names[low] if low == high else f"{names[low]}-{names[high]}")
    return ["; ".join(each) for each in found]
