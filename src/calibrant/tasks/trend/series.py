"""From results to charts: which QCs there are, their slopes, and where their limits come from."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from calibrant.errors import DataError, counted, listing
from calibrant.frozen import Array, Indices
from calibrant.io.account import Account
from calibrant.io.options import ColumnOptions
from calibrant.kernels.robust import median
from calibrant.spectra import folded
from calibrant.tasks.curve.grouping import Groups
from calibrant.tasks.curve.names import NO, YES
from calibrant.tasks.curve.readings import grouped
from calibrant.tasks.measured.levels import rows_by
from calibrant.tasks.measured.measurements import Measurements, labels_in
from calibrant.tasks.measured.raw import CURVE_BATCH
from calibrant.tasks.measured.sources import JoinedTable
from calibrant.tasks.trend.charts import SLOPE, QcChart
from calibrant.tasks.trend.limits import (
    FEWEST_IN_BASELINE,
    ControlLimits,
    baseline_limits,
    gross_errors,
    usual_baseline,
)
from calibrant.tasks.trend.options import TrendOptions

_FEWEST_FOR_MEANS = 4


def _key(name: str) -> str:
    try:
        return f"{float(name):.6g}"
    except ValueError:
        return folded(name)


def declared_limits(table: JoinedTable) -> dict[tuple[str, str], ControlLimits]:
    """Return a table's limits by analyte and level."""
    account = Account.of(table.name, table.header, ColumnOptions(), ())
    account = account.by_words("analyte", "level", "mean", "declared_sd", "nominal", "sample")
    centre, sd = (
        account.heading("mean") or account.heading("nominal"),
        account.heading("declared_sd"),
    )
    if not (centre and sd):
        raise DataError(
            f"{table.name} needs the columns mean and sd, and for several charts analyte and "
            f"level. It has {listing(table.header)}."
        )
    level = account.heading("level") or account.heading("sample") or account.heading("nominal")
    analytes, levels = (labels_in(table, each) for each in (account.heading("analyte"), level))
    shared = (
        table.numbers(name) if (name := table.find("between_batch_sd")) else np.zeros(len(table))
    )
    found = {}
    for row, (mean, own) in enumerate(zip(table.numbers(centre), table.numbers(sd), strict=True)):
        key = _key(analytes.names[analytes.codes[row]]), _key(levels.names[levels.codes[row]])
        if key in found or own <= 0 or shared[row] > own or np.isnan(mean) != np.isnan(own):
            raise DataError(f"{table.place(row)}: give each chart one mean, and one SD above zero.")
        if own > 0:
            found[key] = ControlLimits(mean=mean, sd=own, between=np.nan_to_num(shared[row]) ** 2)
    return found


def _in_columns(
    found: Measurements, stated: Sequence[Array], rows: Indices
) -> ControlLimits | None:
    """Return the limits that the table states beside a chart's results."""
    if not (sd := found.account.heading("declared_sd")):
        return None
    values = [np.unique(each[rows][np.isfinite(each[rows])]) for each in stated]
    if not values[-1].size:
        return None
    if len(values) < 2 or any(each.size != 1 for each in values) or values[1][0] <= 0:
        raise DataError(
            f"{found.table.place(found.rows[rows[0]], sd)}: a declared SD needs a mean or a "
            "nominal value, and both must stay the same for a QC. Chart a new lot as another "
            f"level, or leave the column out with `ignore={sd!r}`."
        )
    return ControlLimits(mean=float(values[0][0]), sd=float(values[1][0]))


def qc_charts(
    found: Measurements, levels: Groups, batches: Indices, points: str
) -> Iterator[QcChart]:
    """Yield a chart for each analyte and level, with any limits that the table declares."""
    used, charts = found.account.used, []
    headings = used.get("mean") or used.get("nominal"), used.get("declared_sd")
    stated = [found.table.numbers(h)[found.rows] for h in headings if h and headings[1]]
    for rows in rows_by(grouped(found.analyte.codes, levels.codes)[0]):
        rows, analyte = rows[np.argsort(batches[rows], kind="stable")], found.analyte.codes[rows[0]]
        counts = np.bincount(batches[rows])
        nominal = found.nominal[rows]
        usual = float(median(counts[counts > 0].astype(float)))
        chart = QcChart(
            analyte=found.analyte.names[analyte],
            level=levels.names[levels.codes[rows[0]]],
            unit=found.units[analyte],
            nominal=math.nan if np.isnan(nominal).any() else float(median(nominal)),
            values=found.value[rows],
            batches=batches[rows],
            of_means=points == "means" or (points == "auto" and usual >= _FEWEST_FOR_MEANS),
            limits=_in_columns(found, stated, rows),
        )
        charts.append(((analyte, 0 if math.isnan(chart.nominal) else chart.nominal), chart))
    yield from (chart for _, chart in sorted(charts, key=lambda each: each[0]))


def _fitted_slopes(found: Measurements, batches: Indices) -> Iterator[tuple[str, int, str, float]]:
    """Yield the analyte, the batch, the shape and the slope of each curve that has QCs."""
    fitted_here = any(number < 0 for number, _ in found.table.curves)
    named = found.meaning(CURVE_BATCH if fitted_here else "batch")
    origin = np.full(batches.size, -1) if fitted_here else found.origins
    places = {
        (origin[row], folded(named.names[named.codes[row]])): batches[row]
        for row in grouped(origin, named.codes)[1].tolist()
    }
    by_name = {folded(name): name for name in found.analyte.names}
    for number, curve in found.table.curves:
        batch = places.get((number, folded(str(curve.get("batch", "")))))
        # Results that release 0.2.0 saved list a polynomial's coefficients without their letters.
        slope = curve.get("b", [*curve.get("coefficients", ()), None, None][1])
        if batch is not None and isinstance(slope, float):
            name = by_name.get(folded(curve["analyte"]), "" if "" in by_name else curve["analyte"])
            yield name, batch, str(curve.get("model", "")).partition(",")[0], slope


def slope_charts(found: Measurements, batches: Indices) -> tuple[list[QcChart], list[str]]:
    """Return a chart of each analyte's slopes, from its curves or from a column; and any notes."""
    table, analytes = found.table, found.analyte
    slopes: dict[str, dict[int, tuple[str, float]]] = {}
    if heading := found.account.heading("slope"):
        values = table.numbers(heading)[found.rows]
        for row in np.flatnonzero(np.isfinite(values)).tolist():
            name = analytes.names[analytes.codes[row]]
            slopes.setdefault(name, {})[batches[row]] = "", values[row]
    for name, batch, shape, slope in _fitted_slopes(found, batches) if table.curves else ():
        slopes.setdefault(name, {})[batch] = shape, slope
    charts, notes = [], []
    for name, own in slopes.items():
        ((usual, count),) = Counter(shape for shape, _ in own.values()).most_common(1)
        kept = sorted(batch for batch, (shape, _) in own.items() if shape == usual)
        values = np.array([own[batch][1] for batch in kept])
        charts.append(QcChart(analyte=name, level=SLOPE, values=values, batches=np.array(kept)))
        if count < len(own):
            others = counted(len(own) - count, "curve")
            notes.append(f"The chart of {charts[-1].name} lacks {others} of another shape.")
    return charts, notes


def marked_baseline(found: Measurements, batches: Indices) -> int | None:
    """Return the last batch that a column marks as part of the baseline."""
    if not (heading := found.account.heading("baseline")):
        return None
    names, codes = found.labels(heading)
    marked = np.array([name.casefold() in YES for name in names])[codes]
    known = {name.casefold() for name in names} <= YES | NO | {""}
    if not (known and marked.any() and marked[batches <= batches[marked].max()].all()):
        raise DataError(
            f"{found.table.name}: column '{heading}' must say yes for the first batches and no for "
            f"the rest. Or leave it out with `ignore={heading!r}`, and give `baseline`."
        )
    return int(batches[marked].max())


def _with_baseline(chart: QcChart, count: int | None, end: int | None) -> QcChart:
    own = chart.batches[chart.starts_batch]
    fewest = min(count or FEWEST_IN_BASELINE, FEWEST_IN_BASELINE)
    count = count or (usual_baseline(own.size) if end is None else int(np.sum(own <= end)))
    if min(count, own.size) < fewest:
        few = counted(min(count, own.size), "batch", "batches")
        return replace(chart, refusal=f"a baseline of {few} is too short; it needs {fewest}")
    end = int(own[:count][-1])
    values, batches = chart.values[chart.batches <= end], chart.batches[chart.batches <= end]
    gross = gross_errors(values, batches)
    limits = baseline_limits(values[~gross], batches[~gross], chart.of_means)
    if limits.sd <= 1e-12 * abs(limits.mean):
        return replace(chart, refusal=f"every result of the baseline is {limits.mean:g}")
    return replace(chart, limits=limits, baseline_end=end, gross=gross)


def _shared_error(chart: QcChart, limits: ControlLimits) -> ControlLimits:
    """Return declared limits with the part of their variance that replicates are seen to share."""
    _, counts, _, squares = chart.by_batch
    if limits.between or (df := float(np.sum(counts - 1))) < 10:
        return limits
    within = squares.sum() / df
    clearly_less = within * (1 + 2 * np.sqrt(2 / df)) < limits.sd**2
    return replace(limits, between=limits.sd**2 - within) if clearly_less else limits


def with_limits(
    charts: Sequence[QcChart],
    options: TrendOptions,
    declared: Mapping[tuple[str, str], ControlLimits],
    baseline_end: int | None,
) -> tuple[list[QcChart], list[str]]:
    """Give each chart its declared limits, or else those of its baseline; and return any doubts."""
    qcs, given = [each.name for each in charts if each.level != SLOPE], None
    if options.mean is not None or options.sd is not None:
        if options.mean is None or not options.sd or not np.isfinite(options.mean + options.sd):
            raise DataError("Give both `mean` and an `sd` above zero.")
        if len(qcs) > 1:
            raise DataError(
                f"`mean` and `sd` are for one chart, but there are {len(qcs)}: {listing(qcs)}. "
                "Give a table of `limits`."
            )
        given = ControlLimits(mean=options.mean, sd=options.sd)
    found, used, lacking = [], set(), []
    alone = len({chart.analyte for chart in charts}) == 1
    for chart in charts:
        analyte, is_qc = _key(chart.analyte), chart.level != SLOPE
        levels = [_key(chart.level), f"{chart.nominal:.6g}", *[""] * (is_qc and len(qcs) == 1)]
        keys = [(name, level) for name in (analyte, "")[: 1 + alone] for level in levels]
        key = next((key for key in keys if key in declared), None)
        used.add(key)
        limits = (given if is_qc else None) or (declared[key] if key else chart.limits)
        lacking += [chart.name] * bool(declared and is_qc and not limits)
        if limits:
            found.append(replace(chart, limits=_shared_error(chart, limits)))
        else:
            found.append(_with_baseline(chart, options.baseline, baseline_end))
    if declared and not used - {None}:
        raise DataError(
            f"No row of `limits` names one of the charts: {listing(qcs)}. Use the same analytes "
            "and levels as in the results."
        )
    return found, [f"No limits are declared for {listing(lacking)}."] * bool(lacking)


def point_table(charts: Sequence[QcChart], names: Sequence[str]) -> dict[str, Array | list[str]]:
    """Return every charted point."""
    batches, values, _ = map(np.concatenate, zip(*(each.points() for each in charts), strict=True))
    scores = [each.scores()[1] for each in charts]
    owners = [chart for chart, own in zip(charts, scores, strict=True) for _ in range(own.size)]
    return {
        "analyte": [chart.analyte for chart in owners],
        "level": [chart.level for chart in owners],
        "batch": [names[batch] for batch in batches.tolist()],
        "value": values,
        "z": np.concatenate(scores),
    }
