"""The unlabelled shell of a scene: a ground plane, or a table in a room with four walls and no ceiling."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ....geometry.shapes import Primitive
from ...preset import RoomSection
from ..parts import Span, block
from ..random_numbers import uniform
from ..view import RigView

_GROUND = (-7.0, 7.0)
_THICK = 0.1


class Fixture(NamedTuple):
    """A piece of structure of one material, with its parts in the world frame."""

    name: str
    parts: list[Primitive]


class RoomShell(NamedTuple):
    """The structure; the rectangle of z = 0 on which objects may stand; the floor's rectangle and height."""

    fixtures: list[Fixture]
    x: Span
    y: Span
    floor_x: Span
    floor_y: Span
    floor_z: float

    def deepest(self, view: RigView) -> float:
        """No point of the shell that either eye sees is deeper."""
        corners = np.array([(x, y, self.floor_z) for x in self.floor_x for y in self.floor_y])
        depth = float(((corners - view.eyes[0]) @ view.camera_to_world[:3, 2]).max())
        rise = float(view.corner_rays[..., 2].max())
        return depth if rise >= 0 else min(depth, (self.floor_z - float(view.eyes[:, 2].max())) / rise)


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
    near = np.vstack([view.eyes, (view.eyes[:, None] + view.corner_rays * view.nearest).reshape(-1, 3)])
    margin = view.camera.stereo_baseline / 2 + 0.05
    low, high = (near.min(axis=0) - margin).tolist(), (near.max(axis=0) + margin).tolist()
    u, v = (
        (min(span[0] - _gap(rng, room), low[axis]), max(span[1] + _gap(rng, room), high[axis]))
        for axis, span in enumerate((x, y))
    )
    # The walls are tall enough for the steepest ray at the depth of the room's farthest corner.
    depth = (np.array([(a, b) for a in u for b in v]) - view.eyes[:, None, :2]) @ view.camera_to_world[:2, 2]
    z = floor, high[2] + max(float(view.corner_rays[..., 2].max()), 0) * float(depth.max())
    wide_u, wide_v = (u[0] - _THICK, u[1] + _THICK), (v[0] - _THICK, v[1] + _THICK)
    fixtures = [
        Fixture("table", [block(x, y, (under, 0.0))]),
        Fixture("legs", legs),
        Fixture("floor", [block(wide_u, wide_v, (floor - _THICK, floor))]),
        *(Fixture("wall", [block((u[end], wide_u[end]), wide_v, z)]) for end in (0, 1)),
        *(Fixture("wall", [block(wide_u, (v[end], wide_v[end]), z)]) for end in (0, 1)),
    ]
    return RoomShell(fixtures, x, y, u, v, floor)


def _gap(rng: Generator, room: RoomSection) -> float:
    """Tables stand near a wall more often than far from it."""
    return room.walls[0] + (room.walls[1] - room.walls[0]) * rng.random() ** 2


def _about_target(rng: Generator, side: float, radius: float) -> Span:
    start = -side * uniform(rng, 0.3, 0.7)
    return min(start, -radius), max(start + side, radius)
