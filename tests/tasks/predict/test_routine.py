import io
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import calibrant
from calibrant import DataError, DataWarning
from calibrant.tasks.predict.repeatability import ScanValues, check_scans
from tests.large_sets import QUICK, spectra, write_csv


def scans(count=12, each=3, name="S-{:02}"):
    samples = spectra(count, seed=4).take(np.repeat(np.arange(count), each))
    noise = np.random.default_rng(1).normal(0, 0.002, samples.values.shape)
    ids = [name.format(row // each, "abcdef"[row % each]) for row in range(count * each)]
    return replace(samples, values=samples.values + noise, ids=ids, references={})


def with_wrong_sample(data, row):
    values = data.values.copy()
    values[row] = values[-1]
    return replace(data, values=values + 1e-9 * np.arange(len(data))[:, None])


def test_the_average_is_that_of_the_scans(model):
    data = scans().take(np.random.default_rng(0).permutation(36))
    found = calibrant.predict(model, data, average=True).to_frame().set_index("sample")
    by_sample = model.predict(data).to_frame().groupby("sample", sort=False)
    means = by_sample.mean(numeric_only=True)
    pd.testing.assert_frame_equal(found[means.columns], means)
    assert np.allclose(found["a_sd"], by_sample["a"].std())
    assert set(found["scans"]) == {3}


def test_samples_are_named_by_stems_or_by_a_column(model):
    expected = calibrant.predict(model, scans(), average=True)
    suffixed = scans(name="S-{:02}_{}")
    with pytest.warns(DataWarning, match="scans of 12 samples"):
        assert calibrant.predict(model, suffixed, average=True).ids == expected.ids
    labelled = replace(suffixed, labels={"Jar": scans().ids}).take(range(6))
    found = calibrant.predict(model, labelled, average=True, group="jar")
    assert np.allclose(found["a"], expected["a"][:2])
    with pytest.warns(DataWarning, match="nothing was averaged"):
        assert len(calibrant.predict(model, suffixed, average=True, group="sample")) == 36


@pytest.mark.parametrize("rows", [range(36), range(3, 6)])
def test_a_stray_scan_is_named_and_left_out(model, rows):
    data = with_wrong_sample(scans(), 4)
    found = calibrant.predict(model, data.take(rows), average=True).to_frame().set_index("sample")
    assert "stray scan left out: S-01 (scan 2 of the sample" in found.loc["S-01", "a_flags"]
    assert found.loc["S-01", "a"] == pytest.approx(model.predict(data)["a"][[3, 5]].mean())
    assert found.loc["S-01", "scans"] == 2
    assert found["a_flags"].str.contains("scan").sum() == 1


def test_a_scan_with_a_spike_is_a_stray(model):
    data = scans(each=2)
    values = data.values.copy()
    values[3, 20] += 0.2
    found = calibrant.predict(model, replace(data, values=values), average=True)
    assert found["a_flags"][1].startswith("stray scan left out: S-01 (scan 2")
    assert found["a"][1] == pytest.approx(model.predict(data)["a"][2])


def test_files_on_other_axes_give_the_values_of_a_plain_prediction(model_file, command, tmp_path):
    data, files = spectra(4), []
    for count in (50, 77):
        axis = np.linspace(990, 1790, count)
        values = np.array([np.interp(axis, data.axis, row) for row in data.values])
        files.append(write_csv(tmp_path / f"{count}.csv", replace(data, values=values, axis=axis)))
    plain, judged = (
        pd.read_csv(io.StringIO(command("predict", model_file, *files, "--resample", *more).stdout))
        for more in ([], ["--spec", "a=-9:9"])
    )
    assert np.allclose(plain["a"], judged["a"], rtol=0, atol=1e-10)


def test_of_two_scans_that_disagree_neither_is_chosen(model):
    data = with_wrong_sample(scans(each=2), 2)
    found = calibrant.predict(model, data, average=True, spec={"a": (-5, 5)})
    assert found["a_flags"][1].startswith("scans disagree")
    assert (found["scans"][1], found["a_spec"][1]) == (2, "doubt")


@pytest.mark.parametrize("stated", [None, 1.0])
@pytest.mark.parametrize(("count", "each"), [(400, 2), (400, 5), (8, 3)])
def test_about_one_sound_sample_in_a_hundred_is_flagged(count, each, stated):
    rng, samples, flagged = np.random.default_rng(2), np.repeat(np.arange(count), each), []
    for _ in range(3200 // count):
        values = ScanValues(rng.normal(size=samples.size), 3.0, stated)
        stray, disagree = check_scans([values], samples)
        flagged += [*(disagree | (np.bincount(samples, stray) > 0))]
    assert 0.004 < np.mean(flagged) < 0.018


def test_a_specification_passes_fails_or_doubts(model, model_file, command, tmp_path):
    path = write_csv(tmp_path / "new.csv", spectra(60, seed=3))
    done = command("predict", model_file, path, "--spec", "A=0.2:0.8", "--spec", "b=-1:")
    table = pd.read_csv(io.StringIO(done.stdout))
    inside = (table.a_lower >= 0.2) & (table.a_upper <= 0.8) & table.a_flags.isna()
    beyond = (table.a_upper < 0.2) | (table.a_lower > 0.8)
    assert list(table.a_spec) == list(np.select([inside, beyond], ["pass", "fail"], "doubt"))
    assert set(table.a_spec) == {"pass", "fail", "doubt"}
    assert done.exit_code == 3
    assert f"specification of a, 0.2 to 0.8: {table['sample'][beyond].iloc[0]}" in done.stderr
    assert command("predict", model_file, path, "--spec", "a=:2").exit_code == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--spec", "0:1"], "several targets"),
        (["--spec", "z=0:1"], "no column 'z'"),
        (["--spec", "a=2:1"], "lower limit first"),
        (["--spec", "a=0:1", "--spec", "a=0:2"], "once for each target"),
        (["--dry-basis", "a"], "share of the wet mass"),
        (["--group", "c"], "are for --average"),
        (["--average", "--repeatability", "a=0"], "above 0"),
        (["--watch", "."], "DATA does not go with --watch"),
    ],
)
def test_bad_options_are_refused(model, command, tmp_path, options, message):
    data = spectra(60)
    fractions = {name: y.clip(0, 0.99) for name, y in data.references.items()}
    calibrant.build(replace(data, references=fractions), ["a", "b"], **QUICK).save(tmp_path)
    done = command(
        "predict", tmp_path / "model.json", write_csv(tmp_path / "d.csv", data), *options
    )
    assert done.exit_code == 2
    assert message in " ".join(done.stderr.split())


def test_results_are_rounded_to_their_error(model):
    data = spectra(20, seed=3)
    plain, found = model.predict(data), calibrant.predict(model, data, round=True)
    digits = 1 - np.floor(np.log10(plain["a_upper"] - plain["a"])).astype(int)
    for column in ("a", "a_lower", "a_upper"):
        assert np.allclose(found[column], list(map(round, plain[column], digits)), atol=1e-12)
    with pytest.raises(DataError, match="not a specification"):
        calibrant.predict(model, data, spec={"a": 3})


@pytest.mark.parametrize(("unit", "scale"), [("%", 1), ("g/kg", 10)])
def test_intervals_on_a_dry_basis_hold(unit, scale):
    def wet(data):
        a, b = data.reference("a"), data.reference("b")
        return replace(data, references={"fat": 20 + 10 * a, "water": scale * (30 + 30 * b)})

    model = calibrant.build(
        wet(spectra(200)), ["fat", "water"], units={"water": unit}, **QUICK
    ).model
    test = wet(spectra(1000, seed=9))
    found = calibrant.predict(model, test, dry_basis="water", spec={"fat_dry": "0:100"})
    assert np.allclose(found["fat_dry"], 100 * found["fat"] / (100 - found["water"] / scale))
    truth = 100 * test.reference("fat") / (100 - test.reference("water") / scale)
    inside = (found["fat_dry_lower"] < truth) & (truth < found["fat_dry_upper"])
    assert inside.mean() > 0.94
    assert np.median(found["fat_dry_upper"] - found["fat_dry"]) < 3 * np.std(
        found["fat_dry"] - truth
    )
    assert "pass" in found["fat_dry_spec"]


def test_rounded_results_keep_their_last_zeros(model, tmp_path):
    found = calibrant.predict(model, spectra(60, seed=3), round=True)
    found.save(tmp_path / "found.csv")
    found.save(tmp_path / "found.xlsx")
    rows = [line.split(",")[1:4] for line in (tmp_path / "found.csv").read_text().splitlines()[1:]]
    assert any(row[0].endswith("0") for row in rows)
    decimals = [{len(cell.partition(".")[2]) for cell in row} for row in rows]
    assert all(len(each) == 1 for each in decimals)
    with zipfile.ZipFile(tmp_path / "found.xlsx") as book:
        assert f'"0.{"0" * decimals[0].pop()}"' in book.read("xl/styles.xml").decode()
    assert found["a"].dtype == found.to_frame()["a"].dtype == float
    assert np.array_equal(calibrant.read_table(tmp_path / "found.xlsx").numbers("a"), found["a"])
