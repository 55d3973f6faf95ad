"""Prediction beside scikit-learn: `python -m benchmarks.predict [one | many | process | watch]`.

Both sides hold SNV, a first derivative and PLS, fitted on the same simulated spectra. Calibrant
also works out the interval and the flags; the pipeline gives only the value.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, scale

import calibrant
from benchmarks.lifecycle_peers import snv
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
from calibrant.io.read import as_spectra

SCRIPT = """
import sys, joblib, pandas
frame = pandas.read_csv(sys.argv[2], index_col=0)
values = joblib.load(sys.argv[1]).predict(frame.to_numpy())
pandas.DataFrame({"y": values}, index=frame.index).to_csv(sys.stdout)
"""


def fitted(n, p, new):
    """Return our model, a maker of pipelines like it, and frames of old and new spectra."""
    values, amounts = mixtures(n + new, p, sources=12)
    names = pd.Index([f"s{row}" for row in range(n + new)], name="sample")
    frame = pd.DataFrame(values, names, [str(1100 + 2 * channel) for channel in range(p)])
    options = {"families": "pls", "single": True, "preprocess": "snv+d1:15"}
    model = calibrant.build(frame[:n], amounts[:n, 0], **options).model

    def pipeline(first=None, on=values[:n]):
        settings = {"window_length": 15, "polyorder": 2, "deriv": 1}
        steps = [first, FunctionTransformer(savgol_filter, kw_args=settings)] if first else []
        pls = PLSRegression(int(model["y"].figures.factors), scale=False)
        return make_pipeline(*steps, pls).fit(on, amounts[:n, 0])

    return model, pipeline, frame[:n], frame[n:]


def one():
    print_header(
        *("calibration", "one spectrum as", "Calibrant, µs"),
        *("pipeline, µs", "ratio", "PLS step alone, µs", "ratio"),
    )
    for n, p in ((100, 100), (500, 700), (5000, 700)):
        model, pipeline, training, row = fitted(n, p, 1)
        array = row.to_numpy()
        forms = {"array": array, "Spectra": as_spectra(row), "frame": row}
        for name, given in forms.items():
            on, theirs = (training, row) if name == "frame" else (training.to_numpy(), array)
            whole, bare = pipeline(FunctionTransformer(snv), on), pipeline(None, on)
            assert np.allclose(model.predict(given)["y"], whole.predict(theirs))
            ours, full, last = (
                1e6 * best_time(lambda call=call, x=x: call(x), 0.4)
                for call, x in (
                    (model.predict, given),
                    (whole.predict, theirs),
                    (bare.predict, theirs),
                )
            )
            print_row(f"{n} × {p}", name, ours, full, full / ours, last, last / ours)


def many():
    print_header("spectra × 700", "Calibrant, ms", "MB", "pipeline, ms", "MB", "ratio")
    model, pipeline, _, frame = fitted(500, 700, 20_000)
    whole = pipeline(FunctionTransformer(snv))
    for count in (100, 2000, 20_000):
        x = np.ascontiguousarray(frame[:count])
        calls = (lambda x=x: model.predict(x), lambda x=x: whole.predict(x))
        (ours, theirs), peaks = (
            (1e3 * best_time(c) for c in calls),
            list(map(peak_megabytes, calls)),
        )
        print_row(count, ours, peaks[0], theirs, peaks[1], theirs / ours)


def process():
    print_header("spectra × 700", "calibrant predict, s", "MB", "script, s", "MB", "ratio")
    model, pipeline, _, frame = fitted(500, 700, 2000)
    with tempfile.TemporaryDirectory() as name:
        ours, theirs, data = (Path(name, file) for file in ("model.json", "model.pkl", "new.csv"))
        model.save(ours)
        joblib.dump(pipeline(FunctionTransformer(scale, kw_args={"axis": 1})), theirs)
        header, *lines = frame.to_csv(float_format="%.6f").splitlines(keepends=True)
        for count in (100, 2000, 20_000):
            data.write_text(header + "".join((10 * lines)[:count]))
            commands = (
                (*CALIBRANT, "predict", ours, data),
                (sys.executable, "-c", SCRIPT, theirs, data),
            )
            times = [process_time(*command, budget=1.5) for command in commands]
            peaks = [process_peak(*command)[1] for command in commands]
            print_row(count, times[0], peaks[0], times[1], peaks[1], times[1] / times[0])


def watch():
    """From the moment that a scan's file is closed to the one that its logged result is printed."""
    print_header("scans of 700 channels", "median, s", "longest, s")
    model, _, _, frame = fitted(500, 700, 21)
    with tempfile.TemporaryDirectory() as name:
        model.save(path := Path(name, "model.json"))
        (folder := Path(name, "scans")).mkdir()
        words = *CALIBRANT, "predict", path, "--watch", folder, "--out", Path(name, "log.csv")
        delays = []
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as running:
            for sample, spectrum in frame.iterrows():
                spectrum.to_csv(folder / f"{sample}.csv", header=False)
                start = time.perf_counter()
                next(line for line in running.stdout if line.startswith(f"{sample},"))
                delays.append(time.perf_counter() - start)
            running.terminate()
    # The first includes the start of the command.
    print_row(len(delays) - 1, np.median(delays[1:]), max(delays[1:]))


if __name__ == "__main__":
    sections = {"one": one, "many": many, "process": process, "watch": watch}
    for section in sys.argv[1:] or sections:
        sections[section]()
        print()
