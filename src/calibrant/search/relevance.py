"""What the Gaussian processes of a calibration found: the wavelengths that count, and curvature."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibrant.frozen import Array, Frozen
from calibrant.kernels.parallel import evenly
from calibrant.models.evidence import CurvedEquation
from calibrant.models.member import Member
from calibrant.preprocess.chain import apply_chain

_MOST_ROWS = 500


@dataclass(frozen=True, kw_only=True, eq=False)
class ProcessFindings(Frozen):
    """Weighted means over the members that are Gaussian processes."""

    relevance: Array
    """On the calibration's axis, with a highest value of 1."""
    curvature: float
    """The root mean square, in the target's unit, of what no straight line can give."""
    curved: int
    """The number of members in which the evidence supported curvature."""
    members: int


def _departure(member: Member, regression: CurvedEquation, treated: Array) -> Array:
    """Return each row's departure from the best linear function of the member's line and scores."""
    columns = [np.ones(len(treated)), treated @ regression.coefficients]
    if regression.curvature:
        columns += list(regression.curvature.scores(treated).T)
    design, value = np.column_stack(columns), regression.predict(treated)
    if member.candidate.transform:
        value = member.candidate.transform.back(value)
    design /= np.linalg.norm(design, axis=0) + 1e-300
    return np.asarray(value - design @ np.linalg.lstsq(design, value)[0])


def process_findings(
    members: Sequence[Member], values: Array, axis: Array
) -> ProcessFindings | None:
    """Return the findings on the calibration's spectra; None if no member is such a process."""
    values, weights, curved = values[evenly(len(values), _MOST_ROWS)], [], 0
    relevance, squares = np.zeros(axis.size), 0.0
    for member in members:
        if isinstance(regression := member.regression, CurvedEquation):
            treated, own = apply_chain(member.candidate.steps, values, axis)
            shares = np.interp(axis, own, regression.relevance)
            # A channel that is far from every treated one was left out.
            reach = np.median(np.diff(own)) if own.size > 1 else 0
            after = np.searchsorted(own, axis - reach).clip(max=own.size - 1)
            shares[np.abs(own[after] - axis) > 1.001 * reach] = 0
            relevance += member.weight * shares / shares.sum()
            squares += member.weight * np.mean(_departure(member, regression, treated) ** 2)
            weights.append(member.weight)
            curved += regression.curvature is not None
    if not weights:
        return None
    return ProcessFindings(
        relevance=relevance / relevance.max(),
        curvature=float(np.sqrt(squares / sum(weights))),
        curved=curved,
        members=len(weights),
    )
