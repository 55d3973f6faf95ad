"""What to do about a model in routine use, and why."""

from collections.abc import Iterator, Mapping

import numpy as np

from calibrant.errors import counted, listing
from calibrant.report.page import Mark, ReportTable, Status, Verdict, number
from calibrant.tasks.monitor.control_charts import ACTION, FEWEST
from calibrant.tasks.monitor.error_charts import ErrorCharts
from calibrant.tasks.monitor.target_charts import ACTIONS, Action, TargetCharts, Timeline
from calibrant.wording import percent

_STATUS: dict[Action, Status] = {"leave": "pass", "undecided": "doubt"}


def _error_findings(errors: ErrorCharts, timeline: Timeline) -> Iterator[str]:
    if errors.scattered:
        yield (
            f"the {'recent ' * timeline.known}errors scatter by {number(errors.scatter, 3)} (limit "
            f"{number(errors.scatter_limit, 3)}), which no bias correction mends. Rule out the "
            "reference method and the sampling first."
        )
    if shift := errors.shift:
        bias, count = shift.samples.bias, len(shift.samples)
        margin = f" ± {number(shift.samples.bias_limit, 2)}" if count > 2 else ""
        when = f" since about {timeline.name(errors.rows[shift.start])}" if timeline.known else ""
        yield (
            f"it has read {'high' if bias > 0 else 'low'} by {number(abs(bias), 3)}{margin}{when}, "
            f"on {counted(count, 'sample')}."
        )
        inside = len(shift.inside or ())
        if shift.from_flagged:
            yield "that bias comes from flagged spectra, so no correction is fitted."
        elif inside < FEWEST:
            yield (
                f"a correction needs {FEWEST} different samples whose spectra are not flagged. "
                f"Measure {FEWEST - inside} more."
            )
        elif shift.inside and inside < count:
            yield (
                f"a correction leaves out the flagged spectra, and takes the bias of the other "
                f"{inside} samples, {number(shift.inside.bias, 3)}."
            )
    since = errors.shift.start if errors.shift else errors.rows.size
    rows = errors.rows[:since][errors.beyond_action_limit[:since]]
    if rows.size and not errors.scattered:
        yield (
            f"the error passes {ACTION:g} SEP for {listing(map(timeline.name, rows), 4)}. Measure "
            "again, by the reference method too."
        )
    if errors.ewma and not errors.shift and (past := errors.rows[errors.ewma.beyond]).size:
        yield f"the bias passed its limit, last at {timeline.name(past[-1])}, but has come back."


def _findings(charts: TargetCharts, timeline: Timeline) -> Iterator[str]:
    distances = charts.distances
    if distances.outside_since is not None:
        cause = (
            "They have all changed in one way, as when an instrument changes. A new ingredient "
            "can look the same: scan retained samples to tell."
            if charts.action == "transfer"
            else "They differ in many ways, as new kinds of sample do. Check the instrument's "
            "noise too."
        )
        since = f" since {timeline.name(distances.outside_since)}" if timeline.known else ""
        yield f"most spectra{since} lie outside the calibration. {cause}"
    elif distances.latest_outside.size:
        names = listing(map(timeline.name, distances.latest_outside[::-1]), 4)
        yield (
            f"several of the {'latest ' * timeline.known}spectra lie outside the calibration: "
            f"{names}. They are too few "
            "for an alarm. Do not rely on their results, and scan more checks soon."
        )
    elif distances.residual_rising:
        yield "the spectral residual is rising, though most spectra are still inside the limits."
    if charts.errors:
        yield from _error_findings(charts.errors, timeline)
    else:
        count = int(np.isfinite(charts.reference).sum())
        yield (
            f"only the spectra were judged. The bias needs {FEWEST} reference values in a column "
            f"'{charts.calibration.target}', and there {'is' if count == 1 else 'are'} {count}."
        )


def recommended_action(targets: Mapping[str, TargetCharts]) -> Action:
    """Return the most thorough action that any target needs."""
    return max((charts.action for charts in targets.values()), key=ACTIONS.index)


def monitoring_verdict(
    targets: Mapping[str, TargetCharts], timeline: Timeline, corrected: bool
) -> Verdict:
    action = recommended_action(targets)
    details = [f"{name}: {line}" for name, t in targets.items() for line in _findings(t, timeline)]
    if not timeline.known:
        details.append(
            "The checks have no dates, so they were judged all together, and no drift was looked "
            "for. Add a column of dates, or give --in-order if the rows are in order of time."
        )
    status: Status = "doubt" if details and action == "leave" else _STATUS.get(action, "fail")
    unreferenced = [name for name, charts in targets.items() if not charts.errors]
    lacking = ["dates"] * (not timeline.known)
    lacking += [f"enough reference values of {listing(unreferenced)}"] * bool(unreferenced)
    which = listing(name for name, charts in targets.items() if charts.action == action)
    headline = {
        "leave": f"Leave the model as it is: no alarm stands after {len(timeline.ids)} checks.",
        "undecided": f"Undecided: {len(timeline.ids)} checks raise no alarm, but they lack "
        f"{' and '.join(lacking)}.",
        "correct the bias": f"Correct the bias of {which}.",
        "transfer": "Transfer the model: the instrument seems to have changed.",
        "recalibrate": f"Recalibrate {which}: the model no longer fits the samples.",
    }[action]
    advice = {
        "transfer": "Scan again 10 to 30 samples whose earlier spectra you have, and give both "
        "sets to 'calibrant transfer'.",
        "recalibrate": "'calibrant select --model' picks the samples to add to the calibration.",
    }
    if action in advice:
        details.append(advice[action])
    if corrected:
        details.append("model.json is the corrected model. It records this one as its parent.")
    rows = [
        (
            name,
            t.errors.rows.size if t.errors else 0,
            t.errors.sep if t.errors else None,
            t.errors.bias if t.errors else None,
            t.errors.bias_limit if t.errors else None,
            percent(t.distances.outside[-1]),
            Mark(_STATUS.get(t.action, "fail"), t.action),
        )
        for name, t in targets.items()
    ]
    bias, outside = ("EWMA now", "Outside now") if timeline.known else ("Bias", "Outside")
    header = ("Target", "References", "SEP", bias, "Limit", outside, "Action")
    return Verdict(
        status=status, headline=headline, details=details, table=ReportTable(header, rows)
    )
