"""The verdict on a build, in plain words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from calibrant.audit.design import Audit
from calibrant.audit.design_findings import findings
from calibrant.crossval.batches import Batches
from calibrant.crossval.samples import IDS_ONLY
from calibrant.errors import counted, listing
from calibrant.kernels.distributions import f_quantile
from calibrant.models.linear import Equation
from calibrant.report.page import WORST_FIRST, Mark, ReportTable, Status, Verdict, number
from calibrant.search.built import BuiltTarget, NamedSample
from calibrant.search.calibrate import usable_share
from calibrant.search.factor_limit import most_factors
from calibrant.search.streamed import AnyTarget, StreamedTarget
from calibrant.spectra import Spectra
from calibrant.wording import percent

_ROUGH_RPD = 2.0
_FEW_SAMPLES = 20
_FEW_GROUPS = 6
_MOST_GRADES = 10
_MANY_EXCLUDED = 0.01
_WORDS: dict[Status, str] = {"fail": "unusable", "doubt": "with doubts", "pass": "usable"}


def amount(value: float, built: AnyTarget, digits: int = 3) -> str:
    """Return a value with the target's unit."""
    return f"{number(value, digits)} {built.calibration.unit or ''}".rstrip()


def _guess(built: AnyTarget) -> str:
    latest = built.guess_rmse == built.found.problem.latest_error
    return "the latest reference values" if latest else "the mean"


@dataclass(frozen=True)
class Review:
    """One target, with the doubts and remarks that only its kind of build can raise."""

    built: AnyTarget
    doubts: Sequence[str]
    remarks: Sequence[str]
    validation_rmsep: float | None = None

    def _all_doubts(self) -> Iterator[str]:
        figures, guess = self.built.calibration.figures, self.built.guess_rmse
        if guess < _ROUGH_RPD * figures.expected_rmsep:
            yield (
                f"The expected error is {percent(figures.expected_rmsep / guess)} of that of "
                f"guessing {_guess(self.built)}, so the model can sort samples roughly but not "
                "measure them."
            )
        if figures.samples < _FEW_SAMPLES:
            yield f"With only {figures.samples} samples, the expected error is itself uncertain."
        elif (groups := self.built.found.problem.group_count) < _FEW_GROUPS:
            yield f"With only {groups} groups, the expected error is uncertain."
        yield from self.doubts

    @property
    def status(self) -> Status:
        return "fail" if not self.built.usable else "doubt" if any(self._all_doubts()) else "pass"

    def details(self) -> Iterator[str]:
        built = self.built
        yield from self._all_doubts() if built.usable else [_why_unusable(built)]
        if batches := built.found.problem.batches:
            yield _why_cautious(batches, built)
        if built.missing:
            yield f"{counted(built.missing, 'spectrum has', 'spectra have')} no reference value."
        yield from self.remarks


def _why_cautious(batches: Batches, built: AnyTarget) -> str:
    dated = batches.kind == "dates"
    mixed = "of all dates" if dated else "of the same batch"
    new = "for later dates" if dated else "for a new batch"
    remedy = f'--ignore "{batches.column}"' if batches.column else f"--group {IDS_ONLY}"
    return (
        f"{'The samples change with time' if dated else 'The samples come in batches'}: a quick "
        f"model errs by {amount(batches.mixed_error, built)} when it has seen samples {mixed}, "
        f"but by {amount(batches.new_error, built)} {new}. So {batches.name} were held out "
        f"whole, and the expected error and the intervals are those {new}. If you will "
        f"{'not predict later samples' if dated else 'meet no new batch'}, give {remedy}."
    )


def _why_unusable(built: AnyTarget) -> str:
    found, figures = built.found, built.calibration.figures
    return (
        f"The best of {sum(found.tried.values())} candidates is expected to err by "
        f"{amount(figures.expected_rmsep, built)}, and always answering {_guess(built)} errs by "
        f"{amount(built.guess_rmse, built)}. With {figures.samples} samples, only an "
        f"error below {amount(usable_share(found.problem) * built.guess_rmse, built)} is both "
        "useful and beyond chance. Check that the reference values belong to these spectra, add "
        "samples over a wider range, or leave out noisy regions with --range."
    )


def _validation_is_worse(built: BuiltTarget) -> bool:
    if not built.test or built.test.overlap.all():
        return False
    new = built.test.validation(new_only=True)
    limit = (
        f_quantile(0.99, built.test.sample_count(new_only=True), built.found.problem.error_df)
        ** 0.5
    )
    return bool(new.rmse > limit * built.calibration.figures.expected_rmsep)


def _doubts(built: BuiltTarget) -> Iterator[str]:
    if built.instability:
        yield built.instability
    if _validation_is_worse(built):
        yield (
            "The validation error is significantly larger than expected. That set may differ from "
            "the calibration, or hold gross errors: run calibrant validate."
        )


def _left_out(named: NamedSample, built: BuiltTarget) -> str:
    alone = named.sample in built.ids  # Its replicates stay.
    return f"a scan of {named.sample} (row {named.row + 1})" if alone else named.sample


def _remarks(built: BuiltTarget) -> Iterator[str]:
    found, figures = built.found, built.calibration.figures
    if out := [_left_out(each, built) for each in built.named if each.excluded]:
        yield (
            f"Left out of the fit: {listing(dict.fromkeys(out))}. RMSECV is "
            f"{number(figures.rmsecv, 3)} without and {number(built.rmsecv_with_excluded, 3)} with "
            "them; the reasons are under Outliers."
        )
    if kept := [each.sample for each in built.named if not each.excluded]:
        yield f"Doubtful, but kept in the fit: {listing(dict.fromkeys(kept))}."
    if built.test and (overlap := int(built.test.overlap.sum())):
        yield (
            f"{overlap} of the {len(built.test.ids)} validation spectra are also in the "
            f"calibration. RMSEP is {number(built.test.validation().rmse, 3)} with them and "
            f"{number(built.test.validation(new_only=True).rmse, 3)} without."
        )
    member, *others = built.calibration.members
    most = most_factors(figures.samples)
    if not others and isinstance(member.regression, Equation) and round(figures.factors) > most:
        yield (
            f"The equation has {figures.factors:.0f} factors, though {figures.samples} samples "
            f"usually bear only {most}. Validate it on new samples."
        )
    if found.edges:
        yield found.edges.reading


def _headline(builds: Sequence[AnyTarget]) -> str:
    if failed := [built.target for built in builds if not built.usable]:
        others = " The model file holds the other targets." if len(failed) < len(builds) else ""
        return f"No usable model exists for {listing(failed)}.{others}"
    if len(builds) > 1:
        return f"These spectra predict {listing(built.target for built in builds)}."
    built, figures = builds[0], builds[0].calibration.figures
    # A narrow range far from zero needs more digits to tell its ends apart.
    digits = 3 + max(
        0, int(math.log10(abs(figures.highest) / (figures.highest - figures.lowest) or 1))
    )
    return (
        f"These spectra predict {built.target} from {number(figures.lowest, digits)} to "
        f"{amount(figures.highest, built, digits)}, with an expected error (RMSEP) of "
        f"{amount(figures.expected_rmsep, built)}."
    )


def _verdict_on(reviews: Sequence[Review], more: Sequence[str] = ()) -> Verdict:
    """Return the verdict on all targets; `more` details follow their own."""
    header, rows = ["Target", "Verdict", "Model", "Samples", "Expected RMSEP"], []
    if any(review.validation_rmsep is not None for review in reviews):
        header.append("Validation RMSEP")
    for review in reviews:
        own, mark = review.built.calibration, Mark(review.status, _WORDS[review.status])
        figures = own.figures.samples, own.figures.expected_rmsep, review.validation_rmsep
        rows.append((own.target, mark, str(own), *figures)[: len(header)])
    details = [
        f"{review.built.target}: {detail}" if len(reviews) > 1 else detail
        for review in reviews
        for detail in review.details()
    ]
    return Verdict(
        status=min((review.status for review in reviews), key=WORST_FIRST.index),
        headline=_headline([review.built for review in reviews]),
        details=[*details, *more],
        table=ReportTable(header, rows),
    )


def _of_references(built: BuiltTarget, given: Spectra) -> Iterator[str]:
    """Remark on reference values that are only bounds, or that may be the numbers of classes."""
    bounds = given.bounds.get(built.target)
    if bounds is not None and (drawn := np.isfinite(bounds[built.found.problem.rows]).sum()):
        count = counted(drawn, "reference value is", "reference values are")
        yield (
            f"{count} only a bound. The figures and charts use a value that suits each spectrum, "
            "so no measurement tests the model beyond the bound."
        )
    levels = np.unique(y := built.found.problem.y)
    if not built.usable and levels.size <= min(_MOST_GRADES, y.size / 3) and not any(levels % 1):
        yield f"If its {levels.size} whole numbers stand for classes, give --classes."


def build_verdict(builds: Sequence[BuiltTarget], audit: Audit, given: Spectra) -> Verdict:
    reviews = [
        Review(
            built,
            list(_doubts(built)),
            [*_remarks(built), *_of_references(built, given)],
            built.test.validation().rmse if built.test else None,
        )
        for built in builds
    ]
    return _verdict_on(reviews, [*filter(None, [audit.replicates_note]), *findings(audit)[:2]])


def _streamed_review(built: StreamedTarget) -> Review:
    doubts, remarks = [], []
    if built.excluded > _MANY_EXCLUDED * built.rows:
        many = percent(_MANY_EXCLUDED)
        doubts.append(f"Over {many} of the spectra were left out, so the error may be too low.")
    if built.excluded:
        remarks.append(
            f"{counted(built.excluded, 'spectrum was', 'spectra were')} left out as gross errors "
            f"or bad spectra, first {listing(each.sample for each in built.named[:5])}. "
            "--keep-outliers keeps them."
        )
    return Review(built, doubts, remarks)


def streamed_verdict(builds: Sequence[StreamedTarget]) -> Verdict:
    return _verdict_on([_streamed_review(built) for built in builds])
