"""One calibration's recipe, fitted to old and new samples."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from calibrant.crossval.replicates import in_groups_of, renumbered
from calibrant.crossval.statistics import Validation
from calibrant.errors import DataError, naming
from calibrant.frozen import Array, Frozen, Indices, Mask
from calibrant.models.calibration import Calibration
from calibrant.models.copies import BloomFilter, spectrum_keys
from calibrant.preprocess.chain import apply_chain, identity
from calibrant.search.assemble import refit_to
from calibrant.search.built import NamedSample
from calibrant.search.calibrate import error_of_guessing, with_usable_limit
from calibrant.search.options import Options
from calibrant.search.outliers import screen
from calibrant.search.problem import Problem, Workspace
from calibrant.spectra import Spectra
from calibrant.tasks.build.grouping import Grouping
from calibrant.tasks.build.inputs import problem_of
from calibrant.tasks.update.comparison import OldAgainstNew

NEW_SAMPLES, VALIDATION = "New samples", "Validation set"
_NEW_KIND = 0.2
"""If more of the new samples than this stand out, they are the variation to be learnt."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Updated(Frozen):
    """One target before and after. `is_old` and `held_out` follow `problem.rows`."""

    parent: Calibration
    calibration: Calibration
    problem: Problem
    is_old: Mask
    held_out: Array
    named: Sequence[NamedSample]
    comparisons: Sequence[OldAgainstNew]
    shift: Array
    """The new model's prediction minus the old one's, for every fitted row."""

    @property
    def usable(self) -> bool:
        figures = self.calibration.figures
        return figures.expected_rmsep < (figures.usable_below or 0)

    @property
    def old_samples(self) -> int:
        return int(np.unique(self.problem.sample_numbers[self.is_old]).size)

    @property
    def new_samples(self) -> int:
        return self.problem.samples - self.old_samples

    @property
    def on_old(self) -> Validation:
        """The new model's cross-validation, for the old samples."""
        rows = self.is_old
        return Validation(reference=self.problem.y[rows], predicted=self.held_out[rows])


def _holds_first_instrument(parent: Calibration, spectra: Spectra) -> bool:
    """Say whether many spectra are those that a model rested on before its last transfer."""
    if not (parent.standardisation and parent.copies):
        return False
    before = replace(parent, copies=parent.copies[:-1])
    return bool(before.has_seen(spectra.values).sum() > parent.figures.samples / 4)


def _workspace(parent: Calibration, spectra: Spectra) -> Workspace:
    """Return the spectra as the members take them: standardised, for a transferred model."""
    if _holds_first_instrument(parent, spectra):
        raise DataError(
            f"The model was transferred, and {spectra.name} holds scans of the first instrument. "
            "Give only scans of the second, or update the first model and transfer it again."
        )
    with naming(spectra.name, spectra.ids):
        return Workspace(*apply_chain(parent.standardisation, spectra.values, spectra.axis))


def _outliers(
    parent: Calibration, problem: Problem, seen: Mask, kept: Collection[int], ids: Sequence[str]
) -> list[NamedSample]:
    """Screen the new rows as a build would. The old ones were approved, and stay."""
    chains = [parent.domain.steps, *(member.candidate.steps for member in parent.members)]
    chains = list({identity(chain): chain for chain in chains}.values())
    if not (fresh := ~seen[problem.rows]).any():
        return []
    protected = np.flatnonzero(~fresh | np.isin(problem.rows, list(kept))).tolist()
    approved = frozenset(problem.rows[~fresh].tolist())
    problem = dataclasses.replace(
        problem, options=dataclasses.replace(problem.options, approved=approved)
    )
    found = [each for each in screen(problem, chains, set(protected)).outliers if fresh[each.row]]
    alike = len(found) > max(2, _NEW_KIND * fresh.sum())
    rows = problem.rows[[each.row for each in found]].tolist()
    return [
        NamedSample(row, ids[row], each.reason, each.excluded and not alike)
        for row, each in zip(rows, found, strict=True)
    ]


def updated(
    parent: Calibration,
    grouping: Grouping,
    excluded: Mapping[int, str],
    kept: Collection[int],
    options: Options,
) -> Updated:
    """Refit `parent` to the rows of `grouping`, which lie on the model's axis."""
    spectra = grouping.spectra
    seen, known = parent.has_seen(spectra.values), ~np.isnan(spectra.reference(parent.target))
    workspace = _workspace(parent, spectra)
    problem = problem_of(workspace, grouping, parent.target, excluded, options)
    # A spectrum that cannot be preprocessed is refused here, while its id is still known.
    with naming(spectra.name, [spectra.ids[row] for row in problem.rows.tolist()]):
        parent.predict(spectra.values[problem.rows], spectra.axis)
    named = [NamedSample(r, spectra.ids[r], why, True) for r, why in excluded.items() if known[r]]
    named += _outliers(parent, problem, seen, kept, spectra.ids)
    out = [each.row for each in named if each.excluded]
    problem = problem.take(np.flatnonzero(~np.isin(problem.rows, out)))
    fresh, held_out = refit_to(replace(parent, standardisation=()), problem)
    raw, samples = spectra.values[problem.rows], problem.sample_numbers
    calibration = replace(
        with_usable_limit(fresh, problem, error_of_guessing(problem)),
        standardisation=parent.standardisation,
        typical_spectrum=raw.mean(axis=0),
        copies=(BloomFilter.of(spectrum_keys(raw)),),
        floor=parent.floor if problem.y.min() >= 0 else None,
    )
    before, after = (each.measure(raw, spectra.axis)[0] for each in (parent, calibration))
    is_old = in_groups_of(seen[problem.rows], samples)
    comparison = OldAgainstNew(
        name=NEW_SAMPLES,
        ids=[spectra.ids[row] for row in problem.rows[~is_old].tolist()],
        samples=renumbered(samples[~is_old]),
        reference=problem.y[~is_old],
        by_old=before[~is_old],
        by_new=held_out[~is_old],
    )
    return Updated(
        parent=parent,
        calibration=calibration,
        problem=problem,
        is_old=is_old,
        held_out=held_out,
        named=named,
        comparisons=[] if is_old.all() else [comparison],
        shift=after - before,
    )


def on_validation_set(found: Updated, tested: Spectra, samples: Indices) -> OldAgainstNew | None:
    """Compare the models on those samples of `tested` that neither has seen."""
    both = found.parent, found.calibration
    seen = in_groups_of(np.any([each.has_seen(tested.values) for each in both], axis=0), samples)
    reference = tested.reference_if_any(found.parent.target)
    if not (rows := ~seen & ~np.isnan(reference)).any():
        return None
    with naming(tested.name, tested.ids):
        by_old, by_new = (each.predict(tested.values, tested.axis).value[rows] for each in both)
    return OldAgainstNew(
        name=VALIDATION,
        ids=[tested.ids[row] for row in np.flatnonzero(rows).tolist()],
        samples=renumbered(samples[rows]),
        reference=reference[rows],
        by_old=by_old,
        by_new=by_new,
    )
