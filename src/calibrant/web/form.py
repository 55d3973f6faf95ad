"""A task's form as the user has filled it: its choices, its previews and its errors."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import click
from markupsafe import Markup

from calibrant.errors import DataError, listing
from calibrant.io.account import Account, ColumnError
from calibrant.io.table import Table
from calibrant.report.page import ReportTable, setting
from calibrant.spectra import Spectra
from calibrant.tasks.columns import headings_of
from calibrant.tasks.declaration import command_of
from calibrant.web.catalogue import Catalogue, Thing
from calibrant.web.columns import foreseen_account
from calibrant.web.contents import DATA_KINDS, JUDGING_KINDS, method_settings, settings_rows
from calibrant.web.fields import Field, Task, Values
from calibrant.web.meanings import ColumnChoice, column_choices, offered_meanings
from calibrant.web.messages import field_at_fault, worded
from calibrant.web.pasted import cells_in
from calibrant.web.plate_maps import PlateView, plate_view
from calibrant.web.preview import Preview, as_html, preview
from calibrant.web.typed_numbers import plain_number

_MOST_LISTED_FILES = 200
_MOST_HEADINGS = 100
_MOST_TABLES_TRIED = 6
_OF_PLATES = ("levels", "method", "columns", "ignore", "roles", "x", "y")
_PAINT = "No well is a standard yet. Paint the standards on the plate below, or choose a map."


class Form:
    """Holds only files that the work folder offers, whatever a request names."""

    def __init__(self, task: Task, values: Values, catalogue: Catalogue) -> None:
        self.task, self.catalogue = task, catalogue
        self.values = {name: list(texts) for name, texts in values.items()}
        self._store = catalogue.store
        self.errors: dict[str, str] = {}
        """By field; "" for the form as a whole."""
        self.notes: dict[str, str] = {}
        """By field: what its change did to others."""
        for field in task.fields:
            self._accept(field)
            if field.kind == "table" and len(self[field]) > 1:
                self[field].sort(key=self._time_of_run)
        self.previews: dict[str, Preview] = {}
        if not any(f.place == "reading" and f.name in self.errors for f in task.fields):
            self._read()

    def _accept(self, field: Field) -> None:
        for place, text in enumerate(self[field]):
            if field.is_file and not self.catalogue.serves(text, field.kind):
                self.errors[field.name] = "That file is no longer in the work folder. Add it again."
                del self.values[field.name]
                return
            try:
                if field.declared.kind in ("integer", "number"):
                    text = self[field][place] = plain_number(text, field.declared)
                self._typed(field, text)
            except DataError as error:
                self.errors[field.name] = str(error)
            except click.BadParameter as error:
                self.errors[field.name] = error.message
            except ValueError:
                self.errors[field.name] = "A quotation mark is not closed."

    def _time_of_run(self, key: str) -> float:
        """Runs' results are charted in the order of time, however they were ticked."""
        thing = self.catalogue.get(key)
        return thing.run.started.timestamp() if thing and thing.run else 0.0

    def _typed(self, field: Field, text: str) -> Any:
        if field.is_file:
            return self._store.root / text
        words = field.declared.words
        value = shlex.split(text) if words > 1 else text
        if words > 1 and len(value) != words:  # One more could be an option.
            raise click.BadParameter(
                f"Write {words} values on each line. Put one with spaces in quotation marks."
            )
        return field.kind == "switch" or field.parameter.type.convert(value, None, None)

    def _read(self) -> None:
        options = tuple(
            (field.name, self._typed(field, self[field][0]))
            for field in self.task.fields
            if self[field] and (field.place == "reading" or field.name == "references")
        )
        for field in self.task.fields:
            if self[field] and (field.kind == "spectra" or field is self.task.data):
                found = preview(self._store.root / self[field][-1], field.kind, options)
                self.previews[field.name] = found
                if found.error:
                    self.show_error(found.error, field)
                else:
                    self.catalogue.describe(self[field][-1], found.summary)

    def __getitem__(self, field: Field) -> list[str]:
        return self.values.get(field.name, [])

    @property
    def found(self) -> Preview:
        """The preview of the data whose columns the other fields name."""
        return self.previews.get(self.task.data.name if self.task.data else "", Preview())

    def things(self, field: Field) -> list[Thing]:
        return [thing for thing in map(self.catalogue.get, self[field]) if thing]

    def files(self, field: Field) -> list[str]:
        """Return files of the chosen folder that could be removed, those in a message first."""
        names = self.catalogue.files_in(self[field][-1]) if self[field] else []
        found = self.previews.get(field.name, Preview())
        said = " ".join([*self.errors.values(), *found.warnings])
        return sorted(names, key=lambda name: name not in said)[:_MOST_LISTED_FILES]

    @cached_property
    def _method(self) -> dict[str, Any]:
        for field in self.task.fields:
            if field.is_method and self[field]:
                with suppress(DataError):  # The run will name the fault.
                    return method_settings(self._store.root / self[field][0])
        return {}

    @property
    def method_table(self) -> Markup | None:
        rows = settings_rows(self._method)
        table = ReportTable(("Setting", "Value"), rows, caption="What the method sets")
        return as_html([table]) if rows else None

    def from_method(self, field: Field) -> str:
        """Return what the chosen method gives a field that is left empty."""
        if (value := self._method.get(field.name)) is None or not self.task.follows_method(field):
            return ""
        text = setting(value["name"] if field.name == "rules" else value)
        return f"The method's: {field.declared.offered.get(text, text)}"

    def _given(self, field: Field) -> Any:
        values = tuple(self._typed(field, text) for text in self[field])
        value = values if field.declared.many else values[0]
        return field.declared.parse(value) if field.declared.parse else value

    def _foreseen(self, data: Spectra | Table) -> Account:
        own = command_of(self.task.command).own_options
        filled = (f for f in self.task.fields if self[f] and f.name in own)
        given = {f.name: self._given(f) for f in filled if f is not self.task.data}
        return foreseen_account(self.task, data, given)

    @cached_property
    def plate(self) -> PlateView | None:
        """The plates among the data, if the task takes a map of them."""
        fields, table = {field.name: field for field in self.task.fields}, self.found.data
        if self.task.command != "curve" or isinstance(table, Spectra) or self.found.error:
            return None
        try:
            names = (n for n in _OF_PLATES if n in self.values and n not in self.errors)
            return plate_view(table, {name: self._given(fields[name]) for name in names})
        except DataError:  # The run will name the fault.
            return None

    @property
    def awaits_map(self) -> bool:
        """Whether the data are of a plate on which nothing says where the standards are."""
        unmapped = self.plate and self.found.data and not self.plate.plates.has_standards
        return bool(unmapped and "curves" not in self.values)

    @cached_property
    def account(self) -> tuple[list[ColumnChoice], str]:
        """What the task will make of each column of the data, and why it would stop, if so."""
        if (data := self.found.data) is None:
            return [], ""
        headings = headings_of(data) if isinstance(data, Spectra) else data.header
        found, doubt = dict.fromkeys(headings, ""), ""
        if not self.errors:
            try:
                found = dict(self._foreseen(data).meanings)
            except DataError as error:
                doubt = "" if self.awaits_map else self.worded(str(error))
                found |= error.account.meanings if isinstance(error, ColumnError) else {}
        return column_choices(self.task, self.values, list(found)[:_MOST_HEADINGS], found), doubt

    @cached_property
    def meanings(self) -> Mapping[str, str]:
        return offered_meanings(self.task)

    def cells(self, field: Field) -> list[list[str]]:
        """Return the cells that were pasted into a field, for correcting."""
        return cells_in(self._store.root / self[field][-1]) if self[field] else []

    def choices(self, field: Field) -> Mapping[str, str]:
        """Return what a field offers, as values and their labels."""
        if field.is_file:
            chosen = {key: self.catalogue.label(key) for key in self[field]}
            offers = self.catalogue.offers(field.kind)
            maps = self.catalogue.offers("map")
            others = {key: label for key, label in offers.items() if key not in maps}
            listed = maps | others if field.name == "levels" else others
            # A browser sends what is ticked in the order of the list, and that order can matter.
            return chosen | listed if field.many else listed | chosen
        if field.kind == "choice":
            return field.declared.offered
        if not (found := self.found).html:
            return {name: name for name in self[field]}
        if field.kind == "column":
            return {name: name for name in found.columns}
        # Text holds classes, or else choosing it brings the message that names the faulty cell.
        text = {name: f"{name} (text)" for name in found.columns if name not in found.numbers}
        return {name: name for name in found.numbers} | text

    def with_enclosed_references(self) -> "Form":
        """If a folder of spectra holds a table that fits them, take that as the references."""
        data = self.task.data
        if "references" in self.values or all(f.name != "references" for f in self.task.fields):
            return self
        for name in self.found.passed_over[:_MOST_TABLES_TRIED]:
            if data and self.catalogue.serves(path := f"{self[data][-1]}/{name}", "table"):
                other = Form(self.task, self.values | {"references": [path]}, self.catalogue)
                if not other.found.error:
                    return other
        return self

    def suggest(self) -> None:
        """Tick the target, if only one column could be it."""
        for field in self.task.fields:
            if field.name == "target" and field.required and len(self.found.numbers) == 1:
                chosen = self.choices(field).keys() & set(self[field])
                if not (chosen or field.name in self.errors):
                    self.values[field.name] = list(self.found.numbers)

    def worded(self, message: str) -> str:
        return worded(self.task, self._store, message)

    def show_error(self, message: str, otherwise: Field | None = None) -> None:
        """Put a command's message beside the field that it concerns."""
        at_fault = field_at_fault(self.task, self.values, message) or otherwise
        self.errors.setdefault(at_fault.name if at_fault else "", self.worded(message))

    def check(self) -> bool:
        """Mark what is still missing, and say whether the form can be run."""
        for field in self.task.fields:
            if field.required and not self[field]:
                text = "Add a file here." if field.is_file else "This is needed."
                if field.kind in JUDGING_KINDS:
                    text = f"Choose a {field.kind} that you have built, or add its file here."
                self.errors.setdefault(field.name, text)
        if self.awaits_map:
            self.errors.setdefault("levels", _PAINT)
        return not self.errors

    def arguments(self) -> list[str]:
        """Return the command, without its --out."""
        fields = sorted(self.task.fields, key=lambda field: bool(field.option))
        return [self.task.command, *(text for f in fields for text in f.arguments(self[f]))]

    @property
    def names(self) -> dict[str, str]:
        """What the chosen things are called, by their paths."""
        files = (field for field in self.task.fields if field.is_file)
        return {thing.key: thing.name for field in files for thing in self.things(field)}

    def subject(self) -> str:
        """Return "fat from train.csv", or "new.csv, with" and a model's name."""
        needed = [field for field in self.task.fields if field.is_file and field.required]
        # Of two sets, as in a transfer, the last tells the run from others.
        data = [t.name for f in needed if f.kind in DATA_KINDS for t in self.things(f)][-1:]
        used = [t.name for f in needed if f.kind not in DATA_KINDS for t in self.things(f)]
        subject = ", with ".join(filter(None, (*data, listing(used, 2))))
        if about := listing(self.values.get("target", []), 3):
            subject = f"{about} from {subject}"
        excluded = len(self.values.get("exclude", []))
        return f"{subject}, {excluded} excluded" if excluded else subject
