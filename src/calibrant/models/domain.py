"""Is a spectrum inside the calibration?"""

from functools import cached_property
from typing import Self

import numpy as np
from msgspec.structs import replace

from calibrant.frozen import Array, Record
from calibrant.kernels.parallel import pieces
from calibrant.kernels.partition import Partition
from calibrant.kernels.pls import LatentFit
from calibrant.models.linear import Latent
from calibrant.preprocess.chain import Chain, fit_chain

_MOST_NEIGHBOURS = 4000
"""Of a larger calibration, evenly spaced rows stand for the rest."""

_IN_CACHE = 100_000


def upper_limit(left_out: Array) -> float:
    """Return a limit that about 99.5 % of new samples keep, from values that were out of fold.

    Few values cannot show that percentile, so a log-normal tail through the median and the
    upper quartile, which outliers do not move, sets a floor.
    """
    median, quartile, top = np.quantile(left_out, [0.5, 0.75, 0.995])
    tail = median * (quartile / median) ** (2.576 / 0.6745) if median > 0 else 0.0
    return float(max(top, min(tail, 2 * top)))


class Domain(Record, frozen=True):
    """The space of the calibration's spectra under `steps`, by a linear model's factors.

    Scores are scaled to a sum of squares of 1, so a spectrum's squared length is its leverage.
    """

    steps: Chain
    mean: Array
    rotations: Array
    loadings: Array
    scores: Array
    limits: Array
    """Of leverage, spectral residual and nearest-neighbour distance."""

    @classmethod
    def of(cls, steps: Chain, fit: LatentFit) -> Self:
        lengths = np.linalg.norm(fit.scores, axis=0)
        scores = fit.scores[:: -(-len(fit.scores) // _MOST_NEIGHBOURS)] / lengths
        rotations, loadings = fit.rotations / lengths[:, None], fit.loadings * lengths[:, None]
        return cls(steps, fit.x_mean, rotations, loadings, scores, np.ones(3))

    @cached_property
    def _neighbours(self) -> Array:
        """Times (scores, 1), this gives the squared distances less the scores' own square."""
        return np.vstack([-2 * self.scores.T, np.vecdot(self.scores, self.scores)])

    def split(self, treated: Array) -> tuple[Array, Array]:
        """Return the scores, and the residual spectra that they leave."""
        residual = treated - self.mean
        scores = residual.dot(self.rotations.T)
        residual -= scores.dot(self.loadings)
        return scores, residual

    def distances(self, treated: Array) -> Array:
        """Return (3, n): leverage, root mean square spectral residual, and neighbour distance."""
        most = max(_IN_CACHE // max(len(self.scores), self.mean.size), 32)
        if len(treated) > most:
            return np.hstack([self.distances(treated[rows]) for rows in pieces(len(treated), most)])
        scores, residual = self.split(treated)
        padded = np.empty((len(treated), len(self.rotations) + 1))
        padded[:, :-1], padded[:, -1] = scores, 1
        leverage = np.vecdot(scores, scores)
        nearest = np.minimum.reduce(padded.dot(self._neighbours), axis=1)
        size = np.sqrt(np.vecdot(residual, residual) / self.mean.size)
        return np.array([leverage, size, np.abs(leverage + nearest)])


def fit_domain(
    steps: Chain, recipe: Latent, values: Array, axis: Array, y: Array, folds: Partition
) -> tuple[Domain, Array]:
    """Return the domain, and each row's distances (3, n) while its fold was left out.

    A model fits its own rows too well, so the limits come from the left-out distances.
    """
    steps, treated, axis = fit_chain(steps, values, axis, y)
    left_out = np.empty((3, len(y)))
    for training, held in Partition(folds.codes % 10).splits():
        fit = recipe.latent(treated[training], axis, y[training, None])
        left_out[:, held] = Domain.of(steps, fit).distances(treated[held])
    limits = np.array([upper_limit(distances) for distances in left_out])
    # With as many factors as channels, the residual is rounding.
    limits[1] = max(limits[1], 1e-6 * np.sqrt(treated[:1000].var(axis=0).mean()))
    domain = Domain.of(steps, recipe.latent(treated, axis, y[:, None]))
    return replace(domain, limits=limits), left_out
