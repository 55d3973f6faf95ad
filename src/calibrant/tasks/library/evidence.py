"""How well a library works, measured on spectra that it was fitted without."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibrant.frozen import Array, Frozen, Indices, Mask
from calibrant.kernels.discriminant import roc
from calibrant.kernels.group_spread import class_means
from calibrant.kernels.parallel import pieces, spread
from calibrant.kernels.partition import Partition
from calibrant.tasks.identify.answers import candidates
from calibrant.tasks.identify.material import Material, MaterialSet
from calibrant.tasks.library.fit import fit_materials
from calibrant.tasks.library.foreign_band import MOST_TRIALS, caught_heights, least_heights
from calibrant.tasks.library.labelled import Labelled
from calibrant.tasks.library.options import LibraryOptions
from calibrant.tasks.library.requirements import too_small

TRADITIONAL_CUTOFF = 3.0


def _share(found: Mask) -> float:
    return float(found.mean()) if found.size else math.nan


@dataclass(frozen=True, kw_only=True)
class Rates:
    """One material's cross-validated figures; NaN where there is nothing to count."""

    false_reject: float
    """Of its own, outside its limits."""
    unconfirmed: float
    """Of its own, not identified as it alone: rejected, ruled out or ambiguous."""
    false_accept: float
    """Of the other materials', inside its limits."""
    as_stranger: float
    """Of its own, inside another's limits while it is not in the library."""
    auc: float
    beyond_cutoff: float
    """Of its own, with D above the cut-off."""
    beyond_scaled_cutoff: float
    """Of its own, with D / RMSG above the cut-off."""
    band_caught_half: float
    """The height of a foreign band that is caught half of the time; NaN if none is."""
    band_caught: float
    """The same for nine times in ten."""


@dataclass(frozen=True, kw_only=True)
class Pair:
    """How far the spectra of `material` come towards being taken for `other`."""

    material: int
    other: int
    accepted: float
    mistaken: float
    nearest: float
    """The least distance to `other`, in units of its limit."""


@dataclass(frozen=True, kw_only=True, eq=False)
class LibraryEvidence(Frozen):
    """Every spectrum against every material, while its fold was left out."""

    data: Labelled
    materials: Sequence[Material]
    ratio: Array
    """(n, materials), in units of the limits; infinite where the fold took the whole material."""
    traditional: Array
    """(2, n): D and D / RMSG to its own material; NaN for one that is only matched."""
    band_heights: Array
    """The least foreign band that its own material rejects; NaN where none was tried."""
    stranger: Mask
    probabilities: Array | None
    cutoff: float

    @cached_property
    def own(self) -> Array:
        """Each spectrum's distance to its own material."""
        return self.ratio[np.arange(len(self.ratio)), self.data.classes]

    @cached_property
    def tested(self) -> Mask:
        return np.isfinite(self.own)

    @cached_property
    def closest(self) -> Indices:
        nearness = -self.ratio if self.probabilities is None else self.probabilities
        return np.asarray(nearness.argmax(axis=1))

    @cached_property
    def confusion(self) -> Indices:
        """Counts of spectra by true material (rows) and closest (columns)."""
        counts = np.zeros((len(self.materials),) * 2, dtype=np.intp)
        np.add.at(counts, (self.data.classes[self.tested], self.closest[self.tested]), 1)
        return counts

    @property
    def accuracy(self) -> float:
        return _share((self.closest == self.data.classes)[self.tested])

    @property
    def false_reject(self) -> float:
        return _share(self.own[self.tested] > 1)

    @cached_property
    def _candidates(self) -> Mask:
        return candidates(self.ratio, self.probabilities, self.materials)

    @cached_property
    def _right(self) -> Mask:
        found = self._candidates
        return np.asarray(
            found[np.arange(len(found)), self.data.classes] & (found.sum(axis=1) == 1)
        )

    @cached_property
    def answers(self) -> dict[str, float]:
        """The shares of spectra with each kind of answer."""
        count, right = self._candidates.sum(axis=1)[self.tested], self._right[self.tested]
        kinds = {"right": right, "wrong": (count == 1) & ~right, "ambiguous": count > 1}
        return {kind: _share(found) for kind, found in (kinds | {"none": count == 0}).items()}

    def roc(self, material: int) -> tuple[Array, Array, float] | None:
        """Return the false-accept and true-accept shares as the limit moves, and the area."""
        distances, own = self.ratio[:, material], self.data.classes == material
        members, others = (distances[np.isfinite(distances) & rows] for rows in (own, ~own))
        return roc(members, others) if members.size and others.size else None

    def _rates(self, material: int) -> Rates:
        own = self.data.classes == material
        tested, others = own & self.tested, self.ratio[~own, material]
        plain, scaled = (_share(d[~np.isnan(d)] > self.cutoff) for d in self.traditional[:, tested])
        curve = self.roc(material)
        half, most = caught_heights(self.band_heights[tested & (self.own <= 1)])
        return Rates(
            false_reject=_share(self.own[tested] > 1),
            unconfirmed=_share(~self._right[tested]),
            false_accept=_share(others[np.isfinite(others)] <= 1),
            as_stranger=_share(self.stranger[own]) if others.size else math.nan,
            auc=curve[2] if curve else math.nan,
            beyond_cutoff=plain,
            beyond_scaled_cutoff=scaled,
            band_caught_half=half,
            band_caught=most,
        )

    @cached_property
    def rates(self) -> list[Rates]:
        return [self._rates(material) for material in range(len(self.materials))]

    @cached_property
    def pairs(self) -> list[Pair]:
        """The twenty ordered pairs most at risk, the worst first."""
        classes, count = self.data.classes, len(self.materials)
        accepted = class_means((self.ratio <= 1).astype(float), classes)
        mistaken = self.confusion / self.data.sizes[:, None]
        nearest = np.array([self.ratio[classes == code].min(axis=0) for code in range(count)])
        first, second = np.nonzero(~np.eye(count, dtype=bool))
        order = np.lexsort((nearest[first, second], -(accepted + mistaken)[first, second]))[:20]
        return [
            Pair(
                material=a,
                other=b,
                accepted=float(accepted[a, b]),
                mistaken=float(mistaken[a, b]),
                nearest=float(nearest[a, b]),
            )
            for a, b in np.c_[first, second][order].tolist()
        ]


def cross_validate_library(
    data: Labelled,
    axis: Array,
    options: LibraryOptions,
    materials: Sequence[Material],
    folds: Partition,
    probabilities: Array | None,
    raw: Array,
    treat: Callable[[Array], Array],
) -> LibraryEvidence:
    """Refit the whole library, limits and wavelengths too, without each fold in turn.

    Foreign bands are added to the `raw` spectra, which `treat` turns into those of `data`.
    """
    n, small = len(data.values), too_small(data, options)
    traditional, heights = np.full((2, n), np.nan), np.full(n, np.nan)
    top = 10 * float(np.abs(raw).max())
    trials = np.argsort(np.argsort(data.classes, kind="stable"))
    # A large library gets bands on an even selection of its spectra.
    tried = trials % -(-data.sizes // MOST_TRIALS)[data.classes] == 0

    def left_out(parts: Partition, label: str, with_d: bool) -> Array:
        ratio = np.full((n, len(materials)), np.inf)

        def refit(split: tuple[Indices, Indices]) -> None:
            training, held = split
            fitted = fit_materials(data.take(training), axis, options, small)
            material_set, present = MaterialSet(fitted), np.unique(data.classes[training])
            sizes = np.array([m.ellipsoid.group_size if m.ellipsoid else np.nan for m in fitted])
            for part in pieces(held.size, 2_000_000 // material_set.width):
                rows = held[part]
                found = material_set.distances(data.values[rows], traditional=with_d)
                ratio[np.ix_(rows, present)] = found.ratio
                places, own = np.nonzero(data.classes[rows, None] == present)
                scaled = np.sqrt(found.d2[places, own]) / sizes[own]
                traditional[:, rows[places]] = scaled * sizes[own], scaled
            rows = held[tried[held] & np.isin(data.classes[held], present)]
            if with_d and rows.size:
                codes = np.searchsorted(present, data.classes[rows])
                heights[rows] = least_heights(
                    raw[rows], trials[rows], lambda x: material_set.own(treat(x), codes), top
                )

        spread(refit, list(parts.splits()) if len(parts) > 1 else [], label)
        return ratio

    ratio = apart = left_out(folds, "Testing the limits", with_d=True)
    if options.covariance == "pooled" or options.method == "wavelengths" or small:
        # Here a material affects the others' limits, so they are fitted again without it.
        apart = left_out(Partition(data.classes % 10), "Testing unknown materials", with_d=False)
    is_other = data.classes[:, None] != np.arange(len(materials))
    return LibraryEvidence(
        data=data,
        materials=materials,
        ratio=ratio,
        traditional=traditional,
        band_heights=heights,
        stranger=((np.where(np.isfinite(apart), apart, ratio) <= 1) & is_other).any(axis=1),
        probabilities=probabilities,
        cutoff=options.cutoff or TRADITIONAL_CUTOFF,
    )
