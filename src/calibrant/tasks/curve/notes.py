"""What a chemist should know about a curve, in plain words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from calibrant.errors import counted, listing
from calibrant.tasks.curve.calibrate import keeps_zero_as_blank
from calibrant.tasks.curve.curve import Curve
from calibrant.tasks.curve.method import INTERCEPT_ALPHA, MANDEL_ALPHA
from calibrant.tasks.curve.readings import STANDARD
from calibrant.tasks.curve.shape_notes import findings
from calibrant.wording import p_text

POOR_PERCENT = 20
"""Reading a known concentration back this far off is a doubt, whatever the rules."""
_HINT_ALPHA = _OUTLIER_ALPHA = _LACK_OF_FIT_ALPHA = 0.05
_VARIANCE_ALPHA = 0.01


@dataclass(frozen=True)
class Remark:
    """A sentence about a curve. A doubt needs a person's attention; the rest only inform."""

    text: str
    doubt: bool = True

    def __str__(self) -> str:
        return self.text


def _odds(score: float) -> str:
    odds = math.exp(min(score, 20) / 2)
    return f"{f'{odds:.1f}' if odds < 10 else f'{odds:.0f}' if odds < 1000 else 'over 1000'} times"


def _weight_reason(curve: Curve) -> str:
    scores, cause = curve.weight_scores, "the response" if curve.has_plateaus else "concentration"
    if len(scores) == 1 or not curve.df > 0 or curve.exact:
        return "No weight, as these standards cannot show how the scatter changes."
    if curve.weights != "none":
        odds = _odds(scores["none"] - scores[curve.weights])
        text = f"Weight {curve.weights}, as the scatter grows with {cause}"
        text += f" ({odds} as likely as a constant scatter)."
    else:
        lead = min(score for name, score in scores.items() if name != "none") - scores["none"]
        ahead = "a weight is only" if lead < -1e-9 else "a constant scatter is"
        text = f"No weight, as the scatter does not clearly grow with {cause}"
        text += f" ({ahead} {_odds(abs(lead))} as likely)."
    return f"{text} Intervals allow for the doubt; declaring the weight narrows them."


def reasons(curve: Curve) -> Iterator[str]:
    """Explain each choice that was made from the data."""
    method, evidence = curve.method, curve.evidence
    if curve.shape_reason:
        yield curve.shape_reason
    if curve.shape == "qpcr":
        slope, efficiency = curve.parameters["b"], curve.figures["efficiency_percent"]
        yield f"The slope is {slope:.4f} cycles per decade: an efficiency of {efficiency:.1f} %."
    if method.weights == "auto":
        yield _weight_reason(curve)
    if curve.weights == "two-component" and method.estimates_weights:
        sd0, k = curve.two_component
        variance = f"{sd0:.3g}² + ({k:.3g} {'y' if curve.has_plateaus else 'x'})²"
        yield f"The noise was estimated as SD² = {variance}; limits allow for that."
    if method.degree == "auto" and curve.degree:
        test = f"Mandel's test: F = {evidence.mandel_f:.3g}, {p_text(evidence.mandel_p)}"
        if curve.degree == 2:
            yield f"A quadratic, as a line is off by up to {evidence.mandel_bias:.2g} % ({test})."
        elif np.isnan(evidence.mandel_p):
            yield "A line, as there are too few levels to test for curvature."
        elif evidence.mandel_p >= _HINT_ALPHA:
            yield f"A line, as the curvature is not significant ({test})."
        elif evidence.mandel_p >= MANDEL_ALPHA:
            yield (
                f"A line, although the standards hint at curvature ({test}; up to "
                f"{evidence.mandel_bias:.2g} %). A quadratic is taken below p = {MANDEL_ALPHA:g}."
            )


def _on_input(curve: Curve) -> Iterator[Remark]:
    method, readings = curve.method, curve.readings
    rows = readings.rows_of(curve.analyte)
    rows = rows[readings.role[rows] == STANDARD]
    usable = readings.usable[rows]
    if np.count_nonzero(usable) < rows.size:
        names = (f"{readings.sample[row]} ({readings.problem[row]})" for row in rows[~usable])
        yield Remark(f"Standards left out: {listing(names, 4)}.")
    zeros = rows[(readings.x[rows] == 0.0) & usable]
    if zeros.size and keeps_zero_as_blank(method):
        by_rule = method.zero_standards == "blank"
        cause = "log x" if method.log_x else f"the weight {method.weights}"
        cause = "the method says so" if by_rule else f"{cause} is undefined at zero"
        which = listing(readings.sample[zeros], 3)
        text = f"The zero standard ({which}) was kept as a blank and not fitted, because {cause}."
        yield Remark(text, doubt=not by_rule)
    elif zeros.size and (readings.y[zeros] == 0).any():
        yield Remark(
            "A standard reads exactly (0, 0). Was it measured? If it was only typed in, remove it: "
            "an invented point pulls the curve to the origin and hides a real intercept."
        )
    if curve.averaged:
        named = (readings.preparation[rows] >= 0).any()
        text = (
            f"Repeated readings of the standards were averaged, giving {counted(curve.n, 'point')}"
        )
        # Duplicate wells of a plate are filled from one tube.
        if named or method.replicates == "average" or curve.has_plateaus:
            yield Remark(f"{text}.", doubt=False)
        else:
            yield Remark(
                f"{text}, as repeated injections are not independent. If they were separate "
                "preparations, declare the replicates independent or name each preparation."
            )
    for step, (point, error) in enumerate(curve.rejections, 1):
        yield Remark(
            f"Rejection {step}: {curve.names[point]} was off by {error:+.1f} %, and the curve was "
            "refitted without it."
        )
    fewest = {"response-factor": 1, "quadratic": 6, "4pl": 6, "5pl": 6}.get(curve.shape, 5)
    if curve.df == 0:
        yield Remark(
            f"{counted(curve.n, 'point')} cannot show the scatter about this curve, so results "
            f"have no uncertainty and no limits. "
            + (f"Use at least {fewest} levels." if fewest > 1 else "Inject the standard again.")
        )
    elif curve.levels < fewest:
        yield Remark(f"There are only {counted(curve.levels, 'level')}; use at least {fewest}.")


def cautions(curve: Curve) -> Iterator[Remark]:
    """Yield what can be said without the full evidence, which one quick fit need not compute."""
    yield from (Remark(*finding) for finding in findings(curve))
    yield from _on_input(curve)
    if curve.exact:
        yield Remark(
            "The standards fit exactly, so intervals and limits are close to zero. Check that the "
            "responses are measured and not rounded."
        )
    if curve.degree == 1 and curve.slope_p >= INTERCEPT_ALPHA:
        yield Remark(
            f"The slope is not significant ({p_text(curve.slope_p)}), so concentrations from this "
            "curve mean little."
        )
    if curve.through_origin and curve.evidence.intercept_p < INTERCEPT_ALPHA:
        yield Remark(
            "The curve is forced through the origin although its intercept, "
            f"{curve.evidence.intercept:.4g}, is significant "
            f"({p_text(curve.evidence.intercept_p)}): low results are biased."
        )


def _on_fit(curve: Curve) -> Iterator[Remark]:
    evidence = curve.evidence
    if curve.degree == 1 and evidence.mandel_p < MANDEL_ALPHA:
        declared = curve.method.degree == 1
        yield Remark(
            f"Mandel's test rejects the line ({p_text(evidence.mandel_p)}; bias up to "
            f"{evidence.mandel_bias:.2g} %), "
            + (
                "but the method declares one."
                if declared
                else "and a quadratic does not suit them either: its own turning point would lie "
                "inside the range. Narrow the range, or try a 4PL."
            )
        )
    elif evidence.lack_of_fit_p < _LACK_OF_FIT_ALPHA and not curve.one_level:
        yield Remark(
            f"The levels lie further from the curve than their replicates explain (lack of fit, "
            f"{p_text(evidence.lack_of_fit_p)}; bias up to {evidence.lack_of_fit_bias:.2g} %). "
            "Repeated injections counted as independent also cause this."
        )
    if evidence.rse_percent > POOR_PERCENT and not curve.method.standard_addition:
        yield Remark(
            f"The standards read back poorly (%RSE {evidence.rse_percent:.3g}), whatever R² "
            f"({evidence.r_squared:.4f}) suggests. Check the weight, the shape and the range."
        )
    if curve.method.weights == "none" and evidence.variance_p < _VARIANCE_ALPHA:
        yield Remark(
            f"The top level scatters more than the bottom (F = {evidence.variance_f:.3g}, "
            f"{p_text(evidence.variance_p)}), so unweighted intervals are too narrow at the top."
        )
    if evidence.chi_square_p < _LACK_OF_FIT_ALPHA:
        yield Remark(
            f"The scatter is more than the stated SDs allow (χ² = {evidence.residual_ss:.3g}, "
            f"{p_text(evidence.chi_square_p)}), so intervals are too narrow."
        )
    for point in np.flatnonzero(evidence.outlier_p < _OUTLIER_ALPHA)[:3]:
        yield Remark(
            f"{curve.names[point]} may be an outlier (deleted residual "
            f"{evidence.deleted_residuals[point]:.3g}, {p_text(evidence.outlier_p[point])}). "
            "It was kept: exclude it only with a reason."
        )


def _on_design(curve: Curve) -> Iterator[Remark]:
    if curve.degree is None:
        return
    x = curve.x[curve.used]
    levels = np.unique(x[x > 0])
    if levels.size >= 4 and not curve.method.log_x and (levels[1:] >= 1.8 * levels[:-1]).all():
        leverage = curve.evidence.leverage[curve.used]
        shares = {end: leverage[x == levels[at]].sum() for end, at in (("lowest", 0), ("top", -1))}
        end = "lowest" if shares["lowest"] > shares["top"] + 1e-9 else "top"
        yield Remark(
            "The levels look like a serial dilution: errors carry from one step to the next, and "
            f"the {end} level's leverage is {shares[end]:.2f} (at 1 it would set the curve there "
            "alone).",
            doubt=False,
        )
    critical = curve.detection[0]
    if curve.weights == "none" and not curve.exact and 0 < 10 * critical < x.max():
        yield Remark(
            f"The top standard is {x.max() / critical:.0f} times the critical value. Limits are "
            "more trustworthy from standards that reach to about ten times it.",
            doubt=False,
        )
    elif np.isnan(critical) and curve.df > 0 and curve.weights.startswith("1/"):
        yield Remark(
            f"The weight {curve.weights} says nothing of the noise at zero, so there is no LOD or "
            "LOQ. Add two or more blanks, or use the two-component weight.",
            doubt=False,
        )


def remarks(curve: Curve) -> list[Remark]:
    return [*cautions(curve), *_on_fit(curve), *_on_design(curve)]
