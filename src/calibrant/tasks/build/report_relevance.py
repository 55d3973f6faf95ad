"""The report's section on what the Gaussian processes found."""

from collections.abc import Iterator

from calibrant.errors import counted
from calibrant.report.chart import GREY, Chart, Line, axis_label
from calibrant.report.page import Facts, Section, number
from calibrant.search.built import BuiltTarget
from calibrant.search.relevance import ProcessFindings
from calibrant.tasks.build.verdict import amount

_SLIGHT_CURVATURE = 0.3
"""A departure of this share of the error would add under 5 % to it."""


def _curvature_text(built: BuiltTarget, found: ProcessFindings) -> str:
    """Say how far the Gaussian processes depart from a straight line, beside their error."""
    share = found.curvature / (built.calibration.figures.expected_rmsep or 1.0)
    if share < _SLIGHT_CURVATURE:
        return "Little or no curvature was found: after preprocessing, the response is linear."
    return (
        f"Curvature was found in {found.curved} of {counted(found.members, 'model')}. After "
        f"preprocessing, the response departs from a linear equation by "
        f"{amount(found.curvature, built)} (root mean square), which is {number(share, 2)} times "
        "the expected error."
    )


def relevance_sections(built: BuiltTarget) -> Iterator[Section]:
    """Yield the wavelength relevance and the curvature, beside the best single equation."""
    if not (built.usable and (found := built.processes)):
        return
    calibration, spectra, linear = built.calibration, built.spectra, built.found.linear
    facts = {"Expected RMSEP": calibration.figures.expected_rmsep, "Curvature": found.curvature}
    if linear:
        facts["Expected RMSEP, single equation"] = linear.expected_rmsep
    mean = calibration.typical_spectrum
    chart = Chart(
        "Wavelength relevance",
        axis_label(spectra.unit) if spectra.has_axis else "Channel",
        "Relevance",
        [
            Line(spectra.axis, mean, backdrop=True, label="Mean spectrum", colour=GREY),
            Line(spectra.axis, found.relevance, label="Relevance"),
        ],
        caption="How much the models draw on each region, with 1 for the most. A region can be "
        "relevant because it measures the analyte, or because it corrects for an interference.",
        wide=True,
    )
    figures = Facts([(label, number(value, 3)) for label, value in facts.items()])
    yield Section("Relevance and curvature", [figures, _curvature_text(built, found), chart])
