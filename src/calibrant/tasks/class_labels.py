"""Columns of class labels: telling them from numbers, and testing a model against them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calibrant.crossval.class_statistics import ClassValidation
from calibrant.crossval.folds import link
from calibrant.crossval.samples import named_samples
from calibrant.errors import DataError, counted, listing, naming, warn
from calibrant.frozen import Mask
from calibrant.io.account import Account, spelled_as
from calibrant.io.cells import is_missing
from calibrant.models.classification import Classification
from calibrant.models.copies import spectrum_keys
from calibrant.spectra import UNMEASURED, Spectra, folded
from calibrant.tasks.reference_columns import REFERENCE

_QUANTITY = re.compile(r"(?:ca\.?|[<>~≈≤≥])? ?[-+−]?[.,]?\d[\d., ]*(?:e[-+]?\d+)? ?\D{0,8}", re.I)
"""A number, perhaps with a unit or a remark."""


def _is_unlabelled(cell: str) -> bool:
    # "none" is a usual class, as of adulterant or defect, and "Na" is sodium.
    missing = is_missing(cell) or cell.strip() in ("#N/A", "?")
    return missing and folded(cell) != "none" and cell.strip() != "Na"


def holds_labels(cells: Sequence[str]) -> bool:
    """Say whether cells name classes, and are not numbers with some text among them."""
    filled = Counter(c for c in cells if not (_is_unlabelled(c) or UNMEASURED.fullmatch(c)))
    words = [cell for cell in filled if not _QUANTITY.fullmatch(cell.strip())]
    mostly = 2 * sum(filled[word] for word in words) > filled.total()
    return mostly and 2 * len(words) > len(filled)


def label_keys(labels: Iterable[str]) -> dict[str, str]:
    """Return what each label shares with its other spellings, or "" if it stands for no label.

    "Good " is "good", and "2.0" is "2". A dash is a label only where a plus sign is one.
    """
    keys = {
        label: "" if _is_unlabelled(label) else re.sub(r"^(-?\d+)[.,]0+$", r"\1", folded(label))
        for label in set(labels)
    }
    if any(set(key) == {"+"} for key in keys.values()):
        keys |= {label: "-" for label in keys if label.strip() in ("-", "–", "—", "−")}
    return keys


def with_labels(spectra: Spectra, target: str, cells: Sequence[str]) -> Spectra:
    """Return the spectra with these labels in the place of any column `target`."""
    numbers = {name: column for name, column in spectra.references.items() if name != target}
    return replace(spectra, labels={**spectra.labels, target: tuple(cells)}, references=numbers)


def label_column(spectra: Spectra, account: Account, target: str) -> str:
    """Return the heading of a model's true classes: as the user named it, or as its target."""
    named = account.heading(target) or account.heading(REFERENCE)
    free = [h for h in account.unclaimed(harmless=True) if h in spectra.columns]
    found = [named] if named else spelled_as(target, free)
    if len(found) != 1:
        raise DataError(
            f"{spectra.name} has no one column with the true classes of {target}. Its "
            f"columns are: {listing(spectra.columns, 20) or 'none'}. Name it with "
            f"`columns={ {target: 'HEADING'}!r}`."
        )
    return found[0]


@dataclass(frozen=True, kw_only=True, eq=False)
class ClassTest:
    """A model's predictions of the labelled spectra that it has not seen."""

    found: ClassValidation
    ids: tuple[str, ...]
    flagged: Mask
    """Unlike the calibration's spectra. Both go with the rows of `found`."""
    copies: int
    strangers: dict[str, tuple[int, int]]
    """For each label that the model lacks: its spectra, and those that have a flag."""


def tested_classes(
    model: Classification, spectra: Spectra, column: str, group: str | None
) -> ClassTest:
    """Predict spectra that lie on the model's axis, and compare with the labels in `column`."""
    cells = spectra.label(column)
    key_of = label_keys([*cells, *model.names])
    keys, places = [key_of[c] for c in cells], {key_of[n]: i for i, n in enumerate(model.names)}
    classes = np.array([places.get(key, -1) for key in keys])
    with naming(spectra.name, spectra.ids):
        estimate = model.predict(spectra.values, spectra.axis)
    samples = named_samples(spectra, (), None, link(len(keys), [[k or " " for k in keys]])).numbers
    groups = link(len(keys), [samples, spectra.label(group) if group else ()])
    seen = np.isin(samples, samples[model.copies.holds(spectrum_keys(spectra.values))])
    if not (rows := np.flatnonzero((classes >= 0) & ~seen)).size:
        cause = f"none of its labels in '{column}' is one of {listing(model.names)}"
        cause = "its spectra are those of the calibration" if (classes >= 0).any() else cause
        raise DataError(f"{spectra.name} cannot test the model: {cause}. Give other samples.")
    if missing := keys.count(""):
        warn(f"{spectra.name}: {counted(missing, 'spectrum has', 'spectra have')} no label.")
    strangers: dict[str, tuple[int, int]] = {}
    for cell, key, flags in zip(cells, keys, estimate.flags, strict=True):
        if key and key not in places:
            count, flagged = strangers.get(cell, (0, 0))
            strangers[cell] = count + 1, flagged + bool(flags)
    found = ClassValidation(
        names=model.names,
        classes=classes[rows],
        probabilities=estimate.probabilities[rows],
        samples=samples[rows],
        groups=groups[rows],
    )
    return ClassTest(
        found=found,
        ids=tuple(spectra.ids[row] for row in rows.tolist()),
        flagged=estimate.flag_bits[rows] != 0,
        copies=int(seen.sum()),
        strangers=strangers,
    )
