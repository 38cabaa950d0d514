"""The kinds of object. Each design is drawn at any scale, upright along z, with random proportions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...geometry.shapes import Primitive, Symmetry
from ...geometry.transforms import axis_rotation
from .objects import irregular, packaging, soft, tools
from .parts import Design, Span, ball, block, open_box, rod, turned
from .random_numbers import integer, log_uniform, uniform


class Kind(NamedTuple):
    """`size` is the natural range of the longest side, and `poses` weighs the ways in which it rests.

    `upright` and `inverted` are exact. `flat` topples from either of them, and `lying` from its side.
    """

    design: Callable[[Generator], Design]
    symmetry: Symmetry
    size: Span
    poses: Mapping[str, float]


def _cuboid(rng: Generator) -> Design:
    sides = [1.0, uniform(rng, 0.3, 1), log_uniform(rng, 0.12, 1)]
    return [[Primitive(shape="cuboid", size=np.array([sides.pop(integer(rng, 0, 2)), *sides]))]]


def _cylinder(rng: Generator) -> Design:
    return [[turned((0, log_uniform(rng, 0.35, 5)), 0.5)]]


def _sphere(rng: Generator) -> Design:
    return [[ball((0, 0, 0), 0.5)]]


def _can(rng: Generator) -> Design:
    height, rim = uniform(rng, 0.4, 2.0), uniform(rng, 0.02, 0.05)
    return [
        [turned((rim, height), 0.485)],
        [turned((0, rim), 0.5), turned((height, height + rim), 0.5, bore=0.92)],
    ]


def _bottle(rng: Generator, oval: float = 1.0) -> Design:
    radius, body = uniform(rng, 0.11, 0.22), uniform(rng, 0.5, 0.72)
    neck, shoulder = radius * uniform(rng, 0.3, 0.5), body + uniform(rng, 0.07, 0.17)
    cap, bend = uniform(rng, 0.91, 0.95), (body + shoulder) / 2
    bulge = neck + (radius - neck) * uniform(rng, 0.5, 0.8)
    glass = [
        turned((0, body), radius, oval=oval),
        turned((body, bend), radius, bulge, oval=oval),
        turned((bend, shoulder), bulge, neck, oval=oval),
        turned((shoulder, cap), neck * oval),
    ]
    return [glass, [turned((cap, 1), neck * oval * uniform(rng, 1.05, 1.25))]]


def _flask(rng: Generator) -> Design:
    return _bottle(rng, uniform(rng, 0.5, 0.8))


def _jar(rng: Generator) -> Design:
    height, mouth = uniform(rng, 0.6, 1.7), uniform(rng, 0.34, 0.48)
    glass = [turned((0, height), 0.5), turned((height, height + 0.1), 0.5, mouth)]
    return [glass, [turned((height + 0.1, height + uniform(rng, 0.2, 0.35)), mouth * 1.04)]]


def _vessel(heights: list[float], radii: list[float], bore: float) -> list[Primitive]:
    """A solid foot and open walls, through these radii at these heights."""
    steps = zip(itertools.pairwise(heights), itertools.pairwise(radii), strict=True)
    return [turned(z, *r, bore=bore if z[0] else 0) for z, r in steps]


def _cup(rng: Generator) -> Design:
    height, foot = uniform(rng, 0.8, 1.7), uniform(rng, 0.3, 0.47)
    return [
        _vessel([0, 0.06 * height, height], [foot, foot + 0.06 * (0.5 - foot), 0.5], uniform(rng, 0.9, 0.96))
    ]


def _mug(rng: Generator) -> Design:
    height, bore, thick = uniform(rng, 0.8, 1.35), uniform(rng, 0.84, 0.92), uniform(rng, 0.045, 0.065)
    reach, middle, half = uniform(rng, 0.27, 0.42), 0.53 * height, uniform(rng, 0.25, 0.34) * height
    bends = [(0, 1), (0.7, 0.92), (1, 0.35), (0.8, -0.5), (0, -1)]
    path = [(0.485 + reach * out, 0.0, middle + half * up) for out, up in bends]
    handle = [rod(a, b, thick) for a, b in itertools.pairwise(path)] + [ball(p, thick) for p in path[1:-1]]
    return [_vessel([0, 0.08, height], [0.5, 0.5, 0.5], bore) + handle]


def _bowl(rng: Generator) -> Design:
    depth, foot = uniform(rng, 0.15, 0.55), uniform(rng, 0.2, 0.32)
    heights = [depth * fraction for fraction in (0, 0.1, 0.35, 0.65, 1)]
    radii = [foot + (0.5 - foot) * fraction for fraction in (0, 0.2, 0.58, 0.85, 1)]
    return [_vessel(heights, radii, uniform(rng, 0.9, 0.95))]


def _book(rng: Generator) -> Design:
    width, thick, cover = uniform(rng, 0.6, 0.85), log_uniform(rng, 0.05, 0.25), 0.008
    inside, full_x, full_y = (cover, thick - cover), (0, width), (0, 1)
    covers = [block(full_x, full_y, z) for z in ((0, cover), (thick - cover, thick))]
    return [
        [*covers, block((0, cover), full_y, inside)],
        [block((cover, width - 0.015), (0.015, 0.985), inside)],
    ]


def _carton(rng: Generator) -> Design:
    half, depth = uniform(rng, 0.13, 0.25), uniform(rng, 0.13, 0.22)
    side = half * math.sqrt(2)
    gable = Primitive(
        shape="cuboid",
        size=np.array([side, 1.98 * depth, side]),
        rotation=axis_rotation(1, math.pi / 4),
        translation=np.array([0, 0, 1 - half]),
    )
    return [[block((-half, half), (-depth, depth), (0, 1 - half)), gable]]


def _tray(rng: Generator) -> Design:
    return [open_box(0.5, uniform(rng, 0.25, 0.5), uniform(rng, 0.15, 0.6), uniform(rng, 0.012, 0.03))]


def _pen(rng: Generator) -> Design:
    radius, cap = log_uniform(rng, 0.025, 0.075), uniform(rng, 0.15, 0.35)
    barrel = [turned((cap, 0.88), radius), turned((0.88, 1), radius, 0.15 * radius)]
    return [barrel, [turned((0, cap), radius * uniform(rng, 1.02, 1.2))]]


def _screwdriver(rng: Generator) -> Design:
    grip, radius = uniform(rng, 0.35, 0.55), uniform(rng, 0.05, 0.09)
    handle = [ball((0, 0, radius), radius), turned((radius, grip), radius, 0.8 * radius)]
    return [handle, [turned((grip, 1), radius * uniform(rng, 0.2, 0.3))]]


def _hammer(rng: Generator) -> Design:
    half, long, short = uniform(rng, 0.04, 0.08), uniform(rng, 0.14, 0.25), uniform(rng, 0.06, 0.13)
    handle = rod((0, 0, 0), (1 - 2 * half, 0, 0), half * uniform(rng, 0.6, 0.9))
    return [[handle], [block((1 - 2 * half, 1), (-short, long), (-half, half))]]


def _key(rng: Generator) -> Design:
    radius, arm = uniform(rng, 0.025, 0.08), uniform(rng, 0.25, 0.6)
    return [[rod((0, 0, 0), (1, 0, 0), radius), ball((0, 0, 0), radius), rod((0, 0, 0), (0, arm, 0), radius)]]


def _bracket(rng: Generator) -> Design:
    thick, arm, z = uniform(rng, 0.07, 0.25), uniform(rng, 0.45, 0.95), (0, uniform(rng, 0.12, 0.5))
    return [[block((0, 1), (0, thick), z), block((0, thick), (thick, arm), z)]]


def _drill(rng: Generator) -> Design:
    radius, grip, foot = uniform(rng, 0.11, 0.15), uniform(rng, 0.18, 0.35), uniform(rng, 0.6, 0.8)
    body = [rod((0, 0, 0), (0.72, 0, 0), radius), rod((grip + 0.06, 0, 0), (grip, foot, 0), 0.7 * radius)]
    battery = block(
        (grip - 0.13, grip + uniform(rng, 0.2, 0.3)), (foot - 0.02, foot + 0.17), (-radius, radius)
    )
    return [body, [rod((0.72, 0, 0), (1, 0, 0), 0.7 * radius, 0.4 * radius), battery]]


def _scissors(rng: Generator) -> Design:
    angle, loop, thick = uniform(rng, 0.04, 0.35), uniform(rng, 0.09, 0.12), 0.022
    blades, loops = [], []
    for side in (-1, 1):
        yaw, y = axis_rotation(2, side * angle), -side * 0.8 * loop
        blades.append(block((-0.28, 0.5), (-0.025, 0.025), (0, side * thick / 2)).moved(yaw, np.zeros(3)))
        loops.append(rod((-0.32, y, -thick), (-0.32, y, thick), loop, bore=0.68).moved(yaw, np.zeros(3)))
    return [blades, loops]


def _bent(rng: Generator) -> Design:
    """A banana, a hook or a piece of hose: an arc that is thinner at its ends."""
    arc, thick, tip = uniform(rng, 0.9, 3.0), log_uniform(rng, 0.04, 0.11), uniform(rng, 0.35, 0.9)
    angles = [arc * fraction for fraction in (-0.5, -0.28, 0, 0.28, 0.5)]
    path = [(math.sin(angle) / arc, math.cos(angle) / arc, 0.0) for angle in angles]
    radii = [thick * fraction for fraction in (tip, 0.95, 1, 0.9, 0.7 * tip)]
    rods = [rod(path[i], path[i + 1], radii[i], radii[i + 1]) for i in range(4)]
    return [rods + [ball(path[i], radii[i]) for i in range(4)]]


def _ring(rng: Generator) -> Design:
    return [[turned((0, uniform(rng, 0.18, 0.6)), 0.5, bore=uniform(rng, 0.45, 0.8))]]


def _fruit(rng: Generator) -> Design:
    return [[ball((0, 0, 0), 0.5, (1, 1, uniform(rng, 1.15, 1.9)))]]


def _toy(rng: Generator) -> Design:
    """An animal on four legs, which may sprawl like a beetle's."""
    girth, tall, sprawl = uniform(rng, 0.14, 0.22), uniform(rng, 0.25, 0.45), uniform(rng, 0.12, 0.4)
    head, leg = uniform(rng, 0.1, 0.17), uniform(rng, 0.025, 0.06)
    body = [ball((0, 0, tall), girth, (0.35 / girth, 1, 1)), ball((0.37, 0, tall + 0.7 * head), head)]
    legs = [
        rod((0.17 * x, 0.3 * girth * y, tall), (0.3 * x, sprawl * y, 0), leg)
        for x in (-1, 1)
        for y in (-1, 1)
    ]
    return [body, legs]


def _bolt(rng: Generator) -> Design:
    radius, head = uniform(rng, 0.08, 0.16), uniform(rng, 0.12, 0.3)
    return [[turned((0, head), radius * uniform(rng, 1.6, 2.2)), turned((head, 1), radius)]]


def _tee(rng: Generator) -> Design:
    radius = uniform(rng, 0.11, 0.2)
    return [
        [
            rod((-0.5, 0, 0), (0.5, 0, 0), radius),
            rod((0, 0, 0), (0, uniform(rng, 0.4, 0.7), 0), 0.95 * radius),
        ]
    ]


_ANY_SIZE = (0.0, math.inf)
_UPRIGHT, _FLAT, _LYING = {"upright": 1.0}, {"flat": 1.0}, {"lying": 1.0}
_CONTAINER = {"upright": 0.75, "lying": 0.25}
_OPEN = {"upright": 0.7, "inverted": 0.15, "lying": 0.15}

KINDS = {
    "cuboid": Kind(_cuboid, "box", _ANY_SIZE, _UPRIGHT),
    "cylinder": Kind(_cylinder, "revolution", _ANY_SIZE, {"upright": 0.6, "lying": 0.4}),
    "sphere": Kind(_sphere, "sphere", _ANY_SIZE, _UPRIGHT),
    "can": Kind(_can, "revolution", (0.06, 0.18), _CONTAINER),
    "bottle": Kind(_bottle, "revolution", (0.1, 0.34), _CONTAINER),
    "flask": Kind(_flask, "box", (0.12, 0.3), _CONTAINER),
    "jar": Kind(_jar, "revolution", (0.05, 0.18), _CONTAINER),
    "cup": Kind(_cup, "revolution", (0.06, 0.16), _OPEN),
    "mug": Kind(_mug, "none", (0.09, 0.15), _OPEN),
    "bowl": Kind(_bowl, "revolution", (0.1, 0.3), {"upright": 0.75, "inverted": 0.25}),
    "book": Kind(_book, "box", (0.12, 0.32), {"upright": 0.8, "lying": 0.2}),
    "carton": Kind(_carton, "box", (0.1, 0.26), _CONTAINER),
    "tray": Kind(_tray, "box", (0.1, 0.4), _UPRIGHT),
    "pen": Kind(_pen, "revolution", (0.09, 0.18), _LYING),
    "screwdriver": Kind(_screwdriver, "revolution", (0.1, 0.28), _LYING),
    "hammer": Kind(_hammer, "none", (0.18, 0.38), _FLAT),
    "key": Kind(_key, "none", (0.05, 0.25), _FLAT),
    "bracket": Kind(_bracket, "none", (0.04, 0.25), {"upright": 0.7, "lying": 0.3}),
    "drill": Kind(_drill, "none", (0.16, 0.27), {"flat": 0.7, "lying": 0.3}),
    "scissors": Kind(_scissors, "none", (0.12, 0.24), _FLAT),
    "bent": Kind(_bent, "none", (0.08, 0.3), _FLAT),
    "ring": Kind(_ring, "revolution", (0.03, 0.13), {"upright": 0.85, "lying": 0.15}),
    "fruit": Kind(_fruit, "revolution", (0.04, 0.14), _LYING),
    "toy": Kind(_toy, "none", (0.05, 0.22), {"upright": 0.8, "lying": 0.2}),
    "bolt": Kind(_bolt, "revolution", (0.02, 0.12), {"upright": 0.2, "lying": 0.8}),
    "tee": Kind(_tee, "box", (0.04, 0.14), _FLAT),
    "figure": Kind(irregular.figure, "none", (0.06, 0.2), _UPRIGHT),
    "gadget": Kind(irregular.gadget, "none", (0.07, 0.25), _UPRIGHT),
    "jug": Kind(irregular.jug, "none", (0.14, 0.3), {"upright": 0.85, "lying": 0.15}),
    "tin": Kind(irregular.tin, "box", (0.06, 0.25), _CONTAINER),
    "laptop": Kind(irregular.laptop, "none", (0.26, 0.4), _UPRIGHT),
    "clamp": Kind(irregular.clamp, "none", (0.1, 0.22), _FLAT),
    "pack": Kind(packaging.pack, "box", (0.06, 0.3), {"flat": 0.5, "lying": 0.5}),
    "card": Kind(packaging.card, "box", (0.08, 0.3), _UPRIGHT),
    "blister": Kind(packaging.blister, "none", (0.1, 0.26), {"upright": 0.7, "flat": 0.3}),
    "pouch": Kind(packaging.pouch, "none", (0.09, 0.3), _FLAT),
    "spray": Kind(packaging.spray, "none", (0.14, 0.3), _CONTAINER),
    "tube": Kind(packaging.tube, "box", (0.09, 0.2), _FLAT),
    "pot": Kind(packaging.pot, "revolution", (0.06, 0.22), _OPEN),
    "vase": Kind(packaging.vase, "revolution", (0.08, 0.26), _CONTAINER),
    "goblet": Kind(packaging.goblet, "revolution", (0.12, 0.22), _CONTAINER),
    "basin": Kind(packaging.basin, "box", (0.1, 0.22), _OPEN),
    "multipack": Kind(packaging.multipack, "box", (0.1, 0.28), _CONTAINER),
    "wedge": Kind(packaging.wedge, "box", (0.1, 0.25), _CONTAINER),
    "clip": Kind(tools.clip, "none", (0.09, 0.23), _FLAT),
    "vice": Kind(tools.vice, "none", (0.1, 0.28), _FLAT),
    "wrench": Kind(tools.wrench, "none", (0.1, 0.26), _FLAT),
    "utensil": Kind(tools.utensil, "none", (0.14, 0.32), _FLAT),
    "brush": Kind(tools.brush, "none", (0.14, 0.3), {"flat": 0.6, "lying": 0.4}),
    "whisk": Kind(tools.whisk, "box", (0.2, 0.3), _LYING),
    "torch": Kind(tools.torch, "revolution", (0.08, 0.25), {"upright": 0.1, "lying": 0.9}),
    "pan": Kind(tools.pan, "none", (0.22, 0.4), _FLAT),
    "headset": Kind(tools.headset, "none", (0.13, 0.21), _FLAT),
    "part": Kind(tools.part, "none", (0.05, 0.18), {"flat": 0.7, "lying": 0.3}),
    "plush": Kind(soft.plush, "none", (0.12, 0.32), {"flat": 0.8, "lying": 0.2}),
    "creature": Kind(soft.creature, "none", (0.09, 0.28), {"flat": 0.7, "lying": 0.3}),
    "cloth": Kind(soft.cloth, "none", (0.12, 0.3), _FLAT),
    "coil": Kind(soft.coil, "none", (0.08, 0.2), _FLAT),
    "shoe": Kind(soft.shoe, "none", (0.14, 0.3), _CONTAINER),
    "lump": Kind(soft.lump, "none", (0.05, 0.15), _FLAT),
    "tangle": Kind(soft.tangle, "none", (0.07, 0.22), _FLAT),
}
