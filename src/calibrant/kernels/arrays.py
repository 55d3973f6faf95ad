"""Running one kernel on NumPy or on another array library, such as PyTorch on a GPU."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from calibrant.frozen import Array

Tensor: TypeAlias = Any
"""A float64 array of any library that follows the array API standard."""

Mover: TypeAlias = Callable[[Array], Tensor]
"""Copies a NumPy array to another library's device."""

Result = TypeVar("Result")

EPSILON = float(np.finfo(float).eps)
TINY = 1e-300
"""Added to a divisor that may be zero, where the dividend is then zero too."""


def namespace(values: Tensor) -> Any:
    """Return the array functions that belong to `values`."""
    if isinstance(values, np.ndarray):
        return np
    from array_api_compat import array_namespace

    return array_namespace(values)


def on_device_of(values: Any, other: Tensor) -> Tensor:
    """Return NumPy `values` in the library and on the device of `other`."""
    if isinstance(other, np.ndarray):
        return values
    return namespace(other).asarray(values, device=other.device, copy=True)


def to_numpy(values: Tensor) -> Array:
    """Bring an array back to the main memory."""
    if not isinstance(values, np.ndarray):
        values = np.from_dlpack(values.cpu() if hasattr(values, "cpu") else values)
    return np.asarray(values, dtype=float)


def all_to_numpy(result: Result) -> Result:
    """Return a dataclass of arrays, or of more such dataclasses, with each in the main memory."""
    own: Any = result
    if not is_dataclass(result):
        return result if isinstance(result, float) else cast("Result", to_numpy(result))
    parts = {field.name: all_to_numpy(getattr(own, field.name)) for field in fields(own)}
    return cast("Result", replace(own, **parts))
