"""The page's addresses, and what each answers."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

import click
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from calibrant.errors import DataError
from calibrant.io.output import write_table
from calibrant.web.catalogue import matches
from calibrant.web.fields import TASKS, Task
from calibrant.web.filling import Filling, opened
from calibrant.web.form import Form
from calibrant.web.guard import Guard
from calibrant.web.pages import Pages, see
from calibrant.web.routine_pages import RoutinePages
from calibrant.web.runs import Run, Runs
from calibrant.web.store import Store
from calibrant.web.thing_pages import ThingPages
from calibrant.web.uploads import MOST_FILES, Posted, received
from calibrant.web.view import View

_QUICK_SECONDS = 0.7
"""A run that ends within this time goes straight to its result, with no page of progress."""
_DOUBLE_CLICK_SECONDS = 2
_RECENT = 5


class Site:
    """The pages of tasks and of runs."""

    def __init__(
        self, commands: click.Group, store: Store, runs: Runs, most_megabytes: int
    ) -> None:
        self._store, self._runs, self._most_bytes = store, runs, most_megabytes * 10**6
        self._pages, self._starting = Pages(commands, store, runs), threading.Lock()
        self._page, self._task = self._pages.render, self._pages.task

    def application(self, port: int, token: str) -> Starlette:
        routine = RoutinePages(self._pages, self._most_bytes)

        @asynccontextmanager
        async def lifespan(_: Starlette) -> AsyncIterator[None]:
            self._runs.prepare()
            for work in (routine.resume, self._pages.load_ahead):
                threading.Thread(target=work, daemon=True).start()
            try:
                yield
            finally:
                routine.close()
                self._runs.close()

        routes = [
            Route("/", self._home),
            Route("/tasks/{task}", self._show_form),
            Route("/tasks/{task}", self._receive_form, methods=["POST"]),
            Route("/runs", self._history),
            Route("/runs/{run}", self._show_run),
            Route("/runs/{run}/progress", self._progress),
            Route("/runs/{run}/edit", self._edit),
            Route("/runs/{run}/cancel", self._cancel, methods=["POST"]),
            Route("/runs/{run}/delete", self._delete, methods=["GET", "POST"]),
            Route("/runs/{run}/files/{name}", self._download),
            Route("/runs/{run}/rows/{name}", self._show_rows),
            *ThingPages(self._pages).routes,
            *routine.routes,
            Route("/static/style.css", self._style),
            Mount("/static", StaticFiles(packages=[("calibrant.web", "static")])),
        ]
        return Starlette(
            routes=routes,
            middleware=[Middleware(Guard, port=port, token=token, refuse=self._refusal)],
            exception_handlers=dict.fromkeys(
                (HTTPException, DataError, Exception), self._error_page
            ),
            lifespan=lifespan,
            max_body_size=self._most_bytes,
        )

    def _refusal(self, code: int, text: str) -> Response:
        return self._page("refusal.html", code, text=text)

    def _error_page(self, _: Request, error: Exception) -> Response:
        match error:
            case HTTPException(status_code=404):
                return self._refusal(404, "There is nothing here. It may have been deleted.")
            case HTTPException():
                return self._refusal(error.status_code, error.detail)
            case DataError():
                return self._refusal(422, self._store.plain(str(error)))
        return self._refusal(500, "This is a fault in Calibrant. Go back, and try again.")

    def _style(self, _: Request) -> Response:
        style = self._pages.templates.get_template("style.css")
        return Response(style.render(), media_type="text/css")

    def _run(self, request: Request) -> Run:
        if run := self._runs.get(request.path_params["run"]):
            return run
        raise HTTPException(404)

    def _home(self, _: Request) -> Response:
        catalogue = self._pages.catalogue()
        runs = [run for run in catalogue.runs if run.task in TASKS][:_RECENT]
        things = list(filter(catalogue.is_in_use, catalogue.things))
        return self._page("home.html", here="home", runs=runs, things=things, catalogue=catalogue)

    def _words_of(self, run: Run) -> list[str]:
        verdict = self._pages.verdict(run)
        outcome = (verdict.status, verdict.headline) if verdict else (run.state,)
        return [TASKS[run.task].title, run.subject, run.when, *run.names.values(), *outcome]

    def _history(self, request: Request) -> Response:
        search = request.query_params.get("search", "")
        runs = [run for run in self._runs.all() if run.task in TASKS]
        if search:
            runs = [run for run in runs if matches(search, *self._words_of(run))]
        context: dict[str, Any] = {"runs": runs, "search": search, "folder": self._store.root}
        return self._page("history.html", here="runs", **context)

    def _form_page(self, form: Form) -> Response:
        form.suggest()
        query = urlencode(form.values, doseq=True)
        return self._page(
            "task.html",
            422 if form.errors else 200,
            form.task.name,
            form=form,
            address=f"/tasks/{form.task.name}" + f"?{query}" * bool(query),
            most_bytes=self._most_bytes,
            most_files=MOST_FILES,
        )

    def _show_form(self, request: Request) -> Response:
        task = self._task(request.path_params["task"])
        items = request.query_params.multi_items()
        return self._form_page(opened(task, items, self._pages.catalogue()))

    async def _receive_form(self, request: Request) -> Response:
        task = self._task(request.path_params["task"])
        async with received(request, self._most_bytes) as posted:
            return await run_in_threadpool(self._answer, task, posted)

    def _answer(self, task: Task, posted: Posted) -> Response:
        """Store a form's files and example, and run it if that was asked and there is no error."""
        form = Filling(task, self._store, self._runs, posted).form()
        if "run" not in dict(posted.texts) or not form.check():
            return self._form_page(form)
        run = self._started(form)
        self._runs.wait(run.id, _QUICK_SECONDS)
        return see(f"/runs/{run.id}")

    def _started(self, form: Form) -> Run:
        """Start a form's run, unless the same one is going or has only just been asked for."""
        task, arguments = form.task, form.arguments()
        with self._starting:
            now = datetime.now().astimezone()
            for run in self._runs.all():
                fresh = (now - run.started).total_seconds() < _DOUBLE_CLICK_SECONDS
                same = (run.task, run.arguments) == (task.name, arguments)
                if same and (run.state == "running" or (fresh and run.state != "cancelled")):
                    return run
            asked = {"subject": form.subject(), "values": form.values, "names": form.names}
            return self._runs.start(
                task.name, task.outputs(form.values), arguments=arguments, **asked
            )

    def _form_of(self, run: Run) -> Form:
        return Form(self._task(run.task), run.values, self._pages.catalogue())

    def _edit(self, request: Request) -> Response:
        return self._form_page(self._form_of(self._run(request)))

    def _show_run(self, request: Request) -> Response:
        run = self._run(request)
        task = self._task(run.task)
        if run.state == "refused":
            form = self._form_of(run)
            form.show_error(run.message)
            self._runs.delete(run)  # The form now holds all that there was of it.
            return self._form_page(form)
        catalogue = self._pages.catalogue()
        steps, view = self._pages.next_steps(catalogue).of_run(run), View(run, task, catalogue)
        context: dict[str, Any] = {
            "run": run,
            "task": task,
            "view": view,
            "catalogue": catalogue,
            "steps": steps,
        }
        return self._page("run.html", here=task.name, **context)

    def _progress(self, request: Request) -> Response:
        job = self._runs.wait(self._run(request).id, 0.25)
        return JSONResponse(job.progress if job else None)

    def _cancel(self, request: Request) -> Response:
        run = self._run(request)
        self._runs.stop(run.id)
        self._runs.wait(run.id, 5)
        return see(f"/runs/{run.id}")

    def _delete(self, request: Request) -> Response:
        run = self._run(request)
        if run.state == "running":
            raise HTTPException(409, "This run is still going. Cancel it first.")
        catalogue = self._pages.catalogue()
        if request.method == "POST":
            catalogue.delete_run(run)
            return see("/runs")
        context: dict[str, Any] = {
            "run": run,
            "going": catalogue.made_by(run),
            "back": f"/runs/{run.id}",
        }
        return self._page("delete.html", here="runs", catalogue=catalogue, **context)

    def _show_rows(self, request: Request) -> Response:
        run, name = self._run(request), request.path_params["name"]
        task = self._task(run.task)
        if not (long := View(run, task, self._pages.catalogue()).long_tables.get(name)):
            raise HTTPException(404)
        long = long.as_asked(request.query_params)
        return self._page("rows.html", here=task.name, run=run, task=task, long=long)

    def _download(self, request: Request) -> Response:
        run, name = self._run(request), request.path_params["name"]
        task = self._task(run.task)
        if name not in (view := View(run, task, self._pages.catalogue())).files:
            raise HTTPException(404)
        path = self._runs.results(run) / name
        if not path.exists():  # The workbook is written when it is first asked for.
            write_table(view.written(task.table), path)
        return FileResponse(path, filename=name)
