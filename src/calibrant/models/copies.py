"""Recognising copies of calibration spectra, without keeping anything of any one of them.

References
----------
Bloom (1970), Commun. ACM 13, 422. Charikar (2002), Proc. 34th ACM Symp. Theory Comput., 380.
"""

import hashlib
from functools import lru_cache
from typing import Annotated, Self, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from calibrant.frozen import Array, Mask, Record
from calibrant.kernels.parallel import cached_rows, pieces

Keys: TypeAlias = NDArray[np.uint64]

_PROBES = 20
"""With half of the bits set, one key in 2**20 is recognised wrongly.

That is on purpose: whoever tries out all possible spectra gets mostly false answers.
"""
_STAGES = (slice(2), slice(2, 6), slice(6, None))
"""Each probe rules out half of the unknown keys, so few keys need the later ones."""
_KEYS_IN_CACHE = 16_000
_SIGNS, _DOUBTFUL = 64, 6
_LENGTH_STEP = 0.02
_STEP = np.uint64(0x9E3779B97F4A7C15)


def _mixed(keys: Keys) -> Keys:
    """Return the SplitMix64 hash, each of whose bits depends on all those of the key."""
    mixed = (keys ^ keys >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray(mixed ^ mixed >> 31)


def _odd_numbers(count: int) -> Keys:
    """Return fixed numbers that look random."""
    return _mixed(np.arange(1, count + 1, dtype=np.uint64) * _STEP) | np.uint64(1)


_MULTIPLIERS = _odd_numbers(_PROBES)[:, None]


def _places(hashes: Keys, multipliers: Keys, size: int) -> NDArray[np.int64]:
    """Return (probes, keys): the places of the keys' bits among `size`."""
    places = hashes * multipliers
    places >>= 32
    places *= np.uint64(size)
    places >>= 32
    return places.view(np.int64)


class BloomFilter(Record, frozen=True):
    """Bits that many keys share. It can test a key, but cannot list the keys that it was given."""

    bits: Annotated[bytes, msgspec.Meta(min_length=1)]

    @classmethod
    def of(cls, keys: Keys) -> Self:
        bits = np.zeros(64 * (int(np.unique(keys).size * _PROBES / np.log(2)) // 64 + 2), bool)
        bits[_places(_mixed(keys), _MULTIPLIERS, bits.size)] = True
        return cls(np.packbits(bits).tobytes())

    def holds(self, keys: Keys) -> Mask:
        bits = np.unpackbits(np.frombuffer(self.bits, np.uint8)).view(bool)
        flat, found = keys.ravel(), np.zeros(keys.size, bool)

        for part in pieces(keys.size, _KEYS_IN_CACHE):
            hashes, left = _mixed(flat[part]), np.arange(part.start, part.stop)
            for probes in _STAGES:
                is_set = bits.take(_places(hashes, _MULTIPLIERS[probes], bits.size))
                kept = np.flatnonzero(is_set.all(axis=0))
                hashes, left = hashes[kept], left[kept]
            found[left] = True
        return found.reshape(keys.shape)


def fingerprints(values: Array) -> list[str]:
    """Return a short digest per spectrum, the same for exact copies."""
    return [hashlib.sha256((row + 0.0).tobytes()).hexdigest()[:16] for row in values]


def spectrum_keys(values: Array) -> Keys:
    """Return a key per spectrum, the same for exact copies, in a tenth of a digest's time."""
    weights, keys = _odd_numbers(values.shape[1]), np.empty(len(values), np.uint64)
    for rows in cached_rows(values):
        words = (values[rows] + 0.0).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
        # A product moves bits only upwards, and signs and whole numbers have only the upper ones.
        words ^= words >> 32
        keys[rows] = np.einsum("ij,j->i", words, weights)
    return keys


@lru_cache(maxsize=4)
def _fixed_directions(channels: int) -> NDArray[np.float32]:
    """Return the random directions (channels, 64) along which residuals are compared."""
    random = hashlib.shake_128(b"calibrant").digest(channels * _SIGNS)
    return np.frombuffer(random, np.uint8).reshape(-1, _SIGNS) - np.float32(127.5)


def residual_keys(residuals: Array, sizes: Array) -> Keys:
    """Return keys (128, n) for spectral `residuals` (n, p); the first is a spectrum's own.

    A key holds a residual's signs along 64 fixed directions, and its size in coarse steps. A
    rounded copy may differ in the signs nearest to zero or by one step, so the other keys have
    those.
    """
    # Single precision halves the time, and can change only a sign that is nearest to zero.
    scaled = np.empty(residuals.shape, np.float32)
    np.multiply(residuals, 1 / (sizes.max() + 1e-300), out=scaled, casting="same_kind")
    along = scaled @ _fixed_directions(residuals.shape[1])
    steps = np.log(sizes + 1e-300) / _LENGTH_STEP
    nearest = np.round(steps)
    lengths = np.array([nearest, nearest + np.sign(steps - nearest)]).astype(np.int64)
    signs = np.packbits(along > 0, axis=1, bitorder="little").view("<u8")[:, 0]
    keys = np.empty((2 << _DOUBTFUL, len(along)), np.uint64)
    keys[:2] = signs ^ lengths.view(np.uint64) * _STEP
    # Each value takes its direction's number into its last bits, as `argsort` is much slower.
    numbered = np.abs(along).view(np.uint32) & ~np.uint32(_SIGNS - 1)
    numbered |= np.arange(_SIGNS, dtype=np.uint32)
    numbered.sort(axis=1)
    for place, doubtful in enumerate(np.uint64(1) << (numbered[:, :_DOUBTFUL].T & _SIGNS - 1)):
        np.bitwise_xor(keys[: 2 << place], doubtful, out=keys[2 << place : 4 << place])
    return keys
