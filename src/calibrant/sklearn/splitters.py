# mypy: allow-subclassing-any
"""Splitters that keep a sample's spectra together.

Rows are one sample if they share a label in `groups` or a frame's named index, or are exact copies.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from calibrant.crossval.folds import Labels, make_folds, replicate_groups
from calibrant.errors import DataError
from calibrant.frozen import Array, Indices
from calibrant.io.arguments import as_labels
from calibrant.kernels.partition import Partition
from calibrant.sklearn.base import numbers, seed_of
from calibrant.sklearn.columns import Channels, headings, sample_ids, spectra_of
from calibrant.tasks.select.run import select


def _labels(groups: Any, n: int) -> tuple[str, ...]:
    """Return each row's group as text; a missing label is empty, and joins nothing."""
    labels = ("",) * n if groups is None else as_labels(groups)
    if len(labels) != n:
        raise DataError(f"There are {len(labels)} group labels for {n} spectra. Give one for each.")
    return labels


def _keys(groups: Any, n: int) -> Labels:
    """Return whole numbers as they are, since making text of them would take most of the time."""
    given = groups.to_numpy() if hasattr(groups, "iloc") else groups
    if isinstance(given, np.ndarray) and given.dtype.kind in "iu" and given.shape == (n,):
        return given
    return () if groups is None else _labels(groups, n)


class GroupSplitter(BaseCrossValidator):
    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}


class ReplicateFolds(GroupSplitter):
    """The folds that Calibrant itself cross-validates on.

    Parameters
    ----------
    n_splits
        A count, or "loo" to leave out one sample at a time.
    scheme
        How samples are assigned to folds: "interleaved", "contiguous" or "random".
    """

    def __init__(
        self, n_splits: int | str = 10, scheme: str = "interleaved", random_state: Any = 0
    ) -> None:
        self.n_splits = n_splits
        self.scheme = scheme
        self.random_state = random_state

    def _folds(self, x: Any, groups: Any) -> Partition:
        values = numbers(x, "X")
        n = len(values)
        ids = () if isinstance(x, np.ndarray) else sample_ids(x, n)
        samples = replicate_groups(values, ids, _keys(groups, n))
        scheme = "loo" if self.n_splits == "loo" else f"{self.scheme}:{self.n_splits}"
        return make_folds(samples, scheme, seed_of(self.random_state))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Indices, Indices]]:
        return self._folds(X, groups).splits()

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self._folds(X, groups)) if isinstance(self.n_splits, str) else self.n_splits


class SpanningSplit(GroupSplitter):
    _method: ClassVar[str]

    def __init__(
        self,
        train_size: int | float = 0.75,
        *,
        preprocess: str = "",
        n_components: int | None = None,
    ) -> None:
        self.train_size = train_size
        self.preprocess = preprocess
        self.n_components = n_components

    def _targets(self, y: Any) -> dict[str, Array]:
        return {}

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Indices, Indices]]:
        channels, values = headings(X, bool(self.preprocess)), numbers(X, "X")
        targets, labels = self._targets(y), {"group": _labels(groups, len(values))}
        channels = channels or Channels.counting(values.shape[1])
        counted = isinstance(self.train_size, int | np.integer)
        chosen = select(
            spectra_of(X, values, channels, references=targets, labels=labels),
            int(self.train_size) if counted else None,
            share=None if counted else self.train_size,
            method=self._method,
            target=list(targets),
            group="group",
            preprocess=self.preprocess,
            components=self.n_components,
        ).mask
        if chosen.all():
            raise DataError(f"{self!r} leaves no sample to test on. Lower `train_size`.")
        yield np.flatnonzero(chosen), np.flatnonzero(~chosen)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return 1


class KennardStone(SpanningSplit):
    """One split, which trains on the samples that best span the spectra.

    Parameters
    ----------
    train_size
        A share of the samples, or their count.
    preprocess, n_components
        Measure distances after steps such as "snv+d1:15", and as Mahalanobis distances on this
        many principal components.
    """

    _method = "kennard-stone"


class Duplex(SpanningSplit):
    """One split into two sets that both span the spectra. It has `KennardStone`'s parameters."""

    _method = "duplex"


class SPXY(SpanningSplit):
    """`KennardStone` on the sum of the distances in the spectra and in y."""

    _method = "spxy"

    def _targets(self, y: Any) -> dict[str, Array]:
        if y is None:
            raise DataError("SPXY also spreads the reference values. Give y.")
        references = numbers(y, "y")
        return {f"y{i}": own for i, own in enumerate(references.reshape(len(references), -1).T)}
