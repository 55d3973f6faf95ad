"""The report on a calibration that was built from streamed rows."""

from collections.abc import Iterator, Sequence

from calibrant.errors import counted, listing
from calibrant.report.bands import bands_section
from calibrant.report.build_verdict import FEW_SAMPLES, ROUGH_RPD, WORDS
from calibrant.report.chart import GREY, PALETTE, Chart, Layer, Line, Points, Rule, titled
from calibrant.report.definitions import definitions_section
from calibrant.report.page import Facts, Mark, Section, Status, Table, Verdict, number
from calibrant.search.options import FAMILIES
from calibrant.search.streamed import Streamed
from calibrant.spectra import Spectra
from calibrant.wording import percent

_MANY_EXCLUDED = 0.01


def _doubts(result: Streamed) -> Iterator[str]:
    figures = result.calibration.figures
    if result.guess_rmse < ROUGH_RPD * figures.expected_rmsep:
        yield (
            f"The expected error is {percent(figures.expected_rmsep / result.guess_rmse)} of "
            "that of guessing the mean."
        )
    if figures.samples < FEW_SAMPLES:
        yield f"With only {figures.samples} independent samples, the error is itself uncertain."
    if result.excluded > _MANY_EXCLUDED * result.rows:
        yield f"Over {percent(_MANY_EXCLUDED)} of the spectra were left out; the error may flatter."


def _remarks(result: Streamed) -> Iterator[str]:
    yield from _doubts(result)
    if result.excluded:
        yield (
            f"{counted(result.excluded, 'spectrum was', 'spectra were')} left out as gross errors "
            f"or bad spectra, first {listing([sample for sample, _ in result.named[:5]])}. "
            "--keep-outliers keeps them."
        )
    if result.missing:
        yield f"{counted(result.missing, 'spectrum has', 'spectra have')} no reference value."


def streamed_verdict(results: Sequence[Streamed]) -> Verdict:
    rows, details, statuses = [], [], set()
    for result in results:
        own, doubted = result.calibration, any(_doubts(result))
        status: Status = "fail" if not result.usable else "doubt" if doubted else "pass"
        statuses.add(status)
        mark = Mark(status, WORDS[status])
        rows.append((own.target, mark, str(own), result.rows, own.figures.expected_rmsep))
        details += [f"{own.target}: {remark}" for remark in _remarks(result)]
    failed = [result.calibration.target for result in results if not result.usable]
    return Verdict(
        status=next(status for status in WORDS if status in statuses),
        headline=f"No usable model exists for {listing(failed)}."
        if failed
        else f"A linear equation predicts {listing(row[0] for row in rows)} from these spectra.",
        details=details,
        table=Table(["Target", "Verdict", "Model", "Spectra", "Expected RMSEP"], rows),
    )


def _accuracy(result: Streamed) -> Section:
    own, crossed = result.calibration, result.crossed
    figures, name = own.figures, titled(own.target, own.unit)
    facts = [
        ("Expected RMSEP", figures.expected_rmsep),
        ("RMSECV", figures.rmsecv),
        ("SEC", figures.sec),
        ("Bias", figures.bias),
        ("Independent samples", figures.samples),
    ]
    ends = [figures.lowest, figures.highest]
    curves: list[Layer] = [
        Line(
            c.factors, c.rmsecv, label=FAMILIES[c.candidates[0].recipe.family].title, colour=colour
        )
        for c, colour in zip(result.curves, PALETTE, strict=False)
    ]
    chosen = Points([figures.factors], [figures.rmsecv], [str(own)])
    diagonal = Line(ends, ends, dashed=True, colour=GREY)
    predicted = Points(crossed.reference, crossed.predicted, result.ids)
    errors = Points(crossed.reference, crossed.errors, result.ids)
    across, up = f"Reference {name}", titled("RMSECV", own.unit)
    return Section(
        "Accuracy",
        [
            Facts([(label, number(value, 3)) for label, value in facts]),
            f"The equation, its number of factors and these figures come from all {result.rows:,} "
            f"spectra, in {len(result.pilot.problem.folds)} folds that keep replicates together. "
            f"A random {len(crossed):,} of them chose the preprocessing, set the limits of the "
            "flags and the shape of the intervals, and are drawn here.",
            Chart("Cross-validated", across, f"Predicted {name}", [diagonal, predicted]),
            Chart("Errors", across, titled("Error", own.unit), [Rule(y=0), errors]),
            Chart("RMSECV by factors", "Factors", up, [*curves, chosen], log_y=True, wide=True),
        ],
    )


def _sections(result: Streamed, like: Spectra) -> Iterator[Section]:
    own, axis = result.calibration, result.pilot.problem.axis
    yield _accuracy(result)
    if result.excluded:
        yield Section("Outliers", [Table(["Sample", "Why it was left out"], result.named)])
    if result.usable:
        yield bands_section(
            own.gradient(axis),
            axis,
            own.target,
            unit=like.unit,
            signal=like.signal,
            has_axis=like.has_axis,
            spectrum=own.typical_spectrum,
        )


def streamed_sections(results: Sequence[Streamed], like: Spectra) -> list[Section]:
    if len(results) == 1:
        return [*_sections(results[0], like), definitions_section()]
    parts = [Section(r.calibration.target, list(_sections(r, like))) for r in results]
    return [*parts, definitions_section()]
