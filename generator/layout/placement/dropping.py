"""Moving one object at a time among fixed solids: lowering it, pushing it and letting it settle."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ....geometry.arrays import Array
from ..convex import bounds, join, moved, sweep
from ..objects.templates import Template
from ..structure.site import Area
from .settling import aligned_boxes, come_to_rest

_ORIGIN, _DOWN = np.zeros(3), (0.0, 0.0, -1.0)
_UNEVEN = 0.012
"""An object whose lowest point is this near to an area's height stands on the area itself."""


class PosedTemplate(NamedTuple):
    """A template in the world; `low` and `high` are the corners of its box along the world's axes."""

    template: Template
    rotation: Array
    translation: Array
    solids: Array
    low: Array
    high: Array

    def shifted(self, x: float, y: float, z: float) -> PosedTemplate:
        shift, solids = np.array([x, y, z]), self.solids.copy()
        solids[:, 5:14:4] += shift
        low, high = self.low + shift, self.high + shift
        return PosedTemplate(self.template, self.rotation, self.translation + shift, solids, low, high)


def posed(template: Template, rotation: Array, translation: Array = _ORIGIN) -> PosedTemplate:
    solids = moved(template.pieces, rotation, translation)
    low, high = bounds(solids)
    return PosedTemplate(template, rotation, translation, solids, np.array(low), np.array(high))


class AreaContents:
    """The objects that are `placed` in an area, and the `solids` of these and of everything else."""

    def __init__(self, area: Area, solids: Array) -> None:
        self.area, self.solids, self.boxes = area, solids, aligned_boxes(solids)
        self.placed: list[PosedTemplate] = []

    def settle(self, start: PosedTemplate | None) -> bool:
        """Let an object go, and keep it if it comes to rest in the area."""
        if start is None:
            return False
        template, area, rotation = start.template, self.area, start.rotation.copy()
        body, size = moved(template.pieces, np.eye(3), -template.centre), tuple(template.obj.size.tolist())
        centre = tuple((rotation @ template.centre + start.translation).tolist())
        rests, (x, y, z) = come_to_rest(
            body, size, rotation, centre, self.solids, self.boxes, area.z - _UNEVEN
        )
        if not (rests and area.x[0] < x < area.x[1] and area.y[0] < y < area.y[1]):
            return False
        pose = posed(template, rotation, (x, y, z) - rotation @ template.centre)
        if z > area.brim and pose.low[2] > area.z + _UNEVEN:
            return False
        self.placed.append(pose)
        self.solids = join(self.solids, pose.solids)
        self.boxes = np.concatenate([self.boxes, aligned_boxes(pose.solids)])
        return True

    def _near(self, low: Array, high: Array) -> Array:
        """Which solids have a box that meets this one."""
        return ((self.boxes[:, :3] < high + 1e-3) & (self.boxes[:, 3:] > low - 1e-3)).all(axis=1)

    def lowered(self, pose: PosedTemplate, x: float, y: float) -> PosedTemplate | None:
        """The pose over a point, or as near as the area allows, lowered until it touches."""
        x0, y0, z0 = (pose.low - pose.translation).tolist()
        x1, y1, z1 = (pose.high - pose.translation).tolist()
        area = self.area
        top = min(area.roof - z1 - 0.002, area.brim + 0.2 - z0)
        if x1 - x0 > area.x[1] - area.x[0] or y1 - y0 > area.y[1] - area.y[0] or top + z0 < area.z:
            return None
        x, y = min(max(x, area.x[0] - x0), area.x[1] - x1), min(max(y, area.y[0] - y0), area.y[1] - y1)
        pose, fall = pose.shifted(*((x, y, top) - pose.translation)), top + z0 - area.z + 3 * _UNEVEN
        below = self.solids[self._near(pose.low - (0, 0, fall), pose.high)]
        travelled = sweep(pose.solids, below, _DOWN, fall)[0]
        return pose.shifted(0, 0, -travelled) if 0 < travelled < fall else None

    def standing(self, pose: PosedTemplate, x: float, y: float) -> PosedTemplate | None:
        """As `lowered`, but only onto the area itself."""
        lowered = self.lowered(pose, x, y)
        return lowered if lowered and lowered.low[2] < self.area.z + _UNEVEN else None

    def pushed(
        self, pose: PosedTemplate, x: float, y: float, heading: float, run: float
    ) -> PosedTemplate | None:
        """Stood `run` metres short of a point and pushed along `heading` until it meets something."""
        cos, sin = math.cos(heading), math.sin(heading)
        start = self.standing(pose, x - run * cos, y - run * sin)
        if start is None:
            return None
        start, run = start.shifted(0, 0, 0.001), run + 0.1
        reach = np.array([run, run, 0.0])
        ahead = self.solids[self._near(start.low - reach, start.high + reach)]
        travelled = sweep(start.solids, ahead, (cos, sin, 0.0), run)[0]
        return start.shifted(travelled * cos, travelled * sin, 0) if travelled < run else None
