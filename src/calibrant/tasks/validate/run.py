"""`calibrant.validate`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.audit.design import Audit, audit
from calibrant.crossval.replicates import group_count, in_groups_of
from calibrant.crossval.samples import REPLICATES
from calibrant.errors import DataError, counted, listing, naming, warn
from calibrant.frozen import Array
from calibrant.io.arguments import as_names
from calibrant.io.bounds import with_broken_bounds
from calibrant.io.read import as_spectra
from calibrant.models.calibration import sensitivities
from calibrant.options import takes
from calibrant.progress import track
from calibrant.spectra import Spectra, folded
from calibrant.tasks.columns import also_using, headings_of, with_headings
from calibrant.tasks.model import Model, ModelLike, as_model
from calibrant.tasks.validate.checks import OVERALL_RATE
from calibrant.tasks.validate.classes import ClassValidationResult, validate_classes
from calibrant.tasks.validate.columns import COLUMN_OPTIONS, accounted_sets, parted
from calibrant.tasks.validate.options import ValidateOptions
from calibrant.tasks.validate.own_limits import own_limits
from calibrant.tasks.validate.result import ValidationResult
from calibrant.tasks.validate.trial import FEWEST_SAMPLES, ValidationTrial
from calibrant.wording import samples_at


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
        models = {str(name): as_model(model, classes=True) for name, model in given.items()}
    else:
        listed = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        opened = [as_model(model, classes=True) for model in listed]
        models = dict(zip(_model_names(listed), opened, strict=True))
    if not models:
        raise DataError("Give a model to validate: a model file, or the .model of a build.")
    return models


def _sets(data: Any) -> dict[str, Spectra]:
    if isinstance(data, Mapping):
        sets = {str(name): as_spectra(each) for name, each in data.items()}
    else:
        several = isinstance(data, list | tuple) and all(isinstance(d, Spectra) for d in data)
        read = list(data) if several else [as_spectra(data)]
        names = _distinct([spectra.name if spectra.sources else "the data" for spectra in read])
        sets = dict(zip(names, read, strict=True))
    if not sets:
        raise DataError("Give at least one set of spectra to validate on.")
    return sets


def _wanted(models: Iterable[Model], asked: Sequence[str]) -> list[str]:
    """Return the targets to test, as the models spell them."""
    offered = {folded(name): name for model in models for name in model.targets}
    if unknown := [name for name in asked if folded(name) not in offered]:
        raise DataError(f"No model predicts {listing(unknown)}. Use {listing(offered.values())}.")
    return [name for key, name in offered.items() if not asked or key in map(folded, asked)]


def _targets(name: str, spectra: Spectra, wanted: Sequence[str]) -> list[str]:
    """Return the targets for which a set has reference values."""
    found = [target for target in wanted if not np.isnan(spectra.reference_if_any(target)).all()]
    if not found:
        raise DataError(
            f"{name} has no reference values for {listing(wanted)}. Its columns are: "
            f"{listing(spectra.columns, 20) or 'none'}. Name the column with `reference`, "
            "or read the spectra with `references`, a table of the values."
        )
    if lacking := [target for target in wanted if target not in found]:
        warn(
            f"{name} has no reference values for {listing(lacking)}, which is not validated on it."
        )
    return found


def _remembered(models: Iterable[Model], spectra: Spectra) -> str | None:
    """Return the column that named the samples when one of the models was built."""
    return next(filter(None, (model.sample_column(spectra) for model in models)), None)


def _sample_references(set_name: str, design: Audit, target: str) -> Array:
    """Return a target's reference values, or refuse too few."""
    reference = design.spectra.reference(target)
    if (count := group_count(design.samples[known := ~np.isnan(reference)])) < FEWEST_SAMPLES:
        raise DataError(
            f"{set_name} has {target} for only {counted(count, 'sample')} "
            f"({samples_at(design.spectra.ids, known)}). A validation needs "
            f"at least {FEWEST_SAMPLES}, and should have 20 or more."
        )
    return reference


def _trials(
    name: str,
    model: Model,
    sets: Mapping[str, Audit],
    resample: bool,
    limits: Mapping[str, Mapping[str, float]],
) -> Iterator[ValidationTrial]:
    """Try each of a model's calibrations on each set that was audited for its target."""
    work = {
        set_name: [
            c for c in model.content.calibrations if folded(c.target) in map(folded, design.spreads)
        ]
        for set_name, design in sets.items()
    }
    if not (count := sum(map(len, work.values()))):
        raise DataError(
            f"{name} predicts {listing(model.targets)}, which is not among the targets being "
            "validated. Leave the model out, or add its reference values."
        )
    for set_name, design in sets.items():
        spectra, groups = design.spectra, design.samples
        values = model.values_of(spectra, resample)
        for calibration in work[set_name]:
            reference = _sample_references(set_name, design, calibration.target)
            with naming(spectra.name, spectra.ids):
                estimate = calibration.predict(values, model.axis, copies=True)
            yield ValidationTrial(
                model=name,
                set_name=set_name,
                calibration=calibration,
                sensitivities=sensitivities(calibration.gradient(model.axis)),
                ids=spectra.ids,
                reference=with_broken_bounds(
                    reference, spectra, calibration.target, estimate.value
                ),
                estimate=estimate,
                groups=groups,
                distinct=design.distinct,
                overlap=in_groups_of(calibration.has_seen(values), groups),
                rate=OVERALL_RATE / count,
                own_limits=limits[folded(calibration.target)],
            )


@takes(ValidateOptions)
def validate(options: ValidateOptions) -> ValidationResult | ClassValidationResult:
    """Test one or several models on one or several sets of samples that they have not seen.

    Exact copies of calibration spectra are left out. New scans of calibration samples are seldom
    recognised, and make a model look better than it is.

    Returns
    -------
    ValidationResult
        The figures and the verdict for each model, target and set. Models of classes give a
        `ClassValidationResult`.

    Examples
    --------
    >>> calibrant.validate("model.json", "test.csv").save("check")
    """
    loaded, sets = _models(options.models), _sets(options.data)
    wanted = _wanted(loaded.values(), as_names(options.target))
    options = with_headings(options, headings_of(*sets.values()), *COLUMN_OPTIONS)
    if any(model.content.classification for model in loaded.values()):
        return validate_classes(loaded, sets, options)
    limits = own_limits(options, wanted)
    sets, account = accounted_sets(sets, list(loaded.values()), wanted, options)
    sets = parted(sets, options.by)
    group, factors = options.group, as_names(options.factors)
    audits = {
        name: audit(
            spectra,
            _targets(name, spectra, wanted),
            group=group or _remembered(loaded.values(), spectra),
            factors=factors,
        )
        for name, spectra in sets.items()
    }
    models = track(loaded.items(), "Validating")
    trials = tuple(t for each in models for t in _trials(*each, audits, options.resample, limits))
    settings = [(f"Checksum of {name}", model.fingerprint) for name, model in loaded.items()]
    group = group or next(filter(None, (each.group for each in audits.values())), None)
    settings += [(key, text) for key, text in (("Group", group), ("Sets by", options.by)) if text]
    audited = (each.factor for design in audits.values() for each in design.coverage)
    named = [each.sample_column for each in audits.values()]
    account = also_using(account, {"factor": audited, REPLICATES: named})
    return ValidationResult(
        account=account, models=loaded, trials=trials, audits=audits, settings=tuple(settings)
    )
