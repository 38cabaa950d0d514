"""Designs of tools, utensils and machine parts. Most lie flat in the xy plane. See the catalogue."""

from __future__ import annotations

import itertools
import math

import numpy as np
from numpy.random import Generator

from ....geometry.shapes import Primitive
from ....geometry.transforms import axis_rotation
from ....geometry.vectors import Vector
from ..parts import Design, ball, bar, block, chain, rod, spindle, turned
from ..random_numbers import integer, log_uniform, uniform


def _arc(x: float, y: float, radius: float, start: float, end: float, steps: int) -> list[Vector]:
    angles = np.linspace(start, end, steps + 1).tolist()
    return [(x + radius * math.cos(a), y + radius * math.sin(a), 0.0) for a in angles]


def _strip(path: list[Vector], wide: float, thick: float) -> list[Primitive]:
    """A bent bar, filled at its bends."""
    bends = [rod((x, y, -0.49 * thick), (x, y, 0.49 * thick), wide / 2) for x, y, _ in path[1:-1]]
    return [bar(a, b, wide, thick) for a, b in itertools.pairwise(path)] + bends


def clip(rng: Generator) -> Design:
    """Pliers or a spring clamp, with curved jaws and bowed handles."""
    jaw, wide, thick = uniform(rng, 0.06, 0.24), uniform(rng, 0.05, 0.1), uniform(rng, 0.07, 0.22)
    spread, length = uniform(rng, 0.1, 0.35), uniform(rng, 0.45, 0.7)
    parts = [turned((-0.55 * thick, 0.55 * thick), uniform(rng, 1, 1.6) * wide)]
    for side in (-1, 1):
        parts += _strip(
            _arc(jaw, 0, jaw, side * math.pi, side * uniform(rng, 0.15, 0.6), 3), wide, 0.9 * thick
        )
        parts += _strip(
            [(0, 0, 0), (-0.4 * length, side * 0.65 * spread, 0), (-length, side * spread, 0)], wide, thick
        )
    return [parts]


def vice(rng: Generator) -> Design:
    """A C-clamp with its screw, or a bar clamp."""
    reach, wide, thick = uniform(rng, 0.25, 0.5), uniform(rng, 0.07, 0.12), uniform(rng, 0.07, 0.14)
    span, tail = uniform(rng, 0.45, 0.75), uniform(rng, 0.2, 0.4)
    frame = _strip([(0, reach, 0), (0, 0, 0), (span, 0, 0), (span, reach + 0.05, 0)], wide, thick)
    end = span + tail
    screw = [rod((span * uniform(rng, 0.1, 0.7), reach, 0), (end, reach, 0), 0.028)]
    if rng.random() < 0.5:
        return [frame, [*screw, rod((end - 0.02, reach - 0.16, 0), (end - 0.02, reach + 0.16, 0), 0.016)]]
    return [
        [*frame, bar((span, 0, 0), (1.3, 0, 0), 0.06, 0.025)],
        [*screw, spindle((span + 0.08, reach, 0), (end + 0.15, reach, 0), 0.13, 0.13)],
    ]


def wrench(rng: Generator) -> Design:
    """A spanner or a hook."""
    wide, thick, radius = uniform(rng, 0.06, 0.11), uniform(rng, 0.03, 0.09), uniform(rng, 0.07, 0.2)
    gap = uniform(rng, 0.5, 1.2)
    head = _strip(_arc(1 + radius, 0, radius, gap, math.tau - gap, 4), 0.8 * wide, thick)
    eye = rod((-0.05, 0, -thick / 2), (-0.05, 0, thick / 2), 0.1, bore=0.6 * (rng.random() < 0.5))
    return [[bar((0.03, 0, 0), (1, 0, 0), wide, 0.9 * thick), *head, eye]]


def utensil(rng: Generator) -> Design:
    """A spoon, a spatula, a fork or a knife."""
    neck, wide = uniform(rng, 0.45, 0.75), uniform(rng, 0.12, 0.3)
    rise, style = uniform(rng, 0, 0.12), rng.random()
    handle = [
        spindle(
            (-0.03, 0, rise), (0.6 * neck, 0, 0.4 * rise), uniform(rng, 0.06, 0.11), uniform(rng, 0.03, 0.08)
        )
    ]
    handle.append(bar((0.1, 0, 0.85 * rise), (neck + 0.04, 0, 0), 0.04, 0.02))
    if style < 0.45:
        return [handle, [spindle((neck, 0, 0), (1, 0, 0), wide, wide * uniform(rng, 0.2, 0.6))]]
    if style < 0.8:
        return [handle, [bar((neck, 0, 0), (1, 0, 0), wide, 0.016)]]
    tines = [bar((neck + 0.05, y * wide, 0), (1, y * wide, 0.03), 0.16 * wide, 0.015) for y in (-0.4, 0, 0.4)]
    return [handle, [bar((neck, 0, 0), (neck + 0.1, 0, 0), wide, 0.02), *tines]]


def brush(rng: Generator) -> Design:
    """For teeth, hair, dishes, bottles or paint."""
    neck, wide, style = uniform(rng, 0.45, 0.8), log_uniform(rng, 0.07, 0.32), rng.random()
    bend = uniform(rng, 0, 0.1)
    handle = chain(
        [(0, 0, bend), (0.45 * neck, 0, bend), (neck + 0.05, 0, 0)], [uniform(rng, 0.025, 0.06), 0.04, 0.025]
    )
    if style < 0.3:
        return [handle, [rod((neck, 0, 0), (1, 0, 0), wide / 2, wide / 3)]]
    if style < 0.6:
        return [handle, [block((neck, 1), (-wide / 2, wide / 2), (-0.035, 0.035))]]
    bristles = block((neck + 0.04, 0.96), (-0.35 * wide, 0.35 * wide), (-uniform(rng, 0.07, 0.18), 0))
    return [[*handle, spindle((neck - 0.03, 0, 0), (1.03, 0, 0), wide, 0.07)], [bristles]]


def whisk(rng: Generator) -> Design:
    grip, wide = uniform(rng, 0.35, 0.5), uniform(rng, 0.09, 0.14)
    path = [(0.0, 0.0, grip - 0.01), (wide, 0.0, 0.8), (0.7 * wide, 0.0, 0.96), (0.0, 0.0, 1.0)]
    wire = [rod(a, b, 0.006) for a, b in itertools.pairwise(path)]
    wires = [part.moved(axis_rotation(2, i * math.tau / 6), np.zeros(3)) for i in range(6) for part in wire]
    return [[turned((0, grip), uniform(rng, 0.03, 0.05))], wires]


def torch(rng: Generator) -> Design:
    """A torch or a microphone; with both ends thick, a dumbbell."""
    radius, head, neck = uniform(rng, 0.05, 0.12), uniform(rng, 1.3, 2.4), uniform(rng, 0.6, 0.8)
    parts = [turned((0, neck), radius), turned((neck, neck + 0.08), radius, head * radius)]
    round_head = rng.random() < 0.35
    parts.append(
        ball((0, 0, neck + head * radius), 1.1 * head * radius)
        if round_head
        else turned((neck + 0.08, 1), head * radius)
    )
    if rng.random() < 0.3:
        parts.append(turned((-0.2, 0.02), head * radius))
    return [parts]


def pan(rng: Generator) -> Design:
    """A saucepan or a frying pan."""
    height, foot = uniform(rng, 0.15, 0.6), uniform(rng, 0.38, 0.5)
    handle = bar(
        (0.47, 0, 0.85 * height), (uniform(rng, 0.9, 1.3), 0, height + uniform(rng, 0, 0.1)), 0.11, 0.05
    )
    return [[turned((0, 0.04), foot), turned((0.04, height), foot, 0.5, bore=0.93)], [handle]]


def headset(rng: Generator) -> Design:
    """Headphones, or any bow with thick ends."""
    cup, deep = uniform(rng, 0.15, 0.25), uniform(rng, 0.08, 0.14)
    band = _strip(_arc(0, 0, 0.45, -0.35, math.pi + 0.35, 6), 0.05, uniform(rng, 0.08, 0.2))
    return [band, [ball((x, -0.25, 0), 1, (deep, 1.1 * cup, cup)) for x in (-0.38, 0.38)]]


def part(rng: Generator) -> Design:
    """A machine part or a toy brick: a plate with bosses, ribs, flanges and pins."""
    half, thick = uniform(rng, 0.15, 0.45), log_uniform(rng, 0.05, 0.3)
    round_base = rng.random() < 0.3
    parts = [
        turned((0, thick), 0.5, oval=2 * half)
        if round_base
        else block((-0.5, 0.5), (-half, half), (0, thick))
    ]
    for _ in range(integer(rng, 2, 5)):
        x, y, size = uniform(rng, -0.35, 0.35), uniform(rng, -0.5, 0.5) * half, uniform(rng, 0.06, 0.22)
        top, style = thick + uniform(rng, 0.08, 0.5), integer(rng, 0, 3)
        if style == 0:
            parts.append(rod((x, y, thick / 2), (x, y, top), size, bore=0.6 * (rng.random() < 0.3)))
        elif style == 1:
            parts.append(block((x - size / 2, x + size / 2), (-0.98 * half, 0.98 * half), (thick / 2, top)))
        elif style == 2:
            parts.append(
                rod((x, -half - uniform(rng, 0, 0.3), thick), (x, half + uniform(rng, 0, 0.3), thick), size)
            )
        else:
            parts.append(
                bar(
                    (x, y, thick / 2),
                    (x + uniform(rng, -0.5, 0.5), y + uniform(rng, -0.5, 0.5), top),
                    2 * size,
                    size,
                )
            )
    return [parts]
