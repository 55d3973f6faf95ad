"""Where the kernels run."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module

import numpy as np

from calibrant.errors import DataError
from calibrant.kernels.arrays import Mover

_gpu_taken = threading.RLock()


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
            "Running on a GPU needs PyTorch. Use the device cpu, or install it with: "
            "pip install torch"
        ) from error
    if not torch.backends.cuda.is_built():
        raise DataError(
            f"The installed PyTorch {torch.__version__} was built without CUDA, so it cannot use "
            "a GPU. Install a CUDA build, as pytorch.org describes, or use the device cpu."
        )
    if int(number or 0) >= torch.cuda.device_count():
        raise DataError(
            f"The device {device} was asked for, but PyTorch finds {torch.cuda.device_count()} "
            "CUDA GPUs. Check the driver, or use the device cpu."
        )
    return lambda values: torch.tensor(
        np.ascontiguousarray(values), dtype=torch.float64, device=device
    )


@contextmanager
def _alone_on_gpu() -> Iterator[None]:
    # Any library of arrays may stand in for PyTorch, so it may not be loaded.
    no_memory = getattr(sys.modules.get("torch"), "OutOfMemoryError", ())
    with _gpu_taken:
        try:
            yield
        except no_memory as error:
            raise DataError(
                "The GPU ran out of memory. Close other programs that use it, give fewer spectra "
                "or channels, or use the device cpu, which gives the same results."
            ) from error


def reserved(move: Mover | None) -> AbstractContextManager[None]:
    """Enclose all work on arrays that `move` puts on a GPU.

    Threads take turns there, so that the card holds one job at a time, while the other jobs
    go on with their work on the CPU. Running out of its memory becomes a clear error.
    """
    return nullcontext() if move is None or move is np.asarray else _alone_on_gpu()
