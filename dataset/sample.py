"""A frame together with its images, in memory."""

from __future__ import annotations

from dataclasses import dataclass

from ..geometry.arrays import Array
from .frame import Frame


@dataclass(frozen=True, eq=False)
class Sample:
    """Every image is (height, width, ...) in the left camera, except `right`; an absent one is None.

    `left` and `right` are RGB uint8. `disparity` (the matcher's, pixels) and `depth` (z, metres) are
    float32 with NaN for no value. `instances` is uint16 with 0 for no object. `confidence` (the
    matcher's) is float32 from 0 to 1.
    """

    frame: Frame
    left: Array | None = None
    right: Array | None = None
    disparity: Array | None = None
    depth: Array | None = None
    instances: Array | None = None
    confidence: Array | None = None
