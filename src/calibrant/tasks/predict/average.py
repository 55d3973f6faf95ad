"""One result for each sample, from its scans."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from calibrant.crossval.folds import link
from calibrant.crossval.id_stems import stem_as_written
from calibrant.crossval.replicates import first_rows
from calibrant.crossval.samples import find_samples, is_ids_only
from calibrant.errors import warn
from calibrant.frozen import Array, Indices, Mask
from calibrant.io.output import Column, Columns
from calibrant.spectra import Spectra
from calibrant.tasks.model import Model
from calibrant.tasks.predict.repeatability import ScanValues, check_scans

DISAGREE = "scans disagree"
_SPIKED = "spike or noise"


def sample_names(spectra: Spectra, column: str | None) -> list[str]:
    """Return each scan's sample. Only names join scans: alike spectra may be different samples."""
    if is_ids_only(spectra, column):
        return list(spectra.ids)
    if column is None:
        found = find_samples(spectra, if_named=True)
        if (column := found.column) or found.stem:
            warn(found.note(spectra.ids) or f"The samples are named by column '{column}'.")
        if found.stem:
            joined = np.bincount(found.numbers[first_rows(found.stated)])[found.numbers] > 1
            return [
                stem_as_written(name, found.stem) if has_others else name
                for name, has_others in zip(spectra.ids, joined.tolist(), strict=True)
            ]
    cells = spectra.label(column) if column else spectra.ids
    return [cell or name for cell, name in zip(cells, spectra.ids, strict=True)]


def _remarks(ids: Column, samples: Indices, stray: Mask, disagree: Mask) -> dict[int, list[str]]:
    """Return, by sample, what the comparison of its scans found."""
    found = {sample: [DISAGREE] for sample in np.flatnonzero(disagree).tolist()}
    for row in np.flatnonzero(stray).tolist():
        place = np.count_nonzero(samples[: row + 1] == samples[row])
        scan = f"{ids[row]} (scan {place} of the sample, row {row + 1})"
        found.setdefault(int(samples[row]), []).append(f"stray scan left out: {scan}")
    return found


def _joined_flags(
    flags: Column, remarks: Mapping[int, list[str]], samples: Indices, stray: Mask
) -> list[str]:
    """Return each sample's remarks, and then the flags of its scans that count."""
    found = defaultdict(list, {sample: list(texts) for sample, texts in remarks.items()})
    for sample, text, left_out in zip(samples.tolist(), flags, stray.tolist(), strict=True):
        if text and not left_out:
            found[sample] += text.split("; ")
    texts = [""] * (int(samples.max()) + 1)
    for sample, own in found.items():
        texts[sample] = "; ".join(dict.fromkeys(own))
    return texts


def averaged(
    table: Columns, names: list[str], model: Model, stated: Mapping[str, float]
) -> dict[str, Any]:
    """Return the means of a table of predictions by sample. `stated` holds repeatability SDs.

    The intervals are averaged too, not narrowed: the errors of the model and of the reference
    method are the same in every scan.
    """
    samples = link(len(names), [names])
    heads = first_rows(samples)
    if heads.size == len(names):
        warn(
            "No sample has more than one scan, so nothing was averaged. Give the scans of a sample "
            "one id, or name the column of samples with `group`."
        )
    targets = [
        ScanValues(np.asarray(table[c.target]), c.figures.expected_rmsep, stated.get(c.target))
        for c in model.content.calibrations
    ]
    spiked = np.any([[_SPIKED in f for f in table[f"{t}_flags"]] for t in model.targets], axis=0)
    stray, disagree = check_scans(targets, samples, spiked)
    counts = np.bincount(samples[~stray])
    remarks = _remarks(table["sample"], samples, stray, disagree)

    def mean(values: Array) -> Array:
        return np.bincount(samples[~stray], values[~stray]) / counts

    means: dict[str, Any] = {"sample": [names[row] for row in heads.tolist()], "scans": counts}
    for name, column in table.items():
        if isinstance(column, np.ndarray):
            means[name] = mean(column)
        elif name != "sample":
            means[name] = _joined_flags(column, remarks, samples, stray)
    for target, scans in zip(model.targets, targets, strict=True):
        variance = mean((scans.values - means[target][samples]) ** 2)
        means[f"{target}_sd"] = np.sqrt(
            variance * counts / np.where(counts > 1, counts - 1, np.nan)
        )
    return means
