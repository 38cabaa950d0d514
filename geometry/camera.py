"""The pinhole camera: x right, y down, z forward; pixel (0, 0) is the centre of the top-left pixel."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from .arrays import Array
from .errors import UserError

MAX_SIDE = 16384


@dataclass(frozen=True)
class Camera:
    """A pinhole camera with no distortion: x right, y down, z forward.

    Args:
        width, height: The image's size in pixels.
        fx, fy: The focal length in pixels.
        cx, cy: The principal point. Pixel (0, 0) is the centre of the top-left pixel.
        baseline: In metres, if this is the left eye of a rectified pair.
        doffs: The right eye's cx minus the left's, so that z = fx * baseline / (disparity + doffs).
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    baseline: float | None = None
    doffs: float = 0.0

    def __post_init__(self) -> None:
        if not (0 < self.width <= MAX_SIDE and 0 < self.height <= MAX_SIDE):
            raise UserError(f"the image is {self.width} x {self.height}; each side must be 1 to {MAX_SIDE}")
        for name in ("fx", "fy", "baseline"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise UserError(f"the camera's {name} is {value}; it must be a positive number")
        if not math.isfinite(self.cx + self.cy + self.doffs):
            raise UserError("the camera's cx, cy and doffs must be finite numbers")

    @property
    def matrix(self) -> Array:
        """K, (3, 3)."""
        return np.array([[self.fx, 0.0, self.cx], [0.0, self.fy, self.cy], [0.0, 0.0, 1.0]])

    @property
    def stereo_baseline(self) -> float:
        """The baseline in metres, for work that cannot do without one."""
        if self.baseline is None:
            raise UserError("the camera has no baseline; give the calibration of a stereo pair")
        return self.baseline

    def project(self, points: Array) -> Array:
        """Points (..., 3) in the camera frame to pixels (..., 2)."""
        return points[..., :2] / points[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy)

    def rays(self, pixels: Array) -> Array:
        """Pixels (..., 2) to directions (..., 3) with z = 1."""
        xy = (np.asarray(pixels, dtype=float) - (self.cx, self.cy)) / (self.fx, self.fy)
        return np.concatenate([xy, np.ones_like(xy[..., :1])], axis=-1)

    def pixel_rays(self) -> tuple[Array, Array]:
        """x (1, width) and y (height, 1) of every pixel's ray at z = 1, as float32."""
        x, y = (np.arange(self.width) - self.cx) / self.fx, (np.arange(self.height) - self.cy) / self.fy
        return x.astype(np.float32)[None], y.astype(np.float32)[:, None]

    def points(self, depth: Array) -> Array:
        """z (height, width) to points (height, width, 3) in the camera frame."""
        x, y = self.pixel_rays()
        return np.stack([depth * x, depth * y, depth], axis=-1)

    def right_eye(self) -> Camera:
        """The right eye's intrinsics. It stands at (baseline, 0, 0) in this camera's frame."""
        return replace(self, cx=self.cx + self.doffs, baseline=None, doffs=0.0)

    def resized(self, width: int, height: int) -> Camera:
        """The camera of the same image scaled to another size."""
        sx, sy = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5
        return Camera(width, height, self.fx * sx, self.fy * sy, cx, cy, self.baseline, self.doffs * sx)

    def cropped(self, x: int, y: int, width: int, height: int) -> Camera:
        """The camera of the part of the image whose first pixel is (x, y)."""
        return replace(self, width=width, height=height, cx=self.cx - x, cy=self.cy - y)

    def strided(self, step: int) -> Camera:
        """The camera of every `step`th row and column, from the first."""
        width, height = math.ceil(self.width / step), math.ceil(self.height / step)
        fx, fy, cx, cy, doffs = (value / step for value in (self.fx, self.fy, self.cx, self.cy, self.doffs))
        return Camera(width, height, fx, fy, cx, cy, self.baseline, doffs)

    def depth_to_disparity(self, depth: Array) -> Array:
        """z in metres to pixels; NaN stays NaN."""
        return self.fx * self.stereo_baseline / depth - self.doffs

    def disparity_to_depth(self, disparity: Array) -> Array:
        """Pixels to z in metres; NaN where there is no disparity or it lies at or beyond infinity."""
        shifted = disparity + self.doffs
        return self.fx * self.stereo_baseline / np.where(shifted > 0, shifted, np.nan)


ZED2 = Camera(896, 512, 506.0, 506.0, 447.5, 255.5, baseline=0.12)
"""A rectified ZED 2 in its 1080p mode, scaled and cropped to the paper's image size."""

ZED2_WIDE = replace(ZED2, fx=372.0, fy=372.0)
"""The same in its wider 720p mode."""

NAMED_CAMERAS = {
    "zed2": ZED2,
    "zed2-wide": ZED2_WIDE,
    "zed-mini": replace(ZED2, fx=490.0, fy=490.0, baseline=0.063),  # Its 720p mode, scaled alike.
    "d435": Camera(848, 480, 425.0, 425.0, 423.5, 239.5, baseline=0.05),  # RealSense's infrared pairs.
    "d415": Camera(848, 480, 615.0, 615.0, 423.5, 239.5, baseline=0.055),
}
