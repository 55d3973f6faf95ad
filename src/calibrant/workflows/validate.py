"""`calibrant.validate`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from calibrant.errors import DataError, counted, listing, naming, warn
from calibrant.io.read import SpectraLike, as_spectra
from calibrant.maintenance.audit import MOST_LEVELS, Audit, audit
from calibrant.models.calibration import Calibration, sensitivities
from calibrant.progress import track
from calibrant.spectra import Spectra, folded
from calibrant.validation.folds import fingerprints
from calibrant.validation.trial import FEWEST_SAMPLES, Trial
from calibrant.validation.verdicts import OVERALL_RATE
from calibrant.wording import samples_at
from calibrant.workflows.arguments import ModelLike, as_model, as_names
from calibrant.workflows.model import Model
from calibrant.workflows.validate_results import ValidationResult


def _distinct(names: Sequence[str]) -> list[str]:
    return [
        name if names.count(name) == 1 else f"{name} ({names[: place + 1].count(name)})"
        for place, name in enumerate(names)
    ]


def _model_names(models: Sequence[ModelLike]) -> list[str]:
    """Name files by as much of their paths as tells them apart: most are called model.json."""
    paths = [Path("model" if isinstance(model, Model) else model) for model in models]
    depth = 2 if any(path.stem == "model" for path in paths) else 1
    while len({path.parts[-depth:] for path in paths}) < len(set(paths)):
        depth += 1
    return _distinct([Path(*path.parts[-depth:]).as_posix() for path in paths])


def _models(given: Any) -> dict[str, Model]:
    if isinstance(given, Mapping):
        models = {str(name): as_model(model) for name, model in given.items()}
    else:
        listed = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        opened = list(map(as_model, listed))
        models = dict(zip(_model_names(listed), opened, strict=True))
    if not models:
        raise DataError("Give a model to validate: a model file, or the .model of a build.")
    return models


def _sets(data: Any, by: str | None) -> dict[str, Spectra]:
    if isinstance(data, Mapping):
        sets = {str(name): as_spectra(each) for name, each in data.items()}
    else:
        several = isinstance(data, list | tuple) and all(isinstance(d, Spectra) for d in data)
        read = list(data) if several else [as_spectra(data)]
        names = _distinct([spectra.name if spectra.sources else "the data" for spectra in read])
        sets = dict(zip(names, read, strict=True))
    if not sets:
        raise DataError("Give at least one set of spectra to validate on.")
    if by is None:
        return sets
    parts = {}
    for name, spectra in sets.items():
        labels = np.array(spectra.label(by))
        levels = dict.fromkeys(labels.tolist())
        if len(levels) > MOST_LEVELS:
            raise DataError(
                f"{spectra.name}: '{by}' has {len(levels)} different values, too many to compare. "
                f"Name a column with at most {MOST_LEVELS}, such as the instrument."
            )
        for level in levels:
            part = f"{by} {level or 'not given'}"
            parts[part if len(sets) == 1 else f"{name}, {part}"] = spectra.take(labels == level)
    return parts


def _with_reference(spectra: Spectra, reference: ArrayLike | str, target: str) -> Spectra:
    try:
        values = spectra.reference(reference) if isinstance(reference, str) else reference
        column = np.array(values, dtype=float).ravel()
    except DataError:
        raise
    except (TypeError, ValueError) as error:
        raise DataError(f"The reference values must be numbers: {error}.") from error
    if np.isinf(column).any():
        raise DataError(f"Reference value {np.isinf(column).argmax() + 1} is infinite. Correct it.")
    replaced = {folded(target), folded(reference) if isinstance(reference, str) else ""}
    others = {n: c for n, c in spectra.references.items() if folded(n) not in replaced}
    labels = {n: c for n, c in spectra.labels.items() if folded(n) not in replaced}
    return replace(spectra, references={**others, target: column}, labels=labels)


def _targets(name: str, spectra: Spectra, wanted: Sequence[str]) -> list[str]:
    """Return the targets for which a set has reference values."""
    present = set(map(folded, spectra.columns))
    found = [t for t in wanted if folded(t) in present and not np.isnan(spectra.reference(t)).all()]
    if not found:
        raise DataError(
            f"{name} has no reference values for {listing(wanted)}. Its columns are: "
            f"{listing(spectra.columns, 20) or 'none'}. Name the column with --reference-column, "
            "or join a table of values with --references."
        )
    if lacking := [target for target in wanted if target not in found]:
        warn(
            f"{name} has no reference values for {listing(lacking)}, which is not validated on it."
        )
    return found


def _trials(
    name: str,
    model: Model,
    chosen: Sequence[Calibration],
    sets: Mapping[str, Audit],
    resample: bool,
) -> Iterator[Trial]:
    work = [
        (set_name, calibration)
        for set_name, design in sets.items()
        for calibration in chosen
        if folded(calibration.target) in map(folded, design.spreads)
    ]
    slopes = {each.target: sensitivities(each.gradient(model.axis)) for each in chosen}
    for set_name, design in sets.items():
        spectra, groups = design.spectra, design.samples
        values = model.values_of(spectra, resample)
        digests = fingerprints(values)
        for calibration in (each for owner, each in work if owner == set_name):
            reference = spectra.reference(calibration.target)
            if (count := np.unique(groups[~np.isnan(reference)]).size) < FEWEST_SAMPLES:
                raise DataError(
                    f"{set_name} has {calibration.target} for only {counted(count, 'sample')} "
                    f"({samples_at(spectra.ids, ~np.isnan(reference))}). A validation needs "
                    f"at least {FEWEST_SAMPLES}, and should have 20 or more."
                )
            with naming(spectra.name, spectra.ids):
                estimate = calibration.predict(values, model.axis)
            had = set(calibration.fingerprints)
            yield Trial(
                model=name,
                set_name=set_name,
                calibration=calibration,
                sensitivities=slopes[calibration.target],
                ids=spectra.ids,
                reference=reference,
                estimate=estimate,
                groups=groups,
                overlap=np.isin(groups, groups[[digest in had for digest in digests]]),
                rate=OVERALL_RATE / len(work),
            )


def validate(
    models: "ModelLike | Sequence[ModelLike] | Mapping[str, ModelLike]",
    data: SpectraLike | Sequence[Spectra] | Mapping[str, SpectraLike],
    reference: ArrayLike | str | None = None,
    *,
    target: str | Sequence[str] = (),
    group: str | None = None,
    by: str | None = None,
    factors: str | Sequence[str] = (),
    resample: bool = False,
) -> ValidationResult:
    """Test one or several models on one or several sets of samples that they have not seen.

    Exact copies of calibration spectra are left out. New scans of calibration samples are seldom
    recognised, and make a model look better than it is.

    Parameters
    ----------
    models, data
        Give a mapping from names for several. A list of files is one set.
    reference
        The values for a single target, or their column, if it is not named after the target.
    target
        Which of the models' targets to test; by default all that have reference values.
    group
        A column whose rows are replicates of one sample, as rows with one id always are.
    by
        A column, such as the instrument, by which to split the data into sets and compare them.
    factors
        Columns, such as the operator, whose coverage is audited.
    """
    loaded, sets = _models(models), _sets(data, by)
    asked = as_names(target)
    offered = {folded(name): name for model in loaded.values() for name in model.targets}
    if unknown := [name for name in asked if folded(name) not in offered]:
        raise DataError(f"No model predicts {listing(unknown)}. Use {listing(offered.values())}.")
    wanted = [name for key, name in offered.items() if not asked or key in map(folded, asked)]
    if reference is not None:
        if len(wanted) > 1 or (len(sets) > 1 and not isinstance(reference, str)):
            raise DataError(
                "One column of reference values serves one target and one set. Choose one with "
                "--target, or name each column after its target."
            )
        sets = {name: _with_reference(each, reference, wanted[0]) for name, each in sets.items()}
    named = as_names(factors)
    audits = {
        name: audit(spectra, _targets(name, spectra, wanted), group=group, factors=named)
        for name, spectra in sets.items()
    }
    trials: list[Trial] = []
    for name, model in track(loaded.items(), "Validating"):
        chosen = [model[own] for own in model.targets if folded(own) in map(folded, wanted)]
        if not (own_trials := list(_trials(name, model, chosen, audits, resample))):
            raise DataError(
                f"{name} predicts {listing(model.targets)}, which is not among the targets being "
                "validated. Leave the model out, or add its reference values."
            )
        trials += own_trials
    settings = [(f"Checksum of {name}", model.fingerprint) for name, model in loaded.items()]
    settings += [(label, value) for label, value in (("Group", group), ("Sets by", by)) if value]
    return ValidationResult(trials=tuple(trials), audits=audits, settings=tuple(settings))
