"""Whether the spectra of a proposed group are as alike as scans of one sample are."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from calibrant.crossval.replicates import group_count
from calibrant.frozen import Array, Indices
from calibrant.kernels.group_spread import class_means, components_above_noise
from calibrant.kernels.parallel import evenly
from calibrant.kernels.products import column_means, less_product

_INTERVALS = 64
MOST_ROWS = 600
"""Enough rows to estimate a share, or the leading components."""

_MOST_COMPONENTS = 12
_OTHERS = np.array([-4, -3, -2, -1, 1, 2, 3, 4])
"""A group is compared with these neighbours in the order of the groups."""

_ALIKE = 0.25
"""The most that the share of other groups' spectra nearer than a group's own may be.

Among unrelated spectra that share is one half.
"""

_BEYOND_CHANCE = 3.2
"""Standard errors by which the share must be below one half."""

_TIGHT, _APART = 0.15, 0.6
"""Without references: the most for that share, and for a step within a group over one out of it."""


def interval_means(values: Array, count: int) -> Array:
    """Return means over `count` intervals of the axis, which keep the shape and lose noise."""
    count = min(count, values.shape[1])
    edges = np.arange(count + 1) * values.shape[1] // count
    sums: Array = np.add.reduceat(values, edges[:-1], axis=1)
    sums /= (edges[1:] - edges[:-1]).astype(float)
    return sums


@cache
def _baselines(channels: int) -> Array:
    return np.linalg.qr(np.vander(np.linspace(-1, 1, channels), 3))[0]


def shapes(values: Array) -> Array:
    """Return spectra without their baseline and scale, by which scans of one sample differ most."""
    if values.shape[1] < 10:
        return values
    baselines = _baselines(values.shape[1])
    rest = less_product(values, values @ baselines, baselines.T)
    sizes = np.sqrt(np.vecdot(rest, rest))[:, None]
    rest /= np.where(sizes > 0, sizes, 1)
    return rest


def gaps(points: Array, rows: Indices, others: Indices) -> Array:
    """Return the squared distance from each of `rows` to its partner in `others`."""
    differences = points.take(others, axis=0)
    differences -= points.take(rows, axis=0)
    return np.asarray(np.vecdot(differences, differences))


def _equalised(points: Array) -> Array:
    """Return the leading components at one size, since a small one may tell samples apart."""
    some = points[evenly(len(points), MOST_ROWS)]
    some = some - column_means(some)
    # Quicker than the singular values, and exact enough for components that are above rounding.
    wide = len(some) < some.shape[1]
    squares, vectors = np.linalg.eigh(some @ some.T if wide else some.T @ some)
    rank = np.count_nonzero(squares > 1e-14 * squares[-1])
    squares, vectors = squares[::-1][:rank], vectors[:, ::-1]
    signal = components_above_noise(squares, len(some) - 1, points.shape[1])
    count = min(_MOST_COMPONENTS, max(2, min(signal, len(some) // 4)), rank)
    sizes = np.sqrt(squares[:count])
    directions = some.T @ vectors[:, :count] / sizes if wide else vectors[:, :count]
    return np.asarray(points @ (directions / sizes))


@dataclass(frozen=True, eq=False)
class Proposal:
    """Rows in groups that may be samples. `codes` counts from 0; similar groups are neighbours."""

    codes: Indices

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.codes)

    @cached_property
    def usual_size(self) -> int:
        """The median number of rows of the groups that have several; 1 if none has."""
        several = np.sort(self.sizes[self.sizes > 1])
        return int(several[(several.size - 1) // 2]) if several.size else 1

    @cached_property
    def order(self) -> Indices:
        return np.argsort(self.codes, kind="stable")

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def _compared(self) -> tuple[Indices, Indices]:
        """The groups (k,) of some rows that are not alone, and their places in those groups."""
        codes = self.codes[self.order]
        within = np.arange(codes.size) - self.starts[codes]
        # One very large group, such as all the zeros, must not outvote the others.
        (places,) = ((self.sizes[codes] > 1) & (within < max(self.usual_size, 4))).nonzero()
        places = places[evenly(places.size, MOST_ROWS)]
        return codes[places], within[places]

    def _rows(self, codes: Indices, within: Indices) -> Indices:
        return self.order[self.starts[codes] + within % self.sizes[codes]]

    @cached_property
    def pairs(self) -> tuple[Indices, Indices]:
        """Some rows (k,), and another row of each one's group."""
        codes, within = self._compared
        # Halfway round the group, so that a group of several samples is not taken for one.
        return self._rows(codes, within), self._rows(codes, within + self.sizes[codes] // 2)

    @cached_property
    def others(self) -> Indices:
        """For each of the `pairs`, rows (k, 8) of other groups."""
        (codes, within), count = self._compared, self.sizes.size
        steps = 1 + (_OTHERS - (_OTHERS > 0)) % (count - 1)
        return self._rows((codes[:, None] + steps) % count, within[:, None] + _OTHERS)

    def share_nearer(self, points: Array) -> float:
        """Return the share of other groups' rows that lie nearer to a row than its partner does."""
        rows, partners = self.pairs
        nearer = gaps(points, rows[:, None], self.others) <= gaps(points, rows, partners)[:, None]
        return np.count_nonzero(nearer) / nearer.size

    def is_alike(self, points: Array) -> bool:
        codes = self._compared[0]
        pairs, share = codes.size - group_count(codes), self.share_nearer(points)
        return share <= _ALIKE and (0.5 - share) * math.sqrt(12 * pairs) >= _BEYOND_CHANCE

    def stands_apart(self, points: Array) -> bool:
        """Say whether each group is a tight cluster, and not a stretch of a slow drift."""
        if not self.is_alike(points) or self.share_nearer(points) > _TIGHT:
            return False
        steps = gaps(points, self.order[:-1], self.order[1:])
        inside = np.diff(self.codes[self.order]) == 0
        # If many steps out of a group are as short, the groups are only parts of larger clusters.
        short, usual = np.quantile(steps[~inside], [0.25, 0.5])
        # Where two series alternate, the next group is of the other series. Rows as far apart in
        # the file as those of a group show whether its own series only drifts on.
        lag = int(np.median(np.diff(self.order)[inside]))
        across = np.flatnonzero(self.codes[:-lag] != self.codes[lag:])
        if lag > 1 and across.size >= inside.sum() / 4:
            usual = min(usual, np.median(gaps(points, across, across + lag)))
        return bool(np.median(steps[inside]) <= min(_APART * short, _APART**2 * usual))

    def is_one_spectrum(self, points: Array) -> bool:
        """Say whether a group's spectra differ by under a tenth of what groups differ by."""
        rows, partners = self.pairs
        nearest = gaps(points, rows[:, None], self.others).min(axis=1)
        return bool(np.median(gaps(points, rows, partners)) < 0.1**2 * np.median(nearest))


class Likeness:
    """The spectra in the few forms in which they are compared. Each is made on first use."""

    def __init__(
        self, values: Array, rows: Indices, references: Array, classes: Indices | None
    ) -> None:
        self._values, self._rows = values, rows
        self._references, self._classes = references, classes
        self._beyond: dict[int, list[Array]] = {}

    @cached_property
    def forms(self) -> list[Array]:
        """The shapes, their leading components at one size, and the spectra as they are."""
        plain = interval_means(self._values, _INTERVALS)
        plain = plain if len(plain) == self._rows.size else plain[self._rows]
        plain /= max(plain.max(), -plain.min()) or 1.0
        shaped = shapes(plain)
        self._centre(shaped)
        if shaped is not plain:
            self._centre(plain)
        return [shaped, _equalised(shaped), plain]

    def _centre(self, points: Array) -> None:
        classes = self._classes
        points -= column_means(points) if classes is None else class_means(points, classes)[classes]

    def beyond_references(self, groups: int) -> list[Array]:
        """Return the forms without what the references explain.

        Different samples of one concentration are alike for that reason alone; scans of one
        sample are alike in everything else too.
        """
        y = self._references
        if (count := min(2 + y.shape[1], max(2, 1 + groups // 4))) not in self._beyond:
            known = ~np.isnan(y)
            y = np.where(known, y - y.mean(axis=0, where=known), 0)
            y /= np.sqrt(np.vecdot(y.T, y.T) / known.sum(axis=0))
            terms = np.column_stack([np.ones(len(y)), y[:, :1], y[:, :1] ** 2, y[:, 1:]])[:, :count]
            inverse = np.linalg.pinv(terms)
            self._beyond[count] = [
                less_product(points, terms, inverse @ points) for points in self.forms
            ]
        return self._beyond[count]
