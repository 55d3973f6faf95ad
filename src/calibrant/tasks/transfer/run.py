"""`calibrant.transfer`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np

from calibrant import axis as axes
from calibrant.crossval.folds import link, replicate_groups
from calibrant.crossval.replicates import first_rows, group_means, known_means
from calibrant.crossval.samples import REPLICATES, Samples, named_samples
from calibrant.errors import DataError, counted, listing, naming, warn
from calibrant.frozen import Array, Indices, Mask
from calibrant.io.conversion import in_unit
from calibrant.models.calibration import Calibration
from calibrant.models.copies import BloomFilter, spectrum_keys
from calibrant.options import takes
from calibrant.preprocess.chain import Chain, apply_chain
from calibrant.preprocess.standardise import Resample
from calibrant.spectra import Source, Spectra
from calibrant.tasks.columns import also_using
from calibrant.tasks.derived import derived_from, template
from calibrant.tasks.model import Model, as_model
from calibrant.tasks.transfer.choice import (
    FEWEST,
    Transferred,
    TransferSamples,
    transfer_calibration,
)
from calibrant.tasks.transfer.columns import accounted_sets
from calibrant.tasks.transfer.limits import gross_errors
from calibrant.tasks.transfer.options import TransferOptions
from calibrant.tasks.transfer.rebuild import Rebuilder
from calibrant.tasks.transfer.result import Transfer
from calibrant.wording import percent, samples_at

_LEAST_COVERED = 0.8
"""The share of the model's channels that the secondary instrument must measure."""

_ONLY_ROUNDED = 1e-3
"""Two real scans of a sample differ by more than this share of what samples differ by."""


def _paired(first: Spectra, second: Spectra) -> tuple[Spectra, Spectra, tuple[str, ...]]:
    """Return the rows whose ids both sets hold, and the ids that only one does."""
    names = [
        s.name if s.sources else f"the {n} data"
        for s, n in ((first, "primary"), (second, "secondary"))
    ]
    counting = [each.ids == tuple(map(str, range(1, len(each) + 1))) for each in (first, second)]
    if all(counting) and len(first) != len(second):
        raise DataError(
            f"There are {len(first)} spectra in {names[0]} and {len(second)} in {names[1]}, and "
            "they are only numbered. Give the samples ids, or the same rows in the same order."
        )
    shared = set(first.ids) & set(second.ids) - {""}
    unmatched = [
        [name for name in dict.fromkeys(s.ids) if name not in shared] for s in (first, second)
    ]
    told = "".join(
        f" Only in {n}: {listing(ids)}." for n, ids in zip(names, unmatched, strict=True) if ids
    )
    if len(shared) < FEWEST:
        which = f" ({listing(sorted(shared))})" if shared else ""
        raise DataError(
            f"Both instruments have {counted(len(shared), 'sample')} in common{which}, and a "
            f"transfer needs at least {FEWEST}.{told} Scan the same samples on both, under the "
            "same ids; 20 to 30 are best."
        )
    if told:
        warn(f"Samples that lack a partner were left out.{told}")
    first, second = (s.take([name in shared for name in s.ids]) for s in (first, second))
    return first, second, (*unmatched[0], *unmatched[1])


@dataclass(frozen=True, eq=False)
class _AxisMapping:
    """How the second instrument's spectra reach the model's axis."""

    like: Spectra
    """A template of the spectra that the new model takes."""
    raw: Array
    """The transfer spectra, with their own channels in rising order."""
    steps: Chain = ()
    notes: tuple[str, ...] = ()

    @cached_property
    def values(self) -> Array:
        return apply_chain(self.steps, self.raw, np.sort(self.like.axis))[0]

    def prepended_to(self, each: Transferred) -> Calibration:
        """Return a transferred calibration for spectra as that instrument delivers them."""
        return msgspec.structs.replace(
            each.calibration,
            standardisation=(*self.steps, *each.calibration.standardisation),
            typical_spectrum=self.raw[each.used].mean(axis=0),
            fingerprints=each.parent.fingerprints,
            copies=(*each.parent.copies, BloomFilter.of(spectrum_keys(self.raw))),
        )


def _axis_mapping(model: Model, second: Spectra) -> _AxisMapping:
    content = model.content
    if second.signal and content.signal and second.signal != content.signal:
        raise DataError(
            f"{second.name} holds {second.signal}, but the model needs {content.signal}. "
            "Read the spectra with `to_signal`."
        )
    own = second.ascending()
    positions = own.axis
    if content.unit and second.unit and content.unit != second.unit:
        positions = in_unit(own, content.unit).axis
    elif not (content.has_axis and second.has_axis):
        return _AxisMapping(template(model), model.values_of(second))
    elif axes.match(own.axis, content.axis) is not None:
        return _AxisMapping(template(model, second.axis), own.values)
    order = np.argsort(positions)
    rising = positions[order]
    one_step = axes.tolerance(rising) / axes.ROUNDING
    notes = _coverage_notes(model, second, axes.covers(rising, content.axis, one_step))
    step = Resample(content.axis, np.interp(content.axis, rising, order.astype(float)))
    like = replace(second, signal=second.signal or content.signal)
    return _AxisMapping(like, own.values, (step,), tuple(notes))


def _coverage_notes(model: Model, second: Spectra, covered: Mask) -> Iterator[str]:
    """Say what another axis means for the new model, or refuse one that covers too little."""
    theirs = axes.describe(second.axis, second.unit)
    # A model built with `ranges` keeps its data's whole axis, but has no use for the rest.
    used = np.any([each.gradient(model.axis) for each in model.content.calibrations], axis=0)
    if covered[used].all():
        covered = covered[used]
    if covered.mean() < _LEAST_COVERED:
        raise DataError(
            f"{second.name} ({theirs}) covers only {percent(covered.mean())} of the model's axis "
            f"({axes.describe(model.axis, model.content.unit)}), and a transfer needs "
            f"{percent(_LEAST_COVERED)}. Build the model on only the ranges that both "
            "instruments measure; if the units differ, read the spectra with `axis_unit`."
        )
    yield f"The new model takes spectra on the second instrument's axis ({theirs})."
    if not covered.all():
        yield (
            f"That instrument does not measure {counted(int(np.sum(~covered)), 'channel')} of the "
            "model's. They are inferred from the rest, and the errors shown include that."
        )


def _rebuilder(
    parent: Calibration, own: Spectra, values: Array, axis: Array, groups: Indices
) -> Rebuilder:
    y = own.reference(parent.target)
    rows, built_on = np.flatnonzero(np.isfinite(y)), parent.figures.samples
    if rows.size < max(FEWEST, built_on / 2):
        raise DataError(
            f"{own.name} has {counted(rows.size, 'value')} of {parent.target}, but the model was "
            f"built on {built_on}. Give `calibration` the data that the model was built on."
        )
    with naming(own.name, own.ids):
        errors = parent.measure(values, axis)[0] - y
    # The file still holds the outliers that the build left out.
    gross = gross_errors(parent, errors[rows]) & ~parent.has_seen(values[rows])
    if gross.any():
        names = samples_at(own.ids, rows[gross])
        warn(f"{parent.target}: rebuilding leaves out {names}, which the model misses grossly.")
    rows = rows[~gross]
    return Rebuilder(parent, values[rows], axis, y[rows], groups[rows])


def _samples(model: Model, spectra: Spectra) -> Samples:
    return named_samples(spectra, model.targets, model.sample_column(spectra))


def _refuse_unpredictable(model: Model, spectra: Spectra, values: Array) -> None:
    """Refuse a spectrum that cannot be preprocessed now, while its id is still known."""
    with naming(spectra.name, spectra.ids):
        for each in model.content.calibrations:
            each.predict(values, model.axis)


def _refuse_same_scans(first: Spectra, values: Array, second: Array, by_id: Indices) -> None:
    """Refuse the primary's own scans as the secondary's, also if they were exported anew."""
    first_codes, codes = np.split(by_id, [len(first)])
    own, other = group_means(values, first_codes), group_means(second, codes)
    differences = np.sqrt(np.mean((own - other) ** 2, axis=1))
    rounded = differences < _ONLY_ROUNDED * np.sqrt(own.var(axis=0).mean())
    copied = np.isin(spectrum_keys(second), spectrum_keys(values))
    if max(rounded.mean(), copied.mean()) > 0.5:
        raise DataError(
            f"`primary` and `secondary` hold the same scans, those of {first.name}. Scan these "
            "samples on the second instrument, and give that file as `secondary`."
        )


def _new_model(
    parent: Model,
    targets: Mapping[str, Transferred],
    mapping: _AxisMapping,
    sources: tuple[Source, ...],
    method: str,
) -> Model | None:
    if not (targets := {name: each for name, each in targets.items() if each.usable}):
        return None
    options: dict[str, object] = {
        "method": method,
        "chosen": {name: t.chosen.method for name, t in targets.items()},
    }
    cause = "the two instruments disagree on it"
    options["excluded"] = {name: dict.fromkeys(t.left_out, cause) for name, t in targets.items()}
    provenance = derived_from(parent, "transfer", sources, options)
    return Model.of(list(map(mapping.prepended_to, targets.values())), mapping.like, provenance)


@takes(TransferOptions)
def transfer(options: TransferOptions) -> Transfer:
    """Transfer a model to a second instrument, from samples that were scanned on both.

    Reference values are optional in both sets.

    Returns
    -------
    Transfer
        The new model, and each target's error before and after.

    Examples
    --------
    >>> pair = "instruments/primary.csv", "instruments/secondary.csv"
    >>> calibrant.transfer("instruments/model.json", *pair).save("second")
    """
    method, calibration, resample = options.method, options.calibration, options.resample
    if method == "rebuild" and calibration is None:
        raise DataError("Rebuilding needs the model's own data. Give it with `calibration`.")
    model = as_model(options.model)
    first, second, own, account = accounted_sets(model, options)
    first, second, unmatched = _paired(first, second)
    mapping, first_values = _axis_mapping(model, second), model.values_of(first, resample)
    own_values = model.values_of(own, resample) if own else first_values[:0]
    _refuse_unpredictable(model, first, first_values)
    _refuse_unpredictable(model, second, mapping.values)
    by_id = link(len(first) + len(second), [(*first.ids, *second.ids)])
    _refuse_same_scans(first, first_values, mapping.values, by_id)
    first_codes, codes = np.split(by_id, [len(first)])
    partners = group_means(first_values, first_codes)[codes]
    # Transfer samples are often calibration samples too, under their id or as an exact copy.
    ids = (*second.ids, *(own.ids if own else ()))
    scanned = _samples(model, first)
    on_primary = scanned.numbers[first_rows(first_codes)][codes]
    scans = [*on_primary, *(len(first) + _samples(model, own).numbers if own else ())]
    labels, own_labels = np.split(
        replicate_groups(np.vstack([partners, own_values]), ids, scans), [len(second)]
    )
    if (distinct := np.unique(labels).size) < FEWEST:
        raise DataError(
            f"{first.name} holds only {counted(distinct, 'distinct spectrum', 'distinct spectra')} "
            f"under the ids {listing(dict.fromkeys(first.ids))}, and a transfer needs {FEWEST}. "
            "Scan more samples."
        )
    standards = TransferSamples(partners, mapping.values, model.axis, labels)
    targets = {}
    for each in model.content.calibrations:
        rebuilder = _rebuilder(each, own, own_values, model.axis, own_labels) if own else None
        on_first = known_means(first.reference_if_any(each.target), first_codes)
        on_second = known_means(second.reference_if_any(each.target), codes)
        reference = np.where(np.isfinite(on_second), on_second, on_first)[codes]
        targets[each.target] = transfer_calibration(
            each, standards, second.ids, reference, rebuilder, method
        )
    sources = (*first.sources, *second.sources, *(own.sources if own else ()))
    return Transfer(
        account=also_using(account, {REPLICATES: [scanned.column]}),
        parent=model,
        model=_new_model(model, targets, mapping, sources, method),
        targets=targets,
        samples=standards.samples,
        unmatched=unmatched,
        notes=mapping.notes,
        sources=sources,
        settings={"method": method},
    )
