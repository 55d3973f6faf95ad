"""`calibrant precision`, and its form on the page."""

import calibrant
from calibrant.io.options import TableOptions
from calibrant.tasks.declaration import Command, Example, TaskForm
from calibrant.tasks.precision.options import PrecisionOptions

COMMAND = Command(
    help="""Judge a method's accuracy and precision.

    TABLE holds replicate results by day or run. If it holds standards and responses, each series
    is read from its own curve. The exit status is 3 if a limit is not met.

    Example:
      calibrant example methods --out demo
      calibrant precision demo/validation.csv --rules ich-m10 --weights 1/x^2 --out validation
      calibrant precision results.csv --value glucose --by day --by run --max-cv 3 --out study
    """,
    options=[PrecisionOptions],
    run=lambda _, **given: calibrant.precision(**given),
    reading=TableOptions,
    finds_columns="run.found_columns",
    meanings="design.MEANINGS",
    forms=[
        TaskForm(
            name="precision",
            menu="Methods and QCs",
            title="Accuracy and precision",
            purpose="Validate a method from replicates on several days: is it fit for its purpose?",
            button="Validate",
            shown=["table", "value", "by", "rules", "max_bias", "max_cv", "limit"],
            examples=[
                Example(
                    "LC-MS validation (simulated)",
                    {
                        "table": "methods/validation.csv",
                        "matrix": "methods/matrix.csv",
                        "rules": "ich-m10",
                        "weights": "1/x^2",
                        "limit": "15",
                    },
                )
            ],
        )
    ],
)
