"""Which rows are scans of one sample.

Ids, label columns, equal reference values and the order of the rows each propose groups. A
proposal holds only if the reference values or the spectra of the whole set bear it out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from calibrant.crossval.close_references import by_close_references
from calibrant.crossval.equal_references import by_neighbours, whole_groups
from calibrant.crossval.folds import Labels, copy_keys, link
from calibrant.crossval.id_stems import StemRule, proposed_stems
from calibrant.crossval.likeness import Likeness, Proposal
from calibrant.crossval.replicates import first_rows, known_means, renumbered
from calibrant.errors import counted
from calibrant.frozen import Array, Indices
from calibrant.spectra import Spectra, folded

IDS_ONLY = "sample"
"""As `group`, this name says that the ids alone tell the samples."""

REPLICATES = "replicates"
"""In the account of columns: the meaning of a column whose equal cells mark one sample."""

_FEW_SCANS = 6
"""More rows than this in a group are more often a lot, a class or a level of a design."""

_FEW_GROUPS = 6
_MANY_GROUPS = 10
_MOSTLY = 0.8
_REPEATED_ANALYSES = 0.05
"""Repeated analyses of one sample hold at most this share of the variance of the references."""


@dataclass(frozen=True, eq=False)
class Samples:
    """Each row's sample, and how that is known. Both numberings count from 0 in row order."""

    numbers: Indices
    stated: Indices
    """By ids and exact copies alone."""
    evidence: str = ""
    """What showed the other replicates."""
    column: str | None = None
    """The column that names the samples, if one does."""
    stem: StemRule | None = None
    """The rule that gives a sample's name from an id, if there is one."""

    @property
    def count(self) -> int:
        return int(self.numbers.max()) + 1

    def note(self, ids: Sequence[str], option: str = f"`group='{IDS_ONLY}'`") -> str | None:
        """Say which replicates were found that the ids do not state. `option` undoes it."""
        heads = first_rows(self.stated)
        if heads.size == self.count or not self.evidence:
            return None
        numbers = self.numbers[heads]
        example = heads[numbers == np.argmax(np.bincount(numbers) > 1)]
        return (
            f"The {len(ids)} spectra are scans of {counted(self.count, 'sample')}, as "
            f"{self.evidence} show: '{ids[example[0]]}' and '{ids[example[1]]}' are one sample. "
            f"If each id is a sample of its own, give {option}."
        )


def is_ids_only(spectra: Spectra, group: str | None) -> bool:
    """Say whether `group` names the ids themselves, under their heading or as `IDS_ONLY`."""
    if group is None or not spectra.has_column(group):
        return folded(group or "") == IDS_ONLY
    return spectra.label(group) == spectra.ids


def _measurements(spectra: Spectra, targets: Sequence[str]) -> Iterator[Array]:
    """Yield the targets' columns, or else all that hold measurements and not whole-number codes."""
    for name in targets or spectra.references:
        values = spectra.reference_if_any(name)
        known = values[~np.isnan(values)]
        if known.size and np.ptp(known) and (targets or np.any(known % 1)):
            yield values


def _holds_names(spectra: Spectra, name: str, targets: Sequence[str]) -> bool:
    measured = name in spectra.references and np.any(np.nan_to_num(spectra.references[name]) % 1)
    return not measured and folded(name) not in map(folded, targets)


def _within(classes: Indices | None, keys: Labels) -> Labels:
    """Return keys that join no two classes: lot 1 of one material is not lot 1 of another."""
    if classes is None:
        return keys
    if isinstance(keys, np.ndarray):
        return keys * (int(classes.max()) + 1) + classes
    return [
        "" if key == "" else (own, key) for own, key in zip(classes.tolist(), keys, strict=True)
    ]


def _share_tied(y: Array) -> float:
    """Return the share of the values that equal another. NaN equals none."""
    ordered = np.sort(y)
    equal = np.append(ordered[1:] == ordered[:-1], False)
    return (np.count_nonzero(equal[1:] | equal[:-1]) + int(equal[0])) / y.size


class _Evidence:
    """The tests of a proposal. Its rows are the stated samples, each by its first scan."""

    def __init__(
        self, spectra: Spectra, stated: Indices, targets: Sequence[str], classes: Indices | None
    ) -> None:
        self.stated, self.heads = stated, first_rows(stated)
        self.n, self.replicated = self.heads.size, 1.5 * self.heads.size <= len(spectra)
        columns = [known_means(each, stated) for each in _measurements(spectra, targets)]
        columns = [each for each in columns if np.fmax.reduce(each) > np.fmin.reduce(each)]
        self.references = np.array(columns).reshape(len(columns), self.n).T
        self.variances = [each[~np.isnan(each)].var() for each in columns]
        self.classes = None if classes is None else classes[self.heads]
        self.likeness = Likeness(spectra.values, self.heads, self.references, self.classes)

    def proposal(self, keys: Labels) -> Proposal:
        codes = link(self.n, [_within(self.classes, keys)])
        if self.classes is None:
            return Proposal(codes)
        whole_class = np.bincount(codes)[codes] == np.bincount(self.classes)[self.classes]
        return Proposal(renumbered(np.where(whole_class, self.n + np.arange(self.n), codes)))

    def _spreads(self, proposal: Proposal) -> Array:
        """Return each group's variance of the references over the set's, for the steadiest one."""
        codes, shares = proposal.codes, []
        for y, variance in zip(self.references.T, self.variances, strict=True):
            known = ~np.isnan(y)
            squares = np.where(known, y - known_means(y, codes)[codes], 0) ** 2
            df = np.maximum(np.bincount(codes, known) - 1, 1)
            shares.append(np.bincount(codes, squares) / df / variance)
        return min(shares, key=np.sum, default=np.zeros(proposal.sizes.size))

    def agreement(self, proposal: Proposal) -> Literal["equal", "close", "differ", "unknown"]:
        """Say how the references within the groups compare."""
        (rows, partners), telling = proposal.pairs, False
        for y in self.references.T:
            own, partner = y[rows], y[partners]
            if not (both := np.count_nonzero(~np.isnan(own + partner))):
                continue
            equal = np.count_nonzero(own == partner) / both
            if equal >= _MOSTLY and np.mean(own[:, None] == y[proposal.others]) < equal / 2:
                return "equal"
            telling |= bool(equal < _MOSTLY)
        if not telling:
            return "unknown"
        spreads = self._spreads(proposal)[proposal.sizes > 1]
        return "close" if spreads.mean() <= _REPEATED_ANALYSES else "differ"

    def _own_values(self, proposal: Proposal) -> bool:
        """Say whether few groups share their references with the next, unlike a sorted design's."""
        values = np.nan_to_num(self.references[first_rows(proposal.codes)], nan=np.inf)
        same = (values[1:] == values[:-1]).all(axis=1) & np.isfinite(values[1:]).any(axis=1)
        return bool(same.mean() < 1 - _MOSTLY)

    def _references_in_steps(self, proposal: Proposal) -> bool:
        """Say whether the references change between groups and hardly within, unlike a trend."""
        inside = np.diff(proposal.codes[proposal.order]) == 0
        steps = np.nan_to_num(np.abs(np.diff(self.references[proposal.order], axis=0)), nan=np.inf)
        within, between = (np.median(steps[rows], axis=0) for rows in (inside, ~inside))
        return bool(np.any((within > 0) & (10 * within < between) & np.isfinite(between)))

    def _is_roughly_analysed(self, proposal: Proposal) -> bool:
        """Say whether each group is one spectrum over again, with a less precise analysis each."""
        few = proposal.usual_size <= _FEW_SCANS and proposal.sizes.size >= _MANY_GROUPS
        if self.replicated or not few:
            return False
        rough = self._spreads(proposal)[proposal.sizes > 1].mean() <= 4 * _REPEATED_ANALYSES
        return bool(rough) and all(map(proposal.is_one_spectrum, self.likeness.forms))

    def alike(self, proposal: Proposal) -> bool:
        """Say whether groups of equal references have more in common than those."""
        forms = self.likeness.beyond_references(proposal.sizes.size)
        return any(map(proposal.is_alike, forms))

    def holds(self, proposal: Proposal, source: Literal["ids", "column", "order", "user"]) -> str:
        """Return what shows that the groups are samples; "" if nothing does."""
        count, size = proposal.sizes.size, proposal.usual_size
        if size == 1 or count < 3:
            return ""
        agreement, few = self.agreement(proposal), size <= _FEW_SCANS
        if agreement == "equal":
            named = source == "ids" and few and count >= _MANY_GROUPS and self._own_values(proposal)
            named |= source == "user"
            enough = count >= _FEW_GROUPS or (few and source == "ids")
            return "reference values" if named or (enough and self.alike(proposal)) else ""
        if agreement != "unknown" and source != "order" and self._is_roughly_analysed(proposal):
            return "spectra"
        if agreement == "differ" or not few or count < _FEW_GROUPS:
            return ""
        analysed = agreement == "close" and count >= _MANY_GROUPS and not self.replicated
        if analysed and self._references_in_steps(proposal) and self.alike(proposal):
            return "spectra"
        if source == "column":
            return ""
        if source == "user":
            return "spectra" if any(map(proposal.is_alike, self.likeness.forms)) else ""
        # Where the ids already state replicates, alike samples of other ids are a lot or a class.
        apart = not self.replicated and any(map(proposal.stands_apart, self.likeness.forms))
        return "spectra" if apart else ""

    def accepted(self, proposal: Proposal) -> Indices:
        """Return the groups, but single rows for a group that is unlike the others."""
        spreads = self._spreads(proposal)
        odd = spreads > max(4 * _REPEATED_ANALYSES, 20 * np.median(spreads[proposal.sizes > 1]))
        if not self.references.size:
            odd = proposal.sizes > 3 * proposal.usual_size
        codes = np.where(odd[proposal.codes], self.n + np.arange(self.n), proposal.codes)
        return link(self.n, [codes])

    @cached_property
    def ties(self) -> Proposal:
        """The rows that share their reference values, in the order of those."""
        tied = [_share_tied(y) for y in self.references.T]
        if not any(tied):
            return Proposal(np.arange(self.n))
        codes = np.zeros(self.n, dtype=np.intp) if self.classes is None else self.classes
        known = np.zeros(self.n, dtype=bool)
        for y, share in zip(self.references.T, tied, strict=True):
            # A column with a value for each scan, such as a temperature, says nothing here.
            if share >= max(tied) / 2:
                level = np.unique(y, return_inverse=True)[1]
                codes, known = renumbered(codes * self.n + level), known | ~np.isnan(y)
        return Proposal(renumbered(np.where(known, codes, self.n + np.arange(self.n))))


def _by_name(
    spectra: Spectra, evidence: _Evidence, columns: Sequence[str], group: str | None
) -> Iterator[tuple[Proposal, Samples]]:
    """Yield the columns and stems that hold as names of samples, each with what to say of it."""
    heads, stated = evidence.heads.tolist(), evidence.stated
    for name in columns:
        cells = spectra.label(name)
        proposal = evidence.proposal([cells[row] for row in heads])
        if by := evidence.holds(proposal, "user" if name == group else "column"):
            shown = "" if name == group else f"column '{name}' and the {by}"
            yield proposal, Samples(stated, stated, shown, column=name)
    for rule, keys in proposed_stems([spectra.ids[row] for row in heads]):
        if by := evidence.holds(proposal := evidence.proposal(keys), "ids"):
            yield proposal, Samples(stated, stated, f"the stems of the ids and the {by}", stem=rule)


def _by_references(evidence: _Evidence, known: Indices) -> Indices:
    """Join further rows by their equal references. `known` numbers the samples found so far."""
    ties, n = evidence.ties, evidence.n
    if ties.usual_size == 1 or ties.sizes.size < 3:
        return known
    runs = Proposal(np.cumsum(np.diff(ties.codes, prepend=ties.codes[0]) != 0))
    for each in (runs, ties):
        if _share_replicated(each.codes) >= _MOSTLY and evidence.holds(each, "order"):
            known = link(n, [known, whole_groups(each, each is runs)])
            # Unless most samples were scanned again later, nothing is left to find.
            parts = np.median(np.bincount(ties.codes[first_rows(known)]))
            if _share_replicated(known) > 0.95 and parts < 2:
                return known
            break
    forms = evidence.likeness.beyond_references(ties.sizes.size)
    joined = by_neighbours(ties, min(forms[:2], key=ties.share_nearer), known)
    # A design of a few levels looks the same, and has no samples to spare.
    return joined if joined.max() + 1 >= _FEW_GROUPS else known


def _by_order(evidence: _Evidence) -> Indices | None:
    """Return the samples if each was scanned the same number of times, one scan after another."""
    for size in range(_FEW_SCANS, 1, -1):
        if evidence.n % size == 0:
            in_turn = evidence.proposal(np.arange(evidence.n) // size)
            if evidence.holds(in_turn, "order") == "spectra":
                return evidence.accepted(in_turn)
    return None


def _by_repeated_analyses(evidence: _Evidence) -> Indices | None:
    """Return the samples if nothing shows them but alike spectra with nearly equal references."""
    if evidence.replicated or not evidence.references.size or evidence.n < 2 * _MANY_GROUPS:
        return None
    forms = evidence.likeness.beyond_references(evidence.n // 2)
    if (codes := by_close_references(evidence.references[:, 0], forms)) is None:
        return None
    # Along a curved response the neighbours form long chains, which are no samples.
    sizes = np.bincount(codes)[codes]
    few = np.mean((sizes > 1) & (sizes <= _FEW_SCANS)) >= _MOSTLY
    return codes if few and codes.max() + 1 >= _MANY_GROUPS else None


def _share_replicated(numbers: Indices) -> float:
    return (numbers.size - np.count_nonzero(np.bincount(numbers) == 1)) / numbers.size


def find_samples(
    spectra: Spectra,
    targets: Sequence[str] = (),
    group: str | None = None,
    classes: Indices | None = None,
    *,
    if_named: bool = False,
) -> Samples:
    """Find which rows are one sample, in time about linear in the rows.

    `targets` name the reference values; by default every column of measurements serves. `group`
    is the user's column, which may mark samples or whole lots. No replicates are looked for
    across `classes`, nor is a whole class taken for one sample. With `if_named`, the search ends
    early unless a column or the ids' stems name the samples.
    """
    keys = spectra.ids, copy_keys(spectra.values)
    stated = link(len(spectra), [_within(classes, key) for key in keys])
    found = Samples(stated, stated)
    if is_ids_only(spectra, group):
        return found
    group = group and spectra.column_name(group)
    evidence = _Evidence(spectra, stated, targets, classes)
    if evidence.n < _FEW_GROUPS:
        return found
    columns = [name for name in spectra.labels if _holds_names(spectra, name, targets)]
    columns = list(dict.fromkeys(filter(None, [group, *(columns if classes is None else ())])))
    known = np.arange(evidence.n)
    for proposal, named in _by_name(spectra, evidence, columns, group):
        # A wrong rule can be right for some ids, so only the one that serves most rows counts.
        numbers = evidence.accepted(proposal)
        gain = _share_replicated(numbers) - _share_replicated(known)
        # Equal references show that much larger groups are one sample too; alike spectra do not.
        larger = numbers.max() < 0.7 * known.max() and evidence.agreement(proposal) == "equal"
        if gain > 0.02 * _share_replicated(known) or (larger and gain >= 0):
            known, found = numbers, named
    if if_named and not (found.column or found.stem):
        return found
    if evidence.references.size and _share_replicated(known) < 0.9:
        before, known = known.max(), _by_references(evidence, known)
        if known.max() < before and not (found.evidence or found.column):
            found = replace(found, evidence="their equal reference values and alike spectra")
    if _share_replicated(known) < 0.5 and (in_turn := _by_order(evidence)) is not None:
        known = link(evidence.n, [known, in_turn])
        found = Samples(stated, stated, "the order of the rows and the spectra")
    lacking = classes is None and _share_replicated(known) < 0.5
    if lacking and (analysed := _by_repeated_analyses(evidence)) is not None:
        known = link(evidence.n, [known, analysed])
        found = Samples(stated, stated, "their close reference values and alike spectra")
    return replace(found, numbers=known[stated])


def column_if_present(spectra: Spectra, column: str | None) -> str | None:
    """Return the column of sample names that a model remembers, if these spectra have it too."""
    present = column and (spectra.has_column(column) or is_ids_only(spectra, column))
    return column if present else None


def named_samples(
    spectra: Spectra, targets: Sequence[str], column: str | None, classes: Indices | None = None
) -> Samples:
    """Find the samples, where rows that share a value in `column` are known to be one."""
    found = find_samples(spectra, targets, column, classes)
    if column is None:
        return found
    numbers = link(len(spectra), [found.numbers, _within(classes, spectra.label(column))])
    return replace(found, numbers=numbers, column=column)
