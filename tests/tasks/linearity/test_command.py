import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import calibrant
from calibrant.audit.linearity.report_pairs import linearity_section
from calibrant.io.output import write_table
from calibrant.report.page import Page, Verdict
from calibrant.tasks.example.sugars import sugars

BENT = "conc,area\n1,1.02\n2,1.95\n4,3.86\n8,7.35\n16,13.45\n"
PAIRS = ("--x", "conc", "--y", "area")


@pytest.fixture
def linearity(command, tmp_path):
    def run(data, *options):
        if isinstance(data, str):
            (tmp_path / "data.csv").write_text(data)
        else:
            channels = {f"{w:g} nm": c for w, c in zip(data.axis, data.values.T, strict=True)}
            write_table({"sample": data.ids, **data.references, **channels}, tmp_path / "data.csv")
        result = command("linearity", tmp_path / "data.csv", *options, "--out", tmp_path, "--force")
        if result.exit_code != 2:
            result.summary = json.loads((tmp_path / "summary.json").read_text())
            result.report = (tmp_path / "report.html").read_text(encoding="utf-8")
        return result

    return run


@pytest.mark.parametrize("header", ["x,y", "Concentration (mg/L),Response", "conc,Pb 220"])
def test_usual_headings_need_no_options(linearity, header):
    found = linearity(BENT.replace("conc,area", header)).summary
    assert found["nonlinearity"] == linearity(BENT, *PAIRS).summary["nonlinearity"]


def test_an_instruments_results_are_not_taken_for_x():
    known, area = [1, 2, 4, 8, 16], [1.02, 1.95, 3.86, 7.35, 13.45]
    table = {"Conc": [1.2 * each for each in area], "Nominal conc": known, "Area": area}
    with pytest.raises(calibrant.DataError, match="both 'Conc' and 'Nominal conc'"):
        calibrant.check_linearity(table)
    assert calibrant.check_linearity(table, x="Nominal conc").test.x.tolist() == known


def test_pairs(linearity, tmp_path):
    result = linearity(BENT + ",5.0\n", *PAIRS, "--tolerance", 2)
    summary = result.summary
    assert result.exit_code == 0
    assert [summary["nonlinearity"], summary["p_value"]] == pytest.approx(
        [0.045028, 0.002116], 1e-3
    )
    assert 8 < summary["linear_range"]["high"] < 9
    assert "left out 1 row" in result.stderr
    assert "up to 4.4 % of the span" in result.stdout
    assert all(name in result.report for name in ("Durbin-Watson", "ratio of integrals", "<svg"))
    assert pd.read_csv(tmp_path / "residuals.csv").residual.sum() == pytest.approx(0)


def test_a_tolerance_that_no_range_meets_is_a_failure(linearity):
    result = linearity(BENT, *PAIRS, "--tolerance", 0.01)
    assert (result.exit_code, result.summary["linear_range"]) == (3, None)


def test_weights_order_and_analyte_come_from_columns():
    rng = np.random.default_rng(0)
    x = np.tile(np.arange(1.0, 11), 2)
    when = rng.permutation(20)
    frame = pd.DataFrame({"analyte": "Pb", "x": x, "y": rng.normal(x + 0.02 * when, 0.01)})
    frame = frame.assign(run=when, day=[f"2024-03-{d + 1:02}" for d in when], w=1 / x)
    both = pd.concat([frame, frame.assign(analyte="Cd", y=x**2)], ignore_index=True)
    for order in ("run", "day"):
        result = calibrant.check_linearity(
            both, x="x", y="y", analyte="pb", order=order, weights="w"
        )
        ordered = frame.sort_values("run")
        direct = calibrant.nonlinearity(ordered.x, ordered.y, weights="1/x")
        assert result.test.p_value == pytest.approx(direct.p_value)
        assert result.test.durbin_watson_by_order.statistic < 1
        assert "drift" in repr(result)
    with pytest.raises(calibrant.DataError, match="analytes Pb, Cd"):
        calibrant.check_linearity(both, x="x", y="y")


def test_a_batch_table_gives_the_pairs_that_its_curve_would_fit():
    table = {
        "analyte": [*"aaaaaaab"],
        "x": [1, 2, 4, 8, 16, 12, None, 5],
        "y": [1.02, 1.95, 3.86, 7.35, 13.45, 30, "n.d.", "n.d."],
        "exclude": [""] * 5 + ["spilt", "", ""],
    }
    with pytest.warns(calibrant.DataWarning, match="left out 1 row"):
        result = calibrant.check_linearity(table, x="x", y="y", analyte="a")
    assert result.test.value == pytest.approx(0.045028, abs=1e-6)


def test_repeat_readings_of_a_standard_are_averaged():
    rng = np.random.default_rng(1)
    x, prepared = np.arange(1.0, 9), rng.normal(np.arange(1.0, 9), 0.1)
    readings = rng.normal(prepared, 0.001, (6, 8))
    table = {"vial": list("abcdefgh") * 6, "x": np.tile(x, 6), "y": readings.ravel()}
    result = calibrant.check_linearity(table, x="x", y="y", group="vial")
    assert result.test.p_value == pytest.approx(calibrant.nonlinearity(x, readings.mean(0)).p_value)


def test_spectra_of_a_design(linearity, tmp_path):
    result = linearity(sugars()[0], "--target", "Sucrose", "--target", "glucose")
    summary, table = result.summary, pd.read_csv(tmp_path / "wavelengths.csv")
    assert result.exit_code == 0
    assert summary["design"]["levels"] == {"sucrose": 5, "glucose": 5, "fructose": 5}
    assert summary["df"] == {"linear": 3, "curvature": 9, "interaction": 48, "error": 64}
    assert summary["targets"]["sucrose"]["edge_check"]["helps"]
    assert table.filter(like="_share").sum(axis=1).tolist() == pytest.approx([1] * 150)
    assert set(table.finding[table["mean"] > 1.3]) == {"nonlinear"}
    assert (table.finding == "nonlinear").sum() == summary["nonlinear_wavelengths"]
    assert set(table.glucose_selected) == {"yes", "no"}
    assert all(name in result.report for name in ("Shares of the variation", "Edge check"))
    assert linearity(BENT, *PAIRS).exit_code == 0
    assert not (tmp_path / "wavelengths.csv").exists()


def test_clean_spectra_pass(linearity):
    assert linearity(sugars(stray_light=0)[0], "--target", "glucose").summary["status"] == "pass"


def test_repeat_scans_missing_references_and_a_falling_axis():
    train = sugars()[0]
    sucrose = np.where(np.arange(125) == 7, np.nan, train.reference("sucrose"))
    train = replace(train, references={**train.references, "sucrose": sucrose})
    twice = train.take(np.tile(np.arange(125), 2))
    scatter = np.repeat([1e-3, -1e-3], 125)[:, None]
    twice = replace(twice, values=(twice.values + scatter)[:, ::-1], axis=twice.axis[::-1])
    with pytest.warns(calibrant.DataWarning, match="simulated-train-008|averaged into 125"):
        once, again = (calibrant.check_linearity(s, target="sucrose") for s in (train, twice))
    assert not once.wavelengths.design.balanced
    assert again.columns()["f_value"] == pytest.approx(once.columns()["f_value"], rel=1e-6)


@pytest.mark.parametrize(("n", "p"), [(6, 1), (7, 40), (17, 2), (45, 3), (30, 200)])
@pytest.mark.parametrize("signal", [0, 1])
def test_small_and_empty_data_still_get_a_report(linearity, n, p, signal):
    rng = np.random.default_rng(n)
    y = rng.random(n)
    values = signal * np.outer(y, np.linspace(1, 2, p)) + (1 - signal) * rng.random((n, p))
    ids = [f"s{row}" for row in range(n)]
    spectra = calibrant.Spectra(
        values=values, axis=np.arange(p) + 900, ids=ids, references={"y": y}
    )
    result = linearity(spectra, "--target", "y")
    assert result.exit_code == 0
    assert result.summary["status"] == ("pass" if signal else "doubt")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (BENT.replace("conc,area", "foo,bar"), (), "Give --x and --y"),
        (sugars()[0], (), "--target for spectra"),
        (BENT, ("--x", "conc", "--y", "height"), "no column 'height'"),
        (BENT, ("--x", "conc", "--y", "CONC"), "two different columns"),
        (BENT + "32,n.d.\n", PAIRS, "line 7, column 'area'"),
        (BENT, (*PAIRS, "--weights", "1/z"), "no column '1/z'"),
        (BENT, (*PAIRS, "--sources", 2), "--sources does not apply"),
        ("conc,area\n1,1\n1,2\n2,3\n2,4\n", PAIRS, "data.csv: Testing linearity needs"),
        ("conc,area\n1,7\n2,7\n3,7\n4,7\n", PAIRS, "flat"),
        (sugars()[0], ("--target", "sucrose", "--weights", "1/x"), "--weights does not apply"),
        (sugars()[0], ("--target", "sucrose", "--sources", 30), "from 1 to 9 sources"),
        (sugars()[0].take(range(0, 125, 26)), ("--target", "glucose"), "at least 6 different"),
        (sugars(reference_error=0)[0].take(range(50)), ("--target", "sucrose"), "at 2 levels"),
        (replace(sugars()[0], values=np.ones((125, 150))), ("--target", "sucrose"), "flat"),
    ],
)
def test_refusals(linearity, data, options, message):
    result = linearity(data, *options)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        ([], [], "needs at least 4 points"),
        ([1, 1, 2, 2], [1, 2, 3, 4], "2 levels"),
        ([1, 2, 3, 4], [0, 0, 0, 0], "flat"),
        ([1, 2, 3, 4, 5], [2, 4, np.nan, 8, 10], "exactly on a straight line"),
        ([-2, -1, 0, 1, 2], [4, 1, 0, 1, 4], "turns back"),
        ([1, 1, 1, 1, 1, 1, 2, 3], [1, 1, 1, 1, 1, 1, 2, 9], "rests on one point"),
    ],
)
def test_the_shared_section_never_raises(x, y, expected):
    section = linearity_section(np.array(x, float), np.array(y, float), names=list(map(str, x)))
    page = Page(title="", verdict=Verdict(status="pass", headline=""), sections=[section])
    assert expected in page.html()
