"""The whole job, in a browser."""

import json

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import Select

import calibrant
from calibrant.tasks.example.run import write_example
from tests.web.user import MARKUP


def test_build_exclude_rebuild_and_predict(user, examples, tmp_path):
    train = tmp_path / "train.csv"
    train.write_text((examples / "tecator" / "train.csv").read_text().replace("M140", MARKUP))
    namesakes = tmp_path / "namesakes.csv"
    namesakes.write_text((examples / "tecator" / "test.csv").read_text().replace("M2", "M0"))
    user.open("build")
    user.give("#data-files", train)
    assert len(user.all(".preview svg title")) == 40
    user.sees("moisture Numbers 172", ".preview")
    user.press("#validation-fold summary")
    user.find("#validation-files").send_keys(str(namesakes))
    user.sees("43 spectra", "#validation-preview")
    user.press("#run")
    user.sees("This is needed", "[data-field=target]")
    user.press("[name=target][value=fat]")
    user.press("#more summary")
    user.press("[name=families][value=pls]")
    assert "predict fat" in user.run()

    assert user.all("[aria-label^=Validation] path")
    assert not user.all("[aria-label^=Validation] .sample")
    point = user.driver.execute_script(
        "const points = [...document.querySelectorAll('.sample')];"
        "return points.findLast(p => p.textContent === arguments[0] && p.closest('.wide'))",
        MARKUP,
    )
    user.driver.execute_script("arguments[0].id = 'outlier'", point)
    user.press("#outlier")
    assert user.find("#sample").get_attribute("value") == MARKUP
    user.type(f"Spilt {MARKUP}", Keys.TAB, Keys.TAB, Keys.ENTER)
    user.find("#refine summary").send_keys(Keys.ENTER)
    user.find("#exclude-by-id").send_keys(Keys.ENTER)
    user.type("M00", Keys.TAB, "Mislabelled", Keys.ENTER)
    assert "No calibration sample" in user.find("#sample").get_property("validationMessage")
    user.find("#sample").send_keys("2")
    user.find("#reason").send_keys(Keys.ENTER)
    user.sees("2 excluded", ".heading")
    user.find(".headline")
    summary = json.loads(user.download("summary.json", "summary.json").read_text())
    reasons = {each["sample"]: each["reason"] for each in summary["targets"]["fat"]["outliers"]}
    assert f"Spilt {MARKUP}" in reasons[MARKUP]
    assert "Mislabelled" in reasons["M002"]
    assert not user.all("main img")

    user.press("#compare summary")
    assert len(user.all("#compare a[href^='/runs/']")) == 2
    assert "SHA-256" in user.download("Report", "report.html").read_text(encoding="utf-8")
    model = calibrant.load(user.download("Model", "model.json"))

    header, *rows = (examples / "tecator" / "test.csv").read_text().splitlines()[:13]
    cells = rows[0].split(",")
    cells[0], cells[50] = "spiked", "9"
    new = tmp_path / "new.csv"
    new.write_text("\n".join([header, *rows, ",".join(cells)]))
    user.follow("Predict with this model")
    user.give("#data-files", new)
    expected = model.predict(new)
    assert f"{sum(map(bool, expected['fat_flags']))} of 13 spectra" in user.run()
    shown = [row.text for row in user.all("#report tbody tr")]
    assert float(shown[0].split()[1]) == pytest.approx(expected["fat"][0], rel=1e-3)
    assert ["Doubt" in row for row in shown] == [bool(flag) for flag in expected["fat_flags"]]
    assert "Doubt" in shown[-1]
    user.press("#report th.n button")
    values = [float(cell.text) for cell in user.all("#report tbody td:nth-child(2)")]
    assert values == sorted(values)


def test_a_build_shows_progress_and_can_be_cancelled(user):
    user.open("build")
    user.press("#example-1")
    user.find(".preview")
    user.press("[name=target][value=moisture]")
    user.press("[name=target][value=protein]")
    user.press("#run")
    user.sees(" of ", "#count")
    user.press("#cancel")
    user.sees("was cancelled")
    user.follow("Change and run again")
    assert len(user.all("[name=target]:checked")) == 3


def test_a_curve_from_pasted_cells(user):
    user.open("curve")
    user.press("#table-paste")
    cells = "id\tx\ty\nA\t1\t1,100\nB\t2\t1,900\nC\t3\t3,100\nD\t4\t3,900\nE\t5\t5,000\nW\t\t2,500"
    user.driver.execute_script(
        "document.activeElement.value = arguments[0];"
        "document.activeElement.dispatchEvent(new Event('paste', {bubbles: true}))",
        cells,
    )
    user.sees("6 rows and 3 columns", ".preview")
    user.press("#run")
    user.sees("could be a decimal mark", "[data-field=decimal]")
    Select(user.find("#decimal")).select_by_value(",")
    user.sees("A 1 1.1", ".preview")
    assert user.chosen("[data-heading=id]") == "Sample (found)"
    Select(user.find("#x")).select_by_value("x")
    user.until(lambda: user.chosen("[data-heading=x]") == "Concentration")
    assert "usable" in user.run()
    user.sees("W 2.490", ".verdict")
    assert "--decimal=," in user.find("#command").get_property("textContent")


def test_identify_a_dropped_folder(user, tmp_path):
    write_example("materials", tmp_path)
    user.open("library")
    user.give("#data-files", tmp_path / "train.csv")
    Select(user.find("#label")).select_by_value("material")
    assert "5 materials" in user.run()
    user.follow("Identify with this library")

    delivery, folder = calibrant.read(tmp_path / "test.csv"), tmp_path / "delivery"
    folder.mkdir()
    for name, values in zip(delivery.ids, delivery.values, strict=True):
        lines = (f"{at},{value}" for at, value in zip(delivery.axis, values, strict=True))
        (folder / f"{name}.csv").write_text("\n".join(lines))
    user.drop("[data-field=data] .drop", folder)
    user.sees("Spectra\n13", ".preview")
    assert "2 none of the library's materials" in user.run()
    user.sees("cellulose", "#report table")
    answers = calibrant.read_table(user.download("identities.csv", "identities.csv"))
    found = dict(zip(answers.text("sample"), answers.text("identity"), strict=True))
    assert (found["simulated-drum-01"], found["simulated-stranger"]) == ("cellulose", "")


def test_a_file_over_the_limit_is_refused_beside_its_field(user, tmp_path):
    (tmp_path / "big.csv").write_bytes(b"1" * 6_000_000)
    user.open("explore")
    user.give("#data-files", tmp_path / "big.csv")
    user.sees("may hold 5 MB", "[data-field=data]")


def test_narrow_pages_fit_and_every_control_has_a_name(user):
    fits = "const page = document.documentElement; return page.scrollWidth <= page.clientWidth"
    with user.narrow():
        user.open("explore")
        assert user.driver.execute_script("return innerWidth") == 380
        user.press("#example-1")
        user.find(".preview")
        user.driver.execute_script(
            "document.querySelectorAll('details').forEach(d => d.open = true)"
        )
        controls = [c for c in user.all("main :is(input, select, textarea)") if c.is_displayed()]
        assert len(controls) > 20
        assert all(control.accessible_name for control in controls)
        assert user.driver.execute_script(fits)
        user.run()
        assert user.driver.execute_script(fits)


def test_a_script_s_error_and_a_refused_script_would_be_noticed(user):
    user.open("explore")
    user.driver.execute_script(
        "document.head.append(Object.assign(document.createElement('script'), {text: '1'}));"
        "document.querySelector('#task').dispatchEvent(new Event('submit', {bubbles: true}))"
    )
    noticed = []
    user.until(lambda: noticed.extend(user.errors()) or len(noticed) == 2)
    assert "script-src" in " ".join(noticed)
    assert "TypeError" in " ".join(noticed)
