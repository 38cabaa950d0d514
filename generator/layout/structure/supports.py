"""What objects and totes stand on: tables, floors, stools, rails, steps and cushions."""

from __future__ import annotations

import math

from numpy.random import Generator

from ...preset import CellSection
from ..parts import Span, ball, bar, block, chain, rod, turned
from ..random_numbers import clamped, integer, log_uniform, uniform, weighted
from ..view import Subject
from .room import Fixture
from .site import Area, Site

_FIELDS = (1.15, 2.8)
_HEAP = 0.23
"""How high the centre of an object on an open support may be, in metres."""


def sample_cell(rng: Generator, cell: CellSection, count: int) -> Site:
    """A support with room for about `count` objects."""
    side = math.sqrt(count + 1) * log_uniform(rng, 0.1, 0.21)
    aspect = uniform(rng, 1, 1.3)
    x, y = (length / 2 for length in clamped((side * aspect, side / aspect), cell.area))
    kind = weighted(rng, cell.supports)
    if kind == "stool":
        x, y = (length / 2 for length in clamped(clamped((2 * x, 2 * y), (0.22, 0.4)), cell.area))
    return sample_support(rng, kind, (-x, x), (-y, y), 0.0)


def sample_support(rng: Generator, kind: str, x: Span, y: Span, z: float) -> Site:
    """A support of one of the preset's kinds whose top, at height `z`, holds the rectangle `x`, `y`."""
    subject = Subject(math.hypot(x[1] - x[0], y[1] - y[0]) / 2, 0.08, _FIELDS)
    bare = Site([], [Area(x, y, z, z + _HEAP)], subject, x, y, z)
    return _SUPPORTS[kind](rng, bare, z)


def _widened(rng: Generator, span: Span, most: float) -> Span:
    return span[0] - log_uniform(rng, 0.02, most), span[1] + log_uniform(rng, 0.02, most)


def _legs(rng: Generator, x: Span, y: Span, z: Span) -> Fixture:
    side, square = uniform(rng, 0.025, 0.06), rng.random() < 0.6
    feet = [(u, v) for u in (x[0] + side, x[1] - side) for v in (y[0] + side, y[1] - side)]
    ends = [((u, v, z[0]), (u, v, z[1])) for u, v in feet]
    return Fixture("legs", [bar(a, b, side, side) if square else rod(a, b, side / 2) for a, b in ends])


def _floor(rng: Generator, site: Site, z: float) -> Site:
    x, y = _widened(rng, site.x, 0.8), _widened(rng, site.y, 0.8)
    return site._replace(x=x, y=y)


def _table(rng: Generator, site: Site, z: float) -> Site:
    """Some are round, and some bear a board or a mat."""
    x, y, floor = _widened(rng, site.x, 0.8), _widened(rng, site.y, 0.8), z - uniform(rng, 0.35, 0.95)
    fixtures, style = [], rng.random()
    if style < 0.15:
        below = z - log_uniform(rng, 0.002, 0.03)
        fixtures, z = [Fixture("board", [block(site.x, site.y, (below, z))])], below
    under = z - uniform(rng, 0.018, 0.06)
    if style > 0.88:
        radius = math.hypot(max(map(abs, site.x)), max(map(abs, site.y))) + uniform(rng, 0, 0.2)
        foot = [turned((floor, under), 0.04), turned((floor, floor + 0.03), 0.5 * radius)]
        fixtures = [Fixture("table", [turned((under, z), radius)]), Fixture("legs", foot)]
        return site._replace(fixtures=fixtures, x=(-radius, radius), y=(-radius, radius), floor_z=floor)
    fixtures += [Fixture("table", [block(x, y, (under, z))]), _legs(rng, x, y, (floor, under))]
    return site._replace(fixtures=fixtures, x=x, y=y, floor_z=floor, table_z=z)


def _stool(rng: Generator, site: Site, z: float) -> Site:
    """A round or square seat, or a plain block, hardly larger than what stands on it."""
    x, y, floor = _widened(rng, site.x, 0.04), _widened(rng, site.y, 0.04), z - uniform(rng, 0.25, 0.7)
    under, style = z - uniform(rng, 0.015, 0.05), rng.random()
    if style < 0.2:
        return site._replace(fixtures=[Fixture("stool", [block(x, y, (floor, z))])], x=x, y=y, floor_z=floor)
    fixtures = [Fixture("stool", [block(x, y, (under, z))]), _legs(rng, x, y, (floor, under))]
    if style < 0.6:
        radius, count = 0.85 * math.hypot(max(map(abs, x)), max(map(abs, y))), integer(rng, 3, 4)
        angles = [math.tau * i / count for i in range(count)]
        feet = [(radius * math.cos(angle), radius * math.sin(angle)) for angle in angles]
        legs = [rod((0.6 * u, 0.6 * v, under - 0.005), (u, v, floor), 0.014) for u, v in feet]
        fixtures = [Fixture("stool", [turned((under, z), radius)]), Fixture("legs", legs)]
        x = y = (-radius, radius)
    return site._replace(fixtures=fixtures, x=x, y=y, floor_z=floor)


def _rails(rng: Generator, site: Site, z: float) -> Site:
    """An open frame of aluminium profiles, or a roller conveyor."""
    x, y, floor = _widened(rng, site.x, 0.25), _widened(rng, site.y, 1.0), z - uniform(rng, 0.2, 0.9)
    side, rollers = uniform(rng, 0.025, 0.05), rng.random() < 0.35
    pitch = side * uniform(rng, 1.4, 2.5) if rollers else uniform(rng, 0.12, 0.25)
    height, first, last = z - side / 2, math.ceil(y[0] / pitch), math.floor(y[1] / pitch)
    ends = [((x[0], i * pitch, height), (x[1], i * pitch, height)) for i in range(first, last + 1)]
    parts = [rod(a, b, side / 2) if rollers else bar(a, b, side, side) for a, b in ends]
    guide = z + uniform(rng, 0, 0.12) if rng.random() < 0.5 else z
    parts += [block(u, y, (z - 1.2 * side, guide)) for u in ((x[0] - side, x[0]), (x[1], x[1] + side))]
    x = x[0] - side, x[1] + side
    fixtures = [Fixture("rails", parts), _legs(rng, x, y, (floor, z - side))]
    return site._replace(fixtures=fixtures, x=x, y=y, floor_z=floor)


def _steps(rng: Generator, site: Site, z: float) -> Site:
    """A staircase that rises along y, with objects on three treads."""
    tread, rise, nose = uniform(rng, 0.22, 0.36), uniform(rng, 0.08, 0.19), uniform(rng, 0, 0.025)
    x = site.x[0] - uniform(rng, 0.1, 0.9), site.x[1] + uniform(rng, 0.1, 0.9)
    below, above = integer(rng, 1, 4), 4
    floor, parts = z - (below + 1) * rise, []
    for i in range(-below, above):
        front, back, top = (i - 0.5) * tread, (i + 0.5) * tread, z + i * rise
        parts += [
            block(x, (front + nose, back + nose), (floor, top - 0.025)),
            block(x, (front, back + nose), (top - 0.025, top)),
        ]
    areas = [
        Area(site.x, ((i - 0.5) * tread, (i + 0.5) * tread - 0.002), z + i * rise, z + i * rise + _HEAP)
        for i in (0, 1, -1)
    ]
    y = (-below - 0.5) * tread, above * tread
    subject = Subject(math.hypot(site.x[1], 1.2 * tread), 0.1, _FIELDS)
    return Site([Fixture("steps", parts)], areas, subject, x, y, floor)


def _cushion(rng: Generator, site: Site, z: float) -> Site:
    """A padded top with low bulges and round edges, on the floor or on a seat with a back."""
    x, y, radius = _widened(rng, site.x, 0.15), _widened(rng, site.y, 0.15), uniform(rng, 0.04, 0.09)
    top = z - 0.01
    corners = [(u, v, top - radius) for u, v in ((x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1]))]
    parts = [block(x, y, (top - 2 * radius, top)), *chain([*corners, corners[0]], radius)]
    for _ in range(integer(rng, 3, 8)):
        u, v = uniform(rng, 0.55 * x[0], 0.55 * x[1]), uniform(rng, 0.55 * y[0], 0.55 * y[1])
        reach = min(u - x[0], x[1] - u) + radius / 2, min(v - y[0], y[1] - v) + radius / 2
        parts.append(ball((u, v, z - radius + uniform(rng, 0, 0.01)), 1, (*reach, radius)))
    fixtures, floor = [Fixture("cushion", parts)], top - 2 * radius
    x, y = (x[0] - radius, x[1] + radius), (y[0] - radius, y[1] + radius)
    if rng.random() < 0.5:
        height, under, floor = uniform(rng, 0.25, 0.45), floor, floor - 0.3
        back = ball((sum(x) / 2, y[1] + 0.08, z + height / 2), 1, ((x[1] - x[0]) / 2, 0.1, 0.6 * height))
        frame = [block(x, y, (floor, under)), block(x, (y[1] + 0.06, y[1] + 0.2), (floor, z + height)), back]
        fixtures, y = [*fixtures, Fixture("seat", frame)], (y[0], y[1] + 0.2)
    return site._replace(fixtures=fixtures, x=x, y=y, floor_z=floor)


_SUPPORTS = {
    "table": _table,
    "floor": _floor,
    "stool": _stool,
    "rails": _rails,
    "steps": _steps,
    "cushion": _cushion,
}
