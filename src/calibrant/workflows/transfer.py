"""Carrying a model to a second instrument."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from calibrant import axis as axes
from calibrant.errors import DataError, counted, listing, naming, warn
from calibrant.frozen import Array, Indices
from calibrant.io.conversion import in_unit
from calibrant.io.model_file import Provenance
from calibrant.io.read import SpectraLike, as_spectra
from calibrant.maintenance.transfer import FEWEST, METHODS, Standards, Transferred, carry
from calibrant.maintenance.transfer_rebuild import Rebuilder
from calibrant.preprocess.chain import Chain, apply_chain
from calibrant.preprocess.standardise import Resample
from calibrant.report import transfer as report
from calibrant.report.page import Page, Verdict
from calibrant.spectra import Source, Spectra
from calibrant.validation.folds import fingerprints, link
from calibrant.validation.replicates import group_means
from calibrant.wording import percent
from calibrant.workflows.arguments import ModelLike
from calibrant.workflows.derived import Derivation, blank, known_references, opened
from calibrant.workflows.model import Model
from calibrant.workflows.results import Listing

_LEAST_COVERED = 0.8
"""The share of the model's channels that the secondary instrument must measure."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Transfer(Derivation):
    """A model for the second instrument, with before and after for each target."""

    model: Model | None
    """None if no target survives the transfer."""
    targets: Mapping[str, Transferred]
    comparison: report.Comparison
    sources: tuple[Source, ...]
    settings: Mapping[str, Any]

    def verdict(self) -> Verdict:
        return report.verdict(self.targets, self.comparison)

    def page(self) -> Page:
        return Page(
            title=f"Transfer of {listing(self.targets)}",
            verdict=self.verdict(),
            sections=report.sections(self.targets, self.comparison),
            sources=self.sources,
            settings=[("parent model checksum", self.parent.fingerprint), *self.settings.items()],
        )

    @property
    def ranking(self) -> Listing:
        """Each method at its best setting, best first for each target."""
        rows = [
            (name, t.method, t.details, t.error, t.disagreement, "yes" if t is each.chosen else "")
            for name, each in self.targets.items()
            for t in sorted(each.trials, key=lambda trial: trial.error)
        ]
        header = ("target", "method", "settings", "rmsecv", "disagreement", "chosen")
        return Listing(dict(zip(header, zip(*rows, strict=True), strict=True)))

    def summary(self) -> dict[str, Any]:
        targets = {
            name: {
                "method": each.chosen.method,
                "settings": each.chosen.details,
                "usable": each.usable,
                "references": int(each.referenced.sum()),
                "left_out": self.comparison.named(~each.used),
                "disagreement_before": each.before.disagreement,
                "disagreement_after": each.chosen.disagreement,
                "rmse_before": each.before.error,
                "rmsecv_after": each.chosen.error,
                "parent_expected_rmsep": each.parent.figures.expected_rmsep,
                "expected_rmsep": each.calibration.figures.expected_rmsep,
            }
            for name, each in self.targets.items()
        }
        return {
            "parent": self.parent.fingerprint,
            "samples": self.comparison.samples,
            "unmatched": list(self.comparison.unmatched),
            "targets": targets,
        }

    def _write_files(self, folder: Path) -> None:
        self.ranking.save(folder / "ranking.csv")
        if self.model:
            self.model.save(folder / "model.json")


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
    shared = set(first.ids) & set(second.ids)
    lone = [[name for name in dict.fromkeys(s.ids) if name not in shared] for s in (first, second)]
    told = "".join(
        f" Only in {n}: {listing(ids)}." for n, ids in zip(names, lone, strict=True) if ids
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
    return first, second, (*lone[0], *lone[1])


def _bridge(model: Model, second: Spectra) -> tuple[Chain, Spectra, Array, tuple[str, ...]]:
    """Return the steps onto the model's axis, a pattern of the new model's spectra, the values on
    its rising axis, and what the user should know."""
    content = model.content
    if second.signal and content.signal and second.signal != content.signal:
        raise DataError(
            f"{second.name} holds {second.signal}, but the model needs {content.signal}. "
            "Convert the spectra with --to-signal."
        )
    own = second.ascending()
    positions = own.axis
    if content.unit and second.unit and content.unit != second.unit:
        positions = in_unit(own, content.unit).axis
    elif not (content.has_axis and second.has_axis):
        return (), blank(model), model.values_of(second), ()
    elif axes.match(own.axis, content.axis) is not None:
        return (), blank(model), own.values, ()
    order = np.argsort(positions)
    rising, covered = positions[order], np.zeros(content.axis.size, dtype=bool)
    for part in axes.segments(rising):
        ends = rising[part][[0, -1]] + axes.tolerance(rising)[part][[0, -1]] * [-20, 20]
        covered |= (content.axis >= ends[0]) & (content.axis <= ends[1])
    mine, theirs = axes.describe(content.axis, content.unit), axes.describe(own.axis, own.unit)
    if covered.mean() < _LEAST_COVERED:
        raise DataError(
            f"{second.name} ({theirs}) covers only {percent(covered.mean())} of the model's axis "
            f"({mine}), and a transfer needs {percent(_LEAST_COVERED)}. Build the model on the "
            "range that both instruments measure; if the units differ, name them with --axis-unit."
        )
    notes = [f"The new model takes spectra on the second instrument's axis ({theirs})."]
    if not covered.all():
        notes.append(
            f"That instrument does not measure {counted(int(np.sum(~covered)), 'channel')} of the "
            "model's. They are inferred from the rest, and the errors shown include that."
        )
    step = Resample(content.axis, np.interp(content.axis, rising, order.astype(float)))
    return (
        (step,),
        replace(second, signal=second.signal or content.signal),
        own.values,
        tuple(notes),
    )


def _rebuilder(
    model: Model, target: str, own: Spectra, values: Array, groups: Indices
) -> Rebuilder:
    y = own.reference(target)
    known, built_on = np.isfinite(y), model[target].figures.samples
    if known.sum() < max(FEWEST, built_on / 2):
        raise DataError(
            f"{own.name} has {counted(int(known.sum()), 'value')} of {target}, but the model was "
            f"built on {built_on}. Give --calibration the data that the model was built on."
        )
    return Rebuilder(model[target], values[known], model.axis, y[known], groups[known])


def transfer(
    model: ModelLike,
    primary: SpectraLike,
    secondary: SpectraLike,
    calibration: SpectraLike | None = None,
    *,
    method: str = "auto",
    resample: bool = False,
) -> Transfer:
    """Carry a model to a second instrument, from samples that were scanned on both.

    Parameters
    ----------
    primary, secondary
        The transfer samples on the model's instrument and on the second, paired by id (arrays by
        row). The secondary may have another axis. Reference values are optional in both.
    calibration
        The data that the model was built on, which lets it be rebuilt as one of the candidates.
    method
        "auto" chooses by cross-validation over the transfer samples. Otherwise one of "none",
        "mean-difference", "slope-bias", "pds", "subspace", "ds", "average" and "rebuild".
    resample
        Interpolate primary or calibration spectra that are not on the model's axis.
    """
    if method not in (choices := ("auto", *METHODS)):
        raise DataError(f"There is no method '{method}'. Choose from {', '.join(choices)}.")
    if method == "rebuild" and calibration is None:
        raise DataError("Rebuilding needs the model's own data. Give it with --calibration.")
    model, path = opened(model)
    first, second, unmatched = _paired(as_spectra(primary), as_spectra(secondary))
    own = None if calibration is None else as_spectra(calibration)
    bridge, like, raw, notes = _bridge(model, second)
    values = apply_chain(bridge, raw, np.sort(like.axis))[0]
    first_values = model.values_of(first, resample)
    own_values = model.values_of(own, resample) if own else first_values[:0]
    for spectra, checked in ((first, first_values), (second, values)):
        with naming(spectra.name, spectra.ids):
            for each in model.content.calibrations:
                each.predict(checked, model.axis)

    number = {name: place for place, name in enumerate(dict.fromkeys(first.ids))}
    first_codes, codes = (np.array([number[name] for name in s.ids]) for s in (first, second))
    partners = group_means(first_values, first_codes)[codes]
    # Transfer samples are often calibration samples too, under their id or as an exact copy.
    marks = fingerprints(np.vstack([partners, own_values]))
    groups = link(len(marks), [(*second.ids, *(own.ids if own else ())), marks])
    if (distinct := np.unique(groups[: len(second)]).size) < FEWEST:
        raise DataError(
            f"{first.name} holds only {counted(distinct, 'distinct spectrum', 'distinct spectra')} "
            f"under the ids {listing(number)}, and a transfer needs {FEWEST}. Scan more samples."
        )
    standards = Standards(partners, values, model.axis, groups[: len(second)])
    targets = {}
    for each in model.content.calibrations:
        here, there = (
            known_references(s, each.target, c) for s, c in ((second, codes), (first, first_codes))
        )
        reference = np.where(np.isfinite(here), here, there)[codes]
        rebuilder = own and _rebuilder(model, each.target, own, own_values, groups[len(second) :])
        targets[each.target] = carry(
            each, standards, reference, rebuilder or None, None if method == "auto" else method
        )

    sources = (*first.sources, *second.sources, *(own.sources if own else ()))
    options = {"method": method, "chosen": {name: t.chosen.method for name, t in targets.items()}}
    provenance = Provenance(
        made_by="transfer", inputs=sources, options=options, parent=model.fingerprint
    )
    carried = [
        msgspec.structs.replace(
            each.calibration,
            standardisation=(*bridge, *each.calibration.standardisation),
            typical_spectrum=raw[each.used].mean(axis=0),
            fingerprints=(*each.parent.fingerprints, *fingerprints(raw)),
        )
        for each in targets.values()
    ]
    usable = any(each.usable for each in targets.values())
    return Transfer(
        parent=model,
        parent_path=path,
        model=Model.of(carried, like, provenance) if usable else None,
        targets=targets,
        comparison=report.Comparison(
            ids=second.ids,
            samples=standards.samples,
            unmatched=unmatched,
            axis=model.axis,
            unit=model.content.unit,
            signal=model.content.signal,
            primary=partners,
            secondary=values,
            notes=notes,
        ),
        sources=sources,
        settings={"method": method},
    )
