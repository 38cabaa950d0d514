"""A shelving unit that opens towards -y. The board of its middle compartment is z = 0."""

from __future__ import annotations

import itertools
import math

from numpy.random import Generator

from ...preset import ShelfSection
from ..parts import block, rod
from ..random_numbers import integer, log_uniform, uniform
from ..view import Subject
from .room import Fixture
from .site import Area, Site


def sample_shelf(rng: Generator, shelf: ShelfSection) -> Site:
    width, height, depth = (log_uniform(rng, *span) for span in (shelf.width, shelf.height, shelf.depth))
    board, wall = log_uniform(rng, 0.004, 0.035), log_uniform(rng, 0.003, 0.025)
    xs = _compartments(rng, integer(rng, *shelf.columns), -width / 2, width, wall, shelf.width)
    zs = _compartments(rng, integer(rng, *shelf.rows), 0.0, height, board, shelf.height)
    front, back, lip = (
        -depth / 2,
        depth / 2,
        uniform(rng, *shelf.lip) * (rng.random() < 0.7 or shelf.lip[0] > 0),
    )
    x, y = (min(xs)[0] - wall, max(xs)[1] + wall), (front, back)
    bottom, top = min(zs)[0] - board, max(zs)[1] + board
    floor, levels = bottom - log_uniform(rng, 0.05, 1.0), [z0 for z0, _ in zs] + [top]
    boards = [block(x, y, (z - board, z)) for z in levels]
    # A lip rises in front of each board, and an apron may hang under it.
    apron = board + uniform(rng, 0, 0.03) * (rng.random() < 0.5)
    edges = [block(x, (front - 0.003, front), (z - apron, z + lip)) for z in levels]
    post, posts_x = uniform(rng, 0.015, 0.05), (x[0], x[1])
    edges += [
        block((u, u + sign * post), (v, v - math.copysign(post, v)), (floor, top))
        for u, sign in zip(posts_x, (-1, 1), strict=True)
        for v in y
    ]
    style, uprights = rng.random(), [x0 - wall for x0, _ in xs] + [x[1] - wall]
    recess = uniform(rng, 0, 0.15) * depth * (rng.random() < 0.4)
    if style < 0.8:
        panels = [
            block((u, u + wall), (front + recess, back), (bottom + 0.001, top - 0.001)) for u in uprights
        ]
    else:
        heights = [z0 + fraction * (z1 - z0) for z0, z1 in zs for fraction in (0.2, 0.55)]
        panels = [
            rod((u + wall / 2, front, z), (u + wall / 2, back, z), min(wall / 2, 0.004))
            for u in uprights
            for z in heights
        ]
    if style < 0.7 or style > 0.9:
        panels.append(block(x, (back, back + 0.006), (bottom, top)))
    fixtures = [Fixture("shelf", boards), Fixture("panels", panels), Fixture("frame", edges)]
    areas = [
        Area((x0 + 0.001, x1 - 0.001), (front + 0.001, back - 0.001), z0, z1, z1, walled=True)
        for (x0, x1), (z0, z1) in itertools.product(xs, zs)
    ]
    subject = Subject(0.42 * math.hypot(width, height) + depth / 8, 0.7 * height)
    return Site(fixtures, areas, subject, (x[0] - post, x[1] + post), (front - 0.003, back + 0.006), floor)


def _compartments(
    rng: Generator, count: int, start: float, size: float, wall: float, sizes: tuple[float, float]
) -> list[tuple[float, float]]:
    """Spans a `wall` apart: the given one first, and the others on both sides of it in turn."""
    spans, forwards = [(start, start + size)], rng.random() < 0.5
    for _ in range(count - 1):
        other = min(max(size * uniform(rng, 0.8, 1.25), sizes[0]), sizes[1])
        begin = max(spans)[1] + wall if forwards else min(spans)[0] - wall - other
        spans, forwards = [*spans, (begin, begin + other)], not forwards
    return spans
