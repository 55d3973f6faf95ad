"""Cross-validation of the linear families, with preprocessing refitted where it learns."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from calibrant.errors import DataError
from calibrant.frozen import Array
from calibrant.kernels.arrays import Mover
from calibrant.kernels.partition import Partition
from calibrant.kernels.pca import cross_validate_pcr, fit_pcr
from calibrant.kernels.pls import LatentFit, fit_pls
from calibrant.kernels.pls_folds import cross_validate_pls
from calibrant.kernels.products import column_means, finite_means, project
from calibrant.kernels.ridge import cross_validate_ridge, principal_scores, ridge_coefficients
from calibrant.preprocess.chain import Chain, apply_chain, fit_chain, split_learning
from calibrant.preprocess.channels import Scale

METHODS = ("pls", "pcr", "ridge", "stepwise")
FoldPredictions: TypeAlias = tuple[Array, int]
"""(settings, rows, responses), and how many of the settings the data supports."""


@dataclass(frozen=True, eq=False)
class LinearMethod:
    """A linear family at all its settings: 1 to `count` factors, or ridge's `penalties`."""

    name: str
    count: int
    penalties: Array | None = None
    device: Mover | None = None

    def __post_init__(self) -> None:
        if self.name not in METHODS:
            raise DataError(f"There is no method '{self.name}'. Use one of {', '.join(METHODS)}.")

    def all_folds(self, x: Array, y: Array, folds: Partition, scale: bool) -> FoldPredictions:
        if self.penalties is not None:
            scores, _ = principal_scores(x, finite_means(x), self.penalties.min())
            return cross_validate_ridge(scores, y, self.penalties, folds), self.count
        count = min(self.count, len(x) - 1 - int(folds.sizes.min()), x.shape[1])
        if self.name == "pcr":
            predicted, supported = cross_validate_pcr(x, y, finite_means(x), folds, count)
        else:
            route = "best_channels" if self.name == "stepwise" else None
            predicted, supported = cross_validate_pls(
                x, y, folds, count, scale=scale, route=route, device=self.device
            )
        return self._repeated(predicted), supported

    def one_fold(self, x: Array, y: Array, new: Array) -> FoldPredictions:
        if self.penalties is not None:
            mean = column_means(x)
            coefficients = ridge_coefficients(x, y, mean, self.penalties)
            return (new - mean) @ coefficients + y.mean(axis=0), self.count
        fit = self.fit(x, y)
        steps = project(new, fit.x_mean, fit.rotations).T[..., None] * fit.gains[:, None, :]
        steps = steps if len(steps) else np.zeros((1, len(new), y.shape[1]))
        return self._repeated(np.cumsum(steps, axis=0) + fit.y_mean), len(fit.gains)

    def fit(self, x: Array, y: Array) -> LatentFit:
        if self.name == "pcr":
            return fit_pcr(x, y, self.count)
        return fit_pls(x, y, self.count, stepwise=self.name == "stepwise")

    def _repeated(self, predicted: Array) -> Array:
        if len(predicted) == self.count:
            return predicted
        return predicted[np.minimum(np.arange(self.count), len(predicted) - 1)]


def out_of_fold(
    method: LinearMethod, values: Array, axis: Array, y: Array, folds: Partition, chain: Chain = ()
) -> FoldPredictions:
    """Predict each row of `y` (n, responses) while its fold is left out."""
    fixed, learning = split_learning(chain)
    _, values, axis = fit_chain(fixed, values, axis)
    scale_in_kernel = len(learning) == 1 and isinstance(learning[0], Scale) and method.name == "pls"
    if not learning or scale_in_kernel:
        return method.all_folds(values, y, folds, scale_in_kernel)
    predicted, supported = np.empty((method.count, *y.shape)), 0
    for training, held in folds.splits():
        fitted, treated, _ = fit_chain(learning, values[training], axis, y[training, 0])
        new, _ = apply_chain(fitted, values[held], axis)
        predicted[:, held], own = method.one_fold(treated, y[training], new)
        supported = max(supported, own)
    return predicted, supported
