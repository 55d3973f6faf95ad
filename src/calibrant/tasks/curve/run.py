"""`calibrant.fit_curve` for one curve, and `calibrant.quantify` for a table of analytes."""

from collections.abc import Mapping
from numbers import Number
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from calibrant.errors import DataError, listing, warn
from calibrant.io.account import Account
from calibrant.io.arguments import as_names
from calibrant.options import takes
from calibrant.tasks.curve.batch import evaluate
from calibrant.tasks.curve.calibrate import calibrate_together
from calibrant.tasks.curve.method import SETTINGS, Method, TableMeanings, changed, weight_name
from calibrant.tasks.curve.method_file import load_method
from calibrant.tasks.curve.notes import cautions
from calibrant.tasks.curve.options import CurveOptions, FitCurveOptions, QuantifyOptions, with_axes
from calibrant.tasks.curve.readings import Readings, numbered, numbers
from calibrant.tasks.curve.recognition import as_qpcr
from calibrant.tasks.curve.reported import check_specified
from calibrant.tasks.curve.result import FittedCurve, Quantification
from calibrant.tasks.curve.saved import SavedCurves, load_curves
from calibrant.tasks.curve.shapes import shape_of

if TYPE_CHECKING:
    from calibrant.io.table import Table
    from calibrant.tasks.curve.table import Interpretation

_OF_SAMPLES = {"spec", "content_unit", "subtract_blank", "level", "interval", "x_on_y"}
_OF_SAMPLES |= {"stock_uncertainty", "weight_uncertainty", "volume_uncertainty"}
"""The settings that may differ from those of saved curves."""


def _method(
    options: CurveOptions, weights: str | ArrayLike | None, saved: Method | None = None
) -> Method:
    """Lay the options over the method file, and that over the rule set."""
    if isinstance(weights, str):
        weights = weight_name(weights)
    elif options.sd0 is not None and weights is None:
        weights = "two-component"
    given = {
        name: value
        for name, value in vars(options).items()
        if value is not None and (name in SETTINGS or name == "method")
    }
    if saved and (fitting := [name for name in given if name not in _OF_SAMPLES]):
        raise DataError(
            f"`{fitting[0]}` would change the saved curves. Leave it out, or run "
            "their standards again."
        )
    base = saved or load_method(given.pop("method", None), given.pop("rules", None))
    if "spec" in given:
        given["spec"] = list(as_names(given["spec"] or ())) or None
    method = changed(base, **given | {"weights": weights})
    models = {"": method} | {f"{n}: ": method.with_choice(c) for n, c in method.analytes.items()}
    for name, model in models.items():
        shape = shape_of(model)
        if conflict := shape.conflict(model) or shape.settled(model).conflict():
            raise DataError(f"{name}{conflict}.")
    return method


def _standards(options: FitCurveOptions, sd: ArrayLike | None) -> Readings:
    x, y, preparations = numbers(options.x, "x"), numbers(options.y, "y"), options.preparations
    stated: dict[str, Any] = {} if sd is None else {"sd": numbers(sd, "sd")}
    if preparations is not None:
        if isinstance(preparations, Number):
            raise DataError("`preparations` takes a label for each standard, such as [1, 1, 2, 2].")
        stated["preparation"] = numbered(list(preparations))[1]
    if len(sizes := set(map(len, (x, y, *stated.values())))) > 1:
        raise DataError(
            f"The standards have {listing(sorted(sizes))} values in x, y and the rest. "
            "Give one of each for every standard."
        )
    blanks = None if options.blanks is None else numbers(options.blanks, "blanks")
    return Readings.of_standards(x, y, stated, blanks)


@takes(FitCurveOptions)
def fit_curve(options: FitCurveOptions) -> FittedCurve:
    """Fit responses `y` to the standards' concentrations `x`.

    Returns
    -------
    FittedCurve
        Its `inverse` gives a sample's concentration and interval.

    Examples
    --------
    >>> curve = calibrant.fit_curve([1, 2, 3, 4, 5], [2.1, 3.9, 6.0, 8.1, 9.9], weights="none")
    >>> curve.inverse([6.0])
    3 (standard uncertainty 0.061; 95 % interval 2.807 to 3.193)
    """
    sd, weights = options.sd, options.weights
    if weights is not None and not isinstance(weights, str):
        given = numbers(weights, "weights")
        if sd is not None or not (given > 0).all():
            raise DataError("Give every standard a weight above zero, or an `sd`, but not both.")
        sd, weights = given**-0.5, None
    readings = _standards(options, sd)
    method = _method(options, "sd" if weights is None and sd is not None else weights)
    (entry,) = method.entries(readings.analytes)
    (stack,) = calibrate_together(readings, np.zeros(1, np.intp), method.with_choice(entry))
    if stack.refusals:
        raise DataError(f"Cannot fit a curve: {stack.refusals[0]}.")
    curve = FittedCurve(stack, 0)
    for note in cautions(curve):
        if note.doubt:
            warn(note.text)
    return curve


def table_meanings(options: QuantifyOptions, method: Method) -> TableMeanings:
    """Lay the options' roles and columns of responses over those of the method."""
    from calibrant.tasks.curve.roles import checked_roles

    known, named = method.table or TableMeanings(), options.columns or {}
    return msgspec.structs.replace(
        known,
        wide=list(as_names(options.wide)) or ([] if "y" in named else known.wide),
        roles=known.roles | checked_roles(options.roles or {}),
    )


def _interpreted(
    table: "Table", options: QuantifyOptions
) -> tuple["Interpretation", Method, SavedCurves | None]:
    from calibrant.tasks.curve.exports import prepared
    from calibrant.tasks.curve.later import interpret_later
    from calibrant.tasks.curve.replicate_columns import with_stacked_replicates
    from calibrant.tasks.curve.table import interpret

    saved = None
    if isinstance(options.curves, Quantification):
        saved = options.curves._saved_curves()
    elif options.curves is not None:
        saved = load_curves(options.curves)
    method = _method(options, options.weights, saved.method if saved else None)
    table = prepared(table, options.levels, options)
    meanings = table_meanings(options, method)
    named = [*(options.columns or {}).values(), *as_names(options.ignore), *as_names(options.only)]
    named += [*meanings.columns.values(), *meanings.wide, *meanings.ignore, *method.analytes]
    table = with_stacked_replicates(table, named)
    if not saved:
        return interpret(table, options, method, meanings), method, None
    if options.only:
        raise DataError("`only` does not apply to saved curves. Leave it out.")
    return interpret_later(table, options, method, meanings, saved), method, saved


@takes(QuantifyOptions)
def quantify(options: QuantifyOptions) -> Quantification:
    """Calibrate every analyte of a table, and read its samples, blanks and QCs.

    Returns
    -------
    Quantification
        With `results`, `curves`, `checks` and `save(folder)`.

    Examples
    --------
    >>> calibrant.quantify("batch.csv", rules="ich-m10", degree=1).curves["caffeine"].degree
    1
    """
    from calibrant.io.table import as_table
    from calibrant.io.words import words_of
    from calibrant.tasks.curve.later import evaluate_later

    read = as_table(options.table)
    (readings, labels, account, kept), method, saved = _interpreted(read, options)
    method = msgspec.structs.replace(method, table=kept)
    if labels.found_against_taken and options.found_against_taken is None:
        method = msgspec.structs.replace(method, found_against_taken=True)
    if options.spec:
        check_specified(method.spec, readings.analytes)
    if options.only:
        readings = readings.only(as_names(options.only))
    if method.weights == "auto" and not np.isnan(readings.sd).all():
        warn(f"{read.name} has SDs, which are used only with `weights='sd'`.")
    entries = dict(zip(readings.analytes, method.entries(readings.analytes), strict=True))
    if method.analytes and (new := [name for name, entry in entries.items() if entry is None]):
        warn(f"The method has no entry for {listing(new)}, so its general settings apply there.")
    only_standards = not readings.is_sample.any() and not method.found_against_taken
    if only_standards and "added" in words_of(heading := account.heading("x") or ""):
        warn(
            f"{read.name} has no samples. If '{heading}' was added to one, give "
            "`standard_addition` to find its concentration."
        )
    if "cycle" in words_of(labels.y):
        method = as_qpcr(method, readings)
    batch = evaluate_later(readings, method, saved) if saved else evaluate(readings, method)
    if not any(analyte.curve for analyte in batch.analytes):
        first, several = batch.analytes[0], len(batch.analytes) > 1
        cause = f"no analyte gives a curve. For {first.name}, " * several + first.refusal
        raise DataError(f"{cause}." if cause.startswith(read.name) else f"{read.name}: {cause}.")
    return Quantification(
        batch=batch, labels=labels, source=read.source, account=account, saved=saved
    )


def found_columns(table: "Table", _: Account, given: Mapping[str, Any]) -> Account:
    return _interpreted(table, QuantifyOptions(table, **with_axes(**given)))[0].account
