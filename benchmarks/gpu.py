"""Cross-validation on a GPU beside ikpls's JAX back end: `python -m benchmarks.gpu`.

It needs a CUDA card, the extra `gpu`, and `ikpls[jax]` for CUDA. Both sides are warm, work in
float64, and start and end in the main memory, so the transfers count.
"""

import os
import warnings
from functools import partial

# Otherwise JAX takes most of the card's memory for itself.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import numpy as np
from ikpls.fast_cross_validation.jax import PLS as FastPLS
from ikpls.jax import PLS

import calibrant
from benchmarks.engine import FACTORS, fastest, ours, problem, squared_errors
from benchmarks.timing import best_time, mixtures, print_header, print_row

SHAPES = [(4000, 2000, 10), (500, 1000, None)]


def all_folds(model, x, y, labels):
    folds = model.cross_validate(x, y, FACTORS, labels, squared_errors, show_progress=False)
    return np.sum(list(folds.values()), axis=0)


def fold_by_fold(model, x, y, labels):
    found = model.cross_validate(
        x, y, FACTORS, labels, one_metric, ["squares"], show_progress=False
    )
    return np.sum(found["squares"], axis=0)


def one_metric(y, predicted):
    return (squared_errors(y, predicted),)


def compare(shapes):
    print_header("Shape, folds", "GPU, ms", "CPU", "ikpls JAX", "Ratio", "GPU less CPU, over SD(y)")
    for n, p, folds in shapes:
        x, y, labels = data = problem(n, p, folds)
        on_card, on_cpu = (
            calibrant.cross_validate(x, y, folds=labels, max_components=FACTORS, device=device)
            for device in ("cuda", "cpu")
        )
        peers = [
            partial(run, kind(algorithm=algorithm, scale_X=False, scale_Y=False))
            for run, kind in ((all_folds, FastPLS), (fold_by_fold, PLS))
            for algorithm in (1, 2)
        ]
        for peer in peers:
            peer(*data)
        own, cpu = (1e3 * best_time(partial(ours, *data, device=d)) for d in ("cuda", "cpu"))
        other = fastest(peers, data, ours(*data))
        gap = np.abs(on_card.predicted - on_cpu.predicted).max() / y.std()
        print_row(f"{n} × {p}, {folds or 'leave-one-out'}", own, cpu, other, other / own, gap)


def gaussian_process():
    """Time the default family's build on both devices; it has no peer on a GPU."""
    print_header("Shape", "GPU, s", "CPU", "Ratio")
    for n, p in [(200, 700), (2000, 700)]:
        x, amounts = mixtures(n, p)
        build = partial(calibrant.build, x, np.tanh(2 * amounts[:, 0]), families="evidence")
        card, cpu = (best_time(partial(build, device=device)) for device in ("cuda", "cpu"))
        print_row(f"{n} × {p}", card, cpu, cpu / card)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jax.config.update("jax_enable_x64", True)
    print("JAX runs on", jax.devices("gpu")[0].device_kind)
    compare(SHAPES)
    gaussian_process()
