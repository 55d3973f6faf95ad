"""The scikit-learn adapters beside their peers: `python -m benchmarks.adapters [SECTION ...]`."""

import statistics
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from chemotools import baseline, derivative, feature_selection, physics, scale, scatter, smooth
from chemotools.adaptation import PiecewiseDirectStandardization, XAxisInterpolator
from sklearn import decomposition, kernel_ridge, linear_model
from sklearn.cross_decomposition import PLSRegression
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
    "steps": partial(table, "Calibrant / chemotools", step_cases),
    "baseline": partial(table, "Calibrant / chemotools", baseline_cases, memory=False),
    "frames": partial(table, "On frames / chemotools", step_cases, frames=True, memory=False),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
