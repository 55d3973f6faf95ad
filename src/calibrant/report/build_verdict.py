"""The verdict on a build, in plain words."""

import math
from collections.abc import Iterator, Sequence

from calibrant.errors import counted, listing
from calibrant.kernels.distributions import f_quantile
from calibrant.kernels.gaussian import LANDMARKS, MOST_EXACT
from calibrant.maintenance.audit import Audit
from calibrant.report.audit import findings
from calibrant.report.page import Mark, Status, Table, Verdict, number
from calibrant.search.built import Built
from calibrant.search.calibrate import usable_share
from calibrant.search.options import FAMILIES
from calibrant.wording import p_text, percent

ROUGH_RPD = 2.0
FEW_SAMPLES = 20
_FEW_GROUPS = 6
# Worst first.
WORDS: dict[Status, str] = {"fail": "unusable", "doubt": "with doubts", "pass": "usable"}


def amount(value: float, built: Built, digits: int = 3) -> str:
    return f"{number(value, digits)} {built.calibration.unit or ''}".rstrip()


def _validation_is_worse(built: Built) -> bool:
    if not built.test or built.test.overlap.all():
        return False
    new = built.test.validation(new_only=True)
    limit = f_quantile(0.99, len(new), built.found.problem.evidence - 1) ** 0.5
    return bool(new.rmse > limit * built.calibration.figures.expected_rmsep)


def _doubts(built: Built) -> Iterator[str]:
    found, expected = built.found, built.calibration.figures.expected_rmsep
    if found.guess_rmse < ROUGH_RPD * expected:
        yield (
            f"The expected error is {percent(expected / found.guess_rmse)} of that of guessing the "
            "mean, so the model can sort samples roughly but not measure them."
        )
    if found.problem.samples < FEW_SAMPLES:
        yield f"With only {found.problem.samples} samples, the expected error is itself uncertain."
    elif found.problem.group_count < _FEW_GROUPS:
        yield f"With only {found.problem.group_count} groups, the expected error is uncertain."
    if built.instability:
        yield built.instability
    if _validation_is_worse(built):
        yield (
            "The validation error is significantly larger than expected. That set may differ from "
            "the calibration, or hold gross errors: run calibrant validate."
        )


def _remarks(built: Built) -> Iterator[str]:
    found, figures = built.found, built.calibration.figures
    if not found.usable:
        yield (
            f"The best of {sum(found.tried.values())} candidates is expected to err by "
            f"{amount(figures.expected_rmsep, built)}, and always answering the mean errs by "
            f"{amount(found.guess_rmse, built)}. With {found.problem.samples} samples, only an "
            f"error below {amount(usable_share(found.problem) * found.guess_rmse, built)} is both "
            "useful and beyond luck. Check that the reference values belong to these spectra, add "
            "samples over a wider range, or leave out noisy regions with --range."
        )
    else:
        yield from _doubts(built)
    if out := [each.sample for each in built.named if each.excluded]:
        yield (
            f"Left out of the fit: {listing(dict.fromkeys(out))}. RMSECV is "
            f"{number(figures.rmsecv, 3)} without and {number(built.rmsecv_with_excluded, 3)} with "
            "them; the reasons are under Outliers."
        )
    if kept := [each.sample for each in built.named if not each.excluded]:
        yield f"Doubtful, but kept in the fit: {listing(dict.fromkeys(kept))}."
    if built.missing:
        yield f"{counted(built.missing, 'spectrum has', 'spectra have')} no reference value."
    if built.test and (overlap := int(built.test.overlap.sum())):
        yield (
            f"{overlap} of the {len(built.test.ids)} validation spectra are also in the "
            f"calibration. RMSEP is {number(built.test.validation().rmse, 3)} with them and "
            f"{number(built.test.validation(new_only=True).rmse, 3)} without."
        )
    if found.edges:
        yield found.edges.reading


def choice_text(built: Built) -> list[str]:
    """Say why this model won, and what the best single equation gives up."""
    found, linear = built.found, built.found.linear
    tried = listing(
        (f"{FAMILIES[name].title} ({count})" for name, count in found.tried.items()), 20
    )
    texts = [
        f"{sum(found.tried.values())} candidates were cross-validated on the same "
        f"{len(found.problem.folds)} folds, with replicates kept together: {tried}."
    ]
    if not found.usable:
        texts.append("None is usable. The figures below are those of the least bad.")
    elif len(found.members) > 1:
        shares = dict.fromkeys(FAMILIES, 0.0)
        for entry in found.members:
            shares[entry.family] += entry.fit.member.weight
        ranked = sorted((name for name in shares if shares[name]), key=lambda name: -shares[name])
        parts = (f"{FAMILIES[name].title} {percent(shares[name])}" for name in ranked)
        texts.append(
            f"The model is a weighted mean of {len(found.members)} of them: "
            f"{listing(parts, 20)}. "
            "It won because it erred least on samples that had no part in the choice. Models that "
            "err differently cancel part of each other's errors."
        )
        if linear:
            loss = linear.expected_rmsep / built.calibration.figures.expected_rmsep - 1
            clear = "significant" if linear.p_value < 0.05 else "not significant"
            texts.append(
                f"The best single linear equation is {linear.entry.fit.member.candidate}. Its "
                f"expected error is {amount(linear.expected_rmsep, built)}, {percent(loss)} more. "
                f"On the same samples that difference is {clear} (paired test, "
                f"{p_text(linear.p_value)}). Build with --single to get it."
            )
    else:
        why = "as asked" if found.problem.options.single else "since a consensus did no better"
        texts.append(
            f"The model is a single one, {why}: {built.calibration}. It is the simplest candidate "
            "whose errors are not significantly larger than the best one's."
        )
    if len(found.problem.y) > MOST_EXACT and {"kernel", "gp", "local", "network"} & set(
        found.tried
    ):
        texts.append(
            f"With over {MOST_EXACT} spectra, kernel models take a low-rank form on {LANDMARKS} "
            "landmark spectra, and local PLS and the network work from an even subsample."
        )
    return texts


def status(built: Built) -> Status:
    return "fail" if not built.found.usable else "doubt" if any(_doubts(built)) else "pass"


def _headline(builds: Sequence[Built]) -> str:
    if failed := [built.target for built in builds if not built.found.usable]:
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


def build_verdict(builds: Sequence[Built], audit: Audit) -> Verdict:
    statuses, tested = [status(built) for built in builds], any(built.test for built in builds)
    rows = [
        (
            built.target,
            Mark(own, WORDS[own]),
            str(built.calibration),
            built.calibration.figures.samples,
            built.calibration.figures.expected_rmsep,
            *([built.test.validation().rmse if built.test else None] if tested else []),
        )
        for built, own in zip(builds, statuses, strict=True)
    ]
    header = [
        "Target",
        "Verdict",
        "Model",
        "Samples",
        "Expected RMSEP",
        *["Validation RMSEP"] * tested,
    ]
    details = [
        f"{built.target}: {remark}" if len(builds) > 1 else remark
        for built in builds
        for remark in _remarks(built)
    ]
    return Verdict(
        status=next(own for own in WORDS if own in statuses),
        headline=_headline(builds),
        details=[*details, *findings(audit)[:2]],
        table=Table(header, rows),
    )
