"""Simulated calibration problems whose true error is known."""

from dataclasses import replace

import numpy as np

import calibrant


def spectra_of(values, **references):
    ids = tuple(f"S{row:03}" for row in range(len(values)))
    axis = 1100 + 4.0 * np.arange(values.shape[1])
    return calibrant.Spectra(values=values, axis=axis, ids=ids, unit="nm", references=references)


def mixtures(seed, n, p=80):
    """Return spectra and references. Each seed has its own bands, scatter, noise and curvature."""
    rng = np.random.default_rng(seed)
    sources, grid = rng.integers(3, 9), np.linspace(0, 1, p)
    centres, widths = rng.random((sources, 3, 1)), rng.uniform(0.03, 0.15, (sources, 3, 1))
    pure = np.exp(-0.5 * ((grid - centres) / widths) ** 2).sum(axis=1)
    scatter, noise, error = rng.uniform(0, 0.04), 10 ** rng.uniform(-3, -1.5), rng.uniform(0.1, 0.6)
    bend = rng.choice([0, 0.03])
    amounts = rng.normal(0.5, 0.15, (n, sources))
    clean = amounts @ pure
    values = (clean - bend * clean**2) * rng.normal(1, scatter, (n, 1)) + rng.normal(
        0, scatter, (n, 1)
    )
    return values + rng.normal(0, noise, (n, p)), 20 * amounts[:, 0] + rng.normal(0, error, n)


def saturating(seed, y):
    """Return spectra whose response levels off as `y` grows, and `y` as the laboratory finds it."""
    rng, grid = np.random.default_rng(seed), np.linspace(0, 1, 60)
    pure = np.exp(-0.5 * ((grid - rng.random((4, 1))) / rng.uniform(0.04, 0.15, (4, 1))) ** 2)
    values = np.c_[1 - np.exp(-y / 4), rng.normal(0.5, 0.1, (y.size, 3))] @ pure
    return values + rng.normal(0, 1e-3, values.shape), y + rng.normal(0, 0.03, y.size) * (y > 0)


def honesty_ratio(seed, n=40, **options):
    """Build on `n` samples; return true over expected RMSEP, and the intervals' coverage."""
    values, y = mixtures(seed, n + 1000)
    result = calibrant.build(spectra_of(values[:n], y=y[:n]), "y", **options)
    estimate = result.builds[0].calibration.predict(values[n:], result.data.axis)
    errors = estimate.value - y[n:]
    ratio = np.sqrt(np.mean(errors**2)) / result.expected_rmsep["y"]
    return ratio, np.mean(np.abs(errors) <= estimate.half_width)


def noise_is_usable(seed):
    rng = np.random.default_rng(seed)
    return calibrant.build(rng.normal(size=(40, 80)), rng.normal(size=40)).passed


def graded(seed, n, shares=(0.5, 0.5)):
    """Return mixtures with a label `grade`, which cuts their noisy reference into these shares."""
    values, y = mixtures(seed, n)
    codes = np.searchsorted(np.quantile(y, np.cumsum(shares)[:-1]), y)
    return replace(spectra_of(values), labels={"grade": tuple(f"g{code}" for code in codes)})
