"""One curve of a stack: the concentrations, bands and limits that it gives."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from calibrant.errors import DataError, warn
from calibrant.frozen import Array, Indices
from calibrant.tasks.curve import flags
from calibrant.tasks.curve.band import PredictionBand, band
from calibrant.tasks.curve.description import CurveDescription
from calibrant.tasks.curve.fits import pooled
from calibrant.tasks.curve.inverse import Unknown, invert
from calibrant.tasks.curve.limits import Limits, limits_of
from calibrant.tasks.curve.method import changed
from calibrant.tasks.curve.readings import numbers
from calibrant.tasks.curve.single_readings import mean_concentrations
from calibrant.tasks.curve.stack import ONLY, quiet


@dataclass(frozen=True, eq=False, repr=False)
class Curve(CurveDescription):
    """A fitted calibration curve. `inverse` turns a sample's readings into a concentration."""

    @cached_property
    def _bands(self) -> dict[tuple[float, float, float], PredictionBand]:
        return {}

    def _band(self, level: float, preparations: float, readings: float) -> PredictionBand:
        key = level, preparations, readings
        if key not in self._bands:
            self._bands[key] = band(self._fits, (1 - level) / 2, self._noise_models, *key[1:])
        return self._bands[key]

    @quiet
    def _on_axis(self, x: ArrayLike) -> tuple[Indices, Array]:
        values = np.asarray(x, dtype=float)
        return np.zeros(values.shape, np.intp), np.log10(values) if self.method.log_x else values

    def predict(self, x: ArrayLike) -> Array:
        """Return the response at each concentration."""
        return np.asarray(self._fits.response(*self._on_axis(x)))

    def cv_percent(self, x: ArrayLike) -> Array:
        """Return the precision profile: the CV of a sample that is read as often as a standard."""
        return self._fits.cv_percent(*self._on_axis(x))

    @quiet
    def half_width(self, x: ArrayLike, preparations: float = 1) -> Array:
        """Return the prediction band's half-width; with infinite preparations, the curve's own."""
        return np.asarray(self._band(self.method.level, preparations, np.inf)(*self._on_axis(x)))

    def limits(
        self,
        *,
        alpha: float | None = None,
        beta: float | None = None,
        loq_factor: float | None = None,
        preparations: int = 1,
    ) -> Limits:
        """Return the critical value, LOD and LOQ by every definition; risks are one-sided."""
        if (alpha, beta, loq_factor, preparations) == (None, None, None, 1):
            return self._stack.limits[self._index]
        if not preparations >= 1:
            raise DataError("`preparations` must be at least 1.")
        method = changed(self.method, alpha=alpha, beta=beta, loq_factor=loq_factor)
        blanks = self._stack.blanks[self._index : self._index + 1]
        return limits_of(
            replace(self._fits, method=method), self._noise_models, blanks, preparations
        )[0]

    def inverse(
        self,
        readings: ArrayLike,
        *,
        preparations: int | None = None,
        dilution: float = 1,
        level: float | None = None,
        interval: str | None = None,
        sd: float | None = None,
        pool: bool = False,
    ) -> Unknown:
        """Return the concentration of one sample from its readings.

        Parameters
        ----------
        preparations
            How many independent preparations the readings come from: by default each its own if
            the replicates were declared independent, and otherwise all one.
        interval
            "inversion", or "symmetric" for the estimate ± t times its uncertainty.
        sd
            The SD of one reading, for a curve weighted by supplied SDs.
        pool
            Add the scatter of the readings, as independent ones, to that of the standards.
        """
        y = numbers(readings, "The readings")
        mean: Any = y.sum() / y.size
        method = changed(self.method, level=level, interval=interval)
        independent = pool or method.replicates == "independent"
        m = (y.size if independent else 1) if preparations is None else preparations
        if math.isnan(mean) or not (1 <= m <= y.size and 0 < dilution < np.inf):
            raise DataError(
                f"Give readings without gaps, 1 to {y.size} preparations and a dilution above 0."
            )
        if sd is not None and not (method.weights == "sd" and sd > 0):
            raise DataError("`sd` must be above 0, and needs a curve with `weights='sd'`.")
        if m < y.size and preparations is None and method.replicates == "auto":
            warn(
                f"The {y.size} readings were taken as repeats of one preparation. If they are "
                f"independent, pass `preparations={y.size}`."
            )
        own = None if sd is None else np.array(sd**2, float)
        if pool and (method.known_sd or self._noise_models):
            raise DataError("Pooling needs a declared weight, with a scatter that is estimated.")
        width = (
            band(pooled(self._fits, y, own), (1 - method.level) / 2, None, y.size)
            if pool
            else self._band(method.level, m, y.size / m)
        )
        found = invert(width, ONLY, mean, method.interval == "symmetric", own)
        found = mean_concentrations(self._fits, found, ONLY, np.zeros(y.size, np.intp), y)
        stack, own_curve = self._stack, ONLY + self._index
        flagged = flags.conditions(stack.fits, stack.in_force, stack.span, own_curve, mean, found)
        flagged[flags.HOOK] = stack.may_be_hooked(own_curve, mean)
        flagged["SD interpolated"] = np.array(method.weights == "sd" and sd is None)
        return Unknown.of(found, dilution, method.level, flagged)

    def standard_addition(
        self, *, level: float | None = None, interval: str | None = None
    ) -> Unknown:
        """Return the concentration in the unspiked sample, where x is the amount added."""
        if not self.method.standard_addition:
            raise DataError("Fit the curve with `standard_addition=True` to extrapolate it.")
        method = changed(self.method, level=level, interval=interval)
        width = self._band(method.level, np.inf, np.inf)
        found = invert(width, ONLY, np.zeros(()), method.interval == "symmetric").negated()
        flagged = flags.of_addition(self._fits, ONLY, found)
        return Unknown.of(found, 1, method.level, flagged)
