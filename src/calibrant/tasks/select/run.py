"""`calibrant.select`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from calibrant.audit.sample_space import SampleSpace, far_out, joint_space, model_space
from calibrant.crossval.folds import link
from calibrant.crossval.replicates import first_rows, group_means, known_means
from calibrant.crossval.samples import find_samples, named_samples
from calibrant.errors import DataError, counted, listing, naming, warn
from calibrant.frozen import Array, Frozen, Indices, Mask
from calibrant.inputs import tracks_inputs
from calibrant.io.arguments import as_names
from calibrant.io.output import Columns, PathLike, whole_folder, write_table
from calibrant.io.read import as_spectra
from calibrant.models.pca import components_as_asked
from calibrant.options import takes
from calibrant.preprocess.chain import as_chain, fit_chain
from calibrant.preprocess.step import Step
from calibrant.spectra import Spectra
from calibrant.tasks.columns import accounted, warn_if_numbered
from calibrant.tasks.model import Model, as_model
from calibrant.tasks.results import Rows
from calibrant.tasks.select.options import SelectOptions
from calibrant.tasks.select.selection import NEIGHBOURHOOD, duplex, kennard_stone, shenk_westerhaus
from calibrant.wording import samples_at


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Selection(Frozen, Rows):
    """The chosen samples, in the order chosen. `chosen` and `rest` are their spectra.

    Attributes
    ----------
    rows
        One row of `spectra` for each chosen sample.
    mask : (n,)
        True for every spectrum of a chosen sample, replicates included.
    novelty : (n,), with a model
        Each sample's distance from the calibration; `predict` raises a flag from about 1.

    Examples
    --------
    >>> len(calibrant.select("test.csv", 10).chosen)
    10
    """

    spectra: Spectra
    rows: Indices
    mask: Mask
    group: str | None = None
    novelty: Array | None = None

    def columns(self) -> Columns:
        rows, ids = self.rows.tolist(), self.spectra.ids
        table: dict[str, Any] = {"sample": [ids[row] for row in rows], "row": self.rows + 1}
        if self.group:
            labels = self.spectra.label(self.group)
            table["group"] = [labels[row] for row in rows]
        if self.novelty is not None:
            table["novelty"] = self.novelty[self.rows]
        return table

    @property
    def chosen(self) -> Spectra:
        return self.spectra.take(self.mask)

    @property
    def rest(self) -> Spectra:
        if self.mask.all():
            raise DataError(
                "Every sample was chosen, so none is left to validate on. Ask for fewer."
            )
        return self.spectra.take(~self.mask)

    @tracks_inputs
    def save_split(self, folder: PathLike, *, force: bool = False) -> None:
        """Write the chosen spectra as calibration.csv, and the rest as validation.csv."""
        from calibrant.tasks.convert.run import convert

        sets = {"calibration.csv": self.chosen, "validation.csv": self.rest}
        with whole_folder(folder, force) as scratch:
            for name, spectra in sets.items():
                write_table(convert(spectra).columns(), scratch / name)


def _samples(
    spectra: Spectra, targets: Sequence[str], group: str | None, model: Model | None
) -> Indices:
    """Number the samples. A `group` may mark them, or whole lots of them."""
    if group is None and model is not None:
        found = named_samples(spectra, targets, model.sample_column(spectra))
    else:
        found = find_samples(spectra, targets, group)
    if note := found.note(spectra.ids):
        warn(note)
    return found.numbers


def _counted_rows(spectra: Spectra, samples: Indices, count: int | None) -> Indices:
    """Return the rows that count: one per sample, or all if only so can `count` be met."""
    rows = first_rows(samples)
    if count is None or 1 <= count <= rows.size:
        return rows
    if not 1 <= count <= len(spectra):
        raise DataError(
            f"{spectra.name} holds {counted(rows.size, 'sample')}, so {count} cannot be chosen. "
            f"Ask for 1 to {rows.size}."
        )
    warn(
        f"{spectra.name} holds only {counted(rows.size, 'different sample')}, so the count of "
        f"{count} is taken to mean spectra. Replicates and exact copies stay together."
    )
    return np.arange(len(spectra))


def _references(spectra: Spectra, targets: Sequence[str], groups: Indices) -> Array:
    """Return each group's mean reference values (groups, targets)."""
    if not targets:
        raise DataError(
            "SPXY also spreads the reference values. Name their column with `target`; "
            f"{spectra.name} has: {listing(spectra.references, 20) or 'none'}."
        )
    references = np.column_stack([known_means(spectra.reference(t), groups) for t in targets])
    if (missing := np.isnan(references.sum(axis=1))[groups]).any():
        raise DataError(
            f"{spectra.name}: SPXY needs every reference value, but {listing(targets)} is missing "
            f"for {samples_at(spectra.ids, missing)}. Use Kennard-Stone instead."
        )
    return references


def _treated_means(spectra: Spectra, preprocess: str | Sequence[Step], groups: Indices) -> Array:
    rising = spectra.ascending()
    with naming(spectra.name, spectra.ids):
        return group_means(fit_chain(as_chain(preprocess), rising.values, rising.axis)[1], groups)


def _in_model_space(
    model: Model, spectra: Spectra, targets: Sequence[str], groups: Indices, resample: bool
) -> tuple[SampleSpace, Array]:
    """Return the groups as the model sees them, and their distances from its calibration."""
    calibrations = [model[name] for name in targets or model.targets]
    values = model.values_of(spectra, resample)
    with naming(spectra.name, [spectra.ids[row] for row in first_rows(groups)]):
        space, gaps = model_space(calibrations, group_means(values, groups), model.axis)
    in_model = np.all([each.has_seen(values) for each in calibrations], axis=0)
    return space, np.where(np.bincount(groups, ~in_model) > 0, gaps, 0.0)


def _in_order_chosen(rows: Indices, groups: Indices, picked: Indices) -> Indices:
    """Return those of `rows` whose group was `picked`, group by group."""
    place = np.full(groups.max() + 1, -1)
    place[picked] = np.arange(picked.size)
    rows = rows[place[groups[rows]] >= 0]
    return rows[np.argsort(place[groups[rows]], kind="stable")]


@takes(SelectOptions)
def select(options: SelectOptions) -> Selection:
    """Choose the samples that best span a set of spectra.

    The scans of one sample count once. By default distances are Euclidean, on the
    spectra as they are.

    Returns
    -------
    Selection
        The samples in the order chosen.

    Examples
    --------
    >>> calibrant.select("train.csv", 40).save("for_analysis.csv")
    """
    model = None if options.model is None else as_model(options.model)
    named, ids = (["group"], model.content.id_heading) if model else (["group", "target"], None)
    spectra, options, account = accounted(as_spectra(options.data), options, *named, ids=ids)
    warn_if_numbered(spectra, account)
    count, method, group = options.count, options.method, options.group
    targets = as_names(options.target)
    samples = _samples(spectra, targets, group, model)
    groups = link(len(spectra), [samples.tolist(), spectra.label(group)]) if group else samples
    if options.share is not None:
        count = max(1, round(options.share * (int(samples.max()) + 1)))
    rows = _counted_rows(spectra, samples, count)
    sizes, novelty = np.bincount(groups[rows]), None
    picked, remote = np.zeros(1, dtype=np.intp), np.zeros(sizes.size, dtype=bool)

    if model is not None:
        space, gaps = _in_model_space(model, spectra, targets, groups, options.resample)
        picked, novelty = kennard_stone(space, count or 0, sizes, gaps=gaps), gaps[groups]
    elif sizes.size > 1:
        points = _treated_means(spectra, options.preprocess, groups)
        if options.components is not None or method == "shenk-westerhaus":
            pca = components_as_asked(points, options.components)
            points = pca.scores(points) / np.sqrt(pca.variances)
        if method == "spxy":
            space = joint_space(points, _references(spectra, targets, groups))
        else:
            space = SampleSpace.of(points)
        if method == "shenk-westerhaus":
            picked = shenk_westerhaus(points, count, sizes, options.neighbourhood or NEIGHBOURHOOD)
        else:
            picked = (duplex if method == "duplex" else kennard_stone)(space, count or 0, sizes)
        remote = far_out(space.radii)

    rows = _in_order_chosen(rows, groups, picked)
    if count is not None and rows.size != count:
        warn(f"Chose {rows.size} samples, not {count}, to keep groups whole.")
    if (suspect := rows[remote[groups[rows]]]).size:
        warn(
            f"Chosen, but far from all the others: {samples_at(spectra.ids, suspect)}. "
            "Check these spectra before paying for their analysis."
        )
    mask = np.isin(groups, picked)
    return Selection(spectra=spectra, rows=rows, mask=mask, group=group, novelty=novelty)
