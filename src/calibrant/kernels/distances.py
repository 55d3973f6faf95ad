"""Distances between rows."""

import numpy as np

from calibrant.frozen import Array
from calibrant.kernels.parallel import pieces


def squared_distances(rows: Array, others: Array) -> Array:
    """Return (..., n, m) for `rows` (..., n, k) and `others` (..., m, k), both near the origin."""
    squares: Array = rows @ others.mT  # Half the work if they are one array.
    squares *= -2
    squares += np.vecdot(rows, rows)[..., :, None]
    squares += np.vecdot(others, others)[..., None, :]
    return np.maximum(squares, 0, out=squares)


def nearest_squared(rows: Array, others: Array) -> Array:
    """Return each row's squared distance to its nearest among `others`, in bounded memory."""
    parts = pieces(len(rows), 250_000 // len(others))
    return np.concatenate([squared_distances(rows[part], others).min(axis=1) for part in parts])


def placement(spreads: Array) -> Array:
    """Return weights for unit-variance scores in a distance, given their natural `spreads`.

    They lie halfway between equal, which magnifies noise, and natural, where one factor rules.
    """
    return np.asarray(np.sqrt(spreads / (spreads.sum() or 1.0)))
