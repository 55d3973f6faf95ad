"""Distances between rows."""

import numpy as np

from calibrant.frozen import Array


def squared_distances(rows: Array, others: Array) -> Array:
    """Return (..., n, m) for `rows` (..., n, k) and `others` (..., m, k), both near the origin."""
    squares: Array = rows @ others.mT  # Half the work if they are one array.
    squares *= -2
    squares += np.vecdot(rows, rows)[..., :, None]
    squares += np.vecdot(others, others)[..., None, :]
    return np.maximum(squares, 0, out=squares)


def placement(spreads: Array) -> Array:
    """Return weights for unit-variance scores in a distance, given their natural `spreads`.

    They lie halfway between equal, which magnifies noise, and natural, where one factor rules.
    """
    return np.asarray(np.sqrt(spreads / (spreads.sum() or 1.0)))
