"""Whether the spectra of a proposed group are as alike as scans of one sample are."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibrant.frozen import Array, Indices
from calibrant.kernels.group_spread import class_means, components_above_noise

_INTERVALS = 64
_MOST_ROWS = 600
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
    starts = np.unique(np.arange(count) * values.shape[1] // count)
    widths = np.diff(starts, append=values.shape[1])
    return np.asarray(np.add.reduceat(values, starts, axis=1) / widths)


def shapes(values: Array) -> Array:
    """Return spectra without their baseline and scale, by which scans of one sample differ most."""
    if values.shape[1] < 10:
        return values
    baselines = np.linalg.qr(np.vander(np.linspace(-1, 1, values.shape[1]), 3))[0]
    rest = values - values @ baselines @ baselines.T
    sizes = np.sqrt(np.vecdot(rest, rest))[:, None]
    return np.asarray(rest / np.where(sizes > 0, sizes, 1))


def evenly(count: int, most: int = _MOST_ROWS) -> slice:
    return slice(None, None, max(1, -(-count // most)))


def gaps(points: Array, rows: Indices, others: Indices) -> Array:
    """Return the squared distance from each of `rows` to its partner in `others`."""
    differences = points[rows] - points[others]
    return np.asarray(np.vecdot(differences, differences))


def _equalised(points: Array) -> Array:
    """Return the leading components at one size, since a small one may tell samples apart."""
    some = points[evenly(len(points))]
    some = some - some.mean(axis=0)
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
    def comparisons(self) -> tuple[Indices, Indices, Indices]:
        """Some rows (k,), another row of each one's group (k,), and rows (k, 8) of other groups."""
        sizes, codes = self.sizes, self.codes[self.order]
        within = np.arange(codes.size) - self.starts[codes]
        # One very large group, such as all the zeros, must not outvote the others.
        places = np.flatnonzero((sizes[codes] > 1) & (within < max(self.usual_size, 4)))
        places = places[evenly(places.size)]
        codes, within = codes[places], within[places]
        # Halfway round the group, so that a group of several samples is not taken for one.
        partners = self.starts[codes] + (within + sizes[codes] // 2) % sizes[codes]
        steps = 1 + (_OTHERS - (_OTHERS > 0)) % (sizes.size - 1)
        others = np.asarray((codes[:, None] + steps) % sizes.size, dtype=np.intp)
        members = self.starts[others] + (within[:, None] + _OTHERS) % sizes[others]
        return (
            self.order[places],
            self.order[partners.astype(np.intp)],
            self.order[members.astype(np.intp)],
        )

    def share_nearer(self, points: Array) -> float:
        """Return the share of other groups' rows that lie nearer to a row than its partner does."""
        rows, partners, others = self.comparisons
        own = gaps(points, rows, partners)[:, None]
        return float(np.mean(gaps(points, rows[:, None], others) <= own))

    def is_alike(self, points: Array) -> bool:
        rows = self.comparisons[0]
        pairs, share = rows.size - np.unique(self.codes[rows]).size, self.share_nearer(points)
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
        rows, partners, others = self.comparisons
        nearest = gaps(points, rows[:, None], others).min(axis=1)
        return bool(np.median(gaps(points, rows, partners)) < 0.1**2 * np.median(nearest))


class Likeness:
    """The spectra in the few forms in which they are compared. Each is made on first use."""

    def __init__(
        self, values: Array, rows: Indices, references: Array, classes: Indices | None
    ) -> None:
        self._values, self._rows = values, rows
        self._references, self._classes = references, classes

    @cached_property
    def forms(self) -> list[Array]:
        """The shapes, their leading components at one size, and the spectra as they are."""
        plain = interval_means(self._values, _INTERVALS)[self._rows]
        plain /= np.abs(plain).max() or 1.0
        shaped, plain = (self._centred(each) for each in (shapes(plain), plain))
        return [shaped, _equalised(shaped), plain]

    def _centred(self, points: Array) -> Array:
        if self._classes is None:
            return np.asarray(points - points.mean(axis=0))
        return np.asarray(points - class_means(points, self._classes)[self._classes])

    def beyond_references(self, groups: int) -> list[Array]:
        """Return the forms without what the references explain.

        Different samples of one concentration are alike for that reason alone; scans of one
        sample are alike in everything else too.
        """
        y = self._references
        known = ~np.isnan(y)
        y = np.where(known, y - y.mean(axis=0, where=known), 0)
        y /= np.sqrt(np.vecdot(y.T, y.T) / known.sum(axis=0))
        terms = np.column_stack([np.ones(len(y)), y[:, :1], y[:, :1] ** 2, y[:, 1:]])
        terms = terms[:, : max(2, 1 + groups // 4)]
        inverse = np.linalg.pinv(terms)
        return [points - terms @ (inverse @ points) for points in self.forms]
