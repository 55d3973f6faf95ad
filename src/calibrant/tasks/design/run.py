"""`calibrant.compare_designs`."""

import numpy as np
from numpy.typing import ArrayLike

from calibrant.errors import DataError
from calibrant.options import takes_several
from calibrant.tasks.curve.method import Method, changed
from calibrant.tasks.curve.readings import numbers
from calibrant.tasks.curve.refusals import LARGEST
from calibrant.tasks.design.options import DesignOptions
from calibrant.tasks.design.precision import precision
from calibrant.tasks.results import Listing, Rows

MOST_PLANNED = 10_000


@takes_several(DesignOptions)
def compare_designs(options: DesignOptions, /, *designs: ArrayLike) -> Rows:
    """Compare lists of levels by the interval's half-width that each would give a sample.

    Parameters
    ----------
    *designs
        The concentrations of each design. With neither `sd` nor `cv`, `sd` is 1.

    Returns
    -------
    Rows
        For each design and number of replicates: half-widths, the largest leverage, LOD and LOQ.

    Examples
    --------
    >>> calibrant.compare_designs([1, 2, 4, 8, 16], [1, 5, 9, 13, 16], sd=0.1)["lod"].round(2)
    array([0.56, 0.61])
    """
    levels = [numbers(design, "A design") for design in designs]
    counts = numbers(options.replicates, "`replicates`").tolist()
    method = changed(Method(weights="two-component"), degree=options.degree, level=options.level)
    degree, cv = options.degree, options.cv
    sd = float(not cv) if options.sd is None else options.sd
    if not (levels and sd >= 0 and cv >= 0 and 0 < sd + cv < LARGEST):
        raise DataError("Give at least one design, and `sd` or `cv` above zero.")
    every = np.concatenate(levels)
    whole = all(count >= 1 and count % 1 == 0 for count in counts)
    if not (whole and every.min() >= 0 and 1 / LARGEST < every.max() < LARGEST):
        raise DataError("Give levels from zero up, and whole numbers for `replicates`.")
    rows = [(design, int(count)) for design in levels for count in counts]
    names = [" ".join(f"{x:g}" for x in design.tolist()) for design, _ in rows]
    for name, (design, count) in zip(names, rows, strict=True):
        fitted = [x for x in design.tolist() if x > 0 or sd > 0]
        if len(set(fitted)) <= degree or not degree + 1 < len(fitted) * count <= MOST_PLANNED:
            raise DataError(
                f"The design {name} needs at least {degree + 1} usable levels, and from "
                f"{degree + 2} to {MOST_PLANNED} points. Change its levels or `replicates`."
            )
    figures = precision([design.repeat(count) for design, count in rows], sd, cv / 100, method)
    return Listing({"levels": names, "replicates": [count for _, count in rows], **figures})
