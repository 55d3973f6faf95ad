"""What `transfer` returns and writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibrant.errors import listing
from calibrant.report.page import Page, Verdict
from calibrant.tasks.derived import Derivation
from calibrant.tasks.model import Model
from calibrant.tasks.results import Listing
from calibrant.tasks.transfer import report
from calibrant.tasks.transfer.choice import Transferred
from calibrant.tasks.transfer.verdict import transfer_verdict


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Transfer(Derivation):
    """What `transfer` returns: the `model` for the second instrument, and the methods' `ranking`.

    Examples
    --------
    >>> pair = "instruments/primary.csv", "instruments/secondary.csv"
    >>> calibrant.transfer("instruments/model.json", *pair).model.targets
    ('protein',)
    """

    model: Model | Any
    """Of the targets that can be used on the second instrument; None if none can."""
    targets: Mapping[str, Transferred]
    samples: int
    unmatched: Sequence[str]
    """The ids that were scanned on one instrument only."""
    notes: Sequence[str]

    def verdict(self) -> Verdict:
        method = self.settings["method"]
        return transfer_verdict(self.targets, self.samples, self.unmatched, self.notes, method)

    def page(self) -> Page:
        return Page(
            title=f"Transfer of {listing(self.targets)}",
            verdict=self.verdict(),
            sections=report.sections(self.targets, self.parent.content, self.samples),
            sources=self.sources,
            settings=[("parent model checksum", self.parent.fingerprint), *self.settings.items()],
        )

    @property
    def ranking(self) -> Listing:
        """Each method at its best setting, best first for each target."""
        rows = [
            {
                "target": name,
                "method": trial.method,
                "settings": trial.details,
                "rmsecv": trial.error,
                "disagreement": trial.disagreement,
                "chosen": "yes" if trial is each.chosen else "",
            }
            for name, each in self.targets.items()
            for trial in each.ranked
        ]
        return Listing.of(rows)

    def summary(self) -> dict[str, Any]:
        targets = {
            name: {
                "method": each.chosen.method,
                "settings": each.chosen.details,
                "usable": each.usable,
                "references": int(each.referenced.sum()),
                "left_out": each.left_out,
                "disagreement_before": each.before.disagreement,
                "disagreement_after": each.chosen.disagreement,
                "rmse_before": each.before.error,
                "rmsecv_after": each.chosen.error,
                "parent_expected_rmsep": each.parent.figures.expected_rmsep,
                "expected_rmsep": each.calibration.figures.expected_rmsep,
            }
            for name, each in self.targets.items()
        }
        return {
            "parent": self.parent.fingerprint,
            "samples": self.samples,
            "unmatched": self.unmatched,
            "targets": targets,
        }

    def _write_files(self, folder: Path) -> None:
        self.ranking.save(folder / "ranking.csv")
        if self.model:
            self.model.save(folder / "model.json")
