"""`calibrant design`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import calibrant
from calibrant.options import option
from calibrant.tasks.declaration import Command
from calibrant.tasks.design.options import DesignOptions

if TYPE_CHECKING:
    from calibrant.io.read import Reader
    from calibrant.tasks.results import Rows


@dataclass(frozen=True)
class _Designs:
    designs: Sequence[str] = option(
        "The levels of each design.", argument=True, many=True, metavar="LEVELS..."
    )


def _run(_: "Reader", designs: Sequence[str], **given: Any) -> "Rows":
    return calibrant.compare_designs(*(text.split(",") for text in designs), **given)


COMMAND = Command(
    help="""Compare planned standards by their expected precision.

    Each LEVELS is a list of concentrations with commas between. With neither --sd nor --cv, the
    half-widths are in units of a reading's SD.

    Example:
      calibrant design 1,2,4,8,16 1,5,9,13,16 --replicates 1 --replicates 2 --sd 0.1
    """,
    options=[DesignOptions, _Designs],
    run=_run,
    reading=None,
    writes="table",
)
