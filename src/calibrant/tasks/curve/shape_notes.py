"""What a chemist should know about a sigmoid, a hook, a qPCR curve or a response factor."""

from collections.abc import Iterator

import numpy as np

from calibrant.errors import counted, listing
from calibrant.tasks.curve.curve import Curve
from calibrant.tasks.curve.evidence import WORKING_CV_PERCENT
from calibrant.tasks.curve.shapes.response_factor import AGREEMENT_PERCENT

_EFFICIENT = 90, 110
_REACHED = 0.8
"""A plateau counts as measured where a standard has come this share of the way to it."""

Finding = tuple[str, bool]
"""A sentence, and whether it is a doubt."""


def _hook(curve: Curve) -> Iterator[Finding]:
    if np.count_nonzero(hooked := curve.hooked):
        fitted = "are fitted all the same" if curve.used[hooked].any() else "were left out"
        levels = listing([f"{x:g}" for x in np.unique(curve.x[hooked])], 4)
        text = (
            f"The response turns back above {curve.x[~hooked].max():g} (a hook), and the standards "
            f"at {levels} {fitted}. A strong sample can give the same response as a weak one: "
            "measure the samples again at a second dilution."
        )
        yield text, True


def _sigmoid(curve: Curve) -> Iterator[Finding]:
    low, high = (curve.figures[f"working_range_{end}"] for end in ("low", "high"))
    limit = f"a CV of at most {WORKING_CV_PERCENT} %"
    if low > 0:
        yield f"The working range, where a result has {limit}, is {low:.3g} to {high:.4g}.", False
    elif curve.df > 0:
        yield f"There is no working range: at no concentration has a result {limit}.", True
    if curve.shape == "5pl" and "g" not in curve.fitted_letters:
        yield "The standards cannot show the curve's asymmetry, so g was held at 1.", True
    a, d = curve.parameters["a"], curve.parameters["d"]
    share = (curve.predict(curve.x[curve.used]) - a) / (d - a)
    for letter, reached in (("a", 1 - share.min()), ("d", share.max())):
        if reached < _REACHED and letter in curve.fitted_letters:
            text = (
                f"The standards do not reach the asymptote {letter}, so it and the EC50 are "
                "poorly known. Results between the standards do not depend on that."
            )
            yield text, False


def _qpcr(curve: Curve) -> Iterator[Finding]:
    efficiency, (least, most) = curve.figures["efficiency_percent"], _EFFICIENT
    if not least <= efficiency <= most:
        text = f"The efficiency is {efficiency:.1f} %, outside the usual {least} to {most} %."
        yield f"{text} Check the dilutions, and look for inhibition.", True


def _response_factor(curve: Curve) -> Iterator[Finding]:
    rules, x = curve.method.rules, curve.x[curve.used]
    rsd, factors = curve.evidence.response_factor_rsd, curve.y[curve.used] / x
    if curve.n > 1:
        text = f"The response factors of {counted(curve.n, 'injection')} have an RSD of {rsd:.2g} %"
        high = curve.one_level and rsd > AGREEMENT_PERCENT and not (rules and rules.rse_percent)
        yield text + f", which is above {AGREEMENT_PERCENT} %" * bool(high) + ".", bool(high)
    if curve.one_level and curve.levels > 1:
        means = [factors[x == level].mean() for level in np.unique(x)]
        apart = 100 * np.ptp(means) / abs(np.mean(means))
        text = f"The response factors of the {curve.levels} weighings differ by {apart:.2g} %"
        high = bool(apart > AGREEMENT_PERCENT)
        yield text + f", which is above {AGREEMENT_PERCENT} %: check them" * high + ".", high


def findings(curve: Curve) -> Iterator[Finding]:
    yield from _hook(curve)
    if curve.has_plateaus:
        yield from _sigmoid(curve)
    elif curve.shape == "qpcr":
        yield from _qpcr(curve)
    elif curve.shape == "response-factor":
        yield from _response_factor(curve)
