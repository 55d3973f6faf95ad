"""`calibrant.update`."""

from collections.abc import Collection
from dataclasses import replace

from calibrant.crossval.folds import is_scheme
from calibrant.crossval.samples import column_if_present, named_samples
from calibrant.errors import warn
from calibrant.io.arguments import as_names
from calibrant.models.calibration import Calibration
from calibrant.options import takes
from calibrant.search.options import Options
from calibrant.spectra import Spectra
from calibrant.tasks.build.additions import with_bounds_drawn
from calibrant.tasks.build.grouping import Grouping, columns_used, remembered
from calibrant.tasks.build.inputs import excluded_rows, rows_of
from calibrant.tasks.columns import also_using, is_numbered
from calibrant.tasks.derived import derived_from
from calibrant.tasks.lineage import last_fit
from calibrant.tasks.model import Model, as_model
from calibrant.tasks.update.columns import accounted_sets, on_axis_of
from calibrant.tasks.update.options import UpdateOptions
from calibrant.tasks.update.refitting import Updated, on_validation_set, updated
from calibrant.tasks.update.result import Update


def _still_excluded(model: Model, parent: Calibration, spectra: Spectra) -> dict[int, str]:
    """Return the rows that the old model left out, with its reasons. Row numbers name no sample."""
    reasons = last_fit(model).options.get("excluded", {}).get(parent.target, {})
    rows = [row for row, sample in enumerate(spectra.ids) if sample in reasons]
    if not rows:
        return {}
    if is_numbered(spectra):
        warn(f"The old model left out {len(reasons)} samples, but these spectra have no ids.")
        return {}
    seen = parent.has_seen(spectra.values[rows])  # Only a bad scan may have gone.
    return {row: reasons[spectra.ids[row]] for row, s in zip(rows, seen, strict=True) if not s}


def _folds(model: Model, spectra: Spectra) -> Options:
    """Return the old model's way of cross-validating, so that the figures can be compared."""
    recorded = last_fit(model).options
    folds = recorded.get("folds")
    if isinstance(folds, str) and spectra.has_column(folds) and all(spectra.label(folds)):
        folds = spectra.label(folds)
    elif folds is not None and not is_scheme(folds):
        folds = None
    return Options(folds=folds, seed=recorded.get("seed", 0))


def _with_validation(found: Updated, tested: Spectra, model: Model) -> Updated:
    samples = named_samples(tested, model.targets, model.sample_column(tested)).numbers
    if comparison := on_validation_set(found, tested, samples):
        return replace(found, comparisons=[*found.comparisons, comparison])
    warn(f"{tested.name} has no reference value of {found.parent.target} for an unseen sample.")
    return found


@takes(UpdateOptions)
def update(options: UpdateOptions) -> Update:
    """Fit a model's own recipe to its old samples and new ones, without a new search.

    Returns
    -------
    Update
        The new model, and both models' errors on samples that neither was fitted to.

    Examples
    --------
    >>> calibrant.update("model.json", ["train.csv", "test.csv"]).save("updated")
    """
    model = as_model(options.model)
    sets, options, account = accounted_sets(model, options)
    spectra, *tested = (on_axis_of(model, each, options.resample) for each in sets)
    recorded = last_fit(model).options
    earlier = recorded.get("group")
    group = options.group or column_if_present(spectra, earlier) or model.sample_column(spectra)
    grouping, search = Grouping.of(spectra, model.targets, group), _folds(model, spectra)
    by_user = excluded_rows(grouping, options.exclude)
    restored = grouping.whole_samples(rows_of(spectra, as_names(options.keep), "keep"))
    kept: Collection[int] = range(len(spectra)) if options.keep_outliers else restored
    numbers = grouping.samples.numbers
    spectra, drawn = with_bounds_drawn(spectra, model.targets, numbers, by_user, search)
    grouping, targets = replace(grouping, spectra=spectra), {}
    for parent in model.content.calibrations:
        inherited = _still_excluded(model, parent, spectra).items()
        excluded = {row: why for row, why in inherited if row not in restored} | by_user
        found = updated(parent, grouping, excluded, kept, search)
        if parent.target in drawn:
            found = replace(found, calibration=drawn[parent.target].limiting(found.calibration))
        targets[parent.target] = _with_validation(found, tested[0], model) if tested else found
    problems = [each.problem for each in targets.values()]
    settings = {
        "group": group,
        "folds": recorded.get("folds") if search.folds is not None else None,
        "seed": search.seed,
        "kept": "all outliers" if options.keep_outliers else as_names(options.keep) or None,
        **remembered(spectra, group, grouping.samples, problems),
    }
    settings = {name: value for name, value in settings.items() if value is not None}
    left_out = {t: {n.sample: n.cause for n in u.named if n.excluded} for t, u in targets.items()}
    return Update(
        account=also_using(account, columns_used(grouping.samples, problems)),
        parent=model,
        targets=targets,
        provenance=derived_from(
            model, "update", spectra.sources, settings | {"excluded": left_out}
        ),
        sources=tuple(source for each in sets for source in each.sources),
        settings=settings,
    )
