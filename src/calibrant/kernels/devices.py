"""Where the kernels run."""

from importlib import import_module

import numpy as np

from calibrant.errors import DataError
from calibrant.kernels.arrays import Mover


def mover(device: str) -> Mover | None:
    """Return the function that moves an array to `device`; None for "cpu", which is NumPy."""
    if device == "cpu":
        return None
    kind, _, number = device.partition(":")
    if kind != "cuda" or not (number or "0").isdigit():
        raise DataError(f"There is no device '{device}'. Use cpu, cuda or cuda:N.")
    try:
        torch = import_module("torch")
    except ImportError as error:
        raise DataError(
            'Running on a GPU needs PyTorch. Install it with: pip install ".[gpu]" in '
            "Calibrant's folder, or use the device cpu."
        ) from error
    if int(number or 0) >= torch.cuda.device_count():
        raise DataError(
            f"The device {device} was asked for, but PyTorch finds {torch.cuda.device_count()} "
            "CUDA GPUs. Check the driver, or use the device cpu."
        )
    return lambda values: torch.tensor(
        np.ascontiguousarray(values), dtype=torch.float64, device=device
    )
