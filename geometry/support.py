"""The plane that objects stand on. Needs only NumPy."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .arrays import Array
from .transforms import rigid


@dataclass(frozen=True, eq=False)
class Support:
    """A table, a shelf's board or a tote's floor, as a camera sees it.

    Args:
        normal: A unit vector (3,) in the camera frame that points up from the plane.
        distance: The camera's height over the plane, in metres.
    """

    normal: Array
    distance: float

    @staticmethod
    def of(world_to_camera: Array) -> Support:
        """The world's plane z = 0."""
        normal = np.asarray(world_to_camera[:3, 2], float)
        return Support(normal, float(-normal @ world_to_camera[:3, 3]))

    def world_to_camera(self) -> Array:
        """(4, 4) of a world whose z = 0 is the plane. Its origin is under the camera, and x is right."""
        axis = np.eye(3)[0 if abs(self.normal[0]) < 0.9 else 1]
        x = axis - self.normal * (axis @ self.normal)
        x /= np.linalg.norm(x)
        return rigid(
            np.column_stack([x, np.cross(self.normal, x), self.normal]), -self.distance * self.normal
        )

    def heights(self, points: Array) -> Array:
        """How far points (..., 3) in the camera frame lie above the plane."""
        return points @ self.normal + self.distance
