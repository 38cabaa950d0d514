"""What happens to one ray: the source that the CPU and CUDA kernels share.

Vectors are in the world's axes, and points are measured from the eye. Everything is float32 and free of
branches that depend on the ray, so that loops over rays compile to vector instructions. `shape` is passed
beside its solid so that a caller can make it a constant.
"""

from __future__ import annotations

import numpy as np

from ...geometry.arrays import Array
from ...geometry.intersect import (
    Real,
    choose,
    hit_cuboid,
    hit_cylinder,
    hit_sphere,
    larger,
    reciprocal,
    root,
    smaller,
)
from .compiler import inlined
from .tables import CUBOID, CYLINDER, SPHERE, Eye, Solid
from .vectors import HALF, ONE, TWO, ZERO, Vector, along, apply, dot, either, scaled

SUBPIXELS = tuple((np.float32(x / 8), np.float32(y / 8)) for x, y in ((-1, -3), (3, -1), (1, 3), (-3, 1)))
"""A rotated grid: where the rays of a pixel on an outline pass."""

_PI, _WHITE, _LIFT, _CLEARLY = np.array([np.pi, 255, 1e-4, 1 - 1e-5], np.float32)
_ATAN = tuple(np.array([0.999866, -0.3302995, 0.180141, -0.085133, 0.0208351], np.float32))


@inlined
def direction(eye: Eye, x: Real, y: Real) -> Vector:
    """The ray through a pixel."""
    return apply(eye.pixel_to_world, (x, y, ONE))


@inlined
def _hit(shape: int, solid: Solid, o: Vector, d: Vector) -> Real:
    if shape == CUBOID:
        return hit_cuboid(o[0], o[1], o[2], d[0], d[1], d[2])
    if shape == SPHERE:
        return hit_sphere(o[0], o[1], o[2], d[0], d[1], d[2])
    return hit_cylinder(o[0], o[1], o[2], d[0], d[1], d[2], solid.taper, solid.bore)


@inlined
def depth_of(shape: int, solid: Solid, x: Real, y: Real) -> Real:
    """z of a solid at a pixel, or `MISS`."""
    return _hit(shape, solid, solid.origin, apply(solid.pixel_to_unit, (x, y, ONE)))


@inlined
def hides(t: Real, depth: Real) -> Real:
    """Of two faces in one plane the first stays, or rounding would speckle them differently in each eye."""
    return t < depth * _CLEARLY


@inlined
def to_unit(solid: Solid, point: Vector) -> Vector:
    return along(solid.origin, ONE, apply(solid.to_unit, point))


@inlined
def shadow_of(shape: int, solid: Solid, point: Vector) -> Real:
    """How far from a point towards the first light a solid is, or `MISS`."""
    return _hit(shape, solid, to_unit(solid, point), solid.sun)


@inlined
def _angle(y: Real, x: Real) -> Real:
    """atan2 within 2e-5; the library's is a call, which would stop vectorisation."""
    ratio = smaller(abs(x), abs(y)) * reciprocal(larger(abs(x), abs(y)))
    s = ratio * ratio
    angle = ratio * (_ATAN[0] + s * (_ATAN[1] + s * (_ATAN[2] + s * (_ATAN[3] + s * _ATAN[4]))))
    angle = choose(abs(y) > abs(x), _PI * HALF - angle, angle)
    angle = choose(x < ZERO, _PI - angle, angle)
    return choose(y < ZERO, -angle, angle)


@inlined
def _cylinder_surface(solid: Solid, p: Vector) -> tuple[Vector, Real, Real]:
    (x, y, z), half = p, solid.half
    slope, mean = (solid.taper - ONE) * HALF, (half[0] + half[1]) * HALF
    outer, radius = ONE + slope * (z + ONE), root(x * x + y * y)
    to_wall = smaller(abs(outer - radius), abs(outer * solid.bore - radius))
    cap = abs(ONE - abs(z)) * half[2] < to_wall * mean
    normal = either(cap, (ZERO, ZERO, ONE), (x, y, -slope * radius * radius * reciprocal(outer)))
    around = _angle(y, x) * mean * (ONE + slope)
    return normal, choose(cap, x * z * half[0], around), -choose(cap, y * half[1], z * half[2])


@inlined
def box_chart(half: Vector, p: Vector, outwards: Vector, on_x: Real, on_z: Real) -> tuple[Real, Real]:
    """A point in metres, as seen from outside along x, z or else y, so that print is not mirrored."""
    u, v = choose(on_x, p[1] * half[1], p[0] * half[0]), -choose(on_z, p[1] * half[1], p[2] * half[2])
    return choose(choose(on_z, outwards[2], choose(on_x, outwards[0], -outwards[1])) < ZERO, -u, u), v


@inlined
def _box_surface(shape: int, half: Vector, p: Vector) -> tuple[Vector, Real, Real]:
    """A sphere takes its texture from the nearest face of its box, which leaves it no poles."""
    x, y, z = ONE - abs(p[0]), ONE - abs(p[1]), ONE - abs(p[2])
    if shape == CUBOID:
        x, y, z = abs(x) * half[0], abs(y) * half[1], abs(z) * half[2]
    on_z = z <= smaller(x, y)
    on_x = (x <= y) & (x < z)
    u, v = box_chart(half, p, p, on_x, on_z)
    if shape == CUBOID:
        return (choose(on_x, ONE, ZERO), choose(on_x | on_z, ZERO, ONE), choose(on_z, ONE, ZERO)), u, v
    return p, u, v


@inlined
def surface(shape: int, solid: Solid, x: Real, y: Real, t: Real) -> tuple[Vector, Real, Real]:
    """The normal, of any length and sign, and the position in the texture, in tiles, at depth `t`."""
    p = unit_point(solid, x, y, t)
    n, u, v = _cylinder_surface(solid, p) if shape == CYLINDER else _box_surface(shape, solid.half, p)
    return placed(solid, n, u, v)


@inlined
def unit_point(solid: Solid, x: Real, y: Real, t: Real) -> Vector:
    """The point at depth `t` of a pixel, in a solid's unit frame."""
    return along(solid.origin, t, apply(solid.pixel_to_unit, (x, y, ONE)))


@inlined
def placed(solid: Solid, n: Vector, u: Real, v: Real) -> tuple[Vector, Real, Real]:
    """A normal from the unit frame into the world, and a position on the texture from metres to tiles."""
    rows = solid.to_unit
    normal = along(along(scaled(rows[0], n[0]), n[1], rows[1]), n[2], rows[2])
    return normal, u * solid.density + solid.offset[0], v * solid.density + solid.offset[1]


@inlined
def facing(normal: Vector, ray: Vector) -> Vector:
    """The unit normal on the eye's side."""
    scale = reciprocal(root(dot(normal, normal)))
    return scaled(normal, choose(dot(normal, ray) > ZERO, -scale, scale))


@inlined
def lifted(ray: Vector, t: Real, normal: Vector) -> Vector:
    """The point that a ray meets, far enough off its surface not to be in its shadow."""
    return along(scaled(ray, t), _LIFT * (t + HALF), normal)


@inlined
def footprint(eye: Eye, ray: Vector, t: Real, normal: Vector) -> Real:
    """The width in metres over which the texture is averaged.

    A row of both eyes sees the same line on the surface, so only aliasing along it sets them apart.
    The pixel's height therefore counts half, which keeps slanted tables sharp.
    """
    (a, b, c), slant = eye.pixel_to_world, -reciprocal(dot(normal, ray))
    right, down = (a[0], b[0], c[0]), (a[1], b[1], c[1])
    right, down = along(right, dot(normal, right) * slant, ray), along(down, dot(normal, down) * slant, ray)
    return t * root(larger(dot(right, right), dot(down, down) * HALF * HALF))


@inlined
def _add_light(
    light: tuple[Vector, Vector], weight: Real, normal: Vector, mirror: Vector, sums: tuple[Vector, Vector]
) -> tuple[Vector, Vector]:
    """`sums` are the matt and the glossy light so far."""
    towards, colour = light
    cosine = dot(normal, towards)
    weight = choose(cosine > ZERO, weight, ZERO)
    peak = larger(dot(mirror, towards), HALF)  # the bound keeps the 32nd power clear of slow denormals
    for _ in range(5):
        peak *= peak
    return along(sums[0], weight * cosine, colour), along(sums[1], weight * peak, colour)


@inlined
def shade(eye: Eye, ray: Vector, normal: Vector, albedo: Vector, gloss: Real, sunlit: Real) -> Vector:
    """The colour from 0 to 255. `sunlit` is 0 in the first light's shadow and 1 outside it."""
    mirror = scaled(along(ray, -TWO * dot(normal, ray), normal), ONE / root(dot(ray, ray)))
    sums = _add_light(eye.lights[0], sunlit, normal, mirror, (eye.ambient, (ZERO, ZERO, ZERO)))
    sums = _add_light(eye.lights[1], ONE, normal, mirror, sums)
    matt, shine = _add_light(eye.lights[2], ONE, normal, mirror, sums)
    return along((albedo[0] * matt[0], albedo[1] * matt[1], albedo[2] * matt[2]), gloss * _WHITE, shine)


@inlined
def displayed(eye: Eye, colour: Vector, met: Real) -> Vector:
    """The colour clipped to white, or the sky's for a ray that met nothing."""
    red, green, blue = either(met, colour, scaled(eye.sky, _WHITE))
    return smaller(red, _WHITE), smaller(green, _WHITE), smaller(blue, _WHITE)


@inlined
def on_outline(owners: Array, row: int, column: int) -> bool:
    """Whether a neighbour of a pixel shows another primitive."""
    (height, width), own = owners.shape, owners[row, column]
    left, right = owners[row, larger(column - 1, 0)], owners[row, smaller(column + 1, width - 1)]
    above, below = owners[larger(row - 1, 0), column], owners[smaller(row + 1, height - 1), column]
    return (left != own) | (right != own) | (above != own) | (below != own)
