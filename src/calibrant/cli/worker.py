"""Runs one command for the web page, in a process that the page can end.

It starts before it is needed, reads {"folder", "temporary", "arguments"} as one line of JSON, and
answers with lines of JSON: progress, then the result.
"""

import gc
import io
import json
import os
import re
import signal
import sys
import tempfile
import traceback
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from typing import Any

import click

import calibrant
from calibrant import progress
from calibrant.cli.main import COMMANDS, hold_back_garbage_collection, main
from calibrant.report.page import templates

_LOADED_AHEAD = ("calibrant.io.files", "rich.table", "scipy.special", "xlsxwriter")


def _execute(arguments: list[str]) -> dict[str, Any]:
    try:
        main.main(arguments, "calibrant", standalone_mode=False)
    except click.ClickException as error:
        return {"state": "refused", "message": error.format_message()}
    except SystemExit:
        return {"state": "done", "failed": True}
    except Exception:
        return {"state": "crashed", "message": traceback.format_exc()}
    return {"state": "done"}


def _load_ahead() -> None:
    """Do now what any command would begin with, while the user is still filling in the form."""
    for name in dir(calibrant):
        getattr(calibrant, name)
    for name in COMMANDS:
        main.get_command(click.Context(main), name)
    for module in _LOADED_AHEAD:
        import_module(module)
    for name in ("report.html", "blocks.html", "style.css"):
        templates().get_template(name)
    gc.freeze()


def _work() -> None:
    # Ctrl+C is for the server, which ends its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    hold_back_garbage_collection()
    _load_ahead()
    if not (line := sys.stdin.readline()):
        return
    job, channel, said = json.loads(line), sys.stdout, io.StringIO()

    def send(message: dict[str, Any]) -> None:
        print(json.dumps(message), file=channel, flush=True)

    os.chdir(job["folder"])
    tempfile.tempdir = job["temporary"]
    with (
        redirect_stdout(io.StringIO()),
        redirect_stderr(said),
        progress.listening(lambda *stage: send({"progress": stage})),
    ):
        result = _execute(job["arguments"])
    send(result | {"warnings": re.findall(r"^Warning: (.+)", said.getvalue(), re.MULTILINE)})


if __name__ == "__main__":
    _work()
