"""`calibrant trend`, and its form on the page."""

import calibrant
from calibrant.io.options import TableOptions
from calibrant.tasks.declaration import Command, Example, TaskForm
from calibrant.tasks.trend.options import TrendOptions

COMMAND = Command(
    help="""Chart QCs and slopes over batches, with Westgard's rules.

    RESULTS are folders that curve wrote, a folder of those, or tables of results. The exit status
    is 3 if a batch is rejected; the verdict names it and the rule.

    Example:
      calibrant example methods --out demo
      calibrant trend demo/qc.csv --out charts
      calibrant trend batches --limits limits.csv --last 1 --out today
    """,
    options=[TrendOptions],
    run=lambda _, **given: calibrant.trend(**given),
    reading=TableOptions,
    finds_columns="run.found_columns",
    meanings="run.MEANINGS",
    forms=[
        TaskForm(
            name="trend",
            menu="Methods and QCs",
            title="QCs over time",
            purpose="Draw Levey-Jennings charts, and find the batches that break Westgard's rules.",
            button="Chart",
            shown=["results", "value", "baseline", "last"],
            examples=[Example("Caffeine QCs (simulated)", {"results": "methods/qc.csv"})],
        )
    ],
)
