"""scikit-learn estimators: thin adapters over Calibrant's models, steps and splitters."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ModuleNotFoundError(
        "calibrant.sklearn needs scikit-learn. In a clone of Calibrant, run: "
        'pip install ".[sklearn]"',
        name="sklearn",
    )

from calibrant.sklearn.auto import AutoCalibration
from calibrant.sklearn.identity import IdentityClassifier
from calibrant.sklearn.linear import MLR, PCR, PLS, Ridge, Stepwise
from calibrant.sklearn.nonlinear import GaussianProcess, KernelRidge, LocalPLS, Network
from calibrant.sklearn.pca import PCA
from calibrant.sklearn.splitters import SPXY, Duplex, KennardStone, ReplicateFolds
from calibrant.sklearn.steps import (
    EMSC,
    MSC,
    SNV,
    VIP,
    Absorbance,
    Baseline,
    BestInterval,
    Centre,
    Detrend,
    LinearWavelengths,
    Normalise,
    Preprocess,
    Ranges,
    Relevance,
    SavitzkyGolay,
    Scale,
)
from calibrant.sklearn.transfer import Resample, Standardise

__all__ = [
    "EMSC", "MLR", "MSC", "PCA", "PCR", "PLS", "SNV", "SPXY", "VIP", "Absorbance",
    "AutoCalibration", "Baseline", "BestInterval", "Centre", "Detrend", "Duplex",
    "GaussianProcess", "IdentityClassifier", "KennardStone", "KernelRidge", "LinearWavelengths",
    "LocalPLS", "Network", "Normalise", "Preprocess", "Ranges", "Relevance", "ReplicateFolds",
    "Resample", "Ridge", "SavitzkyGolay", "Scale", "Standardise", "Stepwise",
]  # fmt: skip
