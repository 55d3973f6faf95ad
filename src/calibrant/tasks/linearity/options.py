"""The options of `nonlinearity` and `check_linearity`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, get_args

from calibrant.audit.linearity import Analysis
from calibrant.errors import DataError
from calibrant.io.options import ColumnOptions
from calibrant.options import option
from calibrant.tasks.curve.options import levels_option, roles_option
from calibrant.tasks.shared_options import seed_option, spectra_option

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from calibrant.io.read import SpectraLike
    from calibrant.io.table import TableLike


def _share(percent: float) -> float:
    if not 0 < percent < 100:
        raise DataError(f"{percent:g} is not between 0 and 100.")
    return percent / 100


@dataclass(frozen=True, kw_only=True)
class _TestOptions:
    degree: int | None = option(
        "Of the curve; by default 2, or as needed.", default=None, kind="integer", metavar="N"
    )
    alpha: float = option("The significance level.", default=0.05)


@dataclass(frozen=True)
class NonlinearityOptions(_TestOptions):
    x: ArrayLike = option("The better known quantity, usually the concentration, in run order.")
    y: ArrayLike = option("The response.")
    _: KW_ONLY
    weights: str | ArrayLike | None = option(
        "1/x, 1/x^2, 1/y, 1/y^2, or a weight for each point, as 1 / variance.", default=None
    )


@dataclass(frozen=True)
class LinearityOptions(ColumnOptions, _TestOptions):
    data: TableLike | SpectraLike = spectra_option(help="A table of pairs, or spectra.")
    _: KW_ONLY
    x: str | None = option(
        "Pairs: the better known value, such as concentration. Usual headings are recognised.",
        default=None,
        kind="numeric column",
        label="x",
        blank="By its heading",
    )
    y: str | None = option(
        "Pairs: the response.",
        default=None,
        kind="numeric column",
        label="y",
        blank="By its heading",
    )
    target: str | Sequence[str] = option(
        "Spectra: the constituents that vary.", default=(), kind="numeric column", many=True
    )
    group: str | None = option(
        "Average the repeat readings that share this label.", default=None, kind="column"
    )
    tolerance: float | None = option(
        "Find the widest range that leaves a straight line by at most this part of its span.",
        default=None,
        python="A share, such as 0.02, where the command takes a percentage.",
        kind="number",
        metavar="PERCENT",
        parse=_share,
        label="Tolerance (%)",
    )
    weights: str | None = option(
        "Pairs: 1/x, 1/x^2, 1/y, 1/y^2, or a column.", default=None, metavar="KIND"
    )
    order: str | None = option(
        "Pairs: run order or times; by default the rows'.", default=None, kind="column"
    )
    analyte: str | None = option(
        "Pairs: which one, in a table of several.", default=None, metavar="NAME", of_data=True
    )
    batch: str | None = option(
        "Pairs: which one, in a table of several.", default=None, metavar="NAME", of_data=True
    )
    roles: Mapping[str, str] | None = roles_option()
    levels: TableLike | None = levels_option()
    analysis: Analysis = option(
        "Spectra: what each wavelength is regressed on.",
        default="auto",
        choices=get_args(Analysis),
    )
    sources: int | None = option(
        "Spectra: how many scores to regress on.", default=None, kind="integer", metavar="N"
    )
    seed: int = seed_option(default=0)
