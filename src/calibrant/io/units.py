"""The unit in a heading, and the factor between two units."""

import re
from unicodedata import normalize

_PREFIXES = {"k": 1e3, "": 1.0, "d": 0.1, "c": 0.01, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12}
_PREFIXES |= {"mc": 1e-6, "f": 1e-15}
_FRACTIONS = {"%": 1e-2, "‰": 1e-3, "ppm": 1e-6, "ppb": 1e-9}
_MICRO = str.maketrans("µμ−", "uu-")
_OTHER_SPELLINGS = {"моль": "mol", "мк": "u", "дм3": "l", "см3": "ml", "dm3": "l", "cm3": "ml"}
_OTHER_SPELLINGS |= dict(zip("кмнпгл", "kmnpgl", strict=True))
_MEASURE = r"(?:mc|[kdcmuµμnpf])?(?:g|l|mol|iu)"
_PERCENT = r"(?:wt|mass|w/w|m/m)[ .-]?%|%\s?\(?(?:wt|w/w|m/m)\)?|percent|pct"
_QUOTIENT = rf"({_MEASURE})(?:\s?/\s?|[ _.·*]+(?:per[ _.])?)(100\s?)?({_MEASURE})(?:\^?[-−]1)?"
_BRACKETS = re.compile(r"[(\[{]([^()\[\]{}]*)[)\]}]")
_IS_UNIT = (
    rf"(?i:.*[%‰°].*|.*\b(?:{_MEASURE}|pp[mbt])\b.*|\w{{1,8}}\s?/\s?\w{{1,8}}|{_PERCENT}"
    r"|[mµμu]?(?:au|v|a)(?:[ *·.]?(?:s|min|sec))?|a\.u\.|counts?|cps|min|s|nm|copies)|[mµμunp]?M"
)
_AT_AN_END = (
    rf"(?:(?:[\s_,.:/]+(?:in\s)?|(?<=.)(?=%))(?P<last>(?i:{_PERCENT}|{_QUOTIENT}|pp[mbt])"
    r"|[kmuµn]?g|[muµ][lL]|%(?:\s?\S{1,4})?|[mµμunp]M)\.?$)|^(?P<first>%)\s*"
)


def split_unit(heading: str) -> tuple[str, str]:
    """Return "Conc. (mg/L)" or "conc_mg_L" as its name and its unit; "" if it states none."""
    text = normalize("NFKC", heading).replace("μ", "µ").strip()
    if text.isalnum():  # The patterns are slow to compile.
        return text, ""
    for found in reversed(list(_BRACKETS.finditer(text))):
        if re.fullmatch(_IS_UNIT, unit := found[1].strip()) and unit != "Mg":
            return f"{text[: found.start()]} {text[found.end() :]}".strip(), unit
    if (end := re.search(_AT_AN_END, text)) and (name := text[: end.start()] + text[end.end() :]):
        unit = end["last"] or end["first"]
        if "/" not in unit and (parts := re.fullmatch(_QUOTIENT, unit, re.IGNORECASE)):
            unit = f"{parts[1]}/{parts[2] or ''}{parts[3]}"
        return name, unit
    return text, ""


def _measure(text: str) -> tuple[str, float]:
    base = next(base for base in ("mol", "iu", "g", "l") if text.endswith(base))
    return base, _PREFIXES[text.removesuffix(base)]


def _size(unit: str) -> tuple[str, float]:
    """Return a unit's kind, and its size among those of the kind."""
    text = normalize("NFKC", unit).translate(_MICRO).strip()
    if molar := re.fullmatch(r"([munp]?)M", text):
        return "mol/l", _PREFIXES[molar[1]]
    text = "%" if re.fullmatch(_PERCENT, text.lower()) else text.lower()
    for spelling, usual in _OTHER_SPELLINGS.items():
        text = text.replace(spelling, usual)
    if text in _FRACTIONS:
        return "g/g", _FRACTIONS[text]
    if re.fullmatch(_MEASURE, text):
        return _measure(text)
    if found := re.fullmatch(_QUOTIENT, text):
        (above, size), (below, per) = _measure(found[1]), _measure(found[3])
        return f"{above}/{below}", size / per / (100 if found[2] else 1)
    return "".join(text.split()), 1.0


def is_concentration_unit(text: str) -> bool:
    """Say whether a text is a unit such as mg/L, µM, ppm or %."""
    return bool(re.fullmatch(r"(?:g|l|mol|iu)/(?:g|l|mol)", _size(text)[0]))


def unit_factor(unit: str, wanted: str) -> float | None:
    """Return what values in `unit` are multiplied by to be in `wanted`.

    None where that takes more knowledge, as from mg/L to mmol/L, or to ppm, which is by mass.
    """
    (kind, size), (wanted_kind, wanted_size) = _size(unit), _size(wanted)
    return float(f"{size / wanted_size:.12g}") if kind == wanted_kind else None
