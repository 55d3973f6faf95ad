"""A saved curve reads later samples as it would have beside its standards."""

import json

import numpy as np
import pytest

import calibrant
from calibrant import DataError, DataWarning

from . import exports as made


def rows_of(table, kept, without=()):
    return {
        h: [c for c, k in zip(cells, kept, strict=True) if k]
        for h, cells in table.items()
        if h not in without
    }


def chromatography():
    table = made.tidy()
    for name, area in (
        ("Blank", 5),
        ("Blank", 9),
        ("Blank", 2),
        ("Strong", 900_000),
        ("Weak", 300),
    ):
        row = ("Caffeine", name, "blank" if name == "Blank" else "Sample", "", area, 1e5)
        for cells, cell in zip(table.values(), row, strict=True):
            cells.append(cell)
    return table | {"dilution": [10 if name == "River" else 1 for name in table["sample"]]}


def sigmoid():
    names, levels, y, _ = made.plate()
    y[0, 2:4] = 9
    return {"sample": list(names.flat), "x": list(levels.flat), "OD": list(y.flat)}


def qpcr():
    _, names, _, x, cq = zip(*made.cycles()[:-1], strict=True)
    return {
        "sample": names,
        "x": ["" if name else at for name, at in zip(names, x, strict=True)],
        "Cq": cq,
    }


def wide():
    rows = made.injections("Caffeine")
    table = {"sample": [row[0] for row in rows], "x": [row[3] for row in rows]}
    return table | {
        name: [row[4] / row[5] for row in made.injections(name)] for name in made.SLOPES
    }


def split(table, **options):
    later = [
        x == "" and name != "Blank" for x, name in zip(table["x"], table["sample"], strict=True)
    ]
    first = calibrant.quantify(rows_of(table, np.logical_not(later)), **options)
    return first, rows_of(table, later, without=("x", "role"))


@pytest.mark.filterwarnings("ignore::calibrant.DataWarning")
@pytest.mark.parametrize("make", [chromatography, sigmoid, qpcr, wide])
def test_later_samples_get_the_same_intervals_and_flags(tmp_path, make):
    first, samples = split(make())
    first.save(tmp_path / "first")
    whole = calibrant.quantify(make()).results.to_frame().query("role == 'unknown'")
    for curves in (first, tmp_path / "first", tmp_path / "first/curves.json"):
        later = calibrant.quantify(samples, curves=curves)
        for name in ("analyte", "sample", "flags"):
            assert list(later.results[name]) == list(whole[name])
        for name in ("concentration", "uncertainty", "lower", "upper"):
            np.testing.assert_allclose(later.results[name], whole[name], rtol=1e-9)
    later.save(tmp_path / "later")
    assert "saved from" in (tmp_path / "later/report.html").read_text(encoding="utf-8")
    kept = [json.loads((tmp_path / run / "curves.json").read_bytes()) for run in ("first", "later")]
    assert kept[0] == kept[1]


def test_later_standards_check_the_saved_curve():
    first, later = split(made.tidy())[0], made.tidy()
    later["y"] = [1.5 * y for y in later["y"]]
    with pytest.warns(DataWarning, match="checks of the saved curve"):
        result = calibrant.quantify(later, curves=first)
    assert list(result.curves["Caffeine"].coefficients) == list(
        first.curves["Caffeine"].coefficients
    )
    assert (
        "beside a failed check standard"
        in result.results["flags"][result.results["sample"] == "River"][0]
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"IS area": None}, {}, "no column 'IS area'"),
        ({"IS area": None}, {"ignore": "IS area"}, "saved curves are of 'Response ratio"),
        ({"analyte": None}, {}, "does not name its analytes"),
        ({"analyte": ["Lead"] * 4}, {}, "has 'Lead'"),
        ({"Zusatz": [10, 1, 10, 1]}, {}, "like a dilution"),
        ({}, {"weights": "none"}, "would change the saved curves"),
    ],
)
def test_samples_that_do_not_suit_the_curves_are_refused(change, options, message):
    first, samples = split(made.tidy())
    samples = {h: cells for h, cells in (samples | change).items() if cells}
    with pytest.raises(DataError, match=message):
        calibrant.quantify(samples, curves=first, **options)


def test_of_several_batches_each_sample_names_its_own():
    table = made.tidy()
    table["batch"] = table.pop("analyte")
    first, samples = split(table)
    assert calibrant.quantify(samples, curves=first).results["concentration"] == pytest.approx(
        [7, 31] * 2, rel=0.02
    )
    del samples["batch"]
    with pytest.raises(DataError, match="from which one"):
        calibrant.quantify(samples, curves=first)


def test_a_damaged_or_edited_file_is_refused(tmp_path):
    first, samples = split(made.tidy())
    first.save(tmp_path)
    path = tmp_path / "curves.json"
    whole = json.loads(path.read_bytes())
    numbers = whole["numbers"]
    for change, message in (
        ({"numbers": numbers | {"y": [2 * y for y in numbers["y"]]}}, "no longer give"),
        ({"numbers": numbers | {"y": [1.0]}}, "damaged"),
        ({"curves_format": 9}, "newer"),
        ({"method": 3}, "no saved curves"),
    ):
        path.write_text(json.dumps(whole | change), encoding="utf-8")
        with pytest.raises(DataError, match=message):
            calibrant.quantify(samples, curves=path)


def test_a_curve_whose_own_run_failed_still_fails(tmp_path):
    table = made.tidy()
    for cells, cell in zip(table.values(), ("Caffeine", "QC", "qc", 10, 40_000, 1e5), strict=True):
        cells.append(cell)
    method = tmp_path / "method.toml"
    method.write_text(
        "format_version = 2\n[rules]\nqc_error_percent = 15\nqcs_passing_percent = 67\n",
        encoding="utf-8",
    )
    first, samples = split(table, method=method)
    later = calibrant.quantify(samples, curves=first)
    assert not first.passed
    assert not later.passed
    assert ["fails" in text for text in later.results["flags"]] == [True, True, False, False]


def test_a_saved_curve_that_failed_passes_no_sample(tmp_path):
    method = tmp_path / "m.toml"
    method.write_text("format_version = 2\n[rules]\nqc_error_percent = 15\n", encoding="utf-8")
    run = {
        "role": [*["standard"] * 5, "qc"],
        "x": [1, 2, 3, 4, 5, 3],
        "y": [1, 2.02, 3, 3.98, 5, 2],
    }
    later = calibrant.quantify(
        {"y": [2.5]}, curves=calibrant.quantify(run, method=method), spec=":9"
    )
    assert list(later.results["spec"]) == ["doubt"]


def test_a_run_of_one_analyte_keeps_the_methods_other_entries():
    entries = {"Cd": {"lloq": 2}, "Pb": {"degree": 2}}
    run = {"analyte": ["Cd"] * 5, "x": [1, 2, 3, 4, 5], "y": [1, 2.02, 3, 3.98, 5]}
    method = calibrant.quantify(run, analytes=entries).batch.declared_method()
    assert (method.lloq, method.analytes["Cd"].lloq, method.analytes["Pb"].degree) == (None, 2, 2)


def test_later_samples_may_have_a_run_order_and_preparations():
    run = calibrant.quantify({"x": [1, 2, 3, 4, 5], "y": [1, 2.02, 3, 3.98, 5]})
    later = {"sample": ["A", "A", "B"], "order": [1, 2, 3], "prep": [1, 2, 1], "y": [2, 2.01, 4]}
    found = calibrant.quantify(later, curves=run).results["concentration"]
    assert found == pytest.approx([2, 4], abs=0.02)
