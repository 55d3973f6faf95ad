"""Cross-validation beside its peers: `python -m benchmarks.engine [SECTION ...] [SEED]`.

The sections are `design` (the default), `between`, `other` and `memory`. The first two draw each
dimension within 35 % of a usual shape's, from the seed.

Every tool gets the same float64 data and folds, fits 1 to 20 centred factors, and must reach the
same RMSECV. A peer's time is that of its fastest setting.
"""

import contextlib
import io
import os
import sys
import warnings
from functools import partial

import numpy as np
from ikpls.fast_cross_validation.numpy import PLS as FastPLS
from ikpls.numpy import PLS
from n4m.model_selection.sweep import pls_cross_validate
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

import calibrant
from benchmarks.timing import best_time, mixtures, peak_megabytes, print_header, print_row

FACTORS = 20
# (rows, channels, folds); no folds means leave-one-out.
DESIGN = [
    (80, 700, 10), (215, 100, 10), (500, 1000, 10), (300, 4000, 10), (2000, 1000, 10),
    (20000, 500, 10), (80, 700, None), (215, 100, None), (500, 1000, None), (3000, 300, None),
]  # fmt: skip
BETWEEN = [
    (40, 250, 5), (150, 1500, 5), (1000, 200, 10), (1000, 1000, 20), (1200, 3000, 10),
    (6000, 150, 5), (5000, 700, 50), (150, 2000, None), (900, 400, None),
]  # fmt: skip


def drawn(shapes, seed):
    rng = np.random.default_rng(seed)
    return [
        (*np.rint(rng.uniform(0.65, 1.35, 2) * (n, p)).astype(int).tolist(), folds)
        for n, p, folds in shapes
    ]


def problem(n, p, folds, responses=1):
    x, amounts = mixtures(n, p, seed=n + p)
    return x, amounts[:, :responses].copy(), np.arange(n) % (folds or n)


def ours(x, y, labels, **options):
    options.setdefault("max_components", FACTORS)
    predicted = calibrant.cross_validate(x, y, folds=labels, **options).predicted
    return ((predicted - y) ** 2).sum(axis=(1, 2))


def squared_errors(y, predicted):
    return ((predicted - y) ** 2).sum(axis=(1, 2))


def ikpls(kind, algorithm, jobs, x, y, labels, scale=False):
    model = kind(algorithm=algorithm, scale_X=scale, scale_Y=False)
    with contextlib.redirect_stdout(io.StringIO()):
        folds = model.cross_validate(x, y, FACTORS, labels, squared_errors, n_jobs=jobs, verbose=0)
    return sum(folds.values())


def nirs4all(x, y, labels, scale=False):
    result = pls_cross_validate(
        x, y, cv=int(labels.max()) + 1, fold_ids=labels, component_grid=range(1, FACTORS + 1),
        center_x=True, scale_x=scale, center_y=True, scale_y=False, score_only=True,
    )  # fmt: skip
    return result["candidate_scores"][:, -1] ** 2 * len(x)


def by_fold(predict, x, y, labels):
    held = (labels == fold for fold in range(labels.max() + 1))
    return sum(squared_errors(y[out], predict(x[~out], y[~out], x[out])) for out in held)


def sklearn_pls(x, y, new, scale=False):
    model = PLSRegression(FACTORS, scale=scale).fit(x, y)
    steps = model.transform(new).T[:, :, None] * model.y_loadings_.T[:, None, :]
    return np.cumsum(steps, axis=0) * (y.std(axis=0, ddof=1) if scale else 1) + y.mean(axis=0)


def sklearn_pcr(x, y, new):
    pca = PCA(FACTORS, svd_solver="covariance_eigh" if len(x) > x.shape[1] else "full")
    scores = pca.fit_transform(x)
    slopes = scores.T @ (y - y.mean(axis=0)) / (scores**2).sum(axis=0)[:, None]
    return np.cumsum(pca.transform(new).T[:, :, None] * slopes[:, None], axis=0) + y.mean(axis=0)


def sklearn_ridge(penalties, x, y, new):
    model = Ridge(alpha=penalties).fit(x, np.tile(y, penalties.size))
    return model.predict(new).T[:, :, None]


def fastest(calls, data, expected):
    """Time a peer's fastest setting, and check that it does the same job."""
    answers = {}

    def run(call):
        answers[call] = call(*data)

    times = {call: best_time(partial(run, call), 0.2, 1) for call in calls}
    call = min(times, key=times.get)
    again = best_time(partial(run, call), 0.3, 1)
    np.testing.assert_allclose(answers[call][:10], expected[:10], rtol=1e-3)
    return 1e3 * min(times[call], again)


def ikpls_settings(n, p, scale=False):
    # Its second algorithm forms X'X, which is hopeless for wide data.
    algorithms = (1, 2) if p <= n else (1,)
    return [
        partial(ikpls, kind, algorithm, jobs, scale=scale)
        for kind in (PLS, FastPLS)
        for algorithm in algorithms
        for jobs in (1, os.cpu_count())
        if n < 3000 or (kind, algorithm) == (FastPLS, 2)
    ]


def compare_pls(shapes):
    print_header(
        "Shape, folds",
        "Calibrant, ms",
        "ikpls",
        "nirs4all",
        "scikit-learn",
        "Ratio",
        "One cross-product, ms",
        "Calibrant over that",
    )
    ratios = []
    for n, p, folds in shapes:
        data = problem(n, p, folds)
        expected, own = ours(*data), 1e3 * best_time(partial(ours, *data), 0.5, 5)
        peers = [fastest(ikpls_settings(n, p), data, expected)]
        # Left out where one run takes many seconds, far behind ikpls.
        work = n * p * (folds or n)
        native = work < 3e7 and p * p * (folds or n) < 2e7
        peers.append(fastest([nirs4all], data, expected) if native else None)
        plain = [partial(by_fold, sklearn_pls)]
        peers.append(fastest(plain, data, expected) if work < 3e7 else None)
        ratios.append(min(filter(None, peers)) / own)
        shape = f"{n} × {p}, {folds or 'leave-one-out'}"
        tall = data[0] if n > p else data[0].T
        floor = 1e3 * best_time(partial(np.matmul, tall.T, tall), 0.2)
        print_row(shape, own, *(time or "–" for time in peers), ratios[-1], floor, own / floor)
    print(f"\nGeometric mean {np.exp(np.log(ratios).mean()):.1f}, lowest {min(ratios):.1f}")


def compare_other():
    print_header("Method", "Shape, folds", "Calibrant, ms", "Peer", "Peer, ms", "Ratio")
    penalties = np.logspace(-4, 2, FACTORS)
    for n, p, folds in [(80, 700, 10), (500, 1000, 10), (5000, 300, 10), (215, 100, None)]:
        cases = {
            "PLS, scaled": ({"scale": True}, "ikpls", ikpls_settings(n, p, scale=True), 1),
            "PLS2, 3 responses": ({}, "ikpls", ikpls_settings(n, p), 3),
            "PCR": ({"method": "pcr"}, "scikit-learn", [partial(by_fold, sklearn_pcr)], 1),
            "Ridge, 20 penalties": (
                {"method": "ridge", "penalties": penalties},
                "scikit-learn",
                [partial(by_fold, partial(sklearn_ridge, penalties))],
                1,
            ),
        }
        for name, (options, peer, calls, responses) in cases.items():
            data = problem(n, p, folds, responses)
            own = 1e3 * best_time(partial(ours, *data, **options), 0.3, 3)
            time = fastest(calls, data, ours(*data, **options))
            print_row(name, f"{n} × {p}, {folds or 'leave-one-out'}", own, peer, time, time / own)


def memory():
    print_header("Method", "Shape, folds", "Data, MB", "Peak beyond the data, MB", "Seconds")
    for method, n, p, folds in [
        ("pls", 50000, 500, None), ("pls", 50000, 500, 10), ("pls", 3000, 4000, None),
        ("ridge", 50000, 500, None), ("pcr", 50000, 500, None),
    ]:  # fmt: skip
        data = problem(n, p, folds)
        call = partial(ours, *data, method=method)
        shape = f"{n} × {p}, {folds or 'leave-one-out'}"
        print_row(method, shape, n * p * 8e-6, peak_megabytes(call), best_time(call, 0, 1))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    seed = next((int(word) for word in sys.argv[1:] if word.isdigit()), 0)
    sections = {
        "design": partial(compare_pls, drawn(DESIGN, seed)),
        "between": partial(compare_pls, drawn(BETWEEN, seed)),
        "other": compare_other,
        "memory": memory,
    }
    for name in [word for word in sys.argv[1:] if not word.isdigit()] or ["design"]:
        sections[name]()
