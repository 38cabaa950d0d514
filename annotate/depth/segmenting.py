"""The pixels of one object: a surface above the table, bounded by depth jumps and concave creases."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...geometry.arrays import Array
from ...geometry.raycast import Window
from ...geometry.shapes import Box
from ...geometry.transforms import invert, transform_points
from .cloud import Cloud, shifted

_SIDE = 300  # pixels; a larger window is thinned out
_JUMP = 6.0  # a step in depth of this many pixel widths separates two surfaces
_CREASE_SPAN = 0.009  # metres on each side of a pixel over which the surface's bend is measured
_CREASE = 0.55  # radians of concave bend that separate two objects
_SURROUNDINGS = 0.18  # metres round an object in which its floor is looked for
_MOST_SURFACES = 16
_NEIGHBOURS = ((0, 1), (0, -1), (1, 0), (-1, 0))


@dataclass(frozen=True, eq=False)
class Patch:
    """The depth round one place, with its `points` (height, width, 3) in the world frame.

    `floor` is the height of the table there, or of a step or shelf. `free` marks the points above it that are
    on a surface and in no other object's box. `spacing` is the metres between two pixels, and `noise` those
    by which the floor's points scatter.
    """

    cloud: Cloud
    world_to_camera: Array
    points: Array
    free: Array
    floor: float
    spacing: float
    noise: float

    @staticmethod
    def around(
        cloud: Cloud, world_to_camera: Array, centre: Array, reach: float, others: Sequence[Box]
    ) -> Patch:
        """What lies within `reach` metres of `centre` (3,), a point in the camera frame."""
        camera = cloud.camera
        pixel, radius = camera.project(centre), camera.fx * reach / centre[2]
        size = np.array([camera.width, camera.height])
        low, high = (
            np.clip(pixel - radius, 0, size - 1).astype(int),
            np.clip(pixel + radius, 1, size).astype(int),
        )
        high = np.maximum(high, low + 1)
        cloud = cloud.sampled(math.ceil(math.sqrt((high - low).prod()) / _SIDE), Window(*low, *high)).filled()
        points = transform_points(invert(world_to_camera).astype(np.float32), cloud.points())
        spacing, heights = float(centre[2] / cloud.camera.fx), points[..., 2]
        floor = _floor_around(points, transform_points(invert(world_to_camera), centre), 0.015 * centre[2])
        table = heights[
            (np.abs(heights - floor) < 0.015 * centre[2]) & (np.abs(cloud.depth - centre[2]) < reach)
        ]
        level = float(np.median(table)) if len(table) > 100 else floor
        noise = 1.5 * float(np.median(np.abs(table - level))) if len(table) > 100 else spacing / 2
        steps = np.fmax.reduce([np.abs(shifted(cloud.depth, *step) - cloud.depth) for step in _NEIGHBOURS])
        free = (heights > level + max(3 * noise, 0.004)) & (steps < _JUMP * spacing + 2 * noise)
        for box in others:
            free[free] = ~box.contains(points[free], 0.003 + noise)
        return Patch(cloud, world_to_camera, points, free, floor, spacing, noise)

    @property
    def eye(self) -> Array:
        return invert(self.world_to_camera)[:3, 3]

    @property
    def span(self) -> int:
        """Half the width of a crease, in pixels."""
        return max(2, round(_CREASE_SPAN / self.spacing))

    @cached_property
    def smooth(self) -> Array:
        """The mask of the free pixels that lie on no crease."""
        return self.free & ~self._creases(self.span)

    def mask_at(self, point: Array) -> Array:
        """The mask of the one pixel that shows a point in the camera frame."""
        camera, mask = self.cloud.camera, np.zeros_like(self.free)
        x, y = np.clip(np.rint(camera.project(point)), 0, (camera.width - 1, camera.height - 1)).astype(int)
        mask[y, x] = True
        return mask

    def surfaces(self, seeds: Array) -> Array:
        """The mask of the smooth surfaces that hold, or else lie beside, the pixels in the mask `seeds`."""
        for _ in range(2 * self.span):
            if (seeds & self.smooth).any():
                break
            seeds = dilated(seeds)
        return flooded(self.smooth, seeds)

    def with_creases(self, mask: Array) -> Array:
        """Surfaces with their half of the creases round them."""
        for _ in range(self.span):
            mask = mask | (dilated(mask) & self.free & ~self.smooth)
        return mask

    def with_rim(self, mask: Array) -> Array:
        """A mask with the pixels on the near side of the depth jumps round it."""
        own = np.where(mask, self.cloud.depth, np.nan)
        steps = np.fmin.reduce([np.abs(shifted(own, *step) - self.cloud.depth) for step in _NEIGHBOURS])
        return mask | ((steps < 2 * self.spacing) & ~self.free & (self.points[..., 2] > self.floor + 0.01))

    def surroundings(self, mask: Array) -> Array:
        """The pixels beside a mask: across a crease, a jump, or a hole in the depth."""
        near = mask
        for _ in range(2 * self.span + 2):
            near = dilated(near)
        for _ in range(3 * self.span):
            near = near | dilated(near & np.isnan(self.cloud.depth))
        return near & ~mask

    def each_surface(self, seeds: Array) -> Iterator[Array]:
        """The masks of the smooth surfaces that hold any of `seeds`; large ones tend to come first."""
        seeds = seeds & self.smooth
        for _ in range(_MOST_SURFACES):
            if not seeds.any():
                return
            seed = np.zeros_like(seeds)
            seed.flat[np.flatnonzero(seeds)[seeds.sum() // 2]] = True
            surface = flooded(self.smooth, seed)
            seeds = seeds & ~surface
            yield surface

    def _creases(self, span: int) -> Array:
        """Where the surface bends towards the camera on both sides, as it does where two objects touch."""
        depth = self.cloud.depth
        for step in ((0, 1), (1, 0)):
            mean = (shifted(depth, *step) + depth + shifted(depth, *np.negative(step))) / 3
            depth = np.where(np.abs(mean - depth) < self.spacing + self.noise, mean, depth)
        creases = np.zeros(depth.shape, bool)
        for down, right in ((0, span), (span, 0)):
            rises = (depth - shifted(depth, sign * down, sign * right) for sign in (1, -1))
            first, second = (np.arctan(rise / (span * self.spacing)) for rise in rises)
            creases |= first + second > _CREASE
        return creases


def _floor_around(points: Array, centre: Array, tolerance: float) -> float:
    """The height of the highest level surface that lies under `centre` on most sides; the table's is 0."""
    offsets = points[::2, ::2].reshape(-1, 3) - centre
    offsets = offsets[np.hypot(offsets[:, 0], offsets[:, 1]) < _SURROUNDINGS]
    sectors = (np.arctan2(offsets[:, 1], offsets[:, 0]) // (math.pi / 4)).astype(int) % 8
    for drop in np.arange(1.5 * tolerance, 0.5, tolerance / 2):
        level = np.abs(offsets[:, 2] + drop) < tolerance / 2
        if (np.bincount(sectors[level], minlength=8) > 0.02 * len(offsets)).sum() >= 5:
            height = float(centre[2] + np.median(offsets[level, 2]))
            return height if abs(height) > 2 * tolerance else 0.0
    return 0.0


def dilated(mask: Array) -> Array:
    return np.any([mask, *(shifted(mask, *step, False) for step in _NEIGHBOURS)], axis=0)


def flooded(mask: Array, seeds: Array) -> Array:
    """The connected parts of a mask that hold a seed. Each pass fills whole runs along rows and columns."""
    height, width = mask.shape
    in_column = np.cumsum(~mask, axis=0) + np.arange(width) * (height + 1)
    in_row = np.cumsum(~mask, axis=1) + np.arange(height)[:, None] * (width + 1)
    labels = in_column[mask], in_row[mask]
    reached, count = seeds[mask], -1
    while reached.sum() > count:
        count = reached.sum()
        for label in labels:
            lit = np.zeros((height + 1) * (width + 1), bool)
            lit[label[reached]] = True
            reached = lit[label]
    result = np.zeros_like(mask)
    result[mask] = reached
    return result
