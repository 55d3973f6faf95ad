"""Weighted linear least squares, by QR on scaled columns."""

from dataclasses import dataclass

import numpy as np

from calibrant.frozen import Array, Frozen, Indices


@dataclass(frozen=True, kw_only=True, eq=False)
class LeastSquares(Frozen):
    """A fit, or a stack of them on leading axes. `[k]` is present only for many responses."""

    coefficients: Array
    """(..., p, [k])"""
    residuals: Array
    """(..., n, [k]): observed minus fitted, not weighted."""
    rss: Array
    """(..., [k]): the weighted sum of squared residuals."""
    df: Indices
    """(...): rows of positive weight, less the rank."""
    leverage: Array
    """(..., n)"""
    root: Array
    """(..., p, p), with root root' = (X'WX)⁻¹. A new row g has leverage |g root|²."""
    rank: Indices
    """(...). Below p, the solution is the one of least norm in the scaled columns."""
    condition: Array
    """(...): the condition number of the weighted design with columns of unit length."""
    log_determinant: Array
    """(...): ln det(X'WX), leaving out columns of zeros."""

    @property
    def variance(self) -> Array:
        """(..., [k]): the residual variance s² = RSS / df; NaN where df is 0."""
        df = np.where(self.df > 0, self.df, np.nan)
        return np.asarray(self.rss / (df[..., None] if self.rss.ndim > df.ndim else df))

    @property
    def unscaled_covariance(self) -> Array:
        """(..., p, p): (X'WX)⁻¹."""
        return self.root @ self.root.mT

    @property
    def covariance(self) -> Array:
        """(..., [k], p, p): s² (X'WX)⁻¹."""
        unscaled = self.unscaled_covariance
        if self.rss.ndim > self.df.ndim:
            unscaled = unscaled[..., None, :, :]
        return self.variance[..., None, None] * unscaled

    @property
    def standard_errors(self) -> Array:
        """Shaped like `coefficients`."""
        errors: Array = np.sqrt(np.diagonal(self.covariance, axis1=-2, axis2=-1))
        return errors.mT if self.rss.ndim > self.df.ndim else errors


def least_squares(design: Array, response: Array, weights: Array | None = None) -> LeastSquares:
    """Minimise sum w (y - X b)².

    Parameters
    ----------
    design : (..., n, p)
        Include a column of ones for an intercept.
    response : (..., n), or (..., n, k) for k responses
        It has one axis fewer than `design`, or as many. Leading axes broadcast.
    weights : (..., n), optional
        Proportional to 1 / variance. They multiply the squared residuals, and a weight of zero
        leaves its row out of the fit.
    """
    many = response.ndim == design.ndim
    y = response if many else response[..., None]
    w = np.ones(design.shape[-2]) if weights is None else weights
    sqrt_w = np.sqrt(w)[..., None]
    weighted = design * sqrt_w
    lengths = np.linalg.norm(weighted, axis=-2, keepdims=True)
    lengths[lengths == 0] = 1
    q, r = np.linalg.qr(weighted / lengths)
    # The small triangle's singular values give the rank and the condition at little cost.
    u, singular, vt = np.linalg.svd(r, full_matrices=False)
    kept = singular > singular[..., :1] * max(design.shape[-2:]) * np.finfo(float).eps
    basis = q @ (u * kept[..., None, :])
    inverse = np.divide(1, singular, out=np.zeros_like(singular), where=kept)
    root = vt.mT * inverse[..., None, :] / lengths.mT
    coefficients = root @ (basis.mT @ (y * sqrt_w))
    # One refinement recovers the digits lost when the fitted values dwarf the residuals.
    coefficients += root @ (basis.mT @ ((y - design @ coefficients) * sqrt_w))
    residuals = y - design @ coefficients
    rss = np.sum((residuals * sqrt_w) ** 2, axis=-2)
    rank = np.asarray(kept.sum(axis=-1))
    with np.errstate(divide="ignore", invalid="ignore"):
        condition = np.where(rank == design.shape[-1], singular[..., 0] / singular[..., -1], np.inf)
    log_determinant = 2 * np.log(np.where(kept, singular, 1)).sum(axis=-1)
    log_determinant += 2 * np.log(lengths).sum(axis=(-2, -1))
    return LeastSquares(
        coefficients=coefficients if many else coefficients[..., 0],
        residuals=residuals if many else residuals[..., 0],
        rss=rss if many else rss[..., 0],
        df=np.asarray(np.count_nonzero(w, axis=-1) - rank),
        leverage=np.sum(basis**2, axis=-1),
        root=root,
        rank=rank,
        condition=condition,
        log_determinant=np.asarray(log_determinant),
    )
