"""Least squares on a shape's Jacobian: the fit itself for a shape that is linear in its
coefficients, and for any other its variances, and its change with the weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.frozen import Array, Mask
from calibrant.kernels.least_squares import LeastSquares, least_squares
from calibrant.tasks.curve.shapes.base import Shape
from calibrant.tasks.curve.stack import Standards, finite_or_zero


@dataclass(frozen=True, eq=False)
class Solution:
    """Each curve fitted with each of its sets of weights: arrays are (curves, sets, ...)."""

    nested: LeastSquares
    terms: Mask
    columns: Array
    """(..., p, k): puts the fitted columns at their coefficients."""
    near: Array | None

    @cached_property
    def _uses_last(self) -> Mask | bool:
        """Whether each curve has the last column; one answer, if it is the same for all."""
        linear = self.near is None
        uses = self.terms[:, -1] if linear else self.terms.sum(axis=1) == self.columns.shape[-1]
        count = np.count_nonzero(uses)
        return np.asarray(uses) if 0 < count < uses.size else bool(count)

    def own(self, by_fit: NDArray[Any]) -> Array:
        """Return, from the last axis of a figure of `nested`, that of each curve's own terms."""
        last = by_fit.shape[-1] == 1 or self._uses_last
        if isinstance(last, bool):
            return by_fit[..., -1 if last else -2]
        last = last.reshape(-1, *[1] * (by_fit.ndim - 2))
        return np.where(last, by_fit[..., -1], by_fit[..., -2])

    @cached_property
    def _placed(self) -> Array:
        """(curves, sets, p, k); NaN if a curve's own columns are dependent."""
        independent = np.isfinite(self.own(self.nested.diagonal))[..., None]
        return np.where(independent, self.terms[:, None], np.nan)[..., None] * self.columns

    @property
    def coefficients(self) -> Array:
        """(curves, sets, p). Those of a nonlinear shape are one Gauss-Newton step from `near`."""
        found = np.matvec(self._placed, self.own(self.nested.coefficients))
        return np.asarray(found if self.near is None else found + self.near[:, None])

    @property
    def root(self) -> Array:
        """(curves, sets, p, p): root root' = (J'WJ)⁻¹."""
        return self._placed @ self.nested.root @ self._placed.mT


def solve(
    shape: Shape, standards: Standards, terms: Mask, weights: Array, near: Array | None = None
) -> Solution:
    """Fit with each set of weights, (curves, sets, n); a nonlinear shape `near` its coefficients.

    A linear shape is fitted with and without its last term, so that one stack can hold lines and
    quadratics. Its curves all have their first term, or all lack it.
    """
    p, x, y = terms.shape[1], standards.x, standards.y[:, None]
    if near is None:
        first = int(not terms[0, 0])
        design = shape.jacobian(np.zeros(p), x)[:, None, :, first:]
        return Solution(
            least_squares(design, y, weights), terms, np.eye(p, p - first, -first), None
        )
    at = near.T[..., None]
    columns = np.eye(p)[np.argsort(~terms, axis=1, kind="stable")[:, : terms.sum(axis=1).max()]].mT[
        :, None
    ]
    design = finite_or_zero(shape.jacobian(at, x))[:, None] @ columns
    residuals = finite_or_zero(y - shape.response(at, x)[:, None])
    # A search stops short of the rounding error of the responses.
    nested = least_squares(design, residuals, weights, 1e4 * np.abs(y))
    return Solution(nested, terms, columns, near)
