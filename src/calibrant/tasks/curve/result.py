"""What `fit_curve` and `quantify` return, and the files that they write."""

import hashlib
import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from calibrant.errors import DataError, counted
from calibrant.frozen import Array
from calibrant.inputs import tracks_inputs
from calibrant.io.output import Columns, PathLike, write_table, write_workbook
from calibrant.spectra import Source
from calibrant.tasks.curve import rules
from calibrant.tasks.curve.batch import AnalyteResult, EvaluatedBatch, evaluate
from calibrant.tasks.curve.curve import Curve
from calibrant.tasks.curve.inverse import x_on_y
from calibrant.tasks.curve.method_file import save_method, stated
from calibrant.tasks.curve.notes import Remark, reasons, remarks
from calibrant.tasks.curve.readings import Labels, numbers
from calibrant.tasks.curve.reported_sheet import reported_sheet
from calibrant.tasks.curve.saved import FILE, SavedCurves, save_curves, saved_curves
from calibrant.tasks.results import Listing, Outcome, Rows

if TYPE_CHECKING:
    from calibrant.report.page import Page, Verdict

MOST_SHEET_ROWS = 3000
"""Longer tables are left to the CSV files: a workbook is some twenty times slower to write."""


def _figures(identity: dict[str, str], analyte: AnalyteResult) -> dict[str, Any]:
    curve = analyte.curve
    head = identity | {"status": analyte.status}
    if curve is None:
        return head
    critical, lod, loq = curve.detection
    source = "blanks" if curve.limits_from_blanks else "Hubaux-Vos LOD, DIN 32645 LOQ"
    if curve.loq_source:
        source = f"{source.partition(',')[0]}, LOQ from the {curve.loq_source}"
    return head | {
        "model": curve.model,
        "shape": curve.shape,
        **curve.parameters,
        **curve.figures,
        "residual_sd": curve.residual_sd,
        "r_squared": curve.evidence.r_squared,
        "rse_percent": curve.evidence.rse_percent,
        "critical_value": critical,
        "lod": lod,
        "loq": loq,
        "limits_from": curve.loq_source if np.isnan(critical) else source,
    }


def _known(figures: dict[str, Any]) -> dict[str, float]:
    return {name: float(value) for name, value in figures.items() if not math.isnan(value)}


def _details(analyte: AnalyteResult) -> dict[str, Any]:
    curve = analyte.curve
    details = {"failures": analyte.failures, "checks": [vars(check) for check in analyte.checks]}
    if curve is None:
        return details
    return details | {
        "degree": curve.degree,
        "weights": curve.weights,
        "coefficients": curve.coefficients,
        "standard_errors": curve.standard_errors,
        "df": curve.df,
        "choices": analyte.reasons,
        "notes": [note.text for note in analyte.notes],
        "evidence": _known(curve.evidence.figures()),
        "limits": _known(vars(curve.limits())),
    }


@dataclass(frozen=True, eq=False, repr=False)
class FittedCurve(Curve):
    """A calibration curve, with its `coefficients`, `standard_errors`, `evidence` and `limits()`.

    `inverse` turns a sample's readings into a concentration.

    Examples
    --------
    >>> curve = calibrant.fit_curve([1, 2, 3, 4, 5], [2.1, 3.9, 6.0, 8.1, 9.9])
    >>> curve.model
    'line, unweighted'
    """

    @classmethod
    def of(cls, curve: Curve) -> "FittedCurve":
        return cls(curve._stack, curve._index)

    @property
    def notes(self) -> list[Remark]:
        return remarks(self)

    @property
    def reasons(self) -> list[str]:
        """Why each choice that was not declared was made as it was."""
        return list(reasons(self))

    @property
    def checks(self) -> list[rules.RuleCheck]:
        """The verdicts of the origin test and of the method's rules, without QCs."""
        return rules.checks(self)

    def x_on_y(self, readings: ArrayLike) -> Array:
        """Return concentrations by regressing x on y, only to match instruments that do so."""
        y = numbers(readings, "The readings")
        if not self._fits.shape.is_linear:
            raise DataError(f"The shape {self.shape} has no regression of x on y. Use `inverse`.")
        return x_on_y(self._fits, np.zeros(y.size, np.intp), y)

    def _as_batch(self) -> "Quantification":
        readings = self.readings.of_curves([self.analyte])
        digest = hashlib.sha256(readings.nominal.tobytes() + readings.y.tobytes()).hexdigest()
        source = Source(name="The standards", sha256=digest)
        return Quantification(batch=evaluate(readings, self.method), labels=Labels(), source=source)

    @tracks_inputs
    def report(self, path: PathLike) -> None:
        """Write the report as one offline HTML file."""
        self._as_batch().report(path)

    def _repr_html_(self) -> str:
        return self._as_batch()._repr_html_()

    def __repr__(self) -> str:
        lines = [
            f"Calibration curve: {self.model}; {counted(self.n, 'point')}",
            self.equation,
            f"Residual SD {self.residual_sd:.4g}, R² {self.evidence.r_squared:.6f}, "
            f"%RSE {self.evidence.rse_percent:.3g}",
        ]
        return "\n".join(lines + [f"- {line}" for line in (*self.reasons, *self.notes)])


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Quantification(Outcome):
    """A batch's `curves`, the tables of its `results`, `standards` and `checks`, and its verdict.

    Examples
    --------
    >>> calibrant.quantify("batch.csv").checks.to_frame().columns.tolist()
    ['analyte', 'rule_set', 'rule', 'found', 'verdict']
    """

    conditional_files = ("budget.csv",)
    batch: EvaluatedBatch
    labels: Labels
    source: Source
    saved: SavedCurves | None = None
    """The curves of an earlier run, if the samples were read from those."""

    @property
    def results(self) -> Rows:
        """The unknowns, QCs and blanks."""
        return Listing(self.batch.result_columns)

    @property
    def standards(self) -> Rows:
        """Every standard, back-calculated, and what became of it."""
        return Listing(self.batch.standard_columns)

    @property
    def budget(self) -> Rows:
        """The standard uncertainty of each result, by its sources."""
        return Listing(self.batch.budget_columns)

    @property
    def checks(self) -> Rows:
        """Each rule's verdict for each analyte."""
        verdicts = {True: "pass", False: "fail", None: "not tested"}
        rows = [
            (*identity.values(), check.rule_set, check.rule, check.found, verdicts[check.passed])
            for identity, each in zip(self._identities, self.batch.analytes, strict=True)
            for check in each.checks
        ]
        names = (*self._identities[0], "rule_set", "rule", "found", "verdict")
        return Listing({name: [row[i] for row in rows] for i, name in enumerate(names)})

    @cached_property
    def curves(self) -> dict[str, FittedCurve]:
        """By analyte, for those that have one; with several batches, as "Pb, batch 2"."""
        return {a.name: FittedCurve.of(a.curve) for a in self.batch.analytes if a.curve}

    @cached_property
    def _identities(self) -> list[dict[str, str]]:
        readings = self.batch.readings
        if not any(readings.batches):
            return [{"analyte": name} for name in readings.analytes]
        pairs = zip(readings.analytes, readings.curve_batches, strict=True)
        return [{"analyte": name, "batch": batch} for name, batch in pairs]

    @cached_property
    def _overview(self) -> list[dict[str, Any]]:
        return list(map(_figures, self._identities, self.batch.analytes))

    @cached_property
    def _verdict(self) -> "Verdict":
        from calibrant.tasks.curve.verdict import verdict

        found = verdict(self.batch)
        if not self.saved:
            return found
        origin = f"The curves are those saved from {self.saved.source}, not of this run."
        return replace(found, details=[origin, *found.details])

    def verdict(self) -> "Verdict":
        return self._verdict

    def page(self) -> "Page":
        from calibrant.tasks.curve.report import page

        return page(self.batch, self._verdict, self.source, self.labels)

    def summary(self) -> dict[str, Any]:
        pairs, saved = zip(self.batch.analytes, self._overview, strict=True), self.saved
        return {
            "input": {"name": self.source.name, "sha256": self.source.sha256},
            **({"curves_from": {"name": saved.source, "sha256": saved.sha256}} if saved else {}),
            "method": stated(self.batch.method),
            "analytes": {analyte.name: row | _details(analyte) for analyte, row in pairs},
        }

    def _write_files(self, folder: Path) -> None:
        tables = {"Results": self.results.columns(), "Standards": self.standards.columns()}
        if self.batch.results.budget:
            tables["Budget"] = self.budget.columns()
        sheets: dict[str, Columns] = {}
        for title, table in tables.items():
            write_table(table, folder / f"{title.lower()}.csv")
            fits = len(table["sample"]) <= MOST_SHEET_ROWS
            sheets[title] = table if fits else {f"This long table is in {title.lower()}.csv": []}
        if (reported := reported_sheet(self.batch)) is not None:
            sheets["Reported"] = reported
        names = dict.fromkeys(name for row in self._overview for name in row)
        sheets["Curves"] = {name: [row.get(name) for row in self._overview] for name in names}
        if len(self.checks):
            sheets["Checks"] = self.checks.columns()
        write_workbook(sheets, folder / "results.xlsx")
        save_method(self.batch.declared_method(), folder / "method.toml")
        save_curves(self._saved_curves(), folder / FILE)

    def _saved_curves(self) -> SavedCurves:
        unused = [h for h in self.account.unused if h not in self.account.ignored]
        return self.saved or saved_curves(self.batch, self.source, self.labels.y, unused)
