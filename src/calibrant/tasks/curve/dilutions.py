"""Dilutions that are written as text, such as 1:10 or 5x."""

import re
from collections.abc import Collection

import numpy as np

from calibrant.errors import listing, warn
from calibrant.frozen import Array, Mask
from calibrant.io.cells import is_missing
from calibrant.io.table import Table
from calibrant.io.words import is_known_word, name_pattern, words_in_name, words_in_note, words_of
from calibrant.tasks.curve.names import coded

_NUMBER = r"([1-9]\d*(?:[.,]\d\d?)?)"
_FOLD = re.compile(
    rf"(?<![^\W_])(?<![.,:/+-])(?:1\s*(?:[:/]|in)\s*{_NUMBER}|1\s*\+\s*{_NUMBER}|(?-i:[x×])\s?{_NUMBER}"
    rf"|{_NUMBER}\s*(?:[x×х倍배]|-?\s?fold|-?fach))(?![^\W_]|[.,:/]\d|\s+\d)",
    re.IGNORECASE,
)
_WORD_AND_NUMBER = re.compile(r"(?<![^\W_])([^\W\d_]+)[\s.=:_-]{0,2}([1-9]\d*)[)\]]?$")
"""At the end of a name that may have numbers of its own, as in W12_dil20."""
_SUFFIX = re.compile(r"(.*?[^\W_])[\s_(/-]+([^\W\d_]*)\s?([1-9]\d*)\)?")
_WORD = re.compile(r"[^\W\d_]+")
_VOLUME = r"\d\s?[mµμu]l\b"
_TWO_VOLUMES = re.compile(rf"{_VOLUME}\D+[\d.,]*{_VOLUME}", re.IGNORECASE)
_OTHER_SOLUTIONS = {"standard", "calibration", "stock", "serial", "reagent", "eluent", "buffer"}
USUAL_FACTORS = {2, 4, 5, 10, 20, 25, 40, 50, 100, 200, 250, 500, 1000}


def only_number(text: str) -> float | None:
    """Return the whole number in a text that has no other digits."""
    found = re.fullmatch(r"\D*?(?<![.,])([1-9]\d*)[^\d%]*", text)
    return float(found[1]) if found else None


def factor_in(text: str) -> float | None:
    """Return the factor, if a text states exactly one. 1:1 may be 1 or 2, so it states none."""
    if len(found := _FOLD.findall(text)) != 1:
        ending = _WORD_AND_NUMBER.search(text)
        if not found and ending and "dilution" in words_of(ending[1]):
            return float(ending[2])
        return only_number(text) if not found and "dilution" in words_in_name(text) else None
    ratio, added, before, after = (float(part.replace(",", ".") or 0) for part in found[0])
    return None if ratio == 1 else ratio or before or after or added + 1


def factors_as_suffixes(names: Collection[str]) -> dict[str, float]:
    """Return the samples' names that end like a dilution factor, as "W3-d10" does, by that factor.

    An ending counts if all its numbers are usual factors, which those of days or replicates seldom
    are, and it extends a name that is formed like those without it. The initial of "dilution"
    needs no such name beside it.
    """
    parts = {name: found for name in names if (found := _SUFFIX.fullmatch(name))}
    endings: dict[str, dict[str, float]] = {}
    for name, found in parts.items():
        endings.setdefault(found[2].casefold(), {})[name] = float(found[3])
    factors: dict[str, float] = {}
    for letters, own in endings.items():
        if not set(own.values()) <= USUAL_FACTORS or max(own.values()) <= 2:
            continue
        others, stems = set(names).difference(own), {parts[name][1] for name in own}
        numbered = {pattern for pattern in map(name_pattern, stems) if "0" in pattern}
        extends = stems & others or numbered.intersection(map(name_pattern, others))
        # Among other letters, D10 is a well. A word such as "day" says what its number is.
        initial = letters == "d" and endings.keys() <= {"d", ""}
        if initial or (extends and not (len(letters) > 2 and is_known_word(letters))):
            factors |= own
    return factors


def _says_undiluted(text: str) -> bool:
    words = words_in_note(text)
    denied = bool(words & {"undiluted", "not dilution"}) and "dilution" not in words
    return denied and not any(map(str.isdecimal, text))


def speaks_of_diluting(text: str) -> bool:
    """Return whether a note has a word for dilution, or two volumes, as in "5 mL to 50 mL"."""
    # DF alone may be an analyst's initials, or part of a code.
    words = [word for word in _WORD.findall(text) if word.casefold() not in ("df", "fd", "vf")]
    return "dilution" in words_in_note(" ".join(words)) or bool(_TWO_VOLUMES.search(text))


def states_diluted_samples(text: str) -> bool:
    """Return whether a title or a footnote speaks of a dilution that may be the samples'."""
    words = words_in_note(text)
    if words & _OTHER_SOLUTIONS and "sample" not in words:
        return False
    factor = factor_in(text)
    if "dilution" not in words or factor == 1:
        return False
    # An export's settings have lines such as "Dilution factor: 1.000" and "Auto dilution: off".
    numbers = {float(n.replace(",", ".")) for n in re.findall(r"\d+(?:[.,]\d+)?", text)}
    return bool(factor or numbers & USUAL_FACTORS or ("sample" in words and not numbers))


def dilutions_in(table: Table, heading: str, standards: Mask) -> Array:
    """Return each row's dilution factor, with NaN where a sample's cannot be read."""
    values, words = table.numbers_and_text(heading)
    values = np.where(np.isnan(values), 1, values)
    if words:
        texts, codes = coded(table, heading)
        rows = np.array(list(words))
        # A word that every standard has, such as "neat", says that nothing was diluted.
        usual = np.unique(codes[standards]).tolist()
        read = {code: factor_in(texts[code]) for code in np.unique(codes[rows]).tolist()}
        if said := [f"'{texts[code]}' as {by:g}" for code, by in read.items() if by]:
            warn(f"{table.name}: dilutions were read from text: {listing(said, 3)}.")
        for code, factor in read.items():
            neat = is_missing(texts[code]) or (usual == [code] and texts[code].isalpha())
            neat |= _says_undiluted(texts[code])
            values[codes == code] = factor or (1 if neat else np.nan)
    if standards.any() and not values[standards].any():  # Then 0 says that nothing was diluted.
        values[values == 0] = 1
    # A standard's dilution is never applied, so it cannot spoil the standard.
    return np.where(values > 0, values, np.where(standards, 1, np.nan))
