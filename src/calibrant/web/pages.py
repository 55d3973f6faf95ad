"""What the page's handlers share: the work folder, the tasks and the templates."""

from functools import cache
from typing import Any
from urllib.parse import quote

import click
from jinja2 import ChoiceLoader, PackageLoader
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, RedirectResponse, Response

from calibrant.report.page import Verdict, templates
from calibrant.web.catalogue import Catalogue, Thing
from calibrant.web.fields import MENU, TASKS, Task, bind
from calibrant.web.next_steps import NextSteps
from calibrant.web.runs import Run, Runs
from calibrant.web.store import Store, moment
from calibrant.web.view import verdict_in


def see(address: str) -> Response:
    return RedirectResponse(address, 303)


def address_of(thing: Thing, action: str = "things") -> str:
    return f"/{action}/{quote(thing.key)}"


class Pages:
    """Handlers that are not `async` run on a thread, so a long read holds up no other request."""

    def __init__(self, commands: click.Group, store: Store, runs: Runs) -> None:
        self.store, self.runs = store, runs
        self._bound = cache(lambda name: bind(TASKS[name], commands))
        loaders = [PackageLoader("calibrant.web"), PackageLoader("calibrant.report")]
        self.templates = templates().overlay(loader=ChoiceLoader(loaders))

    def load_ahead(self) -> None:
        """Compile the templates now, or the first form and the first result would wait for that."""
        for name in ("task.html", "run.html", "refine.html", "blocks.html", "lists.html"):
            self.templates.get_template(name)
        templates().get_template("blocks.html")  # Previews are drawn with the reports' own.

    def render(self, template: str, code: int = 200, here: str = "", **context: Any) -> Response:
        context |= {"menu": MENU, "tasks": TASKS, "verdict_of": self.verdict}
        context |= {"address_of": address_of, "moment": moment}
        page = self.templates.get_template(template)
        return HTMLResponse(page.render(code=code, here=here, **context), code)

    def task(self, name: str) -> Task:
        if name not in TASKS:
            raise HTTPException(404)
        return self._bound(name)

    def catalogue(self) -> Catalogue:
        return Catalogue(self.store, self.runs)

    def next_steps(self, catalogue: Catalogue) -> NextSteps:
        return NextSteps(catalogue, self.task)

    def verdict(self, run: Run) -> Verdict | None:
        if run.state != "done":
            return None
        task = self.task(run.task)
        return verdict_in(self.runs.results(run), task.command, task.table)
