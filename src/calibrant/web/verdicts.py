"""The page's verdicts on results that are one table, and so have no report."""

from collections import Counter
from typing import Any

from calibrant.errors import counted, listing
from calibrant.report.page import Status, Verdict
from calibrant.tasks.predict.scan_verdicts import FLAG_MEANINGS

_MOST_FLAGS = 8


def targets_in(table: dict[str, list[Any]]) -> list[str]:
    return [name for name in table if f"{name}_flags" in table]


def _specification_verdict(table: dict[str, list[Any]]) -> Verdict:
    """A flag is a doubt even on a target that has no specification."""

    def samples(verdict: str, name: str) -> list[str]:
        marks = table.get(f"{name}_spec") or [flags and "doubt" for flags in table[f"{name}_flags"]]
        return [each for each, mark in zip(table["sample"], marks, strict=True) if mark == verdict]

    words: dict[Status, str] = {"fail": "outside the specification", "doubt": "in doubt"}
    found = [
        (status, name, ids)
        for status in words
        for name in targets_in(table)
        if (ids := samples(status, name))
    ]
    if not found:
        return Verdict(status="pass", headline="All results are within the specification.")
    worst = found[0][0]
    count = len({sample for status, _, ids in found if status == worst for sample in ids})
    return Verdict(
        status=worst,
        headline=f"{counted(count, 'sample is', 'samples are')} {words[worst]}.",
        details=[f"{name} is {words[status]} for {listing(ids)}." for status, name, ids in found],
    )


def prediction_verdict(table: dict[str, list[Any]]) -> Verdict:
    if any(f"{name}_spec" in table for name in targets_in(table)):
        return _specification_verdict(table)
    rows_are = ("sample", "samples") if "scans" in table else ("spectrum", "spectra")
    rows = zip(*(table[f"{target}_flags"] for target in targets_in(table)), strict=True)
    raised = [{flag for text in row if text for flag in text.split("; ")} for row in rows]
    doubts, size = sum(map(bool, raised)), counted(len(raised), *rows_are)
    counts = Counter(flag for flags in raised for flag in sorted(flags))
    details = [
        f"{flag.capitalize()} ({count})"
        + (f": the spectrum {FLAG_MEANINGS[flag]}." if flag in FLAG_MEANINGS else ".")
        for flag, count in counts.most_common(_MOST_FLAGS)
    ]
    if not doubts:
        return Verdict(status="pass", headline=f"{size} predicted, with none in doubt.")
    return Verdict(
        status="doubt",
        headline=f"{doubts} of {size} {'is' if doubts == 1 else 'are'} in doubt.",
        details=[*details, "Scan these again, or have them analysed by the reference method."],
    )


def selection_verdict(table: dict[str, list[Any]], split: bool) -> Verdict:
    purpose = "calibration; the rest are for validation" if split else "reference analysis"
    chosen = counted(len(table["sample"]), "sample")
    return Verdict(status="pass", headline=f"{chosen} chosen for {purpose}.")
