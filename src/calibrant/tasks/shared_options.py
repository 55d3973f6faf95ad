"""Options that several tasks have, so that each is declared once. A task may change any detail."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from calibrant.errors import DataError, listing
from calibrant.io.account import target_named
from calibrant.options import option


def _numbers(text: str, separators: str, example: str, count: int | None) -> tuple[float, ...]:
    refusal = DataError(f"'{text}' is not like {example}.")
    try:
        numbers = tuple(float(part) for part in re.split(separators, text) if part.strip())
    except ValueError:
        raise refusal from None
    if count not in (None, len(numbers)):
        raise refusal
    return numbers


def _ranges(texts: Sequence[str]) -> list[tuple[float, ...]]:
    return [_numbers(text, r":|(?<=\d)\s*[-–]", "1100-1800", 2) for text in texts]


def reasons_by_id(texts: Sequence[str], ids: Sequence[str]) -> dict[str, str]:
    """Split each ID=REASON. An id may itself hold "=", so take the longest that fits."""
    reasons = {}
    for text in texts:
        fitting = (each for each in ids if f"{text}=".startswith(f"{each}="))
        sample = max(fitting, key=len, default=text.partition("=")[0] or text)
        reasons[sample] = text[len(sample) + 1 :]
    return reasons


def named_texts(texts: Sequence[str]) -> str | dict[str, str]:
    """Split each COL=TEXT. A text that stands alone is for a model's only target."""
    named = {name.strip(): text for name, _, text in (each.rpartition("=") for each in texts)}
    if len(named) < len(texts) or ("" in named and len(named) > 1):
        raise DataError("Give it once for each target, as COL=VALUE.")
    return named.get("", named)


def by_target(given: Any, targets: Sequence[str], name: str) -> dict[str, Any]:
    """Return the option `name` as a mapping. Without names, it is for the only one of `targets`."""
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    if len(targets) > 1:
        raise DataError(
            f"There are several targets ({listing(targets)}). Say whose `{name}` this is, as in "
            f"`{name}={ {targets[0]: given}!r}`."
        )
    return {targets[0]: given}


def limits_by_target(given: Any, targets: Sequence[str], name: str) -> dict[str, float]:
    """Return the positive numbers of a `limit_option`, under the targets' own spelling."""
    limits = {}
    for target, value in by_target(given, targets, name).items():
        try:
            limit = float(str(value).replace(",", "."))
        except ValueError:
            limit = math.nan
        if not 0 < limit < math.inf:
            raise DataError(f"`{name}` cannot be {value}. Give a number above 0.")
        limits[target_named(target, targets, "The model")] = limit
    return limits


limit_option = partial(
    option,
    python="For several targets, a mapping.",
    many=True,
    metavar="[COL=]X",
    parse=named_texts,
)
spectra_option = partial(
    option,
    help="A table with a spectrum in each row, instrument files, or a folder of them.",
    python="Also a pandas frame, an array or `Spectra`.",
    kind="spectra",
    argument=True,
    many=True,
    label="Spectra",
)
model_option = partial(
    option,
    help="The model.json of a build.",
    python="Also a `Model`.",
    kind="model",
    argument=True,
)
group_option = partial(
    option,
    help="A column that marks replicates or batches, so that they are never parted. "
    "With 'sample', only equal ids mark them.",
    kind="column",
    label="Samples that belong together",
    blank="Find them in the data",
)
ranges_option = partial(
    option,
    help="Use only these parts of the axis, such as 1100-1800.",
    python="As pairs: [(1100, 1800)].",
    flags=["--range"],
    many=True,
    metavar="LOW-HIGH",
    parse=_ranges,
    label="Ranges",
)
wavelengths_option = partial(
    option,
    metavar="LIST",
    parse=partial(_numbers, separators="[,; ]", example="930,940,972", count=None),
)
factors_option = partial(
    option,
    help="Audit the coverage of these columns, such as year.",
    kind="column",
    flags=["--factor"],
    many=True,
)
exclude_option = partial(
    option,
    "The ids of samples to leave out, each with a reason if you wish.",
    python="Give reasons as a mapping.",
    many=True,
    metavar="ID[=REASON]",
    label="Samples to exclude",
    of_data=True,
)
keep_option = partial(
    option,
    "The ids of samples to keep even if they are outliers.",
    many=True,
    metavar="ID",
    label="Outliers to keep",
    of_data=True,
)
date_order_option = partial(
    option,
    help="For dates like 03/04/25.",
    choices={"dmy": "Day, month, year", "mdy": "Month, day, year", "ymd": "Year first"},
    label="Order in dates",
)
preprocess_option = partial(option, help="A preprocessing, such as snv+d1:15.", metavar="STEPS")
seed_option = partial(
    option, help="The same seed gives the same numbers.", bounds=(0, None), metavar="N"
)
resample_option = partial(option, help="Interpolate spectra that are on another axis.")
scheduler_option = partial(
    option, help="Run on a Dask cluster, such as tcp://HOST:8786.", metavar="ADDRESS"
)
force_option = partial(option, help="Replace earlier results.")
