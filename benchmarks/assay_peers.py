"""What a user would write in place of `curve` for an assay. As a script: FUNCTION FILE [SAVED]."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize, stats

from benchmarks import curve_peers


def _asymmetric(x, a, b, c, d, g):
    return d + (a - d) / (1 + (x / c) ** b) ** g


def five_parameters(x, y, reading):
    """A 1/y² 5PL with a positive exponent, and one reading's interval by inverting the band."""
    start = y.min(), 1, x[np.abs(y - (y.min() + y.max()) / 2).argmin()], y.max(), 1
    best, v = optimize.curve_fit(_asymmetric, x, y, start, sigma=y)
    variance = np.sum((1 - _asymmetric(x, *best) / y) ** 2) / (x.size - 5)
    t, steps = stats.t.ppf(0.975, x.size - 5), best[:, None] * (1 + 1e-7 * np.eye(5))

    def gap(at, side):
        fitted = _asymmetric(at, *best)
        g = (_asymmetric(at, *steps) - fitted) / (1e-7 * best)
        return fitted - side * t * np.sqrt(variance * fitted**2 + g @ v @ g) - reading

    a, b, c, d, g = best
    found = c * (((a - d) / (reading - d)) ** (1 / g) - 1) ** (1 / b)
    lower, upper = (optimize.newton(gap, found, args=(side,)) for side in (-1, 1))
    return {"concentration": found, "lower": lower, "upper": upper}


def plates(path):
    return curve_peers.plates(pd.read_csv(path))


def qpcr(path):
    """Each target's efficiency, and each sample's mean quantity with a symmetric interval."""
    table, parts = pd.read_csv(path, na_values="Undetermined"), []
    for target, rows in table.groupby("Target", sort=False):
        standards = rows[rows["Task"] == "STANDARD"]
        x, y = np.log10(standards["Quantity"].to_numpy()), standards["Cq"].to_numpy()
        line, wells = stats.linregress(x, y), rows[rows["Task"] == "UNKNOWN"]
        logs = (wells["Cq"] - line.intercept) / line.slope
        found = (10**logs).groupby(wells["Sample"], sort=False).mean()
        spread = x.size * x.var() * (1 + 1 / x.size) + (np.log10(found) - x.mean()) ** 2
        width = stats.t.ppf(0.975, x.size - 2) * line.stderr * np.sqrt(spread) / abs(line.slope)
        ends = {"lower": found / 10**width, "upper": found * 10**width}
        curve = {"target": target, "efficiency": 10 ** (-1 / line.slope) - 1}
        parts.append(pd.DataFrame({"concentration": found, **ends, **curve}))
    return pd.concat(parts)


def export(path):
    """An export with two header rows, whose layout the script is told."""
    table, parts = pd.read_csv(path, header=[0, 1]), []
    names, known = table.iloc[:, 0].to_numpy(), (table.iloc[:, 1] == "Cal").to_numpy()
    numbers = table.iloc[:, 2:].to_numpy(float)
    for at in range(0, numbers.shape[1], 4):
        x, _, area, internal = numbers[:, at : at + 4].T
        y, name = area / internal, table.columns[at + 2][0].removesuffix(" Method")
        results = curve_peers.curve(x[known], y[known], y[~known], tuned=True)[0]
        parts.append(pd.DataFrame({"analyte": name, "sample": names[~known], **results}))
    return pd.concat(parts)


def batches(path):
    return curve_peers.batch(pd.read_csv(path), ["analyte", "batch"])


def save_lines(standards, path):
    lines = {
        name: curve_peers.curve(rows["x"].to_numpy(), rows["y"].to_numpy(), np.zeros(0), False)[2]
        for name, rows in standards.groupby("analyte")
    }
    path.write_text(json.dumps(lines))


def later(path, saved):
    """Samples alone, read all at once from saved coefficients and covariances."""
    table, lines = pd.read_csv(path), pd.DataFrame(json.loads(Path(saved).read_text())).T
    own = lines.loc[table["analyte"]].to_numpy().T
    return table.assign(**curve_peers.read(own, table["y"].to_numpy()))


if __name__ == "__main__":
    name, *paths = sys.argv[1:]
    globals()[name](*paths).to_csv(Path(paths[0]).with_suffix(".out"))
