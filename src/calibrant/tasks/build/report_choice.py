"""The report's section on the search: what was tried, and why this model was chosen."""

from collections.abc import Sequence

import numpy as np

from calibrant.crossval.statistics import Validation
from calibrant.errors import listing
from calibrant.kernels.gaussian import LANDMARKS, MOST_EXACT
from calibrant.report.chart import PALETTE, Chart, Layer, Line, Points, Rule, titled
from calibrant.report.page import Block, Section
from calibrant.search.built import BuiltTarget
from calibrant.search.families import FAMILIES
from calibrant.search.streamed import AnyTarget
from calibrant.tasks.build.verdict import amount
from calibrant.wording import p_text, percent


def factors_chart(built: AnyTarget, layers: Sequence[Layer], caption: str = "") -> Chart:
    up = titled("RMSECV", built.calibration.unit)
    return Chart(
        "RMSECV by factors",
        "Factors",
        up,
        layers,
        caption=caption,
        log_y=True,
        wide=True,
        x_counts=True,
    )


def _choice_text(built: BuiltTarget) -> list[str]:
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
            "Their weights follow their errors on samples that had no part in the fit. Models that "
            "err differently cancel part of each other's errors."
        )
        if linear:
            loss = linear.expected_rmsep / built.calibration.figures.expected_rmsep - 1
            clear = "significant" if linear.p_value < 0.05 else "not significant"
            compared = (
                f"{percent(loss)} more. On the same samples that difference is {clear} (paired "
                f"test, {p_text(linear.p_value)})"
                if loss >= 0
                else f"{percent(-loss)} less. The best of so many equations often gains that much "
                "by chance, and an average is safer on new samples"
            )
            texts.append(
                f"The best single linear equation is {linear.entry.fit.member.candidate}. Its "
                f"expected error is {amount(linear.expected_rmsep, built)}, {compared}. "
                "Build with --single to get it."
            )
    else:
        why = "as asked" if found.problem.options.single else "since a consensus did no better"
        texts.append(f"The model is a single one, {why}: {built.calibration}.")
        if found.problem.options.fixed_factors:
            texts[-1] += " The number of factors was fixed."
        elif not built.processes:
            texts[-1] += (
                " It is the simplest candidate whose errors are not significantly larger than the "
                "best one's."
            )
    if len(found.problem.y) > MOST_EXACT and any(FAMILIES[n].approximates for n in found.tried):
        texts.append(
            f"With over {MOST_EXACT} spectra, kernel models take a low-rank form on {LANDMARKS} "
            "landmark spectra, and local PLS and the network work from an even subsample."
        )
    return texts


def choice_section(built: BuiltTarget) -> Section:
    found, y = built.found, built.found.problem.y
    leaders = {entry.family: entry for entry in found.entries[::-1]}
    layers: list[Layer] = []
    for name, colour in zip(("pls", "regions", "pcr", "stepwise"), PALETTE, strict=False):
        if entry := leaders.get(name):
            errors = entry.trial.errors(y)
            label = "PLS on regions" if name == "regions" else FAMILIES[name].title
            layers.append(Line(np.arange(1, errors.size + 1), errors, label=label, colour=colour))
            count = entry.fit.member.regression.parameters
            own = Validation(reference=y, predicted=entry.fit.held_out).rmse
            layers.append(Points([count], [own], [str(entry.fit.member.candidate)], colour=colour))
    charts: list[Block] = []
    if layers and not found.problem.options.fixed_factors:
        layers.append(Rule(y=built.calibration.figures.rmsecv, text="chosen model"))
        caption = (
            "The best preprocessing of each linear family; a dot marks the count listed below."
        )
        charts = [factors_chart(built, layers, caption)]
    return Section(
        "Why this model" if found.usable else "The search", [*_choice_text(built), *charts]
    )
