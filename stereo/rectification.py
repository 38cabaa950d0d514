"""A camera rig, and the rectification of its raw images."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from .calibration.lens import Lens

MAX_FIELD_OF_VIEW = np.radians(110)
"""How much of a fisheye's view is kept along the longer side; a pinhole image cannot hold it all."""


@dataclass(frozen=True, eq=False)
class Rig:
    """`camera` is that of the images that `rectify` gives.

    `lenses` are the raw cameras, left first, and `rotations` take each into the rectified frame. Both
    are empty where the calibration is of rectified images. `stated` is the rectified camera that the
    calibration itself names, if any: the one that images rectified by other programs have.
    """

    camera: Camera
    lenses: tuple[Lens, ...] = ()
    rotations: tuple[Array, ...] = ()
    stated: Camera | None = None

    def rectify(self, left: Array, right: Array) -> tuple[Array, Array]:
        """A raw pair as a rectified one of the same size."""
        self.check_stereo()
        return self._remap(left, 0), self._remap(right, 1)

    def undistort(self, image: Array) -> Array:
        """A raw image of the left or only camera as one of `camera`."""
        return self._remap(image, 0)

    def undistort_points(self, pixels: Array) -> Array:
        """Pixels (n, 2) of a raw left image as pixels of `camera`."""
        pixels = np.asarray(pixels, dtype=float)
        if not self.lenses:
            return pixels
        guess = np.tile((self.camera.cx, self.camera.cy), (len(pixels), 1))
        for _ in range(30):  # Newton's method.
            here = self.raw_pixels(guess, 0)
            slopes = np.stack([self.raw_pixels(guess + step, 0) - here for step in np.eye(2) / 100], 2) * 100
            guess = guess + (np.linalg.pinv(slopes) @ (pixels - here)[..., None])[..., 0]
        if not (np.abs(self.raw_pixels(guess, 0) - pixels) < 0.01).all():
            raise UserError("a point lies where the lens's calibration does not hold; pick one further in")
        return guess

    def raw_pixels(self, pixels: Array, eye: int) -> Array:
        """Rectified pixels (n, 2) of the left (0) or right (1) eye as pixels of its raw image."""
        return self.lenses[eye].project(self._eye(eye).rays(pixels) @ self.rotations[eye])

    def resized(self, width: int, height: int) -> Rig:
        """The rig of the same images scaled to another size."""
        sx, sy = width / self.camera.width, height / self.camera.height
        lenses = tuple(lens.scaled(sx, sy) for lens in self.lenses)
        stated = self.stated and self.stated.resized(width, height)
        return Rig(self.camera.resized(width, height), lenses, self.rotations, stated)

    def with_baseline(self, baseline: float) -> Rig:
        """The same rig with another baseline, in metres."""
        stated = self.stated and replace(self.stated, baseline=baseline)
        return replace(self, camera=replace(self.camera, baseline=baseline), stated=stated)

    def check_stereo(self) -> None:
        if self.camera.baseline is None:
            raise UserError("the camera has no baseline; give the calibration of a stereo pair")

    def check_rectified_camera(self, wider: bool = False) -> None:
        """Refuse to guess the camera of images that another program rectified.

        Programs keep the lens's focal length, or zoom as we do, or leave a view that is seen to be `wider`.
        """
        zooms = [self.camera.fx / lens.central_focal for lens in self.lenses]
        if self.stated is None and any(wider or abs(zoom - 1) > 0.02 for zoom in zooms):
            raise UserError(
                "the images are rectified already, and the calibration does not say to which focal length; "
                "give the camera of the program that rectified them, or `rectified=True` if it was this "
                f"one or OpenCV with alpha=0 ({self.camera.fx:.1f} px)"
            )

    def check_size(self, image: Array) -> None:
        height, width = image.shape[:2]
        if (width, height) != (self.camera.width, self.camera.height):
            raise UserError(
                f"the image is {width}x{height} and the calibration is for "
                f"{self.camera.width}x{self.camera.height}; give the calibration of this size"
            )

    def _eye(self, eye: int) -> Camera:
        return self.camera.right_eye() if eye else self.camera

    def _remap(self, image: Array, eye: int) -> Array:
        self.check_size(image)
        if not self.lenses:
            return image
        return cv2.remap(image, *self._maps[eye], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    @cached_property
    def _maps(self) -> list[tuple[Array, Array]]:
        size, maps = (self.camera.width, self.camera.height), []
        for eye, (lens, rotation) in enumerate(zip(self.lenses, self.rotations, strict=True)):
            if lens.model == "pinhole":
                target = self._eye(eye).matrix
                x, y = cv2.initUndistortRectifyMap(
                    lens.matrix, lens.distortion, rotation, target, size, cv2.CV_32F
                )
            else:
                grid = np.indices(size[::-1])[::-1].reshape(2, -1).T
                raw = np.concatenate([self.raw_pixels(part, eye) for part in np.array_split(grid, size[1])])
                x, y = np.ascontiguousarray(raw.T, np.float32).reshape(2, *size[::-1])
            maps.append((x, y))
        return maps


def rectify_pair(lenses: tuple[Lens, ...], left_to_right: Array, size: tuple[int, int]) -> Rig:
    """The rig that keeps only valid pixels, with zero disparity at infinity. Lengths are metres."""
    left, right = lenses
    rotation, translation = left_to_right[:3, :3].copy(), left_to_right[:3, 3:].copy()
    *rotations, projection = cv2.stereoRectify(
        left.matrix, left.distortion, right.matrix, right.distortion, size, rotation, translation, alpha=0
    )[:3]
    return _valid_only(lenses, tuple(rotations), projection, size, float(np.linalg.norm(translation)))


def undistort_single(lens: Lens, size: tuple[int, int]) -> Rig:
    """The rig of one camera, keeping only valid pixels."""
    return _valid_only((lens,), (np.eye(3),), lens.matrix, size, None)


def _valid_only(
    lenses: tuple[Lens, ...],
    rotations: tuple[Array, ...],
    matrix: Array,
    size: tuple[int, int],
    baseline: float | None,
) -> Rig:
    """Start from `matrix`, which only suits ordinary lenses, and zoom in until no pixel is invalid."""
    fx, fy, cx, cy = matrix[(0, 1, 0, 1), (0, 1, 2, 2)].tolist()
    width, height = size
    ordinary = all(lens.model == "pinhole" for lens in lenses)
    starts = [(fx, fy, cx, cy)] if ordinary and min(fx, fy) > 0 and 0 < cx < width and 0 < cy < height else []
    widest = max(size) / 2 / float(np.tan(MAX_FIELD_OF_VIEW / 2))
    for start in [*starts, (widest, widest, (width - 1) / 2, (height - 1) / 2)]:
        camera = Camera(width, height, *start, baseline)
        while camera.fx < 3 * lenses[0].matrix[0, 0]:
            if _is_valid(rig := Rig(camera, lenses, rotations)):
                return rig
            camera = replace(camera, fx=camera.fx * 1.005, fy=camera.fy * 1.005)
    raise UserError(
        "no rectified view fits inside the raw images: the cameras look different ways, or the "
        "distortion is wrong; check the calibration"
    )


def _is_valid(rig: Rig) -> bool:
    """Whether a grid over the rectified image lands inside each raw one without folding back."""
    ends = np.array([rig.camera.width, rig.camera.height]) - 1
    steps = np.linspace(0, 1, 17)
    grid = np.stack(np.meshgrid(steps, steps), 2) * ends
    for eye in range(len(rig.lenses)):
        raw = rig.raw_pixels(grid.reshape(-1, 2), eye).reshape(grid.shape)
        across, down = np.diff(raw, axis=1)[1:], np.diff(raw, axis=0)[:, 1:]
        unfolded = across[..., 0] * down[..., 1] > across[..., 1] * down[..., 0]
        # OpenCV's own result overshoots by a pixel or so, which the repeated border covers.
        if not (((raw > -2) & (raw < ends + 2)).all() and unfolded.all()):
            return False
    return True
