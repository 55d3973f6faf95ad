"""The validation of models of classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from calibrant.errors import DataError, counted, listing
from calibrant.io.account import Account
from calibrant.io.arguments import as_labels, as_names
from calibrant.models.classification import Classification
from calibrant.report.classes import class_blocks, class_table, with_interval
from calibrant.report.page import (
    WORST_FIRST,
    Mark,
    Note,
    Page,
    ReportTable,
    Section,
    Status,
    Verdict,
)
from calibrant.spectra import Source, Spectra
from calibrant.tasks.class_labels import ClassTest, label_column, tested_classes, with_labels
from calibrant.tasks.class_verdict import judged, tested_summary
from calibrant.tasks.columns import account_of, also_using, headings_of
from calibrant.tasks.model import Model
from calibrant.tasks.reference_columns import meanings_for
from calibrant.tasks.results import Listing, Outcome
from calibrant.tasks.validate.checks import OVERALL_RATE
from calibrant.tasks.validate.columns import COLUMN_OPTIONS, parted
from calibrant.tasks.validate.options import LIMITS, ValidateOptions
from calibrant.wording import percent

_SAID = {"pass": "passes", "doubt": "passes with doubts", "fail": "fails"}


@dataclass(frozen=True, kw_only=True, eq=False)
class JudgedTest:
    """One model on one set."""

    name: str
    set_name: str
    model: Classification
    test: ClassTest
    status: Status
    reasons: Sequence[str]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClassValidationResult(Outcome):
    """The result of `validate` for models of classes.

    Attributes
    ----------
    ranking : Listing
        Each model's figures on each set, the most accurate first.

    Examples
    --------
    >>> model = calibrant.build("materials/train.csv", "material", families="lda").model
    >>> calibrant.validate(model, "materials/test.csv", "claimed").ranking["samples"][0]
    13
    """

    trials: tuple[JudgedTest, ...]
    sources: tuple[Source, ...]
    settings: tuple[tuple[str, str], ...]

    def _head(self, trial: JudgedTest) -> dict[str, Any]:
        head = {"target": trial.model.target, "set": trial.set_name, "model": trial.name}
        return head | {"status": trial.status, "expected_accuracy": trial.model.figures.accuracy}

    @property
    def ranking(self) -> Listing:
        rows = [self._head(each) | tested_summary(each.test) for each in self.trials]
        tables = ("classes", "confusion", "other_labels")
        return Listing.of([{k: v for k, v in row.items() if k not in tables} for row in rows])

    def verdict(self) -> Verdict:
        first, statuses = self.trials[0], [each.status for each in self.trials]
        status = min(statuses, key=WORST_FIRST.index)
        if len(self.trials) == 1:
            headline = (
                f"The model of {first.model.target} {_SAID[status]}: "
                f"{with_interval(first.test.found.accuracy)} of the spectra get the right class."
            )
            details = [
                f"The model's stated accuracy is {percent(first.model.figures.accuracy)}.",
                *first.reasons,
            ]
            table = class_table(first.test.found)
            return Verdict(status=status, headline=headline, details=details, table=table)
        rows = [
            [
                each.name,
                each.set_name,
                with_interval(each.test.found.accuracy),
                percent(each.model.figures.accuracy),
                Mark(each.status),
            ]
            for each in self.trials
        ]
        return Verdict(
            status=status,
            headline=f"Of {len(rows)} tests, {counted(statuses.count('fail'), 'fails', 'fail')}.",
            details=[f"{t.name} on {t.set_name}: {why}" for t in self.trials for why in t.reasons],
            table=ReportTable(["Model", "Set", "Accuracy", "Stated", "Verdict"], rows),
        )

    def page(self) -> Page:
        several = len(self.trials) > 1
        sections = [
            Section(
                f"{each.name} on {each.set_name}",
                [
                    *(Note(why, each.status) for why in each.reasons if several),
                    *class_blocks(each.test.found, each.test.ids),
                ],
            )
            for each in self.trials
        ]
        return Page(
            title=f"Validation of {listing(dict.fromkeys(t.model.target for t in self.trials))}",
            verdict=self.verdict() if several else replace(self.verdict(), table=None),
            sections=sections,
            sources=self.sources,
            settings=self.settings,
        )

    def summary(self) -> dict[str, Any]:
        return {"results": [self._head(each) | tested_summary(each.test) for each in self.trials]}

    def _write_files(self, folder: Path) -> None:
        self.ranking.save(folder / "ranking.csv")


def validate_classes(
    models: Mapping[str, Model], sets: Mapping[str, Spectra], options: ValidateOptions
) -> ClassValidationResult:
    """Test each model on each set. `options` have been through `with_headings`."""
    if as_names(options.factors):
        raise DataError("`factors` is not for classes. To compare a column's values, use `by`.")
    if given_limits := [name for name in LIMITS if getattr(options, name) is not None]:
        raise DataError(f"`{given_limits[0]}` is not for classes. Leave it out.")
    tests, whole, reference = [], Account(), options.reference
    for name, model in models.items():
        if (own := model.content.classification) is None:
            raise DataError(f"{name} predicts numbers, and another model classes. Test them apart.")
        if isinstance(reference, str):
            options = replace(options, columns={**(options.columns or {}), own.target: reference})
        for set_name, given in sets.items():
            if reference is not None and not isinstance(reference, str):
                given = with_labels(given, own.target, as_labels(reference, options.data))
            spectra, account = account_of(
                given,
                options,
                *COLUMN_OPTIONS,
                meanings=meanings_for(list(models.values())),
                ids=model.content.id_heading,
                elsewhere=headings_of(*sets.values()),
            )
            column = label_column(spectra, account, own.target)
            whole = whole | also_using(account, {"target": [column]})
            values = model.values_of(spectra, options.resample)
            spectra = replace(spectra, values=values, axis=model.axis)
            group = options.group or model.sample_column(spectra)
            for part, rows in parted({set_name: spectra}, options.by).items():
                part = part if len(sets) == 1 or part == set_name else f"{set_name}, {part}"
                tests.append((name, part, own, tested_classes(own, rows, column, group)))
    trials = []
    for name, part, own, test in tests:
        status, reasons = judged(own, test, OVERALL_RATE / len(tests))
        trials.append(
            JudgedTest(
                name=name, set_name=part, model=own, test=test, status=status, reasons=reasons
            )
        )
    trials.sort(key=lambda t: (t.set_name, -t.test.found.accuracy.value, t.test.found.brier))
    return ClassValidationResult(
        account=whole,
        trials=tuple(trials),
        sources=tuple(source for each in sets.values() for source in each.sources),
        settings=tuple((f"Checksum of {name}", each.fingerprint) for name, each in models.items()),
    )
