"""The map that the page shows, and the file that it saves."""

import html
import json
import re

import pytest

import calibrant
from tests.tasks.curve.exports import grid, plate, text
from tests.web.client import errors, headline, held, terminal_advice

NAMES, LEVELS, READINGS, TRUE = plate()
BARE = text(grid(READINGS))


def shown(page):
    found = re.search(r'data-plate="(.*?)"', page.text)
    return found and json.loads(html.unescape(found[1]))


def uploaded(client, **texts):
    return client.fill("curve", {name: [(f"{name}.csv", t.encode())] for name, t in texts.items()})


def repainted(client, page, **wells):
    maps = {plate: own | wells for plate, own in shown(page)["maps"].items()}
    maps = {plate: {place: w for place, w in own.items() if w} for plate, own in maps.items()}
    return client.fill("curve", **held(page), **{"painted:wells": json.dumps(maps)})


def results(work, page, column="concentration"):
    files = {name: work / held(page)[name][0] for name in ("table", "levels")}
    found = calibrant.quantify(files["table"], levels=files["levels"], shape="4pl").results
    return dict(zip(found["sample"], found[column], strict=True))


def standards(unit=""):
    rows = enumerate("ABCDEFGH")
    return {
        f"{letter}{column}": {"kind": "standard", "concentration": LEVELS[row, 0], "unit": unit}
        for row, letter in rows
        for column in (1, 2)
    }


def test_a_plate_without_a_map_leads_to_painting(client):
    page = client.run("curve", **held(uploaded(client, table=BARE)))
    assert list(errors(page)) == ["levels"]
    assert not terminal_advice(page)
    assert "no column of" not in page.text
    assert headline(client.run("curve", **held(repainted(client, page, **standards()))))


def test_pasted_cells_are_a_plate_too(client):
    cells = text(grid(READINGS), "\t").replace(".", ",")
    page = client.fill("curve", **{"paste:table": cells})
    assert shown(page)["readings"][""]["H12"] == str(READINGS[7, 11]).replace(".", ",")


@pytest.mark.parametrize(
    "table",
    [
        "x,y\n1,2\n2,4\n3,6\n",
        "sample,x,y\nA1,1,2\nA2,2,4\nB1,3,6\n",
        "well,Ca conc,Ca,Mg conc,Mg\nA1,1,2,2,1\nA2,2,4,4,2\nB1,3,6,6,3\n",
    ],
)
def test_other_tables_show_no_plate(client, table):
    assert not shown(uploaded(client, table=table))


def test_an_uploaded_map_is_edited_in_a_copy_that_keeps_its_other_columns(client, work):
    rows = [["Well", "Name", "Type", "Conc (mg/L)", "Weight (g)", "Extract volume (mL)"]]
    rows += [[w, "Cal", "Std", s["concentration"], "", ""] for w, s in standards().items()]
    rows += [[w, "Soil", "Unkn", "", "2,5", 50] for w in ("A3", "A4")]
    rows += [["B3", "MB", "Method blank", "", "", ""], ["H12", "Unread", "Unkn", "", 1, 50]]
    partial = READINGS.astype(object)
    partial[:, 4:], partial[1:, 2:], partial[1, 2] = "", "", 0.3
    page = uploaded(client, table=text(grid(partial)), levels=text(rows, ";"))
    with pytest.warns(calibrant.DataWarning, match="no reading has H12"):
        before = results(work, page, "content")
    edited = repainted(client, page, H11={"kind": "empty"})
    assert shown(edited)["maps"][""] == shown(page)["maps"][""] | {"H11": {"kind": "empty"}}
    assert "H12" in shown(edited)["maps"][""]
    assert held(edited)["levels"] != held(page)["levels"]
    assert (work / held(page)["levels"][0]).exists()
    with pytest.warns(calibrant.DataWarning, match="no reading has"):
        assert results(work, edited, "content")["Soil"] == before["Soil"]


def test_painting_overrules_a_map_in_the_readings_file(client, work):
    layout = NAMES.copy()
    layout[:, :2] = [[f"{level:g} pg/mL"] * 2 for level in LEVELS[:, 0]]
    dilutions = READINGS * 0 + 4
    table = text(grid(READINGS, "OD") + grid(layout, "Layout") + grid(dilutions, "Dilution"))
    page = uploaded(client, table=table)
    assert shown(page)["maps"][""]["A3"] == {"kind": "unknown", "name": "P0x1", "dilution": 4}
    swapped = {"kind": "unknown", "name": "P0x2"}
    edited = repainted(client, page, A3=swapped, A4=swapped, A5=None, A6=None, H1=None)
    assert not {"A5", "H1"} & shown(edited)["maps"][""].keys()
    with pytest.warns(calibrant.DataWarning):
        found = results(work, edited)
    expected = {"P0x2": TRUE["P0x1"], "A5": TRUE["P0x2"], "P1x1": 4 * TRUE["P1x1"]}
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.03)


@pytest.mark.filterwarnings("ignore::calibrant.DataWarning")
@pytest.mark.parametrize("name", ["gen5.txt", "softmax.txt"])
def test_a_reader_s_own_map_is_shown_and_saved_unchanged(client, work, shared, name):
    path = shared / "formats/exports" / name
    saved = repainted(client, client.fill("curve", {"table": [(name, path.read_bytes())]}))
    own, again = (
        calibrant.quantify(path, levels=levels).results
        for levels in (None, work / held(saved)["levels"][0])
    )
    assert list(again["sample"]) == list(own["sample"])
    assert again["concentration"] == pytest.approx(own["concentration"], nan_ok=True)


def test_plates_in_blocks_of_wells_each_have_their_own_map(client, work):
    wells = [[f"{'ABCDEFGH'[r]}{c + 1}", READINGS[r, c]] for r in range(8) for c in range(3)]
    blocks = [row for n in (1, 2) for row in ([f"Plate {n}"], ["Well", "OD"], *wells, [])]
    page = uploaded(client, table=text(blocks))
    maps = {n: standards() | {"A3": {"kind": "unknown", "name": f"Of {n}"}} for n in "12"}
    page = client.fill("curve", **held(page), **{"painted:wells": json.dumps(maps)})
    assert {"Of 1", "Of 2"} <= results(work, page).keys()


def test_a_map_that_does_not_fit_is_named_and_kept(client, work):
    first = repainted(client, uploaded(client, table=BARE), P24={"kind": "blank"})
    assert "does not fit the plate" in first.text
    assert held(repainted(client, first, **standards()))["levels"] != held(first)["levels"]
    assert (work / held(first)["levels"][0]).exists()


def test_an_old_address_finds_the_map_after_many_changes(client):
    first = page = repainted(client, uploaded(client, table=BARE), **standards("µg/L"))
    for place in ("A3", "A4"):
        page = repainted(client, page, **{place: {"kind": "blank", "name": "Blank"}})
    assert shown(client.get("/tasks/curve", params=held(first))) == shown(page)
    assert shown(page)["maps"][""]["A1"]["unit"] == "µg/L"


@pytest.mark.parametrize("painted", ["[", '{"": {"Z99": {"kind": "blank"}}}', '{"": {"A1": {}}}'])
def test_a_damaged_map_is_refused(client, painted):
    page = client.fill("curve", **held(uploaded(client, table=BARE)), **{"painted:wells": painted})
    assert "paint it again" in errors(page)["levels"]
