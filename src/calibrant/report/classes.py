"""The tables and charts of predicted classes, for any task that tests them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from calibrant.crossval.class_statistics import ClassValidation, Proportion
from calibrant.frozen import Indices
from calibrant.report.chart import GREY, PALETTE, Chart, Layer, Line
from calibrant.report.page import Block, Facts, ReportTable
from calibrant.wording import percent

MOST_CONFUSED = 12
_MOST_IN_A_VERDICT = 8


def with_interval(share: Proportion) -> str:
    """Return "96 % (91.2-98.7)"."""
    if math.isnan(share.value):
        return "–"
    value, lower, upper = (round(100 * each, 1) for each in (share.value, share.lower, share.upper))
    return f"{value:g} % ({lower:g}-{upper:g})"


def _weakest(found: ClassValidation, most: int) -> list[int]:
    """Return the classes that are missed most, in the order of their names."""
    missed = np.argsort([each.value for each in found.sensitivities], kind="stable")
    return sorted(missed[:most].tolist())


def _area(found: ClassValidation, code: int) -> float:
    return curve[2] if (curve := found.roc(code)) else math.nan


def _samples(found: ClassValidation, code: int) -> int:
    return np.unique(found.samples[found.classes == code]).size


def class_table(found: ClassValidation, most: int = _MOST_IN_A_VERDICT) -> ReportTable:
    rows = [
        [
            found.names[code],
            _samples(found, code),
            with_interval(found.sensitivities[code]),
            with_interval(found.specificities[code]),
            _area(found, code),
        ]
        for code in _weakest(found, most)
    ]
    caption = f"The {most} classes that are missed most." * (most < len(found.names))
    header = ["Class", "Samples", "Sensitivity", "Specificity", "ROC area"]
    return ReportTable(header, rows, caption=caption)


def confusion_table(
    confusion: Indices, names: Sequence[str], codes: Sequence[int], first: str, caption: str
) -> ReportTable:
    """Return the rows and columns of the classes `codes`; any others share one last column."""
    counts = confusion[list(codes)]
    header, cells = [first, *(names[code] for code in codes)], counts[:, codes]
    if len(codes) < len(names):
        header, cells = [*header, "Others"], np.c_[cells, counts.sum(axis=1) - cells.sum(axis=1)]
        caption += " Those most at risk are shown; summary.json has all."
    rows = [[names[code], *row] for code, row in zip(codes, cells.tolist(), strict=True)]
    return ReportTable(header, rows, caption=f"Confusion matrix. {caption}")


def _confusion(found: ClassValidation) -> ReportTable:
    caption = "Columns give the predicted class, and cells count spectra."
    codes = _weakest(found, MOST_CONFUSED)
    return confusion_table(found.confusion, found.names, codes, "True class", caption)


def _roc_chart(found: ClassValidation) -> Chart:
    layers: list[Layer] = [Line([0, 1], [0, 1], dashed=True, colour=GREY)]
    for code, colour in zip(_weakest(found, len(PALETTE) - 1), PALETTE, strict=False):
        if curve := found.roc(code):
            layers.append(Line(curve[0], curve[1], label=found.names[code], colour=colour))
    caption = "Each class against the rest, as the probability needed for it falls."
    return Chart("ROC", "1 - specificity", "Sensitivity", layers, caption=caption)


def _reliability(found: ClassValidation) -> ReportTable:
    rows = [[percent(mean), n, with_interval(right)] for mean, n, right in found.reliability()]
    caption = "Calibrated probabilities agree with the share of predictions that are right."
    return ReportTable(["Stated probability", "Spectra", "Right"], rows, caption=caption)


def _mistakes(found: ClassValidation, ids: Sequence[str]) -> list[Block]:
    stated, wrong = found.probabilities.max(axis=1), np.flatnonzero(~found.right)
    rows = [
        [ids[row], found.names[found.classes[row]], found.names[found.predicted[row]], stated[row]]
        for row in wrong[np.argsort(-stated[wrong], kind="stable")].tolist()
    ]
    caption = "Spectra with a wrong prediction, the surest first. Check the labels of these."
    header = ["Sample", "Label", "Predicted", "Probability"]
    return [ReportTable(header, rows, caption=caption)] if rows else []


def class_blocks(found: ClassValidation, ids: Sequence[str]) -> list[Block]:
    """Return all the evidence. `ids` go with its rows."""
    facts = [
        ("Accuracy", with_interval(found.accuracy)),
        ("Mean sensitivity", percent(found.balanced_accuracy)),
        ("Commonest class", percent(found.commonest_share)),
        ("Brier score", found.brier),
    ]
    return [
        Facts(facts),
        "Sensitivity is the share of a class's spectra that are predicted as it. Specificity is "
        "the share of the other spectra that are not. The 95 % intervals count samples, not scans.",
        class_table(found, len(found.names)),
        _confusion(found),
        _roc_chart(found),
        _reliability(found),
        *_mistakes(found, ids),
    ]


def class_summary(found: ClassValidation) -> dict[str, Any]:
    """Return the figures for summary.json."""
    by_class = {
        name: {
            "samples": _samples(found, code),
            "sensitivity": found.sensitivities[code].summary(),
            "specificity": found.specificities[code].summary(),
            "roc_area": _area(found, code),
        }
        for code, name in enumerate(found.names)
    }
    return {
        "samples": np.unique(found.samples).size,
        "spectra": found.classes.size,
        "accuracy": found.accuracy.value,
        "accuracy_lower": found.accuracy.lower,
        "accuracy_upper": found.accuracy.upper,
        "balanced_accuracy": found.balanced_accuracy,
        "brier": found.brier,
        "classes": by_class,
        "confusion": found.confusion,
    }
