"""`calibrant update`, and its form on the page."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import calibrant
from calibrant.tasks.declaration import TECATOR, Command, Example, TaskForm
from calibrant.tasks.shared_options import reasons_by_id
from calibrant.tasks.update.options import UpdateOptions

if TYPE_CHECKING:
    from calibrant.io.read import Reader
    from calibrant.tasks.results import Outcome


def _run(reader: "Reader", model: Path, data: Sequence[Path], **given: Any) -> "Outcome":
    parent = calibrant.load(model)
    spectra = reader.spectra(data, targets=parent.targets)
    given["exclude"] = reasons_by_id(given.get("exclude", ()), spectra.ids)
    if "validation" in given:
        given["validation"] = reader.spectra(given["validation"], targets=parent.targets)
    return calibrant.update(parent, spectra, **given)


COMMAND = Command(
    help="""Add samples to a model, and keep its settings.

    DATA holds the old samples and the new.

    The report compares the old and the new model on samples that neither was fitted to. The exit
    status is 3 if the new one is unusable or clearly worse.

    Example:
      calibrant update results/model.json train.csv harvest.csv --out updated
    """,
    options=[UpdateOptions],
    run=_run,
    finds_columns="columns.found_columns",
    forms=[
        TaskForm(
            name="update",
            menu="Maintain a model",
            title="Update",
            purpose="Add new samples to an approved model, and compare it with the old one.",
            button="Update",
            several=["data"],
            shown=["model", "data", "references", "validation"],
            examples=[Example(TECATOR, {"data": "tecator/train.csv\ntecator/test.csv"})],
        )
    ],
)
