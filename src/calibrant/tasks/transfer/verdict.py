"""Whether a transferred model can be used, and with what error."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from calibrant.errors import counted, listing
from calibrant.report.page import ReportTable, Status, Verdict, number
from calibrant.tasks.transfer.choice import Transferred
from calibrant.wording import percent

_ENOUGH = 15
"""On fewer samples, the cross-validated error is itself uncertain by a fifth or more."""
_MUCH_WORSE = 1.5
_OFF_REFERENCE = 2
"""Times its expected error, past which a model and its reference values do not agree."""


def _doubts(name: str, each: Transferred) -> Iterator[str]:
    growth = each.calibration.figures.expected_rmsep / each.parent.figures.expected_rmsep
    if each.flagged_primary > 0.5:
        cause = (
            "--primary and --secondary look swapped."
            if each.flagged_before <= 0.5
            else "Check that they are from the model's own instrument, and like its samples."
        )
        share = percent(each.flagged_primary)
        yield f"{name}: the model flags {share} of the primary spectra. {cause}"
    if each.error_on_primary > _OFF_REFERENCE * each.parent.figures.expected_rmsep:
        yield (
            f"{name}: on the first instrument the model already misses these reference values by "
            f"{number(each.error_on_primary, 3)}, and the transfer aims at them. Check them and "
            "their unit, or leave them out to aim at the first instrument's results."
        )
    if not each.follows:
        yield (
            f"{name}: the second instrument's results hardly follow the first's. Check that equal "
            "ids are the same samples, and that they span the range; else calibrate it afresh."
        )
    elif not each.usable:
        yield (
            f"{name}: the expected error on the second instrument is "
            f"{number(each.calibration.figures.expected_rmsep, 3)}, and a usable model stays below "
            f"{number(each.usable_below, 3)}, near the SD of the samples. Transfer on more "
            "samples, with reference values, or calibrate that instrument afresh."
        )
    elif growth > _MUCH_WORSE:
        yield (
            f"{name}: expect up to {number(growth, 2)} times the first instrument's error. The "
            "intervals are widened to match. Check that this still serves its purpose."
        )
    if each.left_out:
        yield (
            f"{name}: left out {listing(each.left_out)}, on which the instruments differ far "
            "more than on the rest. Check for mixed-up or changed samples."
        )
    figures = each.parent.figures
    if (span := np.ptp(each.on_primary) / (figures.highest - figures.lowest)) < 0.4:
        yield (
            f"{name}: the transfer samples span only {percent(span)} of the model's range, so "
            "errors elsewhere may be larger. 'calibrant select' picks samples that span it."
        )


def transfer_verdict(
    targets: Mapping[str, Transferred],
    count: int,
    unmatched: Sequence[str],
    notes: Sequence[str],
    method: str,
) -> Verdict:
    """Judge a transfer on `count` samples. The `notes` describe the new model, if there is one."""
    doubts = [line for item in targets.items() for line in _doubts(*item)]
    if count < _ENOUGH:
        doubts.append(f"With {count} samples these figures are rough. Use 20 to 30.")
    if unmatched:
        doubts.append(f"Scanned on one instrument only, so not used: {listing(unmatched)}.")
    status: Status = "doubt" if doubts else "pass"
    samples = counted(count, "sample")
    headline = f"The model is transferred, on {samples}. Use it on the second instrument only."
    if lost := [name for name, each in targets.items() if not each.usable]:
        status = "fail"
        headline = f"The transfer fails for {listing(lost)}. model.json holds the other targets."
    if len(lost) == len(targets):
        fails = "No method makes" if method == "auto" else f"--method {method} does not make"
        headline = f"{fails} the two instruments agree well enough, so no model was written."
    rows = [
        (
            name,
            each.chosen.method,
            each.before.disagreement,
            each.chosen.disagreement,
            each.parent.figures.expected_rmsep,
            each.calibration.figures.expected_rmsep,
        )
        for name, each in targets.items()
    ]
    differences = "Difference before", "Difference after"
    header = ("Target", "Method", *differences, "RMSEP, first", "RMSEP, second")
    reading = (
        "A difference is the RMS between the two instruments' results, cross-validated; "
        "RMSEP is the error to expect on new samples."
    )
    details = [*doubts, *(() if len(lost) == len(targets) else notes), reading]
    return Verdict(
        status=status, headline=headline, details=details, table=ReportTable(header, rows)
    )
