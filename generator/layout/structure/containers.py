"""Designs of unlabelled containers: totes, crates, tubs, cartons and bags."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ....geometry.arrays import Array
from ....geometry.shapes import Primitive
from ....geometry.transforms import axis_rotation
from ..parts import Span, bar, block, loft, turned
from ..random_numbers import integer, log_uniform, uniform

FLOOR = 0.006
"""The thickness of a container's floor, whose upper side is z = 0."""


class Inside(NamedTuple):
    """Half the length and half the width at the rim, the height, and how far the walls lean out."""

    x: float
    y: float
    height: float
    flare: float


_ALL = (-0.5, 0.5)
_Profile = list[tuple[float, float]]
"""For each ring of a wall, how far it lies outside the rim, and its height."""
_Container = tuple[list[Primitive], float, float]
"""The parts, and the half sides of the area for objects."""


def _rings(inside: Inside, profile: _Profile, radius: float, corner_points: int) -> Array:
    """Rounded rectangles (m, 4 * corner_points, 3), anticlockwise, along a profile."""
    quadrants = np.repeat(np.arange(4), corner_points)
    angles = (quadrants + np.tile(np.linspace(0, 1, corner_points), 4)) * math.pi / 2
    signs = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])[quadrants]
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    outline = signs * (inside.x - radius, inside.y - radius) + radius * circle
    return np.array([np.insert(outline + signs * out, 2, z, axis=1) for out, z in profile])


def _ovals(inside: Inside, profile: _Profile, count: int, exponent: float) -> Array:
    """As `_rings`, of superellipses: an exponent of 1 gives an ellipse, and one near 0 a rectangle."""
    angles = (np.arange(count) + 0.5) * math.tau / count
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    outline = np.sign(circle) * np.abs(circle) ** exponent
    return np.array(
        [np.insert(outline * (inside.x + out, inside.y + out), 2, z, axis=1) for out, z in profile]
    )


def _on_plate(plate: Primitive, x: Span, y: Span, depth: float = 0) -> Primitive:
    """A part of a plate, by fractions of its sides from its middle, `depth` thicker on its inner side."""
    width, height, thick = plate.size.tolist()
    x, y = (x[0] * width, x[1] * width), (y[0] * height, y[1] * height)
    return block(x, y, (-thick / 2 - depth, thick / 2)).moved(plate.rotation, plate.translation)


def _stripes(count: int, width: float) -> list[Span]:
    """Evenly spaced spans that take up the fraction `width` of `_ALL`."""
    return [((i + 0.5 - width / 2) / count - 0.5, (i + 0.5 + width / 2) / count - 0.5) for i in range(count)]


def _pierced(plate: Primitive, holes: list[Span], y: Span) -> list[Primitive]:
    """What is left of a plate with a row of holes."""
    starts, ends = [-0.5, *(end for _, end in holes)], [*(start for start, _ in holes), 0.5]
    slats = [_on_plate(plate, x, y) for x in zip(starts, ends, strict=True)]
    return [*slats, _on_plate(plate, _ALL, (-0.5, y[0])), _on_plate(plate, _ALL, (y[1], 0.5))]


def _tote_profile(rng: Generator, inside: Inside, fillet: float) -> tuple[_Profile, int]:
    """From the floor over the rim, and the number of the band under the rim. Band 1 is the main wall."""
    height, flare, ledge = inside.height, inside.flare, uniform(rng, 0.55, 0.8)
    step = uniform(rng, 0, 0.6) * flare if rng.random() < 0.4 else 0.0
    waist, flange = -(flare - step) * (1 - ledge), log_uniform(rng, 0.006, 0.035)
    wall = [(-flare - fillet, 0.0), (-flare, fillet), (waist - step, ledge * height)]
    if step > 0.002:
        wall.append((waist, ledge * height + 0.3 * min(step, 0.1 * height)))
    rim = [(0.0, height), (flange, height)]
    if rng.random() < 0.5:
        rim.append((flange, height - uniform(rng, 0.1, 0.25) * min(height, 0.15)))
    return wall + rim, len(wall) - 1


def _tote(rng: Generator, inside: Inside, slotted: bool = False) -> _Container:
    """Moulded plastic: rounded corners, a fillet, a stacking ledge, ribs, handles and an embossed floor."""
    least, points = min(inside.x, inside.y), integer(rng, 2, 3)
    fillet = min(log_uniform(rng, 0.004, 0.05), 0.3 * inside.height, 0.25 * least)
    profile, upper = _tote_profile(rng, inside, fillet)
    bands = loft(
        _rings(inside, profile, uniform(rng, 0.04, 0.25) * least, points), uniform(rng, 0.003, 0.005)
    )
    plates = {(band, i): [plate] for band, row in enumerate(bands) for i, plate in enumerate(row)}
    depth = min(log_uniform(rng, 0.003, 0.03), 0.15 * least)
    # The last plate of each quadrant is straight: a side, an end, a side and an end.
    for first in (points - 1, 2 * points - 1):
        ribs = _stripes(integer(rng, 1, 7), log_uniform(rng, 0.08, 0.6)) if rng.random() < 0.45 else []
        slots = _stripes(
            math.ceil(bands[1][first].size[0] / uniform(rng, 0.03, 0.07)), uniform(rng, 0.4, 0.75)
        )
        handle = _stripes(1, min(0.1 / bands[upper][first].size[0], 0.6))
        has_handle = first > points and rng.random() < 0.5
        for i in (first, first + 2 * points):
            wall = bands[1][i]
            ribbed = [wall, *(_on_plate(wall, rib, _ALL, depth) for rib in ribs)]
            plates[1, i] = _pierced(wall, slots, (-0.35, 0.4)) if slotted else ribbed
            if has_handle:
                plates[upper, i] = _pierced(bands[upper][i], handle, (-0.35, 0.2))
    x, y = inside.x - inside.flare - fillet, inside.y - inside.flare - fillet
    floor, inset = [block((-x, x), (-y, y), (-FLOOR, 0)), *_embossing(rng, x, y)], 0.7 * inside.flare + 0.003
    return floor + [part for plate in plates.values() for part in plate], inside.x - inset, inside.y - inset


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


def _crate(rng: Generator, inside: Inside) -> _Container:
    return _tote(rng, inside, slotted=True)


def _tub(rng: Generator, inside: Inside) -> _Container:
    """A round or oval basin."""
    height, flare = inside.height, inside.flare
    fillet = uniform(rng, 0.05, 0.35) * min(height, inside.x, inside.y)
    profile = [(-flare - fillet, 0.0), (-flare - 0.3 * fillet, 0.3 * fillet), (-flare, fillet), (0.0, height)]
    bands = loft(_ovals(inside, [*profile, (log_uniform(rng, 0.006, 0.035), height)], 20, 1.0), 0.004)
    x, y = inside.x - flare - fillet, inside.y - flare - fillet
    parts = [turned((-FLOOR, 0), x, oval=y / x), *(plate for band in bands for plate in band)]
    return parts, 0.78 * (inside.x - flare / 2), 0.78 * (inside.y - flare / 2)


def _carton(rng: Generator, inside: Inside) -> _Container:
    """Upright cardboard walls. Most have flaps, which stand up, stick out or hang down."""
    x, y, height, thick = inside.x, inside.y, inside.height, uniform(rng, 0.003, 0.006)
    parts, flaps = [block((-x, x), (-y, y), (-FLOOR, 0))], rng.random() < 0.7
    for side in range(4):
        out, half, yaw = (x, y)[side % 2], (y, x)[side % 2], axis_rotation(2, side * math.pi / 2)
        wall = block((out, out + thick), (-half - thick, half), (-FLOOR, height))
        parts.append(wall.moved(yaw, np.zeros(3)))
        if flaps and rng.random() < 0.9:
            flap = block((-thick, 0), (0.004 - half, half - 0.004), (0, min(x, y)))
            widest = math.acos(max(-0.95, -0.95 * height / min(x, y)))
            hinge = axis_rotation(1, uniform(rng, 0.1, widest))
            parts.append(flap.moved(yaw @ hinge, yaw @ (out + thick, 0, height)))
    return parts, x - 0.001, y - 0.001


def _bag(rng: Generator, inside: Inside) -> _Container:
    """Crumpled walls with a ragged edge, and two handles that droop outwards."""
    height, least, count = inside.height, min(inside.x, inside.y), 14
    profile = [(-0.2 * least, 0.0), (0.0, 0.2 * height), (0.0, 0.5 * height)]
    profile += [(uniform(rng, -0.1, 0.1) * least, 0.8 * height), (uniform(rng, -0.1, 0.25) * least, height)]
    rings = _ovals(inside, profile, count, uniform(rng, 0.45, 0.9))
    rings[1:, :, :2] += rng.normal(0, uniform(rng, 0.03, 0.1) * least, (len(rings) - 1, count, 2))
    waves = np.sin(np.arange(count) * math.tau / count * integer(rng, 1, 2) + uniform(rng, 0, math.tau))
    rings[..., 2] *= (1 + uniform(rng, 0, 0.4) * waves) * rng.normal(1, 0.04, rings.shape[:2])
    parts = [plate for band in loft(rings, 0.002) for plate in band]
    for first in (2, 9):
        a, b = rings[-1, first], rings[-1, first + 2]
        droop = (a + b) / np.linalg.norm((a + b)[:2]) * uniform(rng, 0.02, 0.08)
        droop[2] = uniform(rng, -0.3, 0.4) * height
        path = [a, 0.8 * a + 0.2 * b + droop, 0.2 * a + 0.8 * b + droop, b]
        parts += [bar(tuple(path[i]), tuple(path[i + 1]), 0.025, 0.003) for i in range(3)]
    x, y = inside.x - 0.2 * least, inside.y - 0.2 * least
    return [block((-x, x), (-y, y), (-FLOOR, 0)), *parts], 0.82 * inside.x, 0.82 * inside.y


DESIGNS = {"tote": _tote, "crate": _crate, "tub": _tub, "carton": _carton, "bag": _bag}
