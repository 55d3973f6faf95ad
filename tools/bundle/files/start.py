"""What "Start Calibrant" runs: open the page, and serve it unless that is being done already."""

import ctypes
import hashlib
import os
import sys
import webbrowser
from pathlib import Path

import click
from filelock import FileLock, Timeout

from calibrant.cli.main import main
from calibrant.cli.serve import MOST_MEGABYTES, WORKER
from calibrant.errors import DataError

_DOCUMENTS, _LOCAL_APPLICATION_DATA, _CREATE = 0x05, 0x1C, 0x8000


def _known_folder(number):
    """Ask Windows, since a folder may be translated, or moved to OneDrive or to a server."""
    path = ctypes.create_unicode_buffer(260)
    if ctypes.windll.shell32.SHGetFolderPathW(None, number | _CREATE, None, 0, path):
        raise DataError("Windows cannot reach your own folders. Connect their drive, if any.")
    return Path(path.value)


def _open_page(work):
    # The address holds the page's key, so it stays out of the work folder, which may be shared.
    name = hashlib.sha256(os.fsencode(os.path.normcase(work.resolve()))).hexdigest()[:16]
    (notes := _known_folder(_LOCAL_APPLICATION_DATA) / "Calibrant" / name).mkdir(
        parents=True, exist_ok=True
    )
    starting, serving = (
        FileLock(notes / lock, thread_local=False) for lock in ("starting", "serving")
    )
    starting.acquire()  # A second start waits here until the first has its address.
    try:
        serving.acquire(timeout=0)
    except Timeout:
        webbrowser.open((notes / "address").read_text())
        return

    def show(address):
        (notes / "address").write_text(address)
        starting.release()
        click.echo("Keep this window open while you work. Closing it stops Calibrant.")
        webbrowser.open(address)

    from calibrant.web.server import serve

    serve(main, WORKER, work, port=0, show=show, most_megabytes=MOST_MEGABYTES)


@click.command()
@click.option("--work", type=Path, help='By default "Calibrant work" in Documents.')
def start(work):
    try:
        _open_page(work or _known_folder(_DOCUMENTS) / "Calibrant work")
    except (DataError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    start(prog_name="Start Calibrant", windows_expand_args=False)
