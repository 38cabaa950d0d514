"""Depth of one object through a window of a camera's pixels. Everything is in the camera frame."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .arrays import Array
from .camera import Camera
from .intersect import hit_cuboid, hit_cylinder, hit_sphere
from .shapes import BOX_EDGES, Box, PosedObject, Primitive

NEAR = 1e-4
_EDGES = np.array(BOX_EDGES)
_RAYS_AT_ONCE = 1 << 19


PixelBox = tuple[int, int, int, int]


class Window(NamedTuple):
    """The pixels x0 <= x < x1, y0 <= y < y1, which may lie outside the image."""

    x0: int
    y0: int
    x1: int
    y1: int

    @property
    def shape(self) -> tuple[int, int]:
        return max(self.y1 - self.y0, 0), max(self.x1 - self.x0, 0)

    def within(self, outer: Window) -> tuple[slice, slice]:
        """The index of these pixels in an array that covers `outer`."""
        (height, width), y, x = self.shape, self.y0 - outer.y0, self.x0 - outer.x0
        return slice(y, y + height), slice(x, x + width)


def screen_window(camera: Camera, box: Box, limit: Window) -> Window:
    """The pixels of `limit` whose rays can meet the box; it may reach behind the camera."""
    points = box.corners()
    ahead = points[:, 2] > NEAR
    if not ahead.any():
        return Window(limit.x0, limit.y0, limit.x0, limit.y0)
    if not ahead.all():
        a, b = points[_EDGES[ahead[_EDGES[:, 0]] != ahead[_EDGES[:, 1]]].T]
        points = np.concatenate([points[ahead], a + (b - a) * (NEAR - a[:, 2:]) / (b[:, 2:] - a[:, 2:])])
    pixels = camera.project(points)
    bounds = np.array([np.floor(pixels.min(axis=0)), np.floor(pixels.max(axis=0)) + 2])
    return Window(*np.clip(bounds, limit[:2], limit[2:]).astype(int).ravel().tolist())


def silhouette_windows(camera: Camera, box: Box) -> tuple[Window, Window]:
    """The box's window, followed for one image size beyond each edge as in BOP, and its part in the image."""
    width, height = camera.width, camera.height
    full = screen_window(camera, box, Window(-width, -height, 2 * width, 2 * height))
    return full, Window(max(full.x0, 0), max(full.y0, 0), min(full.x1, width), min(full.y1, height))


def pixel_box(mask: Array, window: Window) -> PixelBox | None:
    """The first and last pixel (x0, y0, x1, y1) of a mask that covers `window`."""
    xs, ys = np.flatnonzero(mask.any(axis=0)) + window.x0, np.flatnonzero(mask.any(axis=1)) + window.y0
    return (int(xs[0]), int(ys[0]), int(xs[-1]), int(ys[-1])) if len(xs) else None


def cast_primitive(camera: Camera, primitive: Primitive, window: Window) -> Array:
    """z (rows, columns) in float32; infinity where the ray misses."""
    to_unit = primitive.rotation.T / (primitive.size[:, None] / 2)
    ox, oy, oz = (-to_unit @ primitive.translation).astype(np.float32)
    x = (np.arange(window.x0, window.x1) - camera.cx) / camera.fx
    y = (np.arange(window.y0, window.y1)[:, None] - camera.cy) / camera.fy
    dx, dy, dz = ((m[0] * x).astype(np.float32) + (m[1] * y + m[2]).astype(np.float32) for m in to_unit)
    if primitive.shape == "cylinder":
        return hit_cylinder(ox, oy, oz, dx, dy, dz, np.float32(primitive.taper), np.float32(primitive.bore))
    return (hit_cuboid if primitive.shape == "cuboid" else hit_sphere)(ox, oy, oz, dx, dy, dz)


def cast_triangles(camera: Camera, triangles: Array, window: Window) -> Array:
    """As `cast_primitive`, for triangles (n, 3, 3). Each is tried only on the pixels around it."""
    depth = np.full(window.shape, np.inf, np.float32)
    triangles = triangles[(triangles[..., 2] > NEAR).any(axis=1)]
    ahead = (triangles[..., 2] > NEAR).all(axis=1)
    low, high = np.tile(window[:2], (len(triangles), 1)), np.tile(window[2:], (len(triangles), 1))
    pixels = camera.project(triangles[ahead])
    low[ahead] = np.clip(np.ceil(pixels.min(axis=1) - 1e-6), window[:2], window[2:])
    high[ahead] = np.clip(np.floor(pixels.max(axis=1) + 1e-6) + 1, window[:2], window[2:])
    sides = np.maximum(high - low, 0)
    ends = np.cumsum(sides.prod(axis=1))
    starts = ends - sides.prod(axis=1)
    # A ray is inside where it lies on the same side of the three planes through the eye and an edge.
    planes = np.cross(triangles, np.roll(triangles, -1, axis=1))
    volume = np.einsum("ij,ij->i", planes[:, 0], triangles[:, 2])
    planes *= np.sign(volume)[:, None, None]
    total = int(ends[-1]) if len(ends) else 0
    for first in range(0, total, _RAYS_AT_ONCE):
        ray = np.arange(first, min(first + _RAYS_AT_ONCE, total))
        owner = np.searchsorted(ends, ray, side="right")
        row, column = np.divmod(ray - starts[owner], sides[owner, 0])
        pixel = low[owner] + np.stack([column, row], axis=1)
        side = np.einsum("ijk,ik->ij", planes[owner], camera.rays(pixel))
        hit = (side >= 0).all(axis=1) & (side.sum(axis=1) > 0)
        z = np.abs(volume[owner[hit]]) / side[hit].sum(axis=1)
        np.minimum.at(depth, (pixel[hit, 1] - window.y0, pixel[hit, 0] - window.x0), z.astype(np.float32))
    return depth


def cast_object(camera: Camera, obj: PosedObject, window: Window) -> Array:
    """As `cast_primitive`, for an object on its own."""
    if obj.triangles is not None:
        return cast_triangles(camera, obj.triangles @ obj.rotation.T + obj.translation, window)
    depth = np.full(window.shape, np.inf, np.float32)
    for primitive in obj.primitives():
        inner = screen_window(camera, primitive, window)
        patch = depth[inner.within(window)]
        np.minimum(patch, cast_primitive(camera, primitive, inner), out=patch)
    return depth
