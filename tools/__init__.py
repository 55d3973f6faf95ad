"""The larger jobs of dev.py, which runs them in its private environment."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path.home() / ".cache" / "calibrant-windows"
"""Outside the project, because Wine's folder holds a link to the whole disk."""


def call(*command):
    if status := subprocess.call(command, cwd=ROOT):
        sys.exit(status)


def program(purpose, *names):
    """Return the first of these programs that is on PATH."""
    for name in names:
        if found := shutil.which(name):
            return found
    sys.exit(f"Install {' or '.join(names)}, {purpose}.")
