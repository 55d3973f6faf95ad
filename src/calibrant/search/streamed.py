"""One target's linear calibration from rows that pass twice and are never all in memory.

The first pass draws a random subsample. An ordinary search on it, the pilot, chooses the
preprocessing. The second pass sums every row's cross-products, from which the regression, its
factor count and its cross-validated error follow exactly.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from calibrant.errors import DataError
from calibrant.frozen import Array, Frozen, Indices, Mask
from calibrant.kernels import moments
from calibrant.kernels.distributions import t_quantile
from calibrant.kernels.moments import Fits, FoldMoments
from calibrant.models.calibration import Calibration
from calibrant.models.linear import PCR, PLS, Equation, Ridge
from calibrant.models.member import Candidate, Member
from calibrant.preprocess.chain import apply_chain
from calibrant.search.assemble import Fitted, assemble
from calibrant.search.calibrate import USABLE_SHARE, Found
from calibrant.search.choice import PARSIMONY_LEVEL
from calibrant.search.linear import PENALTIES
from calibrant.search.outliers import GROSS, UNLIKE
from calibrant.validation.statistics import Validation

FAMILIES = ("pls", "pcr", "ridge")
MOST_PRODUCT_BYTES = 2 * 1024**3
_MOST_NAMED = 1000
_COUNTED_EXACTLY = 100_000
_TIE = 0.01
"""Among very many rows any gain is significant; one below this share of PRESS is not worth it."""


def hashed(keys: Sequence[str]) -> NDArray[np.uint64]:
    """Return a number for each key that is the same on every computer and in every run."""
    digests = (hashlib.blake2b(key.encode(), digest_size=8).digest() for key in keys)
    return np.frombuffer(b"".join(digests), "<u8")


class _Census:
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


@dataclass(frozen=True, kw_only=True, eq=False)
class Curve(Frozen):
    """One family's candidates, simplest first, cross-validated on all rows."""

    candidates: Sequence[Candidate]
    factors: Array
    rmsecv: Array


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Streamed(Frozen):
    """What streaming found for one target."""

    calibration: Calibration
    pilot: Found
    curves: Sequence[Curve]
    crossed: Validation
    """The subsample's predictions by the models of all rows but their fold's."""
    ids: Sequence[str]
    """Of the subsample."""
    rows: int
    missing: int
    guess_rmse: float
    usable: bool
    excluded: int
    named: Sequence[tuple[str, str]]
    """The first of the excluded spectra, each an id and a reason."""


class Accumulator:
    """The second pass.

    `ids`, `numbers` (places in the stream) and `hashes` (of the sample's key) describe the rows
    that the pilot was offered.
    """

    def __init__(
        self,
        pilot: Found,
        ids: Sequence[str],
        numbers: Indices,
        hashes: NDArray[np.uint64],
        keep_outliers: bool,
    ) -> None:
        problem, calibration = pilot.problem, pilot.calibration
        self.pilot, self.numbers, self.keep_outliers = pilot, numbers, keep_outliers
        self.ids = [ids[row] for row in problem.rows.tolist()]
        self.steps = calibration.members[0].candidate.steps
        self.treated = apply_chain(self.steps, problem.values, problem.axis)[0]
        folds, channels = len(problem.folds), self.treated.shape[1]
        if 8 * folds * channels**2 > MOST_PRODUCT_BYTES:
            raise DataError(
                f"The cross-products of {channels} channels in {folds} folds need more than "
                f"{MOST_PRODUCT_BYTES >> 30} GB. Use --range, or fewer --folds."
            )
        self.moments = FoldMoments(folds, self.treated.mean(axis=0), float(problem.y.mean()))
        self.known, first = np.unique(hashes[problem.rows], return_index=True)
        self.known_folds = problem.folds.codes[first]
        self.charges = {
            int(numbers[each.row]): each.reason
            for each in pilot.screening.outliers
            if each.excluded
        }
        # The search for neighbours is most of a prediction's cost, and is not needed here.
        domain = replace(calibration.domain, scores=calibration.domain.scores[:1])
        self.judge = replace(calibration, domain=domain)
        self.census, self.lowest, self.highest = _Census(), np.inf, -np.inf
        self.excluded = 0
        self.named: list[tuple[str, str]] = []

    def _folds(self, hashes: NDArray[np.uint64]) -> Indices:
        """Samples that the pilot met keep their fold, where copies were joined; the rest hash."""
        place = np.searchsorted(self.known, hashes).clip(max=self.known.size - 1)
        drawn = (hashes % len(self.moments.sizes)).astype(np.intp)
        return np.where(self.known[place] == hashes, self.known_folds[place], drawn)

    def _sound(self, values: Array, y: Array, ids: Sequence[str], numbers: Indices) -> Mask:
        """Judge rows by the pilot, which never saw them; its own rows were judged before."""
        if self.keep_outliers:
            return np.ones(len(y), dtype=bool)
        with np.errstate(all="ignore"):
            estimate = self.judge.predict(values, self.pilot.problem.axis)
            standard = estimate.half_width / 2 + 1e-6 * self.pilot.problem.y.std()
            sizes = np.abs(estimate.value - y) / standard
            unlike = estimate.distances[1] / self.judge.domain.limits[1]
        sound: Mask = (sizes <= 2 * GROSS) & (unlike <= UNLIKE) | np.isin(numbers, self.numbers)
        sound &= ~np.isin(numbers, list(self.charges))
        self.excluded += int((~sound).sum())
        for row in np.flatnonzero(~sound)[: _MOST_NAMED - len(self.named)].tolist():
            reason = (
                f"gross error: the reference value {y[row]:.4g} is {sizes[row]:.0f} standard "
                f"errors from the {estimate.value[row]:.4g} that other samples predict"
                if unlike[row] <= UNLIKE
                else f"bad spectrum: its residual is {unlike[row]:.0f} times the limit"
            )
            self.named.append((ids[row], self.charges.get(int(numbers[row]), reason)))
        return sound

    def add(
        self,
        values: Array,
        y: Array,
        ids: Sequence[str],
        numbers: Indices,
        hashes: NDArray[np.uint64],
    ) -> None:
        """Take in raw spectra that all have a reference value."""
        sound = self._sound(values, y, ids, numbers)
        treated = apply_chain(self.steps, values, self.pilot.problem.axis)[0]
        if not sound.all():
            treated, y, hashes = treated[sound], y[sound], hashes[sound]
        self.moments.add(treated, y, self._folds(hashes))
        self.census.add(hashes)
        self.lowest, self.highest = y.min(initial=self.lowest), y.max(initial=self.highest)

    def _fitted(self, family: str) -> tuple[list[Candidate], Fits]:
        whole = self.moments.centred(self.moments.products.sum(axis=0))
        if family == "ridge":
            penalties = PENALTIES * (whole.xx.trace() or 1.0)
            fits = self.moments.fits(partial(moments.ridge_slopes, penalties=penalties))
            return [Candidate(self.steps, Ridge(p)) for p in penalties.tolist()], fits
        count = min(self.pilot.problem.factors, whole.xy.size)
        slopes = moments.pls_slopes if family == "pls" else moments.pcr_slopes
        fits, recipe = (
            self.moments.fits(partial(slopes, count=count)),
            PLS if family == "pls" else PCR,
        )
        counts = range(1, max(int(fits.factors[-1]), 1) + 1)
        return [Candidate(self.steps, recipe(k)) for k in counts], fits

    def finished(self, missing: int, unit: str | None) -> Streamed:
        problem, target = self.pilot.problem, self.pilot.calibration.target
        tried = [self._fitted(family) for family in problem.options.families]
        places = [(own, fits, place) for own, fits in tried for place in range(len(own))]
        own, fits, place = places[_simplest(np.array([f.squares[:, i] for _, f, i in places]))]
        rows, factors = int(self.moments.sizes.sum()), float(fits.factors[place])
        # The pilot may have found that samples with different keys are one.
        samples = min(self.census.count() - (self.known.size - problem.samples), rows)
        press, bias = float(fits.squares[:, place].sum()), float(fits.sums[place] / rows)
        rmsecv = (press / rows) ** 0.5
        # What the pilot's choice cost it applies in so far as it saw the same samples.
        dearer = max(self.pilot.calibration.figures.expected_rmsep - rmsecv, 0)
        expected = rmsecv + dearer * problem.samples / samples

        weights = fits.weights[:, place]
        member = Member(own[place], Equation(factors, *self.moments.equation(weights[0])))
        held_out = self.moments.predicted(weights[1 + problem.folds.codes], self.treated, problem.y)
        crossed = Validation(reference=problem.y, predicted=held_out)
        fit = Fitted(member, member.regression.predict(self.treated), held_out)
        space = self.steps, PLS(int(np.clip(round(factors), 1, problem.factors)))
        draft = assemble(problem, target, [fit], space, expected / (crossed.rmse or 1.0))[0]
        figures = replace(
            draft.figures,
            samples=samples,
            factors=factors,
            lowest=float(self.lowest),
            highest=float(self.highest),
            sec=float(np.sqrt(fits.fitted_squares[place] / max(rows - factors - 1, 1))),
            rmsecv=rmsecv,
            press=press,
            sdv=(abs(press - rows * bias**2) / (rows - 1)) ** 0.5,
            bias=bias,
            expected_rmsep=expected,
        )
        # The SD's line was drawn across the subsample's range, which all rows widen.
        sds = draft.uncertainty.sd_lowest, draft.uncertainty.sd_highest
        shares = (np.array([self.lowest, self.highest]) - problem.y.min()) / np.ptp(problem.y)
        low, high = np.maximum(sds[0] + shares * (sds[1] - sds[0]), min(sds) / 2).tolist()
        uncertainty = replace(draft.uncertainty, sd_lowest=low, sd_highest=high)
        guesses = self.moments.fits(lambda own: (np.zeros((1, own.xy.size)), np.zeros(1)))
        guess_rmse = float(np.sqrt(guesses.squares.sum() / rows))
        return Streamed(
            calibration=replace(draft, unit=unit, figures=figures, uncertainty=uncertainty),
            pilot=self.pilot,
            curves=[
                Curve(
                    candidates=own,
                    factors=fits.factors[: len(own)],
                    rmsecv=np.sqrt(fits.squares.sum(axis=0) / rows)[: len(own)],
                )
                for own, fits in tried
            ],
            crossed=crossed,
            ids=self.ids,
            rows=rows,
            missing=missing,
            guess_rmse=guess_rmse,
            # Luck passes the limit only among few samples, and those the pilot has judged.
            usable=expected < USABLE_SHARE * guess_rmse and (self.pilot.usable or samples > 1000),
            excluded=self.excluded,
            named=self.named,
        )


def _simplest(squares: Array) -> int:
    """Return the first candidate as good as the best, from squared errors (candidates, folds)."""
    best, folds = squares[squares.sum(axis=1).argmin()], squares.shape[1]
    excess = squares - best
    noise = t_quantile(1 - PARSIMONY_LEVEL, folds - 1) * excess.std(axis=1, ddof=1) / folds**0.5
    return int(np.argmax(excess.mean(axis=1) <= noise.clip(_TIE * best.mean(), 0.2 * best.mean())))
