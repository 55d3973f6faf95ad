"""`calibrant compare`, and its form on the page."""

import calibrant
from calibrant.io.options import TableOptions
from calibrant.tasks.compare.options import CompareOptions
from calibrant.tasks.declaration import Command, Example, TaskForm

COMMAND = Command(
    help="""Compare two methods on the same specimens.

    It fits Deming's and Passing-Bablok's lines, recommends one, and gives the bias at decision
    levels and Bland-Altman's limits of agreement. The exit status is 3 if a bias is beyond --limit.

    Example:
      calibrant example methods --out demo
      calibrant compare demo/comparison.csv --x reference --y candidate --at 7 --limit 8 --out both
      calibrant compare predictions.csv --against laboratory.csv --out both
    """,
    options=[CompareOptions],
    run=lambda _, **given: calibrant.compare(**given),
    reading=TableOptions,
    finds_columns="specimens.found_columns",
    meanings="specimens.MEANINGS",
    forms=[
        TaskForm(
            name="compare",
            menu="Methods and QCs",
            title="Compare two methods",
            purpose="Measure the bias between two methods that analysed the same specimens.",
            button="Compare",
            shown=["table", "against", "x", "y", "decision_levels", "limit"],
            examples=[
                Example(
                    "Glucose by two methods (simulated)",
                    {"table": "methods/comparison.csv", "decision_levels": "5\n7", "limit": "8"},
                )
            ],
        )
    ],
)
