"""What a camera sees in a robot's cell and nobody wants picked: arms, grippers, people, chairs and rails.

Each is drawn on the +x side of the origin, facing it, and then rotated about z to anywhere.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ....geometry.arrays import Array
from ....geometry.shapes import Primitive
from ....geometry.transforms import axis_rotation
from ....geometry.vectors import Vector
from ...preset import RoomSection
from ..convex import bounds, is_clear, join, moved, to_solids
from ..parts import ball, bar, block, chain, rod, spindle, turned
from ..random_numbers import integer, log_uniform, uniform, weighted
from ..view import RigView
from ..view_and_room import SceneLayout
from .room import MOUNTED, Fixture

_ORIGIN = np.zeros(3)


def sample_distractors(rng: Generator, room: RoomSection, layout: SceneLayout) -> list[Fixture]:
    """Distractors that touch nothing but the floor and the walls, and do not hide the target."""
    fixtures: list[Fixture] = []
    if not room.distractors[1]:
        return fixtures
    view, shell = layout.view, layout.shell
    obstacles = join(view.keep_out(), layout.solids()[1])
    for _ in range(integer(rng, *room.distractors)):
        name = weighted(rng, room.distractor_kinds)
        for _ in range(3):
            # Mostly on the far side, where the camera sees it.
            angle = math.atan2(*view.camera_to_world[1::-1, 2]) + rng.normal(0, 1.1)
            if name == MOUNTED:
                parts, rotation, translation = _fingers(rng, view), view.camera_to_world[:3, :3], view.eyes[0]
            else:
                parts = _DESIGNS[name](
                    rng, view.subject.radius or view.field / 2, shell.edge(angle), shell.floor_z
                )
                rotation, translation = axis_rotation(2, angle), _ORIGIN
            solids = moved(to_solids(parts), rotation, translation)
            if (
                bounds(solids)[0][2] > shell.floor_z - 0.03
                and is_clear(solids, obstacles, 0.0)
                and view.sees_past(solids)
            ):
                fixtures.append(Fixture(name, [part.moved(rotation, translation) for part in parts]))
                obstacles = join(obstacles, solids)
                break
    return fixtures


def _tool(rng: Generator) -> tuple[list[Primitive], float]:
    """A gripper whose tip is the origin and whose flange is up the z axis, and the flange's height."""
    finger, palm, radius = uniform(rng, 0.04, 0.12), uniform(rng, 0.05, 0.1), uniform(rng, 0.03, 0.045)
    flange, style = finger + palm + 0.04, rng.random()
    parts = [turned((finger + palm, flange), radius)]
    if style < 0.25:
        parts += [
            turned((0, 0.02), uniform(rng, 0.012, 0.03), 0.008),
            turned((0.02, finger + palm), uniform(rng, 0.007, 0.018)),
        ]
    else:
        half, opening, wide = uniform(rng, 0.04, 0.1), uniform(rng, 0.01, 0.05), uniform(rng, 0.012, 0.03)
        parts.append(block((-half, half), (-0.8 * radius, 0.8 * radius), (finger, finger + palm)))
        knuckle, count = opening + uniform(rng, 0, 0.03) * (style < 0.7), 3 if style < 0.4 else 2
        jaw = [
            bar((opening, 0, 0), (knuckle, 0, finger / 2), wide, 0.01),
            bar((knuckle, 0, finger / 2), (0.6 * opening, 0, finger + 0.01), wide, 0.018),
        ]
        parts += [
            part.moved(axis_rotation(2, math.tau * i / count), _ORIGIN) for i in range(count) for part in jaw
        ]
    if rng.random() < 0.4:
        parts.append(block((-0.045, 0.045), (radius - 0.005, radius + 0.03), (flange - 0.05, flange - 0.02)))
    return parts, flange


def _held_tool(rng: Generator, radius: float) -> tuple[list[Primitive], Array, Array]:
    """A gripper over the work, its flange, and the unit vector from its tip to the flange."""
    tip = np.array(
        [uniform(rng, 0.1, 1.3) * radius, uniform(rng, -0.5, 0.5) * radius, uniform(rng, 0.06, 0.4)]
    )
    rotation = axis_rotation(1, abs(rng.normal(0, 0.7))) @ axis_rotation(2, uniform(rng, 0, math.tau))
    parts, flange = _tool(rng)
    return [part.moved(rotation, tip) for part in parts], tip + flange * rotation[:, 2], rotation[:, 2]


def _point(a: Array) -> Vector:
    return float(a[0]), float(a[1]), float(a[2])


def _gripper(rng: Generator, radius: float, edge: float, floor: float) -> list[Primitive]:
    """On a long, straight link, as on a gantry."""
    parts, flange, axis = _held_tool(rng, radius)
    thick = uniform(rng, 0.025, 0.05)
    a, b = _point(flange), _point(flange + 1.2 * axis)
    return [*parts, rod(a, b, thick) if rng.random() < 0.6 else bar(a, b, 2 * thick, 2 * thick)]


def _arm(rng: Generator, radius: float, edge: float, floor: float) -> list[Primitive]:
    """Links with round joints, on a pedestal beside the support."""
    parts, flange, axis = _held_tool(rng, radius)
    thick, wrist = uniform(rng, 0.04, 0.07), flange + uniform(rng, 0.06, 0.14) * axis
    x, y, z = edge + uniform(rng, 0.13, 0.3), uniform(rng, -0.15, 0.15), uniform(rng, 0.15, 0.4)
    shoulder = np.array([x, y, z])
    elbow = (shoulder + wrist) / 2 + (uniform(rng, 0, 0.2), 0, uniform(rng, 0.15, 0.4))
    joints, radii = (
        [_point(p) for p in (shoulder, elbow, wrist, flange)],
        [thick, 0.9 * thick, 0.7 * thick, 0.6 * thick],
    )
    parts += chain(joints, radii)[:-1]
    for (u, v, w), size in zip(joints[:3], radii, strict=False):
        offset = uniform(rng, 0, 1.2) * size
        parts.append(rod((u, v - size - offset, w), (u, v + 1.2 * size, w), size * uniform(rng, 1.0, 1.25)))
    base = max(z - 0.3, floor + 0.01)
    return [
        *parts,
        rod((x, y, base), (x, y, z), 1.3 * thick, thick),
        bar((x, y, floor), (x, y, base), 0.18, 0.18),
    ]


def _fingers(rng: Generator, view: RigView) -> list[Primitive]:
    """The jaws of the gripper that bears the camera, reaching into the image's edge. In the camera frame."""
    camera, near = view.camera, 1.03 * view.nearest
    length, wide, thick = uniform(rng, 0.02, 0.08), uniform(rng, 0.015, 0.04), uniform(rng, 0.01, 0.03)
    x, y = near * camera.width / 2 / camera.fx, near * camera.height / 2 / camera.fy
    side, opening, reach = 2 * integer(rng, 0, 1) - 1, uniform(rng, 0.2, 0.85) * x, uniform(rng, 0.3, 0.8) * y
    z = near, near + length
    jaws = [
        block((sign * opening, sign * (opening + wide)), (side * reach, side * (y + 0.1)), z)
        for sign in (-1, 1)
    ]
    return [*jaws, block((-opening, opening), (side * (y + 0.02), side * (y + 0.02 + thick)), z)]


def _body(rng: Generator, x: float, floor: float) -> tuple[list[Primitive], Vector]:
    """A standing or sitting person with the left arm hanging down, and the right shoulder."""
    top, half, deep = floor + uniform(rng, 1.0, 1.5), uniform(rng, 0.17, 0.23), uniform(rng, 0.1, 0.14)
    hips = top - 0.55
    parts = [
        turned((hips, top - 0.05), deep, oval=0.85 * half / deep),
        ball((0, 0, top - 0.14), 1, (1.1 * deep, half, 0.2)),
    ]
    parts += [turned((top, top + 0.12), 0.05), ball((-0.01, 0, top + 0.2), 1, (0.1, 0.08, 0.12))]
    for y in (-0.09, 0.09):
        step = uniform(rng, -0.08, 0.12)
        parts += chain(
            [(0, y, hips), (-0.03, y, (hips + floor) / 2), (step, 1.3 * y, floor + 0.06)],
            [0.09, 0.065, 0.045],
        )
        parts.append(ball((step - 0.06, 1.3 * y, floor + 0.04), 1, (0.13, 0.05, 0.04)))
    parts += chain(
        [(0, -half, top - 0.05), (0.03, -half - 0.06, top - 0.33), (-0.04, -half - 0.04, top - 0.65)],
        [0.055, 0.045, 0.03],
    )
    return [part.moved(np.eye(3), np.array([x, 0, 0])) for part in parts], (x, half, top - 0.05)


def _person(rng: Generator, radius: float, edge: float, floor: float) -> list[Primitive]:
    parts, (x, y, z) = _body(rng, edge + uniform(rng, 0.22, 0.9), floor)
    return parts + chain(
        [(x, y, z), (x, y + 0.06, z - 0.28), (x - 0.08, y + 0.03, z - 0.6)], [0.055, 0.045, 0.03]
    )


def _hand(rng: Generator, radius: float, edge: float, floor: float) -> list[Primitive]:
    """A person who reaches in, with the fingers spread or curled."""
    parts, shoulder = _body(rng, edge + uniform(rng, 0.22, 0.35), floor)
    curl, spread = uniform(rng, 0, 0.8), uniform(rng, 0, 0.2)
    hand = [spindle((0.02, 0, 0), (-0.11, 0, 0), 0.092, 0.036)]
    for i, length in enumerate((0.034, 0.042, 0.046, 0.042, 0.036)):
        y, angle = (0.02 * (i - 1.5), spread * (i - 1.5)) if i < 4 else (0.03, uniform(rng, 0.5, 1.1))
        path = [(-0.08 if i < 4 else -0.03, y, 0.0)]
        for bend in (curl, 2 * curl):
            (u, v, w), level = path[-1], length * math.cos(bend)
            path.append(
                (u - level * math.cos(angle), v + level * math.sin(angle), w - length * math.sin(bend))
            )
        hand += chain(path, [0.011, 0.01, 0.008])
    wrist = np.array(
        [uniform(rng, 0.4, 1.3) * radius + 0.05, uniform(rng, -0.1, 0.3), log_uniform(rng, 0.05, 0.35)]
    )
    rotation = (
        axis_rotation(2, rng.normal(0, 0.4))
        @ axis_rotation(1, -uniform(rng, 0, 0.6))
        @ axis_rotation(0, rng.normal(0, 0.6))
    )
    arm = chain(
        [_point(wrist), _point(wrist + 0.27 * rotation[:, 0]), shoulder],
        [0.026, uniform(rng, 0.04, 0.055), 0.055],
    )
    return parts + arm + [part.moved(rotation, wrist) for part in hand]


def _chair(rng: Generator, radius: float, edge: float, floor: float) -> list[Primitive]:
    """An office chair on five castors."""
    seat, back = uniform(rng, 0.42, 0.55), uniform(rng, 0.2, 0.35)
    parts = [turned((0.08, seat), 0.028), ball((0, 0, seat), 1, (0.27, 0.27, 0.06))]
    parts += [
        ball((0.26, 0, seat + 0.1 + back), 1, (0.05, 0.24, back)),
        bar((0.2, 0, seat), (0.29, 0, seat + 0.3), 0.07, 0.025),
    ]
    for i in range(5):
        x, y = 0.3 * math.cos(i * math.tau / 5), 0.3 * math.sin(i * math.tau / 5)
        parts += [bar((0, 0, 0.12), (x, y, 0.07), 0.04, 0.03), ball((x, y, 0.03), 0.03)]
    for y in (-0.27, 0.27) if rng.random() < 0.6 else ():
        parts += [
            rod((0.05, 0.8 * y, seat), (0.05, y, seat + 0.2), 0.015),
            spindle((-0.15, y, seat + 0.21), (0.17, y, seat + 0.21), 0.08, 0.04),
        ]
    spot = np.array([edge + uniform(rng, 0.35, 1.0), 0, floor])
    return _at(rng, parts, spot, 1.0)


def _at(rng: Generator, parts: list[Primitive], spot: Array, yaw_spread: float) -> list[Primitive]:
    rotation = axis_rotation(2, rng.normal(0, yaw_spread))
    return [part.moved(rotation, spot) for part in parts]


def _sofa(rng: Generator, radius: float, edge: float, floor: float) -> list[Primitive]:
    seats, width, height = integer(rng, 1, 3), uniform(rng, 0.5, 0.65), uniform(rng, 0.35, 0.45)
    half = seats * width / 2
    parts = [
        block((0, 0.75), (-half, half), (0, height)),
        block((0.6, 0.85), (-half, half), (0, height + 0.4)),
    ]
    for y in (-half + width * (i + 0.5) for i in range(seats)):
        parts += [
            ball((0.28, y, height), 1, (0.36, 0.58 * width, 0.09)),
            ball((0.6, y, height + 0.25), 1, (0.13, 0.56 * width, 0.28)),
        ]
    for y in (-half - 0.08, half + 0.08):
        parts += [
            block((0, 0.8), (y - 0.08, y + 0.08), (0, height + 0.15)),
            rod((0, y, height + 0.15), (0.8, y, height + 0.15), 0.1),
        ]
        if rng.random() < 0.5:
            parts.append(spindle((0.3, 0.6 * y, height), (0.5, 0.8 * y, height + 0.48), 0.45, 0.16))
    return _at(rng, parts, np.array([edge + uniform(rng, 0.2, 0.9), 0, floor]), 0.25)


def _rail(rng: Generator, radius: float, edge: float, floor: float) -> list[Primitive]:
    """A fence of profiles or tubes, some with a panel, a boom over the work or a hanging cable."""
    x, half, side = edge + log_uniform(rng, 0.04, 0.6), uniform(rng, 0.3, 0.9), uniform(rng, 0.02, 0.06)
    top, tubes = uniform(rng, 0.15, 1.1), rng.random() < 0.3
    lines = [((x, y, floor), (x, y, top)) for y in (-half, half)]
    lines += [
        ((x, -half, z), (x, half, z))
        for z in (top, *(uniform(rng, floor + side, top) for _ in range(integer(rng, 0, 3))))
    ]
    if rng.random() < 0.4:
        lines.append(((x, half, top), (x - uniform(rng, 0.3, 1.2), half, top)))
    parts = [rod(a, b, side / 2) if tubes else bar(a, b, side, side) for a, b in lines]
    if rng.random() < 0.3:
        parts.append(block((x, x + 0.005), (-half, half), (floor, top)))
    if rng.random() < 0.5:
        sag = uniform(rng, 0.1, 0.7) * (top - floor)
        parts += chain(
            [(x - 0.02, half * t, top - sag * (1 - t * t)) for t in (-1, -0.6, -0.2, 0.2, 0.6, 1)],
            uniform(rng, 0.003, 0.012),
        )
    return parts


_DESIGNS: dict[str, Callable[[Generator, float, float, float], list[Primitive]]] = {
    "arm": _arm,
    "gripper": _gripper,
    "hand": _hand,
    "person": _person,
    "chair": _chair,
    "sofa": _sofa,
    "rail": _rail,
}
"""Each is given the work's radius, the distance to the support's edge and the floor's height."""
