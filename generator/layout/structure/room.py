"""The unlabelled shell of a scene: a ground plane, or a table in a room with four walls and no ceiling."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ....geometry.arrays import Array
from ....geometry.shapes import Primitive
from ...preset import RoomSection
from ..convex import to_solids
from ..parts import Span, block
from ..random_numbers import uniform
from ..view import RigView

_GROUND = (-7.0, 7.0)
_THICK = 0.1
MOUNTED = "fingers"
"""The name of the fixture that moves with the camera."""


class Fixture(NamedTuple):
    """A piece of structure of one material, with its parts in the world frame."""

    name: str
    parts: list[Primitive]


def solids_of(fixtures: Iterable[Fixture]) -> Array:
    return to_solids(part for fixture in fixtures for part in fixture.parts)


class RoomShell(NamedTuple):
    """The structure; the support's rectangle; the floor's rectangle and height; a table top's height."""

    fixtures: list[Fixture]
    x: Span
    y: Span
    floor_x: Span
    floor_y: Span
    floor_z: float
    table_z: float | None = 0.0

    def deepest(self, view: RigView) -> float:
        """No point of the shell that either eye sees is deeper."""
        corners = np.array([(x, y, self.floor_z) for x in self.floor_x for y in self.floor_y])
        if view.camera_to_world[2, 2] > 0:
            corners[:, 2] = _wall_top(view, self.floor_x, self.floor_y)
        depth = float(((corners - view.eyes[0]) @ view.camera_to_world[:3, 2]).max())
        rise = float(view.corner_rays[..., 2].max())
        return depth if rise >= 0 else min(depth, (self.floor_z - float(view.eyes[:, 2].max())) / rise)

    def holds(self, view: RigView) -> bool:
        """Whether the rig and all that is too near to match are inside, and walls can close its view."""
        (x0, y0, z0), (x1, y1, _) = _near_bounds(view, 0.0)
        inside = (
            self.floor_x[0] < x0 and x1 < self.floor_x[1] and self.floor_y[0] < y0 and y1 < self.floor_y[1]
        )
        return inside and z0 > self.floor_z and float(view.corner_rays[..., 2].max()) <= 1

    def edge(self, angle: float) -> float:
        """How far the support's rectangle reaches from the origin in a direction."""
        cos, sin = math.cos(angle), math.sin(angle)
        to_x_edge = abs(self.x[1] if cos > 0 else self.x[0]) / (abs(cos) + 1e-9)
        to_y_edge = abs(self.y[1] if sin > 0 else self.y[0]) / (abs(sin) + 1e-9)
        return min(to_x_edge, to_y_edge)

    def closed_for(self, views: Iterable[RigView]) -> RoomShell:
        """With its walls, if it has any, so tall that none of the views sees over them."""
        others = [fixture for fixture in self.fixtures if fixture.name != "wall"]
        if len(others) == len(self.fixtures):
            return self
        top = max(_wall_top(view, self.floor_x, self.floor_y) for view in views)
        return self._replace(fixtures=others + _walls(self.floor_x, self.floor_y, (self.floor_z, top)))


def sample_shell(rng: Generator, room: RoomSection, view: RigView) -> RoomShell:
    if room.kind == "ground":
        ground = Fixture("ground", [block(_GROUND, _GROUND, (-_THICK, 0.0))])
        return RoomShell([ground], _GROUND, _GROUND, _GROUND, _GROUND, 0.0)
    x, y = (_about_target(rng, uniform(rng, *room.table), view.subject.radius) for _ in range(2))
    floor, under = -uniform(rng, 0.45, 0.95), -uniform(rng, 0.018, 0.05)
    leg, inset = uniform(rng, 0.03, 0.06), uniform(rng, 0.0, 0.04)
    legs = [
        block((u, u + leg), (v, v + leg), (floor, under))
        for u in (x[0] + inset, x[1] - inset - leg)
        for v in (y[0] + inset, y[1] - inset - leg)
    ]
    table = [Fixture("table", [block(x, y, (under, 0.0))]), Fixture("legs", legs)]
    return enclose(rng, room, view, table, x, y, floor)


def enclose(
    rng: Generator, room: RoomSection, view: RigView, fixtures: list[Fixture], x: Span, y: Span, floor: float
) -> RoomShell:
    """A floor and walls round the rig and round fixtures that cover the rectangle `x`, `y`."""
    low, high = _near_bounds(view, _margin(view))
    u, v = (
        (min(span[0] - _gap(rng, room), low[axis]), max(span[1] + _gap(rng, room), high[axis]))
        for axis, span in enumerate((x, y))
    )
    ground = Fixture("floor", [block(_outer(u), _outer(v), (floor - _THICK, floor))])
    return RoomShell([*fixtures, ground, *_walls(u, v, (floor, _wall_top(view, u, v)))], x, y, u, v, floor)


def _margin(view: RigView) -> float:
    return view.camera.stereo_baseline / 2 + 0.05


def _near_bounds(view: RigView, margin: float) -> tuple[list[float], list[float]]:
    """The corners of the box that holds the eyes and all that is too near to match, with a margin."""
    near = np.vstack([view.eyes, (view.eyes[:, None] + view.corner_rays * view.nearest).reshape(-1, 3)])
    return (near.min(axis=0) - margin).tolist(), (near.max(axis=0) + margin).tolist()


def _wall_top(view: RigView, x: Span, y: Span) -> float:
    """The height of the steepest ray at the depth of the room's farthest corner."""
    corners, forward = np.array([(a, b) for a in x for b in y]), view.camera_to_world[:3, 2]
    depth = float(((corners - view.eyes[:, None, :2]) @ forward[:2]).max())
    rise = max(float(view.corner_rays[..., 2].max()), 0)
    # A camera that looks up sees the top of a wall deeper than its foot.
    return _near_bounds(view, _margin(view))[1][2] + rise * depth / (
        1 - min(rise, 1) * max(float(forward[2]), 0)
    )


def _outer(span: Span) -> Span:
    return span[0] - _THICK, span[1] + _THICK


def _walls(x: Span, y: Span, z: Span) -> list[Fixture]:
    wide_x, wide_y = _outer(x), _outer(y)
    walls = [block((x[end], wide_x[end]), wide_y, z) for end in (0, 1)]
    walls += [block(wide_x, (y[end], wide_y[end]), z) for end in (0, 1)]
    return [Fixture("wall", [wall]) for wall in walls]


def _gap(rng: Generator, room: RoomSection) -> float:
    """Tables stand near a wall more often than far from it."""
    return room.walls[0] + (room.walls[1] - room.walls[0]) * rng.random() ** 2


def _about_target(rng: Generator, side: float, radius: float) -> Span:
    start = -side * uniform(rng, 0.3, 0.7)
    return min(start, -radius), max(start + side, radius)
