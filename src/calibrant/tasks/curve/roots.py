"""The one root finder behind intervals and limits, run on many equations at once."""

from collections.abc import Callable

import numpy as np

from calibrant.frozen import Array, Indices

BLOCK = 16_384
"""Equations solved together: few enough that their arrays stay in the processor's cache."""
_SECANT_ROUNDS, _MOST_ROUNDS = 12, 240


def first_crossing(
    gap: Callable[[Indices, Array], Array],
    at_zero: Array,
    step: Array,
    reach: Array,
    tolerance: float = 1e-9,
) -> Array:
    """Return the smallest d ≥ 0 with gap(d) = 0, for equations that start at `at_zero` ≤ 0.

    `gap(which, d)` evaluates some of the equations. The search starts at `step`, and gives infinity
    if there is no root within `reach`. Secants through two points short of the root never pass it
    where the gap is concave, as it is for a line; elsewhere a bracket keeps them safe. The
    tolerance is relative.
    """
    roots = np.where(at_zero >= 0, 0.0, np.nan)
    pending = np.flatnonzero((at_zero < 0) & (step > 0) & np.isfinite(at_zero))
    for start in range(0, pending.size, BLOCK):
        which = pending[start : start + BLOCK]
        limit, earlier_gap = reach[which], at_zero[which]
        trial = np.minimum(step[which], limit)
        earlier = inside = np.zeros(which.size)
        outside = np.full(which.size, np.inf)
        for turn in range(_MOST_ROUNDS):
            value = gap(which, trial)
            past = value >= 0.0
            inside, outside = np.where(past, inside, trial), np.where(past, trial, outside)
            guess = trial - value * (trial - earlier) / (value - earlier_gap)
            safe = (guess >= inside) & (guess <= outside) & np.isfinite(guess)
            if turn > _SECANT_ROUNDS and turn % 2:
                safe[:] = False
            if np.count_nonzero(safe) < safe.size:
                halved = np.where(np.isinf(outside), 2 * trial, (inside + outside) / 2)
                guess = np.where(safe, guess, halved)
            lost = inside >= limit
            done = lost | (np.abs(guess - trial) <= tolerance * guess)
            earlier, earlier_gap, trial = trial, value, np.minimum(guess, limit)
            if np.count_nonzero(done):
                roots[which[done]] = np.where(lost, np.inf, guess)[done]
                (left,) = (~done).nonzero()
                if not left.size:
                    break
                which, limit, trial = which[left], limit[left], trial[left]
                earlier, earlier_gap = earlier[left], earlier_gap[left]
                inside, outside = inside[left], outside[left]
    return roots
