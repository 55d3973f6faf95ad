"""The nonlinear regressors. Each target gets a model of its own, and no setting has a unit."""

from typing import Any, Self

from calibrant.frozen import Array
from calibrant.kernels.products import column_means, sum_of_squares
from calibrant.models import kernel, local, network
from calibrant.models.recipe import Count, Positive, Recipe
from calibrant.sklearn.base import Regressor, seed_of


class Nonlinear(Regressor):
    def _recipe(self, values: Array) -> Recipe:
        raise NotImplementedError

    def _factors(self, values: Array) -> int:
        return min(self._checked(Count, self.n_components), len(values) - 1, values.shape[1])

    def fit(self, X: Any, y: Any) -> Self:
        values, references = self._learn(X, y)
        recipe = self._recipe(values)
        self.regressions_ = [
            recipe.uncounted(values, self.axis_, own.copy()) for own in references.T
        ]
        return self

    def predict(self, X: Any) -> Array:
        values = self._values(X)
        predicted: Array = self._shaped([each.predict(values) for each in self.regressions_]).T
        return predicted


class KernelRidge(Nonlinear):
    """Ridge regression with a Matérn 5/2 kernel on the spectra, and a free intercept.

    Parameters
    ----------
    length
        The kernel's length scale, in root-mean-square distances between two spectra.
    penalty
        Added to the kernel's diagonal, which is 1.
    """

    def __init__(self, length: float = 4.0, penalty: float = 1e-6) -> None:
        self.length = length
        self.penalty = penalty

    def _recipe(self, values: Array) -> Recipe:
        length, penalty = self._checked(tuple[Positive, Positive], (self.length, self.penalty))
        typical = (2 * sum_of_squares(values, column_means(values)) / len(values)) ** 0.5 or 1.0
        return kernel.KernelRidge(length * typical, penalty)


class GaussianProcess(Nonlinear):
    """A straight line plus a Matérn 5/2 process, on PLS scores.

    Parameters
    ----------
    n_components
        The most scores to use.
    length
        The process's length scale, in the scores' overall SDs.
    penalty
        The noise variance, over that of the process.
    """

    def __init__(self, n_components: int = 10, length: float = 3.0, penalty: float = 1e-3) -> None:
        self.n_components = n_components
        self.length = length
        self.penalty = penalty

    def _recipe(self, values: Array) -> Recipe:
        settings = self._checked(tuple[Positive, Positive], (self.length, self.penalty))
        return kernel.GaussianProcess(self._factors(values), *settings)


class LocalPLS(Nonlinear):
    """A PLS model for each spectrum, weighted towards its neighbours in the global PLS scores.

    Parameters
    ----------
    n_components
        The most global scores to use.
    share
        Weights have fallen to 5 % at the edge of this share of the samples.
    local_components
        The most components of each local model; by default `n_components`.
    """

    def __init__(
        self, n_components: int = 10, share: float = 0.3, local_components: int | None = None
    ) -> None:
        self.n_components = n_components
        self.share = share
        self.local_components = local_components

    def _recipe(self, values: Array) -> Recipe:
        factors, settings = self._factors(values), (self.share, self.local_components)
        share, own = self._checked(tuple[local.Share, Count | None], settings)
        return local.LocalPLS(factors, share, min(own or factors, factors))


class Network(Nonlinear):
    """A straight line plus tanh units on PLS scores, regularised and averaged over a few starts.

    Parameters
    ----------
    n_components
        The most scores to use.
    units
        The size of the hidden layer.
    random_state
        Seeds the starting weights.
    """

    def __init__(self, n_components: int = 10, units: int = 4, random_state: Any = 0) -> None:
        self.n_components = n_components
        self.units = units
        self.random_state = random_state

    def _recipe(self, values: Array) -> Recipe:
        units = self._checked(Count, self.units)
        return network.Network(self._factors(values), units, seed_of(self.random_state))
