import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.anova import anova_lm

import calibrant
from calibrant import DataError, DataWarning
from calibrant.crossval.statistics import Validation, reference_limit
from calibrant.models.calibration import Figures, sensitivities
from calibrant.tasks.validate.checks import OVERALL_RATE, model_checks
from calibrant.tasks.validate.comparison import agreement, ancova, correlations_p_value
from tests.tasks.sets import mixtures, spectra


def built(data, target="fat", preprocess="raw"):
    options = {"families": ["pls"], "single": True, "preprocess": [preprocess]}
    return calibrant.build(data, target=target, **options).model


@pytest.fixture(scope="module")
def model():
    return built(mixtures(80, 0, prefix="c"))


@pytest.fixture(scope="module")
def tecator(examples, tmp_path_factory):
    path = tmp_path_factory.mktemp("tecator") / "model.json"
    built(examples / "tecator/train.csv", preprocess="snv").save(path)
    return path


def with_fat(data, change):
    return replace(data, references={"fat": change(data.reference("fat"))})


def verdicts(result):
    return dict(zip(result.checks["check"], result.checks["verdict"], strict=True))


def test_published_check_values():
    reference = np.arange(10.0, 20)
    errors = np.array([0.3, -0.1, 0.4, 0, 0.2, 0.5, -0.2, 0.3, 0.1, 0.5])
    pairs = Validation(reference=reference, predicted=reference + errors)
    figures = Figures(50, 5, 10, 19, 0.2, 0.2, 2, 0.2, 0, 0.2)
    bias, slope, unexplained, _, _ = model_checks(pairs, np.arange(10), np.ones(10), figures, 0.05)
    line = agreement(pairs)
    slope_t = abs(slope.figure) / slope.limit * stats.t.ppf(0.975, 8)
    found = {
        0.2: bias.figure,
        0.175226: bias.limit,
        0.306594: pairs.rmse,
        0.244949: unexplained.figure,
        0.289888: unexplained.limit,
        0.979635: 1 + slope.figure,
        0.749558: slope_t,
        0.099368: line.intercept,
        0.251139: line.residual_sd,
        0.996937: line.r,
        3.240044: line.z,
        0.986594: line.r_interval[0],
        0.999303: line.r_interval[1],
        0.988606: pairs.r_squared,
        1.689303: line.cv_percent,
        0.426573: reference_limit(0.2, 50, 5, 0.1),
    }
    np.testing.assert_allclose(list(found.values()), list(found), atol=6e-7, rtol=0)
    assert (bias.status, slope.status, unexplained.status) == ("doubt", "pass", "pass")
    assert sensitivities(np.array([3.0, -4, 12])) == (11, 13)


def test_usual_limits_match_plain_tests(model):
    data = mixtures(60, 5)
    (trial,) = calibrant.validate(model, data).trials
    frame = pd.DataFrame({"y": data.reference("fat"), "x": model.predict(data)["fat"]})
    *_, inside, bend = trial.checks
    t = smf.ols("y ~ x + I(x**2)", frame).fit().tvalues.iloc[2]
    assert bend.figure / bend.limit == pytest.approx(abs(t) / stats.t.ppf(0.975, 57))
    assert inside.limit == pytest.approx(stats.binom.ppf(0.05, 60, 0.95) / 60)


def test_ancova_matches_statsmodels():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(45), "g": np.repeat([0, 1, 2], [10, 15, 20])})
    frame["y"] = frame.x * (1 + 0.2 * frame.g) + 0.1 * rng.normal(size=45)
    sets = [Validation(reference=f.y.values, predicted=f.x.values) for _, f in frame.groupby("g")]
    one, parallel, own = (smf.ols(f"y ~ {m}", frame).fit() for m in ("x", "x + C(g)", "x * C(g)"))
    found = ancova(sets)
    assert found.slopes_p == pytest.approx(anova_lm(parallel, own)["Pr(>F)"][1])
    assert found.levels_p == pytest.approx(anova_lm(one, parallel)["Pr(>F)"][1])


def test_comparing_correlations_holds_its_level():
    def draw(n):
        x, noise = rng.normal(size=(2, n))
        return agreement(Validation(reference=x + 0.3 * noise, predicted=x))

    rng = np.random.default_rng(0)
    rate = np.mean([correlations_p_value(draw(15), draw(40)) < 0.05 for _ in range(2000)])
    assert rate == pytest.approx(0.05, abs=0.015)


def test_a_sound_model_fails_no_more_often_than_stated():
    failed = []
    for seed in range(60):
        sound = built(mixtures((30, 80)[seed % 2], seed))
        for size in (20, 100, 400):
            failed.append(not calibrant.validate(sound, mixtures(size, 1000 * size + seed)).passed)
    assert np.mean(failed) <= OVERALL_RATE


@pytest.mark.parametrize(
    ("check", "change"),
    [
        ("bias", lambda fat: fat + 0.3),
        ("slope", lambda fat: 15 + 1.12 * (fat - 15)),
        ("unexplained error", lambda fat: fat + 0.9 * np.sin(1e4 * fat)),
        ("inside CLr", lambda fat: fat + 0.9 * np.sin(1e4 * fat)),
        ("linearity", lambda fat: fat + 0.05 * ((fat - 15) ** 2 - 8.3)),
    ],
)
def test_each_fault_fails_its_own_check(model, check, change):
    runs = [calibrant.validate(model, with_fat(mixtures(50, s), change)) for s in range(1, 21)]
    assert np.mean([verdicts(run)[check] == "fail" and not run.passed for run in runs]) >= 0.8


@pytest.mark.parametrize(
    ("check", "data"),
    [
        ("samples", mixtures(12, 1)),
        ("range covered", mixtures(200, 1, draw=lambda rng, n: 0.45 + 0.1 * rng.random(n))),
        ("unevenness", mixtures(60, 1, draw=lambda rng, n: rng.random(n) ** 5)),
        ("extrapolation", mixtures(60, 1, draw=lambda rng, n: 1.3 * rng.random(n))),
    ],
)
def test_a_poor_set_is_a_doubt_not_a_failure(model, check, data):
    result = calibrant.validate(model, data)
    assert verdicts(result)[check] == result.verdict().status == "doubt"


def test_a_few_flagged_spectra_do_not_fail_the_model_but_a_changed_instrument_does(model):
    data = mixtures(60, 2)
    for rows, passes in ((slice(0, 8), True), (slice(None), False)):
        values = data.values.copy()
        values[rows, 8:14] += 0.5
        result = calibrant.validate(model, replace(data, values=values))
        assert "fail" in verdicts(result).values()
        assert result.passed == passes


def test_a_bend_within_the_promised_error_is_only_a_doubt():
    def bent(data):
        return with_fat(data, lambda fat: fat + 0.05 * (fat - 15) ** 2)

    result = calibrant.validate(built(bent(mixtures(150, 0))), bent(mixtures(150, 1)))
    assert verdicts(result)["linearity"] == result.verdict().status == "doubt"


def test_tecator_is_given_with_and_without_its_overlap(command, examples, tecator, tmp_path):
    test = calibrant.read(examples / "tecator/test.csv")
    train = calibrant.read(examples / "tecator/train.csv")
    done = command("validate", tecator, "--data", examples / "tecator/test.csv", "--out", tmp_path)
    assert done.exit_code == 0
    assert "7 spectra are also in the calibration" in done.stdout
    errors = calibrant.load(tecator).predict(test)["fat"] - test.reference("fat")
    new = ~(test.values[:, None] == train.values).all(axis=2).any(axis=1)
    row = pd.read_csv(tmp_path / "ranking.csv").iloc[0]
    assert pytest.approx(np.sqrt(np.mean(errors[new] ** 2))) == row.RMSEP
    assert row.RMSEP_with_overlap == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert pd.read_excel(tmp_path / "ranking.xlsx", engine="openpyxl").CLr[0] == pytest.approx(
        row.CLr
    )
    assert json.loads((tmp_path / "summary.json").read_text())["results"][0]["overlap"] == 7
    np.testing.assert_allclose(pd.read_csv(tmp_path / "predictions.csv").error, errors)


def test_the_calibration_set_validates_nothing(command, examples, tecator, tmp_path):
    done = command("validate", tecator, "--data", examples / "tecator/train.csv", "--out", tmp_path)
    assert done.exit_code == 3
    assert done.stdout.startswith("Not validated")


def test_files_after_one_data_option_are_one_set(command, model, tmp_path):
    model.save(tmp_path / "m.json")
    a, b = tmp_path / "a.csv", tmp_path / "b.csv"
    for seed, path in enumerate((a, b), 1):
        calibrant.convert(mixtures(20, seed, prefix=path.stem)).save(path)
    for data, sizes in (([a, b], [40]), ([a, "--data", b], [20, 20])):
        command("validate", tmp_path / "m.json", "--data", *data, "--out", tmp_path, "--force")
        assert list(pd.read_csv(tmp_path / "ranking.csv").samples) == sizes


def test_models_are_ranked_and_paired(model):
    rough = built(mixtures(25, 9, noise=1.2))
    data = mixtures(80, 3)
    result = calibrant.validate({"rough": rough, "good": model}, data)
    assert result.ranking["model"] == ["good", "rough"]
    squares = [(m.predict(data)["fat"] - data.reference("fat")) ** 2 for m in (rough, model)]
    assert result.ranking["paired_p_value"][1] == pytest.approx(stats.ttest_rel(*squares).pvalue)
    assert "good ranks first" in result.page().html()


def test_sensitivities_refer_to_raw_spectra(examples, tecator):
    test, model = calibrant.read(examples / "tecator/test.csv"), calibrant.load(tecator)
    nudged = model["fat"].typical_spectrum + 1e-6 * np.vstack([np.eye(100), -np.eye(100)])
    slopes = np.subtract(*model.predict(nudged)["fat"].reshape(2, -1)) / 2e-6
    ranking = calibrant.validate(model, test).ranking
    assert ranking["RVS"][0] == pytest.approx(np.linalg.norm(slopes), rel=1e-4)
    assert ranking["OS"][0] == 0


def test_instruments_are_compared(model):
    second = np.arange(80) >= 40
    data = mixtures(80, 4, instrument=np.where(second, "B", "A").tolist())
    data = with_fat(data, lambda fat: np.where(second, 1.3 * fat, fat))
    result = calibrant.validate(model, data, by="instrument")
    assert result.verdict().headline == "1 of 2 validations fails."
    assert result.verdict().details[0].startswith("instrument B: The model reads")
    assert result.summary()["ancova"][0]["slopes_p"] < 1e-6
    assert "The slope differs" in result.page().html()


def test_replicates_do_not_narrow_the_limits(model):
    data = mixtures(20, 6)
    once, thrice = (calibrant.validate(model, data.take(np.tile(range(20), k))) for k in (1, 3))
    for name in ("samples", "CLb", "bias", "RMSEP"):
        assert thrice.ranking[name] == pytest.approx(once.ranking[name])


def test_units_change_no_verdict(model):
    def rescaled(data):
        return replace(with_fat(data, lambda fat: 1e-6 * fat), values=0.01 * data.values)

    data = with_fat(mixtures(40, 7), lambda fat: fat + 0.15)
    other = built(rescaled(mixtures(80, 0)))
    assert verdicts(calibrant.validate(other, rescaled(data))) == verdicts(
        calibrant.validate(model, data)
    )


@given(st.lists(st.sampled_from([0.0, 12.0, 12.5, -3.0, 1e9]), min_size=5, max_size=9))
def test_any_reference_values_give_a_report(model, reference):
    result = calibrant.validate(model, mixtures(len(reference), 1).values, reference)
    assert result.verdict().headline in result.page().html().replace("&#39;", "'")


def test_a_series_of_reference_values_is_matched_by_its_index(model):
    data = mixtures(30, 1)
    frame = pd.DataFrame(data.values, data.ids, data.axis)
    shuffled = pd.Series(data.reference("fat"), data.ids).sort_values()
    found, expected = calibrant.validate(model, frame, shuffled), calibrant.validate(model, data)
    assert found.ranking["RMSEP"] == pytest.approx(expected.ranking["RMSEP"])


def test_missing_values_are_named(model):
    data = with_fat(mixtures(30, 1), lambda fat: np.where(np.arange(30) == 4, np.nan, fat))
    details = calibrant.validate(model, data).verdict().details
    assert "1 spectrum has no measured fat: s4." in details
    train = mixtures(40, 0)
    both = built(
        replace(
            train,
            references={"fat": train.reference("fat"), "dry": train.values[:, 9:12].sum(axis=1)},
        ),
        ["fat", "dry"],
    )
    with pytest.warns(DataWarning, match="no reference values for dry"):
        assert calibrant.validate(both, data).ranking["target"] == ["fat"]


def test_refusals(model):
    data = mixtures(30, 1)
    for arguments, options, message in [
        ((model, mixtures(3, 1)), {}, r"only 3 samples \(s0, s1, s2\)"),
        ((model, spectra(data.values, oil=np.ones(30))), {}, "no reference values for fat.*oil"),
        ((model, replace(data, axis=data.axis + 10)), {}, "another axis"),
        ((model, data), {"target": "ash"}, "No model predicts ash"),
        ((model, data.values, np.ones(29)), {}, "29 values for 30 spectra"),
        ((model, data.values, ["low"] * 30), {}, "must be numbers"),
        ((model, {"a": data, "b": data}, np.ones(30)), {}, "one target and one set"),
        ((None, data), {}, "Give a model"),
        ((model, data), {"by": "sample"}, "too many to compare"),
    ]:
        with pytest.raises(DataError, match=message):
            calibrant.validate(*arguments, **options)


def test_the_model_asks_for_one_of_each_kind_that_it_lacks(model):
    pool = mixtures(200, 8)
    values = pool.values.copy()
    values[:10, 30:33] += 0.5
    values[10:20, 2:5] += 0.2
    values[20] = mixtures(80, 0).values[0]
    chosen = calibrant.select(replace(pool, values=values), 200, model=model)
    assert [row // 10 for row in chosen.rows[:2]] == [0, 1]
    assert min(chosen["novelty"][:2]) > 1
    assert (chosen.rows[-1], chosen["novelty"][-1]) == (20, 0)


def test_a_rounded_export_of_the_calibration_raises_a_doubt(model):
    own = mixtures(80, 0, prefix="c")
    result = calibrant.validate(model, replace(own, values=own.values.round(4)))
    assert (verdicts(result)["overlap"], verdicts(result)["near copies"]) == ("pass", "doubt")
    assert "nearly the same as calibration spectra" in repr(result)
    fresh = (calibrant.validate(model, mixtures(20, seed)) for seed in range(1, 30))
    assert {verdicts(each)["near copies"] for each in fresh} == {"pass"}


def test_samples_with_alike_residuals_are_not_taken_for_near_copies():
    rng, axis = np.random.default_rng(0), np.linspace(0, 1, 80)
    bands = np.exp(-0.5 * ((axis - rng.random((4, 1))) / 0.1) ** 2)
    amounts = rng.random((700, 4))
    x, y = amounts @ bands + rng.normal(0, 1e-4, (700, 80)), amounts[:, 0]
    options = {"fixed_factors": 2, "preprocess": "raw", "keep_outliers": True}
    built = calibrant.build(x[:200], y[:200], **options).model
    new = calibrant.validate(built, x[200:], y[200:])
    assert new.trials[0].near_copies.mean() > 0.15
    assert verdicts(new)["near copies"] == "pass"
    assert verdicts(calibrant.validate(built, x[:200].round(5), y[:200]))["near copies"] == "doubt"


def test_models_are_named_by_what_tells_their_paths_apart(model, tmp_path):
    paths = [tmp_path / run / "results/model.json" for run in ("may", "june")]
    for path in paths:
        model.save(path)
    names = calibrant.validate(paths, mixtures(20, 1)).ranking["model"]
    assert sorted(names) == ["june/results/model.json", "may/results/model.json"]
