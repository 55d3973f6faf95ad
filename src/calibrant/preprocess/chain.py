"""The table of steps, and chains of them."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TypeAlias, cast, get_args

import msgspec
import numpy as np

from calibrant.errors import DataError
from calibrant.frozen import Array
from calibrant.preprocess.channels import Absorbance, Bin, Centre, Ranges, Scale
from calibrant.preprocess.filters import Baseline, SavitzkyGolay
from calibrant.preprocess.linear_screen import LinearWavelengths
from calibrant.preprocess.regions import VIP, BestInterval, Relevance
from calibrant.preprocess.repairs import EPO, Align, Despike, Splice
from calibrant.preprocess.scatter import EMSC, MSC, SNV, Detrend, Normalise
from calibrant.preprocess.standardise import Resample, Standardise
from calibrant.preprocess.step import Step

# The closed list of steps that a saved file may hold.
AnyStep: TypeAlias = (
    Absorbance
    | Align
    | Baseline
    | Bin
    | Centre
    | BestInterval
    | Despike
    | Detrend
    | EPO
    | EMSC
    | LinearWavelengths
    | MSC
    | Normalise
    | Ranges
    | Resample
    | Relevance
    | SavitzkyGolay
    | Scale
    | SNV
    | Splice
    | VIP
    | Standardise
)
Chain: TypeAlias = tuple[AnyStep, ...]

_FILTERS = {"smooth": 0, "d1": 1, "d2": 2}
_SPELLING = (
    "Join steps with +, and give their settings after colons: raw, snv, msc, emsc:DEGREE, "
    "detrend:DEGREE, smooth:WINDOW:ORDER, d1:WINDOW:ORDER, d2:WINDOW:ORDER, baseline:WIDTH, "
    "normalise:length|area|peak, absorbance:FULL_SCALE, bin:WIDTH, centre, scale, vip:FACTORS, "
    "interval:COUNT, relevance, despike:THRESHOLD, splice:POSITION:POSITION, align:CHANNELS. "
    "For example snv+d1:15. For EPO, give `interference`."
)


@lru_cache(maxsize=256)
def _parse_step(text: str) -> AnyStep:
    name, *settings = (part.strip() for part in text.lower().split(":"))
    fixed: dict[str, object] = {"kind": name}
    if name in _FILTERS:
        fixed = {"kind": "savitzky-golay", "derivative": _FILTERS[name]}
    if name == "splice":
        fixed["at"], settings = settings, []
    kinds = {kind.__struct_config__.tag: kind for kind in get_args(AnyStep)}
    try:
        if fixed["kind"] not in kinds:
            raise ValueError("there is no such step")
        kind = kinds[fixed["kind"]]
        free = [f.name for f in msgspec.structs.fields(kind) if f.default is not None]
        if len(settings) > len(set(free) - set(fixed)):
            raise ValueError("it has too many settings")
        fields = dict(zip(free, settings, strict=False)) | fixed
        return cast("AnyStep", msgspec.convert(fields, kind, strict=False))
    except (msgspec.ValidationError, ValueError) as error:
        raise DataError(f"Cannot use the preprocessing '{text}': {error}. {_SPELLING}") from error


def as_chain(steps: str | Sequence[Step]) -> Chain:
    """Return the chain that text such as "snv+d1:15" spells; "raw" is the empty one."""
    if not isinstance(steps, str):
        return cast("Chain", tuple(steps))
    names = (name for name in steps.split("+") if name.strip().lower() not in ("", "raw", "none"))
    return tuple(map(_parse_step, names))


def describe(chain: Sequence[Step]) -> str:
    return " + ".join(map(str, chain)) or "raw"


def identity(chain: Chain) -> tuple[bytes, ...]:
    """Return a key that is equal for chains that do the same."""
    return tuple(step.identity for step in chain)


def fit_chain(
    chain: Chain, values: Array, axis: Array, y: Array | None = None
) -> tuple[Chain, Array, Array]:
    """Return the fitted steps, the treated values and their axis."""
    fitted = []
    for step in chain:
        fitted.append(step.fit(values, axis, y))
        values, axis = apply_chain(fitted[-1:], values, axis)
    return tuple(fitted), values, axis


def apply_chain(chain: Sequence[Step], values: Array, axis: Array) -> tuple[Array, Array]:
    """Return the treated values and their axis."""
    for step in chain:
        values, axis = step.apply(values, axis), step.output_axis(axis)
    return values, axis


def pull_back(chain: Sequence[Step], gradient: Array, spectrum: Array, axis: Array) -> Array:
    """Carry a gradient on the treated channels back to the raw ones, at a raw `spectrum`."""
    if not chain:
        return gradient
    treated, treated_axis = apply_chain(chain[:1], spectrum[None], axis)
    return chain[0].pull_back(
        pull_back(chain[1:], gradient, treated[0], treated_axis), spectrum, axis
    )


def without_last_filters(
    chain: Chain, spectrum: Array, axis: Array
) -> tuple[Chain, Callable[[Array], Array]]:
    """Return the chain without any filters and bins at its end, and what stands in for those.

    That function turns weights (k, channels) on the chain's output into weights on the shorter
    one's. `spectrum` is any that the chain can treat.
    """
    cut = len(chain)
    while cut and isinstance(chain[cut - 1], SavitzkyGolay | Bin):
        cut -= 1
    treated, axis = apply_chain(chain[:cut], spectrum[None], axis)

    def back(weights: Array) -> Array:
        return np.array([pull_back(chain[cut:], each, treated[0], axis) for each in weights])

    return chain[:cut], back


class Treatments:
    """One block of spectra under many chains, each shared start of a chain computed once."""

    def __init__(self, values: Array, axis: Array) -> None:
        self._done: dict[tuple[object, ...], tuple[Array, Array]] = {(): (values, axis)}

    def __getitem__(self, chain: Chain) -> Array:
        key: tuple[object, ...] = ()
        for step in chain:
            before, key = self._done[key], (*key, step.identity)
            if key not in self._done:
                self._done[key] = apply_chain((step,), *before)
        return self._done[key][0]


def split_learning(chain: Chain) -> tuple[Chain, Chain]:
    """Return the leading steps that need no refitting inside folds, and the rest."""
    first = next((place for place, step in enumerate(chain) if step.learns), len(chain))
    return chain[:first], chain[first:]
