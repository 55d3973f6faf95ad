"""One cross-validation of PLS: its data, and the results that a route fills in."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibrant.frozen import Array, Indices
from calibrant.kernels import pls
from calibrant.kernels.arrays import Mover
from calibrant.kernels.partition import Partition
from calibrant.kernels.products import finite_means

BATCH = 48_000
"""Folds times dimension fitted together: enough to hide Python's overhead, and near the cache."""

_NEAR_ORIGIN = 100
"""Squared mean over variance, below which cross-products are first tried without centring."""

_LARGE_TO_COPY = 100_000


@dataclass(eq=False)
class FoldProblem:
    """Spectra `x` (n, p) and centred responses `y` (n, responses), to fit `count` factors."""

    x: Array
    y: Array
    folds: Partition
    count: int
    scale: bool
    device: Mover | None

    def __post_init__(self) -> None:
        self.predicted = np.empty((self.count, *self.y.shape))
        self.supported = np.zeros(len(self.folds), dtype=np.intp)
        self.imprecise = np.zeros(len(self.folds), dtype=bool)
        self.y_squares = float(np.square(self.y).sum())

    @cached_property
    def mean(self) -> Array:
        return finite_means(self.x)

    @cached_property
    def y_means(self) -> Array:
        """(folds, responses), of each fold's training rows."""
        left_out = np.array([np.bincount(self.folds.codes, column) for column in self.y.T])
        return np.asarray(left_out / (self.folds.sizes - len(self.y))).T

    def from_best_origin(self, route: Callable[["FoldProblem", Array], None]) -> None:
        """Run `route` about the mean, or about zero where centring saves too few digits.

        Centring copies the data. Without it, a value that is not finite leaves no factor
        supported, and is then named by `mean`.
        """
        x = self.x
        if x.size > _LARGE_TO_COPY and x.flags.forc and not self.scale and not self.device:
            some = x[:: -(-len(x) // 12)]
            squares, sums = np.einsum("np,np->", some, some), some.sum(axis=0)
            offset = np.square(sums).sum() / len(some)
            if offset < _NEAR_ORIGIN * (squares - offset):
                route(self, np.zeros(x.shape[1]))
                if self.supported.all() and not self.imprecise.any():
                    return
        route(self, self.mean)

    def store(self, rows: Indices, scores: Array, gains: pls.Gains) -> None:
        """Record some folds: `rows` (folds, m) padded with -1, `scores` (folds, m, factors)."""
        real, folds = rows >= 0, self.folds.codes[rows[:, 0]]
        steps = pls.steps(scores[..., None], gains.slopes[:, None])
        steps[:, :, 0] += self.y_means[folds, None]
        self.predicted[:, rows[real]] = steps[real].cumsum(axis=1).swapaxes(0, 1)
        self.supported[folds], self.imprecise[folds] = gains.supported, gains.imprecise
