"""A small regularised neural network on PLS scores."""

import numpy as np

from calibrant.errors import counted
from calibrant.frozen import Array
from calibrant.kernels.network import MOST_ROWS, network_predictions, train
from calibrant.kernels.parallel import evenly
from calibrant.models.recipe import Count
from calibrant.models.scores import OnScores, ScoreRecipe, Scores


class FittedNetwork(OnScores, frozen=True, tag="neurons"):
    """`level` + `scale` × the mean of several networks, one per row of `weights`."""

    units: Count
    weights: Array
    level: float
    scale: float

    def from_scores(self, scores: Array) -> Array:
        return self.level + self.scale * network_predictions(scores, self.weights, self.units)


class Network(ScoreRecipe, frozen=True, tag="network"):
    """A straight line plus `units` tanh units, averaged over a few random starts."""

    units: Count = 4
    seed: int = 0

    def _train(self, scores: Scores, y: Array) -> tuple[Array, Array, Array, Array]:
        """Return each fold's weights, their effective number, and the level and scale of y."""
        shares = scores.mask / scores.mask.sum(axis=1, keepdims=True)
        level = (shares @ y)[:, None]
        scale = np.sqrt(np.vecdot(shares, (y - level) ** 2))[:, None]
        rows = evenly(len(y), MOST_ROWS)
        standard = (y[rows] - level) / np.where(scale > 0, scale, 1)
        fit = train(scores.values[:, rows], standard, scores.mask[:, rows], self.units, self.seed)
        return *fit, level, scale

    def fit(self, values: Array, axis: Array, y: Array) -> FittedNetwork:
        mean, scores = self.scores(values, y)
        weights, effective, level, scale = self._train(scores, y)
        parameters = max(effective.item() - 1, 0.0)
        return FittedNetwork(
            parameters,
            mean,
            scores.rotations[0],
            self.units,
            weights[0],
            level.item(),
            scale.item(),
        )

    def out_of_fold(self, scores: Scores, y: Array) -> Array:
        """Return held-out predictions (1, n)."""
        scores = scores.first(self.factors)
        weights, _, level, scale = self._train(scores, y)
        predicted = level + scale * network_predictions(scores.values, weights, self.units)
        return np.asarray((predicted * (1 - scores.mask)).sum(axis=0, keepdims=True))

    def __str__(self) -> str:
        return (
            f"neural network, {counted(self.units, 'unit')} on {counted(self.factors, 'PLS score')}"
        )
