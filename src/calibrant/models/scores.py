"""The PLS scores on which the nonlinear families work."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from calibrant.frozen import Array, Indices
from calibrant.kernels import pls
from calibrant.kernels.parallel import evenly
from calibrant.models.recipe import Count, Recipe, Regression


@dataclass(frozen=True, eq=False)
class Scores:
    """Every row's scores under each fold's own PLS model, of unit variance in its training rows.

    A factor that the data cannot support is all zero.
    """

    values: Array
    """(folds, n, factors)"""
    spreads: Array
    """(folds, factors): the spectral variation, as an SD, that goes with each score."""
    rotations: Array
    """(folds, factors, p)"""
    mask: Array
    """(folds, n): 1 for a training row."""

    @classmethod
    def of(cls, fits: pls.FoldFits, mask: Array, emphasis: Array | None = None) -> Self:
        found, real = fits.factors, fits.gains.slopes != 0
        sd = np.sqrt(np.where(real, found.squares[..., None], 1) / mask.sum(axis=1)[:, None, None])
        loadings = np.where(real, found.loadings, 0)
        weighted = loadings if emphasis is None else loadings * emphasis[:, None]
        return cls(
            (np.where(real, fits.scores, 0) / sd).mT,
            np.sqrt(np.vecdot(weighted, loadings)) * sd[..., 0],
            np.where(real, found.directions, 0) / sd,
            mask,
        )

    def first(self, factors: int) -> "Scores":
        kept = self.values[..., :factors], self.spreads[:, :factors], self.rotations[:, :factors]
        return Scores(*kept, self.mask)

    def training(self, fold: int, most: int | None = None) -> Indices:
        """Return a fold's training rows, thinned evenly to at most `most`."""
        rows = np.flatnonzero(self.mask[fold])
        return rows[evenly(rows.size, most)] if most else rows

    def held_out(self, fold: int) -> Indices:
        return np.flatnonzero(self.mask[fold] == 0)


class ScoreRecipe(Recipe, frozen=True):
    """A family that works on the first `factors` PLS scores."""

    factors: Count

    def scores(self, values: Array, y: Array) -> tuple[Array, Scores]:
        """Return the mean spectrum, and the scores of one fold that trains on every row."""
        mean, mask = values.mean(axis=0), np.ones((1, len(y)))
        return mean, Scores.of(pls.emphasised(values - mean, y, mask, self.factors), mask)


class OnScores(Regression, frozen=True):
    """A regression on (spectrum - `mean`) @ `rotations`.T."""

    mean: Array
    rotations: Array

    def from_scores(self, scores: Array) -> Array:
        raise NotImplementedError

    def predict(self, values: Array) -> Array:
        return self.from_scores((values - self.mean) @ self.rotations.T)

    def gradient(self, spectrum: Array) -> Array:
        # Scores are of the order of 1, which makes this step a small one.
        scores, steps = self.rotations @ (spectrum - self.mean), 1e-5 * np.eye(len(self.rotations))
        slopes = (self.from_scores(scores + steps) - self.from_scores(scores - steps)) / 2e-5
        return slopes @ self.rotations
