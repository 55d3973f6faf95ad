"""The options of `precision`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial

from calibrant.options import option
from calibrant.tasks.measured.options import (
    RawTableOptions,
    ResultsLike,
    results_option,
    value_option,
)

_positive = partial(option, default=None, kind="number", bounds=(1e-30, None))


@dataclass(frozen=True)
class PrecisionOptions(RawTableOptions):
    table: ResultsLike | Sequence[ResultsLike] = results_option(
        "Results of replicates; or standards and QCs with their responses; or results of `curve`.",
        many=True,
    )
    value: str | Sequence[str] = value_option(default=())
    by: str | Sequence[str] = option(
        "The columns of the design, such as day and run, each nested in those before it. Usual "
        "headings are recognised.",
        default=(),
        kind="column",
        many=True,
        label="Days, runs and the like",
    )
    _: KW_ONLY
    design: str = option(
        "Crossed if a label, such as day 1, means the same for every analyst or other outer group.",
        default="auto",
        choices={
            "auto": "Nested, or by the labels if no columns are chosen",
            "nested": "Nested",
            "crossed": "Crossed",
        },
    )
    nominal: float | None = _positive(
        "The true value, where there is one level and no column has it.", metavar="X"
    )
    rules: str | None = option(
        "Judge the levels by limits in the style of a guideline.",
        default=None,
        suggestions={"ich-m10": "ICH M10", "ich-m10-lba": "ICH M10, ligand binding"},
        metavar="NAME",
        label="Acceptance rules",
        blank="None",
    )
    max_bias: float | None = _positive(
        "The largest mean error of a level, in %.", metavar="PERCENT", label="Largest bias (%)"
    )
    max_cv: float | None = _positive(
        "The largest CV of a level, in %.", metavar="PERCENT", label="Largest CV (%)"
    )
    limit: float | None = _positive(
        "For the accuracy profile: the largest error of one result, in %.",
        metavar="PERCENT",
        label="Acceptance limit of a result (%)",
    )
    beta: float = option(
        "The share of future results that the profile's intervals are expected to hold.",
        default=0.8,
        bounds=(0.5, 0.999),
    )
    range: str | None = option(
        "The range in which the profile must lie within `limit`; by default all levels.",
        default=None,
        metavar="LOW:HIGH",
    )
    lloq: float | None = _positive(
        "The level that has the rules' wider limits; by default the lowest standard.",
        metavar="X",
        label="LLOQ",
    )
    matrix: ResultsLike | None = results_option(
        "Responses of neat solutions, and of lots spiked after and before extraction.",
        default=None,
        argument=False,
        label="Matrix effect and recovery",
    )
