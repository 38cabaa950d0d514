"""Unlabelled containers: totes, crates, tubs, cartons and bags, with their neighbours and their support."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ....geometry.arrays import Array
from ....geometry.shapes import Primitive
from ....geometry.transforms import axis_rotation
from ...preset import ToteSection
from ..parts import bar, block, loft, turned
from ..random_numbers import integer, log_uniform, uniform, weighted
from ..view import Subject
from .room import Fixture
from .site import Area, Site
from .supports import sample_support

_FLOOR = 0.006
"""The thickness of a container's floor, whose upper side is z = 0."""


class _Inside(NamedTuple):
    """Half the length and half the width at the rim, the height, and how far the walls lean out."""

    x: float
    y: float
    height: float
    flare: float


_Container = tuple[list[Primitive], float, float]
"""The parts, and the half sides of the area for objects."""


def sample_tote(rng: Generator, tote: ToteSection) -> Site:
    kind, inside = weighted(rng, tote.kinds), _sample_inside(rng, tote)
    parts, x, y = _CONTAINERS[kind](rng, inside)
    fixtures, areas, reach = [Fixture(kind, parts)], [_area(0, 0, x, y, inside.height)], _reach(parts)
    low, high = -reach, reach.copy()
    for side in rng.permutation(4)[: integer(rng, *tote.neighbours)].tolist():
        if rng.random() < 0.4:
            kind, other = weighted(rng, tote.kinds), _sample_inside(rng, tote)
            parts, x, y = _CONTAINERS[kind](rng, other)
        own, axis, shift = _reach(parts), side % 2, np.zeros(3)
        # Beyond all the earlier ones on this side, so that two never meet at a corner.
        gap = own[axis] + log_uniform(rng, 0.002, 0.12)
        shift[axis] = high[axis] + gap if side < 2 else low[axis] - gap
        fixtures.append(
            Fixture(kind, [replace(part, translation=part.translation + shift) for part in parts])
        )
        areas.append(_area(shift[0], shift[1], x, y, inside.height))
        low, high = np.minimum(low, shift[:2] - own), np.maximum(high, shift[:2] + own)
    (x0, y0), (x1, y1) = low.tolist(), high.tolist()
    support = sample_support(rng, weighted(rng, tote.supports), (x0, x1), (y0, y1), -_FLOOR)
    subject = Subject(math.hypot(inside.x, inside.y), 0.5 * inside.height, (1.45, 2.7))
    return support._replace(fixtures=fixtures + support.fixtures, areas=areas, subject=subject)


def _sample_inside(rng: Generator, tote: ToteSection) -> _Inside:
    """As far as the preset allows, the length is the longest side."""
    length = uniform(rng, *tote.length)
    width = uniform(rng, *np.clip((0.55 * length, 0.95 * length), *tote.width).tolist())
    height = uniform(rng, *np.clip((0.2 * width, 0.95 * width), *tote.height).tolist())
    flare = height * math.tan(math.radians(uniform(rng, *tote.slope)))
    return _Inside(length / 2, width / 2, height, min(flare, 0.25 * min(length, width)))


def _area(u: float, v: float, x: float, y: float, height: float) -> Area:
    return Area((u - x, u + x), (v - y, v + y), 0.0, max(height + 0.04, 0.18), walled=True)


def _reach(parts: list[Primitive]) -> Array:
    """Half the sides (2,) of the rectangle about the origin that holds the parts."""
    rotations, sizes, centres = (
        np.array(a) for a in zip(*((p.rotation, p.size, p.translation) for p in parts), strict=True)
    )
    return (np.abs(centres) + (np.abs(rotations) @ sizes[..., None])[..., 0] / 2).max(axis=0)[:2]


def _rings(inside: _Inside, profile: list[tuple[float, float]], radius: float, corner_points: int) -> Array:
    """Rounded rectangles (m, 4 * corner_points, 3), anticlockwise, at each (outset, z) of the profile."""
    quadrants = np.repeat(np.arange(4), corner_points)
    angles = (quadrants + np.tile(np.linspace(0, 1, corner_points), 4)) * math.pi / 2
    signs = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])[quadrants]
    outline = signs * (inside.x - radius, inside.y - radius) + radius * np.stack(
        [np.cos(angles), np.sin(angles)], 1
    )
    return np.array([np.column_stack([outline + signs * out, np.full(len(signs), z)]) for out, z in profile])


def _on_plate(
    plate: Primitive, x: tuple[float, float], y: tuple[float, float], depth: float = 0
) -> Primitive:
    """A part of a plate, by fractions of its sides from its middle, `depth` thicker on its inner side."""
    width, height, thick = plate.size.tolist()
    piece = block(
        (x[0] * width, x[1] * width), (y[0] * height, y[1] * height), (-thick / 2 - depth, thick / 2)
    )
    return piece.moved(plate.rotation, plate.translation)


def _pierced(plate: Primitive, holes: int, width: float, y: tuple[float, float]) -> list[Primitive]:
    """A plate with a row of holes that take up the fraction `width` of it."""
    edges = [
        -0.5,
        *(-0.5 + (i + 0.5 + side * width / 2) / holes for i in range(holes) for side in (-1, 1)),
        0.5,
    ]
    slats = [_on_plate(plate, (a, b), y) for a, b in zip(edges[::2], edges[1::2], strict=True)]
    return [*slats, _on_plate(plate, (-0.5, 0.5), (-0.5, y[0])), _on_plate(plate, (-0.5, 0.5), (y[1], 0.5))]


def _rim(rng: Generator, height: float) -> list[tuple[float, float]]:
    """The profile of a flange, and mostly of a skirt that hangs from it."""
    flange = log_uniform(rng, 0.006, 0.035)
    return [(flange, height), (flange, height - uniform(rng, 0.1, 0.25) * min(height, 0.15))][
        : integer(rng, 1, 2)
    ]


def _tote(rng: Generator, inside: _Inside, slotted: bool = False) -> _Container:
    """Moulded plastic: rounded corners, a fillet, a stacking ledge, ribs, handles and an embossed floor."""
    height, flare, least = inside.height, inside.flare, min(inside.x, inside.y)
    fillet, ledge = min(log_uniform(rng, 0.004, 0.05), 0.3 * height, 0.25 * least), uniform(rng, 0.55, 0.8)
    step = uniform(rng, 0, 0.6) * flare * (rng.random() < 0.4)
    waist = -(flare - step) * (1 - ledge)
    profile = [(-flare - fillet, 0.0), (-flare, fillet), (waist - step, ledge * height)]
    profile += [(waist, ledge * height + 0.3 * min(step, 0.1 * height))] if step > 0.002 else []
    points, upper_band = integer(rng, 2, 3), len(profile) - 1
    rings = _rings(
        inside, [*profile, (0.0, height), *_rim(rng, height)], uniform(rng, 0.04, 0.25) * least, points
    )
    bands = loft(rings, uniform(rng, 0.003, 0.005))
    x, y = inside.x - flare - fillet, inside.y - flare - fillet
    parts, depth = [block((-x, x), (-y, y), (-_FLOOR, 0)), *_embossing(rng, x, y)], 0.0
    # The straight plates of a band are the sides (0) and the ends (1) in turn.
    for pair in range(2):
        ribs, rib_depth = (
            integer(rng, 1, 7) * (rng.random() < 0.45),
            min(log_uniform(rng, 0.003, 0.03), 0.15 * least),
        )
        rib_width, handle = log_uniform(rng, 0.08, 0.6), pair == 1 and rng.random() < 0.5
        pitch, opening = uniform(rng, 0.03, 0.07), uniform(rng, 0.4, 0.75)
        for index in ((pair + 1) * points - 1, (pair + 3) * points - 1):
            wall, upper = bands[1][index], bands[upper_band][index]
            if slotted:
                parts += _pierced(wall, math.ceil(wall.size[0] / pitch), opening, (-0.35, 0.4))
                bands[1][index] = parts.pop()
            elif ribs:
                middles, half = [(i + 0.5) / ribs - 0.5 for i in range(ribs)], rib_width / ribs / 2
                parts += [_on_plate(wall, (u - half, u + half), (-0.5, 0.5), rib_depth) for u in middles]
                depth = max(depth, rib_depth)
            if handle:
                parts += _pierced(upper, 1, min(0.1 / upper.size[0], 0.6), (-0.35, 0.2))
                bands[upper_band][index] = parts.pop()
    parts += [plate for band in bands for plate in band]
    return parts, inside.x - 0.7 * flare - 0.5 * depth - 0.002, inside.y - 0.7 * flare - 0.5 * depth - 0.002


def _embossing(rng: Generator, x: float, y: float) -> list[Primitive]:
    """Nothing, low ridges or a raised panel."""
    z, style = (0.0, log_uniform(rng, 0.001, 0.004)), rng.random()
    if style < 0.2:
        count, half = integer(rng, 2, 7), uniform(rng, 0.003, 0.015)
        middles = [x * ((2 * i + 1) / count - 1) for i in range(count)]
        return [block((u - half, u + half), (-0.85 * y, 0.85 * y), z) for u in middles]
    if style < 0.35:
        inset = uniform(rng, 0.1, 0.4) * min(x, y)
        return [block((inset - x, x - inset), (inset - y, y - inset), z)]
    return []


def _crate(rng: Generator, inside: _Inside) -> _Container:
    return _tote(rng, inside, slotted=True)


def _ovals(inside: _Inside, profile: list[tuple[float, float]], count: int, squareness: float) -> Array:
    """As `_rings`, of superellipses: 1 is an ellipse, and towards 0 a rectangle."""
    angles = (np.arange(count) + 0.5) * math.tau / count
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    outline = np.sign(circle) * np.abs(circle) ** squareness
    return np.array(
        [
            np.column_stack([outline * (inside.x + out, inside.y + out), np.full(count, z)])
            for out, z in profile
        ]
    )


def _tub(rng: Generator, inside: _Inside) -> _Container:
    """A round or oval basin."""
    height, flare = inside.height, inside.flare
    fillet = uniform(rng, 0.05, 0.35) * min(height, inside.y)
    profile = [(-flare - fillet, 0.0), (-flare - 0.3 * fillet, 0.3 * fillet), (-flare, fillet), (0.0, height)]
    bands = loft(_ovals(inside, profile + _rim(rng, height)[:1], 20, 1.0), 0.004)
    x, y = inside.x - flare - fillet, inside.y - flare - fillet
    parts = [turned((-_FLOOR, 0), x, oval=y / x), *(plate for band in bands for plate in band)]
    return parts, 0.78 * (inside.x - flare / 2), 0.78 * (inside.y - flare / 2)


def _carton(rng: Generator, inside: _Inside) -> _Container:
    """Upright cardboard walls. Most have flaps, which stand up, stick out or hang down."""
    x, y, height, thick = inside.x, inside.y, inside.height, uniform(rng, 0.003, 0.006)
    parts, flaps = [block((-x, x), (-y, y), (-_FLOOR, 0))], rng.random() < 0.7
    for side in range(4):
        out, half, yaw = (x, y)[side % 2], (y, x)[side % 2], axis_rotation(2, side * math.pi / 2)
        parts.append(
            block((out, out + thick), (-half - thick, half), (-_FLOOR, height)).moved(yaw, np.zeros(3))
        )
        if flaps and rng.random() < 0.9:
            flap = block((-thick, 0), (0.004 - half, half - 0.004), (0, min(x, y)))
            widest = math.acos(max(-0.95, -0.95 * height / min(x, y)))
            hinge = axis_rotation(1, uniform(rng, 0.1, widest))
            parts.append(flap.moved(yaw @ hinge, yaw @ (out + thick, 0, height)))
    return parts, x - 0.001, y - 0.001


def _bag(rng: Generator, inside: _Inside) -> _Container:
    """Crumpled walls with a ragged edge, and two handles that droop outwards."""
    height, count, crumple = inside.height, 14, uniform(rng, 0.03, 0.1) * min(inside.x, inside.y)
    outsets = (
        -0.2 * inside.y,
        0.0,
        0.0,
        uniform(rng, -0.1, 0.1) * inside.y,
        uniform(rng, -0.1, 0.25) * inside.y,
    )
    profile = list(zip(outsets, (0.0, 0.2 * height, 0.5 * height, 0.8 * height, height), strict=True))
    rings = _ovals(inside, profile, count, uniform(rng, 0.45, 0.9))
    rings[1:, :, :2] += rng.normal(0, crumple, (len(rings) - 1, count, 2))
    sag = 1 + uniform(rng, 0, 0.4) * np.sin(
        np.arange(count) * math.tau / count * integer(rng, 1, 2) + uniform(rng, 0, 7)
    )
    rings[..., 2] *= sag * rng.normal(1, 0.04, rings.shape[:2])
    parts = [plate for band in loft(rings, 0.002) for plate in band]
    for first in (2, 9):
        a, b = rings[-1, first], rings[-1, first + 2]
        out = (a + b) * (1, 1, 0) / np.linalg.norm((a + b)[:2]) * uniform(rng, 0.02, 0.08) + (
            0,
            0,
            uniform(rng, -0.3, 0.4) * height,
        )
        path = [a, 0.8 * a + 0.2 * b + out, 0.2 * a + 0.8 * b + out, b]
        parts += [bar(tuple(path[i]), tuple(path[i + 1]), 0.025, 0.003) for i in range(3)]
    x, y = inside.x - 0.2 * inside.y, 0.8 * inside.y
    return [block((-x, x), (-y, y), (-_FLOOR, 0)), *parts], 0.82 * inside.x, 0.82 * inside.y


_CONTAINERS = {"tote": _tote, "crate": _crate, "tub": _tub, "carton": _carton, "bag": _bag}
