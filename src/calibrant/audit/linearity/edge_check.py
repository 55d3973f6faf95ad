"""Can a calibration extrapolate, and do the linear wavelengths help it to?

PLS is trained on the inner samples and tested on the outer ones, once on the full spectrum and
once on the wavelengths that the screen keeps from the inner samples alone.
"""

from dataclasses import dataclass

import numpy as np

from calibrant.crossval.folds import make_folds
from calibrant.crossval.replicates import group_means, renumbered
from calibrant.frozen import Array, Frozen, Indices, Mask
from calibrant.kernels import linear_channels
from calibrant.kernels.linear_channels import Screen
from calibrant.kernels.pls import fit_pls
from calibrant.kernels.pls_folds import cross_validate_pls
from calibrant.kernels.products import column_means

INNER_SHARES = (0.75, 0.5, 0.25)
"""Reference error hides the effect of a short extrapolation, so longer ones are pooled with it."""

FEWEST_INNER = 20
"""The longer extrapolations are tried only if they leave this many samples to train on."""

LEAST_GAIN = 0.02
FEWEST_SAMPLES = 16
MOST_FACTORS = 15


@dataclass(frozen=True, kw_only=True, eq=False)
class EdgeSplit(Frozen):
    """One split: the `outer` rows, with the errors of both models' predictions for them."""

    inner_share: float
    outer: Indices
    channels: int
    inside_rmse: float
    """The full spectrum's cross-validated error among the inner samples."""
    full_errors: Array
    screened_errors: Array


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EdgeCheck(Frozen):
    """The edge check of one analyte. It has no `trials` if the samples are too few.

    Attributes
    ----------
    kept : (p,)
        The wavelengths that the screen keeps from all samples.
    found
        False if too few wavelengths pass, so that `kept` holds only the least nonlinear.
    """

    axis: Array
    mean_spectrum: Array
    reference: Array
    kept: Mask
    found: bool
    trials: tuple[EdgeSplit, ...]

    @property
    def inside_rmse(self) -> float:
        return self.trials[0].inside_rmse if self.trials else np.nan

    @property
    def bent(self) -> bool:
        """Whether the screen leaves anything out."""
        return not self.kept.all()

    @property
    def full_rmse(self) -> float:
        return rms(*(trial.full_errors for trial in self.trials))

    @property
    def screened_rmse(self) -> float:
        return rms(*(trial.screened_errors for trial in self.trials))

    @property
    def helps(self) -> bool:
        """Whether the screen should be used."""
        return self.bent and self.found and self.screened_rmse < (1 - LEAST_GAIN) * self.full_rmse

    @property
    def reading(self) -> str:
        """The result in plain words."""
        if not self.trials:
            return f"Not run: the edge check needs at least {FEWEST_SAMPLES} samples or groups."
        if not self.bent:
            return (
                "The screen finds nothing to leave out. The error on the outer samples is "
                f"{self.full_rmse:.3g}, against {self.inside_rmse:.3g} on the inner ones."
            )
        finding = "helps" if self.helps else "does not help"
        if not self.found:
            finding = "finds no linear region, so it is declined"
        return (
            f"The screen {finding}: the error on the outer samples is "
            f"{self.screened_rmse:.3g} with {self.kept.sum()} wavelengths, against "
            f"{self.full_rmse:.3g} with all."
        )

    def summary(self) -> dict[str, object]:
        """Return the figures for summary.json."""
        return {
            "helps": self.helps,
            "wavelengths_kept": int(self.kept.sum()),
            "linear_region_found": self.found,
            "inside_rmse": self.inside_rmse,
            "full_rmse": self.full_rmse,
            "screened_rmse": self.screened_rmse,
        }

    def __repr__(self) -> str:
        return self.reading


def rms(*errors: Array) -> float:
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2))) if errors else np.nan


def held_out_pls(values: Array, y: Array, groups: Indices, seed: int = 0) -> tuple[Array, int]:
    """Return cross-validated PLS predictions (n,) with the best factor count, and that count."""
    folds = make_folds(renumbered(groups), "random", seed)
    count = max(1, min(MOST_FACTORS, folds.fewest_training - 1, values.shape[1]))
    held_out = cross_validate_pls(values, y[:, None], folds, count)[0]
    predicted = held_out[..., 0]
    best = int(np.argmin(np.sum((predicted - y) ** 2, axis=1)))
    return predicted[best], best + 1


def _errors(
    values: Array, y: Array, groups: Indices, inner: Mask, seed: int
) -> tuple[Array, float]:
    """Return the errors on the outer rows, and the cross-validated error on the inner ones."""
    training = values[inner]
    held_out, factors = held_out_pls(training, y[inner], groups[inner], seed)
    fit = fit_pls(training, y[inner, None], factors)
    predicted = (values[~inner] - fit.x_mean) @ fit.coefficients(factors)[0] + fit.y_mean[0]
    return predicted - y[~inner], rms(held_out - y[inner])


class Edges:
    """Spectra (n, p) split into inner and outer samples, and screened. Every analyte shares this.

    Rows that share a code in `groups` stay on one side of every split. `sources` fixes the
    screen's number of sources of variation.
    """

    def __init__(
        self, values: Array, axis: Array, groups: Indices | None = None, sources: int | None = None
    ) -> None:
        self.values, self.axis = values, axis
        self.codes = np.arange(len(values)) if groups is None else renumbered(groups)
        self.kept, self.found = np.ones(axis.size, bool), True
        self.splits: list[tuple[float, Mask, Mask]] = []
        """Each one's inner share, its inner rows, and the wavelengths that the screen keeps."""
        count = int(self.codes.max()) + 1
        if count < FEWEST_SAMPLES:
            return
        whole = linear_channels.screen(values, sources)
        self.kept, self.found, ranks = whole.kept, whole.found, _outward_ranks(whole, self.codes)
        for share in INNER_SHARES:
            if not self.splits or round(share * count) >= FEWEST_INNER:
                inner = ranks < round(share * count)
                kept = linear_channels.screen(values[inner], sources).kept
                self.splits.append((share, inner, kept))

    def check(self, y: Array, seed: int = 0) -> EdgeCheck:
        """Run the edge check for finite references (n,)."""
        trials = []
        for share, inner, kept in self.splits:
            full, inside_rmse = _errors(self.values, y, self.codes, inner, seed)
            trials.append(
                EdgeSplit(
                    inner_share=share,
                    outer=np.flatnonzero(~inner),
                    channels=int(kept.sum()),
                    inside_rmse=inside_rmse,
                    full_errors=full,
                    screened_errors=_errors(self.values[:, kept], y, self.codes, inner, seed)[0],
                )
            )
        return EdgeCheck(
            axis=self.axis,
            mean_spectrum=column_means(self.values),
            reference=y,
            kept=self.kept,
            found=self.found,
            trials=tuple(trials),
        )


def _outward_ranks(screen: Screen, codes: Indices) -> Indices:
    """Return the place of each row's group, counted outwards by leverage on the scores."""
    leverage = np.sum(screen.scores**2 / np.sum(screen.scores**2, axis=0), axis=1)
    order = np.argsort(group_means(leverage, codes), kind="stable")
    return np.argsort(order)[codes]
