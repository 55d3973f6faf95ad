"""Figures described as data. `svg.py` draws them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

from numpy.typing import ArrayLike

# Okabe and Ito's palette, which stays distinct with every common form of colour blindness.
BLUE, ORANGE, GREEN, PURPLE, SKY, RED = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00",
)  # fmt: skip
GREY, INK = "#8b96a3", "#1c2733"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED, INK, GREY)


@dataclass(frozen=True, eq=False)
class _Layer:
    _: KW_ONLY
    label: str = ""
    """The legend's entry; none if empty."""
    colour: str = BLUE


@dataclass(frozen=True, eq=False)
class Points(_Layer):
    """Markers that show `names` on hover. Of very many, some that overlap are left out."""

    x: ArrayLike
    y: ArrayLike
    names: Sequence[str] = ()
    shape: int = 0
    """0 circle, 1 diamond, 2 square, 3 triangle, so that series differ without colour too."""
    shade: ArrayLike | None = None
    """A value per point, shown on the chart's colour scale in place of `colour`."""


@dataclass(frozen=True, eq=False)
class Line(_Layer):
    """One line for a 1-D `y`, or one per row of a 2-D `y`. NaN breaks a line."""

    x: ArrayLike
    y: ArrayLike
    names: Sequence[str] = ()
    dashed: bool = False
    shade: ArrayLike | None = None
    backdrop: bool = False
    """Draw on a scale of its own, as context behind the other layers."""


@dataclass(frozen=True, eq=False)
class Band(_Layer):
    """The area between two lines."""

    x: ArrayLike
    lower: ArrayLike
    upper: ArrayLike
    opacity: float = 0.18


@dataclass(frozen=True, eq=False)
class Bars(_Layer):
    """Bars from zero, centred on `x`."""

    x: ArrayLike
    y: ArrayLike
    width: float = 0.8
    names: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Rule(_Layer):
    """A dashed line across the chart at `x` or at `y`, with `text` beside it."""

    x: float | None = None
    y: float | None = None
    text: str = ""
    colour: str = GREY


Layer: TypeAlias = Points | Line | Band | Bars | Rule


@dataclass(frozen=True, eq=False)
class Chart:
    """A figure. Axis labels carry their units; see `titled`."""

    title: str
    x_label: str
    y_label: str
    layers: Sequence[Layer]
    _: KW_ONLY
    caption: str = ""
    wide: bool = False
    """Take the page's whole width, not half."""
    log_x: bool = False
    log_y: bool = False
    equal: bool = False
    """Give a unit the same length on both axes."""
    x_ticks: Sequence[tuple[float, str]] = ()
    """Positions and their text, for dates and categories."""
    x_counts: bool = False
    """True if x is a count, whose ticks are whole numbers."""
    shade_label: str = ""


def titled(name: str, unit: str | None) -> str:
    """Return an axis label with its unit, if one is known."""
    return f"{name} ({unit})" if unit and f"({unit})" not in name else name


def axis_label(unit: str | None) -> str:
    """Return the label of a spectral axis."""
    labels = {"nm": "Wavelength (nm)", "um": "Wavelength (µm)", "cm-1": "Wavenumber (cm⁻¹)"}
    return labels.get(unit or "", titled("Wavelength or wavenumber", unit))
