"""Ctrl-C, sent to real processes at moments when they are known to be at work."""

import os
import signal
import subprocess
import sys
from zipfile import ZipFile

import numpy as np
import pytest

import calibrant
from tests.large_sets import header, spectra, write_csv

WINDOWS = os.name == "nt"

# The command, but the named function first says that it was reached, and then never ends.
HELD = """
import ctypes, os, signal, sys
from importlib import import_module
from calibrant.cli.main import main

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background shell ignores it.
module, _, name = sys.argv[1].partition(":")
owner = import_module("calibrant." + module)
*path, name = name.split(".")
for part in path:
    owner = getattr(owner, part)
original, mode = getattr(owner, name), sys.argv[2]

def reached(*arguments, **options):
    result = original(*arguments, **options)
    if mode == "once":
        setattr(owner, name, original)
    print("reached", file=sys.stderr, flush=True)
    if os.name == "nt" and os.environ["SIGNAL"] == "SIGINT":
        ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
        os.kill(0, signal.CTRL_C_EVENT)  # Windows sends the key only to a whole console.
    elif os.name == "nt":
        signal.raise_signal(signal.SIGBREAK)  # Wine's console has no Ctrl+Break.
    while mode == "held":
        pass
    return result

setattr(owner, name, reached)
main(sys.argv[3:], "calibrant")
"""


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, model_file, examples):
    folder, data = tmp_path_factory.mktemp("inputs"), spectra(2500)
    pixels = data.values.astype("<f4").tobytes()
    with (folder / "cube.img").open("wb") as file:
        file.writelines([pixels] * 100)
    (folder / "cube.hdr").write_text(header((100, 2500, 40), interleave="bip"))
    small = data.take(range(60))
    kinds = calibrant.Spectra(
        values=small.values + np.arange(60)[:, None] % 2 * small.axis / 1000,
        axis=small.axis,
        ids=small.ids,
        labels={"kind": ("one", "two") * 30},
    )
    calibrant.build_library(kinds, "kind").library.save(folder / "library.json")
    with ZipFile(folder / "scans.zip", "w") as archive:
        archive.write(write_csv(folder / "small.csv", small), "small.csv")
    return {
        "zip": folder / "scans.zip",
        "model": model_file,
        "library": folder / "library.json",
        "cube": folder / "cube.hdr",
        "long": write_csv(folder / "long.csv", data),
        "medium": write_csv(folder / "medium.csv", data.take(range(500))),
        "small": folder / "small.csv",
        "batch": examples / "curve" / "batch.csv",
    }


SAVING, WRITING = "report.page:Page.save held", "io.output:write_csv held"
CASES = {
    "build, searching": "search.sweep:engine_trial once build medium --target a --out out",
    "build, saving": f"{SAVING} build small --target a --families pls --out out",
    "streamed build": "kernels.moments:FoldMoments.add held build long --target a --stream "
    "--preprocess raw --out out",
    "predict to a file": f"{WRITING} predict model long --out out.csv",
    "predict to the screen": f"{WRITING} predict model long",
    "predict to a workbook": "io.output:SheetWriter held predict model small --out out.xlsx",
    "maps, predicting": "tasks.predict.maps:_layers once predict model cube --maps out",
    "maps, saving": "io.raster:Raster.save held predict model cube --maps out",
    "identify": f"{WRITING} identify library long --out out.csv",
    "convert": f"{WRITING} convert long --out out.csv",
    "a zip file": "io.archives:unpack held convert zip --out out.csv",
    "curve": f"{SAVING} curve batch --out out",
}


def interrupt(case, inputs, tmp_path, sent=signal.SIGINT):
    words = case.split()
    arguments = [*words[:3], *(inputs.get(word, word) for word in words[3:])]
    (scratch := tmp_path / "scratch").mkdir()
    with subprocess.Popen(
        [sys.executable, "-c", HELD, *arguments],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(scratch), "SIGNAL": sent.name},
        creationflags=subprocess.CREATE_NO_WINDOW if WINDOWS else 0,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert any("reached" in line for line in process.stderr)
            if not WINDOWS:
                process.send_signal(sent)
            printed, said = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode not in (0, 2, 3), said
    assert "Traceback" not in said
    assert printed == ""
    assert list(tmp_path.rglob("*")) == [scratch]


@pytest.mark.parametrize("case", CASES)
def test_ctrl_c_leaves_no_traceback_and_no_file(inputs, tmp_path, case):
    interrupt(CASES[case], inputs, tmp_path)


@pytest.mark.parametrize("case", ["predict to a workbook", "a zip file", "curve"])
def test_a_terminated_command_leaves_no_file(inputs, tmp_path, case):
    interrupt(CASES[case], inputs, tmp_path, signal.SIGBREAK if WINDOWS else signal.SIGTERM)


def test_ctrl_c_while_a_cluster_works(inputs, tmp_path):
    pytest.importorskip("distributed")
    from tests.search.nodes import Nodes

    with Nodes() as nodes:
        nodes.workers(1)
        command = f"predict model cube --maps out --scheduler {nodes.address}"
        interrupt(f"search.cluster:Cluster._result held {command}", inputs, tmp_path)
