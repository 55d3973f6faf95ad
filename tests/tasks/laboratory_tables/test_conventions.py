"""What a table says outside its usual columns is applied, or stops the run."""

import numpy as np
import pytest

import calibrant
from calibrant.errors import DataError
from calibrant.io.words import role_of, says_left_out, words_of

pytestmark = pytest.mark.filterwarnings("ignore::calibrant.errors.DataWarning")

LEVELS, FOUND = [1, 2, 5, 10, 20, 50], [7, 18, 33]
AREAS = [100.2, 199.7, 500.9, 998.8, 2003.1, 4996.0, 700.0, 1800.0, 3300.0]
NAMES = [*"ABCDEF", "W1", "W2", "W3"]


def batch(**columns):
    return {"Sample": NAMES, "Conc": [*LEVELS, "", "", ""], "Area": AREAS} | columns


def column(standards, *samples):
    return [standards] * 6 + list(samples)


def found(table, **options):
    return list(calibrant.quantify(table, **options).results.columns()["concentration"])


def near(values):
    return pytest.approx(values, rel=0.01)


def written(folder, above="", below="", **columns):
    table = batch(**columns)
    rows = [",".join(map(str, row)) for row in [table, *zip(*table.values(), strict=True)]]
    (path := folder / "table.csv").write_text(above + "\n".join(rows) + "\n" + below, "utf-8")
    return path


def test_dilutions_below_one_stop_until_their_column_is_named():
    table = batch(Dilution=column(1, 1, 0.1, 0.2))
    with pytest.raises(DataError, match="below 1"):
        found(table)
    assert found(table, columns={"dilution": "Dilution"}) == near([7, 1.8, 6.6])
    assert found(batch(Multiplier=column(1, 1, 0.1, 0.2))) == near([7, 1.8, 6.6])
    assert found(batch(Dilution=column(1, 10, 0.1, 1))) == near([70, 1.8, 33])
    with pytest.raises(DataError, match="in %"):
        found(batch(**{"Dilution (%)": column(100, 100, 10, 20)}))


def test_percentages_and_diluted_standards_stop():
    with pytest.raises(DataError, match="in %"):
        found(batch(Dilution=column("", "100%", "10%", "20%")))
    with pytest.raises(DataError, match="after diluting"):
        found(batch(Conc=column(100, "", "", ""), Dilution=[100, 50, 20, 10, 5, 2, 1, 1, 1]))


@pytest.mark.parametrize("name", ["Inlet diluted", "Inlet 5 mL/50 mL"])
def test_a_name_that_speaks_of_diluting_stops(name):
    table = batch(Sample=[*NAMES[:-1], name])
    with pytest.raises(DataError, match="diluted by their names"):
        found(table)
    assert found(table, columns={"sample": "Sample"}) == near(FOUND)


def test_each_replicate_is_divided_by_its_own_internal_standard():
    table = {"Sample": NAMES, "Conc": batch()["Conc"], "Area 1": AREAS, "IS 1": [1000] * 9}
    table |= {"Area 2": [*AREAS[:6], 770, 1800, 3300], "IS 2": column(1000, 1100, 1000, 1000)}
    assert found(table) == near(FOUND)


def test_words_for_undiluted_are_a_factor_of_one():
    assert found(batch(Dilution=column("", "sin diluir", "1/10", "neat"))) == near([7, 180, 33])
    assert found(batch(Comment=column("", "", "no dilution", "not diluted"))) == near(FOUND)


@pytest.mark.parametrize(
    "note", ["zehnfach verdünnt", "diluted, not filtered", "turbid and yellow, " * 8 + "diluted"]
)
def test_a_note_of_diluting_stops(note):
    with pytest.raises(DataError, match="no dilution is applied"):
        found(batch(Comment=column("", "", note, "")))


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("Nitrite\nAll samples diluted 1:25\n\n", ""),
        ("Verdünnungsfaktor:,10\n\n", ""),
        ("", "* diluted 10 times,,\n"),
        ("", "\nW2 was diluted 1+9\n"),
    ],
)
def test_a_dilution_in_a_title_or_footnote_stops(above, below, tmp_path):
    with pytest.raises(DataError, match="Add a column 'Dilution'"):
        found(written(tmp_path, above, below))
    path = written(tmp_path, above, below.replace(",,", ",,,"), Dilution=column(1, 1, 10, 1))
    assert found(path)[:3] == near([7, 180, 33])


@pytest.mark.parametrize(
    "title",
    [
        "Eluent diluted 100x",
        "Standards by serial dilution 1:2",
        "Dilution factor: 1.000",
        "Samples not diluted",
    ],
)
def test_other_titles_do_not_stop(title, tmp_path):
    assert found(written(tmp_path, f"{title}\n\n")) == near(FOUND)


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("Purity (%)", column(88.0, "", "", "")),
        ("Wavelength (nm)", column(324.8, 324.8, 327.4, 324.8)),
        ("Salt factor", column(0.82, "", "", "")),
        ("Factor", [25] * 9),
        ("Weighed conc", [*np.multiply(LEVELS, 1.06), "", "", ""]),
        ("Gain", column("low", "low", "high", "low")),
        ("Split", column("20:1", "20:1", "50:1", "20:1")),
        ("Burner", column("straight", "straight", "rotated", "straight")),
        ("Template (µL)", column(2, 5, 2, 5)),
        ("Instrument", column("LC1", "LC1", "LC2", "LC1")),
        ("Kyvett", column("10 mm", "10 mm", "50 mm", "10 mm")),
    ],
)
def test_a_correction_or_another_setting_stops_until_it_is_ignored(heading, cells):
    with pytest.raises(DataError, match="ignore="):
        found(batch(**{heading: cells}))
    assert found(batch(**{heading: cells}), ignore=heading) == near(FOUND)


def test_an_entry_unlike_that_of_most_rows_is_a_note():
    table = batch(Optics=column("axial", "axial", "radial", "axial"))
    assert list(calibrant.quantify(table).results.columns()["note"]) == ["", "radial", ""]


def test_replicates_may_be_numbered_after_any_name():
    table = {"Sample": NAMES, "Conc": batch()["Conc"], "A450 rep1": AREAS, "A450 rep2": AREAS}
    assert found(table) == near(FOUND)


def test_a_place_in_a_rack_is_no_dilution():
    places = [*(f"S1:{tube}" for tube in range(1, 7)), "1:1", "1:2", "1:5"]
    assert found(batch(**{"Rack:Tube": places})) == near(FOUND)


@pytest.mark.parametrize("name", ["W1 MS", "W1+20", "Spiked river"])
def test_a_spiked_sample_is_not_fitted(name):
    table = {h: [*c, new] for (h, c), new in zip(batch().items(), (name, 20, 2700), strict=True)}
    assert found(table) == near([*FOUND, 27])


def test_spiked_matrix_may_be_the_standards():
    names = [f"Spiked plasma {level}" for level in LEVELS]
    assert found(batch(Sample=names + NAMES[6:])) == near(FOUND)


@pytest.mark.parametrize("heading", ["Amount (mg/L)", "BSA (µg/mL)", "Patrón (ppm)", "mg/L P"])
def test_a_column_that_only_the_standards_have_is_x(heading):
    assert found({"Sample": NAMES, heading: batch()["Conc"], "Area": AREAS}) == near(FOUND)


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("Amount (mg/L)", ["n.a.", *LEVELS[1:], *FOUND]),
        ("Stock (mL)", batch()["Conc"]),
        ("log conc", batch()["Conc"]),
    ],
)
def test_results_volumes_and_logarithms_are_not_taken_for_x(heading, cells):
    with pytest.raises(DataError, match="no column of concentrations"):
        found({"Sample": NAMES, heading: cells, "Area": AREAS})


def test_numbered_readings_are_replicates_if_they_agree():
    areas = np.array(AREAS)
    table = {"Which": NAMES, "Conc": batch()["Conc"], "Abs 1": areas}
    second = [*areas[:6], 720, "", 3240]
    results = calibrant.quantify(table | {"Abs 2": second}).results.columns()
    assert list(results["sample"]) == NAMES[6:]
    assert list(results["readings"]) == [2, 1, 2]
    assert list(results["concentration"]) == pytest.approx([7.1, 18, 32.7], rel=0.002)
    assert len(found(table | {"Abs 2": second}, wide=["Abs 1", "Abs 2"])) == 6
    assert found(table | {"Abs 2": [*areas[:6], 900, 400, 2000]}) == near([*FOUND, 9, 4, 20])


def test_a_method_reads_the_next_table_of_replicates(tmp_path):
    table = {"Sample": NAMES, "Conc": batch()["Conc"], "OD1": AREAS, "OD2": np.add(AREAS, 1)}
    calibrant.quantify(table).save(tmp_path / "first")
    assert found(table, method=tmp_path / "first" / "method.toml") == near(FOUND)


def results(**columns):
    values = np.random.default_rng(1).normal(10, 0.2, 15)
    values[4] = 5
    return {"Day": np.repeat([1, 2, 3, 4, 5], 3), "Nominal": [10] * 15, "Result": values} | columns


def one(cell, row=4, others=""):
    return [cell if place == row else others for place in range(15)]


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("Status", one("void", 7, "ok")),
        ("Remark", one("not to be used", 7)),
        ("Outlier", one("x", 7)),
        ("Uwagi", one("pęcherzyk")),
        ("Valid", one("no", 7, "yes")),
        ("Native", [2.0] * 15),
        ("Predilution", one("1:10")),
        ("DF", one(10)),
    ],
)
def test_results_stop_at_a_correction_or_an_exclusion(heading, cells):
    with pytest.raises(DataError, match=heading):
        calibrant.precision(results(**{heading: cells}))
    calibrant.precision(results(**{heading: cells}), ignore=heading)


def test_results_do_not_stop_at_other_notes():
    assert calibrant.precision(results(Remark=one("new column", 7), DF=[1] * 15)).account.unused
    assert not any(
        map(says_left_out, ["not rejected", "disc 3", "void volume", "no drift, used new vial"])
    )


def test_compare_finds_the_old_method_and_stops_at_a_dilution():
    old = np.linspace(3.1, 20, 15)
    table = {"New analyser": old + np.sin(old) / 5, "Old analyser": old}
    assert calibrant.compare(table).account.used["x"] == "Old analyser"
    with pytest.raises(DataError, match="not applied"):
        calibrant.compare(table | {"Candidate dilution": one(2, 14, 1)})


def test_names_that_differ_only_in_numbers_are_read_once():
    words_of.cache_clear()
    assert {role_of(f"QC low {number}") for number in range(50)} == {"qc"}
    assert words_of.cache_info().misses == 1
