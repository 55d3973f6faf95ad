"""Summarising points by the means of small neighbourhoods, so that no single one is kept.

References
----------
Microaggregation: Domingo-Ferrer and Mateo-Sanz (2002), IEEE Trans. Knowl. Data Eng. 14, 189.
"""

import numpy as np

from calibrant.frozen import Array

FEWEST_NEIGHBOURS = 5


def _halves(points: Array, fewest: int) -> tuple[Array, Array]:
    """Cut across the longest direction, where that leaves the least scatter along it."""
    count = len(points)
    centred = points - np.add.reduce(points) / count
    lengths, products = np.vecdot(centred, centred), centred.T.dot(centred)
    farthest = lengths.argmax()
    products /= lengths[farthest] or 1.0
    twice = products.dot(products)  # Four steps of the power method find that direction.
    along = centred.dot(twice.dot(twice.dot(centred[farthest])))
    order, sizes = along.argsort(), np.arange(fewest, count - fewest + 1)
    sums = along[order].cumsum()[fewest - 1 : count - fewest]
    cut = fewest + (sums * sums / (sizes * (count - sizes))).argmax()
    points = points.take(order, axis=0)
    return points[:cut], points[cut:]


def neighbourhood_means(points: Array, most: int) -> Array:
    """Return at most `most` means (m, k), each of five or more neighbouring `points` (n, k)."""
    fewest = max(FEWEST_NEIGHBOURS, -(-len(points) // most))
    means, waiting = [], [points]
    while waiting:
        if len(part := waiting.pop()) < 2 * fewest:
            means.append(np.add.reduce(part) / len(part))
        else:
            waiting += _halves(part, fewest)
    return np.array(means)
