"""The ids and the reference values in the sets of a validation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from calibrant.audit.design import MOST_LEVELS
from calibrant.errors import DataError
from calibrant.io.account import Account
from calibrant.io.arguments import in_order_of
from calibrant.spectra import Spectra, folded, with_columns
from calibrant.tasks.columns import account_of, headings_of, without_columns
from calibrant.tasks.model import Model
from calibrant.tasks.reference_columns import (
    meanings_for,
    with_headed_references,
    with_references_of,
)
from calibrant.tasks.validate.options import ValidateOptions

COLUMN_OPTIONS = ("group", "by", "factors")


def _with_values(spectra: Spectra, values: ArrayLike, target: str) -> Spectra:
    try:
        column = np.array(values, dtype=float).ravel()
    except (TypeError, ValueError) as error:
        raise DataError(f"The reference values must be numbers: {error}.") from error
    if np.isinf(column).any():
        raise DataError(f"Reference value {np.isinf(column).argmax() + 1} is infinite. Correct it.")
    rest = without_columns(spectra, [n for n in spectra.columns if folded(n) == folded(target)])
    return with_columns(rest, {**rest.references, target: column}, rest.labels)


def accounted_sets(
    sets: Mapping[str, Spectra],
    models: Sequence[Model],
    wanted: list[str],
    options: ValidateOptions,
) -> tuple[dict[str, Spectra], Account]:
    """Return each set with its reference values under the targets' names, and the account."""
    reference, found, whole = options.reference, {}, Account()
    if reference is not None and (
        len(wanted) > 1 or (len(sets) > 1 and not isinstance(reference, str))
    ):
        raise DataError(
            "One column of reference values serves one target and one set. Choose one with "
            "`target`, or name each column after its target."
        )
    if isinstance(reference, str):
        options = replace(options, columns={**(options.columns or {}), wanted[0]: reference})
    for name, given in sets.items():
        spectra, account = account_of(
            given,
            options,
            *COLUMN_OPTIONS,
            meanings=meanings_for(models),
            ids=models[0].content.id_heading,
            elsewhere=headings_of(*sets.values()),
        )
        if reference is None or isinstance(reference, str):
            spectra, account = with_references_of(
                models, spectra, account, options.resample, wanted
            )
        else:
            spectra = _with_values(spectra, in_order_of(options.data, reference), wanted[0])
        found[name], whole = spectra, whole | account
    return found, whole


def found_columns(spectra: Spectra, account: Account, given: Mapping[str, Any]) -> Account:
    return with_headed_references(spectra, account, *given.get("models", ()))


def parted(sets: dict[str, Spectra], by: str | None) -> dict[str, Spectra]:
    if by is None:
        return sets
    parts = {}
    for name, spectra in sets.items():
        labels = np.array(spectra.label(by))
        levels = dict.fromkeys(labels.tolist())
        if len(levels) > MOST_LEVELS:
            raise DataError(
                f"{spectra.name}: '{by}' has {len(levels)} different values, too many to compare. "
                f"Name a column with at most {MOST_LEVELS}, such as the instrument."
            )
        for level in levels:
            part = f"{by} {level or 'not given'}"
            parts[part if len(sets) == 1 else f"{name}, {part}"] = spectra.take(labels == level)
    return parts
