"""Array types, and the bases of everything that is immutable."""

import dataclasses
from typing import Any, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]


def _locked(values: NDArray[Any]) -> NDArray[Any]:
    # A view, not a copy: spectra can fill much of the memory.
    view = values.view()
    view.setflags(write=False)
    return view


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Frozen:
    """Base of results. Subclass with `@dataclass(frozen=True, kw_only=True, eq=False)`."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                object.__setattr__(self, name, _locked(value))


class Record(msgspec.Struct, frozen=True, eq=False, dict=True, forbid_unknown_fields=True):
    """Base of everything that is saved in a file. Its annotations are the file's schema.

    Alternatives form a union of records declared with `tag_field="kind", tag="a-name"`, so a
    file can only name kinds from a closed list.
    """

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            value = getattr(self, name)
            if isinstance(value, np.ndarray):
                msgspec.structs.force_setattr(self, name, _locked(value))
