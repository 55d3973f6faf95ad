"""The options of `build` and `build_streamed`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

from calibrant.io.options import ColumnOptions
from calibrant.options import option
from calibrant.search.families import FAMILIES
from calibrant.search.options import MOST_FACTORS, Options
from calibrant.tasks.shared_options import (
    exclude_option,
    factors_option,
    group_option,
    keep_option,
    preprocess_option,
    ranges_option,
    scheduler_option,
    seed_option,
    spectra_option,
    wavelengths_option,
)

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from calibrant.crossval.folds import Folds
    from calibrant.io.read import Paths, SpectraLike
    from calibrant.io.table import TableLike
    from calibrant.spectra import Spectra


@dataclass(frozen=True, kw_only=True)
class SearchOptions(ColumnOptions):
    """What ordinary and streamed builds share."""

    group: str | ArrayLike | None = group_option(default=None, python="Or a label for each row.")
    families: str | Collection[str] | None = option(
        "Search only these. By default the usual ones are searched.",
        default=None,
        suggestions={name: family.title for name, family in FAMILIES.items()},
        joined=True,
        metavar="LIST",
        label="Model families",
    )
    preprocess: str | Collection[str] = preprocess_option(
        help="The preprocessings to compare, such as snv+d1:15.", default=(), many=True
    )
    ranges: Sequence[tuple[float, float]] = ranges_option(default=())
    absorbance: bool = option("Convert from transmittance, within the model.", default=False)
    max_factors: int = option(
        "The most factors to try.",
        default=Options.max_factors,
        bounds=(1, MOST_FACTORS),
        metavar="N",
    )
    folds: Folds = option(
        "A count (10), loo, contiguous:N, random:N, or a column.",
        default=Options.folds,
        python="Or a label for each row.",
        metavar="SCHEME",
    )
    keep_outliers: bool = option("Name outliers, but exclude none.", default=False)
    allow_negative: bool = option(
        "The target can be negative, though none of its reference values is.",
        default=Options.allow_negative,
    )
    units: Mapping[str, str] | str | None = option(
        "The target's unit, such as %. For several targets, write each as in fat=%.",
        default=None,
        python="Then give a mapping.",
        many=True,
        metavar="[COL=]UNIT",
        label="Unit",
        of_data=True,
    )
    seed: int = seed_option(default=Options.seed)


@dataclass(frozen=True)
class BuildOptions(SearchOptions):
    data: SpectraLike = spectra_option(label="Calibration spectra")
    target: str | Sequence[str] | ArrayLike | Mapping[str, ArrayLike] = option(
        "The reference values to calibrate for, or a column of class labels.",
        python="Column names, or the values themselves (by name, for several).",
        kind="numeric column",
        many=True,
    )
    _: KW_ONLY
    validation: SpectraLike | None = spectra_option(
        help="Independent samples with reference values. They never influence the choice of model.",
        default=None,
        argument=False,
        label="Validation spectra",
    )
    interference: SpectraLike | None = spectra_option(
        help="Scans of the same samples, by id, under a condition that must not matter, such as "
        "moisture. What changes between them is removed from all spectra (EPO).",
        default=None,
        argument=False,
        label="Interference spectra",
    )
    interference_components: int | None = option(
        "How many directions to remove. By default, those that hold 99.9 % of the interference.",
        default=None,
        bounds=(1, 50),
        metavar="N",
    )
    classes: bool = option(
        "The target holds class labels, though they are numbers. Text, and True or False, need no "
        "option.",
        default=False,
        label="Numbers are class labels",
    )
    equal_classes: bool = option(
        "Take all classes to be equally likely, and not as common as in these spectra.",
        default=False,
    )
    single: bool = option(
        "One explainable equation, not a consensus.", default=Options.single, label="A single model"
    )
    fixed_factors: int | None = option(
        "One equation with exactly this many factors; PLS unless `families` names another.",
        default=Options.fixed_factors,
        kind="integer",
        bounds=(1, MOST_FACTORS),
        metavar="N",
    )
    wavelengths: Sequence[float] = wavelengths_option(
        "Fit MLR on these, such as 930,940,972.", default=Options.wavelengths
    )
    linear_wavelengths: bool = option(
        "Keep to the wavelengths that respond linearly, if that extrapolates better.",
        default=Options.linear_wavelengths,
    )
    exclude: Collection[str] | Mapping[str, str] = exclude_option(default=())
    keep: Collection[str] = keep_option(default=())
    factors: Sequence[str] = factors_option(default=())
    bands: TableLike | None = option(
        "Known bands to mark on the regression vector.", default=None, kind="table"
    )
    device: str = option("cuda cross-validates PLS on a GPU.", default=Options.device)
    scheduler: str | None = scheduler_option(default=None)


@dataclass(frozen=True)
class StreamedOptions(SearchOptions):
    data: Paths | Callable[[], Iterable[Spectra]] = option(
        "Files, or a function that yields the same chunks of `Spectra` each time that it is "
        'called, such as `lambda: read_chunks("big.csv", decimal=",")`. It is read twice.'
    )
    target: str | Sequence[str] = option("The columns of reference values to calibrate for.")
    _: KW_ONLY
    group: str | None = group_option(default=None)
    families: str | Collection[str] | None = option(
        "Any of pls (the default), pcr and ridge.", default=None
    )
    folds: int | str | None = option("The number of folds.", default=Options.folds)
