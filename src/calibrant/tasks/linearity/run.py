"""Whether, how much and where a calibration is nonlinear."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from calibrant import progress
from calibrant.audit.linearity.edge_check import Edges, held_out_pls
from calibrant.audit.linearity.pairs import Nonlinearity, assess, why_untestable
from calibrant.audit.linearity.selection import select_channels
from calibrant.audit.linearity.wavelengths import Wavelengths, analyse
from calibrant.crossval.folds import replicate_groups
from calibrant.crossval.replicates import group_means
from calibrant.errors import DataError, counted, listing, warn
from calibrant.frozen import Array, Indices
from calibrant.io.account import Account
from calibrant.io.arguments import as_names
from calibrant.io.read import as_spectra
from calibrant.io.table import Table, as_table
from calibrant.options import takes
from calibrant.report.chart import titled
from calibrant.spectra import Spectra
from calibrant.tasks.columns import accounted, also_using
from calibrant.tasks.curve.method import WEIGHT_POWERS, weight_name
from calibrant.tasks.curve.readings import in_order, numbers
from calibrant.tasks.linearity.options import LinearityOptions, NonlinearityOptions
from calibrant.tasks.linearity.result import PairLinearity, SpectralLinearity
from calibrant.tasks.linearity.standards import (
    NAME_THE_COLUMNS,
    WEIGHTS,
    ChosenRows,
    chosen_rows,
    refuse_gaps,
)
from calibrant.tasks.linearity.verdict import TargetLinearity, TestedPairs
from calibrant.wording import samples_at

_FOR_BOTH = ("group", "degree", "alpha", "tolerance")
_FOR_PAIRS = ("x", "y", "weights", "order", "analyte", "batch", "roles", "levels")
_FOR_SPECTRA = ("analysis", "sources")


@takes(NonlinearityOptions)
def nonlinearity(options: NonlinearityOptions) -> Nonlinearity:
    """Test whether y is a nonlinear function of x, and measure by how much.

    Returns
    -------
    Nonlinearity
        With `value` (NL), `p_value`, `interval`, `range`, `reading` and `linear_range(tolerance)`.

    Examples
    --------
    >>> round(calibrant.nonlinearity([1, 2, 4, 8, 16], [1.02, 1.95, 3.86, 7.35, 13.45]).value, 3)
    0.045
    """
    xs, ys, weights = _vector(options.x, "x"), _vector(options.y, "y"), options.weights
    given = None if weights is None or isinstance(weights, str) else _vector(weights, "weights")
    for name, values in (("y", ys), ("weights", given)):
        if values is not None and values.size != xs.size:
            raise DataError(
                f"x has {counted(xs.size, 'value')}, but {name} has {values.size}. "
                "Give one of each for every point."
            )
    if isinstance(weights, str):
        given = _named_weights(weights, xs, ys)
    if given is not None and np.any(given <= 0):
        place = np.argmax(given <= 0)
        raise DataError(
            f"The weight at x = {xs[place]:g} is {given[place]:g}. Give positive weights, or "
            "leave that point out."
        )
    return assess(xs, ys, given, degree=options.degree, alpha=options.alpha)


def _vector(values: ArrayLike, name: str) -> Array:
    vector = numbers(values, name)
    if (missing := np.isnan(vector)).any():
        raise DataError(
            f"{name} has no value at position {np.argmax(missing) + 1}. "
            "Correct it, or leave that point out."
        )
    return vector


def _named_weights(text: str, x: Array, y: Array) -> Array | None:
    if (name := weight_name(text)) not in WEIGHTS:
        raise DataError(f"There is no weight '{text}'. Choose one of {listing(WEIGHTS)}.")
    if name == "none":
        return None
    base = np.abs(x if "x" in name else y)
    if not base.all():
        raise DataError(
            f"The weight {name} is infinite where {name[2]} is 0. Leave the blanks out, or give "
            "a weight for each point."
        )
    return base ** -float(WEIGHT_POWERS[name])


def _tested(
    options: LinearityOptions, x: Array, y: Array, weights: str | Array | None = None
) -> dict[str, Any]:
    test = nonlinearity(x, y, weights=weights, degree=options.degree, alpha=options.alpha)
    found = None if options.tolerance is None else test.linear_range(options.tolerance)
    return {"test": test, "tolerance": options.tolerance, "linear_range": found}


def _stated(options: LinearityOptions, *names: str) -> list[tuple[str, str]]:
    values = ((name, getattr(options, name)) for name in names)
    return [(name, str(value)) for name, value in values if value not in (None, "auto")]


@takes(LinearityOptions)
def check_linearity(options: LinearityOptions) -> PairLinearity | SpectralLinearity:
    """Study the linearity of a table's columns `x` and `y`, or of spectra with a `target`.

    Returns
    -------
    PairLinearity or SpectralLinearity
        For pairs or for spectra, each with `verdict()`, `report(path)` and `save(folder)`.

    Examples
    --------
    >>> calibrant.check_linearity("sugars/train.csv", target="sucrose").wavelengths.analysis
    'design'
    """
    targets = as_names(options.target)
    if not targets and isinstance(options.data, Spectra):
        raise DataError(NAME_THE_COLUMNS)
    if unusable := _stated(options, *(_FOR_PAIRS if targets else _FOR_SPECTRA)):
        kind = "spectra with `target`" if targets else "pairs"
        raise DataError(f"`{unusable[0][0]}` does not apply to {kind}. Leave it out.")
    if targets:
        return _of_spectra(as_spectra(options.data), options)  # type: ignore[arg-type]
    return _of_pairs(chosen_rows(as_table(options.data), options), options)  # type: ignore[arg-type]


def _of_pairs(chosen: ChosenRows, options: LinearityOptions) -> PairLinearity:
    table, used = chosen.table, chosen.account.used
    points = _points(chosen, options)
    try:
        tested = _tested(options, *points[1:])
    except DataError as error:
        raise DataError(f"{table.name}: {error}") from error
    x, y, internal = used["x"], used["y"], used.get("internal_standard")
    return PairLinearity(
        **tested,
        names=points[0],
        x_label=titled(x, chosen.unit if "unit" in used else table.unit(x)),
        y_label=f"{y} / {internal}" if internal else titled(y, table.unit(y)),
        source=table.source,
        settings=_stated(options, *_FOR_BOTH, *_FOR_PAIRS),
        account=chosen.account,
    )


def _points(
    chosen: ChosenRows, options: LinearityOptions
) -> tuple[list[str], Array, Array, str | Array | None]:
    """Return the points' names, x, y and weights, with repeat readings averaged."""
    table, used, rows, xs = chosen.table, chosen.account.used, chosen.rows, chosen.x
    group = options.group or used.get("group")
    labels = table.text(heading) if (heading := group or used.get("sample")) else ()
    names = [(labels and labels[row]) or f"line {table.lines[row]}" for row in rows]
    repeats = _Repeats.of(np.unique(names, return_inverse=True)[1] if group else rows, xs[:, None])
    weights: str | Array | None = options.weights or used.get("weights")
    if isinstance(weights, str) and weight_name(weights) not in WEIGHTS:
        refuse_gaps(table, rows, weights, column := table.numbers(weights))
        weights = repeats.mean(column[rows])
    firsts = repeats.firsts
    return [names[row] for row in firsts], xs[firsts], repeats.mean(chosen.y), weights


@dataclass(frozen=True)
class _Repeats:
    """Readings of one sample. They share its errors, so counted singly they suggest curvature."""

    codes: Indices
    firsts: Indices

    @classmethod
    def of(cls, groups: Indices, references: Array) -> "_Repeats":
        """Take rows for repeats if they share both a group and their reference values."""
        return cls(*in_order(groups, *np.nan_to_num(references, nan=np.inf).T))

    def mean(self, values: Array) -> Array:
        return values if self.firsts.size == len(values) else group_means(values, self.codes)


def _averaged(
    spectra: Spectra, targets: Sequence[str], group: str | None
) -> tuple[Spectra, Indices]:
    """Return one spectrum for each sample, on a rising axis, and the groups that keep together."""
    amounts = np.column_stack([spectra.reference(name) for name in targets])
    groups = replicate_groups(spectra.values, spectra.ids, spectra.label(group) if group else ())
    repeats = _Repeats.of(groups, amounts)
    samples = replace(spectra.take(repeats.firsts), values=repeats.mean(spectra.values)).ascending()
    if len(samples) < len(spectra):
        warn(f"{spectra.name}: {len(spectra)} spectra were averaged into {len(samples)} samples.")
    return samples, groups[repeats.firsts]


def _by_wavelength(samples: Spectra, targets: list[str], options: LinearityOptions) -> Wavelengths:
    complete = np.isfinite(np.sum([samples.reference(name) for name in targets], axis=0))
    if not complete.all():
        warn(
            f"{samples.name}: the analysis by wavelength leaves out the samples that lack a "
            f"reference value: {samples_at(samples.ids, ~complete, 8)}."
        )
    references = {name: column[complete] for name, column in samples.references.items()}
    values = samples.values[complete]
    return analyse(values, samples.axis, references, targets, options.analysis, options.sources)


def _of_spectra(spectra: Spectra, options: LinearityOptions) -> SpectralLinearity:
    spectra, options, account = accounted(spectra, options, "target", "group")
    targets = list(dict.fromkeys(map(spectra.column_name, as_names(options.target))))
    samples, groups = _averaged(spectra, targets, options.group)
    known = {name: np.isfinite(samples.reference(name)) for name in targets}
    for name, rows in known.items():
        reference = samples.reference(name)[rows]
        if reason := why_untestable(reference, reference, options.degree or 2):
            raise DataError(f"{spectra.name}, column '{name}': {reason} Measure more levels.")
    wavelengths = _by_wavelength(samples, targets, options)
    analytes, edges = {}, dict[bytes, Edges]()
    for name, rows in progress.track(known.items(), "Checking each target"):
        own = samples if rows.all() else samples.take(rows)
        if (key := rows.tobytes()) not in edges:
            edges = {key: Edges(own.values, own.axis, groups[rows], options.sources)}
        reference = own.reference(name)
        predicted, factors = held_out_pls(own.values, reference, groups[rows], options.seed)
        analytes[name] = TargetLinearity(
            predictions=TestedPairs(
                **_tested(options, reference, predicted),
                names=own.ids,
                x_label=f"Reference {name}",
                y_label=f"Predicted {name}",
            ),
            factors=factors,
            selection=select_channels(own.values, reference, options.alpha),
            edge=edges[key].check(reference, options.seed),
        )
    settings = _stated(options, *_FOR_BOTH, *_FOR_SPECTRA, "seed")
    designed = wavelengths.design.factors if wavelengths.design else ()
    return SpectralLinearity(
        account=also_using(account, {"factor": designed}),
        samples=samples,
        wavelengths=wavelengths,
        targets=analytes,
        settings=settings,
    )


def found_columns(data: Spectra | Table, account: Account, given: Mapping[str, Any]) -> Account:
    if isinstance(data, Spectra) or "target" in given:
        return account
    return chosen_rows(data, LinearityOptions(data, **given)).account
