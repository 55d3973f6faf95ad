"""The acceptance rules for one curve's QCs and blanks."""

import math
from collections.abc import Iterator

import numpy as np

from calibrant.frozen import Indices
from calibrant.tasks.curve import flags
from calibrant.tasks.curve.acceptance import at_most
from calibrant.tasks.curve.curve import Curve
from calibrant.tasks.curve.level_rules import levels_of_run
from calibrant.tasks.curve.readings import BLANK, STANDARD
from calibrant.tasks.curve.rules import RuleCheck, Tested, by_level, share_of
from calibrant.tasks.curve.run_checks import RunChecks

_SPIKED_PERCENT = 50
"""A blank with more of the internal standard than this is a zero sample, which was given it."""


def _accuracy(run: RunChecks, qcs: Indices) -> Iterator[Tested]:
    rules, passed = run.rules, ~run.failing[qcs]
    if not (limit := rules.qc_error_percent):
        return
    rule = f"{rules.qcs_passing_percent:.3g} % of QCs within {limit:g} %"
    if not qcs.size:
        yield rule, "no QCs", None
        return
    yield rule, *share_of(int(passed.sum()), passed.size, rules.qcs_passing_percent)
    if share := rules.qcs_passing_per_level_percent:
        levels = [
            (x, *share_of(int(p), int(n), share))
            for x, p, n in zip(*by_level(run.nominal[qcs], passed), strict=True)
        ]
        found = ", ".join(f"{text} at {x:g}" for x, text, _ in levels)
        rule = f"{share:g} % of QCs within {limit:g} % at each level"
        yield rule, found, all(ok for _, _, ok in levels)


def _number(run: RunChecks, qcs: Indices, samples: int) -> Iterator[Tested]:
    rules, results, nominal = run.rules, run.results, run.nominal[qcs]
    if rules.qc_levels:
        inside = ~np.logical_or(
            *flags.outside(nominal, results.ranges.lowest[qcs], results.ranges.highest[qcs])
        )
        each = rules.qcs_per_level or 1
        count = int((np.unique(nominal[inside], return_counts=True)[1] >= each).sum())
        rule = f"at least {rules.qc_levels} QC levels inside the range"
        rule += f", with {each} QCs each" * (each > 1)
        yield rule, str(count), count >= rules.qc_levels if qcs.size else None
    if (share := rules.qcs_percent_of_samples) and samples:
        rule = f"as many QCs as {share:g} % of the samples"
        yield rule, f"{qcs.size} for {samples}", qcs.size >= math.ceil(share * samples / 100)


def _bracketing(run: RunChecks, qcs: Indices, samples: Indices) -> Iterator[Tested]:
    order = run.readings.order[run.rows]
    ends = order[qcs].min(), order[qcs].max()
    outside = samples[(order[samples] < ends[0]) | (order[samples] > ends[1])]
    run.flag(outside, "not between QCs")
    yield "every sample lies between QCs", f"{outside.size} that do not", not outside.size


def _carryover(run: RunChecks, curve: Curve, blanks: Indices) -> Iterator[Tested]:
    readings, rules = run.readings, run.rules
    rows = readings.rows_of(curve.analyte)
    rows = rows[(readings.role[rows] == STANDARD) & (readings.x[rows] > 0) & readings.usable[rows]]
    top = readings.order[rows[readings.x[rows] == readings.x[rows].max(initial=0)]]
    blanks = blanks[readings.order[run.rows[blanks]] >= top.min(initial=np.inf)]
    lowest = rows[readings.x[rows] == readings.x[rows].min(initial=np.inf)]
    limits = (
        (rules.carryover_percent, readings.area, lowest, "the lowest standard's response"),
        (
            rules.carryover_internal_standard_percent,
            readings.internal,
            rows,
            "the internal standard's",
        ),
    )
    for limit, values, reference, name in limits:
        if not limit or np.isnan(values[reference]).all():
            continue
        rule = f"every blank after the top standard within {limit:g} % of {name}"
        shares = 100 * np.nan_to_num(values[run.rows[blanks]]) / abs(np.nanmean(values[reference]))
        tested = (shares <= _SPIKED_PERCENT) | (values is not readings.internal)
        if not tested.any():
            yield (
                rule,
                "only blanks that were spiked with it" if blanks.size else "no such blank",
                None,
            )
            continue
        failing = tested & ~at_most(shares, limit)
        run.flag(blanks[failing], [f"carry-over: {s:.0f} % of {name}" for s in shares[failing]])
        shown = (
            np.flatnonzero(failing)[:4] if failing.any() else [(shares - 1e9 * ~tested).argmax()]
        )
        found = ", ".join(f"{shares[at]:.3g} % in {run.names[blanks[at]]}" for at in shown)
        yield rule, found, not failing.any()


def _below_lloq(run: RunChecks, blanks: Indices) -> Iterator[Tested]:
    results = run.results
    failing = blanks[
        (results.found.value[blanks] >= results.ranges.lowest[blanks])
        | (results.ranges.side[blanks] > 0)
    ]
    run.flag(failing, "not below the LLOQ")
    found = f"not {', '.join(run.names[failing[:4]])}" if failing.size else f"all {blanks.size}"
    yield "every blank below the LLOQ", found, not failing.size


def checks_of_run(run: RunChecks, curve: Curve) -> list[RuleCheck]:
    """Judge a curve's run, and flag the rows that fail. Dilution QCs have no say in it."""
    rules, own, table = run.rules, run.of_curve(curve.analyte), curve.method.table
    qcs, samples = own[run.qc[own] & ~run.dilution_qc[own]], own[run.is_sample[own]]
    blanks = own[run.readings.role[run.rows[own]] == BLANK]
    whole = [*_accuracy(run, qcs), *_number(run, qcs, samples.size)]
    ends = (
        float(each[qcs].max(initial=0))
        for each in (run.results.ranges.lowest, run.results.ranges.highest)
    )
    whole += levels_of_run(rules, run.nominal[qcs], run.results.found.value[qcs], *ends)
    if rules.carryover_percent or rules.carryover_internal_standard_percent:
        whole += _carryover(run, curve, blanks)
    if rules.blanks_below_lloq and blanks.size:
        whole += _below_lloq(run, blanks)
    some = list[Tested]()
    # The rows of a table without a run order are often sorted by role.
    if rules.qcs_bracket_samples and qcs.size and table and "order" in table.columns:
        some += _bracketing(run, qcs, samples)
    if rules.check_standard_percent and (checks := own[run.check[own]]).size:
        failing = checks[run.failing[checks]]
        rule = f"every check standard within {rules.check_standard_percent:g} %"
        some.append(
            (rule, run.named(failing) if failing.size else f"all {checks.size}", not failing.size)
        )
    return [
        *(RuleCheck(rules.name, *tested) for tested in whole),
        *(RuleCheck(rules.name, *tested, whole_run=False) for tested in some),
    ]
