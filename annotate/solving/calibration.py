"""What every calibration solver returns, and the checks that they share. Needs only NumPy."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ...dataset.frame import Frame
from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.errors import UserError
from ...geometry.transforms import invert
from .fitting import PoseFit

CameraOrSize = Camera | tuple[int, int]
"""Known intrinsics, so that only the pose is solved; or (width, height), to solve the focal length too."""

FOCAL_GUESSES = np.linspace(math.log(0.12), math.log(25), 40)
"""Logarithms of focal lengths, in long image sides, from a 150 degree field of view to a 2 degree one."""

Z95 = 1.96
_WEAK_FOCAL, _USELESS_FOCAL = math.log(1.1), math.log(1.35)
_WEAK_TILT, _USELESS_TILT = math.radians(3), math.radians(10)
_POOR_FIT, _NO_FIT = 0.003, 0.012  # RMS error in long image sides


@dataclass(frozen=True, eq=False)
class Calibration:
    """A camera above the table z = 0, in metres.

    `error` is the RMS distance in pixels between the clicks and the solution. `focal_interval` (95 %,
    pixels) covers click noise only, and is None where the focal length was not solved from clicks.
    `notes` are advice on a set-up that is usable but weak. Without `to_scale` the unit of length is unknown.
    """

    camera: Camera
    world_to_camera: Array
    error: float = 0.0
    focal_interval: tuple[float, float] | None = None
    notes: tuple[str, ...] = ()
    to_scale: bool = True

    @property
    def height(self) -> float:
        """Of the camera above the table."""
        return float(invert(self.world_to_camera)[2, 3])

    def frame(self) -> Frame:
        """A frame with no objects yet; its `calibration` key records the quality of the solution."""
        quality: dict[str, object] = {"error": round(self.error, 4)}
        if self.focal_interval:
            quality["focal_interval"] = [round(end, 2) for end in self.focal_interval]
        if not self.to_scale:
            quality["to_scale"] = False
        if self.notes:
            quality["notes"] = list(self.notes)
        return Frame(self.camera, world_to_camera=self.world_to_camera, extra={"calibration": quality})

    def summary(self) -> str:
        """One line for people."""
        spread = " (95 %: {:.0f} to {:.0f})".format(*self.focal_interval) if self.focal_interval else ""
        return (
            f"focal length {self.camera.fx:.0f} px{spread}, camera {self.height:.3f} m above the table, "
            f"error {self.error:.2f} px"
        )


def unit_camera(view: CameraOrSize) -> Camera:
    """The known camera, or a centred one with a focal length of one long side, for the solver to scale."""
    if isinstance(view, Camera):
        return view
    width, height = view
    return Camera(width, height, float(max(view)), float(max(view)), (width - 1) / 2, (height - 1) / 2)


def checked_pixels(values: object, shape: tuple[int, ...], camera: Camera, what: str) -> Array:
    """Clicks as an array of `shape` (-1 for any count). They may lie a little outside the image."""
    try:
        pixels = np.array(values, dtype=float)
    except (TypeError, ValueError):
        pixels = np.zeros(0)
    if pixels.ndim != len(shape) or any(n not in (m, -1) for m, n in zip(pixels.shape, shape, strict=True)):
        raise UserError(f"{what} must be an array of {' x '.join(map(str, shape)).replace('-1', 'n')} pixels")
    size = np.array([camera.width, camera.height])
    if not (np.abs(pixels - size / 2) <= 1.5 * size).all():
        raise UserError(f"{what} must lie in or near the {camera.width} x {camera.height} photo")
    return pixels


def fit_notes(error: float, camera: Camera, hint: str) -> tuple[str, ...]:
    """Refuse clicks that no camera explains, and remark on those that the best one explains poorly."""
    if not error <= max(_NO_FIT * max(camera.width, camera.height), 4):
        raise UserError(f"no camera fits these points (the best is {error:.0f} px off); {hint}")
    if error > max(_POOR_FIT * max(camera.width, camera.height), 2):
        return (f"the points are {error:.1f} px off; {hint}",)
    return ()


def focal_interval(focal: float, deviation: float, hint: str) -> tuple[tuple[float, float], tuple[str, ...]]:
    """The 95 % interval of a focal length, given the standard deviation of its logarithm, and notes."""
    spread = min(Z95 * deviation, 10)
    note = f"the focal length is uncertain by {100 * math.expm1(spread):.0f} %; {hint}"
    return (focal * math.exp(-spread), focal * math.exp(spread)), (note,) if spread > _WEAK_FOCAL else ()


def judge_focal(solved: PoseFit, focal: float, hint: str) -> tuple[tuple[float, float], tuple[str, ...]]:
    """`focal_interval` of a fit whose first value is a log focal length; or a refusal."""
    deviation = solved.deviations()[3]
    if not (Z95 * deviation < _USELESS_FOCAL and FOCAL_GUESSES[0] < solved.values[0] < FOCAL_GUESSES[-1]):
        raise UserError(f"these points do not fix the focal length; {hint}")
    return focal_interval(focal, deviation, hint)


def judge_tilt(solved: PoseFit, hint: str) -> tuple[str, ...]:
    """Notes on how well a fit fixes the camera's direction; or a refusal."""
    spread = Z95 * solved.deviations()[:3].max()
    if not spread < _USELESS_TILT:
        raise UserError(f"these points do not fix the tilt of the table; {hint}")
    note = f"the tilt of the table is uncertain by {math.degrees(spread):.0f} degrees; {hint}"
    return (note,) if spread > _WEAK_TILT else ()
