"""What a scikit-learn user would write instead of the commands in `benchmarks.lifecycle`.

Each function takes what `opened` gives, and imports only what it needs. As a script, this opens the
files, calls one, and draws what `explore` and `validate` return.
"""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd


def select(data):
    """Kennard-Stone on the full distance matrix."""
    from sklearn.metrics import pairwise_distances

    distances = pairwise_distances(data.x)
    rows = list(np.unravel_index(distances.argmax(), distances.shape))
    gaps = distances[rows].min(axis=0)
    while len(rows) < max(15, len(data.x) // 10):
        rows.append(gaps.argmax())
        gaps = np.minimum(gaps, distances[rows[-1]])
    return rows


def explore(data):
    from sklearn.decomposition import PCA

    x = data.x
    pca = PCA(10).fit(x)
    scores = pca.transform(x)
    q = ((x - pca.inverse_transform(scores)) ** 2).sum(axis=1)
    t_squared = (scores**2 / pca.explained_variance_).sum(axis=1)
    figures = data.y.describe(), pd.DataFrame(x).duplicated().sum()
    return figures, [x[:60].T, pca.components_[:4].T], [scores[:, :2].T, (t_squared, q)]


def validate(pls, data):
    from scipy import stats

    y, predicted = data.y.to_numpy(), pls.predict(data.x)
    errors = predicted - y
    figures = stats.ttest_1samp(errors, 0), stats.linregress(predicted, y), stats.shapiro(errors)
    return figures, [np.sort(errors), errors], [(y, predicted), (y, errors)]


def monitor(pls, checks):
    x, order = checks.x, checks.date.argsort()
    residuals = ((x - pls.inverse_transform(pls.transform(x))) ** 2).sum(axis=1)
    errors = (pls.predict(x) - checks.protein).iloc[order]
    return errors.ewm(alpha=0.2, adjust=False).mean(), residuals[order]


def transfer(pls, primary, secondary):
    """Cross-validate one setting each of direct and piecewise direct standardisation."""
    from chemotools.adaptation import DirectStandardization, PiecewiseDirectStandardization
    from sklearn.model_selection import KFold

    a, b, scores = primary.x, secondary.x, []
    for method in DirectStandardization(), PiecewiseDirectStandardization(window_length=5):
        errors = [
            pls.predict(method.fit(b[rows], X_source=a[rows]).transform(b[held]))
            - pls.predict(a[held])
            for rows, held in KFold(10).split(a)
        ]
        scores.append(np.mean(np.concatenate(errors) ** 2))
    return scores


def opened(path):
    """Return a saved model, or a table's named columns with its spectra as the array `x`."""
    if str(path).endswith(".joblib"):
        import joblib

        return joblib.load(path)
    frame = pd.read_csv(path)
    first = [name[0].isdigit() for name in frame.columns].index(True)
    return SimpleNamespace(x=frame.iloc[:, first:].to_numpy(), **frame.iloc[:, :first])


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
