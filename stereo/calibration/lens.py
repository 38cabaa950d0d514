"""Real lenses: where a ray lands in a raw image."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

import cv2
import numpy as np

from ...geometry.arrays import Array
from ...geometry.errors import UserError

LensModel = Literal["pinhole", "fisheye", "fov", "omni", "ds", "eucm"]

_FISHEYE = ("equidistant", "equi", "fisheye", "kannala_brandt", "kannalabrandt")
_PINHOLE = ("plumb_bob", "plumb bob", "rational_polynomial", "radtan", "radial-tangential", "pinhole")


@dataclass(frozen=True, eq=False)
class Lens:
    """K (3, 3) with OpenCV's `distortion` coefficients, or another model with its `shape` parameters.

    `shape` is k1 to k4 for `fisheye`, w for `fov`, xi for `omni`, (xi, alpha) for `ds` and
    (alpha, beta) for `eucm`.
    """

    matrix: Array
    distortion: Array = field(default_factory=lambda: np.zeros(5))
    model: LensModel = "pinhole"
    shape: tuple[float, ...] = ()

    @property
    def is_ideal(self) -> bool:
        return self.model == "pinhole" and not self.distortion.any()

    @property
    def central_focal(self) -> float:
        """Pixels for each radian at the image's centre, which in some models is not fx."""
        return float(np.diff(self.project(np.array([[0, 0, 1], [1e-3, 0, 1]]))[:, 0])[0] * 1e3)

    def project(self, rays: Array) -> Array:
        """Directions (n, 3) with z > 0 to raw pixels (n, 2)."""
        x, y, z = rays.T
        radius = np.maximum(np.hypot(x, y), 1e-12)
        length = np.hypot(radius, z)
        if self.model == "fisheye":
            angle = np.arctan2(radius, z)
            z = radius / (angle * np.polyval([*self.shape[::-1], 1], angle**2))
        elif self.model == "fov" and self.shape[0]:
            z = radius * self.shape[0] / np.arctan2(2 * radius * np.tan(self.shape[0] / 2), z)
        elif self.model == "omni":
            z = z + self.shape[0] * length
        elif self.model == "ds":
            xi, alpha = self.shape
            z = z + xi * length
            z = alpha * np.hypot(radius, z) + (1 - alpha) * z
        elif self.model == "eucm":
            alpha, beta = self.shape
            z = alpha * np.sqrt(abs(beta) * radius**2 + z**2) + (1 - alpha) * z
        if not self.distortion.any():
            return np.stack([x / z, y / z], 1) @ self.matrix[:2, :2].T + self.matrix[:2, 2]
        points, zero = np.stack([x, y, z], 1), np.zeros(3)
        return cv2.projectPoints(points, zero, zero, self.matrix, self.distortion)[0][:, 0]

    def scaled(self, sx: float, sy: float) -> Lens:
        """The lens of the same image scaled by these factors."""
        return replace(self, matrix=image_scaling(sx, sy) @ self.matrix)


def image_scaling(sx: float, sy: float) -> Array:
    """From the pixels of an image to those of the same image scaled by these factors, (3, 3)."""
    return np.array([[sx, 0, (sx - 1) / 2], [0, sy, (sy - 1) / 2], [0, 0, 1]])


def opencv_lens(matrix: Array, terms: Array, model: str, name: str) -> Lens:
    """K with the distortion `terms` called `name`, of one of OpenCV's two models; `model` may be empty."""
    if model in _FISHEYE:
        if len(terms) < 4 or terms[4:].any():
            raise UserError(f"`{name}` must be the 4 numbers of the fisheye model")
        return Lens(matrix, model="fisheye", shape=tuple(terms[:4]))
    if not terms.any():
        return Lens(matrix)
    if model and model not in _PINHOLE:
        raise UserError(
            f"the model {model!r:.40} is not known; use plumb_bob, rational_polynomial or equidistant"
        )
    # The fisheye model has four terms too. Its first is small, and tangential terms are tiny.
    if len(terms) == 4 and not model and not (abs(terms[0]) > 0.15 and np.abs(terms[2:]).max() < 0.005):
        raise UserError(
            f"`{name}` has 4 numbers, as both of OpenCV's lens models do; add the line "
            "`distortion_model: fisheye` or `distortion_model: plumb_bob`"
        )
    return Lens(matrix, terms)
