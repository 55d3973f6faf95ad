"""Weighted least squares. One QR factorisation gives the fit on every leading set of columns."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from calibrant.frozen import Array, Indices
from calibrant.kernels.arrays import EPSILON

ROUNDING = 32 * EPSILON
"""Residuals below this share of the data's size are rounding error."""
_TINY = float(np.finfo(float).tiny)


@dataclass(frozen=True, kw_only=True, eq=False)
class LeastSquares:
    """Nested fits, stacked on any leading axes. Along `fits`, the k-th uses columns 0 to k.

    A column that depends on the earlier ones is left out, and so are all after it.
    """

    basis: Array
    """(..., n, p): orthonormal columns for the weighted design."""
    diagonal: Array
    """(..., p): the signed length that each column adds to the earlier ones; NaN if left out."""
    root: Array
    """(..., p, p). Its columns 0 to k, times their transpose, are (X'WX)⁻¹ of fit k."""
    effects: Array
    """(..., p): the weighted response along each column of `basis`."""
    remainder: Array
    """(..., n): the weighted residuals of the last fit."""
    coefficients: Array
    """(..., p, fits)"""
    rss: Array
    """(..., fits): the weighted sum of squared residuals."""
    df: Indices
    """(..., fits): rows of positive weight, less the columns."""
    rounding: Array
    """(..., fits): the smallest residual SD that floating point can tell from none."""
    sd: Array
    """(..., fits): the residual SD, NaN where df is 0.

    It is held above `rounding`, so that an exact fit's rounding error is never significant.
    """

    @cached_property
    def leverage(self) -> Array:
        """(..., n, fits)"""
        return (self.basis**2).cumsum(axis=-1)

    @cached_property
    def log_determinant(self) -> Array:
        """(..., fits): ln det(X'WX)."""
        return np.asarray(2 * np.log(np.abs(self.diagonal)).cumsum(axis=-1))

    def t_values(self, sd: Array | float) -> Array:
        """Return (..., p): the t of what each column adds to the earlier ones, against `sd`.

        For the powers of x this is Mark and Workman's test, and with each fit's own `sd` the square
        of the quadratic's t is Mandel's F.
        """
        return np.asarray(self.effects * np.sign(self.diagonal) / sd)


@cache
def _later_columns(p: int) -> tuple[Array, Indices]:
    """Return (p, fits), which is 1 where a fit lacks the column; and each fit's number of them."""
    return np.tri(p, k=-1), np.arange(1, p + 1)


def least_squares(
    design: Array, response: Array, weights: Array | None = None, size: Array | None = None
) -> LeastSquares:
    """Minimise sum w (y - X b)². Leading axes broadcast.

    Parameters
    ----------
    design : (..., n, p), n at least p
        Include a column of ones for an intercept.
    response : (..., n)
    weights : (..., n), optional
        Proportional to 1 / variance. They multiply the squared residuals, and a weight of zero
        leaves its row out of the fit.
    size : (..., n), optional
        The magnitude at which each response was rounded; by default its own.
    """
    n, p = design.shape[-2:]
    scale = np.ones(n) if weights is None else np.sqrt(weights)
    basis, triangle = np.linalg.qr(design * scale[..., None])
    diagonal = triangle.diagonal(axis1=-2, axis2=-1)
    lengths = np.sqrt(np.vecdot(triangle.mT, triangle.mT))
    kept = np.abs(diagonal) > lengths * (ROUNDING * n**0.5)
    later, fitted = _later_columns(p)
    if np.count_nonzero(kept) == kept.size:
        root = np.linalg.inv(triangle)
    else:
        kept = np.logical_and.accumulate(kept, axis=-1)
        columns, fitted = kept[..., None, :], kept.cumsum(axis=-1)
        basis, diagonal = basis * columns, np.where(kept, diagonal, np.nan)
        root = np.linalg.inv(np.where(columns, triangle, np.eye(p))) * columns

    weighted = scale * response
    effects = np.vecmat(weighted, basis)
    remainder = weighted - np.matvec(basis, effects)
    missed = np.vecmat(remainder, basis)  # One pass leaves rounding that grows with n.
    remainder -= np.matvec(basis, missed)
    effects += missed
    rss = np.vecdot(remainder, remainder)[..., None] + (effects * effects) @ later
    df = (scale > 0.0).sum(axis=-1, keepdims=True) - fitted
    coefficients = (root * effects[..., None, :]).cumsum(axis=-1)
    # Terms that cancel, as where x lies far from zero, are rounded at their own size.
    terms = np.vecmat(lengths, np.abs(coefficients)) / n**0.5
    largest = (np.abs(weighted) if size is None else scale * size).max(axis=-1, keepdims=True)
    rounding = ROUNDING * np.maximum(largest, terms) + _TINY
    return LeastSquares(
        basis=basis,
        diagonal=diagonal,
        root=root,
        effects=effects,
        remainder=remainder,
        coefficients=coefficients,
        rss=rss,
        df=df if df.shape == diagonal.shape else np.broadcast_to(df, diagonal.shape),
        rounding=rounding,
        sd=np.maximum(np.sqrt(rss / np.where(df > 0, df, np.nan)), rounding),
    )
