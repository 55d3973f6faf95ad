"""Is a spectrum inside the calibration?"""

from functools import cached_property
from typing import Self

import numpy as np
from msgspec.structs import replace

from calibrant.frozen import Array, Indices, Mask, Record
from calibrant.kernels.distances import squared_distances
from calibrant.kernels.group_spread import class_means
from calibrant.kernels.neighbourhoods import neighbourhood_means
from calibrant.kernels.parallel import evenly, pieces
from calibrant.kernels.partition import Partition
from calibrant.kernels.pls import LatentFit
from calibrant.models.copies import BloomFilter, Keys, residual_keys
from calibrant.models.linear import Latent
from calibrant.preprocess.chain import Chain, fit_chain

_MOST_CENTRES = 100
_MOST_ROWS = 4000
"""Of a larger calibration, evenly spaced rows stand for the rest."""

_IN_CACHE = 100_000
_MOST_BY_CHANCE = 0.4
"""So that a set which consists of near copies always stands out."""
_NEAR = 0.05
"""In format 1: the share of the samples' usual spacing within which a spectrum is a near copy."""


def tail_limit(values: Array) -> float:
    """Return the 99.5th percentile of a log-normal tail through the median and upper quartile."""
    median, quartile = np.quantile(values, [0.5, 0.75])
    return float(median * (quartile / median) ** (2.576 / 0.6745)) if median > 0 else 0.0


def upper_limit(left_out: Array) -> float:
    """Return a limit that about 99.5 % of new samples keep, from values that were out of fold.

    Few values cannot show that percentile, so `tail_limit`, which outliers do not move, sets a
    floor.
    """
    top = float(np.quantile(left_out, 0.995))
    return max(top, min(tail_limit(left_out), 2 * top))


def _root_mean_squares(residuals: Array) -> Array:
    sizes: Array = np.sqrt(np.vecdot(residuals, residuals) / residuals.shape[1])
    return sizes


class Domain(Record, frozen=True, kw_only=True):
    """The space of the calibration's spectra under `steps`, by a linear model's factors.

    Scores are scaled to a sum of squares of 1, so a spectrum's squared length is its leverage.
    """

    steps: Chain
    mean: Array
    rotations: Array
    loadings: Array
    scores: Array
    """Where the samples are dense: the mean scores of neighbourhoods of five samples or more."""
    limits: Array
    """Of leverage, spectral residual and nearest-neighbour distance."""
    rows: int | None = None
    """The number of spectra. None in format 1, whose `scores` are the spectra's own."""
    residuals_seen: BloomFilter | None = None
    """Of the spectra's residuals, to notice near copies."""
    alike_by_chance: float = 0.0
    """The share of new samples that pass for near copies, as when residuals vary in few ways."""

    @classmethod
    def of(cls, steps: Chain, fit: LatentFit, samples: Indices | None) -> Self:
        lengths = np.linalg.norm(fit.scores, axis=0)
        if samples is None:
            centres = np.zeros((1, lengths.size))
        else:
            points = class_means(fit.scores / lengths, samples)
            centres = neighbourhood_means(points[evenly(len(points), _MOST_ROWS)], _MOST_CENTRES)
        return cls(
            steps=steps,
            mean=fit.x_mean,
            rotations=fit.rotations / lengths[:, None],
            loadings=fit.loadings * lengths[:, None],
            scores=centres,
            limits=np.ones(3),
            rows=len(fit.scores),
        )

    @property
    def mean_leverage(self) -> float:
        """Of the calibration's own spectra."""
        if self.rows is None:
            return float(np.vecdot(self.scores, self.scores).mean())
        return len(self.rotations) / self.rows

    @cached_property
    def _neighbours(self) -> tuple[Array, Array]:
        """A matrix and an offset: from scores to squared distances less the scores' own square."""
        return np.ascontiguousarray(-2 * self.scores.T), np.vecdot(self.scores, self.scores)

    def split(self, treated: Array) -> tuple[Array, Array]:
        """Return the scores, and the residual spectra that they leave."""
        residual = treated - self.mean
        scores = residual.dot(self.rotations.T)
        residual -= scores.dot(self.loadings)
        return scores, residual

    def distances(self, treated: Array, copies: bool = False) -> Array:
        """Return (3, n): leverage, root mean square spectral residual, and neighbour distance.

        With `copies`, a fourth row is 1 for a near copy of a calibration spectrum, such as a
        rounded export, and else 0.
        """
        most = max(_IN_CACHE // max(len(self.scores), self.mean.size), 32)
        if len(treated) > most:
            parts = pieces(len(treated), most)
            return np.hstack([self.distances(treated[rows], copies) for rows in parts])
        (scores, residual), (cross, squares) = self.split(treated), self._neighbours
        leverage = np.vecdot(scores, scores)
        neighbour = np.abs(leverage + np.minimum.reduce(scores.dot(cross) + squares, axis=1))
        size = _root_mean_squares(residual)
        if copies:
            return np.array([leverage, size, neighbour, self._is_near(residual, size, neighbour)])
        return np.array([leverage, size, neighbour])

    @cached_property
    def _spacing(self) -> float:
        """The usual squared distance from one of the `scores` to the next."""
        some = self.scores[evenly(len(self.scores), 100)]
        return float(np.median(np.partition(squared_distances(some, self.scores), 1, axis=1)[:, 1]))

    def _is_near(self, residuals: Array, sizes: Array, neighbour: Array) -> Mask:
        if self.residuals_seen is not None:
            keys = residual_keys(residuals, sizes)
            return np.asarray(self.residuals_seen.holds(keys).any(axis=0))
        if self.rows is not None:
            return np.zeros(sizes.size, dtype=bool)
        return neighbour < _NEAR**2 * self._spacing


def _alike_by_chance(keys: Keys, samples: Indices) -> float:
    """Return twice the share of the spectra that pass for one of the other half of the samples."""
    half = np.unique(samples, return_inverse=True)[1] % 2 == 0
    found = [BloomFilter.of(keys[0, own]).holds(keys[:, ~own]).any(axis=0) for own in (half, ~half)]
    return min(2 * float(np.concatenate(found).mean()), _MOST_BY_CHANCE)


def fit_domain(
    steps: Chain,
    recipe: Latent,
    values: Array,
    axis: Array,
    y: Array,
    folds: Partition,
    samples: Indices | None = None,
) -> tuple[Domain, Array]:
    """Return the domain, and each row's distances (3, n) while its fold was left out.

    A model fits its own rows too well, so the limits come from the left-out distances. `samples`
    numbers each row's sample; without it, neither neighbourhoods nor copies are worked out.
    """
    steps, treated, axis = fit_chain(steps, values, axis, y)
    left_out = np.empty((3, len(y)))
    for training, held in Partition(folds.codes % 10).splits():
        fit = recipe.latent(treated[training], axis, y[training, None])
        own = None if samples is None else samples[training]
        left_out[:, held] = Domain.of(steps, fit, own).distances(treated[held])
    limits = np.array([upper_limit(distances) for distances in left_out])
    # With as many factors as channels, the residual is rounding.
    rounding = 1e-6 * np.sqrt(treated[:1000].var(axis=0).mean())
    limits[1] = max(limits[1], rounding)
    domain = Domain.of(steps, recipe.latent(treated, axis, y[:, None]), samples)
    if samples is not None and np.median(left_out[1]) > rounding:
        rows = evenly(len(y), _MOST_ROWS)
        residuals = domain.split(treated[rows])[1]
        keys = residual_keys(residuals, _root_mean_squares(residuals))
        chance = _alike_by_chance(keys, samples[rows])
        domain = replace(domain, residuals_seen=BloomFilter.of(keys[0]), alike_by_chance=chance)
    return replace(domain, limits=limits), left_out
