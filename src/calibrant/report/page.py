"""Reports described as data. One template renders them all, and escapes every string."""

import base64
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from numbers import Integral, Real
from typing import TYPE_CHECKING, Literal, TypeAlias

from calibrant.io.account import Account
from calibrant.io.cells import Rounded
from calibrant.io.output import PathLike, whole_file
from calibrant.options import for_front_end
from calibrant.report.chart import Chart
from calibrant.spectra import Source
from calibrant.version import VERSION

if TYPE_CHECKING:
    from jinja2 import Environment

Status: TypeAlias = Literal["pass", "doubt", "fail"]
WORST_FIRST: tuple[Status, ...] = ("fail", "doubt", "pass")

MOST_ROWS = 300
"""A page cuts longer tables short and says so."""

_FIGURE = re.compile(r"[<>≤≥±+−-]? ?\d[\d.]*(e[+-]?\d+)?( %)?")


def number(value: object, digits: int = 4) -> str:
    """Format a value for reading: significant digits, and a dash where there is none."""
    # The plain types come first, as testing for the abstract ones is slow.
    if not isinstance(value, float) and (
        isinstance(value, str | int | Integral) or not isinstance(value, Real)
    ):
        return "–" if value is None else str(value)
    if math.isnan(value):
        return "–"
    size = abs(float(value))
    if math.isinf(size):
        return "∞" if float(value) > 0 else "-∞"
    if size == 0:
        return "0"
    if not 1e-4 <= size < 1e7:
        return f"{value:.{max(digits - 2, 1)}e}"
    return f"{value:.{max(0, digits - 1 - math.floor(math.log10(size)))}f}"


def setting(value: object) -> str:
    """Format an option as it was given, which is unlike a measured `number`."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        return ", ".join(f"{name} = {setting(each)}" for name, each in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(setting, value))
    return f"{value:.10g}" if isinstance(value, float) else number(value)


@dataclass(frozen=True)
class Mark:
    """A table cell that passes, fails or raises a doubt."""

    status: Status
    text: str = ""

    def __str__(self) -> str:
        return self.text or self.status


@dataclass(frozen=True)
class Note:
    """A paragraph that stands out."""

    text: str
    status: Status = "doubt"


@dataclass(frozen=True)
class Code:
    """An equation or a command, in fixed-width type."""

    text: str


@dataclass(frozen=True)
class Picture:
    """A PNG image, held inside the page."""

    title: str
    png: bytes

    @property
    def address(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


@dataclass(frozen=True)
class Facts:
    """Headline figures, each a label and a value."""

    items: Sequence[tuple[str, object]]


@dataclass(frozen=True)
class ReportTable:
    """Rows of text, numbers, `Mark`s or None."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    _: KW_ONLY
    caption: str = ""
    highlight: Sequence[int] = ()

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold numbers, and so align to the right."""
        shown = self.rows[:MOST_ROWS]
        return [_holds_numbers([row[i] for row in shown]) for i in range(len(self.header))]


def _holds_numbers(cells: Sequence[object]) -> bool:
    """Text such as "6.7 %" counts if the column has no other; bare digits are more often ids."""
    if any(isinstance(cell, Real) for cell in cells):
        return True
    texts = [str(cell) for cell in cells if cell not in (None, "", "–")]
    return all(map(_FIGURE.fullmatch, texts)) and not all(map(str.isdecimal, texts))


@dataclass(frozen=True)
class Section:
    """A heading and its blocks. A plain string is a paragraph; neighbouring charts share a row."""

    title: str
    blocks: Sequence["Block"]
    folded: bool = False
    """Start closed on screen; printing shows everything."""


Block: TypeAlias = str | Note | Code | Facts | ReportTable | Chart | Picture | Section


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """The outcome in plain words. It opens the report, and is what the terminal shows."""

    status: Status
    headline: str
    details: Sequence[str] = ()
    table: ReportTable | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "headline", for_front_end(self.headline))
        object.__setattr__(self, "details", [for_front_end(line) for line in self.details])


def account_table(account: Account) -> ReportTable:
    remarks = dict.fromkeys(account.named, "as you named it")
    remarks |= dict.fromkeys(account.ignored, "as you asked")
    rows = [
        (heading, meaning, account.units.get(heading, ""), remarks.get(heading, ""))
        for heading, meaning in account.meanings.items()
    ]
    return ReportTable(("Heading", "Meaning", "Unit", "Remark"), rows)


@dataclass(frozen=True, kw_only=True)
class Page:
    """One report."""

    title: str
    verdict: Verdict
    sections: Sequence[Section]
    sources: Sequence[Source] = ()
    settings: Sequence[tuple[str, object]] = ()
    """The options used, for the record at the foot of the report."""
    account: Account = field(default_factory=Account)

    @property
    def all_sections(self) -> Sequence[Section]:
        """The sections, and then the account of the columns."""
        if not self.account.meanings:
            return self.sections
        return [*self.sections, Section("Columns", [account_table(self.account)])]

    def html(self) -> str:
        """Return the report as one offline, printable document."""
        return templates().get_template("report.html").render(page=self)

    def save(self, path: PathLike) -> None:
        """Write that document."""
        html = self.html()
        with whole_file(path) as scratch:
            scratch.write_text(html, encoding="utf-8")


@cache
def templates() -> "Environment":
    """Return the Jinja environment; `blocks.html` has the macros that draw each block."""
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from markupsafe import Markup, escape

    from calibrant.report.svg import draw

    def cell(value: object) -> str:
        if isinstance(value, Mark):
            return Markup('<span class="mark {}">{}</span>').format(value.status, value)
        return value.text if isinstance(value, Rounded) else number(value)

    def body(table: ReportTable, numeric: Sequence[bool]) -> str:
        """Write the rows here, as a template's loop over cells takes several times as long."""
        opening, lines = ['<td class="n">' if each else "<td>" for each in numeric], []
        for place, row in enumerate(table.rows[:MOST_ROWS]):
            texts = (escape(cell(value)) for value in row)
            cells = "".join(f"{tag}{text}</td>" for tag, text in zip(opening, texts, strict=False))
            chosen = ' class="chosen"' * (place in table.highlight)
            lines.append(f"    <tr{chosen}>{cells}</tr>\n")
        return Markup("".join(lines))

    environment = Environment(
        loader=PackageLoader("calibrant.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=number,
        setting=setting,
        cell=cell,
        body=body,
        draw=draw,
        kind=lambda b: type(b).__name__,
    )
    environment.globals.update(version=VERSION, most_rows=MOST_ROWS)
    return environment
