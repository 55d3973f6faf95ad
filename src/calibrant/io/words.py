"""What a heading or a role's name says, by the words of vocabulary.toml."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from calibrant.io.units import split_unit

_LONGEST = 120
"""Longer text is a sentence, not a heading."""
_SHORTEST_ABBREVIATION = 4
_ENDINGS = ("", "s", "n", "en", "e", "es")
"""Of plurals, and between the parts of a compound."""
_SHORT_PARTS = ("id", "nr", "no", "is", "qc", "wt")
"""Other spellings of two letters would be found by chance within longer words."""
_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_TOKEN = re.compile(r"\d+|[a-z]+|(?:[^\W\d_a-z]|[\u3099\u309a])+")
_DIGITS = re.compile(r"\d+")
_REMARK = re.compile(r"[(\[{]([^)\]}]*)[)\]}]")


class _Phrase(NamedTuple):
    needed: list[set[str]]
    """One word of each set."""
    allowed: set[str]

    @classmethod
    def of(cls, text: str) -> "_Phrase":
        parts = {part: set(part.strip("()?").split("|")) for part in text.split()}
        needed = [words for part, words in parts.items() if part[-1] not in ")?*"]
        return cls(needed, set().union(*parts.values()))

    def fits(self, words: frozenset[str]) -> bool:
        if not all(words & choices for choices in self.needed):
            return False
        others = words - self.allowed
        return not others or (
            "*" in self.allowed and others.isdisjoint(_vocabulary()["bearing"].split())
        )


def _plain(text: str) -> str:
    return normalize("NFKD", text).casefold().translate(_ACCENTS)


@cache
def _vocabulary() -> dict[str, Any]:
    import tomllib

    return tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text(encoding="utf-8"))


@cache
def _spellings() -> dict[str, tuple[str, ...]]:
    """Return the words that each spelling stands for; none for a filler."""
    vocabulary = _vocabulary()
    found: dict[str, tuple[str, ...]] = dict.fromkeys(_plain(vocabulary["fillers"]).split(), ())
    for key, spellings in vocabulary["words"].items():
        words = tuple(key.split())
        found |= dict.fromkeys(["".join(words), *_plain(spellings).split()], words)
    return found


@cache
def _phrases(section: str, meaning: str) -> list[_Phrase]:
    return list(map(_Phrase.of, _vocabulary()[section].get(meaning, ())))


@cache
def _in_order() -> list[str]:
    return sorted(_spellings())


@lru_cache(maxsize=4096)
def _compound(token: str) -> tuple[str, ...] | None:
    """Return the words of a token that is made of nothing but known spellings."""
    known = _spellings()
    from_here: dict[int, tuple[str, ...]] = {len(token): ()}
    for start in reversed(range(len(token))):
        for end in range(start + 1, len(token) + 1):  # The longest part comes last, and stays.
            part = token[start:end]
            if part in known and (
                not part.isascii() or (known[part] and (len(part) > 2 or part in _SHORT_PARTS))
            ):
                for ending in _ENDINGS:
                    if token.startswith(ending, end) and end + len(ending) in from_here:
                        from_here[start] = known[part] + from_here[end + len(ending)]
                        break
    return from_here.get(0)


def _abbreviated(token: str) -> tuple[str, ...] | None:
    """Return the word of the shortest spelling that starts so, if the longer ones share it."""
    if len(token) < _SHORTEST_ABBREVIATION:
        return None
    known, ordered = _spellings(), _in_order()
    longer = ordered[bisect_left(ordered, token) : bisect_left(ordered, token + "\uffff")]
    meant = {known[spelling] for spelling in longer}
    return meant.pop() if len(meant) == 1 else None


@lru_cache(maxsize=4096)
def _token_words(token: str) -> tuple[str, ...]:
    if token in _spellings():
        return _spellings()[token]
    return _compound(token) or _abbreviated(token) or (token,)


def tokens(text: str) -> list[str]:
    """Return a text's runs of letters or digits, without case, accents and punctuation."""
    text = re.sub(r"#|№|\b[nN][°º]", " no ", text)
    return _TOKEN.findall(_plain(_CAPITAL.sub(" ", text)))


def _words(text: str) -> list[str]:
    parts, found = tokens(text), list[str]()
    while parts:
        # "S/N", "I.S." and "écart type" are one spelling each.
        count = next((n for n in (4, 3, 2) if _spellings().get("".join(parts[:n]))), 1)
        found += _token_words("".join(parts[:count]))
        del parts[:count]
    return found


@lru_cache(maxsize=4096)
def words_of(heading: str) -> frozenset[str]:
    """Return the vocabulary's words for a heading, and its other words as they are.

    A unit is left out, and so is a remark in brackets that has none of the vocabulary's words.
    """
    if len(heading) > _LONGEST:
        return frozenset([heading])
    name = split_unit(heading)[0]
    remarks = [word for text in _REMARK.findall(name) for word in _words(text)]
    known = [word for word in remarks if word in _vocabulary()["words"]]
    return frozenset(_words(_REMARK.sub(" ", name)) + known or remarks)


@cache
def _needed_words(section: str, meaning: str) -> frozenset[str]:
    phrases = _phrases(section, meaning)
    return frozenset(word for each in phrases for choices in each.needed for word in choices)


def _rank(words: frozenset[str], section: str, meaning: str) -> int | None:
    if words.isdisjoint(_needed_words(section, meaning)):
        return None
    phrases = enumerate(_phrases(section, meaning))
    return next((rank for rank, phrase in phrases if phrase.fits(words)), None)


def is_harmless(heading: str) -> bool:
    """Say whether a heading is that of a column which never bears on a result, such as "Vial"."""
    share = words_of(heading) | {"percent"}
    return means(heading, "harmless") or (
        "%" in heading and _rank(share, "columns", "harmless") is not None
    )


def is_known_word(word: str) -> bool:
    """Say whether the vocabulary has this word, in any of its spellings."""
    return not words_of(word).isdisjoint(_vocabulary()["words"])


def is_cut_short(heading: str) -> bool:
    """Say whether a heading is known only as the start of some word, as "Corr" is of "corrida"."""
    return all(t not in _spellings() and _abbreviated(t) for t in tokens(heading))


def rank_as(heading: str, meaning: str) -> int | None:
    """Return how well a heading says `meaning`, 0 being best; None if it does not."""
    return _rank(words_of(heading), "columns", meaning)


def means(heading: str, *meanings: str) -> bool:
    """Say whether a heading says any of these meanings."""
    return any(rank_as(heading, meaning) is not None for meaning in meanings)


def best_headings(headings: Sequence[str], meaning: str) -> list[str]:
    """Return the headings that say `meaning` best: none, one, or several that say it equally."""
    # "Area %" is a worse heading for the responses than "Area".
    ranks = {
        heading: (is_harmless(heading) and "%" in heading, rank)
        for heading in headings
        if (rank := rank_as(heading, meaning)) is not None
    }
    best = min(ranks.values(), default=None)
    return [heading for heading, rank in ranks.items() if rank == best]


def name_pattern(name: str) -> str:
    """Return a name with 0 for each of its numbers."""
    return _DIGITS.sub("0", name)


def words_in_name(name: str) -> frozenset[str]:
    """Return a name's words without its numbers. Names that differ only in these are read once."""
    return words_of(name_pattern(name)) - {"0"}


def words_in_note(text: str) -> set[str]:
    """Return the words of a text of any length. A word that is denied is given as "not WORD".

    In a sentence "no" is no number, and "disc" no abbreviation.
    """
    found, denial, denials = set[str](), "", _vocabulary()["denials"].split()
    for token in tokens(text):
        words = _spellings().get(token, _compound(token) or (token,))
        if token in denials:
            denial = "not "
        elif words and token not in ("to", "be"):
            found.update(denial + word for word in words)
            denial = ""
    return found


def says_left_out(text: str) -> bool:
    """Say whether a note, such as "void" or "do not use", asks that its row be left out."""
    words = words_in_note(text)
    void = "void" in words and "volume" not in words
    return void or means(text, "exclude") or bool(words & {"exclude", "not include"})


def role_of(name: str) -> str | None:
    """Return the role, a key of the vocabulary's [roles], that a name such as "LQC 2" says."""
    return _role(words_in_name(name))


@lru_cache(maxsize=4096)
def _role(words: frozenset[str]) -> str | None:
    roles = _vocabulary()["roles"]
    return next((role for role in roles if _rank(words, "roles", role) is not None), None)
