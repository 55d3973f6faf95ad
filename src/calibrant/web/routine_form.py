"""The form in which the routine screen is set up."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from datetime import datetime
from typing import Any

import click

from calibrant.errors import DataError
from calibrant.io.options import ReadingOptions
from calibrant.options import Option
from calibrant.tasks.identify.library import load_library
from calibrant.tasks.model import load
from calibrant.tasks.predict.arrivals import stamps_in
from calibrant.web.catalogue import Catalogue, Thing
from calibrant.web.contents import JUDGING_KINDS
from calibrant.web.fields import Field, Task
from calibrant.web.next_steps import OF_INSTRUMENT
from calibrant.web.routine_setup import RoutineSetup, earlier_setups, watchable
from calibrant.web.typed_numbers import plain_number

_LIMIT = Option(name="limit", help="In the result's unit, which may be %.", kind="number")
_LIMITS = ("low:", "high:", "dry_basis")
_READING = {each.name for each in fields(ReadingOptions)}


def _texts_of(setup: RoutineSetup) -> dict[str, str]:
    texts = {"dry_basis": setup.dry_basis, "claimed": setup.claimed}
    for name, limits in setup.specifications.items():
        texts[f"low:{name}"], texts[f"high:{name}"] = limits.split(":")
    return texts | {name: str(value) for name, value in setup.reading.items()}


class RoutineForm:
    """Holds only a model or a library that the work folder offers, whatever a request names.

    One that is newly chosen brings the settings that it last had.
    """

    def __init__(self, texts: Mapping[str, str], catalogue: Catalogue, predict: Task) -> None:
        self.catalogue, self.errors = catalogue, dict[str, str]()
        self.earlier = earlier_setups(catalogue.store.root)
        self.reading = [field for field in predict.fields if field.name in _READING]
        self.offers = {kind: catalogue.offers(kind) for kind in JUDGING_KINDS}
        self.thing = self._chosen(texts.get("thing"))
        self.texts = {name: text.strip() for name, text in texts.items()}
        self.units: dict[str, str] = {}
        """Of the targets of a model of numbers."""
        self.claims: tuple[str, ...] = ()
        """The classes or the materials."""
        if self.thing and texts.get("shown") != self.thing.key:
            # A prediction's next step brings its limits. A form brings those of another model.
            brought = {n: t for n, t in self.texts.items() if n.startswith(_LIMITS)}
            self._begin_with(self.thing, texts.get("log"))
            if brought and "shown" not in texts:
                kept = {n: t for n, t in self.texts.items() if not n.startswith(_LIMITS)}
                self.texts = kept | brought
        if self.thing:
            try:
                self._open(self.thing)
            except DataError as error:
                self.errors["thing"] = catalogue.store.plain(str(error))

    def _chosen(self, key: str | None) -> Thing | None:
        if key is None:
            return next(filter(None, map(self.catalogue.in_use, JUDGING_KINDS)), None)
        return self.catalogue.get(key) if any(key in o for o in self.offers.values()) else None

    def _begin_with(self, thing: Thing, log_name: str | None) -> None:
        own = (s for s in self.earlier if s.thing == thing.key and log_name in (None, s.log_name))
        folder = self.texts.get("folder", self.earlier[0].folder if self.earlier else "")
        if last := next(own, None):
            self.texts = _texts_of(last)
        else:
            made = thing.run.values if thing.run and thing.run.task != "transfer" else {}
            self.texts = {name: made[name][0] for name in OF_INSTRUMENT if made.get(name)} | {
                name: text for name, text in self.texts.items() if name in _READING and text
            }
        self.texts["folder"] = folder

    def _open(self, thing: Thing) -> None:
        path = self.catalogue.store.root / thing.key
        if thing.kind == "library":
            self.claims = load_library(path).names
        elif classes := (model := load(path).content).classification:
            self.claims = tuple(classes.names)
        else:
            self.units = {each.target: each.unit or "" for each in model.calibrations}

    @property
    def moisture(self) -> str:
        return name if (name := self.texts.get("dry_basis", "")) in self.units else ""

    @property
    def results(self) -> dict[str, str]:
        """The names that can have a specification, with their units."""
        wet = (name for name in self.units if self.moisture not in ("", name))
        return self.units | {f"{name}_dry": self.units[name] for name in wet}

    def _specification(self, name: str) -> str:
        typed = [self.texts.get(f"{side}:{name}", "") for side in ("low", "high")]
        if "%" in "".join(typed) and (unit := self.results[name]) and "%" not in unit:
            raise DataError(f"{name} is in {unit}, not in %. Give its limits in {unit}.")
        low, high = (text and plain_number(text, _LIMIT) for text in typed)
        if low and high and float(low) >= float(high):
            raise DataError("The lower limit must be below the upper one.")
        return ":".join(text and f"{float(text):.12g}" for text in (low, high))

    def _read_as(self, field: Field) -> Any:
        text = self.texts[field.name]
        try:
            return field.kind == "switch" or field.parameter.type.convert(text, None, None)
        except click.BadParameter as error:
            raise DataError(error.message) from error

    def _checked(self, name: str, find: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return find(*arguments)
        except DataError as error:
            self.errors[name] = str(error)
            return None

    def setup(self) -> RoutineSetup | None:
        """Return the settings, or mark what is wrong. Only this opens the folder that is named."""
        if not (thing := self.thing):
            self.errors["thing"] = "Choose a model or a library."
            return None
        texts, root = self.texts, self.catalogue.store.root
        limits = {n: self._checked(f"limits:{n}", self._specification, n) for n in self.results}
        filled = (field for field in self.reading if texts.get(field.name))
        reading = {field.name: self._checked(field.name, self._read_as, field) for field in filled}
        folder = texts.get("folder") and self._checked("folder", watchable, texts["folder"], root)
        left_out = self._checked("folder", stamps_in, folder) if folder else {}
        if self.errors:
            return None
        return RoutineSetup(
            thing=thing.key,
            name=thing.name,
            thing_checksum=thing.entry.checksum,
            started=datetime.now().astimezone(),
            specifications={name: text for name, text in limits.items() if text != ":"},
            dry_basis=self.moisture,
            claimed=texts.get("claimed", "") if self.claims else "",
            reading=reading,
            folder=str(folder or ""),
            left_out={} if texts.get("earlier") else left_out,
        )
