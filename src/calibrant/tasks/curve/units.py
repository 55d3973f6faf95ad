"""Bringing each analyte's concentrations to one unit: the method's, or its first standard's."""

import numpy as np

from calibrant.errors import DataError, listing, warn
from calibrant.frozen import Array, Indices
from calibrant.io.units import unit_factor
from calibrant.tasks.curve.grouping import Groups
from calibrant.tasks.curve.method import Method
from calibrant.tasks.curve.readings import QC, STANDARD, Texts, in_order


def in_one_unit(
    where: str, x: Array, role: Indices, units: Groups, analytes: Groups, method: Method
) -> tuple[Array, Texts]:
    """Return the concentrations, converted where need be, and the unit of each."""
    wanted = [(entry and entry.unit) or method.unit for entry in method.entries(analytes.names)]
    if any(units.names) and (rows := np.flatnonzero(np.nan_to_num(x))).size:
        rows = rows[np.argsort(role[rows] != STANDARD, kind="stable")]
        pairs, first = in_order(analytes.codes[rows], units.codes[rows])
        factors, converted = np.ones(first.size), dict[str, None]()
        for pair, row in enumerate(rows[first].tolist()):
            analyte, unit = analytes.codes[row], units.names[units.codes[row]]
            goal = wanted[analyte] = wanted[analyte] or unit
            factor = unit_factor(unit, goal) if unit not in ("", goal) else 1
            if factor is None and role[row] in (STANDARD, QC):
                raise DataError(
                    f"{where} has concentrations in {unit}, which cannot be converted to {goal}, "
                    "the unit of the method or of the other standards. Give them all in one unit, "
                    f"and name it, as in `unit={unit!r}`."
                )
            factors[pair] = factor or np.nan
            if factor not in (1, None):
                converted[f"from {unit} to {goal}"] = None
        if converted:
            warn(f"{where}: the concentrations were converted {listing(converted)}.")
        x = x.copy()
        x[rows] *= factors[pairs]
        # 500 µg/L and 0.5 mg/L must be one level, whatever the rounding.
        if converted:
            levels, places = np.unique(x, return_inverse=True)
            x = np.array([float(f"{level:.14g}") for level in levels.tolist()])[places]
    return x, np.array(wanted, dtype=object)[analytes.codes]
