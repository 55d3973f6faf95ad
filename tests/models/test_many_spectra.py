"""The quicker ways for many spectra give what the plain ways give."""

import numpy as np
import pytest
from scipy.special import softmax

import calibrant
from calibrant.crossval.close_references import by_close_references
from calibrant.crossval.folds import link
from calibrant.models.copies import spectrum_keys
from calibrant.preprocess.chain import apply_chain
from calibrant.preprocess.channels import Bin
from tests.tasks.build.simulated import mixtures


def test_a_consensus_predicts_many_spectra_as_it_does_few():
    x, y = mixtures(3, 260)
    model = calibrant.build(x[:60], np.exp(2 * y[:60] / y.max()), preprocess=["d1:7", "snv+d2:9"])
    calibration, axis = model.model["y"], model.model.axis
    shortened = [each.shortened(x[0], axis) for each in calibration.members]
    assert len(shortened) > 1
    assert any(getattr(each.regression, "curvature", None) for each in shortened)
    assert all(len(each.candidate.steps) < 2 for each in shortened)
    many = calibration.predict(x[60:], axis)
    few = [calibration.predict(part, axis) for part in np.split(x[60:], 10)]
    for name in ("value", "half_width", "flag_bits"):
        found = np.concatenate([getattr(each, name) for each in few])
        np.testing.assert_allclose(getattr(many, name), found, rtol=1e-9)


def test_shortened_classifiers_give_the_same_probabilities():
    x, y = mixtures(1, 260)
    kinds = np.where(abs(y - np.median(y)) < 0.7 * y.std(), "middle", "end")
    model = calibrant.build(x[:120], kinds[:120], preprocess=["d1:7", "snv+d2:9"]).model
    found, axis = model.content.classification, model.axis
    assert any(each.curvature and each.steps for each in found.classifiers)
    for each in found.classifiers:
        centred = apply_chain(each.steps, x, axis)[0] - each.mean
        odds = centred @ each.rotation @ each.weights + each.offsets
        odds += each.curvature.predict(centred) if each.curvature else 0
        short = each.shortened(x[0], axis)
        assert len(short.steps) < max(1, len(each.steps))
        for own in (each, short):
            probabilities = own.probabilities(apply_chain(own.steps, x, axis)[0])
            np.testing.assert_allclose(probabilities, softmax(odds, axis=1), atol=1e-8)


@pytest.mark.parametrize("unit", [1e-40, 1, 1e25])
def test_near_copies_are_found_in_any_unit(unit):
    x, y = mixtures(3, 160)
    model = calibrant.build(unit * x[:80], y[:80], preprocess=["raw"], families=["pls"]).model
    rounded = unit * x.astype(np.float32).astype(float)
    near = model["y"].predict(rounded, model.axis, copies=True).near_copies
    assert near[:80].mean() > 0.95
    assert near[80:].mean() < 0.05


@pytest.mark.parametrize("width", [1, 2, 3, 7, 20, 50])
def test_bins_are_the_means_of_their_channels(width):
    x = np.random.default_rng(0).random((4, 20))
    plain = [x[:, start : start + width].mean(axis=1) for start in range(0, 20, width)]
    np.testing.assert_allclose(Bin(width).apply(x, np.arange(20.0)), np.transpose(plain))


def test_only_exact_copies_share_a_key():
    counts = np.random.default_rng(0).integers(-2, 3, (100_000, 8)).astype(float)
    x = np.vstack([counts, -counts[:50], np.nextafter(counts[:50], 9)])
    kinds = link(len(x), [[tuple(row) for row in x.tolist()]])
    assert np.array_equal(link(len(x), [spectrum_keys(x)]), kinds)
    assert np.array_equal(spectrum_keys(np.asfortranarray(x)), spectrum_keys(x))


def test_repeated_analyses_are_found_in_a_large_set():
    rng = np.random.default_rng(0)
    samples = rng.permutation(5000) // 2
    points = rng.normal(size=(2500, 12))[samples] + rng.normal(0, 0.01, (5000, 12))
    found = by_close_references(rng.random(2500)[samples] + rng.normal(0, 1e-3, 5000), [points])
    pairs = found[np.argsort(samples)].reshape(-1, 2)
    assert np.mean(pairs[:, 0] == pairs[:, 1]) > 0.99
    assert found.max() > 2400
