"""The forms that a result or a thing leads to, with the settings that they take along."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import urlencode

from calibrant.io.account import target_named
from calibrant.tasks.shared_options import by_target, named_texts
from calibrant.web.catalogue import Catalogue, Thing
from calibrant.web.contents import DATA_KINDS, JUDGING_KINDS
from calibrant.web.fields import TASKS, Field, Task, Values
from calibrant.web.filling import CONVERSIONS
from calibrant.web.runs import Run

Step = tuple[str, str]
"""The words on a button, and its address."""

COMPARE_WITH_LABORATORY = "Compare with the laboratory's results"
_WORDS = {
    "predict": "Predict with this model",
    "validate": "Validate it",
    "export": "Export it",
    "monitor": "Monitor it",
    "transfer": "Transfer it",
    "update": "Update it",
    "identify": "Identify with this library",
    "curve": "Run a batch with this method",
}
_WITH_SAME_DATA = {
    "explore": {"build": "Build from these spectra", "select": "Choose samples from them"},
    "wavelengths": {"build": "Build from these spectra"},
    "select": {"build": "Build from these spectra"},
    "linearity": {"curve": "Fit a curve to these standards"},
}
_RECOMMENDED = {
    "transfer": ("transfer", "Transfer the model"),
    "recalibrate": ("select", "Choose the samples to add"),
}
OF_INSTRUMENT = (*CONVERSIONS, "axis_unit", "signal", "block")
"""The reading options that later scans from the same instrument need too."""
_OF_RESULTS = ("spec", "dry_basis", "average", "round", "details")
"""The settings of a prediction that the next one needs too."""
_NO_METHOD = {"method": [""]}
"""Or the form would add the method in use, which may be for another analysis."""


def _words(task: Task, thing: Thing) -> str:
    if thing.kind == "curves":
        return "Read samples from these curves"
    return task.title if thing.is_data else _WORDS.get(task.name, task.title)


def _address(task: Task, values: Values) -> str:
    names = {field.name for field in task.fields}
    query = urlencode({name: texts for name, texts in values.items() if name in names}, doseq=True)
    return f"/tasks/{task.name}?{query}"


def _of_instrument(run: Run | None) -> Values:
    return {n: texts for n, texts in run.values.items() if n in OF_INSTRUMENT} if run else {}


def _limits_of(run: Run | None, model: Thing) -> dict[str, str]:
    """Return a prediction's specifications and dry basis, as the routine's form takes them."""
    if not (run and run.task == "predict" and (targets := list(model.entry.units))):
        return {}
    names, texts = [*targets, *(f"{target}_dry" for target in targets)], {}
    for name, limits in by_target(named_texts(run.values.get("spec", ())), targets, "spec").items():
        name = target_named(name, names, "The model")
        texts[f"low:{name}"], texts[f"high:{name}"] = limits.split(":")
    for moisture in run.values.get("dry_basis", ()):
        texts["dry_basis"] = target_named(moisture, targets, "The model")
    return texts


class NextSteps:
    """Any task that needs a thing of some kind is a next step for all things of that kind."""

    def __init__(self, catalogue: Catalogue, task_named: Callable[[str], Task]) -> None:
        self._catalogue, self._task_named = catalogue, task_named

    def _takers(self, kind: str) -> Iterator[tuple[Task, Field]]:
        for task in map(self._task_named, TASKS):
            needed = (
                f
                for f in task.fields
                if f.kind == kind and (task.starts_with_one_in_use(f) or kind == "curves")
            )
            if field := next(needed, None):
                yield task, field

    def of_thing(self, thing: Thing, after: Run | None = None) -> list[Step]:
        steps = []
        if thing.kind == "map":
            address = _address(self._task_named("curve"), {"levels": [thing.key]})
            steps.append(("Edit it, or read a plate with it", address))
        for task, field in self._takers(thing.kind):
            values = _of_instrument(after or thing.run) | {field.name: [thing.key]}
            if thing.kind == "curves":
                values |= _NO_METHOD
            if after and after.task == task.name == "predict":
                values |= {n: texts for n, texts in after.values.items() if n in _OF_RESULTS}
            if thing.kind == "model" and "data" in task.several:
                values["data"] = self._calibration_data(thing)
            steps.append((_words(task, thing), _address(task, values)))
        if thing.kind in JUDGING_KINDS:
            query = urlencode({"thing": thing.key} | _limits_of(after, thing))
            steps.append(("Use it on the routine screen", f"/routine/settings?{query}"))
        return steps

    def _calibration_data(self, model: Thing) -> list[str]:
        """Return the data sets that a model was fitted to, as far as they are still there."""
        run = model.run
        keys = run.values["data"] if run and run.task in ("build", "update") else []
        return [key for key in keys if self._catalogue.get(key)]

    def _original_methods(self) -> dict[str, str]:
        """Return the path of each batch's method, followed back through its unchanged copies.

        Each batch writes its method again, and the next batch may be run with that copy.
        """
        task, originals, by_run = self._task_named("curve"), dict[str, str](), {}
        settings = {field.name for field in task.fields if task.follows_method(field)}
        for run in reversed(self._catalogue.runs):
            if run.task == "curve":
                written = f"runs/{run.id}/results/method.toml"
                used = run.values.get("method", [written])[0]
                by_run[run.id] = originals.get(used, used)
                if settings.isdisjoint(run.values):
                    originals[written] = by_run[run.id]
        return by_run

    def _results_of_method(self, run: Run) -> list[str]:
        """Return the results of a batch, and of the others with its method, oldest first."""
        methods = self._original_methods()
        return [
            thing.key
            for thing in reversed(self._catalogue.things)
            if thing.kind == "table" and thing.run and methods.get(thing.run.id) == methods[run.id]
        ]

    def _with_same_data(self, run: Run, task: Task) -> str:
        done = self._task_named(run.task)
        values = {
            field.name: run.values[field.name]
            for field in done.fields
            if field.name in run.values
            and (
                field.kind in (*DATA_KINDS, "model") or field.names_columns or field.name == "roles"
            )
        }
        values |= {f.name: run.values.get(f.name, []) for f in done.fields if f.place == "reading"}
        if done.data and task.data:
            values[task.data.name] = values.pop(done.data.name)
        return _address(task, values)

    def _steps(self, run: Run, summary: Mapping[str, Any]) -> Iterator[Step]:
        made = self._catalogue.made_by(run)
        if len(sets := [thing.key for thing in made if thing.kind == "spectra"]) == 2:
            values = {n: texts for n, texts in run.values.items() if n in ("target", "group")}
            values |= {"data": sets[:1], "validation": sets[1:]}
            yield "Build from these sets", _address(self._task_named("build"), values)
        for name, words in _WITH_SAME_DATA.get(run.task, {}).items():
            yield words, self._with_same_data(run, self._task_named(name))
        if recommended := _RECOMMENDED.get(summary.get("recommendation", "")):
            task = self._task_named(recommended[0])
            yield (
                recommended[1],
                _address(task, _of_instrument(run) | {"model": run.values["model"]}),
            )
            return
        products = sorted((t for t in made if not t.is_data), key=lambda t: not t.can_be_in_use)
        used = [thing for thing in self._catalogue.inputs(run) if not thing.is_data]
        models = [thing for thing in used if thing.kind == "model"]
        # A model that has just failed is not put forward, nor one of several that were compared.
        # What fails in a prediction is a sample, and not the model.
        failed_model = run.failed and run.task != "predict" and bool(models)
        used = models or used
        for thing in products or (used if len(used) == 1 and not failed_model else []):
            yield from self.of_thing(thing, run)
        if run.task == "predict" and made and all(model.entry.units for model in models):
            table = {"table": [made[0].key]}
            yield COMPARE_WITH_LABORATORY, _address(self._task_named("compare"), table)
        if run.task == "curve":
            if levels := self._catalogue.get(run.values.get("levels", [""])[0]):
                kept = {name: texts for name, texts in run.values.items() if name != "table"}
                kept = _NO_METHOD | kept
                words = "plate" if levels.kind == "map" else "batch with these levels or this map"
                yield f"Read the next {words}", _address(self._task_named("curve"), kept)
            results = {"results": self._results_of_method(run)}
            yield "Chart the QCs over time", _address(self._task_named("trend"), results)
        if failed_model and not products:
            model = {"model": [used[0].key]}
            yield _RECOMMENDED["recalibrate"][1], _address(self._task_named("select"), model)

    def of_run(self, run: Run) -> list[Step]:
        if run.state != "done":
            return []
        return list(self._steps(run, self._catalogue.runner.summary(run)))
