"""The named things of a work folder: its data sets, models, libraries and methods."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import count
from pathlib import PurePosixPath
from typing import Any

from msgspec.structs import replace

from calibrant.errors import DataError, listing
from calibrant.spectra import folded
from calibrant.web.contents import DATA_KINDS, KINDS_IN_USE, NOUNS, contents
from calibrant.web.fields import TASKS
from calibrant.web.names import Entry, Names, names_in
from calibrant.web.runs import Run, Runs
from calibrant.web.store import Store, moment

MOST_CHARACTERS = 200
_PRODUCTS = {
    "model.json": "model",
    "library.json": "library",
    "calibration.csv": "spectra",
    "validation.csv": "spectra",
    "method.toml": "file",
    "curves.json": "curves",
    "results.csv": "table",
    "predictions.csv": "table",
}
_DERIVED = {"monitor": "corrected with", "transfer": "transferred to", "update": "updated with"}


@dataclass(frozen=True)
class Thing:
    """A data set, a model, a library or a method."""

    key: str
    """Its path in the work folder."""
    kind: str
    entry: Entry
    run: Run | None = None
    """The run that made it; None for an upload or an example."""

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def noun(self) -> str:
        return NOUNS[self.kind]

    @property
    def is_data(self) -> bool:
        return self.kind in DATA_KINDS

    @property
    def can_be_in_use(self) -> bool:
        return self.kind in KINDS_IN_USE

    @property
    def when(self) -> str:
        return moment(self.entry.made)


def matches(search: str, *texts: str) -> bool:
    """Say whether the texts hold every word of a search."""
    text = folded(" ".join(texts))
    return all(word in text for word in folded(search).split())


class Catalogue:
    """The work folder as one request finds it. Whatever is new there gets its name now."""

    def __init__(self, store: Store, runs: Runs) -> None:
        self.store, self.runner = store, runs
        self._things: dict[str, Thing] = {}
        with names_in(store.root) as names:
            self.runs, self._stored = runs.all(), {each.key: each for each in store.all()}
            self._entries, self._in_use = names.entries, names.in_use
            # Oldest first, so that a thing is named after those that it was made from.
            for stored in reversed(self._stored.values()):
                self._enter(stored.key, stored.kind, None)
            for run in reversed(self.runs):
                for key, kind in self._products(run):
                    self._enter(key, kind, run)

    def _products(self, run: Run) -> Iterator[tuple[str, str]]:
        if run.state == "done":
            for name in self.runner.files(run):
                kind = _PRODUCTS.get(name)
                if kind and (kind != "table" or run.task in ("curve", "predict")):
                    yield f"runs/{run.id}/results/{name}", kind

    def _enter(self, key: str, kind: str, run: Run | None) -> None:
        if key not in self._entries:
            try:
                found = contents(kind, self.store.root / key)
            except DataError:
                found = {"content": "It cannot be read"}
            if run:
                data = self._data_of(run)
                name, made = self._product_name(key, run, data, found), run.started
                found["instrument"] = data.instrument if data else ""
            else:
                name, made = self._stored[key].name, self._stored[key].time
            taken = self._names_of(NOUNS[kind])
            names = (name if n == 1 else f"{name} ({n})" for n in count(1))
            name = next(each for each in names if folded(each) not in taken)
            self._entries[key] = Entry(name=name, first_name=name, made=made, **found)
        if not self._entries[key].deleted:
            self._things[key] = Thing(key, kind, self._entries[key], run)

    def _names_of(self, noun: str) -> set[str]:
        return {folded(each.name) for each in self._things.values() if each.noun == noun}

    def _data_of(self, run: Run) -> Entry | None:
        """Return the data that a run's products are for: in a transfer, the second instrument's."""
        data = [each.key for each in self.inputs(run) if each.is_data]
        keys = (*run.values.get("secondary", ()), *run.values.get("data", ())[::-1], *data)
        return next((thing.entry for thing in map(self.get, keys) if thing), None)

    def _product_name(self, key: str, run: Run, data: Entry | None, found: dict[str, Any]) -> str:
        file = PurePosixPath(key)
        if _PRODUCTS[file.name] == "spectra":
            return f"{file.stem.capitalize()} set of {run.subject}"
        if _PRODUCTS[file.name] not in ("model", "library"):
            return f"{file.stem.capitalize()} of {data.name if data else run.subject}"
        if not (data and "model" in run.values):
            return run.subject
        source = data.instrument if run.task == "transfer" and data.instrument else data.name
        return f"{listing(found.get('units', ()), 3)}, {_DERIVED.get(run.task, 'with')} {source}"

    def get(self, key: str) -> Thing | None:
        """Return a thing, or a single file of an uploaded folder."""
        if key in self._things:
            return self._things[key]
        folder, _, name = key.rpartition("/")
        if not (folder in self._things and name in self.files_in(folder)):
            return None
        whole = self._things[folder].entry
        about: dict[str, Any] = {
            "made": whole.made,
            "instrument": whole.instrument,
            "content": f"In {whole.name}",
        }
        return Thing(key, "spectra", Entry(name=name, first_name=name, **about))

    def files_in(self, key: str) -> list[str]:
        """Return the names in an uploaded folder; none for any other thing."""
        return self._stored[key].files if key in self._stored else []

    def entry(self, key: str) -> Entry | None:
        """Return what is known of a thing, even after it was deleted."""
        return self._entries.get(key)

    def serves(self, key: str, kind: str) -> bool:
        """Say whether a path may be given as a `kind` of input."""
        thing = self.get(key)
        if thing and kind == "table" and (thing.kind == "map" or self._has_tables(key)):
            return True
        return bool(thing and thing.kind == kind)

    def _has_tables(self, key: str) -> bool:
        """A folder of spectra often brings its reference values along."""
        stored = self._stored.get(key) or self._stored.get(key.rpartition("/")[0])
        return bool(stored and stored.kind == "spectra" and not self.files_in(key))

    @cached_property
    def things(self) -> list[Thing]:
        """Those in use, and then the newest first."""
        order = sorted(self._things.values(), key=lambda t: (self.is_in_use(t), t.entry.made))
        return order[::-1]

    def offers(self, kind: str) -> dict[str, str]:
        """Return the paths that are listed for a `kind` of input, with their labels."""
        offers: dict[str, str] = {}
        for thing in self.things:
            stored = self._stored.get(thing.key)
            alone = [f"{thing.key}/{name}" for name in (stored.offered_alone if stored else ())]
            if thing.kind == kind or not (stored and stored.example):
                keys = (key for key in (thing.key, *alone) if self.serves(key, kind))
                offers |= {key: self.label(key) for key in keys}
        return offers

    def label(self, key: str) -> str:
        thing = self.get(key)
        assert thing
        parts = (thing.name, "in use" * self.is_in_use(thing), thing.entry.content, thing.when)
        return " · ".join(filter(None, parts))

    def line(self, thing: Thing) -> str:
        """Return what a thing is: its content, its instrument and its parent."""
        entry, parent = thing.entry, self.parent(thing)
        parts = (
            entry.content,
            entry.instrument and f"instrument {entry.instrument}",
            f"made from {parent.name}" if parent else "",
            entry.note,
        )
        return " · ".join(filter(None, parts))

    def search(self, text: str, noun: str = "") -> list[Thing]:
        things = (each for each in self.things if noun in ("", each.noun))
        return [
            t for t in things if matches(text, t.name, t.entry.first_name, self.line(t), t.when)
        ]

    def in_use(self, kind: str) -> Thing | None:
        return self._things.get(self._in_use.get(kind, ""))

    def is_in_use(self, thing: Thing) -> bool:
        return self._in_use.get(thing.kind) == thing.key

    def inputs(self, run: Run) -> list[Thing]:
        """Return the things that a run used, as far as they are still there."""
        return [thing for texts in run.values.values() for thing in map(self.get, texts) if thing]

    def made_by(self, run: Run) -> list[Thing]:
        return [thing for thing in self._things.values() if thing.run and thing.run.id == run.id]

    def parent(self, thing: Thing) -> Thing | None:
        """Return the thing of its own kind that it was derived from, or else its data."""
        if thing.run:
            inputs = self.inputs(thing.run)
            data = (self.get(key) for key in thing.run.values.get("data", ()))
            own = (each for each in inputs if each.kind == thing.kind)
            return next(filter(None, (*own, *data, *inputs)), None)
        wanted = thing.entry.parent_checksum
        return next((t for t in self.things if wanted and t.entry.checksum == wanted), None)

    def used_by(self, thing: Thing) -> list[Run]:
        within = re.compile(rf"{re.escape(thing.key)}(/|$)").match
        runs = (run for run in self.runs if run.task in TASKS and run.state != "refused")
        return [run for run in runs if any(any(map(within, v)) for v in run.values.values())]

    def descendants(self, thing: Thing) -> list[Thing]:
        """Return the things that were made directly from it."""
        made = [each for run in self.used_by(thing) for each in self.made_by(run)]
        return made + [t for t in self.things if not t.run and self.parent(t) is thing]

    def _change(self, names: Names, key: str, *events: str, **changes: Any) -> None:
        entry, now = names.entries[key], datetime.now().astimezone()
        history = (*entry.events, *((now, text) for text in events))
        names.entries[key] = replace(entry, events=history, **changes)

    def describe(self, key: str, content: str) -> None:
        """Note what a data set holds, which is known once it has been read."""
        if key in self._things and self._things[key].entry.content != content:
            with names_in(self.store.root) as names:
                self._change(names, key, content=content)

    def edit(self, thing: Thing, **texts: str) -> None:
        """Change a thing's `name`, `instrument` or `note`."""
        texts = {field: " ".join(text.split()) for field, text in texts.items()}
        changes = {f: text for f, text in texts.items() if text != getattr(thing.entry, f)}
        if any(len(text) > MOST_CHARACTERS for text in changes.values()):
            raise DataError(f"That is too long. Use at most {MOST_CHARACTERS} characters.")
        if not (name := changes.get("name", thing.name)):
            raise DataError(f"Give the {thing.noun} a name.")
        if folded(name) in self._names_of(thing.noun) - {folded(thing.name)}:
            raise DataError(f"Another {thing.noun} is called {name}. Choose a different name.")
        events = (
            f"Renamed from {thing.name} to {text}"
            if field == "name"
            else f"{field.capitalize()}: {text or 'none'}"
            for field, text in changes.items()
        )
        with names_in(self.store.root) as names:
            self._change(names, thing.key, *events, **changes)

    def set_in_use(self, thing: Thing, wanted: bool) -> None:
        if not thing.can_be_in_use or wanted == self.is_in_use(thing):
            return
        with names_in(self.store.root) as names:
            if earlier := names.in_use.pop(thing.kind, None):
                self._change(names, earlier, "Taken out of use")
            if wanted:
                names.in_use[thing.kind] = thing.key
                self._change(names, thing.key, "Put in use")

    def why_busy(self, thing: Thing) -> str:
        """Return why a thing cannot be deleted now; "" if it can."""
        if any(run.state == "running" for run in self.used_by(thing)):
            return f"A run is using {thing.name}. Let it end, or cancel it, first."
        if thing.key == self.store.in_routine:
            return f"The routine screen is using {thing.name}. End the routine first."
        return ""

    def _check_idle(self, thing: Thing) -> None:
        if why := self.why_busy(thing):
            raise DataError(why)

    def delete(self, thing: Thing) -> None:
        """Delete an upload. A run's product is only withdrawn, so that the run stays whole."""
        self._check_idle(thing)
        self.set_in_use(thing, False)
        with names_in(self.store.root) as names:
            if thing.run:
                self._change(names, thing.key, deleted=True)
                return
            self.store.delete(thing.key)
            if not self.used_by(thing):
                del names.entries[thing.key]

    def delete_run(self, run: Run) -> None:
        for thing in (products := self.made_by(run)):
            self._check_idle(thing)
        self.runner.delete(run)
        for thing in products:
            self.set_in_use(thing, False)

    def supersede(self, key: str, successor: str) -> None:
        """Let a mended copy take an upload's place. The upload stays only if a run used it."""
        if (thing := self._things.get(key)) and not (thing.run or self.used_by(thing)):
            with names_in(self.store.root) as names:
                self.store.delete(key)
                entry = names.entries.pop(key)
                if entry.events:  # The user has named or described it.
                    names.entries[successor] = entry
        if not (self.store.root / key).exists():
            self.store.successors[key] = successor
