"""Freeze what this release saves: `python -m tests.releases.freeze`, once, when it is released.

The archive holds files of every kind, commands that use them, and the tables that those gave.
"""

import json
import shlex
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

from calibrant.cli.main import main
from calibrant.version import VERSION
from tests.releases.work_folder import fill_work_folder

QUICK = "train.csv --target fat --single --families"
CHAINS = (
    "despike+splice:1160+align+baseline+smooth:5+normalise",
    "absorbance+bin:2+emsc:1+centre+scale",
    "msc+vip:3+relevance",
    "detrend+interval:3:4",
    "linear-wavelengths",
)
MODELS = {
    "default": "build train.csv --target fat --target protein --units %",
    "classes": "build train.csv --target grade",
    "streamed": "build train.csv --target fat --stream",
    "mlr": f"build {QUICK} mlr --wavelengths 1127,1160,1184",
    "interference": f"build {QUICK} pls --interference moist.csv --range 1104-1212",
    **{
        family: f"build {QUICK} {family} --preprocess snv"
        for family in ("pcr", "ridge", "stepwise", "transform", "kernel", "gp", "local", "network")
    },
    **{f"steps{n}": f"build {QUICK} pls --preprocess {chain}" for n, chain in enumerate(CHAINS)},
    "updated": "update pcr/model.json train.csv new.csv",
    "transferred": "transfer ridge/model.json --primary new.csv --secondary finer.csv --method pds",
    "corrected": "monitor pcr/model.json biased.csv --date date --correct",
}
METHODS = {
    "nitrate": "",
    "batch": "--rules ich-m10 --weights 1/x^2",
    "elisa": "--shape 4pl --weights 1/y^2",
}


def run(line):
    done = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert done.exit_code in (0, 3), f"{line}: {done.stderr}"
    return done


def table_of(line):
    """Return the CSV text that a command prints, or that `curve` writes."""
    if not line.startswith("curve"):
        return run(line).stdout
    with tempfile.TemporaryDirectory() as folder:
        run(f"{line} --out {shlex.quote(str(Path(folder, 'out')))}")
        return Path(folder, "out", "results.csv").read_text(encoding="utf-8-sig")


def scans(name, count, seed, gain=1.0, bias=0.0, step=3):
    rng, axis = np.random.default_rng(seed), np.arange(1100, 1220, step)
    bands = np.exp(-(((axis - np.array([[1130], [1185], [1160]])) / 14) ** 2))
    grades = np.arange(count) % 3
    amounts = np.column_stack([6 + 4 * grades + rng.normal(size=count), rng.uniform(5, 15, count)])
    values = 0.1 + np.column_stack([amounts, np.full(count, 60)]) @ bands / 100
    values = gain * (values - 0.2 * values**2) + rng.normal(0, 2e-4, values.shape)
    fat, protein = (amounts + rng.normal(bias, 0.1, amounts.shape)).T
    ids = pd.Index([f"{name}{number:02}" for number in range(count)], name="sample")
    known = {"fat": fat, "protein": protein, "grade": np.array(["lean", "usual", "rich"])[grades]}
    return pd.DataFrame(known | dict(zip(axis, values.T, strict=True)), ids).round(5)


def write_inputs():
    scans("T", 60, 0).to_csv("train.csv")
    scans("N", 15, 1).to_csv("new.csv")
    scans("N", 15, 1, gain=1.05, step=1).to_csv("finer.csv")
    dates = pd.date_range("2026-03-01", periods=30)
    scans("C", 30, 2, bias=1).assign(date=dates).to_csv("biased.csv")
    spectra = scans("U", 8, 3).iloc[:, 3:]
    moist = pd.concat([spectra, spectra + np.linspace(0, 0.1, spectra.shape[1]) ** 2])
    moist.to_csv("moist.csv")
    spectra.iloc[0, 9] += 0.05  # So that flags are recorded too.
    spectra.iloc[1] *= 1.5
    spectra.to_csv("unknown.csv")
    run("example curve --out tables")


def save_files():
    """Save every kind of file, and return the commands that use them."""
    uses = []
    for name, line in MODELS.items():
        run(f"{line} --out {name}")
        data = "finer.csv" if name == "transferred" else "unknown.csv"
        uses.append(f"predict {name}/model.json {data} --details")
    run("library train.csv --label grade --out library")
    uses.append("identify library/library.json unknown.csv")
    for name, options in METHODS.items():
        run(f"curve tables/{name}.csv {options} --out {name}")
        uses.append(f"curve tables/{name}.csv --method {name}/method.toml")
        uses.append(f"curve tables/{name}.csv --curves {name}/curves.json")
    return uses


def freeze(archive):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_inputs()
        answers = {line: table_of(line) for line in save_files()}
        record = {"answers": answers, "pages": fill_work_folder(Path("work").resolve())}
        needed = {word for line in answers for word in line.split()}
        for path in list(Path().rglob("*.*")):
            if path.parts[0] != "work" and path.as_posix() not in needed:
                path.unlink()
        Path("record.json").write_text(json.dumps(record, indent=1), encoding="utf-8")
        shutil.make_archive(str(archive.with_suffix("")), "zip")


if __name__ == "__main__":
    if (path := Path(__file__).resolve().with_name(f"{VERSION}.zip")).exists():
        raise SystemExit(f"{path.name} is frozen. A release's files are never made again.")
    freeze(path)
