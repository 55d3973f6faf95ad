"""Intervals and flags that hold on the second instrument."""

import numpy as np
from msgspec.structs import replace

from calibrant.frozen import Array
from calibrant.maintenance.widen import widened
from calibrant.models.calibration import Calibration, consensus
from calibrant.models.domain import upper_limit
from calibrant.preprocess.chain import Treatments, apply_chain


def measured(calibration: Calibration, values: Array, axis: Array) -> tuple[Array, Array]:
    """Return the predictions and the SD among members, without the cost of the flags."""
    spectra = Treatments(*apply_chain(calibration.standardisation, values, axis))
    predictions = np.array([member.predict(spectra) for member in calibration.members])
    mean, spread = consensus(predictions, np.array([m.weight for m in calibration.members]))
    return calibration.offset + calibration.slope * mean, spread


def with_honest_limits(
    carried: Calibration,
    parent: Calibration,
    primary: Array,
    left_out: Array,
    axis: Array,
    disagreement: float,
) -> Calibration:
    """Widen the intervals and the flags' limits by what the transfer adds.

    `left_out` holds the secondary spectra, each standardised without its own sample, and
    `disagreement` is the RMS difference between their predictions and the `primary` spectra's.
    """
    first, second = carried.predict(primary, axis), carried.predict(left_out, axis)
    before = np.vstack([first.distances, measured(carried, primary, axis)[1]])
    after = np.vstack([second.distances, measured(carried, left_out, axis)[1]])
    old = np.append(carried.domain.limits, carried.uncertainty.disagreement_limit)
    limits = np.maximum(old, [upper_limit(each) for each in after])
    uncertainty = replace(parent.uncertainty, disagreement_limit=float(limits[3]))
    figures = replace(carried.figures, expected_rmsep=parent.figures.expected_rmsep)
    domain = replace(carried.domain, limits=limits[:3])
    return widened(
        replace(carried, domain=domain, uncertainty=uncertainty, figures=figures), disagreement
    )
