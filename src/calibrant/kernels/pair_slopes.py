"""The slopes between all pairs of points, counted and ranked without forming them all.

Two points change places between the order by x and the order by y - t x exactly if their slope is
below t. So slopes are counted as the inversions of a permutation, in a time of n log n.

References
----------
Dillencourt, Mount and Netanyahu (1992), Int. J. Comput. Geom. Appl. 2, 1.
"""

import math

import numpy as np

from calibrant.frozen import Array, Indices

_BLOCK = 32
"""Within this many neighbours, all pairs are compared."""
_SAMPLED, _LISTED = 4000, 8
"""Slopes that give the first guess; and, for each point, those that may be listed at once."""
_EQUAL = 1e-12
"""Slopes that differ by less than this share are equal but for rounding."""


def earlier_and_larger(order: Indices) -> Indices:
    """Return, for each value of a permutation of 0 to n - 1, how many larger ones precede it."""
    size = -(-order.size // _BLOCK) * _BLOCK
    values = np.r_[order, order.size : size].astype(np.int32)
    counts, places = np.zeros(size, np.int32), np.arange(size, dtype=np.int32)
    # A radix sort from the highest bit down. Each value counts the larger ones that it passes.
    for bit in range((size - 1).bit_length() - 1, _BLOCK.bit_length() - 2, -1):
        high, start = (values >> bit) & 1, places >> bit + 1 << bit + 1
        passed = np.cumsum(high, dtype=np.int32) - high - (start >> 1)
        moved = np.where(high, start + (1 << bit) + passed, places - passed).astype(np.intp)
        values[moved], counts[moved] = values.copy(), counts + passed * (1 - high)
    blocks = np.ascontiguousarray((values % _BLOCK).astype(np.int8).reshape(-1, _BLOCK).T)
    passes = (blocks[:, None] > blocks) & ~np.tri(_BLOCK, dtype=bool)[..., None]
    counts[values] = counts + passes.sum(axis=0, dtype=np.int8).T.ravel()
    return counts[: order.size].astype(np.intp)


def _inverted_pairs(order: Indices) -> tuple[Indices, Indices]:
    """Return the places of a permutation's inversions, in a time in proportion to their number.

    Two inverted values lie less than twice as far apart as the further of them has moved.
    """
    moves = order - np.arange(order.size)
    reach = np.maximum(2 * np.abs(moves) - 1, 0)
    own = np.repeat(np.arange(order.size), reach)
    side = np.sign(moves)[own]
    other = own + side * (np.arange(own.size) - (np.cumsum(reach) - reach)[own] + 1)
    other = np.where((other >= 0) & (other < order.size), other, own)
    first, second = np.minimum(own, other), np.maximum(own, other)
    found = (order[first] > order[second]) & ((moves[first] >= -moves[second]) == (side > 0))
    return first[found], second[found]


class PairSlopes:
    """The finite slopes between points (n,) that are sorted by x, and at equal x by y."""

    def __init__(self, x: Array, y: Array) -> None:
        self._x, self._y = x, y
        self._centred = x - x[x.size // 2], y - y[x.size // 2]
        ties = np.unique(x, return_counts=True)[1]
        self.count = (x.size**2 - int(ties @ ties)) // 2
        self._below = {-math.inf: 0, math.inf: self.count}
        sample = self._of(*np.random.default_rng(0).integers(x.size, size=(2, _SAMPLED)))
        self._sample = np.sort(sample[np.isfinite(sample)])

    def _of(self, first: Indices, second: Indices) -> Array:
        with np.errstate(all="ignore"):
            return (self._y[first] - self._y[second]) / (self._x[first] - self._x[second])

    def _order(self, slope: float) -> Indices:
        """Return the points in order of y - slope x. Those with equal x keep theirs."""
        x, y = self._centred
        keys = y - slope * x if math.isfinite(slope) else -math.copysign(1, slope) * self._x
        return np.argsort(keys, kind="stable")

    def below(self, slope: float) -> int:
        """Count the slopes below this one."""
        if slope not in self._below:
            self._below[slope] = int(earlier_and_larger(self._order(slope)).sum())
        return self._below[slope]

    def below_each(self, slope: float) -> Indices:
        """Count, for each point, its own slopes below this one."""
        order = self._order(slope)
        # Of those that a point has changed places with, some were after it and some before.
        counts = 2 * earlier_and_larger(order)
        counts[order] += order - np.arange(order.size)
        return counts

    def _bracket(self, rank: int) -> tuple[float, float]:
        """Return the nearest slopes, of those counted so far, that enclose the one of this rank."""
        high = min(slope for slope, count in self._below.items() if count > rank)
        return max(slope for slope in self._below if slope < high), high

    def _guess(self, rank: int, low: float, high: float, halve: bool) -> float:
        """Return a slope between `low` and `high` that should leave few others beside `rank`."""
        before, through = self._below[low], self._below[high]
        step = _LISTED * self._x.size / 3
        aim = rank + (step if through - rank > rank - before else -step)
        share = 0.5 if halve else min(max((aim - before) / (through - before), 1e-3), 1 - 1e-3)
        inside = self._sample[(low < self._sample) & (self._sample < high)]
        if inside.size > 50 or (inside.size and (halve or inside[0] == inside[-1])):
            # Many slopes may equal this one, so count just beside it, on the side not yet tried.
            guess = float(inside[int(share * inside.size)])
            beside = _EQUAL * (abs(guess) or 1e-200) / 4
            for each in (guess - beside, guess + beside):
                if low < each < high:
                    return each
        if math.isfinite(high - low):
            return low + share * (high - low)
        end = low if math.isfinite(low) else high if math.isfinite(high) else 0.0
        return end + (abs(end) + 1) * (1 if end == low else -1)

    def ranked(self, rank: int) -> float:
        """Return the slope that has `rank` others below it; infinite if there are too few."""
        if rank >= self.count:
            return math.inf
        widths = [math.inf] * 3
        while True:
            low, high = self._bracket(rank)
            widths.append(self._below[high] - self._below[low])
            few = widths[-1] <= _LISTED * self._x.size
            if few or high - low < max(_EQUAL * min(abs(low), abs(high)), 1e-200):
                break
            self.below(self._guess(rank, low, high, halve=widths[-1] > widths[-4] / 2))
        points = self._order(low)
        order = np.argsort(self._order(high))[points]
        if few:
            first, second = _inverted_pairs(order)
        else:  # They are all equal, so any will do.
            second = (first := np.flatnonzero(order[:-1] > order[1:])) + 1
        slopes = np.sort(self._of(points[first], points[second]))
        return float(
            slopes[min(rank - self._below[low], slopes.size - 1) if few else first.size // 2]
        )
