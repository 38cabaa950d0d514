"""The frames of one scene, gathered in its world frame."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...dataset.frame import Frame, read_frame
from ...dataset.measured import measured_depth
from ...dataset.storage import load_image
from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.errors import UserError
from ...geometry.shapes import PosedObject
from ...geometry.transforms import invert, rigid, transform_points
from ...stereo.preview import colour_disparity
from ..listing import Listing, choose

MAX_POINTS = 500_000
_CLOUD_FRAMES = 12
_FARTHEST = 4  # times the median depth; beyond that a cloud is mostly noise
_UPRIGHT = rigid([[1, 0, 0], [0, 0, -1], [0, 1, 0]], (0, 0, 0))
"""`world_to_camera` for a frame that has none: the image's up is the world's."""


class ColouredPoints(NamedTuple):
    """`points` (n, 3), their RGB uint8 `colours`, and for each the index of its camera and its width."""

    points: Array
    colours: Array
    cameras: Array
    widths: Array


class Overview(NamedTuple):
    """`cameras` has the name, the camera and its pose `camera_to_world` of each frame that has a pose."""

    cloud: ColouredPoints
    objects: list[PosedObject]
    cameras: list[tuple[str, Camera, Array]]


def choose_scene(listing: Listing, start: int | None) -> list[Path]:
    """The frames of the scene round position `start`, which only a set of several scenes needs."""
    paths, at = listing.paths, choose(len(listing.paths), 1, start)[0]
    first = read_frame(paths[at])
    # Frames with poses and no `scene` are one arrangement, unless the generator made each on its own.
    is_part = first.scene is not None or (first.world_to_camera is not None and "seed" not in first.extra)

    def belongs(path: Path) -> bool:
        same_place = first.scene is not None or path.parent == paths[at].parent
        return is_part and same_place and read_frame(path).scene == first.scene

    before, after = list(takewhile(belongs, paths[:at][::-1])), list(takewhile(belongs, paths[at + 1 :]))
    chosen = [*before[::-1], paths[at], *after]
    if start is None and len(chosen) < len(paths):
        raise UserError(
            f"a 3D file holds one scene, and {listing.root} has more, or no poses; give a frame's file, "
            f"such as {paths[0]}, or its position as `start=`, or `track` a recording first"
        )
    return chosen


def posed_frames(paths: Sequence[Path]) -> list[tuple[Path, Frame, Array]]:
    """Those that have a pose, with their `camera_to_world`. A single frame needs none."""
    frames = [(path, read_frame(path)) for path in paths]
    posed = [
        (path, one, invert(one.world_to_camera)) for path, one in frames if one.world_to_camera is not None
    ]
    if not posed and len(paths) > 1:
        raise UserError(f"frames such as {paths[0]} have no poses; give one of them, or `track` them first")
    return posed or [(*frames[0], invert(_UPRIGHT))]


def gather(paths: Sequence[Path]) -> Overview:
    """An object that keeps its id is shown once, where it was last; single detections are all shown."""
    posed = posed_frames(paths)
    objects = {
        (path if obj.score is not None and "tracking" not in frame.extra else None, obj.id): obj.transformed(
            pose
        )
        for path, frame, pose in posed
        for obj in frame.objects
    }
    chosen = np.unique(np.linspace(0, len(posed) - 1, _CLOUD_FRAMES).round().astype(int)).tolist()
    clouds = [_cloud(posed[at], at, 4 * MAX_POINTS // len(chosen)) for at in chosen]
    cloud = _thinned(ColouredPoints(*map(np.concatenate, zip(*clouds, strict=True))))
    return Overview(
        cloud, list(objects.values()), [(path.stem, one.camera, pose) for path, one, pose in posed]
    )


def _cloud(posed: tuple[Path, Frame, Array], index: int, limit: int) -> ColouredPoints:
    path, frame, camera_to_world = posed
    depth, camera = measured_depth(path, frame), frame.camera
    if depth is None or not np.isfinite(depth).any():
        return ColouredPoints(np.empty((0, 3)), np.empty((0, 3), np.uint8), np.empty(0, int), np.empty(0))
    image = load_image(path, frame, "left") if "left" in frame.files else colour_disparity(1 / depth)
    step = math.ceil(math.sqrt(depth.size / limit))
    depth, image = depth[::step, ::step], image[::step, ::step]
    rows, columns = np.nonzero(depth < _FARTHEST * np.nanmedian(depth))
    z = depth[rows, columns]
    points = transform_points(camera_to_world, camera.rays(step * np.stack([columns, rows], 1)) * z[:, None])
    return ColouredPoints(points, image[rows, columns], np.full(len(z), index), step * z / camera.fx)


def _thinned(cloud: ColouredPoints) -> ColouredPoints:
    """One point for each cell of a grid that is just coarse enough, and finer where cameras were nearer."""
    widths, growth = cloud.widths, 0.5
    while len(cloud.points) > MAX_POINTS:
        growth *= 1.25
        levels = np.rint(np.log2(widths))
        sides = growth * 2**levels
        cells = np.column_stack([levels, np.floor(cloud.points / sides[:, None])]).astype(np.int64)
        kept = np.unique(cells @ (1 << 54, 1 << 36, 1 << 18, 1), return_index=True)[1]
        widths = widths[kept]
        cloud = ColouredPoints(
            cloud.points[kept], cloud.colours[kept], cloud.cameras[kept], sides[kept].clip(widths)
        )
    return cloud
