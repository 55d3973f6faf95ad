"""What a laboratory declares about a curve.

These annotations are the method file's schema, and give the options their help and their choices.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeAlias, get_args, get_origin

import msgspec
import numpy as np
from msgspec import Meta

from calibrant.errors import DataError
from calibrant.frozen import Record
from calibrant.spectra import folded

ShapeName: TypeAlias = Literal[
    "auto",
    "line",
    "quadratic",
    "line-or-quadratic",
    "log-log",
    "4pl",
    "5pl",
    "response-factor",
    "qpcr",
]
Degree: TypeAlias = Literal["auto", 1, 2]
Weights: TypeAlias = Literal["auto", "none", "1/x", "1/x^2", "1/y", "1/y^2", "sd", "two-component"]
Positive: TypeAlias = Annotated[float, Meta(gt=0, le=1e300)]
NotNegative: TypeAlias = Annotated[float, Meta(ge=0, le=1e300)]
Finite: TypeAlias = Annotated[float, Meta(ge=-1e30, le=1e30)]
Percent: TypeAlias = Annotated[float, Meta(ge=0, le=100)]
Count: TypeAlias = Annotated[int, Meta(ge=1, le=1000)]
Risk: TypeAlias = Annotated[float, Meta(gt=0, lt=0.5)]

WEIGHT_POWERS = {"1/x": 1, "1/x^2": 2, "1/y": 1, "1/y^2": 2}
"""The power of x, or of y, with which each of these weights takes the variance to grow."""
_SPELLINGS = {
    "1/x2": "1/x^2",
    "1/y2": "1/y^2",
    "1": "none",
    "1/sd^2": "sd",
    "two_component": "two-component",
}

MANDEL_ALPHA = 0.01
"""The level at which curvature counts."""
INTERCEPT_ALPHA = 0.05
"""The level at which an intercept, or a slope, counts."""


def _help(text: str) -> Meta:
    return Meta(description=text)


class AcceptanceRules(Record, kw_only=True, frozen=True):
    """Acceptance rules. A rule that is left out is not applied."""

    name: str = "Laboratory rules"
    levels: Count | None = None
    """The fewest levels above zero; where standards are judged one by one, that must pass."""
    levels_quadratic: Count | None = None
    standard_error_percent: Positive | None = None
    """The largest |%RE| of a standard."""
    lowest_standard_error_percent: Positive | None = None
    highest_standard_error_percent: Positive | None = None
    standards_passing_percent: Percent = 100
    standards_passing_per_level_percent: Percent | None = None
    reject_standards: bool = False
    """Reject failing standards one at a time, and refit."""
    reject_first: Literal["worst", "cause"] = "worst"
    """The worst relative to its limit; or one that pulls the curve off the others, if there is."""
    lowest_standard_is_lloq: bool = False
    keep_range: bool = False
    """Fail if the lowest or the highest level is lost."""
    rse_percent: Positive | None = None
    """The largest %RSE, which for a mean response factor is its %RSD."""
    rse_or_standards: bool = False
    """Passing either `rse_percent` or the standards' own limits is enough."""
    r_squared: Annotated[float, Meta(gt=0, le=1)] | None = None
    mandel_alpha: Risk | None = None
    """Fail a line that Mandel's test rejects at this level."""
    variance_alpha: Risk | None = None
    """Fail an unweighted curve whose end levels differ in variance at this level."""
    qc_error_percent: Positive | None = None
    qcs_passing_percent: Percent = 100
    qcs_passing_per_level_percent: Percent | None = None
    qc_levels: Count | None = None
    """The fewest QC levels inside the accepted range."""
    qcs_per_level: Count | None = None
    """The fewest QCs with which a level counts."""
    qcs_percent_of_samples: Percent | None = None
    qcs_bracket_samples: bool = False
    """Tested only where the table has a column for the run order."""
    check_standard_percent: Positive | None = None
    """The largest error of a check standard. One that fails flags the samples beside it."""
    internal_standard_low_percent: Positive | None = None
    """Of the standards' median. With the next, the window outside which a row is flagged."""
    internal_standard_high_percent: Positive | None = None
    blanks_below_lloq: bool = False
    carryover_percent: Positive | None = None
    """Every blank after the top standard, as a share of the lowest standard's response."""
    carryover_internal_standard_percent: Positive | None = None
    qc_mean_error_percent: Positive | None = None
    """For a validation: the largest mean error of a QC level."""
    qc_cv_percent: Positive | None = None
    lloq_qc_percent: Positive | None = None
    """Takes the place of both at the LLOQ."""
    uloq_qc_percent: Positive | None = None
    qc_total_error_percent: Positive | None = None
    """The largest sum of a level's mean error, without its sign, and its CV."""
    end_total_error_percent: Positive | None = None


class AnalyteModel(Record, kw_only=True, frozen=True):
    """One analyte's model, where it differs from the method's."""

    shape: ShapeName | None = None
    degree: Degree | None = None
    weights: Weights | None = None
    sd0: Positive | None = None
    k: NotNegative | None = None
    through_origin: bool | Literal["if-justified"] | None = None
    unit: str | None = None
    lloq: Positive | None = None
    uloq: Positive | None = None


class TableMeanings(Record, kw_only=True, frozen=True):
    """How the method's tables are read. A table that lacks one of the `columns` is refused."""

    columns: dict[str, str] = {}  # noqa: RUF012
    """The heading of each meaning."""
    wide: list[str] = []  # noqa: RUF012
    """The columns of responses, where each analyte has its own."""
    ignore: list[str] = []  # noqa: RUF012
    roles: dict[str, Literal["standard", "blank", "qc", "unknown", "spike"]] = {}  # noqa: RUF012
    """The role that each of the laboratory's own names stands for."""


def _one_shape(changes: dict[str, Any]) -> dict[str, Any]:
    """Return the changes, such that a new shape replaces an earlier degree, and the reverse."""
    if "shape" in changes:
        return {"degree": "auto"} | changes
    return {"shape": "auto"} | changes if changes.get("degree") in (1, 2) else changes


class Method(Record, kw_only=True, frozen=True):
    """Every choice that shapes a curve and its results. "auto" is chosen from the data."""

    shape: Annotated[
        ShapeName, _help("The curve's equation; auto takes a line unless the standards refute it.")
    ] = "auto"
    degree: Annotated[Degree, _help("1 is the shape line, and 2 quadratic.")] = "auto"
    bottom: Annotated[Finite | None, _help("Fix a sigmoid's lower asymptote.")] = None
    top: Annotated[Finite | None, _help("Fix its upper asymptote.")] = None
    hill_sign: Annotated[
        Literal["auto", "positive", "negative"], _help("The sign of b in a 5PL; auto fits both.")
    ] = "auto"
    hook: Annotated[
        Literal["leave-out", "fit"],
        _help("What becomes of top standards whose response turns back."),
    ] = "leave-out"
    brackets: Annotated[
        Literal["adjacent", "all"],
        _help("The standards that give a sample its response factor: those on both sides, or all."),
    ] = "adjacent"
    weights: Annotated[Weights, _help("For scatter that grows with concentration.")] = "auto"
    sd0: Annotated[Positive | None, _help("With `k`, gives the SD² = sd0² + (k x)².")] = None
    k: Annotated[NotNegative | None, _help("See `sd0`. Both are estimated if left out.")] = None
    known_sd: Annotated[bool, _help("Take the supplied SDs as exact.")] = False
    """Then s = 1, quantiles are normal, and RSS is a chi-square."""
    through_origin: Annotated[bool | Literal["if-justified"], _help("Fit no intercept.")] = False
    log_x: Annotated[bool, _help("Fit against log10 of the concentration.")] = False
    standard_addition: Annotated[bool, _help("x is the amount added to the sample.")] = False
    found_against_taken: Annotated[bool, _help("Test intercept 0 and slope 1.")] = False
    x_on_y: Annotated[bool, _help("Add the results of regressing x on y.")] = False
    replicates: Annotated[
        Literal["auto", "average", "independent"],
        _help("Whether rows of one level are repeated injections or separate preparations."),
    ] = "auto"
    zero_standards: Annotated[
        Literal["fit", "blank"], _help("Fit the standards at zero, or keep them as blanks.")
    ] = "fit"
    interval: Annotated[Literal["inversion", "symmetric"], _help("The kind of interval.")] = (
        "inversion"
    )
    level: Annotated[float, Meta(ge=0.5, lt=1), _help("The intervals' confidence.")] = 0.95
    alpha: Annotated[Risk, _help("The limits' false-positive risk.")] = 0.05
    beta: Annotated[Risk, _help("The LOD's false-negative risk.")] = 0.05
    loq_factor: Annotated[
        float, Meta(ge=1, le=1000), _help("At the LOQ, the result over its interval's half-width.")
    ] = 3
    unit: Annotated[str, _help("The unit of concentration, such as mg/L.")] = ""
    lloq: Annotated[Positive | None, _help("The validated lower limit of quantification.")] = None
    uloq: Annotated[Positive | None, _help("The upper one. Standards beyond are anchors.")] = None
    subtract_blank: Annotated[
        Literal["auto", "yes", "no"],
        _help("Correct contents for the blanks; auto takes method blanks, for weighed samples."),
    ] = "auto"
    content_unit: Annotated[str, _help("The unit of the content, such as mg/kg or %.")] = ""
    spec: Annotated[
        list[str], _help("The limits that samples should meet, as LOW:HIGH or ANALYTE=LOW:HIGH.")
    ] = []  # noqa: RUF012
    standard_errors: Annotated[
        Literal["auto", "shared", "independent", "none"],
        _help("Whether the standards' stated uncertainties share a stock, or are left out."),
    ] = "auto"
    stock_uncertainty: Annotated[
        Percent | None, _help("The standard uncertainty that all standards share, in %.")
    ] = None
    weight_uncertainty: Annotated[Percent | None, _help("That of a sample's weight, in %.")] = None
    volume_uncertainty: Annotated[
        Percent | None, _help("That of its extract volume and dilution together, in %.")
    ] = None
    rules: AcceptanceRules | None = None
    analytes: Annotated[dict[str, AnalyteModel], _help("The models of single analytes.")] = {}  # noqa: RUF012
    table: TableMeanings | None = None

    def __post_init__(self) -> None:
        """There are no arrays to lock, and looking for them would slow one quick fit."""

    @property
    def estimates_weights(self) -> bool:
        return self.weights == "auto" or (self.weights == "two-component" and self.sd0 is None)

    def entries(self, analytes: Sequence[str]) -> list[AnalyteModel | None]:
        """Return each analyte's entry, if it has one, whatever the letter case of its name."""
        if not self.analytes:
            return [None] * len(analytes)
        loosely = {folded(name): entry for name, entry in self.analytes.items()}
        return [self.analytes.get(name) or loosely.get(folded(name)) for name in analytes]

    def with_choice(self, choice: AnalyteModel | None) -> "Method":
        if choice is None:
            return msgspec.structs.replace(self, analytes={}) if self.analytes else self
        changes = {k: v for k, v in msgspec.structs.asdict(choice).items() if v is not None}
        noise = {"sd0": None, "k": None} if choice.weights else {}
        return msgspec.structs.replace(self, analytes={}, **noise | _one_shape(changes))

    def conflict(self) -> str | None:
        """Return why these choices cannot go together, if so."""
        on_x = self.weights in ("1/x", "1/x^2")
        two_component = self.weights == "two-component"
        conflicts = {
            "`lloq` must be below `uloq`": self.uloq and (self.lloq or 0) >= self.uloq,
            "Give both `sd0` and `k`, or neither": (self.sd0 is None) != (self.k is None),
            "`sd0` and `k` need the two-component weight": self.sd0 and not two_component,
            "`known_sd` needs the weight 'sd', or the two-component weight with `sd0` and `k`": (
                self.known_sd and self.weights != "sd" and self.sd0 is None
            ),
            "A log-x curve has no origin to pass through": self.log_x and self.through_origin,
            "A log-x curve cannot be weighted by x. Use none, 1/y, 1/y^2 or sd": (
                self.log_x and (on_x or two_component)
            ),
            "Standard addition cannot be weighted by the added amount, because the unspiked "
            "sample is a real measurement. Use none, 1/y, 1/y^2 or sd": (
                self.standard_addition and (on_x or two_component)
            ),
            "Standard addition needs a free intercept, a linear x axis and its unspiked point": (
                self.standard_addition
                and (self.log_x or self.through_origin or self.zero_standards == "blank")
            ),
        }
        return next((text for text, found in conflicts.items() if found), None)


SETTINGS = {field.name: field for field in msgspec.structs.fields(Method) if field.name != "table"}


def allowed(setting: str) -> list[str]:
    """Return the values of a setting that has a closed list of them."""
    declared = getattr(SETTINGS[setting].type, "__origin__", None)
    return list(map(str, get_args(declared))) if get_origin(declared) is Literal else []


def weight_name(text: str) -> str:
    """Return a weight's name in its usual spelling."""
    name = text.strip("'").lower().replace(" ", "").replace("²", "2").replace("**", "^")
    return _SPELLINGS.get(name, name)


def changed(method: Method, **options: Any) -> Method:
    """Return `method` with the options that are not None, having checked them.

    They replace the entries of single analytes too.
    """
    given = {name: value for name, value in options.items() if value is not None}
    if not given:
        return method
    given = {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}
    try:
        checked = msgspec.convert(given, Method)
    except msgspec.ValidationError as error:
        raise DataError(f"Cannot use these options: {explained(error)}.") from error
    changes = _one_shape({name: getattr(checked, name) for name in given})
    if given.get("weights", "two-component") != "two-component":
        changes = {"sd0": None, "k": None} | changes
    if not method.analytes:
        return msgspec.structs.replace(method, **changes)
    cleared = {name: None for name in AnalyteModel.__struct_fields__ if name in changes}
    analytes = {name: msgspec.structs.replace(c, **cleared) for name, c in method.analytes.items()}
    return msgspec.structs.replace(method, **{"analytes": analytes} | changes)


def explained(error: msgspec.ValidationError) -> str:
    """Return a validation error, with the allowed values where the setting has a list of them."""
    text = str(error).replace("`", "'").replace("$.", "")
    for name in SETTINGS:
        if text.endswith(f"{name}'") and allowed(name):
            return f"{text}. Use one of {', '.join(allowed(name))}"
    return text
