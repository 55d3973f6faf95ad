"""What a form holds after a request: its examples, its uploads, and what new data displaces."""

import re
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field

from calibrant.errors import DataError, listing
from calibrant.io.folders import natural_key
from calibrant.tasks.declaration import Example
from calibrant.web.catalogue import Catalogue
from calibrant.web.contents import DATA_KINDS, contents
from calibrant.web.fields import TASKS, Field, Task, Values
from calibrant.web.form import Form
from calibrant.web.meanings import with_meaning
from calibrant.web.pasted import as_upload, has_content
from calibrant.web.plate_maps import save_map
from calibrant.web.runs import Runs
from calibrant.web.store import Store, example_key
from calibrant.web.uploads import Posted, Upload

CONVERSIONS = ("to_unit", "to_signal", "resample")
"""The reading options that say what is wanted, and not what one file is like."""
_ONE_CORRECTION = threading.Lock()
_OF_PLATE = ("levels", "table")
_BETWEEN_NUMBERS = re.compile(r";|,\s")


def entered(task: Task, items: Iterable[tuple[str, str]]) -> Values:
    """Return the task's values among a request's items; a list takes one from each line."""
    fields = {each.name: each for each in task.fields}
    values: Values = {}
    for name, text in items:
        if own := fields.get(name):
            text = text.replace("\0", "")  # No command line can hold one.
            if own.many and own.declared.kind in ("integer", "number"):
                text = _BETWEEN_NUMBERS.sub("\n", text)
            texts = text.splitlines() if own.many and own.kind == "text" else [text]
            texts = [*values.get(name, []), *filter(str.strip, texts)]
            values[name] = list(dict.fromkeys(texts)) if own.many else texts[-1:]
    return {name: texts for name, texts in values.items() if texts}


def _latest(store: Store, key: str) -> str:
    """Return the path of what has taken an upload's place, or else the path itself."""
    while key in store.successors:
        key = store.successors[key]
    return key


def opened(task: Task, items: list[tuple[str, str]], catalogue: Catalogue) -> Form:
    """Return the form of an address. Where that is silent, it has the thing in use."""
    values = entered(task, ((name, _latest(catalogue.store, text)) for name, text in items))
    for each in task.fields:
        wanted = task.starts_with_one_in_use(each) and each.name not in dict(items)
        if wanted and (thing := catalogue.in_use(each.kind)):
            values[each.name] = [thing.key]
    return Form(task, values, catalogue)


def _example_values(task: Task, example: Example, catalogue: Catalogue) -> Values:
    """Return an example's values, with the models and libraries that were built from its data."""
    items, source = [], [example_key("spectra", f"{example.name}/train.csv")]
    for each in task.fields:
        if text := example.values.get(each.name):
            for line in text.splitlines():
                items.append((each.name, example_key(each.kind, line) if each.is_file else line))
        elif each.required and each.kind in ("model", "library"):
            built = (
                thing.key
                for thing in catalogue.things
                if thing.kind == each.kind and (run := thing.run) and "model" not in run.values
                if run.values.get("data") == source
            )
            items.append((each.name, next(built, "")))
    return entered(task, items)


def _offered_files(posted: Posted, name: str) -> list[Upload]:
    """Return the files sent for a field, or else the cells pasted into it."""
    cells = dict(posted.texts).get(f"paste:{name}", "")
    pasted = [as_upload(cells)] if cells.strip() else []
    return posted.files.get(f"upload:{name}", pasted)


@dataclass
class Filling:
    """Applies a posted form's requests to its values, and gives the `form` that results."""

    task: Task
    store: Store
    runs: Runs
    posted: Posted
    _errors: dict[str, str] = field(default_factory=dict)
    _cleared: dict[str, list[str]] = field(default_factory=dict)
    """The labels of the fields that were emptied, by the field whose change did that."""

    def __post_init__(self) -> None:
        self._texts = dict(self.posted.texts)
        self._values = entered(self.task, self.posted.texts)

    def _catalogue(self) -> Catalogue:
        return Catalogue(self.store, self.runs)

    def _take_example(self, example: Example) -> None:
        for each in self.task.fields:
            for file in example.values.get(each.name, "").splitlines() if each.is_file else ():
                self.store.write_example(each.kind, file)
        self._values = _example_values(self.task, example, self._catalogue())
        for each in self.task.fields:
            if each.required and each.is_file and each.name not in self._values:
                builder = TASKS["library" if each.kind == "library" else "build"].title
                self._errors[each.name] = (
                    f"First build a {each.kind}: run the example of this name in “{builder}”. "
                    "Then press the example here again."
                )

    def _upload(self, own: Field, files: list[Upload]) -> None:
        """Keep files. If they cannot serve the field, it keeps what it had."""
        if len(files) > 1 and own.kind != "spectra":
            if not own.many:
                raise DataError(f"This takes one file, but {len(files)} were given.")
            for file in sorted(files, key=lambda file: natural_key(file.name)):
                self._upload(own, [file])
            return
        key = self.store.add(own.kind, files)
        try:
            contents(own.kind, self.store.root / key)
        except DataError:
            self.store.delete(key)
            raise
        others = self._values.get(own.name, []) if own.many else []
        if others and (preselected := self._catalogue().in_use(own.kind)):
            others = [each for each in others if each != preselected.key]
        self._values[own.name] = [*others, key]

    def _remove_file(self, path: str) -> None:
        catalogue, (folder, _, name) = self._catalogue(), path.rpartition("/")
        if name not in (names := catalogue.files_in(folder)):
            return
        catalogue.supersede(folder, rest := self.store.without(folder, name))
        moved = {folder: rest, path: ""}
        moved |= {f"{folder}/{n}": f"{rest}/{n}" for n in names if n != name and len(names) > 2}
        items = ((n, moved.get(text, text)) for n, texts in self._values.items() for text in texts)
        self._values = entered(self.task, items)

    def _correct(self, own: Field, cells: str) -> None:
        """Put corrected cells in the place of the pasted ones. They are still the same data."""
        upload = as_upload(cells.replace("\r\n", "\n"))
        # Pressing the run button sends a correction twice: as the cell is left, and with the run.
        with _ONE_CORRECTION:
            earlier = key = _latest(self.store, self._values[own.name][-1])
            if not has_content(self.store.root / earlier, upload):
                catalogue = self._catalogue()
                catalogue.supersede(earlier, key := self.store.add(own.kind, [upload]))
        self._values[own.name][-1] = key

    def _paint(self, painted: str, name: str) -> None:
        """Keep the map that was painted, as the form's levels."""
        with _ONE_CORRECTION:
            form = Form(self.task, self._values, catalogue := self._catalogue())
            earlier, readings = (catalogue.get(self._values.get(n, [""])[0]) for n in _OF_PLATE)
            own = form.plate.own if form.plate else {}
            if form.plate and form.plate.error:  # The user has not seen it, so it is not edited.
                earlier = None
            key, content = save_map(catalogue, painted, own, earlier, readings)
            self._values.pop("levels", None)
            if thing := (catalogue := self._catalogue()).get(key):
                self._values["levels"] = [key]
                catalogue.describe(key, content)
                if name.strip():
                    catalogue.edit(thing, name=name)

    def _clear(self, cause: Field, fields: Iterable[Field]) -> None:
        for each in fields:
            sent = _offered_files(self.posted, each.name)
            if each is not cause and not sent and each.name in self._values:
                del self._values[each.name]
                self._cleared.setdefault(cause.name, []).append(each.label)

    def _drop_example(self, changed: Field, earlier: list[str]) -> None:
        """Clear what an example put in, unless the new data are that example's too."""
        if self._is_of_same_example(changed, earlier[0]):
            return
        for example in self.task.examples:
            values = _example_values(self.task, example, self._catalogue())
            if set(values.get(changed.name, ())) != set(earlier):
                continue
            for each in self.task.fields:
                own = self._values.get(each.name, [])
                rest = [text for text in own if text not in values.get(each.name, ())]
                if each.is_file and rest:
                    self._values[each.name] = rest
                elif not (rest or each.names_columns):
                    self._clear(changed, [each])

    def _is_of_same_example(self, changed: Field, earlier: str) -> bool:
        folders = {key.rpartition("/")[0] for key in self._values.get(changed.name, ())}
        return folders == {earlier.rpartition("/")[0]}

    def _drop_settings_of_data(self, changed: Field) -> None:
        self._clear(
            changed,
            (
                each
                for each in self.task.fields
                if each.declared.of_data
                or (each.kind in DATA_KINDS and not each.required)
                or (each.place == "reading" and each.name not in CONVERSIONS)
            ),
        )

    def _shown(self, own: Field) -> list[str]:
        """Return the files that a field held when the form was drawn."""
        sent = [key for name, key in self.posted.texts if name == f"shown:{own.name}"]
        return list(filter(None, sent or self._values.get(own.name, [])))

    def _apply_edits(self, shown: Values) -> None:
        """Keep corrected cells, a painted map and a column's meaning. None makes the data new."""
        for each in self.task.fields:
            cells, chosen = self._texts.get(f"corrected:{each.name}"), self._values.get(each.name)
            if cells and chosen and each.kind in DATA_KINDS and {*shown[each.name]} == {*chosen}:
                self._correct(each, cells)
                shown[each.name] = list(chosen)
        if "levels" in self._values:  # A request may have crossed the saving of a map.
            self._values["levels"] = [_latest(self.store, self._values["levels"][0])]
        if (painted := self._texts.get("painted:wells")) and self.task.command == "curve":
            try:
                self._paint(painted, self._texts.get("painted:name", ""))
            except DataError as error:
                self._errors["levels"] = self.store.plain(str(error))
        if heading := self._texts.get("meaning:heading"):
            meaning = self._texts.get("meaning:chosen", "")
            self._values = with_meaning(self.task, self._values, heading, meaning)

    def form(self) -> Form:
        shown = {each.name: self._shown(each) for each in self.task.fields if each.is_file}
        self._apply_edits(shown)
        for example in self.task.examples:
            if self._texts.get("example") == example.label:
                self._take_example(example)
                shown = {}
        if path := self._texts.get("remove"):
            self._remove_file(path)
            shown = {}
        for each in self.task.fields:
            if each.is_file and (files := _offered_files(self.posted, each.name)):
                try:
                    self._upload(each, files)
                except DataError as error:
                    self._errors[each.name] = self.store.plain(str(error))
        new_data = self._displace(shown)
        form = Form(self.task, self._values, self._catalogue())
        if "run" not in self._texts or new_data:
            form = form.with_enclosed_references()
        if new_data:
            self._clear_absent_columns(form)
        form.errors |= self._errors
        for name, labels in self._cleared.items():
            why = "The method decides" if name == "method" else "They belonged to the earlier data"
            form.notes[name] = f"Cleared: {listing(f'“{label}”' for label in labels)}. {why}."
        return form

    def _displace(self, shown: Values) -> bool:
        """Clear what belonged to the files that the form had `shown`. Say if its data are new."""
        new_data = False
        for each in self.task.fields:
            earlier, now = shown.get(each.name), self._values.get(each.name, [])
            if earlier is None or set(now) == set(earlier):
                continue
            if each.is_method and now:
                self._clear(each, filter(self.task.follows_method, self.task.fields))
            elif earlier and each.required and each.kind in DATA_KINDS:
                self._drop_example(each, earlier)
                if each is self.task.data and not set(earlier) & set(now):
                    self._drop_settings_of_data(each)
                    new_data = True
        return new_data

    def _clear_absent_columns(self, form: Form) -> None:
        data = self.task.data
        if not (data and form.found.html):
            return
        headings = {*form.found.columns, *form.found.id_headings}
        for each in self.task.fields:
            if each.names_columns and form[each]:
                pairs = each.name == "columns"
                kept = [t for t in form[each] if (t.partition("=")[2] if pairs else t) in headings]
                form.values[each.name] = kept
                if not kept:
                    del form.values[each.name]
                    self._cleared.setdefault(data.name, []).append(each.label)
