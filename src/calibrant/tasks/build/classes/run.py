"""`calibrant.build` for a target of labels."""

from collections.abc import Sequence
from dataclasses import replace

from calibrant.errors import naming, warn
from calibrant.io.arguments import as_labels
from calibrant.io.model_file import Provenance
from calibrant.io.read import as_spectra
from calibrant.preprocess.chain import fit_chain
from calibrant.search.classes.classify import classify
from calibrant.spectra import Spectra
from calibrant.tasks.build.additions import with_interference
from calibrant.tasks.build.classes.inputs import (
    class_families,
    class_grouping,
    class_problem,
    single_lots,
    spelled_alike,
)
from calibrant.tasks.build.classes.result import ClassBuild
from calibrant.tasks.build.grouping import columns_used, remembered
from calibrant.tasks.build.inputs import (
    excluded_rows,
    on_calibration_axis,
    recorded,
    search_options,
)
from calibrant.tasks.build.options import BuildOptions
from calibrant.tasks.class_labels import label_column, tested_classes, with_labels
from calibrant.tasks.columns import account_of, also_using, headings_of, with_headings
from calibrant.tasks.reference_columns import REFERENCE

_COLUMN_OPTIONS = ("target", "group", "folds")
_NOT_RECORDED = ("linear wavelengths", "most factors")


def build_classes(
    given: Spectra, target: str, cells: Sequence[str], options: BuildOptions
) -> ClassBuild:
    """Build the model of the labels `cells`, which go with the spectra `given`."""
    data, validation = options.data, options.validation
    tested = None if validation is None else as_spectra(validation, targets=target)
    every, meanings = headings_of(given, *([tested] if tested else [])), [target, REFERENCE]
    labels, notes = spelled_alike(cells)
    given = with_labels(given, target, labels)
    options = with_headings(replace(options, target=target), headings_of(given), *_COLUMN_OPTIONS)
    given, account = account_of(
        given, options, *_COLUMN_OPTIONS, meanings=meanings, elsewhere=every
    )
    if given.id_heading == target:  # Such ids would make each class one sample.
        given = replace(given, ids=tuple(map(str, range(1, len(given) + 1))), id_heading=None)
    spectra, group = given.ascending(), options.group
    search = search_options(options, spectra, class_families(options.families))
    labelled = group if group is None or isinstance(group, str) else as_labels(group, data)
    grouping = class_grouping(spectra, target, labelled)
    excluded = excluded_rows(grouping, options.exclude)
    search, sources = with_interference(search, given, excluded, options)
    problem, left_out = class_problem(grouping, target, excluded, search, options.equal_classes)
    for note in filter(None, (*notes, *left_out, grouping.samples.note(spectra.ids))):
        warn(note)
    if tested:
        tested, theirs = account_of(
            tested, options, "group", meanings=meanings, ids=given.id_heading, elsewhere=every
        )
        column = label_column(tested, theirs, target)
        account = account | also_using(theirs, {"target": [column]})
        tested = on_calibration_axis(tested, given, search.first)
    with naming(spectra.name, [spectra.ids[row] for row in problem.rows.tolist()]):
        fit_chain(search.first, problem.values, problem.axis)
        found = classify(problem, target)
    test = None
    if tested:
        lots = group if isinstance(group, str) and tested.has_column(group) else None
        test = tested_classes(found.classification, tested, column, lots)
    reasons = {spectra.ids[row]: why for row, why in excluded.items()}
    settings = recorded([target], group, options.folds, search)
    settings = {name: value for name, value in settings.items() if name not in _NOT_RECORDED}
    settings |= remembered(spectra, group, grouping.samples, [problem])
    settings |= {"equal classes": options.equal_classes, "excluded": {target: reasons}}
    return ClassBuild(
        account=also_using(account, columns_used(grouping.samples, [problem])),
        data=given,
        found=found,
        test=test,
        notes=(*left_out, *single_lots(grouping, problem, target)),
        excluded=reasons,
        provenance=Provenance.of(sources, settings),
        test_sources=tested.sources if tested else (),
    )
