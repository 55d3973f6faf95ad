"""Filling a work folder through the page, and reading back all that the page shows of it."""

import json
from pathlib import Path

from tests.tasks.curve.exports import grid, plate, text
from tests.web.client import Client, errors, headline, held
from tests.web.launch import serving
from tests.web.test_plate_maps import standards
from tests.web.test_routine import drop, log_of
from tests.web.test_things import listed


def _upload(field, name):
    return {field: [(name, Path(name).read_bytes())]}


def _fill(client):
    quick = {"target": "fat", "families": "pls", "preprocess": "snv", "exclude": "T07"}
    model = f"{client.run('build', _upload('data', 'train.csv'), **quick).url.path[1:]}/results"
    model += "/model.json"
    client.post(f"/things/{model}", data={"name": "Fat µ", "instrument": "Bench 4", "note": "New"})
    client.post(f"/things/{model}", data={"in_use": "yes"})
    client.run("predict", _upload("data", "unknown.csv"), model=model)
    client.run("library", _upload("data", "train.csv"), label="grade")

    readings = {"table": [("plate.csv", text(grid(plate()[2])).encode())]}
    painted = {"painted:wells": json.dumps({"": standards()})}
    form = held(client.fill("curve", readings))
    client.run("curve", **held(client.fill("curve", **form, **painted)))

    limits = {"low:fat": "9", "high:fat": "11"}
    client.post("/routine/settings", data={"thing": model, "shown": model} | limits)
    drop(client, day=Path("unknown.csv").read_text(encoding="utf-8"))


def _shown(client, work):
    runs = [f"/runs/{run.name}" for run in sorted(work.glob("runs/*"))]
    things = listed(client.get("/things"))
    for key in things.values():
        client.get(f"/things/{key}").raise_for_status()
    assert not any(errors(client.get(f"{run}/edit")) for run in runs)
    return {
        "things": things,
        "found by their instrument": sorted(listed(client.get("/things?search=bench+4"))),
        "in use": held(client.get("/tasks/predict")),
        "headlines": {run: headline(client.get(run)) for run in runs},
        "forms": {run: held(client.get(f"{run}/edit")) for run in runs},
        "routine log": log_of(client).text,
    }


def fill_work_folder(work):
    """Use each kind of thing that the page keeps, and return what the page then shows."""
    with serving(work) as address, Client(address) as client:
        _fill(client)
        return _shown(client, work)


def shown_of(work):
    with serving(work) as address, Client(address) as client:
        return _shown(client, work)
