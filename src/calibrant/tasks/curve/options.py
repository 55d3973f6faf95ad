"""The options of `quantify` and `fit_curve`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

from calibrant.errors import DataError
from calibrant.io.options import ColumnOptions
from calibrant.options import option
from calibrant.tasks.curve.method import SETTINGS, allowed

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from calibrant.io.output import PathLike
    from calibrant.io.table import TableLike
    from calibrant.tasks.curve.result import Quantification


def _degree(text: str) -> int | str:
    return int(text) if text.isdigit() else text


def _roles(texts: Sequence[str]) -> dict[str, str]:
    pairs = [text.rpartition("=") for text in texts]
    if not all(name and role for name, _, role in pairs):
        raise DataError("Write it as NAME=ROLE, as in Patient=unknown.")
    return {name.strip(): role for name, _, role in pairs}


def roles_option() -> Any:
    return option(
        "Say which role one of your own names stands for: standard, blank, qc, unknown or spike.",
        default=None,
        python="As a mapping from name to role.",
        flags=["--role"],
        many=True,
        metavar="NAME=ROLE",
        parse=_roles,
        label="Names of roles",
    )


def levels_option() -> Any:
    return option(
        "A plate map, or a table of the standards' concentrations by level, name or well.",
        default=None,
        kind="table",
        label="Levels or plate map",
    )


def _setting(name: str, remark: str = "", **details: Any) -> Any:
    """Declare an option that overrides a setting of `Method`, which has its help and choices."""
    setting = SETTINGS[name]
    usual = f"The default is {setting.default}." if type(setting.default) in (int, float) else ""
    text = " ".join(filter(None, (setting.type.__metadata__[-1].description, usual, remark)))
    kind = "switch" if setting.default is False else "number" if usual else "text"
    return option(text, default=None, **{"kind": kind, "choices": allowed(name)} | details)


@dataclass(frozen=True, kw_only=True)
class CurveOptions:
    """What a caller declares of the method. None leaves it to the method file, or the default."""

    method: PathLike | None = option(
        "The method.toml of an earlier run.", default=None, kind="file", label="Method"
    )
    rules: str | None = option(
        "Judge the batch by limits in the style of a guideline.",
        default=None,
        suggestions={
            "ich-m10": "ICH M10",
            "ich-m10-lba": "ICH M10, ligand binding",
            "ich-m10-validation": "ICH M10, accuracy and precision",
            "ich-m10-lba-validation": "ICH M10, ligand binding, accuracy and precision",
            "ich-q2": "ICH Q2",
            "epa-8000d": "EPA 8000D",
            "iso-8466": "ISO 8466",
        },
        metavar="NAME",
        label="Acceptance rules",
        blank="None",
    )
    shape: str | None = _setting(
        "shape",
        choices={
            "auto": "Let the data decide",
            "line": "Straight line",
            "quadratic": "Quadratic",
            "line-or-quadratic": "Line or quadratic",
            "log-log": "Log-log line",
            "4pl": "Sigmoid (4PL)",
            "5pl": "Asymmetric sigmoid (5PL)",
            "response-factor": "Response factor",
            "qpcr": "qPCR",
        },
        metavar="NAME",
    )
    degree: int | str | None = _setting("degree", parse=_degree)
    bottom: float | None = _setting("bottom", kind="number", label="Lower asymptote")
    top: float | None = _setting("top", kind="number", label="Upper asymptote")
    hill_sign: str | None = _setting("hill_sign")
    hook: str | None = _setting("hook")
    brackets: str | None = _setting("brackets")
    weights: str | ArrayLike | None = _setting(
        "weights",
        python="`fit_curve` also takes a weight for each standard.",
        choices=(),  # Other spellings, such as 1/x2, are accepted.
        suggestions={
            "auto": "Let the data decide",
            "none": "Unweighted",
            "1/x": "1/x",
            "1/x^2": "1/x²",
            "1/y": "1/y",
            "1/y^2": "1/y²",
            "sd": "From a column of SDs",
            "two-component": "Constant plus proportional noise",
        },
        metavar="NAME",
    )
    sd0: float | None = _setting("sd0", kind="number", label="Constant SD")
    k: float | None = _setting("k", kind="number", label="Proportional SD")
    known_sd: bool | None = _setting("known_sd", label="Known SDs")
    through_origin: bool | str | None = _setting(
        "through_origin",
        "This is refused if the intercept is significant.",
        python='"if-justified" does the same; True declares it.',
        parse=lambda _: "if-justified",
    )
    replicates: str | None = _setting("replicates")
    log_x: bool | None = _setting("log_x")
    standard_addition: bool | None = _setting("standard_addition")
    found_against_taken: bool | None = _setting("found_against_taken")
    x_on_y: bool | None = _setting("x_on_y")
    interval: str | None = _setting("interval")
    level: float | None = _setting("level")
    alpha: float | None = _setting("alpha")
    beta: float | None = _setting("beta")
    unit: str | None = _setting("unit")
    lloq: float | None = _setting("lloq", kind="number", label="LLOQ")
    uloq: float | None = _setting("uloq", kind="number", label="ULOQ")
    loq_factor: float | None = _setting("loq_factor", flags=None)
    zero_standards: str | None = _setting("zero_standards", flags=None)
    analytes: Mapping[str, Mapping[str, Any]] | None = _setting("analytes", flags=None)


@dataclass(frozen=True)
class FitCurveOptions(CurveOptions):
    x: ArrayLike = option("The standards' concentrations.")
    y: ArrayLike = option("Their responses.")
    _: KW_ONLY
    sd: ArrayLike | None = option("The SD of each response, to weight by.", default=None)
    preparations: Sequence[object] | None = option(
        "A label for each standard, shared by the readings of one preparation.", default=None
    )
    blanks: ArrayLike | None = option("Responses of blanks, for the limits.", default=None)


@dataclass(frozen=True)
class QuantifyOptions(ColumnOptions, CurveOptions):
    table: TableLike = option(
        "A column of concentrations and one of responses. A row without a concentration is an "
        "unknown. Columns for analyte, batch, sample, role and dilution are optional.",
        python="A file, a pandas frame or a dictionary of columns.",
        kind="table",
        argument=True,
        label="Standards and samples",
    )
    _: KW_ONLY
    levels: TableLike | None = levels_option()
    curves: PathLike | Quantification | None = option(
        "The curves.json of an earlier run, from which the table's samples are read.",
        default=None,
        python="Or that run's folder, or its result.",
        kind="file",
        label="Saved curves",
    )
    roles: Mapping[str, str] | None = roles_option()
    spec: str | Sequence[str] | None = _setting(
        "spec", many=True, metavar="LOW:HIGH", label="Specification"
    )
    content_unit: str | None = _setting("content_unit")
    subtract_blank: str | None = _setting("subtract_blank")
    standard_errors: str | None = _setting("standard_errors", label="The standards' errors")
    stock_uncertainty: float | None = _setting("stock_uncertainty", kind="number")
    weight_uncertainty: float | None = _setting("weight_uncertainty", kind="number")
    volume_uncertainty: float | None = _setting("volume_uncertainty", kind="number")
    wide: str | Sequence[str] = option(
        "The columns of responses, in a table with one for each analyte.", default=(), flags=None
    )
    only: str | Sequence[str] = option(
        "Work on these analytes alone.", default=(), many=True, metavar="ANALYTE", of_data=True
    )


def with_axes(x: str = "", y: Sequence[str] = (), **given: Any) -> dict[str, Any]:
    """Return the command's options as the keywords of `quantify`, which has no `x` and `y`."""
    named = ({"x": x} if x else {}) | ({"y": y[0]} if len(y) == 1 else {})
    return given | {"columns": given.get("columns", {}) | named, "wide": y if len(y) > 1 else ()}
