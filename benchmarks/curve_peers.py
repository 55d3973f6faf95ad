"""What a user would write in place of `curve` and `design`. As a script: FILE [all]."""

import sys
import warnings
from pathlib import Path

import numpy as np
from scipy import optimize, stats


def curve(x, y, readings, tested=True, tuned=False):
    """A 1/x² line with Mandel's test, diagnostics, and intervals by Fieller's closed form.

    statsmodels refits for each deleted residual; if `tuned`, they come from their formula instead.
    """
    import statsmodels.api as sm

    design, w = sm.add_constant(x), x**-2
    fit = sm.WLS(y, design, w).fit()
    evidence = None
    if tested:
        mandel = sm.WLS(y, np.column_stack([design, x * x]), w).fit().compare_f_test(fit)
        influence = sm.OLS(y / x, design / x[:, None]).fit().get_influence()
        if tuned:
            inner, df = influence.resid_studentized_internal, fit.df_resid
            deleted = inner * np.sqrt((df - 1) / (df - inner**2))
        else:
            deleted = influence.resid_studentized_external
        evidence = fit.rsquared, fit.pvalues, fit.f_pvalue, mandel, deleted
    v, t = fit.cov_params(), stats.t.ppf(0.975, fit.df_resid)
    line = *fit.params, v[0, 0], v[0, 1], v[1, 1] + fit.scale, t, x.min(), x.max()
    return read(line, readings), evidence, line


def read(line, readings):
    a, b, v0, v1, v2, t, low, high = line
    rise = readings - a
    found = rise / b
    u = np.sqrt(v0 + 2 * v1 * found + v2 * found**2) / abs(b)
    p, q, r = b * b - t * t * v2, rise * b + t * t * v1, rise**2 - t * t * v0
    lower, upper = ((q + side * np.sqrt(q * q - p * r)) / p for side in (-1, 1))
    flags = np.where(found < low, "below range", np.where(found > high, "above range", ""))
    return {"concentration": found, "u": u, "lower": lower, "upper": upper, "flags": flags}


def batch(table, by="analyte"):
    import pandas as pd

    parts = []
    for name, rows in table.groupby(by, sort=False):
        x, y = rows["x"].to_numpy(), rows["y"].to_numpy()
        known = ~np.isnan(x)
        results = curve(x[known], y[known], y[~known], tuned=True)[0]
        names = {by: name} if isinstance(by, str) else dict(zip(by, name, strict=True))
        parts.append(
            pd.DataFrame({**names, "sample": rows["sample"].to_numpy()[~known], **results})
        )
    return pd.concat(parts)


def _logistic(x, a, b, c, d):
    return d + (a - d) / (1 + (x / c) ** b)


def plate(x, y, readings):
    """A 1/y² 4PL, with all of a plate's intervals found together by inverting the band."""
    start = y.min(), 1, x[np.abs(y - (y.min() + y.max()) / 2).argmin()], y.max()
    (a, b, c, d), v = optimize.curve_fit(_logistic, x, y, start, sigma=y)
    variance = np.sum((1 - _logistic(x, a, b, c, d) / y) ** 2) / (x.size - 4)
    t = stats.t.ppf(0.975, x.size - 4)

    def at(logs):
        share = 1 / (1 + np.exp(b * (logs - np.log(c))))
        fitted, slope = d + (a - d) * share, (d - a) * share * (1 - share)
        g = np.array([share, slope * (logs - np.log(c)), -slope * b / c, 1 - share])
        return fitted, np.sqrt(variance * fitted**2 + (g * (v @ g)).sum(axis=0)), slope * b

    def gap(logs, side):
        fitted, sd, _ = at(logs)
        return fitted - side * t * sd - readings

    # An interval that is open beyond a plateau has no root, so the steps are kept few.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        found = c * ((a - readings) / (readings - d)) ** (1 / b)
        _, sd, slope = at(np.log(found))
        lower, upper = (
            np.exp(optimize.newton(gap, np.log(found), args=(side,), maxiter=10))
            for side in (-1, 1)
        )
    flags = np.where(found < x.min(), "below range", np.where(found > x.max(), "above range", ""))
    u = found * sd / slope
    return {"concentration": found, "u": u, "lower": lower, "upper": upper, "flags": flags}


def plates(table):
    import pandas as pd

    parts = []
    for name, rows in table.groupby("analyte", sort=False):
        x, y = rows["x"].to_numpy(), rows["y"].to_numpy()
        known = ~np.isnan(x)
        parts.append(pd.DataFrame({"analyte": name, **plate(x[known], y[known], y[~known])}))
    return pd.concat(parts)


def workbook_and_plots(table, results, path):
    """A sheet of samples by analytes, and the curve and residuals of up to 12 analytes."""
    from matplotlib.figure import Figure

    by_sample = results.pivot(index="sample", columns="analyte", values="concentration")
    by_sample.to_excel(path.with_suffix(".xlsx"), engine="xlsxwriter")
    standards, figure = list(table.dropna().groupby("analyte"))[:12], Figure()
    for (_, rows), axes in zip(standards, figure.subplots(len(standards), 2), strict=True):
        fitted = np.polyval(np.polyfit(rows.x, rows.y, 1, w=1 / rows.x), rows.x)
        axes[0].plot(rows.x, rows.y, "o", rows.x, fitted)
        axes[1].plot(rows.x, (rows.y - fitted) / rows.x, "o")
    figure.savefig(path.with_suffix(".svg"))


def design(x, at, sd):
    """The half-widths, leverage, LOD and LOQ of an unweighted line, by the textbook formula."""
    n, mean, sxx = x.size, x.mean(), x.size * x.var()
    one, two = stats.t.ppf([0.95, 0.975], n - 2)

    def u(x0):
        return sd * np.sqrt(1 + 1 / n + (x0 - mean) ** 2 / sxx)

    return {
        "half_widths": two * u(at),
        "leverage": 1 / n + ((x - mean) ** 2).max() / sxx,
        "lod": optimize.brentq(lambda x0: x0 - one * (u(0) + u(x0)), 0, x.max()),
        "loq": optimize.brentq(lambda x0: x0 - 3 * two * u(x0), 0, x.max()),
    }


def designs(plans, sd=0.1):
    low, high = np.min(plans), np.max(plans)
    return [design(np.asarray(x), np.array([low, (low + high) / 2, high]), sd) for x in plans]


if __name__ == "__main__":
    import pandas as pd

    path = Path(sys.argv[1])
    table = pd.read_csv(path)
    results = batch(table)
    results.to_csv(path.with_suffix(".out"), index=False)
    if sys.argv[2:]:
        workbook_and_plots(table, results, path)
