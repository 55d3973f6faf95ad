"""`calibrant linearity`, and its form on the page."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import calibrant
from calibrant.errors import DataError
from calibrant.io.options import TableOptions
from calibrant.io.read import SpectraOptions
from calibrant.tasks.declaration import Command, Example, TaskForm
from calibrant.tasks.linearity.options import LinearityOptions

if TYPE_CHECKING:
    from calibrant.io.read import Reader
    from calibrant.tasks.results import Outcome


_SPECTRA_ONLY = [each.name for each in fields(SpectraOptions)[len(fields(TableOptions)) :]]


def _run(reader: "Reader", data: Sequence[Path], **given: Any) -> "Outcome":
    if "target" in given:
        return calibrant.check_linearity(reader.spectra(data), **given)
    if len(data) > 1:
        raise DataError(
            f"Pairs come from one table, but {len(data)} were given. Give one, or for spectra a "
            "`target`."
        )
    return calibrant.check_linearity(reader.table(data[0]), **given)


COMMAND = Command(
    help="""Test whether, how much and where a calibration is nonlinear.

    Give a table of pairs, or spectra with --target. Finding nonlinearity is a result, not a
    failure: the exit status is 3 only if no range meets --tolerance.

    Example:
      calibrant linearity standards.csv --x conc --y area --tolerance 2 --out results
      calibrant linearity train.csv --target sucrose --target glucose --out results
    """,
    options=[LinearityOptions],
    run=_run,
    finds_columns="run.found_columns",
    meanings="standards.MEANINGS",
    forms=[
        TaskForm(
            name="linearity",
            menu="Curves and linearity",
            title="Linearity of a response",
            purpose="Test whether a response is linear, by how much it is not, and over what "
            "range.",
            button="Test linearity",
            shown=["data", "x", "y", "tolerance"],
            without=["target", "analysis", "sources", "seed", *_SPECTRA_ONLY],
            changed={
                "data": {
                    "label": "Table of pairs",
                    "help": "A column of x and a column of y.",
                    "kind": "table",
                }
            },
            examples=[
                Example(
                    "Nitrate (simulated)",
                    {"data": "curve/nitrate.csv", "x": "concentration (mg/L)", "y": "absorbance"},
                )
            ],
        ),
        TaskForm(
            name="wavelengths",
            menu="Curves and linearity",
            title="Linearity of spectra",
            purpose="Find the wavelengths at which the spectra respond linearly.",
            button="Test linearity",
            shown=["data", "references", "target"],
            required=["target"],
            without=[
                "x",
                "y",
                "weights",
                "order",
                "analyte",
                "batch",
                "roles",
                "levels",
                "tolerance",
            ],
            changed={"data": {"help": "A table with a spectrum in each row, or instrument files."}},
            examples=[
                Example(
                    "Sugars (simulated)",
                    {"data": "sugars/train.csv", "target": "sucrose\nglucose\nfructose"},
                )
            ],
        ),
    ],
)
