"""Which columns hold the reference values of a model's targets, and in what unit."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from calibrant.errors import DataError, listing, naming
from calibrant.frozen import Array
from calibrant.io.account import NOT_USED, Account, spelled_as
from calibrant.io.cells import is_missing
from calibrant.io.units import split_unit, unit_factor
from calibrant.io.words import means, tokens, words_of
from calibrant.models.calibration import Calibration
from calibrant.spectra import Spectra, folded, with_columns
from calibrant.tasks.model import Model, ModelLike, as_model

REFERENCE = "reference"

_QUALIFIERS = {"reference", "laboratory", "value", "content", "concentration", "actual", "method"}
"""Words that leave "protein" what it is. "Predicted" and "dry" do not."""
_SAYS_REFERENCE = {"reference", "laboratory", "actual"}
_FEWEST_VALUES = 3
_FAR = 5
"""References this many times beyond the calibration's range are likely in another unit."""


def _subject(heading: str) -> list[str]:
    """Return what a heading says was measured."""
    words = tokens(split_unit(heading)[0])
    return sorted(word for word in words if not (words_of(word) or {word}) <= _QUALIFIERS)


def _headed_as(target: str, spectra: Spectra, account: Account, only: bool) -> list[str]:
    """Return the columns that hold a target; several only if each is from another file."""
    if named := account.heading(target) or (only and account.heading(REFERENCE)):
        return [named]
    free = [h for h in account.unclaimed(harmless=True) if h in spectra.columns]
    found = [h for h in free if _subject(h) == _subject(target) != []] or spelled_as(target, free)
    if not found and only:
        found = [h for h in account.saying(REFERENCE) if _follows_decimals(spectra, h)]
    if len(found) < 2 or np.sum([_filled(spectra, h) for h in found], axis=0).max() < 2:
        return found
    best = [h for h in found if folded(h) == folded(target)]
    # Beside "Protein lab", a plain "Protein" is often what the instrument predicted.
    surer = any(words_of(h) & _SAYS_REFERENCE for h in found if h not in best)
    if len(best) != 1 or surer:
        raise account.rivals(found, target)
    return best


def _filled(spectra: Spectra, heading: str) -> list[bool]:
    return [not is_missing(cell) for cell in spectra.label(heading)]


def _follows_decimals(spectra: Spectra, heading: str) -> bool:
    """Tell measurements from a "Reference" or a "Lab" that is a code."""
    return bool(np.any(spectra.references.get(heading, np.zeros(1)) % 1 > 0))


def _factor(account: Account, heading: str, target: str, unit: str | None) -> float:
    if not (unit and (stated := account.units.get(heading))):
        return 1.0
    if (factor := unit_factor(stated, unit)) is None:
        raise DataError(
            f"{account.where}: column '{heading}' is in {stated}, but the model gives {target} in "
            f"{unit}, and one cannot be converted to the other. Give the values in {unit}, and "
            f"head them so; or leave the column out with `ignore={heading!r}`."
        )
    return factor


def with_references(
    spectra: Spectra, account: Account, units: Mapping[str, str | None]
) -> tuple[Spectra, Account]:
    """Return spectra whose reference columns have the names and the `units` of the targets."""
    if account.heading(REFERENCE) and len(units) > 1:
        raise DataError(
            f"There are several targets ({listing(units)}). Say whose reference values these are, "
            f"as in `columns={ {next(iter(units)): account.heading(REFERENCE)}!r}`."
        )
    found, read = {}, account
    # A column that is headed as one target is not offered to another.
    for target in sorted(units, key=lambda name: not spectra.has_column(name)):
        found[target] = _headed_as(target, spectra, read, only=len(units) == 1)
        read = read.using(f"{REFERENCE} of {target}", *found[target])
    labels, references = {}, {}
    for target, headings in found.items():
        unit = units[target] or split_unit(target)[1]
        factors = [_factor(account, heading, target, unit) for heading in headings]
        if headings:
            columns = [spectra.reference(h) * f for h, f in zip(headings, factors, strict=True)]
            references[target] = np.fmax.reduce(columns)
        if factors == [1.0] and headings[0] in spectra.labels:
            labels[target] = spectra.labels[headings[0]]
        for heading in (h for h, factor in zip(headings, factors, strict=True) if factor != 1):
            read = read.using(f"{REFERENCE} of {target}, converted to {unit}", heading)
    gone = {h for h in spectra.columns if folded(h) in map(folded, units)}.union(*found.values())
    labels = {h: cells for h, cells in spectra.labels.items() if h not in gone} | labels
    references = {h: y for h, y in spectra.references.items() if h not in gone} | references
    return with_columns(spectra, references, labels), read


def _numbers(spectra: Spectra, heading: str) -> Array:
    """Return a column's numbers, also where a few cells hold text such as "n.d."."""
    if heading in spectra.references:
        return spectra.references[heading]
    texts = (cell.replace(",", ".") for cell in spectra.label(heading))
    return np.array([float(t) if t.replace(".", "", 1).isdecimal() else np.nan for t in texts])


def _agrees(column: Array, predicted: Array, calibration: Calibration) -> bool:
    """Say whether a column is near the predictions, or near a power of ten times them."""
    known = np.isfinite(column + predicted)
    column, predicted, figures = column[known], predicted[known], calibration.figures
    if column.size < _FEWEST_VALUES or not np.ptp(column):
        return False
    span, spread = figures.highest - figures.lowest, float(np.std(predicted))
    if np.std(column - predicted) <= max(min(3 * figures.expected_rmsep, span / 6), 0.7 * spread):
        return bool(abs(np.median(column - predicted)) < span)
    if (sizes := np.abs([column, predicted]).mean(axis=1)).all():
        errors = column * 10 ** np.round(np.log10(sizes[1] / sizes[0])) - predicted
        return bool(np.std(errors) <= 0.7 * spread and abs(np.median(errors)) < span)
    return False


def _stop_on_lookalike(
    spectra: Spectra, account: Account, calibration: Calibration, model: Model, resample: bool
) -> None:
    """Stop if a target has no reference values, though an unclaimed column may hold them."""
    target = calibration.target
    others = model.content.other_columns
    free = [h for h in account.unclaimed() if h in spectra.columns and not spelled_as(h, others)]
    columns = {heading: _numbers(spectra, heading) for heading in free}
    columns = {h: column for h, column in columns.items() if np.isfinite(column).any()}
    if not columns:
        return
    with naming(spectra.name, spectra.ids):
        predicted = calibration.measure(model.values_of(spectra, resample), model.axis)[0]
    for heading, column in columns.items():
        if "calculated" in words_of(heading):
            continue
        named = set(_subject(heading)) >= set(_subject(target)) != set()
        if named or (means(heading, REFERENCE) and _follows_decimals(spectra, heading)):
            raise account.stop(heading, f"is headed like the reference values of {target}", target)
        if _agrees(column, predicted, calibration):
            looks = f"follows the predicted {target}, as its reference values would"
            raise account.stop(heading, looks, target)


def _stop_on_other_scale(values: Array, account: Account, calibration: Calibration) -> None:
    """Stop if values that were matched by their words seem to be in another unit."""
    target, figures = calibration.target, calibration.figures
    heading = account.heading(f"{REFERENCE} of {target}")
    if not heading or heading in account.named or folded(heading) == folded(target):
        return
    if calibration.unit and heading in account.units:
        return
    middle = float(np.nanmedian(values))
    if middle > _FAR * figures.highest > 0 or 0 < _FAR * middle < figures.lowest:
        looks = (
            f"is headed as {target}, with values near {middle:.3g} where the calibration has "
            f"{figures.lowest:.3g} to {figures.highest:.3g}, as if in another unit"
        )
        raise account.using(NOT_USED, heading).stop(heading, looks, target)


def _stop_on_own_predictions(
    spectra: Spectra, account: Account, calibration: Calibration, model: Model, resample: bool
) -> None:
    """Stop if the references are this model's predictions, and another column is close to them."""
    target = calibration.target
    heading, values = account.heading(f"{REFERENCE} of {target}"), spectra.reference(target)
    free = [h for h in account.unclaimed() if h in spectra.references]
    close = [h for h in free if _agrees(spectra.references[h], values, calibration)]
    if not heading or heading in account.named or not close:
        return
    with naming(spectra.name, spectra.ids):
        predicted = calibration.measure(model.values_of(spectra, resample), model.axis)[0]
    if np.nanstd(values - predicted) < 0.1 * calibration.figures.expected_rmsep:
        looks = f"may hold the reference values, since '{heading}' repeats the model's predictions"
        raise account.stop(close[0], looks, target)


def meanings_for(models: Sequence[Model]) -> list[str]:
    """Return what a user may call a column of reference values."""
    return list(dict.fromkeys([*(name for each in models for name in each.targets), REFERENCE]))


def with_references_of(
    models: Sequence[Model],
    spectra: Spectra,
    account: Account,
    resample: bool,
    targets: Collection[str] = (),
) -> tuple[Spectra, Account]:
    """Find the reference values of the models' `targets`, by default all, or stop in doubt."""
    wanted: dict[str, tuple[Model, Calibration]] = {}
    for model in models:
        for each in model.content.calibrations:
            if not targets or folded(each.target) in map(folded, targets):
                first = wanted.setdefault(folded(each.target), (model, each))[1]
                if first.unit and each.unit and unit_factor(first.unit, each.unit) != 1:
                    raise DataError(
                        f"One model gives {each.target} in {first.unit}, and another in "
                        f"{each.unit}. Use them one at a time."
                    )
    units = {each.target: each.unit for _, each in wanted.values()}
    spectra, account = with_references(spectra, account, units)
    for model, each in wanted.values():
        if np.isfinite(values := spectra.reference_if_any(each.target)).any():
            _stop_on_other_scale(values, account, each)
            _stop_on_own_predictions(spectra, account, each, model, resample)
        else:
            _stop_on_lookalike(spectra, account, each, model, resample)
    return spectra, account


def with_headed_references(
    spectra: Spectra, account: Account, *models: ModelLike | None
) -> Account:
    """Add the reference values that headings alone show, without predicting anything."""
    calibrations = (c for m in models if m for c in as_model(m, classes=True).content.calibrations)
    return with_references(spectra, account, {c.target: c.unit for c in calibrations})[1]
