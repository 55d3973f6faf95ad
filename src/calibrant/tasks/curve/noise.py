"""Models of the noise: variance = (floor² + (v - origin)²)^(power / 2), times a scale.

A model is the last axis of an array, holding power, floor, origin and scale. v is x; for the 1/y
forms, and for a curve with plateaus, it is the response.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from calibrant.frozen import Array
from calibrant.tasks.curve.method import WEIGHT_POWERS, Method, Weights
from calibrant.tasks.curve.stack import Standards

POWER, FLOOR, ORIGIN = range(3)
USUAL: tuple[Weights, ...] = ("none", "1/x", "1/x^2")
"""The weights that are advised, lightest first. They are the family's first members."""

# Power, where the floor lies on a log scale from the lowest standard (0) to the highest (1), and
# prior probability. The family extends past the usual weights on both sides. If constant or
# proportional noise were its extreme, all other models would err in one direction, and intervals at
# one end of the range would cover only 88 % of the time. A model that shrinks with x has a floor
# above the lowest standard, or it would give blanks a variance that no standard can test. The
# priors were fitted by simulation, for coverage first and narrowness second; see
# benchmarks/curve_priors.py.
_SMALL = np.nan
_POWERS, _PLACES, PRIOR = np.array(
    [
        (0, _SMALL, 0.065),
        (1, _SMALL, 0.010),
        (2, _SMALL, 0.035),
        (2, 0.25, 0.040),
        (2, 0.50, 0.055),
        (2, 0.75, 0.010),
        (2, -0.25, 0.020),
        (3, _SMALL, 0.150),
        (4, _SMALL, 0.090),
        (4, 0.00, 0.055),
        (4, 0.75, 0.085),
        (-2, 0.25, 0.300),
        (2, _SMALL, 0.025),
        (5, _SMALL, 0.060),
    ]
).T
RESPONSE_PRIOR = np.array([106, 101, 196, 22, 16, 9, 95, 130, 27, 25, 28, 219, 16, 10]) / 1000
"""The members' priors where noise follows the response: those of benchmarks/sigmoid_priors.py,
moved towards the two-component members, which that fit all but drops."""
GROWING = slice(1, 6)
"""The family's members that a two-component weight can represent."""
_FALLING = slice(-2, None)
"""The members that are measured from the top of the range, as on a falling curve."""


def model(
    power: ArrayLike, floor: ArrayLike = 0, origin: ArrayLike = 0, scale: ArrayLike = 1
) -> Array:
    parts = power, floor, origin, scale
    noise = np.empty((*np.broadcast(*parts).shape, 4))
    for place, part in enumerate(parts):
        noise[..., place] = part
    return noise


def variance(noise: Array, v: Array) -> Array:
    """Return the relative variance at `v`, which broadcasts against `noise[..., 0]`."""
    parts = noise.transpose(-1, *range(noise.ndim - 1))
    power, floor, origin, scale = parts[0], parts[1], parts[2], parts[3]
    distance = v - origin
    relative: Array = scale * (floor * floor + distance * distance) ** (power / 2.0)
    return relative


def declared(method: Method) -> Array:
    """Return the model of a weight that needs no estimate."""
    if method.sd0 is not None:
        return two_component(method.sd0, method.k or 0)
    return np.array([WEIGHT_POWERS.get(method.weights, 0), 0, 0, 1.0])


def two_component(sd0: float, k: float) -> Array:
    return model(2, sd0 / k, scale=k**2) if k else model(0, scale=sd0**2)


def along_response(standards: Standards) -> Standards:
    """Return the standards with the size of their response as x, to model its noise."""
    size = np.abs(standards.y)
    # So small a response is zero but for its noise, and 1/y would trust it without limit.
    return replace(standards, x=np.where(size > standards.highest(size)[:, None] / 200, size, 0))


def span(standards: Standards, from_zero: bool) -> tuple[Array, Array, Array]:
    """Return where each x axis starts, and how far from there the first and last levels lie."""
    low = standards.low
    start = np.minimum(low, 0) if from_zero else low
    distance = standards.x - start[:, None]
    return start, standards.lowest(np.where(distance > 0, distance, np.inf)), standards.high - start


def family(standards: Standards, from_zero: bool) -> Array:
    """Return the models that are compared, (curves, members, 4)."""
    start, first, last = (part[:, None] for part in span(standards, from_zero))
    # A lowest standard far below the second is fitted exactly by any growing model, and so says
    # nothing of its own noise. Floors are then measured from the gap between the two.
    distance = standards.x - start
    second = standards.lowest(np.where(distance > first, distance, np.inf))[:, None]
    first = np.maximum(first, (np.minimum(second, last) - first) / 3)
    # A small floor puts the SD at zero at about a quarter of the first level's, whatever the power.
    small = first / 16 ** (1 / np.maximum(np.abs(_POWERS), 1))
    floor = np.where(np.isnan(_PLACES), small, first * (last / first) ** _PLACES)
    floor[standards.low > start[:, 0], : len(USUAL)] = 0
    members = model(_POWERS, floor, start)
    members[:, _FALLING, FLOOR] = last / 4
    members[:, _FALLING, ORIGIN] = standards.high[:, None]
    return members
