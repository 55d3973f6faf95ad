"""What the page of one run shows."""

import html
import os
import re
import shlex
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlencode

from markupsafe import Markup

from calibrant.report.page import Section, Verdict
from calibrant.spectra import Spectra
from calibrant.web.catalogue import Catalogue
from calibrant.web.exclusions import Exclusion, exclusions
from calibrant.web.fields import Field, Task
from calibrant.web.form import Form
from calibrant.web.long_tables import LongTable, is_long
from calibrant.web.messages import labelled, worded
from calibrant.web.names import Entry
from calibrant.web.preview import Preview
from calibrant.web.result_tables import target_sections, whole_table, written_table
from calibrant.web.runs import Run
from calibrant.web.verdicts import prediction_verdict, selection_verdict

_PROSE = re.compile(r"<(p|li)\b.*?</\1>")
_VERDICT = re.compile(r'class="verdict (\w+)">\s*<p class="headline">([^<]*)')
_FILE_LABELS = {"report.html": "Report", "model.json": "Model", "library.json": "Library"}


def _table_verdict(folder: Path, command: str, table: dict[str, list[Any]]) -> Verdict:
    if command == "predict":
        return prediction_verdict(table)
    return selection_verdict(table, split=(folder / "validation.csv").exists())


@lru_cache(maxsize=10_000)
def verdict_in(folder: Path, command: str, table: str) -> Verdict | None:
    """Return the verdict in a folder of results, which never change."""
    if (report := folder / "report.html").exists():
        found: Any = _VERDICT.search(report.read_text(encoding="utf-8"))
        return Verdict(status=found[1], headline=html.unescape(found[2])) if found else None
    if table and (folder / table).exists():
        return _table_verdict(folder, command, written_table(folder / table))
    return None


def quoted_for_windows(word: str) -> str:
    """Return a word as cmd.exe needs it: outside double quotes ^, & and others are its own."""
    if re.fullmatch(r"[\w=:./\\-]+", word):
        return word
    # A quote is doubled, and so is each backslash before a quote.
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'


@dataclass(frozen=True)
class View:
    """Reads a run's folder only as far as the template asks."""

    run: Run
    task: Task
    catalogue: Catalogue

    @property
    def _folder(self) -> Path:
        return self.catalogue.runner.results(self.run)

    @property
    def _is_rounded(self) -> bool:
        return "round" in self.run.values

    @property
    def command(self) -> list[str]:
        """The command's words, quoted for this system, with a folder of results of its own."""
        outputs = (
            text.format(f"{self.run.id}-again") for text in self.task.outputs(self.run.values)
        )
        words = ["calibrant", *self.run.arguments, *outputs]
        return list(map(quoted_for_windows if os.name == "nt" else shlex.quote, words))

    @property
    def warnings(self) -> list[str]:
        """Those that the report's verdict does not give already."""
        said = html.unescape(self.report[0]) if "report.html" in self.files else ""
        texts = (worded(self.task, self.catalogue.store, text) for text in self.run.warnings)
        # The verdict on a single target does not put its name first.
        return [text for text in texts if text.split(": ", 1)[-1] not in said]

    def _as_entered(self, field: Field, text: str) -> str:
        if not field.is_file:
            return "Yes" if field.kind == "switch" else field.declared.offered.get(text, text)
        entry = self.catalogue.entry(text)
        return self.run.names.get(text) or (entry.first_name if entry else PurePosixPath(text).name)

    @property
    def inputs(self) -> list[tuple[str, str]]:
        """What was entered, by the fields' labels, and with the names that things had then."""
        return [
            (field.label, self._as_entered(field, text))
            for field in self.task.fields
            for text in self.run.values.get(field.name, ())
        ]

    @cached_property
    def files(self) -> dict[str, str]:
        """The names that can be downloaded, with their labels."""
        if self.run.state != "done":
            return {}
        names = set(self.catalogue.runner.files(self.run))
        if self.task.table in names:
            names.add(self.task.table.replace(".csv", ".xlsx"))
        first = {name: label for name, label in _FILE_LABELS.items() if name in names}
        return first | {name: name for name in sorted(names - first.keys())}

    @cached_property
    def report(self) -> list[Markup]:
        """The report's verdict and its evidence. Its template has escaped every user's text."""
        page = (self._folder / "report.html").read_text(encoding="utf-8")
        body = page.partition("</header>")[2].rpartition("</main>")[0]
        body = _PROSE.sub(lambda found: labelled(self.task, found[0]), body)
        return [Markup(part) for part in body.partition("<!-- evidence -->")[::2]]

    @property
    def model(self) -> Entry | None:
        """What is known of the model that the run used, which may since have been deleted."""
        return self.catalogue.entry(self.run.values.get("model", [""])[0])

    @cached_property
    def long_tables(self) -> dict[str, LongTable]:
        """The results that have too many rows for one page, by their files' names."""
        paths = (self._folder / name for name in self.files)
        return {
            path.name: LongTable(self.run.id, path, self._is_rounded)
            for path in paths
            if is_long(path)
        }

    def written(self, name: str) -> dict[str, list[Any]]:
        """Return a table among the results, with the digits that the run rounded it to."""
        return written_table(self._folder / name, self._is_rounded)

    @property
    def table(self) -> tuple[Verdict, list[Section]]:
        table = self.written(self.task.table)
        verdict = _table_verdict(self._folder, self.task.command, table)
        if self.task.command != "predict":
            if self.task.table in self.long_tables:
                return verdict, []
            return verdict, [Section("In the order chosen", [whole_table(table)])]
        return verdict, target_sections(table, self.model.units if self.model else {})

    @property
    def candidates(self) -> list[dict[str, Any]]:
        """The rows of a build's ranking; the best of each family has the form that builds it."""
        table = self.written("ranking.csv")
        rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
        families = dict(next(f for f in self.task.fields if f.name == "families").declared.offered)
        for row in rows:
            if label := families.pop(row["family"], None):
                values = self.run.values | {"families": [row["family"]], "single": ["on"]}
                row["alone"] = label, f"/tasks/build?{urlencode(values, doseq=True)}"
        return rows

    @cached_property
    def _data(self) -> Preview:
        return Form(self.task, self.run.values, self.catalogue).found

    @property
    def samples(self) -> list[str]:
        """The ids that a build could exclude."""
        return list(dict.fromkeys(self._data.ids))

    def _targets(self, run: Run) -> dict[str, Any]:
        return dict(self.catalogue.runner.summary(run).get("targets", {}))

    @property
    def targets(self) -> list[str]:
        return list(self._targets(self.run))

    @property
    def exclusions(self) -> list[Exclusion]:
        if not isinstance(data := self._data.data, Spectra):
            return []
        return exclusions(self._targets(self.run), self.run.values, data)

    @property
    def siblings(self) -> list[tuple[Run, str, float | None]]:
        """The builds from the same data, with each shared target's RMSEP or accuracy."""
        own, data = self._targets(self.run), self.run.values["data"]
        builds = (r for r in self.catalogue.runs if r.task == "build" and r.values["data"] == data)
        return [
            (run, name, target.get("expected_rmsep", target.get("expected_accuracy")))
            for run in builds
            for name, target in self._targets(run).items()
            if name in own
        ]
