"""Set up a private environment in .venv, and run something in it. Needs only Python 3.11+.

python3 dev.py example        build a calibration of fat in meat, into results/tecator
python3 dev.py serve          open the web page
python3 dev.py test [ARGS]    run the tests
python3 dev.py windows [ARGS] run the tests on a Windows Python, under Wine
python3 dev.py bundle         make a zip for Windows that needs no Python; --check tries it
python3 dev.py lint           run ruff, mypy and the check of the layers
python3 dev.py benchmark NAME run one of benchmarks/
python3 dev.py reference      rewrite docs/reference.md from the docstrings
python3 dev.py run ARGS       run any calibrant command
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
MEAT = ROOT / "src" / "calibrant" / "examples" / "tecator"


def call(program, *arguments, cwd=ROOT):
    """Run a program of the private environment."""
    if status := subprocess.call([PROGRAMS / program, *arguments], cwd=cwd):
        sys.exit(status)


def install(extras=""):
    """Install the project, unless these extras are already in for this pyproject.toml."""
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()[:12]
    stamp = ENVIRONMENT / f"installed-{extras.replace(',', '-')}-{digest}"
    if stamp.exists():
        return
    print("Installing into .venv; this takes a minute or two, once.", file=sys.stderr)
    if not (ENVIRONMENT / "pyvenv.cfg").exists():
        venv.create(ENVIRONMENT, with_pip=True)
    call("python", "-m", "pip", "install", "--quiet", "-e", f".[{extras}]" if extras else ".")
    stamp.touch()


def main(task="", *arguments):
    if task == "example":
        install()
        data = [MEAT / "train.csv", "--validation", MEAT / "test.csv", "--signal", "absorbance"]
        out = ["--out", Path("results", "tecator"), "--force"]
        call("calibrant", "build", *data, "--target", "fat", "--units", "%", *out, *arguments)
    elif task in ("serve", "run"):
        install()
        call("calibrant", *(["serve"] if task == "serve" else []), *arguments, cwd=None)
    elif task == "test":
        install("test")
        # Each core runs its own tests, so BLAS need not share them out.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        call("python", "-m", "pytest", "-n", "auto", "--dist", "loadfile", *arguments)
    elif task == "windows":
        install("windows")
        call("python", "-m", "tools.wine", *arguments)
    elif task == "bundle":
        install("windows,test" if "--check" in arguments else "windows")
        call("python", "-m", "tools.bundle", *arguments)
    elif task == "lint":
        install("test,lint")
        call("ruff", "check", ".")
        call("ruff", "format", "--check", ".")
        call("mypy")
        call("lint-imports")
    elif task == "reference":
        install()
        call("python", Path("docs", "write_reference.py"))
    elif task == "benchmark" and arguments:
        install("benchmark")
        call("python", "-m", f"benchmarks.{arguments[0]}", *arguments[1:])
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before any install can check it)
        sys.exit("Calibrant needs Python 3.11 or newer.")
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
