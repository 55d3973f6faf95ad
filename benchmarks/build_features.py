"""A build's special cases and the repairing steps: `python -m benchmarks.build_features PART`.

builds [SIZE...]  classes, replicates, batches, bounds and an interference, beside GridSearchCV
steps             despike, splice, align, bin and EPO, beside SciPy, NumPy or chemotools
"""

import sys
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
from chemotools.projection import ExternalParameterOrthogonalization
from scipy import ndimage, signal

import calibrant
from benchmarks.adapters import table
from benchmarks.grid_search import grid_search
from benchmarks.timing import best_time, mixtures, peak_megabytes, print_header, print_row
from calibrant import sklearn as ours

CHANNELS = 300


def build_cases(n):
    """Return our calls by name, and the spectra, references and classes for the peer."""
    rng, rows = np.random.default_rng(n), np.arange(n)
    x, amounts = mixtures(n, CHANNELS, seed=n, sources=12, noise=5e-3)
    y = amounts[:, 0] + 0.3 * amounts[:, 1] ** 2
    classes = np.digitize(y, np.quantile(y, [0.3, 0.6]))
    ids = [f"S{row}" for row in rows]
    plain = calibrant.Spectra(
        values=x, axis=1100.0 + 2 * np.arange(CHANNELS), ids=ids, references={"y": y}
    )
    scans = replace(
        plain,
        values=x[rows // 3] + rng.normal(0, 5e-3, x.shape),
        ids=[f"S{row // 3}-{row % 3}" for row in rows],
        references={"y": y[rows // 3]},
    )
    lots, (signatures, errors) = rows * 10 // n, mixtures(10, CHANNELS, seed=1)
    in_lots = replace(
        plain,
        values=x + 0.1 * signatures[lots],
        references={"y": y + 0.2 * errors[lots, 0]},
        labels={"lot": tuple(map(str, lots))},
    )
    moist = replace(plain.take(range(10)), values=x[:10] + errors[:, :1] * signatures[0])
    build = calibrant.build
    cases = {
        "Plain": partial(build, plain, "y"),
        "Replicates": partial(build, scans, "y"),
        "Batches": partial(build, in_lots, "y"),
        "Bounds": partial(build, plain, {"z": np.where(y < 0.3, "<0.3", y)}),
        "Interference": partial(build, plain, "y", interference=moist),
        "Classes": partial(build, plain, {"z": classes}, classes=True),
    }
    return cases, x, y, np.eye(3)[classes]


def builds(sizes):
    """The peer makes the same fits whatever the folds, so one run serves all but PLS-DA."""
    print_header("Case", "Spectra", "build, s", "MB", "GridSearchCV, s", "Ratio")
    for n in map(int, sizes or (45, 150, 1500)):
        cases, x, *targets = build_cases(n)
        peers = [best_time(partial(grid_search(-1).fit, x, each), 0, 1) for each in targets]
        for name, call in cases.items():
            own, peer = best_time(call, 0), peers[name == "Classes"]
            print_row(name, n, own, peak_megabytes(call), peer, peer / own)


def despiked(x):
    smooth = ndimage.median_filter(x, size=(1, 7))
    return np.where(np.abs(x - smooth) > 4 * np.abs(np.diff(x)).mean(), smooth, x)


def spliced(x, cut):
    """The user gives the join; each side is extended to it by a straight line."""
    before = np.polyfit(np.arange(-4.5, 0), x[:, cut - 5 : cut].T, 1)[1]
    after = np.polyfit(np.arange(0.5, 5), x[:, cut : cut + 5].T, 1)[1]
    treated = x.copy()
    treated[:, cut:] -= (after - before)[:, None]
    return treated


def aligned(x):
    slopes, middle = np.diff(x), x.shape[1] - 2
    matches = signal.fftconvolve(slopes, slopes.mean(axis=0)[None, ::-1], axes=1)
    best = middle - 3 + matches[:, middle - 3 : middle + 4].argmax(axis=1)
    low, top, high = np.take_along_axis(matches, best[:, None] + [-1, 0, 1], axis=1).T
    shifts = best - middle + (high - low) / (2 * (2 * top - low - high))
    return np.array([ndimage.shift(r, -s, mode="nearest") for r, s in zip(x, shifts, strict=True)])


def step_cases(x, amounts, axis):
    rng, (n, p) = np.random.default_rng(0), x.shape
    spiked, stepped = x.copy(), x + amounts[:, :1] * (np.arange(p) >= p // 2)
    spiked[np.arange(0, n, 5), rng.integers(0, p, -(-n // 5))] += 2
    moist = x + amounts[:, 1:3] @ x[:2]
    epo = ExternalParameterOrthogonalization(2)
    return {
        "despike": (partial(ours.Despike().fit_transform, spiked), partial(despiked, spiked)),
        "splice": (
            partial(ours.Splice(axis[p // 2 - 1], axis=axis).fit_transform, stepped),
            partial(spliced, stepped, p // 2),
        ),
        "align": (partial(ours.Align().fit_transform, x), partial(aligned, x)),
        "bin": (partial(ours.Bin(4).fit_transform, x), lambda: x.reshape(n, -1, 4).mean(axis=2)),
        "EPO": (
            lambda: ours.EPO(moist - x, 2).fit_transform(x),
            lambda: epo.fit(x, X_external=moist).transform(x),
        ),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:2] == ["steps"]:
        table("Calibrant / peer", step_cases)
    else:
        builds(sys.argv[2:])
