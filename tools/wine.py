"""Running Windows programs on Linux. As a program, it runs the tests on a Windows Python."""

import os
import subprocess
import sys
from pathlib import Path

from tools import CACHE, ROOT, program

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
"""Python under Wine fails on standard streams that are files."""
_START = """# Wine 8 crashes on these calls, and Python has other ways to do the same.
import _winapi, sys
sys.modules["_wmi"] = None
vars(_winapi).pop("CopyFile2", None)
"""


class Wine:
    """One simulated Windows computer, kept in a folder."""

    def __init__(self, folder):
        self.program = program("to run Windows programs", "wine64", "wine")
        self.disk = folder / "drive_c"
        self.environment = os.environ | {
            "WINEPREFIX": str(folder),
            # NumPy needs Microsoft's own C library, which lies beside python.exe.
            # Without Wine's debugger, a crash ends the run and does not wait for ever.
            "WINEDLLOVERRIDES": "ucrtbase=native,builtin;winedbg.exe=",
            "WINEDEBUG": "-all",
            "OPENBLAS_NUM_THREADS": "1",
        }
        folder.mkdir(parents=True, exist_ok=True)
        if not (library := self.disk / "windows" / "system32" / "bcryptprimitives.dll").exists():
            self.run("winecfg", "/v", "win10").check_returncode()
        if not library.exists():
            # Packages written in Rust get random numbers from it. Wine 8 has an older name.
            linker = program("or Wine 9 or newer", "x86_64-w64-mingw32-ld")
            exports = folder / "random.def"
            exports.write_text("EXPORTS ProcessPrng=advapi32.SystemFunction036\n")
            subprocess.check_call([linker, exports, "--dll", "--entry=0", f"--output={library}"])

    def start(self, *command, cwd=ROOT):
        text = {"encoding": "utf-8", "errors": "replace"}
        command = [self.program, *command]
        return subprocess.Popen(command, cwd=cwd, env=self.environment, **PIPES, **text)

    def run(self, *command, cwd=ROOT):
        with self.start(*command, cwd=cwd) as process:
            said, _ = process.communicate(timeout=600)
        return subprocess.CompletedProcess(command, process.returncode, said)

    def stop(self):
        """End every program of this computer."""
        server = program("to end Windows programs", "wineserver")
        for option in ("--kill", "--wait"):
            subprocess.call([server, option], env=self.environment)


def _run_tests(arguments):
    from tools.packages import install_python, install_wheels

    wine = Wine(CACHE / "wine")
    if given := os.environ.get("WINDOWS_PYTHON"):
        python = Path(given).resolve()
    elif not (python := CACHE / "python" / "python.exe").exists():
        install_python(python.parent)
    version = wine.run(python, "-V").stdout.split()[-1].rpartition(".")[0]
    packages = CACHE / f"packages-{version}"
    install_wheels(packages, "--requirement", "pyproject.toml", "--extra", "test", version=version)
    (packages / "sitecustomize.py").write_text(_START)
    path = ";".join(f"Z:{folder}".replace("/", "\\") for folder in (ROOT / "src", packages))
    # With no byte code written, each process would compile SciPy again.
    wine.environment.update(PYTHONPATH=path, PYTHONUNBUFFERED="1", PYTHONDONTWRITEBYTECODE="")
    with wine.start(python, "-m", "pytest", *arguments) as tests:
        while text := tests.stdout.buffer.read1():
            sys.stdout.buffer.write(text)
            sys.stdout.flush()
    return tests.returncode


if __name__ == "__main__":
    sys.exit(_run_tests(sys.argv[1:]))
