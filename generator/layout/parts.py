"""Short ways to write down primitives."""

from __future__ import annotations

import math

import numpy as np

from ...geometry.shapes import Primitive
from ...geometry.vectors import Vector

Span = tuple[float, float]
Design = list[list[Primitive]]
"""The parts, in groups that share a material."""


def block(x: Span, y: Span, z: Span) -> Primitive:
    """The cuboid that covers these spans, each in either order."""
    size = np.array([abs(x[1] - x[0]), abs(y[1] - y[0]), abs(z[1] - z[0])])
    return Primitive(shape="cuboid", size=size, translation=np.array([sum(x) / 2, sum(y) / 2, sum(z) / 2]))


def ball(centre: Vector, radius: float, stretch: Vector = (1.0, 1.0, 1.0)) -> Primitive:
    return Primitive(
        shape="sphere", size=np.array(stretch) * (2 * radius), translation=np.array(centre, float)
    )


def rod(
    start: Vector,
    end: Vector,
    radius: float,
    end_radius: float | None = None,
    bore: float = 0,
    oval: float = 1,
) -> Primitive:
    """A cylinder or a cone between two points. An upright one is `oval` times as wide in y as in x."""
    if end_radius is None:
        end_radius = radius
    elif end_radius > radius:
        start, end, radius, end_radius = end, start, end_radius, radius
    length = math.dist(start, end)
    x, y, z = ((b - a) / length for a, b in zip(start, end, strict=True))
    level = math.hypot(x, y)
    cos, sin = (x / level, y / level) if level else (1.0, 0.0)
    return Primitive(
        shape="cylinder",
        size=np.array([2 * radius, 2 * radius * oval, length]),
        rotation=np.array([[z * cos, -sin, x], [z * sin, cos, y], [-level, 0.0, z]]),
        translation=np.array([(a + b) / 2 for a, b in zip(start, end, strict=True)]),
        taper=end_radius / radius,
        bore=float(bore),
    )


def turned(
    z: Span, radius: float, end_radius: float | None = None, bore: float = 0, oval: float = 1
) -> Primitive:
    """A rod on the z axis."""
    return rod((0, 0, z[0]), (0, 0, z[1]), radius, end_radius, bore, oval)


def open_box(x: float, y: float, height: float, wall: float) -> list[Primitive]:
    """A floor on z = 0 and four walls around an inside of +-x and +-y."""
    wide_x, wide_y, z = (-x - wall, x + wall), (-y - wall, y + wall), (wall, height)
    sides = [block((sign * x, sign * (x + wall)), wide_y, z) for sign in (-1, 1)]
    ends = [block((-x, x), (sign * y, sign * (y + wall)), z) for sign in (-1, 1)]
    return [block(wide_x, wide_y, (0, wall)), *sides, *ends]
