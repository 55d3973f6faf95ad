"""`calibrant explore`, and its form on the page."""

from calibrant.tasks.declaration import TECATOR, Command, Example, TaskForm
from calibrant.tasks.explore.options import ExploreOptions

COMMAND = Command(
    help="""Find outliers and gaps in a set of spectra before calibrating.

    Example:
      calibrant explore train.csv --colour fat --factor instrument --out look
    """,
    options=[ExploreOptions],
    run="explore",
    finds_columns="run.found_columns",
    forms=[
        TaskForm(
            name="explore",
            menu="Prepare samples",
            title="Explore spectra",
            purpose="See the main patterns, the outliers and the faults of a set before you "
            "calibrate.",
            button="Explore",
            shown=["data", "references", "colour", "group"],
            examples=[Example(TECATOR, {"data": "tecator/train.csv"})],
        )
    ],
)
