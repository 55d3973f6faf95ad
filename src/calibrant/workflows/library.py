"""Building a library of materials."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import structs

from calibrant.errors import DataError, naming, warn
from calibrant.identity.evidence import Evidence, gather
from calibrant.identity.fit import Rules, fit_materials
from calibrant.identity.labelled import sort_out
from calibrant.identity.material import MethodName
from calibrant.identity.search import search
from calibrant.io.library_file import LibraryFile, check_values
from calibrant.io.model_file import Provenance
from calibrant.io.read import SpectraLike, as_spectra
from calibrant.preprocess.chain import as_chain, describe, fit_chain
from calibrant.preprocess.channels import Ranges
from calibrant.report.identity import Study, library_page, library_verdict
from calibrant.workflows.identify import Library
from calibrant.workflows.results import Listing, Outcome

if TYPE_CHECKING:
    from calibrant.report.page import Page, Verdict


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LibraryResult(Outcome):
    """A `library`, and the `evidence` of how well it works."""

    library: Library
    study: Study

    @property
    def evidence(self) -> Evidence:
        return self.study.evidence

    @cached_property
    def _verdict(self) -> "Verdict":
        return library_verdict(self.study)

    def verdict(self) -> "Verdict":
        return self._verdict

    def page(self) -> "Page":
        return library_page(self.study, self._verdict, self.library.content)

    def summary(self) -> dict[str, Any]:
        evidence, names = self.evidence, self.library.names
        materials = {
            material.name: {
                "method": material.method,
                "spectra": material.spectra,
                "samples": material.samples,
                "dimensions": len(material.axes),
                "rms_group_size": material.ellipsoid.group_size if material.ellipsoid else math.nan,
                **asdict(rates),
            }
            for material, rates in zip(evidence.materials, evidence.rates, strict=True)
        }
        return {
            "alpha": None if self.study.rules.cutoff else self.study.rules.alpha,
            "cutoff": self.study.rules.cutoff,
            "false_reject": evidence.false_reject,
            "accuracy": evidence.accuracy,
            "answers": evidence.answers,
            "wavelengths": self.study.wavelengths,
            "materials": materials,
            "confusion": evidence.confusion,
            "pairs_at_risk": [
                asdict(pair) | {"material": names[pair.material], "other": names[pair.other]}
                for pair in evidence.pairs
            ],
            "notes": self.study.notes,
        }

    def _write_files(self, folder: Path) -> None:
        self.library.save(folder / "library.json")
        rows = [{"material": name, **row} for name, row in self.summary()["materials"].items()]
        Listing.of(rows).save(folder / "materials.csv")


def build_library(
    data: SpectraLike,
    label: str | Sequence[object],
    *,
    group: str | Sequence[object] | None = None,
    method: MethodName = "pca",
    covariance: str = "own",
    alpha: float = 0.05,
    cutoff: float | None = None,
    rms_group_size: bool = False,
    components: int | None = None,
    wavelengths: Sequence[float] = (),
    wavelength_count: int | None = None,
    preprocess: str | None = None,
    ranges: Sequence[tuple[float, float]] = (),
    merge_labels: bool = False,
) -> LibraryResult:
    """Build a library from labelled spectra, and test it by cross-validation.

    Parameters
    ----------
    label, group
        A column's name, or one value per spectrum: the material, and the sample or lot that
        replicates share. Repeated ids and exact copies are replicates too.
    method
        "pca" (scores and the spectral residual), "wavelengths" (Mahalanobis on a few), or
        "euclidean" or "correlation" matching with the mean spectrum.
    covariance
        "own" for each material, or "pooled" over all, which suits many small materials.
    alpha
        The share of true members that the limits are to reject.
    cutoff, rms_group_size
        A fixed limit in place of `alpha`: on the Mahalanobis distance D, or with `rms_group_size`
        on D / RMSG; for matching, the largest distance or the least correlation.
    components, wavelengths, wavelength_count
        Fix what is otherwise chosen. The last two imply the method "wavelengths".
    preprocess
        Such as "snv+d1:15". By default distances are measured on the spectra as they are, and
        the discriminating model searches for its own treatment.
    ranges
        Use only these stretches of the axis.
    merge_labels
        Treat labels that differ only in case, spaces or a full stop as one material.
    """
    chosen = tuple(map(float, wavelengths))
    rules = Rules(
        method="wavelengths" if method == "pca" and (chosen or wavelength_count) else method,
        covariance=covariance,
        alpha=alpha,
        cutoff=cutoff,
        rms_group_size=rms_group_size,
        components=components,
        wavelengths=chosen,
        wavelength_count=wavelength_count,
    )
    given = as_spectra(data)
    columns = {"label": label, "group": group}
    for role, column in columns.items():
        if column is not None and not isinstance(column, str):
            cells = tuple("" if cell is None or cell != cell else str(cell) for cell in column)
            given, columns[role] = replace(given, labels={**given.labels, role: cells}), role
    spectra, raw, notes = sort_out(
        given.ascending(),
        str(columns["label"]),
        group if group is None else str(columns["group"]),
        merge_labels,
    )
    for note in notes:
        warn(note)
    window = (Ranges(tuple((float(a), float(b)) for a, b in ranges)),) if len(ranges) else ()
    chain = (*window, *as_chain(preprocess or "raw"))
    folds = raw.folds(10 if len(spectra) <= 2000 else 5)
    if not 1e-100 < np.abs(spectra.values).max() < 1e100:
        raise DataError(f"{spectra.name}: the values are all zero, or absurd. Check the file.")
    with naming(spectra.name, spectra.ids):
        steps, values, axis = fit_chain(chain, spectra.values, spectra.axis)
        treated = replace(raw, values=values)
        rules.check(treated, axis)
        materials = fit_materials(treated, axis, rules, rules.too_small(treated))
        found = search(raw, spectra.axis, folds, window, chain if preprocess else None)
    options = columns | asdict(rules) | {"wavelengths": list(chosen), "preprocess": describe(steps)}
    content = LibraryFile(
        provenance=Provenance(made_by="library", inputs=spectra.sources, options=options),
        axis=spectra.axis,
        unit=spectra.unit,
        signal=spectra.signal,
        has_axis=spectra.has_axis,
        descending=bool(given.axis[0] > given.axis[-1]),
        check_spectrum=spectra.values.mean(axis=0),
        check_values=np.empty(0),
        steps=steps,
        cutoff=None if rules.matches else cutoff,
        materials=tuple(materials),
        classifiers=found.classifiers,
    )
    study = Study(
        rules=rules,
        evidence=gather(treated, axis, rules, materials, folds, found.probabilities),
        trials=found.trials,
        ids=spectra.ids,
        axis=axis,
        notes=tuple(notes),
    )
    library = Library(structs.replace(content, check_values=check_values(content)))
    return LibraryResult(library=library, study=study)
