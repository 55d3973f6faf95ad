"""Exports beside scikit-learn, for one spectrum: `python -m benchmarks.export`.

The pipeline has SNV, a first derivative and PLS, and gives only the value. An export also gives
the interval and the flags. The C file is compiled with `cc -O2`, and called through ctypes, whose
own time is included.
"""

import ctypes
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from sklearn.preprocessing import FunctionTransformer

import calibrant
from benchmarks.lifecycle_peers import snv
from benchmarks.predict import fitted
from benchmarks.timing import best_time, mixtures, print_header, print_row


def calls(model, spectrum, folder):
    """Return a call for each format that predicts the spectrum, once it has done so correctly."""
    source = folder / f"{model.fingerprint[-12:]}.c"
    calibrant.export(model, "c").save(source)
    library = source.with_suffix(".so")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-lm", "-o", library], check=True)
    results, module = (ctypes.c_double * 4)(), {}
    given = (ctypes.c_double * spectrum.size)(*spectrum[0])
    in_c = partial(ctypes.CDLL(library).calibrant_predict, given, results)
    exec(calibrant.export(model, "python").content, module)
    in_python = partial(module["predict"], spectrum)
    session = onnxruntime.InferenceSession(calibrant.export(model, "onnx").content)
    in_onnx = partial(session.run, None, {"spectra": spectrum})
    in_c()
    found = results[0], in_python()["y"][0], in_onnx()[0][0]
    assert np.allclose(found, model.predict(spectrum)["y"])
    return in_c, in_onnx, in_python


def main():
    formats = (word for name in ("C", "ONNX", "Python") for word in (f"{name}, µs", "ratio"))
    print_header("calibration", "model", "pipeline, µs", *formats)
    for n, p in ((100, 100), (200, 250), (200, 700)):
        single, pipeline, training, row = fitted(n, p, 1)
        default = calibrant.build(training, mixtures(n + 1, p, sources=12)[1][:n, 0]).model
        spectrum = row.to_numpy()
        theirs = best_time(partial(pipeline(FunctionTransformer(snv)).predict, spectrum), 0.4)
        for name, model in (("the same PLS", single), (f"default: {default['y']}", default)):
            with tempfile.TemporaryDirectory() as folder:
                times = [best_time(call, 0.2) for call in calls(model, spectrum, Path(folder))]
            cells = (cell for ours in times for cell in (1e6 * ours, theirs / ours))
            print_row(f"{n} × {p}", name, 1e6 * theirs, *cells)


if __name__ == "__main__":
    main()
