"""Contrasts that respond to a narrow band, at every position and at several widths."""

import numpy as np

from calibrant.frozen import Array, Indices

_WIDEST = 0.125
"""As a share of the channels. The total residual sees wider bands as well as a contrast does."""


def contrast_widths(p: int) -> list[int]:
    """Return the widths, in channels, that a spectrum of `p` channels is searched at."""
    return [2**power for power in range(1, p.bit_length()) if 2**power <= _WIDEST * p]


def band_contrasts(values: Array) -> list[Array]:
    """Return, for each width w, twice the sum of w channels less the w on either side of them.

    `values` is (n, p). Each array is (n, about 2 p / w): the windows start every w / 2 channels.
    A straight baseline gives zero. All widths together take time in proportion to n p.
    """
    found = []
    for _ in contrast_widths(values.shape[1]):
        sums = values[:, 1:] + values[:, :-1]
        steps = sums[:, 2:] - sums[:, :-2]
        found.append(steps[:, :-2] - steps[:, 2:])
        values = sums[:, ::2]
    return found


def local_means(values: Array, reach: int, counts: Indices) -> Array:
    """Average each contrast (n, m) with up to `reach` of its own width on either side.

    The widths lie side by side, with `counts` contrasts each.
    """
    places, ends = np.arange(values.shape[1]), np.cumsum(counts)
    low = np.maximum(places - reach, np.repeat(ends - counts, counts))
    high = np.minimum(places + reach + 1, np.repeat(ends, counts))
    running = np.zeros((len(values), places.size + 1))
    np.cumsum(values, axis=1, out=running[:, 1:])
    return np.asarray((running.take(high, axis=1) - running.take(low, axis=1)) / (high - low))
