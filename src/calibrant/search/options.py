"""What a search may try."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibrant import axis as axes
from calibrant.crossval.folds import Folds
from calibrant.frozen import Array
from calibrant.preprocess.chain import Chain, apply_chain, as_chain

MOST_FACTORS = 100

# MSC and EMSC give almost the same spectra as "snv" and "detrend+snv", at ten times the cost.
_SCATTER = ("raw", "snv", "snv+detrend", "detrend+snv")
_NARROWEST, _WIDEST = 7, 31
_FEWEST_FOR_SCATTER = 10
_MOST_BASELINES = 1000
"""Baselines are fitted one spectrum at a time, so by default only for this many."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """The search's own form of a build's options, which take their defaults from here."""

    families: tuple[str, ...] = ()
    single: bool = False
    first: Chain = ()
    """Steps that every candidate starts with."""
    chains: tuple[Chain, ...] = ()
    """The preprocessings to compare; by default a set that suits the axis."""
    wavelengths: tuple[float, ...] = ()
    max_factors: int = 25
    fixed_factors: int | None = None
    folds: Folds = None
    linear_wavelengths: bool = False
    allow_negative: bool = False
    subsampled: bool = False
    """True for a small part of a stream. Its outlier screen is provisional, and uses PLS alone."""
    approved: frozenset[int] = frozenset()
    """The rows of the workspace that passed an earlier screening, and need not be named."""
    seed: int = 0
    device: str = "cpu"


def scatter_fits(axis: Array) -> bool:
    """Say whether there are enough channels for a scatter correction."""
    return axis.size >= _FEWEST_FOR_SCATTER


def filters_fit(axis: Array) -> bool:
    """Say whether there are enough neighbouring channels for a derivative."""
    shortest = min(part.stop - part.start for part in axes.segments(axis))
    return axis.size >= 2 * _NARROWEST and shortest >= 5


def default_chains(first: Chain, values: Array, axis: Array, unit: str | None) -> Sequence[Chain]:
    """Return the usual preprocessings that the axis has enough channels for, simplest first."""
    axis = apply_chain(first, values[:1], axis)[1]
    texts = list(_SCATTER if scatter_fits(axis) else _SCATTER[:1])
    widths = np.geomspace(_NARROWEST, np.clip(axis.size / 5, _NARROWEST, _WIDEST), 3).tolist()
    windows = sorted({2 * round((w - 1) / 2) + 1 for w in widths}) if filters_fit(axis) else []
    for pattern in ("d{}:{}", "snv+d{}:{}", "d{}:{}+snv"):
        texts += [pattern.format(order, window) for order in (1, 2) for window in windows[::-1]]
    if unit == "cm-1" and windows and len(values) <= _MOST_BASELINES:
        texts.append("baseline+snv")
    return [as_chain(text) for text in texts]
