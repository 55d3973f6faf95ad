"""Reading simulated spectra, beside pandas. Sections: tables, large, folders, formats, commands."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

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
from calibrant import read
from calibrant.io.output import write_table
from calibrant.io.read import read_chunks


def wide_csv(path, n, p, separator=",", decimal="."):
    values = mixtures(min(n, 500), p)[0]
    rows = [separator.join(f"{v:.6f}" for v in row).replace(".", decimal) for row in values]
    with path.open("w") as file:
        print("sample", *range(1100, 1100 + 2 * p, 2), sep=separator, file=file)
        file.writelines(f"S{i}{separator}{rows[i % len(rows)]}\n" for i in range(n))
    return path


def compare(label, ours, theirs, *more):
    own, other = best_time(ours), best_time(theirs)
    print_row(label, own * 1e3, other * 1e3, other / own, *more)


def csv_row(folder, n, p, separator=",", decimal="."):
    path = wide_csv(folder / "wide.csv", n, p, separator, decimal)
    compare(
        f"{n} x {p}" + (", decimal commas" if decimal == "," else ""),
        lambda: read(path),
        lambda: pd.read_csv(path, sep=separator, decimal=decimal, index_col=0).to_numpy(),
        peak_megabytes(lambda: read(path)) * 1e6 / (8 * n * p) if n < 10_000 else "",
    )
    return path


def tables(folder):
    print_header("CSV", "read, ms", "pandas, ms", "ratio", "peak memory / array")
    for n, p in ((100, 100), (200, 700), (2000, 700), (500, 4000)):
        csv_row(folder, n, p)
    csv_row(folder, 2000, 700, ";", ",")


def large(folder):
    print_header("CSV", "read, ms", "pandas, ms", "ratio", "")
    path = csv_row(folder, 20_000, 700)
    print_header("20000 x 700 (112 MB as an array), whole process", "s", "peak MB")
    for label, code in {
        "read": "import calibrant; calibrant.read(path)",
        "read_chunks": f"from {read_chunks.__module__} import *; sum(map(len, read_chunks(path)))",
        "pandas": "import pandas; pandas.read_csv(path, index_col=0).to_numpy()",
    }.items():
        print_row(label, *process_peak(sys.executable, "-c", f"path = {str(path)!r}\n{code}"))


def folders(folder):
    print_header("Two-column files of 700 points", "read, ms", "numpy.loadtxt, ms", "ratio")
    texts = [
        "nm,absorbance\n" + "".join(f"{1100 + 2 * c},{v:.6f}\n" for c, v in enumerate(row))
        for row in mixtures(50, 700)[0]
    ]
    for count in (50, 500, 5000):
        (scans := folder / str(count)).mkdir()
        for number in range(count):
            (scans / f"s{number}.csv").write_text(texts[number % 50])
        compare(
            count,
            lambda scans=scans: read(scans),
            lambda scans=scans: [np.loadtxt(f, delimiter=",", skiprows=1) for f in scans.iterdir()],
        )


def formats(folder):
    print_header("Format", "read, ms", "pandas, ms", "ratio")
    frame = pd.read_csv(wide_csv(folder / "wide.csv", 300, 700))
    write_table({name: column.to_numpy() for name, column in frame.items()}, folder / "a.xlsx")
    compare(
        "XLSX, 300 x 700 (pandas with calamine)",
        lambda: read(folder / "a.xlsx"),
        lambda: pd.read_excel(folder / "a.xlsx", engine="calamine"),
    )
    frame.set_index("sample").T.to_csv(path := folder / "columns.csv", index_label="nm")
    compare(
        "CSV by columns, 300 x 700",
        lambda: read(path),
        lambda: pd.read_csv(path, index_col=0).T.to_numpy(),
    )


def commands(folder):
    print_header("convert, whole process", "s", "pandas script, s", "ratio", "peak MB")
    script = "import sys, pandas; pandas.read_csv(sys.argv[1]).to_csv(sys.stdout, index=False)"
    for n, p in ((100, 100), (200, 700), (2000, 700)):
        path = wide_csv(folder / "wide.csv", n, p)
        own, other = (
            process_time(*CALIBRANT, "convert", path),
            process_time(sys.executable, "-c", script, path),
        )
        print_row(
            f"{n} x {p}", own, other, other / own, process_peak(*CALIBRANT, "convert", path)[1]
        )


if __name__ == "__main__":
    for section in (tables, large, folders, formats, commands):
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                section(Path(scratch))
            print()
