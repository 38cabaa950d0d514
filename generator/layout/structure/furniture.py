"""Unlabelled furniture on and around the table. Each piece is too large or too thin to pass for an object."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ....geometry.arrays import Array
from ....geometry.shapes import Primitive
from ....geometry.transforms import axis_rotation
from ...preset import RoomSection
from ..convex import bounds, is_clear, join, moved, to_solids
from ..parts import Span, block, rod
from ..random_numbers import integer, one_of, uniform
from ..view import RigView
from .room import Fixture, RoomShell

_Furniture = tuple[list[Primitive], float, float]
"""Parts that stand on z = 0 with their back on y = 0, their half width in x and their depth in y."""


def _shelves(rng: Generator) -> _Furniture:
    half, depth, height = uniform(rng, 0.3, 0.9), uniform(rng, 0.2, 0.4), uniform(rng, 1.0, 2.1)
    board, levels = uniform(rng, 0.015, 0.04), integer(rng, 3, 5)
    sides = [block((x, x + board), (0, depth), (0, height)) for x in (-half, half - board)]
    tops = [height * (level + 1) / levels for level in range(levels)]
    boards = [block((board - half, half - board), (0, depth), (z - board, z)) for z in tops]
    return sides + boards, half, depth


def _cabinet(rng: Generator) -> _Furniture:
    half, depth = uniform(rng, 0.25, 0.7), uniform(rng, 0.3, 0.55)
    return [block((-half, half), (0, depth), (0, uniform(rng, 0.5, 1.9)))], half, depth


def _chair(rng: Generator) -> _Furniture:
    seat, back, leg = uniform(rng, 0.4, 0.5), uniform(rng, 0.85, 1.15), uniform(rng, 0.01, 0.022)
    legs = [
        rod((x, y, 0), (x, y, back if y < 0.1 else seat), leg) for x in (-0.19, 0.19) for y in (0.025, 0.39)
    ]
    rest = block((-0.22, 0.22), (0.03, 0.055), (back - uniform(rng, 0.08, 0.35), back + 0.01))
    return [*legs, block((-0.22, 0.22), (0, 0.42), (seat, seat + 0.03)), rest], 0.22, 0.42


def _pole(rng: Generator) -> _Furniture:
    radius = uniform(rng, 0.006, 0.04)
    return [rod((0, radius, 0), (0, radius, uniform(rng, 1.1, 2.2)), radius)], radius, 2 * radius


def _monitor(rng: Generator) -> _Furniture:
    half, foot = uniform(rng, 0.22, 0.34), uniform(rng, 0.06, 0.16)
    screen = block((-half, half), (0.07, 0.095), (foot, foot + 1.2 * half))
    stand = [
        block((-0.1, 0.1), (0, 0.16), (0, 0.008)),
        block((-0.025, 0.025), (0.045, 0.07), (0.008, foot + half)),
    ]
    return [screen, *stand], half, 0.16


def _divider(rng: Generator) -> _Furniture:
    half, thick = uniform(rng, 0.25, 0.7), uniform(rng, 0.008, 0.04)
    return [block((-half, half), (0, thick), (0, uniform(rng, 0.08, 0.55)))], half, thick


def _cable(rng: Generator) -> _Furniture:
    radius, heading, bend = uniform(rng, 0.0015, 0.005), uniform(rng, 0.7, 2.4), uniform(rng, -0.35, 0.35)
    path = [(0.0, 2 * radius, radius)]
    for _ in range(integer(rng, 4, 7)):
        step, (x, y, _) = uniform(rng, 0.05, 0.11), path[-1]
        path.append((x + step * math.cos(heading), y + step * math.sin(heading), radius))
        heading += bend + uniform(rng, -0.35, 0.35)
    return [rod(a, b, radius) for a, b in itertools.pairwise(path)], 0.05, 0.0


_PIECES: tuple[tuple[str, Callable[[Generator], _Furniture], str], ...] = (
    ("shelves", _shelves, "wall"),
    ("shelves", _shelves, "wall"),
    ("cabinet", _cabinet, "wall"),
    ("chair", _chair, "floor"),
    ("pole", _pole, "floor"),
    ("monitor", _monitor, "table"),
    ("divider", _divider, "table"),
    ("cable", _cable, "table"),
)


def sample_furniture(
    rng: Generator, room: RoomSection, view: RigView, shell: RoomShell, obstacles: Array
) -> list[Fixture]:
    """Pieces that keep clear of `obstacles`, the table and each other, and do not hide the target."""
    fixtures: list[Fixture] = []
    count = integer(rng, *room.furniture)
    if not count:
        return fixtures
    top = shell.table_z or 0.0
    obstacles = join(obstacles, to_solids([block(shell.x, shell.y, (shell.floor_z, top - 0.001))]))
    pieces = [piece for piece in _PIECES if piece[2] != "table" or shell.table_z is not None]
    for _ in range(count):
        name, design, location = one_of(rng, pieces)
        parts, half, depth = design(rng)
        x, y, z = (
            (shell.x, shell.y, top) if location == "table" else (shell.floor_x, shell.floor_y, shell.floor_z)
        )
        own = to_solids(parts)
        for _ in range(3):
            # Mostly on the side that the camera faces.
            facing = math.atan2(*view.camera_to_world[1::-1, 2]) + uniform(rng, -1.2, 1.2)
            if location == "floor":
                rotation, spot = _around(rng, shell, facing, max(half, depth))
            else:
                rotation, spot = _along_edge(rng, x, y, facing, half)
            translation = np.array([*spot, z])
            solids = moved(own, rotation, translation)
            (x0, y0, _), (x1, y1, _) = bounds(solids)
            inside = x[0] <= x0 and x1 <= x[1] and y[0] <= y0 and y1 <= y[1]
            if inside and is_clear(solids, obstacles, 0.0) and view.sees_past(solids):
                fixtures.append(Fixture(name, [part.moved(rotation, translation) for part in parts]))
                obstacles = join(obstacles, solids)
                break
    return fixtures


def _along_edge(rng: Generator, x: Span, y: Span, facing: float, half: float) -> tuple[Array, Span]:
    """A pose with its back to the edge of a rectangle that lies in the direction `facing`."""
    side = round(facing / (math.pi / 2)) % 4
    edges, ends = (x, y) if side % 2 == 0 else (y, x)
    across = edges[1] - 0.002 if side < 2 else edges[0] + 0.002
    along = uniform(rng, ends[0] + half, ends[1] - half)
    return axis_rotation(2, (side + 1) * math.pi / 2), (along, across) if side % 2 else (across, along)


def _around(rng: Generator, shell: RoomShell, facing: float, reach: float) -> tuple[Array, Span]:
    """A pose on the floor beyond the table's edge in the direction `facing`."""
    cos, sin = math.cos(facing), math.sin(facing)
    distance = shell.edge(facing) + reach + uniform(rng, 0.05, 0.7)
    return axis_rotation(2, facing + math.pi / 2 + uniform(rng, -0.8, 0.8)), (distance * cos, distance * sin)
