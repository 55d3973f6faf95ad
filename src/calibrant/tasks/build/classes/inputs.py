"""Turning a target of labels into a problem for the search."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from calibrant.crossval.folds import copy_keys, link
from calibrant.crossval.samples import find_samples, is_ids_only
from calibrant.errors import DataError, counted, listing
from calibrant.frozen import Indices
from calibrant.io.arguments import as_labels, in_order_of
from calibrant.io.words import means
from calibrant.models.classifier import FEWEST_TO_TEST
from calibrant.search.classes.consensus import CLASS_FAMILIES
from calibrant.search.classes.problem import ClassProblem
from calibrant.search.options import Options
from calibrant.search.problem import Problem, Workspace
from calibrant.spectra import Spectra
from calibrant.tasks.build.grouping import Grouping, batch_columns, given_groups
from calibrant.tasks.build.inputs import FEWEST_GROUPS
from calibrant.tasks.build.options import BuildOptions
from calibrant.tasks.class_labels import holds_labels, label_keys
from calibrant.tasks.columns import headings_of, with_headings
from calibrant.wording import samples_at

MOST_CLASSES = 500
_ONLY_FOR_NUMBERS = (
    "fixed_factors",
    "wavelengths",
    "linear_wavelengths",
    "bands",
    "factors",
    "scheduler",
    "units",
)
_TESTED_FOR_BATCHES = 3
_FEW_SCANS = 4


def _given_targets(spectra: Spectra, options: BuildOptions) -> dict[str, Sequence[str]]:
    """Return each target's cells; none for an array of numbers, or if a name is no column."""
    target: Any = with_headings(options, headings_of(spectra), "target").target
    target = [target] if isinstance(target, str) else in_order_of(options.data, target)
    texts = isinstance(target, list | tuple) and all(isinstance(name, str) for name in target)
    if texts and not len(set(target)) < len(target) == len(spectra):  # Else one label a row.
        names = [spectra.column_name(name) for name in target if spectra.has_column(name)]
        names += [name for name in target if name == spectra.id_heading]
        if len(names) < len(target):
            return {}  # The build of numbers names the missing column.
        return {n: spectra.label(n) if n in spectra.columns else spectra.ids for n in names}
    if not isinstance(target, Mapping) and not hasattr(target, "columns"):
        target = {getattr(target, "name", None) or "y": target}
    arrays = {str(name): np.asarray(target[name]) for name in target}
    kinds = "OSUTb" if len(arrays) == 1 else "OSUT"  # Among other targets, True counts as 1.
    return {
        name: as_labels(own) if options.classes or own.dtype.kind in kinds else ()
        for name, own in arrays.items()
    }


def _check_numbers(spectra: Spectra, given: Mapping[str, Sequence[str]]) -> None:
    """Where a few values repeat, such as 1, 2 and "reject", say that they may be classes."""
    for name, cells in given.items():
        if name in spectra.columns and 0 < FEWEST_TO_TEST * len(set(cells)) <= len(cells):
            try:
                spectra.reference(name)
            except DataError as error:
                raise DataError(f"{error} If these are class labels, give `classes`.") from error


def class_target(spectra: Spectra, options: BuildOptions) -> tuple[str, Sequence[str]] | None:
    """Return the name and the cells of a target of labels; None if the targets are numbers."""
    given = _given_targets(spectra, options)
    labelled = [name for name, cells in given.items() if options.classes or holds_labels(cells)]
    if not labelled:
        _check_numbers(spectra, given)
        if options.equal_classes and given:
            raise DataError("`equal_classes` is for a target of labels. Add `classes`, or omit it.")
        return None
    target, cells = labelled[0], given[labelled[0]]
    if len(given) > 1:
        raise DataError(
            f"'{target}' holds classes, which need a model of their own. Build it alone."
        )
    if len(cells) != len(spectra):
        raise DataError(f"There are {len(cells)} labels for {len(spectra)} spectra. Give one each.")
    if target == "sample":
        raise DataError("Predictions need the column name 'sample'. Rename that target.")
    for each in fields(options):
        if each.name in _ONLY_FOR_NUMBERS:
            value = getattr(options, each.name)
            if value is not None and (len(value) if hasattr(value, "__len__") else value):
                raise DataError(
                    f"`{each.name}` is not for classes, as in '{target}'. Leave it out."
                )
    return target, cells


def class_families(names: str | Collection[str] | None) -> tuple[str, ...]:
    listed = names.split(",") if isinstance(names, str) else names or CLASS_FAMILIES
    if unknown := (wanted := {name.strip().lower() for name in listed}) - set(CLASS_FAMILIES):
        raise DataError(
            f"The family '{min(unknown)}' has no model of classes. Leave out `families`, or "
            f"choose from {listing(CLASS_FAMILIES)}."
        )
    return tuple(name for name in CLASS_FAMILIES if name in wanted)


def spelled_alike(cells: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return each label in its commonest spelling ("" for none), and a note if that joined any."""
    cells = [cell.strip() for cell in cells]
    usual, changed, key_of = {"": ""}, [], label_keys(cells)
    for cell, _ in Counter(cells).most_common():
        if (name := usual.setdefault(key_of[cell], cell)) not in (cell, ""):
            changed.append(f"'{cell}' as '{name}'")
    notes = [f"Read the label {listing(changed)}."] if changed else []
    return [usual[key_of[cell]] for cell in cells], notes


def class_grouping(spectra: Spectra, target: str, group: str | Sequence[str] | None) -> Grouping:
    column, given = given_groups(spectra, group)
    labels = spectra.label(target)
    classes = np.unique(labels, return_inverse=True)[1]

    def varies_in_classes(name: str) -> bool:
        """Holding out a column that has one value for a class would hold out the class."""
        pairs = set(zip(labels, spectra.label(name), strict=True))
        return min(Counter(label for label, _ in pairs if label).values(), default=0) > 1

    lots, dates = (list(filter(varies_in_classes, n)) for n in batch_columns(spectra, [target]))
    samples = find_samples(spectra, (), column, classes)
    return Grouping(spectra, samples, given, lots, dates, not is_ids_only(spectra, column))


def _usable_rows(
    grouping: Grouping, target: str, excluded: Collection[int]
) -> tuple[Indices, list[str]]:
    """Return the labelled rows of the classes that are large enough, and notes on the others."""
    spectra, notes = grouping.spectra, []
    labels = np.array(spectra.label(target))
    if (blank := labels == "").any():
        count = counted(blank.sum(), "spectrum", "spectra")
        notes.append(f"Left out {count} with no label: {samples_at(spectra.ids, blank)}.")
    rows = np.setdiff1d(np.flatnonzero(~blank), list(excluded)).astype(np.intp)
    pairs = set(zip(labels[rows].tolist(), grouping.samples.numbers[rows].tolist(), strict=True))
    sizes = Counter(label for label, _ in sorted(pairs))
    small = [label for label, size in sizes.items() if size < FEWEST_TO_TEST]
    if len(sizes) - len(small) < 2 or 2 * sum(sizes[label] for label in small) > sizes.total():
        found = listing(f"{label} ({size})" for label, size in sizes.most_common()) or "none"
        raise DataError(
            f"{spectra.name}: a model of classes needs two classes or more, each with at least "
            f"{FEWEST_TO_TEST} samples (replicates count once). The labels in '{target}' are: "
            f"{found}. Check the column, add samples, or build a library."
        )
    if len(sizes) > MOST_CLASSES:
        raise DataError(
            f"{spectra.name}: '{target}' has {len(sizes)} classes, and the limit is "
            f"{MOST_CLASSES}. Check the column, or build a library."
        )
    if small:
        notes.append(
            f"The model lacks {listing(map(repr, small))}: a class needs {FEWEST_TO_TEST} samples. "
            "Correct the label, or add samples."
        )
    return rows[~np.isin(labels[rows], small)], notes


def _as_scans(problem: ClassProblem) -> ClassProblem:
    """Take small groups within one class for the scans of one sample, which count once."""
    groups = problem.groups
    pure = problem.class_groups.sum() == problem.group_count
    if not pure or problem.samples > _FEW_SCANS * problem.group_count:
        return problem
    joined = replace(problem, scans=groups)
    return joined if joined.sizes.min() >= FEWEST_TO_TEST else problem


def _with_batches(problem: ClassProblem, grouping: Grouping) -> ClassProblem:
    """Hold out whole lots or periods, if one of the largest classes is then harder to tell."""
    count = 1 if len(problem.names) == 2 else _TESTED_FOR_BATCHES
    for code in np.argsort(-problem.sizes, kind="stable")[:count]:
        own = (problem.classes == code).astype(float)
        indicator = Problem(
            problem.workspace, problem.rows, own, problem.groups, problem.options, problem.scans
        )
        if (found := grouping.with_batches(indicator)).batches:
            whole = replace(
                problem, groups=found.groups, batches=found.batches, options=found.options
            )
            if whole.tested.all():
                return _as_scans(whole)
    return problem


def single_lots(grouping: Grouping, problem: ClassProblem, target: str) -> list[str]:
    """Return a note if a class has one lot, site or date, which no fold can then hold out."""
    spectra, names = grouping.spectra, np.array(problem.names)
    for column in spectra.labels:
        if column != target and means(column, "lot", "batch", "site", "year", "date"):
            cells = np.array(spectra.label(column))[problem.rows]
            counts = np.array([len(set(cells[problem.classes == k])) for k in range(names.size)])
            if len(set(cells)) > 1 and counts.min() == 1:
                return [
                    f"The class {listing(names[counts == 1])} has only one value of '{column}'. "
                    "The model may recognise that, and then errs more on a new one than is stated."
                ]
    return []


def class_problem(
    grouping: Grouping, target: str, excluded: Collection[int], search: Options, equal: bool
) -> tuple[ClassProblem, list[str]]:
    """Return the rows that can calibrate `target`, and notes on those that cannot."""
    spectra = grouping.spectra
    rows, notes = _usable_rows(grouping, target, excluded)
    names, classes = np.unique(np.array(spectra.label(target))[rows], return_inverse=True)
    samples, groups = grouping.of_rows(rows)
    problem = ClassProblem(
        Workspace(spectra.values, spectra.axis),
        rows,
        classes.astype(float),
        link(rows.size, [groups.tolist(), copy_keys(spectra.values[rows])]),
        search,
        samples,
        names=tuple(names.tolist()),
        equal_classes=equal,
    )
    if problem.group_count < FEWEST_GROUPS or not problem.tested.all():
        alone = names[np.unique(classes[~problem.tested])] if problem.group_count > 2 else names
        raise DataError(
            f"{spectra.name}: the class {listing(alone)} is in too few groups or folds to be "
            "tested on one that the model has not seen. Add lots, or leave out `group` and `folds`."
        )
    if len(np.unique(np.c_[problem.groups, problem.folds.codes], axis=0)) > problem.group_count:
        notes.append("The given folds split replicates, so the expected accuracy is too high.")
    return _with_batches(problem, grouping), notes
