"""A shelving unit that opens towards -y. The board of its middle compartment is z = 0."""

from __future__ import annotations

import itertools
import math

import numpy as np
from numpy.random import Generator

from ....geometry.shapes import Primitive
from ...preset import ShelfSection
from ..parts import Span, block, rod
from ..random_numbers import integer, log_uniform, uniform
from ..view import Subject
from .room import Fixture
from .site import Area, Site


def sample_shelf(rng: Generator, shelf: ShelfSection) -> Site:
    width, height, depth = (log_uniform(rng, *span) for span in (shelf.width, shelf.height, shelf.depth))
    board, wall = log_uniform(rng, 0.004, 0.035), log_uniform(rng, 0.003, 0.025)
    xs = _compartments(rng, integer(rng, *shelf.columns), -width / 2, width, wall, shelf.width)
    zs = _compartments(rng, integer(rng, *shelf.rows), 0.0, height, board, shelf.height)
    x, y = (min(xs)[0] - wall, max(xs)[1] + wall), (-depth / 2, depth / 2)
    z, levels = (min(zs)[0] - board, max(zs)[1] + board), [z0 for z0, _ in zs] + [max(zs)[1] + board]
    floor, post = z[0] - log_uniform(rng, 0.05, 1.0), uniform(rng, 0.015, 0.05)
    # A lip rises in front of most boards, and an apron hangs under some.
    lip = 0.0 if shelf.lip[0] == 0 and rng.random() < 0.3 else uniform(rng, *shelf.lip)
    apron = board + (uniform(rng, 0, 0.03) if rng.random() < 0.4 else 0)
    frame = [block(x, (y[0] - 0.003, y[0]), (level - apron, level + lip)) for level in levels]
    sides, ends = ((x[0] - post, x[0]), (x[1], x[1] + post)), ((y[0], y[0] + post), (y[1] - post, y[1]))
    frame += [block(u, v, (floor, z[1])) for u in sides for v in ends]
    panels = _dividers(rng, [(x0 - wall, x0) for x0, _ in xs] + [(x[1] - wall, x[1])], y, z)
    if rng.random() < 0.8:
        panels.append(block(x, (y[1], y[1] + 0.006), z))
    boards = [block(x, y, (level - board, level)) for level in levels]
    fixtures = [Fixture("shelf", boards), Fixture("panels", panels), Fixture("frame", frame)]
    areas = [
        Area((x0 + 0.001, x1 - 0.001), (y[0] + 0.001, y[1] - 0.001), z0, z1, z1, walled=True)
        for (x0, x1), (z0, z1) in itertools.product(xs, zs)
    ]
    subject = Subject(math.sqrt(width * height) / 2, 0.7 * height, (1.7, 3.4))
    return Site(fixtures, areas, subject, (x[0] - post, x[1] + post), (y[0] - 0.003, y[1] + 0.006), floor)


def _dividers(rng: Generator, xs: list[Span], y: Span, z: Span) -> list[Primitive]:
    """Panels, which may stand back from the front, or upright wires."""
    z = z[0] + 0.001, z[1] - 0.001
    if rng.random() < 0.85:
        recess = uniform(rng, 0, 0.15) * (y[1] - y[0]) if rng.random() < 0.4 else 0.001
        return [block(x, (y[0] + recess, y[1]), z) for x in xs]
    radius, wires = (
        min((xs[0][1] - xs[0][0]) / 2, 0.004),
        np.linspace(y[0] + 0.01, y[1] - 0.01, integer(rng, 2, 7)),
    )
    return [rod((sum(x) / 2, v, z[0]), (sum(x) / 2, v, z[1]), radius) for x in xs for v in wires]


def _compartments(
    rng: Generator, count: int, start: float, size: float, wall: float, sizes: Span
) -> list[Span]:
    """Spans a `wall` apart: the given one first, and the others on both sides of it in turn."""
    spans, forwards = [(start, start + size)], rng.random() < 0.5
    for _ in range(count - 1):
        other = min(max(size * uniform(rng, 0.8, 1.25), sizes[0]), sizes[1])
        begin = max(spans)[1] + wall if forwards else min(spans)[0] - wall - other
        spans, forwards = [*spans, (begin, begin + other)], not forwards
    return spans
