"""`calibrant.build`: from spectra to a ranked, checked calibration."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from calibrant.audit.bands import read_bands
from calibrant.audit.design import audit
from calibrant.crossval.samples import column_if_present, named_samples
from calibrant.errors import warn
from calibrant.frozen import Indices
from calibrant.io.arguments import as_labels, as_names, in_order_of
from calibrant.io.model_file import SAMPLE_COLUMN, Provenance
from calibrant.io.read import as_spectra
from calibrant.kernels.devices import mover
from calibrant.options import takes
from calibrant.search.built import BuiltTarget, NamedSample
from calibrant.search.calibrate import SearchResult, calibrate
from calibrant.search.families import chosen_families
from calibrant.search.problem import Problem, Workspace
from calibrant.spectra import Spectra
from calibrant.tasks.build.additions import with_bounds_drawn, with_interference
from calibrant.tasks.build.classes.inputs import class_target
from calibrant.tasks.build.classes.result import ClassBuild
from calibrant.tasks.build.classes.run import build_classes
from calibrant.tasks.build.columns import accounted_sets
from calibrant.tasks.build.grouping import Grouping, columns_used, remembered
from calibrant.tasks.build.inputs import (
    excluded_rows,
    on_calibration_axis,
    problem_of,
    recorded,
    rows_of,
    search_options,
    units_by_target,
    validation_set,
    with_fixed_factors,
    with_targets,
)
from calibrant.tasks.build.options import BuildOptions
from calibrant.tasks.build.result import Build
from calibrant.tasks.columns import also_using


def _search(
    spectra: Spectra, problems: Mapping[str, Problem], kept: Collection[int], scheduler: str | None
) -> Sequence[SearchResult]:
    searches = []
    for target, problem in problems.items():
        rows = problem.rows.tolist()
        protected = {place for place, row in enumerate(rows) if row in kept}
        searches.append(partial(calibrate, target=target, unit=spectra.unit, keep=protected))
    if scheduler is None:
        return [search(each) for search, each in zip(searches, problems.values(), strict=True)]
    from calibrant.search.cluster import search_on

    return search_on(scheduler, list(problems.values()), searches)


def _validation_samples(
    tested: Spectra | None, targets: Sequence[str], column: str | None
) -> Indices:
    if tested is None:
        return np.arange(0)
    return named_samples(tested, targets, column_if_present(tested, column)).numbers


def _named(spectra: Spectra, found: SearchResult, excluded: Mapping[int, str]) -> list[NamedSample]:
    """Return the samples that the user excluded, then the outliers."""
    known = ~np.isnan(spectra.reference(found.calibration.target))
    named = [NamedSample(r, spectra.ids[r], why, True) for r, why in excluded.items() if known[r]]
    for outlier in found.screening.outliers:
        row = int(found.offered[outlier.row])
        named.append(NamedSample(row, spectra.ids[row], outlier.reason, outlier.excluded))
    return named


@takes(BuildOptions)
def build(options: BuildOptions) -> Build | ClassBuild:
    """Search preprocessings and model families, and return the calibration with its figures.

    Returns
    -------
    Build
        Its `model` is None if no target has a usable model. A target of labels gives a
        `ClassBuild`.

    Examples
    --------
    >>> calibrant.build("train.csv", "fat", families="pls", preprocess="snv").model.targets
    ('fat',)
    """
    given = as_spectra(options.data, targets=options.target)
    if labelled := class_target(given, options):
        return build_classes(given, *labelled, options)
    given, tested, options, account = accounted_sets(given, options)
    data, group, exclude = options.data, options.group, options.exclude
    given, targets = with_targets(given, in_order_of(data, options.target))
    spectra = given.ascending()
    if options.scheduler is None:  # On a cluster, the GPUs are the workers'.
        mover(options.device)
    families = chosen_families(options.families, options.single, len(options.wavelengths) > 0)
    search = with_fixed_factors(search_options(options, spectra, families), options)
    keep = as_names(options.keep)
    labels = group if group is None or isinstance(group, str) else as_labels(group, data)
    grouping = Grouping.of(spectra, targets, labels)
    excluded = excluded_rows(grouping, exclude)
    kept: Collection[int] = range(len(spectra))
    if not options.keep_outliers:
        kept = grouping.whole_samples(rows_of(spectra, keep, "keep"))
    unit_of = units_by_target(spectra, targets, options.units)
    known_bands = None if options.bands is None else read_bands(options.bands)

    search, sources = with_interference(search, given, excluded, options)
    spectra, drawn = with_bounds_drawn(spectra, targets, grouping.samples.numbers, excluded, search)
    grouping = replace(grouping, spectra=spectra)

    workspace = Workspace(spectra.values, spectra.axis)
    problems = {t: problem_of(workspace, grouping, t, excluded, search) for t in targets}
    if tested:
        tested = on_calibration_axis(tested, given, search.first)
    # To the audit a group is one sample's replicates, which a batch of differing samples is not.
    replicates = all(each.samples <= 2 * each.group_count for each in problems.values())
    group_column = group if isinstance(group, str) and replicates else None
    audited = audit(
        spectra, targets, group=group_column, factors=options.factors, found=grouping.samples
    )
    found_groups = remembered(spectra, group, grouping.samples, problems.values())
    tested_samples = _validation_samples(tested, targets, found_groups[SAMPLE_COLUMN])

    builds = []
    for found in _search(spectra, problems, kept, options.scheduler):
        unit = unit_of.get(found.calibration.target)
        calibration = msgspec.structs.replace(found.calibration, unit=unit)
        if calibration.target in drawn:
            calibration = drawn[calibration.target].limiting(calibration)
        built = BuiltTarget(
            spectra=spectra,
            found=found,
            calibration=calibration,
            named=_named(spectra, found, excluded),
            test=validation_set(tested, calibration, spectra, tested_samples) if tested else None,
        )
        if built.instability:
            warn(built.instability)
        builds.append(built)

    settings = recorded(targets, group, options.folds, search) | found_groups
    settings |= {
        "kept": "all outliers" if options.keep_outliers else keep or None,
        "excluded": {
            each.target: {n.sample: n.cause for n in each.named if n.excluded} for each in builds
        },
    }
    account = also_using(account, columns_used(grouping.samples, problems.values()))
    return Build(
        account=also_using(account, {"factor": (each.factor for each in audited.coverage)}),
        data=given,
        builds=tuple(builds),
        audit=audited,
        bands=known_bands,
        provenance=Provenance.of(sources, settings),
        test_sources=tested.sources if tested else (),
    )
