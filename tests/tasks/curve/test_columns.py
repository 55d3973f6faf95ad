"""No column of a curve's table is passed over in silence."""

import json
import unicodedata

import numpy as np
import pandas as pd
import pytest

from calibrant import DataError, DataWarning, check_linearity, fit_curve, nonlinearity, quantify
from tests.tasks.curve.laboratories import HAZARDS, HEADINGS, case, outcome

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.errors.DataWarning")

X = [1, 2, 5, 10, 20]
Y = np.array([50.4, 99.1, 251.0, 497.5, 1003.0])


def table(gain=1.0, sample="A", amount=8, **more):
    """Five standards and one sample."""
    names = [*(f"S{level}" for level in X), sample]
    y = gain * np.append(Y, 50 * amount)
    return pd.DataFrame({"Sample": names, "Conc": [*X, None], "Area": y, **more})


def joined(*tables):
    return pd.concat(tables, ignore_index=True)


def found(data, **options):
    return pytest.approx(list(quantify(data, **options).results["concentration"]), rel=0.01)


def saved(tmp_path, text):
    (tmp_path / "in.csv").write_text(text, encoding="utf-8")
    return tmp_path / "in.csv"


@pytest.mark.parametrize("hazard", HAZARDS)
def test_no_laboratorys_table_is_silently_wrong(hazard):
    cases = [case(seed, hazard) for seed in range(20)]
    outcomes = [outcome(each) for each in cases]
    assert "wrong" not in outcomes
    stopped = [each for each, text in zip(cases, outcomes, strict=True) if text != "right"]
    assert stopped
    assert all("ignore=" in text or "roles=" in text for text in set(outcomes) - {"right"})
    for each in stopped:
        if each.remedy:
            assert outcome(each, **each.remedy, ignore=each.harmless) == "right"


def test_few_harmless_tables_stop():
    outcomes = [outcome(case(seed)) for seed in range(150)]
    assert "wrong" not in outcomes
    assert outcomes.count("right") > 0.95 * len(outcomes)


@pytest.mark.parametrize("heading", ["batch", "Plate ID"])
def test_each_sample_is_read_from_its_own_batch(heading, tmp_path):
    first, second = table(**{heading: 1}), table(0.7, amount=3, **{heading: 2})
    result = quantify(joined(first, second))
    alone = fit_curve(X, 0.7 * Y).inverse(105)
    assert list(result.results["batch"]) == ["1", "2"]
    assert result.results["upper"][1] == pytest.approx(alone.upper)
    assert list(result.curves) == ["batch 1", "batch 2"]
    result.save(tmp_path)
    assert set(pd.read_csv(tmp_path / "standards.csv").batch) == {1, 2}
    assert json.loads((tmp_path / "summary.json").read_text())["columns"][heading] == "batch"
    assert found(joined(first, second), method=tmp_path / "method.toml") == [8, 3]


def test_a_choice_is_pinned_only_where_the_batches_agree():
    bent = table(Batch=3).assign(Area=[50, 98, 237.5, 450, 800, 400])
    alike = joined(table(Batch=1), table(2, Batch=2))
    for data, degree in ((alike, 1), (joined(alike, bent), "auto")):
        assert quantify(data, weights="none").batch.declared_method().degree == degree


def test_plates_within_batches_and_analytes():
    parts = [
        table(1 + count, amount=2 + count, Element=element, Batch=batch, Plate=plate)
        for count, (element, batch, plate) in enumerate(np.ndindex(2, 2, 2))
    ]
    assert found(joined(*parts)) == list(range(2, 10))
    assert found(joined(*parts), only="1") == list(range(6, 10))


def test_a_batch_without_standards_stops_but_the_samples_lots_do_not():
    with pytest.raises(DataError, match=r"batch '2' .* no standards.*ignore"):
        quantify(table(Batch=[1] * 5 + [2]))
    lots = joined(table(Batch=[""] * 5 + ["L1"]), table(amount=8.4, Batch="L2")[5:])
    assert found(lots) == [8, 8.4]


@pytest.mark.parametrize(
    ("titles", "column", "names"),
    [
        (("Compound 1: Cd\n\n", "\nCompound 2: Pb\n\n"), "analyte", ["Cd", "Pb"]),
        (("Analyte,Cd\n", "Analyte,Pb\n"), "analyte", ["Cd", "Pb"]),
        (("Plate 7\n", "Plate 8\n"), "batch", ["7", "8"]),
        (("Monday\n", "Tuesday\n"), "batch", ["Monday", "Tuesday"]),
        (("", ""), "batch", ["1", "2"]),
    ],
)
def test_repeated_blocks_have_a_curve_each(tmp_path, titles, column, names):
    blocks = (table().to_csv(index=False), table(0.5, amount=3).to_csv(index=False))
    path = saved(tmp_path, "".join(map("".join, zip(titles, blocks, strict=True))))
    assert list(quantify(path).results[column]) == names
    assert found(path) == [8, 3]


def test_a_header_on_every_page_makes_no_batches(tmp_path):
    pages = [table()[rows].to_csv(index=False) for rows in (slice(3), slice(3, 6))]
    result = quantify(saved(tmp_path, f"Page 1\n{pages[0]}Page 2\n{pages[1]}"))
    assert result.curves["analyte"].n == 5
    assert list(result.account.meanings) == ["Sample", "Conc", "Area"]


def test_case_and_unicode_form_make_no_new_analyte():
    names = ["Théine"] * 3 + ["THÉINE", "théine ", unicodedata.normalize("NFD", "Théine")]
    assert list(quantify(table(Analyte=names)).curves) == ["Théine"]
    with pytest.raises(DataError, match="differ only in case"):
        quantify(joined(table(Analyte="Co"), table(2, Analyte="CO")))


@pytest.mark.parametrize("cell", [8, "1:10", "10x", 0.4987])
@pytest.mark.parametrize("standards", ["", 1])
def test_a_factor_of_the_samples_stops_under_any_heading(cell, standards):
    data = table(Qux=[standards] * 5 + [cell])
    with pytest.raises(DataError, match=r"'Qux' is not used.*dilution.*ignore='Qux'"):
        quantify(data)
    assert found(data, ignore="qux") == [8]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (table(Qux=[1, 1, 1, 1, 2, 10]), "like a dilution"),
        (table(Comment=[""] * 5 + ["diluted 10x"]), "no dilution is applied"),
        (table(Status=["ok", "Excluded"] + ["ok"] * 4), "marks rows as 'Excluded'"),
        (table(Qux=[500, 505, 495, 502, 498, 450]), "like an internal standard"),
        (table(Qux=[51, 98, 253, 499, 1000, 404]), "second or a corrected reading"),
        (table(Qux=[*X, None]).assign(Conc=[1.013, 1.987, 5.03, 9.95, 20.1, 8]), "known conc"),
        (table(Qux=[*"KKKKKP"]).fillna({"Conc": 0}), "like a role"),
        (joined(table(), table(2, "B")), "start again"),
        (joined(table().assign(Sample="Cd"), table(2).assign(Sample="Pb")), "like an analyte"),
    ],
)
def test_what_the_values_show_is_named(data, message):
    with pytest.raises(DataError, match=message):
        quantify(data)


def with_samples(*names, **more):
    samples = pd.DataFrame({"Sample": names, "Area": 400.0})
    return joined(table().iloc[:5], samples).assign(**more)


@pytest.mark.parametrize(
    "names",
    [
        ("W1", "W2", "W3-d10"),
        ("W1-d10", "W2-d100"),
        ("River", "Lake_D20"),
        ("W1", "W2 (laim 50)"),
        ("Pond", "Pond/10"),
    ],
)
def test_a_factor_at_the_end_of_a_name_stops_in_any_spelling(names):
    with pytest.raises(DataError, match="diluted by their names"):
        quantify(with_samples(*names))
    assert found(with_samples(*names), columns={"sample": "Sample"}) == [8] * len(names)


@pytest.mark.parametrize(
    "names",
    [
        ("Rat1-d1", "Rat1-d3", "Rat1-d10"),
        ("P1-C10", "P1-D10"),
        ("Site 10", "River", "Tap"),
        ("W-5", "W-10", "W-20"),
        ("W1", "W1 day 10"),
        ("W1", "W1-2"),
    ],
)
def test_days_wells_and_numbers_at_the_end_of_a_name_pass(names):
    assert found(with_samples(*names)) == [8] * len(names)


@pytest.mark.parametrize("heading", ["Comment", "Qux"])
def test_a_note_on_a_sample_is_shown_with_its_result(heading):
    data = with_samples("A", "B", **{heading: [""] * 6 + ["half strength"]})
    earlier = quantify(table())
    for result in (quantify(data), quantify(data.iloc[5:], curves=earlier)):
        assert list(result.results["note"]) == ["", "half strength"]
        assert "1 sample with a note" in result.verdict().headline
        assert "B ('half strength')" in repr(result)
    assert "note" not in quantify(data, ignore=heading).results.columns()
    assert "note" not in quantify(data.assign(**{heading: "ok"})).results.columns()


def test_a_comment_on_a_sound_end_standard_does_not_stop():
    data = table(Comment=["new vial"] + [""] * 5)
    data["Conc"], data["Area"] = [0, 2, 4, 8, 16, None], [0.6, 726, 1442.5, 2942.6, 5886.8, 1100]
    assert found(data) == [3]
    data.loc[0, "Area"] = 300
    with pytest.raises(DataError, match="like an exclusion"):
        quantify(data)


def test_columns_of_a_standard_addition_are_judged_sample_by_sample():
    added = np.tile([0, 1, 2, 3], 2)
    data = {"Sample": [*"aaaabbbb"], "Added": added, "Signal": added + np.repeat([2, 5], 4)}
    options = {"standard_addition": True}
    assert found(data | {"Qux": ["soil"] * 4 + ["peat"] * 4}, **options) == [2, 5]
    for column, like in ((10 + added / 2, "volume"), (np.repeat([1, 10], 4), "dilution")):
        with pytest.raises(DataError, match=f"like a {like}"):
            quantify(data | {"Qux": column}, **options)


def test_added_amounts_without_samples_suggest_standard_addition():
    with pytest.warns(DataWarning, match="give `standard_addition`"):
        quantify({"Added (ug/L)": X, "Signal": Y + 100})


def test_a_weight_without_a_volume_stops():
    with pytest.raises(DataError, match="also needs the extract's volume"):
        quantify(table(Einwaage=[0.5] * 6))
    assert found(table(Einwaage=[1] * 6)) == [8]


@pytest.mark.parametrize(
    ("response", "expected", "area"), [("Height", 16, "not used"), ("Response", 16, "area")]
)
def test_a_response_is_divided_by_the_internal_standard_once(response, expected, area):
    data = table(**{"IS Area": [1000, 1010, 990, 1000, 1000, 500]})
    data = data.assign(Height=data.Area / 6, Response=25 * data.Area / data["IS Area"])
    options = {"columns": {"y": response, "internal_standard": "IS Area"}}
    assert found(data, **options) == [expected]
    assert quantify(data, **options).account.meanings["Area"] == area


def test_a_response_that_may_be_a_ratio_already_stops():
    data = table(1e-3, **{"IS Area": [1e5] * 5 + [5e4]})
    with pytest.raises(DataError, match="may be their ratio already"):
        quantify(data)
    assert found(data.rename(columns={"Area": "Area ratio"}), columns={"y": "Area ratio"}) == [8]


def test_roles_are_understood_or_mapped(command, tmp_path):
    data = joined(table(), table(amount=13)[5:], table(amount=0, sample="W")[5:])
    data["Task"] = ["Calibration Standard"] * 5 + ["Patient", "Spike", "NTC"]
    data.loc[5:6, "Conc"] = [7.7, 5]
    path = saved(tmp_path, data.to_csv(index=False))
    assert "--role Patient=ROLE" in command("curve", path, "--out", tmp_path / "a").output
    command("curve", path, "--out", tmp_path / "a", "--role", "patient=Unknown")
    results = quantify(data, method=tmp_path / "a" / "method.toml").results
    assert list(results["role"]) == ["unknown", "spike", "blank"]
    assert results["concentration"] == pytest.approx([8, 13, 0], abs=0.05)


def test_a_qc_is_known_by_its_name_where_no_column_gives_roles():
    data = table(sample="QC mid", amount=12).fillna({"Conc": 8})
    with pytest.warns(DataWarning, match="not fitted as standards"):
        assert found(data) == [12]


@pytest.mark.parametrize("marks", [["yes", "yes", "no", "yes", "yes", ""], [*"xx xx "]])
def test_standards_can_be_ticked_for_use(marks):
    data = table(Use=marks)
    data.loc[2, "Area"] = 900
    assert found(data) == [8]


def test_a_wide_table_takes_only_responses_for_analytes():
    data = table(Sn=np.append(Y, 150), Vial=range(1, 7), RT=2.1).rename(columns={"Area": "Pb"})
    assert found(data) == [8, 3]
    with pytest.raises(DataError, match="'Qux' is not used"):
        quantify(data.assign(Qux=[1] * 5 + [10]))


def test_a_method_remembers_its_columns_and_needs_them(tmp_path):
    data = table(Height=np.append(Y, 200), Qux=[1] * 5 + [10], Zot=[""] * 5 + [0.37])
    quantify(data, columns={"y": "Height", "dilution": "Qux"}, ignore="Zot").save(tmp_path)
    method = tmp_path / "method.toml"
    assert found(data, method=method) == found(data.drop(columns="Zot"), method=method).expected
    assert found(data, method=method) == [40]
    assert found(data.rename(columns={"Conc": "concentration"}), method=method) == [40]
    for heading in ("Height", "Qux"):
        with pytest.raises(DataError, match=f"no column '{heading}', which the method uses"):
            quantify(data.drop(columns=heading), method=method)
    assert found(data.drop(columns="Qux"), method=method, ignore="Qux") == [4]
    assert found(data, method=method, columns={"y": "Area"}) == [80]


def test_a_method_converts_concentrations_to_its_unit_or_stops(tmp_path):
    quantify(table().rename(columns={"Conc": "Conc (mg/L)"})).save(tmp_path)
    method = tmp_path / "method.toml"
    results = quantify(table().rename(columns={"Conc": "Conc (ug/L)"}), method=method).results
    assert (results["concentration"][0], results["unit"][0]) == (pytest.approx(0.008, 0.01), "mg/L")
    with pytest.raises(DataError, match="in mmol/L, which cannot be converted to mg/L"):
        quantify(table().rename(columns={"Conc": "Conc (mmol/L)"}), method=method)


def test_each_analyte_keeps_its_own_unit(tmp_path):
    data = joined(table(Analyte="Na", Unit="mg/L"), table(Analyte="Pb", Unit="µg/L"))
    quantify(data).save(tmp_path)
    assert list(pd.read_csv(tmp_path / "results.csv").unit) == ["mg/L", "µg/L"]
    assert found(data.assign(Unit="mg/L"), method=tmp_path / "method.toml") == [8, 8000]


def test_linearity_tests_the_standards_of_one_analyte_in_one_batch():
    roles = ["Std"] * 5 + ["QC"]
    parts = [
        table(gain, Compound=name, Batch=batch, Type=roles, DF=[1] * 5 + [10]).fillna({"Conc": 3})
        for gain, name, batch in ((1, "a", 1), (2, "a", 2), (3, "b", 1))
    ]
    data, pairs = joined(*parts), {"x": "Conc", "y": "Area"}
    with pytest.raises(DataError, match="analytes a, b"):
        check_linearity(data, **pairs)
    with pytest.raises(DataError, match="batches 1, 2"):
        check_linearity(data, **pairs, analyte="a")
    result = check_linearity(data, **pairs, analyte="A", batch="2")
    assert result.test.p_value == pytest.approx(nonlinearity(X, Y).p_value)
    assert result.account.meanings["Type"] == "role"
    with pytest.raises(DataError, match=r"'Qux' is not used.*series"):
        check_linearity(data.rename(columns={"Compound": "Qux"}), **pairs, batch="1")


def test_few_harmless_tables_stop_linearity():
    stops = 0
    for data in (case(seed).table for seed in range(60)):
        x, y = (next(h for h in data if h in HEADINGS[meaning]) for meaning in "xy")
        try:
            check_linearity(data, x=x, y=y)
        except DataError:
            stops += 1
    assert stops < 3


def test_linearity_divides_by_an_internal_standard_that_is_named():
    internal = np.array([9000, 11000, 10000, 8000, 12000])
    data = {"x": X, "y": Y * internal, "Qux": internal}
    with pytest.raises(DataError, match="like an internal standard"):
        check_linearity(data, x="x", y="y")
    result = check_linearity(data, x="x", y="y", columns={"internal_standard": "Qux"})
    assert result.test.p_value == pytest.approx(nonlinearity(X, Y).p_value)
