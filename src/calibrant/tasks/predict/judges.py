"""What routine scans are judged by: a model of numbers, a model of classes or a library."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from calibrant.errors import DataError, listing
from calibrant.spectra import Spectra
from calibrant.tasks.derived import template
from calibrant.tasks.model import Model
from calibrant.tasks.predict import scan_verdicts
from calibrant.tasks.predict.options import RoutineOptions
from calibrant.tasks.predict.predictor import Predictor
from calibrant.tasks.predict.routine import Routine, RoutineResults
from calibrant.tasks.predict.scan_verdicts import Row, ScanVerdict

if TYPE_CHECKING:
    from calibrant.io.model_file import ModelFile
    from calibrant.tasks.identify.library import Library
    from calibrant.tasks.identify.library_file import LibraryFile

_OF_IDENTITY = ("identity", "closest", "distance", "limit", "answer", "wavelengths")
_OF_CLAIM = ("claimed", "claimed_distance", "result", "reason")


class ScanJudge(ABC):
    """Gives scans their rows of results, and each row its verdict."""

    content: "ModelFile | LibraryFile"
    checksum: str

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """The headings of its results, after `sample`."""

    @property
    @abstractmethod
    def pass_means(self) -> str: ...

    @abstractmethod
    def results(self, spectra: Spectra) -> RoutineResults: ...

    @abstractmethod
    def verdict(self, row: Row) -> ScanVerdict: ...

    def accounted(self, spectra: Spectra) -> Spectra:
        """Return a file's spectra with the ids that their columns give them."""
        return spectra


class _ModelJudge(ScanJudge):
    def __init__(self, model: Model, options: RoutineOptions) -> None:
        self.model, self.content, self.checksum = model, model.content, model.fingerprint
        self._predictor, self._details = Predictor(model, options), options.details

    @abstractmethod
    def _completed(self, predicted: dict[str, Any]) -> RoutineResults: ...

    @property
    def columns(self) -> list[str]:
        check = self.model.predict(template(self.model), details=self._details)
        return list(self._completed(dict(check.columns())).table)[1:]

    def accounted(self, spectra: Spectra) -> Spectra:
        return self._predictor.accounted(spectra)

    def results(self, spectra: Spectra) -> RoutineResults:
        return self._completed(dict(self._predictor.predict(spectra).columns()))


class NumberJudge(_ModelJudge):
    def __init__(self, model: Model, options: RoutineOptions) -> None:
        super().__init__(model, options)
        self._routine = routine = Routine(model, options)
        self.units = {name: model[name].unit or "" for name in model.targets}
        self.units |= {f"{name}_dry": self.units[name] for name in routine.wet}

    @property
    def pass_means(self) -> str:
        if not (limits := self._routine.specifications):
            return (
                "No specification is set. PASS means only that the scan raised no flag, so its "
                "values can be relied on. It does not say that the product is good."
            )
        wanted = "; ".join(f"{name} {each}" for name, each in limits.items())
        return f"PASS means no flag, and the whole 95 % interval within: {wanted}."

    def _completed(self, predicted: dict[str, Any]) -> RoutineResults:
        return self._routine.results(predicted)

    def verdict(self, row: Row) -> ScanVerdict:
        return scan_verdicts.of_numbers(row, self.units, self._routine.specifications)


class ClassJudge(_ModelJudge):
    def __init__(self, model: Model, options: RoutineOptions, claimed: str = "") -> None:
        super().__init__(model, options)
        classes = model.content.classification
        assert classes
        self._target, self._claimed = classes.target, claimed
        if claimed not in ("", *classes.names):
            raise DataError(f"The model has no class '{claimed}'. It has {listing(classes.names)}.")

    @property
    def pass_means(self) -> str:
        if self._claimed:
            return f"PASS means that the scan is {self._claimed}, and raised no flag."
        return (
            "No class is claimed. PASS means only that the scan's class is clear and that it "
            "raised no flag, whichever class it is."
        )

    def _completed(self, predicted: dict[str, Any]) -> RoutineResults:
        if claimed := self._claimed:
            rows = zip(predicted[self._target], predicted[f"{self._target}_flags"], strict=True)
            results = [scan_verdicts.class_status(*row, claimed) for row in rows]
            predicted |= {
                f"{self._target}_claimed": [claimed] * len(results),
                f"{self._target}_result": results,
            }
        return RoutineResults(tuple(predicted["sample"]), {}, table=predicted)

    def verdict(self, row: Row) -> ScanVerdict:
        return scan_verdicts.of_class(row, self._target, self._claimed)


@dataclass
class MaterialJudge(ScanJudge):
    """Without `claimed`, a file's own column of claims is checked, if it has one."""

    library: "Library"
    claimed: str = ""
    resample: bool = False

    def __post_init__(self) -> None:
        from calibrant.tasks.identify.library_file import FORMAT

        self.content, self.checksum = self.library.content, FORMAT.checksum(self.library.content)
        self.claimed = self.claimed and self.library[self.claimed].name

    @property
    def columns(self) -> list[str]:
        return [*_OF_IDENTITY, *_OF_CLAIM]

    @property
    def pass_means(self) -> str:
        if self.claimed:
            return f"PASS means that the scan is {self.claimed}, and fits no other material."
        return (
            "No material is claimed. Unless its file has a claim, PASS means only that the scan "
            "fits one material of the library, whichever it is."
        )

    def results(self, spectra: Spectra) -> RoutineResults:
        claims = [self.claimed] * len(spectra) if self.claimed else None
        found = self.library.identify(spectra, claimed=claims, resample=self.resample).columns()
        unclaimed: dict[str, Any] = dict.fromkeys(_OF_CLAIM, ("",) * len(spectra))
        unclaimed["claimed_distance"] = np.full(len(spectra), np.nan)
        whole = unclaimed | dict(found)
        table = {name: whole[name] for name in ("sample", *self.columns)}
        return RoutineResults(tuple(table["sample"]), {}, table=table)

    def verdict(self, row: Row) -> ScanVerdict:
        return scan_verdicts.of_material(row)


def model_judge(model: Model, options: RoutineOptions, claimed: str = "") -> ScanJudge:
    if model.content.classification and not (options.spec or options.dry_basis or options.round):
        return ClassJudge(model, options, claimed)
    return NumberJudge(model, options)
