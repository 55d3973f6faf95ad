"""Spectra as a calibration's domain sees them."""

from calibrant.frozen import Array
from calibrant.models.calibration import Calibration
from calibrant.preprocess.chain import apply_chain


def decompose(calibration: Calibration, values: Array, axis: Array) -> tuple[Array, Array, Array]:
    """Return the treated spectra, their scores, and the residual spectra that those leave."""
    domain = calibration.domain
    treated = apply_chain((*calibration.standardisation, *domain.steps), values, axis)[0]
    residuals = treated - domain.mean
    scores = residuals @ domain.rotations.T
    residuals -= scores @ domain.loadings
    return treated, scores, residuals
