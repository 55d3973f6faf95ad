"""Can a calibration extrapolate, and do the linear wavelengths help it to?

PLS is trained on the inner samples and tested on the outer ones, once on the full spectrum and
once on the wavelengths that the screen keeps from the inner samples alone.
"""

from dataclasses import dataclass

import numpy as np

from calibrant.frozen import Array, Frozen, Indices, Mask
from calibrant.kernels import linear_channels
from calibrant.kernels.linear_channels import Screen
from calibrant.kernels.pls import fit_pls
from calibrant.kernels.pls_folds import cross_validate_pls
from calibrant.kernels.products import column_means
from calibrant.validation.folds import make_folds

INNER_SHARES = (0.75, 0.5, 0.25)
"""Error in the reference values masks a short step outwards, so longer ones are pooled with it."""

FEWEST_INNER = 20
"""The longer steps are taken only if they leave this many samples to train on."""

LEAST_GAIN = 0.02
FEWEST_SAMPLES = 16
MOST_FACTORS = 15


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial(Frozen):
    """One split: the `outer` rows, with the errors of both models' predictions for them."""

    inner_share: float
    outer: Indices
    channels: int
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
        False if too few wavelengths pass, so that `kept` holds only the least bent.
    inside_rmse
        The full spectrum's cross-validated error among the inner samples.
    """

    axis: Array
    mean_spectrum: Array
    reference: Array
    kept: Mask
    found: bool = True
    trials: tuple[Trial, ...] = ()
    inside_rmse: float = np.nan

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
    folds = make_folds(np.unique(groups, return_inverse=True)[1], "random", seed)
    count = max(1, min(MOST_FACTORS, folds.fewest_training - 1, values.shape[1]))
    predicted = cross_validate_pls(values, y[:, None], column_means(values), folds, count)[0][
        ..., 0
    ]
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


def check_edges(
    values: Array,
    axis: Array,
    y: Array,
    groups: Indices | None = None,
    *,
    sources: int | None = None,
    seed: int = 0,
) -> EdgeCheck:
    """Run the edge check on spectra (n, p) and finite references (n,).

    Rows that share a code in `groups` stay on one side of every split. `sources` fixes the
    screen's number of sources of variation.
    """
    codes = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    count, mean = int(codes.max()) + 1, column_means(values)
    if count < FEWEST_SAMPLES:
        return EdgeCheck(axis=axis, mean_spectrum=mean, reference=y, kept=np.ones(axis.size, bool))
    whole = linear_channels.screen(values, sources)
    ranks = _outward_ranks(whole, codes)
    trials: list[Trial] = []
    inside = []
    for share in INNER_SHARES:
        if trials and round(share * count) < FEWEST_INNER:
            break
        inner = ranks < round(share * count)
        kept = linear_channels.screen(values[inner], sources).kept
        full, inside_rmse = _errors(values, y, codes, inner, seed)
        inside.append(inside_rmse)
        trials.append(
            Trial(
                inner_share=share,
                outer=np.flatnonzero(~inner),
                channels=int(kept.sum()),
                full_errors=full,
                screened_errors=_errors(values[:, kept], y, codes, inner, seed)[0],
            )
        )
    return EdgeCheck(
        axis=axis,
        mean_spectrum=mean,
        reference=y,
        kept=whole.kept,
        found=whole.found,
        trials=tuple(trials),
        inside_rmse=inside[0],
    )


def _outward_ranks(screen: Screen, codes: Indices) -> Indices:
    """Return the place of each row's group, counted outwards by leverage on the scores."""
    leverage = np.sum(screen.scores**2 / np.sum(screen.scores**2, axis=0), axis=1)
    order = np.argsort(np.bincount(codes, leverage) / np.bincount(codes), kind="stable")
    return np.argsort(order)[codes]
