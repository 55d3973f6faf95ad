"""Steps that turn a second instrument's spectra into those of the first."""

from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from calibrant.frozen import Array, Indices
from calibrant.preprocess.step import Step


def windows(values: Array, width: int) -> Array:
    """Return (n, p, width): each channel among its neighbours, with zeros past the ends."""
    if width == 1:
        return values[..., None]
    margin = np.zeros((len(values), width // 2))
    return sliding_window_view(np.hstack([margin, values, margin]), width, axis=1)


class Resample(Step, frozen=True, tag="resample"):
    """Interpolate linearly onto `axis`. A channel past either end takes the end's value."""

    linear: ClassVar[bool] = True
    axis: Array
    places: Array
    """Where each channel of `axis` lies among the given columns, counted from 0."""

    @cached_property
    def _neighbours(self) -> tuple[Indices, Indices, Array]:
        left, right = np.floor(self.places), np.ceil(self.places)
        return left.astype(np.intp), right.astype(np.intp), self.places - left

    def apply(self, values: Array, axis: Array) -> Array:
        left, right, share = self._neighbours
        return values.take(left, axis=1) * (1 - share) + values.take(right, axis=1) * share

    def pull_back(self, gradient: Array, spectrum: Array, axis: Array) -> Array:
        left, right, share = self._neighbours
        weights = np.append(gradient * (1 - share), gradient * share)
        return np.asarray(np.bincount(np.append(left, right), weights, axis.size), dtype=float)

    def output_axis(self, axis: Array) -> Array:
        return self.axis

    def __str__(self) -> str:
        return "resampled"


class Standardise(Step, frozen=True, tag="standardise"):
    """`offset` + a weighted window around each channel + (x @ `rotations`.T) @ `loadings`

    Every standardisation takes this form, a banded matrix plus one of low rank, and so does an
    average of several.
    """

    linear: ClassVar[bool] = True
    offset: Array
    band: Array
    """(p, width), for an odd width."""
    rotations: Array
    loadings: Array
    """Both (rank, p); the rank may be 0."""

    def apply(self, values: Array, axis: Array) -> Array:
        treated: Array = np.einsum("npw,pw->np", windows(values, self.band.shape[1]), self.band)
        treated += (values @ self.rotations.T) @ self.loadings
        treated += self.offset
        return treated

    def pull_back(self, gradient: Array, spectrum: Array, axis: Array) -> Array:
        width = self.band.shape[1]
        slopes = np.zeros(axis.size + width - 1)
        for place in range(width):
            slopes[place : place + axis.size] += gradient * self.band[:, place]
        return slopes[width // 2 :][: axis.size] + (self.loadings @ gradient) @ self.rotations

    def __str__(self) -> str:
        return "standardised"
