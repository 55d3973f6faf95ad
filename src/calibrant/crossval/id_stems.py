"""The parts of an id that may name a sample, without the part that names its scan.

No naming is assumed. Each rule is only a proposal, which `crossval.samples` tests on the data.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import TypeAlias

from calibrant.crossval.folds import link

Parts: TypeAlias = tuple[str, ...]
StemRule: TypeAlias = Callable[[Parts], Parts]

_PART = re.compile(r"\d+|[^\W\d_]+")
_MOST_PARTS = 10
_IDS_TESTED = 500


def id_parts(ids: Sequence[str]) -> list[Parts]:
    """Split ids into their words and numbers: "S01_rep2" gives s, 01, rep, 2."""
    return list(map(tuple, map(_PART.findall, map(str.casefold, ids))))


def _without(parts: Parts, place: int) -> Parts:
    return parts[:place] + parts[place:][1:]


def _up_to_number(parts: Parts, count: int) -> Parts:
    for length, part in enumerate(parts, 1):
        if not (count := count - part.isdecimal()):
            return parts[:length]
    return parts


def _without_last_character(parts: Parts) -> Parts:
    return (*parts[:-1], parts[-1][:-1]) if parts else parts


def _rules(parts: Sequence[Parts], lots: bool) -> list[StemRule]:
    """Return the rules that suit ids as long as these. The name of one of `lots` starts its ids."""
    longest = min(max(map(len, parts)), _MOST_PARTS)
    cuts = range(1, longest)
    ends = [(None, -cut) for cut in cuts] + [(None, cut) for cut in cuts]
    if lots:
        return [itemgetter(slice(start, stop)) for start, stop in ends]
    starts = [(cut, None) for cut in cuts] + [(-cut, None) for cut in cuts]
    middles = [(start, stop) for start in cuts for stop in range(start + 1, longest)]
    return [
        *(itemgetter(slice(start, stop)) for start, stop in (*ends, *starts, *middles)),
        *(partial(_without, place=place) for cut in cuts for place in (cut, -cut - 1)),
        *(partial(_up_to_number, count=count) for count in (1, 2) if longest > count),
        *(() if len(set(map(len, parts))) > 1 else (_without_last_character,)),
    ]


def _distinct_rules(parts: Sequence[Parts], lots: bool) -> list[StemRule]:
    """Return one of each set of rules that keep the same parts of all these ids."""
    patterns = {tuple(map(str.isdecimal, each)) for each in parts}
    examples = [
        tuple(("1" if number else "a") * 2 * place for place, number in enumerate(pattern, 1))
        for pattern in patterns
    ]
    rules: dict[tuple[Parts, ...], StemRule] = {}
    for rule in _rules(examples, lots):
        rules.setdefault(tuple(map(rule, examples)), rule)
    return list(rules.values())


def stem_as_written(name: str, rule: StemRule) -> str:
    """Return an id's stem with the id's own letter case and punctuation, as far as it has them."""
    parts = rule(id_parts([name])[0])
    found = re.search(r"[\W_]*".join(map(re.escape, parts)), name, re.IGNORECASE)
    return (found[0] if found else " ".join(parts)) or name


def stems(parts: Sequence[Parts], rule: StemRule) -> list[str]:
    """Return each id's stem; "" if the rule leaves nothing of it."""
    return list(map(" ".join, map(rule, parts)))


def proposed_stems(ids: Sequence[str], lots: bool = False) -> Iterator[tuple[StemRule, list[str]]]:
    """Yield each distinct way in which the ids fall into several groups, the finest first."""
    # Among many ids, the first in the file and in the alphabet show which rules group any.
    some = ids if len(ids) <= 2 * _IDS_TESTED else [*ids[:_IDS_TESTED], *sorted(ids)[:_IDS_TESTED]]
    names = list(dict.fromkeys(some))
    tested = id_parts(names)
    rules: dict[bytes, tuple[int, StemRule, list[str]]] = {}
    for rule in _distinct_rules(tested, lots):
        if len(set(map(rule, tested))) not in (1, len(tested)):  # Most rules end here, quickly.
            codes = link(len(tested), [own := stems(tested, rule)])
            if 3 <= (count := int(codes.max()) + 1) < len(own):
                rules.setdefault(codes.tobytes(), (count, rule, own))
    parts = id_parts(ids) if rules and names != list(ids) else None
    for _, rule, own in sorted(rules.values(), key=lambda each: -each[0]):
        yield rule, own if parts is None else stems(parts, rule)
