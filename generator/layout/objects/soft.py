"""Designs with no straight edge: soft toys, cloth, cables, shoes and lumps. See the catalogue."""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator

from ..parts import Design, ball, chain, rod, spindle
from ..random_numbers import integer, log_uniform, uniform


def plush(rng: Generator) -> Design:
    """A bear, a rabbit or a doll on its back, with its limbs anywhere."""
    belly, head, limb = uniform(rng, 0.16, 0.27), uniform(rng, 0.15, 0.26), uniform(rng, 0.1, 0.19)
    neck, ear = 0.26 + 0.6 * head, log_uniform(rng, 0.12, 0.45)
    body = [ball((0, 0, 0), 1, (0.3, belly, 0.85 * belly)), ball((neck, 0, 0), head, (0.9, 1.05, 0.9))]
    limbs = [ball((neck - 0.03, 0, 0.75 * head), 0.4 * head)]
    for side in (-1, 1):
        roots = (
            (0.14, uniform(rng, 0.8, 2.4), 0.4),
            (-0.16, uniform(rng, 2.2, 3.0), 0.45),
            (neck + 0.5 * head, uniform(rng, 0.2, 1.2), ear),
        )
        for x, angle, length in roots:
            y = side * 0.45 * min(belly, head)
            end = (
                x + length * math.cos(angle),
                y + side * length * math.sin(angle),
                uniform(rng, -0.08, 0.25) * length / 0.4,
            )
            limbs.append(spindle((x, y, 0), end, limb, limb * (0.5 if x > 0.2 else 1)))
    return [body, limbs]


def creature(rng: Generator) -> Design:
    """A dinosaur, a shark, a crab or an octopus: a curved spine with legs and fins."""
    girth, bend, tail = uniform(rng, 0.07, 0.2), uniform(rng, -0.2, 0.2), uniform(rng, 0.3, 0.7)
    spine = [
        (-tail, bend, 0.0),
        (-0.15, 0.0, 0.0),
        (0.12, 0.0, 0.0),
        (uniform(rng, 0.25, 0.5), -0.5 * bend, uniform(rng, 0, 0.3)),
    ]
    body = chain(spine, [0.2 * girth, 0.9 * girth, girth, girth * uniform(rng, 0.4, 0.8)])
    body.append(ball((0, 0, 0), girth, (0.26 / girth, uniform(rng, 1, 1.8), 1.05)))
    limbs, pairs, thick = [], integer(rng, 1, 3), uniform(rng, 0.025, 0.06)
    for x in np.linspace(0.14, -0.14, pairs).tolist():
        reach, drop = uniform(rng, 0.15, 0.35) + girth, uniform(rng, 0, 0.3)
        swing = 1.5 * x + uniform(rng, -0.15, 0.15)
        for side in (-1, 1):
            knee = (x + swing / 2, side * 0.7 * reach, 0.0)
            foot = (x + swing, side * reach * uniform(rng, 0.7, 1), -drop)
            limbs += [
                rod((x, 0, 0), knee, 1.3 * thick, thick),
                spindle((knee[0], 0.85 * knee[1], 0), foot, 3 * thick, 2 * thick),
            ]
    if rng.random() < 0.5:
        limbs.append(spindle((0.05, 0, 0), (-0.12, 0, girth + uniform(rng, 0.1, 0.25)), 0.04, 0.2))
    return [body, limbs]


def cloth(rng: Generator) -> Design:
    """A crumpled or folded towel, a glove or a sock."""
    wide, thick = uniform(rng, 0.2, 0.45), uniform(rng, 0.04, 0.13)
    parts = [ball((0, 0, 0), 1, (0.45, wide, thick))]
    for _ in range(integer(rng, 5, 10)):
        x, y = uniform(rng, -0.25, 0.25), uniform(rng, -0.6, 0.6) * wide
        angle, half = uniform(rng, 0, math.pi), uniform(rng, 0.18, 0.38)
        u, v, z = half * math.cos(angle), half * math.sin(angle) * wide / 0.45, uniform(rng, 0, 0.9) * thick
        start, end = (x - u, y - v, z + uniform(rng, -0.5, 0.5) * thick), (x + u, y + v, z)
        parts.append(spindle(start, end, uniform(rng, 0.1, 0.35), thick * uniform(rng, 1.2, 2.2)))
    return [parts]


def coil(rng: Generator) -> Design:
    """A coiled or tangled cable, a rope or a chain."""
    steps, radius, flat = integer(rng, 9, 16), log_uniform(rng, 0.025, 0.07), uniform(rng, 0.35, 1)
    path = [
        (r * math.cos(0.85 * i), flat * r * math.sin(0.85 * i), 0.2 * radius * i + uniform(rng, 0, radius))
        for i, r in enumerate(rng.uniform(0.36, 0.5, steps).tolist())
    ]
    return [chain(path, radius)]


def shoe(rng: Generator) -> Design:
    wide, heel = uniform(rng, 0.16, 0.2), uniform(rng, 0.25, 0.5)
    sole = [
        rod((x, 0, 0), (x, 0, 0.06), long, oval=half / long)
        for x, long, half in ((0.15, 0.35, wide), (-0.25, 0.25, 0.85 * wide))
    ]
    upper = [
        ball((0.13, 0, 0.12), 1, (0.36, 0.95 * wide, 0.11)),
        spindle((0.35, 0, 0.08), (-0.3, 0, 0.8 * heel), 1.7 * wide, 0.2),
    ]
    return [sole, [*upper, rod((-0.27, 0, 0.06), (-0.27, 0, heel), 0.22, 0.18, oval=0.75 * wide / 0.22)]]


def lump(rng: Generator) -> Design:
    """A pear, a potato, a computer mouse or a stone."""
    stretch = (1.0, uniform(rng, 0.55, 1), uniform(rng, 0.4, 0.9))
    parts = [ball((0, 0, 0), 0.4, stretch)]
    for _ in range(integer(rng, 1, 5)):
        direction = rng.normal(0, 1, 3)
        x, y, z = (direction / np.linalg.norm(direction) * stretch * uniform(rng, 0.12, 0.38)).tolist()
        parts.append(
            spindle(
                (-0.6 * x, -0.6 * y, -0.6 * z),
                (2.2 * x, 2.2 * y, 2.2 * z),
                uniform(rng, 0.25, 0.55),
                uniform(rng, 0.25, 0.5),
            )
        )
    return [parts]


def tangle(rng: Generator) -> Design:
    """Limbs that branch at random, for all the shapes that have no name."""
    joints, parts = [np.zeros(3)], [ball((0, 0, 0), uniform(rng, 0.08, 0.25))]
    for _ in range(integer(rng, 2, 6)):
        start, direction = joints[integer(rng, 0, len(joints) - 1)], rng.normal(0, 1, 3) * (1, 1, 0.45)
        joints.append(start + direction / np.linalg.norm(direction) * uniform(rng, 0.2, 0.6))
        radii = [log_uniform(rng, 0.04, 0.16) for _ in range(2)]
        parts += chain([tuple(start.tolist()), tuple(joints[-1].tolist())], radii)
    return [parts]
