"""scikit-learn estimators: thin adapters over Calibrant's models, steps and splitters."""

from importlib.util import find_spec

import lazy_loader

if find_spec("sklearn") is None:
    raise ModuleNotFoundError(
        "calibrant.sklearn needs scikit-learn. Install it with: pip install scikit-learn",
        name="sklearn",
    )

# The public names are listed in __init__.pyi, where editors see them. Each loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
