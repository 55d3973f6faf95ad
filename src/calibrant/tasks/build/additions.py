"""What a build takes from beside its measured rows: an interference, and bounds on references."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from calibrant.crossval.folds import link
from calibrant.crossval.replicates import group_count, renumbered
from calibrant.errors import DataError, counted, naming, warn
from calibrant.frozen import Indices
from calibrant.io.read import as_spectra
from calibrant.preprocess.chain import Chain, fit_chain
from calibrant.preprocess.repairs import EPO
from calibrant.search.bounded import DrawnReferences, drawn_within_bounds
from calibrant.search.options import Options
from calibrant.search.problem import Problem, Workspace
from calibrant.spectra import Source, Spectra
from calibrant.tasks.build.inputs import FEWEST_SAMPLES, on_calibration_axis
from calibrant.tasks.build.options import BuildOptions
from calibrant.tasks.columns import is_numbered


def with_epo(first: Chain, scans: Spectra, spectra: Spectra, components: int | None) -> Chain:
    """Return the `first` steps and an EPO of `scans`. They and `spectra` share a rising axis."""
    named = set() if is_numbered(scans) or is_numbered(spectra) else set(scans.ids)
    again = [row for row, sample in enumerate(spectra.ids) if sample in named]
    ids = [*scans.ids, *(spectra.ids[row] for row in again)]
    with naming(scans.name, ids):
        values = fit_chain(first, np.vstack([scans.values, spectra.values[again]]), scans.axis)[1]
    samples = link(len(ids), [ids])
    if samples.max() + 1 < len(ids):
        return (*first, EPO.of(values, samples, components))
    warn(
        f"No id of {scans.name} is repeated there or in {spectra.name}, so its rows are taken as "
        "spectra of the interference alone. If they are samples, give each its sample's id."
    )
    return (*first, EPO.of(values, None, components))


def with_interference(
    search: Options, given: Spectra, excluded: Collection[int], options: BuildOptions
) -> tuple[Options, tuple[Source, ...]]:
    """Return the search with the removal of any interference, and the files that it rests on."""
    if options.interference is None:
        return search, given.sources
    scans = on_calibration_axis(as_spectra(options.interference), given, search.first)
    spectra = given.ascending()
    if 0 < len(excluded) < len(spectra):  # A bad scan would pass for the interference.
        spectra = spectra.take(np.delete(np.arange(len(spectra)), list(excluded)))
    first = with_epo(search.first, scans, spectra, options.interference_components)
    return replace(search, first=first), (*given.sources, *scans.sources)


def with_bounds_drawn(
    spectra: Spectra,
    targets: Sequence[str],
    samples: Indices,
    excluded: Collection[int],
    options: Options,
) -> tuple[Spectra, dict[str, DrawnReferences]]:
    """Return the spectra with a plausible value for each reference such as "<1.5", by target."""
    references, drawn = dict(spectra.references), {}
    for target, bounds in spectra.bounds.items():
        if target not in targets:
            continue
        sides = np.isfinite(bounds) @ [1.0, -1.0]
        y = np.where(sides == 0, references[target], np.where(sides > 0, *bounds.T))
        rows = np.setdiff1d(np.flatnonzero(np.isfinite(y)), list(excluded)).astype(np.intp)
        measured = rows[sides[rows] == 0]
        if (known := group_count(samples[measured])) < FEWEST_SAMPLES or not np.ptp(y[measured]):
            raise DataError(
                f"{spectra.name}: '{target}' has {counted(known, 'measured value')} beside its "
                f"bounds (replicates count once). A calibration needs at least {FEWEST_SAMPLES} "
                "that differ."
            )
        if measured.size == rows.size:  # The user has excluded every bound.
            continue
        workspace, groups = Workspace(spectra.values, spectra.axis), renumbered(samples[rows])
        problem = Problem(workspace, rows, y[rows], groups, replace(options, folds=None))
        drawn[target] = drawn_within_bounds(problem, sides[rows], spectra.unit)
        y[rows] = drawn[target].y
        references[target] = y
        count = counted(rows.size - measured.size, "reference value is", "reference values are")
        warn(
            f"{target}: {count} only a bound. In the fit, the figures and the report, each stands "
            "as a value within its bound that suits its spectrum."
        )
    return replace(spectra, references=references), drawn
