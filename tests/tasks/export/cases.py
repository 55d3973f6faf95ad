"""Models of each kind, and spectra that raise each flag."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import calibrant
from calibrant.models.calibration import flag_text
from calibrant.tasks.example.instruments import FIRST, SECOND
from tests import large_sets
from tests.tasks import lab
from tests.tasks.build.simulated import saturating, spectra_of

MEAT = Path(calibrant.__file__).parent / "examples" / "tecator"
FORMAT_1 = Path(__file__).parents[1] / "transfer" / "transferred-v1.json"


def small(preprocess="snv+d1:7", target="a", data=None, **options):
    data = large_sets.spectra(60) if data is None else data
    options = {"families": "pls", "single": True, "preprocess": preprocess} | options
    return calibrant.build(data, target, **options).model, large_sets.spectra(10, seed=1).values


def _default():
    model = calibrant.build(MEAT / "train.csv", "fat").model
    return model, calibrant.read(MEAT / "test.csv").values


def _grain(model, instrument=FIRST):
    grain = lab.fresh_grain(5)
    return model, model.values_of(grain.scan(grain.draw(20), instrument, "test"))


def _transferred(**options):
    grain = lab.fresh_grain(0)
    samples = grain.draw(25)
    pair = [grain.scan(samples, each, "standard") for each in (FIRST, SECOND)]
    return _grain(calibrant.transfer(lab.model(), *pair, **options).model, SECOND)


def _falling_with_a_gap():
    """The baseline and the filter each work on two stretches."""
    data = large_sets.spectra(60)
    data = replace(data, values=data.values[:, ::-1], axis=data.axis[::-1])
    return small("baseline:0.3+d1:5", data=data, ranges=[(1000, 1300), (1400, 1780)])


def _bounded():
    x, y = saturating(0, np.random.default_rng(0).uniform(0, 6, 70))
    model, _ = small("raw", {"y": np.where(y > 4, ">4", y)[:60]}, spectra_of(x[:60]))
    assert model["y"].uncertainty.beyond_bound
    return model, x[60:]


def _format_1():
    model = calibrant.load(FORMAT_1)
    noise = np.random.default_rng(0).normal(1, 1e-3, (10, model.axis.size))
    return model, model.content.check_spectrum * noise


_MAKERS = {
    "default": _default,
    "single": lambda: _grain(lab.model()),
    "several targets": lambda: small(target=["a", "b"]),
    "monitored": lambda: _grain(
        calibrant.monitor(lab.model(), lab.checks(bias=1, last=20), correct=True).model
    ),
    "transferred": _transferred,
    "transferred piecewise": lambda: _transferred(method="pds"),
    "baseline": _falling_with_a_gap,
    "many steps": lambda: small("absorbance:10+splice:1250+emsc+bin:2+normalise:peak"),
    "bounded": _bounded,
    "kernel": lambda: small(families="kernel"),
    "network": lambda: small(families="network"),
    "format 1": _format_1,
}


@cache
def case(name):
    """Return a model, and spectra on its axis: ordinary ones, and then ever stranger ones."""
    model, spectra = _MAKERS[name]()
    mean, place = spectra.mean(axis=0), np.linspace(-1, 1, spectra.shape[1])
    spike, band = np.arange(place.size) == place.size // 4, np.exp(-((place / 0.05) ** 2))
    changes = [*(spectra[:4] - mean), *(mean - spectra[:4]), spike * mean / 50, band * mean / 50]
    strange = [mean + size * change for size in (0.1, 1.5, 4) for change in changes]
    blank = np.zeros((int(name != "many steps"), place.size))  # It has no absorbance.
    return model, np.vstack([spectra, np.abs(strange), blank])


def expected(model, spectra):
    """Return the columns of `predict`, as if each spectrum came alone."""
    columns = {}
    for each in model.content.calibrations:
        found, target = each.predict(spectra, model.axis), each.target
        columns |= {target: found.value, f"{target}_lower": found.lower}
        columns |= {f"{target}_upper": found.upper}
        columns[f"{target}_flags"] = [flag_text(bits) for bits in found.flag_bits.tolist()]
    return columns


def assert_equal(found, wanted):
    for name, column in wanted.items():
        if isinstance(column, list):
            assert list(found[name]) == column, name
        else:
            np.testing.assert_allclose(found[name], column, rtol=1e-8, atol=1e-8, err_msg=name)


NAMES = list(_MAKERS)
