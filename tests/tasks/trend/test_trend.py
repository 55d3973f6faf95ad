import json

import numpy as np
import pytest

import calibrant
from benchmarks.method_rates import false_alarms
from calibrant import DataError

CALM = np.tile([0.3, -1.2, 1.4, -0.4, 0.8, -1.5, 0.1, 1.1, -0.7, 0.1], 3)


def table_of(z, **more):
    return {"batch": [f"B{i + 1}" for i in range(len(z))], "result": 50 + np.array(z)} | more


def rejections(result):
    rows = result.violations.records()
    return [(row["batch"], row["rule"]) for row in rows if row["verdict"] == "rejection"]


def test_the_published_chart_of_means(shared):
    folder = shared / "assays" / "control_chart_pistonrings"
    expected = json.loads((folder / "about.json").read_bytes())["expected"]
    result = calibrant.trend(folder / "data.csv")
    (chart,) = result.limits.records()
    wanted = [expected["centre"], expected["sigma"], *expected["limits"]]
    assert [chart[key] for key in ("mean", "sd", "lower", "upper")] == pytest.approx(wanted, 1e-8)
    assert [int(b) for b, rule in rejections(result) if rule == "1-3s"] == expected["beyond"]


@pytest.mark.parametrize(
    ("rule", "broken", "kept"),
    [
        ("1-3s", [-3.1], [-3.0]),
        ("2-2s", [2.1, 2.2], [2.1, 1.9]),
        ("R-4s", [2.1, -2.1], [2.5, -1.9]),
        ("4-1s", [-1.1] * 4, [-1.1] * 3),
        ("10x", [-0.2] * 10, [-0.2] * 9),
    ],
)
def test_each_rule_at_its_edge(rule, broken, kept):
    found = [calibrant.trend(table_of([*CALM, *z]), mean=50, sd=1) for z in (broken, kept)]
    assert list(map(rejections, found)) == [[(f"B{30 + len(broken)}", rule)], []]
    assert f"B{30 + len(broken)} ({rule})" in found[0].verdict().headline


@pytest.mark.parametrize(("other", "rule"), [(2.3, "2-2s"), (-2.3, "R-4s")])
def test_rules_across_the_levels_of_a_batch(other, rule):
    low, high = [*CALM, 2.3], [*np.roll(CALM, 3), other]
    table = {"run": [*range(1, 32)] * 2, "level": ["low"] * 31 + ["high"] * 31}
    table |= {"value": np.r_[low, high] + 50, "Target mean": [50] * 62, "SD": [1] * 62}
    assert set(rejections(calibrant.trend(table))) == {("31", rule)}


@pytest.mark.parametrize("declared", [True, False])
def test_false_alarms_keep_their_nominal_rates(declared):
    ratios, whole = false_alarms(400, 170, declared)
    assert whole == pytest.approx(1, abs=0.17)
    assert list(ratios.values()) == pytest.approx([1] * 5, abs=0.4)


def test_replicates_that_share_their_batch_s_error_raise_no_more_alarms():
    assert false_alarms(200, 100, replicates=2, shared=0.6)[1] < 1.3


def test_a_gross_error_in_the_baseline_is_rejected_and_does_not_widen_the_limits():
    result = calibrant.trend(table_of([*CALM[:5], 15, *CALM[5:]]))
    assert rejections(result) == [("B6", "1-3s")]
    assert result.limits["sd"][0] < 1.1


def test_only_the_last_batches_or_some_rules_may_decide():
    table = table_of([*CALM, 6, *CALM[:5]])
    options = {}, {"last": 5}, {"rules": "2-2S,10x"}
    assert [calibrant.trend(table, **each).passed for each in options] == [False, True, True]


def test_dates_set_the_order():
    days = np.datetime64("2026-01-01") + np.arange(34)
    table = {"Datum": days[::-1], "Ergebnis": 50 + np.r_[CALM, [-1.8] * 4][::-1]}
    assert rejections(calibrant.trend(table)) == [("2026-02-03", "4-1s")]


def batch(number):
    x = np.array([1, 2, 5, 10, 20, 50, 4, 30, np.nan])
    y = np.nan_to_num(x, nan=7) * (100 + CALM[number] - 12 * (number == 11))
    y[:6] *= 1 + np.array([1, -1, 1, -1, 1, -1]) / 1000
    y[6:8] *= 1 + 0.01 * CALM[[number + 3, number + 6]] + [0.2 * (number == 9), 0]
    return {"role": ["standard"] * 6 + ["qc", "qc", "unknown"], "x": x, "y": y}


def test_qcs_and_slopes_from_folders_objects_or_raw_tables(command, tmp_path):
    results = [calibrant.quantify(batch(n), shape="line", weights="1/x^2") for n in range(12)]
    for number, result in enumerate(results, 1):
        result.save(tmp_path / "runs" / f"{number}")
    done = command("trend", *sorted((tmp_path / "runs").iterdir()), "--out", tmp_path / "out")
    assert done.exit_code == 3
    assert "QC 4 breaks 1-3s in batch 10" in done.stdout
    assert "slope breaks 1-3s in batch 12" in done.stdout
    raw = calibrant.trend([batch(n) for n in range(12)], shape="line", weights="1/x^2")
    for result in (calibrant.trend(tmp_path / "runs"), calibrant.trend(results), raw):
        assert rejections(result) == [("10", "1-3s"), ("12", "1-3s")]
    later = calibrant.trend(tmp_path / "runs" / "10", limits=tmp_path / "out" / "limits.csv")
    assert rejections(later) == [("10", "1-3s")]


def test_the_repeated_samples_of_predictions():
    def day(number, z):
        columns = {"sample": ["check wheat", f"S{number}"], "fat": [12 + z / 10, 5.0 + number]}
        return columns | {"fat_lower": [0, 0], "fat_upper": [9, 9], "fat_flags": ["", ""]}

    result = calibrant.trend([day(*each) for each in enumerate([*CALM, 7])])
    assert result.limits["analyte"] == ["fat"]
    assert rejections(result) == [("31", "1-3s")]


@pytest.mark.parametrize(
    ("z", "message"), [(CALM[:3], "3 batches is too short"), (0 * CALM, "every result")]
)
def test_a_chart_without_limits_is_no_good_news(z, message, tmp_path):
    result = calibrant.trend(table_of(z))
    result.save(tmp_path)
    assert result.verdict().status == "doubt"
    assert message in str(result)


def test_an_unused_column_that_parts_the_results_stops_the_run():
    table = {"batch": np.arange(30).repeat(2), "pool": ["a", "b"] * 30}
    table["result"] = 50 + CALM.repeat(2) + np.tile([0, 20], 30)
    with pytest.raises(DataError, match="'pool' is not used"):
        calibrant.trend(table)
    assert len(calibrant.trend(table, columns={"level": "pool"}).limits) == 2


def test_a_change_of_reagent_is_a_finding_and_a_new_qc_lot_a_new_chart():
    z, lots = [*CALM, *CALM + 9], ["a"] * 30 + ["b"] * 30
    assert not calibrant.trend(table_of(z, reagent=lots)).passed
    assert calibrant.trend(table_of(z, **{"QC lot": lots})).passed


def test_levels_that_no_column_names_are_a_doubt():
    table = {"batch": np.arange(30).repeat(3), "result": CALM.repeat(3) + np.tile([9, 80, 150], 30)}
    assert "separate groups" in str(calibrant.trend(table))
    assert "separate groups" in str(calibrant.precision(table))
    assert "separate groups" not in str(calibrant.trend(table_of(CALM)))


def test_the_laboratory_s_own_roles():
    table = table_of([*CALM, 30], role=["Pool"] * 30 + ["Patient"])
    assert calibrant.trend(table, roles={"pool": "qc"}).passed


@pytest.mark.parametrize("seed", range(8))
def test_equal_replicates_in_the_baseline_give_no_limit_on_scatter(seed):
    values = np.repeat(np.random.default_rng(seed).normal(10, 0.3, 31).round(1), 5)
    values[-1] += 0.1
    result = calibrant.trend({"batch": np.arange(155) // 5, "result": values})
    assert "scatter" not in result.violations["rule"]
