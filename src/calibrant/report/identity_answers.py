"""The report on a set of identified spectra."""

from collections import Counter
from collections.abc import Sequence

from calibrant.errors import counted
from calibrant.frozen import Array
from calibrant.io.output import Columns
from calibrant.report.chart import RED, Chart, Line, Rule, axis_label
from calibrant.report.page import Block, Mark, Page, Section, Table, Verdict
from calibrant.spectra import Source


def _verdict(table: Columns) -> Verdict:
    answers, results = Counter(table["answer"]), Counter(table.get("result", ()))
    counts = (
        f"{answers['identified']} identified, {answers['ambiguous']} ambiguous, "
        f"{answers['none']} none of the library's materials."
    )
    if claims := results["pass"] + results["fail"]:
        headline = f"{results['fail']} of {counted(claims, 'claim')} failed."
        return Verdict(
            status="fail" if results["fail"] else "pass", headline=headline, details=[counts]
        )
    clear = answers["identified"] == len(table["answer"])
    return Verdict(status="pass" if clear else "doubt", headline=counts)


def answers_page(
    table: Columns,
    departures: Sequence[tuple[str, str, Array, str]],
    axis: Array,
    unit: str | None,
    sources: Sequence[Source],
    checksum: str,
) -> Page:
    """Lay out the answers. Each departure is a sample, a material, its values and its bands."""
    claims = "result" in table
    middle = (
        ("result", "claimed", "claimed_distance", "reason")
        if claims
        else ("identity", "closest", "distance")
    )
    header = ["sample", *middle, "wavelengths"]
    rows = [list(row) for row in zip(*(table[name] for name in header), strict=True)]
    if claims:
        rows.sort(key=lambda row: row[1] != "fail")
        for row in rows:
            row[1] = row[1] and Mark(row[1])
    else:
        rows.sort(key=lambda row: row[1] != "")
    caption = f"The limit on a distance is {table['limit'][0]:g}."
    sections = [
        Section(
            "Answers",
            [Table([h.replace("_", " ").capitalize() for h in header], rows, caption=caption)],
        )
    ]
    charts: list[Block] = [
        Chart(
            f"{sample} against {material}",
            axis_label(unit),
            "Departure",
            [Rule(y=0), Line(axis, values, colour=RED)],
            caption=f"Mostly at {bands}.",
        )
        for sample, material, values, bands in departures
    ]
    if charts:
        text = (
            f"The first {len(charts)} outside the limits. Each line is what the material's normal "
            "variation cannot explain or, where that variation is itself too large, the "
            "difference from its mean. A narrow peak suggests an impurity."
        )
        sections.append(Section("Where spectra depart", [text, *charts]))
    return Page(
        title="Identification",
        verdict=_verdict(table),
        sections=sections,
        sources=sources,
        settings=[("library checksum", checksum)],
    )
