"""Builds with a target of labels, and what can be done with their models."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import calibrant
from calibrant import DataError, DataWarning
from calibrant.cli.results import show
from tests.tasks.build.simulated import graded

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.DataWarning")

QUICK = {"families": "lda", "preprocess": "snv"}


def relabelled(spectra, labels, name="grade"):
    return replace(spectra, labels={**spectra.labels, name: tuple(map(str, labels))})


@pytest.fixture(scope="module")
def sets():
    data = graded(1, 690, shares=(0.6, 0.3, 0.1))
    return data.take(range(90)), data.take(range(90, 690))


@pytest.fixture(scope="module")
def built(sets):
    return calibrant.build(sets[0], "grade", validation=sets[1])


def test_the_stated_accuracy_and_the_probabilities_hold_for_new_samples(built, sets):
    found = built.model.predict(sets[1])
    assert list(found.columns()) == ["sample", "grade", "grade_probability", "grade_flags"]
    right, figures = np.equal(found["grade"], sets[1].label("grade")), built.model["grade"].figures
    assert 0.8 < right.mean() < 0.99
    assert figures.lower < right.mean() < figures.upper
    assert found["grade_probability"].mean() == pytest.approx(right.mean(), abs=0.06)
    doubted = np.array(["uncertain class" in flags for flags in found["grade_flags"]])
    assert right[doubted].mean() < right[~doubted].mean() - 0.15
    assert built.summary()["targets"]["grade"]["validation"]["accuracy"] == right.mean()


def test_a_saved_model_predicts_the_same_and_flags_a_stranger(built, sets, tmp_path):
    built.save(tmp_path / "out")
    model, values = calibrant.load(tmp_path / "out" / "model.json"), sets[1].values[:200].copy()
    details = model.predict(values, details=True).to_frame()
    pd.testing.assert_frame_equal(details, built.model.predict(values, details=True).to_frame())
    np.testing.assert_allclose(details.filter(like="probability_").sum(axis=1), 1)
    assert details["grade_flags"].str.contains("residual|band").mean() < 0.1
    values += 0.3 * np.exp(-0.5 * ((np.arange(80) - 50) / 2) ** 2)
    assert all("spectral residual" in flags for flags in model.predict(values)["grade_flags"])
    summary = json.loads((tmp_path / "out" / "summary.json").read_text(encoding="utf-8"))
    assert np.sum(summary["targets"]["grade"]["confusion"]) == 90
    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert all(word in report for word in ("Confusion matrix", "Specificity", "ROC"))


@pytest.mark.parametrize("seed", range(3))
def test_random_labels_get_no_model_even_with_repeated_scans(seed, sets):
    rng = np.random.default_rng(seed)
    scans = relabelled(sets[0].take(range(30)), rng.choice(["a", "b"], 30)).take(np.arange(90) // 3)
    scans = replace(scans, values=scans.values + rng.normal(0, 1e-4, scans.values.shape))
    result = calibrant.build(scans, "grade")
    assert (result.model, result.passed) == (None, False)


def test_lots_that_each_have_a_random_label_are_found_and_give_no_model():
    rng, lots = np.random.default_rng(0), np.arange(160) % 16
    values = 3 + rng.normal(size=(16, 30))[lots] + rng.normal(0, 0.7, (160, 30))
    data = pd.DataFrame(values, columns=range(1000, 1030))
    data["orchard"], data["grade"] = [f"o{n}" for n in lots], np.array(["a", "b"])[lots % 2]
    result = calibrant.build(data, "grade", **QUICK)
    assert result.summary()["targets"]["grade"]["batches"]["column"] == "orchard"
    assert result.model is None


def test_a_class_from_a_single_lot_raises_a_doubt(sets):
    lots = [label if label == "g2" else row % 4 for row, label in enumerate(sets[0].label("grade"))]
    verdict = calibrant.build(relabelled(sets[0], lots, "Batch"), "grade", **QUICK).verdict()
    assert verdict.status == "doubt"
    assert "g2 has only one value of 'Batch'" in " ".join(verdict.details)


def test_equal_classes_favour_the_rare_one():
    data = graded(2, 1200, shares=(0.92, 0.08))
    rare = np.array(data.label("grade")[200:]) == "g1"
    found = [
        calibrant.build(data.take(range(200)), "grade", equal_classes=equal, **QUICK).model
        for equal in (False, True)
    ]
    plain, equal = (np.array(m.predict(data.values[200:])["grade"])[rare] == "g1" for m in found)
    assert equal.mean() > plain.mean() + 0.1


@pytest.mark.parametrize("family", ["lda", "evidence"])
def test_many_classes_in_few_dimensions_do_not_hide_each_other(family):
    rng, classes = np.random.default_rng(0), np.arange(400) % 25
    places = np.c_[classes % 5, classes // 5] + rng.normal(0, 0.15, (400, 2))
    values = places @ rng.normal(size=(2, 12)) + rng.normal(0, 0.01, (400, 12))
    result = calibrant.build(
        values[:150], classes[:150], classes=True, families=family, preprocess="raw"
    )
    assert np.mean(np.array(result.model.predict(values[150:])["y"], int) == classes[150:]) > 0.9
    assert "most at risk" in result.page().html()


def test_labels_as_users_type_them(sets, tmp_path):
    clean = [{"g0": "none", "g1": "Sugar", "g2": "2"}[each] for each in sets[0].label("grade")]
    typed = [each.upper() + " " if row % 7 == 0 else each for row, each in enumerate(clean)]
    typed[:3] = "", "n/a", "suger"
    calibrant.convert(relabelled(sets[0], typed)).save(tmp_path / "a.csv")
    with pytest.warns(DataWarning, match="lacks 'suger'"):
        result = calibrant.build(tmp_path / "a.csv", "Grade", **QUICK)
    assert result.verdict().status == "doubt"
    plain = calibrant.build(sets[0].values[3:], clean[3:], **QUICK)
    assert result.model["grade"].names == ("2", "Sugar", "none")
    assert result.expected_accuracy["grade"] == plain.expected_accuracy["y"]


@pytest.mark.parametrize("names", [("+", "++", "-"), ("Ca", "K", "Na")])
def test_labels_that_look_like_missing_values_are_classes(names, sets, tmp_path):
    for name, spectra in zip(("a.csv", "b.csv"), sets, strict=True):
        labels = [names[int(each[1])] for each in spectra.label("grade")]
        typed = relabelled(spectra, ["?", "?", "?", "NA", *labels[4:]]).take(range(90))
        calibrant.convert(typed).save(tmp_path / name)
    model = calibrant.build(tmp_path / "a.csv", "grade", **QUICK).model
    assert model["grade"].names == names
    assert calibrant.validate(model, tmp_path / "b.csv").ranking["samples"][0] == 86


def test_numbers_that_give_no_model_may_be_classes(sets):
    codes = np.random.default_rng(0).integers(1, 4, 90)
    assert "give --classes" in str(calibrant.build(sets[0], codes, families="pls").verdict())


def test_numbers_are_classes_only_if_so_said(sets):
    codes = [int(label[1]) for label in sets[0].label("grade")]
    assert calibrant.build(sets[0], codes, classes=True, **QUICK).model["y"].names == tuple("012")
    assert isinstance(calibrant.build(sets[0], codes, families="pls"), calibrant.Build)
    with pytest.raises(DataError, match=r"holds 'reject'.*give `classes`"):
        calibrant.build(relabelled(sets[0], [*codes[:80], *["reject"] * 10]), "grade")
    measured = np.linspace(1, 9, 90).round(2)
    for cells in ([*measured[:30], *["pending", "lost"] * 30], [f"{y} %" for y in measured]):
        with pytest.raises(DataError, match="which is not a reference value"):
            calibrant.build(relabelled(sets[0], cells), "grade")


def test_true_and_false_are_classes(sets):
    high = np.equal(sets[0].label("grade"), "g0")
    result = calibrant.build(sets[0].values, high, families="lda")
    assert result.found.classification.names == ("False", "True")


def test_what_cannot_be_built_is_refused(sets):
    data = replace(sets[0], references={"fat": np.arange(90.0)})
    for spectra, options, message in [
        (relabelled(data, ["a"] * 90), {}, "two classes or more"),
        (relabelled(data, [f"x{row}" for row in range(90)]), {}, "at least 3 samples"),
        (data, {"target": ["grade", "fat"]}, "a model of their own"),
        (data, {"families": "pls"}, "no model of classes"),
        (data, {"wavelengths": [1100]}, "not for classes"),
        (data, {"group": data.label("grade")}, "too few groups"),
        (replace(data, values=np.ones((90, 80))), {}, "at least 3 samples"),
    ]:
        with pytest.raises(DataError, match=message):
            calibrant.build(spectra, **{"target": "grade"} | options)
    with pytest.raises(DataError, match="holds classes"):
        calibrant.build_streamed(lambda: [data], "grade")


def test_tasks_that_need_numbers_refuse_the_model(built, sets):
    for task in (
        lambda: calibrant.monitor(built.model, sets[1]),
        lambda: calibrant.transfer(built.model, sets[1], sets[1]),
        lambda: calibrant.predict_maps(built.model, "cube.hdr"),
        lambda: calibrant.select(sets[1], 5, model=built.model),
    ):
        with pytest.raises(DataError, match="gives classes"):
            task()


def test_validation_passes_a_sound_model_and_fails_a_changed_class(built, sets, tmp_path):
    assert calibrant.validate(built.model, sets[1]).verdict().status == "pass"
    labels = np.array(sets[1].label("grade"))
    # The rarest class is also the one that is missed most, and the mix must not count.
    assert calibrant.validate(built.model, sets[1].take(labels == "g2")).passed
    swapped = np.where(labels == "g1", "G2", np.where(labels == "g2", "other", labels))
    result = calibrant.validate([built.model] * 2, sets[1].values, swapped)
    assert not result.passed
    assert "has no class other" in str(result)
    result.save(tmp_path / "check")
    assert len(pd.read_csv(tmp_path / "check" / "ranking.csv")) == 2
    with pytest.raises(DataError, match="those of the calibration"):
        calibrant.validate(built.model, sets[0])
    with pytest.raises(DataError, match="true classes"):
        calibrant.validate(built.model, sets[1].values)


def test_forages_are_told_apart_better_than_by_pls_da(shared):
    folder = shared / "spectra" / "forage_types"
    result = calibrant.build(folder / "train.csv", "type", validation=folder / "test.csv")
    assert result.test.found.accuracy.value > 0.95


def test_the_screen_says_when_it_shows_only_some_classes(capsys):
    codes = np.arange(48) % 12
    x = 5 * np.eye(12, 20)[codes] + np.random.default_rng(0).normal(size=(48, 20))
    show(calibrant.build(x, codes, classes=True, **QUICK).verdict())
    assert "classes that are missed most" in capsys.readouterr().out
