"""The numbers behind a chart; `templates/charts.html` draws them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry.arrays import Array


@dataclass(frozen=True)
class Axis:
    """`ticks` are each a fraction of the axis's length and a text."""

    label: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    def fraction(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Line:
    """`tooltips` has a text for each point, which is then marked; a curve has none."""

    x: Array
    y: Array
    tooltips: Sequence[str] = ()


@dataclass(frozen=True)
class Plot:
    """One line for each method."""

    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line]

    def points(self, line: Line) -> list[tuple[float, float, str]]:
        """The known points as fractions of the axes, each with its tooltip."""
        tooltips = line.tooltips or [""] * len(line.x)
        return [
            (round(self.x.fraction(x), 4), round(self.y.fraction(y), 4), tooltip)
            for x, y, tooltip in zip(line.x.tolist(), line.y.tolist(), tooltips, strict=True)
            if math.isfinite(x + y)
        ]


def round_step(span: float, max_steps: int) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that covers `span` in `max_steps` steps."""
    rough = (span or 1) / max_steps
    power = 10.0 ** math.floor(math.log10(rough))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough * (1 - 1e-9))


def number_axis(label: str, low: float, high: float, *, integer: bool = False, steps: int = 6) -> Axis:
    """With ticks at round numbers; only at `integer` ones for a count."""
    high = high if high > low else low + 1
    step = max(round_step(high - low, steps), 1 if integer else 0)
    values = np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1) * step
    return Axis(label, low, high, [((value - low) / (high - low), _short(value)) for value in values])


def _short(value: float) -> str:
    for size, letter in ((1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:g}{letter}"
    return f"{value:g}"
