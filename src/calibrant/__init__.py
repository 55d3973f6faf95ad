"""Calibrant: from standards or spectra to a calibration that a chemist can sign."""

from importlib import import_module
from typing import Any

from calibrant.version import VERSION

__version__ = VERSION

# Names load on first use, so that each command imports only what it needs.
_HOMES = {
    "DataError": "errors",
    "DataWarning": "errors",
    "Spectra": "spectra",
    "read": "io.read",
    "read_chunks": "io.read",
    "read_table": "io.table",
    "open_cube": "io.envi",
    "PCA": "models.pca",
    "convert": "workflows.convert",
    "cross_validate": "workflows.cross_validate",
    "build": "workflows.build",
    "build_streamed": "workflows.build_streamed",
    "predict_maps": "workflows.maps",
    "load": "workflows.model",
    "Model": "workflows.model",
    "fit_curve": "workflows.curve",
    "quantify": "workflows.curve",
    "compare_designs": "workflows.curve",
    "nonlinearity": "workflows.linearity",
    "check_linearity": "workflows.linearity",
    "select": "workflows.select",
    "explore": "workflows.explore",
    "validate": "workflows.validate",
    "monitor": "workflows.monitor",
    "transfer": "workflows.transfer",
    "build_library": "workflows.library",
    "load_library": "workflows.identify",
    "identify": "workflows.identify",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'calibrant' has no attribute '{name}'")
    globals()[name] = getattr(import_module(f"calibrant.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
