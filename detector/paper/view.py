"""What the paper's network sees: any camera's depth as a ZED 2 at half size would have given it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ...geometry.arrays import Array
from ...geometry.camera import ZED2, Camera
from ...stereo.representations import represent
from ...stereo.sgbm import fill_holes
from ..backbone import MULTIPLE
from ..resampling import HEIGHT, WIDTH, resize_depth

VIRTUAL = ZED2.resized(WIDTH, HEIGHT)
RANGE = 192 * WIDTH / ZED2.width
"""AANet's disparity range at this size. Nearer surfaces saturate, as they do in the paper."""


@dataclass(frozen=True, eq=False)
class VirtualView:
    """A `disparity` image of `camera`. It is NaN outside `window`: (x0, y0, x1, y1), the ends excluded."""

    disparity: Array
    camera: Camera
    window: tuple[int, int, int, int]

    def image(self, representation: str) -> Array:
        """uint8 (height, width, 3)."""
        return represent(self.disparity, self.camera, representation, RANGE)

    def mirrored(self) -> VirtualView:
        width, (x0, y0, x1, y1) = self.camera.width, self.window
        camera = replace(self.camera, cx=width - 1 - self.camera.cx)
        return VirtualView(self.disparity[:, ::-1].copy(), camera, (width - x1, y0, width - x0, y1))

    def narrowed(self, fraction: float) -> VirtualView:
        """What a 4:3 camera would see whose image is this fraction of the window's height."""
        x0, y0, x1, y1 = self.window
        height = fraction * (y1 - y0)
        dx, dy = int(max(x1 - x0 - height * 4 / 3, 0) / 2), int((y1 - y0 - height) / 2)
        kept = np.s_[y0 + dy : y1 - dy, x0 + dx : x1 - dx]
        disparity = np.full_like(self.disparity, np.nan)
        disparity[kept] = self.disparity[kept]
        return VirtualView(disparity, self.camera, (x0 + dx, y0 + dy, x1 - dx, y1 - dy))


def virtual_view(depth: Array, camera: Camera, reach: int = 1) -> VirtualView:
    """z in metres at the virtual camera's focal length and baseline, with its holes filled.

    A narrower image lies in the middle of the view. A wider one enlarges the view up to `reach` times,
    and loses what lies beyond.
    """
    left, columns, width, full_width = _fit(camera.width, VIRTUAL.fx / camera.fx, WIDTH, reach)
    top, rows, height, full_height = _fit(camera.height, VIRTUAL.fy / camera.fy, HEIGHT, reach)
    x, y = (full_width - width) // 2, (full_height - height) // 2
    scaled = camera.cropped(left, top, columns, rows).resized(width, height)
    virtual = replace(scaled.cropped(-x, -y, full_width, full_height), baseline=VIRTUAL.baseline, doffs=0.0)
    with np.errstate(divide="ignore"):
        measured = virtual.depth_to_disparity(
            resize_depth(depth[top : top + rows, left : left + columns], width, height)
        )
    valid = (measured > 0) & (measured < np.inf)
    if not valid.all():
        measured = fill_holes(measured, valid)
        measured[measured == 0] = np.nan
    disparity = np.full((full_height, full_width), np.nan, np.float32)
    disparity[y : y + height, x : x + width] = np.minimum(measured, RANGE)
    return VirtualView(disparity, virtual, (x, y, x + width, y + height))


def _fit(side: int, scale: float, usual: int, reach: int) -> tuple[int, int, int, int]:
    """Along one axis: the first pixel kept, how many are kept, their scaled length, and the view's."""
    kept = max(min(side, round(reach * usual / scale)), 1)
    length = min(max(round(kept * scale), 1), reach * usual)
    return (side - kept) // 2, kept, length, max(usual, math.ceil(length / MULTIPLE) * MULTIPLE)
