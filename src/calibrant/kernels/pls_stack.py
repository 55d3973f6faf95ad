"""Cross-validating PLS on many treatments of the same rows, which lie along the leading axes.

Treatments that differ only in each row's offset and scale, as they do with and without SNV, share
one Gram matrix. It is formed once, and read once per factor for all of them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from calibrant.frozen import Array
from calibrant.kernels import pls
from calibrant.kernels.arrays import Mover, Tensor, namespace, to_numpy
from calibrant.kernels.devices import reserved
from calibrant.kernels.partition import Partition
from calibrant.kernels.products import column_means


@dataclass(frozen=True, eq=False)
class Variants:
    """Treatments of `spectra` (n, p). Each is (spectra - levels ⊗ shape) × scales, row by row."""

    spectra: Array
    levels: Array
    """(variants, n)"""
    shapes: Array
    """(variants, p)"""
    scales: Array
    """(variants, n)"""

    def basis(self) -> Array:
        """Return (n + 1 + variants, p): the centred spectra, their mean and the shapes."""
        n, mean = len(self.spectra), column_means(self.spectra)
        rows = np.empty((n + 1 + len(self.shapes), mean.size))
        np.subtract(self.spectra, mean, out=rows[:n])
        rows[n], rows[n + 1 :] = mean, self.shapes
        return rows

    def amounts(self) -> Array:
        """Return (variants, n, 1 + variants): each row's part of the mean and of the shapes."""
        offsets = -(self.levels * self.scales)[..., None] * np.eye(len(self.shapes))[:, None]
        amounts = np.concatenate([self.scales[..., None], offsets], axis=-1)
        return np.asarray(amounts - amounts.mean(axis=1, keepdims=True))


def cross_validate_stack(
    treatments: Sequence[Callable[[], Variants]],
    y: Array,
    folds: Partition,
    count: int,
    move: Mover,
) -> list[tuple[Array, int] | None]:
    """Return each variant's predictions (count, n) of `y` (n,), and the factors that it supports.

    A variant whose factors are too small for a Gram matrix gets None. `treatments` must have
    equally many variants; they are functions, so that only one at a time need be in memory.
    """
    with reserved(move):
        n, moved = len(y), move(y[:, None])
        xp, parts = namespace(moved), []
        for treat in treatments:
            variants = treat()
            basis = move(variants.basis())
            parts.append(
                (basis @ basis.mT, move(variants.scales[:, None]), move(variants.amounts()))
            )
        grams, scales, amounts = (xp.stack(each) for each in zip(*parts, strict=True))
        del parts, variants, basis

        def lift(vectors: Tensor) -> Tensor:
            own = vectors[..., 0, :]
            on_basis = xp.concat([own * scales, own @ amounts], axis=-1)
            flat = xp.reshape(on_basis, (len(treatments), -1, grams.shape[-1]))
            lifted = xp.reshape(flat @ grams, on_basis.shape)
            return (lifted[..., :n] * scales + lifted[..., n:] @ amounts.mT)[..., None, :]

        # The terms may cancel, so it is their own sizes that set the rounding.
        sizes = xp.concat([scales**2, xp.sum(amounts**2, axis=-2, keepdims=True)], axis=-1)
        trace = xp.vecdot(sizes[..., 0, :], xp.linalg.diagonal(grams)[:, None, :])
        with np.errstate(all="ignore"):
            fits = pls.on_samples(lift, trace, moved, move(folds.training_mask()), count)
            predicted = fits.held_out(folds.codes, np.arange(n)).reshape(-1, count, n)
        imprecise = to_numpy(fits.gains.imprecise).any(axis=-1).ravel()
        supported = to_numpy(fits.gains.supported).max(axis=-1).ravel()
    return [
        None if lost else (own, int(most))
        for own, most, lost in zip(predicted, supported, imprecise, strict=True)
    ]
