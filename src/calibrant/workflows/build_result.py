"""What `build` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec

from calibrant.io.model_file import Provenance
from calibrant.maintenance.audit import Audit
from calibrant.maintenance.bands import KnownBand
from calibrant.preprocess.chain import describe
from calibrant.report.audit import audit_summary
from calibrant.report.build import build_sections
from calibrant.report.build_verdict import build_verdict
from calibrant.report.page import Page, Verdict
from calibrant.search.built import Built
from calibrant.search.ranking import validation_figures
from calibrant.spectra import Source, Spectra
from calibrant.workflows.model import Model
from calibrant.workflows.results import Listing, Outcome

if TYPE_CHECKING:
    import pandas as pd


def _target_summary(built: Built) -> dict[str, Any]:
    found, figures = built.found, built.calibration.figures
    summary = {
        "usable": found.usable,
        "model": str(built.calibration),
        "unit": built.calibration.unit,
        **msgspec.structs.asdict(figures),
        "spectra": len(found.problem.y),
        "missing_references": built.missing,
        "rmse_of_guessing": found.guess_rmse,
        "candidates_tried": found.tried,
        "members": [
            {"model": str(m.candidate), "weight": m.weight} for m in built.calibration.members
        ],
        "outliers": [
            {"sample": n.sample, "reason": n.reason, "excluded": n.excluded} for n in built.named
        ],
        "rmsecv_with_excluded": built.rmsecv_with_excluded,
    }
    if found.linear:
        summary["best_linear"] = {
            "model": str(found.linear.entry.fit.member.candidate),
            "expected_rmsep": found.linear.expected_rmsep,
            "p_value": found.linear.p_value,
        }
    if built.test:
        counts = {"samples": len(built.test.ids), "overlap": int(built.test.overlap.sum())}
        figures_of_test = validation_figures(built.test).items()
        summary["validation"] = counts | {
            k.removeprefix("validation_").lower(): v for k, v in figures_of_test
        }
    if found.edges:
        summary["edge_check"] = found.edges.summary()
    return summary


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Build(Outcome):
    """A search's result: `model`, `ranking`, `expected_rmsep` and `report(path)`."""

    conditional_files: ClassVar[tuple[str, ...]] = ("model.json", "equation.csv")

    data: Spectra
    builds: tuple[Built, ...]
    audit: Audit
    bands: Sequence[KnownBand] | None
    provenance: Provenance
    test_sources: tuple[Source, ...]

    @cached_property
    def model(self) -> Model | None:
        """The model of every target that has a usable one; None if no target has."""
        usable = [built.calibration for built in self.builds if built.found.usable]
        return Model.of(usable, self.data, self.provenance) if usable else None

    @property
    def expected_rmsep(self) -> dict[str, float]:
        return {built.target: built.calibration.figures.expected_rmsep for built in self.builds}

    def _ranking(self) -> Listing:
        return Listing.of([row for built in self.builds for row in built.ranking])

    @property
    def ranking(self) -> "pd.DataFrame":
        """Per target, the chosen model and then the other candidates by RMSECV."""
        return self._ranking().to_frame()

    def verdict(self) -> Verdict:
        return build_verdict(self.builds, self.audit)

    def page(self) -> Page:
        settings = [
            (name.capitalize(), ", ".join(map(str, value)) if isinstance(value, list) else value)
            for name, value in self.provenance.options.items()
            if name != "excluded" and value is not False
        ]
        if self.model:
            settings.append(("Model checksum", self.model.fingerprint))
        return Page(
            title=f"Calibration of {', '.join(built.target for built in self.builds)}",
            verdict=self.verdict(),
            sections=build_sections(self.builds, self.audit, self.bands),
            sources=(*self.data.sources, *self.test_sources),
            settings=settings,
        )

    def summary(self) -> dict[str, Any]:
        targets = {built.target: _target_summary(built) for built in self.builds}
        return {"targets": targets, "audit": audit_summary(self.audit)}

    def _write_files(self, folder: Path) -> None:
        self._ranking().save(folder / "ranking.csv")
        terms: list[dict[str, object]] = []
        for built in self.builds:
            if built.found.usable and (equation := built.equation):
                head = {"target": built.target, "spectrum": describe(equation.steps)}
                pairs = zip(
                    ["intercept", *equation.axis],
                    [equation.intercept, *equation.coefficients],
                    strict=True,
                )
                terms += [head | {"channel": channel, "coefficient": c} for channel, c in pairs]
        if terms:
            Listing.of(terms).save(folder / "equation.csv")
        if self.model:
            self.model.save(folder / "model.json")
