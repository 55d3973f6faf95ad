"""A whole batch: its curves, results and verdicts, and the tables that hold them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np

from calibrant.frozen import Indices
from calibrant.specification import Specification
from calibrant.tasks.curve import flags, rules
from calibrant.tasks.curve.acceptance import at_most
from calibrant.tasks.curve.budget import needs_budget, with_budget
from calibrant.tasks.curve.calibrate import Curves, calibrate
from calibrant.tasks.curve.curve import Curve
from calibrant.tasks.curve.evidence import percent_errors
from calibrant.tasks.curve.inverse import concentration
from calibrant.tasks.curve.method import AnalyteModel, Method
from calibrant.tasks.curve.notes import POOR_PERCENT, Remark, reasons, remarks
from calibrant.tasks.curve.readings import ROLES, SPIKE, STANDARD, UNKNOWN, Readings, Texts
from calibrant.tasks.curve.reported import ReportedValues, specifications
from calibrant.tasks.curve.run_checks import RunChecks
from calibrant.tasks.curve.run_rules import checks_of_run
from calibrant.tasks.curve.samples import Results, results_of
from calibrant.tasks.curve.stack import quiet

REJECTED = "the analyte fails its checks"
_FAILED_BEFORE = rules.RuleCheck(
    "Saved curves", "their own run passed its checks", "that it failed", False
)


@dataclass(frozen=True, kw_only=True, eq=False)
class AnalyteResult:
    """One analyte's outcome in one batch: a curve, or why there is none."""

    name: str
    curve: Curve | None
    refusal: str = ""
    checks: tuple[rules.RuleCheck, ...] = ()
    run_doubts: tuple[str, ...] = ()
    """What its QCs, blanks and internal standards show."""

    @cached_property
    def notes(self) -> list[Remark]:
        return remarks(self.curve) if self.curve else []

    @cached_property
    def reasons(self) -> list[str]:
        return list(reasons(self.curve)) if self.curve else []

    @cached_property
    def failures(self) -> list[str]:
        if self.curve is None:
            return [f"No curve: {self.refusal}."]
        return [f"Fails {check}." for check in self.checks if check.passed is False]

    @cached_property
    def doubts(self) -> list[str]:
        untested = [f"Not tested, {check}." for check in self.checks if check.passed is None]
        notes = [note.text for note in self.notes if note.doubt]
        return [*self.run_doubts, *notes, *untested]

    @property
    def is_rejected(self) -> bool:
        """Whether none of its results stands."""
        return not self.curve or any(c.passed is False and c.whole_run for c in self.checks)

    @property
    def status(self) -> Literal["pass", "doubt", "fail"]:
        return "fail" if self.failures else "doubt" if self.doubts else "pass"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EvaluatedBatch:
    """Everything that is computed for a table of readings."""

    readings: Readings
    method: Method
    stacks: list[Curves]
    results: Results
    run: RunChecks
    analytes: list[AnalyteResult]
    specifications: list[Specification | None]
    """By curve; empty if the method has none."""

    def worst_first(self) -> list[int]:
        """Return the places of the analytes that fail, then those in doubt, then the rest."""
        ranks = [("fail", "doubt", "pass").index(analyte.status) for analyte in self.analytes]
        return sorted(range(len(ranks)), key=ranks.__getitem__)

    @cached_property
    def owners(self) -> Indices:
        """The analyte of each result."""
        return self.readings.analyte[self.results.samples.rows]

    def declared_method(self) -> Method:
        """Return the method with each analyte's choices declared, where its batches agree."""
        choices: dict[str, AnalyteModel] = {}
        entries = self.method.entries(self.readings.analytes)
        for name, each, entry in zip(self.readings.analytes, self.analytes, entries, strict=True):
            if each.curve:
                first = choices.setdefault(name, choice := each.curve.choice)
                agreed = msgspec.structs.astuple(first) == msgspec.structs.astuple(choice)
                choices[name] = choice if agreed else entry or AnalyteModel()
        units = dict(zip(self.readings.analytes, self.units, strict=True))
        if len(set(self.units)) == 1:
            method = msgspec.structs.replace(self.method, unit=self.units[0])
        else:
            method = self.method
            choices = {
                n: msgspec.structs.replace(c, unit=units[n] or None) for n, c in choices.items()
            }
        # The entries of analytes that were not in this run must stay theirs.
        if len(units) == 1 and choices and len(method.analytes) <= (entries[0] is not None):
            return method.with_choice(*choices.values())
        return msgspec.structs.replace(method, analytes=method.analytes | choices)

    @cached_property
    def units(self) -> list[str]:
        """The unit of each curve."""
        return [unit or self.method.unit for unit in self.readings.curve_units]

    @cached_property
    def result_columns(self) -> dict[str, Any]:
        readings, results = self.readings, self.results
        rows, found = results.samples.rows, results.found
        # A result of standard addition is an unknown, though its rows are standards.
        added = readings.role[rows] == STANDARD
        columns = {
            **readings.identities(rows),
            "role": np.array(ROLES, dtype=object)[np.where(added, UNKNOWN, readings.role[rows])],
            "concentration": found.value,
            "uncertainty": found.uncertainty,
            "lower": found.lower,
            "upper": found.upper,
            "flags": results.flags,
        }
        # A spike's x is what was added to it, not what it holds.
        nominal = np.where(added | (readings.role[rows] == SPIKE), np.nan, readings.nominal[rows])
        if not self.method.standard_addition:
            columns["response"] = results.samples.y
        if (results.samples.readings > 1).any():
            columns["readings"] = results.samples.readings.astype(int)
        if (readings.dilution != 1).any():
            columns["dilution"] = readings.dilution[rows]
        if (nominal > 0).any():
            columns |= {"nominal": nominal, "error_percent": percent_errors(found.value, nominal)}
        if results.x_on_y is not None:
            columns["concentration_x_on_y"] = results.x_on_y
        if any(self.units):
            columns["unit"] = np.array(self.units, dtype=object)[self.owners]
        if content := results.content:
            columns["content"] = content.value
            columns |= {
                f"content_{n}": getattr(content, n) for n in ("uncertainty", "lower", "upper")
            }
            columns["content_unit"] = np.where(self.values.is_content, self.reported_units, "")
        if results.budget or self.specifications:
            columns["reported"] = np.array(self.reported(np.arange(rows.size), True), dtype=object)
        if self.specifications:
            columns["spec"] = self.conformity
        if readings.note is not None:
            members = results.samples.members
            own, places = members[:, readings.note[members[0]] != ""]
            columns["note"] = np.full(rows.size, "", dtype=object)
            columns["note"][places] = readings.note[own]
        return columns

    @cached_property
    def values(self) -> ReportedValues:
        return ReportedValues(self.results, censored=not self.method.standard_addition)

    def reported(self, places: Indices, rounded: bool = False) -> list[Any]:
        """Return results as a certificate would give them: censored outside the reporting range."""
        return self.values.cells(places, rounded)

    @cached_property
    def reported_units(self) -> Texts:
        units = np.array([self.units, self.results.content_units or self.units], dtype=object)
        return np.asarray(units[self.values.is_content.astype(np.intp), self.owners])

    @cached_property
    def conformity(self) -> Texts:
        """Each sample's "pass", "fail" or "doubt"; "" without a specification."""
        run, verdicts = self.run, np.full(self.owners.size, "", dtype=object)
        # A sample that lacks its weight has no content to judge.
        unsure = (run.flags != "") | (~self.values.is_content & bool(self.results.content))
        unsure |= np.array([flags.HOOK in text for text in self.results.flags], bool)
        # The mean of a sample's portions can lie within the range, though one does not.
        above = np.array([flags.ABOVE in text for text in self.results.flags], bool)
        unsure |= above & ~self.values.above
        samples = run.is_sample & (self.readings.role[run.rows] != SPIKE)
        for curve, limits in enumerate(self.specifications):
            if limits:
                own = (own := run.of_curve(curve))[samples[own]]
                verdicts[own] = np.where(unsure[own], "doubt", self.values.judged(own, limits))
        return verdicts

    @cached_property
    def budget_columns(self) -> dict[str, Any]:
        results, values = self.results, self.values
        if not results.budget:
            results = with_budget(self.readings, self.stacks, results, self.method)
        lines = {f"u_{name}": line for name, line in results.budget.items()}
        total = np.sqrt(sum(line**2 for line in lines.values()))
        head = self.readings.identities(results.samples.rows) | {"value": values.value}
        return head | {"unit": self.reported_units} | lines | {"uncertainty": total}

    @cached_property
    @quiet
    def standard_columns(self) -> dict[str, Any]:
        """One row for each reading of a standard, whether or not it was used."""
        readings = self.readings
        figures = np.full((5, readings.y.size), np.nan)
        use = np.where(readings.usable, "kept as a blank", readings.problem).astype(object)
        for stack in self.stacks:
            fits, rows, at = stack.fits, stack.rows, (stack.owners, stack.points)
            found = concentration(fits, fits.position(stack.owners, readings.y[rows]))
            evidence = stack.evidence
            figures[0, rows] = found * readings.amount[rows]
            figures[1:, rows] = (
                fits.weights[at],
                evidence.leverage[at],
                evidence.deleted_residuals[at],
                stack.standard_limits[at],
            )
            kept = np.where(stack.offered.readings[at] > 1, "averaged", "fitted")
            anchor = np.isnan(stack.standard_limits[at]) & (readings.x[rows] > 0)
            kept = np.where(anchor, "anchor", kept)
            use[rows] = np.where(fits.standards.used[at], kept, "rejected by rule")
            if stack.hooked is not None and fits.method.hook != "fit":
                use[rows[stack.hooked[at]]] = "beyond the hook"
            use[rows[np.isin(stack.owners, list(stack.refusals))]] = "no usable curve"
        rows = np.flatnonzero(readings.role == STANDARD)
        found, weight, leverage, deleted, limit = figures[:, rows]
        errors = percent_errors(found, readings.nominal[rows])
        off = ~at_most(np.abs(errors), np.where(np.isinf(limit), POOR_PERCENT, limit))
        off &= (
            ~np.isnan(limit)
            & (use[rows] != "no usable curve")
            & (not self.method.standard_addition)
        )
        texts, internal = np.full((2, rows.size), "", dtype=object)
        texts[off] = [
            flags.off_by("standard", *pair) for pair in zip(errors[off], limit[off], strict=True)
        ]
        odd = self.run.odd_internal[rows]
        internal[odd] = list(map(flags.internal_standard_at, self.run.internal_percent[rows[odd]]))
        return {
            **readings.identities(rows),
            "nominal": readings.nominal[rows],
            "response": readings.y[rows],
            "back_calculated": found,
            "error_percent": errors,
            "weight": weight,
            "leverage": leverage,
            "deleted_residual": deleted,
            "use": use[rows],
            "flags": flags.added(texts, internal),
        }


def _judged(run: RunChecks, stacks: list[Curves], failed_before: set[int]) -> list[AnalyteResult]:
    """Return each analyte's outcome, in the order of the input."""

    def outcome(stack: Curves, index: int, analyte: int) -> AnalyteResult:
        name = run.readings.names[analyte]
        if index in stack.refusals:
            return AnalyteResult(name=name, curve=None, refusal=stack.refusals[index])
        curve = Curve(stack, index)
        checks = rules.checks(curve) + (checks_of_run(run, curve) if curve.method.rules else [])
        checks += [_FAILED_BEFORE] * (analyte in failed_before)
        doubts = tuple(run.doubts.get(analyte, ()))
        return AnalyteResult(name=name, curve=curve, checks=tuple(checks), run_doubts=doubts)

    outcomes = {
        analyte: outcome(stack, index, analyte)
        for stack in stacks
        for index, analyte in enumerate(stack.analytes.tolist())
    }
    return [outcomes[analyte] for analyte in range(len(outcomes))]


def evaluate(
    readings: Readings,
    method: Method,
    stacks: list[Curves] | None = None,
    failed_before: Collection[int] = (),
) -> EvaluatedBatch:
    """Fit every analyte unless `stacks` has them, read every sample and apply the rules.

    `failed_before` are the saved curves whose own run failed its checks.
    """
    limits = specifications(method.spec, readings.analytes) if method.spec else []
    stacks = stacks or calibrate(readings, method)
    results = results_of(readings, stacks)
    if needs_budget(readings, method):
        results = with_budget(readings, stacks, results, method)
    run = RunChecks(readings, stacks, results)
    analytes = _judged(run, stacks, set(failed_before))
    rejected = np.array([bool(a.curve and a.is_rejected) for a in analytes])
    run.flag(rejected[run.owners], REJECTED)
    return EvaluatedBatch(
        readings=readings,
        method=method,
        stacks=stacks,
        results=replace(results, flags=flags.added(results.flags, run.flags)),
        run=run,
        analytes=analytes,
        specifications=limits,
    )
