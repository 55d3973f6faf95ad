"""Coverage of the intervals of `precision` and `compare`, and the false alarms of `trend`.

python -m benchmarks.method_rates [precision] [compare] [trend] [REPEATS]
"""

import sys
from collections import Counter

import numpy as np

import calibrant
from benchmarks.timing import print_header, print_row
from calibrant.kernels.variance_components import (
    crossed_components,
    variance_components,
    variance_interval,
)
from calibrant.tasks.compare.regressions import agreement_limits, method_lines
from calibrant.tasks.trend.options import RULES
from calibrant.tasks.trend.westgard import nominal_rate

PRECISION = ("repeatability", "total", "Satterthwaite's", "mean", "80 % of results")


def precision_coverage(shape, variances, lost, repeats, seed=0, crossed=False):
    """Return the `PRECISION` coverages for a `shape` that lacks the share `lost`.

    If its first two factors are `crossed`, the second's variance comes before the others.
    """
    rng, hits, total = np.random.default_rng(seed), [], sum(variances)
    codes = [
        np.arange(np.prod(shape)) // np.prod(shape[i + 1 :], dtype=int) for i in range(len(shape))
    ]
    codes = [codes[1] % shape[1]] * crossed + codes
    analyse = crossed_components if crossed else variance_components
    for _ in range(repeats):
        effects = zip(codes, variances, strict=True)
        values = sum(rng.normal(0, v**0.5, own.max() + 1)[own] for own, v in effects)
        kept = rng.permutation(values.size)[round(lost * values.size) :]
        parts = analyse(values[kept], [own[kept] for own in codes[:-1]])
        intervals = (
            (variance_interval(parts.variances[-1], parts.df[-1]), variances[-1]),
            (parts.total_interval, total),
            (variance_interval(parts.total, parts.total_df), total),
            (parts.mean_interval, 0),
            (parts.tolerance_interval(0.8), rng.normal(0, total**0.5)),
        )
        hits.append([low <= true <= high for (low, high), true in intervals])
    return dict(zip(PRECISION, np.mean(hits, axis=0), strict=True))


def compare_coverage(n, proportional, repeats, seed=0):
    """Return by line the coverage of the slope, the intercept, and the bias at two levels."""
    rng, hits = np.random.default_rng(seed), {}
    weights = np.array([[0, 1], [1, 0], [1, 20 if proportional else 60], [1, 120]], float)
    true = weights[:, 1]
    for _ in range(repeats):
        level = np.exp(rng.uniform(2.3, 5.7, n)) if proportional else rng.uniform(50, 150, n)
        x, y = level + (0.05 * level if proportional else 4) * rng.standard_normal((2, n))
        lines = method_lines(x, y, 1.0)
        for name in ("weighted-deming" if proportional else "deming", "passing-bablok"):
            _, lower, upper = lines[name].combination(weights)
            hits.setdefault(name, []).append((lower <= true) & (true <= upper))
        lower, upper = lines["passing-bablok"].ranks.intervals[::-1].T
        hits.setdefault("of 1983", []).append((lower <= true[:2]) & (true[:2] <= upper))
        limits = agreement_limits(rng.standard_normal(n))
        figures = ((limits.bias, 0), (limits.lower, -1.959964), (limits.upper, 1.959964))
        hits.setdefault("bland-altman", []).append([not f.excludes(t) for f, t in figures])
    return {name: np.mean(own, axis=0) for name, own in hits.items()}


def false_alarms(charts, batches=60, declared=False, replicates=1, shared=0.0, seed=0):
    """Return each rule's rejections over its nominal number, and all over the stated one."""
    rng = np.random.default_rng(seed)
    chart, batch, _ = np.indices((charts, batches, replicates)).reshape(3, -1)
    values = rng.normal(0, shared**0.5, (charts, batches))[chart, batch]
    values += rng.normal(100, (1 - shared) ** 0.5, values.size)
    table = {"analyte": chart, "batch": batch, "result": values}
    limits = {"analyte": range(charts), "mean": [100] * charts, "sd": [1] * charts}
    result = calibrant.trend(table, limits=limits if declared else None)
    counts = Counter(each.rule for each in result.history.rejections)
    judged = charts * (batches - 20 * (not declared))
    ratios = {rule: counts[rule] / judged / nominal_rate(rule) for rule in RULES}
    return ratios, counts.total() / result.history.expected_false_alarms


def precision(repeats):
    print_header("Design", "Variances", "Lost", *PRECISION)
    for case in (
        ((3, 3), (0.2, 1), 0),
        ((3, 5), (4, 1), 0),
        ((5, 5), (0, 1), 0.2),
        ((6, 4), (9, 1), 0.3),
        ((5, 2, 3), (1, 1, 1), 0.2),
        ((20, 2, 2), (0.5, 0.75, 1), 0.1),
    ):
        print_row(*case, *(100 * each for each in precision_coverage(*case, repeats).values()))
    for case in (
        ((2, 3, 3), (4, 0.2, 0.2, 1), 0),
        ((2, 5, 2), (1, 1, 0, 1), 0.1),
        ((3, 6, 3), (0, 0, 1, 1), 0.2),
        ((4, 5, 2), (3, 3, 1, 1), 0.2),
    ):
        found = precision_coverage(*case, repeats, crossed=True)
        print_row(f"{case[0]}, crossed", *case[1:], *(100 * each for each in found.values()))


def compare(repeats):
    print_header("Specimens", "Scatter", "Line", "Slope, intercept, low and high bias")
    for n in (20, 40, 100, 130, 300):
        for proportional in (False, True):
            for name, own in compare_coverage(n, proportional, repeats).items():
                print_row(n, "proportional" if proportional else "even", name, (100 * own).round(1))


def trend(repeats):
    print_header("Limits", "Replicates", "Shared", *RULES, "All, over the stated number")
    for declared in (True, False):
        ratios, whole = false_alarms(repeats, 220, declared)
        print_row("declared" if declared else "20 batches", 1, 0, *ratios.values(), whole)
    for replicates, shared in ((2, 0.0), (2, 0.5), (5, 0.0), (5, 0.5)):
        whole = false_alarms(repeats // 2, 120, False, replicates, shared)[1]
        print_row("20 batches", replicates, shared, *[""] * len(RULES), whole)


if __name__ == "__main__":
    names = [word for word in sys.argv[1:] if not word.isdecimal()]
    count = next((int(word) for word in sys.argv[1:] if word.isdecimal()), 4000)
    for name in names or ("precision", "compare", "trend"):
        globals()[name](count)
