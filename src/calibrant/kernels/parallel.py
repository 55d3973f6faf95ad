"""Cutting array work into pieces, and sharing long pieces among the processor's cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from typing import Any, Protocol, TypeVar

from calibrant.frozen import Array
from calibrant.progress import JOB_THREADS, track

Item = TypeVar("Item")
Result = TypeVar("Result")

_cores_taken = threading.Lock()


def pieces(length: int, most: int, multiple: int = 1) -> list[slice]:
    """Cut `range(length)` into near-equal slices of at most `most`.

    Their number is a `multiple` where `length` allows, so that as many cores finish together.
    """
    count = max(1, min(length, multiple * -(-length // (multiple * max(1, most)))))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def evenly(count: int, most: int) -> slice:
    """Take at most `most` of `count` items, evenly spaced."""
    return slice(None, None, max(1, -(-count // most)))


def cached_rows(values: Array) -> list[slice]:
    """Cut the rows into pieces that stay in the processor's cache between passes."""
    if values.size <= 40_000:
        return [slice(0, len(values))]
    return pieces(len(values), 40_000 // values.shape[1])


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def prefers_matrix_first() -> bool:
    """Say whether BLAS multiplies a large matrix by a few vectors quickest in that order.

    OpenBLAS's routines for AVX2 take up to twice as long in the other; those for AVX-512 prefer it.
    """
    return any(each.get("architecture") in ("Haswell", "Zen") for each in _blas().info())


def cores() -> int:
    """Return how many cores BLAS may use."""
    if threads := [library.num_threads for library in _blas().lib_controllers]:
        return int(max(threads))
    # Apple's Accelerate cannot be asked. It takes every core, unless this variable limits it.
    limit = os.environ.get("VECLIB_MAXIMUM_THREADS", "")
    return (int(limit) if limit.isdecimal() else 0) or os.cpu_count() or 1


def spreads_evenly(count: int) -> bool:
    """Say whether `count` equal items would keep nearly all cores busy."""
    available = cores()
    return count >= 0.8 * available * -(-count // available)


class Each(Protocol):
    """Returns `work` of each item, in order, reporting progress if there is a `label`."""

    def __call__(
        self, work: Callable[[Item], Result], items: Sequence[Item], label: str = ""
    ) -> list[Result]: ...


def _in_turn(
    work: Callable[[Item], Result], items: Sequence[Item], label: str = ""
) -> list[Result]:
    return [work(item) for item in (track(items, label) if label else items)]


@contextmanager
def shared_cores(wanted: bool = True) -> Iterator[Each]:
    """Give whole items to each of the cores that BLAS may use, with BLAS held to one thread.

    BLAS threads speed up only large products. This is quicker when an item's array operations
    take upwards of 0.1 ms each. A nested use stays on its own core.
    """
    if not wanted or not _cores_taken.acquire(blocking=False):
        yield _in_turn
        return
    try:
        from concurrent.futures import ThreadPoolExecutor  # It loads `logging`, which is slow.

        pool, interrupted = ThreadPoolExecutor(cores(), JOB_THREADS), False

        def each(
            work: Callable[[Item], Result], items: Sequence[Item], label: str = ""
        ) -> list[Result]:
            futures = [pool.submit(copy_context().run, work, item) for item in items]
            return _in_turn(lambda future: future.result(), futures, label)

        with _blas().limit(limits=1):
            try:
                yield each
            except KeyboardInterrupt:
                interrupted = True
                raise
            finally:
                pool.shutdown(wait=not interrupted, cancel_futures=True)
    finally:
        _cores_taken.release()


def spread(work: Callable[[Item], Result], items: Sequence[Item], label: str = "") -> list[Result]:
    """Return `work` of each item, in order, on `shared_cores`."""
    with shared_cores(len(items) > 1) as each:
        return each(work, items, label)
