"""The part of a report that shows one calibration curve."""

import numpy as np

from calibrant.audit.linearity.report_pairs import linearity_section
from calibrant.report.chart import (
    GREEN,
    GREY,
    ORANGE,
    RED,
    Band,
    Chart,
    Layer,
    Line,
    Points,
    Rule,
    titled,
)
from calibrant.report.page import Block, Code, Facts, ReportTable, Section
from calibrant.tasks.curve.curve import Curve
from calibrant.tasks.curve.evidence import WORKING_CV_PERCENT
from calibrant.tasks.curve.limits import definitions
from calibrant.tasks.curve.readings import STANDARD, Labels
from calibrant.wording import percent

_FIGURES = {
    "efficiency_percent": "Efficiency (%)",
    "ec50": "EC50",
    "working_range_low": "Working range from",
    "working_range_high": "Working range to",
}


def _wide_range(x: np.ndarray) -> bool:
    return bool(x.min() > 0 and x.max() > 30 * x.min())


def _curve_chart(curve: Curve, x_label: str, y_label: str, samples: Points) -> Chart:
    method, x, used = curve.method, curve.x, curve.used
    low = min(x.min(), -curve.standard_addition().value) if method.standard_addition else x.min()
    low = 0 if low == x.max() or curve.shape == "response-factor" else low
    log_x = method.log_x or (_wide_range(x) and low > 0 and not method.standard_addition)
    if curve.has_plateaus:
        # A log axis has no place for the zero standard.
        log_x, low, x = True, x[x > 0].min(), np.where(x > 0, x, np.nan)
    high = x[used & ~np.isnan(x)].max() if curve.hooked.any() else np.nanmax(x)
    grid = (np.geomspace if log_x else np.linspace)(low, high, 60)
    fitted, reading, mean = (
        curve.predict(grid),
        curve.half_width(grid),
        curve.half_width(grid, np.inf),
    )
    layers: list[Layer] = []
    if np.isfinite(reading).all():
        layers += [
            Band(grid, fitted - reading, fitted + reading, 0.25, label="A reading", colour=GREY),
            Band(grid, fitted - mean, fitted + mean, 0.25, label="The fit"),
        ]
    layers += [
        Line(grid, fitted),
        Points(x[used], curve.y[used], list(curve.names[used]), label="Standards"),
    ]
    if not used.all():
        names = list(curve.names[~used])
        layers.append(Points(x[~used], curve.y[~used], names, 2, label="Left out", colour=RED))
    if np.size(samples.x):
        layers.append(samples)
    log_y = (
        log_x
        and not (method.log_x or curve.has_plateaus)
        and bool(np.nanmin([*(fitted - np.nan_to_num(reading)), *curve.y]) > 0)
    )
    caption = (
        f"The bands hold a new reading, and the true curve, with {percent(method.level)} "
        "confidence. Those of a good curve are thinner than its line."
    ) * bool(np.isfinite(reading).all())
    return Chart(
        "Curve",
        x_label,
        y_label,
        layers,
        caption=caption,
        log_x=method.log_x or log_y or curve.has_plateaus,
        log_y=log_y,
    )


def _precision_profile(curve: Curve, x_label: str, grid: np.ndarray) -> list[Block]:
    cv = curve.cv_percent(grid)
    shown = cv < 3 * WORKING_CV_PERCENT
    if shown.sum() < 2:
        return []
    layers: list[Layer] = [
        Rule(y=0),
        Rule(y=WORKING_CV_PERCENT, colour=ORANGE),
        Line(grid[shown], cv[shown]),
    ]
    caption = "The working range lies below the level line."
    return [Chart("Precision profile", x_label, "CV (%)", layers, caption=caption, log_x=True)]


def _precision(curve: Curve, x_label: str) -> list[Block]:
    """Show the band in concentration, since a good curve's is thinner than its line."""
    x = curve.x[curve.used & (curve.x > 0)]
    if (
        np.unique(x).size < 2
        or curve.one_level
        or curve.method.standard_addition
        or curve.method.log_x
    ):
        return []
    grid = np.geomspace(x.min(), x.max(), 60)
    if curve.has_plateaus:
        return _precision_profile(curve, x_label, grid)
    slope = np.abs(np.gradient(curve.predict(grid), grid, edge_order=2))
    share = 100 * curve.half_width(grid) / slope / grid
    if not np.isfinite(share).all():
        return []
    label = f"{percent(curve.method.level)} half-width (% of result)"
    return [
        Chart("Precision", x_label, label, [Rule(y=0), Line(grid, share)], log_x=_wide_range(x))
    ]


def _diagnostics(curve: Curve, x_label: str) -> tuple[list[Block], list[Block]]:
    """Return the charts against concentration, and those against run order."""
    used, readings = curve.used, curve.readings
    x, names, errors = curve.x[used], list(curve.names[used]), curve.evidence.re_percent[used]
    scaled = (np.sqrt(curve.point_weights) * curve.residuals)[used] / (curve.residual_sd or 1)
    order, log_x = readings.order[curve.first_rows][used], curve.method.log_x or _wide_range(x)
    if curve.has_plateaus:
        log_x, x = True, np.where(x > 0, x, np.nan)
    limit = curve.method.rules and curve.method.rules.standard_error_percent
    limits = [Rule(y=side * limit, colour=ORANGE) for side in (-1, 1)] if limit else []
    kinds = [
        ("Weighted residuals", "Residual / its SD", scaled, []),
        ("Back-calculated error", "%RE", errors, limits),
    ]
    kinds = [kind for kind in kinds if np.isfinite(kind[2]).any()]
    main: list[Block] = [
        Chart(title, x_label, label, [Rule(y=0), *rules, Points(x, values, names)], log_x=log_x)
        for title, label, values, rules in kinds
    ]
    in_order: list[Block] = [
        Chart(f"{title} in run order", "Run order", label, [Rule(y=0), Points(order, y, names)])
        for title, label, y, _ in kinds
    ]
    return main, in_order


def _internal_standard(curve: Curve, x_label: str) -> list[Block]:
    readings = curve.readings
    rows = readings.rows_of(curve.analyte)
    rows = rows[(readings.role[rows] == STANDARD) & (readings.internal[rows] > 0)]
    if not rows.size:
        return []
    x, share = readings.x[rows], 100 * readings.internal[rows] / readings.internal[rows].mean()
    layers = [Points(x, share, list(readings.sample[rows]), colour=GREEN)]
    label, caption = "Response (% of its mean)", "A trend with concentration bends the ratio."
    log_x = _wide_range(x)
    return [Chart("Internal standard", x_label, label, layers, caption=caption, log_x=log_x)]


def _anova(curve: Curve) -> ReportTable:
    e, df = curve.evidence, curve.n - curve.coefficients.size
    model_df = curve.degree or max(curve.coefficients.size - 1, 1)
    parts = [
        ("Regression", e.regression_ss, model_df, e.regression_f, e.regression_p),
        ("Residual", e.residual_ss, df, None, None),
    ]
    if np.isfinite(e.lack_of_fit_p):
        pure, lack = int(e.pure_error_df), e.residual_ss - e.pure_error_ss
        parts += [
            ("of which lack of fit", lack, df - pure, e.lack_of_fit_f, e.lack_of_fit_p),
            ("of which pure error", e.pure_error_ss, pure, None, None),
        ]
    rows = [(name, ss, n, ss / n if n else None, f, p) for name, ss, n, f, p in parts]
    rows.append(("Total", e.regression_ss + e.residual_ss, model_df + df, None, None, None))
    return ReportTable(
        ("Source", "Sum of squares", "df", "Mean square", "F", "p"),
        rows,
        caption="Analysis of variance",
    )


def _tests(curve: Curve, found_against_taken: bool) -> ReportTable:
    e = curve.evidence
    line, level = (f"is off by up to {bias:.2g} %" for bias in (e.mandel_bias, e.lack_of_fit_bias))
    share = f"a = {e.intercept:.4g}, {e.intercept_percent:.3g} % of the lowest response"
    tests = {
        "Curvature (Mandel's F)": (e.mandel_f, e.mandel_p, f"the line {line}"),
        "Lack of fit (F)": (e.lack_of_fit_f, e.lack_of_fit_p, f"a level {level}"),
        "Top against bottom variance (F)": (e.variance_f, e.variance_p, "one-sided"),
        "Intercept is 0 (t)": (e.intercept_t, e.intercept_p, share),
        "Dropping the intercept (nested F)": (
            e.intercept_f,
            e.intercept_p,
            "the same test: F = t²",
        ),
    }
    if curve.degree is None:
        tests = {name: test for name, test in tests.items() if name.startswith(("Lack", "Top"))}
    if curve.method.known_sd:
        tests["Scatter against the stated SDs (χ²)"] = e.residual_ss, e.chi_square_p, ""
    if found_against_taken:
        error = f"proportional error {100 * (e.line_slope - 1):.3g} %"
        tests["Slope is 1 (t)"] = e.unit_slope_t, e.unit_slope_p, error
        remark = "can reject where each alone does not"
        tests["Intercept 0 and slope 1 together (F)"] = e.joint_f, e.joint_p, remark
    untested = None, None, "too few independent readings or levels"
    shown = [(name, *(untested if np.isnan(test[1]) else test)) for name, test in tests.items()]
    return ReportTable(("Test", "Statistic", "p", "Size"), shown, caption="Tests")


def _evidence(curve: Curve, found_against_taken: bool) -> list[Block]:
    e = curve.evidence
    terms = zip(curve.fitted_letters, curve.coefficients, curve.standard_errors, strict=True)
    blocks: list[Block] = [
        ReportTable(("Coefficient", "Value", "Standard error"), list(terms)),
        _anova(curve),
        _tests(curve, found_against_taken),
    ]
    if found_against_taken:
        blocks.append(
            f"The intercept, {e.intercept:.4g}, is the constant error, and the slope, "
            f"{e.line_slope:.5g}, is the recovery. The mean ratio of found to taken, "
            f"{e.response_factor:.5g}, mixes the two: a constant error shifts each ratio by an "
            "amount that depends on how much was taken, but leaves the slope alone."
        )
    figures = [
        ("r", f"{e.r:.6f}"),
        ("Sum of |%RE|", e.sum_abs_re_percent),
        ("Mean response factor", e.response_factor),
        ("Its %RSD", e.response_factor_rsd),
        ("Method SD", e.method_sd),
        ("Method CV (%)", e.method_cv),
    ]
    if curve.has_plateaus or curve.shape == "qpcr":
        figures = figures[1:2]
    blocks.append(Facts([(name, value) for name, value in figures if value == value]))
    if len(curve.weight_scores) > 1 and curve.df > 0:
        scores, errors = curve.weight_scores, curve.weight_errors
        rows = [(name, f"{scores[name]:.1f}", errors[name]) for name in scores]
        header = ("Weight", "Restricted-likelihood score", "Sum of |%RE|")
        blocks += [
            ReportTable(header, rows, caption="Advice on the weight"),
            "The lowest score is best, and within 2 of it the lighter weight wins. The sum of "
            "|%RE| leans to heavy weights whatever the scatter, so it decides nothing.",
        ]
    return blocks


def _limits(curve: Curve) -> list[Block]:
    limits = vars(curve.limits())
    rows = [
        (name, "not attainable" if np.isinf(limits[key]) else limits[key], definition)
        for key, (name, definition) in definitions(curve.method).items()
        if not np.isnan(limits[key])
    ]
    if not rows:
        return ["This curve gives no limits of detection or quantification."]
    return [
        ReportTable(("Limit", "Concentration", "Definition"), rows),
        "The first three flag the results, unless an LLOQ or the lowest standard replaces the LOQ. "
        "U(x) is the SD of a sample's response about the curve, "
        "for m = 1 preparation that is read as often as a standard. Limits are before dilution."
        + " On this curve, |f(x) - f(0)| stands for |b| x."
        * (curve.has_plateaus or curve.degree == 2),
    ]


def _facts(curve: Curve) -> Facts:
    names, ending = definitions(curve.method), "_blanks" * curve.limits_from_blanks
    if curve.loq_source:
        names[f"loq{ending}"] = f"LOQ ({curve.loq_source})", ""
    limits = zip(("critical_value", "lod", "loq"), curve.detection, strict=True)
    facts = [
        ("R² (uncentred)" if curve.through_origin else "R²", f"{curve.evidence.r_squared:.6f}"),
        ("%RSE", curve.evidence.rse_percent),
        ("Residual SD" if curve.weights == "none" else "Residual SD (weighted)", curve.residual_sd),
        *((_FIGURES[key], value) for key, value in curve.figures.items()),
        *((names[key + ending][0], value) for key, value in limits if not np.isnan(value)),
    ]
    # R² about the origin says nothing of a response factor, and its %RSE is the factors' RSD.
    if curve.shape == "response-factor":
        facts[:3] = [
            ("Response factor", curve.parameters["b"]),
            ("%RSD", curve.evidence.rse_percent),
        ]
    return Facts(facts)


def _linearity(curve: Curve, x_label: str, y_label: str) -> Section:
    run = np.argsort(curve.readings.order[curve.first_rows], kind="stable")
    run, log_x = run[curve.used[run]], curve.method.log_x
    return linearity_section(
        np.log10(curve.x[run]) if log_x else curve.x[run],
        curve.y[run],
        weights=curve.point_weights[run],
        names=list(curve.names[run]),
        x_label=f"log10 {x_label}" if log_x else x_label,
        y_label=y_label,
        folded=True,
    )


def curve_blocks(
    curve: Curve, labels: Labels, samples: Points, standards: ReportTable
) -> list[Block]:
    """Return the figures, charts and evidence of one curve."""
    x_label, recovery = titled(labels.x, labels.unit), labels.found_against_taken
    against_x, in_order = _diagnostics(curve, x_label)
    return [
        _facts(curve),
        Code(curve.equation),
        _curve_chart(curve, x_label, labels.y, samples),
        *against_x,
        *_internal_standard(curve, x_label),
        *_precision(curve, x_label),
        standards,
        Section("Evidence", [*_evidence(curve, recovery), *in_order], folded=not recovery),
        Section("Limits", _limits(curve), folded=True),
        *([_linearity(curve, x_label, labels.y)] if curve.degree else []),
    ]
