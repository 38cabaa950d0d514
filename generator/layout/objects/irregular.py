"""Designs with no single primitive's outline: figures, gadgets, jugs and the like. See the catalogue."""

from __future__ import annotations

import itertools
import math

import numpy as np
from numpy.random import Generator

from ....geometry.transforms import axis_rotation
from ..parts import Design, ball, block, rod, turned
from ..random_numbers import integer, log_uniform, uniform


def figure(rng: Generator) -> Design:
    """A sitting or standing figurine, the same on its left and its right."""
    long, wide, tall = 0.5, uniform(rng, 0.25, 0.48), uniform(rng, 0.22, 0.55)
    middle = tall * uniform(rng, 1.0, 1.15)
    foot = turned((0, middle), long * uniform(rng, 0.55, 0.9), oval=wide / long)
    head, ahead = wide * uniform(rng, 0.5, 0.95), uniform(rng, 0, 0.45)
    neck = middle + tall * uniform(rng, 0.5, 1.0) + 0.4 * head
    parts = [ball((0, 0, middle), 1, (long, wide, tall)), ball((ahead, 0, neck), head)]
    if rng.random() < 0.5:
        parts.append(rod((ahead, 0, neck), (ahead + 1.5 * head, 0, neck), 0.5 * head, 0.25 * head))
    if rng.random() < 0.5:
        parts.append(rod((-0.3, 0, middle), (-0.6, 0, middle + uniform(rng, 0.1, 0.6)), 0.13, 0.05))
    for _ in range(integer(rng, 0, 2)):
        x, z, radius = uniform(rng, -0.2, 0.4), uniform(rng, 0.2, neck), uniform(rng, 0.08, 0.18)
        parts += [rod((0, 0, middle), (x, side * 0.9 * wide, z), radius) for side in (-1, 1)]
    return [[foot, *parts]]


def gadget(rng: Generator) -> Design:
    """A flat-bottomed body with knobs, lenses and levers: a stapler, a camera, a telephone."""
    wide, tall = uniform(rng, 0.2, 0.48), uniform(rng, 0.15, 0.7)
    body, extras = block((-0.5, 0.5), (-wide, wide), (0, tall)), []
    for _ in range(integer(rng, 1, 3)):
        x, scale, kind = uniform(rng, -0.25, 0.25), uniform(rng, 0.5, 1.0), integer(rng, 0, 4)
        if kind == 0:
            radius = 0.5 * scale * min(tall, 0.6)
            extras.append(rod((x, 0, tall / 2), (x, wide + uniform(rng, 0.1, 0.6), tall / 2), radius))
        elif kind == 1:
            extras.append(ball((x, 0, tall), 1, (0.5 - abs(x), wide * scale, tall * uniform(rng, 0.3, 0.9))))
        elif kind == 2:
            lever = block(
                (0, uniform(rng, 0.6, 1)), (-wide * scale, wide * scale), (0, uniform(rng, 0.05, 0.2))
            )
            extras.append(
                lever.moved(axis_rotation(1, -uniform(rng, 0.15, 0.7)), np.array([-0.45, 0, 0.8 * tall]))
            )
        elif kind == 3:
            extras.append(rod((x, -wide, tall), (x, wide, tall), scale * min(tall, 0.3)))
        else:
            extras.append(
                block((x, 0.5), (-wide * scale, wide * scale), (tall, tall + uniform(rng, 0.05, 0.2)))
            )
    return [[body], extras]


def jug(rng: Generator) -> Design:
    """A pitcher, a kettle or a watering can."""
    height, foot, mouth = uniform(rng, 0.8, 2.0), uniform(rng, 0.36, 0.5), uniform(rng, 0.3, 0.5)
    bore = uniform(rng, 0.88, 0.95) * (rng.random() < 0.6)
    waist, thick = 0.6 * height, uniform(rng, 0.05, 0.09)
    body = [
        turned((0, 0.06), foot),
        turned((0.06, waist), foot, 0.5, bore=bore),
        turned((waist, height), 0.5, mouth, bore=bore),
    ]
    reach, low = uniform(rng, 0.75, 0.95), uniform(rng, 0.2, 0.45) * height
    path = [
        (mouth, 0.0, 0.92 * height),
        (reach, 0.0, uniform(rng, 0.85, 1.1) * height),
        (reach, 0.0, low),
        (0.45, 0.0, low),
    ]
    handle = [rod(a, b, thick) for a, b in itertools.pairwise(path)] + [ball(p, thick) for p in path[1:-1]]
    if rng.random() < 0.5:
        tip = (-uniform(rng, 0.7, 1.2), 0.0, uniform(rng, 0.8, 1.1) * height)
        handle.append(rod((-0.4, 0, 0.4 * height), tip, 0.14, 0.07))
    return [body, handle]


def tin(rng: Generator) -> Design:
    """A box with rounded upright edges."""
    wide, z = uniform(rng, 0.2, 0.5), (0, log_uniform(rng, 0.25, 2.0))
    radius = wide * uniform(rng, 0.25, 0.9)
    x, y = 0.5 - radius, wide - radius
    corners = [rod((i * x, j * y, 0), (i * x, j * y, z[1]), radius) for i in (-1, 1) for j in (-1, 1)]
    return [[block((-0.5, 0.5), (-y, y), z), block((-x, x), (-wide, wide), z), *corners]]


def laptop(rng: Generator) -> Design:
    deep, thick = uniform(rng, 0.62, 0.76), uniform(rng, 0.035, 0.08)
    lid = block((-0.5, 0.5), (0, deep), (0, 0.02))
    opened = lid.moved(axis_rotation(0, math.radians(uniform(rng, 80, 130))), np.array([0, 0.02, thick]))
    return [[block((-0.5, 0.5), (0, deep), (0, thick))], [opened]]


def clamp(rng: Generator) -> Design:
    """Two levers on a hinge, with jaws that close: a spring clamp or pliers."""
    thick, half = uniform(rng, 0.08, 0.22), uniform(rng, 0.04, 0.08)
    spread, jaw = uniform(rng, 0.2, 0.7), uniform(rng, 0.2, 0.4)
    parts = [turned((0, thick), 2 * half)]
    for side in (-1, 1):
        hinge = np.array([0, side * 1.5 * half, 0])
        for length, angle in ((0.6, spread), (jaw, math.pi - 0.1 + 0.4 * spread)):
            parts.append(
                block((0, length), (-half, half), (0, thick)).moved(axis_rotation(2, side * angle), hinge)
            )
    return [parts]
