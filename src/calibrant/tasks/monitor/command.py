"""`calibrant monitor`, and its form on the page."""

from calibrant.tasks.declaration import GRAIN, Command, Example, TaskForm
from calibrant.tasks.monitor.options import MonitorOptions

COMMAND = Command(
    help="""Chart check samples, and say what to do about the model.

    The recommendation is to leave it, correct its bias, transfer it or recalibrate; the last three
    give exit status 3. A correction is written as model.json. Without dates or without reference
    values, checks can raise an alarm, but cannot show that the model may be left.

    Example:
      calibrant monitor results/model.json checks.csv --date date --out watch
    """,
    options=[MonitorOptions],
    run="monitor",
    finds_columns="times.found_columns",
    forms=[
        TaskForm(
            name="monitor",
            menu="Maintain a model",
            title="Monitor",
            purpose="Chart check samples over time, and learn whether the model needs attention.",
            button="Chart",
            shown=["model", "data", "references", "date", "date_order"],
            examples=[Example(GRAIN, {"data": "instruments/checks.csv"})],
        )
    ],
)
