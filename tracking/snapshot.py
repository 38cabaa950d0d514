"""One frame's depth and image, in the reduced forms that registration and tracking work on."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import small_gicp

from ..geometry.arrays import Array
from ..geometry.camera import Camera

_GRID_CELLS = 20_000
_IMAGE_PIXELS = 480_000
_EDGE = 0.02  # A cell whose depths spread more than this fraction of their mean straddles an edge.
_CORNERS = 300
_KEYPOINTS = 1000
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Snapshot:
    """`depth` is averaged over squares of `cell` pixels, which are the pixels of the camera `grid`.

    It is NaN in holes and on edges. `image` is grey, and belongs to `camera`, which is the frame's own
    unless that is large.
    """

    def __init__(self, camera: Camera, depth: Array, image: Array | None = None) -> None:
        self.grid, self.cell = _reduced(camera, _GRID_CELLS)
        self.camera, step = _reduced(camera, _IMAGE_PIXELS)
        known = (depth > 0) & (depth < np.inf)
        values = np.where(known, depth, 0).astype(np.float32, copy=False)
        weight, total, squares = (
            _shrink(part, self.cell) for part in (known.astype(np.float32), values, values * values)
        )
        weight[weight < 0.1] = np.nan
        self._mean = total / weight
        smooth = squares / weight < (1 + _EDGE**2) * self._mean**2
        self.depth = np.where(smooth, self._mean, np.float32(np.nan))
        self.image = None if image is None else _shrink(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), step)
        self._may_be_infrared = image is not None and np.ptp(image[::32, ::32], axis=2).max() <= 2

    @cached_property
    def points(self) -> Array:
        """(rows, columns, 3) of the grid, in the camera frame."""
        return self.grid.points(self.depth)

    def cloud(self, step: int) -> Array:
        """(n, 3): the points of every `step`-th row and column."""
        points = self.points[step // 2 :: step, step // 2 :: step]
        return points[np.isfinite(points[..., 2])].astype(float)

    @cached_property
    def distance(self) -> float:
        """The median depth, which sets the scale of tolerances. NaN if there is next to no depth."""
        depths = self.cloud(4)[:, 2]
        return float(np.median(depths)) if len(depths) >= 30 else math.nan

    def depth_around(self, points: Array) -> tuple[Array, Array]:
        """The nearest and farthest depth round points (n, 3); NaN where the view tells nothing."""
        ahead = points[:, 2] > 1e-3
        cells = np.full((len(points), 2), -1.0)
        cells[ahead] = self.grid.project(points[ahead])
        columns, rows = np.rint(cells + 1).clip(0, (self.grid.width + 1, self.grid.height + 1)).astype(int).T
        nearest, farthest = self._extremes[:, rows, columns]
        return nearest, farthest

    @cached_property
    def _extremes(self) -> Array:
        """Over each cell and its neighbours, with a border of NaN."""
        nearest = cv2.erode(np.nan_to_num(self._mean, nan=1e9), _NEIGHBOURS)
        farthest = cv2.dilate(np.nan_to_num(self._mean), _NEIGHBOURS)
        both = np.where(np.isnan(self._mean), np.nan, [nearest, farthest])
        return np.pad(both, ((0, 0), (1, 1), (1, 1)), constant_values=np.nan)

    @cached_property
    def filled_points(self) -> Array:
        """As `points`, with holes and edges bridged well enough to warp an image."""
        known = np.isfinite(self._mean)
        weight, total = (
            cv2.blur(part, (15, 15)) for part in (known.astype(np.float32), np.nan_to_num(self._mean))
        )
        around = (total + 1e-3 * self.distance) / (weight + 1e-3)
        return self.grid.points(np.where(known, self._mean, around))

    @cached_property
    def surface(self) -> tuple[small_gicp.PointCloud, small_gicp.KdTree]:
        """What other snapshots are aligned to: points with their covariances, and their tree."""
        cloud = small_gicp.PointCloud(self.cloud(2))
        tree = small_gicp.KdTree(cloud)
        small_gicp.estimate_covariances(cloud, tree, num_neighbors=10)
        return cloud, tree

    @cached_property
    def samples(self) -> small_gicp.PointCloud:
        """The fewer points, with their covariances, by which this snapshot is aligned to another."""
        cloud = small_gicp.PointCloud(self.cloud(4))
        small_gicp.estimate_covariances(cloud, num_neighbors=8)
        return cloud

    @cached_property
    def texture(self) -> Array:
        """The image over its local mean, which a change of exposure leaves alone. uint8."""
        assert self.image is not None
        image = self.image
        if self._may_be_infrared:  # A projector's dots move with the camera, and would hide its motion.
            side = 2 * max(round(self.camera.width / 280), 2) + 1
            image = cv2.morphologyEx(image, cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
        return cv2.divide(image, cv2.blur(image, (25, 25)), scale=128)

    @cached_property
    def corners(self) -> tuple[Array, Array]:
        """Pixels (n, 2) that optical flow can follow, away from the edges of the depth, and their points."""
        smooth = cv2.erode(np.isfinite(self.depth).astype(np.uint8), _NEIGHBOURS)
        half = cv2.pyrDown(self.texture)
        mask = self.enlarged(255 * smooth)[::2, ::2] // 128
        found = cv2.goodFeaturesToTrack(half, _CORNERS, 0.002, 8, mask=mask, blockSize=5)
        pixels = np.empty((0, 2), np.float32) if found is None else 2 * found[:, 0]
        points = self.lift(pixels)
        known = np.isfinite(points[:, 2])
        return pixels[known], points[known]

    @cached_property
    def keypoints(self) -> tuple[Array, Array]:
        """The pixels (n, 2) and descriptors of ORB features, by which a view is recognised with no guess."""
        orb = cv2.ORB.create(_KEYPOINTS, nlevels=4, fastThreshold=8, edgeThreshold=19)
        found, descriptors = orb.detectAndCompute(self.texture, np.full_like(self.texture, 255))
        return np.array([one.pt for one in found], np.float32).reshape(-1, 2), descriptors

    def enlarged(self, values: Array) -> Array:
        """A map over the grid as one over `image`."""
        scale = self.camera.fx / self.grid.fx
        large = cv2.resize(values, None, fx=scale, fy=scale)[: self.camera.height, : self.camera.width]
        rows, columns = self.camera.height - large.shape[0], self.camera.width - large.shape[1]
        return (
            cv2.copyMakeBorder(large, 0, rows, 0, columns, cv2.BORDER_REPLICATE) if rows or columns else large
        )

    def lift(self, pixels: Array) -> Array:
        """The points (n, 3) at pixels (n, 2) of `image`; NaN where there is no depth."""
        rays = self.camera.rays(pixels)
        return rays * interpolate(self.depth, self.grid.project(rays))[:, None]


def interpolate(image: Array, pixels: Array) -> Array:
    """An image's values at pixels (n, 2) or (rows, columns, 2), bilinearly."""
    shape = (*pixels.shape[:-1], *image.shape[2:])
    if not pixels.size:
        return np.empty(shape)
    lookup = pixels.astype(np.float32, copy=False).reshape(-1, *pixels.shape[-2:])
    unused: Any = None
    return cv2.remap(image, lookup, unused, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).reshape(shape)


def _reduced(camera: Camera, pixels: int) -> tuple[Camera, int]:
    """The camera of `_shrink` by the factor that leaves about that many pixels, and that factor."""
    factor = round(math.sqrt(camera.width * camera.height / pixels))
    factor = min(max(factor, 1), camera.width, camera.height)
    width, height = camera.width // factor, camera.height // factor
    return camera.cropped(0, 0, factor * width, factor * height).resized(width, height), factor


def _shrink(image: Array, factor: int) -> Array:
    """The means of squares of pixels. Dropping the rows and columns that are left over is much quicker."""
    height, width = image.shape[0] // factor, image.shape[1] // factor
    return cv2.resize(
        image[: factor * height, : factor * width], (width, height), interpolation=cv2.INTER_AREA
    )
