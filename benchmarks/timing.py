"""Timing shared by the benchmarks. Run each as `python -m benchmarks.NAME` on an idle machine."""

import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np

SHARED = Path(__file__).parent.parent.parent / "shared" / "data"
CALIBRANT = [sys.executable, "-m", "calibrant"]


def best_time(call, budget=1.0, fewest=2):
    """Return the fastest of repeated calls, in seconds; a call slower than 5 s runs once."""
    times = []
    while not times or (times[0] < 5 and (len(times) < fewest or sum(times) < budget)):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def process_time(*arguments, budget=1.0, fewest=2):
    """Return the fastest wall time of a whole process. A failed verdict (status 3) counts."""

    def run():
        done = subprocess.run([str(a) for a in arguments], capture_output=True, text=True)
        if done.returncode not in (0, 3):
            raise RuntimeError(done.stderr)

    return best_time(run, budget, fewest)


def peak_megabytes(call):
    """Return the most memory that `call` allocates at once, NumPy's arrays included."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def process_peak(*arguments):
    """Return the wall time and the peak resident megabytes of a whole process (Linux)."""
    # A fresh parent, because a child's peak starts from the size of the process that forked it.
    parent = (
        "import resource, subprocess, sys;"
        "code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode;"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(code % 3)"
    )
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", parent, *map(str, arguments)])
    return time.perf_counter() - start, int(output) / 1e3


def mixtures(n, p, seed=0, sources=30, noise=1e-3):
    """Return simulated spectra (n, p) of overlapping bands, and their concentrations."""
    rng = np.random.default_rng(seed)
    grid = np.linspace(0, 1, p)
    centres, widths = rng.random((sources, 1)), rng.uniform(0.01, 0.1, (sources, 1))
    amounts = rng.random((n, sources))
    values = amounts @ np.exp(-0.5 * ((grid - centres) / widths) ** 2)
    values += noise * rng.standard_normal((n, p))
    return values, amounts + 0.01 * rng.standard_normal((n, sources))


def print_row(*cells):
    """Print one row of a Markdown table."""
    texts = (f"{c:.3g}" if isinstance(c, float) and c < 1000 else c for c in cells)
    print("|", " | ".join(f"{t:.0f}" if isinstance(t, float) else str(t) for t in texts), "|")
    sys.stdout.flush()


def print_header(*names):
    print_row(*names)
    print_row(*["---"] * len(names))
