"""Running jobs on a Dask cluster. This module is imported only when a scheduler is named."""

import logging
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any, TypeVar

import numpy as np

from calibrant.errors import DataError
from calibrant.frozen import Array
from calibrant.progress import track
from calibrant.search.calibrate import SearchResult
from calibrant.search.problem import Problem, Workspace
from calibrant.version import VERSION

try:
    import dask
    import distributed
except ImportError as error:
    raise DataError(
        "Running on a cluster needs Dask. Leave the scheduler out, or install it with: "
        'pip install "dask[distributed]"'
    ) from error

Result = TypeVar("Result")

CONNECT_SECONDS = 3
WORKER_SECONDS = 20
"""How long a cluster may be without any worker."""

_SAME_INSTALL = f"Install Calibrant {VERSION} on the scheduler and on every worker."
_EMPTY = Workspace(np.empty((0, 0)), np.empty(0))
"""Replaces the workspace in a problem that is sent, since the workers hold their own."""


class _Shared(distributed.WorkerPlugin):
    """What all jobs need.

    The scheduler hands a plugin to each worker once, to late ones too, and keeps the original.
    Scattered data would be thinned to one copy, and lost with the worker that holds it.
    """

    def __init__(self, value: object) -> None:
        self.value = value


class _Release(distributed.SchedulerPlugin):
    """Removes a client's data from the cluster when it leaves, even if it was killed."""

    def __init__(self, client: str, name: str) -> None:
        self.client, self.name = client, name

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client:
            scheduler.loop.add_callback(self._release, scheduler)

    async def _release(self, scheduler: Any) -> None:
        scheduler.remove_plugin(self.name)
        if self.name in scheduler.worker_plugins:
            await scheduler.unregister_worker_plugin(None, self.name)


def _on_worker(name: str, version: str, job: Callable[[Any], Any]) -> Any:
    if version != VERSION:
        raise DataError(f"A worker has Calibrant {VERSION}. Install {version} on every worker.")
    shared: Any = distributed.get_worker().plugins[name]
    return job(shared.value)


@dataclass(frozen=True)
class Cluster:
    """A connection to a scheduler whose workers all hold one shared value."""

    client: Any
    address: str
    name: str

    def threads(self) -> int:
        """Return how many jobs can run at once, waiting a while for a first worker."""
        deadline = time.monotonic() + WORKER_SECONDS
        while not (threads := sum(self.client.nthreads().values())):
            if time.monotonic() > deadline:
                raise DataError(
                    f"The scheduler at {self.address} has had no worker for {WORKER_SECONDS} s. "
                    f"Start some with: dask worker {self.address}"
                )
            time.sleep(0.1)
        return int(threads)

    def results(self, jobs: Iterable[Callable[[Any], Result]]) -> Iterator[Result]:
        """Yield each job's result on the shared value, in order, with few jobs under way."""
        waiting: deque[Any] = deque()
        with _explained(self.address):
            most = 4 * self.threads()
        for job in jobs:
            with _explained(self.address):
                task = partial(_on_worker, self.name, VERSION, job)
                waiting.append(self.client.submit(task, key=f"calibrant-{uuid.uuid4().hex}"))
            if len(waiting) > most:
                yield self._result(waiting.popleft())
        while waiting:
            yield self._result(waiting.popleft())

    def _result(self, future: Any) -> Any:
        with _explained(self.address):
            for attempt in count():  # The wait grows, so that a slow transfer can finish.
                try:
                    result = future.result(timeout=1 + attempt)
                    break
                except TimeoutError:
                    self.threads()
        future.release()  # Left to its finaliser, this would swallow a Ctrl-C that came meanwhile.
        return result


@contextmanager
def _explained(address: str) -> Iterator[None]:
    """Turn a cluster's failures into messages."""
    try:
        yield
    except ImportError as error:
        raise DataError(f"The cluster at {address} lacks {error.name}. {_SAME_INSTALL}") from error
    except distributed.KilledWorker as error:
        raise DataError(
            f"One job ended several workers of {address}, most likely for lack of memory. "
            "Give the workers more, or fewer threads each."
        ) from error
    except (OSError, CancelledError, distributed.client.ClosedClientError) as error:
        raise DataError(
            f"The connection to the scheduler at {address} was lost. Start it, and run again."
        ) from error


@contextmanager
def connect(address: str, shared: object) -> Iterator[Cluster]:
    """Connect to a scheduler, and give `shared` to its workers until the block ends."""
    settings = {"distributed.admin.large-graph-warning-threshold": "1TB"}
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL)  # It logs tracebacks for failures that are explained here.
    try:
        with dask.config.set(settings), _client(address) as client:
            cluster = Cluster(client, address, f"calibrant-{uuid.uuid4().hex}")
            try:
                with _explained(address):
                    cluster.threads()
                    client.register_plugin(_Release(client.id, cluster.name), name=cluster.name)
                    client.register_plugin(_Shared(shared), name=cluster.name)
                yield cluster
            finally:
                if client.status == "running":
                    with suppress(OSError, ValueError):  # It may be gone, or never have arrived.
                        client.unregister_worker_plugin(cluster.name)
    finally:
        logger.setLevel(level)


def _client(address: str) -> Any:
    try:
        # With no address Dask would start a cluster of its own.
        if not address.strip():
            raise ValueError("the address is empty")
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, RuntimeError) as error:
        raise DataError(
            f"No Dask scheduler answers at '{address}'. Start one with: dask scheduler, and give "
            "its address as tcp://HOST:PORT. Without a scheduler the work runs on this computer."
        ) from error


def _job_in(job: Callable[[Problem], Result], problem: Problem, workspace: Workspace) -> Result:
    return job(replace(problem, workspace=workspace))


def _search_in(
    search: Callable[[Problem], SearchResult], problem: Problem, workspace: Workspace
) -> SearchResult:
    return _with_workspace(_job_in(search, problem, workspace), _EMPTY)


def _with_workspace(found: SearchResult, workspace: Workspace) -> SearchResult:
    return replace(found, problem=replace(found.problem, workspace=workspace))


class _Remote(Workspace):
    """A workspace whose jobs run on a cluster that holds its spectra."""

    def __init__(self, values: Array, axis: Array, cluster: Cluster) -> None:
        super().__init__(values, axis)
        self.cluster = cluster

    def run(
        self, jobs: Sequence[Callable[[Problem], Result]], problem: Problem, label: str
    ) -> list[Result]:
        bare = replace(problem, workspace=_EMPTY)
        done = self.cluster.results(partial(_job_in, job, bare) for job in jobs)
        return [next(done) for _ in (track(jobs, label) if label else jobs)]


def search_on(
    address: str, problems: Sequence[Problem], searches: Sequence[Callable[[Problem], SearchResult]]
) -> list[SearchResult]:
    """Return the result of each search on its problem; the problems share one workspace.

    Many targets are distributed whole. With few, their candidates are, and the choice is made here.
    """
    workspace, pairs = problems[0].workspace, list(zip(searches, problems, strict=True))
    with connect(address, workspace) as cluster:
        if len(pairs) >= min(max(cluster.threads(), 2), 3):
            done = cluster.results(
                partial(_search_in, search, replace(problem, workspace=_EMPTY))
                for search, problem in pairs
            )
        else:
            remote = _Remote(workspace.values, workspace.axis, cluster)
            done = (_job_in(search, problem, remote) for search, problem in pairs)
        return [_with_workspace(next(done), workspace) for _ in track(pairs, "Targets")]
