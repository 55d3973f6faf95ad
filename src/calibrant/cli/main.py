"""The `calibrant` command. A task's subcommand is derived from its declaration."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module, util
from typing import Any, NoReturn

import click

from calibrant import progress, tasks
from calibrant.cli import windows
from calibrant.errors import DataError, DataWarning
from calibrant.version import VERSION

COMMANDS = (*tasks.COMMANDS, "example", "serve")


class _BadInput(click.ClickException):
    exit_code = 2


@contextmanager
def _progress_bar() -> Iterator[None]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("")

    def show(label: str, done: int, total: int) -> None:
        bar.update(task, description=escape(label), completed=done, total=total)
        (bar.start if done < total else bar.stop)()

    try:
        with progress.listening(show):
            yield
    finally:
        bar.stop()


class _Terminated(KeyboardInterrupt):
    """The system asks the command to end. It tidies up as after Ctrl+C."""


def _terminate(number: int, _: object) -> None:
    raise _Terminated(number)


def _exit_now(signal_number: int | None = None) -> NoReturn:
    atexit._run_exitfuncs()  # They remove temporary folders, such as that of an unpacked zip file.
    if signal_number and os.name != "nt":  # There the status would be 3, as for a failed verdict.
        signal.signal(signal_number, signal.SIG_DFL)
        signal.raise_signal(signal_number)
    os._exit(1)


@contextmanager
def _stopping_at_once() -> Iterator[None]:
    """When stopped, remove scratch files, but do not wait for running array jobs."""
    handled = [
        number
        for name, number in signal.Signals.__members__.items()
        if name in ("SIGTERM", "SIGHUP", "SIGBREAK")
        and signal.getsignal(number) == signal.SIG_DFL  # Not under nohup, for example.
        and threading.current_thread() is threading.main_thread()
    ]
    for number in handled:
        signal.signal(number, _terminate)
    try:
        yield
    except _Terminated as stop:
        _exit_now(stop.args[0])
    except KeyboardInterrupt:
        if any(thread.name.startswith(progress.JOB_THREADS) for thread in threading.enumerate()):
            click.echo("\nAborted!", err=True)
            _exit_now()
        raise
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def hold_back_garbage_collection() -> None:
    """In a process that runs one command, modules are not worth searching for garbage."""
    gc.set_threshold(100_000)


def _defer_unused_imports() -> None:
    """SciPy imports every part of NumPy. These two are slow, so they load only if they are used."""
    for name in ("numpy.f2py", "numpy.testing"):
        if name not in sys.modules and (spec := util.find_spec(name)) and spec.loader:
            spec.loader = util.LazyLoader(spec.loader)
            module = sys.modules[name] = util.module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(sys.modules["numpy"], name.removeprefix("numpy."), module)


class _Commands(click.Group):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Run as a process of its own."""
        hold_back_garbage_collection()
        if os.name == "nt" and not arguments:
            options.setdefault("args", list(windows.arguments(sys.argv[1:])))
        try:
            return super().__call__(*arguments, **options)
        finally:
            gc.freeze()  # Python would search them several times more as it exits.

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in tasks.COMMANDS:
            from calibrant.cli.derive import TaskCommand
            from calibrant.tasks.declaration import command_of

            command = TaskCommand(cmd_name, command_of(cmd_name))
            ctx.meta["options"] = command.options
            return command
        return import_module(f"calibrant.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        # These bring NumPy, which loads faster once `__call__` has held back garbage collection.
        from calibrant.cli.results import FORCE
        from calibrant.options import naming_options, with_flags

        _defer_unused_imports()
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Whatever the locale, as in files.
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")

        def worded(message: object) -> str:
            return with_flags(str(message), ctx.meta.get("options", {"force": FORCE}))

        with (
            _stopping_at_once(),
            warnings.catch_warnings(),
            _progress_bar(),
            naming_options(worded),
        ):
            warnings.simplefilter("default", DataWarning)
            warnings.showwarning = lambda text, *_, **__: click.echo(
                f"Warning: {worded(text)}", err=True
            )
            try:
                return super().invoke(ctx)
            except DataError as error:
                raise _BadInput(worded(error)) from error
            except BrokenPipeError:  # As after `| head`, which click ends quietly.
                raise
            except OSError as error:
                raise _BadInput(
                    f"Cannot use {error.filename or 'a file'}: {error.strerror or error}. "
                    "Check the name, your right to use it, and the free space."
                ) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="calibrant")
def main() -> None:
    """From standards or spectra to a calibration that a chemist can sign.

    Exit status: 0 done, 2 bad input, 3 the verdict is a failure.

    \b
    Example:
      calibrant example tecator --out demo
    """
