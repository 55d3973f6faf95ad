"""Rows divided into folds, in the forms that the kernels need."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibrant.frozen import Array, Indices
from calibrant.kernels.parallel import pieces


@dataclass(frozen=True, eq=False)
class Partition:
    """`codes` holds each row's fold, from 0 up, with no fold empty."""

    codes: Indices

    def __len__(self) -> int:
        return self.sizes.size

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.codes)

    @cached_property
    def fewest_training(self) -> int:
        return int(self.codes.size - self.sizes.max())

    @cached_property
    def _order(self) -> Indices:
        return np.argsort(self.codes, kind="stable")

    @cached_property
    def _starts(self) -> Indices:
        return np.cumsum(self.sizes) - self.sizes

    def held_out(self, fold: int) -> Indices:
        return self._order[self._starts[fold] :][: self.sizes[fold]]

    def held_view(self, fold: int) -> Indices | slice:
        """Return a fold's rows as a slice if they are evenly spaced, which saves copying them."""
        rows = self.held_out(fold)
        steps = rows[1:] - rows[:-1]
        even = steps.size and (steps == steps[0]).all()
        return slice(rows[0], rows[-1] + 1, steps[0]) if even else rows

    def splits(self) -> Iterator[tuple[Indices, Indices]]:
        """Yield each fold's training rows and held-out rows."""
        for fold in range(len(self)):
            yield np.flatnonzero(self.codes != fold), self.held_out(fold)

    def training_mask(self, folds: Indices | None = None) -> Array:
        """Return (n_folds, n_rows): 1 where a fold trains on a row."""
        chosen = np.arange(len(self)) if folds is None else folds
        return np.array(self.codes != chosen[:, None], dtype=float)

    def batches(self, most_folds: int, most_rows: int, multiple: int = 1) -> Iterator[Indices]:
        """Yield the held-out rows of similarly large folds as (folds, size), padded with -1.

        See `pieces` for `multiple`.
        """
        by_size = np.argsort(self.sizes, kind="stable")
        while by_size.size:
            sizes = self.sizes[by_size]
            similar = int(np.searchsorted(sizes, 1.25 * sizes[0], side="right"))
            within = np.arange(sizes[similar - 1])
            for part in pieces(similar, min(most_folds, most_rows // within.size), multiple):
                rows = self._order.take(self._starts[by_size[part], None] + within, mode="clip")
                yield np.where(within < sizes[part, None], rows, -1)
            by_size = by_size[similar:]
