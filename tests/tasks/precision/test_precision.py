import json

import numpy as np
import pandas as pd
import pytest

import calibrant
from benchmarks.method_rates import precision_coverage
from calibrant import DataError
from calibrant.tasks.example.methods import methods
from calibrant.tasks.precision.profile import AccuracyProfile


def study(levels=(1, 10, 100), days=5, replicates=4, seed=0):
    rng = np.random.default_rng(seed)
    level, day, _ = np.indices((len(levels), days, replicates)).reshape(3, -1)
    share = 1 + 0.03 * rng.standard_normal(days)[day] + 0.01 * rng.standard_normal(day.size)
    nominal = np.array(levels)[level]
    return pd.DataFrame({"day": day + 1, "nominal": nominal, "result": nominal * share})


def test_the_published_components(shared, command, tmp_path):
    folder = shared / "assays" / "precision_ep05"
    expected = json.loads((folder / "about.json").read_bytes())["expected"]
    options = "--value", "y", "--by", "day", "--by", "run", "--out", tmp_path
    assert command("precision", folder / "data.csv", *options).exit_code == 0
    summary = json.loads((tmp_path / "summary.json").read_bytes())
    expected["variance"]["repeatability"] = expected["variance"].pop("error")
    assert summary["variances"] == pytest.approx(expected["variance"], abs=1e-6)
    intervals = summary["variance_intervals"]
    assert intervals["total_satterthwaite"] == pytest.approx(expected["total_ci"], abs=1e-4)
    assert intervals["repeatability"] == pytest.approx(expected["error_ci"], abs=1e-4)


@pytest.mark.parametrize("options", [{}, {"value": "y", "by": "series", "weights": "none"}])
def test_the_published_profile_from_the_raw_table(shared, options):
    folder = shared / "assays" / "accuracy_profile_nicotinamide"
    expected = json.loads((folder / "about.json").read_bytes())["expected"]
    result = calibrant.precision(folder / "data.csv", **options)
    levels, curves = result.levels.to_frame(), result.summary()["by_analyte"][0]["curves"]
    found = {
        "intercepts": [curve["coefficients"][0] for curve in curves],
        "slopes": [curve["coefficients"][1] for curve in curves],
        "recomputed_recovery": levels.recovery,
        "recomputed_limits": levels[["tolerance_lower", "tolerance_upper"]],
        "recomputed_repeatability_percent_of_nominal": 100
        * levels.repeatability_sd
        / levels.nominal,
        "recomputed_intermediate_percent_of_nominal": 100 * levels.total_sd / levels.nominal,
    }
    for name, values in found.items():
        assert np.array(values) == pytest.approx(np.array(expected[name]), abs=6e-4)


@pytest.mark.parametrize("case", [((3, 5), (4, 1), 0), ((5, 2, 3), (1, 1, 1), 0.2)])
def test_intervals_cover(case):
    found = precision_coverage(*case, 1500)
    assert all(0.93 <= found[name] <= 0.97 for name in ("repeatability", "total", "mean"))
    assert found["80 % of results"] == pytest.approx(0.8, abs=0.035)


def test_a_balanced_design_by_hand():
    result = calibrant.precision({"Day": [1, 1, 2, 2, 3, 3], "y": [9, 11, 13, 15, 17, 19]})
    assert result.summary()["variances"] == pytest.approx(
        {"Day": 15, "repeatability": 2, "total": 17}
    )
    wide = calibrant.precision({"Day": [1, 2, 3], "Rep 1": [9, 13, 17], "Rep 2": [11, 15, 19]})
    assert wide.summary()["variances"] == result.summary()["variances"]


def test_the_valid_range_ends_where_a_bound_crosses_the_limit():
    bounds = np.array([[70, 105], [95, 105], [95, 105], [95, 130], [95, 105]])
    nominal = np.array([1.0, 4, 10, 20, 30])
    profile = AccuracyProfile(nominal=nominal, recovery=nominal, bounds=bounds, beta=0.8, limit=10)
    # From 1 to 4 the lower margin goes from -0.2 to 0.2; from 10 to 20 the upper from 0.5 to -4.
    assert np.ravel(profile.valid_ranges) == pytest.approx([2.5, 10 + 10 / 9, 30 - 30 / 11, 30])


def test_the_profile_must_cover_the_range_that_is_needed():
    table = study()
    table.loc[table.nominal == 1, "result"] *= 1.3
    assert not calibrant.precision(table, limit=15).passed
    assert calibrant.precision(table, limit=15, range="10:100").verdict().status == "pass"
    assert not calibrant.precision(table, limit=15, range="10:200").passed


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (study(days=1), "one run, so no intermediate precision"),
        (study(days=2), "Too few days"),
        (study(replicates=1), "No run has replicates"),
        (study(days=3, replicates=2), "Too few replicates"),
        (study().query("not (day == 2 and nominal == 10)"), "Level 10 is missing from day 2"),
        (study().drop(index=range(1, 20)), "one result at 1"),
        (study().rename(columns={"nominal": "level"}), "no nominal value"),
    ],
)
def test_gaps_in_the_design_get_a_plain_message(table, message, tmp_path):
    result = calibrant.precision(table, max_bias=20, max_cv=20)
    result.save(tmp_path)
    assert message in str(result)
    assert result.verdict().status == "doubt"


def test_a_negative_component_is_set_to_zero_and_named():
    result = calibrant.precision({"day": [1, 1, 2, 2, 3, 3], "y": [9, 11, 11, 9, 8, 12]})
    assert result.summary()["variances"] == pytest.approx(
        {"day": 0, "repeatability": 4, "total": 4}
    )
    assert "'day' came out negative" in str(result)


def run(low=(1, 1, 1, 1, 1), lloq=1.0):
    x = np.array([1, 2, 5, 10, 20, 50, *np.repeat([1, 3, 20, 40], 5)], float)
    y = 100 * x * (1 + 0.002 * (-1) ** np.arange(26))
    y[6:11] *= lloq
    y[11:16] *= low
    return {"role": ["standard"] * 6 + ["qc"] * 20, "conc": x, "area": y}


@pytest.mark.parametrize(
    ("table", "passes"),
    [
        (run(lloq=1.18), True),
        (run(lloq=1.22), False),
        (run(low=[1.18] * 5), False),
        (run(low=[1, 1, 1, 0.7, 1.3]), False),
    ],
)
def test_validation_runs_are_judged_alike_here_and_by_curve(table, passes):
    assert calibrant.precision(table, rules="ich-m10", weights="1/x^2").passed == passes
    assert calibrant.quantify(table, rules="ich-m10-validation", weights="1/x^2").passed == passes


def test_ligand_binding_limits_the_total_error():
    table = run(low=1.17 * np.array([0.83, 0.83, 1, 1.17, 1.17]))
    checks = calibrant.precision(table, rules="ich-m10-lba", weights="1/x^2").checks.records()
    assert [(row["figure"], row["limit"]) for row in checks if row["met"] is False] == [
        ("total error", 30)
    ]


@pytest.mark.parametrize(("name", "passes"), [("lloq_qc", True), ("qc_precision", False)])
def test_the_shared_validation_runs(shared, name, passes):
    path = shared.parent / "faults" / "curves" / f"{name}.csv"
    assert calibrant.precision(path, rules="ich-m10").passed == passes
    assert calibrant.quantify(path, rules="ich-m10-validation").passed == passes


def test_a_raw_table_gives_what_the_results_of_its_curves_give(tmp_path):
    table, model = pd.DataFrame(methods()["validation"]), {"shape": "line", "weights": "1/x^2"}
    for day, own in table.groupby("day"):
        calibrant.quantify(own, ignore="day", **model).save(tmp_path / "days" / str(day))
    together = calibrant.quantify(table, columns={"batch": "day"}, **model)
    wanted = calibrant.precision(table, **model).levels["intermediate_cv"]
    for results in (together, tmp_path / "days"):
        assert calibrant.precision(results).levels["intermediate_cv"] == pytest.approx(wanted)


def test_matrix_factor_and_recovery_by_lot(tmp_path):
    table = {
        "Lot": ["", "", "A", "A", "B", "B"],
        "Type": ["Neat", "Neat", "Post-spike", "Pre-spike", "Post-spike", "Pre-spike"],
        "Area": [99, 101, 90, 72, 50, 45],
        "IS area": [99, 101, 90, 80, 100, 80],
    }
    result = calibrant.precision(table, rules="ich-m10")
    result.save(tmp_path)
    figures = result.matrix.to_frame().iloc[:, 3:].to_numpy()
    assert figures == pytest.approx(np.array([[90, 100, 80, 72], [50, 50, 90, 45]]))
    assert "matrix effect" in result.verdict().headline
    assert not result.passed


def test_qcs_in_single_lots_are_judged_by_lot_and_left_out_of_the_precision():
    lots = pd.DataFrame(
        {"day": 1, "nominal": 10, "result": [10, 10.1, 12.5, 12.6], "lot": [*"AABB"]}
    )
    result = calibrant.precision(pd.concat([study(), lots]), max_bias=15)
    assert result.levels["n"] == [20, 20, 20]
    assert "lot B: mean error 25.5 %" in str(result)


def test_replicate_numbers_in_names_make_no_level_but_materials_do():
    table = study((5, 50)).drop(columns="nominal")
    for names in (["Low", "High"], ["Pool 1", "Pool 2"]):
        table["sample"] = [f"{names[row // 20]}-{row % 4 + 1}" for row in range(40)]
        assert calibrant.precision(table).levels["level"] == names


def test_units_are_converted_and_exclusions_counted():
    table = study((5,)).drop(columns="nominal").assign(unit="mg/L", exclude="")
    wanted = table.result[1:].mean()
    table.loc[0, "exclude"] = "spilt"
    table.loc[3, ["result", "unit"]] = 1000 * table.result[3], "ug/L"
    result = calibrant.precision(table)
    assert result.levels["mean"] == pytest.approx([wanted])
    assert "spilt" in str(result)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (
            study().assign(pool=np.repeat([*"uvw"], 20)).drop(columns="nominal"),
            {},
            "not used",
        ),
        (study().assign(result=lambda t: 1000 * t.result), {}, "not in one unit"),
        (study().assign(dilution=[1, 2] * 30), {}, "not applied here"),
        (study(days=1, replicates=1), {}, "no replicates"),
        (study().assign(day=["", *[1] * 59]), {}, "row 1, column 'day' is empty"),
        (study(), {"rules": "ich-q2"}, "sets no limits"),
        (study(), {"by": "result", "value": "result"}, "cannot be both"),
        ({"day": [1, 1, 2], "Na": [1.1, 1.2, 1.3], "K": [4.1, 4.4, 4.2]}, {}, "`value`"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(DataError, match=message):
        calibrant.precision(table, **options)


def test_blocks_titled_as_batches_are_a_factor(tmp_path):
    blocks = (f"Batch {n}\nsample,result\nA,{9 + 4 * n}.5\nA,{11 + 4 * n}.5\n" for n in (1, 2, 3))
    (path := tmp_path / "blocks.csv").write_text("\n".join(blocks), encoding="utf-8")
    assert calibrant.precision(path).summary()["variances"]["block"] == pytest.approx(15)


def test_a_reading_has_a_recovery_but_an_area_has_none():
    for heading, known in (("Messwert", True), ("Area", False)):
        found = calibrant.precision(study().rename(columns={"result": heading})).levels["recovery"]
        assert np.isfinite(found).all() == known


def test_a_level_of_zero_has_no_cv_to_judge_and_two_analysts_are_enough():
    table = study((0, 5), days=6).assign(analyst=lambda t: t.day > 3)
    table["result"] += np.random.default_rng(0).normal(0, 0.01, len(table))
    assert calibrant.precision(table, max_cv=10, max_bias=10).verdict().status == "pass"


def test_columns_that_differ_only_in_case_are_two_analytes():
    table = study((10,)).assign(CO=lambda t: t.result, Co=lambda t: 1.1 * t.pop("result"))
    assert calibrant.precision(table, value=["CO", "Co"]).levels["analyte"] == ["CO", "Co"]


def test_the_report_of_many_analytes_shows_some_in_full_and_every_failure_first():
    analyte, day, _ = np.indices((30, 5, 2)).reshape(3, -1)
    values = np.random.default_rng(0).normal(100, np.where(analyte == 29, 20, 1))
    table = {"analyte": [f"A{each}" for each in analyte], "day": day, "result": values}
    result = calibrant.precision(table, max_cv=5)
    titles = [section.title for section in result.page().sections]
    assert titles == [*(f"A{each}" for each in (*range(23), 29)), "The other analytes"]
    assert len(result.levels) == 30
