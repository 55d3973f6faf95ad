"""Constants of `monitor` and `explore` that rest on simulation: python -m benchmarks.constants."""

import numpy as np

import calibrant
from benchmarks.timing import print_header, print_row
from calibrant.kernels.distributions import normal_quantile
from calibrant.kernels.robust import robust_sd
from calibrant.tasks.explore.outliers import ALPHA
from calibrant.tasks.monitor import control_charts
from calibrant.tasks.monitor.error_charts import chart_errors

RUNS = 1000


def effective_df(rng):
    """A variance on df degrees of freedom has a relative variance of 2 / df."""
    print_header("Checks", "df, simulated", "df, as stated")
    for count in (10, 20, 50, 200):
        found = [control_charts.short_term_sd(rng.normal(size=count)) for _ in range(RUNS)]
        sd, df = np.transpose(found)
        print_row(count, 2 * np.mean(sd**2) ** 2 / np.var(sd**2), df[0])


def ewma_width(rng):
    """The share of records of 40 sound checks that end in a recommendation to act."""
    # A model of 100 samples has a bias of its own, and knows its SEP only roughly.
    records = rng.normal(size=(RUNS, 40)) + rng.normal(0, 0.1, (RUNS, 1))
    seps = np.sqrt(rng.chisquare(100, RUNS) / 100)
    stated = control_charts.WIDTH
    print_header("Width", "False alarms")
    for width in (2.4, 2.5, 2.6, stated, 2.9):
        control_charts.WIDTH = width
        charts = [
            chart_errors(errors, np.zeros(40), np.arange(40), sep)
            for errors, sep in zip(records, seps, strict=True)
        ]
        print_row(width, f"{np.mean([bool(c.shift or c.scattered) for c in charts]):.1%}")
    control_charts.WIDTH = stated


def q_widening(rng):
    """The c in 1 + c / n at which the limit on Q is passed in a share `ALPHA` of sound sets."""
    print_header("Spectra", "c, simulated", "c, as used")
    for n in (15, 40, 150):
        needed = []
        for _ in range(RUNS):
            values = rng.normal(size=(n, 3)) @ rng.normal(size=(3, 40))
            values += rng.normal(0, 0.01, values.shape)
            roots = np.cbrt(calibrant.PCA.fit(values, 3).distances(values)[1])
            largest = (roots.max() - np.median(roots)) / robust_sd(roots)
            needed.append(largest / normal_quantile(1 - ALPHA / n))
        print_row(n, n * (np.quantile(needed, 1 - ALPHA) - 1), 10)


if __name__ == "__main__":
    for section in (effective_df, ewma_width, q_widening):
        section(np.random.default_rng(0))
