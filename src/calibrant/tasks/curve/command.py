"""`calibrant curve`, and its form on the page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import calibrant
from calibrant.io.options import TableOptions
from calibrant.options import option
from calibrant.tasks.curve.options import QuantifyOptions, with_axes
from calibrant.tasks.declaration import Command, Example, TaskForm

if TYPE_CHECKING:
    from calibrant.io.read import Reader
    from calibrant.tasks.results import Outcome


@dataclass(frozen=True)
class _Axes:
    x: str | None = option(
        "The column of concentrations.",
        default=None,
        kind="numeric column",
        label="Concentration",
        blank="By its heading",
    )
    y: Sequence[str] = option(
        "The column of responses, or several if each analyte has its own. Usual headings are "
        "recognised.",
        default=(),
        kind="numeric column",
        many=True,
        label="Response",
    )


def _run(reader: "Reader", table: Path, **given: Any) -> "Outcome":
    return calibrant.quantify(reader.table(table), **with_axes(**given))


COMMAND = Command(
    help="""Fit calibration curves and read the samples' concentrations.

    TABLE needs only the columns x and y; a row without x is an unknown. The weight and the shape
    are chosen from the data unless declared.

    Example:
      calibrant example curve --out demo
      calibrant curve demo/nitrate.csv --out nitrate
      calibrant curve demo/elisa.csv --shape 4pl --out elisa
      calibrant curve demo/batch.csv --rules ich-m10 --weights 1/x^2 --out batch
    """,
    options=[QuantifyOptions, _Axes],
    run=_run,
    reading=TableOptions,
    finds_columns="run.found_columns",
    meanings="columns.MEANINGS",
    forms=[
        TaskForm(
            name="curve",
            menu="Curves and linearity",
            title="Calibration curve",
            purpose="Fit standards, and read the concentrations of samples with their uncertainty.",
            button="Fit the curve",
            shown=[
                "table",
                "levels",
                "method",
                "curves",
                "x",
                "y",
                "shape",
                "weights",
                "rules",
                "unit",
            ],
            examples=[
                Example("Nitrate (simulated)", {"table": "curve/nitrate.csv"}),
                Example("ELISA (simulated)", {"table": "curve/elisa.csv"}),
                Example(
                    "LC-MS batch (simulated)",
                    {"table": "curve/batch.csv", "rules": "ich-m10", "weights": "1/x^2"},
                ),
                Example(
                    "ELISA plate (simulated)",
                    {"table": "curve/plate.csv", "levels": "curve/plate_map.csv"},
                ),
            ],
        )
    ],
)
