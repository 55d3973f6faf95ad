"""`calibrant serve`."""

import sys
from pathlib import Path

import click

# -P keeps the current folder off the module path.
WORKER = (sys.executable, "-P", "-m", "calibrant.cli.worker")
MOST_MEGABYTES = 1000


@click.command("serve")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="By default a free one."
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option(
    "--work",
    type=click.Path(file_okay=False, path_type=Path),
    default="calibrant-work",
    show_default=True,
    metavar="DIR",
    help="Where files and runs are kept.",
)
@click.option(
    "--max-upload",
    type=click.IntRange(1),
    default=MOST_MEGABYTES,
    show_default=True,
    metavar="MB",
    help="The most that one upload may hold.",
)
def command(port: int, no_browser: bool, work: Path, max_upload: int) -> None:
    """Open Calibrant as a page in your browser.

    The page works offline, and only this computer can reach it. Stop it with Ctrl+C; the runs
    are still there the next time.

    \b
    Example:
      calibrant serve --work calibrations
    """
    import webbrowser

    from calibrant.cli.main import main
    from calibrant.web.server import serve

    show = None if no_browser else webbrowser.open
    serve(main, WORKER, work, port=port, show=show, most_megabytes=max_upload)
