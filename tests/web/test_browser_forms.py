"""Forms keep what the user entered, and lose what belonged to other data. In a browser."""

import json

import numpy as np
import pytest
from selenium.webdriver import Keys

from tests.web.made import spectra_table
from tests.web.user import MARKUP

QUICK = "?families=pls&preprocess=snv"
METHOD = """format_version = 2
weights = "1/x^2"
[rules]
name = "Our own rules"
standard_error_percent = 7.5
"""


def summary_of(user, work):
    run = user.driver.current_url.partition("/runs/")[2]
    return json.loads((work / "runs" / run / "results" / "summary.json").read_bytes())


def rebuilt(user):
    earlier = user.driver.current_url
    user.press("#rebuild [name=run]")
    user.until(lambda: user.driver.current_url != earlier)
    user.press("#refine summary")


def test_own_spectra_displace_the_example_and_its_settings(user, work, tmp_path):
    (own := tmp_path / "own.csv").write_text(spectra_table(), encoding="utf-8")
    (tmp_path / "lab.csv").write_text("sample,ash\nM001,1\nM002,2\nM003,3\n", encoding="utf-8")
    user.example("build")
    user.press("#references-fold summary")
    user.drop("[data-field=references] .drop", tmp_path / "lab.csv")
    user.sees("ash", ".preview")
    user.fill("#exclude", "M002=Spilt")
    user.fill("#preprocess", "snv")
    user.press("[name=families][value=pls]")
    user.drop("[data-field=data] .drop", own)
    user.sees("Validation spectra", ".cleared")
    assert [user.value(each) for each in ("#validation", "#references", "#exclude")] == [""] * 3
    assert user.value("#preprocess") == "snv"
    assert "doubts" not in user.run()
    assert "validation" not in summary_of(user, work)["targets"]["fat"]


def test_validate_ticks_no_model_that_was_not_asked_for(user, client, tmp_path):
    files = {"data": [("first.csv", spectra_table().encode())]}
    page = client.run("build", files, target="fat", families="pls", preprocess="snv")
    (tmp_path / "other.json").write_bytes(client.download(page, "model.json").content)
    user.open("validate")
    assert user.all("[name=models]")
    assert not user.all("[name=models]:checked")
    user.drop("[data-field=models] .drop", tmp_path / "other.json")
    user.sees("other.json", "[data-field=models] label:has(:checked)")
    assert len(user.all("[name=models]:checked")) == 1


def test_a_method_brings_its_own_rules(user, tmp_path):
    (tmp_path / "ours.toml").write_text(METHOD, encoding="utf-8")
    user.example("curve", 3)
    assert user.chosen("#rules") == "ICH M10"
    user.drop("#method-fold summary", tmp_path / "ours.toml")
    user.sees("Acceptance rules", ".cleared")
    assert user.chosen("#rules") == "The method's: Our own rules"
    assert ["Rule: standard error (%)", "7.5"] in user.rows("#method-settings table")
    user.run()
    assert "Our own rules" in user.find("#report").get_property("textContent")
    user.follow("Change and run again")
    user.choose("#rules", "ICH Q2")
    user.sees("replaces what the method has", "[data-field=rules]")


def test_back_and_reload_keep_the_form(user):
    user.example("curve")
    user.choose("#rules", "ICH Q2")
    user.choose("#weights", "1/x²")
    user.fill("#unit", "mg/L")
    user.press("[name=y][value=absorbance]")
    user.run()
    for go in (user.driver.back, user.driver.refresh):
        go()
        assert (user.chosen("#rules"), user.chosen("#weights")) == ("ICH Q2", "1/x²")
        assert user.value("#unit") == "mg/L"
        assert user.find("[name=y][value=absorbance]").is_selected()


def test_a_refresh_keeps_what_was_typed_meanwhile(user):
    user.example("build")
    # The request is held back until the user has typed, as a slow read would be.
    user.driver.execute_script(
        "const send = XMLHttpRequest.prototype.send, held = [];"
        "XMLHttpRequest.prototype.send = function (body) { held.push([this, body]) };"
        "window.release = () => send.call(...held[0]);"
        "document.querySelector('#decimal').dispatchEvent(new Event('change', {bubbles: true}))"
    )
    user.press("[name=target][value=protein]")
    user.press("[name=target][value=fat]")
    user.fill("#units", "g/")
    user.driver.execute_script("release()")
    user.settled()
    user.type("kg")
    assert user.value("#units") == "g/kg"
    assert [each.get_property("value") for each in user.all("[name=target]:checked")] == ["protein"]


def test_pasted_cells_are_corrected_and_their_columns_given_meanings(user):
    rows = "".join(f"S{x}\t{x}\t{2 * x + 0.01 * (-1) ** x}\t\n" for x in range(1, 7))
    user.open("curve?unit=mg/L&separator=tab")
    user.press("#table-paste")
    user.driver.execute_script(
        "document.activeElement.value = arguments[0];"
        "document.activeElement.dispatchEvent(new Event('paste', {bubbles: true}))",
        f"Name\tConc.\tPeak Area\tQ\n{rows}A\t\t5\t10\nB\t\t70\t50",
    )
    user.sees("column 'Q' is not used", "#account")
    assert user.chosen("[data-heading='Conc.']") == "Concentration (found)"
    user.choose("[data-heading=Q]", "Dilution")
    assert user.value("#columns") == "dilution=Q"
    user.press("#table-cell-8-3")
    user.type(Keys.END, Keys.BACKSPACE, "4", Keys.ENTER)
    user.until(lambda: user.find("#table-cell-8-3").get_dom_attribute("value") == "4")
    user.type("8")
    assert not user.all(".cleared")
    user.find("#run").send_keys(Keys.ENTER)
    user.find(".headline")
    found = {row[0]: float(row[1]) for row in user.rows(".verdict table")}
    assert found == pytest.approx({"A": 20, "B": 200}, rel=0.01)
    user.driver.back()
    assert user.value("#table-cell-9-3") == "8"


def test_a_double_click_starts_one_run(user, work):
    user.example("linearity")
    user.press_twice("#run")
    user.find(".headline")
    assert len(list(work.glob("runs/linearity-*"))) == 1


def test_putting_a_sample_back_gives_the_first_build(user, work, tmp_path):
    (own := tmp_path / "wrong.csv").write_text(spectra_table(scans=2, wrong=7), encoding="utf-8")
    user.open(f"build{QUICK}")
    user.drop("[data-field=data] .drop", own)
    user.find(".preview")
    user.press("[name=target][value=fat]")
    user.press("[name=target][value=protein]")
    user.run()
    first = summary_of(user, work)["targets"]
    (row,) = (row for row in user.rows("#refine table") if row[0] == "S07")
    assert row[2:4] == ["No", "Yes"]
    user.press("#refine summary")
    user.press("[data-exclude=S07]")
    user.type(MARKUP)
    user.press("#exclusion [value=more]")
    rebuilt(user)
    assert ["S07", f"by the user: {MARKUP}", "No", "No", "Put back"] in user.rows("#refine table")
    user.press("[data-release=S07]")
    rebuilt(user)
    again = summary_of(user, work)["targets"]
    assert again["fat"]["outliers"] == first["fat"]["outliers"]
    assert again["fat"]["expected_rmsep"] == pytest.approx(first["fat"]["expected_rmsep"])


def test_a_folder_of_scans_is_built_once_its_stray_file_is_removed(user, tmp_path):
    header, *rows = (line.split(",") for line in spectra_table().splitlines())
    for name, _, _, *values in rows:
        lines = map(",".join, zip(header[3:], values, strict=True))
        (tmp_path / f"{name}.csv").write_text("\n".join(lines), encoding="utf-8")
    lab = "\n".join(",".join(row[:2]) for row in (header, *rows))
    (tmp_path / "lab 2026.csv").write_text(lab, encoding="utf-8")
    (tmp_path / "S99.csv").write_text("400,1\n402,2\n404,3\n406,2\n", encoding="utf-8")
    user.open(f"build{QUICK}")
    user.drop("[data-field=data] .drop", tmp_path)
    user.sees("S99.csv", ".error")
    user.press("#data-members [value$='S99.csv']")
    user.sees("fat Numbers 40", ".preview")
    assert user.chosen("#references").startswith("lab 2026.csv")
    assert user.chosen("#data").startswith(f"{tmp_path.name} · ")
    assert "predict fat" in user.run()

    user.follow("Predict with this model")
    model = user.value("#model")
    user.drop("[data-field=model] .drop", tmp_path / "S01.csv")
    user.sees("not a Calibrant model", "#model-error")
    user.drop(".heading", tmp_path / "S01.csv")
    user.sees("S01", ".preview")
    user.drop(".heading", tmp_path / "S02.csv")
    user.sees("on the box that it is for", "#status")
    assert user.value("#model") == model
    assert user.value("#data").endswith("S01.csv")


def test_numbers_as_people_type_them_and_a_pdf(user, tmp_path):
    (tmp_path / "print.pdf").write_bytes(b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n" + bytes(range(1, 256)))
    user.example("curve")
    for name, text in (("#level", "99"), ("#uloq", "9,5"), ("#stock_uncertainty", "2%")):
        user.fill(name, text)
    user.run()
    command = user.find("#command").get_property("textContent")
    assert {"--level=0.99", "--uloq=9.5", "--stock-uncertainty=2"} <= set(command.split())
    user.open("curve")
    user.drop("[data-field=table] .drop", tmp_path / "print.pdf")
    user.sees("print.pdf is a PDF document", "#table-error")


def test_results_are_in_one_table_with_the_flagged_first(user, tmp_path):
    rng, lines = np.random.default_rng(0), ["analyte,sample,x,y"]
    for analyte in ("Cd", "Pb", "Zn", "Cu"):
        lines += [f"{analyte},std{x},{x},{x + rng.normal(0, 0.01)}" for x in range(1, 9)]
        lines += [f"{analyte},W{n},,{4 + n / 10}" for n in range(15)]
    lines.append("Cu,strong,,30\n")
    (tmp_path / "metals.csv").write_text("\n".join(lines), encoding="utf-8")
    user.open("curve")
    user.drop("[data-field=table] .drop", tmp_path / "metals.csv")
    user.find(".preview")
    user.run()
    assert user.find("#section-1 table").is_displayed()
    rows = user.rows("#section-1 table")
    assert (len(rows), rows[0][:2]) == (61, ["strong", "Cu"])
    user.follow("Change and run again")
    user.fill("#only", "Cu")
    user.run()
    assert user.rows(".verdict table")[0][0] == "strong"


def test_percentages_are_sorted_as_numbers(user, client):
    files = {"data": [("sorted.csv", spectra_table(seed=3).encode())]}
    user.visit(client.run("build", files, target="fat", families=["pls", "pcr", "ridge"]).url.path)
    heading = next(
        th for th in user.all("#report th") if th.get_property("textContent") == "Weight"
    )
    weights = (
        "const th = arguments[0]; th.firstChild.click();"
        "const rows = [...th.closest('table').tBodies[0].rows];"
        "return rows.map(row => row.cells[th.cellIndex].textContent)"
    )
    for falling in (False, True):
        texts = user.driver.execute_script(weights, heading)
        found = [float(text.strip("<% ")) for text in texts if "%" in text]
        assert len(set(found)) > 1
        assert found == sorted(found, reverse=falling)


def test_a_failed_lot_has_no_tick(user, client):
    client.run("library", example="Raw materials (simulated)")
    user.example("identify")
    assert "claims failed" in user.run()
    assert user.all("#section-1 tr:has(.mark.fail)")
    assert not user.all("#section-1 tr:has(.mark.fail) .mark.pass")


def test_ticked_data_keep_their_order_and_stay_in_view(user, tmp_path):
    (old := tmp_path / "barley.csv").write_text(spectra_table(), encoding="utf-8")
    harvest = spectra_table(20, seed=5).replace("\nS", "\nH")
    (new := tmp_path / "harvest.csv").write_text(harvest, encoding="utf-8")
    user.open(f"build{QUICK}&target=fat")
    user.drop("[data-field=data] .drop", old)
    user.sees("40", ".preview")
    user.run()
    user.follow("Update it")
    user.drop("[data-field=data] .drop", new)
    user.sees("Below is the last, harvest.csv", "#data-order")
    ticked = [each.text.split(" · ")[0] for each in user.all(".ticks.files label:has(:checked)")]
    assert ticked == ["barley.csv", "harvest.csv"]
    assert all(each.is_selected() for each in user.all(".ticks.files input")[:2])
    user.run()
    user.sees("fat, updated with harvest.csv", ".made")
