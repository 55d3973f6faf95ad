"""The library file."""

import numpy as np

from calibrant.errors import DataError
from calibrant.frozen import Array, Record
from calibrant.identity.classifier import Classifier, consensus
from calibrant.identity.material import Material, Ruler
from calibrant.io.document import Format
from calibrant.io.model_file import Provenance
from calibrant.io.output import PathLike
from calibrant.preprocess.chain import Chain, Treatments


class LibraryFile(Record, frozen=True, kw_only=True):
    """Materials and the model that tells them apart, for spectra on one rising axis."""

    provenance: Provenance
    axis: Array
    unit: str | None = None
    signal: str | None = None
    has_axis: bool = True
    """False if built from a bare array, so that only the number of channels can be checked."""
    descending: bool = False
    """True if the library's data ran from high to low, as a bare array then must."""
    check_spectrum: Array
    check_values: Array
    """(2, materials): the distances and probabilities that `check_spectrum` must give."""
    steps: Chain = ()
    """The treatment under which the materials' distances are measured."""
    cutoff: float | None = None
    """Distances are reported on the scale on which the limit is this; else it is 1."""
    materials: tuple[Material, ...]
    classifiers: tuple[Classifier, ...] = ()


FORMAT = Format("library", 1, LibraryFile)


def check_values(library: LibraryFile) -> Array:
    treatments = Treatments(library.check_spectrum[None], library.axis)
    found = np.zeros((2, len(library.materials)))
    found[0] = Ruler(library.materials).distances(treatments[library.steps]).ratio[0]
    found[1:] = consensus(library.classifiers, treatments)
    return found


def load_library_file(path: PathLike) -> LibraryFile:
    """Return a library file's content, once it has reproduced its check distances."""
    library = FORMAT.load(path)
    try:
        with np.errstate(all="ignore"):
            agrees = np.allclose(check_values(library), library.check_values, 0.01, 1e-3)
    except (ArithmeticError, AssertionError, DataError, IndexError, ValueError) as error:
        raise FORMAT.damaged(path, "its parts do not fit together") from error
    if not agrees:
        raise FORMAT.damaged(path, "its check spectrum does not give the recorded distances")
    return library
