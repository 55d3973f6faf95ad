"""A plate that is painted in a browser gives what the command gives with a written map."""

import csv
import shlex

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys

from tests.tasks.curve.exports import grid, plate, text
from tests.web.user import MARKUP

NAMES = [MARKUP, "=1+1", "007", "Sérum, pooled", *(f"P{n}" for n in range(4))]


def actions(user):
    user.driver.execute_script("document.querySelector('#wells').scrollIntoView({block: 'center'})")
    return ActionChains(user.driver, duration=0)


def drag(user, first, last):
    ends = [user.find(each if " " in each else f"#well-{each}") for each in (first, last)]
    actions(user).click_and_hold(ends[0]).move_to_element(ends[1]).release().perform()


def column(number):
    return f"#wells thead th:nth-child({number + 1})"


def holding(user, key, *keys):
    ActionChains(user.driver).key_down(key).send_keys(*keys).key_up(key).perform()


def saved(user):
    user.find("#plate:not([data-saving])")


def paint(user, kind, **tools):
    user.press(f"#paint-{kind}")
    for name, typed in tools.items():
        user.fill(f"#plate-{name.replace('_', '-')}", typed)
    user.press("#paint")
    saved(user)


def well(user, place):
    return user.find(f"#well-{place}").get_dom_attribute("aria-label")


def results(folder):
    with (folder / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def results_shown(user, work):
    return results(work / "runs" / user.driver.current_url.partition("/runs/")[2] / "results")


def written_map():
    rows = [["Well", "Name", "Type", "Conc (pg/mL)", "Dilution", "Exclude"]]
    for row, letter in enumerate("ABCDEFGH"):
        standard = [f"S{row}", "standard", 2000 / 2.5**row, ""]
        last = ["Blank", "blank", "", ""] if row == 7 else standard
        pairs = [last, [NAMES[row], "unknown", "", 2.5], [f"Sample {row + 1}", "unknown", "", ""]]
        pairs += [["QC 1", "qc", 150.5, ""]] if row == 0 else [["", "empty", "", ""]]
        pairs += [["", "empty", "", ""]] * 2
        for number, cells in enumerate(np.repeat(np.array(pairs, object), 2, axis=0), 1):
            rows.append([f"{letter}{number}", *cells, "A bubble" * ((letter, number) == ("B", 2))])
    return rows


def test_a_painted_plate_gives_the_results_of_a_written_map(
    user, work, tmp_path, command, monkeypatch
):
    readings = plate()[2]
    readings[7, :2] = 0.05, 0.051
    (first := tmp_path / "monday.csv").write_text(text(grid(readings)), encoding="utf-8")
    with (tmp_path / "map.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(written_map())
    command("curve", first, "--levels", tmp_path / "map.csv", "--out", tmp_path / "written")
    user.open("curve")
    user.drop("[data-field=table] .drop", first)
    assert well(user, "C5") == f"C5: not painted, reading {readings[2, 4]}"
    user.press("#run")
    user.sees("Paint the standards", "#levels-error")

    drag(user, "A1", "G2")
    paint(user, "standard", levels="2,000", factor="2,5", unit="pg/mL")
    user.sees("could be a decimal mark", "#plate-outcome")
    paint(user, "standard", levels="2000")
    drag(user, "H2", "H1")
    paint(user, "blank")
    drag(user, column(3), column(4))
    paint(user, "unknown", names="\n".join(NAMES[:7]), dilution="1:2,5")
    user.sees("has 7 names, but the selected wells are for 8 samples", "#plate-outcome")
    paint(user, "unknown", names="\n".join(NAMES))
    user.press("#well-A4")
    user.type(Keys.RIGHT)
    holding(user, Keys.SHIFT, Keys.RIGHT, *[Keys.DOWN] * 9)
    paint(user, "unknown", names="", dilution="")
    drag(user, "A7", "A8")
    paint(user, "qc", qc_levels="150,5")
    user.press("#plate-rest")
    paint(user, "empty")
    user.press("#wells tbody tr:nth-child(2) th")
    user.type(Keys.DELETE)
    assert well(user, "B12").startswith("B12: not painted")
    holding(user, Keys.CONTROL, "z")
    saved(user)
    user.choose("[data-heading=Well]", "Ignore")  # The whole form is drawn again.
    user.press("#plate-redo")
    assert well(user, "B1").startswith("B1: not painted")
    user.press("#plate-undo")
    saved(user)
    user.choose("[data-heading=Well]", "Automatic")
    user.fill("#plate-name", "IL-6 layout" + Keys.ENTER)
    saved(user)
    user.driver.refresh()
    assert well(user, "A3").startswith(f"A3: sample, {MARKUP}, dilution 2.5")
    assert [user.find(f"#well-{w} i").text for w in ("A1", "H1", "A7", "A3", "A9")] == [*"SBQU–"]

    user.press("#well-B2")
    user.press("#paint-excluded")
    user.fill("#plate-reason", "A bubble" + Keys.ENTER)
    user.run()
    assert results_shown(user, work) == (expected := results(tmp_path / "written"))
    assert [row["role"] for row in expected].count("unknown") == 16
    monkeypatch.chdir(work)
    words = shlex.split(user.find("#command").get_property("textContent"))
    command(*words[1:-1], "--out", tmp_path / "again")
    assert results(tmp_path / "again") == expected
    assert len(list(work.glob("files/map-*"))) == 1
    (used,) = work.glob("files/map-*/*")
    content = used.read_bytes()
    user.driver.back()
    assert "excluded (A bubble)" in well(user, "B2")

    user.driver.forward()
    user.follow("Read the next plate")
    (second := tmp_path / "tuesday.txt").write_text(text(grid(readings), "\t"), encoding="utf-8")
    user.drop("[data-field=table] .drop", second)
    user.until(lambda: "no reading" not in well(user, "B2"))
    assert user.chosen("#levels").startswith("IL-6 layout · 7 standards, 1 blank, 1 QC, 16 samples")
    user.press("#well-B2")
    user.press("#paint-excluded")
    user.press("#plate-restore")
    saved(user)
    assert "excluded" not in well(user, "B2")
    assert user.chosen("#levels").startswith("IL-6 layout, edited")
    assert used.read_bytes() == content


def test_several_plates_of_384_wells_are_painted_alike_or_apart(user, work, tmp_path):
    rows = [["Plate", "Well", "OD"]]
    for name, gain in (("Day 1", 1), ("Day 2", 0.8)):
        _, _, readings, true = plate(16, 24, gain)
        places = np.ndindex(readings.shape)
        rows += [[name, f"{chr(65 + r)}{c + 1:02}", readings[r, c]] for r, c in places]
    listed = text(rows, ";").replace(".", ",")
    (tmp_path / "wells.csv").write_text(listed, encoding="utf-8")
    user.open("curve?shape=4pl")
    user.drop("[data-field=table] .drop", tmp_path / "wells.csv")
    assert len(user.until(lambda: user.all("#wells td"))) == 384
    drag(user, "A1", "H2")
    paint(user, "standard", levels="2000", factor="2.5")
    user.press("#plate-alike")
    user.press("#plate-tabs :nth-child(2)")
    assert well(user, "H2").startswith("H2: standard, 3.277")
    drag(user, "P23", "P24")
    paint(user, "unknown", names="Late", dilution="10")
    user.press("#plate-tabs :nth-child(1)")
    assert well(user, "P24").startswith("P24: not painted")
    user.run()
    found = {(row["batch"], row["sample"]): row for row in results_shown(user, work)}
    for key, factor in ((("Day 2", "Late"), 10), (("Day 1", "P24"), 1)):
        value = float(found[key]["concentration"])
        assert value == pytest.approx(factor * true["P15x11"], rel=0.03)
