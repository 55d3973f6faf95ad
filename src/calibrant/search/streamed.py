"""One target's linear calibration from rows that pass twice and are never all in memory.

The first pass draws a random subsample. An ordinary search on it, the pilot, chooses the
preprocessing. The second pass sums every row's cross-products, from which the regression, its
factor count and its cross-validated error follow exactly.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from calibrant.crossval.statistics import ErrorSums, Validation
from calibrant.errors import DataError
from calibrant.frozen import Array, Frozen, Indices, Mask
from calibrant.kernels import moments
from calibrant.kernels.moments import FamilyFits, FoldMoments
from calibrant.models.calibration import Calibration, Figures, Uncertainty
from calibrant.models.linear import PCR, PLS, Equation, Ridge
from calibrant.models.member import Candidate, Member
from calibrant.preprocess.chain import apply_chain, describe
from calibrant.search.assemble import FittedMember, assemble, calibration_figures
from calibrant.search.built import BuiltTarget, NamedSample, WrittenEquation, written
from calibrant.search.calibrate import SearchResult, is_usable, with_usable_limit
from calibrant.search.choice import first_as_good
from calibrant.search.outlier_rules import RowChecks
from calibrant.search.trials import PENALTIES

FAMILIES = ("pls", "pcr", "ridge")
SUBSAMPLE = 3000
MOST_PRODUCT_BYTES = 2 * 1024**3
_MOST_NAMED = 1000
_COUNTED_EXACTLY = 100_000
_TIE = 0.01
"""Among very many rows any gain is significant; one below this share of PRESS is not worth it."""


def hashed(keys: Sequence[str]) -> NDArray[np.uint64]:
    """Return a number for each key that is the same on every computer and in every run."""
    digests = (hashlib.blake2b(key.encode(), digest_size=8).digest() for key in keys)
    return np.frombuffer(b"".join(digests), "<u8")


@dataclass(frozen=True, eq=False)
class StreamedRows:
    """Raw spectra that all have one target's reference value."""

    values: Array
    y: Array
    ids: Any
    samples: Any
    """What names a row's sample: its id, unless the ids name scans."""
    keys: Any
    """What names a row's group, or else its sample."""
    labels: Any
    """(n, columns): the cells that may mark batches. All four are arrays of text."""
    numbers: Indices
    """Places in the stream."""

    def take(self, rows: Any) -> "StreamedRows":
        return StreamedRows(*(column[rows] for column in vars(self).values()))


class Subsample:
    """The first pass: the rows with the lowest random draws so far, in the order of the stream."""

    def __init__(self, seed: int) -> None:
        self.seen = 0
        self._rng, self._ceiling = np.random.default_rng(seed), 1.0
        self._parts: list[StreamedRows] = []
        self._draws: list[Array] = []

    def add(self, part: StreamedRows) -> None:
        draws = self._rng.random(len(part.y))
        self.seen += draws.size
        if (low := draws < self._ceiling).any() or not self._parts:
            self._parts.append(part.take(low))
            self._draws.append(draws[low])
            if sum(map(len, self._draws)) > 2 * SUBSAMPLE:
                self.drawn()

    @property
    def is_most(self) -> bool:
        """True if at least half of the rows are drawn."""
        return self.seen <= 2 * SUBSAMPLE

    def drawn(self) -> StreamedRows:
        draws = np.concatenate(self._draws)
        kept = np.sort(np.argsort(draws)[:SUBSAMPLE])
        columns = zip(*(vars(part).values() for part in self._parts), strict=True)
        self._parts, self._draws = (
            [StreamedRows(*map(np.concatenate, columns)).take(kept)],
            [draws[kept]],
        )
        if draws.size > SUBSAMPLE:
            self._ceiling = draws[kept].max()
        return self._parts[0]


class _DistinctCounter:
    """Counts distinct hashes. Past a limit, how small the smallest are gives an estimate."""

    def __init__(self) -> None:
        self._parts, self._held, self._ceiling = [np.empty(0, np.uint64)], 0, 2**64 - 1

    def add(self, hashes: NDArray[np.uint64]) -> None:
        self._parts.append(hashes[hashes <= self._ceiling])
        self._held += self._parts[-1].size
        if self._held > _COUNTED_EXACTLY:
            self.count()

    def count(self) -> int:
        smallest = np.unique(np.concatenate(self._parts))[:_COUNTED_EXACTLY]
        self._parts, self._held = [smallest], 0
        if smallest.size == _COUNTED_EXACTLY:
            self._ceiling = int(smallest[-1])
        return round(smallest.size * (2**64 - 1) / self._ceiling)


@dataclass(frozen=True, eq=False)
class StreamedTrial:
    """One family's candidates, simplest first, cross-validated on all `rows`."""

    family: str
    candidates: Sequence[Candidate]
    fits: FamilyFits
    rows: int

    @property
    def factors(self) -> Array:
        return self.fits.factors[: len(self.candidates)]

    @property
    def squares(self) -> Array:
        """(candidates, folds): the sums of the held-out errors' squares."""
        return self.fits.squares.T[: len(self.candidates)]

    @property
    def rmsecv(self) -> Array:
        return np.asarray(np.sqrt(self.squares.sum(axis=1) / self.rows))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StreamedTarget(Frozen):
    """What streaming found for one target. It has the same attributes as `BuiltTarget`."""

    calibration: Calibration
    found: SearchResult
    """By the pilot."""
    trials: Sequence[StreamedTrial]
    crossed: Validation
    """The subsample's predictions by the models of all rows but their fold's."""
    ids: Sequence[str]
    """Of the subsample."""
    rows: int
    missing: int
    guess_rmse: float
    excluded: int
    named: Sequence[NamedSample]
    """The first of the excluded spectra."""

    @property
    def target(self) -> str:
        return self.calibration.target

    @property
    def usable(self) -> bool:
        # A fit by chance needs few samples, and then the subsample holds them all.
        return is_usable(self.calibration, self.found.problem, self.guess_rmse)

    @property
    def equation(self) -> WrittenEquation:
        own = self.calibration
        return written(own.members[0], own.typical_spectrum, self.found.problem.axis)

    @property
    def ranking(self) -> list[dict[str, Any]]:
        """The chosen model, then the other candidates by RMSECV."""
        chosen = self.calibration.members[0].candidate
        tried = [
            each
            for trial in self.trials
            for each in zip(trial.candidates, trial.factors, trial.rmsecv, strict=True)
        ]
        tried.sort(key=lambda each: (each[0] is not chosen, each[2]))
        return [
            {
                "target": self.target,
                "rank": rank,
                "family": candidate.recipe.family,
                "preprocessing": describe(candidate.steps),
                "model": candidate.model,
                "factors": factors,
                "RMSECV": rmsecv,
            }
            for rank, (candidate, factors, rmsecv) in enumerate(tried, 1)
        ]


AnyTarget: TypeAlias = BuiltTarget | StreamedTarget


class Accumulator:
    """The second pass, after a `pilot` on the rows `drawn`."""

    def __init__(self, pilot: SearchResult, drawn: StreamedRows, keep_outliers: bool) -> None:
        problem, calibration = pilot.problem, pilot.calibration
        self.pilot, self.keep_outliers = pilot, keep_outliers
        self.ids = drawn.ids[problem.rows].tolist()
        self.steps = calibration.members[0].candidate.steps
        self.treated = apply_chain(self.steps, problem.values, problem.axis)[0]
        folds, channels = len(problem.folds), self.treated.shape[1]
        if 8 * folds * channels**2 > MOST_PRODUCT_BYTES:
            raise DataError(
                f"The cross-products of {channels} channels in {folds} folds need more than "
                f"{MOST_PRODUCT_BYTES >> 30} GB. Use `ranges`, or fewer `folds`."
            )
        self.moments = FoldMoments(folds, self.treated.mean(axis=0), float(problem.y.mean()))
        self.known, first = np.unique(hashed(drawn.keys[problem.rows]), return_index=True)
        self.known_folds = problem.folds.codes[first]
        # A provisional screen only protects the pilot; its rows are checked like the rest.
        final = not problem.options.subsampled
        self.screened = drawn.numbers if final else drawn.numbers[:0]
        self.reasons = {
            int(drawn.numbers[each.row]): each.reason
            for each in pilot.screening.outliers
            if each.excluded and final
        }
        self.pilot_model = replace(calibration, shape=None, floor=None)
        # A group may be one sample's replicates, or a batch whose samples only the ids tell apart.
        self.batches = problem.samples > problem.group_count
        self.drawn_names = (
            len(set(drawn.samples[problem.rows])) if self.batches else self.known.size
        )
        self.distinct, self.lowest, self.highest = _DistinctCounter(), np.inf, -np.inf
        self.excluded = 0
        self.named: list[NamedSample] = []

    def _folds(self, hashes: NDArray[np.uint64]) -> Indices:
        """The subsample keeps its folds, which join copies. Other rows get theirs by hash."""
        place = np.searchsorted(self.known, hashes).clip(max=self.known.size - 1)
        drawn = (hashes % len(self.moments.products)).astype(np.intp)
        return np.where(self.known[place] == hashes, self.known_folds[place], drawn)

    def _sound(self, part: StreamedRows) -> Mask:
        """Check rows with the pilot's model, unless its screening has checked them."""
        y, numbers = part.y, part.numbers
        if self.keep_outliers:
            return np.ones(len(y), dtype=bool)
        with np.errstate(all="ignore"):
            estimate = self.pilot_model.predict(part.values, self.pilot.problem.axis)
            standard = estimate.half_width / 2 + 1e-6 * self.pilot.problem.y.std()
            sizes = np.abs(estimate.value - y) / standard
            residuals = estimate.distances[1] / self.pilot_model.domain.limits[1]
        # Only the spectral residual is checked here, and always against the stricter limit.
        never = np.zeros(len(y), dtype=bool)
        checks = RowChecks(
            reference=y,
            predicted=estimate.value,
            error_size=np.nan_to_num(sizes, nan=np.inf),
            distance=np.nan_to_num(residuals, nan=np.inf),
            well_predicted=never,
            blank=never,
        )
        sound: Mask = ~checks.certain | np.isin(numbers, self.screened)
        sound &= ~np.isin(numbers, list(self.reasons))
        self.excluded += int((~sound).sum())
        for row in np.flatnonzero(~sound)[: _MOST_NAMED - len(self.named)].tolist():
            reason = self.reasons.get(number := int(numbers[row])) or checks.reason(row)
            self.named.append(NamedSample(number, part.ids[row], reason, True))
        return sound

    def add(self, part: StreamedRows) -> None:
        sound, y, hashes = self._sound(part), part.y, hashed(part.keys)
        treated = apply_chain(self.steps, part.values, self.pilot.problem.axis)[0]
        if not sound.all():
            treated, y, hashes = treated[sound], y[sound], hashes[sound]
        self.moments.add(treated, y, self._folds(hashes))
        self.distinct.add(hashed(part.samples[sound]) if self.batches else hashes)
        self.lowest, self.highest = y.min(initial=self.lowest), y.max(initial=self.highest)

    def _trial(self, family: str) -> StreamedTrial:
        whole, rows = self.moments.centred(self.moments.products.sum(axis=0)), self.moments.rows
        if family == "ridge":
            penalties = PENALTIES * (whole.xx.trace() or 1.0)
            fits = self.moments.fits(partial(moments.ridge_slopes, penalties=penalties))
            ridges = [Candidate(self.steps, Ridge(penalty)) for penalty in penalties.tolist()]
            return StreamedTrial(family, ridges, fits, rows)
        slopes, recipe = (moments.pls_slopes, PLS) if family == "pls" else (moments.pcr_slopes, PCR)
        most = min(self.pilot.problem.factors, whole.xy.size)
        fits = self.moments.fits(partial(slopes, count=most))
        counts = range(1, max(int(fits.factors[-1]), 1) + 1)
        return StreamedTrial(family, [Candidate(self.steps, recipe(k)) for k in counts], fits, rows)

    def _figures(self, trial: StreamedTrial, place: int) -> Figures:
        problem, fits, rows = self.pilot.problem, trial.fits, trial.rows
        # The pilot may have found that samples with different names are one.
        samples = min(self.distinct.count() - (self.drawn_names - problem.samples), rows)
        press, total = float(trial.squares[place].sum()), float(fits.sums[place])
        crossed = ErrorSums(rows, press, total, abs(press - total**2 / rows))
        fitted, rmsecv = ErrorSums(rows, fits.fitted_squares[place]), crossed.standard_error()
        # The optimism of the pilot's choice applies in so far as it saw the same samples.
        later = rmsecv * problem.drift_allowance
        excess = max(self.pilot.calibration.figures.expected_rmsep - later, 0)
        expected = later + excess * problem.samples / samples
        factors, ends = float(trial.factors[place]), np.array([self.lowest, self.highest])
        return calibration_figures(samples, factors, ends, fitted, crossed, expected)

    def _over_all_rows(self, drawn: Uncertainty) -> Uncertainty:
        """Extend the SD's line from the subsample's range to that of all rows."""
        y, sds = self.pilot.problem.y, (drawn.sd_lowest, drawn.sd_highest)
        shares = (np.array([self.lowest, self.highest]) - y.min()) / np.ptp(y)
        low, high = np.maximum(sds[0] + shares * (sds[1] - sds[0]), min(sds) / 2).tolist()
        return replace(drawn, sd_lowest=low, sd_highest=high)

    def finished(self, missing: int, unit: str | None) -> StreamedTarget:
        problem = self.pilot.problem
        trials = [self._trial(family) for family in problem.options.families]
        trial, place = _simplest(trials)
        figures, weights = self._figures(trial, place), trial.fits.weights[:, place]
        equation = Equation(float(trial.factors[place]), *self.moments.equation(weights[0]))
        held_out = self.moments.predicted(weights[1 + problem.folds.codes], self.treated, problem.y)
        crossed = Validation(reference=problem.y, predicted=held_out)
        member = Member(trial.candidates[place], equation)
        draft, _ = assemble(
            problem,
            self.pilot.calibration.target,
            [FittedMember(member, equation.predict(self.treated), held_out)],
            (self.steps, PLS(int(np.clip(round(figures.factors), 1, problem.factors)))),
            figures.expected_rmsep / (crossed.rmse or 1.0),
        )
        draft = replace(draft, floor=None) if self.lowest < 0 else draft
        uncertainty = self._over_all_rows(draft.uncertainty)
        guesses = self.moments.fits(lambda own: (np.zeros((1, own.xy.size)), np.zeros(1)))
        guess = min(math.sqrt(guesses.squares.sum() / trial.rows), problem.latest_error)
        draft = replace(draft, unit=unit, figures=figures, uncertainty=uncertainty)
        return StreamedTarget(
            calibration=with_usable_limit(draft, problem, guess),
            found=self.pilot,
            trials=trials,
            crossed=crossed,
            ids=self.ids,
            rows=trial.rows,
            missing=missing,
            guess_rmse=guess,
            excluded=self.excluded,
            named=self.named,
        )


def _simplest(trials: Sequence[StreamedTrial]) -> tuple[StreamedTrial, int]:
    """Return the first candidate that is as good as the best, by its place in its trial."""
    squares = np.vstack([trial.squares for trial in trials])
    best = squares[squares.sum(axis=1).argmin()]
    places = [(trial, place) for trial in trials for place in range(len(trial.candidates))]
    return places[first_as_good(squares, best, np.ones(best.size), _TIE * best.sum())]
