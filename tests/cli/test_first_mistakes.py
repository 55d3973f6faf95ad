"""What a new user is likely to type either works, or gets a message with the remedy."""

from dataclasses import replace

import pytest

import calibrant
from calibrant import DataError
from tests.large_sets import QUICK, spectra, write_csv


def test_the_list_of_commands_cuts_no_description_short(command):
    assert "..." not in command("--help").stdout.partition("Commands:")[2]


def test_a_folder_of_results_in_place_of_its_model_names_the_file(command, model_file, tmp_path):
    write_csv(tmp_path / "new.csv", spectra(5))
    done = command("predict", model_file.parent, tmp_path / "new.csv")
    assert done.exit_code == 2
    assert str(model_file) in done.stderr


def test_spectra_alone_ask_for_a_table_of_references(command, tmp_path):
    scans = tmp_path / "scans.csv"
    calibrant.convert(replace(spectra(20), references={}, labels={})).save(scans)
    done = command("build", scans, "--target", "fat", "--out", tmp_path / "out")
    assert "as --references" in done.stderr


def test_a_second_table_of_references_does_not_replace_the_first(command, tmp_path):
    twice = ["--references", tmp_path / "old.csv", "--references", tmp_path / "new.csv"]
    done = command("explore", tmp_path, *twice, "--out", tmp_path / "out")
    assert done.exit_code == 2
    assert "It takes one file, but was given 2 times" in done.stderr


def test_a_target_may_be_named_without_its_unit_but_not_with_another():
    data = spectra(40)
    model = calibrant.build(data, {"Protein (%)": data.reference("a")}, **QUICK).model
    results = calibrant.predict(model, data, spec={"protein": (1e6, None)})
    assert set(results["Protein (%)_spec"]) == {"fail"}
    with pytest.raises(DataError, match="no column 'Protein \\(g/kg\\)'"):
        calibrant.predict(model, data, spec={"Protein (g/kg)": (100, None)})


def test_results_under_the_heading_of_a_role_are_offered():
    table = {"Date": [f"2026-03-{day}" for day in range(10, 22)], "Control": [5.01, 4.98, 5.1] * 4}
    with pytest.raises(DataError, match=r"Columns of numbers: Control\."):
        calibrant.trend(table)
