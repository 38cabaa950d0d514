"""Short ways to write down primitives."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from ...geometry.arrays import Array
from ...geometry.shapes import Primitive, PrimitiveShape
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
    return _between("cylinder", start, end, 2 * radius * oval, 2 * radius, end_radius / radius, float(bore))


def bar(start: Vector, end: Vector, wide: float, thick: float) -> Primitive:
    """A cuboid between two points. It is `wide` in the level direction across it."""
    return _between("cuboid", start, end, wide, thick)


def spindle(start: Vector, end: Vector, wide: float, thick: float) -> Primitive:
    """The ellipsoid that fills a `bar`."""
    return _between("sphere", start, end, wide, thick)


def chain(path: Sequence[Vector], radii: float | Sequence[float]) -> list[Primitive]:
    """Rods through the points, and then a ball on each point."""
    joints = list(zip(path, radii if isinstance(radii, Sequence) else [radii] * len(path), strict=True))
    return [rod(a, b, r, s) for (a, r), (b, s) in itertools.pairwise(joints)] + [
        ball(*joint) for joint in joints
    ]


def _between(
    shape: PrimitiveShape,
    start: Vector,
    end: Vector,
    wide: float,
    thick: float,
    taper: float = 1.0,
    bore: float = 0.0,
) -> Primitive:
    length = math.dist(start, end)
    x, y, z = ((b - a) / length for a, b in zip(start, end, strict=True))
    level = math.hypot(x, y)
    cos, sin = (x / level, y / level) if level else (1.0, 0.0)
    return Primitive(
        shape=shape,
        size=np.array([thick, wide, length]),
        rotation=np.array([[z * cos, -sin, x], [z * sin, cos, y], [-level, 0.0, z]]),
        translation=np.array([(a + b) / 2 for a, b in zip(start, end, strict=True)]),
        taper=taper,
        bore=bore,
    )


def loft(rings: Array, thick: float) -> list[list[Primitive]]:
    """Walls through rings of points (m, n, 3) that run anticlockwise: m - 1 bands of n plates.

    A plate covers its four points, and lies outside them. Its x runs along the ring, and its z outwards.
    """
    following = np.roll(rings, -1, axis=1)
    corners = np.stack([rings[:-1], following[:-1], rings[1:], following[1:]], axis=2)
    along, up = (np.einsum("k,mnkj->mnj", signs, corners) for signs in ((-1, 1, -1, 1), (-1, -1, 1, 1)))
    outwards = np.cross(along, up)
    axes = np.stack([along, np.cross(outwards, along), outwards], axis=-1)
    axes /= np.linalg.norm(axes, axis=-2, keepdims=True)
    local = corners @ axes
    low, high = local.min(axis=2), local.max(axis=2)
    sizes, centres = high - low, (low + high) / 2
    sizes[..., 2], centres[..., 2] = thick, centres[..., 2] + thick / 2
    centres = (axes @ centres[..., None])[..., 0]
    return [
        [Primitive(shape="cuboid", size=s, rotation=r, translation=t) for s, r, t in zip(*band, strict=True)]
        for band in zip(sizes, axes, centres, strict=True)
    ]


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
