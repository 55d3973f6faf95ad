"""Fetching a Windows Python from conda-forge, and Windows wheels from PyPI, on any system."""

import asyncio
import sys

import rattler

from tools import CACHE, call

VERSION = "3.13"
"""Before 3.13, Dask waits for Windows' coarse clock, and under Wine waits for ever."""


def install_python(folder, platform="win-64"):
    """Install Python, and return the records of its packages."""

    async def install():
        wanted = [f"python {VERSION}.* *_cp{VERSION.replace('.', '')}"]  # Not free-threaded.
        found = [] if platform == "win-64" else rattler.VirtualPackage.detect()
        records = await rattler.solve(
            ["conda-forge"], wanted, platforms=[platform, "noarch"], virtual_packages=found
        )
        await rattler.install(
            records, folder, CACHE / "conda", platform=rattler.Subdir(platform), show_progress=False
        )

    asyncio.run(install())
    return [
        rattler.PrefixRecord.from_path(path) for path in sorted(folder.glob("conda-meta/*.json"))
    ]


def install_native_python(folder):
    """Return a Python of the same version that runs on this computer."""
    install_python(folder, str(rattler.Subdir.current()))
    return folder / ("python.exe" if sys.platform == "win32" else "bin/python")


def uv(*arguments):
    call(sys.executable, "-m", "uv", "--quiet", *arguments)


def install_wheels(folder, *wanted, version=VERSION):
    # Unlike pip, uv chooses dependencies by the system that they are for.
    system = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", version]
    uv("pip", "install", "--target", folder, *system, *wanted)
