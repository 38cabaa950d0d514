"""Small drawings that show where each shape's three clicks go. Coordinates are fractions of a square."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...geometry.arrays import Array
from . import canvas

_TOP = np.array([[0.12, 0.62], [0.45, 0.5], [0.88, 0.7], [0.55, 0.82]])
_FOOT = _TOP[:3] - (0, 0.35)
_SKETCHES: dict[str, Any] = {
    "box": (
        [canvas.closed(_TOP), canvas.closed(_FOOT)[:2], np.stack([_TOP[:3], _FOOT], axis=1)],
        [_TOP[2], _TOP[1], _FOOT[0]],
    ),
    "cylinder": (
        [
            canvas.circle((0.5, 0.72), (0.28, 0.13)),
            canvas.circle((0.5, 0.28), (0.28, 0.13))[12:],
            [[[0.22, 0.28], [0.22, 0.72]], [[0.78, 0.28], [0.78, 0.72]]],
        ],
        [(0.22, 0.72), (0.78, 0.72), (0.5, 0.15)],
    ),
    "lying": (
        [
            canvas.circle((0.2, 0.5), (0.1, 0.2)),
            np.roll(canvas.circle((0.8, 0.5), (0.1, 0.2)), 6, axis=0)[:12],
            [[[0.2, 0.3], [0.8, 0.3]], [[0.2, 0.7], [0.8, 0.7]]],
        ],
        [(0.2, 0.7), (0.8, 0.7), (0.5, 0.3)],
    ),
    "sphere": ([canvas.circle((0.5, 0.5), 0.34)], [(0.21, 0.67), (0.79, 0.67), (0.5, 0.16)]),
}


def draw_sketch(kind: str, clicked: int, low: Array, side: float) -> None:
    """The shape with its numbered clicks; the next one stands out."""
    outline, clicks = _SKETCHES[kind]
    canvas.fill(low, (side, side), canvas.SHADE)
    canvas.lines(low + side * np.concatenate(outline), canvas.GREY, 1)
    for index, click in enumerate(clicks):
        at = low + side * np.array(click) - 4 * canvas.ui_scale()
        canvas.text(str(index + 1), at, canvas.YELLOW if index == clicked else canvas.WHITE)
