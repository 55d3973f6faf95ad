"""What a column's heading means: a channel, the ids, a unit or a kind of signal."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from calibrant.errors import DataError, listing
from calibrant.io.blocks import BlockKind, kind_of, spectra_among
from calibrant.io.cells import Cell, as_text, is_blank, is_missing, is_number, tidy
from calibrant.io.words import best_headings, means
from calibrant.kernels.robust import median
from calibrant.spectra import folded

_UNITS = {
    "nm": r"nm|nanomet(?:er|re)s?",
    "um": r"[uµμ]m|micromet(?:er|re)s?|microns?",
    "cm-1": r"cm\s?\^?[-−⁻.]\s?[1¹]|1/cm|/cm|wavenumbers?|raman.?shift",
    "m/z": r"m/z",
}
_ANY_UNIT = "|".join(_UNITS.values())
_CHANNEL = re.compile(
    r"(?P<prefix>[a-zλ][a-z_. ]{0,24}?)??(?P<number>[+-]?\d+(?:[.,]\d*)?(?:e[+-]?\d+)?)"
    r"(?: \+ (?P<start>\d+))?"  # SCiO counts from its first wavelength: "spectrum_0 + 740".
    rf"[ _.]?[(\[]?(?P<unit>{_ANY_UNIT})?[)\]]?",
    re.IGNORECASE,
)
_BARE = re.compile(r"[0-9]{1,9}(?:\.[0-9]+)?").fullmatch
_NUMBERED = re.compile(r"[^(\[]*\d").match
_HAS_WORD_OR_UNIT = re.compile(r"[^\W\d_]{2}|[%/]").search
_THOUSANDS = re.compile(
    r"[ '\u202f](?<=\d.)(?=\d{3}\b)|,(?<=\d.)(?=\d{3}\.\d)|\.(?<=\d.)(?=\d{3},\d)"
)
_CHANNEL_WORDS = {"x", "nm", "wl", "wn", "λ", "lambda", "wavelength", "wavenumber"}

_SIGNALS = {
    "%transmittance": r"%\s?t|t\s?[(\[]?%|(?:percent|%).?transmi\w+|transmi\w+\s?[(\[]?%",
    "%reflectance": r"%\s?r|r\s?[(\[]?%|(?:percent|%).?reflect\w+"
    r"|(?:reflect[\w.]+|tgt\./ref\.)\s?[(\[]?%",
    "absorbance": r"absorbance|abs|log\s?\(?1/[rt]|-log reflect\.",
    "transmittance": r"transmittance|transmission",
    "reflectance": r"reflectance|reflect\.",
}
_AXIS_NAME = re.compile(
    r"(?<!micro)wave|wellen|lambda|λ|shift|pixel|channel|longueur"
    r"|^(?:x|wl|wvl|wn|axis|x.?axis|chan\W*)$",
    re.IGNORECASE,
)
_AXIS_WORDS = re.compile(
    rf"(?<![a-z])(?:{_ANY_UNIT}|wave.?(?:lengths?|numbers?)?|wellen(?:länge|zahl)|lambda|λ"
    r"|pixels?|chan(?:nel)?|x|wl|wvl|wn|axis|in|ev)(?![a-z])",
    re.IGNORECASE,
)
_LENGTH = re.compile(r"size|diam|thick|depth|position|distance|height|width|path", re.IGNORECASE)
_SERIAL_PREFIXES = {"v", "var", "variable", "feature", "band", "ch", "channel", "pixel", "px"}
_MEASURE = re.compile(
    r"[(\[].*[)\]]|.*%.*|[a-zµμ]{1,5}\s?/\s?(?:100\s?)?[a-zµμ]{1,4}[23²³]?|pp[mbt]|°[cf]|units?"
    r"|[kmµμunp]?(?:g|l|m|mol|v|a|au|s)(?:[ *·.]\S{1,5})?"
    r"|a\.u\.|abs|counts?|cps|area|ratio|min|rfu",
    re.IGNORECASE,
)


def _named(text: str, patterns: dict[str, str]) -> str | None:
    # Most texts are ids or empty, and the patterns are slow to compile.
    if not _HAS_WORD_OR_UNIT(text):
        return None
    for name, pattern in patterns.items():
        if re.search(rf"(?<![a-z])(?:{pattern})(?![a-z])", text, re.IGNORECASE):
            return name
    return None


def unit_in(text: str) -> str | None:
    """Return the axis unit that a text names."""
    return _named(text, _UNITS)


def signal_in(text: str) -> str | None:
    """Return the kind of signal that a text names."""
    return _named(text, _SIGNALS)


def units_in(texts: Iterable[str]) -> set[str]:
    return set(filter(None, map(unit_in, set(texts))))


def signals_in(texts: Iterable[str]) -> set[str]:
    return set(filter(None, map(signal_in, set(texts))))


def only_names_axis(text: str) -> bool:
    """Return whether a text names an axis or its unit, and at most the signal besides."""
    rest, found = _AXIS_WORDS.subn(" ", text)
    return bool(found) and (not any(map(str.isalnum, rest)) or kind_of(rest) == BlockKind.QUANTITY)


def names_axis(text: str) -> bool:
    """Return whether a heading may be the axis's, in any language. "Size (nm)" is not."""
    if _AXIS_NAME.search(text):
        return True
    if (unit := unit_in(text)) == "um":
        return only_names_axis(text) or bool(re.search(r"(?i)onda|fali|волн|波長|波长", text))
    return unit is not None and not _LENGTH.search(text)


def _worded(names: Iterable[str]) -> list[str]:
    """Leave out channels and ids, which may be many thousands."""
    return [name for name in names if name and not _NUMBERED(name)]


def id_column(names: Sequence[str]) -> int | None:
    """Return the column whose heading says that it holds the sample ids."""
    if "sample" in names:  # The best heading, which spares reading the vocabulary.
        return names.index("sample")
    found = best_headings(worded, "sample") if (worded := _worded(names)) else []
    return names.index(found[0]) if found else None


def _are_usual(cells: Iterable[Cell]) -> Iterator[bool]:
    names = _worded(cell for cell in cells if isinstance(cell, str))
    return (name == "sample" or means(name, "sample", "x", "y", "analyte") for name in names)


def usual_names(cells: Iterable[Cell]) -> int:
    """Count the cells that are among the commonest headings."""
    return sum(_are_usual(cells))


def has_usual_name(cells: Iterable[Cell]) -> bool:
    return any(_are_usual(cells))


def _series(cells: Sequence[Cell]) -> tuple[dict[str, dict[int, float]], dict[str, set[str]]]:
    """Return by prefix the numbers in the headings, by column, and the texts that may be units."""
    series: dict[str, dict[int, float]] = {}
    spellings: dict[str, set[str]] = {"": set()}
    plain = series[""] = {}
    for column, cell in enumerate(cells):
        if isinstance(cell, str) and _BARE(cell):
            plain[column] = float(cell)
        elif isinstance(cell, float) and 1e-4 < cell < 1e15:
            plain[column] = cell
        elif found := _CHANNEL.fullmatch(_THOUSANDS.sub("", tidy(as_text(cell)))):
            prefix = (found["prefix"] or "").casefold().rstrip(" _.")
            position = float(found["number"].replace(",", ".")) + float(found["start"] or 0)
            if math.isfinite(position):
                series.setdefault(prefix, {})[column] = position
                spellings.setdefault(prefix, set()).add(found["unit"] or prefix)
    return series, spellings


def channels(cells: Sequence[Cell]) -> tuple[dict[int, float], set[str]]:
    """Return the position of each channel by its column, and the units that the headings name."""
    series, spellings = _series(cells)
    taken = [
        prefix for prefix in series if series[prefix] and (not prefix or prefix in _CHANNEL_WORDS)
    ]
    if len(series[""]) > 2 and max(series.get("x", {}).values(), default=100) < 100:
        taken.remove("x")  # X1 and X2 beside numbered channels are variables.
    if not taken and (fitting := [p for p, s in series.items() if _is_axis(p, s)]):
        taken = [fitting[spectra_among(fitting)[0]]]
    positions = sorted(item for prefix in taken for item in series[prefix].items())
    units = units_in(text for prefix in taken for text in spellings[prefix])
    return dict(positions), units


def other_blocks(cells: Sequence[Cell], positions: dict[int, float]) -> dict[str, dict[int, float]]:
    """Return by prefix the further series of columns on the same axis, such as raw signals."""
    if not 3 < len(positions) <= len(cells) / 2:
        return {}
    series = _series(["" if column in positions else cell for column, cell in enumerate(cells)])[0]
    return {p: own for p, own in series.items() if [*own.values()] == [*positions.values()]}


def _is_axis(prefix: str, series: dict[int, float]) -> bool:
    """Return whether numbers after a prefix are positions. S1, S2, S3 are samples."""
    positions = list(series.values())
    if len(positions) < 4:
        return False
    if prefix in _SERIAL_PREFIXES:
        return len(positions) >= 20 or (prefix == "band" and min(positions) >= 100)
    if only_names_axis(prefix):
        return True
    if min(positions) < 100:
        return False
    if prefix in ("a", "r", "t", "w", "nir", "mir", "spc"):
        return True
    if prefix not in ("sample", "probe", "target") and kind_of(prefix) is not None:
        return True
    counts_by_one = median(np.abs(np.diff(positions))) == 1
    return len(positions) >= 30 and not counts_by_one and runs_like_axis(positions)


def runs_like_axis(positions: Sequence[float]) -> bool:
    """Return whether positions run one way in steps that mostly change little, as on an axis."""
    steps = np.diff(positions)
    if not steps.size or not (np.all(steps > 0) or np.all(steps < 0)):
        return False
    steady = np.abs(np.diff(steps)) <= 0.3 * np.abs(steps[1:])
    if steps.size < 2 or steady.mean() >= 0.75:
        return True
    # Where a channel is two or three mirrors or pixels wide, the steps alternate.
    return steps.size >= 10 and bool(np.abs(steps).max() < 1.9 * np.abs(steps).min())


def one_unit(units: set[str], where: str) -> str | None:
    """Return the unit that all channels share."""
    if len(units) > 1:
        raise DataError(
            f"{where} has channels in {listing(sorted(units))}. Give all channels in one unit."
        )
    return next(iter(units), None)


def is_unit_row(cells: Sequence[Cell], numeric: Iterable[int]) -> bool:
    """Return whether a row holds units, given the columns that hold numbers further down."""
    if any(map(is_number, cells)):
        return False
    if all(map(is_missing, cells)):
        return True
    texts = [as_text(cells[c]) for c in numeric if c < len(cells) and not is_missing(cells[c])]
    units = [t for t in texts if _MEASURE.fullmatch(t) or unit_in(t) or signal_in(t)]
    if any(text.startswith(("<", ">")) for text in texts):
        return False
    return bool(units) and 2 * len(units) >= len(texts)


def bare_unit(cell: Cell) -> str:
    text = as_text(cell)
    return text[1:-1].strip() if text.startswith(("(", "[")) and text.endswith((")", "]")) else text


def distinct_names(cells: Sequence[Cell], columns: Iterable[int]) -> list[str]:
    """Name the given columns. Repeats are all numbered, so that none is taken for another."""
    names = [
        f"column {c + 1}" if is_blank(cells[c]) else " ".join(as_text(cells[c]).split())
        for c in columns
    ]
    counts, taken = Counter(names), set(map(folded, names))
    seen: Counter[str] = Counter()
    for place, name in enumerate(names):
        while counts[name] > 1 and folded(names[place]) in taken:
            seen[name] += 1
            names[place] = f"{name} ({seen[name]})"
    return names
