"""Agreement with the reference method, and comparisons among sets and among models."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibrant.crossval.replicates import group_count
from calibrant.crossval.statistics import Validation, paired_p_value
from calibrant.frozen import Array
from calibrant.kernels.arrays import TINY
from calibrant.kernels.distributions import f_tail, normal_cdf, normal_quantile
from calibrant.tasks.validate.trial import FEWEST_SAMPLES, ValidationTrial


@dataclass(frozen=True)
class Agreement:
    """The regression of reference on predicted values."""

    samples: int
    slope: float
    intercept: float
    residual_sd: float
    r: float
    cv_percent: float
    """SDV as a percentage of the mean reference value."""

    @property
    def z(self) -> float:
        """Fisher's z."""
        return float(np.arctanh(np.clip(self.r, -1 + 1e-16, 1 - 1e-16)))

    @property
    def r_interval(self) -> tuple[float, float]:
        """95 %."""
        half = normal_quantile(0.975) / math.sqrt(self.samples - 3)
        return math.tanh(self.z - half), math.tanh(self.z + half)


def _products(x: Array, y: Array) -> Array:
    """Return Sxx, Sxy and Syy."""
    x, y = x - x.mean(), y - y.mean()
    return np.array([x @ x, x @ y, y @ y])


def _rss(products: Array) -> float:
    return max(0.0, float(products[2] - products[1] ** 2 / (products[0] + TINY)))


def agreement(samples: Validation) -> Agreement:
    n, mean = len(samples), float(samples.reference.mean())
    xx, xy, yy = products = _products(samples.predicted, samples.reference)
    return Agreement(
        samples=n,
        slope=samples.slope,
        intercept=mean - samples.slope * float(samples.predicted.mean()),
        residual_sd=math.sqrt(_rss(products) / (n - 2)),
        r=float(xy / math.sqrt(xx) / math.sqrt(yy)) if xx and yy else math.nan,
        cv_percent=100 * samples.sdv / abs(mean) if mean else math.nan,
    )


def correlations_p_value(first: Agreement, second: Agreement) -> float:
    """Test whether r differs between two sets that share no sample."""
    error = math.sqrt(1 / (first.samples - 3) + 1 / (second.samples - 3))
    return float(2 * normal_cdf(-abs(first.z - second.z) / error))


@dataclass(frozen=True)
class Ancova:
    """Do several sets share one line of reference on predicted? First slopes, then levels."""

    slopes_f: float
    slopes_p: float
    levels_f: float
    levels_p: float


def ancova(sets: Sequence[Validation]) -> Ancova:
    each = np.array([_products(one.predicted, one.reference) for one in sets])
    x = np.concatenate([one.predicted for one in sets])
    y = np.concatenate([one.reference for one in sets])
    separate, parallel, single = sum(map(_rss, each)), _rss(each.sum(axis=0)), _rss(_products(x, y))
    extra = len(sets) - 1

    def test(fewer: float, more: float, df: int) -> tuple[float, float]:
        f = max(0.0, fewer - more) / extra / (more / df + TINY)
        return f, float(f_tail(f, extra, df))

    slopes = test(parallel, separate, x.size - 2 * len(sets))
    return Ancova(*slopes, *test(single, parallel, x.size - len(sets) - 1))


def criteria(trial: ValidationTrial) -> dict[str, float]:
    """Return Workman and Mark's nine figures. The smaller each is in size, the better."""
    figures = trial.calibration.figures
    return {
        "SEC": figures.sec,
        "RMSECV": figures.rmsecv,
        "PRESS": figures.press,
        "SDV": trial.spectra.sdv,
        "bias": trial.spectra.bias,
        "CLb": trial.checks[0].limit,
        "CLr": float(trial.clr[trial.used].mean()),
        "OS": trial.sensitivities[0],
        "RVS": trial.sensitivities[1],
    }


@dataclass(frozen=True, eq=False)
class RankedTrial:
    """A trial's place among the models that were tried for its target on its set."""

    trial: ValidationTrial
    rank: int
    mean_rank: float
    most_accurate: bool
    p_value: float
    """Two-sided and paired, against the model of lowest RMSEP; NaN for that model itself."""


def _paired(trial: ValidationTrial, best: ValidationTrial) -> float:
    rows = trial.used & best.used
    if trial is best or group_count(trial.groups[rows]) < FEWEST_SAMPLES:
        return math.nan
    p_value = float(paired_p_value(trial.errors[rows], best.errors[rows], trial.groups[rows]))
    return 2 * min(p_value, 1 - p_value)


def rank_trials(trials: Sequence[ValidationTrial]) -> list[RankedTrial]:
    """Rank by the mean of the nine ranks, with failed models last and ties broken by RMSEP."""
    if len(trials) == 1:
        return [RankedTrial(trials[0], 1, 1.0, True, math.nan)]
    sizes = np.nan_to_num(np.abs([list(criteria(t).values()) for t in trials]), nan=np.inf)
    tied = np.isclose(sizes[:, None], sizes, rtol=1e-9, atol=0)
    ranks = ((sizes[:, None] > sizes) & ~tied).sum(axis=1) + (tied.sum(axis=1) + 1) / 2
    means = ranks.mean(axis=1).tolist()
    best = min(trials, key=lambda trial: (not trial.independent, trial.spectra.rmse))
    order = sorted(
        zip(trials, means, strict=True),
        key=lambda pair: (pair[0].status == "fail", pair[1], pair[0].spectra.rmse),
    )
    return [
        RankedTrial(trial, rank, mean, trial is best, _paired(trial, best))
        for rank, (trial, mean) in enumerate(order, 1)
    ]


@dataclass(frozen=True, eq=False)
class AcrossSets:
    """One calibration on several sets."""

    trials: Sequence[ValidationTrial]

    @property
    def ancova(self) -> Ancova:
        return ancova([trial.samples for trial in self.trials])

    def r_p_value(self, trial: ValidationTrial) -> float:
        """Against the first set; NaN if the two share a sample id, and so are not independent."""
        first = self.trials[0]
        if not set(first.ids).isdisjoint(trial.ids):
            return math.nan
        return correlations_p_value(agreement(first.samples), agreement(trial.samples))
