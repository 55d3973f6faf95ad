"""Turning what a user gives `build` into problems for the search."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from calibrant.crossval.replicates import renumbered
from calibrant.errors import DataError, counted, listing, naming, warn
from calibrant.frozen import Indices
from calibrant.io.account import heading_named
from calibrant.io.arguments import as_labels, as_names
from calibrant.io.bounds import with_broken_bounds
from calibrant.io.units import split_unit
from calibrant.models.calibration import Calibration
from calibrant.models.copies import spectrum_keys
from calibrant.preprocess.chain import Chain, as_chain, describe, fit_chain, split_learning
from calibrant.preprocess.channels import Absorbance, as_window
from calibrant.search.options import Options
from calibrant.search.problem import Problem, Workspace
from calibrant.search.ranking import ValidationSet
from calibrant.spectra import UNMEASURED, Spectra
from calibrant.tasks.build.copied_target import check_no_copy
from calibrant.tasks.build.grouping import Grouping
from calibrant.tasks.build.options import BuildOptions, SearchOptions

FEWEST_SAMPLES = 6
FEWEST_GROUPS = 3
_WITH_FACTORS = ("pls", "pcr", "stepwise", "regions")


def _distinct_columns(targets: Collection[str]) -> tuple[str, ...]:
    """Refuse targets whose columns of predictions would share a name."""
    taken = {"sample", *(f"{t}_{end}" for t in targets for end in ("lower", "upper", "flags"))}
    if clashes := [target for target in targets if target in taken]:
        raise DataError(f"Predictions need the column name '{clashes[0]}'. Rename that target.")
    return tuple(dict.fromkeys(targets))


def _with_unmeasured(column: Any) -> tuple[str, ...]:
    """Return a target's cells as text if some are such as "<1.5", and else nothing."""
    cells = as_labels(np.array(column, dtype=object))
    return cells if any(map(UNMEASURED.fullmatch, cells)) else ()


def _measured(cells: Sequence[str] | None) -> list[str]:
    return ["nan" if not cell or UNMEASURED.fullmatch(cell) else cell for cell in cells or ()]


def with_targets(spectra: Spectra, target: Any) -> tuple[Spectra, tuple[str, ...]]:
    """Return the spectra with any reference values given as arrays, and the targets' names."""
    if isinstance(target, str):
        target = [target]
    if isinstance(target, list | tuple) and all(isinstance(name, str) for name in target):
        if not target:
            raise DataError(
                f"Name a target. The reference columns are: {listing(spectra.references)}."
            )
        return spectra, _distinct_columns(list(map(spectra.column_name, target)))
    if not isinstance(target, Mapping) and not hasattr(target, "columns"):
        target = {getattr(target, "name", None) or "y": target}
    texts = {str(name): cells for name in target if (cells := _with_unmeasured(target[name]))}
    try:
        given = {
            str(name): np.asarray(_measured(texts.get(str(name))) or target[name], dtype=float)
            for name in target
        }
    except (TypeError, ValueError) as error:
        raise DataError(f"Reference values must be numbers: {error}.") from error
    given = {name: y.ravel() if y.size == len(spectra) else y for name, y in given.items()}
    if any(y.ndim != 1 or np.isinf(y).any() for y in given.values()):
        raise DataError("Give each target as one finite value per spectrum, or several by name.")
    labels, references = {**spectra.labels, **texts}, {**spectra.references, **given}
    return replace(spectra, labels=labels, references=references), _distinct_columns(given)


def first_steps(spectra: Spectra, options: SearchOptions) -> Chain:
    first: Chain = as_window(options.ranges)
    if not options.absorbance:
        return first
    if spectra.signal == "absorbance":
        raise DataError(f"{spectra.name} already holds absorbance. Leave out `absorbance`.")
    # No fraction reaches 2, and the two scales differ only by an offset in absorbance.
    return (*first, Absorbance(100.0 if np.median(spectra.values[:100]) > 2 else 1.0))


def shared_search(options: SearchOptions) -> Options:
    """Return the part of the search's options that both kinds of build fill alike."""
    chains = tuple(map(as_chain, as_names(options.preprocess)))
    return Options(
        chains=chains,
        max_factors=options.max_factors,
        allow_negative=options.allow_negative,
        seed=options.seed,
    )


def units_by_target(
    spectra: Spectra, targets: Sequence[str], units: Mapping[str, str] | str | None
) -> dict[str, str]:
    given = dict.fromkeys(targets, units) if isinstance(units, str) else units or {}
    headed = {t: spectra.column_units.get(t) or split_unit(t)[1] for t in targets}
    every = dict.fromkeys([*spectra.columns, *targets])
    named = {heading_named(name, every, spectra.name): unit for name, unit in given.items()}
    return {target: unit for target, unit in (headed | named).items() if unit}


def recorded(targets: Sequence[str], group: Any, folds: Any, options: Options) -> dict[str, Any]:
    """Return what a model's provenance says of its search, with `group` and `folds` as given."""
    return {
        "targets": list(targets),
        "group": group if isinstance(group, str | None) else "given as labels",
        "families": list(options.families),
        "single": options.single,
        "first steps": describe(options.first) if options.first else None,
        "preprocessings": [describe(chain) for chain in options.chains] or None,
        "wavelengths": list(options.wavelengths) or None,
        "linear wavelengths": options.linear_wavelengths,
        "most factors": int(options.max_factors),
        "fixed factors": options.fixed_factors,
        "folds": folds if isinstance(folds, int | str | None) else "given as labels",
        "seed": int(options.seed),
    }


def _check_treatable(problem: Problem, spectra: Spectra) -> None:
    """Refuse a spectrum that the user's preprocessing cannot treat now, while its id is known."""
    options = problem.options
    with naming(spectra.name, [spectra.ids[row] for row in problem.rows.tolist()]):
        for chain in options.chains or [()]:
            fit_chain(split_learning((*options.first, *chain))[0], problem.values, problem.axis)


def rows_of(spectra: Spectra, ids: Collection[str], option: str) -> set[int]:
    """Return the rows of the samples that an option names."""
    if unknown := set(ids) - set(spectra.ids):
        raise DataError(
            f"{spectra.name} has no sample {listing(sorted(unknown))}, which `{option}` names. "
            "Spell each id as in the file."
        )
    return {row for row, sample in enumerate(spectra.ids) if sample in ids}


def problem_of(
    workspace: Workspace,
    grouping: Grouping,
    target: str,
    excluded: Collection[int],
    options: Options,
) -> Problem:
    """Return the rows that can calibrate `target`, in the groups that must stay in one fold."""
    spectra = grouping.spectra
    y = spectra.reference(target)
    if missing := int(np.isnan(y).sum()):
        warn(f"{target}: {counted(missing, 'spectrum has', 'spectra have')} no reference value.")
    rows = np.setdiff1d(np.flatnonzero(~np.isnan(y)), list(excluded)).astype(np.intp)
    samples, groups = grouping.of_rows(rows)
    problem = Problem(workspace, rows, y[rows], groups, options, samples)
    if not rows.size or problem.samples < FEWEST_SAMPLES:
        raise DataError(
            f"{spectra.name}: '{target}' has "
            f"{counted(rows.size and problem.samples, 'independent sample')} with a reference "
            f"value (replicates count once). A calibration needs at least {FEWEST_SAMPLES}, and "
            f"40 or more are usual. {grouping.samples.note(spectra.ids) or ''}".rstrip()
        )
    if problem.group_count < FEWEST_GROUPS:
        raise DataError(
            f"{spectra.name}: the samples form {counted(problem.group_count, 'group')}, and "
            f"cross-validation needs {FEWEST_GROUPS}. Groups that share a sample id or a copy of "
            "a spectrum count as one. Add groups, or leave out `group`."
        )
    if np.ptp(y[rows]) == 0:
        raise DataError(
            f"{spectra.name}: every reference value of '{target}' is {y[rows[0]]:g}. "
            "A calibration needs samples that differ."
        )
    check_no_copy(problem, spectra, target)
    placed = np.unique(np.column_stack([groups, problem.folds.codes]), axis=0)
    if len(placed) > problem.group_count:
        warn("The given folds split replicates, so the cross-validated errors are too low.")
    _check_treatable(problem, spectra)
    return grouping.with_batches(problem)


def validation_set(
    validation: Spectra, calibration: Calibration, seen: Spectra, samples: Indices
) -> ValidationSet | None:
    """Return the validation spectra that have a reference value; `seen` are the calibration's."""
    target, values = calibration.target, validation.values
    reference = validation.reference_if_any(target)
    if np.isnan(reference).all():
        warn(f"{validation.name} has no reference value of {target}, so it cannot validate it.")
        return None
    if validation.bounds:
        predicted = calibration.predict(values, validation.axis).value
        reference = with_broken_bounds(reference, validation, target, predicted)
    rows = np.flatnonzero(~np.isnan(reference))
    samples = renumbered(samples[rows])
    copies = np.isin(spectrum_keys(values[rows]), spectrum_keys(seen.values))
    return ValidationSet(
        ids=tuple(validation.ids[row] for row in rows.tolist()),
        values=values[rows],
        reference=reference[rows],
        estimate=calibration.predict(values[rows], validation.axis),
        samples=samples,
        overlap=np.isin(samples, samples[copies]),
    )


def on_calibration_axis(tested: Spectra, given: Spectra, first: Chain) -> Spectra:
    """Return further spectra on the rising axis. Their faults show now, not after the search."""
    values = tested.on_axis(given.axis, given.unit, given.signal, owner=given.name)
    tested = replace(tested, values=values, axis=given.axis).ascending()
    with naming(tested.name, tested.ids):
        fit_chain(first, tested.values, tested.axis)
    return tested


def excluded_rows(
    grouping: Grouping, exclude: Collection[str] | Mapping[str, str]
) -> dict[int, str]:
    """Return why each row is excluded. A sample goes with all its scans and copies."""
    stated = exclude if isinstance(exclude, Mapping) else dict.fromkeys(as_names(exclude), "")
    reasons = {str(sample): text for sample, text in stated.items()}
    ids, numbers = grouping.spectra.ids, grouping.samples.numbers
    rows = rows_of(grouping.spectra, reasons, "exclude")
    named = {numbers[row]: ids[row] for row in sorted(rows)}
    return {
        row: f"by the user: {reasons[ids[row]] or 'no reason given'}"
        if row in rows
        else f"by the user: it is the same sample as {named[numbers[row]]}"
        for row in sorted(grouping.whole_samples(rows))
    }


def with_fixed_factors(search: Options, options: BuildOptions) -> Options:
    """Narrow a search to single equations with the number of factors that the user has fixed."""
    if (count := options.fixed_factors) is None:
        return search
    families = search.families if options.families or len(options.wavelengths) else ("pls",)
    if count % 1 or not set(families) <= set(_WITH_FACTORS):
        raise DataError(
            f"`fixed_factors` takes a whole number, for the families {listing(_WITH_FACTORS)}. "
            "Leave out other `families`, and `wavelengths`."
        )
    most = max(search.max_factors, int(count))
    return replace(
        search, families=families, single=True, fixed_factors=int(count), max_factors=most
    )


def search_options(options: BuildOptions, spectra: Spectra, families: tuple[str, ...]) -> Options:
    by_column = isinstance(options.folds, str) and spectra.has_column(options.folds)
    return replace(
        shared_search(options),
        families=families,
        single=options.single,
        first=first_steps(spectra, options),
        wavelengths=tuple(map(float, options.wavelengths)),
        folds=spectra.label(str(options.folds)) if by_column else options.folds,
        linear_wavelengths=options.linear_wavelengths,
        device=options.device,
    )
