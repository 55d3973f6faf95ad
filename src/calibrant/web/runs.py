"""Runs: each is one command in a child process, and one folder under runs/."""

import json
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from msgspec.structs import replace

from calibrant.errors import DataError
from calibrant.frozen import Record
from calibrant.io.document import Format
from calibrant.io.replacing import remove_leftovers
from calibrant.version import VERSION
from calibrant.web.store import moment, names_in_folder, new_folder

MOST_AT_ONCE = 3


class Run(Record, frozen=True, kw_only=True):
    """What was asked on the page, and how it ended."""

    id: str
    task: str
    subject: str
    """Tells the run from others of its task: its target and its file."""
    started: datetime
    values: dict[str, list[str]]
    """The form, by the names of the command's parameters."""
    arguments: list[str]
    """The command, without its --out."""
    state: Literal["running", "done", "refused", "cancelled", "interrupted", "crashed"] = "running"
    failed: bool = False
    """It is done, and its verdict is a failure."""
    message: str = ""
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0
    version: str = "0.2.0"
    """Of Calibrant. Only release 0.2.0 wrote format 1."""
    names: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)
    """What its inputs were called at the time, by their paths."""

    @property
    def when(self) -> str:
        return moment(self.started)


FORMAT = Format("run", 2, Run)
_RENAMED = {"others": "columns", "repeat": "repeats"}
"""Fields that runs saved by release 0.2.0 hold under other names."""


@lru_cache(maxsize=20_000)
def _record(path: Path, _stamp: tuple[int, int]) -> Run:
    """Every page needs all the records, so each is read once for each time and size of its file."""
    run = FORMAT.load(path)
    values = {_RENAMED.get(name, name): texts for name, texts in run.values.items()}
    return replace(run, id=path.parent.name, values=values)


@dataclass
class Job:
    """A run that has not ended."""

    progress: tuple[str, int, int] = ("Waiting for earlier runs", 0, 0)
    process: "subprocess.Popen[str] | None" = None
    stopped: str | None = None
    ended: threading.Event = field(default_factory=threading.Event)


class Runs:
    """Starts, follows, ends and remembers runs."""

    def __init__(self, root: Path, worker: Sequence[str]) -> None:
        self._root, self._worker = root, worker
        self.jobs: dict[str, Job] = {}
        self._lock, self._turns = threading.Lock(), threading.Condition()
        self._working = 0
        self._spare: subprocess.Popen[str] | None = None
        self._closed = False

    def _spawn(self) -> "subprocess.Popen[str]":
        pipe = subprocess.PIPE
        return subprocess.Popen(self._worker, stdin=pipe, stdout=pipe, text=True)

    def prepare(self) -> None:
        """Start the next run's process now, so that its imports cost that run nothing."""
        with self._lock:
            if not (self._spare or self._closed):
                self._spare = self._spawn()

    def results(self, run: Run) -> Path:
        return self._root.joinpath("runs", run.id, "results")

    def files(self, run: Run) -> list[str]:
        """Return the names of a run's results; none if their folder is gone."""
        try:
            return names_in_folder(self.results(run))
        except OSError:
            return []

    def start(self, task: str, outputs: Sequence[str], **asked: Any) -> Run:
        """Start a run. `outputs` are its last arguments, with {} for its folder of results."""
        folder = new_folder(self._root / "runs", task)
        now = datetime.now().astimezone()
        run = Run(id=folder.name, task=task, started=now, version=VERSION, **asked)
        FORMAT.save(run, folder / "run.json")
        job = self.jobs[run.id] = Job()
        arguments = [*run.arguments, *(text.format(f"runs/{run.id}/results") for text in outputs)]
        threading.Thread(target=self._follow, args=(run, job, arguments)).start()
        return run

    def _execute(self, job: Job, arguments: list[str], temporary: str) -> dict[str, Any]:
        with self._lock:
            if job.stopped:
                return {}
            spare, self._spare = self._spare, None
            process = job.process = spare if spare and spare.poll() is None else self._spawn()
        job.progress, result = ("Working", 0, 0), {}
        # A process that is ended or dies breaks its pipe, perhaps in the middle of a line.
        with suppress(OSError, json.JSONDecodeError), process:
            assert process.stdout
            request = {"folder": str(self._root), "temporary": temporary, "arguments": arguments}
            print(json.dumps(request), file=process.stdin, flush=True)
            for message in map(json.loads, process.stdout):
                if "progress" not in message:
                    result = message | {"warnings": tuple(message["warnings"])}
                    process.kill()  # All is written; tidying the interpreter would only cost time.
                    break
                job.progress = tuple(message["progress"])
        return result

    @contextmanager
    def _turn(self, job: Job) -> Iterator[None]:
        """Wait until few enough runs are working, or until this one is stopped."""
        with self._turns:
            self._turns.wait_for(lambda: job.stopped or self._working < MOST_AT_ONCE)
            self._working += 1
        try:
            yield
        finally:
            with self._turns:
                self._working -= 1
                self._turns.notify_all()

    def _follow(self, run: Run, job: Job, arguments: list[str]) -> None:
        try:
            # A process that is ended cannot remove its temporary files, such as an unpacked zip.
            scratch = TemporaryDirectory(prefix="calibrant-", ignore_cleanup_errors=True)
            with scratch as temporary, self._turn(job):
                start = time.perf_counter()
                result = self._execute(job, arguments, temporary)
            result = result or {"state": job.stopped or "crashed"}
            if result["state"] != "done":
                remove_leftovers(self.results(run).parent)
            ended = replace(run, **result, seconds=time.perf_counter() - start)
            FORMAT.save(ended, self.results(run).with_name("run.json"))
        finally:
            del self.jobs[run.id]
            job.ended.set()
        self.prepare()

    def stop(self, run_id: str, state: str = "cancelled") -> None:
        """End a run if it is still going."""
        if job := self.jobs.get(run_id):
            with self._lock:
                job.stopped = state
                if job.process:
                    job.process.kill()
            with self._turns:
                self._turns.notify_all()

    def wait(self, run_id: str, seconds: float) -> Job | None:
        """Wait a while for a run to end, and return its job if it has not."""
        job = self.jobs.get(run_id)
        return job if job and not job.ended.wait(seconds) else None

    def close(self) -> None:
        """End every process."""
        with self._lock:
            self._closed = True
            if self._spare:
                with self._spare:
                    self._spare.kill()
        for run_id in list(self.jobs):
            self.stop(run_id, "interrupted")
        for run_id in list(self.jobs):
            self.wait(run_id, 5)

    def get(self, run_id: str) -> Run | None:
        """Return a run; None if there is none of that name, or its record is unreadable."""
        live = run_id in self.jobs  # Before reading: the run may end meanwhile.
        if not run_id.replace("-", "").isalnum():
            return None
        try:
            status = (path := self._root.joinpath("runs", run_id, "run.json")).stat()
            run = _record(path, (status.st_mtime_ns, status.st_size))
        except (DataError, OSError):
            return None
        return replace(run, state="interrupted") if run.state == "running" and not live else run

    def all(self) -> list[Run]:
        """Return the runs, newest first."""
        runs = filter(None, (self.get(folder.name) for folder in self._root.glob("runs/*")))
        return sorted(runs, key=lambda run: run.started, reverse=True)

    def summary(self, run: Run) -> dict[str, Any]:
        """Return a run's summary.json, which is empty where there is none to read."""
        try:
            return dict(json.loads((self.results(run) / "summary.json").read_bytes()))
        except (OSError, ValueError):
            return {}

    def delete(self, run: Run) -> None:
        try:
            if (results := self.results(run)).exists():
                # Windows refuses this while a file is open, so a run is never half deleted.
                results.rename(results.with_name("deleted"))
            shutil.rmtree(results.parent)
        except OSError as error:
            raise DataError(
                f"Cannot delete this run: {error.strerror}. "
                "Close its files if they are open in another program, and try again."
            ) from error
