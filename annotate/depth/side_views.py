"""Top, front and side views of one box with its points, in which the box can be dragged."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ...geometry.arrays import Array
from ...geometry.raycast import Window, screen_window
from ...geometry.shapes import Box, PosedObject
from ...geometry.transforms import invert, transform_points
from ..objects.placing import Side, move_side, rotate_about
from .cloud import Cloud

_FIELD = 1.6  # the width of a view, in the box's longest sides
_MOST_PIXELS = 40_000


@dataclass(frozen=True, eq=False)
class SideView:
    """A square on the screen, `side` pixels wide from its corner `low` (2,), with y up.

    It looks along the box `obj`. `axes` (3, 3) has rightwards, upwards and towards the viewer as rows.
    """

    title: str
    obj: PosedObject
    axes: Array
    low: Array
    side: int

    @property
    def scale(self) -> float:
        """Pixels per metre."""
        return self.side / (_FIELD * float(self.obj.size.max()))

    def holds(self, position: Array) -> bool:
        return bool(((self.low <= position) & (position < self.low + self.side)).all())

    def project(self, points: Array) -> Array:
        """Points (..., 3) of the world to positions (..., 2) on the screen."""
        return (points - self.obj.translation) @ self.axes[:2].T * self.scale + self.low + self.side / 2

    def shown(self, points: Array) -> Array:
        """The indices of the points (n, 3) that are about as deep as the box, the farthest first."""
        depths = (points - self.obj.translation) @ self.axes[2]
        reach = np.abs(self.axes[2] @ self.obj.rotation) @ self.obj.size / 2
        behind = -0.004 if self.title == "Top" else 0.01 + 0.3 * reach  # from above, leave the table out
        indices = np.flatnonzero((depths > -reach - behind) & (depths < 1.3 * reach + 0.01))
        return indices[np.argsort(depths[indices])]

    def handles(self, obj: PosedObject) -> dict[Side, Array]:
        """The position of each of the four sides that it shows edge-on."""
        normals = {(axis, sign): sign * obj.rotation[:, axis] for axis in range(3) for sign in (-1, 1)}
        return {
            side: self.project(obj.translation + normal * obj.size[side[0]] / 2)
            for side, normal in normals.items()
            if abs(normal @ self.axes[2]) < 0.5
        }

    def dragged(self, start: Array, end: Array, reach: float) -> PosedObject:
        """The box after a drag. Within `reach` pixels a side moves; inside it slides; outside it rotates."""
        obj, middle = self.obj, self.low + self.side / 2
        shift = (end - start) @ self.axes[:2] / self.scale
        pressed = (start - middle) @ self.axes[:2] @ obj.rotation  # along the box's axes, in pixels
        beyond = np.abs(pressed) - obj.size * self.scale / 2
        beyond[np.abs(self.axes[2] @ obj.rotation).argmax()] = -np.inf
        axis = int(beyond.argmax())
        if beyond[axis] > reach:
            before, after = (math.atan2(*(position - middle)[::-1]) for position in (start, end))
            return rotate_about(obj, self.axes[2], after - before)
        if beyond[axis] < -min(reach, obj.size[axis] * self.scale / 4):
            return replace(obj, translation=obj.translation + shift)
        sign = 1 if pressed[axis] > 0 else -1
        return move_side(obj, (axis, sign), sign * float(shift @ obj.rotation[:, axis]))


def side_views(obj: PosedObject, world_to_camera: Array, lows: Array, side: int) -> list[SideView]:
    """The three views, at the corners `lows` (3, 2). The front is the side that faces the camera best."""
    axes = np.concatenate([obj.rotation.T, -obj.rotation.T])
    up = axes[axes[:, 2].argmax()]
    level = axes[np.abs(axes @ up) < 0.5]
    right = level[(level @ world_to_camera[0, :3]).argmax()]
    away = np.cross(up, right)
    rows = {"Top": (right, away, up), "Front": (right, up, -away), "Side": (away, up, right)}
    return [
        SideView(title, obj, np.array(view_axes), low, side)
        for (title, view_axes), low in zip(rows.items(), lows, strict=True)
    ]


def points_near(cloud: Cloud, colours: Array, world_to_camera: Array, obj: Box) -> tuple[Array, Array]:
    """The points (n, 3) in the world frame that the views of a box can show, and their colours (n, 3)."""
    cube = replace(obj, size=np.full(3, _FIELD * obj.size.max())).transformed(world_to_camera)
    x0, y0, x1, y1 = window = screen_window(cloud.camera, cube, Window(0, 0, *cloud.depth.shape[::-1]))
    if 0 in window.shape:
        return np.zeros((0, 3)), np.zeros((0, 3), np.uint8)
    step = math.ceil(math.sqrt(math.prod(window.shape) / _MOST_PIXELS))
    points = cloud.sampled(step, window).points()
    near = cube.contains(points)
    return transform_points(invert(world_to_camera), points[near]), colours[y0:y1:step, x0:x1:step][near]
