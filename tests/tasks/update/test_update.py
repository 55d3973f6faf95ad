import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import calibrant
from calibrant import DataError
from calibrant.io.combine import stacked
from tests.large_sets import AXIS, spectra, write_csv
from tests.tasks import lab
from tests.tasks.transfer.test_transfer import TWIN, scans

OLD = spectra(80)


def season(n, seed, first):
    """Samples with a further constituent, whose band lies under the analyte's."""
    data, band = spectra(n, seed, first), np.exp(-0.5 * ((AXIS - 1120) / 30) ** 2)
    return replace(
        data, values=data.values + np.random.default_rng(seed + 50).random((n, 1)) * band / 20
    )


def with_errors(data, rows, size):
    y = data.reference("a").copy()
    y[rows] += size
    return replace(data, references={"a": y})


@pytest.fixture(scope="module")
def parent():
    return calibrant.build(OLD, "a", fixed_factors=7, preprocess="raw").model


def test_the_new_model_is_the_same_recipe_on_all_samples(parent):
    both, test = stacked([OLD, season(30, 1, 100)]), season(400, 2, 200)
    result = calibrant.update(parent, both, validation=test, keep_outliers=True)
    x, y, plain = both.values, both.reference("a"), PLSRegression(7, scale=False)
    found = result.model.predict(test)
    assert np.allclose(
        found["a"], plain.fit(x, y).predict(test.values).clip(0 if y.min() >= 0 else None)
    )
    assert result.model.content.provenance.parent == parent.fingerprint
    crossed = cross_val_predict(plain, x, y, cv=PredefinedSplit(np.arange(110) % 10))
    new, tested = result.comparison.records()
    assert (new["samples"], new["change"], tested["change"]) == (30, "better", "better")
    assert new["rmsep_new"] == pytest.approx(lab.rms((crossed - y)[80:]))
    assert new["rmsep_old"] == pytest.approx(lab.rms((parent.predict(both)["a"] - y)[80:]))
    truth = test.reference("a")
    assert 0.91 < np.mean((found["a_lower"] < truth) & (truth < found["a_upper"])) < 0.99


def test_the_default_model_keeps_its_members_and_weights(command, tmp_path):
    old, new = (
        write_csv(tmp_path / f"{i}.csv", d) for i, d in enumerate([OLD, spectra(20, 1, 90)])
    )
    command("build", old, "--target", "a", "--out", tmp_path / "first")
    done = command("update", tmp_path / "first/model.json", old, new, "--out", tmp_path / "second")
    assert done.exit_code == 0
    first, second = (calibrant.load(tmp_path / name / "model.json") for name in ("first", "second"))
    recipes = [
        [(str(m.candidate), m.weight) for m in each["a"].members] for each in (first, second)
    ]
    assert recipes[0] == recipes[1]
    assert second["a"].figures.samples == 100
    summary = json.loads((tmp_path / "second/summary.json").read_text(encoding="utf-8"))
    assert (summary["status"], summary["parent"]) == ("pass", first.fingerprint)
    assert second.fingerprint in (tmp_path / "second/report.html").read_text(encoding="utf-8")


def test_exclusions_are_kept_and_a_new_gross_error_is_left_out():
    first = calibrant.build(OLD, "a", fixed_factors=7, preprocess="raw", exclude={"s3": "spilt"})
    both = stacked([with_errors(OLD, [], 0), with_errors(spectra(20, 1, 100), [4], 0.6)])
    second = calibrant.update(first.model, both).model
    excluded = second.content.provenance.options["excluded"]["a"]
    assert set(excluded) == {"s3", "s104"}
    assert excluded["s3"] == "by the user: spilt"
    assert calibrant.update(second, both, keep="s3").model["a"].figures.samples == 99


def test_a_worse_model_is_not_written(parent, tmp_path):
    both = stacked([with_errors(OLD, [], 0), with_errors(spectra(40, 1, 100), slice(None), 0.3)])
    result = calibrant.update(parent, both, validation=spectra(40, 2, 200))
    result.save(tmp_path)
    assert not result.passed
    assert "Validation set: the error grows" in repr(result)
    assert not (tmp_path / "model.json").exists()


def test_missing_old_samples_new_samples_or_references_are_told(parent):
    assert "Only 0 of the old model's 80" in repr(calibrant.update(parent, spectra(60, 1, 100)))
    assert "With 0 new samples" in repr(calibrant.update(parent, OLD))
    with pytest.raises(DataError, match="no reference values of a"):
        calibrant.update(parent, replace(OLD, references={}))


def test_a_transferred_model_is_updated_on_its_own_instrument():
    primary, secondary, own = scans(TWIN)
    moved = calibrant.transfer(lab.model(), primary, secondary).model
    new = calibrant.update(moved, own.take(range(100))).model
    test = own.take(range(100, 300))
    error = lab.rms(new.predict(test)["protein"] - test.reference("protein"))
    assert error < 1.3 * new["protein"].figures.expected_rmsep
    assert new.content.provenance.parent_provenance.parent == lab.model().fingerprint
    with pytest.raises(DataError, match="first instrument"):
        calibrant.update(moved, lab.training())


def test_build_fixes_the_number_of_factors():
    for count, family in ((4, "pcr"), (30, None)):
        result = calibrant.build(OLD, "a", fixed_factors=count, families=family, preprocess="raw")
        assert result.builds[0].calibration.members[0].candidate.recipe.factors == count
        assert "factors" in result.page().html()
    with pytest.raises(DataError, match="allow at most"):
        calibrant.build(OLD, "a", fixed_factors=60, preprocess="raw")
    with pytest.raises(DataError, match="for the families"):
        calibrant.build(OLD, "a", fixed_factors=3, families="ridge")


def test_an_old_outlier_that_was_kept_is_not_tested_again(monkeypatch):
    old = with_errors(OLD, [5], 1.0)
    model = calibrant.build(old, "a", fixed_factors=7, preprocess="raw", keep_outliers=True).model
    monkeypatch.setattr("calibrant.search.outliers._checks", None)
    result = calibrant.update(model, stacked([old, spectra(2, 1, 100)]))
    assert not result.targets["a"].named
    assert result.targets["a"].new_samples == 2
