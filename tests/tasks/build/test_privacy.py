"""Attempts to rebuild calibration samples from saved files."""

import base64
import json
import warnings
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import calibrant
from calibrant.models.copies import BloomFilter, fingerprints
from calibrant.preprocess.chain import apply_chain
from tests.tasks.build.simulated import mixtures, spectra_of


def leaves(value):
    """Yield every array, list and single value in a saved document."""
    if isinstance(value, dict) and "base64" in value:
        yield np.frombuffer(base64.b64decode(value["base64"])).reshape(value["shape"])
    elif isinstance(value, dict | list):
        if isinstance(value, list):
            yield np.empty(len(value)) * np.nan
        for each in value.values() if isinstance(value, dict) else value:
            yield from leaves(each)
    else:
        yield value


def saved(content, path):
    with warnings.catch_warnings():
        warnings.simplefilter("error", calibrant.DataWarning)
        content.save(path)
    return list(leaves(json.loads(path.read_text())))


def closeness(points, own, others):
    """How near stored points come to the samples, over how near they come to unseen ones."""
    nearest = [cdist(each, points).min(axis=1) for each in (own, others)]
    return np.quantile(nearest[0], 0.25) / np.quantile(nearest[1], 0.25)


def attempts(calibration, own, others, axis):
    """Yield `closeness` in every space in which the calibration stores points."""
    domain = calibration.domain
    rebuilt = domain.mean + domain.scores @ domain.loadings
    treated = [calibration.treated(each, axis) for each in (own, others)]
    yield closeness(rebuilt, *treated)
    yield closeness(domain.scores, *(domain.split(each)[0] for each in treated))
    for member in calibration.members:
        steps, fit = (*calibration.standardisation, *member.candidate.steps), member.regression
        treated = [apply_chain(steps, each, axis)[0] for each in (own, others)]
        if curvature := getattr(fit, "curvature", None):
            yield closeness(curvature.landmarks, *map(curvature.scores, treated))
        if hasattr(fit, "support"):
            yield closeness(fit.support, *map(fit._points, treated))


def streamed(data):
    return calibrant.build_streamed(lambda: [data], "y").model


def corrected(data):
    checks = replace(data, values=data.values + 1e-9, references={"y": data.reference("y") - 3})
    return calibrant.monitor(BUILDS["single"](data), checks, correct=True).model


def transferred(data):
    second = replace(data, values=1.02 * data.values + 0.05)
    return calibrant.transfer(BUILDS["single"](data), data, second).model


BUILDS = {
    "default": lambda data: calibrant.build(data, "y").model,
    "single": lambda data: calibrant.build(data, "y", single=True, families="pls").model,
    "streamed": streamed,
    "monitor": corrected,
    "transfer": transferred,
    "update": lambda data: calibrant.update(BUILDS["default"](data.take(range(50))), data).model,
}


@pytest.mark.parametrize(("kind", "n"), [*((kind, 73) for kind in BUILDS), ("default", 29)])
def test_neither_spectra_nor_references_can_be_rebuilt(kind, n, tmp_path):
    x, y = mixtures(3, n + 400)
    y = y + 0.1 * (y - 10) ** 2 * (kind == "default")
    model = BUILDS[kind](spectra_of(x[:n], y=y[:n]))
    found = saved(model, tmp_path / "model.json")
    arrays = [each for each in found if isinstance(each, np.ndarray)]
    assert n not in {size for each in arrays for size in each.shape}
    numbers = np.hstack([*map(np.ravel, arrays), *(v for v in found if isinstance(v, float))])
    assert set(y[:n][np.isin(y[:n], numbers)]) <= {y[:n].min(), y[:n].max()}
    assert not np.isin(x[:n], numbers).any()
    assert not set(fingerprints(x[:n])) & {each for each in found if isinstance(each, str)}
    own, others = (1.02 * v + 0.05 if kind == "transfer" else v for v in (x[:n], x[n:]))
    assert min(attempts(model["y"], own, others, model.axis)) > 0.5


def test_the_same_attempts_succeed_on_a_family_that_keeps_its_samples(tmp_path):
    x, y = mixtures(3, 200)
    model = calibrant.build(x[:73], y[:73], families="kernel", single=True).model
    assert min(attempts(model["y"], x[:73], x[73:], model.axis)) < 1e-6
    with pytest.warns(calibrant.DataWarning, match="Share it as you would the data"):
        model.save(tmp_path / "model.json")


def test_an_excluded_samples_reference_is_not_quoted():
    x, y = mixtures(3, 60)
    y[7] = 77.77
    result = calibrant.build(spectra_of(x, y=y), "y", single=True, families="pls")
    assert "77.77" in result.builds[0].named[0].reason
    assert result.model.content.provenance.options["excluded"] == {"y": {"S007": "gross error"}}


@pytest.mark.parametrize("kind", ["library", "model"])
def test_curved_classifiers_hold_no_sample(kind, tmp_path):
    rng, turn = np.random.default_rng(0), np.random.default_rng(1).uniform(0, 7, 600)
    rings = np.c_[np.cos(turn), np.sin(turn)] * np.tile([1, 3], 300)[:, None]
    values = 5 + rings @ rng.standard_normal((2, 20)) + rng.normal(0, 0.05, (600, 20))
    build = calibrant.build_library if kind == "library" else calibrant.build
    made = getattr(build(values[:146], ["in", "out"] * 73), kind)
    found = saved(made, tmp_path / "saved.json")
    assert not {146, 73} & {size for each in found for size in np.shape(each)}
    classifiers = (made.content if kind == "library" else made["y"]).classifiers
    curved = [each for each in classifiers if each.curvature]
    assert curved
    for each in curved:
        treated = apply_chain(each.steps, values, made.content.axis)[0]
        scores = each.curvature.scores(treated - each.mean)
        assert closeness(each.curvature.landmarks, scores[:146], scores[146:]) > 0.5


@pytest.mark.parametrize("count", [6, 3000])
def test_a_bloom_filter_knows_all_its_keys_and_hardly_any_other(count):
    keys = np.random.default_rng(0).integers(2**64, size=count + 500_000, dtype=np.uint64)
    known = BloomFilter.of(keys[:count]).holds(keys)
    assert known[:count].all()
    assert known[count:].sum() <= 3
