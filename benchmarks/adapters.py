"""The scikit-learn adapters beside their peers: `python -m benchmarks.adapters [SECTION ...]`."""

import statistics
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from chemotools import baseline, derivative, feature_selection, physics, scale, scatter, smooth
from chemotools.adaptation import PiecewiseDirectStandardization, XAxisInterpolator
from sklearn import (
    decomposition,
    gaussian_process,
    kernel_ridge,
    linear_model,
    model_selection,
    neighbors,
    neural_network,
    preprocessing,
)
from sklearn.cross_decomposition import PLSRegression
from sklearn.gaussian_process.kernels import DotProduct, Matern
from sklearn.pipeline import make_pipeline

from benchmarks.timing import best_time, mixtures, peak_megabytes, print_header, print_row
from calibrant import sklearn as ours

SIZES = ((60, 100), (500, 700), (5000, 700))


def spectra(n, p):
    values, amounts = mixtures(n, p)
    return values + 0.1, amounts, 1100 + 2.0 * np.arange(p)


def cell(own, peer, budget=0.1):
    """Return the speed ratio, and it beside both times."""
    own_time, peer_time = (best_time(call, budget) for call in (own, peer))
    ratio = peer_time / own_time
    own_ms, peer_ms = (float(f"{1e3 * time:.3g}") for time in (own_time, peer_time))
    return ratio, f"{own_ms:g} / {peer_ms:g}: {ratio:.1f}x"


def megabytes(own, peer):
    return f"{peak_megabytes(own):.0f} / {peak_megabytes(peer):.0f}"


def table(title, cases, sizes=SIZES, frames=False, memory=True):
    """Print a row per case; `cases(x, amounts, axis)` gives, by name, our call and the peer's."""
    columns = []
    for n, p in sizes:
        x, amounts, axis = spectra(n, p)
        if frames:  # The least convenient input: column by column, on a falling axis.
            x, axis = pd.DataFrame(x, columns=axis[::-1]), axis[::-1]
        columns.append(cases(x, amounts, axis))
    print_header(title, *(f"{n} × {p}, ms" for n, p in sizes), *["Peak MB, largest"] * memory)
    ratios = []
    for name, largest in columns[-1].items():
        cells = [cell(*column[name]) for column in columns]
        ratios.append([ratio for ratio, _ in cells])
        print_row(name, *(text for _, text in cells), *([megabytes(*largest)] if memory else []))
    means = (f"{statistics.geometric_mean(column):.1f}x" for column in zip(*ratios, strict=True))
    print_row("Geometric mean", *means, *[""] * memory)
    print()


def pls_cases(x, amounts, axis):
    cases = {
        f"{count} components": (count, False, amounts[:, 0].copy()) for count in (2, 10, 20)
    } | {
        "10, scaled": (10, True, amounts[:, 0].copy()),
        "10, 4 targets": (10, False, amounts[:, :4]),
    }
    return {
        name: [partial(kind(count, scale=scaled).fit, x, y) for kind in (ours.PLS, PLSRegression)]
        for name, (count, scaled, y) in cases.items()
    }


def model_cases(x, amounts, axis):
    y = amounts[:, 0].copy()
    pcr = make_pipeline(decomposition.PCA(10), linear_model.LinearRegression())
    pairs = {
        "PCA(10)": (ours.PCA(10), decomposition.PCA(10)),
        "PCR(10)": (ours.PCR(10), pcr),
        "Ridge": (ours.Ridge(), linear_model.Ridge(1e-3)),
        "KernelRidge": (ours.KernelRidge(), kernel_ridge.KernelRidge(1e-6, kernel="rbf")),
    }
    cases = {f"{name} fit": [partial(e.fit, x, y) for e in pair] for name, pair in pairs.items()}
    fitted = ours.PLS(10).fit(x, y), PLSRegression(10, scale=False).fit(x, y)
    return cases | {"PLS predict": [partial(each.predict, x) for each in fitted]}


def other_cases(x, amounts, axis):
    """The peers of the nonlinear models work on scikit-learn's PLS scores, as ours do on ours."""
    y, new, few = amounts[:, 0].copy(), x[:50], x[:, :: x.shape[1] // 10]
    process = gaussian_process.GaussianProcessRegressor(
        DotProduct() + Matern(3, nu=2.5), alpha=1e-3, optimizer=None, normalize_y=True
    )
    network = neural_network.MLPRegressor(
        hidden_layer_sizes=4, activation="tanh", solver="lbfgs", random_state=0
    )

    def scores():
        return preprocessing.scale(PLSRegression(10, scale=False).fit(x, y).x_scores_)

    def peer_local():
        own = scores()
        near = neighbors.NearestNeighbors(n_neighbors=int(0.3 * len(x))).fit(own)
        for row, rows in enumerate(near.kneighbors(own[: len(new)])[1]):
            PLSRegression(10, scale=False).fit(own[rows], y[rows]).predict(own[[row]])

    groups = np.arange(len(x)) // 3
    return {
        "MLR fit, 10 channels": [
            partial(each.fit, few, y) for each in (ours.MLR(), linear_model.LinearRegression())
        ],
        "Stepwise fit": [
            partial(each.fit, x, y)
            for each in (ours.Stepwise(), linear_model.OrthogonalMatchingPursuit(n_nonzero_coefs=5))
        ],
        "GaussianProcess fit": (
            partial(ours.GaussianProcess().fit, x, y),
            lambda: process.fit(scores(), y),
        ),
        "Network fit": (partial(ours.Network().fit, x, y), lambda: network.fit(scores(), y)),
        "LocalPLS fit, 50 predictions": (
            lambda: ours.LocalPLS().fit(x, y).predict(new),
            peer_local,
        ),
        "ReplicateFolds": [
            lambda each=each: list(each.split(x, y, groups))
            for each in (ours.ReplicateFolds(), model_selection.GroupKFold(10))
        ],
    }


def auto_cases(x, amounts, axis):
    """The peer tries 4 preprocessings and 5 counts in 5 folds; Calibrant tries far more."""
    y, snv = amounts[:, 0].copy(), scatter.StandardNormalVariate()
    slope = derivative.SavitzkyGolay(window_length=15, polyorder=2)
    grid = {
        "standardnormalvariate": [snv, "passthrough"],
        "savitzkygolay": [slope, "passthrough"],
        "plsregression__n_components": [2, 5, 10, 15, 20],
    }
    peer = model_selection.GridSearchCV(make_pipeline(snv, slope, PLSRegression(scale=False)), grid)
    pair = ours.AutoCalibration(families="pls"), peer
    return {"AutoCalibration fit, PLS": [partial(each.fit, x, y) for each in pair]}


def step_cases(x, amounts, axis):
    low, high, window = *np.sort(axis)[[10, -30]], {"window_length": 15, "polyorder": 2}
    between = np.sort(axis[1:] + axis[:-1]) / 2
    pairs = {
        "SNV": (ours.SNV(), scatter.StandardNormalVariate()),
        "MSC": (ours.MSC(), scatter.MultiplicativeScatterCorrection()),
        "EMSC": (ours.EMSC(), scatter.ExtendedMultiplicativeScatterCorrection(order=2)),
        "Detrend": (ours.Detrend(), baseline.PolynomialCorrection(order=2)),
        "Smoothing": (ours.SavitzkyGolay(), smooth.SavitzkyGolayFilter(**window)),
        "1st derivative": (ours.SavitzkyGolay(15, 2, 1), derivative.SavitzkyGolay(**window)),
        "Normalise": (ours.Normalise(), scale.NormScaler(2)),
        "Normalise, area": (ours.Normalise("area"), scale.NormScaler(1)),
        "Normalise, peak": (ours.Normalise("peak"), scale.MinMaxScaler(use_min=False)),
        "Absorbance": (
            ours.Absorbance(),
            physics.IntensityConversion("transmittance", "absorbance"),
        ),
        "Centre": (ours.Centre(), scale.ParetoScaler(p=0)),
        "Scale": (ours.Scale(), scale.ParetoScaler(p=1, with_mean=False)),
        "Ranges": (
            ours.Ranges([(low, high)], axis=axis),
            feature_selection.RangeCut(
                *(low, high)[:: 1 if axis[0] < axis[1] else -1], x_axis=axis
            ),
        ),
    }
    cases = {name: [partial(e.fit_transform, x) for e in pair] for name, pair in pairs.items()}
    y, primary = amounts[:, 0].copy(), 1.1 * np.asarray(x)[:30] + 0.01

    def peer_vip():
        model = PLSRegression(10, scale=False).fit(x, y)
        return feature_selection.VIPSelector(model).fit_transform(x)

    def peer_pds():
        peer = PiecewiseDirectStandardization(window_length=2, n_components=2)
        return peer.fit(x[:30], X_source=primary).transform(x)

    return cases | {
        "VIP": (partial(ours.VIP().fit_transform, x, y), peer_vip),
        "Resample": (
            partial(ours.Resample(between, axis=axis).fit_transform, x),
            lambda: (
                XAxisInterpolator(between, method="linear")
                .fit(x)
                .transform(x, x_axis=np.sort(axis))
            ),
        ),
        "Standardise": (
            lambda: ours.Standardise().fit(x[:30], primary=primary).transform(x),
            peer_pds,
        ),
    }


def baseline_cases(x, amounts, axis):
    peer = baseline.AsLs(lam=(0.02 * axis.size) ** 4, penalty=0.01)
    return {"Baseline": [partial(each.fit_transform, x) for each in (ours.Baseline(), peer)]}


SECTIONS = {
    "pls": partial(table, "PLS fit / PLSRegression", pls_cases),
    "wide": partial(table, "PLS fit / PLSRegression", pls_cases, ((80, 700), (300, 4000))),
    "models": partial(table, "Calibrant / scikit-learn", model_cases),
    "others": partial(table, "Calibrant / scikit-learn", other_cases),
    "auto": partial(table, "Calibrant / GridSearchCV", auto_cases, (*SIZES[:2], (2000, 700))),
    "steps": partial(table, "Calibrant / chemotools", step_cases),
    "baseline": partial(table, "Calibrant / chemotools", baseline_cases, memory=False),
    "frames": partial(table, "On frames / chemotools", step_cases, frames=True, memory=False),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
