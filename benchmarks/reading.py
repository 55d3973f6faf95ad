"""Reading and writing simulated spectra, beside pandas and NumPy.

`python -m benchmarks.reading [SECTION ...]`, of text, formats, folders, tables, instruments,
writing, commands and memory.
"""

import csv
import shutil
import sys
import tempfile
from functools import partial
from io import TextIOWrapper
from itertools import product
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import openreadout
import pandas as pd
from arro3.core import Array, DataType, Table
from arro3.io import write_parquet

import calibrant
from benchmarks.timing import (
    CALIBRANT,
    best_time,
    mixtures,
    peak_megabytes,
    print_header,
    print_row,
    process_peak,
    process_time,
)

SIZES = ((100, 100), (200, 700), (2000, 700))
DIALECTS = {
    "plain": {},
    "semicolons": {"sep": ";", "decimal": ",", "lineterminator": "\r\n"},
    "quoted text": {"quoting": csv.QUOTE_NONNUMERIC},
    "all quoted": {"quoting": csv.QUOTE_ALL, "lineterminator": "\r\n"},
}
FIGURES = ("Calibrant, ms", "peer, ms", "ratio", "Calibrant, MB", "peer, MB")


def wide_csv(path, n, p):
    values = mixtures(min(n, 500), p)[0]
    rows = [",".join(f"{v:.6f}" for v in row) for row in values]
    with path.open("w") as file:
        print("sample", *range(1100, 1100 + 2 * p, 2), sep=",", file=file)
        file.writelines(f"S{i},{rows[i % len(rows)]}\n" for i in range(n))
    return path


def compare(label, ours, theirs, traced=True):
    rounds = [(best_time(ours, 0.15, 1), best_time(theirs, 0.15, 1)) for _ in range(3)]
    own, other = np.min(rounds, axis=0).tolist()
    memory = map(peak_megabytes, (ours, theirs)) if traced else ("", "")
    print_row(label, own * 1e3, other * 1e3, other / own, *memory)


def by_pandas(path, **options):
    return pd.read_csv(path, index_col=0, **options).to_numpy()


def laboratory_frame(n, p):
    """Return ids, a label, a date and a reference value, and then `p` channels."""
    chance, values = np.random.default_rng(n), mixtures(min(n, 500), p)[0].round(5)
    described = {
        "Sample": [f"Sample {row}" for row in range(n)],
        "Variety": chance.choice(["Durum", "Soft red", "Spelt, hulled"], n),
        "Date": [f"{1 + row % 28:02}.03.2024" for row in range(n)],
        "Protein": chance.normal(12, 2, n).round(2),
    }
    channels = pd.DataFrame(values[np.arange(n) % 500], columns=range(900, 900 + 2 * p, 2))
    return pd.concat([pd.DataFrame(described), channels], axis=1)


def saved(frame, path, dialect):
    """Write a frame, and return the call by which pandas, told the dialect, reads it."""
    frame.to_csv(path, index=False, **DIALECTS[dialect])
    told = {key: value for key, value in DIALECTS[dialect].items() if key in ("sep", "decimal")}
    return partial(pd.read_csv, path, **told)


def text(folder):
    print_header("CSV, beside pandas", *FIGURES)
    for n, p in (*SIZES, (500, 4000), (10_000, 700), (20_000, 5), (2000, 18), (100_000, 18)):
        path = wide_csv(folder / "wide.csv", n, p)
        compare(f"{n} x {p}", partial(calibrant.read, path), partial(by_pandas, path))
    for (n, p), dialect in product([(300, 700), (3000, 125), (20_000, 18)], DIALECTS):
        theirs = saved(laboratory_frame(n, p), path, dialect)
        compare(f"{n} x {p}, labels, {dialect}", partial(calibrant.read, path), theirs, False)


def formats(folder):
    print_header("Beside pandas (for XLSX with calamine)", *FIGURES)
    for n, p in SIZES:
        path, book = wide_csv(folder / "wide.csv", n, p), folder / "a.xlsx"
        pd.read_csv(path, index_col=0).T.to_csv(columns := folder / "a.csv", index_label="nm")
        compare(
            f"CSV by columns, {n} x {p}",
            partial(calibrant.read, columns),
            partial(by_pandas, columns),
        )
        calibrant.convert(path).save(book)
        compare(
            f"XLSX, {n} x {p}",
            partial(calibrant.read, book),
            partial(pd.read_excel, book, engine="calamine"),
            traced=False,  # Most of it is held by compiled code; see `memory`.
        )


def scans(folder, count):
    texts = [
        "nm,absorbance\n" + "".join(f"{1100 + 2 * c},{v:.6f}\n" for c, v in enumerate(row))
        for row in mixtures(50, 700)[0]
    ]
    folder.mkdir()
    for number in range(count):
        (folder / f"s{number}.csv").write_text(texts[number % 50])
    return folder


def folders(folder):
    def by_numpy(path):
        return np.array([np.loadtxt(f, delimiter=",", skiprows=1)[:, 1] for f in path.iterdir()])

    def unzipped(path):
        with ZipFile(path) as archive:
            files = (TextIOWrapper(archive.open(name)) for name in archive.namelist())
            return np.array([np.loadtxt(f, delimiter=",", skiprows=1)[:, 1] for f in files])

    print_header("Two-column files of 700 points, beside numpy.loadtxt", *FIGURES)
    for count in (20, 200, 2000):
        path = scans(folder / str(count), count)
        compare(count, partial(calibrant.read, path), partial(by_numpy, path))
        packed = shutil.make_archive(path, "zip", path)
        compare(f"{count}, zipped", partial(calibrant.read, packed), partial(unzipped, packed))
    one = path / "s0.csv"
    compare("1, beside pandas", partial(calibrant.read, one), partial(by_pandas, one))


def tables(folder):
    def columns(path):
        table = calibrant.read_table(path)
        return [
            (table.numbers_and_text if h in ("x", "y") else table.text)(h) for h in table.header
        ]

    print_header("Tables of standards, every column taken, beside pandas", *FIGURES)
    cases = [(rows, "plain") for rows in (20, 200, 2000, 20_000, 200_000)]
    for rows, dialect in [*cases, *product((200, 20_000), list(DIALECTS)[1:])]:
        chance, x = np.random.default_rng(rows), 1.0 + np.arange(rows) % 10
        y = (x * chance.normal(1, 0.01, rows)).round(5)
        frame = pd.DataFrame({"sample": [f"S{row}" for row in range(rows)], "x": x, "y": y})
        if dialect != "plain":
            frame["Compound"] = chance.choice(["Atrazine", "2,4-D", "Diuron"], rows)
            frame["x"] = frame["x"].where(x < 7)  # The unknowns.
        theirs = saved(frame, path := folder / "a.csv", dialect)
        compare(f"{rows}, {dialect}", partial(columns, path), theirs, rows < 200_000)
    frame["y"] = frame["y"].astype(object).where(chance.random(rows) > 0.05, "n.d.")
    theirs = saved(frame, path, "plain")
    compare(f"{rows}, with n.d.", partial(columns, path), theirs)


def instruments(folder):
    from scipy.io import loadmat, savemat

    def by_openreadout(path):
        return np.array([openreadout.File(str(file)).read_trace(0) for file in path.iterdir()])

    print_header("Instrument files, beside openreadout and scipy.io.loadmat", *FIGURES)
    head = "##TITLE=s\n##JCAMP-DX=4.24\n##XUNITS=1/CM\n##YUNITS=ABSORBANCE\n##XFACTOR=1\n"
    head += "##YFACTOR=1\n##FIRSTX=1000\n##LASTX=1699\n##NPOINTS=700\n##XYDATA=(X++(Y..Y))\n"
    for count in (20, 200):
        (path := folder / str(count)).mkdir()
        for number, values in enumerate(mixtures(count, 700)[0].round(5)):
            rows = np.column_stack([range(1000, 1700, 7), values.reshape(-1, 7)])
            with (path / f"s{number}.jdx").open("w") as file:
                np.savetxt(file, rows, "%.5f", header=head[:-1], footer="##END=", comments="")
        theirs = partial(by_openreadout, path)
        compare(f"{count} JCAMP-DX files", partial(calibrant.read, path), theirs, False)
    for n, p in SIZES[1:]:
        savemat(path := folder / "a.mat", {"X": mixtures(n, p)[0], "nm": 1100.0 + np.arange(p)})
        compare(f"MATLAB, {n} x {p}", partial(calibrant.read, path), partial(loadmat, path))


def writing(folder):
    print_header("Writing, beside pandas", *FIGURES)
    for ending, sizes in (("csv", SIZES), ("xlsx", SIZES[:2])):
        for n, p in sizes:
            table = calibrant.convert(wide_csv(folder / "wide.csv", n, p))
            frame, path = table.to_frame(), folder / f"a.{ending}"
            save = frame.to_csv if ending == "csv" else frame.to_excel
            compare(
                f"{ending.upper()}, {n} x {p}",
                partial(table.save, path),
                partial(save, path, index=False),
                traced=n < 2000,  # Tracing millions of texts takes minutes; see `commands`.
            )


def commands(folder):
    print_header("convert, whole process, beside a pandas script", *FIGURES)
    script = "import sys, pandas; pandas.read_csv(sys.argv[1]).to_csv(sys.stdout, index=False)"
    for n, p in SIZES:
        path = wide_csv(folder / "wide.csv", n, p)
        both = (*CALIBRANT, "convert", path), (sys.executable, "-c", script, path)
        own, other = (process_time(*command) for command in both)
        memory = (process_peak(*command)[1] for command in both)
        print_row(f"{n} x {p}", own * 1e3, other * 1e3, other / own, *memory)


def memory(folder):
    path = wide_csv(folder / "wide.csv", 20_000, 700)
    columns = calibrant.convert(path).columns()
    arrays = {"sample": Array(columns.pop("sample"), DataType.string())}
    arrays |= {name: Array.from_numpy(column.copy()) for name, column in columns.items()}
    write_parquet(Table.from_pydict(arrays), folder / "a.parquet", max_row_group_size=2000)
    calibrant.convert(wide_csv(folder / "some.csv", 2000, 700)).save(folder / "a.xlsx")
    scans(folder / "scans", 20_000)
    print_header("20000 x 700 (112 MB as an array), whole process", "s", "peak MB")
    for label, code in {
        "Imports alone": "calibrant.read",
        "read": "calibrant.read('wide.csv')",
        "read_chunks": "sum(map(len, calibrant.read_chunks('wide.csv')))",
        "convert": "calibrant.convert('wide.csv').save('out.csv')",
        "read, 20000 files": "calibrant.read('scans')",
        "read, Parquet": "calibrant.read('a.parquet')",
        "pandas": "import pandas; pandas.read_csv('wide.csv', index_col=0).to_numpy()",
        "read, a tenth as XLSX": "calibrant.read('a.xlsx')",
        "pandas, a tenth as XLSX": "import pandas; pandas.read_excel('a.xlsx', engine='calamine')",
    }.items():
        start = f"import os, calibrant; os.chdir({str(folder)!r})"
        print_row(label, *process_peak(sys.executable, "-c", f"{start}\n{code}"))


if __name__ == "__main__":
    for section in (text, formats, folders, tables, instruments, writing, commands, memory):
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                section(Path(scratch))
            print()
