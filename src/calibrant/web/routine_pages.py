"""The addresses of the routine screen, on which each scan gets a large pass, fail or doubt."""

import asyncio
import io
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from calibrant.errors import DataError
from calibrant.io.output import write_csv
from calibrant.tasks.predict.judges import ClassJudge, MaterialJudge, NumberJudge
from calibrant.tasks.predict.log import passed_over_beside
from calibrant.web.contents import JUDGING_KINDS, contents
from calibrant.web.messages import worded
from calibrant.web.next_steps import COMPARE_WITH_LABORATORY
from calibrant.web.pages import Pages, see
from calibrant.web.routine_form import RoutineForm
from calibrant.web.routine_setup import RoutineSetup, current_setup, earlier_setups, keep_setup
from calibrant.web.routine_station import ScreenState, Station
from calibrant.web.uploads import Posted, Upload, received

_LONGEST_WAIT = 1.0
"""Seconds after which the screen gets an answer without news, to know that the server is there."""
_LOOK_SECONDS = 0.02
_BLOCK_BYTES = 1 << 20
_NEXT_STEPS: dict[type, dict[str, tuple[str, str]]] = {
    NumberJudge: {
        "monitor": ("Monitor the model with these scans", "model"),
        "compare": (COMPARE_WITH_LABORATORY, ""),
    },
    ClassJudge: {"validate": ("Validate the model with these scans", "models")},
    MaterialJudge: {"identify": ("See where failed scans depart", "library")},
}
"""By task: the button's words, and the field that takes the model or the library."""


def _start_of(path: Path, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        for done in range(0, size, _BLOCK_BYTES):
            yield file.read(min(_BLOCK_BYTES, size - done))


class RoutinePages:
    def __init__(self, pages: Pages, most_bytes: int) -> None:
        self._pages, self._root, self._most_bytes = pages, pages.store.root, most_bytes
        self._station: Station | None = None
        self._failure = ""
        """Why the saved settings could not be taken up."""
        self._changing, self._resumed = threading.Lock(), threading.Event()

    @property
    def routes(self) -> list[Route]:
        return [
            Route("/routine", self._screen),
            Route("/routine/state", self._state),
            Route("/routine/scans", self._receive_scans, methods=["POST"]),
            Route("/routine/settings", self._show_settings),
            Route("/routine/settings", self._receive_settings, methods=["POST"]),
            Route("/routine/end", self._end, methods=["POST"]),
            Route("/routine/logs/{log}/{name}", self._download),
            Route("/routine/next/{task}", self._next_step, methods=["POST"]),
        ]

    def resume(self) -> None:
        """Take up the saved settings, so that the folder is watched though no page is open."""
        try:
            if setup := current_setup(self._root):
                self._start(setup)
        except (DataError, OSError) as error:
            self._failure = f"The routine could not go on. {self._pages.store.plain(str(error))}"
        finally:
            self._resumed.set()

    def close(self) -> None:
        station, self._station = self._station, None
        self._pages.store.in_routine = ""
        if station:
            station.close()

    def _start(self, setup: RoutineSetup) -> None:
        if not (thing := self._pages.catalogue().get(setup.thing)):
            raise DataError(f"{setup.name} is no longer in the work folder. Choose another.")
        watcher = setup.watcher(self._root, thing.kind, self._worded)
        with self._changing:
            if self._station and self._station.log_path == setup.log_in(self._root):
                self.close()  # Its lock is needed. Any other goes on until this one has started.
            station = Station(setup, watcher, self._root)
            self.close()
            self._station, self._failure = station, ""
            self._pages.store.in_routine = setup.thing

    def _at_work(self) -> Station | None:
        self._resumed.wait()
        return self._station

    def _worded(self, message: str) -> str:
        return worded(self._pages.task("predict"), self._pages.store, message)

    def _view(self, station: Station, state: ScreenState) -> dict[str, Any]:
        age = time.monotonic() - state.announcement.made if state.announcement else None
        return {
            "station": station,
            "state": state,
            "age": age,
            "listed": list(station.listed),
            "passed_over": passed_over_beside(station.log_path).exists(),
            "steps": _NEXT_STEPS[type(station.watcher.judge)],
            "worded": self._worded,
        }

    def _screen(self, _: Request) -> Response:
        if not (station := self._at_work()):
            return see("/routine/settings")
        catalogue = self._pages.catalogue()
        return self._pages.render(
            "routine.html",
            here="routine",
            catalogue=catalogue,
            thing=catalogue.get(station.setup.thing),
            most_bytes=self._most_bytes,
            **self._view(station, station.state),
        )

    def _parts(self, station: Station, state: ScreenState) -> Response:
        return self._pages.render("routine_state.html", **self._view(station, state))

    async def _state(self, request: Request) -> Response:
        """Answer as soon as the screen differs from the version that the page has `seen`."""
        asked, deadline = request.query_params, time.monotonic() + _LONGEST_WAIT
        while time.monotonic() < deadline:
            if self._resumed.is_set():
                station = self._station
                if not station or station.setup.started.isoformat() != asked.get("started"):
                    return Response(status_code=205)  # The page is to be loaded again.
                if (state := station.state).version != asked.get("seen"):
                    return await run_in_threadpool(self._parts, station, state)
            await asyncio.sleep(_LOOK_SECONDS)
        return Response(status_code=204)

    async def _receive_scans(self, request: Request) -> Response:
        async with received(request, self._most_bytes) as posted:
            station = await run_in_threadpool(self._at_work)
            # A page that was left open may still show other settings.
            started = dict(posted.texts).get("started")
            if not station or station.setup.started.isoformat() != started:
                raise HTTPException(409, "The settings have changed. Drop the scan again.")
            if not (files := posted.files.get("scans")):
                raise HTTPException(422, "There are no files in that.")
            await run_in_threadpool(station.drop, files)
        return Response(status_code=204)

    def _form(self, texts: dict[str, str]) -> RoutineForm:
        return RoutineForm(texts, self._pages.catalogue(), self._pages.task("predict"))

    def _settings_page(self, form: RoutineForm) -> Response:
        return self._pages.render(
            "routine_settings.html",
            422 if form.errors else 200,
            "routine",
            form=form,
            station=self._station,
            failure=self._failure,
            worded=self._worded,
            logs=[each for each in form.earlier if each.log_in(self._root).exists()],
        )

    def _show_settings(self, request: Request) -> Response:
        station = self._at_work()
        texts = dict(request.query_params) or ({"thing": station.setup.thing} if station else {})
        return self._settings_page(self._form(texts))

    async def _receive_settings(self, request: Request) -> Response:
        async with received(request, self._most_bytes) as posted:
            return await run_in_threadpool(self._apply, posted)

    def _added(self, files: Sequence[Upload]) -> str:
        """Keep an uploaded model or library, and return its path."""
        store, faults = self._pages.store, []
        for kind in JUDGING_KINDS:
            key = store.add(kind, files[:1])
            try:
                contents(kind, store.root / key)
            except DataError as error:
                store.delete(key)
                faults.append(store.plain(str(error)))
            else:
                return key
        raise DataError(faults[0])

    def _apply(self, posted: Posted) -> Response:
        self._at_work()
        form = self._form(texts := dict(posted.texts))
        try:
            if files := posted.files.get("upload"):
                return see(f"/routine/settings?{urlencode(texts | {'thing': self._added(files)})}")
            # Limits that were typed for one model are never applied to another.
            if texts.get("shown") == texts.get("thing") and (setup := form.setup()):
                self._start(setup)
                keep_setup(self._root, setup)
                return see("/routine")
        except DataError as error:
            form.errors["thing"] = self._worded(str(error))
        return self._settings_page(form)

    def _end(self, _: Request) -> Response:
        self._at_work()
        with self._changing:
            self.close()
            keep_setup(self._root, None)
        self._failure = ""
        return see("/routine/settings")

    def _whole_rows(self, path: Path) -> int:
        """Return the size of a log at a moment when no row is half written."""
        with self._station.writing if self._station else self._changing:
            return path.stat().st_size

    def _download(self, request: Request) -> Response:
        logs = (each.log_in(self._root) for each in earlier_setups(self._root))
        offered = (path for log in logs for path in (log, passed_over_beside(log)))
        wanted = request.path_params["log"], request.path_params["name"]
        path = next((path for path in offered if path.parts[-2:] == wanted), None)
        if not (path and path.exists()):
            raise HTTPException(404)
        return StreamingResponse(
            _start_of(path, self._whole_rows(path)),
            media_type="text/csv",
            headers={"content-disposition": f'attachment; filename="{path.name}"'},
        )

    def _next_step(self, request: Request) -> Response:
        """Open a task on a copy of the log as it is now, since what a run used must not change."""
        station, task, store = self._at_work(), request.path_params["task"], self._pages.store
        step = station and _NEXT_STEPS[type(station.watcher.judge)].get(task)
        if not (station and step and station.log_path.exists()):
            raise HTTPException(404)
        if field := step[1]:
            with station.log_path.open("rb") as log:
                copy = Upload("routine log.csv", log, 0, self._whole_rows(station.log_path))
                values = {field: station.setup.thing, "data": store.add("spectra", [copy])}
        else:
            rows = station.logged_rows()
            table = {name: [row[name] for row in rows] for name in rows[0] if name != "file"}
            write_csv([table], text := io.StringIO())
            results = Upload.of_text("routine results.csv", text.getvalue())
            values = {"table": store.add("table", [results])}
        return see(f"/tasks/{task}?{urlencode(values)}")
