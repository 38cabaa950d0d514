"""Designs of what shops sell: packs, bags, cards and bottles. See the catalogue."""

from __future__ import annotations

import itertools
import math

import numpy as np
from numpy.random import Generator

from ....geometry.transforms import axis_rotation
from ..parts import Design, ball, bar, block, loft, rod, spindle, turned
from ..random_numbers import integer, log_uniform, uniform


def pack(rng: Generator) -> Design:
    """A folding box, as for cereal or toothpaste."""
    wide = uniform(rng, 0.22, 0.85)
    return [[block((0, 1), (0, wide), (0, wide * uniform(rng, 0.22, 1)))]]


def card(rng: Generator) -> Design:
    """A card, an envelope, a magazine or a disc's case."""
    return [[block((0, 1), (0, uniform(rng, 0.45, 0.9)), (0, log_uniform(rng, 0.012, 0.08)))]]


def blister(rng: Generator) -> Design:
    """A card with goods under one bubble, or under a row of them."""
    half, thick, count = uniform(rng, 0.18, 0.4), uniform(rng, 0.008, 0.016), integer(rng, 1, 4)
    end, rise, bubbles = uniform(rng, 0.55, 0.85), log_uniform(rng, 0.06, 0.25), []
    pitch, style = 2 * half * uniform(rng, 0.6, 0.9) / count, rng.random()
    for y in (pitch * (i - (count - 1) / 2) for i in range(count)):
        if style < 0.5:
            bubbles.append(block((0.07, end), (y - 0.46 * pitch, y + 0.46 * pitch), (thick, rise)))
        elif style < 0.8:
            bubbles.append(rod((0.07, y, 0.45 * pitch), (end, y, 0.45 * pitch), 0.45 * pitch))
        else:
            bubbles.append(spindle((0.05, y, rise / 2), (end, y, rise / 2), pitch, rise))
    return [[block((0, 1), (-half, half), (0, thick))], bubbles]


def pouch(rng: Generator) -> Design:
    """A filled bag with flat, sealed ends: crisps, sweets or screws."""
    half, thick, seam = uniform(rng, 0.17, 0.42), log_uniform(rng, 0.04, 0.17), uniform(rng, 0.03, 0.2)
    thick, parts = min(thick, 0.8 * half), [block((-0.5, 0.5), (-half, half), (-0.006, 0.006))]
    parts.append(ball((-seam / 2, 0, 0), 1, (0.5 - seam / 2, half, thick)))
    for x, y in itertools.product((-1, 1), repeat=2):
        end = (0.52 * x - seam * (x > 0), y * half * uniform(rng, 0.75, 1), uniform(rng, -0.2, 0.2) * thick)
        parts.append(
            spindle(
                (-0.25 * x, 0.25 * y * half, 0),
                end,
                half * uniform(rng, 0.8, 1.2),
                thick * uniform(rng, 1.3, 1.9),
            )
        )
    if rng.random() < 0.5:
        parts.append(bar((0.48, 0, 0), (0.6, 0, uniform(rng, -0.08, 0.08)), 2 * half, 0.012))
    return [parts]


def spray(rng: Generator) -> Design:
    """A bottle with a trigger, or with a pump."""
    radius, flat, body = uniform(rng, 0.14, 0.22), uniform(rng, 0.5, 1), uniform(rng, 0.35, 0.6)
    neck, nose = uniform(rng, 0.045, 0.06), uniform(rng, 0.15, 0.26)
    bottle = [
        turned((0, body), radius, radius * uniform(rng, 0.85, 1), oval=flat),
        ball((0, 0, body), 0.85 * radius, (1, flat, 1)),
    ]
    bottle += [turned((body, 0.76), 0.75 * radius, neck, oval=flat), turned((0.74, 0.84), neck)]
    if rng.random() < 0.35:
        return [
            bottle,
            [
                turned((0.84, 0.96), 0.018),
                turned((0.95, 1), neck),
                rod((0, 0, 0.975), (nose, 0, 0.96), 0.018),
            ],
        ]
    head = [bar((-0.11, 0, 0.92), (nose, 0, 0.94), 0.09, 0.1), turned((0.84, 0.9), 0.8 * neck)]
    return [
        bottle,
        [
            *head,
            bar((0.6 * nose, 0, 0.92), (nose, 0, 0.74), 0.045, 0.025),
            rod((nose - 0.01, 0, 0.94), (nose + 0.05, 0, 0.94), 0.035),
        ],
    ]


def tube(rng: Generator) -> Design:
    """Round at its cap and flat at its end."""
    radius, cap = uniform(rng, 0.07, 0.16), uniform(rng, 0.08, 0.18)
    body = [
        rod((cap, 0, 0), (1, 0, 0), radius, 0.1 * radius),
        bar((0.7, 0, 0), (1, 0, 0), 2.7 * radius, 0.02),
    ]
    body += [spindle((cap, 0, 0), (1, y * 1.2 * radius, 0), 1.3 * radius, 1.3 * radius) for y in (-1, 1)]
    return [body, [rod((0, 0, 0), (cap + 0.01, 0, 0), radius * uniform(rng, 0.5, 1))]]


def pot(rng: Generator) -> Design:
    """A pot of yoghurt or a canister, with a lid that juts out."""
    height = log_uniform(rng, 0.35, 2.6)
    return [
        [turned((0, height), uniform(rng, 0.35, 0.48), 0.48)],
        [turned((height, height + uniform(rng, 0.04, 0.2)), 0.5)],
    ]


def vase(rng: Generator) -> Design:
    """Any outline from a lathe: a vase, a light bulb, a skittle, a sauce bottle."""
    heights = np.cumsum([0, *rng.uniform(0.1, 1, integer(rng, 3, 6))])
    heights, widest = (heights / heights[-1]).tolist(), uniform(rng, 0.13, 0.4)
    radii = [widest * uniform(rng, 0.25, 1) for _ in heights]
    radii[0] = max(radii[0], 0.6 * widest)
    parts = [
        turned(z, *r) for z, r in zip(itertools.pairwise(heights), itertools.pairwise(radii), strict=True)
    ]
    if rng.random() < 0.5:
        parts.append(ball((0, 0, uniform(rng, widest + 0.05, 1)), widest))
    return [parts]


def goblet(rng: Generator) -> Design:
    stem, radius = uniform(rng, 0.25, 0.5), uniform(rng, 0.16, 0.28)
    belly = stem + 0.4 * (1 - stem)
    foot = [
        turned((0, 0.03), 0.9 * radius),
        turned((0.03, stem), 0.025),
        turned((stem, belly), 0.025, radius),
    ]
    return [[*foot, turned((belly, 1), radius, radius * uniform(rng, 0.75, 1.1), bore=0.92)]]


def basin(rng: Generator) -> Design:
    """An open box with sloped walls and cut corners: a food container or a small basket."""
    y, height = uniform(rng, 0.3, 0.5), uniform(rng, 0.18, 0.5)
    flare, cut = uniform(rng, 0.02, 0.1), uniform(rng, 0.05, 0.12)

    def ring(a: float, b: float, z: float) -> list[tuple[float, float, float]]:
        half = [(a, b - cut), (a - cut, b), (cut - a, b), (-a, b - cut)]
        return [(sign * u, sign * v, z) for sign in (1, -1) for u, v in half]

    x0, y0 = 0.5 - flare, y - flare
    floor = [
        block((-x0, x0), (cut - y0, y0 - cut), (0, 0.025)),
        block((cut - x0, x0 - cut), (-y0, y0), (0, 0.024)),
    ]
    for u, v in itertools.product((-1, 1), repeat=2):
        ends = ((x0 - cut / 2, y0 - 1.5 * cut), (x0 - 1.5 * cut, y0 - cut / 2))
        start, end = ((u * a, v * b, 0.0115) for a, b in ends)
        floor.append(bar(start, end, math.sqrt(2) * cut, 0.023))
    return [floor + loft(np.array([ring(x0 - 0.005, y0 - 0.005, 0.012), ring(0.5, y, height)]), 0.018)[0]]


def multipack(rng: Generator) -> Design:
    """Rolls or cans that are wrapped together."""
    columns, rows, height = integer(rng, 2, 3), integer(rng, 1, 2), uniform(rng, 1, 2.2)
    rolls = [
        rod((0.98 * i, 0.98 * j, 0), (0.98 * i, 0.98 * j, height), 0.5)
        for i in range(columns)
        for j in range(rows)
    ]
    wrap = block((0, 0.98 * (columns - 1)), (-0.46, 0.98 * (rows - 1) + 0.46), (0.02, height - 0.02))
    return [[*rolls, wrap]]


def wedge(rng: Generator) -> Design:
    """A stand-up pouch or a gabled milk carton, with a ridge along its top."""
    half, deep, shoulder = uniform(rng, 0.16, 0.35), uniform(rng, 0.1, 0.18), uniform(rng, 0.15, 0.75)
    ridge = min(shoulder + uniform(rng, 0.8, 4) * deep, 0.93)
    parts = [
        block((-deep, deep), (-half, half), (0, shoulder)),
        block((-0.01, 0.01), (-half, half), (shoulder, ridge + 0.07)),
    ]
    slope, lean = math.hypot(deep, ridge - shoulder), math.atan2(deep, ridge - shoulder)
    side = block((-0.03, 0), (0.002 - half, half - 0.002), (0, slope)).moved(
        axis_rotation(1, -lean), np.array([deep, 0, shoulder])
    )
    core = turned((shoulder, ridge), deep, 0.01, oval=0.95 * half / deep)
    return [[*parts, core, side, side.moved(axis_rotation(2, math.pi), np.zeros(3))]]
