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


def validate_checked(pls, data, train):
    """The same, and then T², Q and a search for copies of calibration spectra."""
    scores = pls.transform(data.x)
    t_squared = (scores**2 / pls.x_scores_.var(axis=0)).sum(axis=1)
    q = ((data.x - pls.inverse_transform(scores)) ** 2).sum(axis=1)
    figures, *charts = validate(pls, data)
    return (figures, t_squared.max(), q.max(), _copies(train, data)), *charts


def _copies(train, data):
    spectra = [*train.x, *np.ascontiguousarray(data.x)]
    return len(spectra) - len({each.tobytes() for each in spectra})


def validate_classes(pipeline, data):
    from scipy import stats
    from sklearn import metrics

    true, probabilities = data.kind.to_numpy(str), pipeline.predict_proba(data.x)
    found = pipeline.classes_[probabilities.argmax(axis=1)]
    interval = stats.binomtest(int(np.sum(true == found)), true.size).proportion_ci()
    return (
        interval,
        metrics.classification_report(true, found),
        metrics.confusion_matrix(true, found),
    )


def snv(x):
    x = np.asarray(x)
    return (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, ddof=1, keepdims=True)


def treated(*estimators):
    """Return a pipeline of SNV, a first derivative and the `estimators`."""
    from scipy.signal import savgol_filter
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer as Step

    settings = {"window_length": 15, "polyorder": 2, "deriv": 1}
    return make_pipeline(Step(snv), Step(savgol_filter, kw_args=settings), *estimators)


def predict(pipeline, data):
    return pd.DataFrame({"sample": data.sample, "y": pipeline.predict(data.x)})


def predict_classes(pipeline, data):
    probabilities = pipeline.predict_proba(data.x)
    found = pipeline.classes_[probabilities.argmax(axis=1)]
    return pd.DataFrame({"sample": data.sample, "kind": found, "p": probabilities.max(axis=1)})


def average(pipeline, data):
    """Each sample's mean, SD and count, and whether the mean is within a specification."""
    means = predict(pipeline, data).groupby("sample", sort=False).y.agg(["mean", "std", "size"])
    return means.assign(spec=np.where(means["mean"].between(0.2, 0.8), "pass", "fail"))


def update(pipeline, data):
    """Refit, and compare the old model with the cross-validated new one."""
    from sklearn.base import clone
    from sklearn.model_selection import cross_val_predict

    x, y = data.x, data.y.to_numpy()
    predicted = pipeline.predict(x), cross_val_predict(pipeline, x, y, cv=10)
    return clone(pipeline).fit(x, y), [np.sqrt(np.mean((each - y) ** 2)) for each in predicted]


def export(pls):
    """skl2onnx takes no SNV or filter, so this is the PLS step alone."""
    from skl2onnx import to_onnx

    return to_onnx(pls, np.zeros((1, pls.n_features_in_))).SerializeToString()


def monitor(pls, checks, scores=None):
    x, order = checks.x, checks.date.argsort()
    scores = pls.transform(x) if scores is None else scores
    residuals = ((x - pls.inverse_transform(scores)) ** 2).sum(axis=1)
    errors = (pls.predict(x) - checks.protein).iloc[order]
    return errors.ewm(alpha=0.2, adjust=False).mean(), residuals[order]


def monitor_checked(pls, checks, train):
    """The same, and then T² and a search for copies of calibration spectra."""
    scores = pls.transform(checks.x)
    t_squared = (scores**2 / pls.x_scores_.var(axis=0)).sum(axis=1)
    return monitor(pls, checks, scores), t_squared.max(), _copies(train, checks)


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
    if task in ("explore", "validate", "validate_checked"):
        result, *charts = result
        draw(*charts, paths[-1] + ".svg")
    print(result.to_csv() if isinstance(result, pd.DataFrame) else result)
