"""Which camera a depth image belongs to, and taking lens distortion out of it."""

from __future__ import annotations

import logging
from functools import cached_property

import cv2
import numpy as np

from ...geometry.arrays import Array
from ..rectification import Rig

logger = logging.getLogger(__name__)


class DepthLens:
    """Unless `rectified` says, one camera's depth is `raw`, and a stereo rig's is of its rectified left eye.

    `camera` is that of what `undistort` gives.
    """

    def __init__(self, rig: Rig, rectified: bool | None = None) -> None:
        self.rig = rig
        self.raw = len(rig.lenses) == 1 if rectified is None else bool(rig.lenses) and not rectified
        self.camera = rig.camera if self.raw else rig.stated or rig.camera
        if self.raw and rectified is None:
            logger.warning("The depth is taken to have the lens's distortion; if not, give `rectified=True`.")

    def undistort(self, depth: Array) -> Array:
        """Each pixel takes its nearest raw one, as a blend of two surfaces lies on neither."""
        if not self.raw:
            return depth
        return cv2.remap(depth, *self._pixels, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE) / self._z

    @cached_property
    def _pixels(self) -> tuple[Array, Array]:
        y, x = np.indices((self.camera.height, self.camera.width), np.float32)
        return self.rig.undistort(x), self.rig.undistort(y)

    @cached_property
    def _z(self) -> Array:
        """The raw camera's z of the points at z = 1 in the rectified one, which may be rotated."""
        pixels = np.indices((self.camera.width, self.camera.height)).T
        return (self.camera.rays(pixels) @ self.rig.rotations[0][:, 2]).astype(np.float32)
