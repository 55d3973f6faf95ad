import csv
import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.cross_decomposition import PLSRegression

import calibrant
from calibrant.kernels import gaussian
from calibrant.models.calibration import sensitivities
from calibrant.search.families import FAMILIES
from calibrant.tasks.build import report_choice
from tests.tasks.build.simulated import honesty_ratio, mixtures, noise_is_usable, spectra_of

X, Y = mixtures(4, 60, p=40)
MIXED = spectra_of(X, y=Y)
QUICK = {"families": ["pls"], "single": True, "preprocess": "raw"}


def rmsep(model, test, target):
    return np.sqrt(np.nanmean((model.predict(test)[target] - test.reference(target)) ** 2))


def test_the_example_is_far_better_than_pls(fat, meat):
    assert rmsep(fat.model, meat[1], "fat") < 0.5
    assert fat.ranking.family[0] == "consensus"
    equations = {name for name, family in FAMILIES.items() if family.explainable} - {"mlr"}
    assert set(fat.summary()["targets"]["fat"]["candidates_tried"]) == {*equations, "evidence"}
    assert fat.ranking.RMSECV[1:].is_monotonic_increasing
    assert not fat.summary()["targets"]["fat"]["outliers"]


def test_repeated_rows_and_the_overlap_are_reported(fat):
    text, validation = (
        " ".join(fat.verdict().details),
        fat.summary()["targets"]["fat"]["validation"],
    )
    assert "14 spectra are exact copies" in text
    assert "7 of the 43 validation spectra" in text
    assert validation["rmsep"] != validation["rmsep_without_overlap"]


def test_the_report_is_offline_and_names_its_samples(fat_folder):
    html = (fat_folder / "report.html").read_text(encoding="utf-8")
    charts = ["RMSECV by factors", "Predicted against reference", "Residuals", "Leverage against"]
    places = [html.index(text) for text in ["These spectra predict fat", *charts]]
    assert places == sorted(places)
    for text in (
        "<title>M017</title>",
        "Regression vector",
        "Linearity",
        "paired test",
        "Definitions",
    ):
        assert text in html
    assert not re.search(r"<script|<link|src=|href=\"http", html)


def test_ranking_figures_agree_with_a_plain_calculation():
    row = calibrant.build(MIXED, "y", validation=spectra_of(X + 0.01, y=Y), **QUICK).ranking.iloc[0]
    k, n, errors = int(row.factors), 60, np.empty(60)
    for fold in range(10):
        out = np.arange(n) % 10 == fold
        errors[out] = PLSRegression(k, scale=False).fit(X[~out], Y[~out]).predict(X[out]) - Y[out]
    whole = PLSRegression(k, scale=False).fit(X, Y)
    sec = np.sqrt(np.sum((whole.predict(X) - Y) ** 2) / (n - k - 1))
    expected = {
        "SEC": sec,
        "RMSECV": np.sqrt(np.mean(errors**2)),
        "PRESS": np.sum(errors**2),
        "SDV": errors.std(ddof=1),
        "bias": errors.mean(),
        "CLb": stats.t.ppf(0.975, n - 1) * errors.std(ddof=1) / np.sqrt(n),
        "CLr": stats.t.ppf(0.975, n - k - 1) * sec * np.sqrt(1 + (k + 1) / n),
        "OS": whole.coef_.sum(),
        "RVS": np.linalg.norm(whole.coef_),
        "R2": 1 - np.mean(errors**2) / Y.var(),
        "RPD": Y.std(ddof=1) / np.sqrt(np.mean(errors**2)),
        "slope": stats.linregress(Y + errors, Y).slope,
        "RMSEP": np.sqrt(np.mean((whole.predict(X + 0.01) - Y) ** 2)),
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected)
    assert sensitivities(np.array([3.0, -4, 12])) == (11, 13)


def test_takes_the_fewest_factors_that_are_not_worse():
    chosen = []
    for seed in range(9):
        rng = np.random.default_rng(seed)
        sources = rng.normal(size=(80, 3))
        x = sources @ rng.normal(size=(3, 30)) + 1e-3 * rng.normal(size=(80, 30))
        y = sources @ [3, 2, 3] + rng.normal(size=80)
        chosen.append(calibrant.build(x, y, **(QUICK | {"families": "pcr"})).ranking.factors[0])
    assert np.median(chosen) == 3


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "mlr"])
@pytest.mark.parametrize("preprocess", ["snv", "msc+d1:7"])
def test_every_family_builds_saves_and_predicts(family, preprocess, tmp_path, recwarn):
    values, y = mixtures(4, 400, p=40)
    train, test = spectra_of(values[:60], y=y[:60]), spectra_of(values[60:], y=y[60:])
    result = calibrant.build(train, "y", families=family, preprocess=preprocess, max_factors=8)
    assert set(result.ranking.family) <= {family, "consensus"}
    result.save(tmp_path)
    found = calibrant.load(tmp_path / "model.json").predict(test)
    np.testing.assert_allclose(found["y"], result.model.predict(test)["y"], rtol=1e-12)
    assert rmsep(result.model, test, "y") < 0.5 * y.std()
    assert np.mean((found["y_lower"] < y[60:]) & (y[60:] < found["y_upper"])) > 0.85
    told = any("Share it as you would the data" in str(each.message) for each in recwarn)
    assert told == (family in ("kernel", "gp", "local"))


def test_validation_data_never_affects_the_model():
    lying = spectra_of(X[:20], y=-Y[:20])
    plain, tested = (
        calibrant.build(MIXED, "y", families="pls,gp", validation=v) for v in (None, lying)
    )
    assert plain.model.fingerprint == tested.model.fingerprint


def test_other_units_give_the_same_model_rescaled():
    base = calibrant.build(MIXED, "y").model.predict(X + 0.002)
    other = calibrant.build(spectra_of(0.01 * X, y=1e4 * Y + 273), "y").model.predict(
        0.01 * (X + 0.002)
    )
    for column in ("y", "y_upper"):
        np.testing.assert_allclose((other[column] - 273) / 1e4, base[column], atol=1e-3 * Y.std())
    assert other["y_flags"] == base["y_flags"]


@pytest.mark.parametrize("preprocess", ["raw", "d1:7+scale", "snv+d2:9"])
def test_the_printed_equation_reproduces_predict(preprocess, tmp_path):
    result = calibrant.build(MIXED, "y", single=True, preprocess=preprocess)
    result.save(tmp_path)
    printed = re.search(r"<pre>y = (\S+)(.*?)</pre>", (tmp_path / "report.html").read_text("utf-8"))
    treated = stats.zscore(X, axis=1, ddof=1) if "snv" in preprocess else X
    channels = dict(zip(MIXED.axis, treated.T, strict=True))
    terms = re.findall(r"(\S+)\*A\((\S+)\)", printed[2])
    value = float(printed[1]) + sum(float(slope) * channels[float(at)] for slope, at in terms)
    np.testing.assert_allclose(value, result.model.predict(MIXED)["y"], rtol=1e-9)
    saved = pd.read_csv(tmp_path / "equation.csv").coefficient.to_numpy()
    np.testing.assert_allclose(saved[0] + treated @ saved[1:], value, rtol=1e-9)


@pytest.mark.parametrize("replicates", ["ids", "group", "copies", "unmarked"])
def test_noise_scanned_three_times_gives_no_model(replicates, command, tmp_path):
    rng = np.random.default_rng(1)
    x = np.repeat(rng.normal(size=(40, 60)), 3, axis=0)
    x += 0 if replicates == "copies" else 0.02 * rng.normal(size=x.shape)
    frame = pd.DataFrame(x, columns=range(1100, 1160)).assign(y=np.repeat(rng.normal(size=40), 3))
    frame.insert(0, "sample", np.arange(120) // (3 if replicates == "ids" else 1))
    frame.assign(lot=np.arange(120) // 3).to_csv(tmp_path / "noise.csv", index=False)
    out = tmp_path / "out"
    out.mkdir()
    (out / "model.json").write_text("from an earlier run")
    group = ["--group", "lot"] if replicates == "group" else []
    done = command(
        "build", tmp_path / "noise.csv", "--target", "y", *group, "--out", out, "--force"
    )
    assert done.exit_code == 3
    assert "No usable model" in (out / "report.html").read_text("utf-8")
    assert not (out / "model.json").exists()


def test_noise_is_not_called_usable():
    assert not any(noise_is_usable(seed) for seed in range(8))


def test_the_expected_error_and_the_intervals_are_honest():
    ratios, coverage = np.transpose([honesty_ratio(seed) for seed in range(100, 150)])
    assert 0.9 <= np.median(ratios) <= 1.1
    assert 0.92 <= coverage.mean() <= 0.98


def test_a_missing_reference_counts_for_its_own_target_only():
    data = spectra_of(X, y=Y, z=np.where(np.arange(60) < 5, np.nan, 2 * Y))
    with pytest.warns(calibrant.DataWarning, match="z: 5 spectra have no reference value"):
        targets = calibrant.build(data, ["y", "Z"], **QUICK).summary()["targets"]
    assert [(t["samples"], t["missing_references"]) for t in targets.values()] == [(60, 0), (55, 5)]


def test_an_unusable_target_does_not_take_the_others_with_it():
    result = calibrant.build(X, {"y": Y, "junk": np.random.default_rng(0).normal(size=60)}, **QUICK)
    assert (result.passed, result.model.targets) == (False, ("y",))


def test_mlr_says_when_it_is_unstable():
    x = X.copy()
    x[:, 1] = x[:, 0] + 1e-7 * np.random.default_rng(0).normal(size=60)
    with pytest.warns(calibrant.DataWarning, match="MLR on 1100, 1104, 1180 is unstable"):
        calibrant.build(spectra_of(x, y=Y), "y", wavelengths=[1100, 1104, 1180])


@pytest.mark.parametrize(("n", "p"), [(6, 40), (12, 3), (30, 1), (25, 12)])
@pytest.mark.parametrize("folds", [None, "loo"])
def test_few_samples_or_channels_get_a_smaller_search(n, p, folds, tmp_path):
    rng = np.random.default_rng(n)
    y = rng.uniform(1, 9, n)
    result = calibrant.build(
        np.outer(y, rng.uniform(1, 2, p)) + rng.normal(0, 0.01, (n, p)), y, folds=folds
    )
    result.save(tmp_path)
    assert result.passed
    assert result.expected_rmsep["y"] < 0.2


def test_exact_data_gives_an_exact_model(tmp_path):
    rng = np.random.default_rng(0)
    amounts = rng.random((60, 3))
    x = amounts @ rng.random((3, 40))
    result = calibrant.build(x[:40], amounts[:40, 0])
    result.save(tmp_path)
    np.testing.assert_allclose(
        calibrant.load(tmp_path / "model.json").predict(x[40:])["y"], amounts[40:, 0], atol=1e-8
    )
    assert not result.summary()["targets"]["y"]["outliers"]


def test_large_sets_switch_to_a_low_rank_kernel_and_say_so(monkeypatch):
    for module in (gaussian, report_choice):
        monkeypatch.setattr(module, "MOST_EXACT", 50)
        monkeypatch.setattr(module, "LANDMARKS", 30)
    result = calibrant.build(MIXED, "y", families="kernel", preprocess="snv")
    assert len(result.model["y"].members[0].regression.support) == 30
    assert "low-rank form on 30" in result.page().html()


def test_transmittance_and_ranges_are_kept_in_the_model():
    light = spectra_of(10**-X, y=Y)
    model = calibrant.build(light, "y", absorbance=True, ranges=[(1120, 1240)], **QUICK).model
    expected = calibrant.build(X[:, 5:36], Y, **QUICK).model.predict(X[:, 5:36])["y"]
    np.testing.assert_allclose(model.predict(light)["y"], expected)
    dark = spectra_of(
        np.where(np.eye(60, 40, 8) * (np.arange(60) == 2)[:, None], -0.01, 10**-X), y=Y
    )
    for work in (model.predict, lambda data: calibrant.build(data, "y", absorbance=True)):
        with pytest.raises(calibrant.DataError, match=r"'S002'.*-0\.01 at channel 1140"):
            work(dark)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "fibre"], "no column 'fibre'. Its columns are: fat"),
        (["--families", "pls,svm"], "no family 'svm'"),
        (["--range", "1100-2500"], "outside the spectra"),
        (["--range", "wide"], "not like 1100-1800"),
        (["--folds", "200"], "200 folds of 158 independent samples"),
        (["--preprocess", "interval:20", "--range", "850-860"], "6 channels into 20 intervals"),
        (["--preprocess", "snow"], "Cannot use the preprocessing"),
        (["--exclude", "M999=spilt"], "no sample M999"),
        (["--wavelengths", "930,1300"], "no channel at 1300"),
        (["--group", "batch"], "no column 'batch'"),
        (["--validation", "absent.csv"], "absent.csv"),
        (["--max-factors", "0"], "1<=x<=100"),
    ],
)
def test_bad_requests_exit_2_and_write_nothing(options, message, command, examples, tmp_path):
    train = examples / "tecator" / "train.csv"
    done = command("build", train, "--target", "fat", *options, "--out", tmp_path / "out")
    assert (done.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert message in done.stderr


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.ones(60), "every reference value"),
        (Y[:5], "5 values for 60"),
        (np.where(np.arange(60) < 4, Y, np.nan), "4 independent samples"),
    ],
)
def test_unusable_references_are_refused(y, message):
    with pytest.raises(calibrant.DataError, match=message):
        calibrant.build(X, y)


def test_the_command_writes_its_folder_once(command, examples, tmp_path):
    options = [
        "--target",
        "FAT",
        "--single",
        "--families",
        "pls",
        "--exclude",
        "M001=<b>=1",
        "--out",
        tmp_path,
    ]
    arguments = ["build", examples / "tecator" / "train.csv", *options]
    assert command(*arguments).exit_code == 0
    before = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    assert set(before) == {
        "model.json",
        "ranking.csv",
        "equation.csv",
        "summary.json",
        "report.html",
    }
    assert json.loads(before["summary.json"])["targets"]["fat"]["expected_rmsep"] < 1.2
    assert b"&lt;b&gt;=1" in before["report.html"]
    assert next(csv.DictReader(before["ranking.csv"].decode().splitlines()))["family"] == "pls"
    assert "--force" in command(*arguments).stderr
    assert command(*arguments, "--force").exit_code == 0
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_few_large_batches_are_left_out_one_at_a_time():
    result = calibrant.build(X, Y, group=np.arange(60) % 3)
    assert (result.verdict().status, len(result.builds[0].found.problem.folds)) == ("doubt", 3)
    with pytest.raises(calibrant.DataError, match="form 2 groups"):
        calibrant.build(X, Y, group=np.arange(60) % 2)


def test_pandas_references_are_paired_by_their_labels():
    frame = pd.DataFrame(X, index=MIXED.ids, columns=MIXED.axis)
    shuffled = pd.Series(Y, index=MIXED.ids).sample(frac=1, random_state=0)
    expected = calibrant.build(X, Y, **QUICK).expected_rmsep
    assert calibrant.build(frame, shuffled, **QUICK).expected_rmsep == pytest.approx(expected)
    np.testing.assert_array_equal(calibrant.cross_validate(frame, shuffled).reference, Y)


@pytest.mark.parametrize(
    "options",
    [
        {"ranges": "1100-1200"},
        {"seed": -1},
        {"max_factors": np.int64(0)},
        {"target": {"y": Y, "y_lower": Y}},
    ],
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(calibrant.DataError):
        calibrant.build(**{"data": MIXED, "target": "y"} | options)
