"""What the report on a streamed build has that an ordinary one has not."""

from collections.abc import Iterator, Sequence

from calibrant.report.chart import PALETTE, Line, Points
from calibrant.report.page import ReportTable, Section
from calibrant.search.families import FAMILIES
from calibrant.search.streamed import StreamedTarget
from calibrant.spectra import Spectra
from calibrant.tasks.build.definitions import definitions_section
from calibrant.tasks.build.report import accuracy_blocks, by_target, vector_sections
from calibrant.tasks.build.report_choice import factors_chart


def _accuracy(built: StreamedTarget) -> Section:
    figures = built.calibration.figures
    facts, *charts = accuracy_blocks(built, {"Independent samples": figures.samples})
    text = (
        f"The equation, its number of factors and these figures come from all {built.rows:,} "
        f"spectra, in {len(built.found.problem.folds)} folds that keep replicates together. "
        f"A random {len(built.crossed):,} of them chose the preprocessing, set the limits of the "
        "flags and the shape of the intervals, and are drawn here."
    )
    curves = [
        Line(trial.factors, trial.rmsecv, label=FAMILIES[trial.family].title, colour=colour)
        for trial, colour in zip(built.trials, PALETTE, strict=False)
    ]
    chosen = Points([figures.factors], [figures.rmsecv], [str(built.calibration)])
    return Section("Accuracy", [facts, text, *charts, factors_chart(built, [*curves, chosen])])


def _sections(built: StreamedTarget, like: Spectra) -> Iterator[Section]:
    yield _accuracy(built)
    if built.excluded:
        rows = [(each.sample, each.reason) for each in built.named]
        yield Section("Outliers", [ReportTable(["Sample", "Why it was left out"], rows)])
    yield from vector_sections(built, like)


def streamed_sections(builds: Sequence[StreamedTarget], like: Spectra) -> list[Section]:
    sections = {built.target: list(_sections(built, like)) for built in builds}
    return [*by_target(sections), definitions_section()]
