"""From predictions to results: on a dry basis, judged against a specification, and rounded."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from calibrant.errors import DataError, listing
from calibrant.io.account import target_named
from calibrant.io.cells import Rounded
from calibrant.io.output import Columns
from calibrant.io.units import split_unit, unit_factor
from calibrant.specification import Specification, rounded
from calibrant.tasks.model import Model, Predictions
from calibrant.tasks.predict.options import RoutineOptions
from calibrant.tasks.shared_options import by_target

_ENDS = ("", "_lower", "_upper")
ROUNDED_ENDINGS = (*_ENDS, "_sd")


@dataclass(frozen=True, eq=False, repr=False)
class RoutineResults(Predictions):
    """Predictions that were averaged, put on a dry basis, judged or rounded. Index it by column.

    `failure` names the samples that fail a specification, and is empty if none does.

    Examples
    --------
    >>> results = calibrant.predict("model.json", "test.csv", spec={"fat": (10, 30)})
    >>> sorted(set(results["fat_spec"]))
    ['doubt', 'fail', 'pass']
    """

    table: Columns = field(default_factory=dict)
    specifications: Mapping[str, Specification] = field(default_factory=dict)

    def columns(self) -> Columns:
        return dict(self.table)

    def __getitem__(self, name: str) -> Any:
        column = self.table[name]
        return np.array(column) if isinstance(next(iter(column), None), Rounded) else column

    @property
    def failure(self) -> str:
        failures = []
        for name, limits in self.specifications.items():
            verdicts = zip(self.ids, self.table[f"{name}_spec"], strict=True)
            if failed := dict.fromkeys(sample for sample, each in verdicts if each == "fail"):
                failures.append(
                    f"Outside the specification of {name}, {limits}: {listing(failed)}."
                )
        return " ".join(failures)


def _specification(given: Any) -> Specification:
    if isinstance(given, Specification):
        return given
    if isinstance(given, tuple | list):
        given = ":".join("" if limit is None else str(limit) for limit in given)
    return Specification.parse(str(given))


def _to_percent(model: Model, moisture: str) -> float:
    """Return the factor that turns the model's moisture into % of the wet mass."""
    own = model[moisture]
    unit, highest = own.unit or split_unit(moisture)[1], own.figures.highest
    factor = unit_factor(unit, "%") if unit else 1.0 if highest > 1 else None
    if factor is None or not 0 < factor * highest < 100:
        raise DataError(
            f"`dry_basis` needs the moisture as a share of the wet mass, but the model's "
            f"{moisture} reaches {highest:g} {unit or 'and has no unit'}. Build the model with "
            "that target in %, and state the unit."
        )
    return factor


def _on_dry_basis(table: Columns, target: str, moisture: str, to_percent: float) -> dict[str, Any]:
    """Return a target's columns per dry mass.

    Errors from one spectrum are often correlated, so the interval spans both intervals' ends.
    """
    value, lower, upper = (np.asarray(table[target + end]) for end in _ENDS)
    shares = 1 - np.array([table[moisture + end] for end in _ENDS]) * to_percent / 100
    dry, *ends = np.where(shares[2] > 0, shares, np.nan)
    flags = zip(table[f"{target}_flags"], table[f"{moisture}_flags"], dry, strict=True)
    return {
        f"{target}_dry": value / dry,
        f"{target}_dry_lower": np.min(lower / ends, axis=0),
        f"{target}_dry_upper": np.max(upper / ends, axis=0),
        f"{target}_dry_flags": [
            own or (f"{moisture} in doubt" if other or np.isnan(share) else "")
            for own, other, share in flags
        ],
    }


def _judged(table: Columns, name: str, limits: Specification) -> list[str]:
    verdicts = limits.judge(table[f"{name}_lower"], table[f"{name}_upper"])
    # The interval of a flagged result cannot be relied on, so that result cannot pass.
    flagged = zip(verdicts.tolist(), table[f"{name}_flags"], strict=True)
    return ["doubt" if flags and verdict == "pass" else verdict for verdict, flags in flagged]


def _rounded(table: Columns, name: str) -> dict[str, list[Rounded]]:
    errors = (np.asarray(table[f"{name}_upper"]) - table[name]).tolist()
    return {
        column: [Rounded(rounded(float(x), u)[0]) for x, u in zip(values, errors, strict=True)]
        for column in (name + end for end in ROUNDED_ENDINGS)
        if (values := table.get(column)) is not None
    }


class Routine:
    """What the options ask of a model's predictions. Faults in them show before any is made."""

    def __init__(self, model: Model, options: RoutineOptions) -> None:
        if not model.content.calibrations:
            raise DataError(
                "This model gives classes. `average`, `spec`, `dry_basis` and `round` need numbers."
            )
        self.rounds, self.names = options.round, list(model.targets)
        self.moisture = model[options.dry_basis].target if options.dry_basis else ""
        self.to_percent = _to_percent(model, self.moisture) if self.moisture else 1.0
        self.wet = [name for name in model.targets if self.moisture not in ("", name)]
        if self.moisture and not self.wet:
            raise DataError(
                f"`dry_basis` needs a target beside {self.moisture}. Build it with one."
            )
        self.names += [f"{name}_dry" for name in self.wet]
        if len({*self.names, "scans"}) <= len(self.names):
            raise DataError(
                f"The results' columns would repeat a name of {listing(model.targets)}."
            )
        self.specifications = {
            target_named(name, self.names, "The table of results"): _specification(limits)
            for name, limits in by_target(options.spec, model.targets, "spec").items()
        }

    def results(self, predicted: Columns) -> RoutineResults:
        table = dict(predicted)
        for name in self.wet:
            table |= _on_dry_basis(table, name, self.moisture, self.to_percent)
        for name, limits in self.specifications.items():
            table[f"{name}_spec"] = _judged(table, name, limits)
        for name in self.names if self.rounds else ():
            table |= _rounded(table, name)
        ids = tuple(table["sample"])
        return RoutineResults(ids, {}, table=table, specifications=self.specifications)
