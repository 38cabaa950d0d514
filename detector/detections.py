"""All that the detector finds in one image, in the camera's frame and in the robot's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..dataset.sample import Sample
from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from ..geometry.shapes import PosedObject
from ..geometry.support import Support
from ..geometry.transforms import invert, transform_points


@dataclass(frozen=True, eq=False)
class Detections(Sample):
    """A `Sample` of the rectified left camera with the detected boxes. Lengths are metres.

    Args:
        frame: The `camera`, the `objects`, the `support`, and `world_to_camera` if a pose was given.
        depth: z (height, width), with NaN for no value.
        instances: Each pixel's object `id` (height, width), or 0. The paper's model gives None.
        left: For a pair, the rectified left image, which the boxes and masks fit.
    """

    @property
    def objects(self) -> tuple[PosedObject, ...]:
        """The boxes in the camera frame, best first."""
        return self.frame.objects

    @property
    def support(self) -> Support | None:
        """The plane that the objects stand on, in the camera frame."""
        return self.frame.support

    @property
    def world_objects(self) -> tuple[PosedObject, ...]:
        """The same boxes in the frame that the pose was given in, such as the robot's base."""
        return tuple(obj.transformed(self._camera_to_world()) for obj in self.objects)

    def world_pose(self, obj: PosedObject) -> tuple[Array, Array]:
        """The position (3,) and the quaternion (x, y, z, w) of one of `objects`, in that frame."""
        from scipy.spatial.transform import Rotation

        box = obj.transformed(self._camera_to_world())
        return box.translation, Rotation.from_matrix(box.rotation).as_quat(canonical=True)

    def mask(self, obj: PosedObject) -> Array:
        """The object's visible pixels, bool (height, width)."""
        if self.instances is None:
            raise UserError("the paper's model gives no masks; use the default one")
        return self.instances == obj.id

    def points(self, obj: PosedObject) -> Array:
        """The object's visible points (n, 3) in the camera frame."""
        assert self.depth is not None
        return points_of(self.depth, self.frame.camera, self.mask(obj))

    def world_points(self, obj: PosedObject) -> Array:
        """The same points in the frame that the pose was given in."""
        return transform_points(self._camera_to_world(), self.points(obj))

    def _camera_to_world(self) -> Array:
        if self.frame.world_to_camera is None:
            raise UserError("the camera's pose is not known; give `pose=`")
        return invert(self.frame.world_to_camera)


def points_of(depth: Array, camera: Camera, mask: Array) -> Array:
    """(n, 3): the points of those pixels of a mask that have depth."""
    rows, columns = np.nonzero(mask & np.isfinite(depth))
    return camera.rays(np.stack([columns, rows], 1)) * depth[rows, columns, None]
