"""What goes into the bundle, and where."""

import io
import shutil
import sys
import tempfile
import zipfile
from importlib import metadata, resources
from pathlib import Path

from tools import CACHE, call
from tools.bundle import licences
from tools.packages import VERSION, install_native_python, install_python, install_wheels, uv

_FILES = Path(__file__).with_name("files")
_PYTHON = f"python{VERSION.replace('.', '')}"
_UNUSED_PACKAGES = ("tk", "vcomp14")
_UNUSED_IN_PYTHON = (
    *("api-ms-win-*", "vcamp*", "vccorlib*"),
    *("_test*", "_ctypes_test*", "xx*", "_tkinter*"),
    "_wmi*",  # Optional in `platform`, which is quicker without it.
)
_UNUSED_IN_LIBRARY = shutil.ignore_patterns(
    *("__pycache__", "site-packages", "test", "ensurepip", "venv", "pydoc_data"),
    *("idlelib", "tkinter", "turtle*"),
)
_UNUSED_IN_WHEELS = shutil.ignore_patterns(
    *("__pycache__", "test", "tests", "conftest.py", "bin", "Scripts", "include", ".lock", "*.whl"),
    *("*.pyi", "*.pyx", "*.pxd", "*.pxi", "*.c", "*.cc", "*.cpp", "*.h", "*.lib", "*.a"),
    *("*.dist-info", "calibrant"),  # These are copied by other rules.
)


def _say(step):
    print(step, file=sys.stderr)


def _copy_interpreter(records, source, target):
    """Put python.exe and all its libraries in one folder, and return the packages they are of."""
    target.mkdir(parents=True)
    used = []
    for record in records:
        files = [
            file
            for file in map(Path, record.files)
            if (file.suffix in (".dll", ".pyd") or file == Path("python.exe"))
            and not any(map(file.match, _UNUSED_IN_PYTHON))
        ]
        if files and record.name.normalized not in _UNUSED_PACKAGES:
            used.append(record)
            for file in files:
                shutil.copyfile(source / file, target / file.name)
    # With this file, Python heeds no environment variable, registry key or user's packages.
    (target / f"{_PYTHON}._pth").write_text(f"{_PYTHON}.zip\n.\npackages\n")
    return used


def _copy_wheels(source, target):
    shutil.copytree(source, target, ignore=_UNUSED_IN_WHEELS)
    for file in source.glob("*.dist-info/METADATA"):  # Some packages look up their own version.
        (target / file.parent.name).mkdir()
        shutil.copy(file, target / file.parent.name)


def _compile(python, folder, *options):
    # A zip file does not keep times exactly, so byte code must not depend on them.
    always = ["-q", "-j0", "--invalidation-mode=unchecked-hash", "-s", folder]
    call(python, "-I", "-W", "ignore", "-m", "compileall", *always, *options, folder)


def _replace_by_byte_code(python, folder):
    """Halve the number of files, by which Windows' time to unpack them goes."""
    _compile(python, folder, "-b")
    for file in list(folder.rglob("*.py")):
        file.unlink()


def _zip(folder, file, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file, "w", compression, strict_timestamps=False) as archive:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            archive.write(path, path.relative_to(folder))


def _command():
    """Return calibrant.exe, made as pip makes it, but naming Python by a relative path."""
    with zipfile.ZipFile(script := io.BytesIO(), "w") as archive:
        archive.writestr("__main__.py", "from calibrant.cli.main import main\nmain()\n")
    launcher = resources.files("distlib").joinpath("t64.exe").read_bytes()
    return launcher + b"#!<launcher_dir>\\..\\python\\python.exe\n" + script.getvalue()


def _write_text(path, text, encoding="utf-8"):
    path.write_text(text, encoding=encoding, newline="\r\n")


def _assemble(scratch):
    bundle, conda, wheels, library = (scratch / name for name in ("zip", "conda", "wheels", "Lib"))
    python, packages = bundle / "python", bundle / "python" / "packages"

    _say("Fetching Python and the libraries")
    records = _copy_interpreter(install_python(conda), conda, python)
    uv("build", "--wheel", "--out-dir", scratch)
    (wheel,) = scratch.glob("*.whl")
    install_wheels(wheels, "--only-binary", ":all:", f"calibrant[onnx] @ {wheel.as_uri()}")
    _copy_wheels(wheels, packages)
    shutil.copytree(conda / "Lib", library, ignore=_UNUSED_IN_LIBRARY)

    _say("Compiling")
    compiler = install_native_python(scratch / "native")
    _replace_by_byte_code(compiler, library)
    _zip(library, python / f"{_PYTHON}.zip")
    _replace_by_byte_code(compiler, packages)
    # Calibrant keeps its source, which a laboratory may have to audit.
    _compile(compiler, shutil.copytree(wheels / "calibrant", packages / "calibrant"))

    shutil.copy(_FILES / "start.py", python)
    for name in ("Start Calibrant.cmd", "Read me.txt"):
        _write_text(bundle / name, (_FILES / name).read_text("ascii"))
    (bundle / "command").mkdir()
    (bundle / "command" / "calibrant.exe").write_bytes(_command())
    held = [*metadata.distributions(path=[str(wheels)]), metadata.distribution("distlib")]
    _write_text(bundle / "Licences.txt", licences.text(records, held), "utf-8-sig")
    return bundle


def write_bundle(path):
    for folder in (CACHE, path.parent):
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        bundle = _assemble(Path(scratch))
        _say("Packing")
        _zip(bundle, unfinished := path.with_suffix(".part"), zipfile.ZIP_DEFLATED)
    unfinished.replace(path)
