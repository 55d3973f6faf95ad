"""Time and peak memory beside scikit-learn: python -m benchmarks.lifecycle [WORD...].

A word is one of `TASKS` (by default, all), or a size: 0, 1 or 2 (the largest). `page` also times
the web page, and `methods` times every way to select. The peers are in `lifecycle_peers`.
"""

import sys
import tempfile
import time
import warnings
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import calibrant
from benchmarks import lifecycle_peers as peers
from benchmarks.audit import PLS, labelled
from benchmarks.timing import (
    CALIBRANT,
    best_time,
    mixtures,
    peak_megabytes,
    print_header,
    print_row,
    process_peak,
)
from calibrant.sklearn import KennardStone
from calibrant.tasks.example.instruments import FIRST, SECOND, Grain
from calibrant.tasks.select.options import METHODS
from tests.web.client import Client, held
from tests.web.launch import serving

SHAPES = ((60, 100), (600, 700), (6000, 700))
AXIS = np.arange(1100.0, 2500, 2)
HEADER = ("Case", "Python, ms (MB)", "Peer", "Ratio", "Command, s (MB)", "Script", "Ratio")
RAW_PLS, TREATED_PLS = ({"preprocess": [steps], **PLS} for steps in ("raw", "snv+d1:15"))


def simulated(n, p):
    values, amounts = mixtures(n, p)
    return labelled(values, amounts[:, 0])


def old_and_new(old, new, p, scans=1):
    """Return spectra with a number `y` and one of three classes, `kind`, from the same bands."""
    values, amounts = mixtures(old + new, p, seed=7, sources=12, noise=0)
    rows = np.r_[:old, old + np.arange(new) // scans]
    noise = np.random.default_rng(8).normal(0, 1e-3, (rows.size, p))
    kinds = np.array(["low", "middle", "high"])[np.digitize(amounts[rows, 1], [1 / 3, 2 / 3])]
    spectra = replace(
        labelled(values[rows] + noise, amounts[rows, 0]),
        ids=[f"s{row}" for row in rows],
        labels={"kind": tuple(kinds.tolist())},
    )
    return spectra.take(range(old)), spectra.take(range(old, old + new))


def _cell(duration, megabytes):
    return "{} ({})".format(*(f"{x:.2g}" if x < 10 else f"{x:.0f}" for x in (duration, megabytes)))


def _beside(ours, theirs, unit=1):
    """Return the cells for two pairs of seconds and megabytes."""
    texts = (_cell(unit * seconds, megabytes) for seconds, megabytes in (ours, theirs))
    return *texts, f"{theirs[0] / ours[0]:.1f}"


def _in_python(call):
    time.sleep(0.1)  # NumPy and SciPy each have BLAS threads, which spin for a while after work.
    return best_time(call, 0.1), peak_megabytes(call)


class Bench:
    """A folder for the files, and perhaps a web page that serves it."""

    def __init__(self, folder, client=None):
        self.folder, self.client = folder, client

    def saved(self, spectra, stem="data"):
        calibrant.convert(spectra).save(self.folder / f"{stem}.csv")
        return self.folder / f"{stem}.csv"

    def models(self, train, target, peer, **options):
        """Build our model and fit the `peer`; return ours, and both files."""
        model = calibrant.build(train, target=target, **options).model
        model.save(ours := self.folder / "model.json")
        y = train.references.get(target, train.labels.get(target))
        joblib.dump(peer.fit(train.values, y), theirs := self.folder / "model.joblib")
        return model, ours, theirs

    def _on_the_page(self, task, files, fields):
        """Return the seconds from the button to the result, with the files already sent."""
        sent = {name: [(path.name, path.read_bytes())] for name, path in files.items()}
        form = held(self.client.fill(task, sent, **fields))
        time.sleep(1.2)  # As a person would, which lets the next worker start.
        start = time.perf_counter()
        assert 'class="downloads"' in self.client.run(task, **form).text
        seconds = time.perf_counter() - start
        time.sleep(1)  # The worker after that must not slow the next timing.
        return seconds

    def compare(self, case, task, call, files, peer_files, peer=None, **options):
        """Print one row. `files` holds the paths by their fields on the page."""
        words = [w for name, v in options.items() for w in (f"--{name}", v) if w is not True]
        for name, path in files.items():
            named = name in ("primary", "secondary") or (task, name) == ("validate", "data")
            words += [f"--{name}", path] if named else [path]
        ending = {"select": ".csv", "predict": ".csv", "export": ".onnx"}.get(task, "")
        command = *CALIBRANT, task, *words, "--out", self.folder / f"{task}{ending}", "--force"
        peer = peer or getattr(peers, task)
        script = sys.executable, "-W", "ignore", "-m", peers.__name__, peer.__name__, *peer_files
        theirs = partial(peer, *map(peers.opened, peer_files))

        def ours():
            result = call()  # Verdicts and tables are made only when they are asked for.
            return result.columns() if ending == ".csv" else result if ending else result.verdict()

        print_row(
            f"{task}, {case}",
            *_beside(_in_python(ours), _in_python(theirs), 1e3),
            *_beside(process_peak(*command), process_peak(*script)),
            *([f"{self._on_the_page(task, files, options):.2f}"] if self.client else []),
        )


def pls(factors):
    return PLSRegression(factors, scale=False)


def select(bench, size):
    n, p = SHAPES[size]
    data, count = simulated(n, p), max(15, n // 10)
    path, call = bench.saved(data), partial(calibrant.select, data, count)
    bench.compare(f"{n} × {p}", "select", call, {"data": path}, [path], count=count)


def explore(bench, size):
    n, p = SHAPES[size]
    path = bench.saved(data := simulated(n, p))
    bench.compare(f"{n} × {p}", "explore", partial(calibrant.explore, data), {"data": path}, [path])


def validate(bench, size):
    n, p = SHAPES[size]
    train, test = map(simulated(n + 200, p).take, np.split(np.arange(n + 200), [200]))
    model, ours, theirs = bench.models(train, "y", pls(20), **RAW_PLS)
    call, path = partial(calibrant.validate, model, test), bench.saved(test)
    files, checked = {"models": ours, "data": path}, [theirs, path, bench.saved(train, "train")]
    bench.compare(f"{n} × {p}", "validate", call, files, [theirs, path])
    bench.compare("peer with checks", "validate", call, files, checked, peers.validate_checked)


def classes(bench, size):
    n, p = SHAPES[size]
    train, test = old_and_new(150, n, p)
    pipeline = peers.treated(PCA(12), LinearDiscriminantAnalysis())
    model, ours, theirs = bench.models(train, "kind", pipeline)
    case, path = f"{n} × {p}, classes", bench.saved(test)
    for task, field in (("predict", "model"), ("validate", "models")):
        call, peer = (
            partial(getattr(calibrant, task), model, test),
            getattr(peers, f"{task}_classes"),
        )
        bench.compare(case, task, call, {field: ours, "data": path}, [theirs, path], peer)


def predict(bench, size):
    n, p = SHAPES[size]
    train, new = old_and_new(150, n, p, scans=3)
    path, pipeline = bench.saved(new), peers.treated(pls(12))
    model, ours, theirs = bench.models(train, "y", pipeline)
    call, files = partial(calibrant.predict, model, new), {"model": ours, "data": path}
    bench.compare(f"{n} × {p}, default model", "predict", call, files, [theirs, path])
    model, options = bench.models(train, "y", pipeline, **TREATED_PLS)[0], {"average": True}
    call = partial(calibrant.predict, model, new, spec="0.2:0.8", **options)
    case, options = f"{n} × {p}, average and spec", options | {"spec": "y=0.2:0.8"}
    bench.compare(case, "predict", call, files, [theirs, path], peers.average, **options)


def update(bench, size):
    n, p = ((40, 100), (200, 700), (2000, 700))[size]
    data = old_and_new(n, 1, p)[0]
    path, old = bench.saved(data), data.take(range(min(n * 3 // 4, 300)))
    for kind, options in (("PLS", TREATED_PLS), ("default model", {})):
        model, ours, theirs = bench.models(old, "y", peers.treated(pls(12)), **options)
        call, files = partial(calibrant.update, model, data), {"model": ours, "data": path}
        bench.compare(f"{n} × {p}, {kind}", "update", call, files, [theirs, path])


def export(bench, size):
    p = (100, 700, 7000)[size]
    model, ours, theirs = bench.models(old_and_new(60, 1, p)[0], "y", pls(12), **TREATED_PLS)
    call = partial(calibrant.export, model, "onnx")
    bench.compare(f"{p} channels", "export", call, {"model": ours}, [theirs], format="onnx")


def monitor(bench, size):
    grain, count, instrument = Grain(), (20, 250, 2500)[size], replace(FIRST, axis=AXIS)
    train = grain.scan(grain.draw(100), instrument, "train")
    days = tuple(map(str, np.datetime64("2015-01-01") + np.arange(count).astype("m8[D]")))
    checks = replace(grain.scan(grain.draw(count), instrument, "check"), labels={"date": days})
    path = bench.saved(checks)
    model, ours, theirs = bench.models(train, "protein", pls(8), **RAW_PLS)
    call, files = partial(calibrant.monitor, model, checks), {"model": ours, "data": path}
    checked = [theirs, path, bench.saved(train, "train")]
    bench.compare(f"{count} × 700", "monitor", call, files, [theirs, path])
    bench.compare("peer with checks", "monitor", call, files, checked, peers.monitor_checked)


def transfer(bench, size):
    grain, count = Grain(), (10, 30, 300)[size]
    train = grain.scan(grain.draw(100), replace(FIRST, axis=AXIS), "train")
    model, ours, theirs = bench.models(train, "protein", pls(8))
    samples = grain.draw(count)
    pair = [grain.scan(samples, replace(each, axis=AXIS), "standard") for each in (FIRST, SECOND)]
    paths = {
        s: bench.saved(each, s) for s, each in zip(("primary", "secondary"), pair, strict=True)
    }
    call = partial(calibrant.transfer, model, *pair)
    files, peer_files = {"model": ours, **paths}, [theirs, *paths.values()]
    bench.compare(f"{count} × 700", "transfer", call, files, peer_files)


def methods():
    """Every way to select, in milliseconds (and megabytes), up to a set that no peer can hold."""
    print_header("Size, count", *METHODS, "KennardStone adapter")
    for n, p, count in (*((n, p, max(15, n // 10)) for n, p in SHAPES), (50_000, 700, 500)):
        data = simulated(n, p)
        calls = [
            partial(calibrant.select, data, count, method=m, target="y" if m == "spxy" else ())
            for m in METHODS
        ]
        calls.append(lambda x=data.values, count=count: next(KennardStone(count).split(x)))
        cells = (_cell(1e3 * best_time(call, 0.2, 1), peak_megabytes(call)) for call in calls)
        print_row(f"{n} × {p}, {count}", *cells)


TASKS = (select, explore, validate, monitor, transfer, update, predict, classes, export)


def main(*words):
    if unknown := set(words) - {*(each.__name__ for each in TASKS), *"012", "page", "methods"}:
        sys.exit(f"Unknown: {', '.join(unknown)}.\n{__doc__}")
    if "methods" in words:
        return methods()
    print_header(*HEADER, *["Web, s"] * ("page" in words))
    with ExitStack() as stack:
        bench = Bench(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        if "page" in words:
            address = stack.enter_context(serving(bench.folder / "web"))
            bench.client = stack.enter_context(Client(address))
        for task in [each for each in TASKS if each.__name__ in words] or TASKS:
            for size in [int(word) for word in words if word.isdecimal()] or range(3):
                task(bench, size)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
