"""Every row of a long table of results can be reached."""

import csv
import html
import io
import re

import pytest

from tests.web.client import held
from tests.web.made import spectra_table
from tests.web.user import MARKUP


def batch():
    lines = ["sample,x,y", *(f"std,{x},{x + 0.01 * (-1) ** x}" for x in range(1, 9))]
    lines += [f"W{n},,{2 + n * 37 % 700 / 140}" for n in range(700)]
    return "\n".join([*lines, f"{MARKUP},,30", "lost,,n.d.", ""]).encode()


@pytest.fixture(scope="module")
def run(client):
    return client.run("curve", {"table": [("many.csv", batch())]})


def column(page, heading):
    table = page.text.partition('id="rows"')[2].partition("</table>")[0]
    header, *rows = (
        [html.unescape(re.sub("<.*?>", "", c)) for c in re.findall(r"<t[dh]\b.*?</t[dh]>", row)]
        for row in table.split("<tr>")[1:]
    )
    return [row[header.index(heading)] for row in rows]


def pages(client, run, **query):
    address = f"{run.url.path}/rows/results.csv"
    return [client.get(address, params=query | {"page": page}) for page in (1, 2, 3)]


def test_the_pages_hold_every_row_with_the_flagged_first(client, run):
    names = [name for page in pages(client, run) for name in column(page, "Sample")]
    assert names == [MARKUP, "lost", *(f"W{n}" for n in range(700))]


@pytest.mark.parametrize("falling", ["", "yes"])
def test_sorting_covers_all_rows_and_leaves_empty_cells_last(client, run, falling):
    rows = csv.DictReader(io.StringIO(client.download(run, "results.csv").text))
    found = {row["sample"]: float(row["concentration"]) for row in rows if row["concentration"]}
    shown = pages(client, run, sort="concentration", falling=falling)
    names = [name for page in shown for name in column(page, "Sample")]
    assert names == [*sorted(found, key=found.get, reverse=bool(falling)), "lost"]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ({"search": "w699"}, ["W699"]),
        ({"search": "nothing"}, []),
        ({"sort": "sample", "falling": "yes"}, ["W699"]),
        ({"sort": "no such column", "page": "-1"}, [MARKUP]),
        ({"page": "9" * 5000}, ["W598"]),
    ],
)
def test_searches_and_odd_addresses(client, run, query, first):
    page = client.get(f"{run.url.path}/rows/results.csv", params=query).raise_for_status()
    assert column(page, "Sample")[:1] == first


def test_only_long_tables_have_pages(client, run):
    for name in ("standards.csv", "summary.json", "other.csv"):
        assert client.get(f"{run.url.path}/rows/{name}").status_code == 404


def test_long_predictions_show_their_doubts_first(client):
    files = {"data": [("old.csv", spectra_table().encode())]}
    built = client.run("build", files, target="fat", families="pls", preprocess="none")
    strange = spectra_table(1, gain=3).splitlines()[1].replace("S00", "strange")
    files = {"data": [("new.csv", f"{spectra_table(400, seed=1)}{strange}\n".encode())]}
    form = held(client.fill("predict", files, model=f"{built.url.path[1:]}/results/model.json"))
    page = client.run("predict", **form)
    marks = dict(zip(column(page, "Sample"), column(page, "Mark"), strict=True))
    assert (len(marks), marks["strange"]) == (300, "Doubt")
    assert list(marks.values()) == sorted(marks.values())


def test_a_report_s_cut_table_leads_to_all_rows(user, run):
    user.visit(run.url.path)
    assert not user.all(".every-row + .scroll th button")
    assert user.all("#report th button")
    user.press(".every-row:has(+ .scroll) a")
    user.sees("Rows 1 to 300 of 702", "#extent")
    user.follow("Concentration")
    user.find("[aria-sort=ascending]")
    user.follow("Last")
    user.sees("Rows 601 to 702 of 702", "#extent")
    assert [row[2] for row in user.rows("#rows table")[-2:]] == [MARKUP, "lost"]
