"""Savitzky-Golay filters and baseline correction. Neither crosses a gap in the axis.

References
----------
Savitzky and Golay (1964), Anal. Chem. 36, 1627. Eilers and Boelens (2005), Baseline correction with
asymmetric least squares smoothing, Leiden University Medical Centre report.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, ClassVar

import msgspec
import numpy as np

from calibrant import axis as axes
from calibrant.errors import DataError
from calibrant.frozen import Array, Indices
from calibrant.kernels.parallel import pieces
from calibrant.preprocess.step import Step

_BLOCK, _BLOCK_FOR_FEW = 20, 100
"""Output channels per matrix product: BLAS on a narrow band is quicker than a convolution.

With few spectra, the number of products matters more than their size.
"""

ASYMMETRY = 0.01
"""The weight of a point above a baseline; one below has the rest of 1."""

MOST_BASELINE_FITS = 51


def _band(position: Array, window: int, order: int, derivative: int) -> tuple[Indices, Array]:
    """Return each channel's first neighbour (p,) and its neighbours' weights (p, window)."""
    p = position.size
    first = np.clip(np.arange(p) - window // 2, 0, p - window)
    offsets = (position[first[:, None] + np.arange(window)] - position[:, None]) / window
    # An even axis has only `window` distinct neighbourhoods.
    changes = np.r_[True, np.abs(np.diff(offsets, axis=0)).max(axis=1) > 1e-13 * p]
    solved = np.linalg.pinv(offsets[changes, :, None] ** np.arange(order + 1))[:, derivative]
    return first, solved[np.cumsum(changes) - 1] * math.factorial(derivative) / window**derivative


@lru_cache(maxsize=128)
def _blocks(
    axis_bytes: bytes, window: int, order: int, derivative: int, block: int = _BLOCK
) -> list[tuple[slice, slice, Array]]:
    """Return the filter as blocks: input channels, output channels and their matrix."""
    axis, blocks = np.frombuffer(axis_bytes), []
    for part in axes.segments(axis):
        own = axis[part]
        if own.size <= order:
            raise DataError(
                f"A filter of order {order} needs {order + 1} neighbouring channels, but the "
                f"stretch from {own[0]:g} to {own[-1]:g} has {own.size}. Widen or drop that range."
            )
        even = np.linspace(own[0], own[-1], own.size)
        position = even if axes.match(own, even) is not None else own
        step = (own[-1] - own[0]) / (own.size - 1) if own.size > 1 else 1.0
        first, weights = _band((position - own[0]) / step, min(window, own.size), order, derivative)
        for out in pieces(own.size, own.size if own.size <= 2 * block else block):
            start, stop = int(first[out][0]), int(first[out][-1]) + weights.shape[1]
            matrix = np.zeros((stop - start, out.stop - out.start))
            rows = first[out, None] - start + np.arange(weights.shape[1])
            matrix[rows, np.arange(len(rows))[:, None]] = weights[out]
            source = slice(part.start + start, part.start + stop)
            blocks.append((source, slice(part.start + out.start, part.start + out.stop), matrix))
    return blocks


class SavitzkyGolay(Step, frozen=True, tag="savitzky-golay"):
    """Smooth or differentiate by local polynomials; the end polynomials serve the edges.

    Derivatives are per mean channel spacing. An uneven axis is fitted at its true positions.
    """

    linear: ClassVar[bool] = True
    window: Annotated[int, msgspec.Meta(ge=3, le=2001)] = 15
    order: Annotated[int, msgspec.Meta(ge=0, le=6)] = 2
    derivative: Annotated[int, msgspec.Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        if self.window % 2 == 0 or not self.derivative <= self.order < self.window:
            raise DataError(
                f"A Savitzky-Golay filter cannot have a window of {self.window}, order "
                f"{self.order} and derivative {self.derivative}. The window must be odd and above "
                "the order, and the order at least the derivative."
            )

    def apply(self, values: Array, axis: Array) -> Array:
        block = _BLOCK if len(values) > 8 else _BLOCK_FOR_FEW
        blocks = _blocks(axis.tobytes(), self.window, self.order, self.derivative, block)
        treated = np.empty(values.shape, like=values)
        for source, target, matrix in blocks:
            np.matmul(values[:, source], matrix, out=treated[:, target])
        return treated

    def pull_back(self, gradient: Array, spectrum: Array, axis: Array) -> Array:
        slopes = np.zeros(axis.size)
        for source, target, matrix in _blocks(
            axis.tobytes(), self.window, self.order, self.derivative
        ):
            slopes[source] += matrix @ gradient[target]
        return slopes

    def __str__(self) -> str:
        names = {0: "smoothing", 1: "1st derivative", 2: "2nd derivative"}
        order = "" if self.order == 2 else f", order {self.order}"
        name = names.get(self.derivative, f"derivative {self.derivative}")
        return f"{name} ({self.window} points{order})"


def penalty_bands(p: int, stiffness: float) -> Array:
    """Return (p, 3): the diagonal of stiffness D'D, and the two diagonals below it."""
    bands = np.zeros((p, 3))
    for offset, products in enumerate(([1, 4, 1], [-2, -2], [1])):
        bands[: p - offset, offset] = stiffness * np.convolve(np.ones(p - 2), products)
    return bands


def _smoothed(sums: Array, weights: Array, stiffness: float) -> Array:
    """Solve (W + stiffness D'D) z = `sums` for each row, where D takes second differences.

    End to end, the rows make one banded system, which LAPACK solves in one call.
    """
    from scipy.linalg import solveh_banded

    system = np.tile(penalty_bands(sums.shape[1], stiffness), (len(sums), 1))
    system[:, 0] += weights.ravel()
    solved = solveh_banded(system.T, sums.ravel(), True, lower=True, check_finite=False)
    return np.asarray(solved, dtype=float).reshape(sums.shape)


def _baselines(values: Array, stiffness: float) -> tuple[Array, Array]:
    """Return each row's baseline and weights, reweighting it until its weights converge."""
    baselines, weights = np.empty(values.shape), np.ones(values.shape)
    rows = np.arange(len(values))
    for _ in range(MOST_BASELINE_FITS):
        own, before = values[rows], weights[rows]
        baselines[rows] = fitted = _smoothed(before * own, before, stiffness)
        weights[rows] = after = np.where(own > fitted, ASYMMETRY, 1 - ASYMMETRY)
        rows = rows[(after != before).any(axis=1)]
        if not rows.size:
            break
    return baselines, weights


class Baseline(Step, frozen=True, tag="baseline"):
    """Subtract an asymmetric least-squares baseline (Eilers and Boelens), for Raman and MIR.

    `width` is the share of the channels over which the baseline can bend.
    """

    width: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.02

    def stretches(self, axis: Array) -> Iterator[tuple[slice, float]]:
        """Yield each unbroken part of the axis, with the baseline's stiffness."""
        for part in axes.segments(axis):
            if axis[part].size < 5:
                raise DataError(
                    f"A baseline needs 5 neighbouring channels, but the stretch from "
                    f"{axis[part][0]:g} has {axis[part].size}. Widen or drop that range."
                )
            yield part, min((self.width * axis.size) ** 4, 1e11)

    def apply(self, values: Array, axis: Array) -> Array:
        treated = np.array(values, order="C")
        for part, stiffness in self.stretches(axis):
            for rows in pieces(len(values), 15_000 // axis[part].size):  # To stay in the cache.
                treated[rows, part] -= _baselines(treated[rows, part], stiffness)[0]
        return treated

    def pull_back(self, gradient: Array, spectrum: Array, axis: Array) -> Array:
        # With its weights W converged, the baseline is (W + penalty)⁻¹ W times the spectrum.
        slopes = np.array(gradient)
        for part, stiffness in self.stretches(axis):
            weights = _baselines(spectrum[None, part], stiffness)[1]
            slopes[part] -= (weights * _smoothed(gradient[None, part], weights, stiffness))[0]
        return slopes

    def __str__(self) -> str:
        return "baseline correction"
