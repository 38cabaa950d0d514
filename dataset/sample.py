"""A frame together with its images, in memory."""

from __future__ import annotations

from dataclasses import dataclass

from ..geometry.arrays import Array
from .frame import Frame


@dataclass(frozen=True, eq=False)
class Sample:
    """A frame with its images. All but `right` are the left camera's; an absent one is None.

    Args:
        frame: The camera and the objects.
        left: RGB uint8 (height, width, 3).
        right: The same for the right view.
        disparity: The matcher's, in pixels: float32 (height, width), with NaN for no value.
        depth: z in metres: float32 (height, width), with NaN for no value.
        instances: Each pixel's object `id`: uint16 (height, width), with 0 for none.
        confidence: The matcher's, from 0 to 1: float32 (height, width).
    """

    frame: Frame
    left: Array | None = None
    right: Array | None = None
    disparity: Array | None = None
    depth: Array | None = None
    instances: Array | None = None
    confidence: Array | None = None
