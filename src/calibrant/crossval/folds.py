"""Which rows are left out together."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from calibrant.errors import DataError
from calibrant.frozen import Array, Indices
from calibrant.kernels.partition import Partition
from calibrant.models.copies import fingerprints

Folds: TypeAlias = int | str | ArrayLike | None
"""A count, "loo", a scheme with its count such as "contiguous:5", or one label per row."""

Labels: TypeAlias = Sequence[Hashable] | Indices
"""One for each row, or none at all. An array of whole numbers is much the quickest."""

DEFAULT_COUNT = 10
SCHEMES = ("interleaved", "contiguous", "random")
_ONE_EACH = ("loo", "leave-one-out", "leave-group-out")


def copy_keys(values: Array) -> list[str]:
    """Return keys for `link` that join exact copies. Only likely copies are read whole."""
    probe = np.sum([values[:, place * (values.shape[1] - 1) // 4] for place in range(5)], axis=0)
    ordered, keys = np.sort(probe), [""] * len(values)
    if not (repeats := ordered[1:][ordered[1:] == ordered[:-1]]).size:
        return keys
    rows = np.flatnonzero(np.isin(probe, repeats))
    for row, digest in zip(rows.tolist(), fingerprints(values[rows]), strict=True):
        keys[row] = digest
    return keys


def _joined(n: int, pairs: Iterable[tuple[int, int]]) -> Indices:
    """Number the groups that `pairs` of rows make, in order of first appearance."""
    parent = list(range(n))

    def root(row: int) -> int:
        while parent[row] != row:
            parent[row] = parent[parent[row]]
            row = parent[row]
        return row

    for row, other in pairs:
        low, high = sorted((root(row), root(other)))
        parent[high] = low
    roots = np.array(parent, dtype=np.intp)
    while not np.array_equal(roots, above := roots[roots]):
        roots = above
    return (np.cumsum(roots == np.arange(n), dtype=np.intp) - 1)[roots]


def _first_equals(labels: Labels) -> Indices | None:
    """Return for each row the first one with its label; None if no two rows share a label."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind in "iu":
        if (labels[1:] > labels[:-1]).all():
            return None
        if (labels[1:] >= labels[:-1]).all():
            return labels.searchsorted(labels)
        _, firsts, kinds = np.unique(labels, return_index=True, return_inverse=True)
        return firsts[kinds]
    distinct = set(labels)
    if len(distinct) == len(labels) or distinct == {""}:
        return None
    first: dict[Hashable, int] = {}
    rows = [row if each == "" else first.setdefault(each, row) for row, each in enumerate(labels)]
    return np.array(rows, dtype=np.intp)


def join_pairs(groups: Indices, rows: Indices, others: Indices) -> Indices:
    """Number the `groups` again, with each of `rows` in the group of its partner in `others`."""
    apart = groups[rows] != groups[others]
    pairs = zip(groups[rows[apart]].tolist(), groups[others[apart]].tolist(), strict=True)
    return _joined(int(groups.max(initial=-1)) + 1, pairs)[groups]


def link(n: int, keys: Iterable[Labels]) -> Indices:
    """Number the groups of rows that share a value in any of `keys`; "" links nothing.

    Groups count up in order of first appearance.
    """
    groups = rows = np.arange(n)
    for firsts in map(_first_equals, keys):
        if firsts is not None and groups is rows:
            groups = (np.cumsum(firsts == rows, dtype=np.intp) - 1)[firsts]
        elif firsts is not None:
            groups = join_pairs(groups, rows, firsts)
    return groups


def replicate_groups(values: Array, *labels: Labels) -> Indices:
    """Number the samples: rows that share any label, or are exact copies, are one sample."""
    return link(len(values), [*labels, copy_keys(values)])


def own_folds(labels: Any, n: int) -> Partition:
    """Return the folds that one label per row gives, exactly as given."""
    labels = np.asarray(labels)
    if labels.shape != (n,):
        raise DataError(f"There are {labels.size} fold labels for {n} rows. Give one per row.")
    if labels.dtype.kind == "f" and np.isnan(labels).any():
        raise DataError(f"Row {np.isnan(labels).argmax() + 1} has no fold label. Give each one.")
    labels = labels.astype(str) if labels.dtype.kind == "O" else labels
    return _checked(np.searchsorted(np.unique(labels), labels))


def is_scheme(folds: int | str) -> bool:
    """Say whether `folds` is something that `make_folds` takes, and not the name of a column."""
    text = str(folds).lower().strip()
    return text.isdigit() or text.partition(":")[0] in (*SCHEMES, *_ONE_EACH)


def make_folds(groups: Indices, scheme: int | str | None = None, seed: int = 0) -> Partition:
    """Assign whole `groups` (numbered from 0) to folds; the default is 10 interleaved."""
    size = int(groups.max()) + 1
    text = str(min(DEFAULT_COUNT, size) if scheme is None else scheme).lower().strip()
    if text in _ONE_EACH:
        return _checked(groups)
    name, _, digits = (
        f"interleaved:{text}".partition(":") if text.isdigit() else text.partition(":")
    )
    if name not in SCHEMES or not (digits or "0").isdigit():
        raise DataError(
            f"Cannot make the folds '{scheme}'. Give a count, loo, or one of "
            f"{', '.join(SCHEMES)} with a count, such as contiguous:5."
        )
    count = int(digits) if digits else min(DEFAULT_COUNT, size)
    if not 2 <= count <= size:
        raise DataError(
            f"Cannot make {count} folds of {size} independent samples (replicates stay together). "
            + (f"Use 2 to {size} folds." if size > 1 else "Add samples.")
        )
    assigned = np.arange(size) % count
    if name == "contiguous":
        assigned.sort()
    elif name == "random":
        np.random.default_rng(seed).shuffle(assigned)
    return _checked(assigned[groups])


def _checked(codes: Indices) -> Partition:
    folds = Partition(codes)
    if folds.fewest_training < 2:
        raise DataError(
            f"Cannot cross-validate: one fold leaves {folds.fewest_training} of {codes.size} rows "
            "to train on. Use more folds or more samples."
        )
    return folds
