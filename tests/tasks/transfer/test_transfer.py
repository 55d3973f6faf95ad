import json
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest

import calibrant
from calibrant import DataError, DataWarning
from calibrant.preprocess.chain import as_chain
from calibrant.tasks.example.instruments import FIRST, SECOND
from calibrant.tasks.transfer.options import METHODS
from tests.tasks.lab import built, fresh_grain, model, rms, training

TWIN = replace(SECOND, axis=FIRST.axis)


def scans(instrument=SECOND, count=25, seed=0, references=False):
    """Return the transfer samples on both instruments, and a test set on the second."""
    grain = fresh_grain(seed)
    samples = grain.draw(count)
    pair = [grain.scan(samples, each, "standard") for each in (FIRST, instrument)]
    if not references:
        pair = [replace(each, references={}) for each in pair]
    return *pair, grain.scan(grain.draw(300), instrument, "test")


def rmsep(fitted, test):
    return rms(fitted.predict(test)["protein"] - test.reference("protein"))


@pytest.mark.parametrize("references", [False, True])
@pytest.mark.parametrize("instrument", [TWIN, SECOND, replace(SECOND, gain=50, noise=0.005)])
def test_the_transferred_model_is_accurate_and_honest(instrument, references, tmp_path):
    primary, secondary, test = scans(instrument, references=references)
    calibrant.transfer(model(), primary, secondary).save(tmp_path)
    child = calibrant.load(tmp_path / "model.json")
    assert child.content.provenance.parent == model().fingerprint
    assert rmsep(child, test) < 1.4 * model()["protein"].figures.expected_rmsep
    assert 0.9 < child["protein"].figures.expected_rmsep / rmsep(child, test) < 1.5
    found, truth = child.predict(test), test.reference("protein")
    assert (
        0.91 < np.mean((found["protein_lower"] < truth) & (truth < found["protein_upper"])) < 0.995
    )
    assert (
        np.mean(["residual" in flags or "leverage" in flags for flags in found["protein_flags"]])
        < 0.06
    )
    foreign = 0.03 * instrument.gain * np.exp(-(((test.axis - 1700) / 20) ** 2))
    spoiled = child.predict(replace(test, values=test.values + foreign))
    assert all("spectral residual" in flags for flags in spoiled["protein_flags"])


@pytest.mark.parametrize(("count", "noise"), [(8, 1e-4), (30, 0.01)])
def test_intervals_hold_on_few_samples_and_on_a_noisy_instrument(count, noise):
    covered = []
    for seed in range(10):
        primary, secondary, test = scans(replace(SECOND, noise=noise), count, seed)
        result = calibrant.transfer(model(), primary, secondary)
        found, truth = result.model.predict(test), test.reference("protein")
        covered.append((found["protein_lower"] < truth) & (truth < found["protein_upper"]))
    assert 0.92 < np.mean(covered) < 0.995
    assert result.verdict().status == "doubt"


@pytest.mark.parametrize("method", list(METHODS)[1:])
def test_every_method_can_be_asked_for_and_helps(method):
    primary, secondary, test = scans(TWIN, references=True)
    result = calibrant.transfer(model(), primary, secondary, training(), method=method)
    assert result.summary()["targets"]["protein"]["method"] == method
    assert rmsep(result.model, test) < 0.6 * rmsep(model(), test)


def test_ties_go_to_the_simpler_method():
    primary = scans()[0]
    slopes = model()["protein"].gradient(primary.axis)
    unseen = np.cos(primary.axis) - slopes * (np.cos(primary.axis) @ slopes) / (slopes @ slopes)
    other = replace(primary, values=primary.values + 0.01 * unseen)
    same = calibrant.transfer(model(), primary, other)
    assert same.targets["protein"].chosen.method == "none"
    raised = calibrant.transfer(
        model(), primary, replace(primary, values=primary.values + primary.axis / 1e4)
    )
    assert raised.targets["protein"].chosen.method == "mean-difference"
    assert "<svg" in same.page().html()


def test_pairing_is_by_id_and_unmatched_ids_are_named():
    primary, secondary, test = scans()
    expected = calibrant.transfer(model(), primary.take(range(1, 24)), secondary.take(range(1, 24)))
    with pytest.warns(
        DataWarning,
        match=r"primary data: simulated-standard-025.*secondary data: simulated-standard-001",
    ):
        found = calibrant.transfer(
            model(), primary.take(range(24, 0, -1)), secondary.take(range(24))
        )
    assert found.model.predict(test)["protein"] == pytest.approx(
        expected.model.predict(test)["protein"]
    )


def test_repeat_scans_count_as_one_sample():
    primary, secondary, _ = scans(count=8)
    twice = np.arange(16) // 2
    assert (
        calibrant.transfer(model(), primary.take(twice), secondary.take(twice)).summary()["samples"]
        == 8
    )


def test_swapped_samples_are_left_out_by_name():
    primary, secondary, test = scans()
    order = np.argsort(model().predict(primary)["protein"])
    rows = np.arange(25)
    rows[order[[3, -3]]] = order[[-3, 3]]
    result = calibrant.transfer(model(), primary, replace(secondary, values=secondary.values[rows]))
    named = result.summary()["targets"]["protein"]["left_out"]
    assert set(named) == {primary.ids[row] for row in order[[3, -3]]}
    assert rmsep(result.model, test) < 1.4 * model()["protein"].figures.expected_rmsep


def test_unrelated_samples_under_the_same_ids_give_no_model(tmp_path):
    result = calibrant.transfer(model(), scans()[0], scans(seed=1)[1])
    result.save(tmp_path)
    assert (result.passed, result.model, (tmp_path / "model.json").exists()) == (False, None, False)


def test_other_units_directions_and_a_shorter_range():
    wavenumbers = np.linspace(8700, 4150, 240)
    primary, secondary, test = scans(replace(SECOND, axis=1e7 / wavenumbers))
    secondary, test = (replace(each, axis=wavenumbers, unit="cm-1") for each in (secondary, test))
    result = calibrant.transfer(model(), primary, secondary)
    assert "does not measure" in repr(result)
    assert rmsep(result.model, test) < 1.4 * model()["protein"].figures.expected_rmsep
    assert result.model.predict(test.values)["protein"] == pytest.approx(
        result.model.predict(test)["protein"]
    )
    with pytest.raises(DataError, match="another axis"):
        result.model.predict(primary)


def test_a_model_built_on_a_range_needs_only_that_range():
    primary, secondary, test = scans(replace(SECOND, axis=SECOND.axis[:62]))
    narrow = built(training(), ranges=[(1120, 1680)])
    result = calibrant.transfer(narrow, primary, secondary)
    assert rmsep(result.model, test) < 1.4 * narrow["protein"].figures.expected_rmsep
    assert "does not measure" not in repr(result)


def test_a_method_that_was_asked_for_and_fails_is_not_taken_for_all():
    result = calibrant.transfer(model(), *scans()[:2], method="none")
    assert result.verdict().headline.startswith("--method none does not make")


def test_an_array_runs_as_the_second_instruments_file_does():
    primary, secondary, test = scans(replace(TWIN, axis=TWIN.axis[::-1]))
    child = calibrant.transfer(model(), primary, secondary).model
    assert child.predict(test.values)["protein"] == pytest.approx(child.predict(test)["protein"])


def test_rebuilding_leaves_out_the_gross_error_that_the_build_left_out():
    protein = training().reference("protein") * np.where(np.arange(100) == 5, 10, 1)
    spoiled = replace(training(), references={"protein": protein})
    primary, secondary, test = scans(TWIN, references=True)
    with pytest.warns(DataWarning, match="rebuilding leaves out simulated-train-006,"):
        result = calibrant.transfer(built(spoiled), primary, secondary, spoiled, method="rebuild")
    assert rmsep(result.model, test) < 0.3


def test_reference_values_that_the_first_instrument_contradicts_are_pointed_out():
    primary, secondary, _ = scans(references=True)
    assert "already misses" not in repr(calibrant.transfer(model(), primary, secondary))
    per_kilo = replace(secondary, references={"protein": 10 * secondary.reference("protein")})
    assert "already misses" in repr(calibrant.transfer(model(), primary, per_kilo))


def test_a_transferred_model_can_be_transferred_and_its_gradient_is_of_raw_spectra():
    grain, third = fresh_grain(5), replace(FIRST, axis=np.arange(1090.0, 2515, 12), shift=-3)
    samples, child = grain.draw(25), calibrant.transfer(model(), *scans()[:2]).model
    pair = (grain.scan(samples, each, "standard") for each in (SECOND, third))
    grandchild = calibrant.transfer(child, *pair).model
    test = grain.scan(grain.draw(100), third, "test")
    assert rmsep(grandchild, test) < 1.4 * model()["protein"].figures.expected_rmsep
    found = grandchild.predict(test)["protein"]
    slopes = grandchild["protein"].gradient(grandchild.axis)
    assert np.diff(test.values, axis=0) @ slopes == pytest.approx(np.diff(found))


def test_each_target_gets_its_own_method_and_its_own_correction():
    def both(spectra, bias=0.0):
        protein = spectra.reference("protein")
        return replace(spectra, references={"protein": protein, "nitrogen": protein / 6.25 - bias})

    first = built(both(training()), ["protein", "nitrogen"])
    primary, secondary, test = scans(references=True)
    child = calibrant.transfer(first, both(primary), secondary).model
    old = child.predict(test)
    assert old["nitrogen"] * 6.25 == pytest.approx(old["protein"], abs=0.1)
    with pytest.raises(DataError, match=r"`sep={'protein': 0\.2}`"):
        calibrant.monitor(child, test, sep=0.2)
    new = calibrant.monitor(child, both(test.take(range(30)), 0.2)).model.predict(test)
    assert new["nitrogen"] == pytest.approx(old["nitrogen"] - 0.2, abs=0.03)
    assert new["protein"] == pytest.approx(old["protein"])


def test_bare_arrays_pair_by_row():
    primary, secondary, test = scans(TWIN)
    assert rmsep(calibrant.transfer(model(), primary.values, secondary.values).model, test) < 0.3
    with pytest.raises(DataError, match=r"25 spectra.*24.*only numbered"):
        calibrant.transfer(model(), primary.values, secondary.values[1:])


def test_bad_requests_are_refused_with_their_cause():
    primary, secondary, _ = scans()
    narrow = replace(secondary, values=secondary.values[:, :60], axis=secondary.axis[:60])
    cases = {
        r"3 samples in common \(simulated-standard-001.*at least 5": (
            primary,
            secondary.take(range(3)),
        ),
        r"0 samples in common.*Only in the secondary data: b": (
            primary,
            replace(secondary, ids=("b",) * 25),
        ),
        "covers only 43 %": (primary, narrow),
        "holds reflectance": (primary, replace(secondary, signal="reflectance")),
        "another axis": (secondary, primary),
        "1 distinct spectrum": (replace(primary, values=primary.values[[0] * 25]), secondary),
        "10 values of protein.*built on 100": (primary, secondary, training().take(range(10))),
    }
    for message, data in cases.items():
        with pytest.raises(DataError, match=message):
            calibrant.transfer(model(), *data)
    for method, message in (("rebuild", "`calibration`"), ("pls", "`method` cannot be 'pls'")):
        with pytest.raises(DataError, match=message):
            calibrant.transfer(model(), primary, secondary, method=method)
    for text in ("resample:1:2", "standardise"):
        with pytest.raises(DataError, match="Cannot use the preprocessing"):
            as_chain(text)


def test_the_command_transfers_the_example(command, tmp_path):
    command("example", "instruments", "--out", tmp_path)
    model().save(tmp_path / "first.json")
    files = [
        part
        for name in ("primary", "secondary")
        for part in (f"--{name}", tmp_path / f"{name}.csv")
    ]
    out = tmp_path / "second"
    done = command(
        "transfer",
        tmp_path / "first.json",
        *files,
        "--calibration",
        tmp_path / "train.csv",
        "--out",
        out,
    )
    assert done.exit_code == 0, done.output
    figures = json.loads((out / "summary.json").read_text())["targets"]["protein"]
    assert figures["disagreement_after"] < 0.2 * figures["disagreement_before"]
    assert "rebuild" in (out / "ranking.csv").read_text()
    assert command("predict", out / "model.json", tmp_path / "test.csv").exit_code == 0


def test_a_transferred_model_of_the_first_format_gives_its_recorded_answers():
    saved = calibrant.load(Path(__file__).parent / "transferred-v1.json")
    found = saved.predict(saved.content.check_spectrum * np.array([[0.98], [1.01]]))
    assert found["protein"] == pytest.approx([11.6448129, 11.5783892])


def test_tablets_on_the_second_instrument(shared):
    train, train_2, test_2 = (
        calibrant.read(shared / "spectra" / "tablets" / f"{name}.csv")
        for name in ("train", "train_instrument2", "test_instrument2")
    )
    first, direct = (
        calibrant.build(each, target="assay", families=["pls"]).model for each in (train, train_2)
    )
    rows = calibrant.select(train, 30).rows
    transferred = calibrant.transfer(first, *(s.take(rows) for s in (train, train_2))).model
    errors = [
        rms(each.predict(test_2)["assay"] - test_2.reference("assay"))
        for each in (transferred, direct)
    ]
    assert errors[0] < 1.25 * errors[1]


def test_swapped_instruments_are_pointed_out():
    first, second, _ = scans(TWIN)
    assert "look swapped" in repr(calibrant.transfer(model(), second, first))
    assert "primary spectra" not in repr(calibrant.transfer(model(), first, second))


@pytest.mark.parametrize("recorded", [True, False])
def test_an_error_that_a_build_would_call_unusable_fails(recorded):
    grain = fresh_grain(5)
    rough = grain.scan(grain.draw(150), FIRST, "train")
    protein = rough.reference("protein")
    noisy = protein + np.random.default_rng(0).normal(0, protein.std(), protein.size)
    parent = built(replace(rough, references={"protein": noisy}))
    if not recorded:
        figures = msgspec.structs.replace(parent["protein"].figures, usable_below=None)
        older = (msgspec.structs.replace(parent["protein"], figures=figures),)
        parent = calibrant.Model(msgspec.structs.replace(parent.content, calibrations=older))
    primary, secondary, _ = scans(replace(TWIN, noise=0.1))
    result = calibrant.transfer(parent, primary, secondary)
    assert result.targets["protein"].follows
    assert result.summary()["targets"]["protein"]["expected_rmsep"] > 0.85 * noisy.std()
    assert not result.passed
    assert result.model is None


@pytest.mark.parametrize("decimals", [5, 17])
def test_the_same_scans_on_both_sides_are_refused(decimals):
    primary = scans()[0]
    again = replace(primary, values=primary.values.round(decimals)).take(range(24, -1, -1))
    with pytest.raises(DataError, match="hold the same scans"):
        calibrant.transfer(model(), primary, again)


@pytest.mark.parametrize("method", ["auto", "pds", "slope-bias"])
def test_only_a_real_change_is_a_shared_departure_after_a_transfer(method):
    primary, secondary, test = scans(TWIN, count=12)
    child = calibrant.transfer(model(), primary, secondary, method=method).model
    assert not any("shared departure" in flags for flags in child.predict(test)["protein_flags"])
    if method != "auto":  # The others let little of an unknown band through.
        band = 0.02 * np.exp(-0.5 * ((test.axis - 1940) / 16) ** 2)
        with pytest.warns(DataWarning, match="in the same way"):
            flags = child.predict(replace(test, values=test.values + band))["protein_flags"]
        assert np.mean(["shared departure" in each for each in flags]) > 0.9
