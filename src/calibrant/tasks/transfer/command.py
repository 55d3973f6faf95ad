"""`calibrant transfer`, and its form on the page."""

from calibrant.tasks.declaration import GRAIN, Command, Example, TaskForm
from calibrant.tasks.transfer.options import TransferOptions

COMMAND = Command(
    help="""Adapt a model to a second instrument, or to a repaired one.

    Scan 20 to 30 samples on both; they are paired by id. Reference values are optional, and the
    axes may differ. Repeat an option to give several files. The result is model.json.

    Example:
      calibrant transfer results/model.json --primary a.csv --secondary b.csv --out second
    """,
    options=[TransferOptions],
    run="transfer",
    finds_columns="columns.found_columns",
    forms=[
        TaskForm(
            name="transfer",
            menu="Maintain a model",
            title="Transfer",
            purpose="Adapt a model to a second instrument, or to a repaired one.",
            button="Transfer",
            shown=["model", "primary", "secondary", "calibration", "references"],
            examples=[
                Example(
                    GRAIN,
                    {
                        "primary": "instruments/primary.csv",
                        "secondary": "instruments/secondary.csv",
                    },
                )
            ],
        )
    ],
)
