"""A container on the origin, with its neighbours and their support."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ....geometry.arrays import Array
from ....geometry.shapes import Primitive
from ...preset import ToteSection
from ..convex import bounds, to_solids
from ..random_numbers import clamped, integer, log_uniform, uniform, weighted
from ..view import Subject
from .containers import DESIGNS, FLOOR, Inside
from .room import Fixture
from .site import Area, Site
from .supports import sample_support


class _Tote(NamedTuple):
    """`x` and `y` are the half sides of the area for objects, and `reach` (2,) those of the outside."""

    kind: str
    inside: Inside
    parts: list[Primitive]
    x: float
    y: float
    reach: Array

    def at(self, shift: Array) -> tuple[Fixture, Area]:
        parts = [replace(part, translation=part.translation + shift) for part in self.parts]
        (u, v, _), brim = shift.tolist(), max(self.inside.height + 0.04, 0.18)
        area = Area((u - self.x, u + self.x), (v - self.y, v + self.y), 0.0, brim, walled=True)
        return Fixture(self.kind, parts), area


def sample_tote(rng: Generator, section: ToteSection) -> Site:
    first = tote = _draw_tote(rng, section)
    placed, low, high = [first.at(np.zeros(3))], -first.reach, first.reach
    for side in rng.permutation(4)[: integer(rng, *section.neighbours)].tolist():
        if rng.random() < 0.4:
            tote = _draw_tote(rng, section)
        # Beyond all the earlier ones on this side, so that two never meet at a corner.
        axis, shift = side % 2, np.zeros(3)
        gap = tote.reach[axis] + log_uniform(rng, 0.002, 0.12)
        shift[axis] = high[axis] + gap if side < 2 else low[axis] - gap
        placed.append(tote.at(shift))
        low, high = np.minimum(low, shift[:2] - tote.reach), np.maximum(high, shift[:2] + tote.reach)
    (x0, y0), (x1, y1) = low.tolist(), high.tolist()
    support = sample_support(rng, weighted(rng, section.supports), (x0, x1), (y0, y1), -FLOOR)
    return support._replace(
        fixtures=[fixture for fixture, _ in placed] + support.fixtures,
        areas=[area for _, area in placed],
        subject=Subject(math.hypot(first.inside.x, first.inside.y), 0.5 * first.inside.height, (1.45, 2.7)),
    )


def _draw_tote(rng: Generator, section: ToteSection) -> _Tote:
    """As far as the preset allows, the length is the longest side and the height the shortest."""
    kind, length = weighted(rng, section.kinds), uniform(rng, *section.length)
    width = uniform(rng, *clamped((0.55 * length, 0.95 * length), section.width))
    height = uniform(rng, *clamped((0.2 * width, 0.95 * width), section.height))
    flare = height * math.tan(math.radians(uniform(rng, *section.slope)))
    inside = Inside(length / 2, width / 2, height, min(flare, 0.25 * min(length, width)))
    parts, x, y = DESIGNS[kind](rng, inside)
    return _Tote(kind, inside, parts, x, y, np.abs(bounds(to_solids(parts))).max(axis=0)[:2])
