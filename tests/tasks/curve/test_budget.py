import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

from calibrant import DataError, DataWarning, quantify

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.errors.DataWarning")

X = np.array([2.0, 4, 8, 12, 16, 20])
Y = 40 * X + [0.3, -0.5, 0.4, 0.2, -0.6, 0.3]
LINE = {"weights": "none", "degree": 1}
HEADINGS = ["Sample", "Type", "Conc (mg/L)", "Area", "Weight (g)", "Volume (mL)", "Dilution"]


def table(*rows, headings=HEADINGS):
    standards = [(f"C{x}", "standard", x, y, None, None, None) for x, y in zip(X, Y, strict=True)]
    return pd.DataFrame([*standards, *rows], columns=headings)


def sample(name, concentration, weight=2.0, dilution=1, role="unknown"):
    return name, role, None, 40 * concentration, weight, weight and 25, dilution


def test_portions_are_averaged_as_contents_less_the_method_blank(tmp_path):
    blanks = sample("MB", 1, None, 1, "Reagent blank"), sample("Wash", 0, None, role="blank")
    result = quantify(table(*blanks, sample("A", 4.5, 1, 2), sample("A", 17, 2)), **LINE)
    found = result.results.to_frame().iloc[-1]
    assert len(result.results) == 3
    assert (found.content, found.content_unit) == (approx(200, rel=0.002), "mg/kg")
    assert found.reported.startswith("200.") or found.reported.startswith("199.")
    result.save(tmp_path)
    lines = pd.read_csv(tmp_path / "budget.csv", encoding="utf-8-sig").filter(like="u_").iloc[-1]
    assert np.linalg.norm(lines) == approx(found.content_uncertainty)
    assert "Budget" in (tmp_path / "report.html").read_text(encoding="utf-8")
    plain = quantify(table(*blanks, sample("A", 5, 1, 2)), subtract_blank="no", **LINE)
    assert plain.results["content"][-1] == approx(250, rel=0.002)


@pytest.mark.parametrize(
    ("units", "options", "content", "unit"),
    [
        (("µg/L", "g", "mL"), {}, 125, "µg/kg"),
        (("ng/mL", "mg", "µL"), {}, 125, "ng/g"),
        (("µg/mL", "mg", "mL"), {"content_unit": "%"}, 12.5, "%"),
        (("mM", "kg", "L"), {}, 125, "mmol/kg"),
        (("mg/dL", "g", "mL"), {}, 1250, "mg/kg"),
    ],
)
def test_units_are_carried_through(units, options, content, unit):
    named = [
        f"{name} ({u})" for name, u in zip(("Conc", "Einwaage", "Final volume"), units, strict=True)
    ]
    headings = ["Sample", "Type", named[0], "Area", *named[1:], "DF"]
    results = quantify(table(sample("A", 10), headings=headings), **options).results
    assert (results["content"][0], results["content_unit"][0]) == (approx(content, rel=0.002), unit)


@pytest.mark.parametrize(("dilution", "in_extract"), [(1, 49), (2, 48), (None, 40)])
def test_a_method_blank_counts_with_its_own_dilution(dilution, in_extract):
    rows = sample("MB", 1, None, dilution, "Method blank"), sample("A", 5, 2, 10)
    content = quantify(table(*rows), **LINE).results["content"][-1]
    assert content == approx(in_extract * 25 / 2, rel=0.002)


def test_a_sample_without_its_weight_has_no_content_and_no_verdict():
    results = quantify(table(sample("A", 10), sample("B", 10, None)), spec=":500").results
    assert np.isnan(results["content"][1])
    assert (results["flags"][1], list(results["spec"])) == (
        "no content: no weight or volume",
        ["pass", "doubt"],
    )


def test_results_are_censored_and_judged_as_contents():
    rows = [sample(name, c) for name, c in zip("ABCDE", (6, 8, 10, 1, 30), strict=True)]
    result = quantify(table(*rows), spec="analyte=:100", **LINE)
    assert list(result.results["spec"]) == ["pass", "doubt", "fail", "pass", "fail"]
    assert list(result.results["reported"][3:]) == ["< 25", "> 250"]
    assert "2 out of specification" in result.verdict().headline
    assert list(quantify(table(*rows), spec="20:400").results["spec"][3:]) == ["doubt", "doubt"]
    with pytest.raises(DataError, match="no analyte Pb"):
        quantify(table(*rows), spec="Pb=:100")


def test_a_specification_may_name_an_analyte_that_is_left_out():
    data = pd.concat([table(sample("A", 10)).assign(Analyte=name) for name in ("Cd", "Pb")])
    result = quantify(data, spec=["Cd=:100", "pb=:200"], only="Pb")
    assert list(result.results["spec"]) == ["pass"]
    assert "LOQ (lowest standard)" in result.curves["Pb"]._repr_html_()


def test_portions_that_disagree_widen_the_interval():
    results = quantify(table(sample("A", 8, 2), sample("A", 11, 2.2)), **LINE).results
    assert results["flags"][0] == "portions disagree"
    assert results["content_uncertainty"][0] == approx(12.5, rel=0.01)


@pytest.mark.parametrize(
    ("column", "options"),
    [
        ({"u_conc": X / 50}, {}),
        ({"u(conc) (µg/L)": X * 20}, {}),
        ({"Uncertainty (%)": [2] * 6}, {}),
        ({"Expanded uncertainty (%)": [4] * 6}, {}),
        ({"U (k=2)": X / 25}, {"columns": {"x_uncertainty": "U (k=2)"}}),
        ({}, {"stock_uncertainty": 2}),
        ({"u_conc": X / 50}, {"log_x": True}),
    ],
)
def test_a_stock_that_all_standards_share_passes_to_the_result(column, options):
    data = {"Conc (mg/L)": [*X, None], "y": [*Y, 400]} | {k: [*v, None] for k, v in column.items()}
    result = quantify(data, **LINE | options)
    value = result.results["concentration"][0]
    assert result.budget["u_standards"][0] == approx(0.02 * value, rel=0.03)
    assert result.results["upper"][0] > 1.038 * value


def test_a_method_of_format_1_keeps_its_intervals_and_says_so(tmp_path):
    (tmp_path / "m.toml").write_text("format_version = 1\n", encoding="utf-8")
    data = {"x": [*X, None], "y": [*Y, 400]}
    with pytest.warns(DataWarning, match="leaves them out"):
        result = quantify(data | {"u_x": [*X / 50, None]}, method=tmp_path / "m.toml")
    assert result.results["upper"] == approx(quantify(data).results["upper"])


def test_independent_errors_of_the_standards_agree_with_a_simulation():
    u, sd, rng = np.array([0.1, 0.1, 0.3, 0.2, 0.4, 0.1]), 0.5, np.random.default_rng(0)
    data = {"x": [*X, None], "u_x": [*u, None], "y": [*Y, 600], "sd": [sd] * 7}
    found = quantify(data, weights="sd", known_sd=True, degree=1).results["uncertainty"][0]
    slope, intercept = np.polyfit(X, rng.normal(40 * rng.normal(X, u, (4000, 6)), sd).T, 1)
    assert found == approx(((rng.normal(600, sd, 4000) - intercept) / slope).std(), rel=0.04)


def test_contents_are_covered():
    from benchmarks.curve_verdicts import content_coverage

    assert 0.93 < content_coverage(1000) < 0.98


def test_weighed_samples_of_a_standard_addition():
    data = {
        "x": [0, 1, 2, 3],
        "y": [2, 3.01, 3.99, 5],
        "Weight (g)": [0.5] * 4,
        "Extract (mL)": [10] * 4,
    }
    assert quantify(data, standard_addition=True).results["content"] == approx([40], rel=0.01)


def test_the_published_contents_of_phenolics(shared):
    folder = shared / "assays" / "batches_phenolics"
    expected = json.loads((folder / "about.json").read_text(encoding="utf-8"))["expected"]
    found = quantify(folder / "data.csv", zero_standards="blank", **LINE).results.to_frame()
    contents = found[found["sample"] == "ZS-001"].set_index("analyte").content.to_dict()
    assert contents == approx(expected["ZS-001 mg/kg"], rel=1e-6)


def blank(concentration, dilution=None, name="MB"):
    return sample(name, concentration, None, dilution, "Method blank")


def test_an_empty_dilution_means_the_same_for_a_blank_as_for_a_sample():
    results = quantify(
        table(blank(1), sample("A", 5, 2, None), sample("B", 5, 2, 10)), **LINE
    ).results
    assert results["content"][1:] == approx(np.array([4, 49]) * 12.5, rel=0.002)
    assert "not given" not in results["flags"][2]


def test_a_blank_of_unknown_dilution_is_a_doubt_where_that_matters():
    rows = sample("A", 5, 2, 1), sample("B", 5, 2, 10)
    result = quantify(table(blank(0.3), *rows), spec=":1000", **LINE)
    found = result.results.to_frame().iloc[1:]
    assert list(found["flags"]) == ["", "the method blank's dilution is not given"]
    assert list(found.spec) == ["pass", "doubt"]
    assert found.content_lower[2] < 47 * 12.5 < 49.7 * 12.5 < found.content_upper[2]
    assert result.verdict().headline.startswith("The method blank has no dilution")
    assert quantify(table(blank(0.005), *rows), **LINE).verdict().status == "pass"


def test_an_excluded_blank_does_not_count_as_a_clean_one():
    data = table(blank(1, 1), blank(9, 1), sample("A", 5))
    content = quantify(data.assign(Exclude=[*[""] * 7, "spilt", ""]), **LINE).results["content"]
    assert content[-1] == approx(4 * 12.5, rel=0.003)
    data = data.astype({"Area": object})
    data.loc[7, "Area"] = "n.d."
    assert quantify(data, **LINE).results["content"][-1] == approx(4.5 * 12.5, rel=0.003)


def test_a_blank_in_another_volume_comes_off_as_an_amount():
    rows = ("MB", "Method blank", None, 40, None, 50, 1), sample("A", 5)
    assert quantify(table(*rows), **LINE).results["content"][-1] == approx(3 * 12.5, rel=0.005)


def test_batches_that_share_a_curve_keep_their_own_blanks():
    data = table(blank(1, 1), sample("A", 10), blank(3, 1), sample("B", 10))
    content = quantify(data.assign(Batch=[*[""] * 6, "x", "x", "y", "y"]), **LINE).results[
        "content"
    ]
    assert content[[1, 3]] == approx(np.array([9, 7]) * 12.5, rel=0.003)
    content = quantify(data.assign(Batch=[*[""] * 6, "", "x", "", "y"]), **LINE).results["content"]
    assert content[[1, 3]] == approx(8 * 12.5, rel=0.003)


@pytest.mark.parametrize("dropped", [[], ["Type"]])
def test_a_method_blank_that_was_run_as_a_sample_is_subtracted(dropped):
    data = table(sample("Method blank 1", 1, None), sample("A", 5)).drop(columns=dropped)
    with pytest.warns(DataWarning, match="taken for method blanks"):
        assert quantify(data, **LINE).results["content"][-1] == approx(4 * 12.5, rel=0.003)


def test_asking_for_a_blank_that_is_not_there_is_said():
    with pytest.warns(DataWarning, match="no usable blank"):
        quantify(table(sample("A", 5)), subtract_blank="yes")


def test_a_spike_is_no_portion_of_its_sample():
    results = quantify(table(sample("A", 5), sample("A", 15, 2.1, role="spike")), **LINE).results
    assert results["content"] == approx([62.5, 15 * 25 / 2.1], rel=0.003)


def test_a_specification_reaches_each_sample_of_a_standard_addition():
    y = [2, 3.01, 3.99, 5, 6, 7.01, 7.99, 9]
    data = {"analyte": ["Pb"] * 8, "sample": list("AAAABBBB"), "x": [0, 1, 2, 3] * 2, "y": y}
    results = quantify(data, standard_addition=True, spec="Pb=:4").results
    assert list(results["spec"]) == ["pass", "fail"]


def test_a_portion_above_the_range_leaves_the_specification_in_doubt():
    results = quantify(table(sample("A", 8, 1), sample("A", 24, 3)), spec=":500", **LINE).results
    assert (results["flags"][0], results["spec"][0]) == ("above range", "doubt")


def test_a_response_beyond_an_asymptote_is_censored_as_a_content():
    x = [1, 3, 10, 30, 100, 300, 1000]
    y = [0.105, 0.205, 0.545, 1.23, 1.97, 2.34, 2.465, 0.01]
    data = {"Conc (ng/mL)": [*x, None], "y": y, "Weight (g)": [None] * 7 + [2]}
    data["Extract volume (mL)"] = [None] * 7 + [10]
    results = quantify(data, shape="4pl", lloq=3, spec=":20").results
    found = [results[name][0] for name in ("reported", "content_unit", "spec")]
    assert found == ["< 15", "ng/g", "pass"]


def test_standards_that_are_amounts_take_no_volume():
    data = table(sample("A", 10)).rename(columns={"Conc (mg/L)": "Conc (µg)"})
    with pytest.raises(DataError, match="standards are amounts"):
        quantify(data)
    assert quantify(data, ignore="Volume (mL)").results["content"] == approx([5], rel=0.002)
