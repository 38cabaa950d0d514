"""What a robot knows beside its images: the camera's pose, its workspace and what to ignore."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..dataset.images import read_deep_image
from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.checks import STORED_SLACK, check_rotations, finite_array
from ..geometry.errors import UserError
from ..geometry.transforms import invert, nearest_rotation, rigid

Pose = ArrayLike | tuple[ArrayLike, ArrayLike]
"""A camera in a robot's base frame: a matrix (4, 4), or a position (3,) and a quaternion (x, y, z, w)."""


@dataclass(frozen=True, eq=False)
class Hints:
    """Checked by `of`. Without `use_pose`, a frame's own pose does not say where up is."""

    world_to_camera: Array | None = None
    workspace: Array | None = None
    ignore: Array | None = None
    use_pose: bool = True

    @staticmethod
    def of(
        pose: Pose | None,
        workspace: ArrayLike | None,
        ignore: Array | Path | str | None,
        use_pose: bool = True,
    ) -> Hints:
        if pose is not None and not use_pose:
            raise UserError("`use_pose=False` would leave `pose=` unused; give one of them")
        corners = None if workspace is None else finite_array(workspace, "workspace", 6).reshape(2, 3)
        if corners is not None and (corners[0] >= corners[1]).any():
            raise UserError("`workspace=` must be the lowest x, y and z and then the highest, in metres")
        if isinstance(ignore, Path | str):
            ignore = np.atleast_3d(read_deep_image(ignore)).any(axis=2)
        return Hints(None if pose is None else invert(_camera_to_world(pose)), corners, ignore, use_pose)


NO_HINTS = Hints()


class Prompt(NamedTuple):
    """The pixels (height, width) of an object's mask, of its 2D box, or one pixel on it. Some have depth."""

    kind: Literal["mask", "box", "pixel"]
    region: Array


def _camera_to_world(pose: Any) -> Array:
    if isinstance(pose, Sequence) and len(pose) == 2:
        pose = [*finite_array(pose[0], "position", 3), *finite_array(pose[1], "quaternion", 4)]
    numbers = finite_array(pose, "pose").ravel()
    if len(numbers) == 7:
        if abs(np.linalg.norm(numbers[3:]) - 1) > 0.01:
            raise UserError("the quaternion in `pose=` has no length of 1; give x, y, z, then qx, qy, qz, qw")
        from scipy.spatial.transform import Rotation

        return rigid(Rotation.from_quat(numbers[3:]).as_matrix(), numbers[:3])
    if len(numbers) not in (12, 16) or not np.allclose(numbers[12:], (0, 0, 0, 1)[: len(numbers) - 12]):
        raise UserError("`pose=` must be a 4 x 4 matrix that ends in 0, 0, 0, 1, or x, y, z, qx, qy, qz, qw")
    matrix = numbers[:12].reshape(3, 4)
    check_rotations(matrix[:, :3], "pose", STORED_SLACK)
    return rigid(nearest_rotation(matrix[:, :3]), matrix[:, 3])


def pixel_mask(mask: ArrayLike, camera: Camera, name: str) -> Array:
    """Bool (height, width): the pixels that are not zero."""
    values = np.squeeze(np.asarray(mask))
    if values.shape != (camera.height, camera.width):
        raise UserError(f"`{name}=` has the shape {values.shape}; it must be {camera.height, camera.width}")
    if values.dtype.kind == "f" and not np.isin(values, (0, 1)).all():
        raise UserError(f"`{name}=` holds logits or probabilities; compare them with a threshold first")
    return values != 0


def rectangle_mask(corners: Array, camera: Camera) -> Array:
    """Bool (height, width): the pixels from the first (x, y) of `corners` to the last."""
    (x0, y0), (x1, y1) = np.rint(corners.reshape(-1, 2)[[0, -1]])
    x, y = np.arange(camera.width), np.arange(camera.height)[:, None]
    return (x >= x0) & (x <= x1) & (y >= y0) & (y <= y1)
