import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from calibrant.errors import DataError, DataWarning
from calibrant.tasks.curve.method_file import load_method, schema
from calibrant.tasks.curve.run import fit_curve, quantify

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.errors.DataWarning")

X = [1, 2, 5, 10, 20, 50, 100, 200]
Y = [2.03, 3.95, 10.1, 19.8, 40.5, 99.0, 202.0, 397.0]
PLAIN = "x,y\n" + "".join(f"{x},{y}\n" for x, y in zip(X, Y, strict=True))


@pytest.fixture
def run(command, tmp_path):
    def curve(text, *options):
        (tmp_path / "in.csv").write_text(text)
        done = command("curve", tmp_path / "in.csv", "--out", tmp_path / "out", "--force", *options)
        if done.exit_code == 2:
            return done, None
        return done, pd.read_csv(tmp_path / "out" / "results.csv", dtype={"flags": str}).fillna(
            {"flags": ""}
        )

    return curve


def test_two_columns_are_enough(run, tmp_path):
    done, results = run(PLAIN + ",60\n,900\n,n.d.\n,<LOQ\n")
    alone = fit_curve(X, Y).inverse(60)
    assert done.exit_code == 0
    assert list(results.loc[0, ["concentration", "lower", "upper"]]) == pytest.approx(
        [alone.value, alone.lower, alone.upper]
    )
    assert list(results["flags"][:3]) == ["", "above range", "no result: the response is 'n.d.'"]
    assert results["concentration"][2:].isna().all()
    assert "Linearity" in (tmp_path / "out" / "report.html").read_text()
    assert (
        pd.read_excel(tmp_path / "out" / "results.xlsx", "Reported", engine="calamine").iloc[1, 1]
        == "> 200"
    )


@pytest.mark.parametrize(
    "options",
    [
        "--log-x",
        "--degree 2 --weights 1/y --x-on-y",
        "--standard-addition",
        "--found-against-taken --weights two-component",
        "--sd0 0.1 --k 0.02 --known-sd",
        "--through-origin --weights 1/x^2 --rules epa-8000d",
    ],
)
def test_every_model_reports_and_its_saved_method_repeats_it(run, tmp_path, options):
    done, results = run(PLAIN + ",60\n", *options.split())
    assert done.exit_code == 0
    (tmp_path / "out" / "method.toml").rename(tmp_path / "method.toml")
    again = run(PLAIN + ",60\n", "--method", tmp_path / "method.toml")[1]
    assert again["concentration"][0] == pytest.approx(results["concentration"][0])


@pytest.mark.parametrize(
    "text",
    ["x,y\n1,2\n2,4\n,3\n", "x,y\n1,2\n2,4\n3,6\n4,8\n", "x,y\n1,1\n2,5\n3,2\n4,8\n5,3\n,100\n"],
)
def test_poor_curves_are_reported_with_a_doubt(run, text):
    done = run(text)[0]
    assert (done.exit_code, "needs a look" in done.output) == (0, True)


def test_forcing_the_origin_is_refused_or_fails(run, tmp_path):
    text = "x,y\n1,11\n2,12.1\n3,13\n4,14.1\n5,15\n,12\n"
    done = run(text, "--through-origin")[0]
    assert (done.exit_code, "significant" in done.output) == (2, True)
    (tmp_path / "m.toml").write_text("format_version = 1\nthrough_origin = true\n")
    done, results = run(text, "--method", tmp_path / "m.toml")
    assert (done.exit_code, "fails its checks" in results["flags"][0]) == (3, True)


def test_one_bad_analyte_does_not_stop_the_others(run):
    rows = [f"good,{line}" for line in PLAIN.split()[1:]] + ["good,,60"]
    rows += ["flat,1,5", "flat,2,5", "flat,,5", "typo,1O,3", "typo,2,4", "typo,3,6", "typo,,5"]
    done, results = run("\n".join(["analyte,x,y", *rows]) + "\n")
    assert (done.exit_code, "line 14" in done.output) == (3, True)
    assert results["concentration"][0] == pytest.approx(fit_curve(X, Y).inverse(60).value)
    assert results["flags"][1:].str.contains("no usable curve").all()
    assert results["concentration"][1:].isna().all()


def test_wide_tables_internal_standards_and_dilution():
    y = np.array([*Y, 300, 60])
    table = {"conc": [*X, None, None], "a": 7 * y, "b": -7 * y, "IS area": [7] * 9 + [0]}
    results = quantify(table | {"dilution": [1] * 8 + [10, 1]}).results
    alone = fit_curve(X, Y).inverse(300, dilution=10)
    assert results["upper"][[0, 2]] == pytest.approx([alone.upper] * 2)
    assert list(results["flags"][:2]) == ["", "no result: the internal standard is missing or zero"]


def test_a_varying_amount_of_internal_standard_is_divided_out():
    amount = np.array([1, 2] * 4 + [4])
    table = {"x": [*X, None], "y": [*Y, 60], "is_area": amount, "is_amount": amount}
    assert quantify(table).results["concentration"] == pytest.approx([30], rel=0.02)


def test_readings_of_a_sample_are_averaged_and_preparations_counted():
    table = {"sample": [*"abcdefgh", "s", "s"], "x": [*X, None, None], "y": [*Y, 60, 61]}
    curve = fit_curve(X, Y, weights="1/x^2")
    for m, extra in ((1, {}), (2, {"prep": range(10)})):
        results = quantify(table | extra, weights="1/x^2").results
        assert results["upper"] == pytest.approx([curve.inverse([60, 61], preparations=m).upper])


def test_standard_addition_by_sample_with_volumes():
    added, volume = np.tile([0.0, 1, 2, 3, 4], 2), np.tile([10, 10.5, 11, 11.5, 12], 2)
    y = (added + np.repeat([2, 5], 5)) * 10 / volume
    table = {"sample": [*"aaaaabbbbb"], "x": added, "y": y, "volume": volume}
    assert quantify(table, standard_addition=True).results["concentration"] == pytest.approx([2, 5])


def additions(samples, **extra_row):
    """Five aliquots each of samples that hold 2 and 5, after an extra first row."""
    frame = pd.DataFrame({"sample": np.repeat(samples, 5), "x": [*range(5)] * len(samples)})
    frame["y"] = frame.x + frame["sample"].map({"a": 2, "b": 5})
    return pd.concat([pd.DataFrame([extra_row] if extra_row else []), frame], ignore_index=True)


@pytest.mark.parametrize("samples", [["a"], ["a", "b"]])
@pytest.mark.parametrize("row", [{"sample": "blank", "y": 0}, {"sample": "c", "x": 0, "y": 3}])
def test_a_stray_row_does_not_pool_the_samples_of_a_standard_addition(samples, row):
    results = quantify(additions(samples, **row), standard_addition=True).results
    found = dict(zip(results["sample"], results["concentration"], strict=True))
    assert [found[name] for name in samples] == pytest.approx([2, 5][: len(samples)])


def test_the_verdict_of_standard_additions_gives_their_results():
    rows = quantify(additions(["a", "b"]), standard_addition=True).verdict().table.rows
    assert [row[:2] for row in rows] == [
        ("analyte: a", pytest.approx(2)),
        ("analyte: b", pytest.approx(5)),
    ]


@pytest.mark.parametrize(
    "names", [["a", *[""] * 4, "b", *[""] * 4], [f"{s} + {x} ppm" for s in "ab" for x in range(5)]]
)
def test_a_sample_may_be_named_once_or_with_each_addition(names):
    results = quantify(additions(["a", "b"]).assign(sample=names), standard_addition=True).results
    assert list(results["sample"]) == ["a", "b"]
    assert results["concentration"] == pytest.approx([2, 5])


def test_a_charge_in_a_name_is_no_addition():
    table = additions(["a", "b"]).assign(sample=np.repeat(["Fe+2", "Fe+3"], 5))
    assert list(quantify(table, standard_addition=True).results["sample"]) == ["Fe+2", "Fe+3"]


def test_series_that_only_their_responses_tell_apart_are_not_pooled():
    table = additions(["a", "b"]).assign(sample=[f"vial {number}" for number in range(10)])
    with pytest.raises(DataError, match="seem to be of several samples"):
        quantify(table, standard_addition=True)


def test_aliquots_may_have_names_of_their_own():
    table = additions(["a"]).assign(sample=["a", *["a, spiked"] * 4])
    assert quantify(table, standard_addition=True).results["concentration"] == pytest.approx([2])


def test_a_standard_addition_takes_its_dilution_from_its_aliquots():
    table = additions(["a"], sample="blank", y=0).assign(dilution=[1, None, 10, 10, 10, 10])
    results = quantify(table, standard_addition=True).results
    assert (results["sample"][0], results["concentration"][0]) == ("a", pytest.approx(20))


@pytest.mark.parametrize("column", ["dilution", "volume"])
def test_aliquots_that_disagree_are_refused(column):
    table = additions(["a"]).assign(**{column: [None, 10.5, 11, 11.5, 12]})
    with pytest.raises(DataError, match=f"aliquots have (different|a) {column}"):
        quantify(table, standard_addition=True)


@pytest.mark.parametrize("heading", ["Nominal", "Std. Conc (ng/mL)"])
def test_an_instruments_own_results_are_not_taken_for_the_known_concentrations(heading):
    y = np.array([*Y, 60])
    table = {"type": ["std"] * 8 + ["unk"], "Conc.": y / 2.2, heading: [*X, None], "area": y}
    with pytest.warns(DataWarning, match="was taken for"):
        results = quantify(table).results
    assert results["concentration"] == pytest.approx([fit_curve(X, Y).inverse(60).value])


@pytest.mark.parametrize("roles", [{}, {"type": ["std"] * 8 + ["unk"] * 3}])
def test_a_label_claim_beside_the_unknowns_is_not_a_known_concentration(roles):
    table = {"conc": [*X, *[None] * 3], "nominal": [*[None] * 8, 20, 30, 40], "y": [*Y, 45, 60, 90]}
    found = quantify(table | roles).results["concentration"]
    assert found[1] == pytest.approx(fit_curve(X, Y).inverse(60).value)


def test_results_are_told_from_known_values_where_the_unknowns_have_a_nominal_of_zero():
    y = np.array([*Y, 60])
    table = {"type": ["std"] * 8 + ["unk"], "conc": y / 2.2, "true conc": [*X, 0], "area": y}
    with pytest.warns(DataWarning, match="'true conc' was taken for"):
        results = quantify(table).results
    assert results["concentration"] == pytest.approx([fit_curve(X, Y).inverse(60).value])


def test_two_full_columns_of_concentrations_need_a_choice():
    with pytest.raises(DataError, match=r"both 'conc' and 'nominal'.*`x"):
        quantify({"conc": np.divide(Y, 2.2), "nominal": X, "y": Y})


WIDE = {
    "Ca conc": [*X, None],
    "Ca": [*Y, 60],
    "Mg conc": [*np.multiply(X, 2), None],
    "Mg": [*Y, 60],
}


@pytest.mark.parametrize("options", [{"columns": {"y": "Mg"}}, {"wide": "Mg"}, {"only": "Mg"}])
def test_one_analyte_can_be_picked_from_a_wide_table(options):
    assert quantify(WIDE, **options).results["concentration"] == pytest.approx([60], rel=0.01)


@pytest.mark.parametrize("only", [(), ["Ca"]])
def test_options_override_the_choices_that_a_method_file_pins(tmp_path, only):
    quantify(WIDE, only=only, weights="two-component").save(tmp_path)
    curves = quantify(WIDE, method=tmp_path / "method.toml", weights="1/y", degree=2).curves
    assert [curve.model for curve in curves.values()] == ["quadratic, weight 1/y"] * 2


def test_a_qc_far_off_is_a_doubt_even_without_rules():
    table = {"role": ["std"] * 8 + ["qc"], "x": [*X, 30], "y": [*Y, 90]}
    verdict = quantify(table).verdict()
    assert (verdict.status, "row 9 (+50 %)" in verdict.details[0]) == ("doubt", True)
    assert quantify(table | {"y": [*Y, 65]}).verdict().status == "pass"


def test_a_gap_in_the_run_order_is_named():
    with pytest.warns(DataWarning, match="row 8, column 'order'"):
        quantify({"x": X, "y": Y, "order": [*range(7), None]})


def test_censored_results_are_written_out_in_full():
    outcome = quantify({"x": [*np.multiply(X, 1000), None, None], "y": [*Y, 1, 900]})
    assert outcome.batch.reported(np.arange(2)) == ["< 1000", "> 200000"]


def m10(x, y, qcs=(3, 3, 40, 40, 150, 150), errors=(0,) * 6):
    responses = [2 * qc * (1 + error) for qc, error in zip(qcs, errors, strict=True)]
    table = {"role": ["standard"] * len(x) + ["qc"] * 6, "x": [*x, *qcs], "y": [*y, *responses]}
    return quantify(table, rules="ich-m10", degree=1, weights="1/x^2")


def test_a_failing_standard_is_rejected_and_still_counted():
    y = np.array(Y) * [1, 1, 1, 1.5, 1, 1, 1, 1]
    outcome = m10(X, y)
    assert outcome.passed
    assert outcome.standards["use"][3] == "rejected by rule"
    assert "7 of 8" in outcome.checks["found"]
    six = m10(X[1:7], y[1:7], qcs=(3, 3, 40, 40, 90, 90))
    assert "at least 6 levels" in six.verdict().details[0]
    assert not six.passed


def test_qcs_pass_at_equality_and_by_level():
    exact = 2.0 * np.array(X)
    assert m10(X, exact, errors=[0.15] * 6).passed
    assert m10(X, exact, errors=[0.2, 0, 0.2, 0, 0, 0]).passed
    assert not m10(X, exact, errors=[0.2, 0.2, 0, 0, 0, 0]).passed


def test_carryover_and_epa_limits():
    table = {"role": ["std"] * 8 + ["blank"], "x": [*X, None], "y": [*Y, 0.5]}
    assert "blank after the top" in quantify(table, rules="ich-m10").verdict().details[0]
    table["y"][-2] = 300
    assert not quantify(table, rules="epa-8000d", degree=1, weights="none").passed
    assert quantify(table, rules="epa-8000d", degree=1, weights="1/x^2").passed


def test_iso_8466_rules_test_the_line_and_the_variances():
    x = np.repeat(np.arange(1.0, 7), 6)
    noise = np.tile([-1, 1, 0, -0.5, 0.5, 0], 6) / 100

    def verdicts(y):
        options = {"rules": "iso-8466", "degree": 1, "replicates": "independent"}
        return quantify({"x": x, "y": y}, **options).checks["verdict"]

    assert verdicts(x + noise) == ["pass", "pass", "pass"]
    assert verdicts(x + 0.02 * x**2 + noise) == ["pass", "fail", "pass"]
    assert verdicts(x + x * noise) == ["pass", "pass", "fail"]


def test_an_excluded_standard_is_left_out_with_its_reason():
    table = {"x": [*X, 30, None], "y": [*Y, 999, 60], "exclude": [""] * 8 + ["spilt", "no"]}
    outcome = quantify(table)
    assert outcome.standards["use"][8] == "excluded: spilt"
    assert outcome.results["concentration"] == pytest.approx([fit_curve(X, Y).inverse(60).value])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"analyte": ["a"] * 7 + [""]}, "row 8, column 'analyte' is empty"),
        ({"role": ["std"] * 7 + ["wash"]}, "row 8, column 'role': 'wash' is not a role"),
        ({"role": ["std"] * 8, "x": [*X[:7], None]}, "row 8, column 'x': a standard needs"),
        ({"Y (mV)": Y}, "several columns"),
    ],
)
def test_faults_in_a_table_are_named(column, message):
    with pytest.raises(DataError, match=message):
        quantify({"x": X, "y": Y} | column)


def test_the_examples_pass(examples):
    assert quantify(examples / "curve" / "nitrate.csv").verdict().status == "pass"
    outcome = quantify(examples / "curve" / "batch.csv", rules="ich-m10", only=["theobromine"])
    assert (outcome.passed, list(outcome.curves)) == (True, ["theobromine"])


def test_a_version_1_method_gives_its_recorded_answers():
    table = {"x": [*X, None], "a": [*Y, 60], "b": [*Y, 60]}
    results = quantify(table, method=Path(__file__).parent / "fixtures" / "method_v1.toml").results
    assert results["upper"] == pytest.approx([31.009459, 30.790400], rel=1e-6)


def test_the_schema_is_current():
    path = Path(__file__).parents[3] / "docs" / "schemas" / "method.json"
    assert json.loads(path.read_text(encoding="utf-8")) == schema()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format_version = 3", "newer"),
        ("degree = 1", "format_version"),
        ("format_version = 1\nwieghts = 'none'", "wieghts"),
        ("format_version = 1\nrules = 'iso'", "no rule set"),
        ("[[", "TOML"),
    ],
)
def test_bad_method_files(tmp_path, text, message):
    (tmp_path / "m.toml").write_text(text)
    with pytest.raises(DataError, match=message):
        load_method(tmp_path / "m.toml")


def test_the_design_command(command):
    assert len(command("design", "1,2,4,8,16", "0,4,8,12,16").output.splitlines()) == 3
    assert command("design", "1,two").exit_code == 2


def test_a_curve_of_a_batch_reports_itself_alone():
    table = {"analyte": ["iron"] * len(X) + ["zinc"] * len(X), "x": [*X, *X], "y": [*Y, *Y[::-1]]}
    curves = quantify(table).curves
    report = curves["zinc"]._repr_html_()
    assert curves["zinc"].equation in report
    assert curves["iron"].equation not in report


def test_analytes_without_common_samples_are_reported_as_a_list(tmp_path):
    x, y = [1, 2, 3, 4, 5, None, None], [1, 2.02, 3, 3.98, 5, 2.5, 9]
    quantify({"analyte": np.arange(25).repeat(7), "x": x * 25, "y": y * 25}).save(tmp_path)
    sheet = pd.read_excel(tmp_path / "results.xlsx", "Reported", engine="calamine")
    assert list(sheet) == ["Sample name", "Analyte", "Reported"]
    assert (len(sheet), sheet["Reported"][1]) == (50, "> 5")
