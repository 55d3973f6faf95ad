"""What a scikit-learn user would write instead of the commands in `benchmarks.lifecycle`.

Each function takes pandas frames, and imports only what it needs. As a script, this reads the
files, calls one, and draws what `explore` and `validate` return.
"""

import sys

import numpy as np
import pandas as pd


def spectra(frame):
    return frame.iloc[:, [name[0].isdigit() for name in frame.columns].index(True) :].to_numpy()


def select(frame):
    """Kennard-Stone on the full distance matrix."""
    from sklearn.metrics import pairwise_distances

    distances = pairwise_distances(spectra(frame))
    rows = list(np.unravel_index(distances.argmax(), distances.shape))
    gaps = distances[rows].min(axis=0)
    while len(rows) < max(15, len(frame) // 10):
        rows.append(gaps.argmax())
        gaps = np.minimum(gaps, distances[rows[-1]])
    return rows


def explore(frame):
    from sklearn.decomposition import PCA

    x = spectra(frame)
    pca = PCA(10).fit(x)
    scores = pca.transform(x)
    q = ((x - pca.inverse_transform(scores)) ** 2).sum(axis=1)
    t_squared = (scores**2 / pca.explained_variance_).sum(axis=1)
    figures = frame.y.describe(), pd.DataFrame(x).duplicated().sum()
    return figures, [x[:60].T, pca.components_[:4].T], [scores[:, :2].T, (t_squared, q)]


def validate(pls, frame):
    from scipy import stats

    y, predicted = frame.y.to_numpy(), pls.predict(spectra(frame))
    errors = predicted - y
    figures = stats.ttest_1samp(errors, 0), stats.linregress(predicted, y), stats.shapiro(errors)
    return figures, [np.sort(errors), errors], [(y, predicted), (y, errors)]


def monitor(pls, checks):
    checks = checks.sort_values("date")
    x = spectra(checks)
    residuals = ((x - pls.inverse_transform(pls.transform(x))) ** 2).sum(axis=1)
    return (pls.predict(x) - checks.protein).ewm(alpha=0.2, adjust=False).mean(), residuals


def transfer(pls, primary, secondary):
    """Cross-validate one setting each of direct and piecewise direct standardisation."""
    from chemotools.adaptation import DirectStandardization, PiecewiseDirectStandardization
    from sklearn.model_selection import KFold

    a, b, scores = spectra(primary), spectra(secondary), []
    for method in DirectStandardization(), PiecewiseDirectStandardization(window_length=5):
        errors = [
            pls.predict(method.fit(b[rows], X_source=a[rows]).transform(b[held]))
            - pls.predict(a[held])
            for rows, held in KFold(10).split(a)
        ]
        scores.append(np.mean(np.concatenate(errors) ** 2))
    return scores


def opened(path):
    if str(path).endswith(".csv"):
        return pd.read_csv(path)
    import joblib

    return joblib.load(path)


def draw(lines, clouds, path):
    import matplotlib.pyplot as plt

    figure, (top, bottom) = plt.subplots(2, 2)
    for above, below, line, cloud in zip(top, bottom, lines, clouds, strict=True):
        above.plot(line)
        below.scatter(*cloud)
    figure.savefig(path)


if __name__ == "__main__":
    task, *paths = sys.argv[1:]
    result = globals()[task](*map(opened, paths))
    if task in ("explore", "validate"):
        result, *charts = result
        draw(*charts, paths[-1] + ".svg")
    print(result)
