"""Pass, fail or doubt for one scan, from its row of results as a log holds it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from calibrant.report.page import WORST_FIRST, Status
from calibrant.specification import Specification, rounded

Row: TypeAlias = Mapping[str, Any]
"""By column. A number may be text, and is then empty where it is missing."""

FLAG_MEANINGS = {
    "uncertain class": "could well be of another class",
    "leverage": "lies far from the centre of the calibration",
    "spectral residual": "has features that the calibration's spectra lack",
    "nearest neighbour": "resembles no one calibration sample closely",
    "models disagree": "gets unusually different values from the model's members",
    "above reference range": "reads higher than any calibration sample",
    "below reference range": "reads lower than any calibration sample",
    "spike or noise": "has a spike, or unusual noise",
    "unknown band": "has a band that the calibration's spectra lack",
    "shared departure": "differs from the calibration's as the others of its set do",
}


class ScanValue(NamedTuple):
    """One result of a scan, in words."""

    name: str
    value: str
    spread: str
    """Its interval, its probability or its distance."""
    wanted: str
    """Its specification or its claim; empty if it has none."""
    status: Status


@dataclass(frozen=True)
class ScanVerdict:
    """What an operator is told of a scan, or of a file that could not be read."""

    status: Status
    sample: str
    date: str
    file: str
    reasons: Sequence[str]
    values: Sequence[ScanValue] = ()

    @classmethod
    def of(cls, row: Row, values: Sequence[ScanValue], reasons: Iterable[str]) -> "ScanVerdict":
        status = min((each.status for each in values), key=WORST_FIRST.index)
        said = tuple(dict.fromkeys(reasons))
        return cls(status, row["sample"], row["date"], row["file"], said, values)

    @classmethod
    def unread(cls, file: str, date: str, reason: str) -> "ScanVerdict":
        return cls("doubt", file, date, file, (f"There is no result. {reason}",))


def worst(verdicts: Sequence[ScanVerdict]) -> ScanVerdict:
    """Return the worst verdict; among equal ones, the last."""
    return min(reversed(verdicts), key=lambda each: WORST_FIRST.index(each.status))


def _number(cell: Any) -> float:
    return math.nan if cell == "" else float(cell)


def _flags_explained(flags: str) -> list[str]:
    return [
        f"The spectrum {FLAG_MEANINGS[flag]} ({flag})."
        if flag in FLAG_MEANINGS
        else f"Flagged: {flag}."
        for flag in filter(None, flags.split("; "))
    ]


def of_numbers(
    row: Row, units: Mapping[str, str], specifications: Mapping[str, Specification]
) -> ScanVerdict:
    """Judge each result that `units` names. A flag on one without limits is a doubt too."""
    values, reasons, flagged = [], [], []
    for name, unit in units.items():
        value, lower, upper = (_number(row[name + end]) for end in ("", "_lower", "_upper"))
        flags, limits = row[f"{name}_flags"], specifications.get(name)
        known = math.isfinite(value + lower + upper)
        status: Status = row.get(f"{name}_spec") or ("pass" if known and not flags else "doubt")
        if status == "fail":
            reasons.append(f"{name} is outside its specification, {limits}.")
        elif not (known or flags):
            reasons.append(f"{name} has no value.")
        elif status == "doubt" and not flags:
            reasons.append(f"The interval of {name} spans a limit of its specification, {limits}.")
        flagged += _flags_explained(flags)
        shown, low, high = (rounded(x, upper - value)[0] for x in (value, lower, upper))
        texts = (f"{shown} {unit}".rstrip(), f"interval {low} to {high}") if known else ("–", "")
        values.append(ScanValue(name, *texts, str(limits or ""), status))
    return ScanVerdict.of(row, values, reasons + flagged)


def class_status(found: str, flags: str, claimed: str) -> Status:
    if flags:
        return "doubt"
    return "pass" if claimed in ("", found) else "fail"


def of_class(row: Row, target: str, claimed: str) -> ScanVerdict:
    found, flags = row[target], row[f"{target}_flags"]
    status = class_status(found, flags, claimed)
    chance = f"probability {_number(row[f'{target}_probability']):.2f}"
    reasons = [f"It is {found}, and not {claimed}."] if status == "fail" else []
    value = ScanValue(target, found, chance, claimed, status)
    return ScanVerdict.of(row, [value], reasons + _flags_explained(flags))


def of_material(row: Row) -> ScanVerdict:
    from calibrant.tasks.identify.verdict import ANSWER_STATUS

    claimed, found = row["claimed"], row["identity"]
    status: Status = row["result"] or ANSWER_STATUS[row["answer"]]
    if status == "pass":
        reasons = []
    elif claimed:
        reasons = [f"Not confirmed as {claimed}: {row['reason']}."]
    else:
        reasons = ["It fits several materials." if found else "It fits no material of the library."]
    if row["wavelengths"]:
        reasons.append(f"It departs most at {row['wavelengths']}.")
    nearest, distance = row["closest"], _number(row["distance"])
    if math.isfinite(to_claimed := _number(row["claimed_distance"])):
        nearest, distance = claimed, to_claimed
    spread = f"distance to {nearest} {distance:.2f}, limit {_number(row['limit']):g}"
    value = ScanValue("material", found or "none of these", spread, claimed, status)
    return ScanVerdict.of(row, [value], reasons)
