"""The zip for Windows, as a chemist uses it. `dev.py bundle --check` runs these, under Wine."""

import io
import json
import os
import shutil
import time
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import calibrant
from calibrant.tasks.declaration import TECATOR
from tests.io.test_instruments import jcamp
from tests.web.client import Client, headline, held
from tools import CACHE, ROOT
from tools.wine import Wine

BUNDLE = os.environ.get("CALIBRANT_BUNDLE")
pytestmark = pytest.mark.skipif(not BUNDLE, reason="run by `dev.py bundle --check`")

PLACE = "Zoë & 李 (lab 2)/Calibrant!"
DOCUMENTS = "OneDrive - Labor/Dokumente für Zoë"
LAUNCHER = "Start Calibrant.cmd"
_REGISTRY = r"""Windows Registry Editor Version 5.00

[HKEY_CURRENT_USER\Software\Microsoft\Windows\CurrentVersion\Explorer\User Shell Folders]
"Personal"="C:\\test\\{}"

[HKEY_CLASSES_ROOT\http\shell\open\command]
@="\"C:\\test\\{}\\python\\python.exe\" C:\\test\\browser.py \"%1\""

[-HKEY_CLASSES_ROOT\http\shell\open\ddeexec]
"""
_BROWSER = "import os, sys; open(f'C:/test/{os.urandom(8).hex()}.url', 'w').write(sys.argv[1])"
_LOAD_EVERYTHING = """
import ctypes, importlib, json, logging, pathlib, pkgutil, sys, warnings
import calibrant
logging.disable()
warnings.simplefilter("ignore")
for module in pkgutil.walk_packages(calibrant.__path__, "calibrant."):
    if not module.name.startswith(("calibrant.sklearn", "calibrant.search.cluster")):
        importlib.import_module(module.name)
import h5py, onnx, pandas, scipy.linalg
for library in pathlib.Path(sys.prefix).rglob("*.pyd"):
    ctypes.CDLL(str(library))
print(json.dumps([float(calibrant.read(path).values.sum()) for path in sys.argv[1:]]))
"""


def listing(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def wine():
    """A computer that is offline, whose Documents are moved, and which has another Python."""
    assert len(Path("/proc/net/route").read_text().splitlines()) <= 1, "There is a network."
    wine = Wine(CACHE / "wine-bundle")
    shutil.rmtree(disk := wine.disk / "test", ignore_errors=True)
    (disk / DOCUMENTS).mkdir(parents=True)
    (disk / "other").mkdir()
    for name in ("numpy", "click", "sitecustomize"):
        (disk / "other" / f"{name}.py").write_text("raise SystemExit('The other Python was used.')")
    wine.environment.update(PYTHONPATH=r"C:\test\other", PYTHONHOME=r"C:\test\other")
    wine.environment.update(LC_ALL="C.UTF-8", BROWSER="", PYTHONDONTWRITEBYTECODE="")
    # Wine's own copies would hide a Visual C++ library that the bundle lacks.
    wine.environment["WINEDLLOVERRIDES"] += ";vcruntime140,vcruntime140_1,msvcp140,vcomp140=native"
    (disk / "browser.py").write_text(_BROWSER)
    folders = (folder.replace("/", r"\\") for folder in (DOCUMENTS, PLACE))
    (disk / "set.reg").write_text(_REGISTRY.format(*folders), "utf-16")
    try:
        wine.run("regedit", "/S", r"C:\test\set.reg").check_returncode()
        yield wine
    finally:
        wine.stop()
        shutil.rmtree(disk)


@pytest.fixture(scope="module")
def disk(wine):
    return wine.disk / "test"


@pytest.fixture(scope="module")
def unpacked(disk):
    """Also fails if anything was written there, since the place may be read-only."""
    shutil.unpack_archive(BUNDLE, folder := disk / PLACE)
    before = listing(folder)
    yield folder
    assert listing(folder) == before


def double_click(wine, folder, *arguments):
    command = ["cmd", "/c", LAUNCHER, *arguments]
    return wine.start(*command, cwd=folder)


def opened(disk, count):
    """Wait until the browser was asked for so many addresses, and return them."""
    deadline = time.monotonic() + 90
    while len(found := [text for file in disk.glob("*.url") if (text := file.read_text())]) < count:
        assert time.monotonic() < deadline, f"The browser was asked for only {found}."
        time.sleep(0.1)
    return found


def test_it_is_lean_and_its_paths_are_short():
    with zipfile.ZipFile(BUNDLE) as bundle:
        names, licences = bundle.namelist(), bundle.read("Licences.txt").decode()
    assert {name.partition("/")[0] for name in names} == {
        *(LAUNCHER, "Read me.txt", "Licences.txt", "command", "python")
    }
    assert max(map(len, names)) <= 110  # Of Windows' 259, the rest is for the user's folder.
    assert len({name.lower() for name in names}) == len(names) < 6000
    assert not [name for name in names if "/tests/" in name or "/_pytest/" in name]
    for work in ("python", "vc14_runtime", "openssl", "numpy", "openreadout", "calibrant"):
        assert f"=\r\n{work} " in licences


def test_the_launcher_opens_the_page_which_builds_the_example(wine, disk, unpacked, examples):
    with double_click(wine, unpacked) as first, double_click(wine, unpacked) as second:
        try:
            address, again = opened(disk, 2)
            assert again == address
            with Client(address) as client:
                form = held(client.fill("build", example=TECATOR))
                page = client.run("build", **form)
                assert "predict fat" in headline(page)
                summary = client.download(page, "summary.json").json()
                (run,) = (disk / DOCUMENTS / "Calibrant work" / "runs").iterdir()
                model = calibrant.load(run / "results" / "model.json")
                scans = examples / "tecator" / "test.csv"
                files = {"data": [("new.csv", scans.read_bytes())]}
                page = client.run("predict", files, model=f"runs/{run.name}/results/model.json")
                book = client.download(page, "predictions.xlsx").content
            assert {first.poll(), second.poll()} == {None, 0}
        finally:
            wine.stop()
            print(first.stdout.read(), second.stdout.read())
    assert "validation" in summary["targets"]["fat"]
    found = pd.read_excel(io.BytesIO(book), engine="openpyxl")["fat"]
    assert found.tolist() == pytest.approx(model.predict(scans)["fat"])
    assert np.sqrt(np.mean((found - pd.read_csv(scans)["fat"]) ** 2)) < 1


def test_every_library_loads_and_each_kind_of_file_is_read(wine, disk, unpacked):
    from arro3.core import Array, Table
    from arro3.io import write_parquet

    values = np.random.default_rng(0).random((3, 12))
    columns = {str(1000 + place): column for place, column in enumerate(values.T.copy())}
    (folder := disk / "files").mkdir()
    pd.DataFrame(columns).to_excel(folder / "a.xlsx", index=False)
    arrays = {name: Array.from_numpy(column) for name, column in columns.items()}
    write_parquet(Table.from_pydict(arrays), folder / "a.parquet")
    (folder / "a.jdx").write_text(jcamp("oil", "##XYDATA=(X++(Y..Y))\n1000ABCE"))
    savemat(folder / "a.mat", {"X": values})
    paths = [*folder.iterdir(), *(ROOT / "tests" / "io").glob("spectra.*")]
    if (real := ROOT.parent / "shared" / "data" / "formats").is_dir():
        cases = json.loads((real / "expected.json").read_text())
        left_out = ("jcamp/compound", "spc/m_xyxy")  # These need options.
        paths += [real / name for name in cases if not name.startswith(left_out)]
    with warnings.catch_warnings(action="ignore"):
        expected = [calibrant.read(path).values.sum() for path in paths]
    done = wine.run(unpacked / "python" / "python.exe", "-c", _LOAD_EVERYTHING, *paths)
    assert done.returncode == 0, done.stdout
    assert json.loads(done.stdout) == pytest.approx(expected, nan_ok=True)


def test_the_command_works_in_a_terminal(wine, disk, unpacked, model_file):
    command = unpacked / "command" / "calibrant.exe"
    for kind, name in (("python", "model.py"), ("onnx", "model.onnx")):
        done = wine.run(
            command, "export", f"Z:{model_file}", "--format", kind, "--out", name, cwd=disk
        )
        assert done.returncode == 0, done.stdout
        assert (disk / name).stat().st_size
    done = wine.run(command, "convert", "no such file.csv")
    assert (done.returncode, "no such file.csv" in done.stdout) == (2, True)


def test_inside_the_zip_file_the_launcher_says_what_to_do(wine, disk):
    with zipfile.ZipFile(BUNDLE) as bundle:  # Explorer unpacks only the file that was clicked.
        bundle.extract(LAUNCHER, disk / "Temp1_Calibrant.zip")
    said, _ = double_click(wine, disk / "Temp1_Calibrant.zip").communicate("\n", 60)
    assert "Extract All" in said
    assert "Press any key" in said


def test_a_failure_stays_on_the_screen(wine, disk, unpacked):
    (disk / "a-file").touch()
    said, _ = double_click(wine, unpacked, "--work", r"C:\test\a-file").communicate("\n", 120)
    assert r"Cannot keep work in C:\test\a-file" in said
    assert "Press any key" in said
    assert "Traceback" not in said
