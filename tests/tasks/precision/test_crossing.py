"""Crossed factors are found, and give the components of the textbook's two-way analysis."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import calibrant
from benchmarks.method_rates import precision_coverage
from calibrant.cli.main import main


def two_way(day_sd=3.0, shape=(3, 5, 2), seed=0):
    rng = np.random.default_rng(seed)
    analyst, day, _ = np.indices(shape).reshape(3, -1)
    result = rng.normal(100, 3, shape[0])[analyst] + rng.normal(0, day_sd, shape[1])[day]
    result += rng.normal(0, 0.5, shape[:2])[analyst, day] + rng.normal(0, 0.3, day.size)
    return pd.DataFrame({"analyst": np.array([*"ABC"])[analyst], "day": day + 1, "result": result})


def textbook(table, inner):
    y = table.result.to_numpy().reshape(3, 5, 2)
    cells = y.mean(axis=2)
    rest = cells - cells.mean(axis=0) - cells.mean(axis=1)[:, None] + cells.mean()
    within, both = y.var(axis=2, ddof=1).mean(), 2 * np.sum(rest**2) / 8
    found = {
        "analyst": cells.mean(axis=1).var(ddof=1) - both / 10,
        inner: cells.mean(axis=0).var(ddof=1) - both / 6,
        f"analyst × {inner}": (both - within) / 2,
        "repeatability": within,
    }
    found = {name: max(variance, 0) for name, variance in found.items()}
    return found | {"total": sum(found.values())}


def variances(table, **options):
    return calibrant.precision(table, **options).summary()["variances"]


def test_day_numbers_are_crossed_if_the_results_show_it():
    result = calibrant.precision(table := two_way())
    assert result.summary()["variances"] == pytest.approx(textbook(table, "day"))
    assert "'analyst' and 'day' are analysed as crossed" in repr(result)
    assert list(variances(table, design="nested")) == ["analyst", "day", "repeatability", "total"]


def test_day_numbers_are_otherwise_nested_and_the_verdict_says_so():
    table = two_way(day_sd=0)
    assert "'day' is analysed as nested in 'analyst'" in repr(calibrant.precision(table))
    assert variances(table) == variances(table, design="nested")
    assert variances(table, design="crossed") == pytest.approx(textbook(table, "day"))


@pytest.mark.parametrize(("inner", "label"), [("date", "2026-03-0{}"), ("operator", "Op{}")])
def test_dates_and_people_are_crossed_by_their_labels(inner, label):
    table = two_way(day_sd=0).rename(columns={"analyst": "instrument"})
    table[inner] = table.pop("day").map(label.format)
    expected = {n.replace("analyst", "instrument"): v for n, v in textbook(table, inner).items()}
    assert variances(table) == pytest.approx(expected)


@pytest.mark.parametrize("factors", [("day", "analyst"), ("analyst", "day"), ("day", "run")])
def test_factors_that_the_user_lists_are_nested_though_their_labels_repeat(factors):
    table = two_way().set_axis([*factors, "result"], axis=1)
    y = table.result.to_numpy().reshape(3, 5, 2)
    within, inner = y.var(axis=2, ddof=1).mean(), y.mean(axis=2).var(axis=1, ddof=1).mean()
    outer = max(y.mean(axis=(1, 2)).var(ddof=1) - inner / 5, 0)
    nested = dict(
        zip((*factors, "repeatability"), (outer, inner - within / 2, within), strict=True)
    )
    result = calibrant.precision(table, "result", factors)
    assert result.summary()["variances"] == pytest.approx(nested | {"total": sum(nested.values())})
    assert any("`design='crossed'`" in doubt for doubt in result.doubts) == ("run" not in factors)


def test_the_command_names_an_option_in_a_verdict_by_its_flag(tmp_path):
    two_way().to_csv(tmp_path / "in.csv", index=False)
    words = "precision", tmp_path / "in.csv", "--by", "analyst", "--by", "day", "--out", tmp_path
    shown = CliRunner().invoke(main, list(map(str, words))).output
    assert "use --design crossed." in shown
    assert "use --design crossed." in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_days_within_laboratories_and_runs_within_days_stay_nested():
    for outer, inner in (("laboratory", "day"), ("day", "run")):
        table = two_way().set_axis([outer, inner, "result"], axis=1)
        assert variances(table) == variances(table, design="nested")


def test_two_days_of_three_analysts_are_too_few():
    result = calibrant.precision(two_way(shape=(3, 2, 4)), design="crossed")
    assert "Too few days or series" in repr(result)


def test_analysts_who_take_turns_get_their_component_in_either_order():
    table = two_way().assign(day=np.arange(30) // 2)
    found = variances(table, by=["day", "analyst"], design="crossed")
    nested = variances(table, by=["analyst", "day"])
    assert {name: found[name] for name in nested} == pytest.approx(nested)


def test_crossed_intervals_cover():
    found = precision_coverage((2, 3, 3), (4, 0.2, 0.2, 1), 0.1, 400, crossed=True)
    assert min(found["repeatability"], found["total"], found["mean"]) > 0.92
