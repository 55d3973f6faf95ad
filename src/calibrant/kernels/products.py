"""Cross-products of centred spectra, and their principal axes."""

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from calibrant.errors import DataError
from calibrant.frozen import Array
from calibrant.kernels.arrays import EPSILON
from calibrant.kernels.eigen import eigenvectors
from calibrant.kernels.parallel import Each, cached_rows, pieces

_PANEL = 2_000_000
"""Values centred at a time, so that large data is never copied whole."""

ROUNDING = (30 * EPSILON) ** 2
"""The share of a sum of squares that rounding may move into any one direction."""

SAFE_SQUARED = 1e-8
"""Eigenvalues of a cross-product above this share of the largest have eight good digits."""


def column_means(x: Array) -> Array:
    # A matrix product is twice as quick as `mean`.
    return np.asarray(np.full(len(x), 1 / len(x)) @ x)


def finite_means(x: Array) -> Array:
    """Return the column means. The same pass over `x` shows whether all its values are finite."""
    mean = column_means(x)
    if not np.isfinite(mean).all():
        row, channel = np.argwhere(~np.isfinite(x))[0]
        raise DataError(
            f"X has no finite value in row {row + 1}, column {channel + 1}. "
            "Correct the value or remove the row."
        )
    return mean


def less_product(values: Array, left: Array, right: Array) -> Array:
    """Return `values` - `left` @ `right`, with only one new array."""
    product: Array = left.dot(right)
    return np.subtract(values, product, out=product)


def rounding_level(squares: float, mean: Array, n: int) -> float:
    """Return the sum of squares that rounding alone can put into one direction of centred data.

    Storing a value rounds it in proportion to its size before centring, so offsets count.
    """
    return float(ROUNDING * (squares + n * mean @ mean))


def _products(panels: Iterator[Array]) -> Array:
    first = next(panels)
    total = first.T @ first
    for panel in panels:
        total += panel.T @ panel
    return total


def row_products(x: Array, mean: Array) -> Array:
    """Return the Gram matrix (n, n) of the centred rows."""
    if not mean.any():
        return x @ x.T
    parts = pieces(x.shape[1], max(_PANEL // len(x), 2 * len(x)))
    return _products((x[:, columns] - mean[columns]).T for columns in parts)


def column_products(x: Array, mean: Array) -> Array:
    """Return the cross-products (p, p) of the centred columns."""
    if not mean.any():
        return x.T @ x
    parts = pieces(len(x), max(_PANEL // x.shape[1], 2 * x.shape[1]))
    return _products(x[rows] - mean for rows in parts)


def sum_of_squares(x: Array, mean: Array) -> float:
    """Return the total variation about `mean`, without a copy of `x`."""
    parts = (x[rows] - mean for rows in cached_rows(x))
    return float(sum(np.vecdot(part, part).sum() for part in parts))


def smaller_products(x: Array, mean: Array) -> Array:
    """Return the rows' products for wide data, and otherwise the columns'."""
    return (row_products if len(x) < x.shape[1] else column_products)(x, mean)


def _safe_eigenvectors(
    products: Array, floor: float, needed: int, most: int | None
) -> tuple[Array, Array] | None:
    """Return the real eigenvalues and vectors, or None if the first `needed` are too small."""
    squares, vectors = eigenvectors(products, most)
    if not squares[needed - 1] > max(SAFE_SQUARED * squares[0], floor):
        return None
    rank = np.count_nonzero(squares > max(floor, 10 * EPSILON * squares[0]))
    return squares[:rank], np.ascontiguousarray(vectors[:, :rank])


def _singular_axes(x: Array, mean: Array, floor: float, most: int | None) -> tuple[Array, Array]:
    p = x.shape[1]
    reduced = np.empty((0, p))
    for rows in pieces(len(x), 8 * p):  # Panel by panel, so that tall data is never copied whole.
        reduced = np.vstack([reduced, x[rows] - mean])
        if len(reduced) > 2 * p:
            reduced = np.asarray(np.linalg.qr(reduced, mode="r"))
    _, singular, axes = np.linalg.svd(reduced, full_matrices=False)
    rank = np.count_nonzero(singular[:most] ** 2 > floor)
    return singular[:rank] ** 2, axes[:rank]


def principal_axes(
    x: Array, mean: Array, needed: int, most: int | None = None, products: Array | None = None
) -> tuple[Array, Array]:
    """Return sums of squares (k,), largest first, and principal axes (k, p): all, or the `most`.

    The first `needed` are accurate. Cross-products are quick but square the condition number,
    so where those components are too small for them, the singular values are taken directly.
    `products` are the `smaller_products`, if the caller has them.
    """
    (n, p), products = x.shape, smaller_products(x, mean) if products is None else products
    floor = rounding_level(np.trace(products), mean, n)
    found = _safe_eigenvectors(products, floor, max(1, min(needed, n - 1, p)), most)
    if found is None:
        return _singular_axes(x, mean, floor, most)
    squares, vectors = found
    return squares, (vectors / np.sqrt(squares)).T @ (x - mean) if n < p else vectors.T


def unit_scores(x: Array, mean: Array, needed: int, each: Each, shares: int) -> tuple[Array, Array]:
    """Return what `principal_axes` does, but with scores (n, k) of unit length for the axes.

    Tall data is cut into so many `shares` of rows, for `each`.
    """
    n, p = x.shape
    # Up to here the scores fill the whole space, and only eigenvectors are orthogonal enough.
    by_rows, parts = n <= p + 1, [x[rows] for rows in pieces(n, n, shares)]
    if by_rows:
        products = row_products(x, mean)
    else:
        products = reduce(np.add, each(partial(column_products, mean=mean), parts))
    floor = rounding_level(np.trace(products), mean, n)
    found = _safe_eigenvectors(products, floor, max(1, min(needed, n - 1, p)), None)
    if found and by_rows:
        return found[0], found[1] - column_means(found[1])
    squares, axes = (found[0], found[1].T) if found else _singular_axes(x, mean, floor, None)
    axes = axes / np.sqrt(squares)[:, None]
    return squares, np.concatenate(each(partial(project, mean=mean, axes=axes), parts))


def project(x: Array, mean: Array, axes: Array) -> Array:
    """Return the scores (n, k) of centred rows on `axes` (k, p), without a copy of `x`."""
    parts = [(x[rows] - mean) @ axes.T for rows in pieces(len(x), _PANEL // x.shape[1])]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
