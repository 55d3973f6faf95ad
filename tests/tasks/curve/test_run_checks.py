import numpy as np
import pandas as pd
import pytest

from calibrant import DataError, fit_curve, quantify

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.errors.DataWarning")

LEVELS = [2, 4, 10, 25, 60, 150, 300, 400]
NOISE = [1.01, 0.985, 1.008, 0.995, 1.012, 0.99, 1.004, 0.996]
M10 = {"rules": "ich-m10", "weights": "1/x^2", "degree": 1}


def row(name, role, amount, gain=1.0, dilution=1, internal=5000):
    nominal = amount if role not in ("unknown", "blank") else None
    area = 30 * amount * gain / dilution * internal / 5000
    return {"name": name, "role": role, "x": nominal, "area": area, "DF": dilution, "IS": internal}


def standards(gains=(1,) * 8):
    return [row(f"C{x}", "std", x, e * g) for x, e, g in zip(LEVELS, NOISE, gains, strict=True)]


def qcs(gains=(1,) * 6):
    return [row("Q", "qc", x, g) for x, g in zip([5, 5, 120, 120, 320, 320], gains, strict=True)]


def run(*rows, **options):
    return quantify(pd.DataFrame(rows), **options)


def flags(result):
    return dict(zip(result.results["sample"], result.results["flags"], strict=True))


BLANK, SAMPLE = row("B", "blank", 0.01, internal=1), row("S", "unknown", 50)


def test_one_failing_qc_is_named_in_its_row_and_first_in_the_verdict():
    result = run(*standards(), BLANK, SAMPLE, *qcs([1, 1, 1, 1.6, 1, 1]), **M10)
    assert result.passed
    assert [("QC off by +60" in text) for text in result.results["flags"]].index(True) == 5
    assert "Q (+60 %)" in result.verdict().details[0]
    assert "QC off" in str(result.verdict().table.rows[0][-1])


def test_dilution_qcs_neither_rescue_nor_fail_a_run():
    good, bad = ([row("D", "qc", 2000, gain, 10)] * 3 for gain in (1, 1.3))
    assert not run(*standards(), *qcs([1.3, 1] * 3), *good, **M10).passed
    assert not run(*standards(), *qcs()[:4], *good, **M10).passed
    result = run(*standards(), *qcs(), *bad, SAMPLE, row("T", "unknown", 900, 1, 10), **M10)
    assert result.passed
    assert (flags(result)["S"], flags(result)["T"]) == ("", "the dilution QCs fail")


@pytest.mark.parametrize(
    ("controls", "samples", "passed"),
    [(qcs(), 120, True), (qcs(), 121, False), (qcs()[::2], 5, False), ([], 5, False)],
)
def test_the_number_of_qcs(controls, samples, passed):
    unknowns = [row(f"S{i}", "unknown", 50) for i in range(samples)]
    assert run(*standards(), *controls, *unknowns, **M10).passed == passed


def test_samples_outside_the_qcs_are_flagged_where_the_order_is_known():
    rows = [*standards(), *qcs()[::2], SAMPLE, *qcs()[1::2], row("T", "unknown", 9)]
    result = run(*(each | {"order": at} for at, each in enumerate(rows)), **M10)
    assert (flags(result)["S"], flags(result)["T"]) == ("", "not between QCs")
    assert flags(run(*rows, **M10))["T"] == ""


def test_every_blank_after_a_top_standard_counts():
    late = row("B2", "blank", 0) | {"area": 20, "IS": 1}
    result = run(*standards(), BLANK, *qcs(), *standards(), late, **M10)
    assert not result.passed
    assert ["carry-over" in flags(result)[name] for name in ("B", "B2")] == [False, True]


@pytest.mark.parametrize("gain", [0.5, 1.5])
@pytest.mark.parametrize("place", range(8))
def test_the_standard_that_is_wrong_is_the_one_rejected(place, gain):
    table = run(*standards(np.where(np.arange(8) == place, gain, 1)), **M10).standards
    assert list(np.flatnonzero(table["use"] == "rejected by rule")) == [place]
    assert list(np.flatnonzero(table["flags"] != "")) == [place]


def test_a_method_of_format_1_rejects_as_it_did(tmp_path):
    (tmp_path / "m.toml").write_text('format_version = 1\nrules = "ich-m10"\n', encoding="utf-8")
    rows = standards([1.5, *[1] * 7])
    result = run(*rows, method=tmp_path / "m.toml", weights="1/x^2", degree=1)
    assert list(np.flatnonzero(result.standards["use"] == "rejected by rule")) == [1]


def test_a_declared_lloq_censors_and_is_kept_by_the_method(tmp_path):
    rows = [*standards(), row("S", "unknown", 3), row("T", "unknown", 5)]
    run(*rows, lloq=4).save(tmp_path)
    result = run(*rows, method=tmp_path / "method.toml")
    assert result.batch.reported(np.arange(2)) == ["< 4", pytest.approx(5, rel=0.02)]
    assert result.standards["use"][0] == "anchor"
    with pytest.raises(DataError, match="below"):
        run(*rows, lloq=4, uloq=3)


def test_a_declared_lloq_overrules_the_estimated_loq_but_not_a_rejection():
    x = np.array([1, 2, 5, 50, 100, 200])
    options = {"weights": "none", "degree": 1}
    y = x + np.array([0, 0.1, -0.1, 2, -3, 1])
    assert "below LOQ" in fit_curve(x, y, **options).inverse(3).flags
    assert fit_curve(x, y, lloq=1, **options).inverse(3).flags == ()
    result = run(*standards([1.6, *[1] * 7]), row("S", "unknown", 3), lloq=2, **M10)
    assert result.batch.reported(np.arange(1)) == ["< 4"]


@pytest.mark.parametrize("blanks", [[0, 25], [0, 0, 0.01]])
def test_a_few_blanks_do_not_move_the_loq_far_from_the_lowest_standard(blanks):
    y = 30 * np.multiply(LEVELS, NOISE)
    assert fit_curve(LEVELS, y, weights="1/x^2", blanks=blanks).detection[2] == 2


@pytest.mark.parametrize("declared", [True, False])
def test_ligand_binding_rules_widen_both_ends_and_spare_anchors(declared):
    x = np.r_[0.05, 0.5 * 2.0 ** np.arange(8), 2000]
    gains = np.array([3, 1, 1, 1.01, 1, 0.99, 1, 1, 1, 0.3])
    controls = np.repeat([1.5, 8, 40], 2)
    roles = ["std" if declared or 0 < at < 9 else "anchor" for at in range(10)] + ["qc"] * 6
    y = 0.05 + 3 / (1 + 8 / np.r_[x * gains, controls * 1.17])
    table = {"role": [*roles, "unknown"], "x": [*x, *controls, None], "y": [*y, 3.5]}
    ends = {"lloq": 0.5, "uloq": 64} if declared else {}
    result = quantify(table, rules="ich-m10-lba", shape="4pl", weights="none", **ends)
    assert result.passed
    assert list(result.standards["use"]) == ["anchor", *["fitted"] * 8, "anchor"]
    assert list(result.curves["analyte"].error_limits[1:-1]) == [25, *[20] * 6, 25]
    assert result.batch.reported(np.array([6])) == ["> 64"]


def test_an_internal_standard_far_from_the_standards_is_flagged():
    samples = [row(f"S{size}", "unknown", 50, internal=size) for size in (200, 4000, 9000)]
    result = run(*standards(), BLANK, *samples)
    assert list(result.results["flags"][1:]) == [
        "internal standard at 4 %",
        "",
        "internal standard at 180 %",
    ]
    assert "internal standard" in result.verdict().headline
    assert "contaminated" not in flags(result)["B"]


@pytest.mark.parametrize("replicates", ["average", "independent"])
def test_a_closing_curve_that_differs_is_drift(replicates):
    late = [
        each | {"area": each["area"] * g}
        for each, g in zip(standards(), 0.85 * np.roll(NOISE, 1), strict=True)
    ]
    result = run(*standards(), SAMPLE, *late, replicates=replicates)
    assert result.verdict().headline.startswith("The response drifts")
    assert flags(result)["S"] == "the response drifts"


def test_a_failed_check_standard_flags_only_the_samples_beside_it():
    rows = standards()
    for at, gain in enumerate([1, 1.01, 0.7, 1, 0.99]):
        rows += [row(f"K{at}", "CCV", 60, gain), row(f"S{at}", "unknown", 50)]
    result = run(*rows, rules="epa-8000d")
    assert not result.passed
    assert [name for name, text in flags(result).items() if text] == ["S1", "K2", "S2"]
    assert "drifts" not in result.verdict().headline


def test_a_contaminated_blank_flags_the_samples_that_it_could_explain():
    result = run(*standards(), row("MB", "blank", 3), row("Low", "unknown", 12), SAMPLE)
    assert flags(result) == {
        "MB": "contaminated blank",
        "Low": "a blank reads 25 % of this",
        "S": "",
    }
    assert result.verdict().status == "doubt"


def test_sound_runs_raise_few_alarms_and_faulty_ones_are_found():
    from benchmarks.curve_verdicts import alarms

    assert max(alarms(300, cv=0.05).values()) <= 0.02
    assert alarms(100, cv=0.02, drift=0.2)["drift"] > 0.9


def test_the_headline_counts_the_flags_that_its_table_shows():
    samples = [row(f"S{n}", "unknown", 900 if n == 17 else 50) for n in range(20)]
    result = run(*standards(), row("B", "blank", 0.01), *samples, weights="1/x^2", degree=1)
    assert [name for name, text in flags(result).items() if text] == ["B", "S17"]
    verdict = result.verdict()
    assert "21 results, 1 with flags (blanks not counted)" in verdict.headline
    assert [cells[0] for cells in verdict.table.rows if cells[-1]] == ["S17"]
    assert verdict.table.caption.startswith("12 of 21 results")
