"""Putting the spectra of several files on one axis and into one set."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from calibrant import axis as axes
from calibrant.errors import DataError, listing, warn
from calibrant.io.options import MOST_VALUES, check_limit
from calibrant.spectra import Spectra, folded


def aligned(pieces: Iterable[Spectra], resample: bool) -> Iterator[Spectra]:
    """Yield the pieces on the axis of the first, or refuse, naming those that differ."""
    pieces = iter(pieces)
    first = next(pieces)
    stated = {"unit": first, "signal": first}
    yield first
    for piece in pieces:
        for what, earlier in stated.items():
            ours, theirs = getattr(earlier, what), getattr(piece, what)
            if ours and theirs and ours != theirs:
                raise DataError(
                    f"{piece.name} is in {theirs}, but {earlier.name} is in {ours}. "
                    f"Read them apart, or convert them with --to-{what}."
                )
            stated[what] = earlier if ours else piece
        if np.array_equal(piece.axis, first.axis):
            yield piece
        elif (columns := axes.match(piece.axis, first.axis)) is not None:
            yield replace(piece, values=piece.values[:, columns], axis=first.axis)
        elif resample and piece.has_axis and first.has_axis:
            try:
                values = axes.resample(piece.values, piece.axis, first.axis)
            except DataError as error:
                raise DataError(f"{piece.name}: {error}") from error
            yield replace(piece, values=values, axis=first.axis)
        else:
            others = [piece, *(p for p in pieces if axes.match(p.axis, first.axis) is None)]
            named = dict.fromkeys(f"{p.name} ({axes.describe(p.axis, p.unit)})" for p in others)
            raise DataError(
                f"The axis of {first.name} ({axes.describe(first.axis, first.unit)}) is not that "
                f"of {listing(named, 5)}. Use --resample to interpolate onto the first, read them "
                "apart, or pick one block of a file with --block."
            )


def on_shared_range(pieces: list[Spectra]) -> list[Spectra]:
    """Cut the first piece to the range that all have measured, ready for resampling."""
    first = pieces[0]
    if len({piece.unit for piece in pieces} - {None}) > 1:
        return pieces
    low, high = max(p.axis.min() for p in pieces), min(p.axis.max() for p in pieces)
    slack = axes.tolerance(np.sort(first.axis)).min()
    kept = (first.axis >= low - slack) & (first.axis <= high + slack)
    if kept.all() or not kept.any():
        return pieces
    cut = replace(first, values=first.values[:, kept], axis=first.axis[kept])
    warn(f"Only the range that all spectra cover is kept: {axes.describe(cut.axis, cut.unit)}.")
    return [cut, *pieces[1:]]


def stacked(pieces: Sequence[Spectra]) -> Spectra:
    """Return pieces that share an axis as one set. A column that a piece lacks is empty there."""
    if len(pieces) == 1:
        return pieces[0]
    check_size(sum(piece.values.size for piece in pieces))
    spellings: dict[str, str] = {}
    owns = []
    for piece in pieces:
        clash = len({folded(name) for name in piece.columns}) < len(piece.columns)
        owns.append({n if clash else spellings.setdefault(folded(n), n): n for n in piece.columns})
    labels, references = {}, {}
    for name in dict.fromkeys(name for own in owns for name in own):
        having = [(piece, own.get(name)) for piece, own in zip(pieces, owns, strict=True)]
        labels[name] = tuple(
            cell
            for piece, own in having
            for cell in (piece.label(own) if own else [""] * len(piece))
        )
        if all(own is None or own in piece.references for piece, own in having):
            references[name] = np.concatenate(
                [p.references[own] if own else np.full(len(p), np.nan) for p, own in having]
            )
    return Spectra(
        values=np.concatenate([piece.values for piece in pieces]),
        axis=pieces[0].axis,
        ids=tuple(name for piece in pieces for name in piece.ids),
        unit=next((piece.unit for piece in pieces if piece.unit), None),
        signal=next((piece.signal for piece in pieces if piece.signal), None),
        references=references,
        labels=labels,
        sources=tuple(dict.fromkeys(source for piece in pieces for source in piece.sources)),
        has_axis=all(piece.has_axis for piece in pieces),
    )


def regrouped(pieces: Iterable[Spectra], rows: int) -> Iterator[Spectra]:
    """Yield the spectra of pieces of any size in sets of `rows`, and then the rest."""
    held: list[Spectra] = []
    room = rows
    for piece in pieces:
        start = 0
        while start < len(piece):
            stop = min(len(piece), start + room)
            held.append(piece if stop - start == len(piece) else piece.take(range(start, stop)))
            room, start = room - (stop - start), stop
            if not room:
                yield stacked(held)
                held, room = [], rows
    if held:
        yield stacked(held)


def differ_in_axis(pieces: Sequence[Spectra]) -> bool:
    return any(axes.match(piece.axis, pieces[0].axis) is None for piece in pieces)


def check_size(values: int) -> None:
    check_limit("The data", values, MOST_VALUES, "values")
